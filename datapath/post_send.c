// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posting to a send queue. */

#include "base/base.h"
#include "datapath/datapath.h"
#include "datapath/post.h"
#include "datapath/soft_sq.h"

static const u8 mthca_opcodes[] = {
	[IB_WR_RDMA_WRITE] = MTHCA_WQE_WRITE,
	[IB_WR_RDMA_WRITE_WITH_IMM] = MTHCA_WQE_WRITE_IMM,
	[IB_WR_SEND] = MTHCA_WQE_SEND,
	[IB_WR_SEND_WITH_IMM] = MTHCA_WQE_SEND_IMM,
	[IB_WR_RDMA_READ] = MTHCA_WQE_READ,
	[IB_WR_ATOMIC_CMP_AND_SWP] = MTHCA_WQE_COMPARE_SWAP,
	[IB_WR_ATOMIC_FETCH_AND_ADD] = MTHCA_WQE_FETCH_ADD,
	[IB_WR_SEND_WITH_INV] = MTHCA_WQE_SEND,	/* see fastreg/consumers.c */
};

#define MTHCA_HEADER(flags)	cpu_to_be32(MTHCA_WQE_ONE | (flags))

/* A WQE's flags, by those of its request. */
static const __be32 mthca_header_flags[] = {
	[0] = MTHCA_HEADER(0),
	[IB_SEND_SIGNALED] = MTHCA_HEADER(MTHCA_WQE_SIGNAL),
	[IB_SEND_SOLICITED] = MTHCA_HEADER(MTHCA_WQE_SOLICITED),
	[IB_SEND_SIGNALED | IB_SEND_SOLICITED] =
		MTHCA_HEADER(MTHCA_WQE_SIGNAL | MTHCA_WQE_SOLICITED),
	[IB_SEND_IP_CSUM] = MTHCA_HEADER(MTHCA_WQE_CHECKSUM),
	[IB_SEND_IP_CSUM | IB_SEND_SIGNALED] = MTHCA_HEADER(MTHCA_WQE_CHECKSUM | MTHCA_WQE_SIGNAL),
	[IB_SEND_IP_CSUM | IB_SEND_SOLICITED] =
		MTHCA_HEADER(MTHCA_WQE_CHECKSUM | MTHCA_WQE_SOLICITED),
	[IB_SEND_IP_CSUM | IB_SEND_SIGNALED | IB_SEND_SOLICITED] =
		MTHCA_HEADER(MTHCA_WQE_CHECKSUM | MTHCA_WQE_SIGNAL | MTHCA_WQE_SOLICITED),
};

static bool mthca_is_send(const struct ib_send_wr *wr)
{
	return wr->opcode == IB_WR_SEND || wr->opcode == IB_WR_SEND_WITH_IMM;
}

/* ib_drain_sq() posts an empty RDMA write even to a UD QP. In ERR the card only flushes it. */
static bool mthca_is_drain(const struct mthca_qp *qp, const struct ib_send_wr *wr)
{
	return qp->state == IB_QPS_ERR && wr->opcode == IB_WR_RDMA_WRITE && !wr->num_sge;
}

static void *mthca_put_datagram(struct mthca_wqe_datagram *segment,
				const struct ib_ud_wr *wr, bool memfree)
{
	const struct mthca_ah *ah = to_mthca_ah(wr->ah);

	if (memfree) {
		segment->vector = ah->vector;
	} else {
		segment->vector_lkey = ah->lkey;
		segment->vector_address = ah->address;
	}
	segment->qpn = cpu_to_be32(wr->remote_qpn);
	segment->qkey = cpu_to_be32(wr->remote_qkey);
	return segment + 1;
}

static void *mthca_end_inline(struct mthca_wqe_inline *segment, u32 length)
{
	segment->length = cpu_to_be32(MTHCA_WQE_INLINE | length);
	return (void *)segment + ALIGN(struct_size(segment, data, length), MTHCA_UNIT);
}

static noinline void *mthca_put_inline(const struct mthca_qp *qp, struct mthca_wqe_inline *segment,
				       const struct ib_send_wr *wr)
{
	u32 length = 0;

	if (wr->opcode > IB_WR_SEND_WITH_IMM && wr->opcode != IB_WR_SEND_WITH_INV) {
		mthca_refuse_qp(qp, -EINVAL,
				"opcode is %d, but only sends and RDMA writes can be inline",
				wr->opcode);
		return NULL;
	}

	for (int i = 0; i < wr->num_sge; i++) {
		const struct ib_sge *sge = &wr->sg_list[i];

		if (sge->length > qp->max_inline - length) {
			mthca_refuse_qp(qp, -EINVAL, "inline data reaches %llu bytes, at most %u",
					(u64)length + sge->length, qp->max_inline);
			return NULL;
		}
		memcpy(segment->data + length, (void *)(uintptr_t)sge->addr, sge->length);
		length += sge->length;
	}
	return length ? mthca_end_inline(segment, length) : segment;
}

