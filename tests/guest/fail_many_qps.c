// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Make many QPs fail on one CQ that is too small, and print how many DMA reads that has
 * cost the card, from the first post until all are destroyed. Usage: fail_many_qps COUNT
 */

#include <stdio.h>
#include <stdlib.h>

#include "lib/link.h"
#include "lib/model.h"

int main(int argc, char **argv)
{
	struct link_options options = { .type = IBV_QPT_UD, .depth = 1, .cq_entries = 3 };
	int count = argc == 2 ? atoi(argv[1]) : 0, failed = 0;
	struct ibv_qp **qps = calloc(count, sizeof(*qps));
	struct end sender, receiver;
	uint64_t before;

	CHECK(count > 0 && qps);
	link_open(&sender, &receiver, options);
	for (int i = 0; i < count; i++) {
		sender.qp = create_qp(&sender);
		qps[i] = sender.qp;
		CHECK_EQ(ibv_destroy_ah(sender.ah), 0);
		move_to_rtr(&sender);
		move_to_rts(&sender);
	}
	before = model_counter(0, "dma_reads");
	for (int i = 0; i < count; i++) {
		sender.qp = qps[i];
		post_send(&sender, IBV_WR_SEND, i, 0, 0);
	}
	for (int i = 0; i < count; i++) {
		sender.qp = qps[i];
		failed += query(&sender).qp_state == IBV_QPS_ERR;
		CHECK_EQ(ibv_destroy_qp(qps[i]), 0);
	}
	printf("card failed=%d dma_reads=%lu\n", failed, model_counter(0, "dma_reads") - before);
	return 0;
}
