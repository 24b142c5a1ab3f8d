/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Creating, changing and destroying the verbs objects. */

#ifndef MTHCA_VERBS_H
#define MTHCA_VERBS_H

#include "datapath/queues.h"
#include "uapi/mthca_restore.h"

/* user_restore.c */
extern const struct uapi_definition mthca_uapi[];

/* user_import.c */
extern const struct uapi_definition mthca_import_uapi[];

/* missed.c */
void mthca_raise_missed(struct mthca_eq *eq);

/* lost.c */
void mthca_fail_qp(struct mthca_dev *dev, struct mthca_qp *qp, const char *cause);
void mthca_fail_objects(struct mthca_dev *dev);
void mthca_wake_processes(struct mthca_dev *dev);
void mthca_cq_error_work(struct work_struct *work);

/* qp_modify.c */
int mthca_qp_restore(struct mthca_qp *qp);
bool mthca_user_qp_restore(struct mthca_qp *qp);
int mthca_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		    struct ib_udata *udata);
int mthca_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_qp_init_attr *init);

/* qp_context.c */
int mthca_qpc_encode(struct mthca_dev *dev, struct mthca_qp *qp, enum ib_qp_state to,
		     const struct ib_qp_attr *attr, int mask, struct mthca_qpc *qpc);
void mthca_qpc_decode(const struct mthca_dev *dev, const struct mthca_qp *qp,
		      const struct mthca_qpc *qpc, struct ib_qp_attr *attr);

/* srq.c */
int mthca_srq_restore(struct mthca_srq *srq);
bool mthca_user_srq_restore(struct mthca_srq *srq);
int mthca_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init, struct ib_udata *udata);
int mthca_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
		     enum ib_srq_attr_mask mask, struct ib_udata *udata);
int mthca_srq_get_limit(struct mthca_dev *dev, struct mthca_srq *srq);
int mthca_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr);
int mthca_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata);
bool mthca_srq_event(struct mthca_dev *dev, u32 srqn, enum ib_event_type type);

/* ah.c */
int mthca_avs_start(struct mthca_dev *dev);
int mthca_avs_restore(struct mthca_dev *dev);
void mthca_avs_stop(struct mthca_dev *dev);
int mthca_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init, struct ib_udata *udata);
int mthca_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr);
int mthca_destroy_ah(struct ib_ah *ibah, u32 flags);

/* mcast.c */
int mthca_mcast_start(struct mthca_dev *dev);
int mthca_mcast_restore(struct mthca_dev *dev);
void mthca_mcast_stop(struct mthca_dev *dev);
int mthca_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);
int mthca_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);

/* fast_mr.c */
struct ib_mr *mthca_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type, u32 max_pages);
int mthca_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents, unsigned int *offset);
int mthca_dereg_any_mr(struct ib_mr *ibmr, struct ib_udata *udata);

/* pd.c */
int mthca_pds_start(struct mthca_dev *dev);
void mthca_pds_stop(struct mthca_dev *dev);
int mthca_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
int mthca_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);

/* ucontext.c */
int mthca_alloc_ucontext(struct ib_ucontext *ibucontext, struct ib_udata *udata);
int mthca_query_ucontext(struct ib_ucontext *ibucontext, struct uverbs_attr_bundle *attrs);
void mthca_dealloc_ucontext(struct ib_ucontext *ibucontext);
void mthca_disassociate_ucontext(struct ib_ucontext *ibucontext);

/* mthca_qp.c */
int mthca_qps_start(struct mthca_dev *dev);
void mthca_qps_stop(struct mthca_dev *dev);
int mthca_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata);
int mthca_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata);
int mthca_qp_install(struct mthca_qp *qp);
bool mthca_qp_hw2sw(struct mthca_qp *qp);
void mthca_qp_stamp_queues(struct mthca_qp *qp, struct mthca_stamp stamp);
void mthca_qp_caps(const struct mthca_qp *qp, struct ib_qp_cap *cap);
void mthca_qp_purge(struct mthca_qp *qp);
void mthca_qp_release_peer(struct mthca_qp *qp);
bool mthca_qp_event(struct mthca_dev *dev, u32 qpn, enum ib_event_type type);
void mthca_qp_flush(struct mthca_qp *qp, bool fatal);

static inline bool mthca_stops_qp(enum ib_qp_state to)
{
	return to == IB_QPS_RESET || to == IB_QPS_ERR;
}

static inline bool mthca_qp_has_cq_error(const struct mthca_qp *qp)
{
	return READ_ONCE(to_mthca_cq(qp->ibqp.send_cq)->error) ||
	       READ_ONCE(to_mthca_cq(qp->ibqp.recv_cq)->error);
}

/* mthca_cq.c */
int mthca_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		    struct uverbs_attr_bundle *attrs);
int mthca_resize_cq(struct ib_cq *ibcq, unsigned int entries, struct ib_udata *udata);
int mthca_modify_cq(struct ib_cq *ibcq, u16 count, u16 period_us);
int mthca_pre_destroy_cq(struct ib_cq *ibcq);
int mthca_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata);
int mthca_cq_restore(struct mthca_cq *cq);
bool mthca_user_cq_restore(struct mthca_cq *cq, u32 *events);
void mthca_user_cq_wake(struct mthca_cq *cq);
int mthca_cq_attach(struct mthca_cq *cq, struct mthca_qp *qp);
void mthca_cq_detach(struct mthca_cq *cq, struct mthca_qp *qp);
bool mthca_cq_error(struct mthca_dev *dev, u32 cqn, bool overrun);
void mthca_cqs_raise_missed(struct mthca_eq *eq);

#endif
