// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Verbs attributes to the QP context, and back.
 *
 * The card takes from a mailbox only what the transition always needs and what the
 * mailbox's mask names, so each one is built afresh from the request. Which fields a
 * transition always reads is not documented, so an attribute that was not given stays 0,
 * as drivers have always sent it.
 */

#include "datapath/datapath.h"
#include "memory/memory.h"
#include "port/port.h"
#include "verbs/verbs.h"

#define MTHCA_LOG_ACK_EVERY	10
#define MTHCA_LOG_IN_FLIGHT	9
#define MTHCA_LOG_MAX_MESSAGE	31
#define MTHCA_LOG_MAX_DATAGRAM	11

/* Arbitration keeps the kernel's RC traffic apart from that of processes. */
#define MTHCA_SCHEDULE_KERNEL	1
#define MTHCA_SCHEDULE_USER	2

static u32 mthca_qpc_change_mask(int mask)
{
	static const struct {
		int attributes;
		u32 changes;
	} map[] = {
		{ IB_QP_ALT_PATH, MTHCA_CHANGE_ALT_PATH },
		{ IB_QP_ACCESS_FLAGS | IB_QP_MAX_DEST_RD_ATOMIC, MTHCA_CHANGE_ACCESS },
		{ IB_QP_PKEY_INDEX, MTHCA_CHANGE_PKEY },
		{ IB_QP_QKEY, MTHCA_CHANGE_QKEY },
		{ IB_QP_MIN_RNR_TIMER, MTHCA_CHANGE_RNR_TIMER },
		{ IB_QP_AV, MTHCA_CHANGE_PATH },
		{ IB_QP_MAX_QP_RD_ATOMIC, MTHCA_CHANGE_RD_ATOMIC },
		{ IB_QP_MAX_DEST_RD_ATOMIC, MTHCA_CHANGE_DEST_RD_ATOMIC },
		{ IB_QP_PATH_MIG_STATE, MTHCA_CHANGE_MIGRATION },
		{ IB_QP_PORT, MTHCA_CHANGE_PORT },
		{ IB_QP_RETRY_CNT, MTHCA_CHANGE_RETRY },
		{ IB_QP_TIMEOUT, MTHCA_CHANGE_TIMEOUT },
		{ IB_QP_RNR_RETRY, MTHCA_CHANGE_RNR_RETRY },
	};
	u32 changes = 0;

	for (size_t i = 0; i < ARRAY_SIZE(map); i++)
		if (mask & map[i].attributes)
			changes |= map[i].changes;
	return changes;
}

static bool mthca_out_of_range(const struct mthca_qp *qp, const char *name, u32 value, u32 min,
			       u32 max)
{
	if (value >= min && value <= max)
		return false;
	mthca_refuse_qp(qp, -EINVAL, "%s is %u, not %u to %u", name, value, min, max);
	return true;
}

static bool mthca_attr_valid(const struct mthca_dev *dev, const struct mthca_qp *qp,
			     const struct ib_qp_attr *attr, int mask)
{
	const struct mthca_limits *limits = &dev->limits;

	if (mask & IB_QP_PORT &&
	    mthca_out_of_range(qp, "port_num", attr->port_num, 1, limits->ports))
		return false;
	if (mask & IB_QP_PKEY_INDEX &&
	    mthca_out_of_range(qp, "pkey_index", attr->pkey_index, 0, limits->pkeys - 1))
		return false;
	if (mask & IB_QP_ALT_PATH &&
	    (mthca_out_of_range(qp, "alt_port_num", attr->alt_port_num, 1, limits->ports) ||
	     mthca_out_of_range(qp, "alt_pkey_index", attr->alt_pkey_index, 0, limits->pkeys - 1)))
		return false;
	if (mask & IB_QP_PATH_MIG_STATE &&
	    mthca_out_of_range(qp, "path_mig_state", attr->path_mig_state, 0, IB_MIG_ARMED))
		return false;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC &&
	    mthca_out_of_range(qp, "max_rd_atomic", attr->max_rd_atomic, 0, limits->max_rd_atomic))
		return false;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC &&
	    mthca_out_of_range(qp, "max_dest_rd_atomic (rdb_per_qp)", attr->max_dest_rd_atomic, 0,
			       BIT(dev->profile.log_rdb_per_qp)))
		return false;

	if (mask & IB_QP_PATH_MTU &&
	    (attr->path_mtu < IB_MTU_256 || attr->path_mtu > IB_MTU_2048)) {
		mthca_refuse_qp(qp, -EINVAL,
				"path_mtu is %d (%d bytes), not %d to %d (256 to 2048 bytes)",
				attr->path_mtu, max(ib_mtu_enum_to_int(attr->path_mtu), 0),
				IB_MTU_256, IB_MTU_2048);
		return false;
	}

	/* A Tavor scatters an SRQ's messages under the SRQ's PD. */
	if (!dev->memfree && qp->ibqp.srq && qp->ibqp.srq->pd != qp->ibqp.pd) {
		mthca_refuse_qp(qp, -EINVAL,
				"it is in PD %u and its SRQ in PD %u, but a Tavor needs one PD",
				to_mthca_pd(qp->ibqp.pd)->pdn, to_mthca_pd(qp->ibqp.srq->pd)->pdn);
		return false;
	}
	return true;
}

