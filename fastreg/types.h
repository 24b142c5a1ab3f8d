/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The device's side of fast registration. */

#ifndef MTHCA_FASTREG_TYPES_H
#define MTHCA_FASTREG_TYPES_H

#include <linux/mutex.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

/**
 * struct mthca_fastreg - remappable MRs, and the SYNC_TPT commands that revoke their keys
 * @wq: runs the commands that requests wait for; NULL if fast registration is off
 * @mutex: serializes those commands, and keeps an MR from being freed during its SW2HW_MPT
 * @mrs: by the index of their MPT entry. Its lock covers their state, and @syncs_begun.
 * @syncs_begun: the SYNC_TPTs so far. A ticket is the number of one that is yet to begin.
 * @syncs_ended: the latest ticket that has been served
 */
struct mthca_fastreg {
	struct workqueue_struct *wq;
	struct mutex mutex;	/* SYNC_TPT and SW2HW_MPT */
	struct xarray mrs;
	u64 syncs_begun;
	atomic64_t syncs_ended;
};

#endif
