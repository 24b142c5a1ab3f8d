/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The bus, ICM, the context tables and memory regions. */
#ifndef INFINIHOST_MEMORY_H
#define INFINIHOST_MEMORY_H

#include "../state/card.h"
#include "../state/mr.h"

/* mr.c */
IhHandler ih_cmd_sw2hw_mpt, ih_cmd_hw2sw_mpt, ih_cmd_query_mpt,
    ih_cmd_write_mtt, ih_cmd_sync_tpt;
/* "physical", "translated" or "invalid". */
const char *ih_mr_kind(IhCard *card, uint32_t key);
bool ih_mr_permits(IhCard *card, const IhAccess *access, uint64_t len);
bool ih_mr_read(IhCard *card, const IhAccess *access, void *buf, size_t len);
bool ih_mr_write(IhCard *card, const IhAccess *access, const void *buf,
                 size_t len);
/* Notes that a queue owned by UAR page @uar lives in the region. */
void ih_mr_hold(IhCard *card, uint32_t uar, uint32_t key);
void ih_mr_release(IhCard *card, uint32_t uar, uint32_t key);
/* Firmware has refused to give the region back. */
void ih_mr_keep(IhCard *card, uint32_t index);
void ih_mr_touch_kept(IhCard *card);
void ih_mr_drop_all(IhCard *card);
/* The translation entries behind all live regions. */
uint64_t ih_mr_count_translations(IhCard *card);

/* tables.c */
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
unsigned ih_icm_count_pages(IhCard *card, IhTableId id);
/* Marks pages as backing a live object; fails if one is not mapped. */
bool ih_icm_hold(IhCard *card, uint64_t addr, uint64_t len);
void ih_icm_release(IhCard *card, uint64_t addr, uint64_t len);
/* Firmware has refused to give these pages back. */
void ih_icm_keep(IhCard *card, uint64_t addr, uint32_t pages);
/* Judges the pages that were mapped before their purpose was known. */
void ih_icm_check_zeroed(IhCard *card);

/* bus.c */
bool ih_bus_access(IhCard *card, uint64_t addr, void *buf, size_t len,
                   IhDirection direction);
/*
 * A real card may use a page until the moment that it gives it back. Touching
 * it then lets an IOMMU catch a host that took it away earlier.
 */
void ih_bus_touch(IhCard *card, uint64_t addr);

#endif
