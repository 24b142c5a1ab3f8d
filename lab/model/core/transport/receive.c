/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding the QP that a packet is for. */
#include "../agent/agent.h"
#include "../base/base.h"
#include "../events/events.h"
#include "../ports/ports.h"
#include "../queues/queues.h"
#include "transport.h"

/* False if the packet asks for a migration that cannot be made. */
static bool follow_migration(IhCard *card, IhPort *port, IhQp *qp,
                             const IhPacket *packet)
{
    const IhPath *alternate = &qp->attr.alternate;

    if (qp->attr.migration == IH_MIGRATION_REARM && !packet->migrated) {
        ih_qp_set_migration(qp, IH_MIGRATION_ARMED);
    } else if (qp->attr.migration == IH_MIGRATION_ARMED && packet->migrated) {
        if (alternate->port != port->number ||
            alternate->dlid != packet->slid) {
            ih_object_event(card, IH_EVENT_MIGRATION_FAILED, qp->number);
            return false;
        }
        ih_qp_migrate(card, qp);
    }
    return true;
}

static void receive_connected(IhCard *card, IhPort *port, IhQp *qp,
                              const IhPacket *packet)
{
    if (packet->service != qp->attr.service || !ih_qp_receives(qp) ||
        !follow_migration(card, port, qp, packet) ||
        qp->attr.path.port != port->number) {
        return;
    }
    if (!ih_pkeys_match(port->pkeys[qp->attr.path.pkey_index], packet->pkey)) {
        ih_bad_key(card, port, IH_P_KEY, packet);
        return;
    }
    if (qp->state == IH_QP_RTR && !qp->established) {
        qp->established = true;
        ih_object_event(card, IH_EVENT_ESTABLISHED, qp->number);
    }
    if (ih_packet_traits(packet) & IH_IS_RESPONSE) {
        ih_requester_receive(card, qp, packet);
    } else {
        ih_responder_receive(card, qp, packet);
    }
}

void ih_transport_receive(IhCard *card, IhPort *port, const IhPacket *packet)
{
    uint32_t number = packet->dest_qp;
    IhQp *qp;

    if (ih_lid_is_multicast(packet->dlid)) {
        ih_multicast_receive(card, port, packet);
        return;
    }
    if (number <= 1) {
        number = card->hca.special_qpn[number] + port->number - 1;
    }
    qp = ih_qp_find(card, number);
    if (!qp || (packet->dest_qp <= 1) != (qp->attr.service == IH_MLX)) {
        port->counters[IH_VL15_DROPPED] += packet->dest_qp == 0;
    } else if (ih_qp_is_connected(qp)) {
        receive_connected(card, port, qp, packet);
    } else {
        ih_datagram_receive(card, port, qp, packet);
    }
}
