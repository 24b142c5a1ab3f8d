// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Posting to a receive queue, a QP's own or a shared one.
 *
 * Most posts are a single WR with a single SGE, and would spend a good part of their
 * time on setting up the loop over a list. They are done without it. Anything else, and
 * every refusal, goes to mthca_post_recv_list() or mthca_post_srq_list().
 */

#include "base/base.h"
#include "base/mmio.h"
#include "datapath/completion.h"
#include "datapath/datapath.h"
#include "datapath/post.h"
#include "memory/memory.h"

/* Returns the units of the WQE, or 0 if the request is not valid. */
static noinline u32 mthca_build_sge_list(const struct mthca_wq_layout *layout,
					 struct mthca_wqe *wqe, const struct ib_recv_wr *wr,
					 u32 *max_len, bool terminate)
{
	struct mthca_wqe_data *end;
	u64 bytes = 0;

	if ((u32)wr->num_sge > layout->max_sge)
		return 0;

	end = mthca_put_sges((struct mthca_wqe_data *)(wqe + 1), wr->sg_list, wr->num_sge);
	if (!end)
		return 0;
	if (terminate && (void *)end < (void *)wqe + BIT(layout->shift))
		mthca_end_list(end);

	for (int i = 0; i < wr->num_sge; i++)
		bytes += wr->sg_list[i].length;
	*max_len = min_t(u64, bytes, SZ_2G);
	return mthca_units(wqe, end);
}

/* Even the smallest slot has room for one entry and the end of the list. */
static u32 mthca_build_single_sge(struct mthca_wqe *wqe, const struct ib_sge *sge, u32 *max_len,
				  bool terminate)
{
	struct mthca_wqe_data *entry = (struct mthca_wqe_data *)(wqe + 1);
	u32 length = sge->length;

	mthca_put_sge(entry, sge);
	*max_len = length;
	if (terminate)
		mthca_end_list(entry + 1);
	return 2;
}

static u32 mthca_build_recv(const struct mthca_wq_layout *layout, struct mthca_wqe *wqe,
			    const struct ib_recv_wr *wr, u32 *max_len, bool terminate)
{
	if (mthca_is_single_sge(wr->sg_list, wr->num_sge) && likely(layout->max_sge))
		return mthca_build_single_sge(wqe, wr->sg_list, max_len, terminate);
	return mthca_build_sge_list(layout, wqe, wr, max_len, terminate);
}

static bool mthca_is_single_wr(const struct ib_recv_wr *wr)
{
	return likely(wr && !wr->next) && mthca_is_single_sge(wr->sg_list, wr->num_sge);
}

/* A mem-free card gets no doorbell. It reads the new total from the doorbell record. */
static void mthca_update_recv_db_rec(struct mthca_db_rec *db_rec, u32 total)
{
	dma_wmb();
	WRITE_ONCE(db_rec->counter, cpu_to_be32((u16)total));
}

static void mthca_tavor_ring_recv(struct mthca_dev *dev, u32 number,
				  const struct mthca_batch *batch)
{
	mthca_ring_doorbell(dev, MTHCA_DB_RECV, batch->first | batch->units,
			    FIELD_PREP(MTHCA_DB_QUEUE, number) |
			    batch->count % MTHCA_TAVOR_RECV_BATCH);
}

/* Only the size is written: the link already holds the next slot's address. */
static void mthca_tavor_link_recv(struct mthca_wqe **last_wqe, struct mthca_wqe *wqe, u32 own_link,
				  u32 units)
{
	WRITE_ONCE(wqe->next_size, cpu_to_be32(own_link));
	dma_wmb();
	WRITE_ONCE((*last_wqe)->next_size, cpu_to_be32(MTHCA_LINK_DOORBELL | units));
	*last_wqe = wqe;
}

static void mthca_ring_rq(struct mthca_qp *qp, struct mthca_batch *batch, bool memfree)
{
	struct mthca_dev *dev = to_mthca(qp->ibqp.device);

	if (!mthca_is_installed(dev, &qp->rq.installed))
		mthca_request_flush(qp->ibqp.recv_cq);
	else if (memfree)
		mthca_update_recv_db_rec(qp->rq.db.cpu, qp->rq.head);
	else
		mthca_tavor_ring_recv(dev, qp->qpn, batch);
	batch->count = 0;
}

/* Hands the card the WQE that has been built at the head. */
static void mthca_rq_push(struct mthca_qp *qp, u64 wr_id, u32 units, struct mthca_batch *batch,
			  bool memfree)
{
	struct mthca_wq *rq = &qp->rq;
	struct mthca_wqe *wqe = rq->head_wqe;

	if (!memfree && !batch->count) {
		batch->first = rq->head_slot << rq->layout.shift;
		batch->units = units;
	}
	batch->count++;
	mthca_wq_push(qp, rq, wr_id);
	if (!memfree)
		mthca_tavor_link_recv(&rq->last_wqe, wqe, MTHCA_LINK_DOORBELL, units);
}

