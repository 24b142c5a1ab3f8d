// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Work completions
 *
 * A CQ entry names a QP and the address of a WQE, and completes that WQE with any
 * unsignalled sends before it. Both come from the card, and are checked before use. So
 * is the length of a receive, because consumers do not check it.
 */

#include <rdma/ib_pack.h>

#include "base/base.h"
#include "base/mmio.h"
#include "datapath/completion.h"
#include "datapath/datapath.h"
#include "datapath/soft_sq.h"
#include "memory/memory.h"

static noinline struct mthca_qp *mthca_cq_find_qp(struct mthca_cq *cq, u32 qpn)
{
	struct mthca_qp *qp = mthca_cq_qp(cq, qpn);

	if (!qp || READ_ONCE(qp->completion_lost))
		return NULL;
	cq->qp_cache[qpn & cq->qp_cache_mask] = qp;
	return qp;
}

static bool mthca_is_oldest(const struct mthca_wq *wq, u32 slot)
{
	return likely(slot == wq->tail_slot && READ_ONCE(wq->head) != wq->tail);
}

static bool mthca_sq_complete(struct mthca_qp *qp, u32 address, u64 *wr_id)
{
	struct mthca_wq *sq = &qp->sq;
	u32 slot = mthca_address_slot(sq, address);
	u32 count = 1;

	if (!mthca_is_oldest(sq, slot)) {
		count = mthca_wq_distance(sq, slot);
		if (unlikely(!count || (count > 1 && mthca_signalled_before(qp, sq, slot))))
			return false;
	}
	if (unlikely(!mthca_is_signalled(qp, sq, slot)))
		return false;
	*wr_id = mthca_wq_complete(sq, slot, count);
	return true;
}

/* Returns false for an opcode that no send has. */
static bool mthca_decode_send(const struct mthca_cqe *cqe, u8 opcode, struct ib_wc *wc)
{
	wc->wc_flags = 0;
	/* The usual opcode is spared the indirect jump, or the search, of the switch. */
	if (likely(opcode == MTHCA_WQE_SEND)) {
		wc->opcode = IB_WC_SEND;
		return true;
	}

	switch (opcode) {
	case MTHCA_WQE_SEND_IMM:
		wc->wc_flags = IB_WC_WITH_IMM;
		wc->opcode = IB_WC_SEND;
		break;
	case MTHCA_WQE_WRITE_IMM:
		wc->wc_flags = IB_WC_WITH_IMM;
		fallthrough;
	case MTHCA_WQE_WRITE:
		wc->opcode = IB_WC_RDMA_WRITE;
		break;
	case MTHCA_WQE_READ:
		wc->opcode = IB_WC_RDMA_READ;
		wc->byte_len = be32_to_cpu(cqe->bytes);
		break;
	case MTHCA_WQE_COMPARE_SWAP:
		wc->opcode = IB_WC_COMP_SWAP;
		wc->byte_len = sizeof(u64);
		break;
	case MTHCA_WQE_FETCH_ADD:
		wc->opcode = IB_WC_FETCH_ADD;
		wc->byte_len = sizeof(u64);
		break;
	default:
		return false;
	}
	return true;
}

/* Only an RDMA write may be longer than the receive that it uses up. */
static bool mthca_is_too_long(const struct mthca_qp *qp, const struct ib_wc *wc, u32 max_len)
{
	return unlikely(wc->byte_len > max_len) &&
	       (wc->opcode != IB_WC_RECV_RDMA_WITH_IMM || mthca_is_datagram(qp));
}

static void mthca_decode_recv(const struct mthca_qp *qp, const struct mthca_cqe *cqe, u8 opcode,
			      struct ib_wc *wc)
{
	u32 source;

	wc->byte_len = be32_to_cpu(READ_ONCE(cqe->bytes));
	wc->opcode = IB_WC_RECV;
	wc->wc_flags = 0;

	/* Of the last packet's opcodes, exactly those with immediate data are odd. */
	if (opcode & 1 && qp->service != MTHCA_SERVICE_MLX) {
		wc->wc_flags = IB_WC_WITH_IMM;
		wc->ex.imm_data = cqe->immediate;
		if ((opcode & MTHCA_CQE_BTH_OPERATION) >= IB_OPCODE_RDMA_WRITE_FIRST)
			wc->opcode = IB_WC_RECV_RDMA_WITH_IMM;
	}
	if (!mthca_is_datagram(qp))
		return;

