// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ibv_poll_cq(), and the slow path that it shares with ibv_start_poll(). */

#include "completion.h"

enum ibv_wc_status mthca_cqe_status(const struct mthca_cqe *cqe)
{
	static const uint8_t statuses[] = {
		[0x01] = IBV_WC_LOC_LEN_ERR,
		[0x02] = IBV_WC_LOC_QP_OP_ERR,
		[0x03] = IBV_WC_LOC_EEC_OP_ERR,
		[0x04] = IBV_WC_LOC_PROT_ERR,
		[MTHCA_SYNDROME_FLUSHED] = IBV_WC_WR_FLUSH_ERR,
		[0x06] = IBV_WC_MW_BIND_ERR,
		[0x10] = IBV_WC_BAD_RESP_ERR,
		[0x11] = IBV_WC_LOC_ACCESS_ERR,
		[0x12] = IBV_WC_REM_INV_REQ_ERR,
		[0x13] = IBV_WC_REM_ACCESS_ERR,
		[0x14] = IBV_WC_REM_OP_ERR,
		[0x15] = IBV_WC_RETRY_EXC_ERR,
		[0x16] = IBV_WC_RNR_RETRY_EXC_ERR,
		[0x20] = IBV_WC_LOC_RDD_VIOL_ERR,
		[0x21] = IBV_WC_REM_INV_RD_REQ_ERR,
		[0x22] = IBV_WC_REM_ABORT_ERR,
		[0x23] = IBV_WC_INV_EECN_ERR,
		[0x24] = IBV_WC_INV_EEC_STATE_ERR,
	};

	if (!mthca_cqe_is_error(cqe))
		return IBV_WC_SUCCESS;
	if (cqe->syndrome >= ARRAY_SIZE(statuses) || !statuses[cqe->syndrome])
		return IBV_WC_GENERAL_ERR;
	return statuses[cqe->syndrome];
}

/*
 * On a Tavor one error entry can stand for a run of WQEs. It then stays in the ring, and is
 * rewritten to name the next of them. @link is that of the WQE in @slot.
 */
static bool mthca_error_continues(struct mthca_cqe *cqe, const struct mthca_slot *slot,
				  uint32_t link)
{
	uint16_t doorbells = be16toh(cqe->doorbells);
	bool new_doorbell = link & MTHCA_LINK_DOORBELL;

	if (!(link & MTHCA_LINK_UNITS) || (new_doorbell && !doorbells))
		return false;

	cqe->wqe = htobe32(slot->next->address);
	cqe->syndrome = MTHCA_SYNDROME_FLUSHED;
	cqe->doorbells = htobe16(doorbells - new_doorbell);
	return true;
}

/* Returns false if the entry fits no request. Sets @more if it has more to give. */
static bool mthca_complete_own(struct mthca_wq *wq, struct mthca_cqe *cqe, uint64_t *wr_id,
			       bool *more)
{
	uint32_t index = mthca_slot_index(&wq->wqes, cqe);
	uint32_t link = 0;

	/* Old firmware names the last receive slot as the one before the first. */
	if (mthca_cqe_is_error(cqe) && !wq->is_send && (int32_t)be32toh(cqe->wqe) < 0)
		index = wq->wqes.depth - 1;

	/* Read the link first: once the request is complete, its slot may be used again. */
	if (mthca_cqe_is_error(cqe) && !mthca_qp_context(wq->qp)->memfree && index < wq->wqes.depth)
		link = mthca_get_word(&mthca_wqe_of(&wq->wqes, &wq->wqes.slots[index])->next_size);
	if (!mthca_wq_complete(wq, index, wr_id))
		return false;
	*more = mthca_error_continues(cqe, &wq->wqes.slots[index], link);
	return true;
}

/* Returns 0, ENOENT if the ring is empty, or EIO for an entry that fits no request, and stays. */
int mthca_take_from_ring(struct mthca_cq *cq, struct mthca_completion *completion)
{
	struct mthca_cqe *cqe = mthca_cqe_at(&cq->ring, cq->consumer);
	bool found = false, more = false;
	struct mthca_wq *wq;

	if (!mthca_cqe_is_ours(cqe))
		return ENOENT;
	/* The card writes the entry before its owner bit. */
	udma_from_device_barrier();

	completion->cqe = *cqe;
	wq = mthca_cq_find_queue(cq, cqe);
	if (wq && wq->srq) {
		mthca_acquire(&wq->srq->free_lock, MTHCA_GATE_BUSY);
		found = mthca_srq_complete(wq->srq, cqe, &completion->wr_id);
	} else if (wq) {
		found = mthca_complete_own(wq, cqe, &completion->wr_id, &more);
	}
	if (!found)
		return EIO;
	if (!more)
		mthca_free_cqe(cq, cqe);
	return 0;
}

