// SPDX-License-Identifier: GPL-2.0-or-later
/* Cases for each operation, flag and kind of address. */

#include "kverbs.h"

#define KV_IMMEDIATE	cpu_to_be32(0x11223344)
#define KV_MAX_SGES	64

static void kv_transfer(struct kv_test *t, enum ib_wr_opcode opcode, u32 offset, u32 length)
{
	bool immediate = opcode == IB_WR_SEND_WITH_IMM || opcode == IB_WR_RDMA_WRITE_WITH_IMM;
	bool write = opcode == IB_WR_RDMA_WRITE || opcode == IB_WR_RDMA_WRITE_WITH_IMM;
	u32 skip = t->a->options.type == IB_QPT_UD ? KV_GRH : 0;
	struct kv_send send;
	struct ib_wc *wc;

	kv_recv(t->b, 2, offset, write ? 0 : skip + length);
	kv_build(t->a, &send, opcode, 1, offset, length);
	send.wr.ex.imm_data = KV_IMMEDIATE;
	kv_post(t->a, &send);
	kv_equal(t, kv_expect(t->a, 1, IB_WC_SUCCESS)->opcode,
		 write ? IB_WC_RDMA_WRITE : IB_WC_SEND);

	if (opcode == IB_WR_RDMA_WRITE) {
		/* On UC only a later message shows that the write has landed. */
		kv_send(t->a, 3, 0, 0);
		kv_expect(t->a, 3, IB_WC_SUCCESS);
		kv_equal(t, kv_expect(t->b, 2, IB_WC_SUCCESS)->byte_len, 0);
	} else {
		wc = kv_expect(t->b, 2, IB_WC_SUCCESS);
		kv_equal(t, wc->opcode, write ? IB_WC_RECV_RDMA_WITH_IMM : IB_WC_RECV);
		kv_equal(t, wc->byte_len, skip + length);
		kv_equal(t, !!(wc->wc_flags & IB_WC_WITH_IMM), immediate);
		kv_true(t, !immediate || wc->ex.imm_data == KV_IMMEDIATE);
	}
	kv_expect_data(t->b, offset + skip, t->a, offset, length);
	kv_expect_data(t->b, offset + skip + length, t->b, offset + skip + length, 8);
}

static void kv_sends_and_writes(struct kv_test *t, struct kv_options options)
{
	static const u32 lengths[] = { 0, 1, 1024, 5003 };
	u32 offset = 0;

	if (!kv_twins(t, options))
		return;
	for (int opcode = IB_WR_RDMA_WRITE; opcode <= IB_WR_SEND_WITH_IMM; opcode++) {
		for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
			kv_transfer(t, opcode, offset, lengths[i]);
			offset += lengths[i] + 9;
		}
	}
}

static void rc(struct kv_test *t)
{
	kv_sends_and_writes(t, kv_plain);
}

static void uc(struct kv_test *t)
{
	kv_sends_and_writes(t, (struct kv_options){ .type = IB_QPT_UC });
}

static void rc_grh(struct kv_test *t)
{
	kv_sends_and_writes(t, (struct kv_options){ .grh = true });
}

static void ud(struct kv_test *t)
{
	struct kv_options options = { .type = IB_QPT_UD };

	if (!kv_twins(t, options))
		return;
	kv_transfer(t, IB_WR_SEND, 0, 0);
	kv_transfer(t, IB_WR_SEND, 100, 2048);
	kv_transfer(t, IB_WR_SEND_WITH_IMM, 4000, 33);
	kv_equal(t, t->b->wc.src_qp, t->a->qp->qp_num);
	kv_equal(t, t->b->wc.slid, t->a->lid);
	kv_equal(t, t->b->wc.sl, 3);
	kv_equal(t, t->b->wc.wc_flags & IB_WC_GRH, 0);
}

static void ud_grh(struct kv_test *t)
{
	struct kv_options options = { .type = IB_QPT_UD, .grh = true };
	struct ib_grh *grh;

	if (!kv_twins(t, options))
		return;
	kv_transfer(t, IB_WR_SEND, 0, 500);
	grh = (struct ib_grh *)t->b->buffer;
	kv_true(t, t->b->wc.wc_flags & IB_WC_GRH);
	kv_equal(t, be32_to_cpu(grh->version_tclass_flow), 0x62854321);
	kv_equal(t, grh->hop_limit, 9);
	kv_ok(t, memcmp(&grh->sgid, &t->a->gid, sizeof(grh->sgid)));
	kv_ok(t, memcmp(&grh->dgid, &t->b->gid, sizeof(grh->dgid)));
}

