// SPDX-License-Identifier: GPL-2.0-or-later
/* Fast registration. End a registers, and end b is its peer. */

#include <linux/delay.h>
#include <linux/module.h>
#include <linux/prandom.h>

#include "kverbs.h"

static unsigned int kv_seed = 1;
module_param_named(seed, kv_seed, uint, 0644);
MODULE_PARM_DESC(seed, "Of the cases that post at random");

/* Two pages in the wrong order, with a ragged start and end. */
static void fastreg_scattered_pages(struct kv_test *t)
{
	struct scatterlist sg[2];
	struct kv_send send;
	struct ib_mr *mr;

	if (!kv_fast_pair(t, kv_plain))
		return;
	mr = t->a->fast_mr[0];
	sg_init_table(sg, 2);
	sg_dma_address(&sg[0]) = t->a->dma + 5 * SZ_4K + 96;
	sg_dma_len(&sg[0]) = 4000;
	sg_dma_address(&sg[1]) = t->a->dma + 2 * SZ_4K;
	sg_dma_len(&sg[1]) = 96;
	kv_equal(t, ib_map_mr_sg(mr, sg, 2, NULL, SZ_4K), 2);
	kv_register(t->a, mr, 1, KV_ANY_ACCESS, 0);

	kv_recv(t->b, 2, SZ_4K, SZ_4K);
	kv_build(t->a, &send, IB_WR_SEND, 3, 0, SZ_4K);
	send.sge = (struct ib_sge){ mr->iova, SZ_4K, mr->lkey };
	kv_post(t->a, &send);
	kv_expect(t->a, 3, IB_WC_SUCCESS);
	kv_expect(t->b, 2, IB_WC_SUCCESS);
	kv_expect_data(t->b, SZ_4K, t->a, 5 * SZ_4K + 96, 4000);
	kv_expect_data(t->b, SZ_4K + 4000, t->a, 2 * SZ_4K, 96);

	kv_expect_no_access(t->a, IB_WR_RDMA_READ, mr->rkey, mr->iova + 1);
	kv_expect_no_access(t->a, IB_WR_RDMA_READ, mr->rkey, mr->iova - 1);
	kv_reach(t->b, IB_WR_RDMA_WRITE, mr->rkey, mr->iova, IB_WC_SUCCESS);
	kv_expect_data(t->a, 5 * SZ_4K + 96, t->b, 0, 4000);
	kv_expect_data(t->a, 2 * SZ_4K, t->b, 4000, 96);
}

/* The card has each key in its cache by the time that it is revoked. */
static void fastreg_revoked_key_reaches_nothing(struct kv_test *t)
{
	struct ib_mr *mr;
	u64 iova;
	u32 key;

	if (!kv_fast_pair(t, kv_plain))
		return;
	mr = t->a->fast_mr[0];
	kv_grant(t->a, mr, 1, KV_ANY_ACCESS);
	kv_expect_write(t->a, mr->rkey, 1);
	kv_revoke(t->a, mr);
	kv_expect_no_access(t->a, IB_WR_RDMA_WRITE, mr->rkey, mr->iova);

	/* A later completion vouches for an unsignalled invalidation. */
	kv_grant(t->a, mr, 2, KV_ANY_ACCESS);
	kv_grant(t->a, t->a->fast_mr[1], 3, KV_ANY_ACCESS);
	kv_grant(t->a, t->a->fast_mr[2], 3, KV_ANY_ACCESS);
	kv_expect_write(t->a, mr->rkey, 2);
	kv_recv(t->b, 1, 0, 0);
	kv_invalidate(t->a, mr->rkey, 1, 0);
	kv_send(t->a, 2, 0, 0);
	kv_expect(t->a, 2, IB_WC_SUCCESS);
	kv_expect(t->b, 1, IB_WC_SUCCESS);
	kv_expect_no_access(t->a, IB_WR_RDMA_WRITE, mr->rkey, mr->iova);

	kv_grant(t->a, mr, 4, KV_ANY_ACCESS);
	kv_expect_write(t->a, mr->rkey, 4);
	key = mr->rkey;
	iova = mr->iova;
	kv_ok(t, ib_dereg_mr(mr));
	t->a->fast_mr[0] = NULL;
	kv_expect_no_access(t->a, IB_WR_RDMA_WRITE, key, iova);
}

