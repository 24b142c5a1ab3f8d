// SPDX-License-Identifier: GPL-2.0-or-later
/* Completion queues, shared receive queues and their events. */

#include <errno.h>
#include <pthread.h>

#include "lib/link.h"

static struct end sender, receiver;

static void expect_notification(const struct end *end)
{
	struct ibv_cq *cq;
	void *context;

	CHECK(becomes_readable(end->channel->fd, true));
	CHECK_EQ(ibv_get_cq_event(end->channel, &cq, &context), 0);
	CHECK(cq == end->cq);
	ibv_ack_cq_events(cq, 1);
}

static void one_event_per_arming(void)
{
	link_open(&sender, &receiver, (struct link_options){});
	/* Enough rounds to wrap a mem-free card's two-bit sequence number. */
	for (size_t i = 0; i < 6; i++) {
		CHECK_EQ(ibv_req_notify_cq(receiver.cq, 0), 0);
		exchange(&sender, i, 10);
		expect_notification(&receiver);
	}
	exchange(&sender, 0, 10);
	CHECK(!becomes_readable(receiver.channel->fd, false));
}

static void solicited_events(void)
{
	struct request request;

	link_open(&sender, &receiver, (struct link_options){});
	CHECK_EQ(ibv_req_notify_cq(receiver.cq, 1), 0);
	exchange(&sender, 1, 10);
	CHECK(!becomes_readable(receiver.channel->fd, false));
	post_receive(&receiver, 2, 0, 10);
	prepare(&request, &sender, IBV_WR_SEND, 2, 0, 10);
	request.wr.send_flags |= IBV_SEND_SOLICITED;
	post(&sender, &request);
	expect_notification(&receiver);
	expect_completion(&receiver, 2, IBV_WC_SUCCESS);
}

/* Leave completions first to first + count - 1 in the receiver's CQ. */
static void deliver(size_t first, size_t count)
{
	for (size_t id = first; id < first + count; id++) {
		post_receive(&receiver, id, 0, 8);
		post_send(&sender, IBV_WR_SEND, id, 0, 8);
		expect_completion(&sender, id, IBV_WC_SUCCESS);
	}
}

static void collect(size_t first, size_t count)
{
	for (size_t id = first; id < first + count; id++)
		expect_completion(&receiver, id, IBV_WC_SUCCESS);
}

/* At exit the kernel would free a resized CQ's ring before the CQ. */
static void destroy_queues(const struct end *end)
{
	CHECK_EQ(ibv_destroy_qp(end->qp), 0);
	CHECK_EQ(ibv_destroy_cq(end->cq), 0);
}

static void resize_keeps_completions(void)
{
	link_open(&sender, &receiver, (struct link_options){ .depth = 32, .cq_entries = 7 });
	deliver(0, 6);
	collect(0, 6);
	deliver(6, 5);
	CHECK_EQ(ibv_resize_cq(receiver.cq, 20), 0);
	CHECK_EQ(receiver.cq->cqe, 31);
	deliver(11, 15);
	CHECK_EQ(ibv_resize_cq(receiver.cq, 7), ENOMEM);
	collect(6, 17);
	CHECK_EQ(ibv_resize_cq(receiver.cq, 7), 0);
	CHECK_EQ(receiver.cq->cqe, 7);
	deliver(26, 4);
	collect(23, 7);
	expect_no_completion(&receiver);
	destroy_queues(&receiver);
}

static void *keep_sending(void *count)
{
	for (size_t id = 0; id < *(size_t *)count; id++) {
		post_send(&sender, IBV_WR_SEND, id, 0, 8);
		expect_completion(&sender, id, IBV_WC_SUCCESS);
	}
	return NULL;
}

static void resize_under_traffic(void)
{
	const size_t window = 16;
	size_t count = 240;
	pthread_t thread;

	link_open(&sender, &receiver, (struct link_options){ .depth = window });
	for (size_t id = 0; id < window; id++)
		post_receive(&receiver, id, 0, 8);
	CHECK_EQ(pthread_create(&thread, NULL, keep_sending, &count), 0);
	for (size_t id = 0; id < count; id++) {
		if (id % 10 == 0)
			CHECK_EQ(ibv_resize_cq(receiver.cq, 31 << (id / 10 % 3)), 0);
		expect_completion(&receiver, id, IBV_WC_SUCCESS);
		post_receive(&receiver, id + window, 0, 8);
	}
	CHECK_EQ(pthread_join(thread, NULL), 0);
	destroy_queues(&receiver);
}