static bool mthca_can_recv(const struct mthca_qp *qp)
{
	return likely(READ_ONCE(qp->state) != IB_QPS_RESET && !qp->ibqp.srq);
}

/* Under the queue's lock. */
static int mthca_add_recvs(struct mthca_qp *qp, const struct ib_recv_wr *wr,
			   const struct ib_recv_wr **bad_wr, bool memfree)
{
	struct mthca_batch batch = {};
	struct mthca_wq *rq = &qp->rq;
	int err = 0;

	for (; wr; wr = wr->next) {
		u32 units;

		if (mthca_wq_full(rq)) {
			mthca_refuse_full(qp, rq, batch.count);
			err = -ENOMEM;
			break;
		}
		units = mthca_build_recv(&rq->layout, rq->head_wqe, wr,
					 &rq->max_len[rq->head_slot], memfree);
		if (unlikely(!units)) {
			mthca_refuse_recv_sges(qp, wr);
			err = -EINVAL;
			break;
		}
		mthca_rq_push(qp, wr->wr_id, units, &batch, memfree);
		if (!memfree && unlikely(batch.count == MTHCA_TAVOR_RECV_BATCH))
			mthca_ring_rq(qp, &batch, memfree);
	}
	if (likely(batch.count))
		mthca_ring_rq(qp, &batch, memfree);

	if (unlikely(err))
		*bad_wr = wr;
	return err;
}

static noinline __flatten int mthca_post_recv_list(struct mthca_qp *qp, const struct ib_recv_wr *wr,
						   const struct ib_recv_wr **bad_wr)
{
	unsigned long irq_flags;
	int err;

	if (!mthca_can_recv(qp)) {
		*bad_wr = wr;
		mthca_refuse_unready(qp, false);
		return -EINVAL;
	}

	spin_lock_irqsave(&qp->rq.lock, irq_flags);
	if (to_mthca(qp->ibqp.device)->memfree)
		err = mthca_add_recvs(qp, wr, bad_wr, true);
	else
		err = mthca_add_recvs(qp, wr, bad_wr, false);
	spin_unlock_irqrestore(&qp->rq.lock, irq_flags);
	return err;
}

/* Posts for a caller that holds the queue's lock. */
int mthca_rq_add_list(struct mthca_qp *qp, const struct ib_recv_wr *wr)
{
	return mthca_add_recvs(qp, wr, &wr, to_mthca(qp->ibqp.device)->memfree);
}

/* Moves a receive that the card is done with to the head. The caller holds the CQ's lock. */
void mthca_rq_repost_oldest(struct mthca_qp *qp)
{
	bool memfree = to_mthca(qp->ibqp.device)->memfree;
	struct mthca_wq *rq = &qp->rq;
	const struct mthca_wqe *wqe = mthca_wqe_at(&qp->ring, &rq->layout, rq->tail_slot);
	const struct mthca_wqe_data *end = (const struct mthca_wqe_data *)(wqe + 1);
	u32 max_len = rq->max_len[rq->tail_slot];
	struct mthca_batch batch = {};

	for (u64 bytes = 0; bytes < max_len; end++)
		bytes += be32_to_cpu(end->length);

	spin_lock(&rq->lock);
	memmove(rq->head_wqe + 1, wqe + 1, rq->stride - sizeof(*wqe));
	rq->max_len[rq->head_slot] = max_len;
	mthca_rq_push(qp, mthca_wq_complete(rq, rq->tail_slot, 1), mthca_units(wqe, end), &batch,
		      memfree);
	mthca_ring_rq(qp, &batch, memfree);
	spin_unlock(&rq->lock);
}

static int mthca_post_recv(struct mthca_qp *qp, const struct ib_recv_wr *wr,
			   const struct ib_recv_wr **bad_wr, bool memfree)
{
	struct mthca_batch batch = {};
	struct mthca_wq *rq = &qp->rq;
	unsigned long irq_flags;
	u32 units;

	if (!mthca_is_single_wr(wr) || !mthca_can_recv(qp))
		return mthca_post_recv_list(qp, wr, bad_wr);

	spin_lock_irqsave(&rq->lock, irq_flags);
	if (mthca_wq_full(rq)) {
		spin_unlock_irqrestore(&rq->lock, irq_flags);
		return mthca_post_recv_list(qp, wr, bad_wr);
	}
	units = mthca_build_single_sge(rq->head_wqe, wr->sg_list, &rq->max_len[rq->head_slot],
				       memfree);
	mthca_rq_push(qp, wr->wr_id, units, &batch, memfree);
	mthca_ring_rq(qp, &batch, memfree);
	spin_unlock_irqrestore(&rq->lock, irq_flags);
	return 0;
}

__flatten int mthca_post_recv_tavor(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
				    const struct ib_recv_wr **bad_wr)
{
	return mthca_post_recv(to_mthca_qp(ibqp), wr, bad_wr, false);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_post_recv_tavor);

