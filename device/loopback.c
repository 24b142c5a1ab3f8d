// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A QP that is connected to itself, for the self-tests and for device/witness.c. The RDMA core
 * does not know of it, so it can exist before the device is registered. It grants no remote
 * access.
 */

#include <linux/iopoll.h>

#include "base/base.h"
#include "device/loopback.h"
#include "port/port.h"
#include "verbs/verbs.h"

#define MTHCA_INTERRUPT_TIMEOUT		HZ
/* A send has to take its turn with all the card's other work. */
#define MTHCA_SEND_TIMEOUT_US		(3 * USEC_PER_SEC)
#define MTHCA_LOOPBACK_POLL_US		100
#define MTHCA_ACK_TIMEOUT_67_MS		14
#define MTHCA_PKEY_FULL_MEMBER		BIT(15)

static void mthca_loopback_notified(struct ib_cq *ibcq, void *context)
{
	complete(context);
}

/**
 * mthca_loopback_create() - create a QP, with its own CQ and PD, for a test
 * @dev: the device
 * @vector: the CQ's completion vector
 *
 * Return: the QP in RESET, or an ERR_PTR().
 */
struct mthca_loopback *mthca_loopback_create(struct mthca_dev *dev, unsigned int vector)
{
	struct ib_cq_init_attr cq_attr = { .cqe = 2, .comp_vector = vector };
	struct ib_qp_init_attr qp_attr = {
		.qp_type = IB_QPT_RC,
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
	};
	struct mthca_loopback *loop = kzalloc_obj(*loop);
	int err;

	if (!loop)
		return ERR_PTR(-ENOMEM);
	init_completion(&loop->notified);

	loop->pd.ibpd.device = &dev->ibdev;
	err = mthca_alloc_pd(&loop->pd.ibpd, NULL);
	if (err)
		goto free_loop;

	loop->cq.ibcq.device = &dev->ibdev;
	loop->cq.ibcq.comp_handler = mthca_loopback_notified;
	loop->cq.ibcq.cq_context = &loop->notified;
	err = mthca_create_cq(&loop->cq.ibcq, &cq_attr, NULL);
	if (err)
		goto dealloc_pd;

	loop->qp.ibqp.device = &dev->ibdev;
	loop->qp.ibqp.qp_type = qp_attr.qp_type;
	loop->qp.ibqp.pd = &loop->pd.ibpd;
	loop->qp.ibqp.send_cq = &loop->cq.ibcq;
	loop->qp.ibqp.recv_cq = &loop->cq.ibcq;
	err = mthca_create_qp(&loop->qp.ibqp, &qp_attr, NULL);
	if (err)
		goto destroy_cq;
	return loop;

destroy_cq:
	mthca_destroy_cq(&loop->cq.ibcq, NULL);
dealloc_pd:
	mthca_dealloc_pd(&loop->pd.ibpd, NULL);
free_loop:
	kfree(loop);
	return ERR_PTR(err);
}

void mthca_loopback_destroy(struct mthca_loopback *loop)
{
	mthca_destroy_qp(&loop->qp.ibqp, NULL);
	mthca_destroy_cq(&loop->cq.ibcq, NULL);
	mthca_dealloc_pd(&loop->pd.ibpd, NULL);
	kfree(loop);
}

static int mthca_loopback_to_init(struct mthca_loopback *loop, u32 port, u16 pkey_index)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.port_num = port,
		.pkey_index = pkey_index,
	};

	return mthca_modify_qp(&loop->qp.ibqp, &attr, IB_QP_STATE | IB_QP_PORT |
			       IB_QP_PKEY_INDEX | IB_QP_ACCESS_FLAGS, NULL);
}

static int mthca_loopback_post_recv(struct mthca_loopback *loop, struct ib_sge *buffer)
{
	struct ib_recv_wr wr = { .sg_list = buffer, .num_sge = !!buffer };

	return ib_post_recv(&loop->qp.ibqp, &wr, NULL);
}

/**
 * mthca_loopback_interrupt() - provoke a completion event, and wait for it
 * @loop: the loopback QP
 *
 * It flushes a receive, which needs no link.
 *
 * Return: 0, -ETIMEDOUT if the interrupt does not come, or another negative errno.
 */
