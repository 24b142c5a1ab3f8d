/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The format of MPT and MTT entries, and the rules for their fields. */
#include "../base/base.h"
#include "memory.h"

#define MAX_LOG_PAGE 31

uint64_t ih_mpt_address(const IhCard *card, uint32_t index)
{
    return ih_table_entry(&card->hca.tables[IH_TABLE_MPT], index);
}

uint32_t ih_mpt_index(const IhCard *card, uint32_t stored_key)
{
    return stored_key & (card->hca.tables[IH_TABLE_MPT].entries - 1);
}

bool ih_mpt_is_revoked(const uint8_t *entry)
{
    return get_bits(entry, 31, 28) == IH_MPT_SOFTWARE_OWNED;
}

IhMr ih_mpt_decode(uint32_t index, const uint8_t *entry)
{
    return (IhMr) {
        .index = index,
        .rights = get32(entry) & MASK(14, 10),
        .physical = get_bit(entry, 9),
        .log_page = IH_PAGE_SHIFT + get_bits(entry + 0x04, 4, 0),
        .pd = get_bits(entry + 0x0c, 23, 0),
        .mtt = get64(entry + 0x2c),
    };
}

IhMapping ih_mpt_mapping(const uint8_t *entry)
{
    return (IhMapping) {
        .stored_key = get32(entry + 0x08),
        .start = get64(entry + 0x10),
        .length = get64(entry + 0x18),
    };
}

uint64_t ih_mtt_page(const IhMr *mr, const IhMapping *mapping, uint64_t addr)
{
    return (addr >> mr->log_page) - (mapping->start >> mr->log_page);
}

uint64_t ih_mtt_count(const IhMr *mr, const IhMapping *mapping)
{
    if (mr->physical || !mapping->length) {
        return 0;
    }
    return ih_mtt_page(mr, mapping, mapping->start + mapping->length - 1) + 1;
}

bool ih_mtt_range_is_valid(const IhCard *card, uint64_t addr, uint64_t entries)
{
    const IhTable *mtt = &card->hca.tables[IH_TABLE_MTT];

    return addr % IH_MTT_ENTRY_SIZE == 0 && entries <= mtt->entries &&
           range_within(addr, entries * IH_MTT_ENTRY_SIZE,
                        ih_table_entry(mtt, mtt->reserved),
                        (mtt->entries - mtt->reserved) * IH_MTT_ENTRY_SIZE);
}

bool ih_mtt_is_usable(const IhMr *mr, uint64_t translation)
{
    return (translation & (BIT(mr->log_page) - 1)) == IH_MTT_PRESENT;
}

static const char *find_mapping_flaw(const IhCard *card, const IhMr *mr,
                                     const uint8_t *entry)
{
    IhMapping mapping = ih_mpt_mapping(entry);

    if (ih_mpt_index(card, mapping.stored_key) != mr->index) {
        return "the key names another entry";
    }
    if (card->hca.key_optimisation &&
        bits(mapping.stored_key, 23, 23) != bits(mapping.stored_key, 3, 3)) {
        return "key bits 23 and 3 differ";
    }
    if (!mr->physical && mapping.length &&
        mapping.length - 1 > ~mapping.start) {
        return "the region wraps around";
    }
    return NULL;
}

const char *ih_mpt_find_flaw(const IhCard *card, const IhMr *mr,
                             const uint8_t *entry)
{
    bool tavor = !ih_mem_free(card);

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
    return find_mapping_flaw(card, mr, entry);
}

static const char *find_changed_field(const IhMr *mr, const uint8_t *entry)
{
    static const struct {
        unsigned offset, size;
        const char *name;
    } fixed[] = {
        { 0x01, 3, "rights or flags" },
        { 0x04, 4, "page size" },
        { 0x0c, 4, "PD" },
        { 0x2c, 8, "MTT pointer" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++) {
        if (memcmp(entry + fixed[i].offset, mr->installed + fixed[i].offset,
                   fixed[i].size)) {
            return fixed[i].name;
        }
    }
    return NULL;
}

bool ih_mpt_check_remap(IhCard *card, const IhMr *mr, const uint8_t *entry)
{
    const char *field = find_changed_field(mr, entry);
    const char *flaw = mr->physical || get_bit(entry, 15)
                           ? "a physical or bindable region cannot be remapped"
                           : find_mapping_flaw(card, mr, entry);

    if (field) {
        ih_violation(card, "mpt-direct-write", "changed the %s of entry %#x",
                     field, mr->index);
    } else if (flaw) {
        ih_violation(card, "mpt-entry", "entry %#x: %s", mr->index, flaw);
    } else if (get32(entry + 0x08) != get32(entry + 0x20)) {
        ih_violation(card, "mpt-keys-differ", "%#x at 0x08, but %#x at 0x20",
                     get32(entry + 0x08), get32(entry + 0x20));
    } else {
        return true;
    }
    return false;
}
