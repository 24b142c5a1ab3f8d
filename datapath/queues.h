/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The verbs objects. */

#ifndef MTHCA_VERBS_H
#define MTHCA_VERBS_H

#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>
#include <rdma/mthca-abi.h>
#include <rdma/uverbs_ioctl.h>

#include "mthca_dev.h"
#include "mthca_wqe.h"

struct mthca_ucontext {
	struct ib_ucontext ibucontext;
	struct mthca_uar uar;
	bool warned_of_old_library;
};

struct mthca_pd {
	struct ib_pd ibpd;
	u32 pdn;
};

struct mthca_mr {
	struct ib_mr ibmr;
	struct mthca_region region;
	struct ib_umem *umem;
	struct mthca_ucontext *context;
	unsigned int rings;	/* queues that live in it; under the key table's lock */
};

struct mthca_ah {
	struct ib_ah ibah;
	struct mthca_path vector;
	/* A Tavor reads a copy of the vector, from its DDR or from the host. */
	__be64 address;
	__be32 lkey;
	int ddr_slot;
	struct mthca_block host;
};

struct mthca_cq_ring {
	struct mthca_ring buf;
	u32 mask;
};

#define MTHCA_FEW_QPS	8

struct mthca_cq {
	struct ib_cq ibcq;
	spinlock_t lock;		/* polling, arming and purging */
	u32 cqn;
	u32 consumer;
	u32 arm_sequence;
	bool armed;
	struct mthca_cq_ring ring;
	struct mthca_cq_ring *next_ring;	/* during a resize */
	struct mthca_db consumer_db;
	struct mthca_db arm_db;
	struct xarray qps;		/* the kernel QPs that complete here */
	struct mthca_qp **recent;	/* found in @qps; by the low bits of their numbers */
	u32 recent_mask;
	u32 num_qps;
	struct mthca_qp *few[MTHCA_FEW_QPS];	/* @recent, until it must grow */
	struct mutex resize_mutex;	/* either resize; also keeps a purge out of one */
	struct mthca_eq *eq;
	struct mthca_mr *user_ring;
	enum mthca_cause error;
	pid_t owner_pid;
	char owner_comm[TASK_COMM_LEN];
};

struct mthca_wq_shape {
	u32 depth;
	u32 max_sge;
	u32 offset;
	u32 shift;
};

struct mthca_qp_shape {
	struct mthca_wq_shape sq;
	struct mthca_wq_shape rq;
	u32 max_inline;
	u32 size;
};

/* Posting moves the head under @lock; polling moves the tail under the CQ's. */
struct mthca_wq {
	spinlock_t lock;	/* posting */
	u32 head;
	u32 head_slot;
	u32 tail;
	u32 tail_slot;
	struct mthca_wq_shape shape;
	struct mthca_wqe *head_wqe;
	u32 stride;
	u32 run_end;		/* the first slot past the page of @head_wqe, or the depth */
	struct mthca_wqe *newest;
	u64 *wr_id;
	u32 *room;		/* receives only: the bytes that each can take */
	struct mthca_db db;
};

struct mthca_qp {
	struct ib_qp ibqp;
	u32 qpn;
	enum mthca_service service;
	enum ib_qp_state state;
	u32 max_inline;
	struct mthca_wq sq;
	struct mthca_wq rq;
	struct mthca_ring ring;
	struct mthca_mr *user_ring;
	u32 uar;
	bool signal_all;
	bool last_wqe_reported;

	struct mutex mutex;	/* transitions, and the fields below */
	u8 port;
	u8 alt_port;
	u8 reads_in;
	u8 access;

	/* QP0 and QP1 build their own headers, in the ring past the queues. */
	u32 headers;
	u32 qkey;
	u32 send_psn;
	u16 pkey_index;
};

#define MTHCA_NOT_POSTED	U32_MAX

struct mthca_srq_slot {
	u64 wr_id;
	struct mthca_wqe *wqe;
	struct mthca_srq_slot *next_free;
	u32 address;
	u32 room;		/* the bytes that it can take, or MTHCA_NOT_POSTED */
};

/* The slots form a list: the posted ones, oldest first, and then the free ones. */
struct mthca_srq {
	struct ib_srq ibsrq;
	spinlock_t lock;	/* the list */
	u32 srqn;
	u32 posted;
	struct mthca_srq_slot *first_free;
	struct mthca_srq_slot *last_free;
	struct mthca_wq_shape shape;
	struct mthca_wqe *newest;
	struct mthca_srq_slot *slot;
	struct mthca_ring ring;
	struct mthca_mr *user_ring;
	struct mthca_db db;
};

