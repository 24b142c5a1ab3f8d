/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The card's cache of MPT and MTT entries, and SYNC_TPT, which flushes it.
 *
 * The host writes the tables unseen, so the model compares an entry with its
 * last reading whenever the entry matters. Each key that it finds stays cached
 * until a SYNC_TPT that was posted after the key left the table completes.
 *
 * A driver may remap a region by writing its entries, and revoke it by writing
 * status 0xF and running SYNC_TPT. The rules, with their violations:
 *
 * - A cached key still works, on the old contents. Using it is mpt-stale-key,
 *   or mpt-key-reused if it has been mapped again. HW2SW_MPT drops it.
 * - A mapping may not change the rights, PD, page size or MTT pointer
 *   (mpt-direct-write), have different keys at 0x08 and 0x20 (mpt-keys-differ),
 *   lack a page (mtt-entry), be physical or allow binds (mpt-entry).
 * - A revoked entry is in use until SYNC_TPT. Before that, SW2HW_MPT and
 *   CLOSE_HCA are mpt-not-synchronised, and UNMAP_ICM under it or its MTT
 *   entries is icm-unmap-in-use. If a fault refused the last SYNC_TPT,
 *   CLOSE_HCA only counts a leak.
 *
 * An entry is read when it is used or named in a command, and at SYNC_TPT,
 * UNMAP_ICM and CLOSE_HCA. A mapping that comes and goes in between is missed.
 * The pages of a region that was never written directly are not cached.
 *
 * SYNC_TPT does not read idle regions. If one turns out to have changed, the
 * change is taken to have come before the first SYNC_TPT that passed it over.
 *
 * A card with a flaw from the key "remap" holds software to the same rules. It
 * keeps what it wrongly goes on serving apart, as stuck mappings.
 */
#include "../base/base.h"
#include "memory.h"

static void set_queue(IhMr *mr, GQueue *queue)
{
    if (mr->queue == queue) {
        return;
    }
    if (mr->queue) {
        g_queue_unlink(mr->queue, &mr->link);
    }
    mr->queue = queue;
    if (queue) {
        mr->link.data = mr;
        g_queue_push_tail_link(queue, &mr->link);
    }
}

static bool read_entry(IhCard *card, const IhMr *mr, uint8_t *entry)
{
    return ih_table_access(card, ih_mpt_address(card, mr->index), entry,
                           IH_MPT_ENTRY_SIZE, IH_READ);
}

static bool entry_is_mapped(IhCard *card, const IhMr *mr)
{
    return ih_icm_is_mapped(card, ih_mpt_address(card, mr->index),
                            IH_MPT_ENTRY_SIZE);
}

static uint64_t pages_in(const IhCard *card, const IhMr *mr,
                         const uint8_t *entry)
{
    IhMapping mapping = ih_mpt_mapping(entry);
    uint64_t pages = ih_mtt_count(mr, &mapping);

    return ih_mtt_range_is_valid(card, mr->mtt, pages) ? pages : 0;
}

static void hold_mtt(IhCard *card, IhMr *mr, uint64_t entries)
{
    if (entries != mr->held_entries &&
        ih_icm_hold(card, mr->mtt, entries * IH_MTT_ENTRY_SIZE)) {
        ih_icm_release(card, mr->mtt, mr->held_entries * IH_MTT_ENTRY_SIZE);
        mr->held_entries = entries;
    }
}

static void set_free(IhCard *card, IhMr *mr, bool free)
{
    uint64_t addr = ih_mpt_address(card, mr->index);

    if (free && !mr->free) {
        hold_mtt(card, mr, 0);
        ih_icm_release(card, addr, IH_MPT_ENTRY_SIZE);
    } else if (!free && mr->free) {
        ih_icm_hold(card, addr, IH_MPT_ENTRY_SIZE);
    }
    mr->free = free;
}

static void add_mapping(IhMr *mr, IhMapping mapping)
{
    mr->current = g_memdup2(&mapping, sizeof(mapping));
    mr->mappings = g_slist_prepend(mr->mappings, mr->current);
}

static void free_mapping(void *data)
{
    IhMapping *mapping = data;

    g_clear_pointer(&mapping->translations, g_byte_array_unref);
    g_free(mapping);
}

