/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Address handles, CQs, QPs and SRQs, and where their entries lie. */

#ifndef MTHCA_DATAPATH_QUEUES_H
#define MTHCA_DATAPATH_QUEUES_H

#include "base/base.h"
#include "formats/cqe.h"
#include "formats/wqe.h"
#include "memory/memory.h"

struct mthca_ah {
	struct ib_ah ibah;
	struct mthca_path vector;
	/* A Tavor reads a copy of the vector, from its DDR or from the host. */
	__be64 address;
	__be32 lkey;
	u32 ddr_slot;
	struct mthca_block host;
};

/* Who created a queue: a module, or else a process. */
struct mthca_owner {
	const char *module;
	pid_t pid;
	char comm[TASK_COMM_LEN];
};

struct mthca_cq_ring {
	struct mthca_ring buf;
	u32 mask;
};

#define MTHCA_SMALL_QP_CACHE	8

struct mthca_cq {
	struct ib_cq ibcq;
	spinlock_t lock;		/* polling, arming and purging */
	u32 cqn;
	u32 consumer;
	struct mthca_stamp installed;
	/* Equals @installed while all completions are in the ring. Selects the fast path. */
	struct mthca_stamp ring_only;
	u32 soft_sqs;			/* the software send queues in use that complete here */
	struct mthca_cq_notifier notifier;
	bool solicited_only;		/* how it was last armed */
	bool sends_overdue;		/* @overdue_timer has expired */
	bool quarantined;
	struct mthca_cq_ring ring;
	struct mthca_cq_ring *next_ring;	/* during a resize */
	struct mthca_db consumer_db;
	struct mthca_db arm_db;
	struct xarray qps;		/* the kernel QPs that complete here */
	struct mthca_qp **qp_cache;	/* found in @qps; by the low bits of their numbers */
	u32 qp_cache_mask;
	u32 num_qps;
	struct mthca_qp *small_qp_cache[MTHCA_SMALL_QP_CACHE];	/* @qp_cache, until it must grow */
	u16 period_us;			/* from ib_modify_cq(); 0 arms the card at once */
	struct hrtimer holdoff_timer;
	u32 holdoff_ns;			/* its latest interval */
	u32 bad_entries;		/* bad CQEs not yet matched to a skipped request */
	struct timer_list overdue_timer;	/* runs after a bad entry */
	struct mutex resize_mutex;	/* serializes resizing and purging */
	struct list_head backlog;	/* completions from before a reset, oldest first */
	struct list_head flush_entry;
	struct list_head soft_ready;	/* those of @soft_sqs that may have a completion */
	struct mthca_mr *user_ring;
	struct mthca_stamp created;	/* a process's */
	u32 uncounted_events;		/* a process's, beyond those in the arm sequence number */
	enum mthca_cause error;
	struct mthca_owner owner;
};

struct mthca_wq_layout {
	u32 depth;
	u32 max_sge;
	u32 offset;
	u32 shift;
};

struct mthca_qp_layout {
	struct mthca_wq_layout sq;
	struct mthca_wq_layout rq;
	u32 max_inline;
	u32 size;
};

/**
 * struct mthca_wq - the send or receive queue of a QP
 * @lock: held while posting. Polling holds the CQ's lock instead.
 * @head: the requests posted so far
 * @head_slot: where the next one goes
 * @tail: the requests completed so far
 * @tail_slot: where the oldest outstanding one is
 * @installed: the queue's stamp, under @lock. A restore also holds the CQ's lock to set it.
 * @layout: where the slots lie in the QP's ring
 * @stride: the size of a slot
 * @run_end: the first slot that is not in @head_slot's page of the ring
 * @head_wqe: @head_slot's WQE
 * @last_wqe: the WQE posted last, from which the next one is linked
 * @wr_id: by slot
 * @max_len: by slot, for receives: the bytes that its buffers hold
 * @db: the doorbell record
 * @suspect_head: @head at the CQ's latest bad entry; an earlier send may have lost its CQE
 *
 * Posting moves the head and polling the tail::
 *
 *           tail_slot     last_wqe  head_slot     run_end
 *               v             v      v              v
 *   | free | busy | busy | busy | free | free || free | free |
 *          `--- head - tail ----'             ^ the next page
 *
 * The counts run freely. A Tavor's depth need not be a power of two, so the slots
 * cannot be derived from them.
 */
struct mthca_wq {
	spinlock_t lock;	/* posting */
	u32 head;
	u32 head_slot;
	u32 tail;
	u32 tail_slot;
	struct mthca_stamp installed;
	struct mthca_wq_layout layout;
	u32 stride;
	u32 run_end;
	struct mthca_wqe *head_wqe;
	struct mthca_wqe *last_wqe;
	u64 *wr_id;
	u32 *max_len;
	struct mthca_db db;
	u32 suspect_head;
};

struct mthca_qp {
	struct ib_qp ibqp;
	u32 qpn;
	enum mthca_service service;
	enum ib_qp_state state;
	u32 max_inline;
	struct mthca_wq sq;
	struct mthca_wq rq;
	struct mthca_soft_sq *soft_sq;	/* once its PD has fast MRs; set under the SQ's lock */
	bool uses_soft_sq;		/* set under that lock, and the send CQ's */
	struct mthca_ring ring;
	struct mthca_mr *user_ring;
	u32 uar;
	bool signal_all;
	bool fatal_reported;
	bool last_wqe_reported;
	bool completion_lost;	/* a bad CQE has broken the connection */
	bool quarantined;
	bool holds_module;

