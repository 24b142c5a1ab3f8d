// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Moving the requests of a software send queue along: issuing, commands and completing. */

#include "base/base.h"
#include "datapath/datapath.h"
#include "datapath/soft_sq.h"
#include "fastreg/fastreg.h"
#include "firmware/firmware.h"

/*
 * SRP and iSER do not wait for their invalidations, so those of this long share a sync. It adds
 * to the time for which a revoked key still reaches its pages.
 */
#define MTHCA_SYNC_DELAY_NS	(200 * NSEC_PER_USEC)

static void mthca_soft_sq_queue_work(struct mthca_soft_sq *sq)
{
	queue_work(mthca_soft_sq_dev(sq)->fastreg.wq, &sq->work);
}

static enum hrtimer_restart mthca_sync_is_due(struct hrtimer *timer)
{
	mthca_soft_sq_queue_work(container_of(timer, struct mthca_soft_sq, sync_timer));
	return HRTIMER_NORESTART;
}

/* Revokes a request's key, and arranges for the sync that its completion then waits for. */
void mthca_soft_sq_revoke(struct mthca_soft_sq *sq, struct mthca_request *request)
{
	struct mthca_dev *dev = mthca_soft_sq_dev(sq);

	request->ticket = mthca_revoke_key(dev, request->key);
	request->key = 0;
	if (mthca_is_synced(dev, request->ticket))
		return;

	sq->ticket = max(sq->ticket, request->ticket);
	if (request->signalled)
		mthca_soft_sq_queue_work(sq);
	else if (!sq->sync_planned)
		hrtimer_start(&sq->sync_timer, ns_to_ktime(MTHCA_SYNC_DELAY_NS), HRTIMER_MODE_REL);
	sq->sync_planned = true;
}

/* For a request without a WQE, after which no WQE has been built. */
void mthca_soft_sq_add_marker(struct mthca_soft_sq *sq, struct mthca_request *request)
{
	struct mthca_wqe *wqe = mthca_soft_sq_next_wqe(sq);
	struct mthca_wqe_remote *remote = (struct mthca_wqe_remote *)(wqe + 1);

	wqe->flags = cpu_to_be32(MTHCA_WQE_ONE | MTHCA_WQE_SIGNAL);
	wqe->immediate = 0;
	*remote = (struct mthca_wqe_remote){};

	request->wqe_opcode = MTHCA_WQE_WRITE;
	request->wqe_units = mthca_units(wqe, remote + 1);
	request->wqe_count = sq->qp->sq.head + ++sq->waiting_wqes;
	sq->last_unsignalled = false;
}

static bool mthca_is_registration(const struct mthca_request *request)
{
	return request->opcode == IB_WC_REG_MR;
}

static bool mthca_is_for_memory(const struct mthca_request *request)
{
	return mthca_is_registration(request) || request->opcode == IB_WC_LOCAL_INV;
}

/* Does software's part of a request. Returns false if that has to wait for the work item. */
static bool mthca_prepare_request(struct mthca_soft_sq *sq, struct mthca_request *request)
{
	struct mthca_dev *dev = mthca_soft_sq_dev(sq);

	if (mthca_is_registration(request) && !request->status) {
		if (!mthca_soft_sq_is_stopped(sq)) {
			sq->needs_command = !mthca_activate_key(dev, request->key);
			return !sq->needs_command;
		}
		request->status = IB_WC_WR_FLUSH_ERR;
	}
	if (likely(!request->status))
		return true;

	/* The card must flush the later WQEs. The first CQE of that confirms the earlier ones. */
	sq->needs_2err = !mthca_soft_sq_is_stopped(sq);
	if (!sq->waiting_wqes)
		mthca_soft_sq_add_marker(sq, request);
	return !sq->needs_2err;
}

/*
 * iSER takes a response to mean that its command has left the queue. While a slow sync holds
 * the tail, holding its new commands back is all that keeps the queue from filling.
 */
static bool mthca_is_backed_up(struct mthca_soft_sq *sq)
{
	return unlikely(sq->issued - sq->tail > sq->qp->sq.layout.depth / 2) &&
	       !mthca_is_synced(mthca_soft_sq_dev(sq), mthca_request_at(sq, sq->tail)->ticket);
}

static void mthca_soft_sq_issue(struct mthca_soft_sq *sq)
{
	bool memfree = mthca_soft_sq_dev(sq)->memfree;
	struct mthca_batch batch = {};

	if (sq->needs_command || sq->needs_2err)
		return;

	for (; sq->issued != sq->head && !mthca_is_backed_up(sq); sq->issued++) {
		struct mthca_request *request = mthca_request_at(sq, sq->issued);

		if (!mthca_prepare_request(sq, request)) {
			mthca_soft_sq_queue_work(sq);
			break;
		}
		if (!request->wqe_units)
			continue;

		sq->waiting_wqes--;
		mthca_append_send(sq->qp, request->wqe_opcode, request->wqe_units,
				  request->wqe_fence, sq->issued, &batch, memfree);
		if (memfree && unlikely(batch.count == MTHCA_MEMFREE_SEND_BATCH))
			mthca_ring_send(sq->qp, &batch, memfree);
	}
	if (batch.count)
		mthca_ring_send(sq->qp, &batch, memfree);
}