	source = be32_to_cpu(cqe->source);
	wc->slid = FIELD_GET(MTHCA_CQE_SLID, source);
	wc->sl = FIELD_GET(MTHCA_CQE_SL, source);
	wc->dlid_path_bits = FIELD_GET(MTHCA_CQE_PATH_BITS, source);
	wc->src_qp = be32_get_bits(cqe->source_qpn, MTHCA_24_BITS);
	wc->pkey_index = be32_get_bits(cqe->immediate, MTHCA_CQE_PKEY_INDEX);
	if (source & MTHCA_CQE_GRH)
		wc->wc_flags |= IB_WC_GRH;
	if (source & MTHCA_CQE_IP_OK &&
	    be32_get_bits(cqe->csum_hi & cqe->source_qpn, MTHCA_CQE_CSUM) == U8_MAX)
		wc->wc_flags |= IB_WC_IP_CSUM_OK;
}

static enum mthca_poll_result mthca_decode_cqe(struct mthca_cq *cq, struct mthca_cqe *cqe,
					       struct ib_wc *wc)
{
	u32 address = be32_to_cpu(READ_ONCE(cqe->wqe));
	u32 qpn = mthca_cqe_qpn(cqe);
	struct mthca_qp *qp = cq->qp_cache[qpn & cq->qp_cache_mask];
	u8 opcode = cqe->opcode;

	if (unlikely(!qp || qp->qpn != qpn)) {
		qp = mthca_cq_find_qp(cq, qpn);
		if (!qp)
			return mthca_decode_stray(cq, cqe, wc);
	}
	if (unlikely(opcode >= MTHCA_CQE_RECV_ERROR))
		return mthca_decode_error(cq, qp, cqe, wc);

	wc->qp = &qp->ibqp;
	wc->status = IB_WC_SUCCESS;

	if (cqe->flags & MTHCA_CQE_IS_SEND) {
		if (unlikely(qp->ibqp.send_cq != &cq->ibcq || !mthca_decode_send(cqe, opcode, wc)))
			return MTHCA_CQE_BAD;
		if (unlikely(!mthca_sq_complete(qp, address, &wc->wr_id)))
			return mthca_decode_gap(cq, qp, &qp->sq, address, wc);
		return MTHCA_CQE_DONE;
	}

	if (unlikely(qp->ibqp.recv_cq != &cq->ibcq))
		return MTHCA_CQE_BAD;
	mthca_decode_recv(qp, cqe, opcode, wc);

	if (qp->ibqp.srq) {
		u32 max_len = mthca_srq_complete(to_mthca_srq(qp->ibqp.srq), address, &wc->wr_id);

		if (unlikely(max_len == MTHCA_NOT_POSTED))
			return MTHCA_CQE_BAD;
		if (mthca_is_too_long(qp, wc, max_len))
			return mthca_reject_length(cq, qp, wc);
	} else {
		u32 slot = mthca_address_slot(&qp->rq, address);

		if (!mthca_is_oldest(&qp->rq, slot))
			return mthca_decode_gap(cq, qp, &qp->rq, address, wc);
		if (mthca_is_too_long(qp, wc, qp->rq.max_len[slot]))
			return mthca_reject_length(cq, qp, wc);
		wc->wr_id = mthca_wq_complete(&qp->rq, slot, 1);
	}
	return MTHCA_CQE_DONE;
}

static void mthca_free_cqe(struct mthca_cq *cq, struct mthca_cqe *cqe)
{
	WRITE_ONCE(cqe->owner, MTHCA_OWNER_CARD);
	cq->consumer++;
}

/* Returns the completions, and sets @slots to the number that it has given back to the card. */
static int mthca_poll_ring(struct mthca_cq *cq, int entries, struct ib_wc *wc, u32 *slots)
{
	int left = entries;
	u32 freed = 0;

	while (left > 0) {
		struct mthca_cqe *cqe = mthca_cqe_at(&cq->ring, cq->consumer);
		enum mthca_poll_result result;

		if (!mthca_cqe_is_ours(cqe)) {
			if (unlikely(cq->next_ring) && mthca_follow_resize(cq))
				continue;
			break;
		}
		dma_rmb();

		result = mthca_decode_cqe(cq, cqe, wc);
		if (likely(result == MTHCA_CQE_DONE)) {
			left--;
			wc++;
			mthca_free_cqe(cq, cqe);
			freed++;
		} else if (result == MTHCA_CQE_AGAIN) {
			left--;
			wc++;
		} else if (result != MTHCA_CQE_RETRY) {
			if (result == MTHCA_CQE_BAD)
				mthca_reject_cqe(cq, cqe);
			else if (result == MTHCA_CQE_EXTRA_FLUSH)
				mthca_log_bad_cqe(cq, cqe);
			mthca_free_cqe(cq, cqe);
			/* A faulty card could write bad entries without end. */
			if (++freed > cq->ring.mask)
				break;
		}
	}
	*slots = freed;
	return entries - left;
}

