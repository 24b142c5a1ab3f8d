// SPDX-License-Identifier: GPL-2.0-or-later
/* Measures rdma_cm connections to a process in the network namespace "far", set up and ended. */

#include <err.h>
#include <rdma/rdma_cma.h>
#include <stdlib.h>

#include "lib/cases.h"
#include "lib/costs.h"
#include "lib/far.h"

static const char *host;
static unsigned int depth;

static struct rdma_addrinfo *look_up(int flags)
{
	struct rdma_addrinfo hints = { .ai_flags = flags, .ai_port_space = RDMA_PS_TCP };
	struct rdma_addrinfo *address;

	CHECK_EQ(rdma_getaddrinfo(host, "7401", &hints, &address), 0);
	return address;
}

static struct rdma_cm_id *create_endpoint(struct rdma_addrinfo *address)
{
	struct ibv_qp_init_attr attr = { .cap = { depth, depth, 1, 1, 0 } };
	struct rdma_cm_id *id;

	CHECK_EQ(rdma_create_ep(&id, address, NULL, &attr), 0);
	return id;
}

static void serve(void)
{
	struct rdma_cm_id *listener = create_endpoint(look_up(RAI_PASSIVE));

	CHECK_EQ(rdma_listen(listener, 1), 0);
	far_is_ready();
	for (;;) {
		struct rdma_cm_event *event;
		struct rdma_cm_id *id;

		CHECK_EQ(rdma_get_request(listener, &id), 0);
		CHECK_EQ(rdma_accept(id, NULL), 0);
		CHECK_EQ(rdma_get_cm_event(id->channel, &event), 0);
		CHECK_EQ(event->event, RDMA_CM_EVENT_DISCONNECTED);
		rdma_ack_cm_event(event);
		rdma_destroy_ep(id);
	}
}

static void connect_often(long count)
{
	struct rdma_addrinfo *address = look_up(0);
	/* As in a program that has other connections, the device stays open and its PD too. */
	struct rdma_cm_id *other = create_endpoint(address);

	while (count--) {
		struct rdma_cm_id *id = create_endpoint(address);

		CHECK_EQ(rdma_connect(id, NULL), 0);
		CHECK_EQ(rdma_disconnect(id), 0);
		rdma_destroy_ep(id);
	}
	rdma_destroy_ep(other);
	rdma_freeaddrinfo(address);
}

int main(int argc, char **argv)
{
	if (argc != 5 || atol(argv[3]) < 1 || atol(argv[4]) < 1)
		errx(2, "usage: bench_cm NAME ADDRESS DEPTH COUNT");
	host = argv[2];
	depth = atol(argv[3]);

	far_start(serve);
	measure_workload(argv[1], connect_often, atol(argv[4]));
	far_stop();
	return 0;
}
