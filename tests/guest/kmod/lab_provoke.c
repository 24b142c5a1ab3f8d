// SPDX-License-Identifier: GPL-2.0-or-later
/* Commits a fault when it is loaded, to show that the lab notices that kind of fault. */

#include <linux/module.h>
#include <linux/slab.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

#define MESSAGES 1000

static char *fault = "";
module_param(fault, charp, 0444);
MODULE_PARM_DESC(fault,
		 "warning, use-after-free, sleep-in-atomic, lock-in-atomic, lock-order, missing-barrier, leak or panic");

static DEFINE_SPINLOCK(first_lock);
static DEFINE_SPINLOCK(second_lock);

static int use_after_free(void)
{
	char *memory = kmalloc(32, GFP_KERNEL);
	char *stale = memory;

	if (!memory)
		return -ENOMEM;
	OPTIMIZER_HIDE_VAR(stale);
	kfree(memory);
	pr_info("lab_provoke: read %d\n", *stale);
	return 0;
}

/* Several, since a stale pointer on some stack can hide one. */
static void leak(void)
{
	for (int i = 0; i < 8; i++) {
		void *memory = kzalloc(100, GFP_KERNEL);

		barrier_data(memory);
	}
}

static void sleep_in_atomic(void)
{
	spin_lock(&first_lock);
	might_sleep();
	spin_unlock(&first_lock);
}

/* A fault only under PREEMPT_RT. */
static void lock_in_atomic(void)
{
	preempt_disable();
	spin_lock(&first_lock);
	spin_unlock(&first_lock);
	preempt_enable();
}

static int message;
static bool sent;

static void receive(struct work_struct *work)
{
	for (int i = 0; i < MESSAGES; i++) {
		/* Its partner in send() is missing. */
		while (!smp_load_acquire(&sent))
			cpu_relax();
		WARN_ON(message != i);
		/* Pairs with send(). */
		smp_store_release(&sent, false);
	}
}

static void send(struct work_struct *work)
{
	for (int i = 0; i < MESSAGES; i++) {
		message = i;
		WRITE_ONCE(sent, true);
		/* Pairs with receive(). */
		while (smp_load_acquire(&sent))
			cpu_relax();
	}
}

/* Harmless on x86, which keeps stores in order. It takes two CPUs. */
static void missing_barrier(void)
{
	static DECLARE_WORK(receiver, receive);
	static DECLARE_WORK(sender, send);

	schedule_work_on(0, &receiver);
	schedule_work_on(1, &sender);
	flush_work(&sender);
	flush_work(&receiver);
}

static void take_both(spinlock_t *outer, spinlock_t *inner)
{
	spin_lock(outer);
	spin_lock(inner);
	spin_unlock(inner);
	spin_unlock(outer);
}

static int __init provoke_init(void)
{
	if (!strcmp(fault, "warning")) {
		WARN(1, "lab_provoke: a deliberate warning\n");
	} else if (!strcmp(fault, "use-after-free")) {
		return use_after_free();
	} else if (!strcmp(fault, "sleep-in-atomic")) {
		sleep_in_atomic();
	} else if (!strcmp(fault, "lock-in-atomic")) {
		lock_in_atomic();
	} else if (!strcmp(fault, "missing-barrier")) {
		missing_barrier();
	} else if (!strcmp(fault, "lock-order")) {
		take_both(&first_lock, &second_lock);
		take_both(&second_lock, &first_lock);
	} else if (!strcmp(fault, "leak")) {
		leak();
	} else if (!strcmp(fault, "panic")) {
		panic("lab_provoke: a deliberate panic");
	} else {
		return -EINVAL;
	}
	return 0;
}
module_init(provoke_init);

static void __exit provoke_exit(void)
{
}
module_exit(provoke_exit);

MODULE_DESCRIPTION("Deliberate kernel faults for testing the lab");
MODULE_LICENSE("GPL");
