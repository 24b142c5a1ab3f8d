// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Work completions
 *
 * A CQ entry names a QP and the address of a WQE, and retires that WQE with any
 * unsignalled sends before it. Both come from the card, and are checked before
 * use. So is the length of a receive, which consumers take on trust.
 *
 * An entry that fits no request stood for one whose owner would now wait for
 * ever. That is fatal, so that the flush below can give it its completion.
 *
 * On Tavor one error entry can stand for a run of WQEs. It then stays in the
 * ring, rewritten to name the next of them, until the run is over.
 *
 * A dead card completes nothing. Once its last entries are consumed, polling
 * makes up a flush completion for each request that is still outstanding.
 */

#include <rdma/ib_pack.h>

#include "mthca_verbs.h"

enum mthca_verdict {
	MTHCA_CQE_DONE,
	MTHCA_CQE_AGAIN,	/* it gave a completion, and has more to give */
	MTHCA_CQE_SURPLUS,	/* it flushes a queue that is already empty */
	MTHCA_CQE_BAD,
};

static bool mthca_cqe_is_ours(const struct mthca_cqe *cqe)
{
	return !(READ_ONCE(cqe->owner) & MTHCA_OWNER_CARD);
}

static enum ib_wc_status mthca_syndrome_status(u8 syndrome)
{
	static const u8 statuses[] = {
		[0x01] = IB_WC_LOC_LEN_ERR,
		[0x02] = IB_WC_LOC_QP_OP_ERR,
		[0x03] = IB_WC_LOC_EEC_OP_ERR,
		[0x04] = IB_WC_LOC_PROT_ERR,
		[MTHCA_SYNDROME_FLUSHED] = IB_WC_WR_FLUSH_ERR,
		[0x06] = IB_WC_MW_BIND_ERR,
		[0x10] = IB_WC_BAD_RESP_ERR,
		[0x11] = IB_WC_LOC_ACCESS_ERR,
		[0x12] = IB_WC_REM_INV_REQ_ERR,
		[0x13] = IB_WC_REM_ACCESS_ERR,
		[0x14] = IB_WC_REM_OP_ERR,
		[0x15] = IB_WC_RETRY_EXC_ERR,
		[0x16] = IB_WC_RNR_RETRY_EXC_ERR,
		[0x20] = IB_WC_LOC_RDD_VIOL_ERR,
		[0x21] = IB_WC_REM_INV_RD_REQ_ERR,
		[0x22] = IB_WC_REM_ABORT_ERR,
		[0x23] = IB_WC_INV_EECN_ERR,
		[0x24] = IB_WC_INV_EEC_STATE_ERR,
	};

	return (syndrome < ARRAY_SIZE(statuses) ? statuses[syndrome] : 0) ?: IB_WC_GENERAL_ERR;
}

static noinline struct mthca_qp *mthca_cq_find_qp(struct mthca_cq *cq, u32 qpn)
{
	struct mthca_dev *dev = to_mthca(cq->ibcq.device);
	struct mthca_qp *qp = xa_load(&cq->qps, mthca_table_index(&dev->qps, qpn));

	if (!qp || qp->qpn != qpn) {
		mthca_warn_limited(dev, "CQ entry for unknown QP %06x\n", qpn);
		return NULL;
	}
	cq->recent[qpn & cq->recent_mask] = qp;
	return qp;
}

/* How many WQEs the one in @slot retires, or 0 if it is not outstanding. */
static __always_inline u32 mthca_wq_distance(const struct mthca_wq *wq, u32 slot)
{
	u32 count = slot - wq->tail_slot + 1;

	if (unlikely(slot >= wq->shape.depth))
		return 0;
	if (slot < wq->tail_slot)
		count += wq->shape.depth;
	return likely(count <= READ_ONCE(wq->head) - wq->tail) ? count : 0;
}

static __always_inline u64 mthca_wq_retire(struct mthca_wq *wq, u32 slot, u32 count)
{
	u64 wr_id = wq->wr_id[slot];

	wq->tail_slot = mthca_slot_after(&wq->shape, slot);
	/* Pairs with mthca_wq_full(): the slots may be reused from here on. */
	smp_store_release(&wq->tail, wq->tail + count);
	return wr_id;
}

