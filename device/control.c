// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the PCI core and an operator ask of a card: to start, stop, pause or be reset. */

#include "base/base.h"
#include "device/device.h"

#define MTHCA_PROBE_TRIES	3
/* Keeps a probe of silent firmware within the three minutes that udev allows. */
#define MTHCA_PROBE_PATIENCE	(90 * HZ)

/**
 * mthca_should_retry_start() - whether a start that failed is worth repeating at once
 * @cause: of the failure
 * @refused_command: the firmware refused a command during that start
 *
 * Return: false for a failure that needs an administrator, such as a bad parameter or
 * flash.
 */
static bool mthca_should_retry_start(enum mthca_cause cause, bool refused_command)
{
	enum mthca_fault_class class = mthca_causes[cause].class;

	if (cause == MTHCA_CAUSE_START_FAILED)
		return refused_command;
	return class == MTHCA_CLASS_FATAL || class == MTHCA_CLASS_LOST ||
	       cause == MTHCA_CAUSE_RESET_FAILED;
}

/**
 * mthca_card_probe() - start a card for the first time
 * @card: the card
 *
 * A failure that may be temporary is retried. Its dump goes to the kernel log, because a
 * failed probe also removes the devlink instance.
 *
 * Return: 0 or a negative errno.
 */
int mthca_card_probe(struct mthca_card *card)
{
	atomic64_t *refusals = &card->totals.faults[MTHCA_CAUSE_CMD_ERROR];
	unsigned long deadline = jiffies + MTHCA_PROBE_PATIENCE;
	int err;

	guard(mutex)(&card->mutex);
	if (card->recovery.state != MTHCA_STOPPED)
		return -EBUSY;

	for (int tries = 1; ; tries++) {
		s64 refused = atomic64_read(refusals);

		err = mthca_reset_and_run(card);
		if (!err)
			return 0;
		if (!mthca_should_retry_start(card->fatal.dump.fault.cause,
					      atomic64_read(refusals) != refused))
			break;

		mthca_log_history(card);
		if (tries == MTHCA_PROBE_TRIES || time_after(jiffies, deadline))
			break;
		dev_warn(&card->pdev->dev, "Trying to start the card again.\n");
	}
	mthca_set_state(card, MTHCA_FAILED);
	return err;
}

/**
 * mthca_card_reload() - stop the card in whatever state it is, and start a new device
 * @card: the card
 *
 * Return: 0, -ENODEV during a removal or shutdown, or the negative errno of the start. After a
 * failed start the card is retried slowly.
 */