static void fastreg_grants_no_more_than_asked(struct kv_test *t)
{
	struct ib_mr *mr;

	if (!kv_fast_pair(t, kv_plain))
		return;
	mr = t->a->fast_mr[0];
	for (u32 page = 1; page < 3; page++) {
		kv_grant(t->a, mr, page, KV_WRITABLE);
		kv_expect_write(t->a, mr->rkey, page);
		kv_expect_no_access(t->a, IB_WR_RDMA_READ, mr->rkey, mr->iova);
		kv_invalidate(t->a, mr->rkey, 1, 0);

		kv_grant(t->a, mr, page, IB_ACCESS_REMOTE_READ);
		kv_reach(t->b, IB_WR_RDMA_READ, mr->rkey, mr->iova, IB_WC_SUCCESS);
		kv_expect_data(t->b, KV_BUFFER - SZ_4K, t->a, page * SZ_4K, SZ_4K);
		kv_expect_no_access(t->a, IB_WR_RDMA_WRITE, mr->rkey, mr->iova);
		kv_revoke(t->a, mr);
	}
}

/* The peer is told by a send, as soon as that can leave. */
static void kv_register_and_tell(struct kv_test *t, struct ib_mr *mr, u32 page)
{
	kv_recv(t->b, 1, 0, 0);
	kv_register(t->a, mr, 1, KV_ANY_ACCESS, 0);
	kv_send(t->a, 2, 0, 0);
	kv_expect(t->b, 1, IB_WC_SUCCESS);
	kv_expect_write(t->a, mr->rkey, page);
	kv_expect(t->a, 2, IB_WC_SUCCESS);
}

static bool kv_is_tavor(const struct kv_end *end)
{
	u32 part = end->device->attrs.vendor_part_id;

	return part == 23108 || part == 25208;
}

static void kv_expect_refusal(struct kv_end *end, struct ib_mr *mr, u32 key, int access)
{
	const struct ib_send_wr *bad = NULL;
	struct kv_send send;

	kv_build_register(&send, mr, 1, access, IB_SEND_SIGNALED);
	send.reg.key = key;
	kv_equal(end->test, ib_post_send(end->qp, &send.wr, &bad), -EINVAL);
	kv_true(end->test, bad == &send.wr);
}

/* After mapping, SRP leaves the key alone, NFS increments it, and RDS sets any low byte. */
static void fastreg_consumer_changes_the_key(struct kv_test *t)
{
	static const u8 steps[] = { 0, 1, 1, 0, 2, 0x80, 0xff, 1 };
	struct ib_mr *mr;

	if (!kv_fast_pair(t, kv_plain))
		return;
	mr = t->a->fast_mr[0];
	for (int i = 0; i < ARRAY_SIZE(steps); i++) {
		kv_map(t->a, mr, i);
		ib_update_fast_reg_key(mr, mr->rkey + steps[i]);
		if (steps[i] > 1 && kv_is_tavor(t->a)) {
			kv_expect_refusal(t->a, mr, mr->rkey, KV_ANY_ACCESS);
			continue;
		}
		kv_register_and_tell(t, mr, i);
		kv_revoke(t->a, mr);
	}
}

/* Even if the consumer always gives the same low byte. */
static void fastreg_keys_do_not_come_back(struct kv_test *t)
{
	struct ib_mr *mr;
	u32 keys[50];

	if (!kv_fast_pair(t, kv_plain))
		return;
	for (int i = 0; i < ARRAY_SIZE(keys) && !kv_failed(t); i++) {
		mr = t->a->fast_mr[i % KV_FAST_MRS];
		kv_map(t->a, mr, 1);
		if (!kv_is_tavor(t->a))
			ib_update_fast_reg_key(mr, 0);
		keys[i] = mr->rkey;
		for (int earlier = 0; earlier < i; earlier++)
			kv_true(t, keys[earlier] != keys[i]);
		kv_register(t->a, mr, 1, KV_ANY_ACCESS, 0);
		kv_revoke(t->a, mr);
	}
}

