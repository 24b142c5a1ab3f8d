/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of the card's DDR and ICM, and of the context tables in them. */
#ifndef INFINIHOST_STATE_MEMORY_H
#define INFINIHOST_STATE_MEMORY_H

#include "cmd.h"

#define IH_PAGE_SHIFT 12
#define IH_PAGE_SIZE (1u << IH_PAGE_SHIFT)
#define IH_RDB_SIZE 32
#define IH_FIRMWARE_PAGES 1284
#define IH_FIRMWARE_DDR (6u << 20)
#define IH_MAX_ICM UINT64_C(0x7fc0000000)

typedef enum IhDirection {
    IH_READ,
    IH_WRITE,
} IhDirection;

typedef enum IhTableId {
    IH_TABLE_QPC,
    IH_TABLE_EXTENDED_QPC,
    IH_TABLE_SRQC,
    IH_TABLE_CQC,
    IH_TABLE_EQC,
    IH_TABLE_RDB,
    IH_TABLE_GROUPS,
    IH_TABLE_MPT,
    IH_TABLE_MTT,
    IH_TABLE_UAR_SCRATCH,
    IH_TABLE_UAR_CONTEXT,
    IH_TABLE_COUNT,
} IhTableId;

typedef struct IhTable {
    uint64_t base;
    uint64_t entries; /* 0 if the table is unused */
    uint64_t entry_size;
    uint32_t reserved;
} IhTable;

static inline uint64_t ih_table_size(const IhTable *table)
{
    return table->entries * table->entry_size;
}

static inline uint64_t ih_table_entry(const IhTable *table, uint64_t index)
{
    return table->base + index * table->entry_size;
}

/* Pages that are lent to firmware as a whole: its own area, or ICM's. */
typedef struct IhArea {
    uint64_t pages;
    GSList *blocks; /* of their bus addresses */
} IhArea;

typedef struct IhMemory {
    uint64_t ddr_start, ddr_size;
    IhArea firmware, aux;
    uint64_t icm_size, aux_pages_needed;
    GHashTable *icm; /* page number -> IhIcmPage */
} IhMemory;

/* The types of mem-free doorbell record. */
typedef enum IhRecordType {
    IH_RECORD_CQ_CONSUMER = 1,
    IH_RECORD_CQ_ARM = 2,
    IH_RECORD_SEND = 3,
    IH_RECORD_RECEIVE = 4,
    IH_RECORD_SRQ = 5,
} IhRecordType;

#endif
