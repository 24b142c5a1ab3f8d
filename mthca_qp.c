// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The life of a queue pair. Its transitions are mthca_qpc.c's job. */

#include "mthca_verbs.h"

/* CONF_SPECIAL_QP's modifiers, and the order of the pairs of special QPs. */
enum mthca_special_kind {
	MTHCA_SPECIAL_SMI,
	MTHCA_SPECIAL_GSI,
	MTHCA_SPECIAL_KINDS
};

static u32 mthca_special_qpn(const struct mthca_dev *dev, enum mthca_special_kind kind, u32 port)
{
	return mthca_first_special_qpn(&dev->limits) + kind * MTHCA_MAX_PORTS + port - 1;
}

static void mthca_withdraw_special(struct mthca_dev *dev, int kinds)
{
	while (kinds--)
		mthca_fw_release(dev, &(struct mthca_cmd){
			.opcode = MTHCA_OP_CONF_SPECIAL_QP,
			.op_mod = kinds,
		});
}

int mthca_qps_start(struct mthca_dev *dev)
{
	for (int kind = 0; kind < MTHCA_SPECIAL_KINDS; kind++) {
		struct mthca_cmd cmd = {
			.opcode = MTHCA_OP_CONF_SPECIAL_QP,
			.op_mod = kind,
			.in_mod = mthca_special_qpn(dev, kind, 1),
		};
		int err = mthca_fw_boot_cmd(dev, &cmd);

		if (err) {
			mthca_withdraw_special(dev, kind);
			return err;
		}
	}
	return 0;
}

void mthca_qps_stop(struct mthca_dev *dev)
{
	mthca_withdraw_special(dev, MTHCA_SPECIAL_KINDS);
}

static int mthca_qp_service(const struct ib_qp *ibqp, const struct ib_qp_init_attr *init, bool user)
{
	switch (init->qp_type) {
	case IB_QPT_RC:
		return MTHCA_SERVICE_RC;
	case IB_QPT_UC:
		return MTHCA_SERVICE_UC;
	case IB_QPT_UD:
		return MTHCA_SERVICE_UD;
	case IB_QPT_SMI:
	case IB_QPT_GSI:
		return user || init->srq || !rdma_is_port_valid(ibqp->device, init->port_num) ?
		       -EINVAL : MTHCA_SERVICE_MLX;
	default:
		return -EOPNOTSUPP;
	}
}

static int mthca_qp_number(struct mthca_dev *dev, struct mthca_qp *qp,
			   const struct ib_qp_init_attr *init)
{
	int err;

	if (qp->service == MTHCA_SERVICE_MLX) {
		enum mthca_special_kind kind = init->qp_type == IB_QPT_SMI ? MTHCA_SPECIAL_SMI :
									     MTHCA_SPECIAL_GSI;

		qp->port = init->port_num;
		qp->qpn = mthca_special_qpn(dev, kind, qp->port);
		qp->ibqp.qp_num = kind;
		return mthca_table_claim(dev, &dev->qps, qp->qpn);
	}

	err = mthca_table_alloc(dev, &dev->qps, &qp->qpn);
	if (err)
		return err;

	qp->qpn &= MTHCA_24_BITS;
	if (qp->qpn == IB_MULTICAST_QPN && dev->qps.size <= MTHCA_24_BITS)
		qp->qpn = mthca_table_index(&dev->qps, qp->qpn);
	qp->ibqp.qp_num = qp->qpn;
	return 0;
}

static void mthca_qp_free_memory(struct mthca_dev *dev, struct mthca_qp *qp)
{
	mthca_db_destroy(dev, &qp->sq.db);
	mthca_db_destroy(dev, &qp->rq.db);
	if (qp->user_ring) {
		mthca_mr_release(dev, qp->user_ring);
		return;
	}

	mthca_cq_detach(to_mthca_cq(qp->ibqp.send_cq), qp);
	if (qp->ibqp.recv_cq != qp->ibqp.send_cq)
		mthca_cq_detach(to_mthca_cq(qp->ibqp.recv_cq), qp);
	mthca_ring_destroy(dev, &qp->ring);
	kvfree(qp->sq.wr_id);
}

static int mthca_qp_user_memory(struct mthca_dev *dev, struct mthca_qp *qp, struct ib_udata *udata)
{
	struct mthca_ucontext *context = mthca_caller(udata);
	struct mthca_create_qp request;
	int err;

	err = ib_copy_validate_udata_in(udata, request, rq_db_index);
	if (err)
		return err;

	qp->uar = context->uar.index;
	qp->user_ring = mthca_mr_hold(dev, context, request.lkey, to_mthca_pd(qp->ibqp.pd)->pdn);
	if (!qp->user_ring)
		return -EINVAL;

	err = mthca_db_adopt(dev, &qp->sq.db, &context->uar, request.sq_db_index,
			     request.sq_db_page) ?:
	      mthca_db_adopt(dev, &qp->rq.db, &context->uar, request.rq_db_index,
			     request.rq_db_page);
	if (err)
		mthca_qp_free_memory(dev, qp);
	return err;
}

