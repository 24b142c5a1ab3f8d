/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Injected faults.
 *
 * A fault awaits its command, then its delay, and is injected. Some then stay
 * active; the rest are spent. A reset ends an injected fault, unless it has
 * resets left to survive: then it awaits its command and delay again.
 */
#include "../base/base.h"
#include "../events/events.h"
#include "../firmware/firmware.h"
#include "../memory/memory.h"
#include "../queues/queues.h"
#include "faults.h"

#define STORM_INTERVAL (20 * IH_MICROSECOND)
#define STORM_BURST 64
#define CATAS_FILLER 0xca7a5000

static IhEq *target_eq(IhCard *card, const IhFaultOptions *options)
{
    return options->eq == IH_UNSET ? card->events.map[IH_EVENT_PORT_CHANGE]
                                   : ih_eq_find(card, options->eq);
}

/* The object in @table whose serial number, at @offset, is the highest. */
static void *newest(GHashTable *table, size_t offset)
{
    g_autoptr(GList) all = g_hash_table_get_values(table);
    uint64_t highest = 0;
    void *found = NULL;

    for (GList *link = all; link; link = link->next) {
        uint64_t serial = G_STRUCT_MEMBER(uint64_t, link->data, offset);

        if (serial > highest) {
            highest = serial;
            found = link->data;
        }
    }
    return found;
}

static IhCq *target_cq(IhCard *card, uint32_t number)
{
    return number == IH_UNSET ? newest(card->cqs, offsetof(IhCq, serial))
                              : ih_cq_find(card, number);
}

static IhSrq *target_srq(IhCard *card, uint32_t number)
{
    return number == IH_UNSET ? newest(card->srqs, offsetof(IhSrq, serial))
                              : ih_lookup(card->srqs, number);
}

static void inject_catas(IhCard *card, const IhFaultOptions *options)
{
    IhEq *eq = card->events.map[IH_EVENT_CATASTROPHIC];

    card->error_buffer[0] = options->type << 24 | (options->value & IH_24_BITS);
    for (unsigned i = 1; i < IH_ERROR_WORDS; i++) {
        card->error_buffer[i] = CATAS_FILLER | i;
    }
    if (options->signal && eq) {
        ih_eq_interrupt(card, eq);
    }
    card->mute = true;
    card->dead |= !options->answers;
}

static IhEvent event_of(const IhFaultOptions *options)
{
    IhEvent event = { .type = options->type, .subtype = options->subtype };

    memcpy(event.data, options->data, sizeof(event.data));
    return event;
}

static IhEvent ecc_event(const IhFaultOptions *options)
{
    /* Bank 2 of DIMM 1, read for PCI, low half; column 0x12, row 0x345. */
    return (IhEvent) {
        .type = IH_EVENT_ECC,
        .data[4] = options->overflow << 31 | 2 << 12 | 1 << 10 | 4 << 7 | 1,
        .data[5] = 0x12 << 16 | 0x345,
    };
}

static const char *post_event(IhCard *card, const IhFaultOptions *options,
                              IhEvent event)
{
    IhEq *eq = target_eq(card, options);

    if (options->eq == IH_UNSET && event.type < IH_EVENT_TYPES &&
        card->events.map[event.type]) {
        eq = card->events.map[event.type];
    }
    if (!eq) {
        return "there is no such EQ";
    }
    for (uint32_t i = 0; i < options->count; i++) {
        ih_eq_post(card, eq, &event);
    }
    return NULL;
}

/* The faults that are over at once. Returns why one cannot be injected. */
static const char *inject_object(IhCard *card, IhFaultKind kind,
                                 const IhFaultOptions *options)
{
    IhSrq *srq;
    IhCq *cq;
    IhEq *eq;

    switch (kind) {
    case IH_FAULT_ECC:
        if (!card->events.map[IH_EVENT_ECC]) {
            return "no EQ takes ECC events";
        }
        return post_event(card, options, ecc_event(options));
    case IH_FAULT_EVENT:
        return post_event(card, options, event_of(options));
    case IH_FAULT_EQ_OVERFLOW:
        eq = target_eq(card, options);
        if (!eq) {
            return "there is no such EQ";
        }
        ih_eq_overflow(card, eq);
        return NULL;
    case IH_FAULT_SRQ_ERROR:
        srq = target_srq(card, options->object);
        if (!srq) {
            return "there is no such SRQ";
        }
        ih_srq_fail(card, srq);
        return NULL;
    default:
        cq = target_cq(card, options->object);
        if (!cq) {
            return "there is no such CQ";
        }
        ih_cq_fail(card, cq, kind == IH_FAULT_CQ_OVERRUN
                                 ? IH_RING_OVERFLOW
                                 : IH_RING_WRITE_FAILED);
        return NULL;
    }
}

