// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Completing in software
 *
 * The card completes nothing on a queue that it no longer has. Once the last entries that
 * it wrote are consumed, polling generates a flush completion for each request that is
 * still outstanding, and a work item raises the CQ's event.
 *
 * A QP that the reset will restore is not flushed, because the MAD layer and IPoIB never
 * repost a flushed receive. Its receives stay posted, and its sends complete with
 * success, like datagrams that the fabric has dropped.
 */

#include "base/base.h"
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

/*
 * Turns the successful send completions of connections that the card has lost into flush
 * errors. That is always allowed, since a flushed send may or may not have arrived. ib_srp
 * needs it: it polls its sends late, and if it has failed to replace their QP, a successful
 * one corrupts its list of free buffers.
 */
void mthca_flush_lost_sends(struct ib_wc *wc, u32 count)
{
	for (; count; count--, wc++) {
		const struct mthca_qp *qp = to_mthca_qp(wc->qp);

		if (wc->status == IB_WC_SUCCESS && !(wc->opcode & IB_WC_RECV) &&
		    !mthca_is_datagram(qp) &&
		    !mthca_is_installed(to_mthca(qp->ibqp.device), &qp->sq.installed))
			wc->status = IB_WC_WR_FLUSH_ERR;
	}
}

/* Takes up to @entries completions, and returns more than that if more are left. */
u32 mthca_flush_wq(struct mthca_qp *qp, struct mthca_wq *wq, u32 entries, struct ib_wc *wc)
{
	bool survives = mthca_qp_survives(qp);
	u32 found = 0;

	lockdep_assert_held(&wq->lock);
	if (survives && wq == &qp->rq)
		return 0;

	while (wq->head != wq->tail) {
		if (survives && !mthca_is_signalled(qp, wq, wq->tail_slot)) {
			mthca_wq_complete(wq, wq->tail_slot, 1);
			continue;
		}
		if (found++ == entries)
			break;
		mthca_flush_oldest(qp, wq, wc);
		if (survives)
			wc->status = IB_WC_SUCCESS;
		wc++;
	}
	return found;
}

static u32 mthca_flush_if_lost(struct mthca_qp *qp, struct mthca_wq *wq, struct mthca_stamp before,
			       u32 entries, struct ib_wc *wc)
{
	u32 found = 0;

	/* A concurrent post either ends before this, or calls mthca_request_flush() after it. */
	spin_lock(&wq->lock);
	if (mthca_stamp_before(wq->installed, before))
		found = mthca_flush_wq(qp, wq, entries, wc);
	spin_unlock(&wq->lock);
	return found;
}

/* mthca_flush_wq() for each of a CQ's queues whose stamp is older than @before. */
u32 mthca_flush_qps(struct mthca_cq *cq, struct mthca_stamp before, u32 entries, struct ib_wc *wc)
{
	struct mthca_qp *qp;
	unsigned long index;
	u32 found = 0;

	xa_for_each(&cq->qps, index, qp) {
		if (qp->ibqp.send_cq == &cq->ibcq)
			found += mthca_flush_if_lost(qp, &qp->sq, before, entries - found,
						     wc + found);
		if (qp->ibqp.recv_cq == &cq->ibcq && found <= entries)
			found += mthca_flush_if_lost(qp, &qp->rq, before, entries - found,
						     wc + found);
		if (found > entries)
			break;
	}
	return found;
}

/* Tells whether a kernel CQ is armed and has something to poll. The caller holds its EQ's lock. */
bool mthca_cq_event_is_due(struct mthca_cq *cq)
{
	struct mthca_stamp before = READ_ONCE(to_mthca(cq->ibcq.device)->flush.before);
	bool due;

	spin_lock(&cq->lock);
	due = cq->notifier.armed && (!list_empty(&cq->soft_ready) || !list_empty(&cq->backlog) ||
				     cq->sends_overdue || mthca_cq_outstanding(cq) ||
				     mthca_flush_qps(cq, before, 0, NULL));
	spin_unlock(&cq->lock);
	return due;
}

/**
 * mthca_request_flush() - say that a kernel CQ may have completions outside its ring
 * @ibcq: the CQ
 *
 * Polling then looks for them, and the CQ's event is raised if it is due. Any context.
 */
void mthca_request_flush(struct ib_cq *ibcq)
{
	struct mthca_dev *dev = to_mthca(ibcq->device);
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	unsigned long irq_flags;

	mthca_set_stamp(&cq->ring_only, MTHCA_STAMP_NONE);

	spin_lock_irqsave(&dev->flush.lock, irq_flags);
	if (list_empty(&cq->flush_entry)) {
		list_add_tail(&cq->flush_entry, &dev->flush.cqs);
		queue_work(dev->card->wq, &dev->flush.work);
	}
	spin_unlock_irqrestore(&dev->flush.lock, irq_flags);
}

/*
 * For a CQ that has left its table. The caller then takes the EQ's lock, to wait for a handler
 * that the work item is running.
 */
void mthca_cancel_flush(struct mthca_cq *cq)
{
	scoped_guard(spinlock_irq, &to_mthca(cq->ibcq.device)->flush.lock)
		list_del_init(&cq->flush_entry);
}

/* Returns the EQ of the next CQ on the list, or NULL. Only that EQ's lock keeps the CQ alive. */
static struct mthca_eq *mthca_next_flush(struct mthca_dev *dev, u32 *cqn)
{
	struct mthca_eq *eq = NULL;
	struct mthca_cq *cq;

	spin_lock_irq(&dev->flush.lock);
	cq = list_first_entry_or_null(&dev->flush.cqs, struct mthca_cq, flush_entry);
	if (cq) {
		list_del_init(&cq->flush_entry);
		*cqn = cq->cqn;
		eq = cq->notifier.eq;
	}
	spin_unlock_irq(&dev->flush.lock);
	return eq;
}

/* Calls the handler of a kernel CQ that is armed and has something to poll. For work items. */
void mthca_raise_if_due(struct mthca_eq *eq, u32 cqn)
{
	struct mthca_cq_notifier *notifier;

	/* Handlers raise soft interrupts, and expect them to run soon after. */
	local_bh_disable();
	spin_lock_irq(&eq->lock);
	notifier = mthca_table_find(&eq->dev->cqs, cqn);
	if (notifier && notifier->cqn == cqn && notifier->eq == eq &&
	    mthca_cq_event_is_due(to_mthca_cq(notifier->ibcq)))
		mthca_cq_call_handler(notifier);
	spin_unlock_irq(&eq->lock);
	local_bh_enable();
}
EXPORT_SYMBOL_IF_KUNIT(mthca_raise_if_due);

static void mthca_raise_flush_events(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, flush.work);
	struct mthca_eq *eq;
	u32 cqn;

	while ((eq = mthca_next_flush(dev, &cqn))) {
		mthca_raise_if_due(eq, cqn);
		cond_resched();
	}
}

void mthca_flush_init(struct mthca_dev *dev)
{
	dev->flush.before = mthca_stamp_now(dev);
	spin_lock_init(&dev->flush.lock);
	INIT_LIST_HEAD(&dev->flush.cqs);
	INIT_WORK(&dev->flush.work, mthca_raise_flush_events);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_flush_init);
