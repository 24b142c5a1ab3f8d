/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Memory regions, what the card caches of them, and accesses to them. */
#ifndef INFINIHOST_STATE_MR_H
#define INFINIHOST_STATE_MR_H

#include "memory.h"

#define IH_MPT_ENTRY_SIZE 64
#define IH_MPT_SOFTWARE_OWNED 0xf
#define IH_MTT_ENTRY_SIZE 8
#define IH_MTT_PRESENT 1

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

/* What the card has cached for one key. */
typedef struct IhMapping {
    uint32_t stored_key;
    uint64_t start, length;
    GByteArray *translations; /* MTT entries; NULL in an ordinary region */
    uint64_t flushed_by; /* the first SYNC_TPT that will drop it, or 0 */
    bool direct; /* not from SW2HW_MPT */
    bool has_stuck_copy;
} IhMapping;

typedef struct IhMr {
    /* Fixed by SW2HW_MPT. */
    uint32_t index;
    bool physical;
    uint32_t pd, rights;
    unsigned log_page;
    uint64_t mtt;
    uint8_t installed[IH_MPT_ENTRY_SIZE];

    uint8_t seen[IH_MPT_ENTRY_SIZE]; /* in the table, when last read */
    GSList *mappings;
    GSList *stuck; /* copies that a flawed card serves despite SYNC_TPT */
    IhMapping *current; /* the one that agrees with @seen, if any */
    uint64_t freed_by; /* the first SYNC_TPT after its revocation, or 0 */
    bool free; /* revoked and synchronised, so it holds nothing */

    GQueue *queue; /* one of IhMrCache's, or NULL while it is idle */
    GList link;
    uint64_t idle_since; /* the last SYNC_TPT that found it unchanged */

    uint64_t held_entries;
    unsigned kernel_queues;
} IhMr;

/* SYNC_TPTs are numbered from 1, in the order of posting. */
typedef struct IhMrCache {
    GQueue remappable; /* installed empty, or ever written directly */
    GQueue recent; /* the other regions used since the last SYNC_TPT */
    uint64_t posted, completed;
    bool sync_refused; /* the last one, by an injected fault */
    bool astray; /* the access under way follows a flaw of the card */
} IhMrCache;

#endif
