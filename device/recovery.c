// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Recovery
 *
 * A dead card is stopped, reset and started again. Each attempt is a strike,
 * and a stretch of good service takes one away. The first few attempts come at
 * once, later ones after a growing pause, and then the card rests as failed
 * until an operator revives it.
 */

#include "mthca_dev.h"
#include "mthca_trace.h"

#define MTHCA_FREE_STRIKES	3
#define MTHCA_MAX_STRIKES	6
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
int mthca_restart_delay(unsigned int strikes)
{
	if (strikes >= MTHCA_MAX_STRIKES)
		return -1;
	return strikes < MTHCA_FREE_STRIKES ? 0 : BIT(strikes - MTHCA_FREE_STRIKES);
}

static void mthca_set_state(struct mthca_card *card, enum mthca_state state)
{
	lockdep_assert_held(&card->mutex);

	trace_mthca_state(card, mthca_state_name(card->state), mthca_state_name(state));
	WRITE_ONCE(card->state, state);
	if (state == MTHCA_RUNNING || state == MTHCA_FAILED)
		mthca_devlink_set_healthy(card, state == MTHCA_RUNNING);
}

static int mthca_start(struct mthca_card *card)
{
	int err = READ_ONCE(card->removing) ? -ENODEV : mthca_hca_start(card);

	if (!err) {
		card->started = jiffies;
		mthca_set_state(card, MTHCA_RUNNING);
	}
	return err;
}

static void mthca_note_recovery(struct mthca_card *card)
{
	atomic64_inc(&card->totals.recoveries);
	dev_info(&card->pdev->dev, "Recovered as %s.\n", card->dev->ibdev.name);
}

static void mthca_schedule_restart(struct mthca_card *card)
{
	int delay = mthca_restart_delay(card->strikes);

	if (delay < 0) {
		dev_err(&card->pdev->dev, "Giving up after %u resets in a row.\n", card->strikes);
		mthca_set_state(card, MTHCA_FAILED);
		return;
	}

	if (delay)
		dev_warn(&card->pdev->dev, "The fault keeps returning; next reset in %d s.\n",
			 delay);
	card->strikes++;
	mthca_set_state(card, MTHCA_RECOVERING);
	mod_delayed_work(card->wq, &card->restart_work, delay * HZ);
}

static void mthca_restart(struct work_struct *work)
{
	struct mthca_card *card = container_of(work, struct mthca_card, restart_work.work);
	int err;

	guard(mutex)(&card->mutex);
	if (card->state != MTHCA_RECOVERING || READ_ONCE(card->removing))
		return;

	err = mthca_start(card);
	if (err) {
		pr_err("mthca %s: Reset failed (%d)\n", pci_name(card->pdev), err);
		mthca_schedule_restart(card);
		return;
	}
	mthca_devlink_count_recovery(card);
	mthca_note_recovery(card);
}

/* Counted up to the firmware's last answer, since a hang takes long to notice. */
static void mthca_stop_with_credit(struct mthca_card *card)
{
	long served = card->dev ? READ_ONCE(card->dev->cmd.last_answer) - card->started : 0;

	card->strikes -= clamp_t(long, served / MTHCA_GOOD_SERVICE, 0, card->strikes);
	mthca_hca_stop(card);
}

static void mthca_handle_fault(struct work_struct *work)
{
	struct mthca_card *card = container_of(work, struct mthca_card, fault_work);
	bool allowed;

	/* A card that died while it was being started or stopped is gone already. */
	scoped_guard(mutex, &card->mutex) {
		if (card->state != MTHCA_RUNNING || !mthca_is_dead(card->dev))
			return;
		mthca_set_state(card, MTHCA_DEAD);
	}

	/* This takes the devlink lock, which comes before ours. */
	allowed = mthca_devlink_report(card) && !READ_ONCE(mthca_params.catas_reset_disable);

	guard(mutex)(&card->mutex);
	if (card->state == MTHCA_RUNNING) {
		/* An operator was quicker. */
		mthca_devlink_set_healthy(card, true);
	} else if (card->state == MTHCA_DEAD && allowed) {
		mthca_stop_with_credit(card);
		mthca_schedule_restart(card);
	} else if (card->state == MTHCA_DEAD) {
		dev_warn(&card->pdev->dev, "Automatic recovery is off; the card stays down.\n");
	}
}

/* Starts a stopped card and waits for the outcome. It is not tried again. */
int mthca_card_up(struct mthca_card *card)
{
	int err;

	guard(mutex)(&card->mutex);
	if (card->state != MTHCA_STOPPED)
		return -EBUSY;

	card->strikes = 0;
	err = mthca_start(card);
	if (err)
		mthca_set_state(card, MTHCA_FAILED);
	return err;
}

/* Stops the card in any state. With a @cause, it is not asked to take part. */
void mthca_card_down(struct mthca_card *card, enum mthca_cause cause)
{
	bool killed = false;

	scoped_guard(mutex, &card->mutex) {
		if (cause && card->dev) {
			mthca_fault(card->dev, cause);
			killed = true;
		}
		mthca_stop_with_credit(card);
		mthca_set_state(card, MTHCA_STOPPED);
	}
	if (killed)
		mthca_devlink_report(card);
}

/*
 * Brings back a card that a PCI error has stopped. The PCI core clears the
 * error's status next, which must not fall into a reset, so this waits for
 * the attempts that are due at once.
 */
void mthca_card_recover(struct mthca_card *card)
{
	scoped_guard(mutex, &card->mutex)
		if (card->state == MTHCA_STOPPED)
			mthca_schedule_restart(card);

	while (flush_work(&card->restart_work.work))
		;
}

/* An operator's recovery, which waits for the outcome and forgives all strikes. */
int mthca_card_revive(struct mthca_card *card)
{
	int err;

	guard(mutex)(&card->mutex);
	if (card->state == MTHCA_STOPPED)
		return -EBUSY;

	mthca_hca_stop(card);
	mthca_set_state(card, MTHCA_RECOVERING);
	card->strikes = 0;
	err = mthca_start(card);
	if (err)
		mthca_set_state(card, MTHCA_FAILED);
	else
		mthca_note_recovery(card);
	return err;
}

int mthca_card_test_fault(struct mthca_card *card)
{
	guard(mutex)(&card->mutex);
	if (card->state != MTHCA_RUNNING)
		return -EBUSY;

	mthca_fault(card->dev, MTHCA_CAUSE_TEST);
	return 0;
}

/* Stops the card for good. */
void mthca_card_retire(struct mthca_card *card)
{
	WRITE_ONCE(card->removing, true);
	mthca_card_down(card, MTHCA_CAUSE_NONE);
	cancel_work_sync(&card->fault_work);
	cancel_delayed_work_sync(&card->restart_work);

	/* It still knows memory that is freed, and the next driver may turn DMA on first. */
	if (card->needs_reset && pci_device_is_present(card->pdev))
		mthca_reset(card);
	card->needs_reset = false;
}

void mthca_recover_init(struct mthca_card *card)
{
	mutex_init(&card->mutex);
	spin_lock_init(&card->fault_lock);
	INIT_WORK(&card->fault_work, mthca_handle_fault);
	INIT_DELAYED_WORK(&card->restart_work, mthca_restart);
}
