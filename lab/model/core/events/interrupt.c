/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Interrupts, from the EQ that raises one to the host. */
#include "../base/base.h"
#include "../time/time.h"
#include "events.h"

#define INTERRUPT_MESSAGE 0x80
#define INTERRUPT_NONE_TAVOR 60

static void deliver(IhCard *card, unsigned line)
{
    card->interrupts.on_the_way &= ~BIT(line);
    if (line == IH_PIN) {
        card->host->set_intx(card->opaque, true);
    } else {
        card->host->send_message(card->opaque, line);
    }
}

/* One that is on its way already stands for this one too. */
static void raise_line(IhCard *card, unsigned line)
{
    IhInterrupts *interrupts = &card->interrupts;
    int64_t delay;

    if (ih_fault_active(card, IH_FAULT_DROP_INTERRUPTS) ||
        interrupts->on_the_way & BIT(line)) {
        return;
    }
    delay = ih_delay(card, IH_DELAY_INTERRUPT);
    if (!delay) {
        deliver(card, line);
        return;
    }
    interrupts->on_the_way |= BIT(line);
    interrupts->due[line] = ih_now(card) + delay;
    ih_wake(card, interrupts->due[line]);
}

void ih_interrupts_run(IhCard *card)
{
    IhInterrupts *interrupts = &card->interrupts;

    for (unsigned line = 0; interrupts->on_the_way >> line; line++) {
        if (interrupts->on_the_way & BIT(line) &&
            ih_due(card, interrupts->due[line])) {
            deliver(card, line);
        }
    }
}

static void send_message(IhCard *card, unsigned vector)
{
    uint32_t dropped = card->faults[IH_FAULT_DROP_MSIX].options.vector;

    card->stats.interrupts++;
    card->stats.vector_interrupts[vector]++;
    if (!ih_fault_active(card, IH_FAULT_DROP_MSIX) ||
        (dropped != IH_UNSET && dropped != vector)) {
        raise_line(card, vector);
    }
}

void ih_eq_interrupt(IhCard *card, IhEq *eq)
{
    ih_trace(card, "interrupt eq=%u intr=%#x", eq->number, eq->interrupt);
    card->events.cause |= BIT(eq->number);
    if (range_within(eq->interrupt, 1, INTERRUPT_MESSAGE, IH_VECTORS)) {
        send_message(card, eq->interrupt - INTERRUPT_MESSAGE);
    } else if (eq->interrupt == card->chip->inta_pin) {
        card->stats.interrupts++;
        raise_line(card, IH_PIN);
    } else if (ih_mem_free(card) || eq->interrupt != INTERRUPT_NONE_TAVOR) {
        ih_violation(card, "eq-interrupt", "EQ %u names interrupt %#x",
                     eq->number, eq->interrupt);
    }
}

void ih_interrupt_lower_pin(IhCard *card)
{
    card->interrupts.on_the_way &= ~BIT(IH_PIN);
    card->host->set_intx(card->opaque, false);
}

void ih_clear_interrupt(IhCard *card, uint64_t pins)
{
    if (pins & BIT(card->chip->inta_pin)) {
        ih_interrupt_lower_pin(card);
    }
}