#define to_mthca_pd(pd)		container_of(pd, struct mthca_pd, ibpd)
#define to_mthca_ah(ah)		container_of(ah, struct mthca_ah, ibah)
#define to_mthca_cq(cq)		container_of(cq, struct mthca_cq, ibcq)
#define to_mthca_qp(qp)		container_of(qp, struct mthca_qp, ibqp)
#define to_mthca_srq(srq)	container_of(srq, struct mthca_srq, ibsrq)

/* NULL for a kernel consumer. */
static inline struct mthca_ucontext *mthca_caller(struct ib_udata *udata)
{
	return rdma_udata_to_drv_context(udata, struct mthca_ucontext, ibucontext);
}

static inline u32 mthca_slot_offset(const struct mthca_wq_shape *shape, u32 slot)
{
	return shape->offset + (slot << shape->shift);
}

static inline u32 mthca_slot_after(const struct mthca_wq_shape *shape, u32 slot)
{
	return slot + 1 == shape->depth ? 0 : slot + 1;
}

static inline struct mthca_wqe *mthca_wqe_at(const struct mthca_ring *ring,
					     const struct mthca_wq_shape *shape, u32 slot)
{
	return mthca_ring_at(ring, mthca_slot_offset(shape, slot));
}

/* Slots are contiguous only within a page. Moves the head to the start of such a run. */
static inline void mthca_wq_start_run(struct mthca_wq *wq, const struct mthca_ring *ring, u32 slot)
{
	u32 offset = mthca_slot_offset(&wq->shape, slot);
	u32 slots = (PAGE_SIZE - offset_in_page(offset)) >> wq->shape.shift;

	wq->head_slot = slot;
	wq->head_wqe = mthca_ring_at(ring, offset);
	wq->run_end = min(slot + slots, wq->shape.depth);
}

static inline struct mthca_cqe *mthca_cqe_at(const struct mthca_cq_ring *ring, u32 count)
{
	return mthca_ring_at(&ring->buf, (count & ring->mask) * sizeof(struct mthca_cqe));
}

/* mthca_context.c */
int mthca_alloc_ucontext(struct ib_ucontext *ibucontext, struct ib_udata *udata);
void mthca_dealloc_ucontext(struct ib_ucontext *ibucontext);
void mthca_disassociate_ucontext(struct ib_ucontext *ibucontext);
int mthca_mmap(struct ib_ucontext *ibucontext, struct vm_area_struct *vma);

/* mthca_pd.c */
int mthca_pds_start(struct mthca_dev *dev);
void mthca_pds_stop(struct mthca_dev *dev);
int mthca_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
int mthca_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);

/* mthca_mr.c */
struct ib_mr *mthca_get_dma_mr(struct ib_pd *ibpd, int access);
struct ib_mr *mthca_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova,
				int access, struct ib_dmah *dmah, struct ib_udata *udata);
int mthca_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata);
struct mthca_mr *mthca_mr_hold(struct mthca_dev *dev, struct mthca_ucontext *context,
			       u32 lkey, u32 pdn);
void mthca_mr_release(struct mthca_dev *dev, struct mthca_mr *mr);

/* mthca_path.c */
u8 mthca_rate_code(const struct mthca_dev *dev, u32 port, enum ib_rate rate);
enum ib_rate mthca_code_rate(const struct mthca_dev *dev, u32 port, u8 code);
int mthca_path_encode(const struct mthca_dev *dev, struct mthca_path *path,
		      const struct rdma_ah_attr *attr, u32 port, u32 first_gid);
void mthca_path_decode(const struct mthca_dev *dev, const struct mthca_path *path,
		       struct rdma_ah_attr *attr);

/* mthca_ah.c */
int mthca_avs_start(struct mthca_dev *dev);
void mthca_avs_stop(struct mthca_dev *dev);
int mthca_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init, struct ib_udata *udata);
int mthca_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr);
int mthca_destroy_ah(struct ib_ah *ibah, u32 flags);

/* mthca_cq.c */
int mthca_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		    struct uverbs_attr_bundle *attrs);
int mthca_resize_cq(struct ib_cq *ibcq, unsigned int entries, struct ib_udata *udata);
int mthca_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata);
int mthca_cq_attach(struct mthca_cq *cq, struct mthca_qp *qp);
void mthca_cq_detach(struct mthca_cq *cq, struct mthca_qp *qp);
void mthca_cq_error(struct mthca_cq *cq, bool overrun);

/* mthca_wc.c */
int mthca_poll_cq_tavor(struct ib_cq *ibcq, int entries, struct ib_wc *wc);
int mthca_poll_cq_memfree(struct ib_cq *ibcq, int entries, struct ib_wc *wc);
int mthca_arm_cq_tavor(struct ib_cq *ibcq, enum ib_cq_notify_flags flags);
int mthca_arm_cq_memfree(struct ib_cq *ibcq, enum ib_cq_notify_flags flags);
void mthca_cq_purge(struct mthca_cq *cq, struct mthca_qp *qp);
void mthca_cq_move_to_next_ring(struct mthca_cq *cq);
void mthca_cq_flush(struct mthca_cq *cq);

