// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What becomes of a kernel consumer's objects in a reset in place. Each case logs when it
 * wants mthca0 killed and left dead, and then when it wants it recovered.
 */

#include "kverbs.h"

#define KV_SLOT		128
#define KV_DATAGRAM	24
#define KV_GROUP_LID	0xc078
#define KV_SPARE_QPS	1100

static const struct kv_options kv_datagrams = { .type = IB_QPT_UD, .sges = 2 };

static bool kv_is_active(struct ib_device *device)
{
	struct ib_port_attr port;

	return !ib_query_port(device, KV_PORT, &port) && port.state == IB_PORT_ACTIVE;
}

static void kv_await_port(struct kv_test *t, struct ib_device *device, bool wanted)
{
	bool active;

	if (!kv_failed(t))
		kv_ok(t, read_poll_timeout(kv_is_active, active, active == wanted,
					   50 * USEC_PER_MSEC, KV_PATIENCE_US, false, device));
}

static void kv_lose_card(struct kv_test *t)
{
	/* Completions that are to stay unpolled must have been written. */
	msleep(100);
	pr_info("kverbs: waiting for a fault\n");
	kv_await_port(t, t->device[0], false);
}

/* The fault may also be set to strike at one of the commands that follow. */
static void kv_doom_card(void)
{
	pr_info("kverbs: waiting for a fault\n");
	ssleep(2);
}

static void kv_regain_card(struct kv_test *t)
{
	pr_info("kverbs: waiting for a recovery\n");
	kv_await_port(t, t->device[0], true);
	kv_await_port(t, t->device[1], true);
}

static enum ib_qp_state kv_state(struct kv_end *end, struct ib_qp_attr *attr)
{
	struct ib_qp_init_attr init;

	kv_ok(end->test, ib_query_qp(end->qp, attr, IB_QP_STATE | IB_QP_QKEY, &init));
	return attr->qp_state;
}

/* The GRH and the payload have an entry each, so the WQE's size matters. */
static void kv_recv_datagram(struct kv_end *end, u32 id)
{
	struct ib_sge sge[] = {
		kv_sge(end, KV_BUFFER - KV_GRH, KV_GRH),
		kv_sge(end, id * KV_SLOT, KV_DATAGRAM),
	};
	struct ib_recv_wr wr = { .wr_id = id, .sg_list = sge, .num_sge = ARRAY_SIZE(sge) };

	kv_post_recv(end, &wr);
}

static void kv_send_datagram(struct kv_end *end, u32 id, struct ib_ah *ah, u32 qpn, int flags)
{
	struct kv_send send;

	kv_build(end, &send, IB_WR_SEND, id, id * KV_SLOT + KV_DATAGRAM, KV_DATAGRAM);
	send.wr.send_flags = flags;
	send.ud.ah = ah;
	send.ud.remote_qpn = qpn;
	kv_post(end, &send);
}

static void kv_deliver(struct kv_end *from, u32 id, struct ib_ah *ah)
{
	kv_send_datagram(from, id, ah, from->peer->qp->qp_num, IB_SEND_SIGNALED);
	kv_expect(from, id, IB_WC_SUCCESS);
}

static void kv_expect_datagram(struct kv_end *end, u32 id)
{
	kv_equal(end->test, kv_expect(end, id, IB_WC_SUCCESS)->byte_len, KV_GRH + KV_DATAGRAM);
	kv_expect_data(end, id * KV_SLOT, end->peer, id * KV_SLOT + KV_DATAGRAM, KV_DATAGRAM);
}