static void mthca_fill_wc(struct mthca_soft_sq *sq, const struct mthca_request *request,
			  struct ib_wc *wc)
{
	wc->wr_id = request->wr_id;
	wc->qp = &sq->qp->ibqp;
	wc->status = sq->flushing ? IB_WC_WR_FLUSH_ERR : request->status;
	wc->opcode = request->opcode;
	wc->wc_flags = request->wc_flags;
	wc->byte_len = request->byte_len;
	wc->vendor_err = request->vendor_err;
	if (likely(wc->status == IB_WC_SUCCESS))
		return;

	sq->flushing = true;
	if (wc->status == IB_WC_MW_BIND_ERR && mthca_is_for_memory(request))
		mthca_report_error_wc(wc);
}

static void mthca_soft_sq_set_ready(struct mthca_soft_sq *sq)
{
	if (list_empty(&sq->ready))
		list_add_tail(&sq->ready, &sq->cq->soft_ready);
}

/*
 * Takes the requests that are done from the tail, and returns the completions that it has put
 * in @wc. The queue is afterwards in its CQ's list if it has more than @entries.
 */
static u32 mthca_soft_sq_complete(struct mthca_soft_sq *sq, u32 entries, struct ib_wc *wc)
{
	struct mthca_dev *dev = mthca_soft_sq_dev(sq);
	const struct mthca_wq *wq = &sq->qp->sq;
	u32 found = 0;

	/* See mthca_flush_lost_sends(). */
	if (!mthca_is_installed(dev, &wq->installed))
		sq->flushing = true;
	/* Otherwise the counts would wrap past it. */
	if (mthca_wqes_are_done(sq, sq->keyed_until))
		sq->keyed_until = wq->tail;

	for (; sq->tail != sq->issued; sq->tail++) {
		struct mthca_request *request = mthca_request_at(sq, sq->tail);
		bool fails = request->status != IB_WC_SUCCESS || sq->flushing;

		if (!mthca_wqes_are_done(sq, request->wqe_count))
			break;
		/* The consumer takes a registration that fails for one that never happened. */
		if (request->key && (fails || !mthca_is_registration(request)))
			mthca_soft_sq_revoke(sq, request);
		if (!mthca_is_synced(dev, request->ticket))
			break;

		if (request->signalled || fails) {
			if (found == entries) {
				mthca_soft_sq_set_ready(sq);
				return found;
			}
			mthca_fill_wc(sq, request, &wc[found++]);
		}
	}

	list_del_init(&sq->ready);
	return found;
}

/* Returns up to @entries completions of a CQ's software queues. */
u32 mthca_soft_sqs_complete(struct mthca_cq *cq, u32 entries, struct ib_wc *wc)
{
	struct mthca_soft_sq *sq, *next;
	u32 found = 0;

	list_for_each_entry_safe(sq, next, &cq->soft_ready, ready) {
		if (found == entries)
			break;
		found += mthca_soft_sq_complete(sq, entries - found, wc + found);
	}
	return found;
}

static void mthca_note_wqe_done(struct mthca_soft_sq *sq, const struct ib_wc *wc)
{
	u32 count = wc->wr_id;
	struct mthca_request *request = mthca_request_at(sq, count);

	/* The QP is being reset. */
	if (unlikely(count - sq->tail >= sq->issued - sq->tail))
		return;

	if (!mthca_is_for_memory(request)) {
		request->opcode = wc->opcode;
		request->wc_flags = wc->wc_flags;
		request->byte_len = wc->byte_len;
	}
	if (unlikely(wc->status != IB_WC_SUCCESS)) {
		request->status = request->status ?: wc->status;
		request->vendor_err = wc->vendor_err;
		sq->stopped = true;
	}
	mthca_soft_sq_set_ready(sq);
}

/* Hands the software queues their completions out of @wc, and returns how many others are left. */
u32 mthca_soft_sqs_absorb(struct mthca_cq *cq, struct ib_wc *wc, u32 count)
{
	u32 kept = 0;

	if (!cq->soft_sqs)
		return count;

	for (u32 i = 0; i < count; i++) {
		struct mthca_qp *qp = to_mthca_qp(wc[i].qp);

		if (!(wc[i].opcode & IB_WC_RECV) && qp->uses_soft_sq)
			mthca_note_wqe_done(qp->soft_sq, &wc[i]);
		else if (kept++ != i)
			wc[kept - 1] = wc[i];
	}
	return kept;
}

/* Returns whether the CQ is due an event that the card will not raise. */
static bool mthca_soft_sq_advance(struct mthca_soft_sq *sq)
{
	mthca_soft_sq_issue(sq);
	mthca_soft_sq_complete(sq, 0, NULL);
	return !list_empty(&sq->ready) && READ_ONCE(sq->cq->notifier.armed);
}

