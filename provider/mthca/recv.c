// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Posting to a receive queue, a QP's own or a shared one. As in send.c, a single request with
 * a single SGE is done without the loop over a list.
 */

#include "post.h"

static inline bool mthca_is_single_recv(const struct ibv_recv_wr *wr)
{
	return likely(wr && !wr->next && wr->num_sge == 1) &&
	       mthca_is_plain_length(wr->sg_list->length);
}

/* Returns the WQE's units. Even the smallest slot has room for one entry and the list's end. */
static __always_inline uint32_t mthca_build_single(const struct mthca_wqes *wqes,
						   struct mthca_slot *slot,
						   const struct ibv_recv_wr *wr, bool terminate)
{
	struct mthca_wqe_data *entry = (void *)(mthca_wqe_of(wqes, slot) + 1);

	mthca_put_data(entry, wr->sg_list->addr, wr->sg_list->length, wr->sg_list->lkey);
	if (terminate)
		mthca_end_list(entry + 1);
	slot->wr_id = wr->wr_id;
	return 2;
}

/* Returns the WQE's units, or 0 if the request is not valid. */
static __always_inline uint32_t mthca_build_recv(const struct mthca_wqes *wqes,
						 struct mthca_slot *slot,
						 const struct ibv_recv_wr *wr, bool terminate)
{
	struct mthca_wqe *wqe = mthca_wqe_of(wqes, slot);
	struct mthca_wqe_data *end;

	if (unlikely((uint32_t)wr->num_sge > wqes->max_sge))
		return 0;
	if (likely(wr->num_sge == 1) && mthca_is_plain_length(wr->sg_list->length))
		return mthca_build_single(wqes, slot, wr, terminate);

	end = mthca_put_sges((void *)(wqe + 1), wr->sg_list, wr->num_sge);
	if (unlikely(!end))
		return 0;
	if (terminate && (void *)end < (void *)wqe + BIT(wqes->shift))
		mthca_end_list(end);
	slot->wr_id = wr->wr_id;
	return mthca_units(wqe, end);
}

/* A Tavor's link already holds the next slot's address, and lacks only the size. */
static __always_inline void mthca_tavor_link_recv(struct mthca_wqes *wqes,
						  const struct mthca_slot *slot, uint32_t own_link,
						  uint32_t units, struct mthca_batch *batch)
{
	struct mthca_wqe *wqe = mthca_wqe_of(wqes, slot), *previous = wqes->last;

	if (!batch->count)
		batch->first = slot->address | units;
	wqes->last = wqe;
	mthca_put_word(&wqe->next_size, own_link);
	udma_to_device_barrier();
	mthca_put_word(&previous->next_size, MTHCA_LINK_DOORBELL | units);
}

/* A mem-free card gets no doorbell. It reads the new @total from the doorbell record. */
static __always_inline void mthca_ring_recv(struct mthca_wqes *wqes, struct mthca_batch *batch,
					    uint16_t total, bool memfree)
{
	if (memfree) {
		udma_to_device_barrier();
		mthca_put_word(&wqes->db.rec->counter, total);
	} else {
		mthca_ring_doorbell(wqes->doorbell, batch->first,
				    FIELD_PREP(MTHCA_DB_QUEUE, wqes->number) |
				    batch->count % MTHCA_TAVOR_RECV_BATCH);
	}
	batch->count = 0;
}

static inline bool mthca_recv_batch_full(const struct mthca_batch *batch, bool memfree)
{
	return !memfree && unlikely(batch->count == MTHCA_TAVOR_RECV_BATCH);
}

static __always_inline void mthca_rq_append(struct mthca_wq *rq, struct mthca_slot *slot,
					    uint32_t units, struct mthca_batch *batch,
					    bool memfree)
{
	mthca_wq_push(rq, slot);
	if (!memfree) {
		slot->units = units;
		mthca_tavor_link_recv(&rq->wqes, slot, MTHCA_LINK_DOORBELL, units, batch);
	}
	batch->count++;
}

static __always_inline void mthca_ring_rq(struct mthca_wq *rq, struct mthca_batch *batch,
					  bool memfree)
{
	mthca_ring_recv(&rq->wqes, batch, rq->head - rq->origin, memfree);
}