/* As iSER, which maps before it invalidates, and sends as soon as the peer has answered. */
static void kv_command(struct kv_test *t, struct ib_mr *mr, u32 id)
{
	u32 old = mr->rkey;

	kv_recv(t->b, id, 0, 0);
	kv_map(t->a, mr, id % KV_PAGES);
	kv_invalidate(t->a, old, id, 0);
	kv_register(t->a, mr, id, KV_ANY_ACCESS, 0);
	kv_send(t->a, id, 0, 0);
	kv_expect(t->b, id, IB_WC_SUCCESS);
}

/* Fenced invalidations behind a send that cannot complete keep each region from its pool. */
static void kv_install_all_regions(struct kv_test *t, struct ib_mr *mr, u32 most)
{
	struct scatterlist sg;
	int mapped;

	sg_init_table(&sg, 1);
	sg_dma_address(&sg) = t->a->dma;
	sg_dma_len(&sg) = SZ_4K;

	kv_send_chain(t->a, 0, 1, 0);
	while ((mapped = ib_map_mr_sg(mr, &sg, 1, NULL, SZ_4K)) == 1 && kv_true(t, most--)) {
		kv_register(t->a, mr, 1, KV_ANY_ACCESS, 0);
		kv_invalidate(t->a, mr->rkey, 1, IB_SEND_FENCE);
	}
	kv_equal(t, mapped, -ENOMEM);

	kv_send(t->a, 1, 0, 0);
	kv_recv(t->b, 0, KV_BUFFER - SZ_4K, SZ_4K);
	kv_recv(t->b, 1, 0, 0);
	kv_expect_run(t->b, 0, 2, IB_WC_SUCCESS);
	kv_expect(t->a, 1, IB_WC_SUCCESS);
}

/*
 * These are more commands than the MRs have regions. So by the last, the first key's
 * translations have been rewritten, and its invalidation must be complete.
 */
static void fastreg_pages_wait_for_the_sync(struct kv_test *t)
{
	const u32 commands = 64;
	struct kv_options options = { .depth = 8 * commands };

	if (!kv_fast_pair(t, options))
		return;
	kv_install_all_regions(t, t->a->fast_mr[0], commands - 2);
	kv_grant(t->a, t->a->fast_mr[0], 0, KV_ANY_ACCESS);
	for (u32 id = 1; id <= commands; id++)
		kv_command(t, t->a->fast_mr[0], id);
	kv_equal(t, ib_poll_cq(t->a->cq, 1, &t->a->wc), 1);
	kv_equal(t, t->a->wc.wr_id, 1);
	kv_expect_run(t->a, 2, commands - 1, IB_WC_SUCCESS);
	kv_expect_write(t->a, t->a->fast_mr[0]->rkey, commands % KV_PAGES);
}

static void fastreg_queue_does_not_fill_during_a_sync(struct kv_test *t)
{
	const u32 commands = 30;
	u32 next = 1;

	if (!kv_fast_pair(t, kv_plain))
		return;
	kv_grant(t->a, t->a->fast_mr[0], 0, KV_ANY_ACCESS);
	for (u32 id = 1; id <= commands; id++) {
		kv_command(t, t->a->fast_mr[0], id);
		while (!kv_failed(t) && ib_poll_cq(t->a->cq, 1, &t->a->wc))
			kv_equal(t, t->a->wc.wr_id, next++);
	}
	kv_expect_run(t->a, next, commands + 1 - next, IB_WC_SUCCESS);
}

