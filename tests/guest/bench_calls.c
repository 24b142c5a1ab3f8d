// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Counts the instructions of a process's calls on mthca0, under --icount, with the loop that
 * makes them. "old" rows use ibv_post_send() and ibv_poll_cq(). "new" rows use ibv_wr_*() and
 * ibv_start_poll() in a thread domain, or the old calls if the provider has no such domains.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/costs.h"
#include "lib/link.h"

#define ROUNDS 3
#define REQUESTS 256
#define MAX_BATCH 16
#define BYTES 24
#define CARD_US 5000

static struct end near, far;
static struct ibv_cq *receive_cq;
static struct ibv_qp_ex *qp_ex;
static struct request sends[MAX_BATCH];
static struct ibv_recv_wr receives[MAX_BATCH];
static struct ibv_sge receive_sge;
static volatile uint64_t last_id;
static uint64_t clock_cost;
static int batch;

static struct ibv_cq *create_cq(bool extended)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = REQUESTS,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
		.parent_domain = near.pd,
	};
	struct ibv_cq *cq = extended ? ibv_cq_ex_to_cq(ibv_create_cq_ex(near.context, &attr)) :
				       ibv_create_cq(near.context, REQUESTS, NULL, NULL, 0);

	CHECK(cq);
	return cq;
}