static void *mthca_bad_opcode(const struct mthca_qp *qp, const struct ib_send_wr *wr)
{
	mthca_refuse_opcode(qp, wr);
	return NULL;
}

static void *mthca_bad_invalidate(const struct mthca_qp *qp)
{
	mthca_refuse_invalidate(qp);
	return NULL;
}

static void *mthca_bad_sges(const struct mthca_qp *qp, const struct ib_send_wr *wr)
{
	mthca_refuse_send_sges(qp, wr);
	return NULL;
}

static noinline void *mthca_put_drain(const struct mthca_qp *qp, struct mthca_wqe *wqe,
				      const struct ib_send_wr *wr)
{
	return mthca_is_drain(qp, wr) ? wqe + 1 : mthca_bad_opcode(qp, wr);
}

/* The packet in full: headers, payload, padding, and room for the card's CRC. */
static noinline void *mthca_put_mlx(struct mthca_qp *qp, struct mthca_wqe *wqe,
				    const struct ib_send_wr *wr)
{
	struct mthca_wqe_data *headers = (struct mthca_wqe_data *)(wqe + 1);
	struct mthca_wqe_inline *trailer;
	u64 payload = 0;

	if (!mthca_is_send(wr))
		return mthca_put_drain(qp, wqe, wr);

	for (int i = 0; i < wr->num_sge; i++)
		payload += wr->sg_list[i].length;
	if (payload > ib_mtu_enum_to_int(IB_MTU_2048)) {
		mthca_refuse_qp(qp, -EINVAL, "a send's length is %llu, at most 2048", payload);
		return NULL;
	}
	if (mthca_mlx_headers(qp, ud_wr(wr), payload, wqe))
		return NULL;

	trailer = (void *)mthca_put_sges(headers + 1, wr->sg_list, wr->num_sge);
	memset(trailer, 0, MTHCA_UNIT);
	return mthca_end_inline(trailer, ALIGN(payload, 4) - payload + sizeof(u32));
}

static void *mthca_put_remote(struct mthca_wqe_remote *segment, u64 address, u32 rkey)
{
	segment->address = cpu_to_be64(address);
	segment->rkey = cpu_to_be32(rkey);
	segment->rsvd = 0;
	return segment + 1;
}

static void *mthca_put_atomic(void *segment, const struct ib_atomic_wr *wr)
{
	struct mthca_wqe_atomic *atomic = mthca_put_remote(segment, wr->remote_addr, wr->rkey);
	bool swap = wr->wr.opcode == IB_WR_ATOMIC_CMP_AND_SWP;

	atomic->operand = cpu_to_be64(swap ? wr->swap : wr->compare_add);
	atomic->compare = cpu_to_be64(swap ? wr->compare_add : 0);
	return atomic + 1;
}

/* Returns the end of the WQE, or NULL if the request is not valid for this QP. */
static void *mthca_build_send(struct mthca_qp *qp, struct mthca_wqe *wqe,
			      const struct ib_send_wr *wr, bool memfree)
{
	u32 flags = wr->send_flags;
	void *end = wqe + 1;

	if (unlikely((u32)wr->num_sge > qp->sq.layout.max_sge))
		return mthca_bad_sges(qp, wr);

	wqe->flags = mthca_header_flags[flags & (IB_SEND_SIGNALED | IB_SEND_SOLICITED |
						 (memfree ? IB_SEND_IP_CSUM : 0))];
	wqe->immediate = wr->ex.imm_data;

	if (qp->service == MTHCA_SERVICE_UD) {
		if (unlikely(!mthca_is_send(wr)))
			return mthca_put_drain(qp, wqe, wr);
		end = mthca_put_datagram(end, ud_wr(wr), memfree);
	} else if (unlikely(qp->service == MTHCA_SERVICE_MLX)) {
		return mthca_put_mlx(qp, wqe, wr);
	} else if (!mthca_is_send(wr)) {
		u32 opcode = wr->opcode;

		if (unlikely(opcode >= IB_WR_RDMA_READ && qp->service != MTHCA_SERVICE_RC))
			return mthca_bad_opcode(qp, wr);
		if (likely(opcode <= IB_WR_RDMA_READ))
			end = mthca_put_remote(end, rdma_wr(wr)->remote_addr, rdma_wr(wr)->rkey);
		else if (opcode <= IB_WR_ATOMIC_FETCH_AND_ADD && wr->num_sge == 1)
			end = mthca_put_atomic(end, atomic_wr(wr));
		else if (opcode != IB_WR_SEND_WITH_INV)
			return mthca_bad_opcode(qp, wr);
		else if (!to_mthca_pd(qp->ibqp.pd)->peers_invalidate)
			return mthca_bad_invalidate(qp);
	}

	if (unlikely(flags & IB_SEND_INLINE && qp->max_inline))
		return mthca_put_inline(qp, end, wr);
	if (!mthca_is_single_sge(wr->sg_list, wr->num_sge))
		return mthca_put_sges(end, wr->sg_list, wr->num_sge) ?: mthca_bad_sges(qp, wr);

	mthca_put_sge(end, wr->sg_list);
	return end + MTHCA_UNIT;
}

