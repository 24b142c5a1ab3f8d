/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The sending half of RC and UC.
 *
 * Each started WQE owns a run of PSNs; a read owns one for each response. In
 * order:  unacked_psn <= transmit_psn <= unsent_psn <= next_psn.  A retry moves
 * transmit_psn back to unacked_psn, which lies in the oldest WQE.
 */
#include "../base/base.h"
#include "../queues/queues.h"
#include "transport.h"

/* Unacknowledged packets; it bounds what one lost packet costs. */
#define WINDOW 256
#define MAX_ACK_INTERVAL 32
#define ACK_TIMEOUT_UNIT INT64_C(4096)
/* The architecture's largest allowance, for a peer that may not be running. */
#define REMOTE_TIMEOUT_FACTOR 4

static int64_t rnr_delay(unsigned code)
{
    /* 0.01 ms, then 0.02, 0.03, 0.04, 0.06, 0.08...; code 0 comes last. */
    unsigned step = code ?: 32;

    if (step == 1) {
        return 10 * IH_MICROSECOND;
    }
    return (step % 2 ? 30 : 20) * IH_MICROSECOND << (step / 2 - 1);
}

static uint32_t past_unacked(const IhQp *qp, uint32_t psn)
{
    return ih_psn_since(psn, qp->requester.unacked_psn);
}

static void restart_timer(IhCard *card, IhQp *qp)
{
    int64_t timeout = ACK_TIMEOUT_UNIT << qp->attr.ack_timeout;

    if (qp->requester.rnr_waiting) {
        return;
    }
    if (card->cable == IH_CABLE_REMOTE) {
        timeout *= REMOTE_TIMEOUT_FACTOR;
    }
    ih_qp_set_timer(card, qp,
                    qp->attr.ack_timeout &&
                            past_unacked(qp, qp->requester.transmit_psn)
                        ? ih_now(card) + timeout
                        : IH_NEVER);
}

/* Skips WQEs that have nothing to send, but stops at one that has failed. */
static void transmit_from(IhQp *qp, GList *link)
{
    while (link && !((IhWqe *)link->data)->packets &&
           !((IhWqe *)link->data)->syndrome) {
        link = link->next;
    }
    qp->requester.transmitting = link;
}

static void go_back(IhQp *qp)
{
    qp->requester.transmit_psn = qp->requester.unacked_psn;
    transmit_from(qp, qp->sq.started.head);
}

static void retire(IhCard *card, IhQp *qp)
{
    IhRequester *requester = &qp->requester;
    IhWqe *wqe;

    while (ih_qp_sends(qp) && (wqe = g_queue_peek_head(&qp->sq.started))) {
        if (wqe->syndrome) {
            ih_sq_fail_oldest(card, qp, wqe->syndrome);
            return;
        }
        if (ih_psn_since(requester->unacked_psn, wqe->first_psn) <
            wqe->packets) {
            return;
        }
        requester->reads -= ih_wqe_awaits_data(&wqe->ref);
        ih_sq_complete_oldest(card, qp);
    }
}

static void advance(IhCard *card, IhQp *qp, uint32_t count)
{
    IhRequester *requester = &qp->requester;
    bool overtaken = count > past_unacked(qp, requester->transmit_psn);

    if (!count) {
        return;
    }
    requester->unacked_psn = ih_psn_add(requester->unacked_psn, count);
    requester->retries_used = requester->rnr_retries_used = 0;
    requester->rewound = false;
    retire(card, qp);
    if (overtaken) {
        go_back(qp);
    }
}

static bool may_start(IhQp *qp, const IhWqeRef *ref)
{
    uint32_t reads = qp->requester.reads;

    return ref && qp->state == IH_QP_RTS &&
           qp->sq.started.length < qp->attr.max_messages &&
           !(ref->fence && reads) &&
           !(ih_wqe_awaits_data(ref) && reads >= qp->attr.max_reads);
}

