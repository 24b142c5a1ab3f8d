// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Repairing the asynchronous EQ
 *
 * After a flood the EQ is taken from the card and handed over anew, empty.
 *
 * HW2SW_EQ may fail while a CQ context refers to the EQ, and on a Tavor every CQ refers
 * to this one for its errors. So there the first repair leaves the EQ with the card, and
 * switches to a spare ring under another EQ number. The spare is allocated beforehand,
 * since the process that floods may also have filled the tables. Until the next reset,
 * CQ errors are then found with QUERY_CQ whenever a QP reports a fatal error.
 */

#include "base/base.h"
#include "events/events.h"
#include "firmware/firmware.h"

static void mthca_eq_set_mode(struct mthca_eq *eq, enum mthca_eq_mode mode)
{
	scoped_guard(spinlock_irq, &eq->lock)
		eq->mode = mode;
}

/* Returns 0 or a negative errno, and then the EQ is of no use until a reset. */
int mthca_eq_repair(struct mthca_eq *eq)
{
	struct mthca_dev *dev = eq->dev;
	int err;

	mthca_eq_unmap(eq);
	if (eq->events)
		return -EBUSY;

	mthca_eq_sync(eq);
	mthca_eq_set_mode(eq, MTHCA_EQ_STOPPED);
	/* An interrupt handler arms the EQ after it has unlocked it. */
	synchronize_rcu_expedited();

	if (dev->memfree || mthca_async_eq_is_spare(dev)) {
		if (!mthca_fw_hw2sw(dev, MTHCA_OP_HW2SW_EQ, eq->eqn, &eq->installed))
			return -EBUSY;
	} else if (dev->limits.eq.reserved + dev->events.num_eqs < dev->limits.eq.max) {
		mthca_eq_swap_spare(eq);
	} else {
		return -ENOSPC;
	}

	mthca_eq_rewind(eq);
	err = mthca_eq_install(eq);
	if (err)
		return err;

	mthca_eq_set_mode(eq, MTHCA_EQ_ARMED);
	err = mthca_eq_map(eq, mthca_async_events(dev));
	if (!err)
		mthca_eq_arm(dev, BIT(eq->eqn));
	return err;
}
