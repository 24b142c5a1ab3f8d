/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The bus, the card's DDR, ICM, and the context tables that live in them. */
#ifndef INFINIHOST_MEMORY_H
#define INFINIHOST_MEMORY_H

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

/* memory.c */
bool ih_bus_access(IhCard *card, uint64_t addr, void *buf, size_t len,
                   IhDirection direction);
/* @addr is a table address: in DDR on Tavor, in ICM on mem-free cards. */
bool ih_table_access(IhCard *card, uint64_t addr, void *buf, size_t len,
                     IhDirection direction);
IhStatus ih_table_check_index(IhCard *card, IhTableId id, uint32_t index);
const char *ih_table_name(IhTableId id);

/* The card takes a context entry, which must be mapped, and gives it back. */
bool ih_context_claim(IhCard *card, IhTableId id, uint32_t index);
void ih_context_release(IhCard *card, IhTableId id, uint32_t index);

/* These do nothing, successfully, on Tavor. */
bool ih_record_hold(IhCard *card, uint32_t uar, uint32_t index);
void ih_record_release(IhCard *card, uint32_t uar, uint32_t index);
/* Fails unless the record has this type and queue number. */
bool ih_record_read(IhCard *card, uint32_t uar, uint32_t index,
                    IhRecordType type, uint32_t number, uint64_t *record);

/* icm.c */
IhHandler ih_cmd_map_fa, ih_cmd_unmap_fa, ih_cmd_set_icm_size,
    ih_cmd_map_icm_aux, ih_cmd_unmap_icm_aux, ih_cmd_map_icm, ih_cmd_unmap_icm;
void ih_icm_forget(IhCard *card);
bool ih_icm_translate(IhCard *card, uint64_t addr, uint64_t *bus_addr);
bool ih_icm_is_mapped(IhCard *card, uint64_t addr, uint64_t len);
/* Marks pages as backing a live object; fails if one is not mapped. */
bool ih_icm_hold(IhCard *card, uint64_t addr, uint64_t len);
void ih_icm_release(IhCard *card, uint64_t addr, uint64_t len);
/* Judges the pages that were mapped before their purpose was known. */
void ih_icm_check_zeroed(IhCard *card);

#endif
