// SPDX-License-Identifier: GPL-2.0-or-later

#include <err.h>
#include <string.h>
#include <unistd.h>

#include "dice.h"
#include "traffic.h"

#define SLICE_BYTES (BUFFER_BYTES / 8)
#define MOST_BYTES (SLICE_BYTES - GUARD_BYTES)
#define MOST_DATAGRAM_BYTES 2048
#define GUARD_BYTES 64
#define GUARD_SEED 0
#define LONGEST_PAUSE_US 1000000

/* The flows share the first one's contexts and regions, which are dear to set up. */
static void add_flow(struct traffic *traffic, int index, struct link_options options)
{
	struct ibv_srq_init_attr srq = { .attr = { 1, 1, 0 } };
	struct end *ends = traffic->flows[index].ends;

	options.depth = 1;
	options.sges = 1;
	for (int side = 0; side < 2; side++) {
		struct end *end = &ends[side];

		*end = traffic->flows[0].ends[side];
		end->options = options;
		end->peer = &ends[!side];
		end->buffer += index * SLICE_BYTES;
		end->cq = ibv_create_cq(end->context, 2, NULL, NULL, 0);
		end->srq = options.srq ? ibv_create_srq(end->pd, &srq) : NULL;
		CHECK(end->cq && (end->srq || !options.srq));
		end->qp = create_qp(end);
	}
	for (int side = 0; side < 2; side++) {
		move_to_rtr(&ends[side]);
		move_to_rts(&ends[side]);
	}
}

void traffic_open(struct traffic *traffic)
{
	static const struct link_options options[FLOWS] = {
		{ .type = IBV_QPT_RC, .mtu = IBV_MTU_256, .grh = true },
		{ .type = IBV_QPT_RC, .mtu = IBV_MTU_2048, .srq = true },
		{ .type = IBV_QPT_UC, .mtu = IBV_MTU_1024 },
		{ .type = IBV_QPT_UD },
	};

	traffic->checked_bytes = 0;
	link_open(&traffic->flows[0].ends[0], &traffic->flows[0].ends[1], options[0]);
	for (int i = 1; i < FLOWS; i++)
		add_flow(traffic, i, options[i]);
}

static const struct end *source(const struct flow *flow)
{
	return flow->opcode >= IBV_WR_RDMA_READ ? flow->initiator->peer : flow->initiator;
}

static uint8_t *destination(const struct flow *flow)
{
	return source(flow)->peer->buffer +
	       (flow->initiator->options.type == IBV_QPT_UD ? GRH_BYTES : 0);
}

static bool needs_receive(const struct flow *flow)
{
	return flow->opcode == IBV_WR_SEND || flow->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static void choose_request(struct flow *flow)
{
	/* UD can do the first, UC the first two. */
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
		IBV_WR_ATOMIC_FETCH_AND_ADD,
	};
	enum ibv_qp_type type = flow->ends[0].options.type;

	flow->initiator = &PICK(flow->ends);
	flow->opcode = type == IBV_QPT_RC ? PICK(opcodes) :
		       opcodes[below(1 + (type == IBV_QPT_UC))];
	flow->length = 1 + below(type == IBV_QPT_UD ? MOST_DATAGRAM_BYTES : MOST_BYTES);
	if (flow->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		flow->length = sizeof(uint64_t);
	flow->seed = any_word();
}

static void post_request(struct flow *flow)
{
	struct request request;

	choose_request(flow);
	fill(source(flow)->buffer, flow->length, flow->seed);
	memset(destination(flow), 0, flow->length);
	fill(destination(flow) + flow->length, GUARD_BYTES, GUARD_SEED);
	if (needs_receive(flow))
		post_receive(flow->initiator->peer, flow->seed, 0, SLICE_BYTES);

	prepare(&request, flow->initiator, flow->opcode, flow->seed, 0, flow->length);
	if (flow->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		request.wr.wr.atomic.compare_add = 1;
	post(flow->initiator, &request);
}

void traffic_post(struct traffic *traffic)
{
	for (int i = 0; i < FLOWS; i++)
		post_request(&traffic->flows[i]);
}

static bool succeeds(const struct flow *flow, const struct end *end)
{
	struct ibv_wc completion;

	for (int pause = 100; pause < LONGEST_PAUSE_US; pause *= 2) {
		int polled = ibv_poll_cq(end->cq, 1, &completion);

		/* The card has died. */
		if (polled < 0)
			return false;
		if (polled) {
			CHECK_EQ(completion.wr_id, flow->seed);
			return completion.status == IBV_WC_SUCCESS;
		}
		usleep(pause);
	}
	return false;
}

/* Keeps the firmware busy too. */
static bool registers_memory(const struct end *end)
{
	struct ibv_mr *mr = ibv_reg_mr(end->pd, end->buffer, 1, IBV_ACCESS_LOCAL_WRITE);

	return mr && !ibv_dereg_mr(mr);
}

bool traffic_collect(struct traffic *traffic)
{
	bool all = true;

	for (int side = 0; side < 2; side++)
		all &= registers_memory(&traffic->flows[0].ends[side]);

	for (struct flow *flow = traffic->flows; flow < traffic->flows + FLOWS; flow++) {
		bool arrived = succeeds(flow, flow->initiator);

		if (needs_receive(flow)) {
			all &= arrived;
			arrived = succeeds(flow, flow->initiator->peer);
		}
		all &= arrived;
		if ((arrived && !is_filled(destination(flow), flow->length, flow->seed)) ||
		    !is_filled(destination(flow) + flow->length, GUARD_BYTES, GUARD_SEED))
			errx(1, "wrong data in %u bytes, opcode %d", flow->length, flow->opcode);
		traffic->checked_bytes += arrived ? flow->length : 0;
	}
	return all;
}