/* Decided once for each message, so that its retries agree. */
static void play_newer_card(IhCard *card, const IhQp *qp, IhWqe *wqe)
{
    if (qp->attr.service == IH_RC && wqe->ref.opcode == IH_WQE_SEND &&
        ih_fault_use(card, IH_FAULT_SEND_INVALIDATE)) {
        wqe->invalidates = true;
        wqe->rkey = card->faults[IH_FAULT_SEND_INVALIDATE].options.key;
    }
}

/* Likewise once for each message. */
static void misdirect_write(IhCard *card, IhQp *qp, IhWqe *wqe)
{
    IhWriteTarget last = qp->requester.last_write;

    if (wqe->ref.opcode != IH_WQE_WRITE &&
        wqe->ref.opcode != IH_WQE_WRITE_IMMEDIATE) {
        return;
    }
    qp->requester.last_write =
        (IhWriteTarget) { true, wqe->rkey, wqe->remote_addr };
    if (last.valid && ih_fault_use(card, IH_FAULT_OLD_KEY)) {
        wqe->rkey = last.rkey;
        wqe->remote_addr = last.addr;
    }
    if (ih_fault_use(card, IH_FAULT_STRAY)) {
        wqe->remote_addr += card->faults[IH_FAULT_STRAY].options.value;
    }
}

static bool start_next(IhCard *card, IhQp *qp)
{
    IhRequester *requester = &qp->requester;
    IhWqe *wqe;

    if (!may_start(qp, ih_chain_peek(&qp->sq.chain))) {
        return false;
    }
    wqe = ih_sq_start_next(card, qp);
    if (!wqe) {
        return false;
    }
    wqe->first_psn = requester->next_psn;
    if (!wqe->syndrome && wqe->ref.opcode != IH_WQE_NOP) {
        wqe->packets = ih_packets_for(wqe->length, qp->attr.mtu);
        play_newer_card(card, qp, wqe);
        misdirect_write(card, qp, wqe);
    }
    requester->next_psn = ih_psn_add(wqe->first_psn, wqe->packets);
    requester->reads += ih_wqe_awaits_data(&wqe->ref);
    requester->messages++;
    transmit_from(qp, qp->sq.started.tail);
    retire(card, qp);
    return true;
}

static IhOperation data_operation(const IhWqeRef *ref, bool first, bool last)
{
    bool send = ref->opcode == IH_WQE_SEND ||
                ref->opcode == IH_WQE_SEND_IMMEDIATE;
    IhOperation operation;

    if (last) {
        operation = (first ? IH_SEND_ONLY : IH_SEND_LAST) +
                    ih_wqe_has_immediate(ref);
    } else {
        operation = first ? IH_SEND_FIRST : IH_SEND_MIDDLE;
    }
    return send ? operation : operation + IH_WRITE_FIRST;
}

/* Returns how many PSNs the packet uses, or 0 if its data is out of reach. */
static uint32_t send_packet(IhCard *card, IhQp *qp, const IhWqe *wqe,
                            uint32_t index)
{
    uint64_t offset = (uint64_t)index * qp->attr.mtu;
    uint32_t ack_interval = MIN(qp->attr.ack_interval, MAX_ACK_INTERVAL);
    bool last = index + 1 == wqe->packets;
    uint8_t payload[IH_MAX_MTU];
    IhPacket packet = {
        .psn = qp->requester.transmit_psn,
        .va = wqe->remote_addr + offset,
        .rkey = wqe->rkey,
        .dma_length = wqe->length - offset,
        .swap_add = wqe->swap_add,
        .compare = wqe->compare,
        .immediate = wqe->immediate,
        .payload = payload,
    };

    if (ih_wqe_awaits_data(&wqe->ref)) {
        packet.operation =
            wqe->ref.opcode == IH_WQE_READ ? IH_READ_REQUEST :
            wqe->ref.opcode == IH_WQE_FETCH_ADD ? IH_FETCH_ADD :
            IH_COMPARE_SWAP;
        packet.ack_request = true;
        ih_qp_transmit(card, qp, &packet);
        return wqe->packets - index;
    }
    packet.operation = data_operation(&wqe->ref, !index, last);
    if (last && wqe->invalidates) {
        packet.operation = index ? IH_SEND_LAST_INVALIDATE
                                 : IH_SEND_ONLY_INVALIDATE;
    }
    packet.length = MIN(qp->attr.mtu, wqe->length - offset);
    packet.solicited = last && wqe->solicited &&
                       wqe->ref.opcode != IH_WQE_WRITE;
    packet.ack_request = qp->attr.service == IH_RC &&
                         (last || packet.psn % ack_interval == 0);
    if (!ih_qp_gather(card, qp, wqe, offset, payload, packet.length)) {
        return 0;
    }
    ih_qp_transmit(card, qp, &packet);
    return 1;
}

