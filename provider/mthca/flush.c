// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Completing in software.
 *
 * The card completes nothing on a queue that it no longer has. Such a queue still takes
 * requests, up to its depth, and polling its CQ flushes them. A QP that the reset will restore
 * is not flushed. Its receives stay posted, and its sends complete with success, like datagrams
 * that the fabric has dropped.
 *
 * A card that has been reset starts every ring at slot 0. So the entries that are left in a CQ,
 * which name the old slots, are first matched to their requests and put in a backlog.
 */

#include <stdlib.h>
#include <string.h>

#include "completion.h"

/* As the kernel decides. A connection is lost with its packet sequence numbers. */
bool mthca_qp_survives(const struct mthca_qp *qp)
{
	return qp->state <= (qp->datagram ? IBV_QPS_SQE : IBV_QPS_INIT);
}

/* The caller holds event_lock, as for the next two. */
bool mthca_has_soft_completions(const struct mthca_cq *cq)
{
	return cq->has_backlog || !list_empty(&cq->flushing);
}

static bool mthca_has_lost_requests(const struct mthca_wq *wq)
{
	return wq->flush_head != load_relaxed(&wq->tail) &&
	       (wq->is_send || !mthca_qp_survives(wq->qp));
}

static void mthca_start_flushing(struct mthca_wq *wq)
{
	struct mthca_cq *cq = wq->cq;

	if (!mthca_has_lost_requests(wq))
		return;
	if (!wq->flushing)
		list_add_tail(&cq->flushing, &wq->flush_node);
	wq->flushing = true;
	store_relaxed(&cq->gate.stamp, MTHCA_STALE);
	mthca_wake_if_armed(cq);
}

/* For a queue that the card does not have, and whose QP has changed its state. */
void mthca_request_flush(struct mthca_wq *wq)
{
	mthca_acquire(&wq->cq->event_lock, MTHCA_GATE_BUSY);
	mthca_start_flushing(wq);
	mthca_release(&wq->cq->event_lock);
}

/* For a queue that the card does not have, and whose head the caller may move. */
void mthca_note_lost_requests(struct mthca_wq *wq)
{
	mthca_acquire(&wq->cq->event_lock, MTHCA_GATE_BUSY);
	wq->flush_head = wq->head;
	mthca_start_flushing(wq);
	mthca_release(&wq->cq->event_lock);
}

static void mthca_stop_flushing(struct mthca_wq *wq)
{
	if (wq->flushing)
		list_del(&wq->flush_node);
	wq->flushing = false;
}

void mthca_cancel_flush(struct mthca_wq *wq)
{
	mthca_acquire(&wq->cq->event_lock, MTHCA_GATE_BUSY);
	mthca_stop_flushing(wq);
	mthca_release(&wq->cq->event_lock);
}

/* Completes the oldest request. Returns false if that gives no work completion. */
static bool mthca_flush_oldest(struct mthca_wq *wq, struct mthca_completion *completion)
{
	uint32_t end = load_relaxed(&wq->tail) + 1;
	struct mthca_slot *slot = wq->flush_slot;
	struct mthca_cqe *cqe = &completion->cqe;
	bool signalled = true;

	while (load_acquire(&slot->end) != end)
		slot = slot->next;
	wq->flush_slot = slot->next;

	completion->wr_id = slot->wr_id;
	*cqe = (struct mthca_cqe){ .qpn = htobe32(wq->wqes.number) };
	if (mthca_qp_survives(wq->qp)) {
		cqe->opcode = MTHCA_WQE_SEND;
		cqe->flags = MTHCA_CQE_IS_SEND;
		signalled = wq->qp->signal_all ||
			    mthca_wqe_of(&wq->wqes, slot)->flags & htobe32(MTHCA_WQE_SIGNAL);
	} else {
		cqe->opcode = wq->is_send ? MTHCA_CQE_SEND_ERROR : MTHCA_CQE_RECV_ERROR;
		cqe->syndrome = MTHCA_SYNDROME_FLUSHED;
	}
	store_release(&wq->tail, end);
	return signalled;
}

/* For a CQ whose backlog is empty. Once nothing is left, it goes back to the fast path. */
bool mthca_take_flushed(struct mthca_cq *cq, struct mthca_completion *completion)
{
	struct mthca_wq *wq;
	bool found = false;

	mthca_acquire(&cq->event_lock, MTHCA_GATE_BUSY);
	while (!found && (wq = list_top(&cq->flushing, struct mthca_wq, flush_node))) {
		/* A move to RESET drops the requests, and may not have come to that yet. */
		bool wanted = wq->qp->state != IBV_QPS_RESET && mthca_has_lost_requests(wq);

		found = wanted && mthca_flush_oldest(wq, completion);
		if (!wanted || !mthca_has_lost_requests(wq))
			mthca_stop_flushing(wq);
	}

	cq->has_backlog = false;
	if (!mthca_has_soft_completions(cq))
		store_release(&cq->gate.stamp, cq->installed);
	mthca_release(&cq->event_lock);
	return found;
}

bool mthca_take_backlog(struct mthca_cq *cq, struct mthca_completion *completion)
{
	if (cq->backlog_next != cq->backlog_end) {
		*completion = cq->backlog[cq->backlog_next++];
		return true;
	}

	free(cq->backlog);
	cq->backlog = NULL;
	cq->backlog_next = 0;
	cq->backlog_end = 0;
	return false;
}

static bool mthca_backlog_reserve(struct mthca_cq *cq, uint32_t more)
{
	struct mthca_completion *backlog;

	if (!more)
		return true;
	backlog = reallocarray(cq->backlog, (size_t)cq->backlog_end + more, sizeof(*backlog));
	if (backlog)
		cq->backlog = backlog;
	return backlog;
}

/* On a Tavor, one of the @count entries may give a run of completions. */
static void mthca_drain_ring(struct mthca_cq *cq, uint32_t count)
{
	for (uint32_t end = cq->consumer + count; cq->consumer != end; ) {
		if (mthca_take_from_ring(cq, &cq->backlog[cq->backlog_end]))
			mthca_drop_bad_cqe(cq);
		else
			cq->backlog_end++;
	}
}

/*
 * Moves the entries of a CQ that the card has lost to its backlog, and leaves room there for
 * mthca_sq_drain(). Returns false if there is no memory.
 */
bool mthca_cq_drain(struct mthca_cq *cq)
{
	uint32_t count = mthca_count_cqes(&cq->ring, cq->consumer);
	uint32_t switched_at = mthca_producer_after_resize(cq, cq->consumer + count);
	uint32_t later = cq->abandoned.cqes ? mthca_count_cqes(&cq->abandoned, switched_at) : 0;
	struct mthca_cq_ring ring = cq->ring;

	if (!mthca_backlog_reserve(cq, count + later + mthca_cq_outstanding(cq)))
		return false;
	mthca_drain_ring(cq, count);

	if (cq->abandoned.cqes) {
		cq->ring = cq->abandoned;
		cq->consumer = switched_at;
		mthca_drain_ring(cq, later);
		cq->ring = ring;
		mthca_ring_destroy(&cq->abandoned.memory);
		cq->abandoned.cqes = NULL;
	}
	mthca_cq_clear(cq);
	return true;
}

/* Completes the sends of a QP that survives, into the backlog. */
void mthca_sq_drain(struct mthca_wq *sq)
{
	struct mthca_cq *cq = sq->cq;

	while (sq->head != load_relaxed(&sq->tail))
		cq->backlog_end += mthca_flush_oldest(sq, &cq->backlog[cq->backlog_end]);
	mthca_cancel_flush(sq);
}
