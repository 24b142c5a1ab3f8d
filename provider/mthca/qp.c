// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Creating, changing and destroying QPs. */

#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "mthca.h"

#define MTHCA_DATAGRAM_UNITS	(sizeof(struct mthca_wqe_datagram) / MTHCA_UNIT)

static int mthca_check_qp_attr(struct ibv_context *ibcontext,
			       const struct ibv_qp_init_attr_ex *attr)
{
	const struct ibv_qp_cap *cap = &attr->cap;

	if (!check_comp_mask(attr->comp_mask, IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS |
					      IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) ||
	    (attr->qp_type != IBV_QPT_RC && attr->qp_type != IBV_QPT_UC &&
	     attr->qp_type != IBV_QPT_UD) ||
	    (attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS && attr->create_flags) ||
	    (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS &&
	     !check_comp_mask(attr->send_ops_flags, mthca_send_ops(attr->qp_type))))
		return EOPNOTSUPP;

	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd || !attr->send_cq ||
	    !attr->recv_cq)
		return EINVAL;
	/* The kernel would take another context's handle for one of this context. */
	if (attr->pd->context != ibcontext || attr->send_cq->context != ibcontext ||
	    attr->recv_cq->context != ibcontext || (attr->srq && attr->srq->context != ibcontext))
		return EINVAL;
	if (cap->max_send_wr > MTHCA_MAX_WRS || cap->max_recv_wr > MTHCA_MAX_WRS ||
	    cap->max_send_sge > MTHCA_MAX_SGES || cap->max_recv_sge > MTHCA_MAX_SGES ||
	    cap->max_inline_data > MTHCA_MAX_INLINE)
		return EINVAL;
	return 0;
}

static uint32_t mthca_send_wqe_units(const struct ibv_qp_init_attr_ex *attr)
{
	uint32_t inline_bytes = sizeof(struct mthca_wqe_inline) + attr->cap.max_inline_data;
	uint32_t data = max(attr->cap.max_send_sge, (inline_bytes + MTHCA_UNIT - 1) / MTHCA_UNIT);

	/* The smallest slot already has room for an atomic. */
	return 1 + (attr->qp_type == IBV_QPT_UD ? MTHCA_DATAGRAM_UNITS : 1) + data;
}

/* Returns the size of the ring: the receive queue, and then the send queue. */
static size_t mthca_qp_lay_out(struct mthca_qp *qp, const struct ibv_qp_init_attr_ex *attr,
			       bool memfree)
{
	struct mthca_wqes *sq = &qp->sq.wqes, *rq = &qp->rq.wqes;

	mthca_wqes_lay_out(rq, attr->cap.max_recv_wr, 1 + attr->cap.max_recv_sge, memfree);
	mthca_wqes_lay_out(sq, attr->cap.max_send_wr, mthca_send_wqe_units(attr), memfree);
	sq->offset = ((rq->depth << rq->shift) + BIT(sq->shift) - 1) & ~(BIT(sq->shift) - 1);

	/* Receive slots take their room even with an SRQ, but are never used. */
	if (attr->srq)
		rq->depth = 0;
	return sq->offset + (sq->depth << sq->shift);
}

static int mthca_wq_init(struct mthca_context *context, struct mthca_qp *qp, struct mthca_wq *wq,
			 struct ibv_cq *ibcq)
{
	int err;

	wq->qp = qp;
	wq->cq = to_mthca_cq(ibcq);
	wq->is_send = wq == &qp->sq;
	wq->wqes.doorbell = context->uar + (wq->is_send ? MTHCA_DB_SEND : MTHCA_DB_RECV);
	mthca_gate_init(&wq->gate, context, !qp->ring.domain->td);

	err = mthca_wqes_init(&wq->wqes, qp->ring.buf);
	if (err)
		return err;
	mthca_wq_rewind(wq);
	return mthca_db_alloc(context, &wq->wqes.db,
			      wq->is_send ? MTHCA_DB_REC_SEND : MTHCA_DB_REC_RECV);
}

static void mthca_qp_fill_slots(struct mthca_qp *qp, uint32_t recv_sges, bool memfree)
{
	struct mthca_wqes *rq = &qp->rq.wqes;

	if (memfree) {
		mthca_wqes_chain(&qp->sq.wqes, 0, 0);
		mthca_wqes_chain(rq, 0, 1 + recv_sges);
		mthca_wqes_end_lists(rq);
		return;
	}

	mthca_wqes_chain(rq, MTHCA_LINK_RECV, 0);
	for (uint32_t i = 0; i < rq->depth; i++)
		mthca_wqe_of(rq, &rq->slots[i])->flags = htobe32(MTHCA_WQE_SIGNAL);
}