static void fastreg_writes_no_cqe_unasked(struct kv_test *t)
{
	struct kv_options options = { .cq_depth = 1 };

	if (!kv_fast_pair(t, options))
		return;
	kv_grant(t->a, t->a->fast_mr[0], 1, KV_ANY_ACCESS);
	for (u32 id = 1; id < 12; id++) {
		struct kv_send send;

		kv_build(t->a, &send, IB_WR_RDMA_WRITE, id, 0, 0);
		send.wr.send_flags = 0;
		kv_post(t->a, &send);
	}
	kv_invalidate(t->a, t->a->fast_mr[0]->rkey, 12, IB_SEND_SIGNALED);
	msleep(30);
	kv_expect(t->a, 12, IB_WC_SUCCESS);
	kv_equal(t, atomic_read(&t->a->events[IB_EVENT_CQ_ERR]), 0);
}

/* iSER invalidates by the key of a mapping that it has given up. */
static void fastreg_mapping_changes_nothing_yet(struct kv_test *t)
{
	struct ib_mr *mr;
	u32 key;

	if (!kv_fast_pair(t, kv_plain))
		return;
	mr = t->a->fast_mr[0];
	kv_grant(t->a, mr, 1, KV_ANY_ACCESS);
	key = mr->rkey;
	kv_map(t->a, mr, 2);
	kv_expect_write(t->a, key, 1);
	kv_revoke(t->a, mr);
	kv_expect_no_access(t->a, IB_WR_RDMA_WRITE, key, KV_IOVA);

	/* Such an invalidation, even if it comes late, spares the registration of that mapping. */
	kv_send(t->a, 1, 0, 0);
	kv_invalidate(t->a, mr->rkey, 2, IB_SEND_FENCE);
	kv_register(t->a, mr, 2, KV_ANY_ACCESS, IB_SEND_SIGNALED);
	kv_recv(t->b, 1, 0, 0);
	kv_expect_run(t->a, 1, 2, IB_WC_SUCCESS);
	kv_expect(t->b, 1, IB_WC_SUCCESS);
	kv_expect_write(t->a, mr->rkey, 2);
}

/* The peer has no receive, so the sends are retried until it posts some. */
static void fastreg_completes_in_order(struct kv_test *t)
{
	struct ib_mr *mr;

	if (!kv_fast_pair(t, kv_plain))
		return;
	mr = t->a->fast_mr[0];
	kv_map(t->a, mr, 1);
	kv_send_chain(t->a, 1, 1, 0);
	kv_register(t->a, mr, 2, KV_ANY_ACCESS, IB_SEND_SIGNALED);
	kv_invalidate(t->a, mr->rkey, 3, IB_SEND_SIGNALED);
	kv_send_chain(t->a, 4, 1, IB_SEND_SIGNALED);
	kv_send_chain(t->a, 5, 1, 0);
	kv_expect_nothing(t->a);

	kv_recv_chain(t->b, 1, 1);
	kv_expect_run(t->a, 2, 2, IB_WC_SUCCESS);
	kv_expect_nothing(t->a);
	kv_recv_chain(t->b, 4, 2);
	kv_expect(t->a, 4, IB_WC_SUCCESS);
	kv_expect_messages(t->b, 1, 1);
	kv_expect_messages(t->b, 4, 2);
	kv_expect_nothing(t->a);
}

static void fastreg_invalidation_waits_for_a_send_from_its_mr(struct kv_test *t)
{
	struct kv_send send;
	struct ib_mr *mr;

	if (!kv_fast_pair(t, kv_plain))
		return;
	mr = t->a->fast_mr[0];
	kv_grant(t->a, mr, 3, 0);
	kv_build(t->a, &send, IB_WR_SEND, 1, 0, SZ_4K);
	send.sge = (struct ib_sge){ mr->iova, SZ_4K, mr->lkey };
	kv_post(t->a, &send);
	kv_invalidate(t->a, mr->rkey, 2, IB_SEND_SIGNALED);
	kv_expect_nothing(t->a);

	kv_recv(t->b, 3, 0, SZ_4K);
	kv_expect_run(t->a, 1, 2, IB_WC_SUCCESS);
	kv_expect(t->b, 3, IB_WC_SUCCESS);
	kv_expect_data(t->b, 0, t->a, 3 * SZ_4K, SZ_4K);
}

