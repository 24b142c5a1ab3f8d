// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Keeps the state of the devlink health reporter in step with the card's. */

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

/**
 * mthca_health_report() - tell devlink of the latest fault
 * @card: the card
 *
 * Takes the devlink lock, which comes before the card's mutex.
 *
 * Return: whether auto_recover and grace_period allow a recovery now.
 */
bool mthca_health_report(struct mthca_card *card)
{
	enum mthca_cause cause = READ_ONCE(card->fatal.dump.cause);
	bool allowed = false;

	/* devlink ignores a report while an overdue command has the reporter in error. */
	scoped_guard(mutex, &card->health.mutex) {
		if (!card->health.faulted)
			mthca_show_health(card, true);
		card->health.faulted = true;
	}

	devlink_health_report(card->health.reporter, mthca_causes[cause].text, &allowed);
	return allowed;
}

/* After a start, or when no further one will be tried. */
void mthca_health_set(struct mthca_card *card, bool healthy)
{
	guard(mutex)(&card->health.mutex);
	card->health.faulted = !healthy;
	mthca_show_health(card, healthy && !atomic_read(&card->health.slow_commands));
}

/* After a command has become overdue, or has been answered after all. */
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
