// SPDX-License-Identifier: GPL-2.0-or-later
/* Creating and destroying queues: for other steps to use, and to measure just that. */

#include "bench.h"

#define BENCH_MAX_LINKS		SZ_8K
#define BENCH_CYCLE_DEPTH	64

static int bench_connect(struct bench *bench, struct ib_qp *qp)
{
	bool rc = qp->qp_type == IB_QPT_RC;
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.port_num = 1,
		.qkey = BENCH_QKEY,
		.qp_access_flags = IB_ACCESS_REMOTE_WRITE,
		.ah_attr = bench->path,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.timeout = 18,
		.retry_cnt = 7,
	};
	int err;

	err = ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT |
			   (rc ? IB_QP_ACCESS_FLAGS : IB_QP_QKEY));
	if (err)
		return err;

	attr.qp_state = IB_QPS_RTR;
	err = ib_modify_qp(qp, &attr, IB_QP_STATE |
			   (rc ? IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
				 IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER : 0));
	if (err)
		return err;

	attr.qp_state = IB_QPS_RTS;
	return ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_SQ_PSN |
			    (rc ? IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
				  IB_QP_MAX_QP_RD_ATOMIC : 0));
}

static int bench_create_qp(struct bench *bench, struct bench_link *link, u32 depth)
{
	struct ib_qp_init_attr init = {
		.qp_type = bench->service == BENCH_UD ? IB_QPT_UD : IB_QPT_RC,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.send_cq = link->send_cq,
		.recv_cq = link->recv_cq,
		.srq = bench->srq,
		.cap = {
			.max_send_wr = depth,
			.max_recv_wr = bench->srq ? 0 : depth,
			.max_send_sge = 1,
			.max_recv_sge = 1,
		},
	};
	struct ib_qp *qp = ib_create_qp(bench->pd, &init);

	if (IS_ERR(qp))
		return PTR_ERR(qp);
	link->qp = qp;
	return bench_connect(bench, qp);
}

static int bench_create_cq(struct bench_link *link, u32 vector, u32 depth, struct ib_cq **result)
{
	struct ib_device *device = link->bench->device;
	struct ib_cq_init_attr attr = {
		.cqe = depth,
		.comp_vector = vector % device->num_comp_vectors,
	};
	struct ib_cq *cq = ib_create_cq(device, bench_on_completion, NULL, link, &attr);

	if (IS_ERR(cq))
		return PTR_ERR(cq);
	*result = cq;
	return 0;
}

static int bench_create_buffer(struct bench *bench)
{
	dma_addr_t dma;

	bench->buffer = dma_alloc_coherent(bench->device->dma_device, PAGE_SIZE, &dma, GFP_KERNEL);
	if (!bench->buffer)
		return -ENOMEM;
	bench->source = (struct ib_sge){ dma, BENCH_PAYLOAD, bench->pd->local_dma_lkey };
	bench->sink = (struct ib_sge){ dma + PAGE_SIZE / 2, SZ_256, bench->pd->local_dma_lkey };
	return 0;
}

static int bench_create_path(struct bench *bench)
{
	struct ib_port_attr port;
	struct ib_ah *ah;
	int err;

	err = ib_query_port(bench->device, 1, &port);
	if (err || port.state != IB_PORT_ACTIVE)
		return err ?: -ENETDOWN;

	bench->path = (struct rdma_ah_attr){ .type = RDMA_AH_ATTR_TYPE_IB, .port_num = 1 };
	rdma_ah_set_dlid(&bench->path, port.lid);
	ah = rdma_create_ah(bench->pd, &bench->path, RDMA_CREATE_AH_SLEEPABLE);
	if (IS_ERR(ah))
		return PTR_ERR(ah);
	bench->ah = ah;
	return 0;
}

static int bench_create_srq(struct bench *bench)
{
	struct ib_srq_init_attr init = { .attr = { .max_wr = BENCH_DEPTH, .max_sge = 1 } };
	struct ib_srq *srq = ib_create_srq(bench->pd, &init);

	if (IS_ERR(srq))
		return PTR_ERR(srq);
	bench->srq = srq;
	return 0;
}

