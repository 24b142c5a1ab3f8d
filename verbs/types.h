/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The multicast table, and the address vectors of a Tavor. */

#ifndef MTHCA_VERBS_TYPES_H
#define MTHCA_VERBS_TYPES_H

#include <linux/hashtable.h>
#include <linux/idr.h>
#include <linux/mutex.h>

struct mthca_mcast_table {
	struct mutex mutex;	/* the whole table, here and on the card */
	DECLARE_HASHTABLE(groups, 7);	/* by GID */
	struct xarray buckets;	/* the first group of each of the card's chains */
	struct ida overflow;
};

struct mthca_av_pool {
	struct dma_pool *host;
	void __iomem *ddr;
	struct xarray ddr_slots;	/* the address handle in each */
};

#endif
