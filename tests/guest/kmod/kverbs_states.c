// SPDX-License-Identifier: GPL-2.0-or-later
/* Cases for QP states, queries, error completions and flushing. */

#include "kverbs.h"

#define KV_QUERY (IB_QP_STATE | IB_QP_AV | IB_QP_CAP)

static enum ib_qp_state kv_state(struct kv_end *end)
{
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr = {};

	kv_ok(end->test, ib_query_qp(end->qp, &attr, IB_QP_STATE, &init));
	return attr.qp_state;
}

static void kv_expect_address(struct kv_test *t, const struct rdma_ah_attr *attr)
{
	kv_equal(t, rdma_ah_get_dlid(attr), t->b->lid);
	kv_equal(t, attr->sl, 3);
	kv_equal(t, attr->port_num, KV_PORT);
	kv_equal(t, attr->ah_flags, IB_AH_GRH);
	kv_equal(t, attr->grh.flow_label, 0x54321);
	kv_equal(t, attr->grh.traffic_class, 0x28);
	kv_equal(t, attr->grh.hop_limit, 9);
	kv_ok(t, memcmp(&attr->grh.dgid, &t->b->gid, sizeof(t->b->gid)));
}

static void query_qp(struct kv_test *t)
{
	struct kv_options options = { .grh = true };
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;

	if (!kv_twins(t, options))
		return;
	kv_exchange(t->a, 0, 8);
	if (!kv_ok(t, ib_query_qp(t->a->qp, &attr, KV_QUERY, &init)))
		return;
	kv_equal(t, attr.qp_state, IB_QPS_RTS);
	kv_equal(t, attr.path_mtu, IB_MTU_1024);
	kv_equal(t, attr.dest_qp_num, t->b->qp->qp_num);
	kv_equal(t, attr.sq_psn, 2);
	kv_equal(t, attr.rq_psn, 0xfffffa);
	kv_equal(t, attr.max_rd_atomic, 2);
	kv_equal(t, attr.max_dest_rd_atomic, 4);
	kv_equal(t, attr.min_rnr_timer, 26);
	kv_equal(t, attr.timeout, 19);
	kv_equal(t, attr.retry_cnt, 6);
	kv_equal(t, attr.rnr_retry, 7);
	kv_equal(t, attr.cap.max_send_wr, 16);
	kv_equal(t, init.sq_sig_type, IB_SIGNAL_REQ_WR);
	kv_expect_address(t, &attr.ah_attr);
}

static void query_ah(struct kv_test *t)
{
	struct kv_options options = { .type = IB_QPT_UD, .grh = true };
	struct rdma_ah_attr attr = {};

	if (kv_twins(t, options) &&
	    kv_ok(t, rdma_query_ah(t->a->ah, &attr)))
		kv_expect_address(t, &attr);
}

static void static_rate(struct kv_test *t)
{
	struct kv_options options = { .rate = IB_RATE_2_5_GBPS };
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;

	if (!kv_twins(t, options))
		return;
	kv_exchange(t->a, 0, 4);
	if (kv_ok(t, ib_query_qp(t->a->qp, &attr, KV_QUERY, &init)))
		kv_equal(t, attr.ah_attr.static_rate, IB_RATE_2_5_GBPS);
}

static void send_queue_drained(struct kv_test *t)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_SQD, .en_sqd_async_notify = 1 };

	if (!kv_twins(t, kv_plain))
		return;
	kv_exchange(t->a, 0, 2);
	kv_ok(t, ib_modify_qp(t->a->qp, &attr, IB_QP_STATE | IB_QP_EN_SQD_ASYNC_NOTIFY));
	kv_expect_event(t->a, IB_EVENT_SQ_DRAINED);
	kv_equal(t, kv_state(t->a), IB_QPS_SQD);

	kv_recv_chain(t->b, 2, 3);
	kv_send_chain(t->a, 2, 3, IB_SEND_SIGNALED);
	kv_expect_nothing(t->b);
	kv_move(t->a, IB_QPS_RTS);
	kv_expect_run(t->a, 2, 3, IB_WC_SUCCESS);
	kv_expect_messages(t->b, 2, 3);
}

static void kv_expect_failure(struct kv_test *t, struct kv_send *send, enum ib_wc_status status)
{
	/* A failure is reported even if no completion was asked for. */
	send->wr.send_flags = 0;
	kv_post(t->a, send);
	kv_expect(t->a, send->wr.wr_id, status);
	kv_equal(t, kv_state(t->a), IB_QPS_ERR);
}

static void bad_local_key(struct kv_test *t)
{
	struct kv_send send;

	if (!kv_twins(t, kv_plain))
		return;
	kv_build(t->a, &send, IB_WR_RDMA_WRITE, 1, 0, 64);
	send.sge.lkey ^= 0x00404000;
	kv_expect_failure(t, &send, IB_WC_LOC_PROT_ERR);
	kv_expect_data(t->b, 0, t->b, 0, 64);
}

static void bad_remote_key(struct kv_test *t)
{
	struct kv_send send;

	if (!kv_twins(t, kv_plain))
		return;
	kv_build(t->a, &send, IB_WR_RDMA_WRITE, 1, 0, 64);
	send.rdma.rkey = t->b->pd->local_dma_lkey;
	kv_expect_failure(t, &send, IB_WC_REM_ACCESS_ERR);
	kv_expect_event(t->b, IB_EVENT_QP_ACCESS_ERR);
	kv_expect_data(t->b, 0, t->b, 0, 64);
}