/* After EIO, which on a device that is gone may also come from an empty ring. */
void mthca_drop_bad_cqe(struct mthca_cq *cq)
{
	struct mthca_cqe *cqe = mthca_cqe_at(&cq->ring, cq->consumer);

	if (mthca_cqe_is_ours(cqe))
		mthca_free_cqe(cq, cqe);
}

/*
 * Takes the next completion from wherever it is. The caller is in the CQ's gate.
 *
 * A lost queue's own entries must come before its flushes. They are in the backlog or, if
 * there was no memory for that, in a ring that the card does not have.
 */
int mthca_take_any(struct mthca_cq *cq, struct mthca_completion *completion)
{
	struct mthca_context *context = mthca_cq_context(cq);
	uint32_t epoch;
	int err;

	if (mthca_is_installed(context, load_acquire(&cq->gate.stamp)))
		return mthca_take_from_ring(cq, completion);

	if (mthca_take_backlog(cq, completion))
		return 0;
	if (mthca_is_installed(context, cq->installed))
		return mthca_take_flushed(cq, completion) ? 0 :
		       mthca_take_from_ring(cq, completion);

	err = mthca_take_from_ring(cq, completion);
	if (err != ENOENT)
		return err;
	if (mthca_take_flushed(cq, completion))
		return 0;

	/* If the card is back without this CQ, it could not be restored. */
	epoch = load_relaxed(&context->epoch);
	return epoch == MTHCA_EPOCH_REMOVED || epoch & MTHCA_EPOCH_ONLINE ? EIO : ENOENT;
}

void mthca_report_if_installed(struct mthca_cq *cq)
{
	struct mthca_context *context = mthca_cq_context(cq);

	if (mthca_is_installed(context, cq->installed))
		mthca_report_consumer(cq, context->memfree);
}

static __always_inline void mthca_decode_send(const struct mthca_cqe *cqe, struct ibv_wc *wc)
{
	wc->status = IBV_WC_SUCCESS;
	wc->opcode = mthca_send_opcode(cqe);
	wc->wc_flags = mthca_send_flags(cqe);
	wc->byte_len = be32toh(cqe->bytes);
	wc->qp_num = be32toh(cqe->qpn);
}

static __always_inline void mthca_decode_recv(const struct mthca_cqe *cqe, struct ibv_wc *wc)
{
	uint32_t source = be32toh(cqe->source);

	wc->status = IBV_WC_SUCCESS;
	wc->opcode = IBV_WC_RECV;
	wc->wc_flags = FIELD_GET(MTHCA_CQE_GRH, source) * IBV_WC_GRH;
	if (mthca_recv_has_immediate(cqe)) {
		wc->opcode = mthca_recv_opcode(cqe);
		wc->wc_flags |= IBV_WC_WITH_IMM;
		wc->imm_data = cqe->immediate;
	}
	wc->byte_len = be32toh(cqe->bytes);
	wc->qp_num = be32toh(cqe->qpn);
	wc->src_qp = be32toh(cqe->source_qpn) & MTHCA_24_BITS;
	wc->pkey_index = 0;
	wc->slid = FIELD_GET(MTHCA_CQE_SLID, source);
	wc->sl = FIELD_GET(MTHCA_CQE_SL, source);
	wc->dlid_path_bits = FIELD_GET(MTHCA_CQE_PATH_BITS, source);
}

static void mthca_decode(const struct mthca_completion *completion, struct ibv_wc *wc)
{
	const struct mthca_cqe *cqe = &completion->cqe;

	if (mthca_cqe_is_error(cqe))
		*wc = (struct ibv_wc){
			.status = mthca_cqe_status(cqe),
			.opcode = mthca_cqe_is_send(cqe) ? IBV_WC_SEND : IBV_WC_RECV,
			.vendor_err = cqe->vendor_code,
			.qp_num = be32toh(cqe->qpn),
		};
	else if (mthca_cqe_is_send(cqe))
		mthca_decode_send(cqe, wc);
	else
		mthca_decode_recv(cqe, wc);
	wc->wr_id = completion->wr_id;
}