static u32 mthca_queue_sizes(const struct mthca_qp *qp)
{
	const struct mthca_wq_layout *sq = &qp->sq.layout, *rq = &qp->rq.layout;

	return FIELD_PREP(MTHCA_QPC_LOG_RQ_DEPTH, order_base_2(rq->depth)) |
	       FIELD_PREP(MTHCA_QPC_RQ_STRIDE, rq->shift - MTHCA_UNIT_SHIFT) |
	       FIELD_PREP(MTHCA_QPC_LOG_SQ_DEPTH, order_base_2(sq->depth)) |
	       FIELD_PREP(MTHCA_QPC_SQ_STRIDE, sq->shift - MTHCA_UNIT_SHIFT);
}

/* What was settled when the QP was created. */
static void mthca_qpc_identity(const struct mthca_dev *dev, const struct mthca_qp *qp,
			       struct mthca_qpc *qpc)
{
	const struct mthca_extent *rdb = &dev->profile.table[MTHCA_TABLE_RDB];

	qpc->flags = cpu_to_be32(FIELD_PREP(MTHCA_QPC_SERVICE, qp->service) | MTHCA_QPC_WQE_EVENTS);
	qpc->uar = cpu_to_be32(qp->uar);
	qpc->qpn = cpu_to_be32(qp->qpn);
	qpc->pdn = cpu_to_be32(to_mthca_pd(qp->ibqp.pd)->pdn);
	qpc->lkey = cpu_to_be32(qp->user_ring ? qp->user_ring->mpt.lkey : qp->ring.mpt.lkey);
	qpc->send_cqn = cpu_to_be32(to_mthca_cq(qp->ibqp.send_cq)->cqn);
	qpc->recv_cqn = cpu_to_be32(to_mthca_cq(qp->ibqp.recv_cq)->cqn);
	qpc->rdb = cpu_to_be32(lower_32_bits(rdb->start) +
			       mthca_table_index(&dev->qps, qp->qpn) * rdb->entry_size);
	qpc->requester = cpu_to_be32(FIELD_PREP(MTHCA_QPC_LOG_ACK_EVERY, MTHCA_LOG_ACK_EVERY) |
				     FIELD_PREP(MTHCA_QPC_LOG_IN_FLIGHT, MTHCA_LOG_IN_FLIGHT) |
				     MTHCA_QPC_WRITE |
				     (qp->signal_all ? MTHCA_QPC_SIGNAL_ALL : 0));
	qpc->responder = cpu_to_be32(MTHCA_QPC_SIGNAL_ALL);

	if (mthca_is_datagram(qp))
		qpc->sizes = be32_encode_bits(IB_MTU_2048, MTHCA_QPC_MTU) |
			     be32_encode_bits(MTHCA_LOG_MAX_DATAGRAM, MTHCA_QPC_LOG_MESSAGE);

