/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The facts about registers and doorbells. */
#include "../base/base.h"
#include "../state/registers.h"
#include "facts.h"

#define EQ_DOORBELL_ARM 2
#define CQ_DOORBELL_ADVANCE 1

static const char *amount(uint32_t count)
{
    return count == 1 ? "one" : count < 255 ? "several" : "255 or more";
}

/* Whether an EQ that has had events is armed or fired is a race. */
static void note_arming(IhCard *card, unsigned number)
{
    const IhEq *eq = ih_eq_find(card, number);
    char subject[32];

    g_snprintf(subject, sizeof(subject), "arm [EQ %u]", number);
    ih_fact(card, subject, "%s its first event",
            eq && eq->producer ? "after" : "before");
}

static void note_write(IhCard *card, uint64_t offset, uint32_t value)
{
    if (offset == REG_RESET) {
        ih_fact_step(card, "reset");
        ih_fact(card, "write [reset]", "bus mastering is %s",
                card->host->is_bus_master(card->opaque) ? "on" : "off");
    } else if (range_within(offset, 4, IH_REG_CLEAR_INTERRUPT, 8)) {
        ih_fact(card, "write [clear interrupt]", "value=%#x", value);
    } else if (offset == REG_HCR + 4 * (IH_HCR_WORDS - 1)) {
        ih_fact(card, "write [HCR]", "reserved control bits=%#x",
                value & (MASK(31, 24) | MASK(21, 16)));
    } else if (offset == IH_REG_EQ_ARM + 4) {
        ih_fact(card, "write [EQ arm]", "%s at once",
                is_power_of_two(value) ? "one EQ" : "several EQs");
        for (unsigned number = 0; number < 32; number++) {
            if (value & BIT(number)) {
                note_arming(card, number);
            }
        }
    }
}

void ih_fact_register(IhCard *card, bool write, uint64_t offset, uint64_t value,
                      unsigned size)
{
    static const struct {
        const char *name;
        uint32_t base, size;
    } registers[] = {
        { "HCR", REG_HCR, 4 * IH_HCR_WORDS },
        { "event cause", REG_CAUSE, 8 },
        { "clear cause", REG_CLEAR_CAUSE, 8 },
        { "reset", REG_RESET, 4 },
        { "clear interrupt", IH_REG_CLEAR_INTERRUPT, 8 },
        { "EQ arm", IH_REG_EQ_ARM, 8 },
        { "EQ consumer", IH_REG_EQ_CONSUMER, 8 * IH_MAX_EQS },
        { "error buffer", IH_REG_ERROR_BUFFER, 4 * IH_ERROR_WORDS },
    };
    char subject[32];

    for (size_t i = 0; i < G_N_ELEMENTS(registers) && card->facts.seen; i++) {
        if (!range_within(offset, 4, registers[i].base, registers[i].size)) {
            continue;
        }
        g_snprintf(subject, sizeof(subject), "%s [%s]",
                   write ? "write" : "read", registers[i].name);
        ih_fact(card, subject, "%s", ih_fact_phase(card));
        ih_fact(card, subject, "%u bytes at +0x%02" PRIx64, size,
                offset - registers[i].base);
        if (write) {
            note_write(card, offset, value >> (8 * size - 32));
        }
    }
}

void ih_fact_config_write(IhCard *card, uint32_t offset)
{
    /* Until a driver resets the card, the writes are the platform's. */
    if (card->reset_by_software) {
        ih_fact(card, "write [configuration]", "word 0x%02x", offset & ~3u);
    }
}

static void note_send(IhCard *card, uint32_t word0, uint32_t word1)
{
    const IhQp *qp = ih_qp_find(card, bits(word1, 31, 8));
    char subject[48];

    g_snprintf(subject, sizeof(subject), "send doorbell [%s]",
               qp ? ih_fact_service(qp->attr.service) : "no QP");
    ih_fact(card, subject, "in state %s", ih_fact_qp_state(qp));
    ih_fact(card, subject, "fence=%u", bits(word0, 5, 5));
    ih_fact(card, subject, "reserved bits=%#x", bits(word1, 7, 6));
    if (ih_mem_free(card)) {
        ih_fact(card, subject, "WQEs=%s", amount(bits(word0, 31, 24)));
    }
}

static void note_receive(IhCard *card, uint32_t word0, uint32_t word1)
{
    const IhQp *qp = ih_qp_find(card, bits(word1, 31, 8));
    bool srq = !bits(word0, 5, 0);
    char subject[48];

    g_snprintf(subject, sizeof(subject), "receive doorbell [%s]",
               srq ? "SRQ" : "QP");
    ih_fact(card, subject, "WQEs=%s", amount(bits(word1, 7, 0) ?: 256));
    if (!srq) {
        ih_fact(card, subject, "in state %s", ih_fact_qp_state(qp));
    }
}

static void note_cq(IhCard *card, uint32_t word0, uint32_t word1)
{
    const IhCq *cq = ih_cq_find(card, bits(word0, 23, 0));
    unsigned command = bits(word0, 31, 24);
    char subject[48];

    if (ih_mem_free(card)) {
        command &= ~MASK(5, 4); /* the sequence number */
    }
    g_snprintf(subject, sizeof(subject), "CQ doorbell [command %u]", command);
    if (ih_mem_free(card) && cq && !cq->producer) {
        ih_fact(card, subject, "on a new CQ, sequence=%u, counter=%#x",
                bits(word0, 29, 28), word1);
    } else if (!ih_mem_free(card) && command == CQ_DOORBELL_ADVANCE) {
        ih_fact(card, subject, "frees %s", word1 ? "several" : "one");
    } else {
        ih_fact(card, subject, "parameter=%s",
                word1 == UINT32_MAX ? "all ones" : "an index");
    }
}

static void note_eq(IhCard *card, uint32_t word0, uint32_t word1)
{
    unsigned number = bits(word0, 23, 0), command = bits(word0, 31, 24);
    char subject[48];

    g_snprintf(subject, sizeof(subject), "EQ doorbell [EQ %u]", number);
    ih_fact(card, subject, "command %u", command);
    if (command == EQ_DOORBELL_ARM) {
        ih_fact(card, subject, "arming's parameter=%s", ih_fact_zero(word1));
        note_arming(card, number);
    }
}

void ih_fact_doorbell(IhCard *card, uint32_t uar, uint32_t offset,
                      uint32_t word0, uint32_t word1)
{
    if (!ih_fact_watches(card, uar)) {
        return;
    }
    if (offset == DOORBELL_SEND) {
        note_send(card, word0, word1);
    } else if (offset == DOORBELL_RECEIVE) {
        note_receive(card, word0, word1);
    } else if (offset == DOORBELL_CQ) {
        note_cq(card, word0, word1);
    } else if (offset == DOORBELL_EQ) {
        note_eq(card, word0, word1);
    }
}

void ih_fact_doorbell_size(IhCard *card, uint32_t uar, unsigned size)
{
    if (uar < IH_RESERVED_UARS) {
        ih_fact(card, "write [command doorbell]", "%u bytes", size);
    } else if (ih_uar_is_privileged(uar)) {
        ih_fact(card, "write [doorbell]", "%u bytes on page %u", size, uar);
    }
}
