/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The actions that send commands. */
#include "actor.h"

/* Millions of pages are legal, and only slow. */
static void limit_pages(Actor *actor, Command *command)
{
    if (command->opcode == UNMAP_ICM) {
        command->in_mod &= ~MASK(22, 10);
    } else if (command->opcode == MAP_ICM) {
        command->in = actor->node->mailbox;
        command->in_mod &= ~MASK(8, 2);
        for (unsigned i = 0; i < 4; i++) {
            uint8_t *log_pages = command->mailbox + 16 * i + 15;

            *log_pages &= bits(*log_pages, 5, 5) || *log_pages == 8 ? 0xff : 7;
        }
    }
}

static void post_by_event(Actor *actor, const Command *command)
{
    Node *node = actor->node;
    uint32_t token = 1 + below(actor, 4);
    uint8_t words[32] = { 0 };

    memcpy(node->in, command->mailbox, sizeof(command->mailbox));
    if (below(actor, 2)) {
        post_command(node, command->opcode, command->op_mod, command->in,
                     command->in_mod, token);
        return;
    }
    put64(words, command->in);
    put32(words + 8, command->in_mod);
    put32(words + 16, node->output);
    put32(words + 20, token << 16);
    put32(words + 24, 0xc00000 | command->op_mod << 12 | command->opcode);
    for (unsigned at = 0; at < sizeof(words); at += 4) {
        ih_card_write(node->card, IH_BAR_UAR, 0x800 + at, get32(words + at), 4);
    }
}

static void vary_command(Actor *actor, Command command)
{
    size_t used = sizeof(command.mailbox);

    if (rarely(actor)) {
        command.opcode = (below(actor, 0x4b) - 10) & 0xfff;
    }
    command.op_mod = rarely(actor) ? below(actor, 8) : command.op_mod;
    command.in_mod = rarely(actor) ? word(actor) : command.in_mod;
    command.in = rarely(actor) ? word(actor) : command.in;
    while (used > 16 && !get64(command.mailbox + used - 16) &&
           !get64(command.mailbox + used - 8)) {
        used -= 16;
    }
    maybe_damage(actor, command.mailbox, used);
    maybe_damage(actor, command.mailbox, MAX(used, 0x40));
    limit_pages(actor, &command);
    if (rarely(actor)) {
        post_by_event(actor, &command);
        rig_run(actor->node->rig, 2 * MICROSECOND);
    } else {
        replay(actor->node, &command);
    }
}

static const Command *journal_entry(Actor *actor, unsigned index)
{
    return &g_array_index(actor->node->journal, Command, index);
}

static unsigned find_entry(Actor *actor, unsigned opcode, uint32_t in_mod)
{
    unsigned index = 0;

    while (journal_entry(actor, index)->opcode != opcode ||
           journal_entry(actor, index)->in_mod != in_mod) {
        index++;
    }
    return index;
}

void repeat_command(Actor *actor)
{
    unsigned index = below(actor, actor->node->journal->len);

    vary_command(actor, *journal_entry(actor, index));
}

/* One of those that the bring-up does not send. */
void send_other_command(Actor *actor)
{
    const uint32_t cq = actor->qp->cq.number, mailbox = actor->node->mailbox;
    const struct {
        unsigned opcode, op_mod;
        uint32_t in, in_mod;
    } choices[] = {
        { QUERY_CQ, 0, 0, cq }, { RESIZE_CQ, 1, mailbox, cq },
        { QUERY_SRQ, 0, 0, SRQ_NUMBER }, { ARM_SRQ, 0, 4, SRQ_NUMBER },
        { SET_IB, 0, mailbox, 1 }, { CLOSE_IB, 0, 0, 1 },
        { SYNC_TPT, 0, 0, 0 }, { DIAG_RPRT, 3, 0, 0 }, { NOP, 0, 0, 0 },
        { WRITE_MGM, 0, mailbox, 1 }, { MGID_HASH, 0, mailbox, 0 },
        { UNMAP_ICM, 0, below(actor, TABLES_SIZE >> 13) << 13, 2 },
    };
    unsigned i = below(actor, G_N_ELEMENTS(choices));
    /* RESIZE_CQ's mailbox is laid out as SW2HW_CQ's. */
    Command command = *journal_entry(actor, find_entry(actor, SW2HW_CQ, cq));

    command.opcode = choices[i].opcode;
    command.op_mod = choices[i].op_mod;
    command.in = choices[i].in;
    command.in_mod = choices[i].in_mod;
    vary_command(actor, command);
}

/* Goes through a stretch of the bring-up again, varying one command. */
static void replay_stretch(Actor *actor, unsigned first, unsigned count,
                           unsigned varied)
{
    for (unsigned i = 0; i < count; i++) {
        if (i == varied) {
            vary_command(actor, *journal_entry(actor, first + i));
        } else {
            replay(actor->node, journal_entry(actor, first + i));
        }
    }
}

