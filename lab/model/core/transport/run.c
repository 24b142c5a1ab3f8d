/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sharing the link among QPs, and their timers. */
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

void ih_qps_run(IhCard *card)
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
