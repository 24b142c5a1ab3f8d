/* SPDX-License-Identifier: GPL-2.0-or-later */
/* INIT_HCA and CLOSE_HCA: the layout of the context tables. */
#include "../base/base.h"
#include "../events/events.h"
#include "../facts/facts.h"
#include "../memory/memory.h"
#include "../ports/ports.h"
#include "../queues/queues.h"
#include "../transport/transport.h"
#include "firmware.h"

#define MAX_LOG_KEYS_OPTIMISED 23
#define MAX_LOG_UAR_PAGE 20

static bool is_open_ended(IhTableId id)
{
    return id == IH_TABLE_MTT || id == IH_TABLE_RDB;
}

static uint64_t entries_for(unsigned log)
{
    return log ? BIT(log) : 0;
}

/* A base whose low bits hold the log of the entry count. */
static IhTable counted_table(const uint8_t *p, unsigned log_bits,
                             uint32_t entry_size, uint32_t reserved)
{
    return (IhTable) {
        .base = get64(p) & ~(uint64_t)MASK(4, 0),
        .entries = entries_for(get_bits(p + 4, log_bits - 1, 0)),
        .entry_size = entry_size,
        .reserved = reserved,
    };
}

static void decode_tables(IhCard *card, const uint8_t *in, IhHca *hca)
{
    IhTable *tables = hca->tables;
    uint64_t uars = IH_UAR_SIZE >> hca->log_uar_page;
    uint32_t reserved_qps = BIT(ih_log_reserved_qps(card));
    uint32_t reserved_mtts = BIT(IH_LOG_RESERVED_MTTS);

    if (ih_mem_free(card)) {
        uars = BIT(get_bits(in + 0x128, 11, 8));
        tables[IH_TABLE_UAR_CONTEXT] = (IhTable) {
            get64(in + 0x138), uars,
            (uint64_t)IH_PAGE_SIZE << MIN(get_bits(in + 0x128, 21, 16), 32), 0
        };
    } else {
        reserved_mtts *= hca->mtt_alignment / 8;
    }
    tables[IH_TABLE_QPC] = counted_table(in + 0x30, 5, 256, reserved_qps);
    tables[IH_TABLE_EXTENDED_QPC] = (IhTable) {
        get64(in + 0x60), tables[IH_TABLE_QPC].entries,
        card->chip->extended_qpc_size, reserved_qps
    };
    if (ih_has_srqs(card)) {
        tables[IH_TABLE_SRQC] =
            counted_table(in + 0x48, 5, 32, BIT(IH_LOG_RESERVED_SRQS));
    }
    tables[IH_TABLE_CQC] =
        counted_table(in + 0x50, 5, 64, BIT(IH_LOG_RESERVED_CQS));
    tables[IH_TABLE_EQC] = counted_table(in + 0x80, 4, 64, 0);
    tables[IH_TABLE_GROUPS] = (IhTable) {
        get64(in + 0xc0), entries_for(get_bits(in + 0xd8, 4, 0)),
        BIT(MIN(get_bits(in + 0xd0, 15, 0), 31)), 0
    };
    tables[IH_TABLE_MPT] = (IhTable) {
        get64(in + 0xf0), entries_for(get_bits(in + 0xf8, 5, 0)), 64,
        BIT(IH_LOG_RESERVED_MPTS)
    };
    tables[IH_TABLE_UAR_SCRATCH] = (IhTable) { get64(in + 0x130), uars, 32, 0 };

    /* The card is not told where these end; see extend_table(). */
    tables[IH_TABLE_RDB] = (IhTable) { get64(in + 0x90), 1, IH_RDB_SIZE, 0 };
    tables[IH_TABLE_MTT] =
        (IhTable) { get64(in + 0x100), reserved_mtts, 8, reserved_mtts };
}

static uint64_t alignment_of(const IhCard *card, IhTableId id)
{
    const IhTable *table = &card->hca.tables[id];

    switch (id) {
    case IH_TABLE_QPC:
    case IH_TABLE_SRQC:
    case IH_TABLE_CQC:
    case IH_TABLE_MPT:
    case IH_TABLE_MTT:
    case IH_TABLE_UAR_CONTEXT:
        return ih_table_size(table);
    case IH_TABLE_UAR_SCRATCH:
        return ih_mem_free(card) ? ih_table_size(table) : table->entry_size;
    default:
        return table->entry_size;
    }
}

