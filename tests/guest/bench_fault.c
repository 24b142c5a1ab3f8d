// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Kills a card, and prints the nanoseconds until a process hears of it and until
 * the device works again. A time beyond the limit is left out.
 *
 * Needs --icount, under which the time stamp counter is the model's clock.
 */
#include <err.h>
#include <infiniband/verbs.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <x86intrin.h>

#include "lib/cases.h"
#include "lib/device.h"
#include "lib/model.h"

#define SECOND 1000000000ULL

#define REGION_BYTES (64 << 20)
#define REGIONS 128

static char name[16];

static struct ibv_context *open_device(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	CHECK(list);
	for (struct ibv_device **device = list; *device; device++)
		if (!strcmp(ibv_get_device_name(*device), name))
			context = ibv_open_device(*device);
	ibv_free_device_list(list);
	return context;
}

static bool works_again(int card, uint64_t old)
{
	uint64_t now = device_incarnation(card);
	struct ibv_context *context;
	struct ibv_port_attr port;
	bool works;

	context = now && now != old ? open_device() : NULL;
	if (!context)
		return false;
	works = !ibv_query_port(context, 1, &port);
	ibv_close_device(context);
	return works;
}

/* 8 GiB, in regions of the same small pages. */
static void register_memory(struct ibv_context *context)
{
	void *pages = mmap(NULL, REGION_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);
	struct ibv_pd *pd = ibv_alloc_pd(context);

	CHECK(pd && pages != MAP_FAILED && !madvise(pages, REGION_BYTES, MADV_NOHUGEPAGE));
	for (int i = 0; i < REGIONS; i++)
		CHECK(ibv_reg_mr(pd, pages, REGION_BYTES, IBV_ACCESS_LOCAL_WRITE));
}

static pid_t start_stopped_holder(void)
{
	pid_t pid = fork();

	CHECK(pid >= 0);
	if (!pid) {
		struct ibv_context *context = open_device();

		CHECK(context && ibv_alloc_pd(context));
		raise(SIGSTOP);
		exit(0);
	}
	usleep(100000);
	return pid;
}

int main(int argc, char **argv)
{
	uint64_t limit, reported, fault, before, old;
	struct ibv_async_event event;
	struct ibv_context *context;
	struct model_stats stats;
	char command[128];
	pid_t holder;
	int card;

	if (argc != 5)
		errx(2, "usage: bench_fault CARD polled|signal|stopped|loaded DELAY_MS SECONDS");
	card = atoi(argv[1]);
	limit = atoi(argv[4]) * SECOND;
	snprintf(name, sizeof(name), "mthca%d", card);

	before = __rdtsc();
	model_read(card, &stats);
	CHECK(before < model_value(&stats, "now_ns") && model_value(&stats, "now_ns") < __rdtsc());

	holder = strcmp(argv[2], "stopped") ? 0 : start_stopped_holder();
	if (!strcmp(argv[2], "loaded"))
		register_memory(open_device());
	old = device_incarnation(card);
	context = open_device();
	CHECK(context);
	snprintf(command, sizeof(command), "hcactl %d fault catas signal=%d delay=%d", card,
		 !strcmp(argv[2], "signal"), atoi(argv[3]));
	CHECK_EQ(system(command), 0);

	CHECK_EQ(poll(&(struct pollfd){ context->async_fd, POLLIN, 0 }, 1, limit / 1000000), 1);
	reported = __rdtsc();
	CHECK_EQ(ibv_get_async_event(context, &event), 0);
	CHECK_EQ(event.event_type, IBV_EVENT_DEVICE_FATAL);
	ibv_ack_async_event(&event);
	ibv_close_device(context);

	model_read(card, &stats);
	fault = model_value(&stats, "last_fault_ns");
	printf("report=%lu\n", reported - fault);

	for (uint64_t waited = 0; waited < limit; waited = __rdtsc() - fault) {
		if (works_again(card, old)) {
			printf("back=%llu ready=%llu\n", __rdtsc() - fault, __rdtsc() - reported);
			break;
		}
		usleep(1000 + waited / 200000);
	}
	if (holder)
		kill(holder, SIGKILL);
	return 0;
}
