/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sharing the link among QPs, their timers, and finding a packet's QP. */
#include "card.h"
#include "qp.h"

/* Steps before the guest and the far end get a turn, and before another QP. */
#define STEPS_PER_RUN 128
#define STEPS_PER_TURN 16

static void link_in(GQueue *queue, GList *link, IhQp *qp)
{
    if (!link->data) {
        link->data = qp;
        g_queue_push_tail_link(queue, link);
    }
}

static void link_out(GQueue *queue, GList *link)
{
    if (link->data) {
        g_queue_unlink(queue, link);
        link->data = NULL;
    }
}

void ih_qp_schedule(IhCard *card, IhQp *qp)
{
    if (!qp->ready_link.data) {
        link_in(&card->ready_qps, &qp->ready_link, qp);
        ih_wake_soon(card);
    }
}

void ih_qp_set_timer(IhCard *card, IhQp *qp, int64_t deadline)
{
    qp->deadline = deadline;
    if (deadline == IH_NEVER) {
        link_out(&card->timed_qps, &qp->timer_link);
        return;
    }
    link_in(&card->timed_qps, &qp->timer_link, qp);
    card->next_qp_timer = MIN(card->next_qp_timer, deadline);
    ih_wake(card, deadline);
}

void ih_qp_unschedule(IhCard *card, IhQp *qp)
{
    link_out(&card->ready_qps, &qp->ready_link);
    link_out(&card->timed_qps, &qp->timer_link);
}

static void run_timers(IhCard *card)
{
    int64_t now = ih_now(card);
    GList *next;

    card->next_qp_timer = IH_NEVER;
    for (GList *link = card->timed_qps.head; link; link = next) {
        IhQp *qp = link->data;

        next = link->next;
        if (qp->deadline > now) {
            card->next_qp_timer = MIN(card->next_qp_timer, qp->deadline);
            continue;
        }
        link_out(&card->timed_qps, link);
        if (ih_qp_sends(qp)) {
            ih_requester_timeout(card, qp);
        }
        ih_qp_schedule(card, qp);
    }
    ih_wake(card, card->next_qp_timer);
}

static bool step(IhCard *card, IhQp *qp)
{
    ih_qp_flush(card, qp);
    if (!ih_qp_is_connected(qp)) {
        return ih_datagram_step(card, qp);
    }
    return ih_responder_step(card, qp) | ih_requester_step(card, qp);
}

void ih_transport_run(IhCard *card)
{
    int budget = STEPS_PER_RUN;

    if (!card->dead && ih_due(card, card->next_qp_timer)) {
        run_timers(card);
    }
    while (card->ready_qps.head && !card->dead &&
           !card->host->cable_is_full(card->opaque)) {
        IhQp *qp = card->ready_qps.head->data;
        int steps = 1;

        if (budget <= 0) {
            ih_wake_soon(card);
            return;
        }
        link_out(&card->ready_qps, &qp->ready_link);
        while (step(card, qp)) {
            if (++steps > STEPS_PER_TURN) {
                link_in(&card->ready_qps, &qp->ready_link, qp);
                break;
            }
        }
        budget -= steps;
    }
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

uint64_t ih_atomic_load(const IhCard *card, const uint8_t *p)
{
    return card->hca.big_endian_host ? get64(p) : GUINT64_SWAP_LE_BE(get64(p));
}

void ih_atomic_store(const IhCard *card, uint8_t *p, uint64_t value)
{
    put64(p, card->hca.big_endian_host ? value : GUINT64_SWAP_LE_BE(value));
}
