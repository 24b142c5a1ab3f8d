// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Counts and logs the changes of a link. Its width takes a command, so a work item logs. */

#include "events/events.h"
#include "memory/memory.h"
#include "port/port.h"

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

	mthca_info_ratelimited(dev, "Port %u: link up, %s\n", port, rate);
	if (lanes < allowed)
		mthca_warn_ratelimited(dev, "Port %u: the link is only %dX, but the port allows %dX\n",
				       port, lanes, allowed);
}

/* The card is silent about a link until a subnet manager has activated it. */
static void mthca_log_link_down(struct mthca_dev *dev, u32 port)
{
	char *rate = dev->links.rate[port - 1];

	mthca_info_ratelimited(dev, "Port %u: link down, was %s\n", port,
			       *rate ? rate : "not active");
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

/* A flood is counted in full, and logged in part. */
static void mthca_note_link_change(struct mthca_dev *dev, u32 port, bool up)
{
	struct mthca_port_totals *totals = &dev->card->totals.port[port - 1];
	struct mthca_link_change change = { port, up };

	atomic64_inc(up ? &totals->link_ups : &totals->link_downs);
	if (!dev->links.open)
		return;

	if (kfifo_put(&dev->links.changes, change))
		queue_work(dev->card->wq, &dev->links.work);
	if (up) {
		WRITE_ONCE(dev->page_test.wanted, true);
		mthca_request_page_test(dev);
	}
}

/* Under the asynchronous EQ's lock. */
void mthca_link_changed(struct mthca_dev *dev, u32 port, bool up)
{
	mthca_note_link_change(dev, port, up);
	mthca_port_event(dev, port, up ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
}

int mthca_link_start(struct mthca_dev *dev)
{
	INIT_KFIFO(dev->links.changes);
	INIT_WORK(&dev->links.work, mthca_log_links);
	scoped_guard(spinlock_irq, &mthca_async_eq(dev)->lock)
		WRITE_ONCE(dev->links.open, true);
	return 0;
}

void mthca_link_stop(struct mthca_dev *dev)
{
	scoped_guard(spinlock_irq, &mthca_async_eq(dev)->lock)
		WRITE_ONCE(dev->links.open, false);
	cancel_work_sync(&dev->links.work);
}
