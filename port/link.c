// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Counts and logs link changes, and polls for a link's return. Commands run from work items. */

#include "base/base.h"
#include "events/events.h"
#include "memory/memory.h"
#include "port/port.h"

/* Longer than OpenSM's own interval between sweeps. */
#define MTHCA_WATCH_TIME	(15 * HZ)
#define MTHCA_WATCH_PERIOD	(HZ / 10)
#define MTHCA_WAKE_PERIOD	(2 * HZ)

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

	if (!__ratelimit(&dev->links.limit))
		return;
	mthca_info(dev, "Port %u: link up, %s\n", port, rate);
	if (lanes < allowed)
		mthca_warn(dev, "Port %u: the link is only %dX, but the port allows %dX\n",
			   port, lanes, allowed);
}

/* The card reports a link as up only once it is active, so the rate may be unknown. */
static void mthca_log_link_down(struct mthca_dev *dev, u32 port)
{
	char *rate = dev->links.rate[port - 1];

	if (__ratelimit(&dev->links.limit))
		mthca_info(dev, "Port %u: link down, was %s\n", port, *rate ? rate : "not active");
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

/* Returns whether to go on watching. */
static bool mthca_watch_link(struct mthca_dev *dev, u32 port)
{
	struct mthca_port *state = &dev->port[port - 1];
	struct ib_port_info info;
	u8 link;

	if (jiffies - READ_ONCE(state->watched_since) >= MTHCA_WATCH_TIME ||
	    !(READ_ONCE(state->settings.caps_set) & IB_PORT_SM) ||
	    mthca_port_info(dev, port, &info))
		return false;

	link = FIELD_GET(MTHCA_PORT_STATE, info.linkspeed_portstate);
	if (link == IB_PORT_INIT && time_after_eq(jiffies, READ_ONCE(state->next_wake))) {
		WRITE_ONCE(state->next_wake, jiffies + MTHCA_WAKE_PERIOD);
		mthca_wake_local_sm(dev, port, &info, ++dev->links.wakes);
	}
	return link != IB_PORT_ACTIVE;
}

static void mthca_watch_links(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, links.watch.work);
	bool again = false;

	for (u32 port = 1; port <= dev->limits.ports; port++)
		again |= mthca_watch_link(dev, port);
	if (again)
		mthca_queue_delayed(dev->card, &dev->links.watch, MTHCA_WATCH_PERIOD);
}

/*
 * On a direct cable no switch sends a trap, so a local subnet manager sees its link return
 * only at its next sweep, which is too late for SRP. The card raises no event for a port in
 * INIT either, so poll the port for a while. The caller holds the asynchronous EQ's lock.
 */
static void mthca_watch_for_link(struct mthca_dev *dev, u32 port)
{
	WRITE_ONCE(dev->port[port - 1].watched_since, jiffies);
	WRITE_ONCE(dev->port[port - 1].next_wake, jiffies);
	mthca_queue_delayed(dev->card, &dev->links.watch, 0);
}

/* Changes that do not fit in the FIFO are not logged. */
static void mthca_note_link_change(struct mthca_dev *dev, u32 port, bool up)
{
	struct mthca_link_change change = { port, up };

	WRITE_ONCE(dev->port[port - 1].active, up);
	if (!dev->links.open)
		return;

	if (kfifo_put(&dev->links.changes, change))
		queue_work(dev->card->wq, &dev->links.work);
	if (up) {
		for (int test = 0; test < MTHCA_SELF_TESTS; test++)
			set_bit(test, &dev->self_tests.wanted);
		mthca_request_self_tests(dev);
		mthca_queue_delayed(dev->card, &dev->tell_peers, 0);
	} else {
		mthca_watch_for_link(dev, port);
	}
}

/* Under the asynchronous EQ's lock. */
void mthca_link_changed(struct mthca_dev *dev, u32 port, bool up)
{
	struct mthca_port_totals *totals = &dev->card->totals.port[port - 1];
	struct mthca_port *state = &dev->port[port - 1];

	atomic64_inc(up ? &totals->link_ups : &totals->link_downs);
	mthca_note_link_change(dev, port, up);

	/*
	 * A reset put these tables back to their defaults. If the subnet manager wants the
	 * defaults it sends no Set, so mthca_snoop_smp() raises no event.
	 */
	if (up && state->pkeys_reset) {
		state->pkeys_reset = false;
		mthca_port_event(dev, port, IB_EVENT_PKEY_CHANGE);
	}
	if (up && state->gids_reset) {
		state->gids_reset = false;
		mthca_port_event(dev, port, IB_EVENT_GID_CHANGE);
	}
	mthca_port_event(dev, port, up ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
}

/* Reports the ports of a dead card as down, without adding to the link_down counter. */
void mthca_links_lost(struct mthca_dev *dev)
{
	spin_lock_irq(&mthca_async_eq(dev)->lock);
	for (u32 port = 1; port <= dev->limits.ports; port++) {
		if (dev->port[port - 1].active)
			mthca_note_link_change(dev, port, false);
		mthca_port_event(dev, port, IB_EVENT_PORT_ERR);
		dev->port[port - 1].gids_reset = true;
	}
	spin_unlock_irq(&mthca_async_eq(dev)->lock);
}

/* Reopens the ports after a reset in place, once the kernel's objects are back. */
int mthca_links_restore(struct mthca_dev *dev)
{
	for (u32 port = 1; port <= dev->limits.ports; port++) {
		int err = mthca_port_restore(dev, port);

		if (err)
			return err;

		scoped_guard(spinlock_irq, &mthca_async_eq(dev)->lock)
			mthca_watch_for_link(dev, port);
	}
	return 0;
}

int mthca_link_start(struct mthca_dev *dev)
{
	INIT_KFIFO(dev->links.changes);
	ratelimit_state_init(&dev->links.limit, DEFAULT_RATELIMIT_INTERVAL,
			     2 * DEFAULT_RATELIMIT_BURST);
	INIT_WORK(&dev->links.work, mthca_log_links);
	INIT_DELAYED_WORK(&dev->links.watch, mthca_watch_links);
	for (u32 port = 1; port <= dev->limits.ports; port++)
		dev->port[port - 1].watched_since = jiffies - MTHCA_WATCH_TIME;

	scoped_guard(spinlock_irq, &mthca_async_eq(dev)->lock)
		WRITE_ONCE(dev->links.open, true);
	return 0;
}

void mthca_link_stop(struct mthca_dev *dev)
{
	scoped_guard(spinlock_irq, &mthca_async_eq(dev)->lock)
		WRITE_ONCE(dev->links.open, false);
	cancel_work_sync(&dev->links.work);
	cancel_delayed_work_sync(&dev->links.watch);
}