	if (qp->ibqp.srq) {
		qpc->responder |= cpu_to_be32(MTHCA_QPC_NO_CREDITS);
		qpc->srqn = cpu_to_be32(MTHCA_QPC_USE_SRQ | to_mthca_srq(qp->ibqp.srq)->srqn);
	}
	if (dev->memfree) {
		qpc->sizes |= cpu_to_be32(mthca_queue_sizes(qp));
		qpc->sq_base = cpu_to_be32(qp->sq.layout.offset);
		qpc->sq_db_rec = cpu_to_be32(qp->sq.db.index);
		qpc->rq_db_rec = cpu_to_be32(qp->rq.db.index);
	}
}

/* Truncates @value to the field: the core does not range-check attributes such as PSNs. */
static void mthca_put_field(__be32 *word, u32 field, u32 value)
{
	*word |= cpu_to_be32(value << __ffs(field) & field);
}

static int mthca_qpc_paths(const struct mthca_dev *dev, const struct mthca_qp *qp,
			   const struct ib_qp_attr *attr, int mask, struct mthca_qpc *qpc)
{
	static const u8 migrations[] = {
		[IB_MIG_MIGRATED] = MTHCA_MIGRATION_DONE,
		[IB_MIG_REARM] = MTHCA_MIGRATION_REARM,
		[IB_MIG_ARMED] = MTHCA_MIGRATION_ARMED,
	};
	u32 port = mask & IB_QP_PORT ? attr->port_num : READ_ONCE(qp->port);
	int err = 0;

	mthca_put_field(&qpc->flags, MTHCA_QPC_MIGRATION,
			migrations[mask & IB_QP_PATH_MIG_STATE ? attr->path_mig_state :
				   IB_MIG_MIGRATED]);
	if (mask & IB_QP_PORT || qp->service == MTHCA_SERVICE_MLX)
		mthca_put_field(&qpc->primary.port, MTHCA_PATH_PORT, port);
	if (mask & IB_QP_PKEY_INDEX)
		mthca_put_field(&qpc->primary.port, MTHCA_PATH_PKEY_INDEX, attr->pkey_index);
	if (mask & IB_QP_TIMEOUT)
		mthca_put_field(&qpc->primary.limits, MTHCA_PATH_TIMEOUT, attr->timeout);
	if (mask & IB_QP_RNR_RETRY) {
		mthca_put_field(&qpc->primary.local, MTHCA_PATH_RNR_RETRY, attr->rnr_retry);
		mthca_put_field(&qpc->alternate.local, MTHCA_PATH_RNR_RETRY, attr->rnr_retry);
	}
	if (mask & IB_QP_AV)
		err = mthca_path_encode(dev, &qpc->primary, &attr->ah_attr, port, 0);
	if (err || !(mask & IB_QP_ALT_PATH))
		return err;

	mthca_put_field(&qpc->alternate.port, MTHCA_PATH_PORT, attr->alt_port_num);
	mthca_put_field(&qpc->alternate.port, MTHCA_PATH_PKEY_INDEX, attr->alt_pkey_index);
	mthca_put_field(&qpc->alternate.limits, MTHCA_PATH_TIMEOUT, attr->alt_timeout);
	return mthca_path_encode(dev, &qpc->alternate, &attr->alt_ah_attr, attr->alt_port_num, 0);
}

static void mthca_qpc_responder(const struct mthca_qp *qp, const struct ib_qp_attr *attr, int mask,
				struct mthca_qpc *qpc)
{
	u32 reads = mask & IB_QP_MAX_DEST_RD_ATOMIC ? attr->max_dest_rd_atomic :
						      qp->max_dest_rd_atomic;
	u32 access = mask & IB_QP_ACCESS_FLAGS ? attr->qp_access_flags : qp->access;

