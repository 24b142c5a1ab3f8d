/* SPDX-License-Identifier: GPL-2.0-or-later */
/* When each part of the card that takes time will be free again. */
#ifndef INFINIHOST_STATE_TIME_H
#define INFINIHOST_STATE_TIME_H

#include "../infinihost.h"

typedef struct IhPortTimes {
    int64_t gathered; /* the last payload has been read from memory */
    int64_t sent; /* the last packet has left */
    int64_t looped_back; /* the last one for the port itself has been placed */
    int64_t arrived; /* the last packet has come off the wire */
    int64_t placed; /* and has been written to memory */
} IhPortTimes;

typedef struct IhTimes {
    GRand *random;
    /* One for each, so that one more register read changes no other draw. */
    GRand *draws[IH_DELAY_COUNT];
    int64_t of_run; /* the instant that a paced card is working through */
    int64_t firmware, sender, receiver;
    int64_t to_card, to_host; /* the bus */
    IhPortTimes ports[IH_MAX_PORTS];
} IhTimes;

#endif
