// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Posting
 *
 * A request is built in a free slot, and only then linked from the slot before
 * it, so one that is refused leaves no trace. The first WQE of a batch is also
 * described in the doorbell. Each operation is compiled for each family, and
 * there once for chains and once for a lone request, which needs no bookkeeping.
 *
 * A dead card gets no doorbell: the request is accepted, and flushed by its CQ.
 */

#include "mthca_verbs.h"

/* The WQEs that the next doorbell will announce, and the first of them. */
struct mthca_batch {
	u32 count;
	u32 first;	/* its address, opcode and fence, as the doorbell has them */
	u32 units;
};

static const u8 mthca_opcodes[] = {
	[IB_WR_RDMA_WRITE] = MTHCA_WQE_WRITE,
	[IB_WR_RDMA_WRITE_WITH_IMM] = MTHCA_WQE_WRITE_IMM,
	[IB_WR_SEND] = MTHCA_WQE_SEND,
	[IB_WR_SEND_WITH_IMM] = MTHCA_WQE_SEND_IMM,
	[IB_WR_RDMA_READ] = MTHCA_WQE_READ,
	[IB_WR_ATOMIC_CMP_AND_SWP] = MTHCA_WQE_COMPARE_SWAP,
	[IB_WR_ATOMIC_FETCH_AND_ADD] = MTHCA_WQE_FETCH_ADD,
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

static __always_inline bool mthca_wq_full(const struct mthca_wq *wq)
{
	/* Pairs with mthca_wq_retire(): polling is done with the slots before the tail. */
	return unlikely(wq->head - smp_load_acquire(&wq->tail) >= wq->shape.depth);
}

static noinline __cold void mthca_log_full(struct mthca_qp *qp, struct mthca_wq *wq, u32 batched)
{
	mthca_err_limited(to_mthca(qp->ibqp.device),
			  "%s %06x full (%u head, %u tail, %d max, %d nreq)\n",
			  wq == &qp->sq ? "SQ" : "RQ", qp->qpn, wq->head - batched, wq->tail,
			  wq->shape.depth, batched);
}

static __always_inline void mthca_wq_push(struct mthca_qp *qp, struct mthca_wq *wq, u64 wr_id)
{
	u32 slot = wq->head_slot;

	wq->wr_id[slot++] = wr_id;
	if (likely(slot != wq->run_end)) {
		wq->head_slot = slot;
		wq->head_wqe = (void *)wq->head_wqe + wq->stride;
	} else {
		mthca_wq_start_run(wq, &qp->ring, slot == wq->shape.depth ? 0 : slot);
	}
	WRITE_ONCE(wq->head, wq->head + 1);
}

static __always_inline void mthca_put_sge(struct mthca_wqe_data *entry, const struct ib_sge *sge)
{
	u32 length = sge->length, lkey = sge->lkey;

	entry->address = cpu_to_be64(sge->addr);
	entry->length = cpu_to_be32(length);
	entry->lkey = cpu_to_be32(lkey);
}

/* Most requests have one entry, of a length that needs no special care. */
static __always_inline bool mthca_is_plain(const struct ib_sge *sge, int count)
{
	return likely(count == 1 && (s32)sge->length > 0);
}

/* Returns the end of the list, or NULL if an entry is too long to express. */
static noinline struct mthca_wqe_data *mthca_put_sges(struct mthca_wqe_data *entry,
						      const struct ib_sge *sge, u32 count)
{
	for (; count; count--, sge++) {
		if (likely((s32)sge->length > 0))
			mthca_put_sge(entry++, sge);
		else if (sge->length)
			return NULL;
	}
	return entry;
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

	if (wr->opcode > IB_WR_SEND_WITH_IMM)
		return NULL;

	for (int i = 0; i < wr->num_sge; i++) {
		const struct ib_sge *sge = &wr->sg_list[i];

		if (sge->length > qp->max_inline - length)
			return NULL;
		memcpy(segment->data + length, (void *)(uintptr_t)sge->addr, sge->length);
		length += sge->length;
	}
	return length ? mthca_end_inline(segment, length) : segment;
}

static __always_inline bool mthca_is_send(const struct ib_send_wr *wr)
{
	return wr->opcode == IB_WR_SEND || wr->opcode == IB_WR_SEND_WITH_IMM;
}

/* A QP of any service is drained with an empty RDMA write, which the card only flushes. */
static noinline void *mthca_put_drain(const struct mthca_qp *qp, struct mthca_wqe *wqe,
				      const struct ib_send_wr *wr)
{
	return qp->state == IB_QPS_ERR && wr->opcode == IB_WR_RDMA_WRITE && !wr->num_sge ?
	       wqe + 1 : NULL;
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
	if (payload > ib_mtu_enum_to_int(IB_MTU_2048) ||
	    mthca_mlx_headers(qp, ud_wr(wr), payload, wqe))
		return NULL;

	trailer = (void *)mthca_put_sges(headers + 1, wr->sg_list, wr->num_sge);
	memset(trailer, 0, MTHCA_UNIT);
	return mthca_end_inline(trailer, ALIGN(payload, 4) - payload + sizeof(u32));
}

static __always_inline void *mthca_put_datagram(struct mthca_wqe_datagram *segment,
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

static __always_inline void *mthca_put_remote(struct mthca_wqe_remote *segment, u64 address,
					      u32 rkey)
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
static __always_inline void *mthca_build_send(struct mthca_qp *qp, struct mthca_wqe *wqe,
					      const struct ib_send_wr *wr, bool memfree)
{
	u32 flags = wr->send_flags;
	void *end = wqe + 1;

	if (unlikely((u32)wr->num_sge > qp->sq.shape.max_sge))
		return NULL;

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
			return NULL;
		if (likely(opcode <= IB_WR_RDMA_READ))
			end = mthca_put_remote(end, rdma_wr(wr)->remote_addr, rdma_wr(wr)->rkey);
		else if (opcode < ARRAY_SIZE(mthca_opcodes) && wr->num_sge == 1)
			end = mthca_put_atomic(end, atomic_wr(wr));
		else
			return NULL;
	}

	if (unlikely(flags & IB_SEND_INLINE && qp->max_inline))
		return mthca_put_inline(qp, end, wr);
	if (!mthca_is_plain(wr->sg_list, wr->num_sge))
		return mthca_put_sges(end, wr->sg_list, wr->num_sge);

	mthca_put_sge(end, wr->sg_list);
	return end + MTHCA_UNIT;
}

static __always_inline u32 mthca_units(const struct mthca_wqe *wqe, const void *end)
{
	return (end - (const void *)wqe) >> MTHCA_UNIT_SHIFT;
}

static __always_inline void mthca_ring_send(struct mthca_qp *qp, struct mthca_batch *batch,
					    bool memfree)
{
	struct mthca_dev *dev = to_mthca(qp->ibqp.device);
	u32 first = batch->first;

	if (memfree) {
		first |= FIELD_PREP(MTHCA_DB_SEND_COUNT, batch->count) |
			 FIELD_PREP(MTHCA_DB_SEND_COUNTER, qp->sq.head - batch->count);
		/* The card may act on the record without waiting for the doorbell. */
		dma_wmb();
		WRITE_ONCE(qp->sq.db.cpu->counter, cpu_to_be32((u16)qp->sq.head));
	}

	if (mthca_is_dead(dev))
		mthca_request_flush(dev);
	else
		mthca_ring_doorbell(dev, MTHCA_DB_SEND, first,
				    FIELD_PREP(MTHCA_DB_QUEUE, qp->qpn) | batch->units);
	batch->count = 0;
}

static __always_inline void mthca_link_send(struct mthca_wqe *previous, u32 next, u32 next_size)
{
	WRITE_ONCE(previous->next, cpu_to_be32(next));
	dma_wmb();
	WRITE_ONCE(previous->next_size, cpu_to_be32(next_size));
}

static __always_inline int mthca_add_send(struct mthca_qp *qp, const struct ib_send_wr *wr,
					  struct mthca_batch *batch, bool memfree)
{
	struct mthca_wq *sq = &qp->sq;
	struct mthca_wqe *wqe = sq->head_wqe;
	u32 address, opcode, units, link;
	bool fence;
	void *end;

	if (mthca_wq_full(sq)) {
		mthca_log_full(qp, sq, batch->count);
		return -ENOMEM;
	}

	end = mthca_build_send(qp, wqe, wr, memfree);
	if (unlikely(!end))
		return -EINVAL;
	address = mthca_slot_offset(&sq->shape, sq->head_slot);
	opcode = mthca_opcodes[wr->opcode];
	units = mthca_units(wqe, end);

	fence = wr->send_flags & IB_SEND_FENCE;
	link = units | fence * MTHCA_LINK_FENCE | (memfree ? MTHCA_LINK_DOORBELL : 0);
	if (!batch->count++) {
		batch->first = (memfree ? 0 : address) | opcode | fence * MTHCA_DB_FENCE;
		batch->units = units;
		link |= MTHCA_LINK_DOORBELL;
	}

	/* A Tavor follows links for as far as they go. The others count. */
	if (!memfree) {
		wqe->next = 0;
		wqe->next_size = 0;
	}
	mthca_link_send(sq->newest, address | opcode, link);
	sq->newest = wqe;
	mthca_wq_push(qp, sq, wr->wr_id);
	return 0;
}

static __always_inline int mthca_post_send(struct mthca_qp *qp, const struct ib_send_wr *wr,
					   const struct ib_send_wr **bad_wr, bool memfree,
					   bool lone)
{
	struct mthca_batch batch = {};
	unsigned long irq_flags;
	int err = 0;

	if (unlikely(READ_ONCE(qp->state) < IB_QPS_RTS)) {
		*bad_wr = wr;
		return -EINVAL;
	}

	spin_lock_irqsave(&qp->sq.lock, irq_flags);
	for (; wr; wr = lone ? NULL : wr->next) {
		err = mthca_add_send(qp, wr, &batch, memfree);
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
		if (memfree && unlikely(batch.count == MTHCA_MEMFREE_SEND_BATCH))
			mthca_ring_send(qp, &batch, memfree);
	}
	if (likely(batch.count))
		mthca_ring_send(qp, &batch, memfree);
	spin_unlock_irqrestore(&qp->sq.lock, irq_flags);
	return err;
}

static noinline int mthca_chain_send_tavor(struct ib_qp *ibqp, const struct ib_send_wr *wr,
					   const struct ib_send_wr **bad_wr)
{
	return mthca_post_send(to_mthca_qp(ibqp), wr, bad_wr, false, false);
}

int mthca_post_send_tavor(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad_wr)
{
	if (!wr || wr->next)
		return mthca_chain_send_tavor(ibqp, wr, bad_wr);
	return mthca_post_send(to_mthca_qp(ibqp), wr, bad_wr, false, true);
}

static noinline int mthca_chain_send_memfree(struct ib_qp *ibqp, const struct ib_send_wr *wr,
					     const struct ib_send_wr **bad_wr)
{
	return mthca_post_send(to_mthca_qp(ibqp), wr, bad_wr, true, false);
}

int mthca_post_send_memfree(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			    const struct ib_send_wr **bad_wr)
{
	if (!wr || wr->next)
		return mthca_chain_send_memfree(ibqp, wr, bad_wr);
	return mthca_post_send(to_mthca_qp(ibqp), wr, bad_wr, true, true);
}

static noinline u32 mthca_build_recv_list(const struct mthca_wq_shape *shape,
					  struct mthca_wqe *wqe, const struct ib_recv_wr *wr,
					  bool terminate)
{
	struct mthca_wqe_data *end;

	if ((u32)wr->num_sge > shape->max_sge)
		return 0;

	end = mthca_put_sges((struct mthca_wqe_data *)(wqe + 1), wr->sg_list, wr->num_sge);
	if (!end)
		return 0;
	if (terminate && (void *)end < (void *)wqe + BIT(shape->shift))
		mthca_end_list(end);
	return mthca_units(wqe, end);
}

/* Returns the units of the WQE, or 0 if the request is not valid. One entry must be allowed. */
static __always_inline u32 mthca_build_recv(const struct mthca_wq_shape *shape,
					    struct mthca_wqe *wqe, const struct ib_recv_wr *wr,
					    bool terminate)
{
	struct mthca_wqe_data *entry = (struct mthca_wqe_data *)(wqe + 1);

	if (!mthca_is_plain(wr->sg_list, wr->num_sge))
		return mthca_build_recv_list(shape, wqe, wr, terminate);

	/* Even the smallest slot has room for both. */
	mthca_put_sge(entry, wr->sg_list);
	if (terminate)
		mthca_end_list(entry + 1);
	return 2;
}

/* A Tavor is told with a doorbell, the others with the new total in a record. */
static __always_inline void mthca_ring_recv(struct mthca_dev *dev, u32 number,
					    const struct mthca_db *db, u32 total,
					    struct mthca_batch *batch, bool memfree)
{
	if (memfree) {
		dma_wmb();
		WRITE_ONCE(db->cpu->counter, cpu_to_be32((u16)total));
	}

	if (mthca_is_dead(dev))
		mthca_request_flush(dev);
	else if (!memfree)
		mthca_ring_doorbell(dev, MTHCA_DB_RECV, batch->first | batch->units,
				    FIELD_PREP(MTHCA_DB_QUEUE, number) |
				    batch->count % MTHCA_TAVOR_RECV_BATCH);
	batch->count = 0;
}

/* Tavor only. The address in a receive's link never changes here. */
static __always_inline void mthca_link_recv(struct mthca_wqe **newest, struct mthca_wqe *wqe,
					    u32 own_link, u32 units)
{
	WRITE_ONCE(wqe->next_size, cpu_to_be32(own_link));
	dma_wmb();
	WRITE_ONCE((*newest)->next_size, cpu_to_be32(MTHCA_LINK_DOORBELL | units));
	*newest = wqe;
}

static __always_inline int mthca_add_recv(struct mthca_qp *qp, const struct ib_recv_wr *wr,
					  struct mthca_batch *batch, bool memfree)
{
	struct mthca_wq *rq = &qp->rq;
	struct mthca_wqe *wqe = rq->head_wqe;
	u32 units;

	if (mthca_wq_full(rq)) {
		mthca_log_full(qp, rq, batch->count);
		return -ENOMEM;
	}

	units = mthca_build_recv(&rq->shape, wqe, wr, memfree);
	if (unlikely(!units))
		return -EINVAL;

	if (!memfree) {
		mthca_link_recv(&rq->newest, wqe, MTHCA_LINK_DOORBELL, units);
		if (!batch->count) {
			batch->first = rq->head_slot << rq->shape.shift;
			batch->units = units;
		}
	}
	batch->count++;
	mthca_wq_push(qp, rq, wr->wr_id);
	return 0;
}

static __always_inline void mthca_ring_rq(struct mthca_qp *qp, struct mthca_batch *batch,
					  bool memfree)
{
	mthca_ring_recv(to_mthca(qp->ibqp.device), qp->qpn, &qp->rq.db, qp->rq.head, batch,
			memfree);
}

static __always_inline int mthca_post_recv(struct mthca_qp *qp, const struct ib_recv_wr *wr,
					   const struct ib_recv_wr **bad_wr, bool memfree,
					   bool lone)
{
	struct mthca_batch batch = {};
	unsigned long irq_flags;
	int err = 0;

	if (unlikely(READ_ONCE(qp->state) == IB_QPS_RESET || qp->ibqp.srq)) {
		*bad_wr = wr;
		return -EINVAL;
	}

	spin_lock_irqsave(&qp->rq.lock, irq_flags);
	for (; wr; wr = lone ? NULL : wr->next) {
		err = mthca_add_recv(qp, wr, &batch, memfree);
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
		if (!memfree && unlikely(batch.count == MTHCA_TAVOR_RECV_BATCH))
			mthca_ring_rq(qp, &batch, memfree);
	}
	if (likely(batch.count))
		mthca_ring_rq(qp, &batch, memfree);
	spin_unlock_irqrestore(&qp->rq.lock, irq_flags);
	return err;
}

static noinline int mthca_chain_recv_tavor(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
					   const struct ib_recv_wr **bad_wr)
{
	return mthca_post_recv(to_mthca_qp(ibqp), wr, bad_wr, false, false);
}

int mthca_post_recv_tavor(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad_wr)
{
	if (!wr || wr->next)
		return mthca_chain_recv_tavor(ibqp, wr, bad_wr);
	return mthca_post_recv(to_mthca_qp(ibqp), wr, bad_wr, false, true);
}

static noinline int mthca_chain_recv_memfree(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
					     const struct ib_recv_wr **bad_wr)
{
	return mthca_post_recv(to_mthca_qp(ibqp), wr, bad_wr, true, false);
}

int mthca_post_recv_memfree(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad_wr)
{
	if (!wr || wr->next)
		return mthca_chain_recv_memfree(ibqp, wr, bad_wr);
	return mthca_post_recv(to_mthca_qp(ibqp), wr, bad_wr, true, true);
}

static noinline __cold void mthca_log_srq_full(struct mthca_srq *srq)
{
	mthca_err_limited(to_mthca(srq->ibsrq.device), "SRQ %06x full\n", srq->srqn);
}

static __always_inline int mthca_add_srq(struct mthca_srq *srq, const struct ib_recv_wr *wr,
					 struct mthca_batch *batch, bool memfree)
{
	struct mthca_srq_slot *slot = &srq->slot[srq->first_free];

	if (unlikely(srq->first_free == srq->last_free)) {
		mthca_log_srq_full(srq);
		return -ENOMEM;
	}

	if (unlikely((u32)wr->num_sge > srq->shape.max_sge ||
		     !mthca_build_recv(&srq->shape, slot->wqe, wr, true)))
		return -EINVAL;

	/* A size of 0, here and in the doorbell, is what marks an SRQ. */
	if (!memfree) {
		mthca_link_recv(&srq->newest, slot->wqe, 0, 0);
		if (!batch->count)
			batch->first = srq->first_free << srq->shape.shift;
	}
	batch->count++;
	slot->wr_id = wr->wr_id;
	slot->posted = true;
	srq->first_free = slot->next_free;
	return 0;
}

static __always_inline void mthca_ring_srq(struct mthca_srq *srq, struct mthca_batch *batch,
					   bool memfree)
{
	srq->posted += batch->count;
	mthca_ring_recv(to_mthca(srq->ibsrq.device), srq->srqn, &srq->db, srq->posted, batch,
			memfree);
}

static __always_inline int mthca_post_srq(struct mthca_srq *srq, const struct ib_recv_wr *wr,
					  const struct ib_recv_wr **bad_wr, bool memfree,
					  bool lone)
{
	struct mthca_batch batch = {};
	unsigned long irq_flags;
	int err = 0;

	spin_lock_irqsave(&srq->lock, irq_flags);
	for (; wr; wr = lone ? NULL : wr->next) {
		err = mthca_add_srq(srq, wr, &batch, memfree);
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
		if (!memfree && unlikely(batch.count == MTHCA_TAVOR_RECV_BATCH))
			mthca_ring_srq(srq, &batch, memfree);
	}
	if (likely(batch.count))
		mthca_ring_srq(srq, &batch, memfree);
	spin_unlock_irqrestore(&srq->lock, irq_flags);
	return err;
}

static noinline int mthca_chain_srq_tavor(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
					  const struct ib_recv_wr **bad_wr)
{
	return mthca_post_srq(to_mthca_srq(ibsrq), wr, bad_wr, false, false);
}

int mthca_post_srq_tavor(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr)
{
	if (!wr || wr->next)
		return mthca_chain_srq_tavor(ibsrq, wr, bad_wr);
	return mthca_post_srq(to_mthca_srq(ibsrq), wr, bad_wr, false, true);
}

static noinline int mthca_chain_srq_memfree(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
					    const struct ib_recv_wr **bad_wr)
{
	return mthca_post_srq(to_mthca_srq(ibsrq), wr, bad_wr, true, false);
}

int mthca_post_srq_memfree(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			   const struct ib_recv_wr **bad_wr)
{
	if (!wr || wr->next)
		return mthca_chain_srq_memfree(ibsrq, wr, bad_wr);
	return mthca_post_srq(to_mthca_srq(ibsrq), wr, bad_wr, true, true);
}
