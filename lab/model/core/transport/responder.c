/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The receiving half of RC and UC.
 *
 * Responses leave in PSN order, so whatever follows a read waits in a queue
 * until the read's data has gone.
 */
#include "../base/base.h"
#include "../memory/memory.h"
#include "../queues/queues.h"
#include "transport.h"

#define HALF_PSN_SPACE 0x800000
/* Twice the deepest responder, with an acknowledgement between any two. */
#define MAX_RESPONSES 512

typedef struct Response {
    IhOperation operation; /* an acknowledgement, or IH_READ_FIRST */
    uint32_t psn, msn;
    uint8_t syndrome;
    bool duplicate;
    uint64_t original;

    IhAccess read;
    uint32_t remaining;
    bool started;

    /* A fatal NAK fails the receive WQE, or else raises an event. */
    bool fatal;
    IhSyndrome wqe_syndrome;
} Response;

static void transmit_ack(IhCard *card, IhQp *qp, const Response *response)
{
    IhPacket packet = {
        .operation = response->operation,
        .psn = response->psn,
        .msn = response->msn,
        .syndrome = response->syndrome,
        .original = response->original,
    };

    ih_qp_transmit(card, qp, &packet);
    ih_diag_count_response(card, response->syndrome);
    if (response->wqe_syndrome) {
        ih_rq_fail(card, qp, response->wqe_syndrome);
    } else if (response->fatal) {
        ih_qp_fail(card, qp, response->syndrome == IH_AETH_ACCESS_ERROR
                                 ? IH_EVENT_ACCESS_VIOLATION
                                 : IH_EVENT_INVALID_REQUEST);
    }
}

static bool is_plain_ack(const Response *response)
{
    return response && response->operation == IH_ACKNOWLEDGE &&
           response->syndrome == IH_AETH_ACK;
}

static void respond(IhCard *card, IhQp *qp, Response response)
{
    GQueue *queue = &qp->responder.responses;

    response.msn = qp->responder.msn;
    if (!queue->length && response.operation != IH_READ_FIRST) {
        transmit_ack(card, qp, &response);
        return;
    }
    if (is_plain_ack(&response) && is_plain_ack(g_queue_peek_tail(queue))) {
        g_free(g_queue_pop_tail(queue));
    }
    if (queue->length < MAX_RESPONSES || response.fatal) {
        g_queue_push_tail(queue, g_memdup2(&response, sizeof(response)));
        ih_qp_schedule(card, qp);
    }
}

static void acknowledge(IhCard *card, IhQp *qp, uint32_t psn, uint8_t syndrome)
{
    respond(card, qp, (Response) {
        .operation = IH_ACKNOWLEDGE, .psn = psn, .syndrome = syndrome,
    });
}

/* Gives up on the message. UC has nobody to tell, and survives if it can. */
static void refuse(IhCard *card, IhQp *qp, const IhPacket *packet,
                   uint8_t syndrome, IhSyndrome wqe_syndrome)
{
    qp->responder.message = 0;
    if (qp->attr.service == IH_RC) {
        qp->responder.doomed = true;
        respond(card, qp, (Response) {
            .operation = IH_ACKNOWLEDGE, .psn = packet->psn,
            .syndrome = syndrome, .fatal = true, .wqe_syndrome = wqe_syndrome,
        });
    } else if (wqe_syndrome) {
        ih_rq_fail(card, qp, wqe_syndrome);
    }
}

