/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A QP's send and receive queues, from doorbell to completion. */
#include "../base/base.h"
#include "../events/events.h"
#include "../facts/facts.h"
#include "../memory/memory.h"
#include "queues.h"

#define TAVOR_MAX_RECEIVE_COUNT 256

static IhQp *find_for_doorbell(IhCard *card, uint32_t uar, uint32_t number)
{
    IhQp *qp = ih_qp_find(card, number);

    if (!qp || qp->attr.uar != uar) {
        ih_drop_doorbell(card, uar,
                         qp ? "doorbell-wrong-page" : "doorbell-no-queue",
                         "QP %#x on page %u", number, uar);
        return NULL;
    }
    return qp;
}

/* Checks a mem-free doorbell against the queue and its record. */
static bool continues_queue(IhCard *card, IhQp *qp, uint16_t counter,
                            unsigned count)
{
    IhSendQueue *sq = &qp->sq;
    uint32_t uar = qp->attr.uar;
    uint16_t end = counter + count, rung = sq->announced - sq->unrung;
    uint64_t record;

    if (!count || counter != rung) {
        ih_drop_doorbell(card, uar, "doorbell-counter",
                         "QP %#x: %u WQEs from %u, when %u came before",
                         qp->number, count, counter, rung);
        return false;
    }
    if (count > sq->unrung &&
        (uint16_t)(end - sq->fetched) + sq->started.length >
            qp->attr.sq.slots) {
        ih_drop_doorbell(card, uar, "queue-overrun", "QP %#x has %u send slots",
                         qp->number, qp->attr.sq.slots);
        return false;
    }
    if (ih_record_read(card, uar, qp->attr.sq.record, IH_RECORD_SEND,
                       qp->number, &record) &&
        (uint16_t)((record >> 32) - end) > qp->attr.sq.slots) {
        ih_breach(card, uar, "record-behind-doorbell",
                  "QP %#x: the record has %u and the doorbell %u", qp->number,
                  (uint16_t)(record >> 32), end);
    }
    return true;
}

void ih_send_doorbell(IhCard *card, uint32_t uar, uint32_t word0,
                      uint32_t word1)
{
    IhQp *qp = find_for_doorbell(card, uar, bits(word1, 31, 8));
    IhDoorbell doorbell = {
        .next.addr = word0 & IH_WQE_ADDRESS_MASK,
        .next.fence = bits(word0, 5, 5),
        .next.opcode = bits(word0, 4, 0),
        .next.units = bits(word1, 5, 0),
        .next.own_doorbell = true,
        .count = ih_mem_free(card) ? bits(word0, 31, 24) : IH_CHAIN_UNCOUNTED,
    };

    if (!qp) {
        return;
    }
    if (qp->state < IH_QP_RTS) {
        ih_drop_doorbell(card, uar, "doorbell-qp-state",
                         "QP %#x cannot send yet", qp->number);
        return;
    }
    if (ih_mem_free(card) &&
        !continues_queue(card, qp, bits(word0, 23, 8), doorbell.count)) {
        return;
    }
    if (ih_sq_reconcile(card, qp, &doorbell)) {
        if (ih_mem_free(card)) {
            doorbell.next.addr =
                ih_slot_address(&qp->attr.sq, qp->sq.announced);
            qp->sq.announced += doorbell.count;
        }
        ih_chain_push(card, uar, &qp->sq.chain, doorbell);
    }
    ih_qp_schedule(card, qp);
}

void ih_receive_doorbell(IhCard *card, uint32_t uar, uint32_t word0,
                         uint32_t word1)
{
    uint32_t number = bits(word1, 31, 8);
    uint32_t count = bits(word1, 7, 0) ?: TAVOR_MAX_RECEIVE_COUNT;
    IhWqeRef first = {
        .addr = word0 & IH_WQE_ADDRESS_MASK,
        .units = bits(word0, 5, 0),
    };
    IhQp *qp;

    if (!first.units) {
        ih_srq_doorbell(card, uar, number, first.addr, count);
        return;
    }
    qp = find_for_doorbell(card, uar, number);
    if (!qp) {
        return;
    }
    if (qp->srq) {
        ih_drop_doorbell(card, uar, "doorbell-no-queue", "QP %#x uses an SRQ",
                         number);
        return;
    }
    ih_chain_ring(card, uar, &qp->rq.chain, first, count);
    if (qp->state == IH_QP_ERROR) {
        ih_qp_schedule(card, qp);
    }
}

