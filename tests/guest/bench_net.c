// SPDX-License-Identifier: GPL-2.0-or-later
/* Measures IP traffic to a process in the network namespace "far". */

#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/cases.h"
#include "lib/costs.h"
#include "lib/far.h"

#define MIB (1 << 20)
#define CHUNK (128 << 10)
#define SMALL 64

static char buffer[CHUNK];
static int peer;

static void send_bytes(size_t bytes)
{
	CHECK_EQ(write(peer, buffer, bytes), bytes);
}

static void receive_bytes(size_t bytes)
{
	while (bytes) {
		ssize_t got = read(peer, buffer, bytes < CHUNK ? bytes : CHUNK);

		CHECK(got > 0);
		bytes -= got;
	}
}

static void send_stream(long mib)
{
	for (long i = 0; i < mib * (MIB / CHUNK); i++)
		send_bytes(CHUNK);
	receive_bytes(1);
}

static void receive_stream(long mib)
{
	receive_bytes(mib * MIB);
	send_bytes(1);
}

static void send_packets(long count)
{
	while (count--)
		send_bytes(SMALL);
	receive_bytes(1);
}

static void receive_packets(long count)
{
	receive_bytes(count * SMALL);
	send_bytes(1);
}

static void ask(long count)
{
	while (count--) {
		send_bytes(SMALL);
		receive_bytes(SMALL);
	}
}

static void answer(long count)
{
	while (count--) {
		receive_bytes(SMALL);
		send_bytes(SMALL);
	}
}

static const struct kind {
	const char *name;
	int type;
	void (*near)(long count);
	void (*far)(long count);
} kinds[] = {
	{ "stream", SOCK_STREAM, send_stream, receive_stream },
	{ "udp", SOCK_DGRAM, send_packets, receive_packets },
	{ "rr", SOCK_STREAM, ask, answer },
};

static const struct kind *kind;
static struct sockaddr_in address = { .sin_family = AF_INET };
static long count;

static void set_option(int level, int option, int value)
{
	CHECK_EQ(setsockopt(peer, level, option, &value, sizeof(value)), 0);
}

static void serve(void)
{
	struct sockaddr_in client;
	socklen_t size = sizeof(client);

	peer = socket(AF_INET, kind->type, 0);
	set_option(SOL_SOCKET, SO_REUSEADDR, 1);
	CHECK_EQ(bind(peer, &address, sizeof(address)), 0);

	if (kind->type == SOCK_STREAM) {
		CHECK_EQ(listen(peer, 1), 0);
		far_is_ready();
		peer = accept(peer, NULL, NULL);
		set_option(IPPROTO_TCP, TCP_NODELAY, 1);
	} else {
		/* No packet may be lost. */
		set_option(SOL_SOCKET, SO_RCVBUFFORCE, 64 * MIB);
		far_is_ready();
		CHECK_EQ(recvfrom(peer, buffer, SMALL, MSG_PEEK, &client, &size), SMALL);
		CHECK_EQ(connect(peer, &client, size), 0);
	}
	for (;;)
		kind->far(count);
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 5 && i < ARRAY_SIZE(kinds); i++)
		if (!strcmp(argv[2], kinds[i].name))
			kind = &kinds[i];
	count = kind ? atol(argv[4]) : 0;
	if (count < 1 || !inet_aton(argv[3], &address.sin_addr))
		errx(2, "usage: bench_net NAME stream|udp|rr ADDRESS COUNT");
	address.sin_port = htons(7400);

	/* On two hosts both ends sleep for each message. Here one might preempt the other. */
	if (kind->near == ask)
		CHECK_EQ(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){}), 0);

	far_start(serve);
	peer = socket(AF_INET, kind->type, 0);
	CHECK_EQ(connect(peer, &address, sizeof(address)), 0);
	if (kind->near == ask)
		set_option(IPPROTO_TCP, TCP_NODELAY, 1);
	measure_workload(argv[1], kind->near, count);
	far_stop();
	return 0;
}
