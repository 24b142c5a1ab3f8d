/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Memory regions.
 *
 * Software may write both tables directly. So translations always come from
 * table memory, and an IhMr is only the card's cache of its MPT entry.
 */
#include "../base/base.h"
#include "memory.h"

#define MPT_ENTRY_SIZE 64
#define MPT_SOFTWARE_OWNED 0xf
#define MTT_ENTRY_SIZE 8
#define MTT_PRESENT 1
#define MAX_LOG_PAGE 31

typedef struct IhMr {
    uint32_t index;
    bool valid, physical;
    uint32_t stored_key, pd, rights;
    unsigned log_page;
    uint64_t start, length, mtt;

    uint64_t held_mtt, held_entries;
    unsigned kernel_queues;
} IhMr;

static uint32_t stored_form(const IhCard *card, uint32_t key)
{
    return ih_mem_free(card) ? key >> 8 | key << 24 : key;
}

static uint32_t key_index(const IhCard *card, uint32_t stored_key)
{
    return stored_key & (card->hca.tables[IH_TABLE_MPT].entries - 1);
}

static uint64_t entry_address(const IhCard *card, uint32_t index)
{
    return ih_table_entry(&card->hca.tables[IH_TABLE_MPT], index);
}

static void decode(IhMr *mr, const uint8_t *entry)
{
    mr->valid = get_bits(entry, 31, 28) != MPT_SOFTWARE_OWNED;
    mr->rights = get32(entry) & MASK(14, 10);
    mr->physical = get_bit(entry, 9);
    mr->log_page = IH_PAGE_SHIFT + get_bits(entry + 0x04, 4, 0);
    mr->stored_key = get32(entry + 0x08);
    mr->pd = get_bits(entry + 0x0c, 23, 0);
    mr->start = get64(entry + 0x10);
    mr->length = get64(entry + 0x18);
    mr->mtt = get64(entry + 0x2c);
}

static bool read_entry(IhCard *card, uint32_t index, uint8_t *entry)
{
    return ih_table_access(card, entry_address(card, index), entry,
                           MPT_ENTRY_SIZE, IH_READ);
}

static uint64_t page_number(const IhMr *mr, uint64_t addr)
{
    return (addr >> mr->log_page) - (mr->start >> mr->log_page);
}

static uint64_t pages_of(const IhMr *mr)
{
    if (mr->physical || !mr->length) {
        return 0;
    }
    return page_number(mr, mr->start + mr->length - 1) + 1;
}

static bool mtt_range_is_valid(const IhCard *card, uint64_t addr,
                               uint64_t entries)
{
    const IhTable *mtt = &card->hca.tables[IH_TABLE_MTT];

    return addr % MTT_ENTRY_SIZE == 0 && entries <= mtt->entries &&
           range_within(addr, entries * MTT_ENTRY_SIZE,
                        ih_table_entry(mtt, mtt->reserved),
                        (mtt->entries - mtt->reserved) * MTT_ENTRY_SIZE);
}

static const char *find_flaw(const IhCard *card, const IhMr *mr,
                             const uint8_t *entry)
{
    bool tavor = !ih_mem_free(card);

    if (key_index(card, mr->stored_key) != mr->index) {
        return "the key names another entry";
    }
    if (card->hca.key_optimisation &&
        bits(mr->stored_key, 23, 23) != bits(mr->stored_key, 3, 3)) {
        return "key bits 23 and 3 differ";
    }
    if (!get_bit(entry, 8)) {
        return "the model has no memory windows";
    }
    if (mr->log_page > MAX_LOG_PAGE) {
        return "pages are larger than 2 GiB";
    }
    if (get32(entry + 0x20)) {
        return "the parent key is not zero";
    }
    if (get_bits(entry + 0x0c, 27, 25)) {
        return "the card has no memory-management extensions";
    }
    if (tavor && !get_bit(entry, 17)) {
        return "memory cycles are not enabled";
    }
    if (mr->rights & (IH_REMOTE_WRITE | IH_REMOTE_ATOMIC) &&
        !(mr->rights & IH_LOCAL_WRITE)) {
        return "remote write access needs local write access";
    }
    if (!mr->physical && mr->mtt % card->hca.mtt_alignment) {
        return "the MTT pointer is misaligned";
    }
    if (!mr->physical && mr->length && mr->length - 1 > ~mr->start) {
        return "the region wraps around";
    }
    return NULL;
}

