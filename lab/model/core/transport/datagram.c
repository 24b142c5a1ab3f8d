/* SPDX-License-Identifier: GPL-2.0-or-later */
/* UD, and the special QPs, whose packets software builds itself. */
#include "../agent/agent.h"
#include "../base/base.h"
#include "../facts/facts.h"
#include "../ports/ports.h"
#include "../queues/queues.h"
#include "../wire/checksum.h"
#include "transport.h"

static IhSyndrome send_ud(IhCard *card, IhQp *qp, const IhWqe *wqe)
{
    IhPort *port = ih_port(card, qp->attr.path.port);
    uint32_t psn = qp->requester.unsent_psn;
    uint8_t payload[IH_MAX_MTU];
    IhPacket packet = {
        .service = IH_UD,
        .operation = IH_SEND_ONLY + ih_wqe_has_immediate(&wqe->ref),
        .solicited = wqe->solicited,
        .migrated = true,
        .pkey = port->pkeys[qp->attr.path.pkey_index],
        .dest_qp = wqe->dest_qp,
        .psn = psn,
        .qkey = wqe->qkey,
        .source_qp = qp->number,
        .immediate = wqe->immediate,
        .payload = payload,
        .length = wqe->length,
    };

    if (!ih_qp_gather(card, qp, wqe, 0, payload, wqe->length)) {
        return IH_LOCAL_PROTECTION_ERROR;
    }
    if (card->hca.checksums && get_bit(wqe->raw + 8, 4)) {
        ih_checksum_fill_ip(payload, wqe->length);
    }
    if (card->hca.checksums && get_bit(wqe->raw + 8, 5)) {
        ih_checksum_fill_l4(payload, wqe->length, card->hca.send_pseudo_header);
    }
    ih_link_address(port, &wqe->path, &packet);
    ih_link_send(card, port, &packet);
    ih_requester_restart(qp, ih_psn_add(psn, 1));
    return IH_SUCCESS;
}

static const char *find_mlx_flaw(const IhWqe *wqe, const IhPacket *packet,
                                 int special_number)
{
    bool management = special_number == 0;

    if (packet->service != IH_UD ||
        packet->source_qp != (uint32_t)special_number) {
        return "it is not a datagram from this QP";
    }
    if (get_bits(wqe->raw + 0x0c, 31, 16) != packet->dlid) {
        return "the WQE and the header have different LIDs";
    }
    if (get_bit(wqe->raw + 8, 17) != management ||
        (packet->vl == IH_MANAGEMENT_VL) != management) {
        return "VL15 is for QP0, and QP0 for VL15";
    }
    return NULL;
}

static IhSyndrome send_mlx(IhCard *card, IhQp *qp, const IhWqe *wqe)
{
    IhPort *port = ih_port(card, qp->attr.path.port);
    const char *flaw = "its headers and lengths do not agree";
    uint8_t frame[IH_MAX_FRAME];
    IhPacket packet;

    if (!ih_qp_gather(card, qp, wqe, 0, frame, wqe->length)) {
        return IH_LOCAL_PROTECTION_ERROR;
    }
    if (ih_packet_decode(&packet, frame, wqe->length)) {
        flaw = find_mlx_flaw(wqe, &packet,
                             ih_qp_special_number(card, qp->number));
    }
    if (flaw) {
        ih_breach(card, qp->attr.uar, "mlx-packet", "QP %#x: %s", qp->number,
                  flaw);
        return IH_LOCAL_OPERATION_ERROR;
    }
    ih_fact_mlx_packet(card, qp, &packet);
    if (!get_bit(wqe->raw + 8, 16)) {
        packet.slid = port->lid | (packet.slid & ih_path_bits_mask(port));
    }
    ih_link_send(card, port, &packet);
    return IH_SUCCESS;
}

