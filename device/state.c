// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The card's state, and telling the operator of each change: by devlink and by a uevent. */

#include <linux/sched/mm.h>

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

	/* The disk may be behind this card. */
	reclaim_flags = memalloc_noreclaim_save();
	kobject_uevent_env(&card->pdev->dev.kobj, KOBJ_CHANGE,
			   (char *[]){ health, cause, fault, NULL });
	memalloc_noreclaim_restore(reclaim_flags);
}

void mthca_set_state(struct mthca_card *card, enum mthca_state state)
{
	lockdep_assert_held(&card->mutex);

	trace_mthca_state(card, mthca_state_names[card->recovery.state], mthca_state_names[state]);
	WRITE_ONCE(card->recovery.state, state);
	if (state == MTHCA_RUNNING || state == MTHCA_FAILED)
		mthca_health_set(card, state == MTHCA_RUNNING);
	mthca_announce_health(card);
}

/* A command has become overdue, or has been answered after all. */
static void mthca_update_health(struct work_struct *work)
{
	struct mthca_card *card = container_of(work, struct mthca_card, health.work);

	mthca_health_update(card);
	mthca_announce_health(card);
}

void mthca_state_init(struct mthca_card *card)
{
	mutex_init(&card->health.mutex);
	INIT_WORK(&card->health.work, mthca_update_health);
	card->health.announced = mthca_state_names[MTHCA_STOPPED];
}
