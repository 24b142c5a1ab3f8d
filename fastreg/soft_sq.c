// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Moving the requests of a software send queue along: issuing, commands and completing. */

#include "base/base.h"
#include "datapath/datapath.h"
#include "fastreg/fastreg.h"
#include "fastreg/soft_sq.h"
#include "firmware/firmware.h"

/* Under load, SYNC_TPT waits for this many invalidations, or until none comes for this long. */
#define MTHCA_SYNC_BATCH	16
#define MTHCA_SYNC_PAUSE_US	100

static struct mthca_dev *mthca_soft_sq_dev(const struct mthca_soft_sq *sq)
{
	return to_mthca(sq->qp->ibqp.device);
}

static u32 mthca_soft_sq_pdn(const struct mthca_soft_sq *sq)
{
	return to_mthca_pd(sq->qp->ibqp.pd)->pdn;
}

static void mthca_fail_request(struct mthca_soft_sq *sq, struct mthca_request *request)
{
	request->status = IB_WC_MW_BIND_ERR;
	sq->stopped = true;
}

/* Returns false if it has to wait. */
static bool mthca_issue_register(struct mthca_soft_sq *sq, struct mthca_request *request)
{
	u64 ticket;

	switch (mthca_remap(mthca_soft_sq_dev(sq), mthca_soft_sq_pdn(sq), &request->mapping,
			    &ticket)) {
	case MTHCA_REMAP_DONE:
		WRITE_ONCE(sq->valid_mrs, sq->valid_mrs + 1);
		return true;
	case MTHCA_REMAP_NEEDS_SYNC:
		sq->ticket = max(sq->ticket, ticket);
		break;
	case MTHCA_REMAP_NEEDS_INSTALL:
		sq->needs_install = true;
		break;
	default:
		mthca_fail_request(sq, request);
		return true;
	}
	mthca_soft_sq_queue_work(sq);
	return false;
}

static void mthca_issue_invalidate(struct mthca_soft_sq *sq, struct mthca_request *request)
{
	struct mthca_dev *dev = mthca_soft_sq_dev(sq);

	if (mthca_invalidate(dev, mthca_soft_sq_pdn(sq), request->key, &request->ticket) ==
	    MTHCA_REMAP_REFUSED) {
		mthca_fail_request(sq, request);
		return;
	}

	if (sq->valid_mrs)
		WRITE_ONCE(sq->valid_mrs, sq->valid_mrs - 1);
	if (!mthca_is_synced(dev, request->ticket)) {
		sq->ticket = max(sq->ticket, request->ticket);
		sq->unsynced++;
	}
}

/* Returns false if it has to wait. */
static bool mthca_issue_request(struct mthca_soft_sq *sq, struct mthca_request *request,
				struct mthca_batch *batch)
{
	struct xarray *mrs = &mthca_soft_sq_dev(sq)->fastreg.mrs;
	bool issued = true;

	if (request->kind == MTHCA_REQUEST_WQE)
		sq->waiting_wqes--;

	if (unlikely(sq->stopped)) {
		request->status = IB_WC_WR_FLUSH_ERR;
		return true;
	}
	if (request->kind == MTHCA_REQUEST_WQE) {
		mthca_append_built(sq->qp, &request->wqe, sq->issued, batch);
		request->on_card = true;
		sq->wqes_on_card++;
		return true;
	}

	if (sq->needs_install || (request->fenced && sq->wqes_on_card))
		return false;

	xa_lock(mrs);
	if (request->kind == MTHCA_REQUEST_REGISTER)
		issued = mthca_issue_register(sq, request);
	else
		mthca_issue_invalidate(sq, request);
	xa_unlock(mrs);
	return issued;
}

/*
 * More invalidations can be expected if most of the QP's MRs are still valid, or if the last
 * SYNC_TPT served several I/Os. Neither holds for a lone I/O, so that never waits.
 */
static void mthca_plan_sync(struct mthca_soft_sq *sq)
{
	bool more_to_come = sq->sync_was_shared || sq->valid_mrs > sq->unsynced;

	if (!more_to_come || sq->unsynced >= MTHCA_SYNC_BATCH) {
		mthca_soft_sq_queue_work(sq);
	} else {
		sq->sync_due = ktime_add_us(ktime_get(), MTHCA_SYNC_PAUSE_US);
		if (!sq->unsynced_posts)
			hrtimer_start(&sq->batch_timer, sq->sync_due, HRTIMER_MODE_ABS);
	}
	sq->unsynced_posts++;
}

