/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shared receive queues. */
#include "../base/base.h"
#include "../events/events.h"
#include "../facts/facts.h"
#include "../memory/memory.h"
#include "queues.h"

#define STATE_ERROR 1
#define STATE_SOFTWARE 0xf

void ih_srq_doorbell(IhCard *card, uint32_t uar, uint32_t number, uint32_t addr,
                     uint32_t count)
{
    IhSrq *srq = ih_lookup(card->srqs, number);

    if (!srq || srq->uar != uar) {
        ih_drop_doorbell(card, uar,
                         srq ? "doorbell-wrong-page" : "doorbell-no-queue",
                         "SRQ %#x on page %u", number, uar);
        return;
    }
    ih_chain_ring(card, uar, &srq->chain, (IhWqeRef) { .addr = addr }, count);
    srq->posted += count;
}

static uint16_t available(IhCard *card, IhSrq *srq)
{
    uint64_t record;

    if (ih_mem_free(card) && ih_record_read(card, srq->uar, srq->record,
                                            IH_RECORD_SRQ, srq->number,
                                            &record)) {
        srq->posted = record >> 32;
        if ((uint16_t)(srq->posted - srq->taken) >= srq->slots) {
            ih_breach(card, srq->uar, "queue-overrun",
                      "SRQ %#x has no spare among its %u slots", srq->number,
                      srq->slots);
            srq->posted = srq->taken;
        }
    }
    return srq->posted - srq->taken;
}

void ih_srq_fail(IhCard *card, IhSrq *srq)
{
    srq->failed = true;
    ih_object_event(card, IH_EVENT_SRQ_ERROR, srq->number);
}

IhWqe *ih_srq_take(IhCard *card, IhSrq *srq)
{
    const IhWqeRef *announced = ih_chain_peek(&srq->chain);
    IhWqeRef ref = {
        .addr = announced ? announced->addr : srq->next_addr,
        .units = srq->units,
    };
    IhWqe *wqe;

    if (srq->failed ||
        !(ih_mem_free(card) ? available(card, srq) : announced != NULL)) {
        return NULL;
    }
    wqe = ih_wqe_fetch(card, &srq->buffer, ref);
    if (!wqe) {
        ih_breach(card, srq->uar, "wqe-unreachable", "SRQ %#x, at %#x",
                  srq->number, ref.addr);
        ih_srq_fail(card, srq);
        return NULL;
    }
    srq->next_addr = ih_wqe_link(wqe->raw).addr;
    if (announced) {
        ih_chain_advance(&srq->chain, ih_wqe_link(wqe->raw));
    }
    srq->taken++;
    if ((uint16_t)(srq->posted - srq->taken) < srq->limit) {
        srq->limit = 0;
        ih_object_event(card, IH_EVENT_SRQ_LIMIT, srq->number);
    }
    ih_wqe_parse_receive(card, srq->uar, wqe, true);
    ih_fact_receive(card, srq->uar, "SRQ", wqe);
    return wqe;
}

static const char *decode_tavor(IhSrq *srq, const uint8_t *in)
{
    memcpy(srq->context, in, 0x20);
    srq->buffer = (IhWqeBuffer) {
        .addr_high = get32(in),
        .pd = get_bits(in + 0x08, 23, 0),
        .key = get32(in + 0x0c),
    };
    srq->units = get_bits(in + 0x04, 5, 0);
    srq->uar = get_bits(in + 0x10, 23, 0);
    srq->limit = get16(in + 0x14);
    return srq->units ? NULL : "the WQE size is zero";
}

static const char *decode_mem_free(IhSrq *srq, const uint8_t *in)
{
    unsigned log_units = get_bits(in + 0x0c, 31, 29);

    memcpy(srq->context, in, sizeof(srq->context));
    srq->buffer = (IhWqeBuffer) {
        .addr_high = get32(in + 0x10),
        .pd = get_bits(in + 0x18, 23, 0),
        .key = get32(in + 0x04),
    };
    srq->slots = BIT(get_bits(in, 27, 24));
    srq->record = get32(in + 0x08);
    srq->units = MIN(BIT(log_units), IH_WQE_MAX_UNITS);
    srq->uar = get_bits(in + 0x0c, 23, 0);
    srq->next_addr = get32(in + 0x14) & IH_WQE_ADDRESS_MASK;
    srq->limit = get16(in + 0x1c);
    if (get_bits(in, 23, 0) != srq->number) {
        return "the context has another SRQ number";
    }
    return log_units < 2 ? "the stride is below 64 bytes" : NULL;
}

