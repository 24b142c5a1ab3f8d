/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Event queues and interrupts. */
#include "../base/base.h"
#include "../memory/memory.h"
#include "events.h"

#define STATE_MEM_FREE 0x8
#define MAX_LOG_SIZE_TAVOR 24

enum {
    DOORBELL_INCREMENT = 1,
    DOORBELL_ARM = 2,
    DOORBELL_DISARM_CQ = 3,
    DOORBELL_SET_CONSUMER = 4,
    DOORBELL_ALWAYS_ARM = 5,
};

unsigned ih_eq_count(const IhCard *card)
{
    unsigned count = 0;

    for (unsigned i = 0; i < IH_MAX_EQS; i++) {
        count += card->events.eqs[i] != NULL;
    }
    return count;
}

static void fire(IhCard *card, IhEq *eq)
{
    if (eq->state == IH_EQ_FIRED) {
        return;
    }
    if (eq->state == IH_EQ_ARMED) {
        eq->state = IH_EQ_FIRED;
    }
    ih_eq_interrupt(card, eq);
}

static void write_event(IhCard *card, IhEq *eq, const IhEvent *event)
{
    uint8_t entry[IH_RING_ENTRY] = { 0, event->type, 0, event->subtype };

    for (unsigned i = 0; i < IH_EVENT_WORDS; i++) {
        put32(entry + 4 + 4 * i, event->data[i]);
    }
    ih_trace(card, "event eq=%u type=%#x subtype=%#x data=%#x,%#x", eq->number,
             event->type, event->subtype, event->data[0], event->data[2]);
    if (!eq->ignore_overrun &&
        !ih_ring_slot_is_free(card, &eq->ring, eq->producer)) {
        ih_violation(card, "eq-slot-not-returned", "EQ %u, entry %u",
                     eq->number, eq->producer % eq->ring.entries);
    }
    ih_lie(card, IH_LIE_EVENTS, entry, sizeof(entry));
    if (!ih_ring_write(card, &eq->ring, eq->producer, entry)) {
        ih_violation(card, "eq-ring-unreachable", "EQ %u", eq->number);
        eq->status = IH_RING_WRITE_FAILED;
        return;
    }
    eq->producer++;
    card->stats.events++;
    fire(card, eq);
}

uint32_t ih_eq_room(const IhEq *eq)
{
    uint32_t used = eq->producer - eq->consumer;

    return eq->status || used >= eq->ring.entries
               ? 0
               : eq->ring.entries - 1 - used;
}

void ih_eq_overflow(IhCard *card, IhEq *eq)
{
    IhEvent event = { .type = IH_EVENT_EQ_OVERFLOW, .data[2] = 1 };

    if (!eq->status) {
        eq->status = IH_RING_OVERFLOW;
        ih_diag_count(card, IH_DIAG_EQ_OVERFLOWS);
        write_event(card, eq, &event);
    }
}

void ih_eq_post(IhCard *card, IhEq *eq, const IhEvent *event)
{
    if (card->dead) {
        return;
    }
    if (ih_eq_room(eq) || (eq->ignore_overrun && !eq->status)) {
        write_event(card, eq, event);
    } else {
        eq->lost++;
        ih_eq_overflow(card, eq);
    }
}

void ih_event(IhCard *card, const IhEvent *event)
{
    if (event->type < IH_EVENT_TYPES && card->events.map[event->type]) {
        ih_eq_post(card, card->events.map[event->type], event);
    }
}

void ih_object_event(IhCard *card, IhEventType type, uint32_t number)
{
    ih_event(card, &(IhEvent) { .type = type, .data = { number } });
}

static void arm(IhCard *card, IhEq *eq, IhEqState state)
{
    if (eq->state == IH_EQ_ALWAYS_ARMED) {
        return;
    }
    eq->state = state;
    if (eq->producer != eq->consumer) {
        fire(card, eq);
    }
}

static void advance_consumer(IhCard *card, IhEq *eq, uint32_t count)
{
    if (count > eq->producer - eq->consumer && !eq->ignore_overrun) {
        ih_violation(card, "eq-consumer-ahead",
                     "EQ %u: %u entries consumed of %u", eq->number, count,
                     eq->producer - eq->consumer);
        return;
    }
    eq->consumer += count;
}