static __always_inline u32 mthca_address_slot(const struct mthca_wq *wq, u32 address)
{
	return (address - wq->shape.offset) >> wq->shape.shift;
}

static __always_inline bool mthca_is_oldest(const struct mthca_wq *wq, u32 slot)
{
	return likely(slot == wq->tail_slot && READ_ONCE(wq->head) != wq->tail);
}

/* Tells whether an entry for @slot would pass over a request that has one due. */
static noinline bool mthca_passes_over(const struct mthca_qp *qp, const struct mthca_wq *wq,
				       u32 slot)
{
	for (u32 at = wq->tail_slot; at != slot; at = mthca_slot_after(&wq->shape, at))
		if (wq == &qp->rq || qp->signal_all ||
		    mthca_wqe_at(&qp->ring, &wq->shape, at)->flags & cpu_to_be32(MTHCA_WQE_SIGNAL))
			return true;
	return false;
}

static __always_inline bool mthca_sq_complete(struct mthca_qp *qp, u32 address, u64 *wr_id)
{
	struct mthca_wq *sq = &qp->sq;
	u32 slot = mthca_address_slot(sq, address);
	u32 count = 1;

	if (!mthca_is_oldest(sq, slot)) {
		count = mthca_wq_distance(sq, slot);
		if (unlikely(!count || mthca_passes_over(qp, sq, slot)))
			return false;
	}
	*wr_id = mthca_wq_retire(sq, slot, count);
	return true;
}

/* Moves a Tavor's error entry on to the WQE after @slot, if it covers that too. */
static bool mthca_error_continues(struct mthca_qp *qp, struct mthca_wq *wq, u32 slot,
				  struct mthca_cqe *cqe)
{
	u32 link = be32_to_cpu(READ_ONCE(mthca_wqe_at(&qp->ring, &wq->shape, slot)->next_size));
	u16 doorbells = be16_to_cpu(cqe->doorbells);
	bool new_doorbell = link & MTHCA_LINK_DOORBELL;

	if (!(link & MTHCA_LINK_UNITS) || (new_doorbell && !doorbells))
		return false;

	cqe->wqe = cpu_to_be32(mthca_slot_offset(&wq->shape, mthca_slot_after(&wq->shape, slot)));
	cqe->syndrome = MTHCA_SYNDROME_FLUSHED;
	cqe->doorbells = cpu_to_be16(doorbells - new_doorbell);
	return true;
}

static noinline enum mthca_verdict mthca_decode_error(struct mthca_cq *cq, struct mthca_qp *qp,
						      struct mthca_cqe *cqe, struct ib_wc *wc)
{
	struct mthca_dev *dev = to_mthca(cq->ibcq.device);
	bool is_send = cqe->opcode == MTHCA_CQE_SEND_ERROR;
	struct mthca_wq *wq = is_send ? &qp->sq : &qp->rq;
	u32 address = be32_to_cpu(cqe->wqe);
	bool again = false;

	if (&cq->ibcq != (is_send ? qp->ibqp.send_cq : qp->ibqp.recv_cq))
		return MTHCA_CQE_BAD;

	*wc = (struct ib_wc){
		.qp = &qp->ibqp,
		.status = mthca_syndrome_status(cqe->syndrome),
		.opcode = is_send ? IB_WC_SEND : IB_WC_RECV,
		.vendor_err = cqe->vendor_code,
	};

