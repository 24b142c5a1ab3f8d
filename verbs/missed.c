// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Regenerates the events that a flooded EQ has lost, from the state of each port and
 * queue.
 *
 * The EQ has been repaired by then. After each query the EQ is drained, and an event is
 * generated only if the card has not raised it meanwhile.
 */

#include "base/base.h"
#include "datapath/datapath.h"
#include "events/events.h"
#include "firmware/cmd.h"
#include "port/port.h"
#include "verbs/verbs.h"

/* Dispatches the queued events, then takes the EQ's lock as event handlers expect it held. */
static void mthca_sync_and_lock_eq(struct mthca_eq *eq) __acquires(&eq->lock)
{
	mthca_eq_sync(eq);
	local_bh_disable();
	spin_lock_irq(&eq->lock);
}

static void mthca_unlock_eq(struct mthca_eq *eq) __releases(&eq->lock)
{
	spin_unlock_irq(&eq->lock);
	local_bh_enable();
}

static void mthca_recheck_port(struct mthca_dev *dev, u32 port)
{
	bool *active = &dev->port[port - 1].active;
	bool was_active = READ_ONCE(*active);
	struct ib_port_info info;
	bool up;

	if (mthca_port_info(dev, port, &info))
		return;
	up = FIELD_GET(MTHCA_PORT_STATE, info.linkspeed_portstate) == IB_PORT_ACTIVE;

	mthca_sync_and_lock_eq(mthca_async_eq(dev));
	if (*active == was_active && up != was_active)
		mthca_link_changed(dev, port, up);
	mthca_unlock_eq(mthca_async_eq(dev));
}

static int mthca_recheck_cq(void *notifier)
{
	struct mthca_cq *cq = container_of(notifier, struct mthca_cq, notifier);
	struct mthca_dev *dev = to_mthca(cq->ibcq.device);
	struct mthca_cqc cqc;
	struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_QUERY_CQ,
		.in_mod = cq->cqn,
		.out = &cqc,
		.out_len = sizeof(cqc),
		.installed = &cq->installed,
	};
	u32 status;

	if (READ_ONCE(cq->error) || mthca_cmd_run(dev, &cmd))
		return 0;
	status = be32_get_bits(cqc.flags, MTHCA_CQC_STATUS);

	mthca_sync_and_lock_eq(mthca_async_eq(dev));
	if (status && !cq->error)
		mthca_cq_error(dev, cq->cqn, status == MTHCA_CQC_OVERRUN);
	mthca_unlock_eq(mthca_async_eq(dev));
	return 0;
}

static int mthca_recheck_srq(void *object)
{
	struct mthca_srq *srq = object;
	struct mthca_dev *dev = to_mthca(srq->ibsrq.device);
	u32 limit = READ_ONCE(srq->limit);

	if (!limit || !mthca_is_installed(dev, &srq->installed) ||
	    mthca_srq_get_limit(dev, srq))
		return 0;

	mthca_sync_and_lock_eq(mthca_async_eq(dev));
	if (READ_ONCE(srq->limit) == limit)
		mthca_srq_event(dev, srq->srqn, IB_EVENT_SRQ_LIMIT_REACHED);
	mthca_unlock_eq(mthca_async_eq(dev));
	return 0;
}

static void mthca_raise_if_awaited(struct mthca_qp *qp, enum ib_event_type type)
{
	if (test_bit(type, &qp->awaited_events))
		mthca_qp_event(to_mthca(qp->ibqp.device), qp->qpn, type);
}

/* The card does not say why a QP has failed, so any failure becomes %IB_EVENT_QP_FATAL. */
static int mthca_recheck_qp(void *object)
{
	struct mthca_qp *qp = object;
	struct mthca_dev *dev = to_mthca(qp->ibqp.device);
	enum ib_qp_state before = READ_ONCE(qp->state);
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;

	if (before == IB_QPS_RESET || mthca_query_qp(&qp->ibqp, &attr, 0, &init))
		return 0;

	mthca_sync_and_lock_eq(mthca_async_eq(dev));
	if (!mthca_is_installed(dev, &qp->installed) || READ_ONCE(qp->state) != attr.qp_state)
		goto out;

	if (attr.qp_state == IB_QPS_ERR) {
		if (before != IB_QPS_ERR && !READ_ONCE(qp->fatal_reported))
			mthca_qp_event(dev, qp->qpn, IB_EVENT_QP_FATAL);
		if (qp->ibqp.srq && !READ_ONCE(qp->last_wqe_reported))
			mthca_qp_event(dev, qp->qpn, IB_EVENT_QP_LAST_WQE_REACHED);
		goto out;
	}
	if (attr.qp_state == IB_QPS_RTR && attr.rq_psn != READ_ONCE(qp->first_recv_psn))
		mthca_raise_if_awaited(qp, IB_EVENT_COMM_EST);
	if (attr.qp_state == IB_QPS_SQD && !attr.sq_draining)
		mthca_raise_if_awaited(qp, IB_EVENT_SQ_DRAINED);
	if (attr.qp_state >= IB_QPS_RTS && attr.path_mig_state == IB_MIG_MIGRATED)
		mthca_raise_if_awaited(qp, IB_EVENT_PATH_MIG);
out:
	mthca_unlock_eq(mthca_async_eq(dev));
	return 0;
}

static void mthca_raise_missed_async(struct mthca_eq *eq)
{
	struct mthca_dev *dev = eq->dev;

	if (!READ_ONCE(eq->overflowed)) {
		mthca_table_walk(&dev->cqs, mthca_recheck_cq);
		return;
	}
	if (mthca_eq_repair(eq)) {
		mthca_declare_dead(dev, MTHCA_CAUSE_EQ_OVERFLOW);
		return;
	}

	for (u32 port = 1; port <= dev->limits.ports; port++)
		mthca_recheck_port(dev, port);
	mthca_table_walk(&dev->cqs, mthca_recheck_cq);
	mthca_table_walk(&dev->srqs, mthca_recheck_srq);
	mthca_table_walk(&dev->qps, mthca_recheck_qp);
}

/* From an EQ's work item. */
void mthca_raise_missed(struct mthca_eq *eq)
{
	if (eq->completions) {
		mthca_cqs_raise_missed(eq);
	} else if (ib_device_try_get(&eq->dev->ibdev)) {
		mthca_raise_missed_async(eq);
		ib_device_put(&eq->dev->ibdev);
	}
}