/* Issues the requests that need not wait, and arranges for what the others wait for. */
void mthca_soft_sq_issue(struct mthca_soft_sq *sq)
{
	struct mthca_qp *qp = sq->qp;
	u32 unsynced = sq->unsynced;
	struct mthca_batch batch = {};

	lockdep_assert_held(&sq->cq->soft_lock);
	if (sq->issued == sq->head)
		return;

	spin_lock(&qp->sq.lock);
	if (unlikely(mthca_qp_is_flushed(qp)))
		sq->stopped = true;
	while (sq->issued != sq->head &&
	       mthca_issue_request(sq, mthca_request_at(sq, sq->issued), &batch))
		sq->issued++;
	mthca_ring_built(qp, &batch);
	spin_unlock(&qp->sq.lock);

	if (sq->unsynced != unsynced)
		mthca_plan_sync(sq);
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
	if (wc->status != IB_WC_WR_FLUSH_ERR && request->kind != MTHCA_REQUEST_WQE) {
		mthca_report_error_wc(wc);
		sq->needs_2err = true;
		mthca_soft_sq_queue_work(sq);
	}
}

/**
 * mthca_soft_sq_complete() - take the requests that are done from the tail
 * @sq: the queue, which is afterwards in its CQ's list if it has more completions
 * @entries: the room in @wc, which may be none
 * @wc: for those that are signalled or have failed
 *
 * Return: the completions in @wc.
 */
u32 mthca_soft_sq_complete(struct mthca_soft_sq *sq, u32 entries, struct ib_wc *wc)
{
	u32 found = 0;

	for (; sq->tail != sq->issued; sq->tail++) {
		const struct mthca_request *request = mthca_request_at(sq, sq->tail);

		if (request->on_card || !mthca_is_synced(mthca_soft_sq_dev(sq), request->ticket))
			break;

		if (request->signalled || request->status != IB_WC_SUCCESS || sq->flushing) {
			if (found == entries) {
				if (list_empty(&sq->ready))
					list_add_tail(&sq->ready, &sq->cq->soft_ready);
				return found;
			}
			mthca_fill_wc(sq, request, &wc[found++]);
		}
		if (request->kind == MTHCA_REQUEST_WQE && request->key)
			sq->keyed_wqes--;
	}

	list_del_init(&sq->ready);
	return found;
}

static void mthca_install_for_next(struct mthca_soft_sq *sq)
{
	struct mthca_dev *dev = mthca_soft_sq_dev(sq);

	spin_lock_irq(&sq->cq->soft_lock);
	if (sq->needs_install && !sq->stopped) {
		struct mthca_mapping mapping = mthca_request_at(sq, sq->issued)->mapping;
		u32 next = sq->issued;
		int err;

		spin_unlock_irq(&sq->cq->soft_lock);
		err = mthca_remap_install(dev, mthca_soft_sq_pdn(sq), &mapping);
		spin_lock_irq(&sq->cq->soft_lock);

		sq->needs_install = false;
		if (err && sq->issued == next && mthca_is_installed(dev, &sq->qp->installed))
			mthca_fail_request(sq, mthca_request_at(sq, sq->issued++));
	}
	spin_unlock_irq(&sq->cq->soft_lock);
}

static void mthca_soft_sq_work(struct work_struct *work)
{
	struct mthca_soft_sq *sq = container_of(work, struct mthca_soft_sq, work);
	struct mthca_dev *dev = mthca_soft_sq_dev(sq);
	bool needs_2err, ready;
	u64 ticket;

	scoped_guard(spinlock_irq, &sq->cq->soft_lock) {
		hrtimer_try_to_cancel(&sq->batch_timer);
		sq->sync_was_shared = sq->unsynced_posts > 1;
		sq->unsynced_posts = 0;
		sq->unsynced = 0;
		ticket = sq->ticket;
		needs_2err = sq->needs_2err;
		sq->needs_2err = false;
	}

	if (needs_2err)
		mthca_fw_2err_qp(dev, sq->qp->qpn, &sq->qp->installed);
	mthca_sync_tpt_or_reset(dev, ticket);
	mthca_install_for_next(sq);

	scoped_guard(spinlock_irq, &sq->cq->soft_lock) {
		mthca_soft_sq_issue(sq);
		mthca_soft_sq_complete(sq, 0, NULL);
		ready = !list_empty(&sq->ready);
	}
	if (ready)
		mthca_raise_if_due(sq->cq->notifier.eq, sq->cq->cqn);
}