	/* The context cannot say "no reads outstanding" except by forbidding them. */
	if (!reads)
		access &= IB_ACCESS_REMOTE_WRITE;
	if (mask & (IB_QP_ACCESS_FLAGS | IB_QP_MAX_DEST_RD_ATOMIC)) {
		mthca_put_field(&qpc->responder, MTHCA_QPC_READ,
				!!(access & IB_ACCESS_REMOTE_READ));
		mthca_put_field(&qpc->responder, MTHCA_QPC_WRITE,
				!!(access & IB_ACCESS_REMOTE_WRITE));
		mthca_put_field(&qpc->responder, MTHCA_QPC_ATOMIC,
				!!(access & IB_ACCESS_REMOTE_ATOMIC));
	}
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		mthca_put_field(&qpc->responder, MTHCA_QPC_LOG_RD_ATOMIC, order_base_2(reads));
	if (mask & IB_QP_RQ_PSN)
		mthca_put_field(&qpc->recv_psn, MTHCA_24_BITS, attr->rq_psn);
	if (mask & IB_QP_MIN_RNR_TIMER)
		mthca_put_field(&qpc->recv_psn, MTHCA_QPC_RNR_TIMER, attr->min_rnr_timer);
	if (mask & IB_QP_QKEY)
		qpc->qkey = cpu_to_be32(attr->qkey);
}

static void mthca_qpc_requester(const struct ib_qp_attr *attr, int mask, struct mthca_qpc *qpc)
{
	if (mask & IB_QP_PATH_MTU) {
		mthca_put_field(&qpc->sizes, MTHCA_QPC_MTU, attr->path_mtu);
		mthca_put_field(&qpc->sizes, MTHCA_QPC_LOG_MESSAGE, MTHCA_LOG_MAX_MESSAGE);
	}
	if (mask & IB_QP_DEST_QPN)
		mthca_put_field(&qpc->remote_qpn, MTHCA_24_BITS, attr->dest_qp_num);
	if (mask & IB_QP_SQ_PSN)
		mthca_put_field(&qpc->send_psn, MTHCA_24_BITS, attr->sq_psn);
	if (mask & IB_QP_RETRY_CNT)
		mthca_put_field(&qpc->requester, MTHCA_QPC_RETRY, attr->retry_cnt);
	if (mask & IB_QP_MAX_QP_RD_ATOMIC && attr->max_rd_atomic) {
		mthca_put_field(&qpc->requester, MTHCA_QPC_LOG_RD_ATOMIC,
				order_base_2(attr->max_rd_atomic));
		qpc->requester |= cpu_to_be32(MTHCA_QPC_READ | MTHCA_QPC_ATOMIC);
	}
}

static void mthca_qpc_schedule(const struct mthca_dev *dev, const struct mthca_qp *qp,
			       struct mthca_qpc *qpc)
{
	__be32 queue = cpu_to_be32(qp->user_ring ? MTHCA_SCHEDULE_USER : MTHCA_SCHEDULE_KERNEL);

	qpc->changes |= cpu_to_be32(MTHCA_CHANGE_SCHEDULE);
	if (dev->memfree)
		qpc->sizes |= queue;
	else
		qpc->tavor_schedule = queue;
}

int mthca_qpc_encode(struct mthca_dev *dev, struct mthca_qp *qp, enum ib_qp_state to,
		     const struct ib_qp_attr *attr, int mask, struct mthca_qpc *qpc)
{
	static const u8 states[] = {
		[IB_QPS_RESET] = MTHCA_QP_RESET,
		[IB_QPS_INIT] = MTHCA_QP_INIT,
		[IB_QPS_RTR] = MTHCA_QP_RTR,
		[IB_QPS_RTS] = MTHCA_QP_RTS,
		[IB_QPS_SQD] = MTHCA_QP_SQD,
		[IB_QPS_SQE] = MTHCA_QP_SQE,
		[IB_QPS_ERR] = MTHCA_QP_ERR,
	};

	if (!mthca_attr_valid(dev, qp, attr, mask))
		return -EINVAL;

	*qpc = (struct mthca_qpc){ .changes = cpu_to_be32(mthca_qpc_change_mask(mask)) };
	mthca_qpc_identity(dev, qp, qpc);
	mthca_put_field(&qpc->flags, MTHCA_QPC_STATE, states[to]);
	mthca_qpc_requester(attr, mask, qpc);
	mthca_qpc_responder(qp, attr, mask, qpc);
	if (to == IB_QPS_RTR && qp->service == MTHCA_SERVICE_RC)
		mthca_qpc_schedule(dev, qp, qpc);
	return mthca_qpc_paths(dev, qp, attr, mask, qpc);
}