static const IhMapping *find_key(GSList *mappings, uint32_t stored_key)
{
    for (GSList *link = mappings; link; link = link->next) {
        const IhMapping *mapping = link->data;

        if (mapping->stored_key == stored_key) {
            return mapping;
        }
    }
    return NULL;
}

const IhMapping *ih_mr_cached(const IhMr *mr, uint32_t stored_key)
{
    return find_key(mr->mappings, stored_key);
}

const IhMapping *ih_mr_stuck(const IhMr *mr, uint32_t stored_key)
{
    return find_key(mr->stuck, stored_key);
}

void ih_mr_drop(IhCard *card, IhMr *mr)
{
    set_free(card, mr, true);
    set_queue(mr, NULL);
    card->kept_mrs = g_slist_remove(card->kept_mrs, mr);
    g_hash_table_remove(card->mrs, GUINT_TO_POINTER(mr->index));
    g_slist_free_full(mr->mappings, free_mapping);
    g_slist_free_full(mr->stuck, free_mapping);
    g_free(mr);
}

/* NULL unless all @count of them are usable. Reports nothing. */
static GByteArray *read_translations(IhCard *card, const IhMr *mr,
                                     uint64_t count)
{
    g_autoptr(GByteArray) all = g_byte_array_new();
    uint64_t size = count * IH_MTT_ENTRY_SIZE;
    uint8_t raw[IH_PAGE_SIZE];

    if (count && (!ih_mtt_range_is_valid(card, mr->mtt, count) ||
                  !ih_icm_is_mapped(card, mr->mtt, size))) {
        return NULL;
    }
    for (uint64_t done = 0, piece; done < size; done += piece) {
        piece = MIN(size - done, sizeof(raw));
        if (!ih_table_access(card, mr->mtt + done, raw, piece, IH_READ)) {
            return NULL;
        }
        for (size_t at = 0; at < piece; at += IH_MTT_ENTRY_SIZE) {
            if (!ih_mtt_is_usable(mr, get64(raw + at))) {
                return NULL;
            }
        }
        g_byte_array_append(all, raw, piece);
    }
    return g_steal_pointer(&all);
}

static void stick_if_flawed(IhCard *card, IhMr *mr)
{
    IhMapping mapping = *mr->current;
    bool sticks = card->config.remap == IH_REMAP_STALE ||
                  (card->config.remap == IH_REMAP_IGNORED && !mapping.direct);

    if (sticks && !ih_mr_stuck(mr, mapping.stored_key)) {
        mapping.translations =
            read_translations(card, mr, ih_mtt_count(mr, &mapping));
        mr->stuck =
            g_slist_prepend(mr->stuck, g_memdup2(&mapping, sizeof(mapping)));
        mr->current->has_stuck_copy = true;
    }
}

void ih_mr_install(IhCard *card, const IhMr *decoded, const uint8_t *entry)
{
    IhMr *previous = ih_lookup(card->mrs, decoded->index);
    IhMr *mr = g_memdup2(decoded, sizeof(*mr));
    IhMapping mapping = ih_mpt_mapping(entry);
    uint64_t count = ih_mtt_count(mr, &mapping);

    /* Whoever revoked the entry directly is likely to do so again. */
    if (previous || !mapping.length) {
        mapping.translations = read_translations(card, mr, count);
        set_queue(mr, &card->mr_cache.remappable);
    } else {
        set_queue(mr, &card->mr_cache.recent);
    }
    if (previous) {
        ih_mr_drop(card, previous);
    }
    memcpy(mr->installed, entry, IH_MPT_ENTRY_SIZE);
    memcpy(mr->seen, entry, IH_MPT_ENTRY_SIZE);
    add_mapping(mr, mapping);
    stick_if_flawed(card, mr);
    ih_icm_hold(card, ih_mpt_address(card, mr->index), IH_MPT_ENTRY_SIZE);
    hold_mtt(card, mr, count);
    g_hash_table_insert(card->mrs, GUINT_TO_POINTER(mr->index), mr);
}

