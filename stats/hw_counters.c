// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * hw_counters: the firmware's, the driver's, and last those of a port's link.
 * "rdma statistic" shows only the counters of ports, so each port repeats the
 * card's.
 */

#include "base/base.h"
#include "stats/stats.h"

static unsigned int mthca_num_diag_counters(void)
{
	return mthca_params.diag_counters ? MTHCA_DIAG_COUNTERS : 0;
}

void mthca_name_counters(struct mthca_dev *dev)
{
	struct rdma_stat_desc *next = dev->counters;

	for (int i = 0; i < mthca_num_diag_counters(); i++)
		next++->name = mthca_diag_name(i);
	for (int cause = MTHCA_CAUSE_NONE + 1; cause < MTHCA_NUM_CAUSES; cause++)
		next++->name = mthca_causes[cause].name;
	next++->name = "recoveries";
	next++->name = "link_up";
	next++->name = "link_down";

	dev->num_counters = next - dev->counters;
}

struct rdma_hw_stats *mthca_alloc_device_stats(struct ib_device *ibdev)
{
	struct mthca_dev *dev = to_mthca(ibdev);

	return rdma_alloc_hw_stats_struct(dev->counters, dev->num_counters - MTHCA_LINK_COUNTERS,
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

struct rdma_hw_stats *mthca_alloc_port_stats(struct ib_device *ibdev, u32 port)
{
	struct mthca_dev *dev = to_mthca(ibdev);

	return rdma_alloc_hw_stats_struct(dev->counters, dev->num_counters,
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

/*
 * Port 0 is the device. @index is the counter that sysfs wants, 0 if netlink wants
 * them all, or their number while the core is only setting them up. A dead card's
 * counters can still be read.
 */
int mthca_get_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port, int index)
{
	struct mthca_dev *dev = to_mthca(ibdev);
	struct mthca_totals *totals = &dev->card->totals;
	u64 *next = stats->value + mthca_num_diag_counters();
	bool wants_firmware = index < mthca_num_diag_counters();

	if (wants_firmware)
		mthca_diag_update(dev);
	if (mthca_params.diag_counters)
		mthca_diag_read(dev, stats->value);

	for (int cause = MTHCA_CAUSE_NONE + 1; cause < MTHCA_NUM_CAUSES; cause++)
		*next++ = atomic64_read(&totals->faults[cause]);
	*next++ = atomic64_read(&totals->recoveries);
	if (port) {
		*next++ = atomic64_read(&totals->port[port - 1].link_ups);
		*next++ = atomic64_read(&totals->port[port - 1].link_downs);
	}

	/* Returning num_counters tells the core that all values are fresh, and may be cached. */
	return wants_firmware || !mthca_params.diag_counters ? stats->num_counters : index;
}