	if (!is_send && qp->ibqp.srq) {
		if (mthca_srq_retire(to_mthca_srq(qp->ibqp.srq), address, &wc->wr_id) ==
		    MTHCA_NOT_POSTED)
			return MTHCA_CQE_BAD;
	} else {
		/* Old firmware names the last receive slot as the one before the first. */
		u32 slot = !is_send && (s32)address < 0 ? wq->shape.depth - 1 :
							  mthca_address_slot(wq, address);
		u32 count = mthca_wq_distance(wq, slot);

		if (!count)
			return wc->status == IB_WC_WR_FLUSH_ERR && READ_ONCE(wq->head) == wq->tail ?
			       MTHCA_CQE_SURPLUS : MTHCA_CQE_BAD;
		/* The queue has stopped, so what was passed over can safely be flushed. */
		if (mthca_passes_over(qp, wq, slot)) {
			wc->status = IB_WC_WR_FLUSH_ERR;
			wc->wr_id = mthca_wq_retire(wq, wq->tail_slot, 1);
			return MTHCA_CQE_AGAIN;
		}
		again = !dev->memfree && mthca_error_continues(qp, wq, slot, cqe);
		wc->wr_id = mthca_wq_retire(wq, slot, count);
	}

	if (wc->status != IB_WC_WR_FLUSH_ERR)
		mthca_warn_limited(dev, "%s on QP %06x failed: %s (vendor code 0x%02x)\n",
				   is_send ? "Send" : "Receive", qp->qpn,
				   ib_wc_status_msg(wc->status), wc->vendor_err);
	return again ? MTHCA_CQE_AGAIN : MTHCA_CQE_DONE;
}

static __always_inline void mthca_decode_send(const struct mthca_cqe *cqe, u8 opcode,
					      struct ib_wc *wc)
{
	wc->wc_flags = 0;
	if (likely(opcode == MTHCA_WQE_SEND)) {
		wc->opcode = IB_WC_SEND;
		return;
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
		wc->opcode = IB_WC_SEND;
		wc->status = IB_WC_GENERAL_ERR;
	}
}

/* Only an RDMA write may be longer than the receive that it uses up. */
static noinline void mthca_check_long_recv(struct ib_wc *wc)
{
	struct mthca_dev *dev = to_mthca(wc->qp->device);
	struct mthca_qp *qp = to_mthca_qp(wc->qp);

	if (wc->opcode == IB_WC_RECV_RDMA_WITH_IMM && qp->service < MTHCA_SERVICE_UD)
		return;

	mthca_count(dev, MTHCA_CAUSE_BAD_CQE);
	mthca_warn_limited(dev, "A receive on QP %06x claims %u bytes, more than it can hold\n",
			   qp->qpn, wc->byte_len);
	wc->status = IB_WC_GENERAL_ERR;
	wc->vendor_err = 0;
	wc->byte_len = 0;
}