bool ih_requester_step(IhCard *card, IhQp *qp)
{
    IhRequester *requester = &qp->requester;
    uint32_t in_flight = past_unacked(qp, requester->transmit_psn);
    uint32_t index, used;
    IhWqe *wqe;

    if (!ih_qp_sends(qp) || requester->rnr_waiting || in_flight >= WINDOW) {
        return false;
    }
    if (!requester->transmitting) {
        return start_next(card, qp);
    }
    wqe = requester->transmitting->data;
    if (wqe->syndrome) {
        return false;
    }
    index = ih_psn_since(requester->transmit_psn, wqe->first_psn);
    used = send_packet(card, qp, wqe, index);
    if (!used) {
        wqe->syndrome = IH_LOCAL_PROTECTION_ERROR;
        retire(card, qp);
        return false;
    }
    requester->transmit_psn = ih_psn_add(requester->transmit_psn, used);
    if (in_flight + used > past_unacked(qp, requester->unsent_psn)) {
        requester->unsent_psn = requester->transmit_psn;
    }
    if (index + used == wqe->packets) {
        transmit_from(qp, requester->transmitting->next);
    }
    if (qp->attr.service == IH_UC) {
        advance(card, qp, used);
    } else if (!in_flight) {
        restart_timer(card, qp);
    }
    return true;
}

static void retry(IhCard *card, IhQp *qp)
{
    IhRequester *requester = &qp->requester;

    if (requester->retries_used < qp->attr.retries) {
        requester->retries_used++;
    } else if (qp->attr.migration == IH_MIGRATION_ARMED) {
        ih_qp_migrate(card, qp);
    } else {
        ih_sq_fail_oldest(card, qp, IH_RETRIES_EXCEEDED);
        return;
    }
    card->stats.retries++;
    requester->rewound = true;
    go_back(qp);
}

void ih_requester_timeout(IhCard *card, IhQp *qp)
{
    if (qp->requester.rnr_waiting) {
        qp->requester.rnr_waiting = false;
    } else if (past_unacked(qp, qp->requester.transmit_psn)) {
        retry(card, qp);
    }
}

static void wait_for_receiver(IhCard *card, IhQp *qp, unsigned timer_code)
{
    IhRequester *requester = &qp->requester;

    if (requester->rnr_waiting) {
        return;
    }
    if (qp->attr.rnr_retries != IH_RNR_FOREVER &&
        requester->rnr_retries_used++ >= qp->attr.rnr_retries) {
        ih_sq_fail_oldest(card, qp, IH_RNR_RETRIES_EXCEEDED);
        return;
    }
    requester->retries_used = 0;
    requester->rnr_waiting = true;
    go_back(qp);
    ih_qp_set_timer(card, qp, ih_now(card) + rnr_delay(timer_code));
}

/*
 * Takes every PSN before @end as acknowledged. That cannot stand for the data
 * of a read or atomic: passing one means that its response was lost.
 */
