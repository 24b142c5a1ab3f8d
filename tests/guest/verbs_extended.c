// SPDX-License-Identifier: GPL-2.0-or-later
/* The verbs that only our provider has, and its errors. */

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/link.h"

#define LONG_BATCH 600
#define IMMEDIATE 0x12345678
#define FAILS(call, err) (errno = 0, (call) && errno == (err))

static struct end sender, receiver;

static uint64_t send_ops(enum ibv_qp_type type)
{
	uint64_t ops = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;

	if (type == IBV_QPT_RC)
		ops |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
		       IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
		       IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
	return ops;
}

static struct ibv_qp_init_attr_ex extended_attr(const struct end *end)
{
	return (struct ibv_qp_init_attr_ex){
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.cap = { end->options.depth, end->options.depth, 2, 1, 32 },
		.qp_type = end->options.type,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = end->pd,
		.send_ops_flags = send_ops(end->options.type),
	};
}

/* Returns the sender's QP. Both ends have extended CQs. */
static struct ibv_qp_ex *open_extended(struct link_options options)
{
	link_create(&sender, &receiver, options);
	for (struct end *end = &sender; end; end = end == &sender ? &receiver : NULL) {
		struct ibv_qp_init_attr_ex attr;

		end->cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(end->context,
							   &(struct ibv_cq_init_attr_ex){
			.cqe = end->options.cq_entries,
			.wc_flags = IBV_WC_STANDARD_FLAGS,
			.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
			.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED,
		}));
		attr = extended_attr(end);
		end->qp = ibv_create_qp_ex(end->context, &attr);
		CHECK(end->cq && end->qp);
	}
	move_to_rtr(&sender);
	move_to_rtr(&receiver);
	move_to_rts(&sender);
	move_to_rts(&receiver);
	ibv_qp_to_qp_ex(sender.qp)->wr_flags = IBV_SEND_SIGNALED;
	return ibv_qp_to_qp_ex(sender.qp);
}

static void set_span(struct ibv_qp_ex *qp, size_t offset, size_t length)
{
	ibv_wr_set_sge(qp, sender.mr->lkey, (uintptr_t)sender.buffer + offset, length);
}

static void builders_make_every_opcode(void)
{
	static const enum ibv_wc_opcode opcodes[] = {
		IBV_WC_SEND, IBV_WC_RDMA_WRITE, IBV_WC_RDMA_WRITE, IBV_WC_RDMA_READ,
		IBV_WC_FETCH_ADD, IBV_WC_COMP_SWAP,
	};
	struct ibv_qp_ex *qp = open_extended((struct link_options){});
	uint64_t remote = (uintptr_t)receiver.buffer, *counter = (void *)(receiver.buffer + 1024);
	struct ibv_sge sges[] = { span(&sender, 100, 30), span(&sender, 130, 70) };
	struct ibv_data_buf bufs[] = { { sender.buffer + 200, 5 }, { sender.buffer + 205, 15 } };
	uint32_t rkey = receiver.mr->rkey;
	struct ibv_wc wc;

	fill(sender.buffer, 220, 1);
	post_receive(&receiver, 1, 0, 100);
	post_receive(&receiver, 2, 0, 0);
	ibv_wr_start(qp);
	ibv_wr_send_imm(qp, IMMEDIATE);
	set_span(qp, 0, 100);
	ibv_wr_rdma_write(qp, rkey, remote + 100);
	ibv_wr_set_sge_list(qp, 2, sges);
	ibv_wr_rdma_write_imm(qp, rkey, remote + 200, IMMEDIATE + 1);
	ibv_wr_set_inline_data_list(qp, 2, bufs);
	ibv_wr_rdma_read(qp, rkey, remote);
	set_span(qp, 2048, 220);
	ibv_wr_atomic_fetch_add(qp, rkey, (uintptr_t)counter, 0x0707070707070707);
	set_span(qp, 1024, 8);
	qp->wr_flags |= IBV_SEND_FENCE;
	ibv_wr_atomic_cmp_swp(qp, rkey, (uintptr_t)counter, 0x0707070707070707, UINT64_MAX);
	set_span(qp, 1032, 8);
	CHECK_EQ(ibv_wr_complete(qp), 0);

	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++)
		CHECK_EQ(expect_completion(&sender, 0, IBV_WC_SUCCESS).opcode, opcodes[i]);
	CHECK_EQ(expect_completion(&receiver, 1, IBV_WC_SUCCESS).imm_data, IMMEDIATE);
	wc = expect_completion(&receiver, 2, IBV_WC_SUCCESS);
	CHECK(wc.opcode == IBV_WC_RECV_RDMA_WITH_IMM && wc.imm_data == IMMEDIATE + 1);
	CHECK(is_filled(sender.buffer + 2048, 220, 1));
	CHECK(*counter == UINT64_MAX && sender.buffer[1032] == 7);
}

