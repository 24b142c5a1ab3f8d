/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The host pages that a mem-free card borrows. */
#include "../base/base.h"
#include "memory.h"

#define LIST_ENTRY_SIZE 16
#define AUX_BYTES_PER_PAGE 8
#define AUX_FIXED_PAGES 2
/* Bounds the model's own memory: 16 GiB of ICM. */
#define MAX_MAPPED_PAGES BIT(22)

typedef struct IhIcmPage {
    uint64_t bus_addr;
    unsigned holders;
    bool dirty; /* when it was mapped */
    bool overhung; /* by a second mapping, which the next unmap takes away */
    bool kept; /* firmware has refused to give it back */
} IhIcmPage;

typedef struct Block {
    uint64_t icm_addr, bus_addr, pages;
} Block;

static IhIcmPage *find_page(IhCard *card, uint64_t addr)
{
    return addr < IH_MAX_ICM
               ? ih_lookup(card->memory.icm, addr >> IH_PAGE_SHIFT)
               : NULL;
}

static uint64_t page_start(uint64_t addr)
{
    return addr & ~(uint64_t)(IH_PAGE_SIZE - 1);
}

bool ih_icm_translate(IhCard *card, uint64_t addr, uint64_t *bus_addr)
{
    const IhIcmPage *page = find_page(card, addr);

    if (page) {
        *bus_addr = page->bus_addr + addr % IH_PAGE_SIZE;
    }
    return page;
}

bool ih_icm_is_mapped(IhCard *card, uint64_t addr, uint64_t len)
{
    if (!ih_mem_free(card) || !len) {
        return true;
    }
    for (uint64_t at = page_start(addr); at < addr + len; at += IH_PAGE_SIZE) {
        if (!find_page(card, at)) {
            return false;
        }
    }
    return true;
}

static void count_holder(IhCard *card, uint64_t addr, uint64_t len, bool add)
{
    if (!ih_mem_free(card) || !len) {
        return;
    }
    for (uint64_t at = page_start(addr); at < addr + len; at += IH_PAGE_SIZE) {
        IhIcmPage *page = find_page(card, at);

        /* The page may have been pulled from under its holder. */
        if (page && (add || page->holders)) {
            page->holders += add ? 1 : -1;
        }
    }
}

bool ih_icm_hold(IhCard *card, uint64_t addr, uint64_t len)
{
    if (!ih_icm_is_mapped(card, addr, len)) {
        return false;
    }
    count_holder(card, addr, len, true);
    return true;
}

void ih_icm_release(IhCard *card, uint64_t addr, uint64_t len)
{
    count_holder(card, addr, len, false);
}

bool ih_icm_is_held(IhCard *card, uint64_t addr, uint32_t pages)
{
    for (uint64_t n = 0; n < MIN(pages, MAX_MAPPED_PAGES); n++) {
        const IhIcmPage *page = find_page(card, addr + (n << IH_PAGE_SHIFT));

        if (page && page->holders) {
            return true;
        }
    }
    return false;
}

static bool page_in_table(const IhCard *card, uint64_t addr, IhTableId id)
{
    const IhTable *table = &card->hca.tables[id];

    return table->entries && addr + IH_PAGE_SIZE > table->base &&
           addr < table->base + ih_table_size(table);
}

unsigned ih_icm_count_pages(IhCard *card, IhTableId id)
{
    g_autoptr(GList) numbers = g_hash_table_get_keys(card->memory.icm);
    unsigned count = 0;

    for (GList *link = numbers; link; link = link->next) {
        uint64_t number = GPOINTER_TO_UINT(link->data);

        count += page_in_table(card, number << IH_PAGE_SHIFT, id);
    }
    return count;
}

static void report_dirty(IhCard *card, uint64_t addr)
{
    ih_violation(card,
                 page_in_table(card, addr, IH_TABLE_EQC) ? "icm-eq-page-dirty"
                                                         : "icm-page-dirty",
                 "the page at %#" PRIx64 " was not zeroed", addr);
}

void ih_icm_check_zeroed(IhCard *card)
{
    GHashTableIter iter;
    void *number, *value;

    g_hash_table_iter_init(&iter, card->memory.icm);
    while (g_hash_table_iter_next(&iter, &number, &value)) {
        uint64_t addr = (uint64_t)GPOINTER_TO_UINT(number) << IH_PAGE_SHIFT;
        IhIcmPage *page = value;

        if (page->dirty && !page_in_table(card, addr, IH_TABLE_UAR_CONTEXT)) {
            report_dirty(card, addr);
        }
        page->dirty = false;
    }
}

static Block list_block(const IhCommand *cmd, unsigned i)
{
    const uint8_t *entry = cmd->in + LIST_ENTRY_SIZE * i;

    return (Block) {
        .icm_addr = page_start(get64(entry)),
        .bus_addr = page_start(get64(entry + 8)),
        .pages = BIT(get_bits(entry + 12, 5, 0)),
    };
}

