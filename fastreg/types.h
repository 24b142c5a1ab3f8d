/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The device's side of fast registration. */

#ifndef MTHCA_FASTREG_TYPES_H
#define MTHCA_FASTREG_TYPES_H

#include <linux/mutex.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

/**
 * struct mthca_fastreg - the regions that fast MRs borrow, and the commands that they need
 * @wq: runs the commands that requests wait for; NULL if fast registration is off
 * @ddr_mpt: a Tavor's MPT, if the CPU can reach it
 * @broken: the card has failed the test of remapping
 * @pools_mutex: @pools, their sizes, and @mpts and @mtts
 * @pools: one for each PD and size of MR
 * @mpts: the MPT entries that all regions take
 * @mtts: the MTT entries that they take
 * @mutex: serializes SYNC_TPT and SW2HW_MPT, and keeps a region from being freed during one
 * @regions: by the index of their MPT entries. Its lock covers their state, and what follows.
 * @installing: the region whose SW2HW_MPT is under way
 * @to_take_back: without remapping, the revoked regions that need a HW2SW_MPT
 * @syncs_begun: the syncs so far. A ticket is the number of one that is yet to begin.
 * @syncs_ended: the latest ticket that has been served
 */
struct mthca_fastreg {
	struct workqueue_struct *wq;
	void __iomem *ddr_mpt;
	bool broken;

	struct mutex pools_mutex;	/* adding and removing MRs */
	struct list_head pools;
	u32 mpts;
	unsigned long mtts;

	struct mutex mutex;	/* commands */
	struct xarray regions;
	struct mthca_region *installing;
	struct list_head to_take_back;
	u64 syncs_begun;
	atomic64_t syncs_ended;
};

#endif
