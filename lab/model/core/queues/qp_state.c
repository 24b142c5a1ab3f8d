/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The changes of state that a QP makes by itself. */
#include "../base/base.h"
#include "../events/events.h"
#include "queues.h"

void ih_qp_enter_error(IhCard *card, IhQp *qp)
{
    ih_trace(card, "error state qp=%#x", qp->number);
    qp->state = IH_QP_ERROR;
    ih_qp_unwatch(card, qp); /* the flush gives it the next turn */
    /* The flush comes later, since callers may still hold WQEs. */
    ih_qp_schedule(card, qp);
}

void ih_qp_fail(IhCard *card, IhQp *qp, IhEventType event)
{
    if (qp->state != IH_QP_ERROR) {
        ih_qp_enter_error(card, qp);
        ih_object_event(card, event, qp->number);
    }
}

void ih_qp_check_drained(IhCard *card, IhQp *qp)
{
    if (qp->state != IH_QP_DRAINING || qp->sq.started.length) {
        return;
    }
    qp->state = IH_QP_SQD;
    if (qp->report_drained) {
        ih_object_event(card, IH_EVENT_SQ_DRAINED, qp->number);
    }
}

void ih_requester_restart(IhQp *qp, uint32_t psn)
{
    qp->requester = (IhRequester) {
        .next_psn = psn,
        .unacked_psn = psn,
        .transmit_psn = psn,
        .unsent_psn = psn,
        .messages = qp->requester.messages,
    };
}

void ih_responder_clear(IhQp *qp)
{
    g_queue_clear_full(&qp->responder.responses, g_free);
    g_queue_clear_full(&qp->responder.atomic_results, g_free);
}