__flatten int mthca_post_recv_memfree(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
				      const struct ib_recv_wr **bad_wr)
{
	return mthca_post_recv(to_mthca_qp(ibqp), wr, bad_wr, true);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_post_recv_memfree);

/* An SRQ's requests belong to no CQ yet, so a dead card leaves nothing to flush. */
static void mthca_ring_srq(struct mthca_srq *srq, struct mthca_batch *batch, bool memfree)
{
	struct mthca_dev *dev = to_mthca(srq->ibsrq.device);

	if (memfree) {
		srq->posted += batch->count;
		mthca_update_recv_db_rec(srq->post_db_rec, srq->posted);
	} else if (mthca_is_installed(dev, &srq->recvs_installed)) {
		mthca_tavor_ring_recv(dev, srq->srqn, batch);
	}
	batch->count = 0;
}

/* Hands the card the WQE that has been built in the first free slot. */
static void mthca_srq_push(struct mthca_srq *srq, struct mthca_srq_slot *slot, u64 wr_id,
			   struct mthca_batch *batch, bool memfree)
{
	slot->wr_id = wr_id;
	/* A size of 0, here and in the doorbell, is what marks an SRQ. */
	if (!memfree) {
		mthca_tavor_link_recv(&srq->last_wqe, slot->wqe, 0, 0);
		if (!batch->count)
			batch->first = slot->address;
	}
	batch->count++;
	srq->first_free = slot->next_free;
}

/* Under the SRQ's lock. */
static int mthca_add_srq_recvs(struct mthca_srq *srq, const struct ib_recv_wr *wr,
			       const struct ib_recv_wr **bad_wr)
{
	bool memfree = to_mthca(srq->ibsrq.device)->memfree;
	struct mthca_batch batch = {};
	int err = 0;

	for (; wr; wr = wr->next) {
		struct mthca_srq_slot *slot = srq->first_free;
		u32 units;

		if (unlikely(slot == srq->last_free)) {
			mthca_refuse_srq_full(srq);
			err = -ENOMEM;
			break;
		}
		units = mthca_build_recv(&srq->layout, slot->wqe, wr, &slot->max_len, true);
		if (unlikely(!units)) {
			mthca_refuse_srq_sges(srq, wr);
			err = -EINVAL;
			break;
		}
		mthca_srq_push(srq, slot, wr->wr_id, &batch, memfree);
		if (!memfree && unlikely(batch.count == MTHCA_TAVOR_RECV_BATCH))
			mthca_ring_srq(srq, &batch, memfree);
	}
	if (likely(batch.count))
		mthca_ring_srq(srq, &batch, memfree);

	if (unlikely(err))
		*bad_wr = wr;
	return err;
}

static noinline __flatten int mthca_post_srq_list(struct mthca_srq *srq,
						  const struct ib_recv_wr *wr,
						  const struct ib_recv_wr **bad_wr)
{
	unsigned long irq_flags;
	int err;

	spin_lock_irqsave(&srq->lock, irq_flags);
	err = mthca_add_srq_recvs(srq, wr, bad_wr);
	spin_unlock_irqrestore(&srq->lock, irq_flags);
	return err;
}

/* Posts for a caller that holds the SRQ's lock. */
int mthca_srq_add_list(struct mthca_srq *srq, const struct ib_recv_wr *wr)
{
	return mthca_add_srq_recvs(srq, wr, &wr);
}

static int mthca_post_srq(struct mthca_srq *srq, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad_wr, bool memfree)
{
	struct mthca_batch batch = {};
	struct mthca_srq_slot *slot;
	unsigned long irq_flags;

	if (!mthca_is_single_wr(wr) || unlikely(!srq->layout.max_sge))
		return mthca_post_srq_list(srq, wr, bad_wr);

	spin_lock_irqsave(&srq->lock, irq_flags);
	slot = srq->first_free;
	if (unlikely(slot == srq->last_free)) {
		spin_unlock_irqrestore(&srq->lock, irq_flags);
		return mthca_post_srq_list(srq, wr, bad_wr);
	}
	mthca_build_single_sge(slot->wqe, wr->sg_list, &slot->max_len, true);
	mthca_srq_push(srq, slot, wr->wr_id, &batch, memfree);
	mthca_ring_srq(srq, &batch, memfree);
	spin_unlock_irqrestore(&srq->lock, irq_flags);
	return 0;
}

__flatten int mthca_post_srq_tavor(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
				   const struct ib_recv_wr **bad_wr)
{
	return mthca_post_srq(to_mthca_srq(ibsrq), wr, bad_wr, false);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_post_srq_tavor);

__flatten int mthca_post_srq_memfree(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
				     const struct ib_recv_wr **bad_wr)
{
	return mthca_post_srq(to_mthca_srq(ibsrq), wr, bad_wr, true);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_post_srq_memfree);
