// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Error entries. On Tavor one can stand for a run of WQEs. It then stays in the
 * ring, rewritten to name the next of them, until the run is over.
 */

#include "base/base.h"
#include "datapath/completion.h"
#include "datapath/datapath.h"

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

	if (syndrome >= ARRAY_SIZE(statuses) || !statuses[syndrome])
		return IB_WC_GENERAL_ERR;
	return statuses[syndrome];
}

/* Counts the requests between the tail and @slot that should each have had their own CQE. */
u32 mthca_signalled_before(const struct mthca_qp *qp, const struct mthca_wq *wq, u32 slot)
{
	u32 count = 0;

	for (u32 at = wq->tail_slot; at != slot; at = mthca_slot_after(&wq->layout, at))
		count += mthca_is_signalled(qp, wq, at);
	return count;
}

/* Moves a Tavor's error entry on to the WQE after @slot, if it covers that too. */
static bool mthca_error_continues(struct mthca_qp *qp, struct mthca_wq *wq, u32 slot,
				  struct mthca_cqe *cqe)
{
	u32 link = be32_to_cpu(READ_ONCE(mthca_wqe_at(&qp->ring, &wq->layout, slot)->next_size));
	u16 doorbells = be16_to_cpu(cqe->doorbells);
	bool new_doorbell = link & MTHCA_LINK_DOORBELL;

	if (!(link & MTHCA_LINK_UNITS) || (new_doorbell && !doorbells))
		return false;

	cqe->wqe = cpu_to_be32(mthca_slot_offset(&wq->layout, mthca_slot_after(&wq->layout, slot)));
	cqe->syndrome = MTHCA_SYNDROME_FLUSHED;
	cqe->doorbells = cpu_to_be16(doorbells - new_doorbell);
	return true;
}

enum mthca_poll_result mthca_decode_error(struct mthca_cq *cq, struct mthca_qp *qp,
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
		if (mthca_srq_complete(to_mthca_srq(qp->ibqp.srq), address, &wc->wr_id) ==
		    MTHCA_NOT_POSTED)
			return MTHCA_CQE_BAD;
	} else {
		u32 slot = mthca_address_slot(wq, address);
		u32 count;

		/* Old firmware names the last receive slot as the one before the first. */
		if (!is_send && (s32)address < 0)
			slot = wq->layout.depth - 1;
		if (wc->status == IB_WC_WR_FLUSH_ERR && READ_ONCE(wq->head) == wq->tail)
			return MTHCA_CQE_EXTRA_FLUSH;

		count = mthca_wq_distance(wq, slot);
		if (!count)
			return MTHCA_CQE_BAD;
		/*
		 * The queue is in error, so the card is done with the skipped requests: flush
		 * them.
		 */
		if (mthca_signalled_before(qp, wq, slot)) {
			mthca_flush_oldest(qp, wq, wc);
			return MTHCA_CQE_AGAIN;
		}
		again = !dev->memfree && mthca_error_continues(qp, wq, slot, cqe);
		wc->wr_id = mthca_wq_complete(wq, slot, count);
	}

	if (wc->status != IB_WC_WR_FLUSH_ERR)
		mthca_report_error_wc(wc);
	return again ? MTHCA_CQE_AGAIN : MTHCA_CQE_DONE;
}
