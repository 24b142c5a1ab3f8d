// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Bad entries
 *
 * A bad entry is a CQE that matches no outstanding request. It is dropped, so the request
 * that it was meant for gets no completion.
 *
 * A connection cannot go on with a message missing. Polling ignores the QP's further entries,
 * and a work item takes it off the card and flushes it. If the entry names no QP of its CQ,
 * that goes for every connection there.
 *
 * QP0, QP1 and IPoIB must keep working, so a datagram QP loses only that datagram. A later
 * CQE skips the request, which identifies it. A skipped receive is reposted with no
 * completion, because these consumers never repost a receive that failed. A skipped send
 * succeeds, like a datagram that the fabric has dropped: after a failed one, ib_umad reports
 * neither a reply nor a timeout. No later send may come, so a timer also completes the sends
 * that are still outstanding.
 */

#include "base/base.h"
#include "datapath/completion.h"
#include "datapath/datapath.h"
#include "datapath/post.h"

/* Wait this long: the card may be waiting for credits, and not have read the send's buffers yet. */
#define MTHCA_SEND_OVERDUE	(2 * HZ)

void mthca_log_bad_cqe(struct mthca_cq *cq, const struct mthca_cqe *cqe)
{
	struct mthca_dev *dev = to_mthca(cq->ibcq.device);

	mthca_count(dev, MTHCA_CAUSE_BAD_CQE);
	mthca_warn_ratelimited(dev, "Dropped an entry of CQN %06x that matches no request: %*phN\n",
			       cq->cqn, (int)sizeof(*cqe), cqe);
}

static void mthca_fail_connection(struct mthca_cq *cq, struct mthca_qp *qp)
{
	struct mthca_dev *dev = to_mthca(cq->ibcq.device);

	if (READ_ONCE(qp->state) < IB_QPS_RTR)
		return;

	WRITE_ONCE(qp->completion_lost, true);
	cq->qp_cache[qp->qpn & cq->qp_cache_mask] = NULL;
	queue_work(dev->card->wq, &dev->flush.cq_error_work);
}

static void mthca_start_send_timeout(struct mthca_cq *cq, struct mthca_qp *qp)
{
	qp->sq.suspect_head = READ_ONCE(qp->sq.head);
	cq->sends_overdue = false;
	mod_timer(&cq->overdue_timer, jiffies + MTHCA_SEND_OVERDUE);
}

/* For an entry that fits no request. */
void mthca_reject_cqe(struct mthca_cq *cq, const struct mthca_cqe *cqe)
{
	struct mthca_qp *qp, *named = mthca_cq_qp(cq, mthca_cqe_qpn(cqe));
	unsigned long index;

	mthca_log_bad_cqe(cq, cqe);
	cq->bad_entries++;

	xa_for_each(&cq->qps, index, qp) {
		if (mthca_is_datagram(qp) && qp->ibqp.send_cq == &cq->ibcq)
			mthca_start_send_timeout(cq, qp);
		else if (!mthca_is_datagram(qp) && (!named || qp == named))
			mthca_fail_connection(cq, qp);
	}
}

static enum mthca_poll_result mthca_flush_srq_recv(struct mthca_qp *qp, struct ib_wc *wc)
{
	*wc = (struct ib_wc){
		.wr_id = wc->wr_id,
		.qp = &qp->ibqp,
		.status = IB_WC_WR_FLUSH_ERR,
		.opcode = IB_WC_RECV,
	};
	return MTHCA_CQE_DONE;
}

/* For an entry whose QP is unknown, or has lost a completion. */
enum mthca_poll_result mthca_decode_stray(struct mthca_cq *cq, const struct mthca_cqe *cqe,
					  struct ib_wc *wc)
{
	struct mthca_qp *qp = mthca_cq_qp(cq, mthca_cqe_qpn(cqe));

	if (!qp) {
		mthca_warn_ratelimited(to_mthca(cq->ibcq.device), "CQ entry for unknown QP %06x\n",
				       mthca_cqe_qpn(cqe));
		/* A destroyed QP that the firmware would not give up is still flushed. */
		if (cqe->opcode >= MTHCA_CQE_RECV_ERROR && cqe->syndrome == MTHCA_SYNDROME_FLUSHED)
			return MTHCA_CQE_EXTRA_FLUSH;
		return MTHCA_CQE_BAD;
	}

	/* Flushing the QP does not cover a receive that it took from an SRQ, so flush that here. */
	if (qp->ibqp.srq && qp->ibqp.recv_cq == &cq->ibcq && mthca_cqe_is_recv(cqe) &&
	    mthca_srq_complete(to_mthca_srq(qp->ibqp.srq), be32_to_cpu(cqe->wqe), &wc->wr_id) !=
	    MTHCA_NOT_POSTED)
		return mthca_flush_srq_recv(qp, wc);
	return MTHCA_CQE_DROPPED;
}

