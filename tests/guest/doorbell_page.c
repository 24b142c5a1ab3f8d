// SPDX-License-Identifier: GPL-2.0-or-later
/* How a process gets its doorbell page back after a reset. Needs --icount and the debug kernel. */

#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "lib/cases.h"
#include "lib/device.h"
#include "lib/model.h"
#include "lib/raw.h"
#include "lib/sweep.h"

#define CQ_DOORBELL 0x20
#define NO_COMMAND 0xffffffffffffffff
#define MAPPINGS 6000
#define CQS 20

enum target { CARD, DUMMY_PAGE, NOTHING };

static sigjmp_buf bus_error;

static void reset_card(void)
{
	uint64_t incarnation = device_incarnation(0);

	model_tell(0, "fault catas signal=1");
	device_await_return(0, incarnation);
	sleep(FORGIVING_SECONDS);
}

static void *map_doorbells(struct ibv_context *context)
{
	void *page = mmap(NULL, PAGE_BYTES, PROT_WRITE, MAP_SHARED, context->cmd_fd, 0);

	CHECK(page != MAP_FAILED);
	return page;
}

static void make_a_cq(struct ibv_context *context)
{
	struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);

	CHECK(cq);
	CHECK_EQ(ibv_destroy_cq(cq), 0);
}

static void on_bus_error(__attribute__((unused)) int number)
{
	siglongjmp(bus_error, 1);
}

/* The model counts a doorbell without a command as a misuse. */
static enum target ring(volatile uint64_t *doorbells)
{
	uint64_t misuses = model_counter(0, "misuses");

	signal(SIGBUS, on_bus_error);
	if (sigsetjmp(bus_error, 1))
		return NOTHING;
	doorbells[CQ_DOORBELL / sizeof(*doorbells)] = NO_COMMAND;
	return model_counter(0, "misuses") > misuses ? CARD : DUMMY_PAGE;
}

/* Returns what the child's copy of the mapping showed before it made a CQ. */
static enum target check_child(pid_t child, struct ibv_context *context, void *doorbells)
{
	int status;

	if (!child) {
		enum target before = ring(doorbells);

		make_a_cq(context);
		CHECK_EQ(ring(doorbells), before == NOTHING ? NOTHING : CARD);
		_exit(EXIT_FAILURE + 1 + before);
	}
	CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
	CHECK(WEXITSTATUS(status) > EXIT_FAILURE);
	return WEXITSTATUS(status) - EXIT_FAILURE - 1;
}

static void each_process_gets_it_back_after_each_reset(void)
{
	struct ibv_context *context = ibv_open_device(device_find(0));
	void *doorbells = map_doorbells(context);

	for (int round = 0; round < 2; round++) {
		reset_card();
		CHECK_EQ(check_child(fork(), context, doorbells), DUMMY_PAGE);
		CHECK_EQ(ring(doorbells), DUMMY_PAGE);
		make_a_cq(context);
		CHECK_EQ(ring(doorbells), CARD);
	}
}

/* The core drops a child's copy of a mapping if it has no memory to track it with. */
static void dropped_mapping_stays_empty(void)
{
	const struct sweep *sweep = sweep_named("allocations");
	struct ibv_context *context = ibv_open_device(device_find(0));
	void *doorbells = map_doorbells(context);

	/* Or each child would take pages of doorbell records of its own, until none was left. */
	make_a_cq(context);
	reset_card();
	/* No two forks allocate quite alike, so one pass can step over that allocation. */
	for (int nth = 1, passes = 0; ; nth++) {
		pid_t child;

		CHECK(passes < 5);
		sweep->arm(nth);
		child = _Fork();
		if (child && !sweep->disarm()) {
			nth = 0;
			passes++;
		}
		if (child >= 0 && check_child(child, context, doorbells) == NOTHING)
			return;
	}
}

static long instructions_for_cqs(struct ibv_context *context)
{
	struct timespec start, end;

	make_a_cq(context);
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
	for (int i = 0; i < CQS; i++)
		make_a_cq(context);
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
	return (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec;
}

static void other_mappings_are_searched_once(void)
{
	char *pages = map_pages(MAPPINGS * PAGE_BYTES, PROT_NONE);
	struct ibv_context *context = ibv_open_device(device_find(0));
	long before;

	map_doorbells(context);
	for (int i = 0; i < MAPPINGS; i += 2)
		CHECK_EQ(mprotect(pages + i * PAGE_BYTES, PAGE_BYTES, PROT_READ), 0);
	before = instructions_for_cqs(context);
	reset_card();
	CHECK(instructions_for_cqs(context) < 2 * before);
}

static const struct test_case cases[] = {
	CASE(each_process_gets_it_back_after_each_reset),
	CASE(dropped_mapping_stays_empty),
	CASE(other_mappings_are_searched_once),
};

int main(int argc, char **argv)
{
	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
