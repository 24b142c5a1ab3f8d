/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields of each input mailbox, for the facts. */
#include "facts.h"

static const IhField init_hca[] = {
    IH_FLAG("key_optimisation", 0x0c, 0),
    IH_EXACT("flags", 0x14, 31, 0),
    IH_OPAQUE(0x30, 2), IH_EXACT("log_qps", 0x34, 4, 0),
    IH_WORDS("eec_base", 0x40, 2), IH_EXACT("log_ees", 0x44, 4, 0),
    IH_OPAQUE(0x48, 2), IH_EXACT("log_srqs", 0x4c, 4, 0),
    IH_OPAQUE(0x50, 2), IH_EXACT("log_cqs", 0x54, 4, 0),
    IH_ADDRESS("extended_qpc_base", 0x60),
    IH_ADDRESS("extended_eec_base", 0x70),
    IH_OPAQUE(0x80, 2), IH_EXACT("log_eqs", 0x84, 3, 0),
    IH_ADDRESS("rdb_base", 0x90),
    IH_ADDRESS("multicast_base", 0xc0),
    IH_EXACT("log_multicast_entry", 0xd0, 15, 0),
    IH_EXACT("multicast_buckets", 0xd4, 16, 0),
    IH_EXACT("log_multicast_entries", 0xd8, 4, 0),
    IH_ADDRESS("mpt_base", 0xf0),
    IH_EXACT("mtt_segment", 0xf8, 18, 16),
    IH_EXACT("log_mpts", 0xf8, 5, 0),
    IH_ADDRESS("mtt_base", 0x100),
    IH_EXACT("uar_context_size", 0x128, 21, 16),
    IH_EXACT("log_uars", 0x128, 11, 8),
    IH_EXACT("uar_page_size", 0x128, 7, 0),
    IH_ADDRESS("uar_scratch_base", 0x130),
    IH_ADDRESS("uar_context_base", 0x138),
    { 0 }
};

static const IhField init_ib[] = {
    IH_EXACT("set_guids", 0x00, 18, 16),
    IH_EXACT("mtu_cap", 0x00, 15, 12),
    IH_EXACT("width_cap", 0x00, 11, 8),
    IH_EXACT("vls", 0x00, 7, 4),
    IH_EXACT("gids", 0x04, 15, 0),
    IH_EXACT("pkeys", 0x08, 15, 0),
    IH_WORDS("guids", 0x10, 6),
    { 0 }
};

static const IhField set_ib[] = {
    IH_FLAG("set_system_guid", 0x00, 18),
    IH_FLAG("clear_qkey_violations", 0x00, 0),
    IH_EXACT("capabilities", 0x04, 31, 0),
    IH_OPAQUE(0x08, 2), /* stock leaves it uninitialised */
    { 0 }
};

/* fact_command.c looks at the MAD itself. */
static const IhField mad_ifc[] = {
    IH_OPAQUE(0x000, 64),
    IH_EXACT("qp", 0x100, 23, 0),
    IH_NUMBER("source_qp", 0x108, 23, 0),
    IH_EXACT("sl", 0x10c, 31, 28),
    IH_FLAG("grh", 0x10c, 23),
    IH_EXACT("path_bits", 0x10c, 22, 16),
    IH_NUMBER("slid", 0x10c, 15, 0),
    IH_EXACT("pkey_index", 0x110, 15, 0),
    IH_WORDS("grh_bytes", 0x140, 10),
    { 0 }
};

/* fact_command.c classifies the page size. */
static const IhField mpt[] = {
    IH_EXACT("status", 0x00, 31, 28),
    IH_FLAG("mem_cycles", 0x00, 17),
    IH_FLAG("bind", 0x00, 15),
    IH_EXACT("rights", 0x00, 14, 10),
    IH_OPAQUE_BITS(0x00, 9, 9),
    IH_FLAG("region", 0x00, 8),
    IH_OPAQUE_BITS(0x04, 4, 0),
    IH_NUMBER("key", 0x08, 31, 0),
    IH_NUMBER("pd", 0x0c, 23, 0),
    IH_ADDRESS("start", 0x10),
    IH_ADDRESS("length", 0x18),
    IH_ADDRESS("mtt", 0x2c),
    { 0 }
};

