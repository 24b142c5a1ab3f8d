// SPDX-License-Identifier: GPL-2.0-or-later
/* Posts requests, and checks their completions, data and events. */

#include "kverbs.h"

/* The numbered messages of chains: each has its own place, the same at both ends. */
#define KV_MESSAGE	16
#define KV_QUIET_MS	30

static u32 kv_place(u32 number)
{
	return number * KV_MESSAGE % KV_BUFFER;
}

struct ib_sge kv_sge(const struct kv_end *end, u32 offset, u32 length)
{
	return (struct ib_sge){ end->dma + offset, length, end->pd->local_dma_lkey };
}

/* A signalled request. Where it names remote memory, that is at @offset too. */
void kv_build(struct kv_end *end, struct kv_send *send, enum ib_wr_opcode opcode, u64 id,
	      u32 offset, u32 length)
{
	struct kv_end *peer = end->peer;

	memset(send, 0, sizeof(*send));
	send->sge = kv_sge(end, offset, length);
	send->wr.wr_id = id;
	send->wr.opcode = opcode;
	send->wr.send_flags = IB_SEND_SIGNALED;
	send->wr.sg_list = &send->sge;
	send->wr.num_sge = !!length;

	if (end->options.type == IB_QPT_UD) {
		send->ud.ah = end->ah;
		send->ud.remote_qpn = peer->qp->qp_num;
		send->ud.remote_qkey = KV_QKEY;
	} else if (opcode == IB_WR_ATOMIC_CMP_AND_SWP || opcode == IB_WR_ATOMIC_FETCH_AND_ADD) {
		send->atomic.remote_addr = peer->dma + offset;
		send->atomic.rkey = peer->mr->rkey;
	} else {
		send->rdma.remote_addr = peer->dma + offset;
		send->rdma.rkey = peer->mr->rkey;
	}
}

void kv_post(struct kv_end *end, struct kv_send *send)
{
	if (!kv_failed(end->test))
		kv_ok(end->test, ib_post_send(end->qp, &send->wr, NULL));
}

void kv_send(struct kv_end *end, u64 id, u32 offset, u32 length)
{
	struct kv_send send;

	kv_build(end, &send, IB_WR_SEND, id, offset, length);
	kv_post(end, &send);
}

void kv_post_recv(struct kv_end *end, struct ib_recv_wr *wr)
{
	if (kv_failed(end->test))
		return;
	if (end->srq)
		kv_ok(end->test, ib_post_srq_recv(end->srq, wr, NULL));
	else
		kv_ok(end->test, ib_post_recv(end->qp, wr, NULL));
}

void kv_recv(struct kv_end *end, u64 id, u32 offset, u32 length)
{
	struct ib_sge sge = kv_sge(end, offset, length);
	struct ib_recv_wr wr = { .wr_id = id, .sg_list = &sge, .num_sge = !!length };

	kv_post_recv(end, &wr);
}

void kv_send_chain(struct kv_end *end, u32 first, u32 count, int flags)
{
	struct kv_send *sends = kvcalloc(count, sizeof(*sends), GFP_KERNEL);

	if (kv_true(end->test, sends)) {
		for (u32 i = 0; i < count; i++) {
			kv_build(end, &sends[i], IB_WR_SEND, first + i, kv_place(first + i),
				 KV_MESSAGE);
			sends[i].wr.send_flags = flags;
			sends[i].wr.next = i + 1 < count ? &sends[i + 1].wr : NULL;
		}
		kv_post(end, sends);
	}
	kvfree(sends);
}

void kv_recv_chain(struct kv_end *end, u32 first, u32 count)
{
	struct {
		struct ib_recv_wr wr;
		struct ib_sge sge;
	} *recvs = kvcalloc(count, sizeof(*recvs), GFP_KERNEL);

	if (kv_true(end->test, recvs)) {
		for (u32 i = 0; i < count; i++) {
			memset(end->buffer + kv_place(first + i), 0, KV_MESSAGE);
			recvs[i].sge = kv_sge(end, kv_place(first + i), KV_MESSAGE);
			recvs[i].wr.wr_id = first + i;
			recvs[i].wr.sg_list = &recvs[i].sge;
			recvs[i].wr.num_sge = 1;
			recvs[i].wr.next = i + 1 < count ? &recvs[i + 1].wr : NULL;
		}
		kv_post_recv(end, &recvs->wr);
	}
	kvfree(recvs);
}

/* Waits for the CQ's next completion, which must be this one. */
struct ib_wc *kv_expect(struct kv_end *end, u64 id, enum ib_wc_status status)
{
	struct kv_test *t = end->test;
	struct ib_wc *wc = &end->wc;
	int polled;

	if (kv_failed(t))
		return wc;

	memset(wc, 0xa5, sizeof(*wc));
	read_poll_timeout(ib_poll_cq, polled, polled, 200, KV_PATIENCE_US, false, end->cq, 1, wc);
	if (kv_check(t, polled == 1, "%s: polling for request %llu gave %d", end->device->name, id,
		     polled))
		kv_check(t, wc->wr_id == id && wc->status == status && wc->qp == end->qp,
			 "%s: request %llu, %s%s; expected %llu, %s", end->device->name, wc->wr_id,
			 ib_wc_status_msg(wc->status), wc->qp == end->qp ? "" : ", on another QP",
			 id, ib_wc_status_msg(status));
	return wc;
}

void kv_expect_run(struct kv_end *end, u32 first, u32 count, enum ib_wc_status status)
{
	for (u32 i = first; i < first + count; i++)
		kv_expect(end, i, status);
}

void kv_expect_messages(struct kv_end *end, u32 first, u32 count)
{
	for (u32 i = first; i < first + count; i++) {
		kv_equal(end->test, kv_expect(end, i, IB_WC_SUCCESS)->byte_len, KV_MESSAGE);
		kv_expect_data(end, kv_place(i), end->peer, kv_place(i), KV_MESSAGE);
	}
}

void kv_expect_nothing(struct kv_end *end)
{
	int polled;

	msleep(KV_QUIET_MS);
	polled = ib_poll_cq(end->cq, 1, &end->wc);
	kv_check(end->test, !polled, "%s: polling gave %d, request %llu; expected nothing",
		 end->device->name, polled, end->wc.wr_id);
}

/* With @from the same as @to, checks that the bytes are untouched. */
void kv_expect_data(struct kv_end *to, u32 offset, struct kv_end *from, u32 source, u32 length)
{
	u32 i = 0;

	while (i < length && to->buffer[offset + i] == kv_pattern(from, source + i))
		i++;
	kv_check(to->test, i == length, "%s: byte %u of %u at offset %u is wrong", to->device->name,
		 i, length, offset);
}

void kv_expect_count(struct kv_test *t, atomic_t *counter, int count, const char *what)
{
	int seen;

	read_poll_timeout(atomic_read, seen, seen >= count || kv_failed(t), 1000, KV_PATIENCE_US,
			  false, counter);
	kv_check(t, seen == count, "%s: %d times, not %d", what, seen, count);
}

void kv_expect_event(struct kv_end *end, enum ib_event_type type)
{
	kv_expect_count(end->test, &end->events[type], 1, ib_event_msg(type));
}

/* Sends a chain of messages over a connection, and checks them at both ends. */
void kv_exchange(struct kv_end *from, u32 first, u32 count)
{
	kv_recv_chain(from->peer, first, count);
	kv_send_chain(from, first, count, IB_SEND_SIGNALED);
	kv_expect_run(from, first, count, IB_WC_SUCCESS);
	kv_expect_messages(from->peer, first, count);
}