static void read_then_fenced_send(struct kv_test *t)
{
	struct kv_send read, send;

	if (!kv_twins(t, kv_plain))
		return;
	kv_recv(t->b, 3, SZ_16K, 9001);
	kv_build(t->a, &read, IB_WR_RDMA_READ, 1, 3, 9001);
	kv_build(t->a, &send, IB_WR_SEND, 2, 3, 9001);
	read.wr.next = &send.wr;
	send.wr.send_flags |= IB_SEND_FENCE;
	kv_post(t->a, &read);

	kv_equal(t, kv_expect(t->a, 1, IB_WC_SUCCESS)->opcode, IB_WC_RDMA_READ);
	kv_equal(t, t->a->wc.byte_len, 9001);
	kv_expect_data(t->a, 3, t->b, 3, 9001);
	kv_expect(t->a, 2, IB_WC_SUCCESS);
	kv_expect(t->b, 3, IB_WC_SUCCESS);
	/* Without the fence, the send could carry what the read has yet to replace. */
	kv_expect_data(t->b, SZ_16K, t->b, 3, 9001);
}

static void kv_atomic(struct kv_test *t, bool swap, u64 compare_add, u64 after)
{
	u64 *remote = (u64 *)t->b->buffer, *local = (u64 *)t->a->buffer;
	u64 before = *remote;
	struct kv_send send;

	kv_build(t->a, &send, swap ? IB_WR_ATOMIC_CMP_AND_SWP : IB_WR_ATOMIC_FETCH_AND_ADD, 1, 0,
		 sizeof(*local));
	send.atomic.compare_add = compare_add;
	send.atomic.swap = 0x0102030405060708;
	kv_post(t->a, &send);
	kv_equal(t, kv_expect(t->a, 1, IB_WC_SUCCESS)->opcode,
		 swap ? IB_WC_COMP_SWAP : IB_WC_FETCH_ADD);
	kv_equal(t, t->a->wc.byte_len, sizeof(*local));
	kv_equal(t, *local, before);
	kv_equal(t, *remote, after);
}

static void atomics(struct kv_test *t)
{
	if (!kv_twins(t, kv_plain))
		return;
	*(u64 *)t->b->buffer = 0x1ffffffff;
	kv_atomic(t, false, 0x100000002, 0x300000001);
	kv_atomic(t, true, 0x200000001, 0x300000001);
	kv_atomic(t, true, 0x300000001, 0x0102030405060708);
}

static void solicited(struct kv_test *t)
{
	if (!kv_twins(t, kv_plain))
		return;
	kv_ok(t, ib_req_notify_cq(t->b->cq, IB_CQ_SOLICITED));
	kv_exchange(t->a, 0, 1);
	kv_expect_nothing(t->b);
	kv_equal(t, atomic_read(&t->b->notifications), 0);

	kv_recv_chain(t->b, 1, 1);
	kv_send_chain(t->a, 1, 1, IB_SEND_SOLICITED);
	kv_expect_count(t, &t->b->notifications, 1, "completion event");
	kv_expect_messages(t->b, 1, 1);
}

/* More rounds than a mem-free card has sequence numbers. */
static void one_event_per_arming(struct kv_test *t)
{
	if (!kv_twins(t, kv_plain))
		return;
	for (int round = 1; round <= 6; round++) {
		kv_ok(t, ib_req_notify_cq(t->b->cq, IB_CQ_NEXT_COMP));
		kv_exchange(t->a, 0, 3);
		kv_expect_count(t, &t->b->notifications, round, "completion event");
	}
}

static void unsignalled(struct kv_test *t)
{
	struct kv_options options = { .depth = 8 };

	if (!kv_twins(t, options))
		return;
	/* Each lap needs the slots that the last one's single completion has freed. */
	for (u32 first = 0; first < 32; first += 8) {
		kv_recv_chain(t->b, first, 8);
		kv_send_chain(t->a, first, 7, 0);
		kv_send_chain(t->a, first + 7, 1, IB_SEND_SIGNALED);
		kv_expect(t->a, first + 7, IB_WC_SUCCESS);
		kv_expect_messages(t->b, first, 8);
	}
	kv_expect_nothing(t->a);
}

