// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Catastrophic errors
 *
 * Firmware that cannot go on leaves a report in the error buffer, and may say
 * nothing else. A timer therefore reads the buffer, and an occasional NOP
 * finds firmware that has stopped working without a report.
 *
 * Whatever declared the card dead, mthca_report_death() runs next. It produces the dump
 * in the log, IB_EVENT_DEVICE_FATAL, links that go down, and an error on every queue
 * that the card has lost. device/recovery.c takes over from there.
 */

#include "base/base.h"
#include "datapath/datapath.h"
#include "device/device.h"
#include "firmware/firmware.h"
#include "port/port.h"
#include "verbs/verbs.h"

#define MTHCA_WHOLE_READ_PERIOD	HZ
#define MTHCA_HEARTBEAT		(5 * HZ)
#define MTHCA_NOP_RETRY		HZ
#define MTHCA_NOP_TRIES		3

/* The core drops an event if it has no memory for it. */
#define MTHCA_DELIVERY_TIMEOUT	HZ

static unsigned long mthca_poll_interval(void)
{
	return msecs_to_jiffies(READ_ONCE(mthca_params.catas_poll_ms));
}

static void mthca_catas_rearm(struct mthca_dev *dev)
{
	/* The timer wheel fires up to an eighth late, and then a tick. */
	unsigned long interval = mthca_poll_interval();

	mthca_start_timer(&dev->catas.timer, max(interval - interval / 8, 2UL) - 1);
}

/*
 * Each MMIO read stalls the CPU, so most polls read only the first word. The whole buffer is
 * read at least once in each MTHCA_WHOLE_READ_PERIOD.
 */
static void mthca_catas_poll(struct timer_list *timer)
{
	struct mthca_dev *dev = timer_container_of(dev, timer, catas.timer);
	unsigned long next_poll = jiffies + mthca_poll_interval();

	if (next_poll - dev->catas.last_whole_read > MTHCA_WHOLE_READ_PERIOD) {
		dev->catas.last_whole_read = jiffies;
		mthca_check_error_buffer(dev);
	} else {
		mthca_check_first_error_word(dev);
	}
	if (!mthca_is_dead(dev))
		mthca_catas_rearm(dev);
}

/* A NOP that gets no answer is fatal by its timeout, and so is one that keeps being refused. */
static void mthca_heartbeat(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, catas.heartbeat.work);
	long delay = READ_ONCE(dev->cmd.last_success) + MTHCA_HEARTBEAT - jiffies;

	if (delay > 0) {
		dev->catas.refused_nops = 0;
	} else if (mthca_is_offline(dev) || !mthca_fw_nop(dev, false)) {
		dev->catas.refused_nops = 0;
		delay = MTHCA_HEARTBEAT;
	} else if (++dev->catas.refused_nops < MTHCA_NOP_TRIES) {
		delay = MTHCA_NOP_RETRY;
	} else {
		mthca_declare_dead(dev, MTHCA_CAUSE_NOP_REFUSED);
	}

	if (!mthca_is_dead(dev))
		mthca_queue_delayed(dev->card, &dev->catas.heartbeat, delay);
}

static void mthca_log_fault(struct mthca_dev *dev, const struct mthca_fault *fault)
{
	const char *text = mthca_causes[fault->cause].text;

	if (fault->cause == MTHCA_CAUSE_LOST) {
		mthca_err(dev, "Device lost: %s\n", text);
	} else if (!mthca_causes[fault->cause].from_error_buffer) {
		mthca_err(dev, "Fatal error: %s\n", text);
	} else {
		mthca_err(dev, "Catastrophic error detected: %s\n", text);
		for (u32 i = 0; i < fault->words; i++)
			mthca_err(dev, "  buf[%02x]: %08x\n", i, fault->buffer[i]);
	}
}

struct mthca_delivery {
	struct ib_event_handler handler;
	struct completion done;
};

static void mthca_note_fatal_delivered(struct ib_event_handler *handler, struct ib_event *event)
{
	if (event->event == IB_EVENT_DEVICE_FATAL)
		complete(&container_of(handler, struct mthca_delivery, handler)->done);
}