/* The addresses that tables may occupy. */
static IhTable table_space(const IhCard *card)
{
    const IhMemory *memory = &card->memory;

    if (ih_mem_free(card)) {
        return (IhTable) { 0, IH_MAX_ICM, 1, 0 };
    }
    return (IhTable) {
        memory->ddr_start, memory->ddr_size - IH_FIRMWARE_DDR, 1, 0
    };
}

static IhStatus check_table(IhCard *card, IhTableId id)
{
    const uint8_t log_limits[IH_TABLE_COUNT] = {
        [IH_TABLE_QPC] = IH_LOG_MAX_QPS,
        [IH_TABLE_SRQC] = card->config.log_srqs,
        [IH_TABLE_CQC] = IH_LOG_MAX_CQS,
        [IH_TABLE_EQC] = IH_LOG_MAX_EQS,
        [IH_TABLE_GROUPS] = IH_LOG_MAX_GROUPS,
        [IH_TABLE_MPT] = IH_LOG_MAX_MPTS,
    };
    const IhTable *table = &card->hca.tables[id];
    const char *name = ih_table_name(id);
    IhTable space = table_space(card);
    uint64_t needed = id == IH_TABLE_EQC ? table->entries : table->reserved;

    if (log_limits[id] && table->entries > BIT(log_limits[id])) {
        return ih_reject(card, IH_EXCEED_LIM, "table-too-large",
                         "%s has %" PRIu64 " entries", name, table->entries);
    }
    if (table->entries < table->reserved) {
        return ih_reject(card, IH_BAD_PARAM, "table-too-small",
                         "%s has %" PRIu64 " entries, and %u are reserved",
                         name, table->entries, table->reserved);
    }
    if (table->base % alignment_of(card, id)) {
        return ih_reject(card, IH_BAD_PARAM, "table-misaligned",
                         "%s at %#" PRIx64, name, table->base);
    }
    if (!range_within(table->base, ih_table_size(table), space.base,
                      space.entries)) {
        return ih_reject(card, IH_BAD_PARAM, "table-out-of-range",
                         "%s at %#" PRIx64, name, table->base);
    }
    for (IhTableId i = 0; i < id; i++) {
        const IhTable *other = &card->hca.tables[i];

        if (other->entries &&
            table->base < other->base + ih_table_size(other) &&
            other->base < table->base + ih_table_size(table)) {
            return ih_reject(card, IH_BAD_PARAM, "table-overlap", "%s and %s",
                             name, ih_table_name(i));
        }
    }
    if (!ih_icm_is_mapped(card, table->base, needed * table->entry_size)) {
        return ih_reject(card, IH_BAD_PARAM, "icm-unmapped",
                         "firmware's entries of %s", name);
    }
    return IH_OK;
}

/* Lets a table of unknown size reach up to whatever follows it. */
static void extend_table(IhCard *card, IhTable *table)
{
    IhTable space = table_space(card);
    uint64_t end = space.base + space.entries;

    for (IhTableId id = 0; id < IH_TABLE_COUNT; id++) {
        const IhTable *other = &card->hca.tables[id];

        if (other->entries && other->base > table->base) {
            end = MIN(end, other->base);
        }
    }
    table->entries = (end - table->base) / table->entry_size;
}

static IhStatus check_settings(IhCard *card)
{
    const IhHca *hca = &card->hca;
    const IhTable *groups = &hca->tables[IH_TABLE_GROUPS];

    if (groups->entries &&
        (groups->entry_size < 64 || groups->entry_size > IH_MAILBOX_SIZE ||
         !is_power_of_two(hca->group_buckets) ||
         hca->group_buckets > groups->entries)) {
        return ih_reject(card, IH_BAD_PARAM, "multicast-table-shape",
                         "%" PRIu64 " entries of %" PRIu64 " bytes, %u buckets",
                         groups->entries, groups->entry_size,
                         hca->group_buckets);
    }
    if (hca->key_optimisation &&
        (!card->chip->sinai ||
         hca->tables[IH_TABLE_MPT].entries > BIT(MAX_LOG_KEYS_OPTIMISED))) {
        return ih_reject(card, IH_BAD_PARAM, "key-optimisation",
                         "it needs a Sinai with at most 2^23 MPT entries");
    }
    return IH_OK;
}

