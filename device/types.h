/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The state of error polling, health reporting and recovery. */

#ifndef MTHCA_DEVICE_TYPES_H
#define MTHCA_DEVICE_TYPES_H

#include <linux/kthread.h>
#include <linux/mutex.h>
#include <linux/timer.h>
#include <linux/workqueue.h>

#include "base/types.h"

/* What recovery is doing about the card. device/recovery.c has the picture. */
enum mthca_state {
	MTHCA_STOPPED,
	MTHCA_RUNNING,
	MTHCA_DEAD,		/* still registered; every command fails */
	MTHCA_RECOVERING,
	MTHCA_FAILED,		/* does not start; tried again from time to time */
};

/* Optional features that the kernel's original driver never uses. See fatal_extras. */
enum mthca_extra {
	MTHCA_EXTRA_VECTORS,
	MTHCA_EXTRA_LARGE_PAGES,
	MTHCA_EXTRA_DIAG_RPRT,
};

struct mthca_recovery {
	enum mthca_state state;
	bool paused;			/* for a suspend, or while the PCI core resets the card */
	unsigned int reset_count;	/* recent automatic resets, for the back-off */
	unsigned int retries;		/* consecutive retries in MTHCA_FAILED */
	unsigned long started;		/* jiffies */
	const char *fallback_reason;	/* why the device was unregistered, until it is back */
	struct kthread_worker *worker;
	struct kthread_work fault_work;
	struct kthread_delayed_work reset_work;
};

struct mthca_health {
	struct devlink_health_reporter *reporter;
	struct mutex mutex;	/* @announced */
	const char *announced;	/* by the latest uevent */
	u32 dumped;		/* the fault of which devlink last took a dump */
	atomic_t slow_commands;	/* that are overdue now */
	struct work_struct work;
};

/* Only @work touches the rest. */
struct mthca_witness {
	struct delayed_work work;
	struct mthca_loopback *loop;
	struct mthca_stamp proved;	/* current if the latest send through @loop worked */
	u64 port_changes;	/* dev->port_changes when @loop was connected */
};

struct mthca_catas {
	bool buffer_valid;	/* the error buffer may be read */
	enum mthca_cause cause;	/* why the card died; none if it was cut off without a fault */
	enum mthca_dev_state died_in;
	unsigned int refused_nops;	/* in a row */
	unsigned long last_whole_read;	/* of the error buffer by @timer, in jiffies */
	struct timer_list timer;
	struct delayed_work heartbeat;
	struct work_struct report_work;
};

#endif
