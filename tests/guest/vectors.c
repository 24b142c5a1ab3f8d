// SPDX-License-Identifier: GPL-2.0-or-later
/* Completion events on every vector of mthca0. */
#include <stdio.h>

#include "lib/link.h"

/* More than a further vector's EQ can hold with num_cq=1024. */
#define CROWD 600

static struct end sender, receiver;

/* A QP in error completes what is posted, with no help from a peer. */
static void raise_event(int vector)
{
	struct end end = sender;

	end.cq = ibv_create_cq(end.context, 2, NULL, end.channel, vector);
	CHECK(end.cq);
	end.qp = create_qp(&end);
	move_to_rtr(&end);
	post_receive(&end, 1, 0, 8);
	CHECK_EQ(ibv_req_notify_cq(end.cq, 0), 0);
	move_to(&end, IBV_QPS_ERR);
}

static void expect_flush(void)
{
	struct ibv_wc completion;
	struct ibv_cq *cq;
	void *context;

	CHECK(becomes_readable(sender.channel->fd, true));
	CHECK_EQ(ibv_get_cq_event(sender.channel, &cq, &context), 0);
	CHECK_EQ(ibv_poll_cq(cq, 1, &completion), 1);
	CHECK_EQ(completion.status, IBV_WC_WR_FLUSH_ERR);
}

static void every_vector(void)
{
	int vectors;

	link_create(&sender, &receiver, (struct link_options){});
	vectors = sender.context->num_comp_vectors;
	for (int vector = 0; vector < vectors; vector++) {
		raise_event(vector);
		expect_flush();
	}
	CHECK(!ibv_create_cq(sender.context, 2, NULL, NULL, vectors));
	printf("vectors=%d\n", vectors);
}

static void crowded_vector(void)
{
	link_create(&sender, &receiver, (struct link_options){});
	for (int i = 0; i < CROWD; i++)
		CHECK(ibv_create_cq(sender.context, 2, NULL, NULL, 1));
	raise_event(1);
	expect_flush();
}

int main(int argc, char **argv)
{
	static const struct test_case cases[] = { CASE(every_vector), CASE(crowded_vector) };

	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
