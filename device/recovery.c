// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Recovery
 *
 * A dead card is halted, reset and given its objects back, while its device stays
 * registered. Where that cannot be done, the device is stopped and a new one started.
 *
 * Each such reset raises a count, and each stretch of good service lowers it. While
 * the count is low the reset comes at once, then after a growing back-off, and at last
 * the card stays failed until an operator recovers it.
 */

#include "base/base.h"
#include "base/trace.h"
#include "device/device.h"

#define MTHCA_IMMEDIATE_RESETS	3
#define MTHCA_MAX_RESETS	6
#define MTHCA_GOOD_SERVICE	(10 * HZ)

const char *mthca_state_name(enum mthca_state state)
{
	static const char * const names[] = {
		[MTHCA_STOPPED] = "stopped",
		[MTHCA_RUNNING] = "running",
		[MTHCA_DEAD] = "dead",
		[MTHCA_RECOVERING] = "recovering",
		[MTHCA_FAILED] = "failed",
	};

	return names[state];
}

/* Seconds before the next attempt, or -1 to give up. */
int mthca_backoff_seconds(unsigned int reset_count)
{
	if (reset_count >= MTHCA_MAX_RESETS)
		return -1;
	return reset_count < MTHCA_IMMEDIATE_RESETS ? 0 : BIT(reset_count - MTHCA_IMMEDIATE_RESETS);
}

static void mthca_set_state(struct mthca_card *card, enum mthca_state state)
{
	lockdep_assert_held(&card->mutex);

	trace_mthca_state(card, mthca_state_name(card->recovery.state), mthca_state_name(state));
	WRITE_ONCE(card->recovery.state, state);
	if (state == MTHCA_RUNNING || state == MTHCA_FAILED)
		mthca_health_set(card, state == MTHCA_RUNNING);
}

static void mthca_fall_back(struct mthca_card *card)
{
	if (!card->dev || READ_ONCE(card->dev->online.in_place))
		return;

	dev_warn(&card->pdev->dev, "Unregistering the device for the reset: %s.\n",
		 card->dev->online.fallback_reason);
	mthca_hca_stop(card);
}

/* Takes a card, alive or dead, out of service for a reset. */
static void mthca_take_down(struct mthca_card *card)
{
	struct mthca_dev *dev = card->dev;

	if (!dev)
		return;

	if (!READ_ONCE(mthca_params.recover_in_place))
		mthca_give_up_in_place(dev, "recover_in_place is off");
	if (READ_ONCE(dev->online.in_place))
		mthca_hca_halt(dev);
	mthca_fall_back(card);
}

static int mthca_reset_either_way(struct mthca_card *card)
{
	if (card->dev) {
		int err;

		mthca_set_restore_due(card->dev, true);
		err = mthca_hca_reset_in_place(card->dev);
		if (!err) {
			dev_info(&card->pdev->dev, "Reset in place; the device stayed registered.\n");
			return 0;
		}

		mthca_fall_back(card);
		if (card->dev)
			return err;
	}
	return mthca_hca_reset_and_start(card);
}

static int mthca_start(struct mthca_card *card)
{
	int err = READ_ONCE(card->removing) ? -ENODEV : mthca_reset_either_way(card);

	if (!err) {
		card->recovery.started = jiffies;
		mthca_set_state(card, MTHCA_RUNNING);
	}
	return err;
}

static void mthca_give_up(struct mthca_card *card)
{
	if (card->dev)
		mthca_give_up_in_place(card->dev, "the card does not come back");
	mthca_fall_back(card);
	mthca_set_state(card, MTHCA_FAILED);
}

static void mthca_note_recovery(struct mthca_card *card)
{
	atomic64_inc(&card->totals.recoveries);
	dev_info(&card->pdev->dev, "Recovered as %s.\n", card->dev->ibdev.name);
}

static void mthca_schedule_restart(struct mthca_card *card)
{
	int delay = mthca_backoff_seconds(card->recovery.reset_count);

	card->recovery.planned = false;
	if (delay < 0) {
		mthca_give_up(card);
		dev_err(&card->pdev->dev, "Giving up after %u resets in a row.\n",
			card->recovery.reset_count);
		return;
	}

	if (delay)
		dev_warn(&card->pdev->dev, "The fault keeps returning; next reset in %d s.\n",
			 delay);
	if (card->dev)
		mthca_set_restore_due(card->dev, !delay);
	card->recovery.reset_count++;
	mthca_set_state(card, MTHCA_RECOVERING);
	mthca_queue_delayed(card, &card->recovery.restart_work, delay * HZ);
}

