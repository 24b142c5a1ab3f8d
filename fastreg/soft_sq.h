/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/**
 * DOC: The software send queue
 *
 * The card has no WQE that registers or invalidates memory, and none that does nothing. So
 * with fast registration, each RC QP of the kernel has a queue in front of the card's, which
 * holds every request in the order of posting::
 *
 *        tail                        issued             head
 *          v                           v                  v
 *   | free | SEND | INV | REG | SEND | REG | SEND | INV | free |
 *          `------- under way -------'`---- waiting ----'
 *
 * A request is issued as it is posted, unless one before it waits for a command or a fence.
 * A registration is then done. An invalidation is done after the next SYNC_TPT, and holds
 * back nothing but later completions. Any other request is a WQE, and is done when its
 * CQ entry is polled. Each WQE is signalled, so that a memory request can always learn that
 * those before it are done. The consumer gets the completions that it asked for, from the tail.
 *
 * All of this is under the soft_lock of the QP's send CQ.
 */

#ifndef MTHCA_FASTREG_SOFT_SQ_H
#define MTHCA_FASTREG_SOFT_SQ_H

#include <linux/hrtimer.h>

#include "datapath/post.h"
#include "fastreg/remap.h"

/* For a WQE that gathers from or scatters to several MRs. */
#define MTHCA_ANY_KEY	U32_MAX

enum mthca_request_kind {
	MTHCA_REQUEST_WQE,
	MTHCA_REQUEST_REGISTER,
	MTHCA_REQUEST_INVALIDATE,
};

/**
 * struct mthca_request - one posted request
 * @wr_id: the consumer's
 * @ticket: the SYNC_TPT for which its completion waits, or 0
 * @wqe: a WQE that is built in the card's queue
 * @mapping: a registration
 * @key: the key to invalidate, or the lkey that a WQE uses (0 for the DMA MR)
 * @byte_len: for the completion, as are the next four
 * @vendor_err: the card's
 * @opcode: an &enum ib_wc_opcode
 * @wc_flags: of &enum ib_wc_flags
 * @status: an &enum ib_wc_status
 * @kind: an &enum mthca_request_kind
 * @signalled: by the consumer
 * @fenced: a memory request that is not issued while the card has a WQE
 * @on_card: a WQE whose CQ entry has not been polled
 */
struct mthca_request {
	u64 wr_id;
	u64 ticket;
	union {
		struct mthca_built_wqe wqe;
		struct mthca_mapping mapping;
	};
	u32 key;
	u32 byte_len;
	u8 vendor_err;
	u8 opcode;
	u8 wc_flags;
	u8 status;
	u8 kind;
	bool signalled;
	bool fenced;
	bool on_card;
};

/**
 * struct mthca_soft_sq - the requests of a QP that have not completed
 * @qp: the QP
 * @cq: its send CQ
 * @head: the requests posted so far. The three cursors run freely.
 * @issued: those issued
 * @tail: those completed
 * @ticket: the latest SYNC_TPT that a request needs
 * @waiting_wqes: WQEs that are built, and not issued
 * @wqes_on_card: WQEs that are issued, and not done
 * @keyed_wqes: WQEs that use an MR other than the DMA MR, and have not completed
 * @valid_mrs: MRs registered through this QP, and not invalidated through it
 * @unsynced: the invalidations that @work has not yet taken on
 * @unsynced_posts: the batches in which those invalidations were issued
 * @sync_was_shared: the last SYNC_TPT served several posts
 * @needs_install: the next request to issue waits for SW2HW_MPT
 * @stopped: nothing more is issued
 * @flushing: a request has completed in error, and so do all after it
 * @needs_2err: a registration or invalidation failed, so the QP must be moved to ERR
 * @ready: in the CQ's list, while the tail has a completion to give
 * @sync_due: when the wait for more invalidations ends
 * @batch_timer: expires no later than @sync_due
 * @work: runs the commands, and raises the CQ's event
 * @request: as many as the card's queue has slots, which is a power of two
 */
struct mthca_soft_sq {
	struct mthca_qp *qp;
	struct mthca_cq *cq;
	u32 head;
	u32 issued;
	u32 tail;
	u64 ticket;
	u32 waiting_wqes;
	u32 wqes_on_card;
	u32 keyed_wqes;
	u32 valid_mrs;
	u32 unsynced;
	u32 unsynced_posts;
	bool sync_was_shared;
	bool needs_install;
	bool stopped;
	bool flushing;
	bool needs_2err;
	struct list_head ready;
	ktime_t sync_due;
	struct hrtimer batch_timer;
	struct work_struct work;
	struct mthca_request request[];
};

static inline struct mthca_request *mthca_request_at(struct mthca_soft_sq *sq, u32 count)
{
	return &sq->request[count & (sq->qp->sq.layout.depth - 1)];
}

/* Whether the QP is in ERR, or the card has lost it. */
static inline bool mthca_qp_is_flushed(const struct mthca_qp *qp)
{
	return READ_ONCE(qp->state) == IB_QPS_ERR ||
	       !mthca_is_installed(to_mthca(qp->ibqp.device), &qp->sq.installed);
}

static inline void mthca_soft_sq_queue_work(struct mthca_soft_sq *sq)
{
	queue_work(to_mthca(sq->qp->ibqp.device)->fastreg.wq, &sq->work);
}

void mthca_soft_sq_issue(struct mthca_soft_sq *sq);
u32 mthca_soft_sq_complete(struct mthca_soft_sq *sq, u32 entries, struct ib_wc *wc);

#endif