static int bench_open(struct bench *bench, unsigned int links, bool share_cqs)
{
	struct ib_pd *pd;
	int err;

	if (bench->pd || !links || links > BENCH_MAX_LINKS)
		return -EINVAL;

	pd = ib_alloc_pd(bench->device, 0);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	bench->pd = pd;

	bench->link = kcalloc(links, sizeof(*bench->link), GFP_KERNEL);
	err = bench->link ? bench_create_buffer(bench) ?: bench_create_path(bench) : -ENOMEM;
	if (!err && bench->service == BENCH_SRQ)
		err = bench_create_srq(bench);

	while (!err && bench->links < links) {
		unsigned int i = bench->links++;
		struct bench_link *link = &bench->link[i];

		link->bench = bench;
		link->send_cq = share_cqs ? bench->link[0].send_cq : NULL;
		link->recv_cq = bench->link[0].recv_cq;
		if (!link->send_cq)
			err = bench_create_cq(link, i, BENCH_DEPTH, &link->send_cq);
		if (!err && !link->recv_cq)
			err = bench_create_cq(link, i, BENCH_DEPTH, &link->recv_cq);
		err = err ?: bench_create_qp(bench, link, BENCH_DEPTH);
	}
	if (err)
		bench_close(bench, 0);
	return err;
}

/* QPs that all complete on one pair of CQs. */
int bench_open_shared(struct bench *bench, unsigned int links)
{
	return bench_open(bench, links, true);
}

/* QPs with a send CQ each, dealt out over the completion vectors. */
int bench_open_separate(struct bench *bench, unsigned int links)
{
	return bench_open(bench, links, false);
}

int bench_close(struct bench *bench, unsigned int unused)
{
	while (bench->links) {
		unsigned int i = --bench->links;
		struct bench_link *link = &bench->link[i];

		if (link->qp)
			ib_destroy_qp(link->qp);
		if (link->send_cq && (!i || link->send_cq != bench->link[0].send_cq))
			ib_destroy_cq(link->send_cq);
		if (link->recv_cq && !i)
			ib_destroy_cq(link->recv_cq);
	}
	kfree(bench->link);
	if (bench->srq)
		ib_destroy_srq(bench->srq);
	if (bench->ah)
		rdma_destroy_ah(bench->ah, RDMA_DESTROY_AH_SLEEPABLE);
	if (bench->buffer)
		dma_free_coherent(bench->device->dma_device, PAGE_SIZE, bench->buffer,
				  bench->source.addr);
	if (bench->pd)
		ib_dealloc_pd(bench->pd);

	*bench = (struct bench){ .device = bench->device };
	return 0;
}

int bench_cycle_qps(struct bench *bench, unsigned int count)
{
	struct bench_link link = bench->link[0];
	u64 start = bench_busy_ns();
	int err = 0;

	for (; !err && bench->operations < count; bench->operations++) {
		link.qp = NULL;
		err = bench_create_qp(bench, &link, BENCH_CYCLE_DEPTH);
		if (link.qp)
			ib_destroy_qp(link.qp);
	}
	bench->instructions = bench_busy_ns() - start;
	return err;
}

/* A verb that is one firmware command and next to nothing else. */
int bench_query_qp(struct bench *bench, unsigned int count)
{
	u64 start = bench_busy_ns();
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;
	int err = 0;

	for (; !err && bench->operations < count; bench->operations++)
		err = ib_query_qp(bench->link[0].qp, &attr, IB_QP_STATE, &init);
	bench->instructions = bench_busy_ns() - start;
	return err;
}

int bench_cycle_cqs(struct bench *bench, unsigned int count)
{
	u64 start = bench_busy_ns();
	struct ib_cq *cq;

	for (; bench->operations < count; bench->operations++) {
		int err = bench_create_cq(bench->link, 0, 2 * BENCH_CYCLE_DEPTH - 1, &cq);

		if (err)
			return err;
		ib_destroy_cq(cq);
	}
	bench->instructions = bench_busy_ns() - start;
	return 0;
}