static IhStatus decode_and_check(IhCard *card, const uint8_t *in)
{
    IhHca *hca = &card->hca;
    IhStatus status;

    memcpy(hca->image, in, sizeof(hca->image));
    hca->key_optimisation = get_bit(in + 0x0c, 0);
    hca->receive_pseudo_header = get_bit(in + 0x14, 5);
    hca->send_pseudo_header = get_bit(in + 0x14, 4);
    hca->checksums = get_bit(in + 0x14, 3) && card->config.checksums;
    hca->big_endian_host = get_bit(in + 0x14, 1);
    hca->check_av_port = get_bit(in + 0x14, 0);
    hca->group_buckets = get_bits(in + 0xd4, 16, 0);
    hca->mtt_alignment =
        ih_mem_free(card) ? 8 : 64 << get_bits(in + 0xf8, 18, 16);
    hca->log_uar_page = IH_PAGE_SHIFT + get_bits(in + 0x128, 7, 0);
    if (hca->log_uar_page > MAX_LOG_UAR_PAGE) {
        return ih_reject(card, IH_BAD_PARAM, "uar-page-size", "2^%u bytes",
                         hca->log_uar_page);
    }
    decode_tables(card, in, hca);

    status = check_settings(card);
    for (IhTableId id = 0; id < IH_TABLE_COUNT && !status; id++) {
        if (hca->tables[id].entries) {
            status = check_table(card, id);
        }
    }
    return status;
}

IhStatus ih_cmd_init_hca(IhCard *card, IhCommand *cmd)
{
    const IhTable *groups = &card->hca.tables[IH_TABLE_GROUPS];
    IhStatus status = decode_and_check(card, cmd->in);

    if (status) {
        memset(&card->hca, 0, sizeof(card->hca));
        return status;
    }
    for (IhTableId id = 0; id < IH_TABLE_COUNT; id++) {
        IhTable *table = &card->hca.tables[id];

        if (is_open_ended(id)) {
            extend_table(card, table);
        }
        ih_trace(card, "%s is at %#" PRIx64 " with %" PRIu64 " entries, %u of "
                 "them reserved", ih_table_name(id), table->base,
                 table->entries, table->reserved);
    }
    card->phase = IH_PHASE_OPEN;
    ih_fact_tables(card);
    if (ih_mem_free(card)) {
        ih_icm_check_zeroed(card);
    } else if (groups->entries) {
        memset(card->ddr + (groups->base - card->memory.ddr_start), 0,
               ih_table_size(groups));
    }
    return IH_OK;
}

IhStatus ih_cmd_query_hca(IhCard *card, IhCommand *cmd)
{
    memcpy(cmd->out, card->hca.image, sizeof(card->hca.image));
    put64(cmd->out + 0x120, ih_bar_address(card, IH_BAR_UAR));
    return IH_OK;
}

unsigned ih_drop_objects(IhCard *card)
{
    unsigned count = g_hash_table_size(card->qps) +
                     g_hash_table_size(card->srqs) +
                     g_hash_table_size(card->cqs) +
                     g_hash_table_size(card->mrs) + ih_eq_count(card) +
                     ih_multicast_count(card);

    ih_qp_drop_all(card);
    ih_srq_drop_all(card);
    ih_cq_drop_all(card);
    ih_eq_drop_all(card);
    ih_mr_drop_all(card);
    g_hash_table_remove_all(card->group_chains);
    return count;
}

IhStatus ih_cmd_close_hca(IhCard *card, IhCommand *cmd G_GNUC_UNUSED)
{
    ih_mr_close(card);
    card->stats.leaked_objects += ih_drop_objects(card);
    ih_ports_reset(card);
    memset(&card->hca, 0, sizeof(card->hca));
    card->phase = IH_PHASE_RUNNING;
    return IH_OK;
}
