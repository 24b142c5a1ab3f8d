// SPDX-License-Identifier: GPL-2.0-or-later
/* One end of rdma_cm connections that carry nothing. It says when all are up, and how they end. */

#include <arpa/inet.h>
#include <err.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/cases.h"

#define RESOLVE_MS 10000

static struct sockaddr_in address = { .sin_family = AF_INET };
static struct rdma_event_channel *channel;

static struct rdma_cm_id *create_id(void)
{
	struct rdma_cm_id *id;

	CHECK_EQ(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP), 0);
	return id;
}

static void start_connecting(void)
{
	CHECK_EQ(rdma_resolve_addr(create_id(), NULL, (struct sockaddr *)&address, RESOLVE_MS), 0);
}

static void create_qp(struct rdma_cm_id *id)
{
	static struct ibv_cq *cq;
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_RC, .cap = { 1, 1, 1, 1, 0 } };

	if (!cq)
		cq = ibv_create_cq(id->verbs, 1, NULL, NULL, 0);
	attr.send_cq = cq;
	attr.recv_cq = cq;
	CHECK(cq && !rdma_create_qp(id, NULL, &attr));
}

int main(int argc, char **argv)
{
	struct rdma_conn_param param = { .retry_count = 7 };
	int count, up = 0, disconnected = 0, removed = 0;
	struct rdma_cm_id *listener = NULL;

	if (argc != 5 || !inet_aton(argv[2], &address.sin_addr))
		errx(2, "usage: idle_connections server|client ADDRESS PORT COUNT");
	address.sin_port = htons(atoi(argv[3]));
	count = atoi(argv[4]);
	setlinebuf(stdout);
	channel = rdma_create_event_channel();
	CHECK(channel);

	if (strcmp(argv[1], "server")) {
		start_connecting();
	} else {
		listener = create_id();
		CHECK_EQ(rdma_bind_addr(listener, (struct sockaddr *)&address), 0);
		CHECK_EQ(rdma_listen(listener, 1), 0);
		printf("server %s listens\n", argv[3]);
	}

	while (disconnected + removed < count) {
		struct rdma_cm_event *event;

		CHECK_EQ(rdma_get_cm_event(channel, &event), 0);
		switch (event->event) {
		case RDMA_CM_EVENT_ADDR_RESOLVED:
			CHECK_EQ(rdma_resolve_route(event->id, RESOLVE_MS), 0);
			break;
		case RDMA_CM_EVENT_ROUTE_RESOLVED:
			create_qp(event->id);
			CHECK_EQ(rdma_connect(event->id, &param), 0);
			break;
		case RDMA_CM_EVENT_CONNECT_REQUEST:
			create_qp(event->id);
			CHECK_EQ(rdma_accept(event->id, &param), 0);
			break;
		case RDMA_CM_EVENT_ESTABLISHED:
			if (++up == count)
				printf("%s %s is connected\n", argv[1], argv[3]);
			else if (!listener)
				start_connecting();
			break;
		case RDMA_CM_EVENT_DISCONNECTED:
			CHECK_EQ(rdma_disconnect(event->id), 0);
			disconnected++;
			break;
		case RDMA_CM_EVENT_DEVICE_REMOVAL:
			removed += event->id != listener;
			break;
		case RDMA_CM_EVENT_TIMEWAIT_EXIT:
			break;
		default:
			errx(1, "%s, with status %d", rdma_event_str(event->event), event->status);
		}
		rdma_ack_cm_event(event);
	}
	printf("%s %s ended: disconnected=%d removed=%d\n", argv[1], argv[3], disconnected,
	       removed);
	return 0;
}