int mthca_loopback_interrupt(struct mthca_loopback *loop)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	int err;

	err = mthca_loopback_to_init(loop, 1, 0);
	if (err)
		return err;
	err = mthca_loopback_post_recv(loop, NULL);
	if (err)
		return err;

	ib_req_notify_cq(&loop->cq.ibcq, IB_CQ_NEXT_COMP);
	err = mthca_modify_qp(&loop->qp.ibqp, &attr, IB_QP_STATE, NULL);
	if (err)
		return err;

	if (!wait_for_completion_timeout(&loop->notified, MTHCA_INTERRUPT_TIMEOUT))
		return -ETIMEDOUT;

	/* Software raises the event for a card that has died, and that proves nothing. */
	return mthca_is_offline(to_mthca(loop->cq.ibcq.device)) ? -EIO : 0;
}

/* A limited member of a partition cannot talk to itself. */
static int mthca_find_full_pkey(struct ib_device *ibdev, u32 port)
{
	for (int index = 0; index < to_mthca(ibdev)->limits.pkeys; index++) {
		u16 pkey;
		int err = mthca_query_pkey(ibdev, port, index, &pkey);

		if (err)
			return err;
		if (pkey > MTHCA_PKEY_FULL_MEMBER)
			return index;
	}
	return -ENOKEY;
}

/**
 * mthca_loopback_connect() - take the QP to RTS, connected to itself
 * @loop: the loopback QP
 * @port: an active one
 * @lid: that port's
 *
 * Return: 0 or a negative errno.
 */
int mthca_loopback_connect(struct mthca_loopback *loop, u32 port, u16 lid)
{
	struct ib_qp *ibqp = &loop->qp.ibqp;
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_RTR,
		.ah_attr = { .type = RDMA_AH_ATTR_TYPE_IB, .port_num = port, .ib.dlid = lid },
		.path_mtu = IB_MTU_256,
		.dest_qp_num = ibqp->qp_num,
		.timeout = MTHCA_ACK_TIMEOUT_67_MS,
		.retry_cnt = 1,
	};
	int pkey_index = mthca_find_full_pkey(ibqp->device, port);
	int err;

	if (pkey_index < 0)
		return pkey_index;
	err = mthca_loopback_to_init(loop, port, pkey_index);
	if (err)
		return err;

	err = mthca_modify_qp(ibqp, &attr, IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU |
			      IB_QP_DEST_QPN | IB_QP_RQ_PSN | IB_QP_MAX_DEST_RD_ATOMIC |
			      IB_QP_MIN_RNR_TIMER, NULL);
	if (err)
		return err;

	attr.qp_state = IB_QPS_RTS;
	return mthca_modify_qp(ibqp, &attr, IB_QP_STATE | IB_QP_TIMEOUT | IB_QP_RETRY_CNT |
			       IB_QP_RNR_RETRY | IB_QP_SQ_PSN | IB_QP_MAX_QP_RD_ATOMIC, NULL);
}

static int mthca_loopback_wait(struct mthca_loopback *loop)
{
	struct mthca_dev *dev = to_mthca(loop->cq.ibcq.device);
	struct ib_wc wc;
	int polled;

	read_poll_timeout(ib_poll_cq, polled, polled || mthca_is_dead(dev), MTHCA_LOOPBACK_POLL_US,
			  MTHCA_SEND_TIMEOUT_US, false, &loop->cq.ibcq, 1, &wc);
	if (!polled)
		return -ETIMEDOUT;
	if (wc.status == IB_WC_LOC_PROT_ERR || wc.status == IB_WC_REM_OP_ERR)
		return -EACCES;
	return wc.status == IB_WC_SUCCESS ? 0 : -EIO;
}

/**
 * mthca_loopback_send() - send one message, and wait for both of its completions
 * @loop: the loopback QP
 * @from: what to send, or NULL for no bytes
 * @to: where to receive it, or NULL
 *
 * Return: 0, -ETIMEDOUT if a completion does not come, -EACCES if the card refuses a key, or
 * another negative errno.
 */
int mthca_loopback_send(struct mthca_loopback *loop, struct ib_sge *from, struct ib_sge *to)
{
	struct ib_send_wr wr = { .opcode = IB_WR_SEND, .sg_list = from, .num_sge = !!from };
	int err;

	err = mthca_loopback_post_recv(loop, to);
	if (err)
		return err;
	err = ib_post_send(&loop->qp.ibqp, &wr, NULL);
	if (err)
		return err;

	err = mthca_loopback_wait(loop);
	if (err)
		return err;
	return mthca_loopback_wait(loop);
}
