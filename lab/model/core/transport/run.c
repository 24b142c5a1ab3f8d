/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sharing the link among QPs, and running their timers. */
#include "../base/base.h"
#include "../queues/queues.h"
#include "transport.h"

/* Steps before the guest and the far end get a turn, and before another QP. */
#define STEPS_PER_RUN 128
#define STEPS_PER_TURN 16

static void run_timers(IhCard *card)
{
    IhQp *qp;

    while ((qp = ih_qp_take_timed_out(card))) {
        if (ih_qp_sends(qp)) {
            ih_requester_timeout(card, qp);
        }
        ih_qp_schedule(card, qp);
    }
    ih_qps_schedule_watched(card);
}

static bool step(IhCard *card, IhQp *qp)
{
    ih_qp_flush(card, qp);
    if (!ih_qp_has_room(card, qp)) {
        return false;
    }
    if (!ih_qp_is_connected(qp)) {
        return ih_datagram_step(card, qp);
    }
    return ih_responder_step(card, qp) | ih_requester_step(card, qp);
}

void ih_qps_run(IhCard *card)
{
    int budget = STEPS_PER_RUN;

    if (!card->dead) {
        run_timers(card);
    }
    while (!card->dead && !card->host->cable_is_full(card->opaque)) {
        int steps = 1;
        IhQp *qp;

        if (budget <= 0) {
            ih_wake_soon(card);
            return;
        }
        qp = ih_qp_take_ready(card);
        if (!qp) {
            return;
        }
        while (step(card, qp)) {
            if (++steps > STEPS_PER_TURN) {
                ih_qp_schedule(card, qp);
                break;
            }
        }
        budget -= steps;
    }
}
