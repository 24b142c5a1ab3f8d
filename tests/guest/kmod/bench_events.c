// SPDX-License-Identifier: GPL-2.0-or-later
/* Completion events. Each link has at most one empty RDMA write under way. */

#include <linux/delay.h>

#include "bench.h"

#define BENCH_CARD_DELAY_US	30
#define BENCH_QUIET_US		300
#define BENCH_TIMEOUT		(60 * HZ)

static void bench_kick(struct bench_link *link)
{
	struct ib_rdma_wr write = {
		.wr.wr_id = (uintptr_t)link,
		.wr.opcode = IB_WR_RDMA_WRITE,
		.wr.send_flags = IB_SEND_SIGNALED,
	};

	if (ib_req_notify_cq(link->send_cq, IB_CQ_NEXT_COMP) ||
	    ib_post_send(link->qp, &write.wr, NULL))
		link->bench->wrong_completion = true;
}

void bench_on_completion(struct ib_cq *cq, void *context)
{
	u64 now = ktime_get_ns();
	struct bench_link *link = context;
	struct bench *bench = link->bench;
	struct ib_wc wc;

	bench->handled_at = now;
	if (ib_poll_cq(cq, 1, &wc) != 1 || wc.status != IB_WC_SUCCESS ||
	    wc.opcode != IB_WC_RDMA_WRITE || wc.wr_id != (uintptr_t)link)
		bench->wrong_completion = true;

	if (atomic_dec_if_positive(&bench->to_repost) >= 0)
		bench_kick(link);
	atomic_inc(&bench->handled);
}

static int bench_await(struct bench *bench, unsigned int events)
{
	unsigned long deadline = jiffies + BENCH_TIMEOUT;

	while (atomic_read(&bench->handled) < events) {
		if (bench->wrong_completion || time_after(jiffies, deadline))
			return -ETIMEDOUT;
		fsleep(BENCH_QUIET_US);
	}
	bench->operations += events;
	return bench->wrong_completion || atomic_xchg(&bench->handled, 0) != events ? -EBADMSG : 0;
}

/* The interrupt is pending by the time that the clock starts. */
static int bench_time_interrupts(struct bench *bench, unsigned int count, bool whole)
{
	int err = 0;

	while (!err && count--) {
		u64 start, end;

		fsleep(BENCH_QUIET_US);
		local_irq_disable();
		bench_kick(bench->link);
		udelay(BENCH_CARD_DELAY_US);
		start = ktime_get_ns();
		local_irq_enable();
		end = ktime_get_ns();

		err = bench_await(bench, 1);
		if (!err && bench->handled_at > end)
			err = -ETIME;
		bench->instructions += (whole ? end : bench->handled_at) - start;
	}
	return err;
}

int bench_until_handler(struct bench *bench, unsigned int count)
{
	return bench_time_interrupts(bench, count, false);
}

int bench_whole_interrupt(struct bench *bench, unsigned int count)
{
	return bench_time_interrupts(bench, count, true);
}

/* Every handler posts the next request at once. */
int bench_saturate(struct bench *bench, unsigned int events)
{
	u64 start = bench_busy_ns();
	int err;

	if (events < bench->links)
		return -EINVAL;

	atomic_set(&bench->to_repost, events - bench->links);
	for (int i = 0; i < bench->links; i++)
		bench_kick(&bench->link[i]);
	err = bench_await(bench, events);
	bench->instructions = bench_busy_ns() - start;
	return err;
}

/* All links at once, and then a wait for the slowest, so that each gets the same work. */
int bench_take_turns(struct bench *bench, unsigned int events)
{
	int err = 0;

	while (!err && bench->operations < events) {
		for (int i = 0; i < bench->links; i++)
			bench_kick(&bench->link[i]);
		err = bench_await(bench, bench->links);
	}
	return err;
}
