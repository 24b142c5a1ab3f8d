// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Rewinding
 *
 * A card that has been reset starts every ring at slot 0. The entries of a CQ name the old
 * slots, so they are decoded first, into a backlog that polling empties before the ring.
 * The receives that are left are then read back from their WQEs, and posted again.
 */

#include "base/base.h"
#include "datapath/completion.h"
#include "datapath/datapath.h"
#include "datapath/post.h"

/* Under the CQ's lock. */
static void mthca_backlog_add(struct mthca_cq *cq, struct mthca_backlog *block, u32 count)
{
	if (!count) {
		kfree(block);
		return;
	}
	block->count = count;
	list_add_tail(&block->entry, &cq->backlog);
	mthca_request_flush(&cq->ibcq);
}

static bool mthca_cq_rewind_if_empty(struct mthca_cq *cq)
{
	bool empty;

	spin_lock_irq(&cq->lock);
	empty = !mthca_has_cqe(cq);
	if (empty) {
		cq->consumer = 0;
		cq->bad_entries = 0;
		mthca_ring_clear_entries(&cq->ring.buf, cq->ring.mask + 1);
	}
	spin_unlock_irq(&cq->lock);
	return empty;
}

/**
 * mthca_cq_rewind() - empty the ring of a kernel CQ that the card does not have
 * @cq: the CQ
 *
 * Return: 0, or -ENOMEM with no completion lost.
 */
int mthca_cq_rewind(struct mthca_cq *cq)
{
	while (!mthca_cq_rewind_if_empty(cq)) {
		struct mthca_backlog *block = kzalloc_obj(*block);

		if (!block)
			return -ENOMEM;

		scoped_guard(spinlock_irq, &cq->lock)
			mthca_backlog_add(cq, block,
					  mthca_poll_ring_slow(cq, MTHCA_BACKLOG_BLOCK, block->wc));
	}
	return 0;
}

/* Room for a list of as many receives as a queue holds. */
struct mthca_recv_list {
	struct ib_recv_wr *wr;
	struct ib_sge *next_sge;
	u32 max_sge;
	u32 count;
};

static int mthca_recv_list_alloc(struct mthca_recv_list *list, const struct mthca_wq_layout *layout)
{
	size_t each = sizeof(*list->wr) + layout->max_sge * sizeof(*list->next_sge);

	list->wr = kvcalloc(layout->depth, each, GFP_KERNEL);
	if (!list->wr)
		return -ENOMEM;

	list->next_sge = (struct ib_sge *)(list->wr + layout->depth);
	list->max_sge = layout->max_sge;
	list->count = 0;
	return 0;
}

/* A WQE does not hold its own size, but its entries are not empty and add up to @max_len. */
static void mthca_recv_list_add(struct mthca_recv_list *list, const struct mthca_wqe *wqe,
				u64 wr_id, u32 max_len)
{
	const struct mthca_wqe_data *entry = (const struct mthca_wqe_data *)(wqe + 1);
	struct ib_recv_wr *wr = &list->wr[list->count];

	if (list->count++)
		wr[-1].next = wr;
	wr->wr_id = wr_id;
	wr->sg_list = list->next_sge;

	for (u64 bytes = 0; bytes < max_len && wr->num_sge < list->max_sge; entry++) {
		*list->next_sge++ = (struct ib_sge){
			.addr = be64_to_cpu(entry->address),
			.length = be32_to_cpu(entry->length),
			.lkey = be32_to_cpu(entry->lkey),
		};
		bytes += be32_to_cpu(entry->length);
		wr->num_sge++;
	}
}

static int mthca_rq_post_again(struct mthca_qp *qp, struct mthca_recv_list *list)
{
	struct mthca_cq *cq = to_mthca_cq(qp->ibqp.recv_cq);
	struct mthca_wq *rq = &qp->rq;
	u32 slot;
	int err;

	spin_lock_irq(&cq->lock);
	spin_lock(&rq->lock);

	slot = rq->tail_slot;
	for (u32 left = rq->head - rq->tail; left; left--) {
		mthca_recv_list_add(list, mthca_wqe_at(&qp->ring, &rq->layout, slot),
				    rq->wr_id[slot], rq->max_len[slot]);
		slot = mthca_slot_after(&rq->layout, slot);
	}

	mthca_wq_reset(qp, rq);
	mthca_wq_chain(qp, rq);
	mthca_set_stamp(&rq->installed, qp->installed);
	err = mthca_rq_add_list(qp, list->count ? list->wr : NULL);

	spin_unlock(&rq->lock);
	spin_unlock_irq(&cq->lock);
	return err;
}

/* Moves the sends into the backlog, and tells whether that was all of them. */
static bool mthca_sq_try_rewind(struct mthca_qp *qp, struct mthca_backlog *block)
{
	struct mthca_cq *cq = to_mthca_cq(qp->ibqp.send_cq);
	struct mthca_wq *sq = &qp->sq;
	u32 found;

	spin_lock_irq(&cq->lock);
	spin_lock(&sq->lock);

	found = mthca_flush_wq(qp, sq, MTHCA_BACKLOG_BLOCK, block->wc);
	mthca_backlog_add(cq, block, min_t(u32, found, MTHCA_BACKLOG_BLOCK));
	if (found <= MTHCA_BACKLOG_BLOCK) {
		mthca_wq_reset(qp, sq);
		mthca_wq_chain(qp, sq);
		mthca_set_stamp(&sq->installed, qp->installed);
	}

	spin_unlock(&sq->lock);
	spin_unlock_irq(&cq->lock);
	return found <= MTHCA_BACKLOG_BLOCK;
}

/**
 * mthca_qp_rewind() - give the card the queues of a QP that is back on it
 * @qp: a kernel QP whose CQs have been rewound
 *
 * Return: 0, or a negative errno with no request lost.
 */
int mthca_qp_rewind(struct mthca_qp *qp)
{
	struct mthca_recv_list list;
	struct mthca_backlog *block;
	int err;

	do {
		block = kzalloc_obj(*block);
		if (!block)
			return -ENOMEM;
	} while (!mthca_sq_try_rewind(qp, block));

	err = mthca_recv_list_alloc(&list, &qp->rq.layout);
	if (err)
		return err;
	err = mthca_rq_post_again(qp, &list);
	kvfree(list.wr);
	return err;
}

static int mthca_srq_post_again(struct mthca_srq *srq, struct mthca_recv_list *list)
{
	int err;

	spin_lock_irq(&srq->lock);
	for (u32 i = 0; i < srq->layout.depth; i++) {
		const struct mthca_srq_slot *slot = &srq->slot[i];

		if (slot->max_len != MTHCA_NOT_POSTED)
			mthca_recv_list_add(list, slot->wqe, slot->wr_id, slot->max_len);
	}

	mthca_srq_init_wqes(srq);
	srq->recvs_installed = srq->installed;
	srq->post_db_rec = srq->db.cpu;
	err = mthca_srq_add_list(srq, list->count ? list->wr : NULL);
	spin_unlock_irq(&srq->lock);
	return err;
}

/**
 * mthca_srq_rewind() - give the card the receives of an SRQ that is back on it
 * @srq: a kernel SRQ. Every CQ has been rewound, and no QP on the card uses it yet.
 *
 * Return: 0, or a negative errno with no receive lost.
 */
int mthca_srq_rewind(struct mthca_srq *srq)
{
	struct mthca_recv_list list;
	int err = mthca_recv_list_alloc(&list, &srq->layout);

	if (err)
		return err;
	err = mthca_srq_post_again(srq, &list);
	kvfree(list.wr);
	return err;
}