static int mthca_qp_kernel_memory(struct mthca_dev *dev, struct mthca_qp *qp, u32 size)
{
	u32 sq_depth = qp->sq.shape.depth, rq_depth = qp->rq.shape.depth;
	int err;

	if (qp->service == MTHCA_SERVICE_MLX) {
		qp->headers = ALIGN(size, MTHCA_MLX_HEADER_ROOM);
		size = qp->headers + sq_depth * MTHCA_MLX_HEADER_ROOM;
	}
	qp->uar = dev->uar.index;

	qp->sq.wr_id = kvmalloc((sq_depth + rq_depth) * sizeof(u64) + rq_depth * sizeof(u32),
				GFP_KERNEL);
	if (!qp->sq.wr_id)
		return -ENOMEM;
	qp->rq.wr_id = qp->sq.wr_id + sq_depth;
	qp->rq.room = (u32 *)(qp->rq.wr_id + rq_depth);

	err = mthca_ring_create(dev, &qp->ring, size, to_mthca_pd(qp->ibqp.pd)->pdn, 0);
	if (err) {
		kvfree(qp->sq.wr_id);
		return err;
	}
	mthca_qp_rewind(qp);

	err = mthca_db_create(dev, &qp->sq.db, MTHCA_RECORD_SEND, qp->qpn) ?:
	      mthca_db_create(dev, &qp->rq.db, MTHCA_RECORD_RECV, qp->qpn) ?:
	      mthca_cq_attach(to_mthca_cq(qp->ibqp.send_cq), qp);
	if (!err && qp->ibqp.recv_cq != qp->ibqp.send_cq)
		err = mthca_cq_attach(to_mthca_cq(qp->ibqp.recv_cq), qp);
	if (err)
		mthca_qp_free_memory(dev, qp);
	return err;
}

void mthca_qp_caps(const struct mthca_qp *qp, struct ib_qp_cap *cap)
{
	cap->max_send_wr = qp->sq.shape.depth;
	cap->max_recv_wr = qp->rq.shape.depth;
	cap->max_send_sge = qp->sq.shape.max_sge;
	cap->max_recv_sge = qp->rq.shape.max_sge;
	cap->max_inline_data = qp->max_inline;
}

/* The card hears of a QP only when it leaves RESET. */
int mthca_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibqp->device);
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	int service = mthca_qp_service(ibqp, init, udata);
	struct mthca_qp_shape shape;
	int err;

	if (init->create_flags)
		return -EOPNOTSUPP;
	if (service < 0)
		return service;
	if (!ibqp->send_cq || !ibqp->recv_cq)
		return -EINVAL;
	if (mthca_is_dead(dev))
		return -EIO;

	err = mthca_qp_shape(dev, service, &init->cap, udata, &shape);
	if (err)
		return err;

	qp->service = service;
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	qp->sq.shape = shape.sq;
	qp->rq.shape = shape.rq;
	qp->max_inline = shape.max_inline;
	mutex_init(&qp->mutex);
	spin_lock_init(&qp->sq.lock);
	spin_lock_init(&qp->rq.lock);

	err = mthca_qp_number(dev, qp, init);
	if (err)
		return err;

	err = udata ? mthca_qp_user_memory(dev, qp, udata) :
		      mthca_qp_kernel_memory(dev, qp, shape.size);
	if (err) {
		mthca_table_free(dev, &dev->qps, qp->qpn);
		return err;
	}

	mthca_qp_caps(qp, &init->cap);
	mthca_table_set(&dev->qps, qp->qpn, qp);
	return 0;
}

/* After 2RST, for a kernel QP. A process purges its own CQs. */
void mthca_qp_purge(struct mthca_qp *qp)
{
	mthca_cq_purge(to_mthca_cq(qp->ibqp.recv_cq), qp);
	if (qp->ibqp.send_cq != qp->ibqp.recv_cq)
		mthca_cq_purge(to_mthca_cq(qp->ibqp.send_cq), qp);
}

int mthca_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibqp->device);
	struct mthca_qp *qp = to_mthca_qp(ibqp);

	mthca_table_set(&dev->qps, qp->qpn, NULL);
	if (qp->state != IB_QPS_RESET) {
		mthca_fw_release(dev, &(struct mthca_cmd){
			.opcode = MTHCA_OP_2RST_QP,
			.op_mod = MTHCA_2RST_DIRECT,
			.in_mod = qp->qpn,
		});
		if (!qp->user_ring)
			mthca_qp_purge(qp);
	}
	mthca_eq_sync(&dev->eq[MTHCA_EQ_ASYNC]);

	mthca_qp_free_memory(dev, qp);
	mthca_table_free(dev, &dev->qps, qp->qpn);
	return 0;
}

void mthca_qp_event(struct mthca_qp *qp, enum ib_event_type type)
{
	struct ib_event event = {
		.device = qp->ibqp.device,
		.event = type,
		.element.qp = &qp->ibqp,
	};

	if (type == IB_EVENT_PATH_MIG && READ_ONCE(qp->alt_port))
		WRITE_ONCE(qp->port, READ_ONCE(qp->alt_port));
	if (type == IB_EVENT_QP_LAST_WQE_REACHED)
		WRITE_ONCE(qp->last_wqe_reported, true);

	if (qp->ibqp.event_handler)
		qp->ibqp.event_handler(&event, qp->ibqp.qp_context);
}

/* Users of an SRQ wait for this event before they destroy a QP. */
void mthca_qp_flush(struct mthca_qp *qp)
{
	if (!qp->user_ring && qp->ibqp.srq && READ_ONCE(qp->state) != IB_QPS_RESET &&
	    !READ_ONCE(qp->last_wqe_reported))
		mthca_qp_event(qp, IB_EVENT_QP_LAST_WQE_REACHED);
}