static void drop(IhCard *card, IhMr *mr)
{
    ih_icm_release(card, entry_address(card, mr->index), MPT_ENTRY_SIZE);
    ih_icm_release(card, mr->held_mtt, mr->held_entries * MTT_ENTRY_SIZE);
    card->kept_mrs = g_slist_remove(card->kept_mrs, mr);
    g_hash_table_remove(card->mrs, GUINT_TO_POINTER(mr->index));
    g_free(mr);
}

/* The entry at @index, unless software never installed it or has revoked it. */
static IhMr *find_live(IhCard *card, uint32_t index, uint8_t *entry)
{
    IhMr *mr = ih_lookup(card->mrs, index);

    if (mr && read_entry(card, index, entry) &&
        get_bits(entry, 31, 28) != MPT_SOFTWARE_OWNED) {
        return mr;
    }
    return NULL;
}

void ih_mr_keep(IhCard *card, uint32_t index)
{
    IhMr *mr = ih_lookup(card->mrs, index);

    if (mr && !g_slist_find(card->kept_mrs, mr)) {
        card->kept_mrs = g_slist_prepend(card->kept_mrs, mr);
    }
}

static void check_mtt_is_free(IhCard *card, uint64_t addr, uint64_t entries)
{
    for (GSList *link = card->kept_mrs; link; link = link->next) {
        const IhMr *kept = link->data;

        if (entries && kept->held_entries &&
            addr < kept->held_mtt + kept->held_entries * MTT_ENTRY_SIZE &&
            kept->held_mtt < addr + entries * MTT_ENTRY_SIZE) {
            ih_violation(card, "mtt-in-use", "by MPT entry %#x", kept->index);
        }
    }
}

static IhStatus hold_tables(IhCard *card, IhMr *mr)
{
    uint64_t addr = entry_address(card, mr->index);

    mr->held_mtt = mr->mtt;
    mr->held_entries = pages_of(mr);
    if (mr->held_entries &&
        !mtt_range_is_valid(card, mr->mtt, mr->held_entries)) {
        return ih_reject(card, IH_BAD_PARAM, "mtt-out-of-range",
                         "%" PRIu64 " entries at %#" PRIx64, mr->held_entries,
                         mr->mtt);
    }
    if (!ih_icm_is_mapped(card, addr, MPT_ENTRY_SIZE) ||
        !ih_icm_hold(card, mr->mtt, mr->held_entries * MTT_ENTRY_SIZE)) {
        return ih_reject(card, IH_BAD_PARAM, "icm-unmapped",
                         "the region's MPT or MTT entries");
    }
    ih_icm_hold(card, addr, MPT_ENTRY_SIZE);
    return IH_OK;
}

IhStatus ih_cmd_sw2hw_mpt(IhCard *card, IhCommand *cmd)
{
    IhStatus status = ih_table_check_index(card, IH_TABLE_MPT, cmd->in_mod);
    IhMr mr = { .index = cmd->in_mod };
    IhMr *revoked = ih_lookup(card->mrs, mr.index);
    uint8_t entry[MPT_ENTRY_SIZE];
    const char *flaw;

    if (status) {
        return status;
    }
    if (find_live(card, mr.index, entry)) {
        return ih_reject(card, IH_BAD_RES_STATE, "mpt-ownership",
                         "the card owns the entry already");
    }
    memcpy(entry, cmd->in, sizeof(entry));
    put_bits(entry, 31, 28, 0);
    decode(&mr, entry);
    flaw = find_flaw(card, &mr, entry);
    if (flaw) {
        return ih_reject(card, IH_BAD_PARAM, "mpt-entry", "%s", flaw);
    }
    if (mr.log_page > IH_PAGE_SHIFT &&
        card->config.large_pages == IH_LARGE_PAGES_REFUSED) {
        return IH_BAD_PARAM;
    }
    status = hold_tables(card, &mr);
    if (status) {
        return status;
    }
    if (revoked) {
        drop(card, revoked);
    }
    check_mtt_is_free(card, mr.held_mtt, mr.held_entries);
    g_hash_table_insert(card->mrs, GUINT_TO_POINTER(mr.index),
                        g_memdup2(&mr, sizeof(mr)));
    ih_table_access(card, entry_address(card, mr.index), entry, sizeof(entry),
                    IH_WRITE);
    return IH_OK;
}

