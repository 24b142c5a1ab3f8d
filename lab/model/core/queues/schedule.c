/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The lists of QPs that have work to do or a timer running. */
#include "../base/base.h"
#include "queues.h"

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

void ih_qp_stop_timer(IhCard *card, IhQp *qp)
{
    link_out(&card->timed_qps, &qp->timer_link);
}

IhQp *ih_qp_take_ready(IhCard *card)
{
    IhQp *qp = card->ready_qps.head->data;

    link_out(&card->ready_qps, &qp->ready_link);
    return qp;
}

void ih_qp_requeue(IhCard *card, IhQp *qp)
{
    link_in(&card->ready_qps, &qp->ready_link, qp);
}