static void destroying_a_qp_purges_only_its_completions(void)
{
	struct end other_sender, other_receiver;

	link_open(&sender, &receiver, (struct link_options){});
	link_clone(&other_sender, &other_receiver, &sender);
	for (size_t id = 0; id < 5; id++) {
		deliver(id, 1);
		post_receive(&other_receiver, 100, 0, 8);
		post_send(&other_sender, IBV_WR_SEND, 100, 0, 8);
		expect_completion(&other_sender, 100, IBV_WC_SUCCESS);
	}
	CHECK_EQ(ibv_destroy_qp(other_receiver.qp), 0);
	collect(0, 5);
	expect_no_completion(&receiver);
}

static void srq_serves_two_qps(void)
{
	struct end other_sender, other_receiver;

	link_open(&sender, &receiver, (struct link_options){ .srq = true, .depth = 4 });
	link_clone(&other_sender, &other_receiver, &sender);
	for (size_t id = 0; id < 20; id++)
		exchange(id % 3 ? &sender : &other_sender, id, 2000);
}

static void srq_on_ud(void)
{
	link_open(&sender, &receiver, (struct link_options){ .type = IBV_QPT_UD, .srq = true });
	exchange(&sender, 1, 500);
}

static void srq_limit(void)
{
	struct ibv_srq_attr attr = { .srq_limit = 3 };

	link_open(&sender, &receiver, (struct link_options){ .srq = true });
	for (size_t id = 0; id < 5; id++)
		post_receive(&receiver, id, 0, 8);
	CHECK_EQ(ibv_modify_srq(receiver.srq, &attr, IBV_SRQ_LIMIT), 0);
	CHECK_EQ(ibv_query_srq(receiver.srq, &attr), 0);
	CHECK_EQ(attr.srq_limit, 3);
	CHECK(attr.max_wr >= 16 && attr.max_sge >= 1);
	for (size_t id = 0; id < 3; id++) {
		CHECK(!becomes_readable(receiver.context->async_fd, false));
		post_send(&sender, IBV_WR_SEND, id, 0, 8);
		collect(id, 1);
	}
	CHECK(expect_event(&receiver, IBV_EVENT_SRQ_LIMIT_REACHED).element.srq == receiver.srq);
	CHECK_EQ(ibv_query_srq(receiver.srq, &attr), 0);
	CHECK_EQ(attr.srq_limit, 0);

	attr.srq_limit = attr.max_wr + 2;
	CHECK_EQ(ibv_modify_srq(receiver.srq, &attr, IBV_SRQ_LIMIT), EINVAL);
	CHECK_EQ(ibv_modify_srq(receiver.srq, &attr, IBV_SRQ_MAX_WR), EINVAL);
}

static void srq_last_wqe(void)
{
	struct end other_sender, other_receiver;

	link_open(&sender, &receiver, (struct link_options){ .srq = true });
	link_clone(&other_sender, &other_receiver, &sender);
	post_receive(&receiver, 1, 0, 8);
	move_to(&receiver, IBV_QPS_ERR);
	CHECK(expect_event(&receiver, IBV_EVENT_QP_LAST_WQE_REACHED).element.qp == receiver.qp);
	/* What waits in the SRQ is not flushed, and serves the other QP. */
	post_send(&other_sender, IBV_WR_SEND, 2, 0, 8);
	expect_completion(&other_receiver, 1, IBV_WC_SUCCESS);
}

static void sizes_beyond_the_limits(void)
{
	struct ibv_srq_init_attr srq = { .attr.max_sge = 1 };
	struct ibv_qp_init_attr qp = { .qp_type = IBV_QPT_RC };
	struct ibv_device_attr limits;

	link_create(&sender, &receiver, (struct link_options){});
	CHECK_EQ(ibv_query_device(sender.context, &limits), 0);
	CHECK(!ibv_create_cq(sender.context, limits.max_cqe + 1, NULL, NULL, 0));
	srq.attr.max_wr = limits.max_srq_wr + 1;
	CHECK(!ibv_create_srq(sender.pd, &srq));
	qp.send_cq = sender.cq;
	qp.recv_cq = sender.cq;
	qp.cap = (struct ibv_qp_cap){ limits.max_qp_wr + 1, 1, 1, 1, 0 };
	CHECK(!ibv_create_qp(sender.pd, &qp));
	qp.cap = (struct ibv_qp_cap){ 1, 1, 1, limits.max_sge + 1, 0 };
	CHECK(!ibv_create_qp(sender.pd, &qp));
}

static const struct test_case cases[] = {
	CASE(one_event_per_arming),
	CASE(solicited_events),
	CASE(resize_keeps_completions),
	CASE(resize_under_traffic),
	CASE(destroying_a_qp_purges_only_its_completions),
	CASE(srq_serves_two_qps),
	CASE(srq_on_ud),
	CASE(srq_limit),
	CASE(srq_last_wqe),
	CASE(sizes_beyond_the_limits),
};

int main(int argc, char **argv)
{
	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