static int mthca_qp_alloc(struct mthca_context *context, struct mthca_qp *qp,
			  const struct ibv_qp_init_attr_ex *attr)
{
	int err;

	qp->datagram = attr->qp_type == IBV_QPT_UD;
	qp->send_units = 1 + (qp->datagram ? MTHCA_DATAGRAM_UNITS : 0);
	if (attr->qp_type == IBV_QPT_RC)
		qp->rdma_opcodes = IBV_WR_ATOMIC_FETCH_AND_ADD + 1;
	else if (attr->qp_type == IBV_QPT_UC)
		qp->rdma_opcodes = IBV_WR_RDMA_WRITE_WITH_IMM + 1;
	qp->signal_all = attr->sq_sig_all;
	pthread_mutex_init(&qp->mutex, NULL);
	qp->rq.srq = attr->srq ? to_mthca_srq(attr->srq) : NULL;

	err = mthca_ring_create(&qp->ring, MTHCA_RING_QP,
				mthca_qp_lay_out(qp, attr, context->memfree),
				to_mthca_pd(attr->pd));
	if (!err)
		err = mthca_wq_init(context, qp, &qp->sq, attr->send_cq);
	if (!err)
		err = mthca_wq_init(context, qp, &qp->rq, attr->recv_cq);
	return err;
}

static void mthca_qp_free(struct mthca_context *context, struct mthca_qp *qp)
{
	mthca_db_free(context, &qp->sq.wqes.db);
	mthca_db_free(context, &qp->rq.wqes.db);
	mthca_ring_destroy(&qp->ring);
	free(qp->sq.wqes.slots);
	free(qp->rq.wqes.slots);
	free(qp);
}

static void mthca_wq_start(struct mthca_wq *wq, uint32_t qpn, uint32_t max_sge)
{
	wq->wqes.number = qpn;
	wq->wqes.max_sge = max_sge;
	mthca_db_start(&wq->wqes.db, wq->is_send ? MTHCA_DB_REC_SEND : MTHCA_DB_REC_RECV, qpn);
	mthca_cq_attach(wq);
}

static int mthca_qp_add(struct mthca_context *context, struct mthca_qp *qp,
			struct ibv_qp_init_attr_ex *given)
{
	struct mthca_qp_cmd cmd = {
		.lkey = qp->ring.mr.ibv_mr.lkey,
		.sq_db_page = mthca_db_page_address(&qp->sq.wqes.db),
		.rq_db_page = mthca_db_page_address(&qp->rq.wqes.db),
		.sq_db_index = qp->sq.wqes.db.index,
		.rq_db_index = qp->rq.wqes.db.index,
	};
	struct ibv_qp_init_attr_ex attr = { .comp_mask = IBV_QP_INIT_ATTR_PD, .pd = given->pd };
	struct ib_uverbs_create_qp_resp resp;
	int err = mthca_card_verb_begin(context);

	if (err)
		return err;

	memcpy(&attr, given, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	err = ibv_cmd_create_qp_ex(&context->verbs.context, &qp->verbs, &attr, &cmd.ibv_cmd,
				   sizeof(cmd), &resp, sizeof(resp));
	if (!err) {
		given->cap = attr.cap;
		/* The links must cover the entries that were granted, as the kernel's do. */
		mthca_qp_fill_slots(qp, attr.cap.max_recv_sge, context->memfree);
		qp->max_inline = attr.cap.max_inline_data;
		qp->short_inline = min_t(uint32_t, qp->max_inline, MTHCA_SHORT_INLINE);
		mthca_wq_start(&qp->sq, qp->verbs.qp.qp_num, attr.cap.max_send_sge);
		mthca_wq_start(&qp->rq, qp->verbs.qp.qp_num, attr.cap.max_recv_sge);
		mthca_join(context, &context->qps, &qp->member);
	}
	mthca_verb_end(context);
	return err;
}

struct ibv_qp *mthca_create_qp_ex(struct ibv_context *ibcontext, struct ibv_qp_init_attr_ex *attr)
{
	struct mthca_context *context = to_mthca_context(ibcontext);
	int err = mthca_check_qp_attr(ibcontext, attr);
	struct mthca_qp *qp;

	if (err)
		return mthca_fail_null(err);
	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return NULL;

	err = mthca_qp_alloc(context, qp, attr);
	if (!err)
		err = mthca_restarting(mthca_qp_add(context, qp, attr));
	if (err) {
		mthca_qp_free(context, qp);
		return mthca_fail_null(err);
	}