static void fastreg_raises_events(struct kv_test *t)
{
	struct ib_mr *mr;

	if (!kv_fast_pair(t, kv_plain))
		return;
	mr = t->a->fast_mr[0];
	for (int round = 0; round < 2; round++) {
		kv_ok(t, ib_req_notify_cq(t->a->cq, IB_CQ_NEXT_COMP));
		ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
		kv_map(t->a, mr, 1);
		kv_register(t->a, mr, 1, KV_ANY_ACCESS, IB_SEND_SIGNALED);
		kv_expect_count(t, &t->a->notifications, 3 * round + 1, "events");
		kv_expect(t->a, 1, IB_WC_SUCCESS);

		kv_ok(t, ib_req_notify_cq(t->a->cq, IB_CQ_NEXT_COMP));
		kv_invalidate(t->a, mr->rkey, 2, IB_SEND_SIGNALED);
		kv_expect_count(t, &t->a->notifications, 3 * round + 2, "events");

		/* Arming again finds the completion that has not been polled. */
		kv_ok(t, ib_req_notify_cq(t->a->cq, IB_CQ_NEXT_COMP |
					  (round ? IB_CQ_REPORT_MISSED_EVENTS : 0)));
		kv_expect_count(t, &t->a->notifications, 3 * round + 3, "events");
		kv_expect(t->a, 2, IB_WC_SUCCESS);
	}
}

static void fastreg_is_flushed(struct kv_test *t)
{
	struct kv_send send;
	struct ib_mr *mr;

	if (!kv_fast_pair(t, kv_plain))
		return;
	mr = t->a->fast_mr[0];
	kv_map(t->a, mr, 1);
	kv_send_chain(t->a, 1, 1, 0);
	kv_register(t->a, mr, 2, KV_ANY_ACCESS, 0);
	kv_invalidate(t->a, mr->rkey, 3, IB_SEND_FENCE);
	kv_send_chain(t->a, 4, 13, 0);
	kv_build_register(&send, mr, 17, KV_ANY_ACCESS, 0);
	kv_equal(t, ib_post_send(t->a->qp, &send.wr, NULL), -ENOMEM);

	kv_move(t->a, IB_QPS_ERR);
	kv_expect_run(t->a, 1, 16, IB_WC_WR_FLUSH_ERR);
	kv_map(t->a, mr, 1);
	kv_register(t->a, mr, 17, KV_ANY_ACCESS, 0);
	kv_expect(t->a, 17, IB_WC_WR_FLUSH_ERR);
	kv_expect_nothing(t->a);
}

static void fastreg_flushed_request_leaves_no_key(struct kv_test *t)
{
	struct ib_mr **mr;

	if (!kv_fast_pair(t, kv_plain))
		return;
	mr = t->a->fast_mr;
	for (int i = 0; i < 2; i++) {
		kv_grant(t->a, mr[i], 1, KV_ANY_ACCESS);
		kv_expect_write(t->a, mr[i]->rkey, 1);
	}
	kv_send_chain(t->a, 1, 1, 0);
	kv_invalidate(t->a, mr[0]->rkey, 2, IB_SEND_FENCE);
	kv_map(t->a, mr[2], 1);
	kv_register(t->a, mr[2], 3, KV_ANY_ACCESS, 0);
	kv_expect_nothing(t->a);
	kv_expect_write(t->a, mr[0]->rkey, 1);
	kv_expect_write(t->a, mr[2]->rkey, 1);

	kv_move(t->a, IB_QPS_ERR);
	kv_invalidate(t->a, mr[1]->rkey, 4, 0);
	kv_expect_run(t->a, 1, 4, IB_WC_WR_FLUSH_ERR);
	kv_reconnect(t);
	for (int i = 0; i < 3; i++)
		kv_expect_no_access(t->a, IB_WR_RDMA_WRITE, mr[i]->rkey, KV_IOVA);

	/* So does one that a move to RESET drops. */
	kv_grant(t->a, mr[0], 1, KV_ANY_ACCESS);
	kv_expect_write(t->a, mr[0]->rkey, 1);
	kv_send_chain(t->a, 1, 1, 0);
	kv_invalidate(t->a, mr[0]->rkey, 2, IB_SEND_FENCE);
	kv_reconnect(t);
	kv_expect_no_access(t->a, IB_WR_RDMA_WRITE, mr[0]->rkey, KV_IOVA);
}

