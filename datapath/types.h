/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The completion in software of requests that the card no longer has. */

#ifndef MTHCA_DATAPATH_TYPES_H
#define MTHCA_DATAPATH_TYPES_H

#include <linux/spinlock.h>
#include <linux/workqueue.h>

struct mthca_flush {
	struct mthca_stamp before;	/* queues with an older stamp are flushed */
	spinlock_t lock;	/* @cqs */
	struct list_head cqs;	/* kernel CQs that may be due a completion event */
	struct work_struct work;
	struct work_struct cq_error_work;
};

#endif