/* Returns true once the whole read has gone, or has failed. */
static bool transmit_read_data(IhCard *card, IhQp *qp, Response *response)
{
    bool last = response->remaining <= qp->attr.mtu;
    uint8_t payload[IH_MAX_MTU];
    IhPacket packet = {
        .operation = response->started ? (last ? IH_READ_LAST : IH_READ_MIDDLE)
                                       : (last ? IH_READ_ONLY : IH_READ_FIRST),
        .psn = response->psn,
        .msn = response->msn,
        .syndrome = IH_AETH_ACK,
        .payload = payload,
        .length = MIN(response->remaining, qp->attr.mtu),
    };

    if (packet.length &&
        !ih_mr_read(card, &response->read, payload, packet.length)) {
        response->operation = IH_ACKNOWLEDGE;
        response->syndrome = IH_AETH_ACCESS_ERROR;
        response->fatal = true;
        transmit_ack(card, qp, response);
        return true;
    }
    ih_qp_pace_gather(card, qp, packet.length);
    ih_qp_transmit(card, qp, &packet);
    response->started = true;
    response->psn = ih_psn_add(response->psn, 1);
    response->read.addr += packet.length;
    response->remaining -= packet.length;
    return last;
}

bool ih_responder_step(IhCard *card, IhQp *qp)
{
    Response *response = g_queue_peek_head(&qp->responder.responses);

    if (!response || !ih_qp_receives(qp)) {
        return false;
    }
    if (response->operation != IH_READ_FIRST) {
        transmit_ack(card, qp, response);
    } else if (!transmit_read_data(card, qp, response)) {
        return true;
    }
    g_free(g_queue_pop_head(&qp->responder.responses));
    return true;
}

static IhAccess remote_access(const IhQp *qp, const IhPacket *packet,
                              IhRight right)
{
    return (IhAccess) { packet->rkey, qp->attr.buffer.pd, right, packet->va };
}

static void accept_psns(IhQp *qp, uint32_t count, bool ends_message)
{
    IhResponder *responder = &qp->responder;

    responder->expected_psn = ih_psn_add(responder->expected_psn, count);
    if (ends_message) {
        responder->msn = ih_psn_add(responder->msn, 1);
        responder->message = 0;
    }
}

static bool has_room_for_read(IhQp *qp)
{
    unsigned used = 0;

    for (GList *link = qp->responder.responses.head; link; link = link->next) {
        const Response *response = link->data;

        used += response->operation != IH_ACKNOWLEDGE && !response->duplicate;
    }
    return used < qp->attr.responder_depth;
}

static void receive_read(IhCard *card, IhQp *qp, const IhPacket *packet,
                         bool duplicate)
{
    IhAccess access = remote_access(qp, packet, IH_REMOTE_READ);

    if (packet->dma_length > qp->attr.max_message ||
        (!duplicate && !has_room_for_read(qp))) {
        refuse(card, qp, packet, IH_AETH_INVALID_REQUEST, 0);
        return;
    }
    if (!qp->attr.allow_read ||
        (packet->dma_length &&
         !ih_mr_permits(card, &access, packet->dma_length))) {
        refuse(card, qp, packet, IH_AETH_ACCESS_ERROR, 0);
        return;
    }
    if (!duplicate) {
        accept_psns(qp, ih_packets_for(packet->dma_length, qp->attr.mtu), true);
    }
    respond(card, qp, (Response) {
        .operation = IH_READ_FIRST, .psn = packet->psn, .duplicate = duplicate,
        .read = access, .remaining = packet->dma_length,
    });
}

static void receive_atomic(IhCard *card, IhQp *qp, const IhPacket *packet)
{
    IhAccess access = remote_access(qp, packet, IH_REMOTE_ATOMIC);
    GQueue *results = &qp->responder.atomic_results;
    Response response = {
        .operation = IH_ATOMIC_ACKNOWLEDGE,
        .psn = packet->psn,
        .syndrome = IH_AETH_ACK,
    };
    uint8_t raw[IH_ATOMIC_SIZE];
    bool adds = packet->operation == IH_FETCH_ADD;

    if (packet->va % IH_ATOMIC_SIZE || !has_room_for_read(qp)) {
        refuse(card, qp, packet, IH_AETH_INVALID_REQUEST, 0);
        return;
    }
    if (!qp->attr.allow_atomic ||
        !ih_mr_read(card, &access, raw, sizeof(raw))) {
        refuse(card, qp, packet, IH_AETH_ACCESS_ERROR, 0);
        return;
    }
    response.original = ih_atomic_load(card, raw);
    if (adds || response.original == packet->compare) {
        ih_atomic_store(card, raw,
                        packet->swap_add + (adds ? response.original : 0));
        ih_mr_write(card, &access, raw, sizeof(raw));
    }
    g_queue_push_head(results, g_memdup2(&response, sizeof(response)));
    if (results->length > qp->attr.responder_depth) {
        g_free(g_queue_pop_tail(results));
    }
    accept_psns(qp, 1, true);
    respond(card, qp, response);
}

