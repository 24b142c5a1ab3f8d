// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Fails the queues that the card has lost, and tells their owners. That is every queue when
 * the card dies, or the QPs of a kernel CQ that has failed or has had a bad entry.
 */

#include "base/base.h"
#include "datapath/datapath.h"
#include "events/events.h"
#include "port/port.h"
#include "verbs/verbs.h"

/* For a restorable QP that the card does not have. The caller holds its mutex. */
void mthca_fail_qp(struct mthca_dev *dev, struct mthca_qp *qp, const char *cause)
{
	/* If the device will be unregistered, consumers get no QP_FATAL, only DEVICE_FATAL. */
	bool fatal = qp->state != IB_QPS_ERR && mthca_resets_in_place(dev);

	if (mthca_qp_survives(qp))
		return;
	mthca_qp_release_peer(qp);
	if (fatal && !READ_ONCE(qp->fatal_reported))
		mthca_report_qp_error(qp, cause);
	if (fatal)
		WRITE_ONCE(qp->state, IB_QPS_ERR);
	mthca_qp_flush(qp, fatal);
}

/* Raises no event: the process sees the failure when it polls its poisoned CQs. */
static void mthca_abandon_qp(struct mthca_qp *qp, const char *cause)
{
	mthca_qp_release_peer(qp);
	if (qp->state == IB_QPS_ERR || READ_ONCE(qp->fatal_reported))
		return;

	WRITE_ONCE(qp->fatal_reported, true);
	mthca_report_qp_error(qp, cause);
}

static int mthca_fail_lost_qp(void *object)
{
	struct mthca_qp *qp = object;
	struct mthca_dev *dev = to_mthca(qp->ibqp.device);

	guard(mutex)(&qp->mutex);
	if (qp->state == IB_QPS_RESET || mthca_is_installed(dev, &qp->installed))
		return 0;

	if (mthca_is_restorable(qp->user_ring))
		mthca_fail_qp(dev, qp, "the card has died");
	else
		mthca_abandon_qp(qp, "the card has died");
	return 0;
}

/* The process's library then reads the epoch page. */
static int mthca_wake_lost_cq(void *notifier)
{
	struct mthca_cq *cq = container_of(notifier, struct mthca_cq, notifier);

	if (!READ_ONCE(cq->user_ring))
		return 0;

	guard(mutex)(&cq->resize_mutex);
	if (mthca_is_restorable(cq->user_ring) &&
	    !mthca_is_installed(to_mthca(cq->ibcq.device), &cq->installed))
		mthca_user_cq_wake(cq);
	return 0;
}

/* Tells processes that sleep on a completion channel that they can have their queues back. */
void mthca_wake_processes(struct mthca_dev *dev)
{
	mthca_table_walk(&dev->cqs, mthca_wake_lost_cq);
}

static void mthca_fail_user_cq(struct mthca_dev *dev, struct mthca_cq *cq)
{
	guard(mutex)(&cq->resize_mutex);
	if (!mthca_stamp_before(MTHCA_STAMP_NONE, cq->installed) ||
	    mthca_is_installed(dev, &cq->installed))
		return;

	/* Clear the stamp, so that a later call does nothing. */
	mthca_set_stamp(&cq->installed, MTHCA_STAMP_NONE);
	if (!mthca_is_restorable(cq->user_ring))
		mthca_cq_poison(cq);
	mthca_user_cq_wake(cq);
}

static int mthca_fail_lost_cq(void *notifier)
{
	struct mthca_cq *cq = container_of(notifier, struct mthca_cq, notifier);
	struct mthca_dev *dev = to_mthca(cq->ibcq.device);

	if (READ_ONCE(cq->user_ring))
		mthca_fail_user_cq(dev, cq);
	else if (!mthca_is_installed(dev, &cq->installed))
		mthca_request_flush(&cq->ibcq);
	return 0;
}

/**
 * mthca_fail_objects() - stop the queues that the card has lost, and wake their owners
 * @dev: the device
 *
 * It can be repeated, as it must be when a reset in place is given up.
 */
void mthca_fail_objects(struct mthca_dev *dev)
{
	/* Pairs with mthca_poll_all_sources(). */
	smp_store_release(&dev->flush.before, mthca_stamp_now(dev));

	/* Consumers exist only while the core holds the device. */
	if (!ib_device_try_get(&dev->ibdev))
		return;

	mthca_table_walk(&dev->qps, mthca_fail_lost_qp);
	mthca_table_walk(&dev->cqs, mthca_fail_lost_cq);
	ib_device_put(&dev->ibdev);
}

/* Polling must see the last entries of a queue before it may flush the rest. */
static void mthca_wait_for_polling(struct ib_cq *ibcq)
{
	spin_lock_irq(&to_mthca_cq(ibcq)->lock);
	spin_unlock_irq(&to_mthca_cq(ibcq)->lock);
}

static bool mthca_qp_lacks_completions(const struct mthca_qp *qp)
{
	return mthca_qp_has_cq_error(qp) || READ_ONCE(qp->completion_lost);
}

/* The card cannot complete all of such a QP's requests. Reset the QP and flush it in software. */
static int mthca_take_qp_off_failed_cq(void *object)
{
	struct mthca_qp *qp = object;
	struct mthca_dev *dev = to_mthca(qp->ibqp.device);

	if (qp->user_ring || !mthca_qp_lacks_completions(qp))
		return 0;

	guard(mutex)(&qp->mutex);
	if (qp->state == IB_QPS_RESET || !mthca_is_installed(dev, &qp->installed) ||
	    !mthca_qp_lacks_completions(qp))
		return 0;

	if (qp->ibqp.qp_type == IB_QPT_SMI)
		mthca_port_halt(dev, qp->port);

	mthca_qp_stamp_queues(qp, MTHCA_STAMP_LEAVING);
	if (!mthca_qp_hw2sw(qp))
		mthca_declare_dead(dev, MTHCA_CAUSE_DESTROY_FAILED);
	mthca_eq_sync(mthca_async_eq(dev));
	mthca_wait_for_polling(qp->ibqp.send_cq);
	mthca_wait_for_polling(qp->ibqp.recv_cq);

	mthca_set_stamp(&qp->installed, MTHCA_STAMP_NONE);
	mthca_qp_stamp_queues(qp, MTHCA_STAMP_NONE);
	mthca_fail_qp(dev, qp, mthca_qp_has_cq_error(qp) ? "its CQ has failed" :
							   "its CQ had a bad entry");
	mthca_request_flush(qp->ibqp.send_cq);
	return 0;
}

void mthca_cq_error_work(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, flush.cq_error_work);

	if (!ib_device_try_get(&dev->ibdev))
		return;

	mthca_table_walk(&dev->qps, mthca_take_qp_off_failed_cq);
	ib_device_put(&dev->ibdev);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_cq_error_work);