	if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		mthca_set_send_ops(qp, context->memfree);
	return &qp->verbs.qp;
}

struct ibv_qp *mthca_create_qp(struct ibv_pd *ibpd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex attr_ex = { .comp_mask = IBV_QP_INIT_ATTR_PD, .pd = ibpd };
	struct ibv_qp *ibqp;

	memcpy(&attr_ex, attr, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	ibqp = mthca_create_qp_ex(ibpd->context, &attr_ex);
	attr->cap = attr_ex.cap;
	return ibqp;
}

/* The receive queue's stamp says whether the card has the QP. Sends must also wait for RTS. */
void mthca_qp_stamp(struct mthca_qp *qp, enum ibv_qp_state state, uint32_t stamp)
{
	store_release(&qp->rq.gate.stamp, stamp);
	store_release(&qp->sq.gate.stamp, state >= IBV_QPS_RTS ? stamp : MTHCA_STALE);
}

/* The caller holds reset_lock and the QP's mutex. */
static void mthca_qp_set_state(struct mthca_context *context, struct mthca_qp *qp,
			       enum ibv_qp_state state)
{
	uint32_t stamp = qp->state == IBV_QPS_RESET ? load_relaxed(&context->epoch) :
						      load_relaxed(&qp->rq.gate.stamp);

	/* A post that finds the state good enough takes a stale stamp for a lost queue. */
	if (state == IBV_QPS_RESET) {
		qp->state = state;
		mthca_qp_stamp(qp, state, MTHCA_STALE);
		return;
	}
	mthca_qp_stamp(qp, state, stamp);
	qp->state = state;

	if (!mthca_is_installed(context, stamp)) {
		mthca_request_flush(&qp->sq);
		mthca_request_flush(&qp->rq);
	}
}

int mthca_query_qp(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask,
		   struct ibv_qp_init_attr *init)
{
	struct mthca_context *context = to_mthca_context(ibqp->context);
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	struct ibv_query_qp cmd;
	int err;

	mthca_verb_begin(context);
	pthread_mutex_lock(&qp->mutex);
	err = ibv_cmd_query_qp(ibqp, attr, mask, init, &cmd, sizeof(cmd));
	/* The card may have failed the QP. Now that the kernel knows, no reset will restore it. */
	if (!err && attr->qp_state == IBV_QPS_ERR && qp->state != IBV_QPS_RESET)
		mthca_qp_set_state(context, qp, IBV_QPS_ERR);
	pthread_mutex_unlock(&qp->mutex);
	mthca_verb_end(context);
	return mthca_fail(err);
}

/* For a QP in RESET. Waiting for the gate first lets a post that is in progress end. */
static void mthca_wq_reset(struct mthca_context *context, struct mthca_wq *wq)
{
	mthca_enter(context, &wq->gate);
	mthca_leave(&wq->gate);
	mthca_cq_purge(wq, false);

	mthca_enter(context, &wq->gate);
	mthca_wq_rewind(wq);
	mthca_leave(&wq->gate);
}

/* A move to RESET or ERR needs no card. */
static int mthca_qp_move(struct mthca_context *context, struct mthca_qp *qp,
			 struct ibv_qp_attr *attr, int mask)
{
	struct ibv_modify_qp cmd = {};
	int err = 0;

	if (mask & IBV_QP_STATE &&
	    (attr->qp_state == IBV_QPS_RESET || attr->qp_state == IBV_QPS_ERR))
		mthca_verb_begin(context);
	else
		err = mthca_card_verb_begin(context);
	if (err)
		return err;

	pthread_mutex_lock(&qp->mutex);
	err = ibv_cmd_modify_qp(&qp->verbs.qp, attr, mask, &cmd, sizeof(cmd));
	if (!err && mask & IBV_QP_STATE)
		mthca_qp_set_state(context, qp, attr->qp_state);
	pthread_mutex_unlock(&qp->mutex);
	mthca_verb_end(context);
	return err;
}

int mthca_modify_qp(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask)
{
	struct mthca_context *context = to_mthca_context(ibqp->context);
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	int err = mthca_restarting(mthca_qp_move(context, qp, attr, mask));

	if (!err && mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_RESET) {
		mthca_wq_reset(context, &qp->rq);
		mthca_wq_reset(context, &qp->sq);
	}
	return mthca_fail(err);
}

static int mthca_qp_remove(void *ibqp)
{
	return ibv_cmd_destroy_qp(ibqp);
}

int mthca_destroy_qp(struct ibv_qp *ibqp)
{
	struct mthca_context *context = to_mthca_context(ibqp->context);
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	int err = mthca_part(context, &qp->member, mthca_qp_remove, ibqp);

	if (err)
		return mthca_fail(err);
	mthca_cq_purge(&qp->rq, true);
	mthca_cq_purge(&qp->sq, true);
	mthca_qp_free(context, qp);
	return 0;
}
