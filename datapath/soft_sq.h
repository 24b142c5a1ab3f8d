/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/**
 * DOC: The software send queue
 *
 * The card has no WQE that registers or invalidates memory. So from its first such request on,
 * an RC QP has a queue in front of the card's, which holds every request in the order of
 * posting::
 *
 *        tail                        issued             head
 *          v                           v                  v
 *   | free | SEND | INV | REG | SEND | REG | SEND | INV | free |
 *          `------- under way -------'`---- waiting ----'
 *
 * A request is issued as it is posted, unless a registration before it waits for a command. It
 * completes at the tail, once the card has completed every WQE up to it.
 *
 * An invalidation revokes its key as it is posted, even on a QP in ERR. If it is fenced, or an
 * earlier WQE may still need the key, it does so at the tail. It completes after the next sync,
 * and holds back nothing but later completions.
 *
 * Only a CQE tells that an unsignalled WQE is done. So a memory request that must complete
 * after one brings a marker: a signalled RDMA write of no bytes. On a QP in ERR each brings
 * one, so that its flush comes after the entries in the CQ's ring. Either way the marker's CQE
 * stands for a completion that the consumer expects, so the CQ has room for it.
 *
 * All of this is under the lock of the QP's send CQ. Adding and issuing take the send queue's too.
 */

#ifndef MTHCA_DATAPATH_SOFT_SQ_H
#define MTHCA_DATAPATH_SOFT_SQ_H

#include <linux/hrtimer.h>

#include "datapath/post.h"

/**
 * struct mthca_request - one posted request
 * @wr_id: the consumer's
 * @ticket: the sync for which its completion waits, or 0
 * @wqe_count: the card's send queue's head, once it has every WQE up to this request's
 * @key: of a registration, or of an invalidation that has yet to revoke it; else 0
 * @byte_len: for the completion, as are the next four
 * @vendor_err: the card's
 * @opcode: an &enum ib_wc_opcode
 * @wc_flags: of &enum ib_wc_flags
 * @status: an &enum ib_wc_status
 * @wqe_opcode: of the WQE that is built for it in the card's queue
 * @wqe_units: that WQE's size, or 0 if it has none
 * @wqe_fence: that WQE is fenced
 * @signalled: by the consumer
 */
struct mthca_request {
	u64 wr_id;
	u64 ticket;
	u32 wqe_count;
	u32 key;
	u32 byte_len;
	u8 vendor_err;
	u8 opcode;
	u8 wc_flags;
	u8 status;
	u8 wqe_opcode;
	u8 wqe_units;
	bool wqe_fence;
	bool signalled;
};

/**
 * struct mthca_soft_sq - the requests of a QP that have not completed
 * @qp: the QP
 * @cq: its send CQ
 * @head: the requests posted so far. The three cursors run freely.
 * @issued: those issued
 * @tail: those completed
 * @mask: for @request
 * @waiting_wqes: WQEs that are built past the head of the card's queue, and not issued
 * @keyed_until: the @wqe_count of the last WQE that uses an MR other than the DMA MR
 * @ticket: the latest sync that a request needs
 * @sync_planned: @sync_timer or @work will see to @ticket
 * @last_unsignalled: the last WQE will get no CQE if it succeeds
 * @needs_command: the next request to issue is a registration that waits for @work
 * @needs_2err: the next request to issue has failed, so @work must move the QP to ERR
 * @stopped: the card has the QP in ERR
 * @flushing: a request has completed in error, and so do all after it
 * @ready: in the CQ's list, while the tail may have a completion to give
 * @sync_timer: delays a sync that no completion is waiting for
 * @work: runs the commands, and raises the CQ's event
 * @request: at least as many as the card's queue has slots
 */
struct mthca_soft_sq {
	struct mthca_qp *qp;
	struct mthca_cq *cq;
	u32 head;
	u32 issued;
	u32 tail;
	u32 mask;
	u32 waiting_wqes;
	u32 keyed_until;
	u64 ticket;
	bool sync_planned;
	bool last_unsignalled;
	bool needs_command;
	bool needs_2err;
	bool stopped;
	bool flushing;
	struct list_head ready;
	struct hrtimer sync_timer;
	struct work_struct work;
	struct mthca_request request[];
};

static inline struct mthca_request *mthca_request_at(struct mthca_soft_sq *sq, u32 count)
{
	return &sq->request[count & sq->mask];
}

static inline struct mthca_dev *mthca_soft_sq_dev(const struct mthca_soft_sq *sq)
{
	return to_mthca(sq->qp->ibqp.device);
}

static inline bool mthca_is_memory_request(const struct ib_send_wr *wr)
{
	return wr->opcode == IB_WR_REG_MR || wr->opcode == IB_WR_LOCAL_INV;
}

/* Whether the QP is known to be in ERR, or the card has lost it. */
static inline bool mthca_soft_sq_is_stopped(const struct mthca_soft_sq *sq)
{
	return unlikely(sq->stopped || READ_ONCE(sq->qp->state) == IB_QPS_ERR ||
			!mthca_is_installed(mthca_soft_sq_dev(sq), &sq->qp->sq.installed));
}

/* Whether the card has completed every WQE up to a &struct mthca_request's wqe_count. */
static inline bool mthca_wqes_are_done(const struct mthca_soft_sq *sq, u32 wqe_count)
{
	return (s32)(wqe_count - sq->qp->sq.tail) <= 0;
}

/* Where the next WQE is to be built. */
static inline struct mthca_wqe *mthca_soft_sq_next_wqe(const struct mthca_soft_sq *sq)
{
	const struct mthca_wq *wq = &sq->qp->sq;

	if (likely(!sq->waiting_wqes))
		return wq->head_wqe;
	return mthca_wqe_at(&sq->qp->ring, &wq->layout,
			    (wq->head_slot + sq->waiting_wqes) % wq->layout.depth);
}

/* soft_post.c */
void mthca_soft_sq_engage(struct mthca_soft_sq *sq);
void mthca_soft_sq_add_wqe(struct mthca_soft_sq *sq, const struct ib_send_wr *wr, u8 opcode,
			   u8 units);
int mthca_soft_sq_add_memory(struct mthca_soft_sq *sq, const struct ib_send_wr *wr);

/* soft_sq.c */
void mthca_soft_sq_add_marker(struct mthca_soft_sq *sq, struct mthca_request *request);
void mthca_soft_sq_revoke(struct mthca_soft_sq *sq, struct mthca_request *request);
void mthca_soft_sq_run(struct mthca_soft_sq *sq);
u32 mthca_soft_sqs_absorb(struct mthca_cq *cq, struct ib_wc *wc, u32 count);
u32 mthca_soft_sqs_complete(struct mthca_cq *cq, u32 entries, struct ib_wc *wc);

#endif
