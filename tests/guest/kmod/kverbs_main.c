// SPDX-License-Identifier: GPL-2.0-or-later
/* Reading /sys/kernel/debug/kverbs/CASE runs that case, and gives "ok" or its first failure. */

#include <linux/debugfs.h>
#include <linux/module.h>

#include "kverbs.h"

static struct dentry *kv_folder;
static DEFINE_MUTEX(kv_running);	/* one case at a time */
static DEFINE_MUTEX(kv_lock);		/* the devices, and the case that awaits a removal */
static DECLARE_COMPLETION(kv_removed);
static struct ib_device *kv_devices[2];
static struct kv_test *kv_waiting;
static void (*kv_finish)(struct kv_test *t);

bool kv_check(struct kv_test *t, bool good, const char *format, ...)
{
	va_list args;

	if (!good && !kv_failed(t)) {
		va_start(args, format);
		vsnprintf(t->failure, sizeof(t->failure), format, args);
		va_end(args);
	}
	return !kv_failed(t);
}

bool kv_compare(struct kv_test *t, s64 actual, s64 expected, const char *file, int line,
		const char *what)
{
	return kv_check(t, actual == expected, "%s.c:%d: %s is %lld, not %lld", file, line, what,
			actual, expected);
}

/*
 * Has the client's remove callback call @finish and close the ends, as a real consumer would.
 * After a signal it calls @finish itself, and returns false.
 */
bool kv_finish_on_removal(struct kv_test *t, void (*finish)(struct kv_test *t))
{
	if (!kv_failed(t)) {
		kv_waiting = t;
		kv_finish = finish;
		reinit_completion(&kv_removed);
		pr_info("kverbs: waiting for a removal\n");

		mutex_unlock(&kv_lock);
		wait_for_completion_interruptible(&kv_removed);
		mutex_lock(&kv_lock);
		if (!kv_waiting)
			return true;
		kv_waiting = NULL;
	}
	finish(t);
	return false;
}

static int kv_case_show(struct seq_file *file, void *unused)
{
	const struct kv_case *test_case = file->private;
	struct kv_test *t = kzalloc(sizeof(*t), GFP_KERNEL);

	if (!t)
		return -ENOMEM;

	mutex_lock(&kv_running);
	mutex_lock(&kv_lock);
	memcpy(t->device, kv_devices, sizeof(t->device));
	if (kv_check(t, t->device[0] && t->device[1], "mthca0 or mthca1 is missing"))
		test_case->run(t);
	kv_close(t);
	mutex_unlock(&kv_lock);
	mutex_unlock(&kv_running);

	seq_printf(file, "%s\n", kv_failed(t) ? t->failure : "ok");
	kfree(t->scratch);
	kfree(t);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(kv_case);

static int kv_add(struct ib_device *device)
{
	unsigned int index;

	if (sscanf(dev_name(&device->dev), "mthca%u", &index) != 1 ||
	    index >= ARRAY_SIZE(kv_devices))
		return -EOPNOTSUPP;

	mutex_lock(&kv_lock);
	kv_devices[index] = device;
	mutex_unlock(&kv_lock);
	return 0;
}

static void kv_remove(struct ib_device *device, void *unused)
{
	mutex_lock(&kv_lock);
	kv_devices[device == kv_devices[1]] = NULL;
	if (kv_waiting) {
		kv_finish(kv_waiting);
		kv_close(kv_waiting);
		kv_waiting = NULL;
		complete(&kv_removed);
	}
	mutex_unlock(&kv_lock);
}

static struct ib_client kv_client = {
	.name = KBUILD_MODNAME,
	.add = kv_add,
	.remove = kv_remove,
};

static void kv_publish(const struct kv_case *test_case)
{
	for (; test_case->name; test_case++)
		debugfs_create_file(test_case->name, 0400, kv_folder, (void *)test_case,
				    &kv_case_fops);
}

static int __init kv_init(void)
{
	int err = ib_register_client(&kv_client);

	if (err)
		return err;

	kv_folder = debugfs_create_dir(KBUILD_MODNAME, NULL);
	kv_publish(kv_transfer_cases);
	kv_publish(kv_queue_cases);
	kv_publish(kv_state_cases);
	kv_publish(kv_death_cases);
	kv_publish(kv_reset_cases);
	kv_publish(kv_fastreg_cases);
	kv_publish(kv_remote_cases);
	return 0;
}

static void __exit kv_exit(void)
{
	debugfs_remove(kv_folder);
	ib_unregister_client(&kv_client);
}

module_init(kv_init);
module_exit(kv_exit);
MODULE_DESCRIPTION("Checks the verbs of kernel consumers between two InfiniHost cards");
MODULE_LICENSE("GPL");