/* Goes on from @polled completions, and leaves the gate. */
static __not_inlined int mthca_poll_rest(struct mthca_cq *cq, int entries, struct ibv_wc *wc,
					 int polled)
{
	struct mthca_completion completion;
	int err = 0;

	while (!err && polled < entries) {
		err = mthca_take_any(cq, &completion);
		if (!err)
			mthca_decode(&completion, &wc[polled++]);
	}

	/* An error waits for the next call, since the caller would drop these completions. */
	if (err == EIO && !polled) {
		mthca_drop_bad_cqe(cq);
		polled = -mthca_fail(err);
	}
	mthca_report_if_installed(cq);
	mthca_leave(&cq->gate);
	return polled;
}

static __not_inlined int mthca_poll_slow(struct mthca_cq *cq, int entries, struct ibv_wc *wc)
{
	mthca_enter(mthca_cq_context(cq), &cq->gate);
	return mthca_poll_rest(cq, entries, wc, 0);
}

static __always_inline bool mthca_poll_one(struct mthca_cq *cq, const struct mthca_cqe *cqe,
					   struct ibv_wc *wc)
{
	if (mthca_cqe_is_error(cqe))
		return false;

	if (cqe->flags & MTHCA_CQE_IS_SEND) {
		if (!mthca_try_complete(cq, cqe, true, &wc->wr_id))
			return false;
		mthca_decode_send(cqe, wc);
	} else {
		if (!mthca_try_complete(cq, cqe, false, &wc->wr_id))
			return false;
		mthca_decode_recv(cqe, wc);
	}
	return true;
}

/* @cqe is software's, and @entries is at least 1. Leaves the gate. */
static __always_inline int mthca_poll_ring(struct mthca_cq *cq, int entries, struct ibv_wc *wc,
					   struct mthca_cqe *cqe, bool memfree)
{
	struct ibv_wc *next = wc;
	int polled = 0;

	do {
		/* The card writes the entry before its owner bit. */
		udma_from_device_barrier();
		if (unlikely(!mthca_poll_one(cq, cqe, next++)))
			return mthca_poll_rest(cq, entries, wc, polled);
		mthca_free_cqe(cq, cqe);
		if (++polled == entries)
			break;
		cqe = mthca_cqe_at(&cq->ring, cq->consumer);
	} while (mthca_cqe_is_ours(cqe));

	mthca_report_consumer(cq, memfree);
	mthca_leave(&cq->gate);
	return polled;
}

static __not_inlined int mthca_poll_ring_tavor(struct mthca_cq *cq, int entries, struct ibv_wc *wc,
					       struct mthca_cqe *cqe)
{
	return mthca_poll_ring(cq, entries, wc, cqe, false);
}

static __not_inlined int mthca_poll_ring_memfree(struct mthca_cq *cq, int entries,
						 struct ibv_wc *wc, struct mthca_cqe *cqe)
{
	return mthca_poll_ring(cq, entries, wc, cqe, true);
}

/* Most polls find nothing, and are spared the registers that the loop needs. */
static __always_inline int mthca_poll_cq(struct mthca_cq *cq, int entries, struct ibv_wc *wc,
					 bool memfree)
{
	struct mthca_cqe *cqe;

	if (!mthca_try_enter(&cq->gate))
		return mthca_poll_slow(cq, entries, wc);

	cqe = mthca_cqe_at(&cq->ring, cq->consumer);
	if (mthca_cqe_is_ours(cqe) && likely(entries > 0))
		return memfree ? mthca_poll_ring_memfree(cq, entries, wc, cqe) :
				 mthca_poll_ring_tavor(cq, entries, wc, cqe);
	mthca_leave(&cq->gate);
	return 0;
}

int mthca_poll_cq_tavor(struct ibv_cq *ibcq, int entries, struct ibv_wc *wc)
{
	return mthca_poll_cq(to_mthca_cq(ibcq), entries, wc, false);
}

int mthca_poll_cq_memfree(struct ibv_cq *ibcq, int entries, struct ibv_wc *wc)
{
	return mthca_poll_cq(to_mthca_cq(ibcq), entries, wc, true);
}