/* Consumers free a connection when such a request completes. */
static void fastreg_flush_comes_after_earlier_entries(struct kv_test *t)
{
	if (!kv_fast_pair(t, kv_plain))
		return;
	kv_grant(t->a, t->a->fast_mr[0], 1, KV_ANY_ACCESS);
	kv_revoke(t->a, t->a->fast_mr[0]);
	kv_recv_chain(t->a, 1, 2);
	kv_send_chain(t->b, 1, 2, IB_SEND_SIGNALED);
	kv_expect_run(t->b, 1, 2, IB_WC_SUCCESS);

	kv_move(t->a, IB_QPS_ERR);
	kv_invalidate(t->a, t->a->fast_mr[0]->rkey, 3, 0);
	kv_send(t->a, 4, 0, 0);
	kv_expect_run(t->a, 1, 2, IB_WC_SUCCESS);
	kv_expect_run(t->a, 3, 2, IB_WC_WR_FLUSH_ERR);
	kv_expect_nothing(t->a);
}

static void kv_count_flush(struct ib_cq *cq, struct ib_wc *wc)
{
	struct kv_end *end = cq->cq_context;

	if (wc->status == IB_WC_WR_FLUSH_ERR)
		atomic_inc(&end->notifications);
}

static void fastreg_drains(struct kv_test *t)
{
	static struct ib_cqe cqe = { .done = kv_count_flush };
	struct kv_options options = { .callbacks = true };
	uintptr_t id = (uintptr_t)&cqe;

	if (!kv_fast_pair(t, options))
		return;
	kv_map(t->a, t->a->fast_mr[0], 1);
	kv_send(t->a, id, 0, 0);
	kv_register(t->a, t->a->fast_mr[0], id, KV_ANY_ACCESS, 0);
	kv_invalidate(t->a, t->a->fast_mr[0]->rkey, id, IB_SEND_FENCE);
	ib_drain_qp(t->a->qp);
	kv_equal(t, atomic_read(&t->a->notifications), 3);
}

static void kv_expect_failure(struct kv_test *t, u64 id)
{
	kv_send(t->a, id + 1, 0, 0);
	kv_expect(t->a, id, IB_WC_MW_BIND_ERR);
	kv_expect(t->a, id + 1, IB_WC_WR_FLUSH_ERR);
	kv_recv(t->a, 100, 0, 0);
	kv_expect(t->a, 100, IB_WC_WR_FLUSH_ERR);
	kv_reconnect(t);
}

static void fastreg_mistakes_stop_the_qp(struct kv_test *t)
{
	struct ib_mr *mr;
	u32 key;

	if (!kv_fast_pair(t, kv_plain))
		return;
	mr = t->a->fast_mr[0];
	kv_grant(t->a, mr, 1, KV_ANY_ACCESS);
	key = mr->rkey;

	kv_map(t->a, mr, 2);
	kv_register(t->a, mr, 1, KV_ANY_ACCESS, 0);
	kv_expect_failure(t, 1);
	kv_invalidate(t->a, ib_inc_rkey(key), 3, 0);
	kv_expect_failure(t, 3);
	kv_invalidate(t->a, t->a->mr->rkey, 5, 0);
	kv_expect_failure(t, 5);
	kv_expect_write(t->a, key, 1);
}

