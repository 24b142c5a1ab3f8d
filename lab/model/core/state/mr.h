/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Memory regions: keys, rights and translation. */
#ifndef INFINIHOST_MR_H
#define INFINIHOST_MR_H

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

IhHandler ih_cmd_sw2hw_mpt, ih_cmd_hw2sw_mpt, ih_cmd_query_mpt,
    ih_cmd_write_mtt, ih_cmd_sync_tpt;

bool ih_mr_permits(IhCard *card, const IhAccess *access, uint64_t len);
bool ih_mr_read(IhCard *card, const IhAccess *access, void *buf, size_t len);
bool ih_mr_write(IhCard *card, const IhAccess *access, const void *buf,
                 size_t len);

/* Notes that a queue owned by UAR page @uar lives in the region. */
void ih_mr_hold(IhCard *card, uint32_t uar, uint32_t key);
void ih_mr_release(IhCard *card, uint32_t uar, uint32_t key);

void ih_mr_drop_all(IhCard *card);
/* The translation entries behind all live regions. */
uint64_t ih_mr_count_translations(IhCard *card);

#endif