static void set_consumer_index(IhCard *card, IhEq *eq, uint32_t index)
{
    uint32_t size = eq->ring.entries;
    uint32_t count = (index - eq->consumer) % size;

    if (index >= size) {
        ih_violation(card, "eq-consumer-unreduced", "EQ %u: index %u of %u",
                     eq->number, index, size);
        return;
    }
    /* The overflow event fills the ring, so all of it may be freed. */
    if (!count && eq->producer - eq->consumer == size) {
        count = size;
    }
    advance_consumer(card, eq, count);
}

static IhEq *find_for_register(IhCard *card, unsigned number)
{
    IhEq *eq = ih_eq_find(card, number);

    if (!eq) {
        ih_violation(card, "eq-not-owned", "register write for EQ %u", number);
    }
    return card->dead ? NULL : eq;
}

void ih_eq_arm_mask(IhCard *card, uint64_t mask)
{
    card->stats.eq_writes++;
    for (unsigned number = 0; mask; number++, mask >>= 1) {
        IhEq *eq = mask & 1 ? find_for_register(card, number) : NULL;

        if (eq) {
            arm(card, eq, IH_EQ_ARMED);
        }
    }
}

void ih_eq_write_consumer(IhCard *card, unsigned number, uint32_t count)
{
    IhEq *eq = find_for_register(card, number);

    card->stats.eq_writes++;
    if (eq) {
        advance_consumer(card, eq, count - eq->consumer);
    }
}

static void disarm_cq(IhCard *card, uint32_t number)
{
    IhCq *cq = ih_cq_find(card, number);

    if (cq && cq->state == IH_CQ_FIRED) {
        cq->state = IH_CQ_DISARMED;
    }
}

void ih_eq_doorbell(IhCard *card, uint32_t uar, uint32_t word0, uint32_t word1)
{
    IhEq *eq = ih_eq_find(card, bits(word0, 5, 0));

    card->stats.eq_writes++;
    if (!eq || eq->uar != uar) {
        ih_drop_doorbell(card, uar, eq ? "doorbell-wrong-page" : "eq-not-owned",
                         "EQ %u on page %u", bits(word0, 5, 0), uar);
        return;
    }
    switch (bits(word0, 31, 24)) {
    case DOORBELL_INCREMENT:
        advance_consumer(card, eq, 1);
        break;
    case DOORBELL_ARM:
        arm(card, eq, IH_EQ_ARMED);
        break;
    case DOORBELL_DISARM_CQ:
        disarm_cq(card, bits(word1, 23, 0));
        break;
    case DOORBELL_SET_CONSUMER:
        set_consumer_index(card, eq, word1);
        break;
    case DOORBELL_ALWAYS_ARM:
        arm(card, eq, IH_EQ_ALWAYS_ARMED);
        break;
    default:
        ih_drop_doorbell(card, uar, "doorbell-command", "EQ doorbell %08x",
                         word0);
    }
}

static const char *decode(const IhCard *card, IhEq *eq, const uint8_t *in)
{
    bool mem_free = ih_mem_free(card);
    unsigned log_size = get_bits(in + 0x0c, 28, 24);

    memcpy(eq->context, in, sizeof(eq->context));
    eq->ring = (IhRing) {
        .start = get64(in + 0x04),
        .entries = BIT(log_size),
        .key = get32(in + 0x1c),
        .pd = get_bits(in + (mem_free ? 0x18 : 0x10), 23, 0),
        .translate = get_bit(in, 18),
    };
    eq->ignore_overrun = get_bit(in, 17);
    eq->state = get_bits(in, 9, 8);
    eq->uar = mem_free ? 0 : get_bits(in + 0x0c, 23, 0);
    eq->interrupt = get_bits(in + 0x14, 7, 0);

    if (log_size < 2 ||
        log_size > (mem_free ? IH_LOG_MAX_RING : MAX_LOG_SIZE_TAVOR)) {
        return "the size is out of range";
    }
    if (eq->ring.start % IH_RING_ENTRY) {
        return "the ring is misaligned";
    }
    if (get64(in + 0x28)) {
        return "the indices are not zero";
    }
    if (!eq->state ||
        (get_bits(in, 11, 8) & ~3u) != (mem_free ? STATE_MEM_FREE : 0)) {
        return "the state is not one of this family's";
    }
    if (!mem_free && !ih_uar_is_valid(card, eq->uar)) {
        return "the UAR page is reserved or out of range";
    }
    return NULL;
}