static void mthca_restart(struct work_struct *work)
{
	struct mthca_card *card = container_of(work, struct mthca_card, recovery.restart_work.work);
	int err;

	guard(mutex)(&card->mutex);
	if (card->recovery.state != MTHCA_RECOVERING || READ_ONCE(card->recovery.paused) ||
	    READ_ONCE(card->removing))
		return;

	err = mthca_start(card);
	if (err) {
		pr_err("mthca %s: Reset failed (%d)\n", pci_name(card->pdev), err);
		if (!READ_ONCE(card->recovery.paused))
			mthca_schedule_restart(card);
	} else if (!card->recovery.planned) {
		mthca_health_count_recovery(card);
		mthca_note_recovery(card);
	}
}

/* Good service ends at the firmware's last success, since a hang takes long to notice. */
static void mthca_age_resets(struct mthca_card *card)
{
	struct mthca_recovery *recovery = &card->recovery;
	long served;

	if (recovery->state != MTHCA_RUNNING)
		return;

	served = READ_ONCE(card->dev->cmd.last_success) - recovery->started;
	recovery->reset_count -= clamp_t(long, served / MTHCA_GOOD_SERVICE, 0,
					 recovery->reset_count);
}

static void mthca_handle_fault(struct work_struct *work)
{
	struct mthca_card *card = container_of(work, struct mthca_card, recovery.fault_work);
	bool allowed;

	/* A card that died while it was being started or stopped has been seen to. */
	scoped_guard(mutex, &card->mutex) {
		if (card->recovery.state != MTHCA_RUNNING || !mthca_is_dead(card->dev))
			return;
		mthca_age_resets(card);
		mthca_set_state(card, MTHCA_DEAD);
	}

	/* This takes the devlink lock, which comes before ours. */
	allowed = mthca_health_report(card) && !READ_ONCE(mthca_params.catas_reset_disable);

	guard(mutex)(&card->mutex);
	if (card->recovery.state == MTHCA_RUNNING) {
		/* An operator was quicker. */
		mthca_health_set(card, true);
	} else if (card->recovery.state == MTHCA_DEAD && allowed) {
		mthca_take_down(card);
		mthca_schedule_restart(card);
	} else if (card->recovery.state == MTHCA_DEAD) {
		mthca_set_restore_due(card->dev, false);
		mthca_hca_halt(card->dev);
		dev_warn(&card->pdev->dev, "Automatic recovery is off; the card stays down.\n");
	}
}

/**
 * mthca_card_up() - start a stopped card, for a probe or a reload
 * @card: the card
 *
 * A start that fails is not tried again.
 *
 * Return: 0 or a negative errno.
 */
int mthca_card_up(struct mthca_card *card)
{
	int err;

	guard(mutex)(&card->mutex);
	if (card->recovery.state != MTHCA_STOPPED)
		return -EBUSY;

	card->recovery.reset_count = 0;
	card->fatal_extras = 0;
	err = mthca_start(card);
	if (err)
		mthca_set_state(card, MTHCA_FAILED);
	return err;
}

/**
 * mthca_card_down() - stop the card, in whatever state it is
 * @card: the card
 * @cause: if given, the card is declared dead first and gets no commands
 */
void mthca_card_down(struct mthca_card *card, enum mthca_cause cause)
{
	bool killed = false;

	scoped_guard(mutex, &card->mutex) {
		if (cause && card->dev) {
			mthca_fatal_reset(card->dev, cause);
			killed = true;
		}
		mthca_hca_stop(card);
		mthca_set_state(card, MTHCA_STOPPED);
	}
	if (killed)
		mthca_health_report(card);
}

/**
 * mthca_card_pause() - leave the card alone until mthca_card_resume()
 * @card: the card, which is about to lose its power or be reset by the PCI core
 * @cause: the fault that is the reason, if any. Its recovery always goes ahead.
 *
 * Without one, a card that was left dead or has failed stays so.
 */