static const char *inject(IhCard *card, IhFaultKind kind)
{
    IhFault *fault = &card->faults[kind];
    const IhFaultOptions *options = &fault->options;
    const char *obstacle = NULL;

    fault->state = IH_FAULT_ACTIVE;
    fault->uses_left = options->count;
    switch (kind) {
    case IH_FAULT_CATAS:
        inject_catas(card, options);
        break;
    case IH_FAULT_HANG:
        card->dead = true;
        break;
    case IH_FAULT_GONE:
        fault->uses_left = options->reads;
        if (options->reads == IH_UNSET) {
            card->dead = true;
            ih_interrupt_lower_pin(card);
        }
        break;
    case IH_FAULT_REMOVE:
        ih_power_off(card);
        card->host->set_present(card->opaque, false);
        break;
    case IH_FAULT_AER:
        card->dead |= options->fatal;
        card->host->report_bus_error(card->opaque, options->fatal);
        fault->state = IH_FAULT_SPENT;
        break;
    case IH_FAULT_LIE:
        g_rand_set_seed(card->lie_random, options->seed);
        break;
    case IH_FAULT_STARVE:
        fault->deadline = ih_now(card) + options->ms * IH_MILLISECOND;
        ih_wake(card, fault->deadline);
        break;
    case IH_FAULT_STORM:
        fault->deadline = ih_now(card) + options->ms * IH_MILLISECOND;
        obstacle = target_eq(card, options) ? NULL : "there is no such EQ";
        ih_wake_soon(card);
        break;
    case IH_FAULT_ECC:
    case IH_FAULT_EVENT:
    case IH_FAULT_EQ_OVERFLOW:
    case IH_FAULT_CQ_OVERRUN:
    case IH_FAULT_CQ_ACCESS:
    case IH_FAULT_SRQ_ERROR:
        obstacle = card->dead ? "the card is dead"
                              : inject_object(card, kind, options);
        fault->state = IH_FAULT_SPENT;
        break;
    default:
        break;
    }
    if (!obstacle) {
        ih_trace(card, "fault %s", ih_fault_name(kind));
        card->stats.faults++;
        card->stats.last_fault_ns = ih_now(card);
    }
    return obstacle;
}

static const char *start_delay(IhCard *card, IhFaultKind kind)
{
    IhFault *fault = &card->faults[kind];

    if (!fault->options.delay) {
        return inject(card, kind);
    }
    fault->state = IH_FAULT_AWAITS_TIME;
    fault->deadline = ih_now(card) + fault->options.delay * IH_MILLISECOND;
    ih_wake(card, fault->deadline);
    return NULL;
}

static const char *start(IhCard *card, IhFaultKind kind)
{
    IhFault *fault = &card->faults[kind];

    if (fault->options.at == IH_UNSET && !fault->options.after) {
        return start_delay(card, kind);
    }
    fault->state = IH_FAULT_AWAITS_COMMAND;
    fault->commands_to_go = MAX(fault->options.after, 1);
    return NULL;
}

bool ih_fault_set(IhCard *card, IhFaultKind kind, const IhFaultOptions *options,
                  GError **error)
{
    const char *obstacle;

    if (kind == IH_FAULT_AER && !(card->chip->express && card->config.aer)) {
        obstacle = "the card has no AER capability";
    } else if (ih_fault_active(card, IH_FAULT_REMOVE)) {
        obstacle = "the card is not plugged in";
    } else {
        card->faults[kind] = (IhFault) { .options = *options };
        obstacle = start(card, kind);
        if (obstacle) {
            card->faults[kind].state = IH_FAULT_IDLE;
        }
    }
    return !obstacle || ih_fail(error, "%s", obstacle);
}

void ih_fault_clear(IhCard *card, IhFaultKind kind)
{
    bool was_active = ih_fault_active(card, kind);

    card->faults[kind].state = IH_FAULT_IDLE;
    if (kind == IH_FAULT_REMOVE && was_active) {
        card->dead = false;
        card->host->clear_config(card->opaque);
        card->host->set_present(card->opaque, true);
    } else if (kind == IH_FAULT_RESET_FAILS && card->resetting) {
        card->reset_ends = card->stats.last_reset_ns + IH_RESET_TIME;
        ih_wake_soon(card);
    } else if (kind == IH_FAULT_STARVE) {
        ih_wake_soon(card);
    }
}