/* The caller holds the lock of the EQ, and so keeps the handler to one CPU. */
static inline void mthca_cq_notify(struct mthca_cq *cq)
{
	WRITE_ONCE(cq->arm_sequence, cq->arm_sequence + 1);
	WRITE_ONCE(cq->armed, false);
	if (likely(cq->ibcq.comp_handler))
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
}

/* mthca_wq.c */
int mthca_qp_shape(const struct mthca_dev *dev, enum mthca_service service,
		   const struct ib_qp_cap *cap, bool user, struct mthca_qp_shape *shape);
int mthca_srq_shape(const struct mthca_dev *dev, const struct ib_srq_attr *attr,
		    struct mthca_wq_shape *shape);
void mthca_qp_rewind(struct mthca_qp *qp);
void mthca_srq_rewind(struct mthca_srq *srq);
u32 mthca_srq_retire(struct mthca_srq *srq, u32 address, u64 *wr_id);

/* mthca_qp.c */
int mthca_qps_start(struct mthca_dev *dev);
void mthca_qps_stop(struct mthca_dev *dev);
int mthca_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata);
int mthca_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata);
void mthca_qp_caps(const struct mthca_qp *qp, struct ib_qp_cap *cap);
void mthca_qp_purge(struct mthca_qp *qp);
void mthca_qp_event(struct mthca_qp *qp, enum ib_event_type type);
void mthca_qp_flush(struct mthca_qp *qp);

/* mthca_qpc.c */
int mthca_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		    struct ib_udata *udata);
int mthca_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_qp_init_attr *init);

/* mthca_send.c */
int mthca_post_send_tavor(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad_wr);
int mthca_post_send_memfree(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			    const struct ib_send_wr **bad_wr);

/* mthca_recv.c */
int mthca_post_recv_tavor(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad_wr);
int mthca_post_recv_memfree(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad_wr);
int mthca_post_srq_tavor(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr);
int mthca_post_srq_memfree(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			   const struct ib_recv_wr **bad_wr);

/* mthca_mlx.c */
int mthca_mlx_headers(struct mthca_qp *qp, const struct ib_ud_wr *wr, u32 payload,
		      struct mthca_wqe *wqe);

/* mthca_srq.c */
int mthca_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init, struct ib_udata *udata);
int mthca_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
		     enum ib_srq_attr_mask mask, struct ib_udata *udata);
int mthca_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr);
int mthca_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata);
void mthca_srq_event(struct mthca_srq *srq, enum ib_event_type type);

/* mthca_mcast.c */
int mthca_mcast_start(struct mthca_dev *dev);
void mthca_mcast_stop(struct mthca_dev *dev);
int mthca_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);
int mthca_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);

/* mthca_port.c */
int mthca_ports_start(struct mthca_dev *dev);
void mthca_ports_stop(struct mthca_dev *dev);
void mthca_port_open(struct mthca_dev *dev, u32 port);
void mthca_port_close(struct mthca_dev *dev, u32 port);
int mthca_port_info(struct mthca_dev *dev, u32 port, struct ib_port_info *info);
int mthca_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr);
int mthca_modify_port(struct ib_device *ibdev, u32 port, int mask, struct ib_port_modify *props);
int mthca_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid);
int mthca_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey);
int mthca_port_refresh(struct mthca_dev *dev, u32 port, bool *new_lid);
void mthca_port_event(struct mthca_dev *dev, u32 port, enum ib_event_type type);

/* After anything that may have changed a GID or a P_Key, and before the core hears of it. */
static inline void mthca_ports_changed(struct mthca_dev *dev)
{
	atomic64_inc(&dev->attributes.changes);
}

/* mthca_restrack.c */
int mthca_fill_qp(struct sk_buff *msg, struct ib_qp *ibqp);
int mthca_fill_cq(struct sk_buff *msg, struct ib_cq *ibcq);
int mthca_fill_srq(struct sk_buff *msg, struct ib_srq *ibsrq);
int mthca_fill_mr(struct sk_buff *msg, struct ib_mr *ibmr);

/* mthca_mad.c */
int mthca_traps_start(struct mthca_dev *dev);
void mthca_traps_stop(struct mthca_dev *dev);
int mthca_process_mad(struct ib_device *ibdev, int flags, u32 port, const struct ib_wc *wc,
		      const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		      size_t *out_size, u16 *out_pkey_index);

#endif
