/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mixed traffic between mthca0 and mthca1 that may break off, but may never be wrong. */
#ifndef TEST_TRAFFIC_H
#define TEST_TRAFFIC_H

#include "link.h"

#define FLOWS 4

/* A link, and the one request that is outstanding on it. */
struct flow {
	struct end ends[2];
	const struct end *initiator;
	enum ibv_wr_opcode opcode;
	uint32_t length, seed;
};

struct traffic {
	struct flow flows[FLOWS];
	uint64_t checked_bytes;
};

void traffic_open(struct traffic *traffic);
/* Post a random request on each link. */
void traffic_post(struct traffic *traffic);
/* Tell whether all have succeeded. A success with a wrong byte ends the case. */
bool traffic_collect(struct traffic *traffic);

#endif
