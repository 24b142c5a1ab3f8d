// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Checked RC traffic between two hosts. The client writes to the server's memory and reads
 * it back, until it is killed or a request fails. Both ends print their events.
 *
 * Usage: fabric_traffic [migrate], with a socket to the other end as standard input, and
 * the variable CLIENT set at one end. With "migrate", port 2 is the alternate path.
 */

#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/link.h"

#define MOST_BYTES 16384
#define PAUSE_MS 50
#define ALTERNATE_PORT 2

struct address {
	uint8_t *buffer;
	uint32_t qp_num, rkey;
	uint16_t lid, alternate_lid;
};

static void swap_with_peer(const void *ours, void *theirs, ssize_t size)
{
	CHECK_EQ(send(STDIN_FILENO, ours, size, 0), size);
	CHECK_EQ(recv(STDIN_FILENO, theirs, size, MSG_WAITALL), size);
}

static uint16_t alternate_lid(const struct end *end)
{
	struct ibv_port_attr port;

	CHECK_EQ(ibv_query_port(end->context, ALTERNATE_PORT, &port), 0);
	return port.lid;
}

static void load_alternate_path(const struct end *end, uint16_t lid)
{
	struct ibv_qp_attr attr = {
		.alt_ah_attr = { .dlid = lid, .port_num = ALTERNATE_PORT },
		.alt_port_num = ALTERNATE_PORT,
		.alt_timeout = 14,
		.path_mig_state = IBV_MIG_REARM,
	};

	CHECK_EQ(ibv_modify_qp(end->qp, &attr, IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE), 0);
}

/* The link's second end only stands in for the other host's. */
static void connect_to_peer(struct end *end, bool migrate)
{
	static struct ibv_qp far_qp;
	static struct ibv_mr far_mr;
	static struct end far;
	struct address ours, theirs;

	link_create(end, &far, (struct link_options){ .loopback = true });
	ours = (struct address){ end->buffer, end->qp->qp_num, end->mr->rkey, end->lid,
				 migrate ? alternate_lid(end) : 0 };
	swap_with_peer(&ours, &theirs, sizeof(ours));
	far_qp.qp_num = theirs.qp_num;
	far_mr.rkey = theirs.rkey;
	far = (struct end){ .qp = &far_qp, .mr = &far_mr, .lid = theirs.lid,
			    .buffer = theirs.buffer };
	move_to_rtr(end);
	move_to_rts(end);
	if (migrate)
		load_alternate_path(end, theirs.alternate_lid);
	/* Neither starts until both are ready. */
	swap_with_peer(&ours, &theirs, 1);
}

static void print_event(const struct end *end, int timeout_ms)
{
	struct pollfd events = { .fd = end->context->async_fd, .events = POLLIN };
	struct ibv_async_event event;

	if (poll(&events, 1, timeout_ms) != 1)
		return;
	CHECK_EQ(ibv_get_async_event(end->context, &event), 0);
	printf("event: %s\n", ibv_event_type_str(event.event_type));
	ibv_ack_async_event(&event);
}

static void transfer(const struct end *end, enum ibv_wr_opcode opcode, size_t length)
{
	struct ibv_wc completion;

	post_send(end, opcode, 0, 0, length);
	completion = next_completion(end);
	if (completion.status != IBV_WC_SUCCESS)
		errx(EXIT_FAILURE, "broken off: %s", ibv_wc_status_str(completion.status));
}

static void check_round(const struct end *end, uint32_t round)
{
	size_t length = 1 + round * 7919 % MOST_BYTES;

	fill(end->buffer, length, round);
	transfer(end, IBV_WR_RDMA_WRITE, length);
	memset(end->buffer, 0, length);
	transfer(end, IBV_WR_RDMA_READ, length);
	if (!is_filled(end->buffer, length, round))
		errx(EXIT_FAILURE, "wrong data in round %u", round);
	printf("checked %u\n", round);
}

int main(int argc, char **argv)
{
	bool client = getenv("CLIENT");
	struct end end;

	/* Standard output may be the socket too. */
	dup2(STDERR_FILENO, STDOUT_FILENO);
	setlinebuf(stdout);
	connect_to_peer(&end, argc > 1 && !strcmp(argv[1], "migrate"));
	for (uint32_t round = 1;; round++) {
		if (client)
			check_round(&end, round);
		print_event(&end, client ? PAUSE_MS : -1);
	}
}