IhStatus ih_cmd_query_mpt(IhCard *card, IhCommand *cmd)
{
    IhStatus status = ih_table_check_index(card, IH_TABLE_MPT, cmd->in_mod);

    if (!status && !find_live(card, cmd->in_mod, cmd->out)) {
        return ih_reject(card, IH_BAD_RES_STATE, "mpt-ownership",
                         "the card does not own the entry");
    }
    return status;
}

IhStatus ih_cmd_hw2sw_mpt(IhCard *card, IhCommand *cmd)
{
    IhStatus status = ih_cmd_query_mpt(card, cmd);
    IhMr *mr = ih_lookup(card->mrs, cmd->in_mod);

    if (status) {
        return status;
    }
    if (mr->kernel_queues) {
        ih_violation(card, "mpt-in-use", "%u live queues are in the region",
                     mr->kernel_queues);
    }
    put_bits(cmd->out, 31, 28, MPT_SOFTWARE_OWNED);
    ih_table_access(card, entry_address(card, mr->index), cmd->out, 4,
                    IH_WRITE);
    drop(card, mr);
    return IH_OK;
}

IhStatus ih_cmd_write_mtt(IhCard *card, IhCommand *cmd)
{
    uint64_t addr = get64(cmd->in);

    if (!mtt_range_is_valid(card, addr, cmd->in_mod)) {
        return ih_reject(card, IH_BAD_PARAM, "mtt-out-of-range",
                         "at %#" PRIx64, addr);
    }
    check_mtt_is_free(card, addr, cmd->in_mod);
    if (!ih_table_access(card, addr, (uint8_t *)cmd->in + 16,
                         cmd->in_mod * MTT_ENTRY_SIZE, IH_WRITE)) {
        return IH_BAD_PARAM;
    }
    return IH_OK;
}

IhStatus ih_cmd_sync_tpt(IhCard *card, IhCommand *cmd G_GNUC_UNUSED)
{
    g_autoptr(GList) all = g_hash_table_get_values(card->mrs);
    uint8_t entry[MPT_ENTRY_SIZE];

    for (GList *link = all; link; link = link->next) {
        IhMr *mr = link->data;

        if (read_entry(card, mr->index, entry)) {
            decode(mr, entry);
        }
    }
    return IH_OK;
}

void ih_mr_drop_all(IhCard *card)
{
    g_autoptr(GList) all = g_hash_table_get_values(card->mrs);

    for (GList *link = all; link; link = link->next) {
        drop(card, link->data);
    }
}

uint64_t ih_mr_count_translations(IhCard *card)
{
    g_autoptr(GList) all = g_hash_table_get_values(card->mrs);
    uint64_t count = 0;

    for (GList *link = all; link; link = link->next) {
        count += pages_of(link->data);
    }
    return count;
}

static IhMr *find_cached(IhCard *card, uint32_t key)
{
    uint32_t stored_key = stored_form(card, key);
    IhMr *mr = ih_lookup(card->mrs, key_index(card, stored_key));

    return mr && mr->valid && mr->stored_key == stored_key ? mr : NULL;
}

const char *ih_mr_kind(IhCard *card, uint32_t key)
{
    const IhMr *mr = find_cached(card, key);

    return !mr ? "invalid" : mr->physical ? "physical" : "translated";
}