static enum ib_qp_state mthca_verbs_state(u32 state)
{
	switch (state) {
	case MTHCA_QP_INIT:
		return IB_QPS_INIT;
	case MTHCA_QP_RTR:
		return IB_QPS_RTR;
	case MTHCA_QP_RTS:
		return IB_QPS_RTS;
	case MTHCA_QP_SQE:
		return IB_QPS_SQE;
	case MTHCA_QP_SQD:
	case MTHCA_QP_DRAINING:
		return IB_QPS_SQD;
	default:
		/*
		 * Also for RESET: if that were wrong, destroy would skip 2RST and free a live
		 * QP.
		 */
		return IB_QPS_ERR;
	}
}

void mthca_qpc_decode(const struct mthca_dev *dev, const struct mthca_qp *qp,
		      const struct mthca_qpc *qpc, struct ib_qp_attr *attr)
{
	u32 migration = be32_get_bits(qpc->flags, MTHCA_QPC_MIGRATION);
	u32 state = be32_get_bits(qpc->flags, MTHCA_QPC_STATE);
	u32 responder = be32_to_cpu(qpc->responder);

	attr->qp_state = mthca_verbs_state(state);
	attr->sq_draining = state == MTHCA_QP_DRAINING;
	if (migration == MTHCA_MIGRATION_ARMED)
		attr->path_mig_state = IB_MIG_ARMED;
	else if (migration == MTHCA_MIGRATION_REARM)
		attr->path_mig_state = IB_MIG_REARM;
	else
		attr->path_mig_state = IB_MIG_MIGRATED;
	attr->path_mtu = be32_get_bits(qpc->sizes, MTHCA_QPC_MTU);
	attr->qkey = be32_to_cpu(qpc->qkey);
	attr->rq_psn = be32_get_bits(qpc->recv_psn, MTHCA_24_BITS);
	attr->sq_psn = be32_get_bits(qpc->send_psn, MTHCA_24_BITS);
	attr->dest_qp_num = be32_get_bits(qpc->remote_qpn, MTHCA_24_BITS);
	attr->qp_access_flags = (responder & MTHCA_QPC_READ ? IB_ACCESS_REMOTE_READ : 0) |
				(responder & MTHCA_QPC_WRITE ? IB_ACCESS_REMOTE_WRITE : 0) |
				(responder & MTHCA_QPC_ATOMIC ? IB_ACCESS_REMOTE_ATOMIC : 0);
	attr->max_rd_atomic = BIT(be32_get_bits(qpc->requester, MTHCA_QPC_LOG_RD_ATOMIC));
	attr->max_dest_rd_atomic = BIT(FIELD_GET(MTHCA_QPC_LOG_RD_ATOMIC, responder));
	attr->min_rnr_timer = be32_get_bits(qpc->recv_psn, MTHCA_QPC_RNR_TIMER);
	attr->retry_cnt = be32_get_bits(qpc->requester, MTHCA_QPC_RETRY);
	attr->port_num = be32_get_bits(qpc->primary.port, MTHCA_PATH_PORT);
	attr->pkey_index = be32_get_bits(qpc->primary.port, MTHCA_PATH_PKEY_INDEX);
	attr->timeout = be32_get_bits(qpc->primary.limits, MTHCA_PATH_TIMEOUT);
	attr->rnr_retry = be32_get_bits(qpc->primary.local, MTHCA_PATH_RNR_RETRY);
	if (mthca_is_datagram(qp))
		return;

	mthca_path_decode(dev, &qpc->primary, &attr->ah_attr);
	mthca_path_decode(dev, &qpc->alternate, &attr->alt_ah_attr);
	attr->alt_port_num = rdma_ah_get_port_num(&attr->alt_ah_attr);
	attr->alt_pkey_index = be32_get_bits(qpc->alternate.port, MTHCA_PATH_PKEY_INDEX);
	attr->alt_timeout = be32_get_bits(qpc->alternate.limits, MTHCA_PATH_TIMEOUT);
}