	struct mutex mutex;	/* transitions, and the fields below */
	struct mthca_stamp installed;	/* current while the card has the QP */
	u8 port;
	u8 alt_port;
	u8 max_dest_rd_atomic;
	u8 access;
	struct mthca_peer *peer;	/* a consumer's RC or UC QP has one from INIT on */

	/* QP0 and QP1 build their own headers, in the ring past the queues. */
	u32 headers;
	/* For the headers of QP0 and QP1, and to restore any QP after a reset. */
	u32 qkey;
	u32 send_psn;
	u16 pkey_index;

	unsigned long awaited_events;	/* a bit for each &enum ib_event_type still due */
	u32 first_recv_psn;
	struct work_struct established_work;
	struct mthca_owner owner;
};

/* For each send slot of QP0 and QP1. The headers take up to 72 bytes. */
#define MTHCA_HEADER_SIZE	128

#define MTHCA_NOT_POSTED	U32_MAX

struct mthca_srq_slot {
	u64 wr_id;
	struct mthca_wqe *wqe;
	struct mthca_srq_slot *next_free;
	u32 address;
	u32 max_len;		/* the bytes that it can take, or MTHCA_NOT_POSTED */
};

/* The slots form a list: the posted ones, oldest first, and then the free ones. */
struct mthca_srq {
	struct ib_srq ibsrq;
	spinlock_t lock;	/* the list */
	u32 srqn;
	u32 posted;
	struct mthca_stamp recvs_installed;	/* current while the card has the receives */
	struct mthca_db_rec *post_db_rec;	/* @db's, or @idle_db_rec during a restore */
	struct mthca_srq_slot *first_free;
	struct mthca_srq_slot *last_free;
	struct mthca_wq_layout layout;
	struct mthca_wqe *last_wqe;
	struct mthca_srq_slot *slot;
	struct mthca_ring ring;
	struct mthca_mr *user_ring;
	struct mthca_db db;
	struct mthca_db_rec idle_db_rec;
	struct mthca_stamp installed;
	u32 limit;		/* while it is armed */
	bool quarantined;
	struct mthca_owner owner;
};

#define to_mthca_ah(ah)		container_of(ah, struct mthca_ah, ibah)
#define to_mthca_cq(cq)		container_of(cq, struct mthca_cq, ibcq)
#define to_mthca_qp(qp)		container_of(qp, struct mthca_qp, ibqp)
#define to_mthca_srq(srq)	container_of(srq, struct mthca_srq, ibsrq)

static inline const char *mthca_owner_name(const struct mthca_owner *owner)
{
	return owner->module ?: owner->comm;
}

/* The RDMA core does not know of the driver's own QPs. */
static inline bool mthca_is_drivers_own(const struct mthca_qp *qp)
{
	return !qp->user_ring && !qp->ibqp.res.kern_name;
}

static inline bool mthca_is_datagram(const struct mthca_qp *qp)
{
	return qp->service == MTHCA_SERVICE_UD || qp->service == MTHCA_SERVICE_MLX;
}

/*
 * Whether a reset in place restores the QP in its present state. A connected QP cannot be
 * restored, because the reset loses its packet sequence numbers.
 */
static inline bool mthca_qp_survives(const struct mthca_qp *qp)
{
	enum ib_qp_state last = mthca_is_datagram(qp) ? IB_QPS_SQE : IB_QPS_INIT;

	return mthca_is_restorable(qp->user_ring) && READ_ONCE(qp->state) <= last &&
	       mthca_resets_in_place(to_mthca(qp->ibqp.device));
}

static inline u32 mthca_slot_offset(const struct mthca_wq_layout *layout, u32 slot)
{
	return layout->offset + (slot << layout->shift);
}

static inline u32 mthca_slot_after(const struct mthca_wq_layout *layout, u32 slot)
{
	return slot + 1 == layout->depth ? 0 : slot + 1;
}

static inline struct mthca_wqe *mthca_wqe_at(const struct mthca_ring *ring,
					     const struct mthca_wq_layout *layout, u32 slot)
{
	return mthca_ring_at(ring, mthca_slot_offset(layout, slot));
}

/* Slots are contiguous only within a page. Moves the head to the start of such a run. */
static inline void mthca_wq_start_run(struct mthca_wq *wq, const struct mthca_ring *ring, u32 slot)
{
	u32 offset = mthca_slot_offset(&wq->layout, slot);
	u32 slots = (PAGE_SIZE - offset_in_page(offset)) >> wq->layout.shift;

	wq->head_slot = slot;
	wq->head_wqe = mthca_ring_at(ring, offset);
	wq->run_end = min(slot + slots, wq->layout.depth);
}

static inline struct mthca_cqe *mthca_cqe_at(const struct mthca_cq_ring *ring, u32 count)
{
	return mthca_ring_at(&ring->buf, (count & ring->mask) * sizeof(struct mthca_cqe));
}

#endif
