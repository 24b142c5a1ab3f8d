// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * ibv_post_send(). Most posts are a single request with a single SGE, and would spend a good
 * part of their time on setting up the loop over a list. They are done without it.
 */

#include "post.h"

static const uint8_t mthca_opcodes[] = {
	[IBV_WR_RDMA_WRITE] = MTHCA_WQE_WRITE,
	[IBV_WR_RDMA_WRITE_WITH_IMM] = MTHCA_WQE_WRITE_IMM,
	[IBV_WR_SEND] = MTHCA_WQE_SEND,
	[IBV_WR_SEND_WITH_IMM] = MTHCA_WQE_SEND_IMM,
	[IBV_WR_RDMA_READ] = MTHCA_WQE_READ,
	[IBV_WR_ATOMIC_CMP_AND_SWP] = MTHCA_WQE_COMPARE_SWAP,
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = MTHCA_WQE_FETCH_ADD,
};

/* Returns where the data goes, or NULL if the opcode is not valid for this QP. */
static __always_inline void *mthca_put_headers(const struct mthca_qp *qp, struct mthca_wqe *wqe,
					       const struct ibv_send_wr *wr)
{
	uint32_t opcode = wr->opcode;
	void *end = wqe + 1;

	mthca_put_flags(wqe, wr->send_flags);
	wqe->immediate = wr->imm_data;

	if (opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM)
		return qp->datagram ? mthca_put_datagram(end, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
							 wr->wr.ud.remote_qkey) : end;
	if (unlikely(opcode >= qp->rdma_opcodes))
		return NULL;
	if (likely(opcode <= IBV_WR_RDMA_READ))
		return mthca_put_remote(end, wr->wr.rdma.remote_addr, wr->wr.rdma.rkey);
	if (unlikely(wr->num_sge != 1))
		return NULL;

	end = mthca_put_remote(end, wr->wr.atomic.remote_addr, wr->wr.atomic.rkey);
	if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
		return mthca_put_atomic(end, wr->wr.atomic.swap, wr->wr.atomic.compare_add);
	return mthca_put_atomic(end, wr->wr.atomic.compare_add, 0);
}

static __always_inline void *mthca_put_inline(const struct mthca_qp *qp,
					      struct mthca_wqe_inline *segment,
					      const struct ibv_send_wr *wr)
{
	const struct ibv_sge *sge = wr->sg_list;
	uint32_t length = 0;

	if (!mthca_takes_inline(mthca_opcodes[wr->opcode]))
		return NULL;

	for (int left = wr->num_sge; left; left--, sge++) {
		if (unlikely(sge->length > qp->max_inline - length))
			return NULL;
		mthca_copy_inline(segment->data + length, (void *)(uintptr_t)sge->addr,
				  sge->length);
		length += sge->length;
	}
	return (void *)segment + (length ? mthca_end_inline(segment, length) * MTHCA_UNIT : 0);
}

/* For the usual data: one entry, or a few inline bytes. Returns NULL for any other. */
static __always_inline void *mthca_put_single(const struct mthca_qp *qp, void *segment,
					      const struct ibv_send_wr *wr)
{
	const struct ibv_sge *sge = wr->sg_list;
	uint32_t length = sge->length;

	if (!(wr->send_flags & IBV_SEND_INLINE)) {
		if (!mthca_is_plain_length(length))
			return NULL;
		mthca_put_data(segment, sge->addr, length, sge->lkey);
		return segment + MTHCA_UNIT;
	}

	if (length - 1 >= qp->short_inline || unlikely(wr->opcode > IBV_WR_SEND_WITH_IMM))
		return NULL;
	mthca_copy_short(((struct mthca_wqe_inline *)segment)->data, (void *)(uintptr_t)sge->addr,
			 length);
	return segment + mthca_end_inline(segment, length) * MTHCA_UNIT;
}

/* Returns the end of the WQE, or NULL if the data is not valid. */
static __not_inlined void *mthca_put_any_data(const struct mthca_qp *qp, void *segment,
					      const struct ibv_send_wr *wr)
{
	if (unlikely((uint32_t)wr->num_sge > qp->sq.wqes.max_sge))
		return NULL;
	return wr->send_flags & IBV_SEND_INLINE ? mthca_put_inline(qp, segment, wr) :
	       mthca_put_sges(segment, wr->sg_list, wr->num_sge);
}

static __always_inline int mthca_add_send(struct mthca_qp *qp, const struct ibv_send_wr *wr,
					  struct mthca_batch *batch, bool memfree)
{
	struct mthca_wq *sq = &qp->sq;
	struct mthca_slot *slot = load_relaxed(&sq->next);
	struct mthca_wqe *wqe = mthca_wqe_of(&sq->wqes, slot);
	void *data, *end;

