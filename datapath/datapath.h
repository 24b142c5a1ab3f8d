/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Posting to the kernel's work queues, and polling its CQs. */

#ifndef MTHCA_DATAPATH_H
#define MTHCA_DATAPATH_H

#include "datapath/queues.h"

/* post_send.c */
int mthca_post_send_tavor(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad_wr);
int mthca_post_send_memfree(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			    const struct ib_send_wr **bad_wr);

/* post_recv.c */
int mthca_post_recv_tavor(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad_wr);
int mthca_post_recv_memfree(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad_wr);
int mthca_post_srq_tavor(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr);
int mthca_post_srq_memfree(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			   const struct ib_recv_wr **bad_wr);

/* poll_cq.c */
int mthca_poll_cq_tavor(struct ib_cq *ibcq, int entries, struct ib_wc *wc);
int mthca_poll_cq_memfree(struct ib_cq *ibcq, int entries, struct ib_wc *wc);
int mthca_arm_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags);

/* flush.c */
void mthca_cq_flush(struct mthca_cq *cq);

/* cq_ring.c */
void mthca_cq_purge(struct mthca_cq *cq, struct mthca_qp *qp);
void mthca_cq_move_to_next_ring(struct mthca_cq *cq);

/* work_queue.c */
int mthca_qp_layout(const struct mthca_dev *dev, enum mthca_service service,
		    const struct ib_qp_cap *cap, bool user, struct mthca_qp_layout *layout);
int mthca_srq_layout(const struct mthca_dev *dev, const struct ib_srq_attr *attr,
		     struct mthca_wq_layout *layout);
void mthca_qp_init_queues(struct mthca_qp *qp);
void mthca_srq_init_wqes(struct mthca_srq *srq);
u32 mthca_srq_complete(struct mthca_srq *srq, u32 address, u64 *wr_id);

#endif
