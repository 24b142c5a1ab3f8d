/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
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

#ifndef MTHCA_WR_H
#define MTHCA_WR_H

#include "mthca_verbs.h"

/* The WQEs that the next doorbell will announce, and the first of them. */
struct mthca_batch {
	u32 count;
	u32 first;	/* its address, opcode and fence, as the doorbell has them */
	u32 units;
};

__cold void mthca_log_full(struct mthca_qp *qp, struct mthca_wq *wq, u32 batched);
struct mthca_wqe_data *mthca_put_sges(struct mthca_wqe_data *entry, const struct ib_sge *sge,
				      u32 count);

static __always_inline bool mthca_wq_full(const struct mthca_wq *wq)
{
	/* Pairs with mthca_wq_retire(): polling is done with the slots before the tail. */
	return unlikely(wq->head - smp_load_acquire(&wq->tail) >= wq->shape.depth);
}

/* Moves the head past @slot, where it stands. */
static __always_inline void mthca_wq_push(struct mthca_qp *qp, struct mthca_wq *wq, u32 slot,
					  u64 wr_id)
{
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

static __always_inline u32 mthca_units(const struct mthca_wqe *wqe, const void *end)
{
	return (end - (const void *)wqe) >> MTHCA_UNIT_SHIFT;
}

#endif
