// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Recovery
 *
 * A dead card is halted, reset and given its objects back, while its device stays
 * registered. Where that cannot be done, the device is stopped and a new one started.
 * device/backoff.c says how soon. Only the operator's settings end the attempts.
 *
 * A reset may be what lets dirty pages out, so it cannot wait for a new worker. Unregistering
 * flushes the RDMA core's work queues, which a WQ_MEM_RECLAIM queue may not do. Hence
 * recovery has a thread of its own.
 */

#include "base/base.h"
#include "device/device.h"

static void mthca_fall_back(struct mthca_card *card)
{
	if (!card->dev || READ_ONCE(card->dev->online.in_place))
		return;

	card->recovery.fallback_reason = card->dev->online.fallback_reason;
	dev_warn(&card->pdev->dev, "Unregistering the device for the reset: %s.\n",
		 card->recovery.fallback_reason);
	mthca_hca_stop(card);
}

/* Takes a card, alive or dead, out of service for a reset. */
void mthca_take_down(struct mthca_card *card)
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
	int err;

	if (card->dev) {
		mthca_set_restore_due(card->dev, true);
		err = mthca_hca_reset_in_place(card->dev);
		if (!err) {
			mthca_note_return(card, MTHCA_PATH_IN_PLACE, NULL);
			dev_info(&card->pdev->dev, "Reset in place; the device stayed registered.\n");
			return 0;
		}

		mthca_fall_back(card);
		if (card->dev)
			return err;
	}

	err = mthca_hca_reset_and_start(card);
	if (!err)
		mthca_note_return(card, MTHCA_PATH_NEW_DEVICE, card->recovery.fallback_reason);
	return err;
}

int mthca_reset_and_run(struct mthca_card *card)
{
	int err = READ_ONCE(card->removing) ? -ENODEV : mthca_reset_either_way(card);

	if (err)
		return err;

	card->recovery.fallback_reason = NULL;
	card->recovery.started = jiffies;
	mthca_set_state(card, MTHCA_RUNNING);
	return 0;
}

void mthca_note_recovery(struct mthca_card *card)
{
	atomic64_inc(&card->totals.recoveries);
	dev_info(&card->pdev->dev, "Recovered as %s.\n", card->dev->ibdev.name);
}

/* Returns the seconds until then. */
static unsigned int mthca_schedule_retry(struct mthca_card *card)
{
	unsigned int delay = mthca_retry_seconds(card->recovery.retries++);

	kthread_mod_delayed_work(card->recovery.worker, &card->recovery.retry_work, delay * HZ);
	return delay;
}

/* The device stays, for its consumers and its counters, unless its objects may be to blame. */
void mthca_set_failed(struct mthca_card *card)
{
	unsigned int delay;

	if (card->dev && card->dev->died_of_restore)
		mthca_give_up_in_place(card->dev, "the card does not come back");
	mthca_fall_back(card);
	if (card->dev)
		mthca_set_restore_due(card->dev, false);
	mthca_set_state(card, MTHCA_FAILED);

	delay = mthca_schedule_retry(card);
	mthca_card_err(card, "The card has failed; next try in %u s.\n", delay);
}

static void mthca_queue_restart(struct mthca_card *card, unsigned int delay)
{
	card->recovery.planned = false;
	if (card->dev)
		mthca_set_restore_due(card->dev, !delay);
	mthca_set_state(card, MTHCA_RECOVERING);
	kthread_mod_delayed_work(card->recovery.worker, &card->recovery.restart_work, delay * HZ);
}

/* Counts a reset against the card, and queues it after any back-off. */
void mthca_schedule_restart(struct mthca_card *card)
{
	int delay = mthca_backoff_seconds(card->recovery.reset_count);

	if (delay < 0) {
		dev_err(&card->pdev->dev, "Giving up after %u resets in a row.\n",
			card->recovery.reset_count);
		mthca_set_failed(card);
		return;
	}

	if (delay)
		dev_warn(&card->pdev->dev, "The fault keeps returning; next reset in %d s.\n",
			 delay);
	card->recovery.reset_count++;
	mthca_queue_restart(card, delay);
}

static void mthca_restart(struct kthread_work *work)
{
	struct mthca_card *card = container_of(work, struct mthca_card, recovery.restart_work.work);
	int err;

	guard(mutex)(&card->mutex);
	if (card->recovery.state != MTHCA_RECOVERING || READ_ONCE(card->recovery.paused) ||
	    READ_ONCE(card->removing))
		return;

	err = mthca_reset_and_run(card);
	if (err) {
		pr_err("mthca %s: Reset failed (%d)\n", pci_name(card->pdev), err);
		if (!READ_ONCE(card->recovery.paused))
			mthca_schedule_restart(card);
	} else if (!card->recovery.planned) {
		mthca_health_count_recovery(card);
		mthca_note_recovery(card);
	}
}

