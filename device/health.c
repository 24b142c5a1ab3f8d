// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Keeps the state of the devlink health reporter in step with the card's. */

#include <linux/sched/mm.h>
#include <net/devlink.h>

#include "base/base.h"
#include "device/device.h"

static void mthca_show_health(struct mthca_card *card, bool healthy)
{
	lockdep_assert_held(&card->health.mutex);
	devlink_health_reporter_state_update(card->health.reporter,
					     healthy ? DEVLINK_HEALTH_REPORTER_STATE_HEALTHY :
						       DEVLINK_HEALTH_REPORTER_STATE_ERROR);
}

static enum mthca_consent mthca_ask_devlink(struct mthca_card *card, bool afresh)
{
	enum mthca_cause cause = READ_ONCE(card->fatal.dump.fault.cause);
	unsigned int reclaim_flags;
	bool allowed = false;
	int err;

	/* devlink allows no recovery if the reporter is in error already. */
	scoped_guard(mutex, &card->health.mutex) {
		if (afresh || !card->health.faulted)
			mthca_show_health(card, true);
		card->health.faulted = true;
	}

	/* The dump takes memory, and the disk may be behind this card. */
	reclaim_flags = memalloc_noreclaim_save();
	err = devlink_health_report(card->health.reporter, mthca_causes[cause].text, &allowed);
	memalloc_noreclaim_restore(reclaim_flags);
	if (allowed)
		return MTHCA_RECOVER_NOW;
	return err == -ECANCELED ? MTHCA_RECOVER_LATER : MTHCA_RECOVER_OFF;
}

/**
 * mthca_health_report() - tell devlink of the latest fault
 * @card: the card
 *
 * Takes the devlink lock, which comes before the card's mutex.
 *
 * Return: what auto_recover and grace_period say to a recovery.
 */
enum mthca_consent mthca_health_report(struct mthca_card *card)
{
	u32 fault = READ_ONCE(card->fatal.dump.fault.number);
	enum mthca_consent consent = mthca_ask_devlink(card, false);
	u32 dumped = READ_ONCE(card->health.dumped);

	if (dumped && dumped < fault)
		dev_info(&card->pdev->dev, "This is fault %u. devlink last dumped fault %u; clear that dump for a new one.\n",
			 fault, dumped);
	return consent;
}

/* devlink does not let a driver read those settings, so this has to report the fault again. */
enum mthca_consent mthca_health_ask_again(struct mthca_card *card)
{
	/* A failed card is past any grace period, and so need not look healthy for a moment. */
	return mthca_ask_devlink(card, READ_ONCE(card->recovery.state) == MTHCA_DEAD);
}

/* After a start, or when the card has failed. */
void mthca_health_set(struct mthca_card *card, bool healthy)
{
	guard(mutex)(&card->health.mutex);
	card->health.faulted = !healthy;
	mthca_show_health(card, healthy && !atomic_read(&card->health.slow_commands));
}

void mthca_health_update(struct mthca_card *card)
{
	guard(mutex)(&card->health.mutex);
	if (!card->health.faulted)
		mthca_show_health(card, !atomic_read(&card->health.slow_commands));
}

void mthca_health_count_recovery(struct mthca_card *card)
{
	devlink_health_reporter_recovery_done(card->health.reporter);
}