void mthca_card_pause(struct mthca_card *card, enum mthca_cause cause)
{
	struct mthca_recovery *recovery = &card->recovery;
	bool killed = false;

	/* A reset that is under way may fail because of us, and must not count that. */
	WRITE_ONCE(recovery->paused, true);

	scoped_guard(mutex, &card->mutex) {
		if (cause && recovery->state != MTHCA_STOPPED) {
			killed = card->dev;
			if (killed)
				mthca_fatal_reset(card->dev, cause);
			mthca_age_resets(card);
			mthca_take_down(card);
			mthca_schedule_restart(card);
		} else if (recovery->state == MTHCA_RUNNING && !mthca_is_dead(card->dev)) {
			mthca_take_down(card);
			recovery->planned = true;
			recovery->reset_count = 0;
			mthca_set_state(card, MTHCA_RECOVERING);
		} else if (card->dev) {
			mthca_hca_halt(card->dev);
		}
	}
	if (killed)
		mthca_health_report(card);
}

/* Only queues the reset: the caller may hold the configuration lock, which that takes. */
void mthca_card_resume(struct mthca_card *card)
{
	guard(mutex)(&card->mutex);
	WRITE_ONCE(card->recovery.paused, false);
	if (card->recovery.state == MTHCA_RECOVERING &&
	    !delayed_work_pending(&card->recovery.restart_work))
		mthca_queue_delayed(card, &card->recovery.restart_work, 0);
}

/* Waits for the attempts that are due at once. */
void mthca_card_wait_for_restart(struct mthca_card *card)
{
	while (flush_work(&card->recovery.restart_work.work))
		;
}

/**
 * mthca_card_reset_now() - an operator's recovery, which also ends the back-off
 * @card: the card
 *
 * Return: 0 once the card runs again, or a negative errno.
 */
int mthca_card_reset_now(struct mthca_card *card)
{
	int err;

	guard(mutex)(&card->mutex);
	if (card->recovery.state == MTHCA_STOPPED || READ_ONCE(card->recovery.paused))
		return -EBUSY;

	/* The operator has chosen not to wait for the timeout. */
	if (card->dev && atomic_read(&card->health.slow_commands))
		mthca_fatal_reset(card->dev, MTHCA_CAUSE_CMD_TIMEOUT);
	mthca_take_down(card);
	mthca_set_state(card, MTHCA_RECOVERING);
	card->recovery.reset_count = 0;
	err = mthca_start(card);
	if (!err)
		mthca_note_recovery(card);
	else if (!READ_ONCE(card->recovery.paused))
		mthca_give_up(card);
	return err;
}

int mthca_card_test_reset(struct mthca_card *card)
{
	guard(mutex)(&card->mutex);
	if (card->recovery.state != MTHCA_RUNNING)
		return -EBUSY;

	mthca_fatal_reset(card->dev, MTHCA_CAUSE_TEST);
	return 0;
}

/* Counts a fault that the card may well have survived, and looks whether it has. */
void mthca_card_reset_if_dead(struct mthca_card *card, enum mthca_cause cause)
{
	atomic64_inc(&card->totals.faults[cause]);

	guard(mutex)(&card->mutex);
	if (card->dev)
		mthca_reset_on_catas(card->dev);
}

/* Stops the card for good. */
void mthca_card_remove(struct mthca_card *card)
{
	WRITE_ONCE(card->removing, true);
	mthca_card_down(card, MTHCA_CAUSE_NONE);
	cancel_work_sync(&card->recovery.fault_work);
	cancel_delayed_work_sync(&card->recovery.restart_work);
	cancel_work_sync(&card->health.work);

	/* It still knows memory that is freed, and the next driver may turn DMA on first. */
	if (card->needs_reset && pci_device_is_present(card->pdev))
		mthca_reset(card);
	card->needs_reset = false;
}

static void mthca_update_health(struct work_struct *work)
{
	mthca_health_update(container_of(work, struct mthca_card, health.work));
}

void mthca_recovery_init(struct mthca_card *card)
{
	mutex_init(&card->mutex);
	mutex_init(&card->health.mutex);
	INIT_WORK(&card->health.work, mthca_update_health);
	spin_lock_init(&card->fatal.lock);
	INIT_WORK(&card->recovery.fault_work, mthca_handle_fault);
	INIT_DELAYED_WORK(&card->recovery.restart_work, mthca_restart);
}
