// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Divides the only CPU's time between the two ends of IP traffic: mthca0 with the first
 * network namespace, and the other card with another. A task's time goes by its namespace, a
 * NAPI poll's by its device's, and an interrupt handler's by its card.
 *
 * The step "divide_time" starts and stops that, and the parameter "sides" has the two times.
 */

#include <linux/interrupt.h>
#include <linux/module.h>
#include <linux/netdevice.h>
#include <linux/tracepoint.h>

#include "bench.h"

static u64 side_ns[2];
static u64 charged_until, handler_start;
static char near_card[32];
static bool dividing;

static void charge(const struct net *net, bool busy)
{
	unsigned long irq_flags;

	local_irq_save(irq_flags);
	if (busy)
		side_ns[net != &init_net] += ktime_get_ns() - charged_until;
	charged_until = ktime_get_ns();
	local_irq_restore(irq_flags);
}

static void charge_task(void)
{
	charge(current->nsproxy ? current->nsproxy->net_ns : &init_net, !is_idle_task(current));
}

static void on_switch(void *data, bool preempt, struct task_struct *prev, struct task_struct *next,
		      unsigned int prev_state)
{
	charge_task();
}

static void on_softirq(void *data, unsigned int vector)
{
	charge_task();
}

static void after_napi_poll(void *data, struct napi_struct *napi, int work, int budget)
{
	charge(napi->dev ? dev_net(napi->dev) : &init_net, true);
}

static void before_handler(void *data, int irq, struct irqaction *action)
{
	handler_start = ktime_get_ns();
}

static void after_handler(void *data, int irq, struct irqaction *action, int result)
{
	u64 spent = ktime_get_ns() - handler_start;

	side_ns[!strstr(action->name, near_card)] += spent;
	charged_until += ktime_get_ns() - handler_start;
}

static const struct {
	const char *name;
	void *probe;
} probes[] = {
	{ "sched_switch", on_switch },
	{ "softirq_entry", on_softirq },
	{ "napi_poll", after_napi_poll },
	{ "irq_handler_entry", before_handler },
	{ "irq_handler_exit", after_handler },
};

static void switch_probe(struct tracepoint *tracepoint, void *data)
{
	for (int i = 0; i < ARRAY_SIZE(probes); i++) {
		if (strcmp(tracepoint->name, probes[i].name))
			continue;
		if (dividing)
			WARN_ON(tracepoint_probe_register(tracepoint, probes[i].probe, NULL));
		else
			WARN_ON(tracepoint_probe_unregister(tracepoint, probes[i].probe, NULL));
	}
}

/* The module cannot be unloaded while its probes are in place. */
int bench_divide_time(struct bench *bench, unsigned int on)
{
	if (dividing == !!on)
		return -EALREADY;

	dividing = on;
	if (on) {
		__module_get(THIS_MODULE);
		strscpy(near_card, dev_name(bench->device->dev.parent), sizeof(near_card));
	}
	for_each_kernel_tracepoint(switch_probe, NULL);
	if (on) {
		charge(&init_net, false);
		memset(side_ns, 0, sizeof(side_ns));
	} else {
		tracepoint_synchronize_unregister();
		module_put(THIS_MODULE);
	}
	return 0;
}

static int show_sides(char *text, const struct kernel_param *param)
{
	return sysfs_emit(text, "%llu %llu\n", side_ns[0], side_ns[1]);
}

module_param_call(sides, NULL, show_sides, NULL, 0400);