static void extended_poll_reads_a_datagram(void)
{
	struct link_options options = { .type = IBV_QPT_UD, .grh = true };
	struct ibv_qp_ex *qp = open_extended(options);
	struct ibv_cq_ex *cq = (struct ibv_cq_ex *)receiver.cq;
	struct ibv_poll_cq_attr attr = {};

	CHECK_EQ(ibv_start_poll(cq, &attr), ENOENT);
	post_receive(&receiver, 7, 0, 100);
	ibv_wr_start(qp);
	ibv_wr_send_imm(qp, IMMEDIATE);
	ibv_wr_set_inline_data(qp, "datagram", 8);
	ibv_wr_set_ud_addr(qp, sender.ah, receiver.qp->qp_num, QKEY);
	CHECK_EQ(ibv_wr_complete(qp), 0);
	expect_completion(&sender, 0, IBV_WC_SUCCESS);

	while (ibv_start_poll(cq, &attr) == ENOENT)
		;
	CHECK(cq->wr_id == 7 && cq->status == IBV_WC_SUCCESS);
	CHECK_EQ(ibv_wc_read_opcode(cq), IBV_WC_RECV);
	CHECK_EQ(ibv_wc_read_wc_flags(cq), IBV_WC_GRH | IBV_WC_WITH_IMM);
	CHECK_EQ(ibv_wc_read_imm_data(cq), IMMEDIATE);
	CHECK_EQ(ibv_wc_read_byte_len(cq), GRH_BYTES + 8);
	CHECK_EQ(ibv_wc_read_qp_num(cq), receiver.qp->qp_num);
	CHECK_EQ(ibv_wc_read_src_qp(cq), sender.qp->qp_num);
	CHECK_EQ(ibv_wc_read_slid(cq), sender.lid);
	CHECK_EQ(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
	CHECK(!memcmp(receiver.buffer + GRH_BYTES, "datagram", 8));
}

static int write_batch(struct ibv_qp_ex *qp, uint64_t first, unsigned int count, bool abort)
{
	ibv_wr_start(qp);
	for (qp->wr_id = first; qp->wr_id < first + count; qp->wr_id++) {
		ibv_wr_rdma_write(qp, receiver.mr->rkey, (uintptr_t)receiver.buffer + qp->wr_id);
		ibv_wr_set_inline_data(qp, "x", 1);
	}
	if (!abort)
		return ibv_wr_complete(qp);
	ibv_wr_abort(qp);
	return 0;
}

/* More than one doorbell of a mem-free card can announce. */
static void batch_is_posted_whole_or_not_at_all(void)
{
	struct ibv_qp_ex *qp = open_extended((struct link_options){ .depth = LONG_BATCH });

	CHECK(FAILS(write_batch(qp, 2000, query(&sender).cap.max_send_wr + 1, false), ENOMEM));
	write_batch(qp, 2000, 5, true);
	CHECK_EQ(write_batch(qp, 0, 0, false), 0);
	expect_no_completion(&sender);

	for (int lap = 0; lap < 2; lap++) {
		CHECK_EQ(write_batch(qp, lap * LONG_BATCH, LONG_BATCH, false), 0);
		for (int i = 0; i < LONG_BATCH; i++)
			expect_completion(&sender, lap * LONG_BATCH + i, IBV_WC_SUCCESS);
	}
	CHECK_EQ(strlen((char *)receiver.buffer), 2 * LONG_BATCH);
	CHECK_EQ(receiver.buffer[2000], 0);
}

static void many_qps_share_a_cq(void)
{
	struct end senders[40], unused;

	link_open(&sender, &receiver, (struct link_options){ .cq_entries = 100 });
	for (size_t i = 0; i < ARRAY_SIZE(senders); i++) {
		link_clone(&senders[i], &unused, &sender);
		senders[i].peer = &receiver;
		post_send(&senders[i], IBV_WR_RDMA_WRITE, i, 0, 8);
		expect_completion(&senders[i], i, IBV_WC_SUCCESS);
		if (i % 3 == 2)
			CHECK_EQ(ibv_destroy_qp(senders[i - 1].qp), 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(senders); i += 3) {
		post_send(&senders[i], IBV_WR_RDMA_WRITE, i, 0, 8);
		expect_completion(&senders[i], i, IBV_WC_SUCCESS);
	}
}

static void region_is_registered_again(void)
{
	struct ibv_pd *other;
	struct request stale;

	link_open(&sender, &receiver, (struct link_options){});
	other = ibv_alloc_pd(receiver.context);
	CHECK(FAILS(ibv_rereg_mr(receiver.mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, (void *)4096,
				 64, 0), EFAULT));
	CHECK(FAILS(ibv_rereg_mr(receiver.mr, IBV_REREG_MR_CHANGE_PD, sender.pd, NULL, 0, 0),
		    EINVAL));
	exchange(&sender, 1, 64);

	CHECK_EQ(ibv_rereg_mr(receiver.mr, IBV_REREG_MR_CHANGE_PD, other, NULL, 0, 0), 0);
	CHECK_EQ(ibv_dealloc_pd(other), EBUSY);
	CHECK_EQ(ibv_rereg_mr(receiver.mr, IBV_REREG_MR_CHANGE_PD, receiver.pd, NULL, 0, 0), 0);
	CHECK_EQ(ibv_dealloc_pd(other), 0);

	receiver.buffer = calloc(1, 100);
	CHECK_EQ(ibv_rereg_mr(receiver.mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, receiver.buffer,
			      100, 0), 0);
	fill(sender.buffer, 100, 2);
	post_send(&sender, IBV_WR_RDMA_WRITE, 2, 0, 100);
	expect_completion(&sender, 2, IBV_WC_SUCCESS);
	CHECK(is_filled(receiver.buffer, 100, 2));

	prepare(&stale, &sender, IBV_WR_RDMA_WRITE, 4, 0, 100);
	CHECK_EQ(ibv_rereg_mr(receiver.mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
			      IBV_ACCESS_REMOTE_READ), 0);
	CHECK_EQ(receiver.mr->rkey, stale.wr.wr.rdma.rkey);
	post_send(&sender, IBV_WR_RDMA_READ, 3, 0, 100);
	expect_completion(&sender, 3, IBV_WC_SUCCESS);
	post(&sender, &stale);
	expect_completion(&sender, 4, IBV_WC_REM_ACCESS_ERR);
}

static void read_only_page_never_becomes_writable(void)
{
	void *page = mmap(NULL, 4096, PROT_READ, MAP_SHARED, open("/proc/self/exe", O_RDONLY), 0);
	struct ibv_mr *mr;

	link_create(&sender, &receiver, (struct link_options){});
	mr = ibv_reg_mr(sender.pd, page, 4096, IBV_ACCESS_REMOTE_READ);
	CHECK(mr);
	CHECK(FAILS(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
				 IBV_ACCESS_LOCAL_WRITE), EFAULT));
	CHECK_EQ(ibv_dereg_mr(mr), 0);
}

static int rings;

static void *alloc_ring(struct ibv_pd *pd, void *context, size_t size, size_t align, uint64_t type)
{
	CHECK(pd == sender.pd && context == &rings && type);
	rings++;
	return memset(aligned_alloc(align, size), 0xff, size);
}

static void free_ring(struct ibv_pd *pd, void *context, void *ring, uint64_t type)
{
	CHECK(pd == sender.pd && context == &rings && type);
	rings--;
	free(ring);
}

static void domains_outlive_their_users(void)
{
	struct ibv_parent_domain_init_attr attr = {
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
			     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.alloc = alloc_ring,
		.free = free_ring,
		.pd_context = &rings,
	};

	link_open(&sender, &receiver, (struct link_options){});
	attr.pd = sender.pd;
	attr.td = ibv_alloc_td(sender.context, &(struct ibv_td_init_attr){});
	sender.pd = ibv_alloc_parent_domain(sender.context, &attr);
	CHECK(attr.td && sender.pd);
	link_clone(&sender, &receiver, &sender);
	exchange(&sender, 1, 64);
	CHECK_EQ(rings, 1);

	CHECK(FAILS(ibv_dealloc_pd(sender.pd), EBUSY) && FAILS(ibv_dealloc_td(attr.td), EBUSY));
	CHECK(!ibv_destroy_qp(sender.qp) && !ibv_dealloc_pd(sender.pd) && !ibv_dealloc_td(attr.td));
	CHECK_EQ(rings, 0);
}

static void failures_set_errno(void)
{
	struct ibv_srq_init_attr srq = { .attr = { 1 << 20, 1, 0 } };
	struct ibv_cq_init_attr_ex cq = { .cqe = 1, .wc_flags = IBV_WC_EX_WITH_CVLAN };
	struct ibv_recv_wr receive = {}, *bad_receive;
	struct ibv_qp_init_attr_ex qp;
	struct ibv_send_wr *bad;
	struct request request;

	link_create(&sender, &receiver, (struct link_options){ .depth = 1 });
	CHECK(FAILS(!ibv_create_cq(sender.context, 1 << 20, NULL, NULL, 0), EINVAL));
	CHECK(FAILS(!ibv_create_cq_ex(sender.context, &cq), EOPNOTSUPP));
	CHECK(FAILS(ibv_resize_cq(sender.cq, -1), EINVAL));
	CHECK(FAILS(!ibv_create_srq(sender.pd, &srq), EINVAL));
	CHECK(FAILS(!ibv_create_ah(sender.pd, &(struct ibv_ah_attr){}), EINVAL));
	qp = extended_attr(&sender);
	qp.send_ops_flags |= IBV_QP_EX_WITH_LOCAL_INV;
	CHECK(FAILS(!ibv_create_qp_ex(sender.context, &qp), EOPNOTSUPP));
	qp = extended_attr(&sender);
	qp.recv_cq = receiver.cq;
	CHECK(FAILS(!ibv_create_qp_ex(sender.context, &qp), EINVAL));

	prepare(&request, &sender, IBV_WR_SEND, 1, 0, 8);
	CHECK(FAILS(ibv_post_recv(sender.qp, &receive, &bad_receive), EINVAL));
	move_to_rtr(&sender);
	CHECK(FAILS(ibv_post_send(sender.qp, &request.wr, &bad), EINVAL));
	post_receive(&sender, 1, 0, 8);
	CHECK(FAILS(ibv_post_recv(sender.qp, &receive, &bad_receive), ENOMEM));
}

static void fast_registration_is_not_shown(void)
{
	struct ibv_device_attr_ex extended;
	struct ibv_device_attr attr;

	link_create(&sender, &receiver, (struct link_options){});
	CHECK(!ibv_query_device(sender.context, &attr) &&
	      !ibv_query_device_ex(sender.context, NULL, &extended));
	CHECK(!((attr.device_cap_flags | extended.orig_attr.device_cap_flags |
		 extended.device_cap_flags_ex) & IBV_DEVICE_MEM_MGT_EXTENSIONS));
}

static const struct test_case cases[] = {
	CASE(builders_make_every_opcode),
	CASE(extended_poll_reads_a_datagram),
	CASE(batch_is_posted_whole_or_not_at_all),
	CASE(many_qps_share_a_cq),
	CASE(region_is_registered_again),
	CASE(read_only_page_never_becomes_writable),
	CASE(domains_outlive_their_users),
	CASE(failures_set_errno),
	CASE(fast_registration_is_not_shown),
};

int main(int argc, char **argv)
{
	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