static void report_translations(IhCard *card, const IhMr *mr, uint64_t count)
{
    if (!ih_mtt_range_is_valid(card, mr->mtt, count)) {
        ih_violation(card, "mtt-out-of-range",
                     "%" PRIu64 " entries at %#" PRIx64, count, mr->mtt);
    } else if (!ih_icm_is_mapped(card, mr->mtt, count * IH_MTT_ENTRY_SIZE)) {
        ih_violation(card, "icm-unmapped", "the MTT entries of MPT entry %#x",
                     mr->index);
    } else {
        ih_violation(card, "mtt-entry",
                     "MPT entry %#x maps an absent or misaligned page",
                     mr->index);
    }
}

static void load_mapping(IhCard *card, IhMr *mr)
{
    IhMapping mapping = ih_mpt_mapping(mr->seen);
    uint64_t count = ih_mtt_count(mr, &mapping);
    g_autoptr(GByteArray) translations = read_translations(card, mr, count);
    uint8_t again[IH_MPT_ENTRY_SIZE];

    /* Another CPU may be remapping the entry, and a torn read is no breach. */
    if (!read_entry(card, mr, again) ||
        memcmp(again, mr->seen, sizeof(again)) ||
        !ih_mpt_check_remap(card, mr, mr->seen)) {
        return;
    }
    if (!translations) {
        report_translations(card, mr, count);
    } else if (!ih_mr_cached(mr, mapping.stored_key)) {
        mapping.translations = g_steal_pointer(&translations);
        mapping.direct = true;
        add_mapping(mr, mapping);
        stick_if_flawed(card, mr);
    }
}

/* Notes what SYNC_TPT number @sync will take away. */
static void mark_stale(IhMr *mr, uint64_t sync)
{
    for (GSList *link = mr->mappings; link; link = link->next) {
        IhMapping *mapping = link->data;

        if (mapping != mr->current && !mapping->flushed_by) {
            mapping->flushed_by = sync;
        }
    }
    if (ih_mpt_is_revoked(mr->seen) && !mr->freed_by) {
        mr->freed_by = sync;
    }
}

/* Returns true if a stale mapping had been hiding the one in the table. */
static bool flush(IhCard *card, IhMr *mr)
{
    uint64_t completed = card->mr_cache.completed;
    uint64_t pages = pages_in(card, mr, mr->seen);
    bool uncovered = false;

    for (GSList **link = &mr->mappings; *link;) {
        IhMapping *mapping = (*link)->data;

        if (mapping->flushed_by && mapping->flushed_by <= completed) {
            uncovered |= mapping->stored_key == get32(mr->seen + 0x08);
            *link = g_slist_delete_link(*link, *link);
            free_mapping(mapping);
        } else {
            pages = MAX(pages, ih_mtt_count(mr, mapping));
            link = &(*link)->next;
        }
    }
    if (!mr->freed_by || mr->freed_by > completed) {
        hold_mtt(card, mr, pages);
    } else if (!mr->free) {
        ih_mr_check_unused(card, mr);
        set_free(card, mr, true);
    }
    return uncovered && !ih_mpt_is_revoked(mr->seen);
}

void ih_mr_check_unused(IhCard *card, const IhMr *mr)
{
    if (mr->kernel_queues) {
        ih_violation(card, "mpt-in-use", "%u live queues are in the region",
                     mr->kernel_queues);
    }
}

static void take_entry(IhCard *card, IhMr *mr, const uint8_t *entry)
{
    bool passed_over = !mr->queue && card->mr_cache.posted > mr->idle_since;

    memcpy(mr->seen, entry, IH_MPT_ENTRY_SIZE);
    mr->current = NULL;
    mr->freed_by = 0;
    set_queue(mr, &card->mr_cache.remappable);
    set_free(card, mr, false);
    hold_mtt(card, mr, MAX(mr->held_entries, pages_in(card, mr, entry)));
    if (passed_over) {
        mark_stale(mr, mr->idle_since + 1);
        flush(card, mr);
    }
    if (!ih_mpt_is_revoked(entry)) {
        load_mapping(card, mr);
    }
}

bool ih_mr_refresh(IhCard *card, IhMr *mr)
{
    uint8_t entry[IH_MPT_ENTRY_SIZE];

    if (!read_entry(card, mr, entry)) {
        return false;
    }
    if (memcmp(entry, mr->seen, sizeof(entry))) {
        take_entry(card, mr, entry);
    } else if (!mr->queue) {
        set_queue(mr, &card->mr_cache.recent);
    }
    return true;
}

