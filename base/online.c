// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Epochs
 *
 * Software owns every object, and the card holds a copy. A death ends an epoch, and
 * takes every copy with it. Each object remembers the epoch in which it was installed,
 * so one comparison tells whether the card has it. If not, destroying it takes no
 * command, and its requests are completed in software.
 *
 * The device is offline from the death until the kernel's objects are back::
 *
 *   online | dead ... reset ... start ... kernel's objects | ports ... processes' MRs
 *          `------------------- offline -------------------'
 *
 * Meanwhile the card gets only the restorer's commands, and those for an object that
 * is back already. A kernel consumer's verb does its work in software, and the restore
 * installs the result. A process's verb waits for the end of the restore.
 */

#include <linux/sched/mm.h>

#include "base/base.h"

/* Longer than a recovery that meets silent firmware. An AER recovery may never end. */
#define MTHCA_OUTCOME_TIMEOUT	(90 * HZ)

void mthca_online_init(struct mthca_dev *dev)
{
	/* An object of all zeroes has never been installed. */
	dev->epoch = 1;
	dev->online.user_epoch = dev->epoch;
	dev->online.fallback_reason = "the card died while it was starting";
	init_rwsem(&dev->online.verbs);
	init_rwsem(&dev->online.access);
	init_waitqueue_head(&dev->online.outcome);
}

static bool mthca_admits_processes(const struct mthca_dev *dev)
{
	return mthca_is_installed(dev, READ_ONCE(dev->online.user_epoch));
}

static bool mthca_has_outcome(const struct mthca_dev *dev)
{
	return mthca_admits_processes(dev) || !READ_ONCE(dev->online.restore_due);
}

static int mthca_wait_for_restore(struct mthca_dev *dev)
{
	long left = wait_event_killable_timeout(dev->online.outcome, mthca_has_outcome(dev),
						MTHCA_OUTCOME_TIMEOUT);

	if (left < 0)
		return mthca_refuse(dev, -EINTR, "device: killed while waiting for its reset");
	if (!left)
		return mthca_refuse(dev, -EIO, "device: its reset is not over after %d s",
				    MTHCA_OUTCOME_TIMEOUT / HZ);
	if (!mthca_admits_processes(dev) && !READ_ONCE(dev->online.restore_due))
		return mthca_refuse(dev, -EIO,
				    "device: the card is dead, and no reset in place is due");
	return 0;
}

/**
 * mthca_verb_begin() - hold back the next reset, or the restore after it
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

/* Says whether verbs should wait for a reset in place, or fail. */
void mthca_set_restore_due(struct mthca_dev *dev, bool due)
{
	scoped_guard(spinlock_irq, &dev->card->fatal.lock)
		WRITE_ONCE(dev->online.restore_due, due && dev->online.in_place);
	wake_up_all(&dev->online.outcome);
}

/* Returns -EIO if the card has died again. */
int mthca_set_online(struct mthca_dev *dev)
{
	lockdep_assert_held_write(&dev->online.verbs);

	guard(spinlock_irq)(&dev->card->fatal.lock);
	WRITE_ONCE(dev->online.offline, dev->dead);
	return dev->dead ? -EIO : 0;
}

/* For a card that got every MR of the processes in @epoch. */
void mthca_admit_processes(struct mthca_dev *dev, u32 epoch)
{
	WRITE_ONCE(dev->online.user_epoch, epoch);
	wake_up_all(&dev->online.outcome);
}