/* An invalidation only moves sync_due, which is cheaper than moving the timer. Check it here. */
static enum hrtimer_restart mthca_end_batch(struct hrtimer *timer)
{
	struct mthca_soft_sq *sq = container_of(timer, struct mthca_soft_sq, batch_timer);
	unsigned long irq_flags;

	spin_lock_irqsave(&sq->cq->soft_lock, irq_flags);
	if (sq->unsynced_posts && ktime_after(sq->sync_due, ktime_get()))
		hrtimer_start(timer, sq->sync_due, HRTIMER_MODE_ABS);
	else if (sq->unsynced_posts)
		mthca_soft_sq_queue_work(sq);
	spin_unlock_irqrestore(&sq->cq->soft_lock, irq_flags);
	return HRTIMER_NORESTART;
}

/* Gives a kernel QP a software send queue, if it needs one. */
int mthca_soft_sq_create(struct mthca_qp *qp)
{
	struct mthca_dev *dev = to_mthca(qp->ibqp.device);
	struct mthca_soft_sq *sq;

	if (!mthca_has_fastreg(dev) || qp->service != MTHCA_SERVICE_RC)
		return 0;

	sq = kvzalloc(struct_size(sq, request, qp->sq.layout.depth), GFP_KERNEL);
	if (!sq)
		return mthca_refuse_no_memory(dev, "new QP");

	sq->qp = qp;
	sq->cq = to_mthca_cq(qp->ibqp.send_cq);
	INIT_LIST_HEAD(&sq->ready);
	hrtimer_setup(&sq->batch_timer, mthca_end_batch, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	INIT_WORK(&sq->work, mthca_soft_sq_work);

	qp->soft_sq = sq;
	return 0;
}

static void mthca_drop_requests(struct mthca_soft_sq *sq)
{
	/* The cursors move on, so that a CQ entry from before matches no request. */
	sq->issued = sq->head;
	sq->tail = sq->head;
	sq->waiting_wqes = 0;
	sq->wqes_on_card = 0;
	sq->keyed_wqes = 0;
	WRITE_ONCE(sq->valid_mrs, 0);
	sq->unsynced = 0;
	sq->unsynced_posts = 0;
	sq->needs_install = false;
	sq->stopped = false;
	sq->flushing = false;
	sq->needs_2err = false;
	list_del_init(&sq->ready);
}

/* Before 2RST: drops every request, so that no doorbell or command follows that. */
void mthca_soft_sq_reset(struct mthca_qp *qp)
{
	struct mthca_soft_sq *sq = qp->soft_sq;

	if (!sq)
		return;

	scoped_guard(spinlock_irq, &sq->cq->soft_lock)
		mthca_drop_requests(sq);
	hrtimer_cancel(&sq->batch_timer);
	cancel_work_sync(&sq->work);

	/* An invalidation that was issued is not left half done. */
	mthca_sync_tpt_or_reset(mthca_soft_sq_dev(sq), sq->ticket);
}

/* For any kernel QP that has been reset, and has left its CQs. */
void mthca_soft_sq_destroy(struct mthca_qp *qp)
{
	struct mthca_cq *cq = to_mthca_cq(qp->ibqp.send_cq);

	if (!mthca_has_fastreg(to_mthca(qp->ibqp.device)))
		return;

	/* Wait for a poll that has read one of the QP's CQEs and still uses qp->soft_sq. */
	spin_lock_irq(&cq->soft_lock);
	spin_unlock_irq(&cq->soft_lock);
	kvfree(qp->soft_sq);
}

bool mthca_qp_has_valid_mrs(const struct mthca_qp *qp)
{
	return qp->soft_sq && READ_ONCE(qp->soft_sq->valid_mrs);
}
