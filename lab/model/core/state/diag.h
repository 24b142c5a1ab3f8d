/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The transport error counters that DIAG_RPRT reports. */
#ifndef INFINIHOST_STATE_DIAG_H
#define INFINIHOST_STATE_DIAG_H

#include "cq.h"

#define IH_DIAG_SIZE 0x200

/* Offsets in the block. Those that follow from a syndrome are in diag.c. */
typedef enum IhDiagCounter {
    IH_DIAG_OUT_OF_SEQUENCE = 0x100,
    IH_DIAG_SEQUENCE_NAKS = 0x104,
    IH_DIAG_BAD_MULTICAST = 0x108,
    IH_DIAG_UD_DROPS = 0x118,
    IH_DIAG_UC_DROPS = 0x120,
    IH_DIAG_LOST_COMPLETIONS = 0x1a0,
    IH_DIAG_EQ_OVERFLOWS = 0x1a4,
    IH_DIAG_DROPPED_DOORBELLS = 0x1a8,
} IhDiagCounter;

#endif
