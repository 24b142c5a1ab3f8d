// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * ibv_wr_*(). The builders fill the free slots with the gate parked, and move only the batch's
 * own cursors. Nothing is linked before ibv_wr_complete(), which posts all of the batch or none.
 */

#include "post.h"

#define to_mthca_qp_ex(pointer)	container_of(pointer, struct mthca_qp, verbs.qp_ex)

/* The first unit, and a remote address. */
#define MTHCA_RDMA_UNITS	2

static void mthca_wr_start_unshared(struct ibv_qp_ex *ibqp)
{
	struct mthca_qp *qp = to_mthca_qp_ex(ibqp);
	struct mthca_slot *next = load_acquire(&qp->sq.next);

	qp->batch.first = next;
	qp->batch.next = next;
	qp->batch.head = qp->sq.head;
}

static __not_inlined void mthca_wr_start_slow(struct ibv_qp_ex *ibqp)
{
	mthca_acquire(&to_mthca_qp_ex(ibqp)->sq.gate.state, MTHCA_GATE_PARKED);
	mthca_wr_start_unshared(ibqp);
}

static void mthca_wr_start(struct ibv_qp_ex *ibqp)
{
	atomic_uint *lock = &to_mthca_qp_ex(ibqp)->sq.gate.state;

	if (mthca_try_acquire(lock, MTHCA_GATE_PARKED))
		mthca_wr_start_unshared(ibqp);
	else
		mthca_wr_start_slow(ibqp);
}

static void mthca_wr_fail(struct mthca_wr_batch *batch, int err)
{
	batch->err = batch->err ?: err;
	batch->first = NULL;
	batch->current = NULL;
	batch->data = NULL;
}

/* Starts a WQE that has @units before its data. Returns NULL if the queue is full. */
static __always_inline struct mthca_wqe *mthca_wr_begin(struct ibv_qp_ex *ibqp, uint32_t opcode,
							uint32_t units)
{
	struct mthca_qp *qp = to_mthca_qp_ex(ibqp);
	struct mthca_wr_batch *batch = &qp->batch;
	struct mthca_slot *slot = batch->next;
	unsigned int flags = ibqp->wr_flags;
	uint32_t head = batch->head;
	struct mthca_wqe *wqe;

	if (mthca_wq_full(&qp->sq, head)) {
		mthca_wr_fail(batch, ENOMEM);
		return NULL;
	}

	wqe = mthca_wqe_of(&qp->sq.wqes, slot);
	batch->head = head + 1;
	batch->next = slot->next;
	batch->current = slot;
	batch->data = (void *)wqe + units * MTHCA_UNIT;
	slot->wr_id = ibqp->wr_id;
	slot->opcode = opcode;
	slot->units = units;
	slot->send_flags = flags;
	mthca_put_flags(wqe, flags);
	return wqe;
}

static void mthca_wr_send(struct ibv_qp_ex *ibqp)
{
	mthca_wr_begin(ibqp, MTHCA_WQE_SEND, to_mthca_qp_ex(ibqp)->send_units);
}

static void mthca_wr_send_imm(struct ibv_qp_ex *ibqp, __be32 immediate)
{
	struct mthca_wqe *wqe = mthca_wr_begin(ibqp, MTHCA_WQE_SEND_IMM,
					       to_mthca_qp_ex(ibqp)->send_units);

	if (wqe)
		wqe->immediate = immediate;
}

static __always_inline struct mthca_wqe *mthca_wr_remote(struct ibv_qp_ex *ibqp, uint32_t opcode,
							 uint32_t units, uint32_t rkey,
							 uint64_t address)
{
	struct mthca_wqe *wqe = mthca_wr_begin(ibqp, opcode, units);

	if (wqe)
		mthca_put_remote((void *)(wqe + 1), address, rkey);
	return wqe;
}

static void mthca_wr_rdma_write(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t address)
{
	mthca_wr_remote(ibqp, MTHCA_WQE_WRITE, MTHCA_RDMA_UNITS, rkey, address);
}

static void mthca_wr_rdma_write_imm(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t address,
				    __be32 immediate)
{
	struct mthca_wqe *wqe = mthca_wr_remote(ibqp, MTHCA_WQE_WRITE_IMM, MTHCA_RDMA_UNITS, rkey,
						address);

	if (wqe)
		wqe->immediate = immediate;
}

static void mthca_wr_rdma_read(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t address)
{
	mthca_wr_remote(ibqp, MTHCA_WQE_READ, MTHCA_RDMA_UNITS, rkey, address);
}

static void mthca_wr_compare_swap(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t address,
				  uint64_t compare, uint64_t swap)
{
	struct mthca_wqe *wqe = mthca_wr_remote(ibqp, MTHCA_WQE_COMPARE_SWAP, MTHCA_RDMA_UNITS + 1,
						rkey, address);

	if (wqe)
		mthca_put_atomic((void *)(wqe + MTHCA_RDMA_UNITS), swap, compare);
}