IhStatus ih_cmd_sw2hw_eq(IhCard *card, IhCommand *cmd)
{
    IhStatus status = ih_table_check_index(card, IH_TABLE_EQC, cmd->in_mod);
    IhEq eq = { .number = cmd->in_mod };
    const char *flaw;

    if (status) {
        return status;
    }
    if (ih_eq_find(card, eq.number)) {
        return ih_reject(card, IH_BAD_RES_STATE, "eq-ownership",
                         "the card owns the EQ already");
    }
    flaw = decode(card, &eq, cmd->in);
    if (flaw) {
        return ih_reject(card, IH_BAD_PARAM, "eq-context", "%s", flaw);
    }
    if (!ih_ring_is_writable(card, &eq.ring)) {
        return ih_reject(card, IH_BAD_PARAM, "eq-ring-unreachable",
                         "key %#x and PD %#x do not cover the ring",
                         eq.ring.key, eq.ring.pd);
    }
    if (!ih_context_claim(card, IH_TABLE_EQC, eq.number)) {
        return IH_BAD_PARAM;
    }
    ih_mr_hold(card, 0, eq.ring.key);
    card->events.eqs[eq.number] = g_memdup2(&eq, sizeof(eq));
    return IH_OK;
}

static IhStatus find_for_command(IhCard *card, uint32_t number, IhEq **eq)
{
    IhStatus status = ih_table_check_index(card, IH_TABLE_EQC, number);

    *eq = ih_eq_find(card, number);
    if (!status && !*eq) {
        return ih_reject(card, IH_BAD_RES_STATE, "eq-ownership",
                         "the card does not own the EQ");
    }
    return status;
}

IhStatus ih_cmd_query_eq(IhCard *card, IhCommand *cmd)
{
    IhEq *eq;
    IhStatus status = find_for_command(card, cmd->in_mod, &eq);
    uint32_t index_mask = UINT32_MAX;

    if (status) {
        return status;
    }
    memcpy(cmd->out, eq->context, sizeof(eq->context));
    put_bits(cmd->out, 31, 28, eq->status);
    put_bits(cmd->out, 27, 24, 1); /* hardware owns it */
    put_bits(cmd->out, 9, 8, eq->state);
    if (!ih_mem_free(card)) {
        put32(cmd->out + 0x18, eq->lost);
        index_mask = eq->ring.entries - 1;
    }
    put32(cmd->out + 0x28, eq->consumer & index_mask);
    put32(cmd->out + 0x2c, eq->producer & index_mask);
    return IH_OK;
}

static uint64_t mapped_types(const IhCard *card, const IhEq *eq)
{
    uint64_t types = 0;

    for (unsigned type = 0; type < IH_EVENT_TYPES; type++) {
        types |= card->events.map[type] == eq ? BIT(type) : 0;
    }
    return types;
}

static void map_types(IhCard *card, IhEq *eq, uint64_t types)
{
    for (unsigned type = 0; type < IH_EVENT_TYPES; type++) {
        if (types & BIT(type)) {
            card->events.map[type] = eq;
        }
    }
}

static void drop(IhCard *card, IhEq *eq)
{
    map_types(card, NULL, mapped_types(card, eq));
    ih_mr_release(card, 0, eq->ring.key);
    ih_context_release(card, IH_TABLE_EQC, eq->number);
    card->events.cause &= ~BIT(eq->number);
    card->events.eqs[eq->number] = NULL;
    g_free(eq);
}

IhStatus ih_cmd_hw2sw_eq(IhCard *card, IhCommand *cmd)
{
    IhStatus status = ih_cmd_query_eq(card, cmd);
    IhEq *eq = ih_eq_find(card, cmd->in_mod);

    if (status) {
        return status;
    }
    if (eq->cqs || mapped_types(card, eq)) {
        return ih_reject(card, IH_RESOURCE_BUSY, "eq-in-use",
                         "%u CQs and event types %#" PRIx64 " name the EQ",
                         eq->cqs, mapped_types(card, eq));
    }
    put_bits(cmd->out, 27, 24, 0);
    drop(card, eq);
    return IH_OK;
}

IhStatus ih_cmd_map_eq(IhCard *card, IhCommand *cmd)
{
    IhEq *eq;
    IhStatus status = find_for_command(card, bits(cmd->in_mod, 30, 0), &eq);

    if (status) {
        return status;
    }
    if (bits(cmd->in_mod, 31, 31)) {
        map_types(card, NULL, cmd->in_param & mapped_types(card, eq));
    } else {
        map_types(card, eq, cmd->in_param);
    }
    return IH_OK;
}

void ih_eq_drop_all(IhCard *card)
{
    for (unsigned i = 0; i < IH_MAX_EQS; i++) {
        if (card->events.eqs[i]) {
            drop(card, card->events.eqs[i]);
        }
    }
}