static IhWqe *fetch(IhCard *card, IhQp *qp, IhWqeRef ref)
{
    IhWqe *wqe = ih_wqe_fetch(card, &qp->attr.buffer, ref);

    if (!wqe) {
        ih_breach(card, qp->attr.uar, "wqe-unreachable", "QP %#x, at %#x",
                  qp->number, ref.addr);
        ih_qp_fail(card, qp, IH_EVENT_QP_FATAL);
    }
    return wqe;
}

IhWqe *ih_sq_start_next(IhCard *card, IhQp *qp)
{
    IhSendQueue *sq = &qp->sq;
    const IhWqeRef *next = ih_chain_peek(&sq->chain);
    IhWqeRef ref;
    IhWqe *wqe;

    if (!next || !ih_qp_has_wqe(card, qp, next)) {
        return NULL;
    }
    ref = *next;
    if (ih_mem_free(card)) {
        ref.addr = ih_slot_address(&qp->attr.sq, sq->fetched);
        if (next->addr != ref.addr) {
            ih_breach(card, qp->attr.uar, "wqe-link",
                      "QP %#x: a link leads to %#x, not %#x", qp->number,
                      next->addr, ref.addr);
        }
    } else if (ref.own_doorbell && sq->last_fetched.units &&
               !sq->last_fetched.own_doorbell &&
               sq->last_fetched.addr == ref.addr) {
        ih_breach(card, qp->attr.uar, "wqe-link",
                  "QP %#x: the WQE at %#x ran before its doorbell", qp->number,
                  ref.addr);
    }
    wqe = fetch(card, qp, ref);
    if (!wqe) {
        return NULL;
    }
    ih_chain_advance(&sq->chain, ih_wqe_link(wqe->raw));
    sq->fetched++;
    sq->last_fetched = ref;
    ih_wqe_parse_send(card, qp, wqe);
    g_queue_push_tail(&sq->started, wqe);
    ih_sq_look_ahead(card, qp);
    return wqe;
}

static void report(IhCard *card, IhQp *qp, IhCq *cq, const IhWqe *wqe,
                   IhCompletion *completion)
{
    completion->qpn = qp->number;
    completion->wqe = wqe->ref.addr | wqe->ref.units;
    if (!ih_cq_push(card, cq, completion)) {
        ih_qp_fail(card, qp, IH_EVENT_QP_FATAL);
    }
}

void ih_sq_complete_oldest(IhCard *card, IhQp *qp)
{
    IhWqe *wqe = g_queue_pop_head(&qp->sq.started);
    IhCompletion completion = {
        .is_send = true,
        .opcode = wqe->ref.opcode,
        .byte_count = ih_wqe_awaits_data(&wqe->ref) ? wqe->length : 0,
    };

    ih_sq_look_ahead(card, qp);
    if (wqe->signalled) {
        report(card, qp, qp->send_cq, wqe, &completion);
    }
    ih_wqe_free(wqe);
    ih_qp_check_drained(card, qp);
}

void ih_sq_fail_oldest(IhCard *card, IhQp *qp, IhSyndrome syndrome)
{
    qp->sq.failure = syndrome;
    if (qp->attr.service == IH_RC) {
        ih_qp_enter_error(card, qp);
    } else {
        qp->state = IH_QP_SQE;
        ih_qp_schedule(card, qp);
    }
}

