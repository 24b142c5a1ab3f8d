/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Sends that the card finds before their doorbell, with random timing only.
 *
 * It looks while it still holds the newest WQE that it knows: a Tavor at that
 * WQE's link, and a mem-free card at the doorbell record. It goes at most one
 * doorbell ahead, and that doorbell then brings only what is still missing.
 */
#include "../base/base.h"
#include "../memory/memory.h"
#include "queues.h"

static IhWqeRef link_of_last(IhCard *card, IhQp *qp)
{
    return ih_wqe_read_link(card, &qp->attr.buffer, qp->sq.last_fetched.addr);
}

static uint16_t recorded_only(IhCard *card, IhQp *qp)
{
    uint64_t record;
    uint16_t count;

    if (!ih_record_read(card, qp->attr.uar, qp->attr.sq.record, IH_RECORD_SEND,
                        qp->number, &record)) {
        return 0;
    }
    count = (record >> 32) - qp->sq.announced;
    return count + qp->sq.started.length <= qp->attr.sq.slots ? count : 0;
}

void ih_sq_look_ahead(IhCard *card, IhQp *qp)
{
    IhSendQueue *sq = &qp->sq;
    uint32_t count = IH_CHAIN_UNCOUNTED;
    IhWqeRef next;

    if (card->config.timing != IH_TIMING_RANDOM || qp->state != IH_QP_RTS ||
        sq->unrung || ih_chain_peek(&sq->chain)) {
        return;
    }
    /* The record first, since software writes it after the link. */
    if (ih_mem_free(card) && !(count = recorded_only(card, qp))) {
        return;
    }
    next = link_of_last(card, qp);
    /* A request that software refuses leaves a WQE linked to itself. */
    if (!next.units || next.addr == sq->last_fetched.addr) {
        return;
    }
    if (ih_mem_free(card)) {
        sq->announced += count;
    }
    sq->unrung = ih_mem_free(card) ? count : 1;
    sq->first_unrung = next.addr;
    card->stats.early_sends++;
    ih_chain_ring(card, qp->attr.uar, &sq->chain, next, count);
    ih_qp_schedule(card, qp);
}

static bool reconcile_mem_free(IhCard *card, IhQp *qp, IhDoorbell *doorbell)
{
    IhSendQueue *sq = &qp->sq;
    uint16_t found = MIN(doorbell->count, sq->unrung);

    sq->unrung -= found;
    doorbell->count -= found;
    if (doorbell->count) {
        doorbell->next = ih_wqe_read_link(
            card, &qp->attr.buffer,
            ih_slot_address(&qp->attr.sq, sq->announced - 1));
    }
    return doorbell->count;
}

static bool reconcile_tavor(IhCard *card, IhQp *qp, IhDoorbell *doorbell)
{
    IhSendQueue *sq = &qp->sq;

    sq->unrung = 0;
    if (doorbell->next.addr != sq->first_unrung) {
        return true;
    }
    if (ih_chain_peek(&sq->chain)) {
        return false;
    }
    /* The card may have come to the list's end before software had. */
    doorbell->next = link_of_last(card, qp);
    return doorbell->next.units && !doorbell->next.own_doorbell;
}

bool ih_sq_reconcile(IhCard *card, IhQp *qp, IhDoorbell *doorbell)
{
    if (!qp->sq.unrung) {
        return true;
    }
    return ih_mem_free(card) ? reconcile_mem_free(card, qp, doorbell)
                             : reconcile_tavor(card, qp, doorbell);
}