static bool acknowledge_before(IhCard *card, IhQp *qp, uint32_t end)
{
    uint32_t wanted = past_unacked(qp, end), count = wanted;

    for (GList *link = qp->sq.started.head; link && qp->requester.reads;
         link = link->next) {
        const IhWqe *wqe = link->data;

        if (ih_wqe_awaits_data(&wqe->ref)) {
            count = link->prev ? MIN(count, past_unacked(qp, wqe->first_psn))
                               : 0;
            break;
        }
    }
    advance(card, qp, count);
    if (count < wanted && ih_qp_sends(qp) && !qp->requester.rewound) {
        retry(card, qp);
    }
    return count == wanted && ih_qp_sends(qp);
}

static void receive_nak(IhCard *card, IhQp *qp, uint8_t syndrome)
{
    if ((syndrome & ~MASK(4, 0)) == IH_AETH_RNR) {
        wait_for_receiver(card, qp, bits(syndrome, 4, 0));
        return;
    }
    switch (syndrome) {
    case IH_AETH_SEQUENCE_ERROR:
        ih_diag_count(card, IH_DIAG_SEQUENCE_NAKS);
        retry(card, qp);
        break;
    case IH_AETH_INVALID_REQUEST:
        ih_sq_fail_oldest(card, qp, IH_REMOTE_INVALID_REQUEST);
        break;
    case IH_AETH_ACCESS_ERROR:
        ih_sq_fail_oldest(card, qp, IH_REMOTE_ACCESS_ERROR);
        break;
    case IH_AETH_OPERATION_ERROR:
        ih_sq_fail_oldest(card, qp, IH_REMOTE_OPERATION_ERROR);
        break;
    default:
        ih_sq_fail_oldest(card, qp, IH_BAD_RESPONSE);
    }
}

static IhSyndrome store_response(IhCard *card, IhQp *qp, const IhPacket *packet)
{
    const IhWqe *wqe = g_queue_peek_head(&qp->sq.started);
    uint64_t offset =
        (uint64_t)ih_psn_since(packet->psn, wqe->first_psn) * qp->attr.mtu;
    uint8_t original[IH_ATOMIC_SIZE];

    if (packet->operation == IH_ATOMIC_ACKNOWLEDGE) {
        ih_atomic_store(card, original, packet->original);
        return ih_wqe_is_atomic(&wqe->ref)
                   ? ih_wqe_scatter(card, wqe, 0, original, sizeof(original))
                   : IH_BAD_RESPONSE;
    }
    if (wqe->ref.opcode != IH_WQE_READ ||
        packet->length != MIN(qp->attr.mtu, wqe->length - offset)) {
        return IH_BAD_RESPONSE;
    }
    return ih_wqe_scatter(card, wqe, offset, packet->payload, packet->length);
}

void ih_requester_receive(IhCard *card, IhQp *qp, const IhPacket *packet)
{
    uint32_t unacked_before = qp->requester.unacked_psn;
    bool has_data = packet->operation != IH_ACKNOWLEDGE;

    if (!ih_qp_sends(qp) || past_unacked(qp, packet->psn) >=
                                past_unacked(qp, qp->requester.unsent_psn)) {
        return;
    }
    if (!has_data && packet->syndrome <= IH_AETH_ACK) {
        acknowledge_before(card, qp, ih_psn_add(packet->psn, 1));
    } else if (acknowledge_before(card, qp, packet->psn)) {
        IhSyndrome syndrome;

        if (!has_data) {
            receive_nak(card, qp, packet->syndrome);
        } else if ((syndrome = store_response(card, qp, packet))) {
            ih_sq_fail_oldest(card, qp, syndrome);
        } else {
            advance(card, qp, 1);
        }
    }
    if (qp->requester.unacked_psn != unacked_before) {
        restart_timer(card, qp);
    }
    if (qp->requester.transmitting || ih_chain_peek(&qp->sq.chain)) {
        ih_qp_schedule(card, qp);
    }
}
