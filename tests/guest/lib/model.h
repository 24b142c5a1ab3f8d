/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The model's counters, by way of hcactl. Any failure ends the case. */
#ifndef TEST_MODEL_H
#define TEST_MODEL_H

#include <stdint.h>

struct model_stats {
	char text[8192];
};

void model_read(int card, struct model_stats *stats);
uint64_t model_value(const struct model_stats *stats, const char *key);

#endif
