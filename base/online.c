// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Epochs
 *
 * Software owns every object, and the card holds a copy. A death ends an epoch, and
 * takes every copy with it. Each object remembers the epoch in which it was installed,
 * so one comparison tells whether the card has it. If not, destroying it takes no
 * command, and its requests are completed in software.
 *
 * The device is offline from the death until its objects are back::
 *
 *   online | dead ...... reset ...... start ...... install objects | online
 *          `------------------------ offline ----------------------'
 *
 * Meanwhile the card gets only the restorer's commands, and those for an object that
 * is back already. Verbs that need more wait for the outcome.
 */

#include <linux/sched/mm.h>

#include "base/base.h"

/* Longer than a recovery that meets silent firmware. An AER recovery may never end. */
#define MTHCA_OUTCOME_TIMEOUT	(90 * HZ)

void mthca_online_init(struct mthca_dev *dev)
{
	/* An object of all zeroes has never been installed. */
	dev->epoch = 1;
	dev->online.fallback_reason = "the card died while it was starting";
	init_rwsem(&dev->online.access);
	init_waitqueue_head(&dev->online.outcome);
}

static bool mthca_try_online(struct mthca_dev *dev)
{
	if (!down_read_trylock(&dev->online.access))
		return false;
	if (!mthca_is_offline(dev))
		return true;
	up_read(&dev->online.access);
	return false;
}

static bool mthca_has_outcome(const struct mthca_dev *dev)
{
	return !mthca_is_offline(dev) || !READ_ONCE(dev->online.restore_due);
}

/**
 * mthca_verb_begin() - wait until the device is online, and hold the next reset back
 * @dev: the device
 * @verb: for mthca_verb_end()
 *
 * The card may still die, and then commands fail at once. Since the reset waits for the
 * caller, the caller must not wait for a process or a disk: it may not touch user memory,
 * and its allocations start no I/O. Calls do not nest, and come before any object's mutex.
 *
 * Return: 0, -EINTR if the task is killed, or -EIO if the card is not coming back soon.
 */
int mthca_verb_begin(struct mthca_dev *dev, struct mthca_verb *verb)
{
	while (!mthca_try_online(dev)) {
		long left = wait_event_killable_timeout(dev->online.outcome, mthca_has_outcome(dev),
							MTHCA_OUTCOME_TIMEOUT);

		if (left < 0)
			return mthca_refuse(dev, -EINTR,
					    "device: killed while waiting for its reset");
		if (!left)
			return mthca_refuse(dev, -EIO, "device: its reset is not over after %d s",
					    MTHCA_OUTCOME_TIMEOUT / HZ);
		if (mthca_is_offline(dev) && !READ_ONCE(dev->online.restore_due))
			return mthca_refuse(dev, -EIO,
					    "device: the card is dead, and no reset in place is due");
	}
	verb->noio_flags = memalloc_noio_save();
	return 0;
}

void mthca_verb_end(struct mthca_dev *dev, const struct mthca_verb *verb)
{
	memalloc_noio_restore(verb->noio_flags);
	up_read(&dev->online.access);
}

/* For a dead card: waits for the verbs and commands that began while it lived. */
void mthca_wait_for_card_users(struct mthca_dev *dev)
{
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
	bool dead;

	scoped_guard(spinlock_irq, &dev->card->fatal.lock) {
		dead = dev->dead;
		WRITE_ONCE(dev->online.offline, dead);
	}
	if (dead)
		return -EIO;

	wake_up_all(&dev->online.outcome);
	return 0;
}
