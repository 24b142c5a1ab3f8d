// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Posting to a receive queue, a QP's own or a shared one. As in send.c, a single request with
 * a single SGE is done without the loop over a list.
 */

#include "post.h"

/*
 * The receives that the next doorbell will announce. The queue's cursors are copied here, since
 * the compiler would load and store those in the queue around every barrier.
 */
struct mthca_recvs {
	const struct mthca_slot *first;
	struct mthca_slot *next;
	struct mthca_wqe *last;		/* a Tavor's */
	uint32_t start;			/* the head before @first */
	uint32_t head;
};

static inline uint32_t mthca_recv_count(const struct mthca_recvs *batch)
{
	return batch->head - batch->start;
}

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

	if (likely(wr->num_sge == 1 && mthca_is_plain_length(wr->sg_list->length) && wqes->max_sge))
		return mthca_build_single(wqes, slot, wr, terminate);
	if (unlikely((uint32_t)wr->num_sge > wqes->max_sge))
		return 0;

	end = mthca_put_sges((void *)(wqe + 1), wr->sg_list, wr->num_sge);
	if (unlikely(!end))
		return 0;
	if (terminate && (void *)end < (void *)wqe + BIT(wqes->shift))
		mthca_end_list(end);
	slot->wr_id = wr->wr_id;
	return mthca_units(wqe, end);
}

/* A Tavor's link already holds the next slot's address, and lacks only the size. */
static __always_inline void mthca_tavor_link_recv(struct mthca_recvs *batch, struct mthca_wqe *wqe,
						  uint32_t own_link, uint32_t units)
{
	mthca_put_word(&wqe->next_size, own_link);
	/* A Tavor that is following the links reads the WQE as soon as it sees a size. */
	udma_to_device_barrier();
	mthca_put_word(&batch->last->next_size, MTHCA_LINK_DOORBELL | units);
	batch->last = wqe;
}

/* A mem-free card gets no doorbell. It reads the new @total from the doorbell record. */
static __always_inline void mthca_ring_recv(struct mthca_wqes *wqes,
					    const struct mthca_recvs *batch, uint16_t total,
					    bool memfree)
{
	if (memfree) {
		/* The card reads the record, and then the WQEs that it counts. */
		udma_to_device_barrier();
		mthca_put_word(&wqes->db.rec->counter, total);
	} else if (likely(mthca_recv_count(batch))) {
		/* The slots of an SRQ have no units. */
		mthca_ring_doorbell(wqes->doorbell, batch->first->address | batch->first->units,
				    FIELD_PREP(MTHCA_DB_QUEUE, wqes->number) |
				    mthca_recv_count(batch) % MTHCA_TAVOR_RECV_BATCH);
	}
}

static inline bool mthca_recv_batch_full(const struct mthca_recvs *batch, bool memfree)
{
	return !memfree && unlikely(mthca_recv_count(batch) == MTHCA_TAVOR_RECV_BATCH);
}

static inline struct mthca_recvs mthca_rq_begin(const struct mthca_wq *rq)
{
	struct mthca_slot *next = load_relaxed(&rq->next);

	return (struct mthca_recvs){
		.first = next,
		.next = next,
		.last = rq->wqes.last,
		.start = rq->head,
		.head = rq->head,
	};
}

/* Adds the request that has been built in the batch's next slot. */
static __always_inline void mthca_rq_append(struct mthca_wq *rq, struct mthca_recvs *batch,
					    uint32_t units, bool memfree)
{
	struct mthca_slot *slot = batch->next;
	struct mthca_wqe *wqe = mthca_wqe_of(&rq->wqes, slot);

	batch->next = slot->next;
	store_release(&slot->end, ++batch->head);
	if (!memfree) {
		slot->units = units;
		mthca_tavor_link_recv(batch, wqe, MTHCA_LINK_DOORBELL, units);
	}
}

/* If the card does not have the queue, the requests are flushed or kept. */
static __always_inline void mthca_rq_end(struct mthca_wq *rq, const struct mthca_recvs *batch,
					 bool installed, bool memfree)
{
	rq->head = batch->head;
	store_relaxed(&rq->next, batch->next);
	if (!memfree)
		rq->wqes.last = batch->last;
	if (installed)
		mthca_ring_recv(&rq->wqes, batch, batch->head - rq->origin, memfree);
	else
		mthca_note_lost_requests(rq);
}

