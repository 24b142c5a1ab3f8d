// SPDX-License-Identifier: GPL-2.0-or-later
/* Raises COUNT completion events on mthca0 without waiting for any, as any process can. */

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/link.h"

/* The provider arms a CQ anew only once it has read an event, so give it one through a pipe. */
static void pretend_event(struct ibv_cq *cq, const int pipe_ends[2])
{
	struct ibv_comp_channel channel = { .context = cq->context, .fd = pipe_ends[0] };
	uint64_t handle = (uintptr_t)cq;
	void *context;

	CHECK_EQ(write(pipe_ends[1], &handle, sizeof(handle)), sizeof(handle));
	CHECK_EQ(ibv_get_cq_event(&channel, &cq, &context), 0);
}

int main(int argc, char **argv)
{
	struct end sender, receiver;
	int pipe_ends[2];

	if (argc != 2 || atoi(argv[1]) < 1)
		errx(2, "usage: flood_events COUNT");

	CHECK_EQ(pipe(pipe_ends), 0);
	link_open(&sender, &receiver, (struct link_options){ .loopback = true });
	for (int id = 0; id < atoi(argv[1]); id++) {
		CHECK_EQ(ibv_req_notify_cq(sender.cq, 0), 0);
		post_send(&sender, IBV_WR_RDMA_WRITE, id, 0, 8);
		expect_completion(&sender, id, IBV_WC_SUCCESS);
		pretend_event(sender.cq, pipe_ends);
	}
	return 0;
}
