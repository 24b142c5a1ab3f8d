/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Access to memory by key: the checks, and the translation. */
#include "../base/base.h"
#include "memory.h"

static uint32_t stored_form(const IhCard *card, uint32_t key)
{
    return ih_mem_free(card) ? key >> 8 | key << 24 : key;
}

static IhMr *find_cached(IhCard *card, uint32_t key)
{
    uint32_t stored_key = stored_form(card, key);
    IhMr *mr = ih_lookup(card->mrs, ih_mpt_index(card, stored_key));

    return mr && ih_mr_cached(mr, stored_key) ? mr : NULL;
}

const char *ih_mr_kind(IhCard *card, uint32_t key)
{
    const IhMr *mr = find_cached(card, key);

    return !mr ? "invalid" : mr->physical ? "physical" : "translated";
}

void ih_mr_hold(IhCard *card, uint32_t uar, uint32_t key)
{
    IhMr *mr = find_cached(card, key);

    /* A process may pull the region from under its own queue. */
    if (mr && ih_uar_is_privileged(uar)) {
        mr->kernel_queues++;
    }
}

void ih_mr_release(IhCard *card, uint32_t uar, uint32_t key)
{
    IhMr *mr = find_cached(card, key);

    if (mr && ih_uar_is_privileged(uar) && mr->kernel_queues) {
        mr->kernel_queues--;
    }
}

static const IhMapping *find_mapping(IhCard *card, IhMr *mr, uint32_t key)
{
    uint32_t stored_key = stored_form(card, key);
    const IhMapping *mapping =
        ih_mr_refresh(card, mr) ? ih_mr_cached(mr, stored_key) : NULL;

    if (!mapping || mapping == mr->current) {
        return mapping;
    }
    if (ih_mpt_is_revoked(mr->seen) || get32(mr->seen + 0x08) != stored_key) {
        ih_violation(card, "mpt-stale-key",
                     "key %#x is gone from the table but was not synchronised",
                     key);
    } else {
        ih_violation(card, "mpt-key-reused",
                     "key %#x was mapped again with no SYNC_TPT between", key);
    }
    return mapping;
}

/* What the card serves, where one without a flaw would serve @due. */
static const IhMapping *apply_flaw(const IhCard *card, const IhMr *mr,
                                   uint32_t key, const IhMapping *due)
{
    if (!mr->stuck || (due && due->has_stuck_copy)) {
        return due;
    }
    return ih_mr_stuck(mr, stored_form(card, key));
}

static void explain_refusal(IhCard *card, const IhMr *mr,
                            const IhMapping *mapping, const IhAccess *access,
                            uint64_t len)
{
    const char *kind = access->right == IH_LOCAL_READ ? "local read" :
                       access->right == IH_LOCAL_WRITE ? "local write" :
                       access->right == IH_REMOTE_READ ? "remote read" :
                       access->right == IH_REMOTE_WRITE ? "remote write" :
                       "remote atomic";
    g_autofree char *reason = NULL;

    if (!mapping) {
        reason = g_strdup("no region has that key");
    } else if (mr->pd != access->pd) {
        reason = g_strdup("the region is in another PD");
    } else if (!(mr->rights & access->right)) {
        reason = g_strdup("the region was registered without that access");
    } else {
        reason = g_strdup_printf("the region is %" PRIu64 " bytes at %#" PRIx64,
                                 mapping->length, mapping->start);
    }
    ih_explain(card, "bad-key",
               "key %#x allows no %s of %" PRIu64 " bytes at %#" PRIx64 ": %s",
               access->key, kind, len, access->addr, reason);
}

static const IhMapping *authorise(IhCard *card, const IhAccess *access,
                                  uint64_t len, const IhMr **region)
{
    IhMr *mr = ih_lookup(card->mrs,
                         ih_mpt_index(card, stored_form(card, access->key)));
    const IhMapping *mapping = NULL;

    if (mr) {
        mapping = find_mapping(card, mr, access->key);
        mapping = apply_flaw(card, mr, access->key, mapping);
    }
    if (!mapping || mr->pd != access->pd || !(mr->rights & access->right) ||
        !range_within(access->addr, len, mapping->start, mapping->length)) {
        ih_trace(card, "access refused key=%#x pd=%#x right=%#x addr=%#" PRIx64
                 " length=%" PRIu64, access->key, access->pd, access->right,
                 access->addr, len);
        explain_refusal(card, mr, mapping, access, len);
        return NULL;
    }
    *region = mr;
    return mapping;
}

static bool read_translation(IhCard *card, const IhMr *mr, uint64_t page,
                             uint64_t *translation)
{
    uint64_t mtt = mr->mtt + page * IH_MTT_ENTRY_SIZE;
    uint8_t raw[IH_MTT_ENTRY_SIZE];

    if (!ih_table_access(card, mtt, raw, sizeof(raw), IH_READ)) {
        return false;
    }
    *translation = get64(raw);
    return true;
}

