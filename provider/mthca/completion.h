/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What the files that handle a CQ's entries share. An entry names a QP and the address of a
 * WQE, and completes that WQE with any unsignalled sends before it.
 */

#ifndef MTHCA_COMPLETION_H
#define MTHCA_COMPLETION_H

#include <infiniband/opcode.h>

#include "mthca.h"

static inline struct mthca_cqe *mthca_cqe_at(const struct mthca_cq_ring *ring, uint32_t count)
{
	return &ring->cqes[count & ring->mask];
}

static inline bool mthca_cqe_is_ours(const struct mthca_cqe *cqe)
{
	return !(*(const volatile uint8_t *)&cqe->owner & MTHCA_OWNER_CARD);
}

static inline void mthca_free_cqe(struct mthca_cq *cq, struct mthca_cqe *cqe)
{
	cqe->owner = MTHCA_OWNER_CARD;
	cq->consumer++;
}

/* The entries that software owns, from the one at @consumer on. */
static inline uint32_t mthca_count_cqes(const struct mthca_cq_ring *ring, uint32_t consumer)
{
	uint32_t count = 0;

	while (count < ring->mask && mthca_cqe_is_ours(mthca_cqe_at(ring, consumer + count)))
		count++;
	/* The card writes each entry before its owner bit. */
	udma_from_device_barrier();
	return count;
}

/* Where a resize makes the card go on. A Tavor keeps its index masked to the old ring's size. */
static inline uint32_t mthca_producer_after_resize(const struct mthca_cq *cq, uint32_t producer)
{
	return mthca_cq_context(cq)->memfree ? producer : producer & cq->ring.mask;
}

static __always_inline void mthca_report_consumer(struct mthca_cq *cq, bool memfree)
{
	if (memfree) {
		/* The card reads this, and refills entries. A late owner bit would hide one. */
		udma_to_device_barrier();
		mthca_put_word(&cq->consumer_db.rec->counter, cq->consumer);
	} else if (likely(cq->consumer != cq->reported)) {
		uint32_t freed = cq->consumer - cq->reported;

		cq->reported = cq->consumer;
		mthca_ring_doorbell(cq->doorbell,
				    FIELD_PREP(MTHCA_DB_COMMAND, MTHCA_TAVOR_CQ_ADVANCE) | cq->cqn,
				    freed - 1);
	}
}

static inline bool mthca_cqe_is_error(const struct mthca_cqe *cqe)
{
	return unlikely(cqe->opcode >= MTHCA_CQE_RECV_ERROR);
}

static inline bool mthca_cqe_is_send(const struct mthca_cqe *cqe)
{
	return mthca_cqe_is_error(cqe) ? cqe->opcode == MTHCA_CQE_SEND_ERROR :
					 cqe->flags & MTHCA_CQE_IS_SEND;
}

/* The table has its send queues in the odd buckets. */
static inline struct mthca_wq **mthca_bucket(const struct mthca_cq *cq, uint32_t qpn, bool is_send)
{
	return &cq->table[2 * (size_t)(qpn & cq->table_mask) + is_send];
}

static inline struct mthca_wq *mthca_look_up(const struct mthca_cq *cq, uint32_t qpn, bool is_send)
{
	struct mthca_wq *wq = *mthca_bucket(cq, qpn, is_send);

	while (likely(wq) && unlikely(wq->wqes.number != qpn))
		wq = wq->chain;
	return wq;
}

/* Returns false if no request is outstanding in the slot with this index. */
static inline bool mthca_wq_complete(struct mthca_wq *wq, uint32_t index, uint64_t *wr_id)
{
	const struct mthca_slot *slot;
	uint32_t end;

	if (unlikely(index >= wq->wqes.depth))
		return false;
	slot = &wq->wqes.slots[index];
	end = load_acquire(&slot->end);
	if (unlikely((int32_t)(load_relaxed(&wq->tail) - end) >= 0))
		return false;

	*wr_id = slot->wr_id;
	store_release(&wq->tail, end);
	return true;
}

