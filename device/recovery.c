// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Recovery
 *
 * A dead card is halted, reset and given its objects back, while its device stays
 * registered. Where that cannot be done, the device is stopped and a new one started.
 * &enum mthca_state says how far that is::
 *
 *                    fault        devlink, or
 *   STOPPED -> RUNNING ---> DEAD --------------> RECOVERING -----> RUNNING
 *                                 the operator    |   ^    started    ^
 *                                                 |   |               |
 *                                       six resets|   `- back-off     | slow retries
 *                                                 `-----> FAILED -----'
 *
 * A reload, a removal or a shutdown leads from any state to STOPPED. Only a shutdown leaves the
 * device registered there.
 *
 * Each automatic reset raises a count, and each 10 s without a fault lowers it. While the count
 * is low the reset comes at once, and then after a growing back-off. At last the card has
 * failed, and is retried slowly until it starts or catas_reset_disable is set.
 *
 * Writeback may depend on this card, so a reset cannot wait for memory for a new worker thread.
 * Unregistering flushes the RDMA core's work queues, which a WQ_MEM_RECLAIM queue may not do.
 * Hence recovery has a thread of its own.
 */

#include "base/base.h"
#include "device/device.h"

#define MTHCA_IMMEDIATE_RESETS	3
#define MTHCA_MAX_RESETS	6
#define MTHCA_GOOD_SERVICE	(10 * HZ)
#define MTHCA_FIRST_RETRY_SECS	10U
#define MTHCA_LONGEST_RETRY_SECS	300U

/* Seconds before the next reset, or -1 if the card has failed. */
int mthca_backoff_seconds(unsigned int reset_count)
{
	if (reset_count >= MTHCA_MAX_RESETS)
		return -1;
	return reset_count < MTHCA_IMMEDIATE_RESETS ? 0 : BIT(reset_count - MTHCA_IMMEDIATE_RESETS);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_backoff_seconds);

unsigned int mthca_retry_seconds(unsigned int retries)
{
	return min(MTHCA_FIRST_RETRY_SECS << min(retries, 8U), MTHCA_LONGEST_RETRY_SECS);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_retry_seconds);

/*
 * Lowers reset_count by one for each MTHCA_GOOD_SERVICE that the card ran. The time is counted
 * only up to the last successful command, because a hang takes long to notice.
 */
void mthca_decay_reset_count(struct mthca_card *card)
{
	struct mthca_recovery *recovery = &card->recovery;
	long served;

	if (recovery->state != MTHCA_RUNNING)
		return;

	served = READ_ONCE(card->dev->cmd.last_success) - recovery->started;
	WRITE_ONCE(recovery->reset_count, recovery->reset_count -
		   clamp_t(long, served / MTHCA_GOOD_SERVICE, 0, recovery->reset_count));
	if (recovery->reset_count < MTHCA_MAX_RESETS)
		recovery->retries = 0;
}

void mthca_end_backoff(struct mthca_card *card)
{
	WRITE_ONCE(card->recovery.reset_count, 0);
	card->recovery.retries = 0;
}

static void mthca_unregister_if_planned(struct mthca_card *card)
{
	if (!card->dev || mthca_resets_in_place(card->dev))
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
	if (mthca_resets_in_place(dev))
		mthca_hca_halt(dev);
	mthca_unregister_if_planned(card);
}

static int mthca_reset_in_place_or_anew(struct mthca_card *card)
{
	int err;

	if (card->dev) {
		mthca_set_plan(card->dev, MTHCA_PLAN_IN_PLACE);
		err = mthca_hca_reset_in_place(card->dev);
		if (!err) {
			mthca_close_faults(card, MTHCA_PATH_IN_PLACE, NULL);
			dev_info(&card->pdev->dev, "Reset in place; the device stayed registered.\n");
			return 0;
		}

		mthca_unregister_if_planned(card);
		if (card->dev)
			return err;
	}

	err = mthca_hca_reset_and_start(card);
	if (!err)
		mthca_close_faults(card, MTHCA_PATH_NEW_DEVICE, card->recovery.fallback_reason);
	return err;
}

int mthca_reset_and_run(struct mthca_card *card)
{
	int err = READ_ONCE(card->removing) ? -ENODEV : mthca_reset_in_place_or_anew(card);

	if (err)
		return err;

	card->recovery.fallback_reason = NULL;
	card->recovery.started = jiffies;
	mthca_set_state(card, MTHCA_RUNNING);
	return 0;
}

void mthca_note_recovery(struct mthca_card *card)
{
	/* A new device registers even if the card dies meanwhile. The next try is then due. */
	if (mthca_is_dead(card->dev) && !mthca_resets_in_place(card->dev))
		return;

	atomic64_inc(&card->totals.recoveries);
	dev_info(&card->pdev->dev, "Recovered as %s.\n", card->dev->ibdev.name);
}

static void mthca_queue_reset(struct mthca_card *card, unsigned int seconds)
{
	kthread_mod_delayed_work(card->recovery.worker, &card->recovery.reset_work, seconds * HZ);
}

/*
 * Keeps the device registered for its consumers and counters, unless the card died while its
 * objects were being restored, since one of them may be the cause.
 */
void mthca_set_failed(struct mthca_card *card)
{
	unsigned int delay = mthca_retry_seconds(card->recovery.retries++);

	if (card->dev && card->dev->died_in_restore)
		mthca_give_up_in_place(card->dev, "the card does not come back");
	mthca_unregister_if_planned(card);
	if (card->dev)
		mthca_set_plan(card->dev, MTHCA_PLAN_IN_PLACE_LATER);
	mthca_set_state(card, MTHCA_FAILED);
	mthca_queue_reset(card, delay);
	mthca_card_err(card, "The card has failed; next try in %u s.\n", delay);
}