static bool claim_receive(IhCard *card, IhQp *qp, const IhPacket *packet)
{
    if (ih_rq_current(card, qp)) {
        return true;
    }
    if (qp->attr.service == IH_UC) {
        ih_diag_count(card, IH_DIAG_UC_DROPS);
        ih_explain(card, "no-receive",
                   "QP %#x had no receive posted, and dropped a message",
                   qp->number);
        qp->responder.message = 0;
    } else if (qp->state == IH_QP_ERROR) {
        acknowledge(card, qp, packet->psn, IH_AETH_OPERATION_ERROR);
    } else {
        card->stats.rnr_naks++;
        qp->responder.nak_sent = true;
        acknowledge(card, qp, packet->psn, IH_AETH_RNR | qp->attr.rnr_timer);
    }
    return false;
}

static bool store_send(IhCard *card, IhQp *qp, const IhPacket *packet)
{
    IhSyndrome syndrome =
        ih_wqe_scatter(card, qp->rq.current, qp->responder.received,
                       packet->payload, packet->length);

    if (syndrome) {
        refuse(card, qp, packet,
               syndrome == IH_LOCAL_LENGTH_ERROR ? IH_AETH_INVALID_REQUEST
                                                 : IH_AETH_OPERATION_ERROR,
               syndrome);
    }
    return !syndrome;
}

static bool store_write(IhCard *card, IhQp *qp, const IhPacket *packet,
                        unsigned traits)
{
    IhResponder *responder = &qp->responder;
    uint64_t total = responder->received + packet->length;

    if (traits & IH_STARTS) {
        responder->write = remote_access(qp, packet, IH_REMOTE_WRITE);
        responder->write_length = packet->dma_length;
        if (!qp->attr.allow_write ||
            (packet->dma_length &&
             !ih_mr_permits(card, &responder->write, packet->dma_length))) {
            refuse(card, qp, packet, IH_AETH_ACCESS_ERROR, 0);
            return false;
        }
    }
    if (traits & IH_ENDS ? total != responder->write_length
                         : total >= responder->write_length) {
        refuse(card, qp, packet, IH_AETH_INVALID_REQUEST, 0);
        return false;
    }
    if (packet->length && !ih_mr_write(card, &responder->write,
                                       packet->payload, packet->length)) {
        refuse(card, qp, packet, IH_AETH_ACCESS_ERROR, 0);
        return false;
    }
    responder->write.addr += packet->length;
    return true;
}

static void receive_data(IhCard *card, IhQp *qp, const IhPacket *packet,
                         unsigned traits)
{
    IhResponder *responder = &qp->responder;
    bool needs_wqe = traits & (IH_IS_SEND | IH_HAS_IMMEDIATE);

    if (needs_wqe && !claim_receive(card, qp, packet)) {
        return;
    }
    if (traits & IH_STARTS) {
        responder->received = 0;
    }
    if (traits & IH_IS_SEND ? !store_send(card, qp, packet)
                            : !store_write(card, qp, packet, traits)) {
        return;
    }
    responder->received += packet->length;
    responder->message = traits & (IH_IS_SEND | IH_IS_WRITE);
    accept_psns(qp, 1, traits & IH_ENDS);
    if (needs_wqe && traits & IH_ENDS) {
        ih_rq_complete(card, qp, &(IhCompletion) {
            .opcode = packet->service << 5 | packet->operation,
            .solicited = packet->solicited,
            .immediate = packet->immediate,
            .byte_count = responder->received,
        });
    }
    if (qp->attr.service != IH_RC) {
        return;
    }
    if (qp->state == IH_QP_ERROR) {
        ih_responder_clear(qp);
        acknowledge(card, qp, packet->psn, IH_AETH_OPERATION_ERROR);
    } else if (packet->ack_request) {
        acknowledge(card, qp, packet->psn, IH_AETH_ACK);
    }
}

