// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Kills mthca0, and prints the time until a ping is answered, until a write to a disk succeeds,
 * and until the far end of an idle rdma_cm connection is told. A time beyond the limit is left
 * out. The firmware goes on answering commands, which lets the stock driver reset it too.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <netinet/ip_icmp.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "lib/cases.h"
#include "lib/costs.h"
#include "lib/far.h"
#include "lib/model.h"

#define RETRY_MS 20
#define BLOCK 4096

enum { PING, WRITE, NOTICE, CONNECTION };

static const char *host, *disk;
/* When each sign of life was seen. The children share it. */
static uint64_t *seen;

static struct rdma_cm_id *create_endpoint(int flags)
{
	struct rdma_addrinfo *address, hints = { .ai_flags = flags, .ai_port_space = RDMA_PS_TCP };
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1, 0 } };
	struct rdma_cm_id *id;

	CHECK_EQ(rdma_getaddrinfo(host, "7402", &hints, &address), 0);
	CHECK_EQ(rdma_create_ep(&id, address, NULL, &attr), 0);
	return id;
}

static void await_notice(void)
{
	struct rdma_cm_id *id, *listener = create_endpoint(RAI_PASSIVE);
	struct rdma_cm_event *event;

	CHECK_EQ(rdma_listen(listener, 1), 0);
	far_is_ready();
	CHECK_EQ(rdma_get_request(listener, &id), 0);
	CHECK_EQ(rdma_accept(id, NULL), 0);
	CHECK_EQ(rdma_get_cm_event(id->channel, &event), 0);
	CHECK_EQ(event->event, RDMA_CM_EVENT_DISCONNECTED);
	seen[NOTICE] = now_ns();
	pause();
}

/* It leaves when rdma_cm tells it anything, as a program does whose device is removed. */
static void hold_connection(void)
{
	struct rdma_cm_id *id = create_endpoint(0);
	struct rdma_cm_event *event;

	CHECK_EQ(rdma_connect(id, NULL), 0);
	seen[CONNECTION] = now_ns();
	rdma_get_cm_event(id->channel, &event);
}

static void await_ping(void)
{
	struct sockaddr_in address = { AF_INET, 0, { inet_addr(host) }, {} };
	struct icmphdr echo = { .type = ICMP_ECHO, .checksum = htons(0xffff - (ICMP_ECHO << 8)) };
	struct pollfd raw = { .fd = socket(AF_INET, SOCK_RAW, IPPROTO_ICMP), .events = POLLIN };
	struct {
		struct iphdr ip;
		struct icmphdr icmp;
	} reply = { .icmp = echo };

	CHECK(raw.fd >= 0);
	while (reply.icmp.type != ICMP_ECHOREPLY) {
		sendto(raw.fd, &echo, sizeof(echo), 0, &address, sizeof(address));
		while (reply.icmp.type != ICMP_ECHOREPLY && poll(&raw, 1, RETRY_MS) == 1)
			CHECK_EQ(read(raw.fd, &reply, sizeof(reply)), sizeof(reply));
	}
	seen[PING] = now_ns();
}

/* A write that fails is data lost, so it is not tried again. */
static void await_write(void)
{
	static char block[BLOCK] __attribute__((aligned(BLOCK)));

	if (write(open(disk, O_WRONLY | O_DIRECT), block, BLOCK) == BLOCK)
		seen[WRITE] = now_ns();
}

static void start(void (*run)(void))
{
	pid_t pid = fork();

	CHECK(pid >= 0);
	if (!pid) {
		CHECK_EQ(prctl(PR_SET_PDEATHSIG, SIGKILL), 0);
		run();
		_exit(0);
	}
}

int main(int argc, char **argv)
{
	static const char *const names[] = { "ping", "write", "notice" };
	uint64_t fault, limit;

	if (argc != 4 || atol(argv[3]) < 1)
		errx(2, "usage: bench_outage ADDRESS DISK SECONDS");
	host = argv[1];
	disk = argv[2];
	limit = atol(argv[3]) * SECOND_NS;
	seen = mmap(NULL, BLOCK, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(seen != MAP_FAILED);

	/* Everything works before the fault. */
	far_start(await_notice);
	start(hold_connection);
	start(await_ping);
	start(await_write);
	sleep(3);
	CHECK(seen[CONNECTION] && seen[PING] && seen[WRITE] && !seen[NOTICE]);
	seen[PING] = 0;
	seen[WRITE] = 0;

	model_tell(0, "fault catas answers=1");
	fault = now_ns();
	start(await_ping);
	start(await_write);
	while (!(seen[PING] && seen[WRITE] && seen[NOTICE]) && now_ns() - fault < limit)
		sleep(1);

	for (size_t sign = 0; sign < ARRAY_SIZE(names); sign++)
		if (seen[sign])
			printf("%s=%lu\n", names[sign], seen[sign] - fault);
	far_stop();
	return 0;
}