bool ih_datagram_step(IhCard *card, IhQp *qp)
{
    IhWqe *wqe = qp->state == IH_QP_RTS ? ih_sq_start_next(card, qp) : NULL;
    IhSyndrome syndrome;

    if (!wqe) {
        return false;
    }
    syndrome = wqe->syndrome;
    if (!syndrome && wqe->ref.opcode != IH_WQE_NOP) {
        syndrome = qp->attr.service == IH_UD ? send_ud(card, qp, wqe)
                                             : send_mlx(card, qp, wqe);
    }
    if (syndrome) {
        ih_sq_fail_oldest(card, qp, syndrome);
    } else {
        ih_sq_complete_oldest(card, qp);
    }
    return true;
}

/* Returns the index of the packet's P_Key, or -1 if a key is wrong. */
static int check_keys(IhCard *card, IhPort *port, const IhQp *qp,
                      const IhPacket *packet)
{
    int index = qp->attr.path.pkey_index;
    uint32_t qkey = qp->attr.qkey;

    if (packet->dest_qp == 0) {
        return 0;
    }
    if (packet->dest_qp == 1) {
        index = ih_pkey_find(port, packet->pkey); /* of any partition */
        qkey = GSI_QKEY;
    }
    if (index < 0 || !ih_pkeys_match(port->pkeys[index], packet->pkey)) {
        ih_bad_key(card, port, IH_P_KEY, packet);
        return -1;
    }
    if (packet->qkey != qkey) {
        ih_explain(card, "wrong-q-key",
                   "QP %#x has Q_Key %#x, and dropped a datagram with %#x",
                   qp->number, qkey, packet->qkey);
        ih_bad_key(card, port, IH_Q_KEY, packet);
        return -1;
    }
    return index;
}

static void deliver(IhCard *card, IhPort *port, IhQp *qp,
                    const IhPacket *packet, int pkey_index)
{
    IhCompletion completion = {
        .opcode = IH_UD << 5 | packet->operation,
        .solicited = packet->solicited,
        .immediate = packet->immediate,
        .byte_count = IH_GRH_SIZE + packet->length,
        .source_qp = packet->source_qp,
        .sl = packet->sl,
        .slid = packet->slid,
        .has_grh = packet->has_grh,
    };
    IhSyndrome syndrome = ih_wqe_scatter(card, qp->rq.current, IH_GRH_SIZE,
                                         packet->payload, packet->length);

    if (!syndrome && packet->has_grh) {
        syndrome = ih_wqe_scatter(card, qp->rq.current, 0, packet->grh,
                                  IH_GRH_SIZE);
    }
    if (syndrome) {
        ih_rq_fail(card, qp, syndrome);
        return;
    }
    if (packet->dlid < IH_FIRST_MULTICAST_LID) {
        completion.path_bits = packet->dlid & ih_path_bits_mask(port);
    }
    if (card->hca.checksums && qp->attr.service == IH_UD) {
        completion.ip_ok = ih_checksum_verify(packet->payload, packet->length,
                                              card->hca.receive_pseudo_header,
                                              &completion.checksum);
    }
    if (packet->dest_qp == 1) {
        completion.opcode = IH_UD << 5 | IH_SEND_ONLY_IMMEDIATE;
        completion.immediate = pkey_index << 16;
    }
    ih_rq_complete(card, qp, &completion);
}

void ih_datagram_receive(IhCard *card, IhPort *port, IhQp *qp,
                         const IhPacket *packet)
{
    bool smp = packet->dest_qp == 0;
    int pkey_index;

    if (packet->service != IH_UD || !ih_qp_receives(qp) ||
        qp->attr.path.port != port->number ||
        (qp->attr.service == IH_MLX && packet->length != IH_MAD_SIZE)) {
        port->counters[IH_VL15_DROPPED] += smp;
        return;
    }
    pkey_index = check_keys(card, port, qp, packet);
    if (pkey_index < 0) {
        return;
    }
    if (!ih_rq_current(card, qp)) {
        ih_diag_count(card, IH_DIAG_UD_DROPS);
        ih_explain(card, "no-receive",
                   "QP %#x had no receive posted, and dropped a datagram",
                   qp->number);
        port->counters[IH_VL15_DROPPED] += smp;
        return;
    }
    if (smp) {
        ih_mad_note_arrival(port, packet->payload);
    }
    deliver(card, port, qp, packet, pkey_index);
}