static __always_inline void mthca_decode_recv(const struct mthca_qp *qp,
					      const struct mthca_cqe *cqe, u8 opcode,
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
	if (qp->service < MTHCA_SERVICE_UD)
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

static __always_inline enum mthca_verdict mthca_decode(struct mthca_cq *cq, struct mthca_cqe *cqe,
						       struct ib_wc *wc)
{
	u32 address = be32_to_cpu(READ_ONCE(cqe->wqe));
	u32 qpn = be32_to_cpu(cqe->qpn);
	struct mthca_qp *qp = cq->recent[qpn & cq->recent_mask];
	u8 opcode = cqe->opcode;
	u32 room;

	if (unlikely(!qp || qp->qpn != qpn)) {
		qp = mthca_cq_find_qp(cq, qpn);
		if (!qp)
			return MTHCA_CQE_BAD;
	}
	if (unlikely(opcode >= MTHCA_CQE_RECV_ERROR))
		return mthca_decode_error(cq, qp, cqe, wc);

	wc->qp = &qp->ibqp;
	wc->status = IB_WC_SUCCESS;

	if (cqe->flags & MTHCA_CQE_IS_SEND) {
		if (unlikely(qp->ibqp.send_cq != &cq->ibcq ||
			     !mthca_sq_complete(qp, address, &wc->wr_id)))
			return MTHCA_CQE_BAD;
		mthca_decode_send(cqe, opcode, wc);
		return MTHCA_CQE_DONE;
	}

	if (unlikely(qp->ibqp.recv_cq != &cq->ibcq))
		return MTHCA_CQE_BAD;
	if (qp->ibqp.srq) {
		room = mthca_srq_retire(to_mthca_srq(qp->ibqp.srq), address, &wc->wr_id);
		if (unlikely(room == MTHCA_NOT_POSTED))
			return MTHCA_CQE_BAD;
	} else {
		u32 slot = mthca_address_slot(&qp->rq, address);

		if (!mthca_is_oldest(&qp->rq, slot))
			return MTHCA_CQE_BAD;
		room = qp->rq.room[slot];
		wc->wr_id = mthca_wq_retire(&qp->rq, slot, 1);
	}

	mthca_decode_recv(qp, cqe, opcode, wc);
	if (unlikely(wc->byte_len > room))
		mthca_check_long_recv(wc);
	return MTHCA_CQE_DONE;
}

static noinline void mthca_drop_cqe(struct mthca_cq *cq, const struct mthca_cqe *cqe,
				    enum mthca_verdict verdict)
{
	struct mthca_dev *dev = to_mthca(cq->ibcq.device);

	mthca_count(dev, MTHCA_CAUSE_BAD_CQE);
	mthca_warn_limited(dev, "Dropped an entry of CQN %06x that matches no request: %*phN\n",
			   cq->cqn, (int)sizeof(*cqe), cqe);
	if (verdict == MTHCA_CQE_BAD)
		mthca_fault(dev, MTHCA_CAUSE_COMPLETION_LOST);
}

static __always_inline void mthca_report_consumer(struct mthca_cq *cq, u32 freed, bool memfree)
{
	if (memfree) {
		/* The owner bits first, or a late one could hide a new entry. */
		dma_wmb();
		WRITE_ONCE(cq->consumer_db.cpu->counter, cpu_to_be32(cq->consumer));
	} else {
		mthca_ring_doorbell(to_mthca(cq->ibcq.device), MTHCA_DB_CQ,
				    FIELD_PREP(MTHCA_DB_COMMAND, MTHCA_TAVOR_CQ_ADVANCE) | cq->cqn,
				    freed - 1);
	}
}

static u32 mthca_cq_outstanding(const struct mthca_cq *cq)
{
	u32 count = 0;

	while (count < cq->ring.mask &&
	       mthca_cqe_is_ours(mthca_cqe_at(&cq->ring, cq->consumer + count)))
		count++;
	dma_rmb();
	return count;
}

/* Where the card goes on in a new ring. A Tavor keeps its index, the others their count. */
static u32 mthca_producer_after_resize(const struct mthca_cq *cq, u32 producer)
{
	return to_mthca(cq->ibcq.device)->memfree ? producer : producer & cq->ring.mask;
}

/* The card has switched rings: puts the old entries just before its new ones. */
void mthca_cq_move_to_next_ring(struct mthca_cq *cq)
{
	u32 count = min(mthca_cq_outstanding(cq), cq->next_ring->mask);
	u32 consumer = mthca_producer_after_resize(cq, cq->consumer + count) - count;

	lockdep_assert_held(&cq->lock);

	for (u32 i = 0; i < count; i++)
		*mthca_cqe_at(cq->next_ring, consumer + i) =
			*mthca_cqe_at(&cq->ring, cq->consumer + i);

	cq->consumer = consumer;
	swap(cq->ring, *cq->next_ring);
	cq->next_ring = NULL;
}

/* During a resize, an empty ring may mean that the card has moved on. */
static noinline bool mthca_follow_resize(struct mthca_cq *cq)
{
	u32 producer = mthca_producer_after_resize(cq, cq->consumer);

	if (!mthca_cqe_is_ours(mthca_cqe_at(cq->next_ring, producer)))
		return false;

	/* The old ring may have gained entries since it was found empty. */
	dma_rmb();
	mthca_cq_move_to_next_ring(cq);
	return true;
}

/* Returns how many completions @wq has left to give, and takes up to @entries. */
static u32 mthca_flush_wq(struct mthca_qp *qp, struct mthca_wq *wq, u32 entries, struct ib_wc *wc)
{
	u32 left;

	/* With the lock, a post is either seen here or sees that the card is dead. */
	spin_lock(&wq->lock);
	left = wq->head - wq->tail;

	for (u32 i = 0; i < min(left, entries); i++)
		wc[i] = (struct ib_wc){
			.wr_id = mthca_wq_retire(wq, wq->tail_slot, 1),
			.qp = &qp->ibqp,
			.status = IB_WC_WR_FLUSH_ERR,
			.opcode = wq == &qp->sq ? IB_WC_SEND : IB_WC_RECV,
		};
	spin_unlock(&wq->lock);
	return left;
}

/* Takes up to @entries completions, and returns more than that if more are left. */
static noinline u32 mthca_flush_qps(struct mthca_cq *cq, u32 entries, struct ib_wc *wc)
{
	struct mthca_qp *qp;
	unsigned long index;
	u32 found = 0;

	xa_for_each(&cq->qps, index, qp) {
		if (qp->ibqp.send_cq == &cq->ibcq)
			found += mthca_flush_wq(qp, &qp->sq, entries - found, wc + found);
		if (qp->ibqp.recv_cq == &cq->ibcq && found <= entries)
			found += mthca_flush_wq(qp, &qp->rq, entries - found, wc + found);
		if (found > entries)
			break;
	}
	return found;
}

static __always_inline int mthca_poll_cq(struct mthca_cq *cq, int entries, struct ib_wc *wc,
					 bool memfree)
{
	/* Read before the ring, which has stopped changing once this is set. */
	bool flushing = smp_load_acquire(&to_mthca(cq->ibcq.device)->flushing);
	unsigned long irq_flags;
	int polled = 0;
	u32 freed = 0;

	spin_lock_irqsave(&cq->lock, irq_flags);
	while (polled < entries) {
		struct mthca_cqe *cqe = mthca_cqe_at(&cq->ring, cq->consumer);
		enum mthca_verdict verdict;

		if (!mthca_cqe_is_ours(cqe)) {
			if (unlikely(cq->next_ring) && mthca_follow_resize(cq))
				continue;
			if (unlikely(flushing))
				polled = min_t(u32, entries, polled +
					       mthca_flush_qps(cq, entries - polled, wc));
			break;
		}
		dma_rmb();

		verdict = mthca_decode(cq, cqe, wc);
		if (unlikely(verdict >= MTHCA_CQE_SURPLUS)) {
			mthca_drop_cqe(cq, cqe, verdict);
			/* A sick card could keep us here for ever. */
			if (freed > cq->ring.mask)
				break;
		} else {
			polled++;
			wc++;
			if (unlikely(verdict == MTHCA_CQE_AGAIN))
				continue;
		}

		WRITE_ONCE(cqe->owner, MTHCA_OWNER_CARD);
		cq->consumer++;
		freed++;
	}

	if (freed)
		mthca_report_consumer(cq, freed, memfree);
	spin_unlock_irqrestore(&cq->lock, irq_flags);
	return polled;
}

int mthca_poll_cq_tavor(struct ib_cq *ibcq, int entries, struct ib_wc *wc)
{
	return mthca_poll_cq(to_mthca_cq(ibcq), entries, wc, false);
}

int mthca_poll_cq_memfree(struct ib_cq *ibcq, int entries, struct ib_wc *wc)
{
	return mthca_poll_cq(to_mthca_cq(ibcq), entries, wc, true);
}

static void mthca_arm_memfree(struct mthca_dev *dev, struct mthca_cq *cq, bool solicited)
{
	u32 command = solicited ? MTHCA_MEMFREE_CQ_ARM_SOLICITED : MTHCA_MEMFREE_CQ_ARM_ANY;
	u32 sequence = READ_ONCE(cq->arm_sequence);
	struct mthca_record *record = cq->arm_db.cpu;

	WRITE_ONCE(record->counter, cpu_to_be32(cq->consumer));
	dma_wmb();
	WRITE_ONCE(record->tag, cpu_to_be32(FIELD_PREP(MTHCA_RECORD_NUMBER, cq->cqn) |
					    FIELD_PREP(MTHCA_RECORD_TYPE, MTHCA_RECORD_CQ_ARM) |
					    FIELD_PREP(MTHCA_RECORD_SEQUENCE, sequence) | command));
	mthca_ring_doorbell(dev, MTHCA_DB_CQ, FIELD_PREP(MTHCA_DB_ARM_SEQUENCE, sequence) |
			    FIELD_PREP(MTHCA_DB_COMMAND, command) | cq->cqn, cq->consumer);
}

static void mthca_arm_tavor(struct mthca_dev *dev, struct mthca_cq *cq, bool solicited)
{
	u32 command = solicited ? MTHCA_TAVOR_CQ_ARM_SOLICITED : MTHCA_TAVOR_CQ_ARM_ANY;

	/* All ones: from the consumer index that the card has. */
	mthca_ring_doorbell(dev, MTHCA_DB_CQ, FIELD_PREP(MTHCA_DB_COMMAND, command) | cq->cqn,
			    U32_MAX);
}

static __always_inline int mthca_arm_cq(struct mthca_cq *cq, enum ib_cq_notify_flags flags,
					bool memfree)
{
	bool solicited = (flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED;
	struct mthca_dev *dev = to_mthca(cq->ibcq.device);
	unsigned long irq_flags;
	bool missed;

	spin_lock_irqsave(&cq->lock, irq_flags);
	WRITE_ONCE(cq->armed, true);
	if (mthca_is_dead(dev))
		mthca_request_flush(dev);
	else if (memfree)
		mthca_arm_memfree(dev, cq, solicited);
	else
		mthca_arm_tavor(dev, cq, solicited);

	missed = flags & IB_CQ_REPORT_MISSED_EVENTS &&
		 mthca_cqe_is_ours(mthca_cqe_at(&cq->ring, cq->consumer));
	spin_unlock_irqrestore(&cq->lock, irq_flags);
	return missed;
}

int mthca_arm_cq_tavor(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	return mthca_arm_cq(to_mthca_cq(ibcq), flags, false);
}

int mthca_arm_cq_memfree(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	return mthca_arm_cq(to_mthca_cq(ibcq), flags, true);
}

/* Raises the completion event that a dead card cannot. */
void mthca_cq_flush(struct mthca_cq *cq)
{
	bool due;

	if (cq->user_ring)
		return;

	scoped_guard(spinlock, &cq->lock)
		due = cq->armed && (mthca_cq_outstanding(cq) || mthca_flush_qps(cq, 0, NULL));
	if (due)
		mthca_cq_notify(cq);
}

static bool mthca_cqe_is_recv(const struct mthca_cqe *cqe)
{
	if (cqe->opcode >= MTHCA_CQE_RECV_ERROR)
		return cqe->opcode == MTHCA_CQE_RECV_ERROR;
	return !(cqe->flags & MTHCA_CQE_IS_SEND);
}

/* Removes the entries of a QP that the card has let go of. */
void mthca_cq_purge(struct mthca_cq *cq, struct mthca_qp *qp)
{
	u32 dropped = 0;
	u64 wr_id;

	guard(mutex)(&cq->resize_mutex);
	spin_lock_irq(&cq->lock);

	/* The producer cannot move back, so the others' entries close up toward it. */
	for (u32 i = mthca_cq_outstanding(cq); i--; ) {
		struct mthca_cqe *cqe = mthca_cqe_at(&cq->ring, cq->consumer + i);

		if (be32_to_cpu(cqe->qpn) == qp->qpn) {
			if (qp->ibqp.srq && mthca_cqe_is_recv(cqe))
				mthca_srq_retire(to_mthca_srq(qp->ibqp.srq), be32_to_cpu(cqe->wqe),
						 &wr_id);
			dropped++;
		} else if (dropped) {
			*mthca_cqe_at(&cq->ring, cq->consumer + i + dropped) = *cqe;
		}
	}

	for (u32 i = 0; i < dropped; i++)
		WRITE_ONCE(mthca_cqe_at(&cq->ring, cq->consumer++)->owner, MTHCA_OWNER_CARD);
	if (dropped)
		mthca_report_consumer(cq, dropped, to_mthca(cq->ibcq.device)->memfree);
	spin_unlock_irq(&cq->lock);
}
