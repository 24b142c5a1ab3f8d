// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* QP transitions and queries, on the card or, once it has lost the QP, in software. */

#include <rdma/ib_cache.h>

#include "base/base.h"
#include "base/trace.h"
#include "datapath/datapath.h"
#include "events/events.h"
#include "firmware/cmd.h"
#include "firmware/firmware.h"
#include "port/port.h"
#include "verbs/verbs.h"

static enum mthca_opcode mthca_transition_opcode(enum ib_qp_state from, enum ib_qp_state to)
{
	switch (to) {
	case IB_QPS_RESET:
		return MTHCA_OP_2RST_QP;
	case IB_QPS_INIT:
		return from == IB_QPS_RESET ? MTHCA_OP_RST2INIT_QP : MTHCA_OP_INIT2INIT_QP;
	case IB_QPS_RTR:
		return MTHCA_OP_INIT2RTR_QP;
	case IB_QPS_RTS:
		if (from == IB_QPS_RTR)
			return MTHCA_OP_RTR2RTS_QP;
		if (from == IB_QPS_SQD)
			return MTHCA_OP_SQD2RTS_QP;
		if (from == IB_QPS_SQE)
			return MTHCA_OP_SQERR2RTS_QP;
		return MTHCA_OP_RTS2RTS_QP;
	case IB_QPS_SQD:
		return from == IB_QPS_SQD ? MTHCA_OP_SQD2SQD_QP : MTHCA_OP_RTS2SQD_QP;
	default:
		return MTHCA_OP_2ERR_QP;
	}
}

/*
 * Records the events that this transition can cause, for verbs/missed.c. Call it before the
 * command, because an event can arrive before the command's answer.
 */
static void mthca_note_awaited_events(struct mthca_qp *qp, enum ib_qp_state to,
				      const struct ib_qp_attr *attr, int mask)
{
	if (to == IB_QPS_RESET)
		WRITE_ONCE(qp->awaited_events, 0);
	if (mask & IB_QP_RQ_PSN) {
		WRITE_ONCE(qp->first_recv_psn, attr->rq_psn & MTHCA_24_BITS);
		set_bit(IB_EVENT_COMM_EST, &qp->awaited_events);
	}
	if (mask & IB_QP_EN_SQD_ASYNC_NOTIFY && attr->en_sqd_async_notify)
		set_bit(IB_EVENT_SQ_DRAINED, &qp->awaited_events);
}

/* 2ERR, RTS2SQD and 2RST are documented without a mailbox, but drivers have always passed one. */
static int mthca_run_transition(struct mthca_dev *dev, struct mthca_qp *qp, enum ib_qp_state from,
				enum ib_qp_state to, const struct ib_qp_attr *attr, int mask)
{
	struct mthca_cmd cmd = {
		.opcode = mthca_transition_opcode(from, to),
		.in_mod = qp->qpn,
		.installed = &qp->installed,
	};
	struct mthca_qpc qpc;
	int err;

	if (to == IB_QPS_RESET) {
		mthca_soft_sq_reset(qp);
		cmd.op_mod = MTHCA_2RST_DIRECT | MTHCA_2RST_NO_OUTPUT;
		cmd.wants_out_box = true;
	} else {
		err = mthca_qpc_encode(dev, qp, to, attr, mask, &qpc);
		if (err)
			return err;
		cmd.in = &qpc;
		cmd.in_len = sizeof(qpc);
	}
	if (mask & IB_QP_EN_SQD_ASYNC_NOTIFY && attr->en_sqd_async_notify)
		cmd.in_mod |= MTHCA_SQD_WANT_EVENT;

	mthca_note_awaited_events(qp, to, attr, mask);
	err = mthca_cmd_run(dev, &cmd);

	/* A move to RESET or ERR succeeds if the card no longer has the QP. */
	if (!err || (!cmd.status && mthca_stops_qp(to)))
		return 0;
	if (!cmd.status && mthca_defers(dev, qp->user_ring) && !mthca_is_restorer(dev))
		return 0;

	if (!mthca_is_offline(dev))
		mthca_warn_ratelimited(dev, "modify QP %d->%d returned %d.\n", from, to, err);
	return mthca_fw_refuse(dev, &cmd, err);
}

/* Allocates qp->peer as the QP leaves RESET, so that recovery need not allocate it. */
static int mthca_qp_add_peer(struct mthca_dev *dev, struct mthca_qp *qp)
{
	if (mthca_is_datagram(qp) || mthca_is_drivers_own(qp))
		return 0;

	mthca_remove_lost_peer(dev, qp->qpn);
	if (!qp->peer)
		qp->peer = kzalloc(sizeof(*qp->peer), GFP_KERNEL);
	return qp->peer ? 0 : mthca_refuse_no_memory(dev, "QP transition");
}