/* Leaves the gate. Each round posts what the queue has room for, and one doorbell can announce. */
static __always_inline int mthca_recv_list(struct mthca_wq *rq, struct ibv_recv_wr *wr,
					   struct ibv_recv_wr **bad_wr, bool installed,
					   bool memfree)
{
	int err = 0;

	while (wr && !err) {
		struct mthca_recvs batch = mthca_rq_begin(rq);
		uint32_t room = rq->wqes.depth - mthca_wq_used(rq, batch.head);

		/* A QP with an SRQ has no slots. */
		if (unlikely(!room)) {
			err = rq->srq ? EINVAL : ENOMEM;
			break;
		}
		if (!memfree)
			room = min_t(uint32_t, room, MTHCA_TAVOR_RECV_BATCH);
		do {
			uint32_t units = mthca_build_recv(&rq->wqes, batch.next, wr, memfree);

			if (unlikely(!units)) {
				err = EINVAL;
				break;
			}
			mthca_rq_append(rq, &batch, units, memfree);
			wr = wr->next;
		} while (wr && --room);
		mthca_rq_end(rq, &batch, installed, memfree);
	}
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
	struct mthca_wq *rq = &qp->rq;
	struct mthca_recvs batch;

	if (!mthca_try_enter(&rq->gate))
		return mthca_post_recv_slow(qp, wr, bad_wr);
	batch = mthca_rq_begin(rq);
	if (mthca_wq_full(rq, batch.head) || !mthca_is_single_recv(wr))
		return memfree ? mthca_recv_list_memfree(qp, wr, bad_wr) :
				 mthca_recv_list_tavor(qp, wr, bad_wr);

	mthca_rq_append(rq, &batch, mthca_build_single(&rq->wqes, batch.next, wr, memfree),
			memfree);
	mthca_rq_end(rq, &batch, true, memfree);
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

	if (count) {
		uint32_t next = load_relaxed(&rq->next) - wqes->slots;

		mthca_wqes_rotate(wqes, &wqes->slots[(next + wqes->depth - count) % wqes->depth]);
	}
	mthca_wq_rewind(rq);

	while (count) {
		struct mthca_recvs batch = mthca_rq_begin(rq);

		for (; count && !mthca_recv_batch_full(&batch, memfree); count--)
			mthca_rq_append(rq, &batch, batch.next->units, memfree);
		mthca_rq_end(rq, &batch, true, memfree);
	}
}

/* Posting stops at this slot, which gives the newest WQE a successor. */
static inline const struct mthca_slot *mthca_srq_last_free(const struct mthca_srq *srq)
{
	/* Pairs with mthca_srq_complete(). */
	return load_acquire(&srq->last_free);
}

static inline struct mthca_recvs mthca_srq_begin(const struct mthca_srq *srq)
{
	return (struct mthca_recvs){
		.first = srq->first_free,
		.next = srq->first_free,
		.last = srq->wqes.last,
		.start = srq->posted,
		.head = srq->posted,
	};
}

static __always_inline void mthca_srq_append(struct mthca_srq *srq, struct mthca_recvs *batch,
					     bool memfree)
{
	struct mthca_slot *slot = batch->next;
	struct mthca_wqe *wqe = mthca_wqe_of(&srq->wqes, slot);

	batch->next = slot->next;
	batch->head++;
	store_release(&slot->end, 1);
	/* A size of 0, in the link and in the doorbell, is what marks an SRQ. */
	if (!memfree)
		mthca_tavor_link_recv(batch, wqe, 0, 0);
}

/* If the card does not have the SRQ, the requests wait for its restore. */
static __always_inline void mthca_srq_end(struct mthca_srq *srq, const struct mthca_recvs *batch,
					  bool installed, bool memfree)
{
	srq->first_free = batch->next;
	if (memfree)
		srq->posted = batch->head;
	else
		srq->wqes.last = batch->last;
	if (installed)
		mthca_ring_recv(&srq->wqes, batch, batch->head, memfree);
}

/* As mthca_recv_list(). */
static __always_inline int mthca_srq_list(struct mthca_srq *srq, struct ibv_recv_wr *wr,
					  struct ibv_recv_wr **bad_wr, bool installed,
					  bool memfree)
{
	int err = 0;

	while (wr && !err) {
		const struct mthca_slot *end = mthca_srq_last_free(srq);
		struct mthca_recvs batch = mthca_srq_begin(srq);

		if (unlikely(batch.next == end)) {
			err = ENOMEM;
			break;
		}
		do {
			if (unlikely(!mthca_build_recv(&srq->wqes, batch.next, wr, true))) {
				err = EINVAL;
				break;
			}
			mthca_srq_append(srq, &batch, memfree);
			wr = wr->next;
		} while (wr && batch.next != end && !mthca_recv_batch_full(&batch, memfree));
		mthca_srq_end(srq, &batch, installed, memfree);
	}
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
	struct mthca_recvs batch;

	if (!mthca_try_enter(&srq->gate))
		return mthca_post_srq_slow(srq, wr, bad_wr);
	batch = mthca_srq_begin(srq);
	if (unlikely(batch.next == mthca_srq_last_free(srq)) || !mthca_is_single_recv(wr) ||
	    unlikely(!srq->wqes.max_sge))
		return memfree ? mthca_srq_list_memfree(srq, wr, bad_wr) :
				 mthca_srq_list_tavor(srq, wr, bad_wr);

	mthca_build_single(&srq->wqes, batch.next, wr, true);
	mthca_srq_append(srq, &batch, memfree);
	mthca_srq_end(srq, &batch, true, memfree);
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
	uint32_t count = 0;

	for (struct mthca_slot *slot = wqes->slots; slot < wqes->slots + wqes->depth; slot++)
		if (load_relaxed(&slot->end))
			mthca_wqes_swap(wqes, slot, &wqes->slots[count++]);
	mthca_srq_chain(srq);

	while (count) {
		struct mthca_recvs batch = mthca_srq_begin(srq);

		for (; count && !mthca_recv_batch_full(&batch, memfree); count--)
			mthca_srq_append(srq, &batch, memfree);
		mthca_srq_end(srq, &batch, true, memfree);
	}
}