#define EQ_FIELDS                               \
    IH_EXACT("owner", 0x00, 27, 24),            \
    IH_FLAG("translate", 0x00, 18),             \
    IH_FLAG("ignore_overrun", 0x00, 17),        \
    IH_EXACT("state", 0x00, 11, 8),             \
    IH_ADDRESS("start", 0x04),                  \
    IH_EXACT("log_size", 0x0c, 28, 24),         \
    IH_EXACT("intr", 0x14, 7, 0),               \
    IH_KEY("lkey", 0x1c)

static const IhField tavor_eq[] = {
    EQ_FIELDS,
    IH_EXACT("uar", 0x0c, 23, 0),
    IH_NUMBER("pd", 0x10, 23, 0),
    { 0 }
};

static const IhField mem_free_eq[] = {
    EQ_FIELDS,
    IH_NUMBER("pd", 0x18, 23, 0),
    { 0 }
};

static const IhField cq[] = {
    IH_FLAG("translate", 0x00, 18),
    IH_FLAG("ignore_overrun", 0x00, 17),
    IH_EXACT("state", 0x00, 11, 8),
    IH_ADDRESS("start", 0x04),
    IH_EXACT("log_size", 0x0c, 28, 24),
    IH_NUMBER("uar", 0x0c, 23, 0),
    IH_EXACT("error_eq", 0x10, 7, 0),
    IH_EXACT("comp_eq", 0x14, 7, 0),
    IH_NUMBER("pd", 0x18, 23, 0),
    IH_KEY("lkey", 0x1c),
    IH_NUMBER("consumer", 0x28, 31, 0),
    IH_NUMBER("cqn", 0x30, 23, 0),
    IH_WORDS("records", 0x34, 2),
    { 0 }
};

static const IhField resize_cq[] = {
    IH_ADDRESS("start", 0x04),
    IH_EXACT("log_size", 0x0c, 28, 24),
    IH_KEY("lkey", 0x1c),
    { 0 }
};

#define PATH_FIELDS(name, at)                           \
    IH_NUMBER(name "port", (at), 25, 24),               \
    IH_EXACT(name "pkey_index", (at), 6, 0),            \
    IH_EXACT(name "rnr_retry", (at) + 0x04, 31, 29),    \
    IH_FLAG(name "grh", (at) + 0x04, 23),               \
    IH_EXACT(name "path_bits", (at) + 0x04, 22, 16),    \
    IH_NUMBER(name "dlid", (at) + 0x04, 15, 0),         \
    IH_EXACT(name "ack_timeout", (at) + 0x08, 31, 27),  \
    IH_EXACT(name "gid_index", (at) + 0x08, 21, 16),    \
    IH_EXACT(name "rate", (at) + 0x08, 10, 8),          \
    IH_EXACT(name "hop_limit", (at) + 0x08, 7, 0),      \
    IH_EXACT(name "sl", (at) + 0x0c, 31, 28),           \
    IH_NUMBER(name "class_and_flow", (at) + 0x0c, 27, 0), \
    IH_WORDS(name "dgid", (at) + 0x10, 4)

