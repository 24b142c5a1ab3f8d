// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Tells the operator of each change of the card's health: by devlink and by a uevent. */

#include <linux/sched/mm.h>
#include <net/devlink.h>

#include "base/base.h"
#include "base/trace.h"
#include "device/device.h"

static const char * const mthca_state_names[] = {
	[MTHCA_STOPPED] = "stopped",
	[MTHCA_RUNNING] = "running",
	[MTHCA_DEAD] = "dead",
	[MTHCA_RECOVERING] = "recovering",
	[MTHCA_FAILED] = "failed",
};

const char *mthca_health_name(const struct mthca_card *card)
{
	enum mthca_state state = READ_ONCE(card->recovery.state);

	if (state == MTHCA_RUNNING && atomic_read(&card->health.slow_commands))
		return "unresponsive";
	return mthca_state_names[state];
}

static void mthca_announce_health(struct mthca_card *card)
{
	const struct mthca_fault *latest = &card->fatal.dump.fault;
	char health[32], cause[48], fault[32];
	unsigned int reclaim_flags;
	const char *name;

	guard(mutex)(&card->health.mutex);
	name = mthca_health_name(card);
	/* An event during rmmod could make the hotplug rules load the module again. */
	if (name == card->health.announced || READ_ONCE(card->removing))
		return;
	card->health.announced = name;

	snprintf(health, sizeof(health), "MTHCA_HEALTH=%s", name);
	scoped_guard(spinlock_irq, &card->fatal.lock) {
		snprintf(cause, sizeof(cause), "MTHCA_CAUSE=%s", mthca_causes[latest->cause].name);
		snprintf(fault, sizeof(fault), "MTHCA_FAULT=%u", latest->number);
	}

	/* Avoid reclaim, which could wait for I/O through this card. */
	reclaim_flags = memalloc_noreclaim_save();
	kobject_uevent_env(&card->pdev->dev.kobj, KOBJ_CHANGE,
			   (char *[]){ health, cause, fault, NULL });
	memalloc_noreclaim_restore(reclaim_flags);
}

/* A fault puts devlink's reporter in error. It is healthy again once the card runs. */
void mthca_update_reporter(struct mthca_card *card)
{
	enum mthca_state state = card->recovery.state;

	if (!IS_ENABLED(CONFIG_NET_DEVLINK) || (state != MTHCA_RUNNING && state != MTHCA_FAILED))
		return;
	devlink_health_reporter_state_update(card->health.reporter, state == MTHCA_RUNNING ?
					     DEVLINK_HEALTH_REPORTER_STATE_HEALTHY :
					     DEVLINK_HEALTH_REPORTER_STATE_ERROR);
}

void mthca_set_state(struct mthca_card *card, enum mthca_state state)
{
	lockdep_assert_held(&card->mutex);

	trace_mthca_state(card, mthca_state_names[card->recovery.state], mthca_state_names[state]);
	WRITE_ONCE(card->recovery.state, state);
	mthca_update_reporter(card);
	mthca_announce_health(card);
}

/**
 * mthca_health_report() - tell devlink of the latest fault
 * @card: the card
 *
 * devlink takes a dump and, as far as auto_recover and grace_period allow, calls the reporter's
 * recover operation. It takes the devlink lock, which comes before the card's mutex.
 *
 * Return: -EINPROGRESS if that has started a recovery, -ECANCELED within the grace period.
 */
int mthca_health_report(struct mthca_card *card)
{
	const struct mthca_fault *fault = &card->fatal.dump.fault;
	unsigned int reclaim_flags;
	u32 dumped;
	int err;

	if (!IS_ENABLED(CONFIG_NET_DEVLINK))
		return -EOPNOTSUPP;

	/* "devlink health recover" ends by marking the reporter healthy. Let it end first. */
	devl_lock(priv_to_devlink(card));
	devl_unlock(priv_to_devlink(card));

	/* The dump allocates memory. Avoid reclaim, which could wait for I/O through this card. */
	reclaim_flags = memalloc_noreclaim_save();
	err = devlink_health_report(card->health.reporter,
				    mthca_causes[READ_ONCE(fault->cause)].text, card);
	memalloc_noreclaim_restore(reclaim_flags);

	dumped = READ_ONCE(card->health.dumped);
	if (dumped && dumped < READ_ONCE(fault->number))
		dev_info(&card->pdev->dev, "This is fault %u. devlink last dumped fault %u; clear that dump for a new one.\n",
			 READ_ONCE(fault->number), dumped);
	return err;
}

void mthca_health_recovery_done(struct mthca_card *card)
{
	if (IS_ENABLED(CONFIG_NET_DEVLINK))
		devlink_health_reporter_recovery_done(card->health.reporter);
}

/* A command has become overdue, or has been answered after all. */
static void mthca_health_work(struct work_struct *work)
{
	mthca_announce_health(container_of(work, struct mthca_card, health.work));
}

void mthca_health_init(struct mthca_card *card)
{
	mutex_init(&card->health.mutex);
	INIT_WORK(&card->health.work, mthca_health_work);
	card->health.announced = mthca_state_names[MTHCA_STOPPED];
}