void tell(Actor *actor, unsigned opcode, unsigned op_mod, uint64_t in,
          uint32_t in_mod)
{
    replay(actor->node, &(Command) { opcode, op_mod, in, in_mod, { 0 } });
}

void restart_card(Actor *actor)
{
    Node *node = actor->node;
    unsigned count = 1 + below(actor, node->journal->len);

    switch (below(actor, 3)) {
    case 0:
        ih_card_bus_reset(node->card);
        break;
    case 1:
        node_write(node, RESET_REGISTER, 1);
        rig_run(node->rig, below(actor, 4) * 250 * MILLISECOND);
        break;
    default:
        tell(actor, CLOSE_HCA, 0, 0, 0);
    }
    if (rarely(actor)) {
        tell(actor, ENABLE_LAM, 0, 0, 0);
    }
    replay_stretch(actor, 0, count,
                   below(actor, 2) ? find_entry(actor, INIT_HCA, 0)
                                   : below(actor, 12));
}

/* Takes back the QP and what it stands on, then makes them again. */
void remake_qp(Actor *actor)
{
    enum { FROM_MTT = 6, FROM_RST2INIT = 3 };
    Qp *qp = actor->qp;
    unsigned end = find_entry(actor, RTR2RTS, qp->number) + 1;
    unsigned count = FROM_RST2INIT;

    tell(actor, TO_RST, below(actor, 4), 0, qp->number);
    if (below(actor, 2)) {
        count = FROM_MTT;
        tell(actor, HW2SW_CQ, 0, 0, qp->cq.number);
        tell(actor, HW2SW_MPT, 0, 0,
             journal_entry(actor, end - FROM_MTT + 1)->in_mod);
    }
    if (actor->kind == QP_SHARED) {
        tell(actor, HW2SW_SRQ, 0, 0, SRQ_NUMBER);
        replay_stretch(actor, find_entry(actor, SW2HW_SRQ, SRQ_NUMBER), 1,
                       below(actor, 2));
    }
    qp->sends = qp->rung = qp->receives = 0;
    put32(doorbell_record(actor->node, qp->record + 1), 0);
    replay_stretch(actor, end - count, count, below(actor, count));
}

void make_second_eq(Actor *actor)
{
    Command command = *journal_entry(actor, find_entry(actor, SW2HW_EQ, EQ));
    static const uint8_t interrupts[] = { 0x80, 16, 35, 60, 63 };

    command.in_mod = EQ + 1;
    command.mailbox[0x17] = ONE_OF(actor, interrupts);
    tell(actor, MAP_EQ, 0, UINT64_MAX, BIT(31) | command.in_mod);
    tell(actor, HW2SW_EQ, 0, 0, command.in_mod);
    vary_command(actor, command);
    tell(actor, MAP_EQ, 0, word(actor), command.in_mod);
}

void modify_qp(Actor *actor)
{
    static const uint8_t opcodes[] = { 0x1c, 0x1d, 0x1e, 0x1f, 0x20, 0x38 };
    Command command = {
        ONE_OF(actor, opcodes), 0, actor->node->mailbox,
        .in_mod = actor->qp->number,
    };

    tell(actor, QUERY_QP, 0, 0, command.in_mod);
    memcpy(command.mailbox, actor->node->out, sizeof(command.mailbox));
    command.in_mod |= below(actor, 2) << 31;
    put32(command.mailbox, below(actor, 2) ? 0x401 : word(actor)); /* mask */
    put_bits(command.mailbox + 8, 12, 11, byte(actor)); /* migration */
    maybe_damage(actor, command.mailbox, 0xc0);
    replay(actor->node, &command);
}

void make_mad(Actor *actor, uint8_t *mad)
{
    static const uint8_t classes[] = { 0x01, 0x01, 0x81, 0x04, 0x09 };
    static const uint8_t methods[] = { 0x01, 0x02, 0x02, 0x07 };
    static const uint8_t attributes[] = {
        0x15, 0x15, 0x15, 0x01, 0x10, 0x11, 0x12, 0x14, 0x16, 0x17, 0x18, 0x31,
    };

    mad[0] = mad[2] = 1;
    mad[1] = ONE_OF(actor, classes);
    mad[3] = ONE_OF(actor, methods);
    mad[15] = below(actor, 4); /* the transaction */
    mad[17] = ONE_OF(actor, attributes);
    put32(mad + 20, rarely(actor) ? word(actor) : 0);
    mad[64 + 1] = mad[1] == 0x04; /* a PMA's port */
    mad[64 + 17] = mad[64 + 19] = actor->node->lid;
    mad[64 + 32] = below(actor, 5); /* the port's state */
    mad[64 + 33] = rarely(actor) ? byte(actor) : 0;
    mad[64 + 36] = 0x40;
    maybe_damage(actor, mad, 128);
}

void ask_agent(Actor *actor)
{
    Command command = {
        MAD_IFC, below(actor, 8), actor->node->mailbox, .in_mod = 1,
    };

    command.in_mod += rarely(actor);
    make_mad(actor, command.mailbox);
    replay(actor->node, &command);
}
