// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Catastrophic errors
 *
 * Firmware that cannot go on leaves a report in the error buffer, and may say
 * nothing else. A timer therefore reads the buffer, and an occasional NOP
 * finds firmware that has fallen silent without a report.
 *
 * However the card died, the report here comes next: the dump in the log,
 * IB_EVENT_DEVICE_FATAL, and then a completion for all outstanding kernel
 * work. mthca_recover.c takes over from there.
 */

#include "mthca_dev.h"

#define MTHCA_HEARTBEAT		(5 * HZ)

/* The core drops an event if it has no memory for it. */
#define MTHCA_DELIVERY_TIMEOUT	HZ

static void mthca_catas_rearm(struct mthca_dev *dev)
{
	/* The timer wheel fires up to an eighth late, and then a tick. */
	unsigned long interval = msecs_to_jiffies(READ_ONCE(mthca_params.catas_poll_ms));

	mod_timer(&dev->catas_timer, jiffies + max(interval - interval / 8, 2UL) - 1);
}

static void mthca_catas_poll(struct timer_list *timer)
{
	struct mthca_dev *dev = timer_container_of(dev, timer, catas_timer);

	mthca_check_error_buffer(dev);
	if (!mthca_is_dead(dev))
		mthca_catas_rearm(dev);
}

/* A NOP that gets no answer times out, and that is fatal. */
static void mthca_heartbeat(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, heartbeat.work);

	if (time_after_eq(jiffies, READ_ONCE(dev->cmd.last_answer) + MTHCA_HEARTBEAT))
		mthca_fw_nop(dev, false);
	if (!mthca_is_dead(dev))
		queue_delayed_work(dev->card->wq, &dev->heartbeat, MTHCA_HEARTBEAT);
}

static void mthca_log_fault(struct mthca_dev *dev, const struct mthca_fault_record *record)
{
	const char *text = mthca_causes[record->cause].text;

	if (record->cause == MTHCA_CAUSE_LOST) {
		mthca_err(dev, "Device lost: %s\n", text);
	} else if (record->cause > MTHCA_CAUSE_UNKNOWN) {
		mthca_err(dev, "Fatal error: %s\n", text);
	} else {
		mthca_err(dev, "Catastrophic error detected: %s\n", text);
		for (u32 i = 0; i < record->words; i++)
			mthca_err(dev, "  buf[%02x]: %08x\n", i, record->buffer[i]);
	}
}

struct mthca_delivery {
	struct ib_event_handler handler;
	struct completion done;
};

static void mthca_delivered(struct ib_event_handler *handler, struct ib_event *event)
{
	if (event->event == IB_EVENT_DEVICE_FATAL)
		complete(&container_of(handler, struct mthca_delivery, handler)->done);
}

/* The core delivers from a work item, which unregistering could overtake. */
static void mthca_raise_fatal(struct mthca_dev *dev)
{
	struct ib_event event = { .device = &dev->ibdev, .event = IB_EVENT_DEVICE_FATAL };
	struct mthca_delivery delivery;

	INIT_IB_EVENT_HANDLER(&delivery.handler, &dev->ibdev, mthca_delivered);
	init_completion(&delivery.done);

	ib_register_event_handler(&delivery.handler);
	ib_dispatch_event(&event);
	wait_for_completion_timeout(&delivery.done, MTHCA_DELIVERY_TIMEOUT);
	ib_unregister_event_handler(&delivery.handler);
}

static void mthca_report(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, report_work);
	struct mthca_card *card = dev->card;

	/* Once the lock is free, the card is cut off and the record complete. */
	spin_lock_irq(&card->fault_lock);
	spin_unlock_irq(&card->fault_lock);

	/* The event first: a slow console would hold it up. */
	if (ib_device_try_get(&dev->ibdev)) {
		mthca_raise_fatal(dev);
		ib_device_put(&dev->ibdev);
	}
	mthca_log_fault(dev, &card->last_fault);

	/* Pairs with mthca_poll_cq(). */
	smp_store_release(&dev->flushing, true);
	mthca_request_flush(dev);
	queue_work(card->wq, &card->fault_work);
}

static void mthca_flush(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, flush_work);

	/* Consumers exist only while the core holds the device. */
	if (READ_ONCE(dev->flushing) && ib_device_try_get(&dev->ibdev)) {
		mthca_event_flush(dev);
		ib_device_put(&dev->ibdev);
	}
}

int mthca_catas_start(struct mthca_dev *dev)
{
	mthca_catas_rearm(dev);
	queue_delayed_work(dev->card->wq, &dev->heartbeat, MTHCA_HEARTBEAT);
	return 0;
}

/* From here on only a slow command looks at the buffer. */
void mthca_catas_stop(struct mthca_dev *dev)
{
	cancel_delayed_work_sync(&dev->heartbeat);
	timer_shutdown_sync(&dev->catas_timer);
}

void mthca_catas_init(struct mthca_dev *dev)
{
	timer_setup(&dev->catas_timer, mthca_catas_poll, 0);
	INIT_DELAYED_WORK(&dev->heartbeat, mthca_heartbeat);
	INIT_WORK(&dev->report_work, mthca_report);
	INIT_WORK(&dev->flush_work, mthca_flush);
}

void mthca_catas_cleanup(struct mthca_dev *dev)
{
	flush_work(&dev->report_work);
	cancel_work_sync(&dev->flush_work);
}
