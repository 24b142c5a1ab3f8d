/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The bus, ICM, the context tables and memory regions. */
#ifndef INFINIHOST_MEMORY_H
#define INFINIHOST_MEMORY_H

#include "../state/card.h"
#include "../state/mr.h"

/* mr.c */
IhHandler ih_cmd_sw2hw_mpt, ih_cmd_hw2sw_mpt, ih_cmd_query_mpt,
    ih_cmd_write_mtt;
/* Firmware has refused to give the region back. */
void ih_mr_keep(IhCard *card, uint32_t index);
/* At CLOSE_HCA: judges the regions, and leaves only those that have leaked. */
void ih_mr_close(IhCard *card);
void ih_mr_drop_all(IhCard *card);

/* mr_access.c */
/* "physical", "translated" or "invalid". */
const char *ih_mr_kind(IhCard *card, uint32_t key);
bool ih_mr_permits(IhCard *card, const IhAccess *access, uint64_t len);
bool ih_mr_read(IhCard *card, const IhAccess *access, void *buf, size_t len);
bool ih_mr_write(IhCard *card, const IhAccess *access, const void *buf,
                 size_t len);
/* Notes that a queue owned by UAR page @uar lives in the region. */
void ih_mr_hold(IhCard *card, uint32_t uar, uint32_t key);
void ih_mr_release(IhCard *card, uint32_t uar, uint32_t key);
void ih_mr_touch_kept(IhCard *card);

/* mr_cache.c */
IhHandler ih_cmd_sync_tpt, ih_cmd_unmap_icm;
/* Only what the host has written by now is covered by this SYNC_TPT. */
void ih_mr_sync_posted(IhCard *card, IhCommand *cmd);
void ih_mr_install(IhCard *card, const IhMr *decoded, const uint8_t *entry);
void ih_mr_drop(IhCard *card, IhMr *mr);
void ih_mr_check_unused(IhCard *card, const IhMr *mr);
/* Takes note of direct writes; fails if the entry cannot be read. */
bool ih_mr_refresh(IhCard *card, IhMr *mr);
void ih_mr_refresh_all(IhCard *card);
const IhMapping *ih_mr_cached(const IhMr *mr, uint32_t stored_key);
const IhMapping *ih_mr_stuck(const IhMr *mr, uint32_t stored_key);
/* The live regions and their MTT entries. It leaves the card as it was. */
void ih_mr_count(IhCard *card, uint64_t *regions, uint64_t *translations);

/* mpt.c */
uint64_t ih_mpt_address(const IhCard *card, uint32_t index);
uint32_t ih_mpt_index(const IhCard *card, uint32_t stored_key);
bool ih_mpt_is_revoked(const uint8_t *entry);
IhMr ih_mpt_decode(uint32_t index, const uint8_t *entry);
IhMapping ih_mpt_mapping(const uint8_t *entry);
/* Why SW2HW_MPT must refuse the entry, or NULL. */
const char *ih_mpt_find_flaw(const IhCard *card, const IhMr *mr,
                             const uint8_t *entry);
/* Reports, and fails, if the host may not write this entry directly. */
bool ih_mpt_check_remap(IhCard *card, const IhMr *mr, const uint8_t *entry);
uint64_t ih_mtt_page(const IhMr *mr, const IhMapping *mapping, uint64_t addr);
uint64_t ih_mtt_count(const IhMr *mr, const IhMapping *mapping);
bool ih_mtt_range_is_valid(const IhCard *card, uint64_t addr, uint64_t entries);
bool ih_mtt_is_usable(const IhMr *mr, uint64_t translation);

/* tables.c */
/* @addr is a table address: in DDR on Tavor, in ICM on mem-free cards. */
bool ih_table_access(IhCard *card, uint64_t addr, void *buf, size_t len,
                     IhDirection direction);
/* As ih_bus_peek(), within one page. */
bool ih_table_peek(IhCard *card, uint64_t addr, void *buf, size_t len);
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
    ih_cmd_map_icm_aux, ih_cmd_unmap_icm_aux, ih_cmd_map_icm, ih_icm_unmap;
void ih_icm_forget(IhCard *card);
bool ih_icm_translate(IhCard *card, uint64_t addr, uint64_t *bus_addr);
bool ih_icm_is_mapped(IhCard *card, uint64_t addr, uint64_t len);
unsigned ih_icm_count_pages(IhCard *card, IhTableId id);
/* Marks pages as backing a live object; fails if one is not mapped. */
bool ih_icm_hold(IhCard *card, uint64_t addr, uint64_t len);
void ih_icm_release(IhCard *card, uint64_t addr, uint64_t len);
bool ih_icm_is_held(IhCard *card, uint64_t addr, uint32_t pages);
/* Firmware has refused to give these pages back. */
void ih_icm_keep(IhCard *card, uint64_t addr, uint32_t pages);
/* Judges the pages that were mapped before their purpose was known. */
void ih_icm_check_zeroed(IhCard *card);

/* bus.c */
bool ih_bus_access(IhCard *card, uint64_t addr, void *buf, size_t len,
                   IhDirection direction);
/* A read for the lab's own use, which is neither counted nor judged. */
bool ih_bus_peek(IhCard *card, uint64_t addr, void *buf, size_t len);
/*
 * A real card may use a page until the moment that it gives it back. Touching
 * it then lets an IOMMU catch a host that took it away earlier.
 */
void ih_bus_touch(IhCard *card, uint64_t addr);

#endif
