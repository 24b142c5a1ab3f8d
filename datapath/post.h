/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/**
 * DOC: Posting
 *
 * A request is built in a free slot, and only then linked from the slot before
 * it, so one that is refused leaves no trace. The first WQE of a batch is also
 * described in the doorbell. A Tavor may follow a link at once, and polling takes no
 * work queue's lock, so the request's ID and the head are stored before the link.
 *
 * The entry points are flattened: all that they call is inlined unless it is marked
 * noinline, so each family of cards gets a copy with no test of the family in it.
 *
 * If the card no longer has the queue, no doorbell is rung: the request is accepted, and
 * is completed by its CQ, or posted again after the reset.
 */

#ifndef MTHCA_DATAPATH_POST_H
#define MTHCA_DATAPATH_POST_H

#include "base/mmio.h"
#include "datapath/datapath.h"

/* The WQEs that the next doorbell will announce, and the first of them. */
struct mthca_batch {
	u32 count;
	u32 first;	/* its address, opcode and fence, as the doorbell has them */
	u32 units;
};

/* post_recv.c */
int mthca_rq_add_list(struct mthca_qp *qp, const struct ib_recv_wr *wr);
void mthca_rq_repost_oldest(struct mthca_qp *qp);
int mthca_srq_add_list(struct mthca_srq *srq, const struct ib_recv_wr *wr);

/* special_qp.c */
int mthca_mlx_headers(struct mthca_qp *qp, const struct ib_ud_wr *wr, u32 payload,
		      struct mthca_wqe *wqe);

/* report.c */
__cold void mthca_refuse_send_sges(const struct mthca_qp *qp, const struct ib_send_wr *wr);
__cold void mthca_refuse_recv_sges(const struct mthca_qp *qp, const struct ib_recv_wr *wr);
__cold void mthca_refuse_srq_sges(const struct mthca_srq *srq, const struct ib_recv_wr *wr);
__cold void mthca_refuse_opcode(const struct mthca_qp *qp, const struct ib_send_wr *wr);
__cold void mthca_refuse_invalidate(const struct mthca_qp *qp);
__cold void mthca_refuse_unready(const struct mthca_qp *qp, bool send);
__cold void mthca_refuse_full(const struct mthca_qp *qp, const struct mthca_wq *wq, u32 batched);
__cold void mthca_refuse_srq_full(const struct mthca_srq *srq);

static inline bool mthca_wr_signalled(const struct mthca_qp *qp, const struct ib_send_wr *wr)
{
	return qp->signal_all || wr->send_flags & IB_SEND_SIGNALED;
}

static inline bool mthca_wq_full(const struct mthca_wq *wq)
{
	/* Pairs with mthca_wq_complete(): polling is done with the slots before the tail. */
	return unlikely(wq->head - smp_load_acquire(&wq->tail) >= wq->layout.depth);
}

/* Moves the head past the WQE that has been built there. */
static inline void mthca_wq_push(struct mthca_qp *qp, struct mthca_wq *wq, u64 wr_id)
{
	u32 slot = wq->head_slot;

	wq->wr_id[slot++] = wr_id;
	if (likely(slot != wq->run_end)) {
		wq->head_slot = slot;
		wq->head_wqe = (void *)wq->head_wqe + wq->stride;
	} else {
		mthca_wq_start_run(wq, &qp->ring, slot == wq->layout.depth ? 0 : slot);
	}
	WRITE_ONCE(wq->head, wq->head + 1);
}

static inline void mthca_ring_send(struct mthca_qp *qp, struct mthca_batch *batch, bool memfree)
{
	struct mthca_dev *dev = to_mthca(qp->ibqp.device);
	u32 first = batch->first, count = batch->count;

	batch->count = 0;
	if (!mthca_is_installed(dev, &qp->sq.installed)) {
		mthca_request_flush(qp->ibqp.send_cq);
		return;
	}

	if (memfree) {
		u32 head = qp->sq.head;

		first |= FIELD_PREP(MTHCA_DB_SEND_COUNT, count) |
			 FIELD_PREP(MTHCA_DB_SEND_COUNTER, head - count);
		/* The card may read the record, and then the WQEs, without a doorbell. */
		dma_wmb();
		WRITE_ONCE(qp->sq.db.cpu->counter, cpu_to_be32((u16)head));
	}
	mthca_ring_doorbell(dev, MTHCA_DB_SEND, first,
			    FIELD_PREP(MTHCA_DB_QUEUE, qp->qpn) | batch->units);
}

static inline void mthca_link_send(struct mthca_wqe *previous, u32 next, u32 next_size)
{
	WRITE_ONCE(previous->next, cpu_to_be32(next));
	/* The card follows the link, and reads the next WQE, once it reads a size. */
	dma_wmb();
	WRITE_ONCE(previous->next_size, cpu_to_be32(next_size));
}

/* Links the WQE at the head from the one before, and adds it to the batch. */
static inline void mthca_append_send(struct mthca_qp *qp, u32 opcode, u32 units, bool fence,
				     u64 wr_id, struct mthca_batch *batch, bool memfree)
{
	u32 link = units | fence * MTHCA_LINK_FENCE | (memfree ? MTHCA_LINK_DOORBELL : 0);
	struct mthca_wq *sq = &qp->sq;
	u32 address = mthca_slot_offset(&sq->layout, sq->head_slot);
	struct mthca_wqe *wqe = sq->head_wqe;

	if (!batch->count++) {
		batch->first = (memfree ? 0 : address) | opcode | fence * MTHCA_DB_FENCE;
		batch->units = units;
		link |= MTHCA_LINK_DOORBELL;
	}

	/* A Tavor follows links until one is empty. Mem-free cards go by the counter. */
	if (!memfree) {
		wqe->next = 0;
		wqe->next_size = 0;
	}
	mthca_wq_push(qp, sq, wr_id);
	mthca_link_send(sq->last_wqe, address | opcode, link);
	sq->last_wqe = wqe;
}

static inline void mthca_put_sge(struct mthca_wqe_data *entry, const struct ib_sge *sge)
{
	u32 length = sge->length, lkey = sge->lkey;

	entry->address = cpu_to_be64(sge->addr);
	entry->length = cpu_to_be32(length);
	entry->lkey = cpu_to_be32(lkey);
}

/* Returns the end of the list, or NULL if an entry is too long to express. */
static inline struct mthca_wqe_data *mthca_put_sges(struct mthca_wqe_data *entry,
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

/* Most requests have one entry, of a length that needs no special care. */
static inline bool mthca_is_single_sge(const struct ib_sge *sge, int count)
{
	return likely(count == 1 && (s32)sge->length > 0);
}

static inline u32 mthca_units(const struct mthca_wqe *wqe, const void *end)
{
	return (end - (const void *)wqe) >> MTHCA_UNIT_SHIFT;
}

#endif
