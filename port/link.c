// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Counts and logs the changes of a link. Its width takes a command, so a work item logs. */

#include "mthca_verbs.h"

static const char *mthca_speed_name(u8 speed)
{
	switch (speed) {
	case IB_SPEED_SDR:
		return "SDR";
	case IB_SPEED_DDR:
		return "DDR";
	default:
		return "unknown";
	}
}

static int mthca_most_lanes(u8 widths)
{
	return widths & 0xf ? ib_width_enum_to_int(BIT(__fls(widths & 0xf))) : 0;
}

static void mthca_log_link_up(struct mthca_dev *dev, u32 port)
{
	char *rate = dev->links.rate[port - 1];
	struct ib_port_info info;
	int lanes, allowed;

	if (mthca_port_info(dev, port, &info))
		return;

	lanes = mthca_most_lanes(info.link_width_active);
	allowed = mthca_most_lanes(info.link_width_enabled & info.link_width_supported);
	scnprintf(rate, sizeof(dev->links.rate[0]), "%dX %s", lanes,
		  mthca_speed_name(info.linkspeedactive_enabled >> 4));

	mthca_info_limited(dev, "Port %u: link up, %s\n", port, rate);
	if (lanes < allowed)
		mthca_warn_limited(dev, "Port %u: the link is only %dX, but the port allows %dX\n",
				   port, lanes, allowed);
}

/* The card is silent about a link until a subnet manager has activated it. */
static void mthca_log_link_down(struct mthca_dev *dev, u32 port)
{
	char *rate = dev->links.rate[port - 1];

	mthca_info_limited(dev, "Port %u: link down, was %s\n", port, *rate ? rate : "not active");
	*rate = '\0';
}

static void mthca_log_links(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, links.work);
	struct mthca_link_change change;

	while (READ_ONCE(dev->links.open) && kfifo_get(&dev->links.changes, &change)) {
		if (change.up)
			mthca_log_link_up(dev, change.port);
		else
			mthca_log_link_down(dev, change.port);
	}
}

/* Under the asynchronous EQ's lock. A flood is counted in full, and logged in part. */
void mthca_link_changed(struct mthca_dev *dev, u32 port, bool up)
{
	struct mthca_port_totals *totals = &dev->card->totals.port[port - 1];
	struct mthca_link_change change = { port, up };

	atomic64_inc(up ? &totals->link_ups : &totals->link_downs);
	if (dev->links.open && kfifo_put(&dev->links.changes, change))
		queue_work(dev->card->wq, &dev->links.work);
}

int mthca_link_start(struct mthca_dev *dev)
{
	INIT_KFIFO(dev->links.changes);
	INIT_WORK(&dev->links.work, mthca_log_links);
	scoped_guard(spinlock_irq, &dev->eq[MTHCA_EQ_ASYNC].lock)
		WRITE_ONCE(dev->links.open, true);
	return 0;
}

void mthca_link_stop(struct mthca_dev *dev)
{
	scoped_guard(spinlock_irq, &dev->eq[MTHCA_EQ_ASYNC].lock)
		WRITE_ONCE(dev->links.open, false);
	cancel_work_sync(&dev->links.work);
}
