/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A TCP connection over IPoIB and a file on an SRP disk, which no fault may disturb. */
#ifndef TEST_SERVICES_H
#define TEST_SERVICES_H

#include <stdint.h>

#define BURST_BYTES (192 * 1024)

struct services {
	int sender, receiver, file;
};

/* The address is in the network namespace. */
struct services services_open(const char *namespace, const char *address, const char *file);
/* Start processes that move BURST_BYTES through each, and check every byte. */
void services_start_burst(const struct services *services);
/* Wait for all of this process's children. Any failure ends the case. */
void services_finish_burst(void);

#endif
