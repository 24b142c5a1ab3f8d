// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Posting and polling. A round is BENCH_DEPTH messages and four steps: post_recv,
 * post_send, poll_send and poll_recv. The calls go to the QPs in turn, and are
 * timed with interrupts off. The loop's few instructions count for every driver.
 */

#include <linux/delay.h>

#include "bench.h"

/* In guest time, and far more than the card needs for a round. */
#define BENCH_SETTLE_US	3000

static struct ib_ud_wr bench_sends[BENCH_DEPTH];
static struct ib_recv_wr bench_recvs[BENCH_DEPTH];
static struct ib_qp *bench_qps[BENCH_DEPTH];
static struct ib_wc bench_wcs[BENCH_DEPTH];

static bool bench_divides_round(unsigned int count)
{
	return count && !(BENCH_DEPTH % count);
}

static u64 bench_start(void)
{
	local_irq_disable();
	return ktime_get_ns();
}

static void bench_stop(struct bench *bench, u64 start)
{
	bench->instructions = ktime_get_ns() - start;
	local_irq_enable();
	bench->operations = BENCH_DEPTH;
}

int bench_post_recv(struct bench *bench, unsigned int chain)
{
	struct ib_srq *srq = bench->srq;
	const struct ib_recv_wr *bad;
	int err = 0;
	u64 start;

	if (!bench_divides_round(chain))
		return -EINVAL;

	for (int i = 0; i < BENCH_DEPTH; i++) {
		bench_qps[i] = bench->link[i / chain % bench->links].qp;
		bench_recvs[i] = (struct ib_recv_wr){
			.next = (i + 1) % chain ? &bench_recvs[i + 1] : NULL,
			.wr_id = i,
			.sg_list = &bench->sink,
			.num_sge = 1,
		};
	}

	start = bench_start();
	if (srq)
		for (unsigned long i = 0; i < BENCH_DEPTH; i += chain)
			err |= ib_post_srq_recv(srq, &bench_recvs[i], &bad);
	else
		for (unsigned long i = 0; i < BENCH_DEPTH; i += chain)
			err |= ib_post_recv(bench_qps[i], &bench_recvs[i], &bad);
	bench_stop(bench, start);
	return err ? -EIO : 0;
}

int bench_post_send(struct bench *bench, unsigned int chain)
{
	const struct ib_send_wr *bad;
	int err = 0;
	u64 start;

	if (!bench_divides_round(chain))
		return -EINVAL;

	for (int i = 0; i < BENCH_DEPTH; i++) {
		bench_qps[i] = bench->link[i / chain % bench->links].qp;
		bench_sends[i] = (struct ib_ud_wr){
			.wr.next = (i + 1) % chain ? &bench_sends[i + 1].wr : NULL,
			.wr.wr_id = i,
			.wr.sg_list = &bench->source,
			.wr.num_sge = 1,
			.wr.opcode = IB_WR_SEND,
			.wr.send_flags = IB_SEND_SIGNALED,
			.ah = bench->ah,
			.remote_qpn = bench_qps[i]->qp_num,
			.remote_qkey = BENCH_QKEY,
		};
	}

	start = bench_start();
	for (unsigned long i = 0; i < BENCH_DEPTH; i += chain)
		err |= ib_post_send(bench_qps[i], &bench_sends[i].wr, &bad);
	bench_stop(bench, start);

	fsleep(BENCH_SETTLE_US);
	return err ? -EIO : 0;
}

static bool bench_wc_is_right(const struct bench *bench, const struct ib_wc *wc,
			      enum ib_wc_opcode opcode)
{
	bool ud = bench->service == BENCH_UD;

	if (wc->status != IB_WC_SUCCESS || wc->opcode != opcode || wc->wr_id >= BENCH_DEPTH)
		return false;
	if (opcode == IB_WC_SEND)
		return wc->qp == bench_qps[wc->wr_id];

	return (bench->srq || wc->qp == bench_qps[wc->wr_id]) &&
	       wc->byte_len == BENCH_PAYLOAD + (ud ? sizeof(struct ib_grh) : 0) &&
	       (!ud || wc->src_qp == wc->qp->qp_num);
}

static int bench_poll(struct bench *bench, struct ib_cq *cq, unsigned int batch,
		      enum ib_wc_opcode opcode)
{
	DECLARE_BITMAP(seen, BENCH_DEPTH) = {};
	int polled = 0;
	u64 start;

	if (!bench_divides_round(batch))
		return -EINVAL;
	memset(bench_wcs, 0xff, sizeof(bench_wcs));

	start = bench_start();
	for (struct ib_wc *wc = bench_wcs; wc < bench_wcs + BENCH_DEPTH; wc += batch)
		polled += ib_poll_cq(cq, batch, wc);
	bench_stop(bench, start);

	if (polled != BENCH_DEPTH)
		return -ENODATA;
	for (struct ib_wc *wc = bench_wcs; wc < bench_wcs + BENCH_DEPTH; wc++)
		if (!bench_wc_is_right(bench, wc, opcode) || __test_and_set_bit(wc->wr_id, seen))
			return -EBADMSG;
	return 0;
}

int bench_poll_send(struct bench *bench, unsigned int batch)
{
	return bench_poll(bench, bench->link[0].send_cq, batch, IB_WC_SEND);
}

int bench_poll_recv(struct bench *bench, unsigned int batch)
{
	return bench_poll(bench, bench->link[0].recv_cq, batch, IB_WC_RECV);
}
