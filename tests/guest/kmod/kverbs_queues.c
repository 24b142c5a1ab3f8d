// SPDX-License-Identifier: GPL-2.0-or-later
/* Cases for the limits of work queues, SRQs and CQs. */

#include "kverbs.h"

static void kv_long_chains(struct kv_test *t, bool srq)
{
	struct kv_options a = { .depth = 520 };
	struct kv_options b = { .depth = 520, .srq = srq };
	static const u32 lengths[] = { 254, 255, 256, 257, 513 };
	u32 first = 0;

	if (!kv_pair(t, a, b))
		return;
	for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
		kv_exchange(t->a, first, lengths[i]);
		first += lengths[i];
	}
	kv_expect_nothing(t->a);
	kv_expect_nothing(t->b);
}

static void long_chains(struct kv_test *t)
{
	kv_long_chains(t, false);
}

static void long_srq_chains(struct kv_test *t)
{
	kv_long_chains(t, true);
}

static int kv_try_recv(struct kv_end *end, struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	return end->srq ? ib_post_srq_recv(end->srq, wr, bad) : ib_post_recv(end->qp, wr, bad);
}

static void kv_refused_third(struct kv_test *t, bool srq)
{
	struct kv_options b = { .srq = srq };
	const struct ib_send_wr *bad_send = NULL;
	const struct ib_recv_wr *bad_recv = NULL;
	struct ib_recv_wr recvs[4] = {};
	struct kv_send sends[4];
	struct ib_sge sges[4];

	if (!kv_pair(t, kv_plain, b))
		return;
	for (int i = 0; i < 4; i++) {
		kv_build(t->a, &sends[i], IB_WR_SEND, i, i * 16, 16);
		sends[i].wr.next = i < 3 ? &sends[i + 1].wr : NULL;
		sges[i] = kv_sge(t->b, i * 16, 16);
		recvs[i].wr_id = i;
		recvs[i].sg_list = &sges[i];
		recvs[i].num_sge = 1;
		recvs[i].next = i < 3 ? &recvs[i + 1] : NULL;
	}
	sends[2].wr.num_sge = 100;
	recvs[2].num_sge = 100;

	kv_equal(t, kv_try_recv(t->b, recvs, &bad_recv), -EINVAL);
	kv_true(t, bad_recv == &recvs[2]);
	kv_equal(t, ib_post_send(t->a->qp, &sends->wr, &bad_send), -EINVAL);
	kv_true(t, bad_send == &sends[2].wr);
	kv_expect_run(t->a, 0, 2, IB_WC_SUCCESS);
	kv_expect_messages(t->b, 0, 2);

	kv_exchange(t->a, 10, 3);
	kv_expect_nothing(t->a);
	kv_expect_nothing(t->b);
}

static void third_request_refused(struct kv_test *t)
{
	kv_refused_third(t, false);
}

static void third_srq_request_refused(struct kv_test *t)
{
	kv_refused_third(t, true);
}

static void kv_full(struct kv_test *t, bool srq)
{
	struct kv_options a = { .depth = 8 };
	struct kv_options b = { .depth = srq ? 7 : 8, .srq = srq };
	struct ib_recv_wr recv = {};
	struct kv_send send;

	/* Neither family rounds these depths up. */
	if (!kv_pair(t, a, b))
		return;
	kv_recv_chain(t->b, 0, t->b->options.depth);
	kv_equal(t, kv_try_recv(t->b, &recv, NULL), -ENOMEM);

	/* A slot is taken until its completion is polled. */
	kv_send_chain(t->a, 0, 8, IB_SEND_SIGNALED);
	kv_build(t->a, &send, IB_WR_SEND, 99, 0, 0);
	kv_equal(t, ib_post_send(t->a->qp, &send.wr, NULL), -ENOMEM);

	kv_expect_messages(t->b, 0, 7);
	if (srq)
		kv_recv_chain(t->b, 7, 1);
	kv_expect_messages(t->b, 7, 1);
	kv_expect_run(t->a, 0, 8, IB_WC_SUCCESS);
	kv_exchange(t->a, 8, 7);
}

static void full_queues(struct kv_test *t)
{
	kv_full(t, false);
}

static void full_srq(struct kv_test *t)
{
	kv_full(t, true);
}