/* The QP sends to itself. Its sends and receives complete on different CQs. */
static void open_qp(struct link_options options, bool extended)
{
	struct ibv_qp_init_attr_ex attr = {
		.cap = { REQUESTS, options.srq ? 0 : REQUESTS, 1, !options.srq, BYTES },
		.qp_type = options.type,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	struct ibv_parent_domain_init_attr domain = {};

	options.depth = REQUESTS;
	link_create(&near, &far, options);
	domain.td = extended ? ibv_alloc_td(near.context, &(struct ibv_td_init_attr){}) : NULL;
	if (domain.td) {
		domain.pd = near.pd;
		near.pd = ibv_alloc_parent_domain(near.context, &domain);
		attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	}
	near.cq = create_cq(domain.td);
	receive_cq = create_cq(domain.td);
	attr.send_cq = near.cq;
	attr.recv_cq = receive_cq;
	attr.srq = near.srq;
	attr.pd = near.pd;
	near.qp = ibv_create_qp_ex(near.context, &attr);
	CHECK(near.qp);
	qp_ex = domain.td ? ibv_qp_to_qp_ex(near.qp) : NULL;
	near.peer = &near;
	move_to_rtr(&near);
	move_to_rts(&near);
}

static void prepare_lists(bool inline_data)
{
	receive_sge = span(&near, 0, GRH_BYTES + BYTES);
	for (int i = 0; i < batch; i++) {
		prepare(&sends[i], &near, IBV_WR_SEND, i, 1024, BYTES);
		sends[i].wr.send_flags |= inline_data ? IBV_SEND_INLINE : 0;
		sends[i].wr.next = i + 1 < batch ? &sends[i + 1].wr : NULL;
		receives[i] = (struct ibv_recv_wr){
			.next = i + 1 < batch ? &receives[i + 1] : NULL,
			.sg_list = &receive_sge,
			.num_sge = 1,
		};
	}
}

/* Each of these makes @calls calls, and returns nonzero if one fails. */
static int post_receives(int calls)
{
	struct ibv_recv_wr *bad;
	struct ibv_srq *srq = near.srq;
	struct ibv_qp *qp = near.qp;
	int err = 0;

	for (; srq && calls; calls--)
		err |= ibv_post_srq_recv(srq, receives, &bad);
	for (; calls; calls--)
		err |= ibv_post_recv(qp, receives, &bad);
	return err;
}

static inline __attribute__((always_inline)) int build_sends(int calls, bool ud, bool inline_data)
{
	const struct ibv_sge sge = sends->sge;
	struct ibv_qp_ex *qp = qp_ex;
	int err = 0;

	qp->wr_flags = IBV_SEND_SIGNALED;
	for (; calls; calls--) {
		ibv_wr_start(qp);
		for (int left = batch; left; left--) {
			ibv_wr_send(qp);
			if (ud)
				ibv_wr_set_ud_addr(qp, near.ah, qp->qp_base.qp_num, QKEY);
			if (inline_data)
				ibv_wr_set_inline_data(qp, (void *)sge.addr, sge.length);
			else
				ibv_wr_set_sge(qp, sge.lkey, sge.addr, sge.length);
		}
		err |= ibv_wr_complete(qp);
	}
	return err;
}

static int post_sends(int calls)
{
	struct ibv_qp *qp = near.qp;
	struct ibv_send_wr *bad;
	int err = 0;

	if (qp_ex && near.ah)
		return build_sends(calls, true, false);
	if (qp_ex)
		return sends->wr.send_flags & IBV_SEND_INLINE ? build_sends(calls, false, true) :
								build_sends(calls, false, false);
	for (; calls; calls--)
		err |= ibv_post_send(qp, &sends->wr, &bad);
	return err;
}

/* Reads each completion's status and ID. */
static inline __attribute__((always_inline)) int poll_batches(struct ibv_cq *cq, int calls)
{
	struct ibv_cq_ex *cq_ex = (struct ibv_cq_ex *)cq;
	struct ibv_poll_cq_attr attr = {};
	struct ibv_wc wc[MAX_BATCH];
	int count = batch, err = 0;

	for (int left = qp_ex ? calls : 0; left; left--) {
		if (ibv_start_poll(cq_ex, &attr))
			return 1;
		for (int i = count;; err |= ibv_next_poll(cq_ex)) {
			err |= cq_ex->status;
			last_id = cq_ex->wr_id;
			if (!--i)
				break;
		}
		ibv_end_poll(cq_ex);
	}
	for (int left = qp_ex ? 0 : calls; left; left--) {
		if (ibv_poll_cq(cq, count, wc) != count)
			return 1;
		for (const struct ibv_wc *each = wc; each < wc + count; each++) {
			err |= each->status;
			last_id = each->wr_id;
		}
	}
	return err;
}

static int poll_sends(int calls)
{
	return poll_batches(near.cq, calls);
}

static int poll_receives(int calls)
{
	return poll_batches(receive_cq, calls);
}

static int poll_nothing(int calls)
{
	struct ibv_poll_cq_attr attr = {};
	struct ibv_cq *cq = near.cq;
	struct ibv_wc wc;
	int found = 0;

	for (int left = qp_ex ? calls : 0; left; left--)
		found |= ibv_start_poll((struct ibv_cq_ex *)cq, &attr) ^ ENOENT;
	for (int left = qp_ex ? 0 : calls; left; left--)
		found |= ibv_poll_cq(cq, 1, &wc);
	return found;
}

static int arm(int calls)
{
	struct ibv_cq *cq = near.cq;
	int err = 0;

	for (; calls; calls--)
		err |= ibv_req_notify_cq(cq, 0);
	return err;
}

static uint64_t count_instructions(int (*step)(int calls), int calls)
{
	uint64_t start = now_ns();
	int err = step(calls);
	uint64_t end = now_ns();

	CHECK_EQ(err, 0);
	return end - start - clock_cost;
}

static void measure(const char *prefix, const char *name, int (*step)(int calls))
{
	struct round round;
	char title[64];

	snprintf(title, sizeof(title), "%s.%s.%d", prefix, name, batch);
	round = begin_round(title, 1);
	end_round(&round, REQUESTS, count_instructions(step, REQUESTS / batch));
	usleep(CARD_US);
}

static void transfer(const char *calls, const char *kind, struct link_options options)
{
	char prefix[32];

	snprintf(prefix, sizeof(prefix), "%s.%s", calls, kind);
	open_qp(options, *calls == 'n');
	for (batch = 1; batch <= MAX_BATCH; batch *= MAX_BATCH) {
		prepare_lists(options.inline_bytes);
		for (int round = 0; round < ROUNDS; round++) {
			measure(prefix, "post_recv", post_receives);
			measure(prefix, "post_send", post_sends);
			measure(prefix, "poll_send", poll_sends);
			measure(prefix, "poll_recv", poll_receives);
		}
	}
}

static int answer(int calls)
{
	return poll_receives(calls) | post_receives(calls) | post_sends(calls) | poll_sends(calls);
}

/* One end's work for a message, without the wait. It polls the send of the turn before. */
static void measure_turns(const char *calls)
{
	char title[32];

	batch = 1;
	prepare_lists(true);
	CHECK(!post_receives(1) && !post_sends(1));
	snprintf(title, sizeof(title), "%s.ping_pong", calls);
	for (int i = 0; i < ROUNDS; i++) {
		struct round round = begin_round(title, 1);
		uint64_t instructions = 0;

		for (int turn = 0; turn < MAX_BATCH; turn++) {
			usleep(CARD_US / 10);
			instructions += count_instructions(answer, 1);
		}
		end_round(&round, MAX_BATCH, instructions);
	}
}

static int nothing(int calls)
{
	return calls;
}

int main(void)
{
	count_instructions(nothing, 0);
	clock_cost = count_instructions(nothing, 0);
	for (int extended = 0; extended < 2; extended++) {
		const char *calls = extended ? "new" : "old";

		transfer(calls, "ud", (struct link_options){ .type = IBV_QPT_UD });
		transfer(calls, "srq", (struct link_options){ .type = IBV_QPT_RC, .srq = true });
		transfer(calls, "rc", (struct link_options){ .type = IBV_QPT_RC });
		batch = 1;
		for (int round = 0; round < ROUNDS; round++) {
			measure(calls, "poll_nothing", poll_nothing);
			if (!extended)
				measure(calls, "arm", arm);
		}
		transfer(calls, "inline",
			 (struct link_options){ .type = IBV_QPT_RC, .inline_bytes = BYTES });
		measure_turns(calls);
	}
	return 0;
}
