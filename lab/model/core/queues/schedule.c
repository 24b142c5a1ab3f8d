/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The QPs that have work to do, a timer running or a record to be watched. */
#include "../base/base.h"
#include "../time/time.h"
#include "queues.h"

/* So many records are read in each interval, however many are watched. */
#define WATCH_INTERVAL IH_MILLISECOND
#define RECORDS_PER_INTERVAL 32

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

/* False if it is in one of the queues of QPs with work already. */
static bool join(GQueue *queue, IhQp *qp)
{
    if (qp->work_link.data) {
        return false;
    }
    link_in(queue, &qp->work_link, qp);
    qp->work_queue = queue;
    return true;
}

static IhQp *take_first(GQueue *queue)
{
    IhQp *qp = g_queue_peek_head(queue);

    if (qp) {
        link_out(queue, &qp->work_link);
    }
    return qp;
}

void ih_qp_schedule(IhCard *card, IhQp *qp)
{
    /* A card that is running comes to its QPs last. */
    if (!join(&card->ready_qps, qp) || card->running) {
        return;
    }
    if (ih_is_paced(card)) {
        /* A doorbell crosses the bus one way. */
        ih_wake(card, ih_now(card) + ih_delay(card, IH_DELAY_BUS) / 2);
    } else {
        ih_wake_soon(card);
    }
}

static int compare_deadlines(const void *a, const void *b,
                             void *unused G_GNUC_UNUSED)
{
    int64_t first = ((const IhQp *)a)->deadline;
    int64_t second = ((const IhQp *)b)->deadline;

    return (first > second) - (first < second);
}

void ih_qp_set_timer(IhCard *card, IhQp *qp, int64_t deadline)
{
    g_clear_pointer(&qp->timer, g_sequence_remove);
    if (deadline != IH_NEVER) {
        qp->deadline = deadline;
        qp->timer = g_sequence_insert_sorted(card->timed_qps, qp,
                                             compare_deadlines, NULL);
        ih_wake(card, deadline);
    }
}

IhQp *ih_qp_take_timed_out(IhCard *card)
{
    IhQp *qp;

    if (g_sequence_is_empty(card->timed_qps)) {
        return NULL;
    }
    qp = g_sequence_get(g_sequence_get_begin_iter(card->timed_qps));
    if (!ih_due(card, qp->deadline)) {
        return NULL;
    }
    ih_qp_set_timer(card, qp, IH_NEVER);
    return qp;
}

static void start_interval(IhCard *card)
{
    card->next_watch = ih_now(card) + WATCH_INTERVAL;
    ih_wake(card, card->next_watch);
}

void ih_qp_watch(IhCard *card, IhQp *qp)
{
    if (qp->watch_link.data) {
        return;
    }
    if (!card->watched_qps.length) {
        start_interval(card);
    }
    /* At the front, since software that drains a QP posts to it next. */
    qp->watch_link.data = qp;
    g_queue_push_head_link(&card->watched_qps, &qp->watch_link);
}

void ih_qp_unwatch(IhCard *card, IhQp *qp)
{
    link_out(&card->watched_qps, &qp->watch_link);
}

void ih_qps_schedule_watched(IhCard *card)
{
    GQueue *watched = &card->watched_qps;

    if (!watched->length || !ih_due(card, card->next_watch)) {
        return;
    }
    for (unsigned n = MIN(watched->length, RECORDS_PER_INTERVAL); n; n--) {
        GList *link = g_queue_pop_head_link(watched);

        g_queue_push_tail_link(watched, link);
        ih_qp_schedule(card, link->data);
    }
    start_interval(card);
}

void ih_qp_unschedule(IhCard *card, IhQp *qp)
{
    link_out(qp->work_queue, &qp->work_link);
    ih_qp_set_timer(card, qp, IH_NEVER);
    ih_qp_unwatch(card, qp);
}

static bool port_has_room(IhCard *card, const IhPort *port)
{
    return !ih_is_paced(card) || ih_due(card, ih_pace_room_at(card, port));
}

IhQp *ih_qp_take_ready(IhCard *card)
{
    const IhQp *fetching = g_queue_peek_head(&card->fetching_qps);

    for (unsigned i = 0; i < card->chip->ports; i++) {
        if (card->stalled_qps[i].length &&
            port_has_room(card, &card->ports[i])) {
            return take_first(&card->stalled_qps[i]);
        }
    }
    return take_first(fetching && ih_due(card, fetching->sq.next_ready)
                          ? &card->fetching_qps
                          : &card->ready_qps);
}

bool ih_qp_has_room(IhCard *card, IhQp *qp)
{
    const IhPort *port = ih_port(card, qp->attr.path.port);

    if (!ih_qp_receives(qp) || port_has_room(card, port)) {
        return true;
    }
    join(&card->stalled_qps[port->number - 1], qp);
    return false;
}

bool ih_qp_has_wqe(IhCard *card, IhQp *qp, const IhWqeRef *next)
{
    int64_t *ready = &qp->sq.next_ready;

    if (ih_is_paced(card) && !*ready) {
        *ready = ih_pace_wqe(card, MAX(next->units, 1) * IH_WQE_UNIT);
    }
    if (!ih_due(card, *ready)) {
        join(&card->fetching_qps, qp);
        return false;
    }
    *ready = 0;
    return true;
}