/* A full receive queue that has wrapped, with two completions that nobody has polled. */
static void reset_in_place_keeps_receives(struct kv_test *t)
{
	struct kv_options options = { .type = IB_QPT_UD, .sges = 2, .depth = 64 };
	struct ib_qp_attr attr;
	u32 id;

	if (!kv_twins(t, options))
		return;
	for (id = 0; id < 5; id++) {
		kv_recv_datagram(t->a, id);
		kv_deliver(t->b, id, t->b->ah);
	}
	for (u32 polled = 0; polled < 3; polled++)
		kv_expect_datagram(t->a, polled);
	for (; id < 3 + options.depth; id++)
		kv_recv_datagram(t->a, id);

	kv_lose_card(t);
	kv_equal(t, kv_state(t->a, &attr), IB_QPS_RTS);
	kv_equal(t, attr.qkey, KV_QKEY);
	/* More completions than one block of the backlog holds. */
	for (id = 100; id < 160; id++)
		kv_send_datagram(t->a, id, t->a->ah, t->b->qp->qp_num,
				 id % 4 ? IB_SEND_SIGNALED : 0);
	kv_regain_card(t);

	kv_expect_datagram(t->a, 3);
	kv_expect_datagram(t->a, 4);
	for (id = 100; id < 160; id++)
		if (id % 4)
			kv_expect(t->a, id, IB_WC_SUCCESS);
	kv_expect_nothing(t->a);

	for (id = 5; id < 3 + options.depth; id++) {
		kv_deliver(t->b, id, t->b->ah);
		kv_expect_datagram(t->a, id);
	}
	kv_equal(t, kv_state(t->a, &attr), IB_QPS_RTS);
	kv_equal(t, atomic_read(&t->a->events[IB_EVENT_QP_FATAL]), 0);
}

static void kv_use_addresses(struct kv_test *t, struct ib_ah *made_offline, struct ib_ah *group)
{
	kv_send_datagram(t->b, 1, group, IB_MULTICAST_QPN, IB_SEND_SIGNALED);
	kv_expect(t->b, 1, IB_WC_SUCCESS);
	kv_expect_count(t, &t->a->notifications, 2, "completion events");
	kv_expect_datagram(t->a, 1);

	for (u32 id = 2; id < 4; id++) {
		kv_recv_datagram(t->b, id);
		kv_deliver(t->a, id, id == 2 ? t->a->ah : made_offline);
		kv_expect_datagram(t->b, id);
	}
}