static int mthca_add_send(struct mthca_qp *qp, const struct ib_send_wr *wr,
			  struct mthca_batch *batch, bool memfree)
{
	bool fence = wr->send_flags & IB_SEND_FENCE;
	struct mthca_wqe *wqe = qp->sq.head_wqe;
	void *end;

	if (mthca_wq_full(&qp->sq)) {
		mthca_refuse_full(qp, &qp->sq, batch->count);
		return -ENOMEM;
	}

	end = mthca_build_send(qp, wqe, wr, memfree);
	if (unlikely(!end))
		return -EINVAL;

	mthca_append_send(qp, mthca_opcodes[wr->opcode], mthca_units(wqe, end), fence, wr->wr_id,
			  batch, memfree);
	return 0;
}

static int mthca_add_soft(struct mthca_qp *qp, const struct ib_send_wr *wr)
{
	struct mthca_soft_sq *sq = qp->soft_sq;
	struct mthca_wqe *wqe;
	void *end;

	/* A request has at most one WQE, so the card's queue has room if this one has. */
	if (unlikely(sq->head - sq->tail >= qp->sq.layout.depth)) {
		mthca_refuse_full(qp, &qp->sq, 0);
		return -ENOMEM;
	}
	if (mthca_is_memory_request(wr))
		return mthca_soft_sq_add_memory(sq, wr);

	wqe = mthca_soft_sq_next_wqe(sq);
	end = mthca_build_send(qp, wqe, wr, to_mthca(qp->ibqp.device)->memfree);
	if (unlikely(!end))
		return -EINVAL;

	mthca_soft_sq_add_wqe(sq, wr, mthca_opcodes[wr->opcode], mthca_units(wqe, end));
	return 0;
}

static noinline __flatten int mthca_post_soft(struct mthca_qp *qp, const struct ib_send_wr *wr,
					      const struct ib_send_wr **bad_wr)
{
	struct mthca_soft_sq *sq = qp->soft_sq;
	unsigned long irq_flags;
	int err = 0;

	spin_lock_irqsave(&sq->cq->lock, irq_flags);
	spin_lock(&qp->sq.lock);
	if (unlikely(!qp->uses_soft_sq))
		mthca_soft_sq_engage(sq);

	for (; wr; wr = wr->next) {
		err = mthca_add_soft(qp, wr);
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
	}
	mthca_soft_sq_run(sq);
	spin_unlock(&qp->sq.lock);
	spin_unlock_irqrestore(&sq->cq->lock, irq_flags);
	return err;
}

/* For a QP that has a software send queue. */
static bool mthca_needs_soft_sq(const struct mthca_qp *qp, const struct ib_send_wr *wr)
{
	if (qp->uses_soft_sq)
		return true;

	while (wr && !mthca_is_memory_request(wr))
		wr = wr->next;
	return wr;
}

static int mthca_post_send(struct mthca_qp *qp, const struct ib_send_wr *wr,
			   const struct ib_send_wr **bad_wr, bool memfree)
{
	struct mthca_batch batch = {};
	unsigned long irq_flags;
	int err;

	if (unlikely(READ_ONCE(qp->state) < IB_QPS_RTS)) {
		*bad_wr = wr;
		mthca_refuse_unready(qp, true);
		return -EINVAL;
	}
	if (unlikely(!wr))
		return 0;

	spin_lock_irqsave(&qp->sq.lock, irq_flags);
	if (unlikely(qp->soft_sq) && mthca_needs_soft_sq(qp, wr)) {
		spin_unlock_irqrestore(&qp->sq.lock, irq_flags);
		return mthca_post_soft(qp, wr, bad_wr);
	}

	for (;;) {
		err = mthca_add_send(qp, wr, &batch, memfree);
		if (unlikely(err) || likely(!wr->next))
			break;
		wr = wr->next;
		if (memfree && unlikely(batch.count == MTHCA_MEMFREE_SEND_BATCH))
			mthca_ring_send(qp, &batch, memfree);
	}
	if (unlikely(err))
		*bad_wr = wr;
	if (likely(!err) || batch.count)
		mthca_ring_send(qp, &batch, memfree);
	spin_unlock_irqrestore(&qp->sq.lock, irq_flags);
	return err;
}

__flatten int mthca_post_send_tavor(struct ib_qp *ibqp, const struct ib_send_wr *wr,
				    const struct ib_send_wr **bad_wr)
{
	return mthca_post_send(to_mthca_qp(ibqp), wr, bad_wr, false);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_post_send_tavor);

__flatten int mthca_post_send_memfree(struct ib_qp *ibqp, const struct ib_send_wr *wr,
				      const struct ib_send_wr **bad_wr)
{
	return mthca_post_send(to_mthca_qp(ibqp), wr, bad_wr, true);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_post_send_memfree);