/* After requests have been added. */
void mthca_soft_sq_run(struct mthca_soft_sq *sq)
{
	if (mthca_soft_sq_advance(sq))
		mthca_soft_sq_queue_work(sq);
}

static void mthca_soft_sq_work(struct work_struct *work)
{
	struct mthca_soft_sq *sq = container_of(work, struct mthca_soft_sq, work);
	struct mthca_dev *dev = mthca_soft_sq_dev(sq);
	bool needs_command, needs_2err, due;
	struct mthca_qp *qp = sq->qp;
	struct mthca_request *next;
	int err = 0;
	u64 ticket;
	u32 key;

	spin_lock_irq(&sq->cq->lock);
	hrtimer_try_to_cancel(&sq->sync_timer);
	sq->sync_planned = false;
	ticket = sq->ticket;
	needs_command = sq->needs_command;
	needs_2err = sq->needs_2err;
	next = mthca_request_at(sq, sq->issued);
	key = next->key;
	spin_unlock_irq(&sq->cq->lock);

	if (needs_2err)
		mthca_fw_2err_qp(dev, qp->qpn, &qp->installed);
	if (needs_command)
		err = mthca_prepare_key(dev, key);
	mthca_sync_or_reset(dev, ticket);

	/* mthca_soft_sq_reset() may have cleared the flags. */
	spin_lock_irq(&sq->cq->lock);
	spin_lock(&qp->sq.lock);
	if (needs_2err && sq->needs_2err) {
		sq->needs_2err = false;
		sq->stopped = true;
	}
	if (needs_command && sq->needs_command) {
		sq->needs_command = false;
		if (err)
			next->status = IB_WC_MW_BIND_ERR;
	}
	due = mthca_soft_sq_advance(sq);
	spin_unlock(&qp->sq.lock);
	spin_unlock_irq(&sq->cq->lock);

	if (due)
		mthca_raise_if_due(sq->cq->notifier.eq, sq->cq->cqn);
}

/* Gives a QP a software send queue, if it may come to need one and has none. */
int mthca_soft_sq_create(struct mthca_qp *qp)
{
	struct mthca_soft_sq *sq;
	u32 size;

	if (likely(!READ_ONCE(to_mthca_pd(qp->ibqp.pd)->needs_soft_sqs)) ||
	    qp->service != MTHCA_SERVICE_RC || READ_ONCE(qp->soft_sq))
		return 0;

	size = roundup_pow_of_two(qp->sq.layout.depth ?: 1);
	sq = kvzalloc(struct_size(sq, request, size), GFP_KERNEL);
	if (!sq)
		return mthca_refuse_no_memory(to_mthca(qp->ibqp.device), "software send queue");

	sq->qp = qp;
	sq->cq = to_mthca_cq(qp->ibqp.send_cq);
	sq->mask = size - 1;
	INIT_LIST_HEAD(&sq->ready);
	hrtimer_setup(&sq->sync_timer, mthca_sync_is_due, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	INIT_WORK(&sq->work, mthca_soft_sq_work);

	spin_lock_irq(&qp->sq.lock);
	if (!qp->soft_sq)
		swap(qp->soft_sq, sq);
	spin_unlock_irq(&qp->sq.lock);
	kvfree(sq);
	return 0;
}

static void mthca_drop_requests(struct mthca_soft_sq *sq)
{
	/* The cursors move on, so that a CQ entry from before matches no request. */
	for (; sq->tail != sq->head; sq->tail++)
		if (mthca_request_at(sq, sq->tail)->key)
			mthca_soft_sq_revoke(sq, mthca_request_at(sq, sq->tail));
	sq->issued = sq->head;

	sq->waiting_wqes = 0;
	sq->keyed_until = 0;	/* as the card's queue's counts will be */
	sq->sync_planned = false;
	sq->last_unsignalled = false;
	sq->needs_command = false;
	sq->needs_2err = false;
	sq->stopped = false;
	sq->flushing = false;
	list_del_init(&sq->ready);
}

/* Before 2RST: drops every request as if it were flushed, so that no doorbell follows that. */
void mthca_soft_sq_reset(struct mthca_qp *qp)
{
	struct mthca_soft_sq *sq = qp->soft_sq;

	if (!READ_ONCE(qp->uses_soft_sq))
		return;

	scoped_guard(spinlock_irq, &sq->cq->lock)
		mthca_drop_requests(sq);
	hrtimer_cancel(&sq->sync_timer);
	cancel_work_sync(&sq->work);
	mthca_sync_or_reset(mthca_soft_sq_dev(sq), sq->ticket);
}

/* For a kernel QP that has been reset, and has left its CQs. */
void mthca_soft_sq_destroy(struct mthca_qp *qp)
{
	struct mthca_soft_sq *sq = qp->soft_sq;

	if (qp->uses_soft_sq) {
		spin_lock_irq(&sq->cq->lock);
		sq->cq->soft_sqs--;
		spin_unlock_irq(&sq->cq->lock);
	}
	kvfree(sq);
}
