// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Measures the cost of verbs on mthca0, under --icount and with lab_bench loaded.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/costs.h"
#include "lib/link.h"
#include "lib/model.h"

#define ROUNDS 3
#define CYCLES 32
/* A mem-free card has doorbell records for about 16,000 QPs in one context. */
#define QPS_PER_CONTEXT 12500
#define MIB (1UL << 20)

static struct end owner, peer;

static void step(const char *name, unsigned int number)
{
	int fd = open(BENCH_PARAMETERS "step", O_WRONLY);

	if (dprintf(fd, "%s %u", name, number) < 0)
		err(EXIT_FAILURE, "%s %u", name, number);
	close(fd);
}

static void measure_step(const char *prefix, const char *name, unsigned int number)
{
	char title[64], result[64], *rest;
	uint64_t operations;
	struct round round;

	snprintf(title, sizeof(title), "%s.%s.%u", prefix, name, number);
	round = begin_round(title, 1);
	step(name, number);
	read_parameter(BENCH_PARAMETERS "step", result, sizeof(result));
	operations = strtoull(result, &rest, 10);
	end_round(&round, operations, strtoull(rest, NULL, 10));
}

static void repeat_step(const char *prefix, const char *name, unsigned int number)
{
	for (int round = 0; round < ROUNDS; round++)
		measure_step(prefix, name, number);
}

static void transfer(const char *prefix, unsigned int service, unsigned int qps)
{
	static const char *const steps[] = { "post_recv", "post_send", "poll_send", "poll_recv" };

	step("service", service);
	step("open_shared", qps);
	for (unsigned int batch = 1; batch <= 16; batch *= 16)
		for (size_t i = 0; i < ROUNDS * ARRAY_SIZE(steps); i++)
			measure_step(prefix, steps[i % ARRAY_SIZE(steps)], batch);
	step("close", 0);
}

static void data(void)
{
	transfer("rc", 0, 1);
	transfer("ud", 1, 1);
	transfer("srq", 2, 1);
	transfer("mixed", 0, 16);
	transfer("crowd", 0, 256);
}

static void events(void)
{
	step("open_separate", 64);
	repeat_step("event", "until_handler", 4);
	repeat_step("event", "whole_interrupt", 4);
	repeat_step("event", "saturate", 2000);
	step("close", 0);
}

static void repeat(const char *name, void (*operation)(void), unsigned int count)
{
	operation();
	for (int i = 0; i < ROUNDS; i++) {
		struct round round = begin_round(name, 1);
		uint64_t start = busy_ns();

		for (unsigned int done = 0; done < count; done++)
			operation();
		end_round(&round, count, busy_ns() - start);
	}
}

static void cycle_qp(void)
{
	struct end end = owner;

	end.qp = create_qp(&end);
	move_to_rtr(&end);
	move_to_rts(&end);
	CHECK_EQ(ibv_destroy_qp(end.qp), 0);
}

static void cycle_cq(void)
{
	struct ibv_cq *cq = ibv_create_cq(owner.context, 127, NULL, NULL, 0);

	CHECK(cq);
	CHECK_EQ(ibv_destroy_cq(cq), 0);
}

static void objects(void)
{
	step("open_shared", 1);
	repeat_step("kernel", "query_qp", CYCLES);
	repeat_step("kernel", "cycle_qps", CYCLES);
	repeat_step("kernel", "cycle_cqs", CYCLES);
	step("close", 0);

	link_create(&owner, &peer, (struct link_options){ .depth = 64 });
	repeat("user.qp", cycle_qp, CYCLES);
	repeat("user.cq", cycle_cq, CYCLES);
}

/* They stay, in RESET, until the process ends. */
static void add_qps(unsigned int count)
{
	struct end holder, unused;

	for (unsigned int i = 0; i < count; i++) {
		if (i % QPS_PER_CONTEXT == 0)
			link_create(&holder, &unused, (struct link_options){ .depth = 1 });
		create_qp(&holder);
	}
}

static void scale(void)
{
	link_create(&owner, &peer, (struct link_options){ .depth = 64 });
	add_qps(5000);
	repeat("few.qp", cycle_qp, CYCLES);
	repeat("few.cq", cycle_cq, CYCLES);
	add_qps(45000);
	repeat("many.qp", cycle_qp, CYCLES);
	repeat("many.cq", cycle_cq, CYCLES);
}

static void *area;
static size_t area_bytes;

static struct ibv_mr *register_area(void)
{
	struct ibv_mr *mr = ibv_reg_mr(owner.pd, area, area_bytes, IBV_ACCESS_LOCAL_WRITE);

	CHECK(mr);
	return mr;
}

static void cycle_region(void)
{
	CHECK_EQ(ibv_dereg_mr(register_area()), 0);
}

static void region(const char *name, size_t bytes, int flags, unsigned int count)
{
	struct model_stats without, with;
	struct ibv_mr *mr;

	area_bytes = bytes;
	area = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags,
		    -1, 0);
	CHECK(area != MAP_FAILED);
	if (!flags)
		CHECK_EQ(madvise(area, bytes, MADV_NOHUGEPAGE), 0);
	repeat(name, cycle_region, count);

	model_read(0, &without);
	mr = register_area();
	model_read(0, &with);
	printf("%s.table operations=1 entries=%lu\n", name,
	       model_value(&with, "live_mtt_entries") - model_value(&without, "live_mtt_entries"));
	CHECK_EQ(ibv_dereg_mr(mr), 0);
	munmap(area, bytes);
}

static void regions(void)
{
	link_create(&owner, &peer, (struct link_options){});
	region("page", 4096, 0, CYCLES);
	region("small", 64 * MIB, 0, 1);
	region("huge", 1024 * MIB, MAP_HUGETLB, 1);
}

int main(int argc, char **argv)
{
	static const struct test_case cases[] = {
		CASE(data), CASE(events), CASE(objects), CASE(regions), CASE(scale),
	};

	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
