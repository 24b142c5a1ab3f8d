// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Measures a process's verbs on an RC connection. It drives both cards, since under --icount
 * two that spin would share the CPU.
 *
 *   polled      a send and its reply, found by polling
 *   latency     the same, with a sleep on the completion channel for each
 *   beside      that, while another process writes 24 KiB every 50 us and sleeps likewise
 *   write       RDMA writes, 16 at a time
 *   register    a region of small pages, registered and deregistered
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/costs.h"
#include "lib/latency.h"
#include "lib/link.h"

#define DEPTH 16
#define MAX_INLINE 64
#define STREAM_BYTES (24 << 10)
#define STREAM_INTERVAL_US 50

static struct end near, far;
static size_t bytes;
static bool polling;
static void *area;

static void open_link(void)
{
	link_open(&near, &far, (struct link_options){
		.mtu = IBV_MTU_2048, .depth = DEPTH, .inline_bytes = MAX_INLINE });
}

static void post_bytes(const struct end *end, enum ibv_wr_opcode opcode, size_t length)
{
	struct request request;

	prepare(&request, end, opcode, 0, 0, length);
	if (length <= MAX_INLINE)
		request.wr.send_flags |= IBV_SEND_INLINE;
	post(end, &request);
}

/* Passes over completions of other kinds. */
static void await(const struct end *end, enum ibv_wc_opcode opcode)
{
	for (bool armed = false;;) {
		struct ibv_cq *cq;
		struct ibv_wc wc;
		void *context;
		int found = ibv_poll_cq(end->cq, 1, &wc);

		if (found) {
			CHECK(found == 1 && wc.status == IBV_WC_SUCCESS);
			if (wc.opcode == opcode)
				return;
		} else if (armed) {
			CHECK_EQ(ibv_get_cq_event(end->channel, &cq, &context), 0);
			ibv_ack_cq_events(cq, 1);
			armed = false;
		} else if (!polling) {
			CHECK_EQ(ibv_req_notify_cq(end->cq, 0), 0);
			armed = true;
		}
	}
}

static void send_to_peer(const struct end *end)
{
	post_bytes(end, IBV_WR_SEND, bytes);
	post_receive(end, 0, 0, bytes);
	await(end->peer, IBV_WC_RECV);
}

static void round_trip(void)
{
	send_to_peer(&near);
	send_to_peer(&far);
}

static void stream_write(void)
{
	post_bytes(&near, IBV_WR_RDMA_WRITE, STREAM_BYTES);
	await(&near, IBV_WC_RDMA_WRITE);
}

static void write_often(long count)
{
	for (long i = 0; i < count + DEPTH; i++) {
		if (i >= DEPTH)
			await(&near, IBV_WC_RDMA_WRITE);
		if (i < count)
			post_bytes(&near, IBV_WR_RDMA_WRITE, bytes);
	}
}

static void register_often(long count)
{
	while (count--) {
		struct ibv_mr *mr = ibv_reg_mr(near.pd, area, bytes, IBV_ACCESS_LOCAL_WRITE);

		CHECK(mr);
		CHECK_EQ(ibv_dereg_mr(mr), 0);
	}
}

int main(int argc, char **argv)
{
	long count = argc == 5 ? atol(argv[4]) : 0;
	const char *kind = count > 0 && atol(argv[3]) > 0 ? argv[2] : "";
	bool beside = !strcmp(kind, "beside");

	polling = !strcmp(kind, "polled") || !strcmp(kind, "write");
	if (!polling && !beside && strcmp(kind, "latency") && strcmp(kind, "register"))
		errx(2, "usage: bench_verbs NAME polled|latency|beside|write|register BYTES COUNT");
	bytes = atol(argv[3]);

	if (beside)
		start_stream(open_link, stream_write, STREAM_INTERVAL_US);
	open_link();
	if (!strcmp(kind, "register")) {
		area = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);
		CHECK(area != MAP_FAILED && !madvise(area, bytes, MADV_NOHUGEPAGE));
		measure_workload(argv[1], register_often, count);
	} else if (!strcmp(kind, "write")) {
		measure_workload(argv[1], write_often, count);
	} else {
		post_receive(&far, 0, 0, bytes);
		measure_latency(argv[1], round_trip, count);
	}
	return 0;
}
