// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel half of the benchmark. It knows only ib_core's API, so the same
 * binary drives any driver.
 *
 * Writing "STEP NUMBER" to the parameter "step" runs that step on mthca0, and
 * reading it gives the step's operations and their cost. Under --icount a
 * nanosecond is an instruction.
 */

#include <linux/module.h>
#include <linux/tick.h>

#include "bench.h"

static DEFINE_MUTEX(bench_mutex);
static struct bench the_bench;

/* Time that the only CPU has spent on anything but waiting. */
u64 bench_busy_ns(void)
{
	return ktime_get_ns() - get_cpu_idle_time_us(0, NULL) * NSEC_PER_USEC;
}

static int bench_set_service(struct bench *bench, unsigned int service)
{
	if (service > BENCH_SRQ || bench->pd)
		return -EINVAL;
	bench->service = service;
	return 0;
}

static const struct bench_step {
	const char *name;
	int (*run)(struct bench *bench, unsigned int number);
	bool needs_links;
} bench_steps[] = {
	{ "service", bench_set_service },
	{ "open_shared", bench_open_shared },
	{ "open_separate", bench_open_separate },
	{ "close", bench_close },
	{ "cycle_qps", bench_cycle_qps, true },
	{ "query_qp", bench_query_qp, true },
	{ "cycle_cqs", bench_cycle_cqs, true },
	{ "post_recv", bench_post_recv, true },
	{ "post_send", bench_post_send, true },
	{ "poll_send", bench_poll_send, true },
	{ "poll_recv", bench_poll_recv, true },
	{ "until_handler", bench_until_handler, true },
	{ "whole_interrupt", bench_whole_interrupt, true },
	{ "saturate", bench_saturate, true },
	{ "take_turns", bench_take_turns, true },
};

static int bench_run_step(const char *text, const struct kernel_param *param)
{
	struct bench *bench = &the_bench;
	unsigned int number;
	char name[32];

	if (sscanf(text, "%31s %u", name, &number) != 2)
		return -EINVAL;

	guard(mutex)(&bench_mutex);
	for (int i = 0; i < ARRAY_SIZE(bench_steps); i++) {
		if (strcmp(name, bench_steps[i].name))
			continue;
		if (!bench->device || (bench_steps[i].needs_links && !bench->pd))
			return -ENODEV;
		bench->operations = 0;
		bench->instructions = 0;
		return bench_steps[i].run(bench, number);
	}
	return -ENOENT;
}

static int bench_show_result(char *text, const struct kernel_param *param)
{
	return sysfs_emit(text, "%llu %llu\n", the_bench.operations, the_bench.instructions);
}

static int bench_show_busy(char *text, const struct kernel_param *param)
{
	return sysfs_emit(text, "%llu\n", bench_busy_ns());
}

module_param_call(step, bench_run_step, bench_show_result, NULL, 0600);
module_param_call(busy_ns, NULL, bench_show_busy, NULL, 0400);

static int bench_add(struct ib_device *device)
{
	if (strcmp(dev_name(&device->dev), "mthca0"))
		return -EOPNOTSUPP;

	guard(mutex)(&bench_mutex);
	the_bench.device = device;
	return 0;
}

static void bench_remove(struct ib_device *device, void *data)
{
	guard(mutex)(&bench_mutex);
	bench_close(&the_bench, 0);
	the_bench.device = NULL;
}

static struct ib_client bench_client = {
	.name = KBUILD_MODNAME,
	.add = bench_add,
	.remove = bench_remove,
};

module_driver(bench_client, ib_register_client, ib_unregister_client);

MODULE_DESCRIPTION("Measures the cost of an RDMA driver's kernel verbs");
MODULE_LICENSE("GPL");