/* With the default parameters. */
static void fastreg_is_not_for_file_systems(struct kv_test *t)
{
	static const char * const owners[] = { "rpcrdma", "cifs", "smbdirect" };

	for (int i = 0; i < ARRAY_SIZE(owners); i++) {
		struct kv_options options = { .owner = owners[i], .server = true };

		if (!kv_twins(t, options))
			return;
		kv_equal(t, PTR_ERR(ib_alloc_mr(t->a->pd, IB_MR_TYPE_MEM_REG, 1)), -EPERM);
	}
}

static void fastreg_refuses_bad_requests(struct kv_test *t)
{
	struct ib_mr *mr;
	u32 limit;

	if (!kv_fast_pair(t, kv_plain))
		return;
	mr = t->a->fast_mr[0];
	limit = t->a->device->attrs.max_fast_reg_page_list_len;
	kv_equal(t, PTR_ERR(ib_alloc_mr(t->a->pd, IB_MR_TYPE_MEM_REG, 2 * limit + 1)), -EINVAL);
	kv_equal(t, PTR_ERR(ib_alloc_mr(t->a->pd, IB_MR_TYPE_MEM_REG, 0)), -EINVAL);
	kv_equal(t, PTR_ERR(ib_alloc_mr(t->a->pd, IB_MR_TYPE_SG_GAPS, 1)), -EINVAL);

	kv_expect_refusal(t->a, mr, mr->rkey, KV_ANY_ACCESS);
	kv_map(t->a, mr, 1);
	kv_map(t->a, t->a->fast_mr[1], 1);
	kv_expect_refusal(t->b, mr, mr->rkey, KV_ANY_ACCESS);
	kv_expect_refusal(t->a, t->a->mr, t->a->mr->rkey, KV_ANY_ACCESS);
	kv_expect_refusal(t->a, mr, t->a->fast_mr[1]->rkey, KV_ANY_ACCESS);
	kv_expect_refusal(t->a, mr, mr->rkey, IB_ACCESS_REMOTE_WRITE);
	mr->length++;
	kv_expect_refusal(t->a, mr, mr->rkey, KV_ANY_ACCESS);
	mr->length = 1;
	mr->iova++;
	kv_expect_refusal(t->a, mr, mr->rkey, KV_ANY_ACCESS);

	kv_expect_nothing(t->a);
	kv_grant(t->a, mr, 1, KV_ANY_ACCESS);
	kv_revoke(t->a, mr);
	kv_expect_refusal(t->a, mr, mr->rkey, KV_ANY_ACCESS);
}

static void kv_post_burst(struct kv_test *t, struct rnd_state *dice, int page_of[KV_FAST_MRS],
			  unsigned long *signalled, u32 *posted)
{
	for (int i = 0; i < KV_FAST_MRS; i++) {
		struct ib_mr *mr = t->a->fast_mr[i];
		u32 roll = prandom_u32_state(dice);
		int flags = (roll & 1 ? IB_SEND_SIGNALED : 0) | (roll & 14 ? 0 : IB_SEND_FENCE);
		u32 first = *posted;
		struct kv_send send;

		if (roll & BIT(4)) {
			kv_build(t->a, &send, IB_WR_RDMA_WRITE, (*posted)++, 0, 0);
			send.wr.send_flags = flags;
			kv_post(t->a, &send);
		}
		if (page_of[i] >= 0 && roll & 0x60) {
			kv_invalidate(t->a, mr->rkey, (*posted)++, flags);
			page_of[i] = -1;
		}
		if (page_of[i] < 0 && roll & 0x180) {
			page_of[i] = (roll >> 16) % KV_PAGES;
			kv_map(t->a, mr, page_of[i]);
			ib_update_fast_reg_key(mr, mr->rkey + (roll >> 9 & 1));
			kv_register(t->a, mr, (*posted)++, roll >> 29 ? KV_ANY_ACCESS : KV_WRITABLE,
				    flags);
		}
		if (flags & IB_SEND_SIGNALED)
			bitmap_set(signalled, first, *posted - first);
	}
}

