// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Measures IP traffic to a process in the network namespace "far".
 *
 *   stream     COUNT MiB of TCP
 *   udp        packets, as fast as they go
 *   rr         TCP requests and responses, one after the other
 *   latency    the same with pauses, each timed
 *   beside     that, while another process sends a UDP packet of 256 bytes every 50 us
 */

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
#include "lib/latency.h"

#define MIB (1 << 20)
#define CHUNK (128 << 10)
#define STREAM_BYTES 256
#define STREAM_INTERVAL_US 50

static char buffer[CHUNK];
static size_t message_bytes = 64;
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
		send_bytes(message_bytes);
	receive_bytes(1);
}

static void receive_packets(long count)
{
	receive_bytes(count * message_bytes);
	send_bytes(1);
}

static void ask(long count)
{
	while (count--) {
		send_bytes(message_bytes);
		receive_bytes(message_bytes);
	}
}

static void ask_once(void)
{
	ask(1);
}

static void answer(long count)
{
	while (count--) {
		receive_bytes(message_bytes);
		send_bytes(message_bytes);
	}
}

static void discard_packets(long count)
{
	while (count--)
		CHECK_EQ(read(peer, buffer, CHUNK), STREAM_BYTES);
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
	{ "latency", SOCK_STREAM, NULL, answer },
	{ "beside", SOCK_STREAM, NULL, answer },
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
		CHECK_EQ(recvfrom(peer, buffer, 1, MSG_PEEK, &client, &size), 1);
		CHECK_EQ(connect(peer, &client, size), 0);
	}
	for (;;)
		kind->far(count);
}

static void open_peer(void)
{
	far_start(serve);
	peer = socket(AF_INET, kind->type, 0);
	CHECK_EQ(connect(peer, &address, sizeof(address)), 0);
	if (kind->far == answer)
		set_option(IPPROTO_TCP, TCP_NODELAY, 1);
}

static void open_stream(void)
{
	static const struct kind paced = { .type = SOCK_DGRAM, .far = discard_packets };

	kind = &paced;
	open_peer();
}

static void send_stream_packet(void)
{
	send_bytes(STREAM_BYTES);
}

int main(int argc, char **argv)
{
	for (size_t i = 0; (argc == 5 || argc == 6) && i < ARRAY_SIZE(kinds); i++)
		if (!strcmp(argv[2], kinds[i].name))
			kind = &kinds[i];
	count = kind ? atol(argv[4]) : 0;
	if (argc == 6)
		message_bytes = atol(argv[5]);
	if (count < 1 || message_bytes < 1 || message_bytes > CHUNK ||
	    !inet_aton(argv[3], &address.sin_addr))
		errx(2, "usage: bench_net NAME stream|udp|rr|latency|beside ADDRESS COUNT [BYTES]");
	address.sin_port = htons(7400);

	/* On two hosts both ends sleep for each message. Here one might preempt the other. */
	if (kind->near == ask)
		CHECK_EQ(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){}), 0);

	if (!strcmp(kind->name, "beside"))
		start_stream(open_stream, send_stream_packet, STREAM_INTERVAL_US);
	open_peer();
	if (kind->near)
		measure_workload(argv[1], kind->near, count);
	else
		measure_latency(argv[1], ask_once, count);
	far_stop();
	return 0;
}
