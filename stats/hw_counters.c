// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * hw_counters. "rdma statistic" shows only those of ports, so each port
 * repeats the card's after its own.
 */

#include "mthca_dev.h"

void mthca_name_counters(struct mthca_dev *dev)
{
	struct rdma_stat_desc *next = dev->counters;

	next++->name = "link_up";
	next++->name = "link_down";
	for (int cause = MTHCA_CAUSE_NONE + 1; cause < MTHCA_NUM_CAUSES; cause++)
		next++->name = mthca_causes[cause].name;
	next++->name = "recoveries";
	for (int i = 0; dev->diag.answers && i < MTHCA_DIAG_COUNTERS; i++)
		next++->name = mthca_diag_name(i);

	dev->num_counters = next - dev->counters;
}

static struct rdma_hw_stats *mthca_alloc_stats(struct mthca_dev *dev, unsigned int first)
{
	return rdma_alloc_hw_stats_struct(dev->counters + first, dev->num_counters - first,
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

struct rdma_hw_stats *mthca_alloc_device_stats(struct ib_device *ibdev)
{
	return mthca_alloc_stats(to_mthca(ibdev), MTHCA_LINK_COUNTERS);
}

struct rdma_hw_stats *mthca_alloc_port_stats(struct ib_device *ibdev, u32 port)
{
	return mthca_alloc_stats(to_mthca(ibdev), 0);
}

/* Port 0 is the device. A dead card's counters can still be read. */
int mthca_get_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port, int index)
{
	struct mthca_dev *dev = to_mthca(ibdev);
	struct mthca_totals *totals = &dev->card->totals;
	u64 *next = stats->value;

	if (port) {
		*next++ = atomic64_read(&totals->port[port - 1].link_ups);
		*next++ = atomic64_read(&totals->port[port - 1].link_downs);
	}
	for (int cause = MTHCA_CAUSE_NONE + 1; cause < MTHCA_NUM_CAUSES; cause++)
		*next++ = atomic64_read(&totals->faults[cause]);
	*next++ = atomic64_read(&totals->recoveries);
	if (dev->diag.answers)
		mthca_diag_read(dev, next);
	return stats->num_counters;
}
