// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Keeps interrupts and timers off isolated CPUs. Work items need no help: the
 * kernel does that for an unbound workqueue.
 */

#include <linux/irq.h>
#include <linux/sched/isolation.h>

#include "base/base.h"

/* isolcpus=domain, isolcpus=managed_irq and nohz_full. */
static const enum hk_type mthca_isolations[] = {
	HK_TYPE_DOMAIN, HK_TYPE_MANAGED_IRQ, HK_TYPE_TIMER,
};

bool mthca_is_isolated(unsigned int cpu)
{
	bool isolated = false;

	rcu_read_lock();
	for (int i = 0; i < ARRAY_SIZE(mthca_isolations); i++)
		isolated |= !housekeeping_cpu(cpu, mthca_isolations[i]);
	rcu_read_unlock();
	return isolated;
}

/*
 * Returns a CPU that is not isolated, or WORK_CPU_UNBOUND if any will do. The caller disables
 * preemption, which keeps that CPU online.
 */
static unsigned int mthca_timer_cpu(void)
{
	bool isolating = false;
	unsigned int cpu;

	for (int i = 0; i < ARRAY_SIZE(mthca_isolations); i++)
		isolating |= housekeeping_enabled(mthca_isolations[i]);
	if (!isolating)
		return WORK_CPU_UNBOUND;

	for_each_cpu_wrap(cpu, cpu_online_mask, smp_processor_id())
		if (!mthca_is_isolated(cpu))
			return cpu;
	return WORK_CPU_UNBOUND;
}

/**
 * mthca_start_timer() - start a timer, away from isolated CPUs
 * @timer: must not be pending, and its function must not be running on another CPU
 * @delay: in jiffies
 *
 * Unlike mod_timer(), this can move a timer whose function is running, and
 * timer_delete_sync() would then not wait for that.
 */
void mthca_start_timer(struct timer_list *timer, unsigned long delay)
{
	unsigned int cpu;

	timer->expires = jiffies + delay;
	preempt_disable();
	cpu = mthca_timer_cpu();
	if (cpu == WORK_CPU_UNBOUND)
		add_timer(timer);
	else
		add_timer_on(timer, cpu);
	preempt_enable();
}

/**
 * mthca_queue_delayed() - queue or move a delayed work item, away from isolated CPUs
 * @card: the card
 * @work: the work item
 * @delay: in jiffies
 */
void mthca_queue_delayed(struct mthca_card *card, struct delayed_work *work, unsigned long delay)
{
	preempt_disable();
	mod_delayed_work_on(mthca_timer_cpu(), card->wq, work, delay);
	preempt_enable();
}

/**
 * mthca_place_irq() - choose the CPUs of a new interrupt
 * @irq: the interrupt
 * @nth: which of the remaining CPUs to use, modulo their number; negative for all of them
 *
 * Its affinity starts out from irqaffinity= and the card's NUMA node. Isolated CPUs
 * are taken out of that.
 *
 * Return: the affinity hint that it has been given, or NULL.
 */
const struct cpumask *mthca_place_irq(unsigned int irq, int nth)
{
	const struct cpumask *hint = NULL;
	cpumask_var_t allowed;
	bool had_isolated = false;
	unsigned int cpu, count;

	if (!zalloc_cpumask_var(&allowed, GFP_KERNEL))
		return NULL;

	for_each_cpu_and(cpu, irq_get_affinity_mask(irq), cpu_online_mask) {
		if (mthca_is_isolated(cpu))
			had_isolated = true;
		else
			cpumask_set_cpu(cpu, allowed);
	}

	count = cpumask_weight(allowed);
	if (count && nth >= 0) {
		hint = cpumask_of(cpumask_nth(nth % count, allowed));
		irq_set_affinity_and_hint(irq, hint);
	} else if (count && had_isolated) {
		irq_set_affinity(irq, allowed);
	}
	free_cpumask_var(allowed);
	return hint;
}
