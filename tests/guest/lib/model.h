/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What hcactl does, without the cost of a process. Any failure ends the case. */
#ifndef TEST_MODEL_H
#define TEST_MODEL_H

#include <stdint.h>

struct model_stats {
	char text[8192];
};

void model_read(int card, struct model_stats *stats);
uint64_t model_value(const struct model_stats *stats, const char *key);
uint64_t model_counter(int card, const char *key);
/* Takes what follows the card on hcactl's command line. */
__attribute__((format(printf, 2, 3))) void model_tell(int card, const char *format, ...);
void model_profile(const char *start_or_stop);

#endif