unsigned ih_rq_posted(IhCard *card, IhQp *qp)
{
    uint64_t record;
    uint16_t posted;

    if (!ih_record_read(card, qp->attr.uar, qp->attr.rq.record,
                        IH_RECORD_RECEIVE, qp->number, &record)) {
        return 0;
    }
    posted = (record >> 32) - qp->rq.taken;
    if (posted > qp->attr.rq.slots) {
        ih_breach(card, qp->attr.uar, "queue-overrun",
                  "QP %#x has %u receives in %u slots", qp->number, posted,
                  qp->attr.rq.slots);
        return 0;
    }
    return posted;
}

static IhWqe *take_mem_free(IhCard *card, IhQp *qp)
{
    const IhQueueShape *shape = &qp->attr.rq;
    IhWqeRef ref = {
        .addr = ih_slot_address(shape, qp->rq.taken),
        .units = MIN(shape->stride / IH_WQE_UNIT, IH_WQE_MAX_UNITS),
    };
    IhWqe *wqe = ih_rq_posted(card, qp) ? fetch(card, qp, ref) : NULL;

    if (!wqe) {
        return NULL;
    }
    qp->rq.taken++;
    /* A real card prefetches along these links. */
    if (ih_wqe_link(wqe->raw).addr != ih_slot_address(shape, qp->rq.taken)) {
        ih_breach(card, qp->attr.uar, "wqe-link",
                  "QP %#x: the receive at %#x does not lead to the next slot",
                  qp->number, ref.addr);
    }
    ih_wqe_parse_receive(card, qp->attr.uar, wqe, true);
    ih_fact_receive(card, qp->attr.uar, "QP", wqe);
    return wqe;
}

static IhWqe *take_tavor(IhCard *card, IhQp *qp)
{
    const IhWqeRef *next = ih_chain_peek(&qp->rq.chain);
    IhWqe *wqe = next ? fetch(card, qp, *next) : NULL;
    IhWqeRef link;

    if (!wqe) {
        return NULL;
    }
    link = ih_wqe_link(wqe->raw);
    if (!link.own_doorbell) {
        ih_breach(card, qp->attr.uar, "wqe-link",
                  "QP %#x: the receive at %#x lacks its doorbell bit",
                  qp->number, wqe->ref.addr);
    }
    if (ih_chain_advance(&qp->rq.chain, link) && !link.units) {
        ih_breach(card, qp->attr.uar, "wqe-link",
                  "QP %#x: receives end at %#x, short of the doorbell's count",
                  qp->number, wqe->ref.addr);
        ih_chain_skip_doorbell(&qp->rq.chain);
    }
    ih_wqe_parse_receive(card, qp->attr.uar, wqe, false);
    ih_fact_receive(card, qp->attr.uar, "QP", wqe);
    return wqe;
}

IhWqe *ih_rq_current(IhCard *card, IhQp *qp)
{
    if (qp->rq.current) {
        return qp->rq.current;
    }
    if (qp->srq) {
        qp->rq.current = ih_srq_take(card, qp->srq);
        if (qp->srq->failed) {
            ih_qp_fail(card, qp, IH_EVENT_QP_FATAL);
        }
    } else {
        qp->rq.current = ih_mem_free(card) ? take_mem_free(card, qp)
                                           : take_tavor(card, qp);
    }
    return qp->rq.current;
}

void ih_rq_complete(IhCard *card, IhQp *qp, IhCompletion *completion)
{
    IhWqe *wqe = g_steal_pointer(&qp->rq.current);

    if (qp->attr.signal_all_receives || wqe->signalled) {
        report(card, qp, qp->receive_cq, wqe, completion);
    }
    ih_wqe_free(wqe);
}

void ih_rq_fail(IhCard *card, IhQp *qp, IhSyndrome syndrome)
{
    qp->rq.failure = syndrome;
    ih_qp_enter_error(card, qp);
}

void ih_work_queues_clear(IhQp *qp)
{
    ih_chain_clear(&qp->sq.chain);
    ih_chain_clear(&qp->rq.chain);
    g_queue_clear_full(&qp->sq.started, ih_wqe_free);
    g_clear_pointer(&qp->rq.current, ih_wqe_free);
}