static void one_slot_queues(struct kv_test *t)
{
	struct kv_options options = { .depth = 1 };

	if (!kv_twins(t, options))
		return;
	for (u32 i = 0; i < 5; i++)
		kv_exchange(t->a, i, 1);

	/* The WQE is linked to itself, and must still be flushed only once. */
	kv_send_chain(t->a, 5, 1, 0);
	kv_move(t->a, IB_QPS_ERR);
	kv_expect(t->a, 5, IB_WC_WR_FLUSH_ERR);
	kv_expect_nothing(t->a);
}

static void srq_limit(struct kv_test *t)
{
	struct kv_options b = { .srq = true, .depth = 15, .sges = 2 };
	struct ib_srq_attr attr = { .srq_limit = 5 };

	if (!kv_pair(t, kv_plain, b))
		return;
	kv_recv_chain(t->b, 0, 10);
	kv_ok(t, ib_modify_srq(t->b->srq, &attr, IB_SRQ_LIMIT));
	memset(&attr, 0, sizeof(attr));
	kv_ok(t, ib_query_srq(t->b->srq, &attr));
	kv_equal(t, attr.srq_limit, 5);
	kv_equal(t, attr.max_wr, 15);
	kv_equal(t, attr.max_sge, 2);

	kv_send_chain(t->a, 0, 4, 0);
	kv_expect_messages(t->b, 0, 4);
	kv_expect_nothing(t->b);
	kv_equal(t, atomic_read(&t->b->events[IB_EVENT_SRQ_LIMIT_REACHED]), 0);

	kv_send_chain(t->a, 4, 4, 0);
	kv_expect_messages(t->b, 4, 4);
	kv_expect_event(t->b, IB_EVENT_SRQ_LIMIT_REACHED);
	kv_ok(t, ib_query_srq(t->b->srq, &attr));
	kv_equal(t, attr.srq_limit, 0);
}

static void srq_last_wqe(struct kv_test *t)
{
	struct kv_end *first = &t->end[1];
	struct kv_options b = { .srq = true };
	struct kv_options sharing = { .share = first };

	if (!kv_pair(t, kv_plain, b) || !kv_pair(t, kv_plain, sharing))
		return;
	kv_recv_chain(t->b, 0, 3);
	kv_move(first, IB_QPS_ERR);
	kv_expect_event(first, IB_EVENT_QP_LAST_WQE_REACHED);

	/* What is still on the SRQ is not flushed, and serves the other QP. */
	kv_send_chain(t->a, 0, 3, 0);
	kv_expect_messages(t->b, 0, 3);
	kv_equal(t, atomic_read(&t->b->events[IB_EVENT_QP_LAST_WQE_REACHED]), 0);
}

static void kv_shared_cq(struct kv_test *t, bool srq)
{
	struct kv_end *doomed = &t->end[1];
	struct kv_options b = { .srq = srq, .depth = 15 };
	struct kv_options sharing = { .share = doomed };

	if (!kv_pair(t, kv_plain, b) || !kv_pair(t, kv_plain, sharing))
		return;
	/* The entries of the two QPs take turns in the CQ. */
	for (u32 i = 0; i < 10; i++) {
		struct kv_end *to = i % 2 ? doomed : t->b;

		kv_recv_chain(to, i, 1);
		kv_send_chain(to->peer, i, 1, IB_SEND_SIGNALED);
		kv_expect(to->peer, i, IB_WC_SUCCESS);
	}
	kv_destroy_qp(doomed);
	for (u32 i = 0; i < 10; i += 2)
		kv_expect_messages(t->b, i, 1);
	kv_expect_nothing(t->b);

	/* This needs the SRQ slots of the entries that were dropped. */
	kv_exchange(t->a, 20, 15);
}

static void destroy_one_of_two_qps(struct kv_test *t)
{
	kv_shared_cq(t, false);
}

static void destroy_one_of_two_srq_qps(struct kv_test *t)
{
	kv_shared_cq(t, true);
}

struct kv_destroyer {
	struct work_struct work;
	struct kv_end *end;
};

static void kv_destroy_later(struct work_struct *work)
{
	kv_destroy_qp(container_of(work, struct kv_destroyer, work)->end);
}