/* Also multicast groups, and the arming of a CQ. */
static void reset_in_place_keeps_addresses(struct kv_test *t)
{
	struct kv_options options = { .type = IB_QPT_UD, .sges = 2 };
	union ib_gid gid = { .raw = { 0xff, 0x12, [15] = 0x78 } };
	struct ib_ah *made_offline, *group;
	struct rdma_ah_attr attr;

	if (!kv_twins(t, options) || !kv_ok(t, ib_attach_mcast(t->a->qp, &gid, KV_GROUP_LID)))
		return;
	kv_recv_datagram(t->a, 1);
	ib_req_notify_cq(t->a->cq, IB_CQ_NEXT_COMP);

	kv_lose_card(t);
	kv_send_datagram(t->a, 0, t->a->ah, t->b->qp->qp_num, IB_SEND_SIGNALED);
	kv_expect_count(t, &t->a->notifications, 1, "completion events");
	kv_expect(t->a, 0, IB_WC_SUCCESS);
	ib_req_notify_cq(t->a->cq, IB_CQ_NEXT_COMP);
	attr = kv_address(t->a);
	made_offline = rdma_create_ah(t->a->pd, &attr, 0);
	kv_regain_card(t);

	attr = kv_address(t->b);
	rdma_ah_set_dlid(&attr, KV_GROUP_LID);
	rdma_ah_set_grh(&attr, &gid, 0, 0, 1, 0);
	group = rdma_create_ah(t->b->pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
	if (kv_ok(t, PTR_ERR_OR_ZERO(made_offline)) && kv_ok(t, PTR_ERR_OR_ZERO(group)))
		kv_use_addresses(t, made_offline, group);

	kv_ok(t, ib_detach_mcast(t->a->qp, &gid, KV_GROUP_LID));
	if (!IS_ERR(made_offline))
		rdma_destroy_ah(made_offline, RDMA_DESTROY_AH_SLEEPABLE);
	if (!IS_ERR(group))
		rdma_destroy_ah(group, RDMA_DESTROY_AH_SLEEPABLE);
}

static void reset_in_place_stops_connections(struct kv_test *t)
{
	struct kv_options small_cq = { .cq_depth = 3 };
	struct ib_qp_attr attr;

	if (!kv_pair(t, small_cq, kv_plain))
		return;
	kv_recv_chain(t->a, 0, 8);
	kv_send_chain(t->b, 0, 2, IB_SEND_SIGNALED);
	kv_expect_run(t->b, 0, 2, IB_WC_SUCCESS);
	/* The peer has no receives, so these stay outstanding. */
	kv_send_chain(t->a, 20, 5, 0);

	kv_lose_card(t);
	kv_expect_event(t->a, IB_EVENT_QP_FATAL);
	kv_equal(t, kv_state(t->a, &attr), IB_QPS_ERR);
	kv_regain_card(t);

	kv_expect_messages(t->a, 0, 2);
	kv_expect_run(t->a, 20, 5, IB_WC_WR_FLUSH_ERR);
	kv_expect_run(t->a, 2, 6, IB_WC_WR_FLUSH_ERR);
	kv_expect_nothing(t->a);

	ib_req_notify_cq(t->a->cq, IB_CQ_NEXT_COMP);
	kv_send(t->a, 30, 0, 16);
	kv_expect_count(t, &t->a->notifications, 1, "completion events");
	kv_expect(t->a, 30, IB_WC_WR_FLUSH_ERR);

	/* The card never counted that event, and must still take the next arming. */
	kv_reconnect(t);
	ib_req_notify_cq(t->a->cq, IB_CQ_NEXT_COMP);
	kv_exchange(t->a, 40, 3);
	kv_expect_count(t, &t->a->notifications, 2, "completion events");
	kv_expect_event(t->a, IB_EVENT_QP_FATAL);
}

static void reset_in_place_keeps_an_srq(struct kv_test *t)
{
	struct kv_options with_srq = { .srq = true };
	struct ib_srq_attr limit = { .srq_limit = 2 };

	if (!kv_pair(t, with_srq, kv_plain))
		return;
	kv_recv_chain(t->a, 0, 8);
	kv_ok(t, ib_modify_srq(t->a->srq, &limit, IB_SRQ_LIMIT));
	kv_send_chain(t->b, 0, 3, IB_SEND_SIGNALED);
	kv_expect_run(t->b, 0, 3, IB_WC_SUCCESS);
	kv_expect_messages(t->a, 0, 1);

	kv_lose_card(t);
	kv_expect_event(t->a, IB_EVENT_QP_LAST_WQE_REACHED);
	kv_recv_chain(t->a, 8, 1);
	kv_regain_card(t);

	kv_expect_messages(t->a, 1, 2);
	kv_expect_nothing(t->a);
	kv_reconnect(t);
	kv_send_chain(t->b, 3, 6, IB_SEND_SIGNALED);
	kv_expect_run(t->b, 3, 6, IB_WC_SUCCESS);
	kv_expect_messages(t->a, 3, 6);
	kv_expect_event(t->a, IB_EVENT_SRQ_LIMIT_REACHED);
	kv_exchange(t->b, 9, 16);
}

/* ib_srp would put the buffer of a successful one on its free list a second time. */
static void reset_in_place_flushes_unpolled_sends(struct kv_test *t)
{
	if (!kv_twins(t, kv_plain))
		return;
	kv_recv_chain(t->b, 0, 4);
	kv_send_chain(t->a, 0, 4, IB_SEND_SIGNALED);
	kv_expect_messages(t->b, 0, 4);
	kv_expect(t->a, 0, IB_WC_SUCCESS);

	kv_lose_card(t);
	kv_expect(t->a, 1, IB_WC_WR_FLUSH_ERR);
	kv_regain_card(t);
	kv_expect_run(t->a, 2, 2, IB_WC_WR_FLUSH_ERR);
	kv_expect_nothing(t->a);
}

static void kv_finish_connecting(struct kv_test *t)
{
	kv_move(t->b, IB_QPS_RESET);
	kv_connect(t->b);
	kv_advance(t->a, IB_QPS_RTR, IB_QPS_RTS);
}

static void reset_in_place_keeps_a_qp_in_init(struct kv_test *t)
{
	struct ib_qp_attr attr;

	if (!kv_twins(t, kv_plain))
		return;
	kv_move(t->a, IB_QPS_RESET);
	kv_advance(t->a, IB_QPS_INIT, IB_QPS_INIT);
	kv_recv_chain(t->a, 0, 2);

	kv_lose_card(t);
	kv_recv_chain(t->a, 2, 2);
	kv_equal(t, kv_state(t->a, &attr), IB_QPS_INIT);
	kv_expect_nothing(t->a);
	kv_regain_card(t);

	kv_finish_connecting(t);
	kv_send_chain(t->b, 0, 4, IB_SEND_SIGNALED);
	kv_expect_run(t->b, 0, 4, IB_WC_SUCCESS);
	kv_expect_messages(t->a, 0, 4);
	kv_reach(t->b, IB_WR_RDMA_WRITE, t->a->mr->rkey, t->a->dma, IB_WC_SUCCESS);
	kv_equal(t, atomic_read(&t->a->events[IB_EVENT_QP_FATAL]), 0);
}

static void away_connection_fails_as_a_lost_one(struct kv_test *t)
{
	struct ib_qp_attr attr;

	if (!kv_twins(t, kv_plain))
		return;

	kv_doom_card();
	if (!kv_reopen(t->a))
		return;
	kv_advance(t->a, IB_QPS_INIT, IB_QPS_INIT);
	kv_recv_chain(t->a, 0, 2);
	kv_advance(t->a, IB_QPS_RTR, IB_QPS_RTS);
	kv_expect_event(t->a, IB_EVENT_QP_FATAL);
	kv_expect_run(t->a, 0, 2, IB_WC_WR_FLUSH_ERR);
	kv_send(t->a, 5, 0, 16);
	kv_expect(t->a, 5, IB_WC_WR_FLUSH_ERR);
	kv_equal(t, kv_state(t->a, &attr), IB_QPS_ERR);
	kv_regain_card(t);

	kv_reconnect(t);
	kv_exchange(t->a, 10, 3);
}

static void away_srq_is_installed(struct kv_test *t)
{
	struct kv_options with_srq = { .srq = true };
	struct ib_srq_attr limit = { .srq_limit = 2 };

	if (!kv_pair(t, with_srq, kv_plain))
		return;

	kv_doom_card();
	if (!kv_reopen(t->a))
		return;
	kv_advance(t->a, IB_QPS_INIT, IB_QPS_INIT);
	kv_recv_chain(t->a, 0, 4);
	kv_ok(t, ib_modify_srq(t->a->srq, &limit, IB_SRQ_LIMIT));
	limit.srq_limit = 0;
	kv_ok(t, ib_query_srq(t->a->srq, &limit));
	kv_equal(t, limit.srq_limit, 2);
	kv_await_port(t, t->device[0], false);
	kv_regain_card(t);

	kv_finish_connecting(t);
	kv_send_chain(t->b, 0, 4, IB_SEND_SIGNALED);
	kv_expect_run(t->b, 0, 4, IB_WC_SUCCESS);
	kv_expect_messages(t->a, 0, 4);
	kv_expect_event(t->a, IB_EVENT_SRQ_LIMIT_REACHED);
}

static void kv_use_new_datagram_qp(struct kv_test *t)
{
	union ib_gid gid = { .raw = { 0xff, 0x12, [15] = 0x78 } };
	union ib_gid left = { .raw = { 0xff, 0x12, [15] = 0x79 } };
	struct rdma_ah_attr attr = kv_address(t->b);
	struct ib_ah *group;

	if (!kv_reopen(t->a))
		return;
	kv_connect(t->a);
	kv_recv_datagram(t->a, 1);
	ib_req_notify_cq(t->a->cq, IB_CQ_NEXT_COMP);
	if (!kv_ok(t, ib_attach_mcast(t->a->qp, &gid, KV_GROUP_LID)))
		return;
	if (kv_ok(t, ib_attach_mcast(t->a->qp, &left, KV_GROUP_LID)))
		kv_ok(t, ib_detach_mcast(t->a->qp, &left, KV_GROUP_LID));
#ifdef KVERBS_CAN_RESIZE
	kv_ok(t, ib_resize_cq(t->a->cq, 1000));
#endif
	kv_await_port(t, t->device[0], false);
	kv_regain_card(t);

	rdma_ah_set_dlid(&attr, KV_GROUP_LID);
	rdma_ah_set_grh(&attr, &gid, 0, 0, 1, 0);
	group = rdma_create_ah(t->b->pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
	if (kv_ok(t, PTR_ERR_OR_ZERO(group))) {
		kv_send_datagram(t->b, 1, group, IB_MULTICAST_QPN, IB_SEND_SIGNALED);
		kv_expect(t->b, 1, IB_WC_SUCCESS);
		rdma_destroy_ah(group, RDMA_DESTROY_AH_SLEEPABLE);
	}
	kv_expect_count(t, &t->a->notifications, 1, "completion events");
	kv_expect_datagram(t->a, 1);
	kv_recv_datagram(t->b, 2);
	kv_deliver(t->a, 2, t->a->ah);
	kv_expect_datagram(t->b, 2);
	kv_ok(t, ib_detach_mcast(t->a->qp, &gid, KV_GROUP_LID));
}

static void away_datagram_qp_is_installed(struct kv_test *t)
{
	if (!kv_twins(t, kv_datagrams))
		return;
	kv_doom_card();
	kv_use_new_datagram_qp(t);
}

/* So many QPs come first that this one's context is in memory which the card never had. */
static void away_context_memory_is_mapped(struct kv_test *t)
{
	struct ib_qp_init_attr init = { .qp_type = IB_QPT_UC, .cap.max_send_wr = 1 };
	struct kv_end *holder;
	struct ib_qp **spare;
	u32 made = 0;

	spare = kcalloc(KV_SPARE_QPS, sizeof(*spare), GFP_KERNEL);
	t->scratch = spare;
	if (!kv_true(t, spare) || !kv_twins(t, kv_plain))
		return;
	holder = t->a;
	if (!kv_twins(t, kv_datagrams))
		return;

	kv_doom_card();
	init.send_cq = holder->cq;
	init.recv_cq = holder->cq;
	for (; made < KV_SPARE_QPS; made++) {
		spare[made] = ib_create_qp(holder->pd, &init);
		if (!kv_ok(t, PTR_ERR_OR_ZERO(spare[made])))
			break;
	}
	kv_use_new_datagram_qp(t);
	while (made--)
		ib_destroy_qp(spare[made]);
}

/* With a send that cannot complete, and requests that wait behind it. */
static void fastreg_reset_in_place(struct kv_test *t)
{
	struct ib_mr *kept, *pending;

	if (!kv_fast_pair(t, kv_plain))
		return;
	kept = t->a->fast_mr[0];
	pending = t->a->fast_mr[1];
	kv_grant(t->a, kept, 1, KV_ANY_ACCESS);
	kv_grant(t->a, pending, 2, KV_ANY_ACCESS);
	kv_send_chain(t->a, 1, 1, 0);
	kv_invalidate(t->a, pending->rkey, 2, IB_SEND_FENCE);
	kv_map(t->a, pending, 2);
	kv_register(t->a, pending, 3, KV_ANY_ACCESS, 0);

	kv_lose_card(t);
	kv_invalidate(t->a, kept->rkey, 4, IB_SEND_SIGNALED);
	kv_expect_run(t->a, 1, 4, IB_WC_WR_FLUSH_ERR);
	kv_expect_nothing(t->a);
	kv_regain_card(t);

	kv_reconnect(t);
	kv_expect_no_access(t->a, IB_WR_RDMA_WRITE, kept->rkey, kept->iova);
	kv_grant(t->a, kept, 3, KV_ANY_ACCESS);
	kv_expect_write(t->a, kept->rkey, 3);
}

const struct kv_case kv_reset_cases[] = {
	KV_CASE(reset_in_place_keeps_receives),
	KV_CASE(reset_in_place_keeps_addresses),
	KV_CASE(reset_in_place_stops_connections),
	KV_CASE(reset_in_place_keeps_an_srq),
	KV_CASE(reset_in_place_flushes_unpolled_sends),
	KV_CASE(reset_in_place_keeps_a_qp_in_init),
	KV_CASE(away_connection_fails_as_a_lost_one),
	KV_CASE(away_srq_is_installed),
	KV_CASE(away_datagram_qp_is_installed),
	KV_CASE(away_context_memory_is_mapped),
	KV_CASE(fastreg_reset_in_place),
	{}
};
