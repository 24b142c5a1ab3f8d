// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posting to a receive queue, a QP's own or a shared one. */

#include "mthca_wr.h"

/* Returns the units of the WQE, or 0 if the request is not valid. */
static noinline u32 mthca_build_recv_list(const struct mthca_wq_shape *shape,
					  struct mthca_wqe *wqe, const struct ib_recv_wr *wr,
					  u32 *room, bool terminate)
{
	struct mthca_wqe_data *end;
	u64 bytes = 0;

	if ((u32)wr->num_sge > shape->max_sge)
		return 0;

	end = mthca_put_sges((struct mthca_wqe_data *)(wqe + 1), wr->sg_list, wr->num_sge);
	if (!end)
		return 0;
	if (terminate && (void *)end < (void *)wqe + BIT(shape->shift))
		mthca_end_list(end);

	for (int i = 0; i < wr->num_sge; i++)
		bytes += wr->sg_list[i].length;
	*room = min_t(u64, bytes, SZ_2G);
	return mthca_units(wqe, end);
}

/* Even the smallest slot has room for one entry and the end of the list. */
static __always_inline u32 mthca_build_plain_recv(struct mthca_wqe *wqe, const struct ib_sge *sge,
						  u32 *room, bool terminate)
{
	struct mthca_wqe_data *entry = (struct mthca_wqe_data *)(wqe + 1);
	u32 length = sge->length;

	mthca_put_sge(entry, sge);
	*room = length;
	if (terminate)
		mthca_end_list(entry + 1);
	return 2;
}

static __always_inline bool mthca_is_lone_recv(const struct ib_recv_wr *wr)
{
	return likely(wr && !wr->next && wr->num_sge == 1);
}

/* A mem-free card is told the new total, in a record. */
static __always_inline void mthca_record_recv(const struct mthca_db *db, u32 total)
{
	dma_wmb();
	WRITE_ONCE(db->cpu->counter, cpu_to_be32((u16)total));
}