static void mthca_wr_fetch_add(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t address,
			       uint64_t add)
{
	struct mthca_wqe *wqe = mthca_wr_remote(ibqp, MTHCA_WQE_FETCH_ADD, MTHCA_RDMA_UNITS + 1,
						rkey, address);

	if (wqe)
		mthca_put_atomic((void *)(wqe + MTHCA_RDMA_UNITS), add, 0);
}

static void mthca_wr_set_ud_addr(struct ibv_qp_ex *ibqp, struct ibv_ah *ibah, uint32_t qpn,
				 uint32_t qkey)
{
	struct mthca_qp *qp = to_mthca_qp_ex(ibqp);

	if (unlikely(!qp->batch.current))
		mthca_wr_fail(&qp->batch, EINVAL);
	else
		mthca_put_datagram((void *)(mthca_wqe_of(&qp->sq.wqes, qp->batch.current) + 1),
				   ibah, qpn, qkey);
}

/* A request takes its data from one setter. */
static void mthca_wr_end_data(struct mthca_wr_batch *batch, uint32_t units)
{
	batch->data = NULL;
	batch->current->units += units;
}

static void mthca_wr_set_sge(struct ibv_qp_ex *ibqp, uint32_t lkey, uint64_t address,
			     uint32_t length)
{
	struct mthca_wr_batch *batch = &to_mthca_qp_ex(ibqp)->batch;

	if (likely(batch->data) && mthca_is_plain_length(length)) {
		mthca_put_data(batch->data, address, length, lkey);
		mthca_wr_end_data(batch, 1);
	} else if (length) {
		mthca_wr_fail(batch, EINVAL);
	}
}

static void mthca_wr_set_sge_list(struct ibv_qp_ex *ibqp, size_t count, const struct ibv_sge *sges)
{
	struct mthca_qp *qp = to_mthca_qp_ex(ibqp);
	struct mthca_wr_batch *batch = &qp->batch;
	struct mthca_wqe_data *first = batch->data, *end = NULL;

	/* An atomic has room for one entry. */
	if (likely(first) &&
	    count <= (batch->current->opcode > MTHCA_WQE_READ ? 1 : qp->sq.wqes.max_sge))
		end = mthca_put_sges(first, sges, count);
	if (likely(end))
		mthca_wr_end_data(batch, end - first);
	else
		mthca_wr_fail(batch, EINVAL);
}

static void mthca_wr_set_inline_data(struct ibv_qp_ex *ibqp, void *data, size_t length)
{
	struct mthca_qp *qp = to_mthca_qp_ex(ibqp);
	struct mthca_wr_batch *batch = &qp->batch;
	struct mthca_wqe_inline *segment = batch->data;

	if (unlikely(!segment || length > qp->max_inline) ||
	    !mthca_takes_inline(batch->current->opcode)) {
		mthca_wr_fail(batch, EINVAL);
	} else if (likely(length)) {
		mthca_wr_end_data(batch, mthca_end_inline(segment, length));
		mthca_copy_inline(segment->data, data, length);
	}
}

static void mthca_wr_set_inline_data_list(struct ibv_qp_ex *ibqp, size_t count,
					  const struct ibv_data_buf *buf)
{
	struct mthca_qp *qp = to_mthca_qp_ex(ibqp);
	struct mthca_wr_batch *batch = &qp->batch;
	struct mthca_wqe_inline *segment = batch->data;
	uint32_t length = 0;

	if (unlikely(!segment) || !mthca_takes_inline(batch->current->opcode)) {
		mthca_wr_fail(batch, EINVAL);
		return;
	}

	for (; count; count--, buf++) {
		if (unlikely(buf->length > qp->max_inline - length)) {
			mthca_wr_fail(batch, EINVAL);
			return;
		}
		mthca_copy_inline(segment->data + length, buf->addr, buf->length);
		length += buf->length;
	}
	mthca_wr_end_data(batch, length ? mthca_end_inline(segment, length) : 0);
}

static void mthca_wr_abort(struct ibv_qp_ex *ibqp)
{
	struct mthca_qp *qp = to_mthca_qp_ex(ibqp);

	qp->batch = (struct mthca_wr_batch){};
	mthca_leave(&qp->sq.gate);
}

static __always_inline void mthca_append_built(struct mthca_wq *sq, struct mthca_slot *slot,
					       struct mthca_batch *batch, bool memfree)
{
	mthca_append_send(sq, slot, mthca_wqe_of(&sq->wqes, slot), slot->opcode, slot->units,
			  slot->send_flags & IBV_SEND_FENCE, batch, memfree);
}

