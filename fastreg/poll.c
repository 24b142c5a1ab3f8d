// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Polling a CQ that serves software send queues. A send CQE from the card marks its request as
 * done, and the consumer gets the completions that the software queue then releases.
 */

#include "datapath/datapath.h"
#include "fastreg/fastreg.h"
#include "fastreg/soft_sq.h"

static void mthca_note_wqe_done(struct mthca_soft_sq *sq, const struct ib_wc *wc)
{
	u32 count = wc->wr_id;
	struct mthca_request *request = mthca_request_at(sq, count);

	/* The QP is being reset. */
	if (unlikely(count - sq->tail >= sq->issued - sq->tail))
		return;

	request->on_card = false;
	request->status = wc->status;
	request->opcode = wc->opcode;
	request->wc_flags = wc->wc_flags;
	request->byte_len = wc->byte_len;
	if (unlikely(wc->status != IB_WC_SUCCESS)) {
		request->vendor_err = wc->vendor_err;
		sq->stopped = true;
	}
	sq->wqes_on_card--;
	mthca_soft_sq_issue(sq);
}

/* The QP of a receive is not dereferenced: only the send CQ's soft_lock keeps a QP alive. */
static struct mthca_soft_sq *mthca_soft_sq_of(const struct ib_wc *wc)
{
	return wc->opcode & IB_WC_RECV ? NULL : to_mthca_qp(wc->qp)->soft_sq;
}

/*
 * Consumers take the flush of a request on a QP in ERR to mean that all earlier entries of the
 * CQ have been polled. Software flushes it at once, so it must wait until the ring is empty.
 */
static bool mthca_waits_for_ring(const struct mthca_soft_sq *sq)
{
	return unlikely(sq->stopped) && mthca_qp_is_flushed(sq->qp);
}

/* Works in place, so that sends and receives keep their order wherever there is room. */
static u32 mthca_translate_wcs(struct ib_wc *wc, u32 polled)
{
	u32 kept = 0;

	for (u32 i = 0; i < polled; i++) {
		struct mthca_soft_sq *sq = mthca_soft_sq_of(&wc[i]);

		if (sq) {
			u32 room;

			mthca_note_wqe_done(sq, &wc[i]);
			room = mthca_waits_for_ring(sq) ? 0 : i + 1 - kept;
			kept += mthca_soft_sq_complete(sq, room, wc + kept);
		} else if (kept++ != i) {
			wc[kept - 1] = wc[i];
		}
	}
	return kept;
}

static u32 mthca_take_ready(struct mthca_cq *cq, bool ring_empty, u32 entries, struct ib_wc *wc)
{
	struct mthca_soft_sq *sq, *next;
	u32 found = 0;

	list_for_each_entry_safe(sq, next, &cq->soft_ready, ready) {
		if (found == entries)
			break;
		if (ring_empty || !mthca_waits_for_ring(sq))
			found += mthca_soft_sq_complete(sq, entries - found, wc + found);
	}
	return found;
}

int mthca_soft_poll_cq(struct ib_cq *ibcq, int entries, struct ib_wc *wc)
{
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	unsigned long irq_flags;
	bool more = true;
	int found;

	if (entries <= 0)
		return 0;

	spin_lock_irqsave(&cq->soft_lock, irq_flags);
	found = mthca_take_ready(cq, false, entries, wc);

	/* Fill @wc if possible: consumers take a short count to mean that the CQ is empty. */
	while (more && found < entries) {
		int polled = mthca_poll_cq_memfree(ibcq, entries - found, wc + found);

		more = polled == entries - found;
		found += mthca_translate_wcs(wc + found, polled);
		found += mthca_take_ready(cq, !more, entries - found, wc + found);
	}
	spin_unlock_irqrestore(&cq->soft_lock, irq_flags);
	return found;
}

int mthca_soft_arm_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	mthca_arm_cq(ibcq, flags);

	/* A queue that becomes ready after this finds the CQ armed, under the CQ's lock. */
	if (likely(list_empty(&to_mthca_cq(ibcq)->soft_ready)))
		return 0;
	if (flags & IB_CQ_REPORT_MISSED_EVENTS)
		return 1;

	mthca_request_flush(ibcq);
	return 0;
}
