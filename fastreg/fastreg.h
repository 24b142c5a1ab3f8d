/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Fast registration for kernel consumers, on cards that have no WQE for it. */

#ifndef MTHCA_FASTREG_H
#define MTHCA_FASTREG_H

#include "datapath/queues.h"

#define MTHCA_FAST_MR_PAGES	512

static inline bool mthca_has_fastreg(const struct mthca_dev *dev)
{
	return dev->fastreg.wq;
}

/* post.c */
int mthca_soft_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			 const struct ib_send_wr **bad_wr);

/* poll.c */
int mthca_soft_poll_cq(struct ib_cq *ibcq, int entries, struct ib_wc *wc);
int mthca_soft_arm_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags);

/* soft_sq.c */
int mthca_soft_sq_create(struct mthca_qp *qp);
void mthca_soft_sq_reset(struct mthca_qp *qp);
void mthca_soft_sq_destroy(struct mthca_qp *qp);
bool mthca_qp_has_valid_mrs(const struct mthca_qp *qp);

/* mr.c */
int mthca_fastreg_start(struct mthca_dev *dev);
void mthca_fastreg_stop(struct mthca_dev *dev);
struct ib_mr *mthca_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type, u32 max_pages);
int mthca_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents, unsigned int *offset);
int mthca_dereg_any_mr(struct ib_mr *ibmr, struct ib_udata *udata);

#endif
