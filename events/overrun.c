// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: EQ overruns
 *
 * An EQ overruns if the card is faulty, or if a process floods it: by arming a CQ again
 * without waiting for its event, or by failing thousands of QPs at once. Only the first
 * is a reason for a reset. The two are told apart by whether the driver has seen the
 * ring filling up.
 *
 * It is not documented whether an EQ takes events again after an overrun. A work item
 * repairs the asynchronous EQ, and raises what it has lost. A completion EQ cannot be
 * replaced while CQs use it, so the work item polls those CQs and raises their events
 * until the EQ delivers one again.
 */

#include "base/base.h"
#include "events/events.h"

#define MTHCA_OVERRUN_POLL	msecs_to_jiffies(10)

void mthca_overrun_work(struct work_struct *work)
{
	struct mthca_eq *eq = container_of(work, struct mthca_eq, overrun_work.work);
	bool stopped;

	spin_lock_irq(&eq->lock);
	stopped = eq->consumer == eq->overrun_consumer;
	spin_unlock_irq(&eq->lock);

	eq->dev->events.ops->raise_missed(eq);
	if (!eq->completions)
		return;

	WRITE_ONCE(eq->overflowed, stopped);
	if (stopped && !mthca_is_dead(eq->dev))
		mthca_queue_delayed(eq->dev->card, &eq->overrun_work, MTHCA_OVERRUN_POLL);
}

/**
 * mthca_handle_eq_overflow() - handle an EQ's overflow event
 * @eq: locked, with that event at its consumer index
 */
void mthca_handle_eq_overflow(struct mthca_eq *eq)
{
	struct mthca_dev *dev = eq->dev;

	mthca_warn_ratelimited(dev, "EQ overrun on EQN %d\n", eq->eqn);

	/* A Tavor's CQ waits for the driver between two events, so it cannot flood. */
	if (!eq->flooded || !(eq->completions ? dev->memfree : eq == mthca_async_eq(dev))) {
		mthca_declare_dead(dev, MTHCA_CAUSE_EQ_OVERFLOW);
		return;
	}

	mthca_count(dev, MTHCA_CAUSE_EQ_FLOODED);
	if (eq->completions)
		mthca_err_ratelimited(dev, "EQN %d was flooded. Its events may be late until a devlink reload.\n",
				      eq->eqn);
	else
		mthca_warn_ratelimited(dev, "EQN %d was flooded. Making up its lost events.\n",
				       eq->eqn);
	WRITE_ONCE(eq->overflowed, true);
	eq->overrun_consumer = eq->consumer + 1;
	mthca_queue_delayed(dev->card, &eq->overrun_work, 0);
}
