/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Posting to the kernel's work queues, and polling its CQs. */

#ifndef MTHCA_DATAPATH_H
#define MTHCA_DATAPATH_H

#include "datapath/queues.h"
#include "formats/commands.h"

/* rewind.c */
int mthca_cq_rewind(struct mthca_cq *cq);
int mthca_qp_rewind(struct mthca_qp *qp);
int mthca_srq_rewind(struct mthca_srq *srq);

/* user_cq.c */
void mthca_cq_poison(struct mthca_cq *cq);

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

/* arm_cq.c */
int mthca_arm_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags);
void mthca_cq_rearm(struct mthca_cq *cq);
void mthca_holdoff_init(struct mthca_cq *cq);

/* poll_cq.c */
int mthca_poll_cq_tavor(struct ib_cq *ibcq, int entries, struct ib_wc *wc);
int mthca_poll_cq_memfree(struct ib_cq *ibcq, int entries, struct ib_wc *wc);

/* bad_cqe.c */
void mthca_sends_overdue(struct timer_list *timer);

/* soft_sq.c */
int mthca_soft_sq_create(struct mthca_qp *qp);
void mthca_soft_sq_reset(struct mthca_qp *qp);
void mthca_soft_sq_destroy(struct mthca_qp *qp);

/* flush.c */
void mthca_flush_init(struct mthca_dev *dev);
bool mthca_cq_event_is_due(struct mthca_cq *cq);
__cold void mthca_request_flush(struct ib_cq *ibcq);
void mthca_cancel_flush(struct mthca_cq *cq);
void mthca_raise_if_due(struct mthca_eq *eq, u32 cqn);

/* cq_ring.c */
u32 mthca_cq_outstanding(const struct mthca_cq *cq);
void mthca_cq_purge(struct mthca_cq *cq, struct mthca_qp *qp);
void mthca_cq_move_to_next_ring(struct mthca_cq *cq);

/* work_queue.c */
int mthca_qp_layout(const struct mthca_dev *dev, enum mthca_service service,
		    const struct ib_qp_cap *cap, bool user, struct mthca_qp_layout *layout);
int mthca_srq_layout(const struct mthca_dev *dev, const struct ib_srq_attr *attr,
		     struct mthca_wq_layout *layout);
void mthca_wq_reset(struct mthca_qp *qp, struct mthca_wq *wq);
void mthca_wq_chain(struct mthca_qp *qp, struct mthca_wq *wq);
void mthca_qp_init_queues(struct mthca_qp *qp);
void mthca_srq_init_wqes(struct mthca_srq *srq);
u32 mthca_srq_complete(struct mthca_srq *srq, u32 address, u64 *wr_id);

/* report.c */
#define MTHCA_OWNER_TEXT_SIZE	64

void mthca_owner_init(struct mthca_owner *owner, const struct rdma_restrack_entry *res, bool user);
const char *mthca_owner_text(const struct mthca_owner *owner, char text[MTHCA_OWNER_TEXT_SIZE]);
__cold __printf(3, 4)
int mthca_refuse_qp(const struct mthca_qp *qp, int err, const char *format, ...);
__cold __printf(3, 4)
int mthca_refuse_srq(const struct mthca_srq *srq, int err, const char *format, ...);
__cold void mthca_report_qp_error(const struct mthca_qp *qp, const char *cause);
__cold void mthca_report_error_wc(const struct ib_wc *wc);

#endif
