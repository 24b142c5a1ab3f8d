/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the files that handle a CQ's entries share. */

#ifndef MTHCA_DATAPATH_COMPLETION_H
#define MTHCA_DATAPATH_COMPLETION_H

#include "base/base.h"
#include "base/mmio.h"
#include "datapath/queues.h"

#define MTHCA_BACKLOG_BLOCK	32

/* Completions that were taken out of a CQ's ring before a reset in place emptied it. */
struct mthca_backlog {
	struct list_head entry;
	u32 next;
	u32 count;
	struct ib_wc wc[MTHCA_BACKLOG_BLOCK];	/* a purged one has no QP */
};

enum mthca_poll_result {
	MTHCA_CQE_DONE,
	MTHCA_CQE_AGAIN,	/* it gave a completion, and has more to give */
	MTHCA_CQE_RETRY,	/* it gave none, and is to be decoded again */
	MTHCA_CQE_DROPPED,	/* it gave none, and has been dealt with */
	MTHCA_CQE_EXTRA_FLUSH,	/* it flushes a queue that is empty or gone */
	MTHCA_CQE_BAD,		/* it fits no request */
};

static inline bool mthca_cq_is_ring_only(const struct mthca_cq *cq)
{
	return mthca_is_installed(to_mthca(cq->ibcq.device), &cq->ring_only);
}

static inline bool mthca_cqe_is_ours(const struct mthca_cqe *cqe)
{
	return !(READ_ONCE(cqe->owner) & MTHCA_OWNER_CARD);
}

static inline bool mthca_has_cqe(const struct mthca_cq *cq)
{
	return mthca_cqe_is_ours(mthca_cqe_at(&cq->ring, cq->consumer));
}

static inline u32 mthca_cqe_qpn(const struct mthca_cqe *cqe)
{
	return be32_get_bits(cqe->qpn, MTHCA_24_BITS);
}

static inline bool mthca_cqe_is_recv(const struct mthca_cqe *cqe)
{
	if (cqe->opcode >= MTHCA_CQE_RECV_ERROR)
		return cqe->opcode == MTHCA_CQE_RECV_ERROR;
	return !(cqe->flags & MTHCA_CQE_IS_SEND);
}

static inline u32 mthca_address_slot(const struct mthca_wq *wq, u32 address)
{
	return (address - wq->layout.offset) >> wq->layout.shift;
}

/* How many WQEs complete with the one in @slot, or 0 if it is not outstanding. */
static inline u32 mthca_wq_distance(const struct mthca_wq *wq, u32 slot)
{
	u32 count = slot - wq->tail_slot + 1;

	if (unlikely(slot >= wq->layout.depth))
		return 0;
	if (slot < wq->tail_slot)
		count += wq->layout.depth;
	return likely(count <= READ_ONCE(wq->head) - wq->tail) ? count : 0;
}

static inline u64 mthca_wq_complete(struct mthca_wq *wq, u32 slot, u32 count)
{
	u64 wr_id = wq->wr_id[slot];

	wq->tail_slot = mthca_slot_after(&wq->layout, slot);
	/* Pairs with mthca_wq_full(): the slots may be reused from here on. */
	smp_store_release(&wq->tail, wq->tail + count);
	return wr_id;
}

static inline bool mthca_is_signalled(const struct mthca_qp *qp, const struct mthca_wq *wq,
				      u32 slot)
{
	return wq == &qp->rq || qp->signal_all ||
	       mthca_wqe_at(&qp->ring, &wq->layout, slot)->flags & cpu_to_be32(MTHCA_WQE_SIGNAL);
}

static inline void mthca_report_consumer(struct mthca_cq *cq, u32 freed, bool memfree)
{
	if (memfree) {
		/* The card reuses the entries, and a late owner bit would hide a new one. */
		dma_wmb();
		WRITE_ONCE(cq->consumer_db.cpu->counter, cpu_to_be32(cq->consumer));
	} else {
		mthca_ring_doorbell(to_mthca(cq->ibcq.device), MTHCA_DB_CQ,
				    FIELD_PREP(MTHCA_DB_COMMAND, MTHCA_TAVOR_CQ_ADVANCE) | cq->cqn,
				    freed - 1);
	}
}

/* The kernel QP with this number, if it completes on @cq. */
static inline struct mthca_qp *mthca_cq_qp(struct mthca_cq *cq, u32 qpn)
{
	struct mthca_dev *dev = to_mthca(cq->ibcq.device);
	struct mthca_qp *qp = xa_load(&cq->qps, mthca_table_index(&dev->qps, qpn));

	return qp && qp->qpn == qpn ? qp : NULL;
}

/* poll_cq.c */
u32 mthca_poll_ring_slow(struct mthca_cq *cq, u32 entries, struct ib_wc *wc);

/* bad_cqe.c */
void mthca_log_bad_cqe(struct mthca_cq *cq, const struct mthca_cqe *cqe);
void mthca_reject_cqe(struct mthca_cq *cq, const struct mthca_cqe *cqe);
enum mthca_poll_result mthca_decode_stray(struct mthca_cq *cq, const struct mthca_cqe *cqe,
					  struct ib_wc *wc);
enum mthca_poll_result mthca_reject_length(struct mthca_cq *cq, struct mthca_qp *qp,
					   struct ib_wc *wc);
enum mthca_poll_result mthca_decode_gap(struct mthca_cq *cq, struct mthca_qp *qp,
					struct mthca_wq *wq, u32 address, struct ib_wc *wc);
u32 mthca_flush_overdue(struct mthca_cq *cq, u32 entries, struct ib_wc *wc);

/* error_cqe.c */
u32 mthca_signalled_before(const struct mthca_qp *qp, const struct mthca_wq *wq, u32 slot);
enum mthca_poll_result mthca_decode_error(struct mthca_cq *cq, struct mthca_qp *qp,
					  struct mthca_cqe *cqe, struct ib_wc *wc);

/* flush.c */
void mthca_flush_oldest(struct mthca_qp *qp, struct mthca_wq *wq, struct ib_wc *wc);
void mthca_flush_lost_sends(struct ib_wc *wc, u32 count);
u32 mthca_flush_wq(struct mthca_qp *qp, struct mthca_wq *wq, u32 entries, struct ib_wc *wc);
u32 mthca_flush_qps(struct mthca_cq *cq, struct mthca_stamp before, u32 entries, struct ib_wc *wc);

/* cq_ring.c */
u32 mthca_backlog_take(struct mthca_cq *cq, u32 entries, struct ib_wc *wc);
bool mthca_follow_resize(struct mthca_cq *cq);

#endif
