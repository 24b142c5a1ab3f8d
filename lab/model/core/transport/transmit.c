/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the services, and the two halves of a connected QP, have in common. */
#include "../base/base.h"
#include "../ports/ports.h"
#include "../queues/queues.h"
#include "../time/time.h"
#include "transport.h"

void ih_qp_pace_gather(IhCard *card, const IhQp *qp, size_t len)
{
    if (ih_is_paced(card) && len) {
        ih_pace_gather(card, ih_port(card, qp->attr.path.port), len);
    }
}

bool ih_qp_gather(IhCard *card, const IhQp *qp, const IhWqe *wqe,
                  uint64_t offset, uint8_t *buf, size_t len)
{
    /* Inline data has crossed the bus with its WQE. */
    if (wqe->segment_count != 1 || !wqe->segments[0].inline_data) {
        ih_qp_pace_gather(card, qp, len);
    }
    return ih_wqe_gather(card, wqe, offset, buf, len);
}

void ih_qp_transmit(IhCard *card, IhQp *qp, IhPacket *packet)
{
    const IhPath *path = &qp->attr.path;
    IhPort *port = ih_port(card, path->port);

    ih_link_address(port, path, packet);
    packet->service = qp->attr.service;
    packet->migrated = qp->attr.migration == IH_MIGRATION_MIGRATED;
    packet->pkey = port->pkeys[path->pkey_index];
    packet->dest_qp = qp->attr.remote_qpn;
    ih_link_send(card, port, packet);
}

uint64_t ih_atomic_load(const IhCard *card, const uint8_t *p)
{
    return card->hca.big_endian_host ? get64(p) : GUINT64_SWAP_LE_BE(get64(p));
}

void ih_atomic_store(const IhCard *card, uint8_t *p, uint64_t value)
{
    put64(p, card->hca.big_endian_host ? value : GUINT64_SWAP_LE_BE(value));
}
