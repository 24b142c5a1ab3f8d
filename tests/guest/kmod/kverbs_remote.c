// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A case between two hosts, which run it at the same time. Two cards of one host would agree on
 * a mistake of byte order. Each host logs how to reach it, and waits to find the other's line
 * in the parameter "remote", followed by 1 if that host is big-endian, or else by 0.
 * Once connected, it waits for "remote_ready", which says that the other is connected too.
 */

#include <linux/module.h>
#include <linux/swab.h>

#include "kverbs.h"

/* No two bytes of a value are alike. The sum carries out of every byte but the highest. */
#define KV_START	0x0182a3c4e5f6d7b8ULL
#define KV_ADDEND	0x1090b0d0f0e1c2d3ULL
#define KV_SUM		0x12135495d6d89a8bULL
#define KV_SWAP		0xf1e2d3c4b5a69788ULL

#define KV_IMMEDIATE	0x11223344
#define KV_LENGTH	3001
#define KV_READ_AT	SZ_4K
#define KV_WRITE_AT	SZ_8K
#define KV_SEND_AT	SZ_16K

enum { KV_LID, KV_REQUESTER, KV_RESPONDER, KV_RKEY, KV_ADDRESS, KV_BIG_ENDIAN, KV_FACTS };

static u64 kv_remote[KV_FACTS];
static unsigned int kv_known;
module_param_array_named(remote, kv_remote, ullong, &kv_known, 0200);
MODULE_PARM_DESC(remote, "How to reach the other host");

static bool kv_remote_ready;
module_param_named(remote_ready, kv_remote_ready, bool, 0200);
MODULE_PARM_DESC(remote_ready, "The other host has connected");

/* As much of an end on the other host as it takes to connect and post to it. */
struct kv_far_end {
	struct kv_end end;
	struct ib_qp qp;
	struct ib_mr mr;
};

static void kv_connect_to(struct kv_end *end, struct kv_far_end *far, u32 qpn)
{
	far->qp.qp_num = qpn;
	far->mr.rkey = kv_remote[KV_RKEY];
	far->end.qp = &far->qp;
	far->end.mr = &far->mr;
	far->end.lid = kv_remote[KV_LID];
	far->end.dma = kv_remote[KV_ADDRESS];
	end->peer = &far->end;
	kv_connect(end);
}

static bool kv_meet(struct kv_test *t, struct kv_end *requester, struct kv_end *responder)
{
	struct kv_far_end *far = kcalloc(2, sizeof(*far), GFP_KERNEL);
	unsigned int known;
	bool ready;

	t->scratch = far;
	WRITE_ONCE(kv_known, 0);
	WRITE_ONCE(kv_remote_ready, false);
	pr_info("kverbs: reach me at %u,%u,%u,%u,%pad\n", responder->lid, requester->qp->qp_num,
		responder->qp->qp_num, responder->mr->rkey, &responder->dma);
	if (!kv_true(t, far) ||
	    !kv_ok(t, read_poll_timeout(READ_ONCE, known, known == KV_FACTS, 10 * USEC_PER_MSEC,
					KV_PATIENCE_US, false, kv_known)))
		return false;

	kernel_param_lock(THIS_MODULE);
	kv_connect_to(responder, &far[0], kv_remote[KV_REQUESTER]);
	kv_connect_to(requester, &far[1], kv_remote[KV_RESPONDER]);
	kernel_param_unlock(THIS_MODULE);
	pr_info("kverbs: connected\n");
	return kv_ok(t, read_poll_timeout(READ_ONCE, ready, ready, 10 * USEC_PER_MSEC,
					  KV_PATIENCE_US, false, kv_remote_ready));
}

static void kv_expect_word(struct kv_test *t, const char *what, u64 actual, u64 expected)
{
	kv_check(t, actual == expected, "%s is %#018llx, not %#018llx", what, actual, expected);
}

static void kv_remote_atomic(struct kv_end *end, enum ib_wr_opcode opcode, u64 compare_add,
			     u64 original)
{
	u64 *result = (u64 *)end->buffer;
	struct kv_send send;

	*result = 0;
	kv_build(end, &send, opcode, 1, 0, sizeof(*result));
	send.atomic.compare_add = compare_add;
	send.atomic.swap = KV_SWAP;
	kv_post(end, &send);
	kv_expect(end, 1, IB_WC_SUCCESS);
	kv_expect_word(end->test, "an atomic's result", *result, original);
}

static void kv_remote_transfer(struct kv_end *end, enum ib_wr_opcode opcode, u32 offset, u32 length)
{
	struct kv_send send;

	kv_build(end, &send, opcode, 2, offset, length);
	send.wr.ex.imm_data = cpu_to_be32(KV_IMMEDIATE);
	kv_post(end, &send);
	kv_expect(end, 2, IB_WC_SUCCESS);
}

/*
 * The architecture has the target of an atomic in the responder's byte order, and the result in
 * the requester's. An RDMA read converts nothing.
 */
static void kv_remote_atomics(struct kv_end *end)
{
	kv_remote_atomic(end, IB_WR_ATOMIC_FETCH_AND_ADD, KV_ADDEND, KV_START);
	kv_remote_atomic(end, IB_WR_ATOMIC_CMP_AND_SWP, swab64(KV_SUM), KV_SUM);
	kv_remote_atomic(end, IB_WR_ATOMIC_CMP_AND_SWP, ror64(KV_SUM, 32), KV_SUM);
	kv_remote_atomic(end, IB_WR_ATOMIC_CMP_AND_SWP, KV_SUM, KV_SUM);

	kv_remote_transfer(end, IB_WR_RDMA_READ, 0, sizeof(u64));
	kv_expect_word(end->test, "the other host's word",
		       kv_remote[KV_BIG_ENDIAN] ? be64_to_cpup((__be64 *)end->buffer) :
						  le64_to_cpup((__le64 *)end->buffer), KV_SWAP);
}

/* The other host's ends have the same patterns as ours. */
static void remote_host(struct kv_test *t)
{
	struct kv_end *requester = kv_open(t, t->device[0], kv_plain);
	struct kv_end *responder = kv_open(t, t->device[0], kv_plain);
	struct ib_wc *wc;

	if (kv_failed(t))
		return;
	*(u64 *)responder->buffer = KV_START;
	if (!kv_meet(t, requester, responder))
		return;
	kv_recv(responder, 3, KV_SEND_AT, KV_LENGTH);

	kv_remote_atomics(requester);
	kv_remote_transfer(requester, IB_WR_RDMA_READ, KV_READ_AT, KV_LENGTH);
	kv_expect_data(requester, KV_READ_AT, responder, KV_READ_AT, KV_LENGTH);
	kv_remote_transfer(requester, IB_WR_RDMA_WRITE, KV_WRITE_AT, KV_LENGTH);
	kv_remote_transfer(requester, IB_WR_SEND_WITH_IMM, KV_SEND_AT, KV_LENGTH);

	wc = kv_expect(responder, 3, IB_WC_SUCCESS);
	kv_equal(t, wc->byte_len, KV_LENGTH);
	kv_equal(t, be32_to_cpu(wc->ex.imm_data), KV_IMMEDIATE);
	kv_expect_data(responder, KV_SEND_AT, requester, KV_SEND_AT, KV_LENGTH);
	kv_expect_data(responder, KV_WRITE_AT, requester, KV_WRITE_AT, KV_LENGTH);
	kv_expect_word(t, "this host's word", *(u64 *)responder->buffer, KV_SWAP);
}

const struct kv_case kv_remote_cases[] = {
	KV_CASE(remote_host),
	{}
};
