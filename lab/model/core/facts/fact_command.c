/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The facts about commands. */
#include "../base/base.h"
#include "../memory/memory.h"
#include "../state/mad.h"
#include "facts.h"

#define QP_MAILBOX_SIZE 0x200
#define LIST_ENTRY_SIZE 16
/* The largest page that stock gives a kernel queue. */
#define LOG_QUEUE_PAGE 14

typedef struct Note {
    IhCard *card;
    const IhCommand *cmd;
    const char *name;
    char subject[64]; /* the name, and what the command is for */
    size_t size; /* of the input mailbox */
} Note;

#define note(n, ...) ih_fact((n)->card, (n)->subject, __VA_ARGS__)
#define qualify(n, format, ...)                                             \
    g_snprintf((n)->subject, sizeof((n)->subject), "%s [" format "]",       \
               (n)->name, __VA_ARGS__)

static const char *stage(const IhCard *card)
{
    if (card->phase != IH_PHASE_OPEN) {
        return ih_fact_phase(card);
    }
    if (!card->events.map[IH_EVENT_COMMAND]) {
        return "with no command EQ";
    }
    return card->hca.special_qpn[0] ? "in service" : "with no special QPs";
}

static const char *mailbox_class(uint64_t addr)
{
    return addr && addr % IH_MAILBOX_SIZE == 0 ? "a page" : ih_fact_zero(addr);
}

static void step(Note *n)
{
    ih_fact_step(n->card, n->subject);
}

static void plain_step(Note *n)
{
    note(n, "in_mod=%#x", n->cmd->in_mod);
    step(n);
}

static void plain(Note *n)
{
    note(n, "in_mod=%#x", n->cmd->in_mod);
}

static void object(Note *n)
{
    note(n, "in_mod's top byte=%#x", bits(n->cmd->in_mod, 31, 24));
}

static void page_list(Note *n)
{
    uint64_t pages = 0;

    for (size_t at = 0; at < n->size; at += LIST_ENTRY_SIZE) {
        const uint8_t *entry = n->cmd->in + at;
        uint64_t block = BIT(get_bits(entry + 12, 5, 0));
        uint64_t icm_page = get64(entry) >> IH_PAGE_SHIFT;

        pages += block;
        note(n, "pages in a block=%" PRIu64, block);
        if (n->cmd->opcode != IH_OP_MAP_ICM) {
            note(n, "ICM address=%s", ih_fact_zero(icm_page));
        } else if (icm_page % block) {
            note(n, "a block's ICM address is not aligned to its size");
        }
        if (get_bits(entry + 4, 11, 0) || get_bits(entry + 12, 11, 6)) {
            note(n, "reserved bits in an entry");
        }
    }
    if (n->cmd->opcode == IH_OP_MAP_ICM) {
        note(n, "pages=%" PRIu64, pages);
    }
}

static void area(Note *n)
{
    page_list(n);
    step(n);
}

static void qualify_by_table(Note *n, uint64_t addr)
{
    for (IhTableId id = 0; id < IH_TABLE_COUNT; id++) {
        const IhTable *table = &n->card->hca.tables[id];

        if (range_within(addr, 1, table->base, ih_table_size(table))) {
            qualify(n, "%s", ih_table_name(id));
        }
    }
}

static void map_icm(Note *n)
{
    qualify_by_table(n, get64(n->cmd->in));
    page_list(n);
    if (n->card->phase != IH_PHASE_OPEN) {
        step(n);
    }
}

static void unmap_icm(Note *n)
{
    qualify_by_table(n, n->cmd->in_param);
    note(n, "pages=%u", n->cmd->in_mod);
    if (n->card->phase != IH_PHASE_OPEN) {
        step(n);
    }
}

static void set_icm_size(Note *n)
{
    note(n, "size below 2^%u", g_bit_storage(n->cmd->in_param));
    plain_step(n);
}

