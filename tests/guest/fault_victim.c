// SPDX-License-Identifier: GPL-2.0-or-later
/* A verbs program for faults to happen to. It prints "ready" when they may begin. */

#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/link.h"

static volatile sig_atomic_t told_to_end;

static void say(const char *text)
{
	puts(text);
	fflush(stdout);
}

/* Holds mthca0 while stopped. Once continued, it does what the manual tells a program to do. */
static void hold(void)
{
	struct ibv_qp_attr attributes = { .qp_state = IBV_QPS_ERR };
	struct ibv_async_event event = { .event_type = IBV_EVENT_PORT_ERR };
	struct end sender, receiver;

	link_open(&sender, &receiver, (struct link_options){ .loopback = true });
	exchange(&sender, 1, 4096);
	say("ready");
	raise(SIGSTOP);

	while (event.event_type != IBV_EVENT_DEVICE_FATAL)
		CHECK_EQ(ibv_get_async_event(sender.context, &event), 0);

	/* These ring doorbells in a page that is no longer the card's. */
	post_receive(&receiver, 2, 0, 64);
	post_send(&sender, IBV_WR_SEND, 2, 0, 64);
	CHECK_EQ(ibv_req_notify_cq(sender.cq, 0), 0);

	if (ibv_alloc_pd(sender.context)) {
		link_renew(&sender);
		exchange(&sender, 3, 4096);
		say("kept its context");
	} else {
		CHECK_EQ(errno, EIO);
		CHECK_EQ(ibv_modify_qp(sender.qp, &attributes, IBV_QP_STATE), EIO);
		say("lost the device");
	}
}

static void on_signal(int number)
{
	told_to_end = number;
}

/* Checked messages from mthca0 to mthca1, until SIGUSR1. Prints a dot for each hundred. */
static void traffic(void)
{
	struct end sender, receiver;

	signal(SIGUSR1, on_signal);
	link_open(&sender, &receiver, (struct link_options){ .impatient = true });
	say("ready");
	for (uint64_t id = 1; !told_to_end; id++) {
		exchange(&sender, id, 4096);
		if (id % 100 == 0)
			say(".");
	}
}

/* Completes more requests than its CQ holds. */
static void overrun(void)
{
	struct end sender, receiver;

	link_open(&sender, &receiver, (struct link_options){ .cq_entries = 3 });
	for (int id = 0; id < 8; id++)
		post_send(&sender, IBV_WR_RDMA_WRITE, id, 0, 64);
	CHECK(expect_event(&sender, IBV_EVENT_CQ_ERR).element.cq == sender.cq);
}

/* Keeps a connection open for others to look at. */
static void linger(void)
{
	struct end sender, receiver;

	link_open(&sender, &receiver, (struct link_options){});
	say("ready");
	pause();
}

static void await_error(bool srq)
{
	struct end sender, receiver;

	link_open(&sender, &receiver, (struct link_options){ .srq = srq });
	say("ready");
	if (srq)
		CHECK(expect_event(&sender, IBV_EVENT_SRQ_ERR).element.srq == sender.srq);
	else
		CHECK(expect_event(&sender, IBV_EVENT_CQ_ERR).element.cq == sender.cq);
}

int main(int argc, char **argv)
{
	const char *mode = argc == 2 ? argv[1] : "";

	if (!strcmp(mode, "hold"))
		hold();
	else if (!strcmp(mode, "traffic"))
		traffic();
	else if (!strcmp(mode, "overrun"))
		overrun();
	else if (!strcmp(mode, "linger"))
		linger();
	else if (!strcmp(mode, "cq-error") || !strcmp(mode, "srq-error"))
		await_error(!strcmp(mode, "srq-error"));
	else
		errx(2, "usage: fault_victim hold|traffic|overrun|linger|cq-error|srq-error");
	return 0;
}