static void inline_data(struct kv_test *t)
{
	struct kv_options options = { .max_inline = 100, .sges = 2 };
	struct ib_sge sges[2] = {};
	struct kv_send send;
	u32 most;

	if (!kv_twins(t, options))
		return;
	most = t->a->cap.max_inline_data;
	kv_true(t, most >= 100);
	kv_build(t->a, &send, IB_WR_SEND, 1, 0, 0);
	send.wr.send_flags |= IB_SEND_INLINE;
	send.wr.sg_list = sges;
	send.wr.num_sge = 2;
	sges[0] = (struct ib_sge){ (uintptr_t)t->a->buffer, 7 };
	sges[1] = (struct ib_sge){ (uintptr_t)t->a->buffer + 7, most - 6 };
	kv_equal(t, ib_post_send(t->a->qp, &send.wr, NULL), -EINVAL);

	/* With no receive yet, the data is sent again after the buffer has changed. */
	sges[1].length--;
	kv_post(t->a, &send);
	memset(t->a->buffer, 0, most);
	kv_recv(t->b, 2, 0, most);
	kv_expect(t->a, 1, IB_WC_SUCCESS);
	kv_equal(t, kv_expect(t->b, 2, IB_WC_SUCCESS)->byte_len, most);
	kv_expect_data(t->b, 0, t->a, 0, most);
}

/* Entries lie apart and in reverse order. With @holes, every other one is empty. */
static void kv_scatter(struct kv_test *t, u32 count, bool srq, bool holes)
{
	struct kv_options a = { .sges = count };
	struct kv_options b = { .sges = count, .srq = srq };
	struct ib_recv_wr recv = { .wr_id = 2, .num_sge = count };
	struct ib_sge *gather, *scatter;
	struct kv_send send;
	u32 total = 0;

	if (!kv_true(t, count > 1 && count <= KV_MAX_SGES) ||
	    !kv_pair(t, a, b))
		return;
	t->scratch = kcalloc(2 * count, sizeof(*gather), GFP_KERNEL);
	if (!kv_true(t, t->scratch))
		return;

	gather = t->scratch;
	scatter = gather + count;
	for (u32 i = 0; i < count; i++) {
		u32 length = holes && i % 2 == 0 ? 0 : 50 + i;

		gather[i] = kv_sge(t->a, (count - i) * 200, length);
		scatter[i] = kv_sge(t->b, i * 300, length);
		total += length;
	}
	recv.sg_list = scatter;
	kv_post_recv(t->b, &recv);
	kv_build(t->a, &send, IB_WR_SEND, 1, 0, 0);
	send.wr.sg_list = gather;
	send.wr.num_sge = count;
	kv_post(t->a, &send);

	kv_expect(t->a, 1, IB_WC_SUCCESS);
	kv_equal(t, kv_expect(t->b, 2, IB_WC_SUCCESS)->byte_len, total);
	for (u32 i = 0; i < count; i++)
		kv_expect_data(t->b, i * 300, t->a, (count - i) * 200, scatter[i].length);
}

static void longest_scatter_list(struct kv_test *t)
{
	kv_scatter(t, min(t->device[0]->attrs.max_send_sge, t->device[1]->attrs.max_recv_sge),
		   false, false);
}

/* SRP posts these only if its pages happen to be contiguous. */
static void rdma_with_several_entries(struct kv_test *t)
{
	struct kv_options options = { .sges = 2 };
	struct ib_sge sges[2];
	struct kv_send send;

	if (!kv_twins(t, options))
		return;

	for (int read = 0; read < 2; read++) {
		sges[0] = kv_sge(t->a, 4000 * read + 500, 100);
		sges[1] = kv_sge(t->a, 4000 * read, 60);
		kv_build(t->a, &send, read ? IB_WR_RDMA_READ : IB_WR_RDMA_WRITE, read, 1000, 0);
		send.wr.sg_list = sges;
		send.wr.num_sge = 2;
		kv_post(t->a, &send);
		kv_expect(t->a, read, IB_WC_SUCCESS);
	}
	kv_expect_data(t->b, 1100, t->a, 0, 60);
	kv_expect_data(t->a, 4500, t->a, 500, 100);
	kv_expect_data(t->a, 4000, t->a, 0, 60);
}

static void longest_srq_scatter_list(struct kv_test *t)
{
	kv_scatter(t, min(t->device[0]->attrs.max_send_sge, t->device[1]->attrs.max_srq_sge),
		   true, false);
}

static void empty_entries(struct kv_test *t)
{
	kv_scatter(t, 5, false, true);
}

static void empty_srq_entries(struct kv_test *t)
{
	kv_scatter(t, 5, true, true);
}