static inline uint32_t mthca_slot_index(const struct mthca_wqes *wqes, const struct mthca_cqe *cqe)
{
	return (be32toh(cqe->wqe) - wqes->offset) >> wqes->shift;
}

/* Puts a slot at the end of the free list, and releases free_lock. */
static inline bool mthca_srq_complete(struct mthca_srq *srq, const struct mthca_cqe *cqe,
				      uint64_t *wr_id)
{
	uint32_t index = be32toh(cqe->wqe) >> srq->wqes.shift;
	bool posted = index < srq->wqes.depth && load_acquire(&srq->wqes.slots[index].end);

	if (likely(posted)) {
		struct mthca_slot *slot = &srq->wqes.slots[index];
		struct mthca_slot *last = load_relaxed(&srq->last_free);

		*wr_id = slot->wr_id;
		store_relaxed(&slot->end, 0);
		last->next = slot;
		mthca_put_word(&mthca_wqe_of(&srq->wqes, last)->next,
			       slot->address | MTHCA_LINK_RECV);
		store_release(&srq->last_free, slot);
	}
	mthca_release(&srq->free_lock);
	return posted;
}

/* For a successful entry. Returns false, having changed nothing, if it needs the slow path. */
static __always_inline bool mthca_try_complete(struct mthca_cq *cq, const struct mthca_cqe *cqe,
					       bool is_send, uint64_t *wr_id)
{
	struct mthca_wq *wq = mthca_look_up(cq, be32toh(cqe->qpn), is_send);

	if (unlikely(!wq))
		return false;
	if (is_send || !wq->srq)
		return mthca_wq_complete(wq, mthca_slot_index(&wq->wqes, cqe), wr_id);
	return mthca_try_acquire(&wq->srq->free_lock, MTHCA_GATE_BUSY) &&
	       mthca_srq_complete(wq->srq, cqe, wr_id);
}

static inline enum ibv_wc_opcode mthca_send_opcode(const struct mthca_cqe *cqe)
{
	static const uint8_t opcodes[MTHCA_CQE_BTH_OPERATION + 1] = {
		[MTHCA_WQE_SEND] = IBV_WC_SEND,
		[MTHCA_WQE_SEND_IMM] = IBV_WC_SEND,
		[MTHCA_WQE_WRITE] = IBV_WC_RDMA_WRITE,
		[MTHCA_WQE_WRITE_IMM] = IBV_WC_RDMA_WRITE,
		[MTHCA_WQE_READ] = IBV_WC_RDMA_READ,
		[MTHCA_WQE_COMPARE_SWAP] = IBV_WC_COMP_SWAP,
		[MTHCA_WQE_FETCH_ADD] = IBV_WC_FETCH_ADD,
	};

	return opcodes[cqe->opcode & MTHCA_CQE_BTH_OPERATION];
}

static inline unsigned int mthca_send_flags(const struct mthca_cqe *cqe)
{
	return cqe->opcode == MTHCA_WQE_SEND_IMM || cqe->opcode == MTHCA_WQE_WRITE_IMM ?
	       IBV_WC_WITH_IMM : 0;
}

/* Of the last packet's opcodes, exactly those with immediate data are odd. */
static inline bool mthca_recv_has_immediate(const struct mthca_cqe *cqe)
{
	return cqe->opcode & 1;
}

static inline enum ibv_wc_opcode mthca_recv_opcode(const struct mthca_cqe *cqe)
{
	return (cqe->opcode & MTHCA_CQE_BTH_OPERATION) >= IBV_OPCODE_RDMA_WRITE_FIRST ?
	       IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV;
}

static inline unsigned int mthca_recv_flags(const struct mthca_cqe *cqe)
{
	return mthca_recv_has_immediate(cqe) * IBV_WC_WITH_IMM |
	       FIELD_GET(MTHCA_CQE_GRH, be32toh(cqe->source)) * IBV_WC_GRH;
}

#endif