static __always_inline void mthca_wr_post(struct mthca_qp *qp, bool installed, bool memfree)
{
	struct mthca_batch batch = {};
	struct mthca_wq *sq = &qp->sq;

	for (uint32_t left = qp->batch.head - sq->head; left; left--) {
		mthca_append_built(sq, load_relaxed(&sq->next), &batch, memfree);
		if (installed && mthca_send_batch_full(&batch, memfree))
			mthca_ring_send(sq, &batch, memfree);
	}
	if (!installed)
		mthca_note_lost_requests(sq);
	else if (likely(batch.count))
		mthca_ring_send(sq, &batch, memfree);
}

static __not_inlined int mthca_wr_complete_slow(struct mthca_qp *qp)
{
	struct mthca_context *context = mthca_qp_context(qp);
	struct mthca_wq *sq = &qp->sq;
	int err;

	mthca_resume(context, &sq->gate);
	err = qp->state < IBV_QPS_RTS ? EINVAL : qp->batch.err;
	if (!err) {
		/* A reset has rewound the queue under the batch. */
		if (qp->batch.first != load_relaxed(&sq->next))
			mthca_wqes_rotate(&sq->wqes, qp->batch.first);
		mthca_wr_post(qp, mthca_wq_is_installed(sq), context->memfree);
	}
	mthca_wr_abort(&qp->verbs.qp_ex);
	return mthca_fail(err);
}

static inline int mthca_wr_end(struct mthca_qp *qp)
{
	/* A setter without a builder must not reach a WQE that the card has. */
	qp->batch.current = NULL;
	qp->batch.data = NULL;
	mthca_leave(&qp->sq.gate);
	return 0;
}

static __not_inlined int mthca_wr_list_tavor(struct mthca_qp *qp)
{
	mthca_wr_post(qp, true, false);
	return mthca_wr_end(qp);
}

static __not_inlined int mthca_wr_list_memfree(struct mthca_qp *qp)
{
	mthca_wr_post(qp, true, true);
	return mthca_wr_end(qp);
}

static __always_inline int mthca_wr_complete(struct mthca_qp *qp, bool memfree)
{
	struct mthca_slot *first = qp->batch.first;
	struct mthca_batch batch = {};
	struct mthca_wq *sq = &qp->sq;

	if (!mthca_try_resume(&sq->gate) || unlikely(first != load_relaxed(&sq->next)))
		return mthca_wr_complete_slow(qp);
	if (qp->batch.head != sq->head + 1)
		return memfree ? mthca_wr_list_memfree(qp) : mthca_wr_list_tavor(qp);

	mthca_append_built(sq, first, &batch, memfree);
	mthca_ring_send(sq, &batch, memfree);
	return mthca_wr_end(qp);
}

static int mthca_wr_complete_tavor(struct ibv_qp_ex *ibqp)
{
	return mthca_wr_complete(to_mthca_qp_ex(ibqp), false);
}

static int mthca_wr_complete_memfree(struct ibv_qp_ex *ibqp)
{
	return mthca_wr_complete(to_mthca_qp_ex(ibqp), true);
}

uint64_t mthca_send_ops(enum ibv_qp_type type)
{
	uint64_t ops = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;

	if (type != IBV_QPT_UD)
		ops |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	if (type == IBV_QPT_RC)
		ops |= IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
		       IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
	return ops;
}

void mthca_set_send_ops(struct mthca_qp *qp, bool memfree)
{
	struct ibv_qp_ex *ibqp = &qp->verbs.qp_ex;

	qp->verbs.comp_mask |= VERBS_QP_EX;
	ibqp->wr_start = qp->sq.gate.shared ? mthca_wr_start : mthca_wr_start_unshared;
	ibqp->wr_complete = memfree ? mthca_wr_complete_memfree : mthca_wr_complete_tavor;
	ibqp->wr_abort = mthca_wr_abort;
	ibqp->wr_set_sge = mthca_wr_set_sge;
	ibqp->wr_set_sge_list = mthca_wr_set_sge_list;
	ibqp->wr_set_inline_data = mthca_wr_set_inline_data;
	ibqp->wr_set_inline_data_list = mthca_wr_set_inline_data_list;
	ibqp->wr_send = mthca_wr_send;
	ibqp->wr_send_imm = mthca_wr_send_imm;

	if (qp->datagram) {
		ibqp->wr_set_ud_addr = mthca_wr_set_ud_addr;
		return;
	}
	ibqp->wr_rdma_write = mthca_wr_rdma_write;
	ibqp->wr_rdma_write_imm = mthca_wr_rdma_write_imm;
	if (ibqp->qp_base.qp_type == IBV_QPT_RC) {
		ibqp->wr_rdma_read = mthca_wr_rdma_read;
		ibqp->wr_atomic_cmp_swp = mthca_wr_compare_swap;
		ibqp->wr_atomic_fetch_add = mthca_wr_fetch_add;
	}
}