static void receive_too_short(struct kv_test *t)
{
	struct kv_send send;

	if (!kv_twins(t, kv_plain))
		return;
	kv_recv_chain(t->b, 0, 3);
	kv_build(t->a, &send, IB_WR_SEND, 1, 0, 17);
	kv_expect_failure(t, &send, IB_WC_REM_INV_REQ_ERR);
	kv_expect(t->b, 0, IB_WC_LOC_LEN_ERR);
	kv_expect_run(t->b, 1, 2, IB_WC_WR_FLUSH_ERR);
}

static void receiver_not_ready(struct kv_test *t)
{
	struct kv_options options = { .impatient = true };
	struct kv_send send;

	if (!kv_twins(t, options))
		return;
	kv_build(t->a, &send, IB_WR_SEND, 1, 0, 16);
	kv_expect_failure(t, &send, IB_WC_RNR_RETRY_EXC_ERR);
}

static void silent_peer(struct kv_test *t)
{
	struct kv_options options = { .impatient = true };
	struct kv_send send;

	if (!kv_twins(t, options))
		return;
	kv_move(t->b, IB_QPS_RESET);
	kv_build(t->a, &send, IB_WR_SEND, 1, 0, 16);
	kv_expect_failure(t, &send, IB_WC_RETRY_EXC_ERR);
}

static void ud_send_error_and_resume(struct kv_test *t)
{
	struct kv_options options = { .type = IB_QPT_UD };
	struct kv_send send;

	if (!kv_twins(t, options))
		return;
	kv_build(t->a, &send, IB_WR_SEND, 1, 0, 16);
	send.sge.lkey ^= 0x00404000;
	kv_post(t->a, &send);
	kv_send_chain(t->a, 2, 2, 0);
	kv_expect(t->a, 1, IB_WC_LOC_PROT_ERR);
	kv_expect_run(t->a, 2, 2, IB_WC_WR_FLUSH_ERR);
	kv_equal(t, kv_state(t->a), IB_QPS_SQE);

	kv_move(t->a, IB_QPS_RTS);
	kv_recv(t->b, 5, 0, KV_GRH + 16);
	kv_send(t->a, 4, 0, 16);
	kv_expect(t->a, 4, IB_WC_SUCCESS);
	kv_expect(t->b, 5, IB_WC_SUCCESS);
	kv_expect_data(t->b, KV_GRH, t->a, 0, 16);
}

/* A Tavor reports all of these with one entry, which counts the doorbells. */
static void flush_several_doorbells(struct kv_test *t)
{
	if (!kv_twins(t, kv_plain))
		return;
	kv_exchange(t->a, 100, 13);
	kv_send_chain(t->a, 0, 3, 0);
	kv_send_chain(t->a, 3, 2, IB_SEND_SIGNALED);
	kv_send_chain(t->a, 5, 1, 0);
	kv_move(t->a, IB_QPS_ERR);
	kv_send_chain(t->a, 6, 2, 0);
	kv_expect_run(t->a, 0, 4, IB_WC_WR_FLUSH_ERR);
	kv_send_chain(t->a, 8, 3, 0);
	kv_expect_run(t->a, 4, 7, IB_WC_WR_FLUSH_ERR);
	kv_expect_nothing(t->a);

	kv_recv_chain(t->b, 0, 4);
	kv_recv_chain(t->b, 4, 2);
	kv_move(t->b, IB_QPS_ERR);
	kv_recv_chain(t->b, 6, 3);
	kv_expect_run(t->b, 0, 9, IB_WC_WR_FLUSH_ERR);
	kv_expect_nothing(t->b);
}

static void reset_and_reuse(struct kv_test *t)
{
	if (!kv_twins(t, kv_plain))
		return;
	for (u32 round = 0; round < 3; round++) {
		kv_exchange(t->a, 0, 11 + round);

		/* Leaves completions unpolled, sends outstanding, and a flush half polled. */
		kv_recv_chain(t->b, 20, 2);
		kv_send_chain(t->a, 20, 5, IB_SEND_SIGNALED);
		kv_expect_run(t->a, 20, 2, IB_WC_SUCCESS);
		kv_move(t->a, IB_QPS_ERR);
		kv_expect(t->a, 22, IB_WC_WR_FLUSH_ERR);

		kv_move(t->a, IB_QPS_RESET);
		kv_move(t->b, IB_QPS_RESET);
		kv_expect_nothing(t->a);
		kv_expect_nothing(t->b);
		kv_connect(t->a);
		kv_connect(t->b);
	}
	kv_exchange(t->a, 0, 16);
}

const struct kv_case kv_state_cases[] = {
	KV_CASE(query_qp),
	KV_CASE(query_ah),
	KV_CASE(static_rate),
	KV_CASE(send_queue_drained),
	KV_CASE(bad_local_key),
	KV_CASE(bad_remote_key),
	KV_CASE(receive_too_short),
	KV_CASE(receiver_not_ready),
	KV_CASE(silent_peer),
	KV_CASE(ud_send_error_and_resume),
	KV_CASE(flush_several_doorbells),
	KV_CASE(reset_and_reuse),
	{}
};