void ih_mr_refresh_all(IhCard *card)
{
    g_autoptr(GList) all = g_hash_table_get_values(card->mrs);

    for (GList *link = all; link; link = link->next) {
        if (entry_is_mapped(card, link->data)) {
            ih_mr_refresh(card, link->data);
        }
    }
}

static bool translations_changed(IhCard *card, const IhMr *mr)
{
    const GByteArray *cached = mr->current ? mr->current->translations : NULL;
    g_autoptr(GByteArray) table = NULL;

    if (!cached || !cached->len) {
        return false;
    }
    table = read_translations(card, mr, cached->len / IH_MTT_ENTRY_SIZE);
    return !table || memcmp(table->data, cached->data, cached->len);
}

void ih_mr_sync_posted(IhCard *card, IhCommand *cmd)
{
    IhMrCache *cache = &card->mr_cache;
    IhMr *mr;

    cache->sync_refused = cmd->forced_status;
    if (cache->sync_refused) {
        return;
    }
    cmd->sync_number = ++cache->posted;
    while ((mr = g_queue_peek_head(&cache->recent))) {
        ih_mr_refresh(card, mr);
        if (mr->queue == &cache->recent) {
            mr->idle_since = cmd->sync_number;
            set_queue(mr, NULL);
        }
    }
    for (GList *link = cache->remappable.head; link; link = link->next) {
        mr = link->data;
        ih_mr_refresh(card, mr);
        if (translations_changed(card, mr)) {
            mr->current = NULL;
        }
        mark_stale(mr, cmd->sync_number);
    }
}

IhStatus ih_cmd_sync_tpt(IhCard *card, IhCommand *cmd)
{
    IhMrCache *cache = &card->mr_cache;
    uint8_t entry[IH_MPT_ENTRY_SIZE];

    cache->completed = MAX(cache->completed, cmd->sync_number);
    for (GList *link = cache->remappable.head; link; link = link->next) {
        IhMr *mr = link->data;

        if (!mr->free && flush(card, mr) && read_entry(card, mr, entry)) {
            take_entry(card, mr, entry);
        }
    }
    return IH_OK;
}

IhStatus ih_cmd_unmap_icm(IhCard *card, IhCommand *cmd)
{
    GQueue *remappable = &card->mr_cache.remappable;
    IhStatus status;

    /* Direct writes decide which of the pages are in use. */
    for (GList *link = remappable->head; link; link = link->next) {
        if (entry_is_mapped(card, link->data)) {
            ih_mr_refresh(card, link->data);
        }
    }
    if (ih_icm_is_held(card, cmd->in_param, cmd->in_mod)) {
        ih_mr_refresh_all(card);
    }
    status = ih_icm_unmap(card, cmd);
    /* The next page here will be zeros, which would read as a live entry. */
    for (GList *link = remappable->head, *next; link; link = next) {
        IhMr *mr = link->data;

        next = link->next;
        if (mr->free && !entry_is_mapped(card, mr)) {
            ih_mr_drop(card, mr);
        }
    }
    return status;
}

/* Only the entries that could change the count are worth a read. */
static bool peek_change(IhCard *card, const IhMr *mr, uint8_t *entry)
{
    const IhMrCache *cache = &card->mr_cache;

    return (mr->queue ? mr->queue == &cache->remappable
                      : cache->completed > mr->idle_since) &&
           ih_table_peek(card, ih_mpt_address(card, mr->index), entry,
                         IH_MPT_ENTRY_SIZE) &&
           memcmp(entry, mr->seen, IH_MPT_ENTRY_SIZE);
}

void ih_mr_count(IhCard *card, uint64_t *regions, uint64_t *translations)
{
    g_autoptr(GList) all = g_hash_table_get_values(card->mrs);
    uint8_t entry[IH_MPT_ENTRY_SIZE];

    *regions = *translations = 0;
    for (GList *link = all; link; link = link->next) {
        const IhMr *mr = link->data;

        if (!peek_change(card, mr, entry)) {
            *regions += !mr->free;
            *translations += mr->held_entries;
        } else if (mr->queue || !ih_mpt_is_revoked(entry)) {
            *regions += 1;
            *translations += MAX(mr->held_entries, pages_in(card, mr, entry));
        }
    }
}