static void mthca_qp_note_peer(struct mthca_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	struct mthca_peer *peer = qp->peer;

	if (mask & IB_QP_DEST_QPN)
		peer->remote_qpn = attr->dest_qp_num & MTHCA_24_BITS;
	if (!(mask & IB_QP_AV))
		return;

	peer->qpn = qp->qpn;
	peer->path = attr->ah_attr;
	/* The core looks it up again by its index. */
	peer->path.grh.sgid_attr = NULL;
	rdma_ah_set_port_num(&peer->path, qp->port);
	ib_get_cached_pkey(qp->ibqp.device, qp->port, qp->pkey_index, &peer->pkey);
}

/* What the driver must remember, or do, once the card has accepted a transition. */
static void mthca_qp_finish_transition(struct mthca_dev *dev, struct mthca_qp *qp,
				       enum ib_qp_state to, const struct ib_qp_attr *attr, int mask)
{
	if (mask & IB_QP_PORT)
		WRITE_ONCE(qp->port, attr->port_num);
	if (mask & IB_QP_ALT_PATH)
		WRITE_ONCE(qp->alt_port, attr->alt_port_num);
	if (mask & IB_QP_PATH_MIG_STATE)
		assign_bit(IB_EVENT_PATH_MIG, &qp->awaited_events,
			   attr->path_mig_state != IB_MIG_MIGRATED);
	if (mask & IB_QP_ACCESS_FLAGS)
		qp->access = attr->qp_access_flags;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		qp->max_dest_rd_atomic = attr->max_dest_rd_atomic;

	scoped_guard(spinlock_irq, &qp->sq.lock) {
		if (mask & IB_QP_PKEY_INDEX)
			qp->pkey_index = attr->pkey_index;
		if (mask & IB_QP_QKEY)
			qp->qkey = attr->qkey;
		if (mask & IB_QP_SQ_PSN)
			qp->send_psn = attr->sq_psn;
	}
	if (qp->peer)
		mthca_qp_note_peer(qp, attr, mask);
	WRITE_ONCE(qp->state, to);

	if (to == IB_QPS_RESET) {
		mthca_qp_release_peer(qp);
		/* Dispatch a queued last-WQE event now, before the flags are cleared for reuse. */
		mthca_eq_sync(mthca_async_eq(dev));
		WRITE_ONCE(qp->fatal_reported, false);
		WRITE_ONCE(qp->last_wqe_reported, false);
		if (!qp->user_ring) {
			mthca_qp_purge(qp);
			WRITE_ONCE(qp->completion_lost, false);
			mthca_qp_init_queues(qp);
		}
	}
	if (to != IB_QPS_RESET && mthca_is_restorable(qp->user_ring) &&
	    !mthca_is_installed(dev, &qp->installed))
		mthca_fail_qp(dev, qp, "the card has died");
	/* The consumer may destroy its CM ID next, which the COMM_EST handler uses. */
	if (mthca_stops_qp(to))
		cancel_work_sync(&qp->established_work);
}

/* The port is open only while QP0 can receive from the subnet manager. */
static void mthca_qp0_update_port(struct mthca_dev *dev, struct mthca_qp *qp)
{
	if (qp->state == IB_QPS_RTR)
		mthca_port_open(dev, qp->port);
	else if (mthca_stops_qp(qp->state))
		mthca_port_close(dev, qp->port);
}

/* A restorable QP that a reset has stopped goes back on the card when it next leaves RESET. */
static int mthca_qp_make_usable(struct mthca_dev *dev, struct mthca_qp *qp)
{
	if (mthca_defers(dev, qp->user_ring))
		return 0;

	if (mthca_is_restorable(qp->user_ring) && qp->state == IB_QPS_RESET) {
		if (!qp->user_ring && mthca_qp_has_cq_error(qp))
			return mthca_refuse_qp(qp, -EIO, "its CQ has failed");
		if (!mthca_is_installed(dev, &qp->installed))
			return mthca_qp_install(qp);
	}
	if (!mthca_is_installed(dev, &qp->installed))
		return mthca_refuse_qp(qp, -EIO, "the card has lost it, in a reset or with its CQ");
	return 0;
}

/* Finds the wrong bit in @mask by flipping each in turn and asking ib_modify_qp_is_ok(). */
static __cold int mthca_refuse_mask(const struct mthca_qp *qp, enum ib_qp_state from,
				    enum ib_qp_state to, int mask)
{
	static const char * const bits[] = {
		"STATE", "CUR_STATE", "EN_SQD_ASYNC_NOTIFY", "ACCESS_FLAGS", "PKEY_INDEX", "PORT",
		"QKEY", "AV", "PATH_MTU", "TIMEOUT", "RETRY_CNT", "RNR_RETRY", "RQ_PSN",
		"MAX_QP_RD_ATOMIC", "ALT_PATH", "MIN_RNR_TIMER", "SQ_PSN", "MAX_DEST_RD_ATOMIC",
		"PATH_MIG_STATE", "CAP", "DEST_QPN",
	};
	const char *old = mthca_qp_state_name(from), *new = mthca_qp_state_name(to);

