// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Refusals
 *
 * A refusal is a verb's failure, with its reason. The function that detects the failure
 * reports it with mthca_refuse(), and its callers only pass the errno on. A reason
 * begins with the object, and gives the value and its limit.
 */

#include <linux/sched/signal.h>

#include "base/base.h"
#include "base/trace.h"

#define MTHCA_REASON_SIZE	192

/**
 * mthca_refuse() - say why a verb fails
 * @dev: the device
 * @err: what the verb returns
 * @format: the reason, without a newline
 *
 * The reason is traced, and logged if debug_level is set. Any context.
 *
 * Return: @err.
 */
int mthca_refuse(const struct mthca_dev *dev, int err, const char *format, ...)
{
	const char *caller = in_task() ? current->comm : "interrupt";
	pid_t pid = in_task() ? task_tgid_nr(current) : 0;
	char reason[MTHCA_REASON_SIZE];
	va_list args;

	if (!trace_mthca_refusal_enabled() && !mthca_is_debugging())
		return err;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);

	trace_mthca_refusal(dev->card, caller, pid, err, reason);
	if (mthca_is_debugging())
		mthca_info_ratelimited(dev, "Refused %s (pid %d) with %pe: %s\n", caller, pid,
				       ERR_PTR(err), reason);
	return err;
}

int mthca_refuse_request(const struct mthca_dev *dev, int err, const char *object,
			 const struct ib_udata *udata, size_t size)
{
	return mthca_refuse(dev, err,
			    "%s: cannot use the library's request of %zu bytes, where %zu are expected",
			    object, udata->inlen, size);
}

int mthca_refuse_reply(const struct mthca_dev *dev, int err, const char *object,
		       const struct ib_udata *udata)
{
	return mthca_refuse(dev, err, "%s: cannot write to the library's reply of %zu bytes",
			    object, udata->outlen);
}

int mthca_refuse_pinning(const struct mthca_dev *dev, int err, const char *object, u64 address,
			 u64 length)
{
	if (err == -EIO) {
		mthca_warn_ratelimited(dev, "Cannot map the memory of %s for DMA without bounce buffers (swiotlb), which a process cannot use.\n",
				       current->comm);
		return mthca_refuse(dev, err,
				    "%s: cannot map %llu bytes at 0x%llx for DMA without bounce buffers",
				    object, length, address);
	}
	if (err == -ENOMEM || err == -EPERM)
		return mthca_refuse(dev, err,
				    "%s: cannot pin %llu bytes at 0x%llx, with %llu pinned and RLIMIT_MEMLOCK at %lu",
				    object, length, address,
				    (u64)atomic64_read(&current->mm->pinned_vm) << PAGE_SHIFT,
				    rlimit(RLIMIT_MEMLOCK));
	return mthca_refuse(dev, err,
			    "%s: cannot pin %llu bytes at 0x%llx, which must be ordinary memory that allows the access",
			    object, length, address);
}

int mthca_refuse_no_memory(const struct mthca_dev *dev, const char *what)
{
	return mthca_refuse(dev, -ENOMEM, "%s: the host is out of memory", what);
}

/* For a card that has died since the verb began. */
int mthca_refuse_died(const struct mthca_dev *dev, const char *object)
{
	return mthca_refuse(dev, -EIO, "%s: the card has died", object);
}
