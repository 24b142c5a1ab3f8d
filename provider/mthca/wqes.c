// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The layout of work queues, and what their slots hold when not in use. The kernel is told no
 * sizes, and derives the same ones, so the arithmetic here is part of the ABI.
 */

#include <stdlib.h>
#include <string.h>

#include "mthca.h"

void mthca_wqes_lay_out(struct mthca_wqes *wqes, uint32_t requests, uint32_t units, bool memfree)
{
	wqes->depth = memfree && requests ? BIT(mthca_log2_up(requests)) : requests;
	wqes->shift = mthca_log2_up(max_t(uint32_t, units * MTHCA_UNIT, MTHCA_MIN_STRIDE));
}

static void mthca_link_slots(struct mthca_wqes *wqes)
{
	for (uint32_t i = 0; i < wqes->depth; i++)
		wqes->slots[i].next = &wqes->slots[i + 1 < wqes->depth ? i + 1 : 0];
}

int mthca_wqes_init(struct mthca_wqes *wqes, void *buf)
{
	wqes->buf = buf;
	wqes->slots = calloc(wqes->depth ?: 1, sizeof(*wqes->slots));
	if (!wqes->slots)
		return ENOMEM;

	for (uint32_t i = 0; i < wqes->depth; i++)
		wqes->slots[i].address = wqes->offset + (i << wqes->shift);
	mthca_link_slots(wqes);
	return 0;
}

/* The card prefetches WQEs, so even an unused slot needs a valid link. */
void mthca_wqes_chain(struct mthca_wqes *wqes, uint32_t link_flags, uint32_t next_size)
{
	for (struct mthca_slot *slot = wqes->slots; slot < wqes->slots + wqes->depth; slot++) {
		struct mthca_wqe *wqe = mthca_wqe_of(wqes, slot);

		wqe->next = htobe32(slot->next->address | link_flags);
		wqe->next_size = htobe32(next_size);
	}
}

void mthca_wqes_end_lists(struct mthca_wqes *wqes)
{
	for (struct mthca_slot *slot = wqes->slots; slot < wqes->slots + wqes->depth; slot++)
		for (uint32_t at = MTHCA_UNIT; at < BIT(wqes->shift); at += MTHCA_UNIT)
			mthca_end_list(wqes->buf + slot->address + at);
}

/* Exchanges the requests in two slots. The links stay where they are. */
void mthca_wqes_swap(struct mthca_wqes *wqes, struct mthca_slot *a, struct mthca_slot *b)
{
	uint8_t *bytes_a = (void *)mthca_wqe_of(wqes, a), *bytes_b = (void *)mthca_wqe_of(wqes, b);
	struct mthca_slot old_a = *a, old_b = *b;

	for (uint32_t at = offsetof(struct mthca_wqe, flags); at < BIT(wqes->shift); at++) {
		uint8_t byte = bytes_a[at];

		bytes_a[at] = bytes_b[at];
		bytes_b[at] = byte;
	}

	*a = old_b;
	a->next = old_a.next;
	a->address = old_a.address;
	*b = old_a;
	b->next = old_b.next;
	b->address = old_b.address;
}

static void mthca_wqes_reverse(struct mthca_wqes *wqes, uint32_t first, uint32_t end)
{
	while (first + 1 < end)
		mthca_wqes_swap(wqes, &wqes->slots[first++], &wqes->slots[--end]);
}

/* Moves all requests round the ring, so that the one in @first is in slot 0. */
void mthca_wqes_rotate(struct mthca_wqes *wqes, const struct mthca_slot *first)
{
	uint32_t index = first - wqes->slots;

	if (!index)
		return;
	mthca_wqes_reverse(wqes, 0, index);
	mthca_wqes_reverse(wqes, index, wqes->depth);
	mthca_wqes_reverse(wqes, 0, wqes->depth);
}

/* Makes a queue empty, and starts it at slot 0 as the card will. */
void mthca_wq_rewind(struct mthca_wq *wq)
{
	struct mthca_wqes *wqes = &wq->wqes;

	wq->origin = wq->head;
	wq->flush_head = wq->head;
	wq->flush_slot = wqes->slots;
	/* In this order, for ibv_wr_start(): slot 0 is free before it is the next. */
	store_release(&wq->tail, wq->head);
	store_release(&wq->next, wqes->slots);
	if (wqes->depth)
		wqes->last = mthca_wqe_of(wqes, &wqes->slots[wqes->depth - 1]);
	mthca_db_rewind(&wqes->db);
}

/* Puts all slots of an SRQ on its free list, in their order. */
void mthca_srq_chain(struct mthca_srq *srq)
{
	struct mthca_wqes *wqes = &srq->wqes;
	struct mthca_slot *last = &wqes->slots[wqes->depth - 1];

	mthca_link_slots(wqes);
	mthca_wqes_chain(wqes, MTHCA_LINK_RECV, 0);
	wqes->last = mthca_wqe_of(wqes, last);
	wqes->last->next = 0;
	srq->first_free = wqes->slots;
	store_relaxed(&srq->last_free, last);
	srq->posted = 0;
}