/* Waits for delivery: the core uses a work item, which unregistering could otherwise overtake. */
static void mthca_raise_fatal(struct mthca_dev *dev)
{
	struct ib_event event = { .device = &dev->ibdev, .event = IB_EVENT_DEVICE_FATAL };
	struct mthca_delivery delivery;

	INIT_IB_EVENT_HANDLER(&delivery.handler, &dev->ibdev, mthca_note_fatal_delivered);
	init_completion(&delivery.done);

	ib_register_event_handler(&delivery.handler);
	ib_dispatch_event(&event);
	wait_for_completion_timeout(&delivery.done, MTHCA_DELIVERY_TIMEOUT);
	ib_unregister_event_handler(&delivery.handler);
}

/**
 * mthca_give_up_in_place() - decide that the device will not outlive the next reset
 * @dev: the device
 * @reason: for the log; NULL if the device is being stopped anyway, or a reason is already set
 *
 * Verbs stop waiting, and the QPs that would have been restored are flushed.
 */
void mthca_give_up_in_place(struct mthca_dev *dev, const char *reason)
{
	scoped_guard(spinlock_irq, &dev->card->fatal.lock)
		if (reason && mthca_resets_in_place(dev))
			dev->online.fallback_reason = reason;
	mthca_set_plan(dev, MTHCA_PLAN_NEW_DEVICE);
	mthca_fail_objects(dev);
}

static void mthca_report_death(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, catas.report_work);
	struct mthca_card *card = dev->card;
	enum mthca_cause cause;
	bool tell_consumers;

	/* Once the lock is free, the card is cut off and the dump complete. */
	scoped_guard(spinlock_irq, &card->fatal.lock)
		cause = dev->catas.cause;

	/* The event first: a slow console would hold it up. */
	tell_consumers = dev->catas.died_in < MTHCA_DEV_RESTORING && ib_device_try_get(&dev->ibdev);
	if (tell_consumers)
		mthca_raise_fatal(dev);
	if (cause)
		mthca_log_fault(dev, &card->fatal.dump.fault);
	if (tell_consumers) {
		mthca_links_lost(dev);
		ib_device_put(&dev->ibdev);
	}

	/* An object that was being created is then either in its table or gone. */
	mthca_wait_for_card_users(dev);
	if (cause == MTHCA_CAUSE_LOST)
		mthca_give_up_in_place(dev, "the card was lost");
	else if (!READ_ONCE(mthca_params.recover_in_place))
		mthca_give_up_in_place(dev, "recover_in_place is off");
	else
		mthca_fail_objects(dev);
	kthread_queue_work(card->recovery.worker, &card->recovery.fault_work);
}

int mthca_catas_start(struct mthca_dev *dev)
{
	dev->catas.refused_nops = 0;
	dev->catas.last_whole_read = jiffies;
	mthca_catas_rearm(dev);
	if (mthca_params.idle_nop)
		mthca_queue_delayed(dev->card, &dev->catas.heartbeat, MTHCA_HEARTBEAT);
	return 0;
}

/* After this, only a slow command or an interrupt makes the driver read the error buffer. */
void mthca_catas_stop(struct mthca_dev *dev)
{
	cancel_delayed_work_sync(&dev->catas.heartbeat);
	timer_delete_sync(&dev->catas.timer);
}

void mthca_catas_init(struct mthca_dev *dev)
{
	timer_setup(&dev->catas.timer, mthca_catas_poll, 0);
	INIT_DELAYED_WORK(&dev->catas.heartbeat, mthca_heartbeat);
	INIT_WORK(&dev->catas.report_work, mthca_report_death);
	mthca_flush_init(dev);
	INIT_WORK(&dev->flush.cq_error_work, mthca_cq_error_work);
}

void mthca_catas_cleanup(struct mthca_dev *dev)
{
	flush_work(&dev->catas.report_work);
	cancel_work_sync(&dev->flush.cq_error_work);
	cancel_work_sync(&dev->flush.work);
}
