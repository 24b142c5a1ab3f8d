// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: The state of a device
 *
 * One state says who may use the card. Any context may declare the card dead, in any state.
 * Only the task that resets the card moves it on from there::
 *
 *                  a fault, a suspend, or a reset by the operator
 *       .--------------------.--------------------------.
 *       v                    |            |             |
 *     DEAD ----------> RESTORING ----> KERNEL_ONLY ----> ONLINE
 *          chip reset        the kernel's       processes' MRs
 *                            objects are back   are back
 *
 *   ============  ========================  ======================  ==================
 *   State         Commands                  A kernel verb           A process's verb
 *   ============  ========================  ======================  ==================
 *   ONLINE        all                       runs                    runs
 *   KERNEL_ONLY   all                       runs                    waits
 *   RESTORING     the restorer's, and for   works in software, and  waits
 *                 objects that are back     the restore installs
 *   DEAD          fail at once              the result              waits, or fails
 *   ============  ========================  ======================  ==================
 *
 * The last two are called offline. Software owns every object, and the card holds a copy. Each
 * object has a &struct mthca_stamp, which says whether the card has that copy. If it has not,
 * destroying the object takes no command, and its requests are completed in software.
 */

#include <linux/sched/mm.h>

#include "base/base.h"

/*
 * How long a process waits for a reset: longer than a recovery in which a command times out,
 * but finite, because an AER recovery may never end.
 */
#define MTHCA_OUTCOME_TIMEOUT	(90 * HZ)

void mthca_online_init(struct mthca_dev *dev)
{
	/* Start at 1, so that the stamp of a zeroed object means "not installed". */
	dev->epoch = 1;
	dev->online.fallback_reason = "the card died while it was starting";
	init_rwsem(&dev->online.verbs);
	init_rwsem(&dev->online.access);
	init_waitqueue_head(&dev->online.outcome);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_online_init);

static bool mthca_admits_processes(const struct mthca_dev *dev)
{
	return READ_ONCE(dev->state) == MTHCA_DEV_ONLINE;
}

static bool mthca_processes_must_wait(const struct mthca_dev *dev)
{
	return !mthca_admits_processes(dev) && READ_ONCE(dev->online.plan) == MTHCA_PLAN_IN_PLACE;
}

static int mthca_wait_for_restore(struct mthca_dev *dev)
{
	long left = wait_event_killable_timeout(dev->online.outcome,
						!mthca_processes_must_wait(dev),
						MTHCA_OUTCOME_TIMEOUT);

	if (left < 0)
		return mthca_refuse(dev, -EINTR, "device: killed while waiting for its reset");
	if (!left)
		return mthca_refuse(dev, -EIO, "device: its reset is not over after %d s",
				    MTHCA_OUTCOME_TIMEOUT / HZ);
	if (!mthca_admits_processes(dev) && READ_ONCE(dev->online.plan) != MTHCA_PLAN_IN_PLACE)
		return mthca_refuse(dev, -EIO,
				    "device: the card is dead, and no reset in place is due");
	return 0;
}

/**
 * mthca_verb_begin() - enter a verb, which blocks the next reset and restore
 * @dev: the device
 * @verb: for mthca_verb_end()
 * @user: the verb is a process's, and so waits until the card is back
 *
 * Until mthca_verb_end() the device may go offline, and then commands fail at once. It does
 * not come online. Since recovery waits for the caller, the caller must not wait for a
 * process or a disk: it may not touch user memory, and its allocations start no I/O. Calls
 * do not nest, and come before any object's mutex.
 *
 * Return: 0. For a process also -EINTR if it is killed, or -EIO if the card is not coming
 * back soon.
 */
int mthca_verb_begin(struct mthca_dev *dev, struct mthca_verb *verb, bool user)
{
	down_read(&dev->online.verbs);
	while (user && !mthca_admits_processes(dev)) {
		int err;

		up_read(&dev->online.verbs);
		err = mthca_wait_for_restore(dev);
		if (err)
			return err;
		down_read(&dev->online.verbs);
	}
	verb->noio_flags = memalloc_noio_save();
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_verb_begin);

void mthca_verb_end(struct mthca_dev *dev, const struct mthca_verb *verb)
{
	memalloc_noio_restore(verb->noio_flags);
	up_read(&dev->online.verbs);
}

/* For a dead card: waits for the verbs and commands that began while it lived. */
void mthca_wait_for_card_users(struct mthca_dev *dev)
{
	down_write(&dev->online.verbs);
	up_write(&dev->online.verbs);
	down_write(&dev->online.access);
	up_write(&dev->online.access);
}

/* Does nothing once the plan is MTHCA_PLAN_NEW_DEVICE, which is final. */
void mthca_set_plan(struct mthca_dev *dev, enum mthca_plan plan)
{
	scoped_guard(spinlock_irq, &dev->card->fatal.lock) {
		if (mthca_resets_in_place(dev))
			WRITE_ONCE(dev->online.plan, plan);
		mthca_publish_epoch(dev);
	}
	wake_up_all(&dev->online.outcome);
}

/* Takes the next step from DEAD toward ONLINE. Returns -EIO if the card has died again. */
int mthca_advance_state(struct mthca_dev *dev, enum mthca_dev_state state)
{
	scoped_guard(spinlock_irq, &dev->card->fatal.lock) {
		if (dev->state != state + 1)
			return -EIO;
		WRITE_ONCE(dev->state, state);
		mthca_publish_epoch(dev);
	}
	wake_up_all(&dev->online.outcome);
	return 0;
}
