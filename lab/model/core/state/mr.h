/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An access to a memory region. */
#ifndef INFINIHOST_STATE_MR_H
#define INFINIHOST_STATE_MR_H

#include "memory.h"

/* As in word 0 of an MPT entry. */
typedef enum IhRight {
    IH_LOCAL_READ = 1 << 10,
    IH_LOCAL_WRITE = 1 << 11,
    IH_REMOTE_READ = 1 << 12,
    IH_REMOTE_WRITE = 1 << 13,
    IH_REMOTE_ATOMIC = 1 << 14,
} IhRight;

typedef struct IhAccess {
    uint32_t key, pd;
    IhRight right;
    uint64_t addr;
} IhAccess;

#endif