static bool concerns(const IhCard *card, IhFaultKind kind, const IhCommand *cmd)
{
    uint32_t opcode = card->faults[kind].options.at;

    return opcode == IH_UNSET || opcode == cmd->opcode;
}

/* Marks what a refused tear-down leaves with the card, to watch it closely. */
static void keep_object(IhCard *card, const IhCommand *cmd)
{
    IhQp *qp = ih_qp_find(card, cmd->in_mod & IH_24_BITS);

    if (cmd->opcode == IH_OP_HW2SW_MPT) {
        ih_mr_keep(card, cmd->in_mod);
    } else if (cmd->opcode == IH_OP_UNMAP_ICM) {
        ih_icm_keep(card, cmd->in_param, cmd->in_mod);
    } else if (cmd->opcode == IH_OP_2RST && qp) {
        qp->kept = true;
    }
}

void ih_fault_on_command(IhCard *card, IhCommand *cmd)
{
    for (IhFaultKind kind = 0; kind < IH_FAULT_COUNT; kind++) {
        IhFault *fault = &card->faults[kind];

        if (fault->state == IH_FAULT_AWAITS_COMMAND &&
            concerns(card, kind, cmd) && !--fault->commands_to_go) {
            start_delay(card, kind);
        }
    }
    if (concerns(card, IH_FAULT_LATE, cmd) &&
        ih_fault_use(card, IH_FAULT_LATE)) {
        const IhFaultOptions *late = &card->faults[IH_FAULT_LATE].options;

        cmd->lateness = late->ms * IH_MILLISECOND + late->us * IH_MICROSECOND;
    }
    if (concerns(card, IH_FAULT_STATUS, cmd) &&
        ih_fault_use(card, IH_FAULT_STATUS)) {
        cmd->forced_status = card->faults[IH_FAULT_STATUS].options.status;
        keep_object(card, cmd);
    }
}

void ih_fault_outlive_reset(IhCard *card, IhFaultKind kind)
{
    IhFault *fault = &card->faults[kind];

    if (fault->state < IH_FAULT_ACTIVE) {
        return;
    }
    if (!fault->options.resets) {
        fault->state = IH_FAULT_IDLE;
        return;
    }
    if (fault->options.resets != IH_ALL) {
        fault->options.resets--;
    }
    /* While it awaited its trigger again, a reset would undo the change. */
    if (kind != IH_FAULT_CHANGED) {
        start(card, kind);
    }
}

void ih_fault_on_reset(IhCard *card)
{
    for (IhFaultKind kind = 0; kind < IH_FAULT_COUNT; kind++) {
        if (kind != IH_FAULT_REMOVE) {
            ih_fault_outlive_reset(card, kind);
        }
    }
    card->dead |= ih_fault_active(card, IH_FAULT_REMOVE);
}

void ih_fault_on_power_cut(IhCard *card)
{
    /* A card that is gone outlasts resets because it cannot hear them. */
    if (ih_fault_active(card, IH_FAULT_GONE)) {
        ih_fault_clear(card, IH_FAULT_GONE);
    }
    ih_fault_on_reset(card);
}

static void run_storm(IhCard *card)
{
    IhFault *fault = &card->faults[IH_FAULT_STORM];
    IhEq *eq = target_eq(card, &fault->options);
    IhEvent event = event_of(&fault->options);

    if (!eq || card->dead || ih_now(card) >= fault->deadline) {
        fault->state = IH_FAULT_SPENT;
        return;
    }
    if (fault->options.type == IH_UNSET) {
        ih_eq_interrupt(card, eq);
    } else {
        /* Leave room, so that the storm is not also an overflow. */
        for (int i = 0; i < STORM_BURST && ih_eq_room(eq) > STORM_BURST; i++) {
            ih_eq_post(card, eq, &event);
        }
    }
    ih_wake(card, ih_now(card) + STORM_INTERVAL);
}

void ih_fault_run(IhCard *card)
{
    for (IhFaultKind kind = 0; kind < IH_FAULT_COUNT; kind++) {
        if (card->faults[kind].state == IH_FAULT_AWAITS_TIME &&
            ih_due(card, card->faults[kind].deadline)) {
            inject(card, kind);
        }
    }
    if (ih_fault_active(card, IH_FAULT_STARVE) &&
        ih_due(card, card->faults[IH_FAULT_STARVE].deadline)) {
        card->faults[IH_FAULT_STARVE].state = IH_FAULT_SPENT;
    }
    if (ih_fault_active(card, IH_FAULT_STORM)) {
        run_storm(card);
    }
}
