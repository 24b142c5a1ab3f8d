/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the files that build send WQEs share. */

#ifndef MTHCA_DATAPATH_SEND_WQE_H
#define MTHCA_DATAPATH_SEND_WQE_H

#include "base/base.h"
#include "base/mmio.h"
#include "datapath/datapath.h"
#include "datapath/post.h"

static const u8 mthca_opcodes[] = {
	[IB_WR_RDMA_WRITE] = MTHCA_WQE_WRITE,
	[IB_WR_RDMA_WRITE_WITH_IMM] = MTHCA_WQE_WRITE_IMM,
	[IB_WR_SEND] = MTHCA_WQE_SEND,
	[IB_WR_SEND_WITH_IMM] = MTHCA_WQE_SEND_IMM,
	[IB_WR_RDMA_READ] = MTHCA_WQE_READ,
	[IB_WR_ATOMIC_CMP_AND_SWP] = MTHCA_WQE_COMPARE_SWAP,
	[IB_WR_ATOMIC_FETCH_AND_ADD] = MTHCA_WQE_FETCH_ADD,
	/* The card has none. A peer that is not told of an invalidation does its own. */
	[IB_WR_SEND_WITH_INV] = MTHCA_WQE_SEND,
};

#define MTHCA_HEADER(flags)	cpu_to_be32(MTHCA_WQE_ONE | (flags))

/* A WQE's flags, by those of its request. */
static const __be32 mthca_header_flags[] = {
	[0] = MTHCA_HEADER(0),
	[IB_SEND_SIGNALED] = MTHCA_HEADER(MTHCA_WQE_SIGNAL),
	[IB_SEND_SOLICITED] = MTHCA_HEADER(MTHCA_WQE_SOLICITED),
	[IB_SEND_SIGNALED | IB_SEND_SOLICITED] =
		MTHCA_HEADER(MTHCA_WQE_SIGNAL | MTHCA_WQE_SOLICITED),
	[IB_SEND_IP_CSUM] = MTHCA_HEADER(MTHCA_WQE_CHECKSUM),
	[IB_SEND_IP_CSUM | IB_SEND_SIGNALED] = MTHCA_HEADER(MTHCA_WQE_CHECKSUM | MTHCA_WQE_SIGNAL),
	[IB_SEND_IP_CSUM | IB_SEND_SOLICITED] =
		MTHCA_HEADER(MTHCA_WQE_CHECKSUM | MTHCA_WQE_SOLICITED),
	[IB_SEND_IP_CSUM | IB_SEND_SIGNALED | IB_SEND_SOLICITED] =
		MTHCA_HEADER(MTHCA_WQE_CHECKSUM | MTHCA_WQE_SIGNAL | MTHCA_WQE_SOLICITED),
};

static inline bool mthca_is_send(const struct ib_send_wr *wr)
{
	return wr->opcode == IB_WR_SEND || wr->opcode == IB_WR_SEND_WITH_IMM;
}

/* A QP of any service is drained with an empty RDMA write, which the card only flushes. */
static inline bool mthca_is_drain(const struct mthca_qp *qp, const struct ib_send_wr *wr)
{
	return qp->state == IB_QPS_ERR && wr->opcode == IB_WR_RDMA_WRITE && !wr->num_sge;
}

static inline void *mthca_put_datagram(struct mthca_wqe_datagram *segment,
				       const struct ib_ud_wr *wr, bool memfree)
{
	const struct mthca_ah *ah = to_mthca_ah(wr->ah);

	if (memfree) {
		segment->vector = ah->vector;
	} else {
		segment->vector_lkey = ah->lkey;
		segment->vector_address = ah->address;
	}
	segment->qpn = cpu_to_be32(wr->remote_qpn);
	segment->qkey = cpu_to_be32(wr->remote_qkey);
	return segment + 1;
}

static inline void mthca_ring_send(struct mthca_qp *qp, struct mthca_batch *batch, bool memfree)
{
	struct mthca_dev *dev = to_mthca(qp->ibqp.device);
	u32 first = batch->first, count = batch->count;

	batch->count = 0;
	if (!mthca_is_installed(dev, qp->sq.epoch)) {
		mthca_request_flush(qp->ibqp.send_cq);
		return;
	}

	if (memfree) {
		u32 head = qp->sq.head;

		first |= FIELD_PREP(MTHCA_DB_SEND_COUNT, count) |
			 FIELD_PREP(MTHCA_DB_SEND_COUNTER, head - count);
		/* The card may act on the record without waiting for the doorbell. */
		dma_wmb();
		WRITE_ONCE(qp->sq.db.cpu->counter, cpu_to_be32((u16)head));
	}
	mthca_ring_doorbell(dev, MTHCA_DB_SEND, first,
			    FIELD_PREP(MTHCA_DB_QUEUE, qp->qpn) | batch->units);
}

static inline void mthca_link_send(struct mthca_wqe *previous, u32 next, u32 next_size)
{
	WRITE_ONCE(previous->next, cpu_to_be32(next));
	dma_wmb();
	WRITE_ONCE(previous->next_size, cpu_to_be32(next_size));
}

/* Links the WQE at the head from the one before, and adds it to the batch. */
static inline void mthca_append_send(struct mthca_qp *qp, u32 opcode, u32 units, bool fence,
				     u64 wr_id, struct mthca_batch *batch, bool memfree)
{
	u32 link = units | fence * MTHCA_LINK_FENCE | (memfree ? MTHCA_LINK_DOORBELL : 0);
	struct mthca_wq *sq = &qp->sq;
	u32 address = mthca_slot_offset(&sq->layout, sq->head_slot);
	struct mthca_wqe *wqe = sq->head_wqe;

	if (!batch->count++) {
		batch->first = (memfree ? 0 : address) | opcode | fence * MTHCA_DB_FENCE;
		batch->units = units;
		link |= MTHCA_LINK_DOORBELL;
	}

	/* A Tavor follows links for as far as they go. The others count. */
	if (!memfree) {
		wqe->next = 0;
		wqe->next_size = 0;
	}
	mthca_wq_push(qp, sq, wr_id);
	mthca_link_send(sq->last_wqe, address | opcode, link);
	sq->last_wqe = wqe;
}

#endif