/* Leaves the gate. If the card does not have the queue, the requests are flushed or kept. */
static __always_inline int mthca_recv_list(struct mthca_wq *rq, struct ibv_recv_wr *wr,
					   struct ibv_recv_wr **bad_wr, bool installed,
					   bool memfree)
{
	struct mthca_batch batch = {};
	int err = 0;

	for (; wr; wr = wr->next) {
		struct mthca_slot *slot = load_relaxed(&rq->next);
		uint32_t units;

		/* A QP with an SRQ has no slots. */
		if (mthca_wq_full(rq, rq->head)) {
			err = rq->srq ? EINVAL : ENOMEM;
			break;
		}
		units = mthca_build_recv(&rq->wqes, slot, wr, memfree);
		if (unlikely(!units)) {
			err = EINVAL;
			break;
		}
		mthca_rq_append(rq, slot, units, &batch, memfree);
		if (installed && mthca_recv_batch_full(&batch, memfree))
			mthca_ring_rq(rq, &batch, memfree);
	}
	if (!installed)
		mthca_note_lost_requests(rq);
	else if (memfree || likely(batch.count))
		mthca_ring_rq(rq, &batch, memfree);
	mthca_leave(&rq->gate);

	if (likely(!err))
		return 0;
	*bad_wr = wr;
	return mthca_fail(err);
}

static __not_inlined int mthca_recv_list_tavor(struct mthca_qp *qp, struct ibv_recv_wr *wr,
					       struct ibv_recv_wr **bad_wr)
{
	return mthca_recv_list(&qp->rq, wr, bad_wr, true, false);
}

static __not_inlined int mthca_recv_list_memfree(struct mthca_qp *qp, struct ibv_recv_wr *wr,
						 struct ibv_recv_wr **bad_wr)
{
	return mthca_recv_list(&qp->rq, wr, bad_wr, true, true);
}

static __not_inlined int mthca_post_recv_slow(struct mthca_qp *qp, struct ibv_recv_wr *wr,
					      struct ibv_recv_wr **bad_wr)
{
	struct mthca_context *context = mthca_qp_context(qp);

	mthca_enter(context, &qp->rq.gate);
	if (qp->state != IBV_QPS_RESET)
		return mthca_recv_list(&qp->rq, wr, bad_wr, mthca_wq_is_installed(&qp->rq),
				       context->memfree);

	mthca_leave(&qp->rq.gate);
	*bad_wr = wr;
	return mthca_fail(EINVAL);
}

static __always_inline int mthca_post_recv(struct mthca_qp *qp, struct ibv_recv_wr *wr,
					   struct ibv_recv_wr **bad_wr, bool memfree)
{
	struct mthca_batch batch = {};
	struct mthca_wq *rq = &qp->rq;
	struct mthca_slot *slot;

	if (!mthca_try_enter(&rq->gate))
		return mthca_post_recv_slow(qp, wr, bad_wr);
	if (!mthca_is_single_recv(wr) || mthca_wq_full(rq, rq->head))
		return memfree ? mthca_recv_list_memfree(qp, wr, bad_wr) :
				 mthca_recv_list_tavor(qp, wr, bad_wr);

	slot = load_relaxed(&rq->next);
	mthca_rq_append(rq, slot, mthca_build_single(&rq->wqes, slot, wr, memfree), &batch,
			memfree);
	mthca_ring_rq(rq, &batch, memfree);
	mthca_leave(&rq->gate);
	return 0;
}

int mthca_post_recv_tavor(struct ibv_qp *ibqp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return mthca_post_recv(to_mthca_qp(ibqp), wr, bad_wr, false);
}

int mthca_post_recv_memfree(struct ibv_qp *ibqp, struct ibv_recv_wr *wr,
			    struct ibv_recv_wr **bad_wr)
{
	return mthca_post_recv(to_mthca_qp(ibqp), wr, bad_wr, true);
}

/* After a reset: moves the receives that are left to the start of the ring, and announces them. */
void mthca_rq_post_again(struct mthca_wq *rq, bool memfree)
{
	uint32_t count = rq->head - load_relaxed(&rq->tail);
	struct mthca_wqes *wqes = &rq->wqes;
	struct mthca_batch batch = {};

	if (count) {
		uint32_t next = load_relaxed(&rq->next) - wqes->slots;

		mthca_wqes_rotate(wqes, &wqes->slots[(next + wqes->depth - count) % wqes->depth]);
	}
	mthca_wq_rewind(rq);

	for (uint32_t i = 0; i < count; i++) {
		mthca_rq_append(rq, &wqes->slots[i], wqes->slots[i].units, &batch, memfree);
		if (i + 1 == count || mthca_recv_batch_full(&batch, memfree))
			mthca_ring_rq(rq, &batch, memfree);
	}
}

static inline bool mthca_srq_full(const struct mthca_srq *srq)
{
	/* Pairs with mthca_srq_complete(). The last free slot gives the newest WQE a successor. */
	return unlikely(srq->first_free == load_acquire(&srq->last_free));
}