	for (int i = 0; i < ARRAY_SIZE(bits); i++)
		if (ib_modify_qp_is_ok(from, to, qp->ibqp.qp_type, mask ^ BIT(i)))
			return mthca_refuse_qp(qp, -EINVAL, "attr_mask is 0x%x, but %s to %s %s %s",
					       mask, old, new,
					       mask & BIT(i) ? "takes no" : "also needs", bits[i]);
	return mthca_refuse_qp(qp, -EINVAL,
			       "there is no transition from %s to %s with attr_mask 0x%x",
			       old, new, mask);
}

static int mthca_check_transition(const struct mthca_qp *qp, enum ib_qp_state from,
				  enum ib_qp_state to, int mask)
{
	if ((u32)from > IB_QPS_ERR || (u32)to > IB_QPS_ERR)
		return mthca_refuse_qp(qp, -EINVAL, "states %u and %u are not both 0 to %d",
				       from, to, IB_QPS_ERR);
	/*
	 * The card changes a QP's state by itself only from RTS on. Before that, qp->state is
	 * right.
	 */
	if (from != qp->state && qp->state < IB_QPS_RTS)
		return mthca_refuse_qp(qp, -EINVAL, "cur_qp_state is %s, but it is in %s",
				       mthca_qp_state_name(from), mthca_qp_state_name(qp->state));
	if (!ib_modify_qp_is_ok(from, to, qp->ibqp.qp_type, mask))
		return mthca_refuse_mask(qp, from, to, mask);
	return 0;
}

/*
 * Whether a reset moved this kernel QP to ERR. A consumer that is still connecting it then has
 * its remaining transitions succeed without effect, as if the QP had failed just after them.
 */
static bool mthca_failed_in_reset(const struct mthca_dev *dev, const struct mthca_qp *qp)
{
	return !qp->user_ring && qp->state == IB_QPS_ERR && READ_ONCE(qp->fatal_reported) &&
	       !mthca_is_installed(dev, &qp->installed) && !mthca_qp_has_cq_error(qp);
}

static int mthca_qp_move(struct mthca_qp *qp, const struct ib_qp_attr *attr, int mask, bool stops)
{
	struct mthca_dev *dev = to_mthca(qp->ibqp.device);
	struct ib_qp *ibqp = &qp->ibqp;
	enum ib_qp_state from, to;
	int err;

	guard(mutex)(&qp->mutex);
	if (!stops && mthca_failed_in_reset(dev, qp))
		return 0;
	err = stops ? 0 : mthca_qp_make_usable(dev, qp);
	if (err && !mthca_defers(dev, qp->user_ring))
		return err;

	from = mask & IB_QP_CUR_STATE ? attr->cur_qp_state : qp->state;
	to = mask & IB_QP_STATE ? attr->qp_state : from;
	err = mthca_check_transition(qp, from, to, mask);
	if (err)
		return err;
	if (from == IB_QPS_RESET && to == IB_QPS_RESET)
		return 0;
	err = from == IB_QPS_RESET && !stops ? mthca_qp_add_peer(dev, qp) : 0;
	if (err)
		return err;

	err = mthca_run_transition(dev, qp, from, to, attr, mask);
	trace_mthca_qp_transition(dev->card, qp->qpn, from, to, err);
	if (err)
		return err;

	mthca_qp_finish_transition(dev, qp, to, attr, mask);
	if (ibqp->qp_type == IB_QPT_SMI)
		mthca_qp0_update_port(dev, qp);
	return 0;
}

int mthca_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibqp->device);
	struct mthca_verb verb;
	int err;

	if (mask & ~IB_QP_ATTR_STANDARD_BITS)
		return mthca_refuse_qp(to_mthca_qp(ibqp), -EOPNOTSUPP,
				       "attr_mask is 0x%x, but the card takes only 0x%x", mask,
				       (u32)IB_QP_ATTR_STANDARD_BITS);

	/*
	 * A move to RESET or ERR never waits for a reset, because IPoIB makes it from a
	 * workqueue that all cards share.
	 */
	if (mask & IB_QP_STATE && mthca_stops_qp(attr->qp_state))
		return mthca_qp_move(to_mthca_qp(ibqp), attr, mask, true);

	err = mthca_verb_begin(dev, &verb, to_mthca_qp(ibqp)->user_ring);
	if (err)
		return err;
	err = mthca_qp_move(to_mthca_qp(ibqp), attr, mask, false);
	mthca_verb_end(dev, &verb);
	return err;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_modify_qp);