static void port_step(Note *n)
{
    const IhPort *port = ih_port(n->card, n->cmd->in_mod);
    uint32_t qp0 = n->card->hca.special_qpn[0] + n->cmd->in_mod - 1;

    qualify(n, "port %u", n->cmd->in_mod);
    note(n, "the port is %s", port && port->open ? "open" : "closed");
    note(n, "QP0 is in state %s", ih_fact_qp_state(ih_qp_find(n->card, qp0)));
    step(n);
}

static void eq_step(Note *n)
{
    qualify(n, "EQ %u", n->cmd->in_mod);
    step(n);
}

static void map_eq(Note *n)
{
    qualify(n, "%s EQ %u", bits(n->cmd->in_mod, 31, 31) ? "unmap" : "map",
            bits(n->cmd->in_mod, 30, 0));
    note(n, "events=%#" PRIx64, n->cmd->in_param);
    step(n);
}

static void special_qp(Note *n)
{
    qualify(n, "QP%u %s", n->cmd->op_mod, n->cmd->in_mod ? "on" : "off");
    plain_step(n);
}

static void mad_ifc(Note *n)
{
    const uint8_t *mad = n->cmd->in;

    qualify(n, "op_mod %u", n->cmd->op_mod);
    note(n, "in_mod's low half=%u", bits(n->cmd->in_mod, 15, 0));
    note(n, "in_mod's LID=%s", ih_fact_zero(bits(n->cmd->in_mod, 31, 16)));
    /* What comes from the fabric, with its key checked, is not the driver's. */
    if (n->cmd->op_mod & 1) {
        note(n, "class %#x, method %#x, attribute %#x, modifier %s",
             mad[MAD_CLASS], mad[MAD_METHOD], get16(mad + MAD_ATTRIBUTE),
             ih_fact_zero(get32(mad + MAD_MODIFIER)));
    }
}

static void translation_run(Note *n)
{
    const uint8_t *in = n->cmd->in;
    unsigned log_page = IH_PAGE_SHIFT + get_bits(in + 0x04, 4, 0);
    uint64_t start = get64(in + 0x10), end = start + get64(in + 0x18) - 1;
    uint64_t last = (end >> log_page) - (start >> log_page);
    uint64_t first =
        (get64(in + 0x2c) - n->card->hca.tables[IH_TABLE_MTT].base) / 8;

    note(n, "pages of %s", log_page == IH_PAGE_SHIFT ? "4 KiB"
                           : log_page <= LOG_QUEUE_PAGE ? "8 or 16 KiB"
                                                        : "more than 16 KiB");
    if (first % 8) {
        note(n, "the run starts within a segment");
    }
    if (last && first << (64 - g_bit_storage(last))) {
        note(n, "the run is not aligned to its size");
    }
}

static void sw2hw_mpt(Note *n)
{
    bool physical = get_bit(n->cmd->in, 9);

    qualify(n, "%s", physical ? "physical" : "translated");
    if (physical) {
        note(n, "page=%u", get_bits(n->cmd->in + 0x04, 4, 0));
        note(n, "covers %s",
             get64(n->cmd->in + 0x18) == UINT64_MAX ? "everything" : "a range");
    } else {
        translation_run(n);
    }
}

static void write_mtt(Note *n)
{
    note(n, "an %s count", n->cmd->in_mod % 2 ? "odd" : "even");
    note(n, "second word=%s", ih_fact_zero(get64(n->cmd->in + 8)));
}

static void qualify_by_uar(Note *n, unsigned offset)
{
    uint32_t uar = get_bits(n->cmd->in + offset, 23, 0);

    object(n);
    qualify(n, "%s", ih_fact_owner(uar));
    if (ih_uar_is_privileged(uar)) {
        note(n, "UAR page %u", uar);
    }
}

static void sw2hw_cq(Note *n)
{
    qualify_by_uar(n, 0x0c);
}

static void sw2hw_srq(Note *n)
{
    qualify_by_uar(n, ih_mem_free(n->card) ? 0x0c : 0x10);
}

static void group(Note *n)
{
    qualify(n, "%s", n->cmd->in_mod < n->card->hca.group_buckets ? "bucket"
                                                                 : "overflow");
}