static void kv_multicast_round(struct kv_test *t, struct ib_ah *group, u32 round, u32 members)
{
	struct kv_send send;

	kv_build(t->a, &send, IB_WR_SEND, round, round * 100, 60);
	send.ud.ah = group;
	send.ud.remote_qpn = IB_MULTICAST_QPN;
	kv_post(t->a, &send);
	kv_expect(t->a, round, IB_WC_SUCCESS);

	for (u32 i = 0; i < 2; i++) {
		struct kv_end *end = &t->end[2 * i + 1];

		if (i < members) {
			kv_true(t, kv_expect(end, round, IB_WC_SUCCESS)->wc_flags & IB_WC_GRH);
			kv_expect_data(end, round * 100 + KV_GRH, t->a, round * 100, 60);
		}
		kv_expect_nothing(end);
	}
}

static void multicast(struct kv_test *t)
{
	struct kv_options options = { .type = IB_QPT_UD };
	union ib_gid gid = { .raw = { 0xff, 0x12, [15] = 0x77 } };
	struct rdma_ah_attr attr;
	const u16 lid = 0xc077;
	struct ib_ah *group;

	if (!kv_twins(t, options) || !kv_twins(t, options))
		return;
	attr = kv_address(t->a);
	rdma_ah_set_dlid(&attr, lid);
	rdma_ah_set_grh(&attr, &gid, 0, 0, 1, 0);
	group = rdma_create_ah(t->a->pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
	if (!kv_ok(t, PTR_ERR_OR_ZERO(group)))
		return;

	for (u32 i = 1; i < 4; i += 2) {
		kv_ok(t, ib_attach_mcast(t->end[i].qp, &gid, lid));
		for (u32 round = 0; round < 3; round++)
			kv_recv(&t->end[i], round, round * 100, 100);
	}
	kv_multicast_round(t, group, 0, 2);
	kv_ok(t, ib_detach_mcast(t->end[3].qp, &gid, lid));
	kv_multicast_round(t, group, 1, 1);
	kv_ok(t, ib_detach_mcast(t->end[1].qp, &gid, lid));
	kv_multicast_round(t, group, 2, 0);
	rdma_destroy_ah(group, RDMA_DESTROY_AH_SLEEPABLE);
}

/* It arrives as a plain send, and the key stays good. */
static void kv_send_with_invalidate(struct kv_test *t, const char *owner)
{
	struct kv_options options = { .owner = owner, .server = true };
	struct kv_send send;

	if (!kv_twins(t, options))
		return;

	kv_recv(t->b, 1, 0, 100);
	kv_build(t->a, &send, IB_WR_SEND_WITH_INV, 2, 0, 100);
	send.wr.ex.invalidate_rkey = t->b->mr->rkey;
	kv_post(t->a, &send);
	kv_equal(t, kv_expect(t->a, 2, IB_WC_SUCCESS)->opcode, IB_WC_SEND);
	kv_equal(t, kv_expect(t->b, 1, IB_WC_SUCCESS)->wc_flags, 0);
	kv_expect_data(t->b, 0, t->a, 0, 100);

	kv_build(t->a, &send, IB_WR_RDMA_WRITE, 3, 200, 100);
	kv_post(t->a, &send);
	kv_expect(t->a, 3, IB_WC_SUCCESS);
}

static void send_with_invalidate(struct kv_test *t)
{
	kv_send_with_invalidate(t, "rpcrdma");
	kv_send_with_invalidate(t, "nvmet_rdma");
	kv_send_with_invalidate(t, "ib_isert");
}

static void send_with_invalidate_is_refused_to_others(struct kv_test *t)
{
	struct kv_options options = { .owner = "rtrs_core" };
	struct kv_send send;

	if (!kv_twins(t, options))
		return;

	kv_recv(t->b, 1, 0, 100);
	kv_build(t->a, &send, IB_WR_SEND_WITH_INV, 2, 0, 100);
	kv_equal(t, ib_post_send(t->a->qp, &send.wr, NULL), -EINVAL);
	kv_expect_nothing(t->b);
}

const struct kv_case kv_transfer_cases[] = {
	KV_CASE(send_with_invalidate),
	KV_CASE(send_with_invalidate_is_refused_to_others),
	KV_CASE(rc),
	KV_CASE(uc),
	KV_CASE(ud),
	KV_CASE(rc_grh),
	KV_CASE(ud_grh),
	KV_CASE(read_then_fenced_send),
	KV_CASE(atomics),
	KV_CASE(solicited),
	KV_CASE(one_event_per_arming),
	KV_CASE(unsignalled),
	KV_CASE(inline_data),
	KV_CASE(longest_scatter_list),
	KV_CASE(rdma_with_several_entries),
	KV_CASE(longest_srq_scatter_list),
	KV_CASE(empty_entries),
	KV_CASE(empty_srq_entries),
	KV_CASE(multicast),
	{}
};