/* Checks a page list and adds its length to @total. */
static IhStatus count_list(IhCard *card, const IhCommand *cmd, uint64_t *total)
{
    uint64_t sum = *total;

    for (unsigned i = 0; i < cmd->in_mod; i++) {
        Block block = list_block(cmd, i);

        if ((block.bus_addr >> IH_PAGE_SHIFT) % block.pages) {
            return ih_reject(card, IH_BAD_PARAM, "page-block-misaligned",
                             "%" PRIu64 " pages at %#" PRIx64, block.pages,
                             block.bus_addr);
        }
        sum += block.pages;
        if (sum > MAX_MAPPED_PAGES) {
            return ih_reject(card, IH_EXCEED_LIM, "page-list-too-long",
                             "%" PRIu64 " pages in all", sum);
        }
    }
    *total = sum;
    return IH_OK;
}

static IhStatus extend_area(IhCard *card, const IhCommand *cmd, IhArea *area)
{
    IhStatus status = count_list(card, cmd, &area->pages);

    for (unsigned i = 0; i < cmd->in_mod && !status; i++) {
        uint64_t bus_addr = list_block(cmd, i).bus_addr;

        ih_bus_touch(card, bus_addr);
        area->blocks = g_slist_prepend(area->blocks,
                                       g_memdup2(&bus_addr, sizeof(bus_addr)));
    }
    return status;
}

static void drop_area(IhCard *card, IhArea *area)
{
    for (GSList *link = area->blocks; link; link = link->next) {
        ih_bus_touch(card, *(uint64_t *)link->data);
    }
    g_slist_free_full(area->blocks, g_free);
    *area = (IhArea) { 0 };
}

void ih_icm_forget(IhCard *card)
{
    drop_area(card, &card->memory.firmware);
    drop_area(card, &card->memory.aux);
    g_hash_table_remove_all(card->memory.icm);
    card->memory = (IhMemory) { .icm = card->memory.icm };
}

IhStatus ih_cmd_map_fa(IhCard *card, IhCommand *cmd)
{
    return extend_area(card, cmd, &card->memory.firmware);
}

void ih_icm_keep(IhCard *card, uint64_t addr, uint32_t pages)
{
    for (uint64_t n = 0; n < MIN(pages, MAX_MAPPED_PAGES); n++) {
        IhIcmPage *page = find_page(card, addr + (n << IH_PAGE_SHIFT));

        if (page) {
            page->kept = true;
        }
    }
}

static void drop_icm(IhCard *card)
{
    g_autoptr(GList) pages = g_hash_table_get_values(card->memory.icm);

    for (GList *link = pages; link; link = link->next) {
        const IhIcmPage *page = link->data;

        if (page->kept) {
            ih_bus_touch(card, page->bus_addr);
        }
    }
    card->stats.leaked_objects += g_hash_table_size(card->memory.icm);
    g_hash_table_remove_all(card->memory.icm);
    drop_area(card, &card->memory.aux);
}

IhStatus ih_cmd_unmap_fa(IhCard *card, IhCommand *cmd G_GNUC_UNUSED)
{
    card->stats.leaked_objects += card->memory.aux.pages;
    drop_icm(card);
    drop_area(card, &card->memory.firmware);
    card->memory.icm_size = 0;
    card->phase = IH_PHASE_BOOT;
    return IH_OK;
}

IhStatus ih_cmd_set_icm_size(IhCard *card, IhCommand *cmd)
{
    uint64_t aux_bytes = (cmd->in_param >> IH_PAGE_SHIFT) * AUX_BYTES_PER_PAGE;

    if (!cmd->in_param || cmd->in_param > IH_MAX_ICM) {
        return ih_reject(card, IH_EXCEED_LIM, "icm-size", "%#" PRIx64 " bytes",
                         cmd->in_param);
    }
    card->memory.icm_size = cmd->in_param;
    card->memory.aux_pages_needed =
        (aux_bytes + IH_PAGE_SIZE - 1) / IH_PAGE_SIZE + AUX_FIXED_PAGES;
    cmd->result = card->memory.aux_pages_needed;
    return IH_OK;
}

IhStatus ih_cmd_map_icm_aux(IhCard *card, IhCommand *cmd)
{
    if (!card->memory.icm_size) {
        return ih_reject(card, IH_BAD_SYS_STATE, "command-out-of-order",
                         "not allowed before SET_ICM_SIZE");
    }
    return extend_area(card, cmd, &card->memory.aux);
}

IhStatus ih_cmd_unmap_icm_aux(IhCard *card, IhCommand *cmd G_GNUC_UNUSED)
{
    drop_icm(card);
    return IH_OK;
}

static bool is_dirty(IhCard *card, uint64_t bus_addr)
{
    static const uint8_t zeros[IH_PAGE_SIZE];
    uint8_t contents[IH_PAGE_SIZE];

    return ih_bus_access(card, bus_addr, contents, sizeof(contents), IH_READ) &&
           memcmp(contents, zeros, sizeof(zeros));
}