/*
 * For a receive whose byte count exceeds its buffers. With an SRQ, the caller has already
 * freed the WQE and set @wc->wr_id.
 */
enum mthca_poll_result mthca_reject_length(struct mthca_cq *cq, struct mthca_qp *qp,
					   struct ib_wc *wc)
{
	struct mthca_dev *dev = to_mthca(cq->ibcq.device);

	mthca_count(dev, MTHCA_CAUSE_BAD_CQE);
	mthca_warn_ratelimited(dev, "A receive on QP %06x claims %u bytes, more than it can hold\n",
			       qp->qpn, wc->byte_len);

	if (!mthca_is_datagram(qp))
		mthca_fail_connection(cq, qp);
	else if (!qp->ibqp.srq)
		mthca_rq_repost_oldest(qp);
	return qp->ibqp.srq ? mthca_flush_srq_recv(qp, wc) : MTHCA_CQE_DROPPED;
}

static void mthca_report_lost(const struct mthca_qp *qp)
{
	struct mthca_dev *dev = to_mthca(qp->ibqp.device);

	mthca_count(dev, MTHCA_CAUSE_COMPLETION_LOST);
	mthca_warn_ratelimited(dev, "A request on QP %06x lost its completion\n", qp->qpn);
}

/* Completes the first signalled one of the @count oldest sends. Tells whether there was one. */
static bool mthca_end_lost_send(struct mthca_qp *qp, u32 count, struct ib_wc *wc)
{
	struct mthca_wq *sq = &qp->sq;
	u32 slot = sq->tail_slot;

	for (u32 before = 0; before < count; before++) {
		if (mthca_is_signalled(qp, sq, slot)) {
			while (sq->tail_slot != slot)
				mthca_wq_complete(sq, sq->tail_slot, 1);
			mthca_flush_oldest(qp, sq, wc);
			if (READ_ONCE(qp->state) != IB_QPS_ERR)
				wc->status = IB_WC_SUCCESS;
			mthca_report_lost(qp);
			return true;
		}
		slot = mthca_slot_after(&sq->layout, slot);
	}
	return false;
}

/*
 * Handles a successful CQE that skips signalled requests. If the CQE itself were wrong,
 * completing them would free buffers that the card still uses. So the gap is accepted only on
 * a datagram QP, and only if the CQ has had a bad entry for each skipped request.
 */
enum mthca_poll_result mthca_decode_gap(struct mthca_cq *cq, struct mthca_qp *qp,
					struct mthca_wq *wq, u32 address, struct ib_wc *wc)
{
	u32 slot = mthca_address_slot(wq, address);
	u32 count = mthca_wq_distance(wq, slot);
	u32 gap = count ? mthca_signalled_before(qp, wq, slot) : 0;

	if (!mthca_is_datagram(qp) || !gap || gap > cq->bad_entries)
		return MTHCA_CQE_BAD;

	cq->bad_entries--;
	if (wq == &qp->sq) {
		mthca_end_lost_send(qp, count, wc);
		return MTHCA_CQE_AGAIN;
	}
	mthca_report_lost(qp);
	mthca_rq_repost_oldest(qp);
	return MTHCA_CQE_RETRY;
}

void mthca_sends_overdue(struct timer_list *timer)
{
	struct mthca_cq *cq = timer_container_of(cq, timer, overdue_timer);
	unsigned long irq_flags;

	spin_lock_irqsave(&cq->lock, irq_flags);
	cq->sends_overdue = !timer_pending(timer);
	mthca_request_flush(&cq->ibcq);
	spin_unlock_irqrestore(&cq->lock, irq_flags);
}

/* For a CQ whose ring has been found empty. Returns the number of completions. */
u32 mthca_flush_overdue(struct mthca_cq *cq, u32 entries, struct ib_wc *wc)
{
	struct mthca_qp *qp;
	unsigned long index;
	u32 found = 0;

	xa_for_each(&cq->qps, index, qp) {
		struct mthca_wq *sq = &qp->sq;

		if (!mthca_is_datagram(qp) || qp->ibqp.send_cq != &cq->ibcq)
			continue;
		while (sq->suspect_head - sq->tail <= READ_ONCE(sq->head) - sq->tail &&
		       mthca_end_lost_send(qp, sq->suspect_head - sq->tail, wc + found))
			if (++found == entries)
				return found;
	}
	cq->sends_overdue = false;
	return found;
}
