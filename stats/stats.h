/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What operators read through the rdma tool and sysfs. */

#ifndef MTHCA_STATS_H
#define MTHCA_STATS_H

#include "mthca_dev.h"

/* hw_counters.c */
struct rdma_hw_stats *mthca_alloc_device_stats(struct ib_device *ibdev);
struct rdma_hw_stats *mthca_alloc_port_stats(struct ib_device *ibdev, u32 port);
int mthca_get_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port, int index);
void mthca_name_counters(struct mthca_dev *dev);
int mthca_diag_start(struct mthca_dev *dev);
int mthca_diag_restart(struct mthca_dev *dev);
bool mthca_diag_pause(struct mthca_dev *dev);
void mthca_diag_resume(struct mthca_dev *dev);
void mthca_diag_stop(struct mthca_dev *dev);

/* restrack.c */
int mthca_fill_qp(struct sk_buff *msg, struct ib_qp *ibqp);
int mthca_fill_cq(struct sk_buff *msg, struct ib_cq *ibcq);
int mthca_fill_srq(struct sk_buff *msg, struct ib_srq *ibsrq);
int mthca_fill_mr(struct sk_buff *msg, struct ib_mr *ibmr);

#endif
