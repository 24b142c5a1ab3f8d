// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Resets mthca0 at each instruction of our provider's verbs. Needs --icount and a subnet manager.
 *
 * One reset serves many instructions. Each has a process of its own, which single-steps through
 * the verbs and stops there. It goes on either while the card is down, or once the card is back
 * and a second thread has had the chance to restore the queues under it.
 */

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/ledger.h"
#include "lib/steps.h"

#define MAX_PROCESSES 60
#define HEAD_START_US 300
/* What a process reports. */
#define STOPPED 's'
#define PAST_THE_END 'e'

static struct ledger ledger;
static struct ibv_cq *spare_cq;
static struct ibv_qp *spare_qp;
static int reports[2], down[2], back[2], kicks[2];
static bool late;

static void posting(void)
{
	ledger_send(&ledger, PAIR_UD, 1);
	ledger_receive(&ledger, PAIR_UD, 1);
	ledger_receive(&ledger, PAIR_UD_SRQ, 1);
	ledger_send(&ledger, PAIR_RC, 1);
}

static void building(void)
{
	ledger_send_ex(&ledger, PAIR_UD, 2);
}

static void polling(void)
{
	ledger_poll(&ledger, RECEIVES, 2);
	ledger_poll_ex(&ledger, RECEIVES, 2);
}

static void arming(void)
{
	CHECK_EQ(ibv_req_notify_cq(ledger_cq(&ledger, RECEIVES), 0), 0);
}

static void resizing(void)
{
	int err = ibv_resize_cq(ledger_cq(&ledger, RECEIVES), 40);

	CHECK(!err || err == EIO);
}

static void destroying(void)
{
	CHECK_EQ(ibv_destroy_qp(spare_qp), 0);
	CHECK_EQ(ibv_destroy_cq(spare_cq), 0);
}

static const struct test_case scripts[] = {
	CASE(posting), CASE(building), CASE(polling), CASE(arming),
	CASE(resizing), CASE(destroying),
};

static void tell(int pipe_end, char word)
{
	CHECK_EQ(write(pipe_end, &word, 1), 1);
}

/* Returns 0 once the other end is closed. */
static char hear(int pipe_end)
{
	char word = 0;

	CHECK(read(pipe_end, &word, 1) >= 0);
	return word;
}

static void pause_for_reset(void)
{
	tell(reports[1], STOPPED);
	hear(late ? back[0] : down[0]);
	tell(kicks[1], 1);
	usleep(HEAD_START_US);
}

/* It uses none of the queues, so it may run beside a thread domain's thread. */
static void *second_thread(void *unused)
{
	hear(kicks[0]);
	query(&ledger.end[PAIR_UD]);
	return unused;
}

/* Leaves each ring in mid-lap, with a completion unpolled and receives posted. */
static void prepare_queues(bool one_thread)
{
	struct end spare;

	ledger_open(&ledger, one_thread);
	for (int pair = 0; pair < PAIRS; pair++) {
		ledger_receive(&ledger, pair, 5);
		ledger_send(&ledger, pair, 1);
		ledger_await(&ledger, pair, SENDS);
	}
	ledger_poll(&ledger, RECEIVES, 2);
	for (int pair = 0; pair < PAIRS; pair++) {
		ledger_send(&ledger, pair, 1);
		ledger_await(&ledger, pair, SENDS);
	}

	spare = ledger.end[PAIR_UD];
	spare.options.depth = 1;
	spare.cq = ibv_create_cq(spare.context, 1, NULL, NULL, 0);
	CHECK(spare.cq);
	spare.qp = create_qp(&spare);
	move_to_rtr(&spare);
	spare_cq = spare.cq;
	spare_qp = spare.qp;
}

static void run_process(const struct test_case *script, int step, bool one_thread)
{
	pthread_t thread;

	close(down[1]);
	close(back[1]);
	prepare_queues(one_thread);
	CHECK(!pipe(kicks) && !pthread_create(&thread, NULL, second_thread, NULL));

	steps_begin(step, pause_for_reset);
	script->run();
	if (!steps_end()) {
		tell(reports[1], PAST_THE_END);
		exit(0);
	}

	hear(back[0]);
	CHECK_EQ(pthread_join(thread, NULL), 0);
	ledger_settle(&ledger);
	CHECK(ledger.account[PAIR_RC][RECEIVES].completed -
	      ledger.account[PAIR_RC][RECEIVES].flushed >= 2);
	/* The kernel's events come first, and then the one that the arming asked for. */
	if (script->run == arming)
		CHECK(becomes_readable(ledger.end->channel->fd, true));
	exit(0);
}

/* Returns the number of processes that stopped. Fewer than the most end the sweep. */
static int sweep_some(const struct test_case *script, int first, int stride, bool one_thread)
{
	int stopped = 0, status;

	CHECK(!pipe(down) && !pipe(back));
	for (; stopped < MAX_PROCESSES; stopped++) {
		int step = first + stopped * stride;
		char report;
		pid_t pid;

		CHECK_EQ(pipe(reports), 0);
		pid = fork();
		if (!pid)
			run_process(script, step, one_thread);
		close(reports[1]);
		steps_attend(pid, step);
		report = hear(reports[0]);
		close(reports[0]);
		CHECK(report);
		if (report == PAST_THE_END)
			break;
	}

	start_reset();
	close(down[1]);
	await_reset_end();
	close(back[1]);
	while (wait(&status) > 0)
		CHECK_EQ(status, 0);
	close(down[0]);
	close(back[0]);
	return stopped;
}

int main(int argc, char **argv)
{
	int stride = argc == 5 ? atoi(argv[4]) : 0, total = 0, stopped;
	const struct test_case *script = NULL;

	for (size_t i = 0; stride > 0 && i < ARRAY_SIZE(scripts); i++)
		if (!strcmp(argv[1], scripts[i].name))
			script = &scripts[i];
	if (!script)
		errx(2, "usage: sweep_provider SCRIPT down|back locked|lockless STRIDE");
	late = !strcmp(argv[2], "back");

	do {
		stopped = sweep_some(script, total * stride, stride, !strcmp(argv[3], "lockless"));
		total += stopped;
	} while (stopped == MAX_PROCESSES);
	printf("%s steps=%d\n", script->name, total);
	return 0;
}