/* The offsets are the mailbox's, 8 more than the context's. */
static const IhField qp[] = {
    IH_EXACT("mask", 0x00, 31, 0),
    IH_EXACT("state", 0x08, 31, 28),
    IH_EXACT("service", 0x08, 18, 16),
    IH_EXACT("mig_state", 0x08, 12, 11),
    IH_FLAG("wqe_events", 0x08, 8),
    IH_EXACT("tavor_sched", 0x0c, 3, 0),
    IH_EXACT("mtu", 0x10, 31, 29),
    IH_EXACT("log_max_msg", 0x10, 28, 24),
    IH_EXACT("log_rq_size", 0x10, 22, 19),
    IH_EXACT("rq_stride", 0x10, 18, 16),
    IH_EXACT("log_sq_size", 0x10, 14, 11),
    IH_EXACT("sq_stride", 0x10, 10, 8),
    IH_EXACT("sched", 0x10, 3, 0),
    IH_NUMBER("uar", 0x14, 23, 0),
    IH_NUMBER("qpn", 0x18, 23, 0),
    IH_NUMBER("remote_qpn", 0x1c, 23, 0),
    PATH_FIELDS("", 0x28),
    PATH_FIELDS("alt_", 0x48),
    IH_NUMBER("pd", 0x6c, 23, 0),
    IH_NUMBER("wqe_addr_hi", 0x70, 31, 0),
    IH_KEY("wqe_lkey", 0x74),
    IH_EXACT("ack_freq", 0x78, 31, 28),
    IH_EXACT("log_flight", 0x78, 27, 24),
    IH_EXACT("log_init_depth", 0x78, 23, 21),
    IH_EXACT("retry", 0x78, 18, 16),
    IH_EXACT("send_rights", 0x78, 15, 13),
    IH_FLAG("ignore_credits", 0x78, 4),
    IH_FLAG("sq_signal_all", 0x78, 3),
    IH_NUMBER("send_psn", 0x80, 23, 0),
    IH_NUMBER("send_cqn", 0x84, 23, 0),
    IH_NUMBER("sq_base", 0x88, 31, 6),
    IH_NUMBER("sq_record", 0x8c, 31, 0),
    IH_EXACT("log_resp_depth", 0x98, 23, 21),
    IH_EXACT("allowed_rights", 0x98, 15, 13),
    IH_FLAG("no_credits", 0x98, 4),
    IH_FLAG("rq_signal_all", 0x98, 3),
    IH_EXACT("min_rnr_timer", 0x9c, 28, 24),
    IH_NUMBER("recv_psn", 0x9c, 23, 0),
    IH_NUMBER("rdb_addr", 0xa0, 31, 5),
    IH_NUMBER("recv_cqn", 0xa4, 23, 0),
    IH_NUMBER("rq_base", 0xa8, 31, 6),
    IH_NUMBER("rq_record", 0xac, 31, 0),
    IH_NUMBER("qkey", 0xb0, 31, 0),
    IH_FLAG("use_srq", 0xb4, 24),
    IH_NUMBER("srqn", 0xb4, 23, 0),
    { 0 }
};

static const IhField tavor_srq[] = {
    IH_NUMBER("wqe_addr_hi", 0x00, 31, 0),
    IH_EXACT("wqe_size", 0x04, 5, 0),
    IH_NUMBER("pd", 0x08, 23, 0),
    IH_KEY("wqe_lkey", 0x0c),
    IH_NUMBER("uar", 0x10, 23, 0),
    IH_NUMBER("limit", 0x14, 31, 16),
    { 0 }
};

static const IhField mem_free_srq[] = {
    IH_EXACT("log_size", 0x00, 27, 24),
    IH_NUMBER("srqn", 0x00, 23, 0),
    IH_KEY("wqe_lkey", 0x04),
    IH_NUMBER("record", 0x08, 31, 0),
    IH_EXACT("stride", 0x0c, 31, 29),
    IH_NUMBER("uar", 0x0c, 23, 0),
    IH_NUMBER("wqe_addr_hi", 0x10, 31, 0),
    IH_NUMBER("first_wqe", 0x14, 31, 6),
    IH_NUMBER("pd", 0x18, 23, 0),
    IH_NUMBER("limit", 0x1c, 31, 16),
    { 0 }
};

static const IhField group[] = {
    IH_NUMBER("next", 0x00, 31, 6),
    IH_WORDS("mgid", 0x10, 4),
    IH_FLAG("has_member", 0x20, 31),
    IH_OPAQUE(0x20, 256),
    { 0 }
};

static const IhField nothing_known[] = { { 0 } };

const IhField *ih_fact_layout(const IhCard *card, const char *command)
{
    static const struct {
        const char *commands;
        const IhField *tavor, *mem_free;
    } layouts[] = {
        { "INIT_HCA", init_hca, init_hca },
        { "MOD_STAT_CFG", nothing_known, nothing_known },
        { "INIT_IB", init_ib, init_ib },
        { "SET_IB", set_ib, set_ib },
        { "MAD_IFC", mad_ifc, mad_ifc },
        { "SW2HW_MPT", mpt, mpt },
        { "SW2HW_EQ", tavor_eq, mem_free_eq },
        { "SW2HW_CQ", cq, cq },
        { "RESIZE_CQ", resize_cq, resize_cq },
        { "*_QP", qp, qp },
        { "SW2HW_SRQ", tavor_srq, mem_free_srq },
        { "WRITE_MGM", group, group },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        if (g_pattern_match_simple(layouts[i].commands, command)) {
            return ih_mem_free(card) ? layouts[i].mem_free : layouts[i].tavor;
        }
    }
    return NULL;
}