static void mthca_reset_dead_card(struct mthca_card *card)
{
	mthca_take_down(card);

	/* An operator's test says nothing about the card. */
	if (card->fatal.dump.fault.cause == MTHCA_CAUSE_TEST)
		mthca_queue_restart(card, 0);
	else
		mthca_schedule_restart(card);
}

static void mthca_reset_failed_card(struct mthca_card *card)
{
	/* The first try is logged, then the second, the fourth, the eighth and so on. */
	WRITE_ONCE(card->quiet, !is_power_of_2(card->recovery.retries));
	mthca_take_down(card);
	if (mthca_reset_and_run(card)) {
		mthca_set_failed(card);
	} else {
		mthca_health_count_recovery(card);
		mthca_note_recovery(card);
	}
	WRITE_ONCE(card->quiet, false);
}

/* The caller got @consent without the card's mutex, since devlink's lock comes first. */
static void mthca_reset_if_allowed(struct mthca_card *card, enum mthca_consent consent)
{
	enum mthca_state state = card->recovery.state;

	/* An operator was quicker. */
	if (state == MTHCA_RUNNING)
		mthca_health_set(card, true);
	if (state != MTHCA_DEAD && state != MTHCA_FAILED)
		return;

	if (consent == MTHCA_RECOVER_OFF)
		dev_warn(&card->pdev->dev, "Automatic recovery is off; the card stays down.\n");
	else if (state == MTHCA_DEAD && consent == MTHCA_RECOVER_NOW)
		mthca_reset_dead_card(card);
	else if (state == MTHCA_FAILED && !READ_ONCE(card->recovery.paused))
		mthca_reset_failed_card(card);
	else
		mthca_schedule_retry(card);
}

static void mthca_handle_fault(struct kthread_work *work)
{
	struct mthca_card *card = container_of(work, struct mthca_card, recovery.fault_work);
	enum mthca_consent consent;

	/* A card that died while it was being started or stopped has been seen to. */
	scoped_guard(mutex, &card->mutex) {
		if (card->recovery.state != MTHCA_RUNNING || !mthca_is_dead(card->dev))
			return;
		mthca_age_resets(card);
		mthca_set_state(card, MTHCA_DEAD);

		/* Left from an earlier fault, perhaps. It cannot be running: this is its thread. */
		kthread_cancel_delayed_work_sync(&card->recovery.retry_work);
	}

	consent = mthca_health_report(card);
	if (READ_ONCE(mthca_params.catas_reset_disable))
		consent = MTHCA_RECOVER_OFF;

	guard(mutex)(&card->mutex);
	if (card->recovery.state == MTHCA_FAILED)
		return;
	if (card->recovery.state == MTHCA_DEAD && consent != MTHCA_RECOVER_NOW) {
		mthca_set_restore_due(card->dev, false);
		mthca_hca_halt(card->dev);
		if (consent == MTHCA_RECOVER_LATER)
			dev_warn(&card->pdev->dev, "The reset waits for the end of devlink's grace period.\n");
	}
	mthca_reset_if_allowed(card, consent);
}

static void mthca_retry(struct kthread_work *work)
{
	struct mthca_card *card = container_of(work, struct mthca_card, recovery.retry_work.work);
	enum mthca_consent consent = MTHCA_RECOVER_OFF;

	scoped_guard(mutex, &card->mutex)
		if (card->recovery.state != MTHCA_DEAD && card->recovery.state != MTHCA_FAILED)
			return;

	if (!READ_ONCE(mthca_params.catas_reset_disable))
		consent = mthca_health_ask_again(card);

	guard(mutex)(&card->mutex);
	mthca_reset_if_allowed(card, consent);
}

int mthca_recovery_init(struct mthca_card *card)
{
	struct mthca_recovery *recovery = &card->recovery;

	mutex_init(&card->mutex);
	spin_lock_init(&card->fatal.lock);
	mthca_state_init(card);
	kthread_init_work(&recovery->fault_work, mthca_handle_fault);
	kthread_init_delayed_work(&recovery->restart_work, mthca_restart);
	kthread_init_delayed_work(&recovery->retry_work, mthca_retry);

	card->wq = alloc_workqueue("mthca_catas", WQ_UNBOUND | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0);
	if (!card->wq)
		return -ENOMEM;

	recovery->worker = kthread_run_worker(0, "mthca_recovery");
	if (IS_ERR(recovery->worker)) {
		destroy_workqueue(card->wq);
		return PTR_ERR(recovery->worker);
	}
	set_user_nice(recovery->worker->task, MIN_NICE);
	return 0;
}

/* For a card that nothing can start any more. */
void mthca_recovery_cleanup(struct mthca_card *card)
{
	struct mthca_recovery *recovery = &card->recovery;

	kthread_cancel_delayed_work_sync(&recovery->restart_work);
	kthread_cancel_delayed_work_sync(&recovery->retry_work);
	kthread_destroy_worker(recovery->worker);
	destroy_workqueue(card->wq);
}