static void qp_command(Note *n)
{
    const IhQp *qp = ih_qp_find(n->card, n->cmd->in_mod & IH_24_BITS);

    object(n);
    note(n, "in state %s", ih_fact_qp_state(qp));
    if (n->cmd->opcode == IH_OP_RST2INIT) {
        qualify(n, "%s %s", ih_fact_owner(get_bits(n->cmd->in + 0x14, 23, 0)),
                ih_fact_service(get_bits(n->cmd->in + 0x08, 18, 16)));
    } else if (qp) {
        qualify(n, "%s %s", ih_fact_owner(qp->attr.uar),
                ih_fact_service(qp->attr.service));
    }
    note(n, "op_mod=%u", n->cmd->op_mod);
}

/* The model needs no mailbox for these, but a card may read one. */
static void bare_transition(Note *n)
{
    IhCard *card = n->card;
    uint8_t in[QP_MAILBOX_SIZE];

    qp_command(n);
    if (n->cmd->in_param && card->host->dma(card->opaque, n->cmd->in_param, in,
                                            sizeof(in), false)) {
        ih_fact_fields(card, n->subject, ih_fact_layout(card, n->name),
                       in, sizeof(in));
    }
}

/* The first pattern that fits a command's name counts. */
static const struct {
    const char *commands;
    void (*describe)(Note *n);
} kinds[] = {
    { "MAP_ICM", map_icm }, { "UNMAP_ICM", unmap_icm },
    { "MAP_FA", area }, { "MAP_ICM_AUX", area },
    { "SET_ICM_SIZE", set_icm_size },
    { "NOP", plain }, { "DIAG_RPRT", plain }, { "SYNC_TPT", plain },
    { "SET_IB", plain }, { "*_IB", port_step }, { "MAD_IFC", mad_ifc },
    { "MAP_EQ", map_eq }, { "QUERY_EQ", plain }, { "*_EQ", eq_step },
    { "SW2HW_MPT", sw2hw_mpt }, { "*_MPT", object }, { "WRITE_MTT", write_mtt },
    { "SW2HW_CQ", sw2hw_cq }, { "*_CQ", object },
    { "SW2HW_SRQ", sw2hw_srq }, { "*_SRQ", object },
    { "CONF_SPECIAL_QP", special_qp },
    { "2ERR_QP", bare_transition }, { "RTS2SQD_QP", bare_transition },
    { "*_QP", qp_command },
    { "MGID_HASH", plain }, { "*_MGM", group },
    { "*", plain_step },
};

void ih_fact_command(IhCard *card, const IhCommand *cmd, size_t size)
{
    Note n = { card, cmd, cmd->name, "", size };
    const IhField *layout;
    size_t i = 0;

    if (!card->facts.seen) {
        return;
    }
    g_strlcpy(n.subject, n.name, sizeof(n.subject));
    note(&n, "%s, %s", cmd->by_event ? "by event" : "polled", stage(card));
    note(&n, "op_mod=%u, in_param=%s, out_param=%s", cmd->op_mod,
         size ? mailbox_class(cmd->in_param) : ih_fact_zero(cmd->in_param),
         mailbox_class(cmd->out_param));
    if (!cmd->by_event) {
        ih_fact(card, "polled command", "token=%s",
                cmd->token == UINT16_MAX ? "all ones" : "a number");
    }
    while (!g_pattern_match_simple(kinds[i].commands, n.name)) {
        i++;
    }
    kinds[i].describe(&n);
    layout = ih_fact_layout(card, cmd->name);
    if (size && layout) {
        ih_fact_fields(card, n.subject, layout, cmd->in, size);
    }
}

void ih_fact_tables(IhCard *card)
{
    for (IhTableId id = 0; id < IH_TABLE_COUNT && card->facts.seen; id++) {
        const IhTable *table = &card->hca.tables[id];

        if (ih_mem_free(card)) {
            ih_fact(card, "INIT_HCA", "pages mapped for %s=%u",
                    ih_table_name(id), ih_icm_count_pages(card, id));
        }
        if (id == IH_TABLE_MTT) {
            ih_fact(card, "INIT_HCA", "room for 2^%u translations",
                    g_bit_storage(table->entries) - 1);
        }
    }
}
