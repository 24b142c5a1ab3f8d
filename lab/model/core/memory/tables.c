/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Access to the context tables and doorbell records. */
#include "../base/base.h"
#include "memory.h"

#define RECORD_SIZE 8

/*
 * The model keeps contexts to itself, but stamps each entry that it owns, so
 * that it notices when the host frees, reuses or overwrites the memory.
 */
#define CONTEXT_STAMP UINT64_C(0x4f574e4544000000)

bool ih_table_access(IhCard *card, uint64_t addr, void *buf, size_t len,
                     IhDirection direction)
{
    if (!ih_mem_free(card)) {
        return ih_bus_access(card, addr, buf, len, direction);
    }
    for (size_t done = 0, piece; done < len; done += piece) {
        uint64_t bus_addr;

        piece = MIN(len - done, IH_PAGE_SIZE - (addr + done) % IH_PAGE_SIZE);
        if (!ih_icm_translate(card, addr + done, &bus_addr)) {
            ih_violation(card, "icm-unmapped", "access at %#" PRIx64,
                         addr + done);
            return false;
        }
        if (!ih_bus_access(card, bus_addr, (uint8_t *)buf + done, piece,
                           direction)) {
            return false;
        }
    }
    return true;
}

bool ih_table_peek(IhCard *card, uint64_t addr, void *buf, size_t len)
{
    return (!ih_mem_free(card) || ih_icm_translate(card, addr, &addr)) &&
           ih_bus_peek(card, addr, buf, len);
}

const char *ih_table_name(IhTableId id)
{
    static const char *const names[IH_TABLE_COUNT] = {
        [IH_TABLE_QPC] = "the QP table",
        [IH_TABLE_EXTENDED_QPC] = "the extended QP table",
        [IH_TABLE_SRQC] = "the SRQ table",
        [IH_TABLE_CQC] = "the CQ table",
        [IH_TABLE_EQC] = "the EQ table",
        [IH_TABLE_RDB] = "the RDB table",
        [IH_TABLE_GROUPS] = "the multicast table",
        [IH_TABLE_MPT] = "the MPT",
        [IH_TABLE_MTT] = "the MTT",
        [IH_TABLE_UAR_SCRATCH] = "the UAR scratch table",
        [IH_TABLE_UAR_CONTEXT] = "the UAR context table",
    };

    return names[id];
}

IhStatus ih_table_check_index(IhCard *card, IhTableId id, uint32_t index)
{
    const IhTable *table = &card->hca.tables[id];

    if (index >= table->entries) {
        return ih_reject(card, IH_BAD_INDEX, "index-out-of-range",
                         "%s has no entry %#x", ih_table_name(id), index);
    }
    if (index < table->reserved) {
        return ih_reject(card, IH_BAD_RESOURCE, "index-reserved",
                         "entry %#x of %s is firmware's", index,
                         ih_table_name(id));
    }
    return IH_OK;
}

bool ih_context_claim(IhCard *card, IhTableId id, uint32_t index)
{
    const IhTable *table = &card->hca.tables[id];
    uint64_t addr = ih_table_entry(table, index);
    uint8_t stamp[8];

    if (!ih_icm_hold(card, addr, table->entry_size)) {
        ih_violation(card, "icm-unmapped", "entry %#x of %s", index,
                     ih_table_name(id));
        return false;
    }
    put64(stamp, CONTEXT_STAMP | index);
    ih_table_access(card, addr, stamp, sizeof(stamp), IH_WRITE);
    return true;
}

void ih_context_release(IhCard *card, IhTableId id, uint32_t index)
{
    const IhTable *table = &card->hca.tables[id];
    uint64_t addr = ih_table_entry(table, index);
    uint8_t stamp[8];

    if (ih_table_access(card, addr, stamp, sizeof(stamp), IH_READ) &&
        get64(stamp) != (CONTEXT_STAMP | index)) {
        ih_violation(card, "context-overwritten", "entry %#x of %s", index,
                     ih_table_name(id));
    }
    ih_icm_release(card, addr, table->entry_size);
}

static uint64_t record_address(const IhCard *card, uint32_t uar, uint32_t index)
{
    return ih_table_entry(&card->hca.tables[IH_TABLE_UAR_CONTEXT], uar) +
           (uint64_t)RECORD_SIZE * index;
}

bool ih_record_hold(IhCard *card, uint32_t uar, uint32_t index)
{
    const IhTable *table = &card->hca.tables[IH_TABLE_UAR_CONTEXT];

    if (!ih_mem_free(card)) {
        return true;
    }
    if (index >= table->entry_size / RECORD_SIZE) {
        ih_violation(card, "record-out-of-range", "record %u of UAR %u", index,
                     uar);
        return false;
    }
    if (!ih_icm_hold(card, record_address(card, uar, index), RECORD_SIZE)) {
        ih_violation(card, "icm-unmapped", "record %u of UAR %u", index, uar);
        return false;
    }
    return true;
}

void ih_record_release(IhCard *card, uint32_t uar, uint32_t index)
{
    ih_icm_release(card, record_address(card, uar, index), RECORD_SIZE);
}

bool ih_record_read(IhCard *card, uint32_t uar, uint32_t index,
                    IhRecordType type, uint32_t number, uint64_t *record)
{
    uint8_t raw[RECORD_SIZE];

    if (!ih_table_access(card, record_address(card, uar, index), raw,
                         sizeof(raw), IH_READ)) {
        return false;
    }
    if (get_bits(raw + 4, 7, 5) != type || get_bits(raw + 4, 31, 8) != number) {
        ih_breach(card, uar, "record-mismatch",
                  "record %u of UAR %u has %08x, not type %u for queue %#x",
                  index, uar, get32(raw + 4), type, number);
        return false;
    }
    *record = get64(raw);
    return true;
}
