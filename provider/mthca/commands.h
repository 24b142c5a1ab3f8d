/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The kernel's commands, each with the driver's part after the generic one. */

#ifndef MTHCA_COMMANDS_H
#define MTHCA_COMMANDS_H

#include <infiniband/kern-abi.h>
#include <kernel-abi/mthca-abi.h>
#include <rdma/mthca-abi.h>

DECLARE_DRV_CMD(mthca_pd_cmd, IB_USER_VERBS_CMD_ALLOC_PD, empty, mthca_alloc_pd_resp);
DECLARE_DRV_CMD(mthca_mr_cmd, IB_USER_VERBS_CMD_REG_MR, mthca_reg_mr, empty);
DECLARE_DRV_CMD(mthca_cq_cmd, IB_USER_VERBS_CMD_CREATE_CQ, mthca_create_cq, mthca_create_cq_resp);
DECLARE_DRV_CMD(mthca_resize_cmd, IB_USER_VERBS_CMD_RESIZE_CQ, mthca_resize_cq, empty);
DECLARE_DRV_CMD(mthca_srq_cmd, IB_USER_VERBS_CMD_CREATE_SRQ, mthca_create_srq,
		mthca_create_srq_resp);
DECLARE_DRV_CMD(mthca_qp_cmd, IB_USER_VERBS_CMD_CREATE_QP, mthca_create_qp, empty);

#endif
