/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What posting shares.
 *
 * A request is built in a free slot, and only then linked from the slot before it, so one that
 * is refused leaves no trace. The first WQE of a batch is also described in the doorbell.
 * Functions that take @memfree are inlined, so each family gets a copy with no test of it.
 */

#ifndef MTHCA_POST_H
#define MTHCA_POST_H

#include <string.h>

#include "mthca.h"

/* The sends that the next doorbell will announce, and the first of them. */
struct mthca_batch {
	uint32_t count;
	uint32_t first;		/* its address, opcode and fence, as the doorbell has them */
	uint32_t units;
};

/* The requests that the queue has yet to complete, if its head is @head. */
static inline uint32_t mthca_wq_used(const struct mthca_wq *wq, uint32_t head)
{
	/* Pairs with mthca_wq_complete(): polling is done with the slots before the tail. */
	return head - load_acquire(&wq->tail);
}

static inline bool mthca_wq_full(const struct mthca_wq *wq, uint32_t head)
{
	return unlikely(mthca_wq_used(wq, head) >= wq->wqes.depth);
}

/* Moves the head past @slot, whose request is complete but for the link to it. */
static inline void mthca_wq_push(struct mthca_wq *wq, struct mthca_slot *slot)
{
	uint32_t head = wq->head + 1;

	wq->head = head;
	store_relaxed(&wq->next, slot->next);
	store_release(&slot->end, head);
}

static inline uint32_t mthca_units(const struct mthca_wqe *wqe, const void *end)
{
	return (size_t)(end - (const void *)wqe) / MTHCA_UNIT;
}

/* The card takes a length of 0 for 2 GB, and one of 2 GB or more for inline data. */
static inline bool mthca_is_plain_length(uint32_t length)
{
	return likely((int32_t)length > 0);
}

static inline void mthca_put_data(struct mthca_wqe_data *entry, uint64_t address, uint32_t length,
				  uint32_t lkey)
{
	entry->length = htobe32(length);
	entry->lkey = htobe32(lkey);
	entry->address = htobe64(address);
}

/* Leaves empty entries out. Returns the end of the list, or NULL if an entry is too long. */
static inline struct mthca_wqe_data *mthca_put_sges(struct mthca_wqe_data *entry,
						    const struct ibv_sge *sge, size_t count)
{
	for (; count; count--, sge++) {
		if (mthca_is_plain_length(sge->length))
			mthca_put_data(entry++, sge->addr, sge->length, sge->lkey);
		else if (sge->length)
			return NULL;
	}
	return entry;
}

/* Returns the units of the segment. */
static inline uint32_t mthca_end_inline(struct mthca_wqe_inline *segment, uint32_t length)
{
	segment->length = htobe32(MTHCA_WQE_INLINE | length);
	return (sizeof(*segment) + length + MTHCA_UNIT - 1) / MTHCA_UNIT;
}

/* For up to MTHCA_SHORT_INLINE bytes, which would take less time than the call of memcpy(). */
static __always_inline void mthca_copy_short(uint8_t *to, const uint8_t *from, uint32_t length)
{
	if (length > 32) {
		memcpy(to, from, 32);
		memcpy(to + length - 32, from + length - 32, 32);
	} else if (length >= 16) {
		memcpy(to, from, 16);
		memcpy(to + length - 16, from + length - 16, 16);
	} else if (length >= 8) {
		memcpy(to, from, 8);
		memcpy(to + length - 8, from + length - 8, 8);
	} else if (length >= 4) {
		memcpy(to, from, 4);
		memcpy(to + length - 4, from + length - 4, 4);
	} else if (length) {
		to[0] = from[0];
		to[length / 2] = from[length / 2];
		to[length - 1] = from[length - 1];
	}
}

static __always_inline void mthca_copy_inline(void *to, const void *from, uint32_t length)
{
	if (likely(length <= MTHCA_SHORT_INLINE))
		mthca_copy_short(to, from, length);
	else
		memcpy(to, from, length);
}

static inline bool mthca_takes_inline(uint32_t opcode)
{
	return likely(opcode < MTHCA_WQE_READ);
}

#if __BYTE_ORDER == __LITTLE_ENDIAN
#define MTHCA_HEADER(flags)	((__force __be32)((MTHCA_WQE_ONE | (flags)) << 24))
#else
#define MTHCA_HEADER(flags)	((__force __be32)(MTHCA_WQE_ONE | (flags)))
#endif