int mthca_card_reload(struct mthca_card *card)
{
	int err;

	guard(mutex)(&card->mutex);
	/* mthca_leave_card() may be resetting the chip, which must not be touched meanwhile. */
	if (READ_ONCE(card->removing))
		return -ENODEV;

	mthca_hca_stop(card);
	mthca_set_state(card, MTHCA_STOPPED);

	mthca_end_backoff(card);
	card->fatal_extras = 0;
	card->remap_test_deaths = 0;
	/* An AER recovery that fails never resumes the card. */
	WRITE_ONCE(card->recovery.paused, false);
	err = mthca_reset_and_run(card);
	if (err)
		mthca_set_failed(card);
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
			mthca_declare_dead(card->dev, cause);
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
 * Without a cause, a card that was left dead or has failed stays so.
 */
void mthca_card_pause(struct mthca_card *card, enum mthca_cause cause)
{
	struct mthca_recovery *recovery = &card->recovery;
	bool killed = false;

	/* Set before taking the mutex: a running reset that now fails must not be counted. */
	WRITE_ONCE(recovery->paused, true);

	scoped_guard(mutex, &card->mutex) {
		if (cause && recovery->state != MTHCA_STOPPED) {
			killed = card->dev;
			if (killed)
				mthca_declare_dead(card->dev, cause);
			mthca_decay_reset_count(card);
			mthca_take_down(card);
			mthca_schedule_restart(card);
		} else if (recovery->state == MTHCA_RUNNING && !mthca_is_dead(card->dev)) {
			mthca_take_down(card);
			mthca_end_backoff(card);
			mthca_queue_restart(card, 0);
		} else if (card->dev) {
			mthca_hca_halt(card->dev);
		}
	}
	if (killed)
		mthca_health_report(card);
}

/* Only queues the reset, which needs the PCI configuration lock that the caller may hold. */
void mthca_card_resume(struct mthca_card *card)
{
	guard(mutex)(&card->mutex);
	WRITE_ONCE(card->recovery.paused, false);
	if (card->recovery.state == MTHCA_RECOVERING)
		kthread_queue_delayed_work(card->recovery.worker, &card->recovery.reset_work, 0);
}

/* Waits for the resets without back-off. Each failure raises reset_count and queues the next. */
void mthca_card_wait_for_restart(struct mthca_card *card)
{
	unsigned int count;

	do {
		count = READ_ONCE(card->recovery.reset_count);
		kthread_flush_worker(card->recovery.worker);
	} while (count != READ_ONCE(card->recovery.reset_count));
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
	/* An automatic recovery held the mutex, and has succeeded. */
	if (card->recovery.state == MTHCA_RUNNING && !mthca_is_dead(card->dev))
		return 0;

	mthca_take_down(card);
	mthca_set_state(card, MTHCA_RECOVERING);
	mthca_end_backoff(card);
	err = mthca_reset_and_run(card);
	if (!err)
		mthca_note_recovery(card);
	else if (!READ_ONCE(card->recovery.paused))
		mthca_set_failed(card);
	return err;
}

int mthca_card_test_reset(struct mthca_card *card)
{
	guard(mutex)(&card->mutex);
	if (card->recovery.state != MTHCA_RUNNING)
		return -EBUSY;

	/* With a command overdue, the operator has chosen not to wait for its timeout. */
	mthca_declare_dead(card->dev, mthca_has_overdue_command(card->dev) ?
			  MTHCA_CAUSE_CMD_TIMEOUT : MTHCA_CAUSE_TEST);
	return 0;
}

/* Counts a fault that the card may well have survived, and looks whether it has. */
void mthca_card_check_alive(struct mthca_card *card, enum mthca_cause cause)
{
	atomic64_inc(&card->totals.faults[cause]);

	guard(mutex)(&card->mutex);
	if (card->dev)
		mthca_check_error_buffer(card->dev);
}

/* The last step of a removal or shutdown. Resets a card that was not stopped in order. */
static void mthca_leave_card(struct mthca_card *card)
{
	/* The card's work items start nothing now, but one may still be reporting to devlink. */
	kthread_flush_worker(card->recovery.worker);
	cancel_work_sync(&card->health.work);

	/*
	 * The card still holds addresses of memory that will be reused, and the next driver may
	 * enable DMA before it resets the card.
	 */
	if (card->needs_reset && pci_device_is_present(card->pdev))
		mthca_reset(card);
	card->needs_reset = false;
}

/* Stops the card for good. */
void mthca_card_remove(struct mthca_card *card)
{
	WRITE_ONCE(card->removing, true);
	mthca_card_down(card, MTHCA_CAUSE_NONE);
	mthca_leave_card(card);
}

/**
 * mthca_card_shut_down() - stop the card before a reboot, a power-off or a kexec
 * @card: the card
 *
 * The device stays registered. Unregistering would wait for each consumer to tear down its
 * connections, which can hold up a reboot and frees nothing that is needed again.
 */
void mthca_card_shut_down(struct mthca_card *card)
{
	WRITE_ONCE(card->removing, true);
	scoped_guard(mutex, &card->mutex) {
		if (card->dev) {
			mthca_set_plan(card->dev, MTHCA_PLAN_IN_PLACE_LATER);
			mthca_hca_halt(card->dev);
		}
		mthca_set_state(card, MTHCA_STOPPED);
	}
	mthca_leave_card(card);
}