static uint64_t cached_translation(IhCard *card, const IhMr *mr,
                                   const IhMapping *mapping, uint64_t page)
{
    uint64_t cached =
        get64(mapping->translations->data + page * IH_MTT_ENTRY_SIZE);
    uint64_t table;

    /* A key that returns with the same bounds shows only in the MTT. */
    if (mapping == mr->current && read_translation(card, mr, page, &table) &&
        table != cached) {
        ih_violation(card, "mpt-key-reused",
                     "MPT entry %#x has new pages under its old key",
                     mr->index);
    }
    return cached;
}

static bool translate(IhCard *card, const IhMr *mr, const IhMapping *mapping,
                      uint64_t addr, uint64_t *bus_addr)
{
    uint64_t page = ih_mtt_page(mr, mapping, addr);
    uint64_t in_page = BIT(mr->log_page) - 1;
    uint64_t translation;

    if (mapping->translations) {
        translation = cached_translation(card, mr, mapping, page);
    } else if (!read_translation(card, mr, page, &translation)) {
        return false;
    }
    if (!ih_mtt_is_usable(mr, translation)) {
        ih_violation(card, "mtt-entry",
                     "%#" PRIx64 " is absent or not aligned to 2^%u bytes",
                     translation, mr->log_page);
        return false;
    }
    *bus_addr = (translation & ~in_page) | (addr & in_page);
    return true;
}

/*
 * Takes the region's pages for 4 KiB, and so strays into the entries that
 * follow its own. What it finds there is no fault of software's.
 */
static bool mistranslate(IhCard *card, const IhMr *mr, const IhMapping *mapping,
                         uint64_t addr, uint64_t *bus_addr)
{
    uint64_t page = (addr >> IH_PAGE_SHIFT) - (mapping->start >> IH_PAGE_SHIFT);
    uint64_t mtt = mr->mtt + page * IH_MTT_ENTRY_SIZE;
    uint8_t raw[IH_MTT_ENTRY_SIZE];

    if (!ih_mtt_range_is_valid(card, mtt, 1) ||
        !ih_icm_is_mapped(card, mtt, sizeof(raw)) ||
        !ih_table_access(card, mtt, raw, sizeof(raw), IH_READ)) {
        return false;
    }
    *bus_addr = get64(raw) - get64(raw) % IH_PAGE_SIZE + addr % IH_PAGE_SIZE;
    return get64(raw) & IH_MTT_PRESENT;
}

void ih_mr_touch_kept(IhCard *card)
{
    for (GSList *link = card->kept_mrs; link; link = link->next) {
        const IhMr *mr = link->data;
        const IhMapping *mapping = mr->mappings ? mr->mappings->data : NULL;
        uint64_t bus_addr;

        if (mapping && ih_mtt_count(mr, mapping) &&
            translate(card, mr, mapping, mapping->start, &bus_addr)) {
            ih_bus_touch(card, bus_addr & ~UINT64_C(3));
        }
    }
}

static bool move_data(IhCard *card, const IhMr *mr, const IhMapping *mapping,
                      uint64_t start, uint8_t *buf, size_t len,
                      IhDirection direction)
{
    bool misread = mr->log_page > IH_PAGE_SHIFT &&
                   card->config.large_pages == IH_LARGE_PAGES_IGNORED;

    if (mr->physical) {
        return ih_bus_access(card, start, buf, len, direction);
    }
    for (size_t done = 0, piece; done < len; done += piece) {
        uint64_t addr = start + done;
        uint64_t page_size = misread ? IH_PAGE_SIZE : BIT(mr->log_page);
        uint64_t bus_addr;

        piece = MIN(len - done, page_size - addr % page_size);
        if (!(misread ? mistranslate : translate)(card, mr, mapping, addr,
                                                  &bus_addr) ||
            !ih_bus_access(card, bus_addr, buf + done, piece, direction)) {
            return false;
        }
    }
    return true;
}

static bool transfer(IhCard *card, const IhAccess *access, uint8_t *buf,
                     size_t len, IhDirection direction)
{
    const IhMr *mr;
    const IhMapping *mapping = authorise(card, access, len, &mr);
    uint64_t slip = 0;
    bool moved;

    if (!mapping) {
        return false;
    }
    if (card->config.remap == IH_REMAP_ALIGNED && mapping->direct) {
        slip = mapping->start % BIT(mr->log_page);
    }
    card->mr_cache.astray = slip || g_slist_find(mr->stuck, mapping);
    moved = move_data(card, mr, mapping, access->addr - slip, buf, len,
                      direction);
    card->mr_cache.astray = false;
    return moved;
}

bool ih_mr_permits(IhCard *card, const IhAccess *access, uint64_t len)
{
    const IhMr *mr;

    return authorise(card, access, len, &mr);
}

bool ih_mr_read(IhCard *card, const IhAccess *access, void *buf, size_t len)
{
    return transfer(card, access, buf, len, IH_READ);
}

bool ih_mr_write(IhCard *card, const IhAccess *access, const void *buf,
                 size_t len)
{
    return transfer(card, access, (uint8_t *)buf, len, IH_WRITE);
}
