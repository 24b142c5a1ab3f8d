// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The queues that complete on a CQ. Each CQ has its own table of them, which is used only in
 * its gate. A new queue waits outside until polling first misses it, so a thread can create a
 * QP while another is polling, even if the CQ takes no lock.
 */

#include <stdlib.h>

#include "completion.h"

void mthca_cq_attach(struct mthca_wq *wq)
{
	struct mthca_cq *cq = wq->cq;

	mthca_acquire(&cq->event_lock, MTHCA_GATE_BUSY);
	wq->chain = cq->new_queues;
	cq->new_queues = wq;
	mthca_release(&cq->event_lock);
}

static void mthca_insert_chain(struct mthca_cq *cq, struct mthca_wq *wq)
{
	while (wq) {
		struct mthca_wq **bucket = mthca_bucket(cq, wq->wqes.number, wq->is_send);
		struct mthca_wq *next = wq->chain;

		wq->chain = *bucket;
		*bucket = wq;
		wq = next;
	}
}

/* Without the memory, polling is merely slower. */
static void mthca_grow_table(struct mthca_cq *cq)
{
	uint32_t old_buckets = 2 * (cq->table_mask + 1);
	uint32_t size = BIT(mthca_log2_up(cq->queues));
	struct mthca_wq **old = cq->table, **table;

	if (size <= cq->table_mask + 1)
		return;
	table = calloc(2 * size, sizeof(*table));
	if (!table)
		return;

	cq->table = table;
	cq->table_mask = size - 1;
	for (uint32_t i = 0; i < old_buckets; i++)
		mthca_insert_chain(cq, old[i]);
	if (old != cq->first_table)
		free(old);
}

static void mthca_adopt_new_queues(struct mthca_cq *cq)
{
	struct mthca_wq *first;

	mthca_acquire(&cq->event_lock, MTHCA_GATE_BUSY);
	first = cq->new_queues;
	cq->new_queues = NULL;
	mthca_release(&cq->event_lock);

	for (struct mthca_wq *wq = first; wq; wq = wq->chain)
		cq->queues++;
	mthca_grow_table(cq);
	mthca_insert_chain(cq, first);
}

struct mthca_wq *mthca_cq_find_queue(struct mthca_cq *cq, const struct mthca_cqe *cqe)
{
	uint32_t qpn = be32toh(cqe->qpn);
	struct mthca_wq *wq = mthca_look_up(cq, qpn, mthca_cqe_is_send(cqe));

	if (wq)
		return wq;
	mthca_adopt_new_queues(cq);
	return mthca_look_up(cq, qpn, mthca_cqe_is_send(cqe));
}

/* The requests that have yet to complete on the CQ, but for those of SRQs. */
uint32_t mthca_cq_outstanding(struct mthca_cq *cq)
{
	uint32_t requests = 0;

	mthca_adopt_new_queues(cq);
	for (uint32_t i = 0; i < 2 * (cq->table_mask + 1); i++)
		for (struct mthca_wq *wq = cq->table[i]; wq; wq = wq->chain)
			requests += wq->head - load_relaxed(&wq->tail);
	return requests;
}

static void mthca_cq_detach(struct mthca_cq *cq, struct mthca_wq *wq)
{
	struct mthca_wq **link;

	mthca_adopt_new_queues(cq);
	link = mthca_bucket(cq, wq->wqes.number, wq->is_send);
	while (*link != wq)
		link = &(*link)->chain;
	*link = wq->chain;
	cq->queues--;
}

static bool mthca_belongs_to(const struct mthca_cqe *cqe, const struct mthca_wq *wq)
{
	return be32toh(cqe->qpn) == wq->wqes.number && mthca_cqe_is_send(cqe) == wq->is_send;
}

static void mthca_purge_backlog(struct mthca_cq *cq, const struct mthca_wq *wq)
{
	uint32_t kept = cq->backlog_next;

	for (uint32_t i = kept; i < cq->backlog_end; i++)
		if (!mthca_belongs_to(&cq->backlog[i].cqe, wq))
			cq->backlog[kept++] = cq->backlog[i];
	cq->backlog_end = kept;
}

/* The producer is fixed, so the other queues' entries move toward it. Returns how far. */
static uint32_t mthca_purge_ring(struct mthca_cq_ring *ring, uint32_t consumer,
				 const struct mthca_wq *wq)
{
	uint32_t dropped = 0;
	uint64_t wr_id;

	for (uint32_t i = mthca_count_cqes(ring, consumer); i--; ) {
		struct mthca_cqe *cqe = mthca_cqe_at(ring, consumer + i);

		if (!mthca_belongs_to(cqe, wq)) {
			if (dropped)
				*mthca_cqe_at(ring, consumer + i + dropped) = *cqe;
			continue;
		}
		if (wq->srq) {
			mthca_acquire(&wq->srq->free_lock, MTHCA_GATE_BUSY);
			mthca_srq_complete(wq->srq, cqe, &wr_id);
		}
		dropped++;
	}
	return dropped;
}

/* Removes the completions of a queue that the card has let go of, and with @detach the queue. */
void mthca_cq_purge(struct mthca_wq *wq, bool detach)
{
	struct mthca_cq *cq = wq->cq;

	mthca_enter(mthca_cq_context(cq), &cq->gate);
	mthca_cancel_flush(wq);
	mthca_purge_backlog(cq, wq);
	for (uint32_t dropped = mthca_purge_ring(&cq->ring, cq->consumer, wq); dropped; dropped--)
		mthca_free_cqe(cq, mthca_cqe_at(&cq->ring, cq->consumer));
	mthca_report_if_installed(cq);
	if (detach)
		mthca_cq_detach(cq, wq);
	mthca_leave(&cq->gate);
}
