/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Flushing work queues.
 *
 * A mem-free card writes one error entry for each WQE. On Tavor one entry
 * covers as many WQEs as software can reach through their links.
 */
#include "../base/base.h"
#include "../events/events.h"
#include "queues.h"

/* More WQEs than any queue holds: only links that loop can reach this. */
#define MAX_CHAIN_LENGTH 0x20000

typedef struct Flush {
    IhCard *card;
    IhQp *qp;
    bool is_send;
    IhSyndrome syndrome; /* for the next entry */

    /* Tavor: the entry that is still growing, and its last WQE's link. */
    bool open;
    IhWqeRef first, link;
    uint16_t doorbells;
} Flush;

static void write_entry(Flush *flush, uint32_t wqe, uint16_t doorbells)
{
    IhQp *qp = flush->qp;
    IhCompletion completion = {
        .qpn = qp->number,
        .is_send = flush->is_send,
        .wqe = wqe,
        .syndrome = flush->syndrome ?: IH_FLUSHED,
        .doorbell_count = doorbells,
    };

    flush->syndrome = IH_SUCCESS;
    if (!ih_cq_push(flush->card, flush->is_send ? qp->send_cq : qp->receive_cq,
                    &completion)) {
        ih_qp_fail(flush->card, qp, IH_EVENT_QP_FATAL);
    }
}

static void close_entry(Flush *flush)
{
    if (flush->open) {
        write_entry(flush, flush->first.addr | flush->first.units,
                    flush->doorbells);
        flush->open = false;
    }
}

static void cover(Flush *flush, IhWqeRef ref)
{
    bool reachable = flush->link.units && flush->link.own_doorbell &&
                     flush->link.addr == ref.addr &&
                     flush->doorbells < UINT16_MAX;

    if (flush->open && (!ref.own_doorbell || reachable)) {
        flush->doorbells += ref.own_doorbell;
    } else {
        close_entry(flush);
        flush->open = true;
        flush->first = ref;
        flush->doorbells = 0;
    }
    flush->link = ih_wqe_read_link(flush->card, &flush->qp->attr.buffer,
                                   ref.addr);
}

static void cover_chain(Flush *flush, IhChain *chain)
{
    const IhWqeRef *next;

    for (unsigned n = 0; (next = ih_chain_peek(chain)); n++) {
        if (n == MAX_CHAIN_LENGTH) {
            ih_breach(flush->card, flush->qp->attr.uar, "wqe-link",
                      "QP %#x: the links loop", flush->qp->number);
            ih_chain_clear(chain);
            break;
        }
        cover(flush, *next);
        if (ih_chain_advance(chain, flush->link) && !flush->link.units) {
            ih_chain_skip_doorbell(chain);
        }
    }
    close_entry(flush);
}

static void flush_sends(IhCard *card, IhQp *qp)
{
    IhSendQueue *sq = &qp->sq;
    Flush flush = {
        .card = card, .qp = qp, .is_send = true, .syndrome = sq->failure,
    };
    IhWqe *wqe;

    sq->failure = IH_SUCCESS;
    ih_requester_restart(qp, qp->requester.unsent_psn);
    while ((wqe = g_queue_pop_head(&sq->started))) {
        if (ih_mem_free(card)) {
            write_entry(&flush, wqe->ref.addr | wqe->ref.units, 0);
        } else {
            cover(&flush, wqe->ref);
        }
        ih_wqe_free(wqe);
    }
    if (!ih_mem_free(card)) {
        cover_chain(&flush, &sq->chain);
        sq->last_fetched = (IhWqeRef) { 0 };
        return;
    }
    ih_chain_clear(&sq->chain);
    while (sq->fetched != sq->announced) {
        write_entry(&flush, ih_slot_address(&qp->attr.sq, sq->fetched++), 0);
    }
}

static void flush_receive_slot(Flush *flush, uint32_t addr)
{
    const IhQueueShape *shape = &flush->qp->attr.rq;
    const IhCard *card = flush->card;

    if (ih_firmware_version(card) <= card->chip->bad_address_firmware &&
        addr == ih_slot_address(shape, shape->slots - 1)) {
        addr = shape->base - 1;
    }
    write_entry(flush, addr, 0);
}

static void flush_receives(IhCard *card, IhQp *qp)
{
    IhReceiveQueue *rq = &qp->rq;
    Flush flush = { .card = card, .qp = qp, .syndrome = rq->failure };
    const IhWqe *current = rq->current;

    if (qp->srq) {
        if (current) {
            write_entry(&flush, current->ref.addr | current->ref.units, 0);
        }
    } else if (ih_mem_free(card)) {
        if (current) {
            flush_receive_slot(&flush, current->ref.addr);
        }
        for (unsigned n = ih_rq_posted(card, qp); n; n--) {
            flush_receive_slot(&flush,
                               ih_slot_address(&qp->attr.rq, rq->taken++));
        }
        ih_qp_watch(card, qp); /* since a receive rings no doorbell */
    } else {
        if (current) {
            cover(&flush, current->ref);
        }
        cover_chain(&flush, &rq->chain);
    }
    rq->failure = IH_SUCCESS;
    g_clear_pointer(&rq->current, ih_wqe_free);
}

void ih_qp_flush(IhCard *card, IhQp *qp)
{
    /* An error entry counts doorbells, so it waits for one that is due. */
    if ((qp->state == IH_QP_SQE || qp->state == IH_QP_ERROR) &&
        (ih_mem_free(card) || !qp->sq.unrung)) {
        flush_sends(card, qp);
    }
    if (qp->state != IH_QP_ERROR) {
        return;
    }
    ih_responder_clear(qp);
    flush_receives(card, qp);
    if (qp->srq && !qp->last_wqe_reported) {
        qp->last_wqe_reported = true;
        ih_object_event(card, IH_EVENT_LAST_WQE, qp->number);
    }
}