/*
 * For a ring that the card may no longer have, or that serves software send queues. It returns
 * fewer than @entries only if the ring is empty.
 */
__flatten noinline u32 mthca_poll_ring_slow(struct mthca_cq *cq, u32 entries, struct ib_wc *wc)
{
	struct mthca_dev *dev = to_mthca(cq->ibcq.device);
	u32 found = 0, freed, polled, room;

	do {
		room = entries - found;
		polled = mthca_poll_ring(cq, room, wc + found, &freed);
		if (freed && mthca_is_installed(dev, &cq->installed))
			mthca_report_consumer(cq, freed, dev->memfree);
		found += mthca_soft_sqs_absorb(cq, wc + found, polled);
	} while (polled == room && found < entries);
	return found;
}

static u32 mthca_flush_lost(struct mthca_cq *cq, struct mthca_stamp before, u32 entries,
			    struct ib_wc *wc)
{
	u32 found = 0, flushed, room;

	do {
		room = entries - found;
		flushed = mthca_flush_qps(cq, before, room, wc + found);
		found += mthca_soft_sqs_absorb(cq, wc + found, min(flushed, room));
	} while (flushed > room && found < entries);

	if (found < entries && cq->sends_overdue)
		found += mthca_flush_overdue(cq, entries - found, wc + found);
	return found;
}

/*
 * Polls the backlog, then the ring, and then flushes the requests that the card has lost. The
 * software send queues come both before and after those, so that a busy ring cannot starve them.
 */
static u32 mthca_poll_all_sources(struct mthca_cq *cq, u32 entries, struct ib_wc *wc)
{
	/* Pairs with mthca_fail_objects(): the ring gets no more entries for older queues. */
	struct mthca_stamp before = smp_load_acquire(&to_mthca(cq->ibcq.device)->flush.before);
	bool ring_only = mthca_cq_is_ring_only(cq);
	u32 found = 0;

	if (!ring_only) {
		/* Set this first, so that a concurrent mthca_request_flush() clears it again. */
		mthca_set_stamp(&cq->ring_only, READ_ONCE(cq->installed));
		found = mthca_backlog_take(cq, entries, wc);
	}
	found += mthca_soft_sqs_complete(cq, entries - found, wc + found);
	found += mthca_poll_ring_slow(cq, entries - found, wc + found);

	if (!ring_only) {
		mthca_flush_lost_sends(wc, found);
		if (found < entries)
			found += mthca_flush_lost(cq, before, entries - found, wc + found);
		if (found == entries)
			mthca_set_stamp(&cq->ring_only, MTHCA_STAMP_NONE);
	}
	return found + mthca_soft_sqs_complete(cq, entries - found, wc + found);
}

/* For a CQ that may have completions outside its ring. */
static noinline int mthca_poll_cq_slow(struct mthca_cq *cq, int entries, struct ib_wc *wc)
{
	unsigned long irq_flags;
	int polled;

	spin_lock_irqsave(&cq->lock, irq_flags);
	polled = entries > 0 ? mthca_poll_all_sources(cq, entries, wc) : 0;
	spin_unlock_irqrestore(&cq->lock, irq_flags);
	return polled;
}

static int mthca_poll_cq(struct mthca_cq *cq, int entries, struct ib_wc *wc, bool memfree)
{
	unsigned long irq_flags;
	int polled;
	u32 freed;

	spin_lock_irqsave(&cq->lock, irq_flags);
	if (!mthca_cq_is_ring_only(cq) || unlikely(cq->soft_sqs)) {
		/* As a tail call, this costs the usual case no registers. */
		spin_unlock_irqrestore(&cq->lock, irq_flags);
		return mthca_poll_cq_slow(cq, entries, wc);
	}

	polled = mthca_poll_ring(cq, entries, wc, &freed);
	if (freed)
		mthca_report_consumer(cq, freed, memfree);
	spin_unlock_irqrestore(&cq->lock, irq_flags);
	return polled;
}

__flatten int mthca_poll_cq_tavor(struct ib_cq *ibcq, int entries, struct ib_wc *wc)
{
	return mthca_poll_cq(to_mthca_cq(ibcq), entries, wc, false);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_poll_cq_tavor);

__flatten int mthca_poll_cq_memfree(struct ib_cq *ibcq, int entries, struct ib_wc *wc)
{
	return mthca_poll_cq(to_mthca_cq(ibcq), entries, wc, true);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_poll_cq_memfree);
