// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Moving the entries of a kernel CQ: for a resize, from its backlog, or to purge a QP's. */

#include "base/base.h"
#include "datapath/completion.h"
#include "datapath/datapath.h"

u32 mthca_cq_outstanding(const struct mthca_cq *cq)
{
	u32 count = 0;

	while (count < cq->ring.mask &&
	       mthca_cqe_is_ours(mthca_cqe_at(&cq->ring, cq->consumer + count)))
		count++;
	dma_rmb();
	return count;
}

/*
 * The producer index in the new ring. A Tavor keeps it masked to the old ring's size, and a
 * mem-free card keeps its free-running count.
 */
static u32 mthca_producer_after_resize(const struct mthca_cq *cq, u32 producer)
{
	return to_mthca(cq->ibcq.device)->memfree ? producer : producer & cq->ring.mask;
}

/* The card has switched rings: puts the old entries just before its new ones. */
void mthca_cq_move_to_next_ring(struct mthca_cq *cq)
{
	u32 count = min(mthca_cq_outstanding(cq), cq->next_ring->mask);
	u32 consumer = mthca_producer_after_resize(cq, cq->consumer + count) - count;

	lockdep_assert_held(&cq->lock);

	for (u32 i = 0; i < count; i++)
		*mthca_cqe_at(cq->next_ring, consumer + i) =
			*mthca_cqe_at(&cq->ring, cq->consumer + i);

	cq->consumer = consumer;
	swap(cq->ring, *cq->next_ring);
	cq->next_ring = NULL;
}

/* During a resize, an empty ring may mean that the card has switched to the new one. */
bool mthca_follow_resize(struct mthca_cq *cq)
{
	u32 producer = mthca_producer_after_resize(cq, cq->consumer);

	if (!mthca_cqe_is_ours(mthca_cqe_at(cq->next_ring, producer)))
		return false;

	/* The old ring may have gained entries since it was found empty. */
	dma_rmb();
	mthca_cq_move_to_next_ring(cq);
	return true;
}

u32 mthca_backlog_take(struct mthca_cq *cq, u32 entries, struct ib_wc *wc)
{
	struct mthca_backlog *block, *later;
	u32 taken = 0;

	list_for_each_entry_safe(block, later, &cq->backlog, entry) {
		for (; block->next < block->count; block->next++) {
			if (!block->wc[block->next].qp)
				continue;
			if (taken == entries)
				return taken;
			wc[taken++] = block->wc[block->next];
		}
		list_del(&block->entry);
		kfree(block);
	}
	return taken;
}

static void mthca_backlog_purge(struct mthca_cq *cq, const struct mthca_qp *qp)
{
	struct mthca_backlog *block;

	list_for_each_entry(block, &cq->backlog, entry)
		for (u32 i = block->next; i < block->count; i++)
			if (block->wc[i].qp == &qp->ibqp)
				block->wc[i].qp = NULL;

	/* This frees what is left of the backlog, once the CQ's last QP has gone. */
	mthca_backlog_take(cq, 0, NULL);
}

/**
 * mthca_cq_purge() - remove a QP's entries from a kernel CQ
 * @cq: the CQ
 * @qp: one that the card has let go of
 *
 * Its receives go back to its SRQ, if it has one.
 */
void mthca_cq_purge(struct mthca_cq *cq, struct mthca_qp *qp)
{
	struct mthca_dev *dev = to_mthca(cq->ibcq.device);
	u32 dropped = 0;
	u64 wr_id;

	guard(mutex)(&cq->resize_mutex);
	spin_lock_irq(&cq->lock);
	mthca_backlog_purge(cq, qp);

	/* The producer index is fixed, so move the other QPs' entries toward it. */
	for (u32 i = mthca_cq_outstanding(cq); i--; ) {
		struct mthca_cqe *cqe = mthca_cqe_at(&cq->ring, cq->consumer + i);

		if (mthca_cqe_qpn(cqe) == qp->qpn) {
			if (qp->ibqp.srq && mthca_cqe_is_recv(cqe))
				mthca_srq_complete(to_mthca_srq(qp->ibqp.srq),
						   be32_to_cpu(cqe->wqe), &wr_id);
			dropped++;
		} else if (dropped) {
			*mthca_cqe_at(&cq->ring, cq->consumer + i + dropped) = *cqe;
		}
	}

	for (u32 i = 0; i < dropped; i++)
		WRITE_ONCE(mthca_cqe_at(&cq->ring, cq->consumer++)->owner, MTHCA_OWNER_CARD);
	if (dropped && mthca_is_installed(dev, &cq->installed))
		mthca_report_consumer(cq, dropped, dev->memfree);
	spin_unlock_irq(&cq->lock);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_cq_purge);