IhStatus ih_cmd_sw2hw_srq(IhCard *card, IhCommand *cmd)
{
    IhStatus status = ih_table_check_index(card, IH_TABLE_SRQC, cmd->in_mod);
    IhSrq srq = { .number = cmd->in_mod, .serial = ++card->serial };
    const char *flaw;

    if (status) {
        return status;
    }
    if (ih_lookup(card->srqs, srq.number)) {
        return ih_reject(card, IH_BAD_RES_STATE, "srq-ownership",
                         "the card owns the SRQ already");
    }
    flaw = ih_mem_free(card) ? decode_mem_free(&srq, cmd->in)
                             : decode_tavor(&srq, cmd->in);
    if (!flaw && !ih_uar_is_valid(card, srq.uar)) {
        flaw = "the UAR page is reserved or out of range";
    }
    if (flaw) {
        return ih_reject(card, IH_BAD_PARAM, "srq-context", "%s", flaw);
    }
    if (!ih_record_hold(card, srq.uar, srq.record)) {
        return IH_BAD_PARAM;
    }
    if (!ih_context_claim(card, IH_TABLE_SRQC, srq.number)) {
        ih_record_release(card, srq.uar, srq.record);
        return IH_BAD_PARAM;
    }
    ih_mr_hold(card, srq.uar, srq.buffer.key);
    g_hash_table_insert(card->srqs, GUINT_TO_POINTER(srq.number),
                        g_memdup2(&srq, sizeof(srq)));
    return IH_OK;
}

static IhStatus find_for_command(IhCard *card, const IhCommand *cmd,
                                 IhSrq **srq)
{
    IhStatus status = ih_table_check_index(card, IH_TABLE_SRQC, cmd->in_mod);

    *srq = ih_lookup(card->srqs, cmd->in_mod);
    if (!status && !*srq) {
        return ih_reject(card, IH_BAD_RES_STATE, "srq-ownership",
                         "the card does not own the SRQ");
    }
    return status;
}

static void encode(const IhCard *card, const IhSrq *srq, unsigned state,
                   uint8_t *out)
{
    uint32_t counts = (uint32_t)srq->limit << 16 |
                      (uint16_t)(srq->posted - srq->taken);

    memcpy(out, srq->context, sizeof(srq->context));
    if (ih_mem_free(card)) {
        put_bits(out, 31, 28, state);
        put32(out + 0x1c, counts);
        put32(out + 0x20, srq->taken);
    } else {
        put32(out + 0x04, srq->next_addr | srq->units);
        put_bits(out + 0x08, 31, 28, state);
        put32(out + 0x14, counts);
    }
}

IhStatus ih_cmd_query_srq(IhCard *card, IhCommand *cmd)
{
    IhSrq *srq;
    IhStatus status = find_for_command(card, cmd, &srq);

    if (!status) {
        available(card, srq);
        encode(card, srq, srq->failed ? STATE_ERROR : 0, cmd->out);
    }
    return status;
}

IhStatus ih_cmd_arm_srq(IhCard *card, IhCommand *cmd)
{
    IhSrq *srq;
    IhStatus status = find_for_command(card, cmd, &srq);

    if (!status) {
        srq->limit = cmd->in_param;
    }
    return status;
}

static void drop(IhCard *card, IhSrq *srq)
{
    ih_chain_clear(&srq->chain);
    ih_mr_release(card, srq->uar, srq->buffer.key);
    ih_record_release(card, srq->uar, srq->record);
    ih_context_release(card, IH_TABLE_SRQC, srq->number);
    g_hash_table_remove(card->srqs, GUINT_TO_POINTER(srq->number));
    g_free(srq);
}

IhStatus ih_cmd_hw2sw_srq(IhCard *card, IhCommand *cmd)
{
    IhSrq *srq;
    IhStatus status = find_for_command(card, cmd, &srq);

    if (status) {
        return status;
    }
    if (srq->qps) {
        return ih_reject(card, IH_RESOURCE_BUSY, "srq-in-use",
                         "%u QPs use the SRQ", srq->qps);
    }
    encode(card, srq, STATE_SOFTWARE, cmd->out);
    drop(card, srq);
    return IH_OK;
}

void ih_srq_drop_all(IhCard *card)
{
    g_autoptr(GList) all = g_hash_table_get_values(card->srqs);

    for (GList *link = all; link; link = link->next) {
        drop(card, link->data);
    }
}