/* The requester has gone back to @psn, and will ask again for what follows. */
static void forget_responses_from(IhQp *qp, uint32_t psn)
{
    GQueue *queue = &qp->responder.responses;
    const Response *last;

    while ((last = g_queue_peek_tail(queue)) &&
           ih_psn_since(last->psn, psn) < HALF_PSN_SPACE) {
        g_free(g_queue_pop_tail(queue));
    }
}

static void repeat_atomic(IhCard *card, IhQp *qp, uint32_t psn)
{
    for (GList *link = qp->responder.atomic_results.head; link;
         link = link->next) {
        Response response = *(Response *)link->data;

        if (response.psn == psn) {
            response.duplicate = true;
            respond(card, qp, response);
            return;
        }
    }
}

static void receive_duplicate(IhCard *card, IhQp *qp, const IhPacket *packet,
                              unsigned traits)
{
    card->stats.duplicates++;
    forget_responses_from(qp, packet->psn);
    if (packet->operation == IH_READ_REQUEST) {
        receive_read(card, qp, packet, true);
    } else if (traits & IH_HAS_ATOMIC) {
        repeat_atomic(card, qp, packet->psn);
    } else if (packet->ack_request) {
        acknowledge(card, qp, packet->psn, IH_AETH_ACK);
    }
}

/* False if the packet is not the one that comes next. */
static bool follow_sequence(IhCard *card, IhQp *qp, const IhPacket *packet,
                            unsigned traits)
{
    IhResponder *responder = &qp->responder;
    uint32_t ahead = ih_psn_since(packet->psn, responder->expected_psn);

    if (qp->attr.service == IH_UC) {
        /* A loss costs the rest of the message; the next starts afresh. */
        if (ahead || traits & IH_STARTS) {
            responder->message = 0;
        }
        responder->expected_psn = packet->psn;
        return true;
    }
    if (!ahead) {
        responder->nak_sent = false;
        return true;
    }
    if (ahead >= HALF_PSN_SPACE) {
        receive_duplicate(card, qp, packet, traits);
        return false;
    }
    ih_diag_count(card, IH_DIAG_OUT_OF_SEQUENCE);
    if (!responder->nak_sent) {
        card->stats.sequence_naks++;
        responder->nak_sent = true;
        acknowledge(card, qp, responder->expected_psn, IH_AETH_SEQUENCE_ERROR);
    }
    return false;
}

void ih_responder_receive(IhCard *card, IhQp *qp, const IhPacket *packet)
{
    unsigned traits = ih_packet_traits(packet);
    unsigned kind = traits & (IH_IS_SEND | IH_IS_WRITE);

    if (qp->responder.doomed || !follow_sequence(card, qp, packet, traits)) {
        return;
    }
    if (packet->operation > IH_FETCH_ADD ||
        qp->responder.message != (traits & IH_STARTS ? 0 : kind) ||
        packet->length > qp->attr.mtu ||
        (!(traits & IH_ENDS) && packet->length != qp->attr.mtu)) {
        refuse(card, qp, packet, IH_AETH_INVALID_REQUEST, 0);
    } else if (kind) {
        receive_data(card, qp, packet, traits);
    } else if (traits & IH_HAS_ATOMIC) {
        receive_atomic(card, qp, packet);
    } else {
        receive_read(card, qp, packet, false);
    }
}