static inline void mthca_put_flags(struct mthca_wqe *wqe, unsigned int send_flags)
{
	static const __be32 flags[] = {
		[0] = MTHCA_HEADER(0),
		[IBV_SEND_SIGNALED] = MTHCA_HEADER(MTHCA_WQE_SIGNAL),
		[IBV_SEND_SOLICITED] = MTHCA_HEADER(MTHCA_WQE_SOLICITED),
		[IBV_SEND_SIGNALED | IBV_SEND_SOLICITED] =
			MTHCA_HEADER(MTHCA_WQE_SIGNAL | MTHCA_WQE_SOLICITED),
	};

	wqe->flags = flags[send_flags & (IBV_SEND_SIGNALED | IBV_SEND_SOLICITED)];
}

static inline void *mthca_put_remote(struct mthca_wqe_remote *segment, uint64_t address,
				     uint32_t rkey)
{
	segment->address = htobe64(address);
	segment->rkey = htobe32(rkey);
	segment->rsvd = 0;
	return segment + 1;
}

static inline void *mthca_put_atomic(struct mthca_wqe_atomic *segment, uint64_t operand,
				     uint64_t compare)
{
	segment->operand = htobe64(operand);
	segment->compare = htobe64(compare);
	return segment + 1;
}

static inline void *mthca_put_datagram(struct mthca_wqe_datagram *segment, struct ibv_ah *ibah,
				       uint32_t qpn, uint32_t qkey)
{
	segment->vector = to_mthca_ah(ibah)->segment.vector;
	segment->qpn = htobe32(qpn);
	segment->qkey = htobe32(qkey);
	return segment + 1;
}

/* Links the send in @slot from the one before, and adds it to the batch. */
static __always_inline void mthca_append_send(struct mthca_wq *sq, struct mthca_slot *slot,
					      struct mthca_wqe *wqe, uint32_t opcode,
					      uint32_t units, bool fence,
					      struct mthca_batch *batch, bool memfree)
{
	uint32_t link = units | fence * MTHCA_LINK_FENCE | (memfree ? MTHCA_LINK_DOORBELL : 0);
	struct mthca_wqe *previous = sq->wqes.last;
	uint32_t next = slot->address | opcode;

	if (!batch->count++) {
		batch->first = (memfree ? opcode : next) | fence * MTHCA_DB_FENCE;
		batch->units = units;
		link |= MTHCA_LINK_DOORBELL;
	}

	/* A Tavor follows links until one is empty. A mem-free card goes by the counter. */
	if (!memfree) {
		mthca_put_word(&wqe->next, 0);
		mthca_put_word(&wqe->next_size, 0);
	}
	mthca_wq_push(sq, slot);
	mthca_put_word(&previous->next, next);
	/* A card that is following the links reads the address and the WQE once it sees a size. */
	udma_to_device_barrier();
	mthca_put_word(&previous->next_size, link);
	sq->wqes.last = wqe;
}

static __always_inline void mthca_ring_send(struct mthca_wq *sq, struct mthca_batch *batch,
					    bool memfree)
{
	uint32_t first = batch->first;

	if (memfree) {
		uint16_t counter = sq->head - sq->origin, before = counter - batch->count;

		first |= FIELD_PREP(MTHCA_DB_SEND_COUNT, batch->count) |
			 FIELD_PREP(MTHCA_DB_SEND_COUNTER, before);
		/* The card may read the record, and then the links and WQEs, before a doorbell. */
		udma_to_device_barrier();
		mthca_put_word(&sq->wqes.db.rec->counter, counter);
	}
	mthca_ring_doorbell(sq->wqes.doorbell, first,
			    FIELD_PREP(MTHCA_DB_QUEUE, sq->wqes.number) | batch->units);
	batch->count = 0;
}

static inline bool mthca_send_batch_full(const struct mthca_batch *batch, bool memfree)
{
	return memfree && unlikely(batch->count == MTHCA_MEMFREE_SEND_BATCH);
}

/* The caller is in the queue's gate. */
static inline bool mthca_wq_is_installed(const struct mthca_wq *wq)
{
	return mthca_is_installed(mthca_qp_context(wq->qp), load_relaxed(&wq->gate.stamp));
}

#endif
