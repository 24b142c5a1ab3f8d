// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Measures two cabled cards as the published benchmarks did, from one process,
 * since under --icount two that spin would share the CPU. All traffic is RDMA
 * writes on RC.
 *
 *   card_times pingpong BYTES       prints half the round trip, in ns
 *   card_times stream PORTS WAYS    prints the sum of the flows, in MB/s
 *   card_times read BAR0-FILE       prints the time of a register read, in ns
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "lib/cases.h"
#include "lib/device.h"

#define MAX_BYTES (1 << 20)
#define MAX_INLINE 64
#define MAX_PORTS 2
#define MAX_TRIPS 101
#define DEPTH 16
#define STREAM_BYTES 65536
#define STREAM_MESSAGES 64
#define BAR0_BYTES (1 << 20)
#define COMMAND_STATUS 0x80698
#define READS 1000

struct end {
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t *out, *in;
	uint16_t lid;
	struct end *peer;
	int posted, completed;
};

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e9 + now.tv_nsec;
}

static void create(struct end *end, int card, int port)
{
	struct ibv_context *context = ibv_open_device(device_find(card));
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC,
		.cap = { DEPTH, 1, 1, 1, MAX_INLINE },
		.sq_sig_all = 1,
	};
	struct ibv_port_attr attr;
	struct ibv_pd *pd;

	CHECK(context);
	CHECK_EQ(ibv_query_port(context, port, &attr), 0);
	end->lid = attr.lid;
	pd = ibv_alloc_pd(context);
	end->cq = ibv_create_cq(context, DEPTH, NULL, NULL, 0);
	end->out = calloc(2, MAX_BYTES);
	CHECK(pd && end->cq && end->out);
	end->in = end->out + MAX_BYTES;
	end->mr = ibv_reg_mr(pd, end->out, 2 * MAX_BYTES,
			     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	init.send_cq = end->cq;
	init.recv_cq = end->cq;
	end->qp = ibv_create_qp(pd, &init);
	CHECK(end->mr && end->qp);
}

static void connect_to(struct end *end, struct end *peer, int port)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.port_num = port,
		.path_mtu = IBV_MTU_2048,
		.dest_qp_num = peer->qp->qp_num,
		.ah_attr = { .dlid = peer->lid, .port_num = port },
		.timeout = 14,
		.retry_cnt = 7,
	};

	end->peer = peer;
	CHECK_EQ(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			       IBV_QP_ACCESS_FLAGS), 0);
	attr.qp_state = IBV_QPS_RTR;
	CHECK_EQ(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
			       IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
			       IBV_QP_MIN_RNR_TIMER), 0);
	attr.qp_state = IBV_QPS_RTS;
	CHECK_EQ(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT |
			       IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC), 0);
}

static void open_pair(struct end pair[2], int port)
{
	create(&pair[0], 0, port);
	create(&pair[1], 1, port);
	connect_to(&pair[0], &pair[1], port);
	connect_to(&pair[1], &pair[0], port);
}

static void write_to_peer(struct end *end, int bytes)
{
	struct ibv_sge sge = { (uintptr_t)end->out, bytes, end->mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = bytes <= MAX_INLINE ? IBV_SEND_INLINE : 0,
		.wr.rdma = { (uintptr_t)end->peer->in, end->peer->mr->rkey },
	};

	CHECK_EQ(ibv_post_send(end->qp, &wr, &bad), 0);
	end->posted++;
}

static void reap(struct end *end)
{
	struct ibv_wc wc;

	while (ibv_poll_cq(end->cq, 1, &wc) > 0) {
		CHECK_EQ(wc.status, IBV_WC_SUCCESS);
		end->completed++;
	}
}

static int by_value(const void *first, const void *second)
{
	double a = *(const double *)first, b = *(const double *)second;

	return (a > b) - (a < b);
}

/* The median leaves out the trips that met a timer's tick, or another process's turn. */
static double pingpong(int bytes)
{
	int trips = bytes <= MAX_INLINE ? MAX_TRIPS : 5;
	double took[MAX_TRIPS], start = now_ns();
	struct end pair[2] = {};

	open_pair(pair, 1);
	for (int leg = 0; leg < 2 * trips; leg++) {
		struct end *end = &pair[leg & 1];
		uint8_t mark = leg + 1;

		end->out[bytes - 1] = mark;
		write_to_peer(end, bytes);
		if (leg & 1) {
			double now = now_ns();

			took[leg / 2] = now - start;
			start = now;
		}
		reap(end);
		while (__atomic_load_n(&end->peer->in[bytes - 1], __ATOMIC_ACQUIRE) != mark)
			;
	}
	qsort(took, trips, sizeof(*took), by_value);
	return took[trips / 2] / 2;
}

static double stream(int ports, int ways)
{
	struct end pairs[MAX_PORTS][2] = {};
	int flows = ports * ways, unfinished;
	double start;

	for (int port = 0; port < ports; port++)
		open_pair(pairs[port], port + 1);
	start = now_ns();
	do {
		unfinished = 0;
		for (int flow = 0; flow < flows; flow++) {
			struct end *end = &pairs[flow / ways][flow % ways];

			reap(end);
			if (end->posted < STREAM_MESSAGES && end->posted - end->completed < DEPTH)
				write_to_peer(end, STREAM_BYTES);
			unfinished += end->completed < STREAM_MESSAGES;
		}
	} while (unfinished);
	return 1e3 * flows * STREAM_MESSAGES * STREAM_BYTES / (now_ns() - start);
}

static double read_register(const char *path)
{
	uint8_t *bar = mmap(NULL, BAR0_BYTES, PROT_READ, MAP_SHARED, open(path, O_RDONLY), 0);
	double start = now_ns();

	CHECK(bar != MAP_FAILED);
	for (int i = 0; i < READS; i++)
		(void)*(volatile uint32_t *)(bar + COMMAND_STATUS);
	return (now_ns() - start) / READS;
}

static int parse_count(const char *text, int most)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (*end || value < 1 || value > most)
		errx(2, "'%s' is not a number from 1 to %d", text, most);
	return value;
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "pingpong"))
		printf("%.0f\n", pingpong(parse_count(argv[2], MAX_BYTES)));
	else if (argc == 4 && !strcmp(argv[1], "stream"))
		printf("%.0f\n", stream(parse_count(argv[2], MAX_PORTS), parse_count(argv[3], 2)));
	else if (argc == 3 && !strcmp(argv[1], "read"))
		printf("%.0f\n", read_register(argv[2]));
	else
		errx(2, "usage: card_times pingpong BYTES | stream PORTS WAYS | read BAR0-FILE");
	return 0;
}