/* What software knows of a QP. */
static void mthca_qp_saved_attr(struct mthca_qp *qp, struct ib_qp_attr *attr)
{
	attr->port_num = READ_ONCE(qp->port);
	attr->qp_access_flags = qp->access;
	attr->max_dest_rd_atomic = qp->max_dest_rd_atomic;
	attr->pkey_index = qp->pkey_index;
	if (!mthca_is_datagram(qp))
		return;

	spin_lock_irq(&qp->sq.lock);
	attr->path_mtu = IB_MTU_2048;
	attr->qkey = qp->qkey;
	attr->sq_psn = qp->send_psn & MTHCA_24_BITS;
	spin_unlock_irq(&qp->sq.lock);
}

/* Takes a QP that survives through the transitions that led to its state. */
static int mthca_qp_replay(struct mthca_qp *qp)
{
	const int masks[] = {
		[IB_QPS_INIT] = IB_QP_STATE | IB_QP_PKEY_INDEX |
				(mthca_is_datagram(qp) ? IB_QP_QKEY : IB_QP_ACCESS_FLAGS) |
				(qp->service == MTHCA_SERVICE_MLX ? 0 : IB_QP_PORT),
		[IB_QPS_RTR] = IB_QP_STATE,
		[IB_QPS_RTS] = IB_QP_STATE | IB_QP_SQ_PSN,
		[IB_QPS_SQD] = IB_QP_STATE,
	};
	struct mthca_dev *dev = to_mthca(qp->ibqp.device);
	struct ib_qp_attr attr = {};
	int err;

	/* No command leads to SQE, and the failed send is gone, so restore the QP to RTS. */
	if (qp->state == IB_QPS_SQE)
		WRITE_ONCE(qp->state, IB_QPS_RTS);

	mthca_qp_saved_attr(qp, &attr);
	err = mthca_qp_install(qp);
	for (enum ib_qp_state to = IB_QPS_INIT; !err && to <= qp->state; to++)
		err = mthca_run_transition(dev, qp, to - 1, to, &attr, masks[to]);
	return err;
}

/* After a reset. A process's QP is left to it. */
int mthca_qp_restore(struct mthca_qp *qp)
{
	guard(mutex)(&qp->mutex);
	if (qp->user_ring || qp->state == IB_QPS_RESET || !mthca_qp_survives(qp))
		return 0;
	return mthca_qp_replay(qp) ?: mthca_qp_rewind(qp);
}

/* Returns whether the card has the QP. If it has refused, the QP fails as a connected one has. */
bool mthca_user_qp_restore(struct mthca_qp *qp)
{
	struct mthca_dev *dev = to_mthca(qp->ibqp.device);

	guard(mutex)(&qp->mutex);
	if (qp->state == IB_QPS_RESET || !mthca_qp_survives(qp))
		return false;
	if (mthca_is_installed(dev, &qp->installed) || !mthca_qp_replay(qp))
		return true;
	if (mthca_is_offline(dev))
		return false;

	/* If the card will not give it back, destroying it tries again. */
	if (mthca_qp_hw2sw(qp))
		mthca_set_stamp(&qp->installed, MTHCA_STAMP_NONE);
	mthca_report_qp_error(qp, "it could not be restored");
	WRITE_ONCE(qp->state, IB_QPS_ERR);
	mthca_qp_flush(qp, true);
	return false;
}

int mthca_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_qp_init_attr *init)
{
	struct mthca_dev *dev = to_mthca(ibqp->device);
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	struct mthca_qpc qpc;
	struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_QUERY_QP,
		.in_mod = qp->qpn,
		.out = &qpc,
		.out_len = sizeof(qpc),
		.installed = &qp->installed,
	};

	memset(attr, 0, sizeof(*attr));

	guard(mutex)(&qp->mutex);
	if (qp->state != IB_QPS_RESET) {
		int err = mthca_cmd_run(dev, &cmd);

		if (cmd.status)
			return mthca_fw_refuse(dev, &cmd, err);
		if (err) {
			mthca_qp_saved_attr(qp, attr);
			attr->qp_state = mthca_qp_survives(qp) ? qp->state : IB_QPS_ERR;
		} else {
			mthca_qpc_decode(dev, qp, &qpc, attr);
			WRITE_ONCE(qp->state, attr->qp_state);
		}
	}

	attr->cur_qp_state = attr->qp_state;
	mthca_qp_caps(qp, &attr->cap);
	init->cap = attr->cap;
	init->sq_sig_type = qp->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR;
	return 0;
}