/* After a failure each request must be flushed once, in order. Returns false then. */
static bool kv_collect_burst(struct kv_test *t, unsigned long signalled, u32 last, bool may_fail)
{
	struct ib_wc *wc = &t->a->wc;
	bool failed = false;
	int polled;

	for (u32 next = 0; next <= last && !kv_failed(t); next = wc->wr_id + 1) {
		u32 due = find_next_bit(&signalled, BITS_PER_LONG, next);

		read_poll_timeout(ib_poll_cq, polled, polled, 200, KV_PATIENCE_US, false, t->a->cq,
				  1, wc);
		if (!kv_equal(t, polled, 1))
			break;

		if (failed) {
			kv_equal(t, wc->status, IB_WC_WR_FLUSH_ERR);
			kv_equal(t, wc->wr_id, next);
		} else if (wc->status != IB_WC_SUCCESS) {
			failed = kv_true(t, may_fail && wc->wr_id >= next && wc->wr_id <= due);
		} else {
			kv_equal(t, wc->wr_id, due);
		}
	}
	return !failed;
}

static void kv_post_at_random(struct kv_test *t, u32 bursts, bool may_fail)
{
	int page_of[KV_FAST_MRS] = { [0 ... KV_FAST_MRS - 1] = -1 };
	struct rnd_state dice;

	prandom_seed_state(&dice, kv_seed);
	while (bursts-- && !kv_failed(t)) {
		u32 chosen = prandom_u32_state(&dice) % KV_FAST_MRS;
		unsigned long signalled = 0;
		struct kv_send send;
		u32 last = 0;

		kv_post_burst(t, &dice, page_of, &signalled, &last);
		kv_build(t->a, &send, IB_WR_RDMA_WRITE, last, 0, 0);
		kv_post(t->a, &send);
		if (!kv_collect_burst(t, signalled | BIT(last), last, may_fail))
			break;
		if (!may_fail && page_of[chosen] >= 0)
			kv_expect_write(t->a, t->a->fast_mr[chosen]->rkey, page_of[chosen]);
	}
	kv_expect_nothing(t->a);
}

static void fastreg_at_random(struct kv_test *t)
{
	if (kv_fast_pair(t, kv_plain))
		kv_post_at_random(t, 60, false);
}

/* For a card that is made to fail meanwhile. */
static void fastreg_with_any_outcome(struct kv_test *t)
{
	if (kv_fast_pair(t, kv_plain))
		kv_post_at_random(t, 6, true);
}

const struct kv_case kv_fastreg_cases[] = {
	KV_CASE(fastreg_scattered_pages),
	KV_CASE(fastreg_revoked_key_reaches_nothing),
	KV_CASE(fastreg_grants_no_more_than_asked),
	KV_CASE(fastreg_consumer_changes_the_key),
	KV_CASE(fastreg_keys_do_not_come_back),
	KV_CASE(fastreg_pages_wait_for_the_sync),
	KV_CASE(fastreg_queue_does_not_fill_during_a_sync),
	KV_CASE(fastreg_writes_no_cqe_unasked),
	KV_CASE(fastreg_mapping_changes_nothing_yet),
	KV_CASE(fastreg_completes_in_order),
	KV_CASE(fastreg_invalidation_waits_for_a_send_from_its_mr),
	KV_CASE(fastreg_raises_events),
	KV_CASE(fastreg_is_flushed),
	KV_CASE(fastreg_flushed_request_leaves_no_key),
	KV_CASE(fastreg_flush_comes_after_earlier_entries),
	KV_CASE(fastreg_drains),
	KV_CASE(fastreg_mistakes_stop_the_qp),
	KV_CASE(fastreg_is_not_for_file_systems),
	KV_CASE(fastreg_refuses_bad_requests),
	KV_CASE(fastreg_at_random),
	KV_CASE(fastreg_with_any_outcome),
	{}
};