/* Tavor only. */
static __always_inline void mthca_ring_recv(struct mthca_dev *dev, u32 number,
					    const struct mthca_batch *batch)
{
	mthca_ring_doorbell(dev, MTHCA_DB_RECV, batch->first | batch->units,
			    FIELD_PREP(MTHCA_DB_QUEUE, number) |
			    batch->count % MTHCA_TAVOR_RECV_BATCH);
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

/* Takes the WQE that was built in @slot, at the head, into the queue. */
static __always_inline void mthca_rq_push(struct mthca_qp *qp, u32 slot, u64 wr_id, u32 units,
					  struct mthca_batch *batch, bool memfree)
{
	struct mthca_wq *rq = &qp->rq;

	if (!memfree) {
		mthca_link_recv(&rq->newest, rq->head_wqe, MTHCA_LINK_DOORBELL, units);
		if (!batch->count) {
			batch->first = slot << rq->shape.shift;
			batch->units = units;
		}
	}
	batch->count++;
	mthca_wq_push(qp, rq, slot, wr_id);
}

static __always_inline void mthca_ring_rq(struct mthca_qp *qp, struct mthca_batch *batch,
					  bool memfree)
{
	struct mthca_dev *dev = to_mthca(qp->ibqp.device);

	if (memfree)
		mthca_record_recv(&qp->rq.db, qp->rq.head);
	if (mthca_is_dead(dev))
		mthca_request_flush(dev);
	else if (!memfree)
		mthca_ring_recv(dev, qp->qpn, batch);
	batch->count = 0;
}

static __always_inline bool mthca_can_recv(const struct mthca_qp *qp)
{
	return likely(READ_ONCE(qp->state) != IB_QPS_RESET && !qp->ibqp.srq);
}

static __always_inline int mthca_add_recv(struct mthca_qp *qp, const struct ib_recv_wr *wr,
					  struct mthca_batch *batch, bool memfree)
{
	struct mthca_wq *rq = &qp->rq;
	u32 slot = rq->head_slot;
	u32 *room = &rq->room[slot];
	u32 units;

	if (mthca_wq_full(rq)) {
		mthca_log_full(qp, rq, batch->count);
		return -ENOMEM;
	}

	if (mthca_is_plain(wr->sg_list, wr->num_sge))
		units = mthca_build_plain_recv(rq->head_wqe, wr->sg_list, room, memfree);
	else
		units = mthca_build_recv_list(&rq->shape, rq->head_wqe, wr, room, memfree);
	if (unlikely(!units))
		return -EINVAL;

	mthca_rq_push(qp, slot, wr->wr_id, units, batch, memfree);
	return 0;
}

static __always_inline int mthca_chain_recv(struct mthca_qp *qp, const struct ib_recv_wr *wr,
					    const struct ib_recv_wr **bad_wr, bool memfree)
{
	struct mthca_batch batch = {};
	unsigned long irq_flags;
	int err = 0;

	if (!mthca_can_recv(qp)) {
		*bad_wr = wr;
		return -EINVAL;
	}

	spin_lock_irqsave(&qp->rq.lock, irq_flags);
	for (; wr; wr = wr->next) {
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

/* The usual case: one request, of one entry, that fits. Leaves any other alone. */
static __always_inline bool mthca_quick_recv(struct mthca_qp *qp, const struct ib_recv_wr *wr,
					     bool memfree)
{
	struct mthca_batch batch = {};
	struct mthca_wq *rq = &qp->rq;
	unsigned long irq_flags;
	u32 slot, units;

	if (!mthca_is_lone_recv(wr) || !mthca_can_recv(qp))
		return false;

	spin_lock_irqsave(&rq->lock, irq_flags);
	if (mthca_wq_full(rq) || !mthca_is_plain(wr->sg_list, 1)) {
		spin_unlock_irqrestore(&rq->lock, irq_flags);
		return false;
	}

	slot = rq->head_slot;
	units = mthca_build_plain_recv(rq->head_wqe, wr->sg_list, &rq->room[slot], memfree);
	mthca_rq_push(qp, slot, wr->wr_id, units, &batch, memfree);
	mthca_ring_rq(qp, &batch, memfree);
	spin_unlock_irqrestore(&rq->lock, irq_flags);
	return true;
}

static noinline int mthca_chain_recv_tavor(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
					   const struct ib_recv_wr **bad_wr)
{
	return mthca_chain_recv(to_mthca_qp(ibqp), wr, bad_wr, false);
}

int mthca_post_recv_tavor(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad_wr)
{
	if (mthca_quick_recv(to_mthca_qp(ibqp), wr, false))
		return 0;
	return mthca_chain_recv_tavor(ibqp, wr, bad_wr);
}

static noinline int mthca_chain_recv_memfree(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
					     const struct ib_recv_wr **bad_wr)
{
	return mthca_chain_recv(to_mthca_qp(ibqp), wr, bad_wr, true);
}

int mthca_post_recv_memfree(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad_wr)
{
	if (mthca_quick_recv(to_mthca_qp(ibqp), wr, true))
		return 0;
	return mthca_chain_recv_memfree(ibqp, wr, bad_wr);
}

static noinline __cold void mthca_log_srq_full(struct mthca_srq *srq)
{
	mthca_err_limited(to_mthca(srq->ibsrq.device), "SRQ %06x full\n", srq->srqn);
}

/* Takes the WQE that was built in @slot, the first free one, into the queue. */
static __always_inline void mthca_srq_push(struct mthca_srq *srq, struct mthca_srq_slot *slot,
					   u64 wr_id, struct mthca_batch *batch, bool memfree)
{
	/* A size of 0, here and in the doorbell, is what marks an SRQ. */
	if (!memfree) {
		mthca_link_recv(&srq->newest, slot->wqe, 0, 0);
		if (!batch->count)
			batch->first = slot->address;
	}
	batch->count++;
	slot->wr_id = wr_id;
	srq->first_free = slot->next_free;
}

/* An SRQ's requests belong to no CQ yet, so a dead card leaves nothing to flush. */
static __always_inline void mthca_ring_srq(struct mthca_srq *srq, struct mthca_batch *batch,
					   bool memfree)
{
	struct mthca_dev *dev = to_mthca(srq->ibsrq.device);

	if (memfree) {
		srq->posted += batch->count;
		mthca_record_recv(&srq->db, srq->posted);
	} else if (!mthca_is_dead(dev)) {
		mthca_ring_recv(dev, srq->srqn, batch);
	}
	batch->count = 0;
}

static __always_inline int mthca_add_srq(struct mthca_srq *srq, const struct ib_recv_wr *wr,
					 struct mthca_batch *batch, bool memfree)
{
	struct mthca_srq_slot *slot = srq->first_free;

	if (unlikely(slot == srq->last_free)) {
		mthca_log_srq_full(srq);
		return -ENOMEM;
	}

	if (mthca_is_plain(wr->sg_list, wr->num_sge) && likely(srq->shape.max_sge))
		mthca_build_plain_recv(slot->wqe, wr->sg_list, &slot->room, true);
	else if (!mthca_build_recv_list(&srq->shape, slot->wqe, wr, &slot->room, true))
		return -EINVAL;

	mthca_srq_push(srq, slot, wr->wr_id, batch, memfree);
	return 0;
}

static __always_inline int mthca_chain_srq(struct mthca_srq *srq, const struct ib_recv_wr *wr,
					   const struct ib_recv_wr **bad_wr, bool memfree)
{
	struct mthca_batch batch = {};
	unsigned long irq_flags;
	int err = 0;

	spin_lock_irqsave(&srq->lock, irq_flags);
	for (; wr; wr = wr->next) {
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

/* Like mthca_quick_recv(). */
static __always_inline bool mthca_quick_srq(struct mthca_srq *srq, const struct ib_recv_wr *wr,
					    bool memfree)
{
	struct mthca_batch batch = {};
	struct mthca_srq_slot *slot;
	unsigned long irq_flags;

	if (!mthca_is_lone_recv(wr) || unlikely(!srq->shape.max_sge))
		return false;

	spin_lock_irqsave(&srq->lock, irq_flags);
	slot = srq->first_free;
	if (unlikely(slot == srq->last_free) || !mthca_is_plain(wr->sg_list, 1)) {
		spin_unlock_irqrestore(&srq->lock, irq_flags);
		return false;
	}

	mthca_build_plain_recv(slot->wqe, wr->sg_list, &slot->room, true);
	mthca_srq_push(srq, slot, wr->wr_id, &batch, memfree);
	mthca_ring_srq(srq, &batch, memfree);
	spin_unlock_irqrestore(&srq->lock, irq_flags);
	return true;
}

static noinline int mthca_chain_srq_tavor(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
					  const struct ib_recv_wr **bad_wr)
{
	return mthca_chain_srq(to_mthca_srq(ibsrq), wr, bad_wr, false);
}

int mthca_post_srq_tavor(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr)
{
	if (mthca_quick_srq(to_mthca_srq(ibsrq), wr, false))
		return 0;
	return mthca_chain_srq_tavor(ibsrq, wr, bad_wr);
}

static noinline int mthca_chain_srq_memfree(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
					    const struct ib_recv_wr **bad_wr)
{
	return mthca_chain_srq(to_mthca_srq(ibsrq), wr, bad_wr, true);
}

int mthca_post_srq_memfree(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			   const struct ib_recv_wr **bad_wr)
{
	if (mthca_quick_srq(to_mthca_srq(ibsrq), wr, true))
		return 0;
	return mthca_chain_srq_memfree(ibsrq, wr, bad_wr);
}