static void destroy_a_qp_while_its_cq_is_polled(struct kv_test *t)
{
	struct kv_destroyer destroyer = { .end = &t->end[1] };
	struct kv_options b = { .depth = 200, .cq_depth = 511 };
	struct kv_options sharing = { .share = destroyer.end, .depth = 200 };
	struct kv_options a = { .depth = 200 };
	u32 next = 0, doomed = 0;
	struct ib_wc wc;

	if (!kv_pair(t, a, b) || !kv_pair(t, a, sharing))
		return;
	for (u32 i = 0; i < 400; i += 4) {
		struct kv_end *to = i % 8 ? destroyer.end : t->b;

		kv_recv_chain(to, i / 8 * 4, 4);
		kv_send_chain(to->peer, i, 4, IB_SEND_SIGNALED);
		kv_expect_run(to->peer, i, 4, IB_WC_SUCCESS);
	}

	INIT_WORK_ONSTACK(&destroyer.work, kv_destroy_later);
	queue_work(system_long_wq, &destroyer.work);
	while (ib_poll_cq(t->b->cq, 1, &wc) == 1) {
		if (wc.qp == t->b->qp)
			kv_equal(t, wc.wr_id, next++);
		else
			doomed++;
		/* Some entries must be left for the destruction to meet. */
		if (next == 150)
			flush_work(&destroyer.work);
		cond_resched();
	}
	flush_work(&destroyer.work);
	destroy_work_on_stack(&destroyer.work);

	kv_equal(t, next, 200);
	kv_true(t, doomed < 200);
}

static void atomic_with_too_many_entries(struct kv_test *t)
{
	struct kv_options options = { .sges = 2 };
	struct ib_sge sges[2];
	struct kv_send send;

	/* Two pointers fit in the slot, but not after an atomic's operands. */
	if (!kv_twins(t, options))
		return;
	kv_build(t->a, &send, IB_WR_ATOMIC_FETCH_AND_ADD, 1, 0, 8);
	sges[0] = kv_sge(t->a, 0, 4);
	sges[1] = kv_sge(t->a, 4, 4);
	send.wr.sg_list = sges;
	send.wr.num_sge = 2;
	kv_equal(t, ib_post_send(t->a->qp, &send.wr, NULL), -EINVAL);
	kv_exchange(t->a, 2, 16);
}

static void cq_overrun(struct kv_test *t)
{
	struct kv_options options = { .cq_depth = 3 };

	if (!kv_pair(t, kv_plain, options))
		return;
	kv_recv_chain(t->b, 0, 4);
	kv_send_chain(t->a, 0, 4, 0);
	kv_expect_event(t->b, IB_EVENT_CQ_ERR);
	kv_expect_event(t->b, IB_EVENT_QP_FATAL);

	if (kv_twins(t, kv_plain))
		kv_exchange(t->a, 0, 4);
}

#ifdef KVERBS_CAN_RESIZE
static void resize_cq_with_traffic(struct kv_test *t)
{
	struct kv_options b = { .cq_depth = 15 };
	static const int sizes[] = { 63, 15, 255, 31, 15, 31, 127, 15 };
	u32 next = 0;

	if (!kv_pair(t, kv_plain, b))
		return;
	/* Eleven a round, so that the ring wraps at a new place each time. */
	for (int i = 0; i < 2 * ARRAY_SIZE(sizes); i++, next += 11) {
		int size = sizes[i % ARRAY_SIZE(sizes)];

		kv_recv_chain(t->b, next, 11);
		kv_send_chain(t->a, next, 6, IB_SEND_SIGNALED);
		kv_expect_run(t->a, next, 6, IB_WC_SUCCESS);
		kv_true(t, i || ib_resize_cq(t->b->cq, 3) < 0);

		kv_send_chain(t->a, next + 6, 3, IB_SEND_SIGNALED);
		kv_ok(t, ib_resize_cq(t->b->cq, size));
		kv_equal(t, t->b->cq->cqe, size);
		kv_send_chain(t->a, next + 9, 2, IB_SEND_SIGNALED);
		kv_expect_run(t->a, next + 6, 5, IB_WC_SUCCESS);
		kv_expect_messages(t->b, next, 11);
	}
	kv_expect_nothing(t->b);
}
#endif

const struct kv_case kv_queue_cases[] = {
	KV_CASE(long_chains),
	KV_CASE(long_srq_chains),
	KV_CASE(third_request_refused),
	KV_CASE(third_srq_request_refused),
	KV_CASE(full_queues),
	KV_CASE(full_srq),
	KV_CASE(one_slot_queues),
	KV_CASE(srq_limit),
	KV_CASE(srq_last_wqe),
	KV_CASE(destroy_one_of_two_qps),
	KV_CASE(destroy_one_of_two_srq_qps),
	KV_CASE(destroy_a_qp_while_its_cq_is_polled),
	KV_CASE(atomic_with_too_many_entries),
	KV_CASE(cq_overrun),
#ifdef KVERBS_CAN_RESIZE
	KV_CASE(resize_cq_with_traffic),
#endif
	{}
};
