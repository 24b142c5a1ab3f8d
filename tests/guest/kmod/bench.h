/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef BENCH_H
#define BENCH_H

#include <rdma/ib_verbs.h>

#define BENCH_DEPTH	256
#define BENCH_PAYLOAD	8
#define BENCH_QKEY	0x11223344

enum bench_service { BENCH_RC, BENCH_UD, BENCH_SRQ };

/* A QP that sends to itself through port 1. */
struct bench_link {
	struct bench *bench;
	struct ib_qp *qp;
	struct ib_cq *send_cq;
	struct ib_cq *recv_cq;
};

struct bench {
	struct ib_device *device;
	struct ib_pd *pd;
	struct ib_ah *ah;
	struct ib_srq *srq;
	struct rdma_ah_attr path;
	struct ib_sge source, sink;
	void *buffer;
	enum bench_service service;
	unsigned int links;
	struct bench_link *link;

	/* What the completion handlers see. */
	u64 handled_at;
	atomic_t handled;
	atomic_t to_repost;
	bool wrong_completion;

	/* The result of the latest step. */
	u64 operations;
	u64 instructions;
};

u64 bench_busy_ns(void);

/* Steps. Each takes one number. */
int bench_open_shared(struct bench *bench, unsigned int links);
int bench_open_separate(struct bench *bench, unsigned int links);
int bench_close(struct bench *bench, unsigned int unused);
int bench_cycle_qps(struct bench *bench, unsigned int count);
int bench_query_qp(struct bench *bench, unsigned int count);
int bench_cycle_cqs(struct bench *bench, unsigned int count);
int bench_post_recv(struct bench *bench, unsigned int chain);
int bench_post_send(struct bench *bench, unsigned int chain);
int bench_poll_send(struct bench *bench, unsigned int batch);
int bench_poll_recv(struct bench *bench, unsigned int batch);
int bench_until_handler(struct bench *bench, unsigned int count);
int bench_whole_interrupt(struct bench *bench, unsigned int count);
int bench_saturate(struct bench *bench, unsigned int events);
int bench_take_turns(struct bench *bench, unsigned int events);

void bench_on_completion(struct ib_cq *cq, void *context);

#endif