static void map_page(IhCard *card, uint64_t addr, uint64_t bus_addr)
{
    /* A process fills its own doorbell records, when it likes. */
    bool records = page_in_table(card, addr, IH_TABLE_UAR_CONTEXT);
    IhIcmPage *page = find_page(card, addr);

    if (page && records) {
        ih_violation(card, "icm-record-page-remapped", "at %#" PRIx64, addr);
        page->bus_addr = bus_addr;
        return;
    }
    if (page) {
        ih_violation(card, "icm-rdb-overhang", "over the page at %#" PRIx64,
                     addr);
        page->overhung = true;
        return;
    }
    page = g_new0(IhIcmPage, 1);
    page->bus_addr = bus_addr;
    g_hash_table_insert(card->memory.icm,
                        GUINT_TO_POINTER(addr >> IH_PAGE_SHIFT), page);
    if (records || !is_dirty(card, bus_addr)) {
        return;
    }
    if (card->phase == IH_PHASE_OPEN) {
        report_dirty(card, addr);
    } else {
        page->dirty = true;
    }
}

static IhStatus check_destination(IhCard *card, const IhCommand *cmd)
{
    /* Linux maps a small RDB table with a piece that overhangs it. */
    bool rdb = page_in_table(card, list_block(cmd, 0).icm_addr, IH_TABLE_RDB);

    for (unsigned i = 0; i < cmd->in_mod; i++) {
        Block block = list_block(cmd, i);

        if (!range_within(block.icm_addr, block.pages << IH_PAGE_SHIFT, 0,
                          IH_MAX_ICM)) {
            return ih_reject(card, IH_EXCEED_LIM, "icm-out-of-range",
                             "%#" PRIx64, block.icm_addr);
        }
        for (uint64_t n = 0; n < block.pages; n++) {
            uint64_t addr = block.icm_addr + (n << IH_PAGE_SHIFT);

            if (find_page(card, addr) &&
                !page_in_table(card, addr, IH_TABLE_UAR_CONTEXT) &&
                (!rdb || page_in_table(card, addr, IH_TABLE_RDB))) {
                return ih_reject(card, IH_BAD_PARAM, "icm-mapped-twice",
                                 "at %#" PRIx64, addr);
            }
        }
    }
    return IH_OK;
}

IhStatus ih_cmd_map_icm(IhCard *card, IhCommand *cmd)
{
    const IhMemory *memory = &card->memory;
    uint64_t total = g_hash_table_size(memory->icm);
    IhStatus status;

    if (!memory->icm_size || memory->aux.pages < memory->aux_pages_needed) {
        return ih_reject(card, IH_BAD_SYS_STATE, "command-out-of-order",
                         "not allowed before the auxiliary area is complete");
    }
    status = count_list(card, cmd, &total);
    if (!status) {
        status = check_destination(card, cmd);
    }
    for (unsigned i = 0; i < cmd->in_mod && !status; i++) {
        Block block = list_block(cmd, i);

        for (uint64_t n = 0; n < block.pages; n++) {
            map_page(card, block.icm_addr + (n << IH_PAGE_SHIFT),
                     block.bus_addr + (n << IH_PAGE_SHIFT));
        }
    }
    return status;
}

static bool backs_firmware_entries(const IhCard *card, uint64_t addr)
{
    for (IhTableId id = 0; id < IH_TABLE_COUNT; id++) {
        const IhTable *table = &card->hca.tables[id];

        if (table->entries && table->reserved &&
            addr + IH_PAGE_SIZE > table->base &&
            addr < ih_table_entry(table, table->reserved)) {
            return true;
        }
    }
    return false;
}

IhStatus ih_icm_unmap(IhCard *card, IhCommand *cmd)
{
    unsigned absent = 0, in_use = 0;

    if (cmd->in_param % IH_PAGE_SIZE || cmd->in_mod > MAX_MAPPED_PAGES) {
        return ih_reject(card, IH_BAD_PARAM, "icm-out-of-range", "%#" PRIx64,
                         cmd->in_param);
    }
    for (uint64_t n = 0; n < cmd->in_mod; n++) {
        uint64_t addr = cmd->in_param + (n << IH_PAGE_SHIFT);
        IhIcmPage *page = find_page(card, addr);

        if (!page) {
            absent++;
            continue;
        }
        if (page->overhung) {
            page->overhung = false;
            continue;
        }
        ih_bus_touch(card, page->bus_addr);
        in_use += page->holders || backs_firmware_entries(card, addr);
        g_hash_table_remove(card->memory.icm,
                            GUINT_TO_POINTER(addr >> IH_PAGE_SHIFT));
    }
    if (in_use) {
        ih_violation(card, "icm-unmap-in-use",
                     "%u pages from %#" PRIx64 " back live objects", in_use,
                     cmd->in_param);
    }
    if (absent) {
        ih_violation(card,
                     card->phase == IH_PHASE_OPEN
                         ? "icm-unmap-absent"
                         : "icm-unmap-absent-after-close",
                     "%u pages from %#" PRIx64 " were not mapped", absent,
                     cmd->in_param);
    }
    return IH_OK;
}
