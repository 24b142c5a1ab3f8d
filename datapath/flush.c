// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A dead card completes nothing. Once its last entries are consumed, polling makes
 * up a flush completion for each request that is still outstanding.
 */

#include "datapath/completion.h"
#include "datapath/datapath.h"
#include "events/events.h"

void mthca_flush_oldest(struct mthca_qp *qp, struct mthca_wq *wq, struct ib_wc *wc)
{
	*wc = (struct ib_wc){
		.wr_id = mthca_wq_complete(wq, wq->tail_slot, 1),
		.qp = &qp->ibqp,
		.status = IB_WC_WR_FLUSH_ERR,
		.opcode = wq == &qp->sq ? IB_WC_SEND : IB_WC_RECV,
	};
}

/* Returns how many completions @wq has left to give, and takes up to @entries. */
static u32 mthca_flush_wq(struct mthca_qp *qp, struct mthca_wq *wq, u32 entries, struct ib_wc *wc)
{
	u32 left;

	/* With the lock, a post is either seen here or sees that the card is dead. */
	spin_lock(&wq->lock);
	left = wq->head - wq->tail;

	for (u32 i = 0; i < min(left, entries); i++)
		mthca_flush_oldest(qp, wq, &wc[i]);
	spin_unlock(&wq->lock);
	return left;
}

/* Takes up to @entries completions, and returns more than that if more are left. */
u32 mthca_flush_qps(struct mthca_cq *cq, u32 entries, struct ib_wc *wc)
{
	struct mthca_qp *qp;
	unsigned long index;
	u32 found = 0;

	xa_for_each(&cq->qps, index, qp) {
		if (qp->ibqp.send_cq == &cq->ibcq)
			found += mthca_flush_wq(qp, &qp->sq, entries - found, wc + found);
		if (qp->ibqp.recv_cq == &cq->ibcq && found <= entries)
			found += mthca_flush_wq(qp, &qp->rq, entries - found, wc + found);
		if (found > entries)
			break;
	}
	return found;
}

/**
 * mthca_cq_flush() - raise the completion event that a dead card or an overrun EQ cannot
 * @cq: the CQ
 *
 * Does nothing unless the CQ is the kernel's, is armed, and has something to poll.
 * The caller holds an EQ's lock.
 */
void mthca_cq_flush(struct mthca_cq *cq)
{
	bool flushing = READ_ONCE(to_mthca(cq->ibcq.device)->catas.flushing);
	bool due;

	if (cq->user_ring)
		return;

	scoped_guard(spinlock, &cq->lock)
		due = cq->notifier.armed &&
		      (mthca_cq_outstanding(cq) || (flushing && mthca_flush_qps(cq, 0, NULL)));
	if (due)
		mthca_cq_notify(&cq->notifier);
}
