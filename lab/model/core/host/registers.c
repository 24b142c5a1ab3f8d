/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Judging and decoding the host's accesses to the card. */
#include "../base/base.h"
#include "../events/events.h"
#include "../facts/facts.h"
#include "../queues/queues.h"
#include "../state/registers.h"
#include "../time/time.h"
#include "host.h"

#define RESET_VALUE 1
#define CONFIG_WINDOW 0x58
#define CONFIG_WINDOW_SIZE 8

/* The first word of a doorbell that is written in two. */
typedef struct IhHalfDoorbell {
    uint32_t offset, value;
} IhHalfDoorbell;

static bool hits(uint64_t offset, uint64_t base, uint64_t size)
{
    return range_within(offset, 4, base, size);
}

/* Places a word in the 64-bit register at @base, whose high half is first. */
static uint64_t widen(uint64_t offset, uint64_t base, uint32_t value)
{
    return offset == base ? (uint64_t)value << 32 : value;
}

static uint32_t read_register(IhCard *card, uint64_t offset)
{
    if (hits(offset, REG_HCR, 4 * IH_HCR_WORDS)) {
        return ih_hcr_read(card, (offset - REG_HCR) / 4);
    }
    if (hits(offset, IH_REG_ERROR_BUFFER, 4 * IH_ERROR_WORDS)) {
        return card->error_buffer[(offset - IH_REG_ERROR_BUFFER) / 4];
    }
    if (!ih_mem_free(card) && hits(offset, REG_CAUSE, 8)) {
        return card->events.cause >> (offset == REG_CAUSE ? 32 : 0);
    }
    ih_violation(card, "register-not-readable", "offset %#" PRIx64, offset);
    return 0;
}

static void write_reset(IhCard *card, uint32_t value)
{
    if (value == RESET_VALUE) {
        ih_software_reset(card);
    } else {
        ih_violation(card, "reset-value", "%#x resets nothing", value);
    }
}

static void write_register(IhCard *card, uint64_t offset, uint32_t value)
{
    bool mem_free = ih_mem_free(card);

    if (hits(offset, REG_HCR, 4 * IH_HCR_WORDS)) {
        ih_hcr_write(card, (offset - REG_HCR) / 4, value);
    } else if (offset == REG_RESET) {
        write_reset(card, value);
    } else if (hits(offset, IH_REG_CLEAR_INTERRUPT, 8)) {
        ih_clear_interrupt(card, widen(offset, IH_REG_CLEAR_INTERRUPT, value));
    } else if (!mem_free && hits(offset, REG_CLEAR_CAUSE, 8)) {
        card->events.cause &= ~widen(offset, REG_CLEAR_CAUSE, value);
    } else if (mem_free && hits(offset, IH_REG_EQ_ARM, 8)) {
        ih_eq_arm_mask(card, widen(offset, IH_REG_EQ_ARM, value));
    } else if (mem_free && hits(offset, IH_REG_EQ_CONSUMER, 8 * IH_MAX_EQS) &&
               offset % 8 == 0) {
        ih_eq_write_consumer(card, (offset - IH_REG_EQ_CONSUMER) / 8, value);
    } else {
        ih_violation(card, "register-not-writable", "offset %#" PRIx64, offset);
    }
}

static unsigned log_uar_page(const IhCard *card)
{
    return MAX(card->hca.log_uar_page, IH_PAGE_SHIFT);
}

static uint32_t uar_of(const IhCard *card, unsigned bar, uint64_t offset)
{
    return bar == IH_BAR_UAR ? offset >> log_uar_page(card) : 0;
}

static void ring(IhCard *card, uint32_t uar, uint32_t offset, uint32_t word0,
                 uint32_t word1)
{
    bool tavor = !ih_mem_free(card);

    ih_trace(card, "doorbell uar=%u offset=%#x %08x %08x", uar, offset, word0,
             word1);
    card->stats.doorbells++;
    ih_fact_doorbell(card, uar, offset, word0, word1);
    if (card->dead) {
        card->stats.dead_doorbells++;
    } else if (card->phase != IH_PHASE_OPEN) {
        ih_breach(card, uar, "doorbell-while-closed", "page %u, offset %#x",
                  uar, offset);
    } else if (uar < IH_RESERVED_UARS) {
        ih_drop_doorbell(card, uar, "doorbell-reserved-page", "offset %#x",
                         offset);
    } else if (offset == DOORBELL_SEND) {
        ih_send_doorbell(card, uar, word0, word1);
    } else if (offset == DOORBELL_CQ) {
        ih_cq_doorbell(card, uar, word0, word1);
    } else if (offset == DOORBELL_RECEIVE && tavor) {
        ih_receive_doorbell(card, uar, word0, word1);
    } else if (offset == DOORBELL_EQ && tavor) {
        ih_eq_doorbell(card, uar, word0, word1);
    } else {
        ih_drop_doorbell(card, uar, "doorbell-unknown", "page %u, offset %#x",
                         uar, offset);
    }
}