	if (mthca_wq_full(sq, sq->head))
		return ENOMEM;
	data = mthca_put_headers(qp, wqe, wr);
	if (unlikely(!data))
		return EINVAL;

	end = likely(wr->num_sge == 1) ? mthca_put_single(qp, data, wr) : NULL;
	if (unlikely(!end))
		end = mthca_put_any_data(qp, data, wr);
	if (unlikely(!end))
		return EINVAL;

	slot->wr_id = wr->wr_id;
	mthca_append_send(sq, slot, wqe, mthca_opcodes[wr->opcode], mthca_units(wqe, end),
			  wr->send_flags & IBV_SEND_FENCE, batch, memfree);
	return 0;
}

/* Leaves the gate. If the card does not have the queue, software completes the requests. */
static __always_inline int mthca_send_list(struct mthca_qp *qp, struct ibv_send_wr *wr,
					   struct ibv_send_wr **bad_wr, bool installed,
					   bool memfree)
{
	struct mthca_batch batch = {};
	int err = 0;

	for (; wr; wr = wr->next) {
		err = mthca_add_send(qp, wr, &batch, memfree);
		if (unlikely(err))
			break;
		if (installed && mthca_send_batch_full(&batch, memfree))
			mthca_ring_send(&qp->sq, &batch, memfree);
	}
	if (!installed)
		mthca_note_lost_requests(&qp->sq);
	else if (likely(batch.count))
		mthca_ring_send(&qp->sq, &batch, memfree);
	mthca_leave(&qp->sq.gate);

	if (likely(!err))
		return 0;
	*bad_wr = wr;
	return mthca_fail(err);
}

static __not_inlined int mthca_send_list_tavor(struct mthca_qp *qp, struct ibv_send_wr *wr,
					       struct ibv_send_wr **bad_wr)
{
	return mthca_send_list(qp, wr, bad_wr, true, false);
}

static __not_inlined int mthca_send_list_memfree(struct mthca_qp *qp, struct ibv_send_wr *wr,
						 struct ibv_send_wr **bad_wr)
{
	return mthca_send_list(qp, wr, bad_wr, true, true);
}

static __not_inlined int mthca_post_send_slow(struct mthca_qp *qp, struct ibv_send_wr *wr,
					      struct ibv_send_wr **bad_wr)
{
	struct mthca_context *context = mthca_qp_context(qp);

	mthca_enter(context, &qp->sq.gate);
	if (qp->state >= IBV_QPS_RTS)
		return mthca_send_list(qp, wr, bad_wr, mthca_wq_is_installed(&qp->sq),
				       context->memfree);

	mthca_leave(&qp->sq.gate);
	*bad_wr = wr;
	return mthca_fail(EINVAL);
}

/* Returns false if the request needs mthca_send_list(), if only to be refused. */
static __always_inline bool mthca_send_single(struct mthca_qp *qp, const struct ibv_send_wr *wr,
					      bool memfree)
{
	struct mthca_batch batch = {};
	struct mthca_wq *sq = &qp->sq;
	struct mthca_slot *slot;
	struct mthca_wqe *wqe;
	void *end;

	if (unlikely(!wr) || wr->next || wr->num_sge != 1 || wr->send_flags & IBV_SEND_FENCE ||
	    mthca_wq_full(sq, sq->head))
		return false;

	slot = load_relaxed(&sq->next);
	wqe = mthca_wqe_of(&sq->wqes, slot);
	end = mthca_put_headers(qp, wqe, wr);
	if (likely(end))
		end = mthca_put_single(qp, end, wr);
	if (unlikely(!end))
		return false;

	slot->wr_id = wr->wr_id;
	mthca_append_send(sq, slot, wqe, mthca_opcodes[wr->opcode], mthca_units(wqe, end), false,
			  &batch, memfree);
	mthca_ring_send(sq, &batch, memfree);
	return true;
}

static __always_inline int mthca_post_send(struct mthca_qp *qp, struct ibv_send_wr *wr,
					   struct ibv_send_wr **bad_wr, bool memfree)
{
	if (!mthca_try_enter(&qp->sq.gate))
		return mthca_post_send_slow(qp, wr, bad_wr);
	if (!mthca_send_single(qp, wr, memfree))
		return memfree ? mthca_send_list_memfree(qp, wr, bad_wr) :
				 mthca_send_list_tavor(qp, wr, bad_wr);
	mthca_leave(&qp->sq.gate);
	return 0;
}

int mthca_post_send_tavor(struct ibv_qp *ibqp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	return mthca_post_send(to_mthca_qp(ibqp), wr, bad_wr, false);
}

int mthca_post_send_memfree(struct ibv_qp *ibqp, struct ibv_send_wr *wr,
			    struct ibv_send_wr **bad_wr)
{
	return mthca_post_send(to_mthca_qp(ibqp), wr, bad_wr, true);
}