static __always_inline void mthca_srq_append(struct mthca_srq *srq, struct mthca_slot *slot,
					     struct mthca_batch *batch, bool memfree)
{
	srq->first_free = slot->next;
	store_release(&slot->end, 1);
	/* A size of 0, in the link and in the doorbell, is what marks an SRQ. */
	if (memfree)
		srq->posted++;
	else
		mthca_tavor_link_recv(&srq->wqes, slot, 0, 0, batch);
	batch->count++;
}

/* Leaves the gate. If the card does not have the SRQ, the requests wait for its restore. */
static __always_inline int mthca_srq_list(struct mthca_srq *srq, struct ibv_recv_wr *wr,
					  struct ibv_recv_wr **bad_wr, bool installed,
					  bool memfree)
{
	struct mthca_batch batch = {};
	int err = 0;

	for (; wr; wr = wr->next) {
		struct mthca_slot *slot = srq->first_free;

		if (mthca_srq_full(srq)) {
			err = ENOMEM;
			break;
		}
		if (unlikely(!mthca_build_recv(&srq->wqes, slot, wr, true))) {
			err = EINVAL;
			break;
		}
		mthca_srq_append(srq, slot, &batch, memfree);
		if (installed && mthca_recv_batch_full(&batch, memfree))
			mthca_ring_recv(&srq->wqes, &batch, srq->posted, memfree);
	}
	if (installed && (memfree || likely(batch.count)))
		mthca_ring_recv(&srq->wqes, &batch, srq->posted, memfree);
	mthca_leave(&srq->gate);

	if (likely(!err))
		return 0;
	*bad_wr = wr;
	return mthca_fail(err);
}

static __not_inlined int mthca_srq_list_tavor(struct mthca_srq *srq, struct ibv_recv_wr *wr,
					      struct ibv_recv_wr **bad_wr)
{
	return mthca_srq_list(srq, wr, bad_wr, true, false);
}

static __not_inlined int mthca_srq_list_memfree(struct mthca_srq *srq, struct ibv_recv_wr *wr,
						struct ibv_recv_wr **bad_wr)
{
	return mthca_srq_list(srq, wr, bad_wr, true, true);
}

static __not_inlined int mthca_post_srq_slow(struct mthca_srq *srq, struct ibv_recv_wr *wr,
					     struct ibv_recv_wr **bad_wr)
{
	struct mthca_context *context = to_mthca_context(srq->ibv.context);

	mthca_enter(context, &srq->gate);
	return mthca_srq_list(srq, wr, bad_wr,
			      mthca_is_installed(context, load_relaxed(&srq->gate.stamp)),
			      context->memfree);
}

static __always_inline int mthca_post_srq(struct mthca_srq *srq, struct ibv_recv_wr *wr,
					  struct ibv_recv_wr **bad_wr, bool memfree)
{
	struct mthca_batch batch = {};
	struct mthca_slot *slot;

	if (!mthca_try_enter(&srq->gate))
		return mthca_post_srq_slow(srq, wr, bad_wr);
	if (!mthca_is_single_recv(wr) || unlikely(!srq->wqes.max_sge) || mthca_srq_full(srq))
		return memfree ? mthca_srq_list_memfree(srq, wr, bad_wr) :
				 mthca_srq_list_tavor(srq, wr, bad_wr);

	slot = srq->first_free;
	mthca_build_single(&srq->wqes, slot, wr, true);
	mthca_srq_append(srq, slot, &batch, memfree);
	mthca_ring_recv(&srq->wqes, &batch, srq->posted, memfree);
	mthca_leave(&srq->gate);
	return 0;
}

int mthca_post_srq_tavor(struct ibv_srq *ibsrq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return mthca_post_srq(to_mthca_srq(ibsrq), wr, bad_wr, false);
}

int mthca_post_srq_memfree(struct ibv_srq *ibsrq, struct ibv_recv_wr *wr,
			   struct ibv_recv_wr **bad_wr)
{
	return mthca_post_srq(to_mthca_srq(ibsrq), wr, bad_wr, true);
}

/* As mthca_rq_post_again(). Every CQ has been drained, so no CQE names the old slots. */
void mthca_srq_post_again(struct mthca_srq *srq, bool memfree)
{
	struct mthca_wqes *wqes = &srq->wqes;
	struct mthca_batch batch = {};
	uint32_t count = 0;

	for (struct mthca_slot *slot = wqes->slots; slot < wqes->slots + wqes->depth; slot++)
		if (load_relaxed(&slot->end))
			mthca_wqes_swap(wqes, slot, &wqes->slots[count++]);
	mthca_srq_chain(srq);

	for (uint32_t i = 0; i < count; i++) {
		mthca_srq_append(srq, &wqes->slots[i], &batch, memfree);
		if (i + 1 == count || mthca_recv_batch_full(&batch, memfree))
			mthca_ring_recv(wqes, &batch, srq->posted, memfree);
	}
}