void mthca_queue_restart(struct mthca_card *card, unsigned int delay)
{
	if (card->dev)
		mthca_set_plan(card->dev, delay ? MTHCA_PLAN_IN_PLACE_LATER : MTHCA_PLAN_IN_PLACE);
	mthca_set_state(card, MTHCA_RECOVERING);
	mthca_queue_reset(card, delay);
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
	WRITE_ONCE(card->recovery.reset_count, card->recovery.reset_count + 1);
	mthca_queue_restart(card, delay);
}

/* Returns 0 or a negative errno. A start after a suspend is not counted as a recovery. */
static int mthca_try_recovery(struct mthca_card *card)
{
	bool after_fault = mthca_has_open_fault(card);
	int err = mthca_reset_and_run(card);

	if (!err && after_fault) {
		mthca_health_recovery_done(card);
		mthca_note_recovery(card);
	}
	return err;
}

static void mthca_reset_dead_card(struct mthca_card *card)
{
	mthca_take_down(card);

	/* A reset that an operator asked for as a test does not count toward the back-off. */
	if (card->fatal.dump.fault.cause == MTHCA_CAUSE_TEST)
		mthca_queue_restart(card, 0);
	else
		mthca_schedule_restart(card);
}

/* mthca_card_resume() queues the work again for a card that is paused. */
static void mthca_restart_card(struct mthca_card *card)
{
	int err = READ_ONCE(card->recovery.paused) ? 0 : mthca_try_recovery(card);

	if (!err)
		return;

	pr_err("mthca %s: Reset failed (%d)\n", pci_name(card->pdev), err);
	if (!READ_ONCE(card->recovery.paused))
		mthca_schedule_restart(card);
}

static void mthca_retry_failed_card(struct mthca_card *card)
{
	if (READ_ONCE(mthca_params.catas_reset_disable)) {
		dev_warn(&card->pdev->dev, "Automatic recovery is off; the card stays down.\n");
		return;
	}
	if (READ_ONCE(card->recovery.paused)) {
		mthca_queue_reset(card, MTHCA_FIRST_RETRY_SECS);
		return;
	}

	/* The first try is logged, then the second, the fourth, the eighth and so on. */
	WRITE_ONCE(card->quiet, !is_power_of_2(card->recovery.retries));
	mthca_take_down(card);
	if (mthca_try_recovery(card))
		mthca_set_failed(card);
	WRITE_ONCE(card->quiet, false);
}

static void mthca_reset_work(struct kthread_work *work)
{
	struct mthca_card *card = container_of(work, struct mthca_card, recovery.reset_work.work);

	guard(mutex)(&card->mutex);
	if (READ_ONCE(card->removing))
		return;

	if (card->recovery.state == MTHCA_DEAD)
		mthca_reset_dead_card(card);
	else if (card->recovery.state == MTHCA_RECOVERING)
		mthca_restart_card(card);
	else if (card->recovery.state == MTHCA_FAILED)
		mthca_retry_failed_card(card);
}

/* Returns -EINPROGRESS, or -EPERM under catas_reset_disable. */
int mthca_start_recovery(struct mthca_card *card)
{
	if (READ_ONCE(mthca_params.catas_reset_disable))
		return -EPERM;

	guard(mutex)(&card->mutex);
	if (card->recovery.state == MTHCA_DEAD)
		mthca_queue_reset(card, 0);
	return -EINPROGRESS;
}

static void mthca_leave_dead(struct mthca_card *card, int refusal)
{
	mthca_set_plan(card->dev, MTHCA_PLAN_IN_PLACE_LATER);
	mthca_hca_halt(card->dev);
	if (refusal == -ECANCELED)
		dev_warn(&card->pdev->dev, "The fault is within devlink's grace period; the card stays down.\n");
	else
		dev_warn(&card->pdev->dev, "Automatic recovery is off; the card stays down.\n");
}

static void mthca_handle_fault(struct kthread_work *work)
{
	struct mthca_card *card = container_of(work, struct mthca_card, recovery.fault_work);
	int err;

	/* If the card died during a start or a stop, that code has handled the fault. */
	scoped_guard(mutex, &card->mutex) {
		if (card->recovery.state != MTHCA_RUNNING || !mthca_is_dead(card->dev))
			return;
		mthca_decay_reset_count(card);
		mthca_set_state(card, MTHCA_DEAD);

		/*
		 * An earlier fault may have left reset_work queued. It shares this thread, so
		 * it cannot be running.
		 */
		kthread_cancel_delayed_work_sync(&card->recovery.reset_work);
	}

	err = mthca_health_report(card);
	if (err == -EOPNOTSUPP)
		err = mthca_start_recovery(card);

	/* A reload may have brought the card back before the report. */
	guard(mutex)(&card->mutex);
	mthca_update_reporter(card);
	if (card->recovery.state == MTHCA_DEAD && err != -EINPROGRESS)
		mthca_leave_dead(card, err);
}

int mthca_recovery_init(struct mthca_card *card)
{
	struct mthca_recovery *recovery = &card->recovery;

	mutex_init(&card->mutex);
	spin_lock_init(&card->fatal.lock);
	mthca_health_init(card);
	kthread_init_work(&recovery->fault_work, mthca_handle_fault);
	kthread_init_delayed_work(&recovery->reset_work, mthca_reset_work);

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

	kthread_cancel_delayed_work_sync(&recovery->reset_work);
	kthread_destroy_worker(recovery->worker);
	destroy_workqueue(card->wq);
}