static IhMr *find_by_key(IhCard *card, uint32_t key)
{
    uint32_t stored_key = stored_form(card, key);
    IhMr *mr = ih_lookup(card->mrs, key_index(card, stored_key));
    uint8_t entry[MPT_ENTRY_SIZE];

    if (!mr || !read_entry(card, mr->index, entry)) {
        return NULL;
    }
    if (!mr->valid || mr->stored_key != stored_key) {
        decode(mr, entry);
        return find_cached(card, key);
    }
    if (get_bits(entry, 31, 28) == MPT_SOFTWARE_OWNED ||
        get32(entry + 0x08) != stored_key) {
        ih_violation(card, "mpt-stale-key",
                     "key %#x is gone from the table but was not synchronised",
                     key);
    }
    return mr;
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

static const IhMr *authorise(IhCard *card, const IhAccess *access, uint64_t len)
{
    const IhMr *mr = find_by_key(card, access->key);

    if (!mr || mr->pd != access->pd || !(mr->rights & access->right) ||
        !range_within(access->addr, len, mr->start, mr->length)) {
        ih_trace(card, "access refused key=%#x pd=%#x right=%#x addr=%#" PRIx64
                 " length=%" PRIu64, access->key, access->pd, access->right,
                 access->addr, len);
        return NULL;
    }
    return mr;
}

static bool translate(IhCard *card, const IhMr *mr, uint64_t addr,
                      uint64_t *bus_addr)
{
    uint64_t mtt = mr->mtt + page_number(mr, addr) * MTT_ENTRY_SIZE;
    uint64_t in_page = BIT(mr->log_page) - 1;
    uint8_t raw[MTT_ENTRY_SIZE];

    if (!mtt_range_is_valid(card, mtt, 1)) {
        ih_violation(card, "mtt-out-of-range", "at %#" PRIx64, mtt);
        return false;
    }
    if (!ih_table_access(card, mtt, raw, sizeof(raw), IH_READ)) {
        return false;
    }
    if ((get64(raw) & in_page) != MTT_PRESENT) {
        ih_violation(card, "mtt-entry",
                     "%#" PRIx64 " is absent or not aligned to 2^%u bytes",
                     get64(raw), mr->log_page);
        return false;
    }
    *bus_addr = (get64(raw) & ~in_page) | (addr & in_page);
    return true;
}

/*
 * Takes the region's pages for 4 KiB, and so strays into the entries that
 * follow its own. What it finds there is no fault of software's.
 */
static bool mistranslate(IhCard *card, const IhMr *mr, uint64_t addr,
                         uint64_t *bus_addr)
{
    uint64_t page = (addr >> IH_PAGE_SHIFT) - (mr->start >> IH_PAGE_SHIFT);
    uint64_t mtt = mr->mtt + page * MTT_ENTRY_SIZE;
    uint8_t raw[MTT_ENTRY_SIZE];

    if (!mtt_range_is_valid(card, mtt, 1) ||
        !ih_icm_is_mapped(card, mtt, sizeof(raw)) ||
        !ih_table_access(card, mtt, raw, sizeof(raw), IH_READ)) {
        return false;
    }
    *bus_addr = get64(raw) - get64(raw) % IH_PAGE_SIZE + addr % IH_PAGE_SIZE;
    return get64(raw) & MTT_PRESENT;
}

void ih_mr_touch_kept(IhCard *card)
{
    for (GSList *link = card->kept_mrs; link; link = link->next) {
        const IhMr *mr = link->data;
        uint64_t bus_addr;

        if (pages_of(mr) && translate(card, mr, mr->start, &bus_addr)) {
            ih_bus_touch(card, bus_addr & ~UINT64_C(3));
        }
    }
}

static bool transfer(IhCard *card, const IhAccess *access, uint8_t *buf,
                     size_t len, IhDirection direction)
{
    const IhMr *mr = authorise(card, access, len);
    bool misread;

    if (!mr) {
        return false;
    }
    if (mr->physical) {
        return ih_bus_access(card, access->addr, buf, len, direction);
    }
    misread = mr->log_page > IH_PAGE_SHIFT &&
              card->config.large_pages == IH_LARGE_PAGES_IGNORED;
    for (size_t done = 0, piece; done < len; done += piece) {
        uint64_t addr = access->addr + done;
        uint64_t page_size = misread ? IH_PAGE_SIZE : BIT(mr->log_page);
        uint64_t bus_addr;

        piece = MIN(len - done, page_size - addr % page_size);
        if (!(misread ? mistranslate : translate)(card, mr, addr, &bus_addr) ||
            !ih_bus_access(card, bus_addr, buf + done, piece, direction)) {
            return false;
        }
    }
    return true;
}

bool ih_mr_permits(IhCard *card, const IhAccess *access, uint64_t len)
{
    return authorise(card, access, len);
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