static void write_doorbell(IhCard *card, uint64_t bar_offset, uint64_t value,
                           unsigned size)
{
    uint32_t uar = uar_of(card, IH_BAR_UAR, bar_offset);
    uint32_t offset = bar_offset & (BIT(log_uar_page(card)) - 1);
    void *page = GUINT_TO_POINTER(uar);
    g_autofree IhHalfDoorbell *half = ih_lookup(card->half_doorbells, uar);

    g_hash_table_steal(card->half_doorbells, page);
    if (half && offset == half->offset + 4) {
        ring(card, uar, half->offset, half->value, value);
        return;
    }
    if (half || offset % 8) {
        ih_breach(card, uar, "doorbell-torn",
                  "page %u, offset %#x: half a doorbell is missing", uar,
                  offset);
    }
    if (size == 8) {
        ring(card, uar, offset, value >> 32, value);
    } else if (offset % 8 == 0) {
        IhHalfDoorbell *first = g_new(IhHalfDoorbell, 1);

        *first = (IhHalfDoorbell) { offset, value };
        g_hash_table_insert(card->half_doorbells, page, first);
    }
}

static void write_uar(IhCard *card, uint64_t offset, uint64_t value,
                      unsigned size)
{
    if (ih_fault_active(card, IH_FAULT_DROP_DOORBELLS)) {
        return;
    }
    ih_fact_doorbell_size(card, uar_of(card, IH_BAR_UAR, offset), size);
    if (size == 4 &&
        hits(offset, IH_UAR_COMMAND, 4 * IH_COMMAND_DOORBELL_WORDS)) {
        ih_cmd_doorbell(card, (offset - IH_UAR_COMMAND) / 4, value);
    } else {
        write_doorbell(card, offset, value, size);
    }
}

static bool admit(IhCard *card, unsigned bar, uint64_t offset, unsigned size)
{
    uint32_t uar = uar_of(card, bar, offset);

    if (card->resetting) {
        if (ih_reset_is_young(card)) {
            ih_breach(card, uar, "access-during-reset",
                      "BAR %u, offset %#" PRIx64, bar, offset);
        }
        return false;
    }
    if (size < 4 || offset % size) {
        ih_breach(card, uar, "register-access-size",
                  "%u bytes at BAR %u, offset %#" PRIx64, size, bar, offset);
        return false;
    }
    return true;
}

uint64_t ih_card_read(IhCard *card, unsigned bar, uint64_t offset,
                      unsigned size)
{
    uint64_t all_ones = UINT64_MAX >> (64 - 8 * size);
    uint64_t value;

    card->stats.mmio_reads++;
    ih_charge_read(card);
    if (ih_fault_aborts_read(card) || !admit(card, bar, offset, size)) {
        return all_ones;
    }
    if (bar == IH_BAR_UAR) {
        ih_breach(card, uar_of(card, bar, offset), "doorbell-read",
                  "offset %#" PRIx64, offset);
        return 0;
    }
    ih_fact_register(card, false, offset, 0, size);
    value = read_register(card, offset);
    return size == 8 ? value << 32 | read_register(card, offset + 4) : value;
}

/* A card that is gone hears nothing, but the attempts are worth counting. */
static void write_while_gone(IhCard *card, unsigned bar, uint64_t offset,
                             uint64_t value)
{
    if (bar == IH_BAR_UAR) {
        if (offset == IH_UAR_COMMAND) {
            card->stats.dead_commands++;
        } else {
            card->stats.dead_doorbells++;
        }
    } else if (offset == REG_HCR + 4 * (IH_HCR_WORDS - 1)) {
        card->stats.dead_commands++;
    } else if (offset == REG_RESET && value == RESET_VALUE &&
               card->faults[IH_FAULT_GONE].options.resets != IH_ALL &&
               !ih_fault_active(card, IH_FAULT_REMOVE)) {
        ih_software_reset(card);
    }
}

void ih_card_write(IhCard *card, unsigned bar, uint64_t offset, uint64_t value,
                   unsigned size)
{
    card->stats.mmio_writes++;
    if (ih_fault_card_is_gone(card)) {
        write_while_gone(card, bar, offset, value);
        return;
    }
    if (!admit(card, bar, offset, size)) {
        return;
    }
    if (bar == IH_BAR_UAR) {
        write_uar(card, offset, value, size);
        return;
    }
    ih_fact_register(card, true, offset, value, size);
    if (size == 8) {
        write_register(card, offset, value >> 32);
        write_register(card, offset + 4, value);
    } else {
        write_register(card, offset, value);
    }
}

void ih_card_stray_access(IhCard *card, unsigned bar, uint64_t offset)
{
    /* A bus reset can come at any time; a driver knows of its own. */
    if (card->reset_by_software) {
        ih_breach(card, uar_of(card, bar, offset), "access-before-restore",
                  "BAR %u, offset %#" PRIx64, bar, offset);
    }
}

bool ih_card_config_write(IhCard *card, uint32_t offset, unsigned size)
{
    if (ih_reset_is_young(card)) {
        ih_violation(card, "access-during-reset", "config write at %#x",
                     offset);
    }
    if (!ih_card_answers(card)) {
        return false;
    }
    ih_fact_config_write(card, offset);
    if (offset < CONFIG_WINDOW + CONFIG_WINDOW_SIZE &&
        offset + size > CONFIG_WINDOW) {
        ih_violation(card, "config-window-write",
                     "config word %#x is a window into the registers", offset);
        return false;
    }
    return true;
}
