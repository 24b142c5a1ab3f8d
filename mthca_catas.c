// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Catastrophic errors
 *
 * Firmware that cannot go on leaves a report in the error buffer, and may say
 * nothing else. A timer therefore reads the buffer, and an occasional NOP
 * finds firmware that has stopped working without a report.
 *
 * However the card died, the report here comes next: the dump in the log,
 * IB_EVENT_DEVICE_FATAL, and then a completion for all outstanding kernel
 * work. device/recovery.c takes over from there.
 */

#include "base/base.h"
#include "datapath/datapath.h"
#include "device/device.h"
#include "events/events.h"
#include "firmware/firmware.h"
#include "verbs/verbs.h"

#define MTHCA_HEARTBEAT		(5 * HZ)
#define MTHCA_NOP_RETRY		HZ
#define MTHCA_NOP_TRIES		3

/* The core drops an event if it has no memory for it. */
#define MTHCA_DELIVERY_TIMEOUT	HZ

static void mthca_catas_rearm(struct mthca_dev *dev)
{
	/* The timer wheel fires up to an eighth late, and then a tick. */
	unsigned long interval = msecs_to_jiffies(READ_ONCE(mthca_params.catas_poll_ms));

	mthca_start_timer(&dev->catas.timer, max(interval - interval / 8, 2UL) - 1);
}

static void mthca_catas_poll(struct timer_list *timer)
{
	struct mthca_dev *dev = timer_container_of(dev, timer, catas.timer);

	mthca_reset_on_catas(dev);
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
	} else if (!mthca_fw_nop(dev, false)) {
		dev->catas.refused_nops = 0;
		delay = MTHCA_HEARTBEAT;
	} else if (++dev->catas.refused_nops < MTHCA_NOP_TRIES) {
		delay = MTHCA_NOP_RETRY;
	} else {
		mthca_fatal_reset(dev, MTHCA_CAUSE_NOP_REFUSED);
	}

	if (!mthca_is_dead(dev))
		mthca_queue_delayed(dev->card, &dev->catas.heartbeat, delay);
}

static void mthca_log_fault(struct mthca_dev *dev, const struct mthca_fault_dump *dump)
{
	const char *text = mthca_causes[dump->cause].text;

	if (dump->cause == MTHCA_CAUSE_LOST) {
		mthca_err(dev, "Device lost: %s\n", text);
	} else if (!mthca_causes[dump->cause].from_error_buffer) {
		mthca_err(dev, "Fatal error: %s\n", text);
	} else {
		mthca_err(dev, "Catastrophic error detected: %s\n", text);
		for (u32 i = 0; i < dump->words; i++)
			mthca_err(dev, "  buf[%02x]: %08x\n", i, dump->buffer[i]);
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
	struct mthca_dev *dev = container_of(work, struct mthca_dev, catas.report_work);
	struct mthca_card *card = dev->card;

	/* Once the lock is free, the card is cut off and the dump complete. */
	spin_lock_irq(&card->fatal.lock);
	spin_unlock_irq(&card->fatal.lock);

	/* The event first: a slow console would hold it up. */
	if (ib_device_try_get(&dev->ibdev)) {
		mthca_raise_fatal(dev);
		ib_device_put(&dev->ibdev);
	}
	mthca_log_fault(dev, &card->fatal.dump);

	/* Pairs with mthca_poll_cq(). */
	smp_store_release(&dev->catas.flushing, true);
	mthca_request_flush(dev);
	queue_work(card->wq, &card->recovery.fault_work);
}

static void mthca_flush_cq(struct mthca_eq *eq, void *notifier)
{
	mthca_cq_flush(container_of(notifier, struct mthca_cq, notifier));
}

static void mthca_flush_qp(struct mthca_eq *eq, void *qp)
{
	mthca_qp_flush(qp);
}

/* Raises the events that a dead card owes its kernel consumers. */
static void mthca_flush(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, catas.flush_work);

	/* Consumers exist only while the core holds the device. */
	if (!READ_ONCE(dev->catas.flushing) || !ib_device_try_get(&dev->ibdev))
		return;

	for (int i = 0; i < dev->events.num_eqs; i++)
		mthca_eq_sync(&dev->events.eq[i]);
	mthca_visit_objects(mthca_async_eq(dev), &dev->cqs, mthca_flush_cq);
	mthca_visit_objects(mthca_async_eq(dev), &dev->qps, mthca_flush_qp);
	ib_device_put(&dev->ibdev);
}

int mthca_catas_start(struct mthca_dev *dev)
{
	mthca_catas_rearm(dev);
	if (mthca_params.idle_nop)
		mthca_queue_delayed(dev->card, &dev->catas.heartbeat, MTHCA_HEARTBEAT);
	return 0;
}

/* From here on only a slow command looks at the buffer. */
void mthca_catas_stop(struct mthca_dev *dev)
{
	cancel_delayed_work_sync(&dev->catas.heartbeat);
	timer_shutdown_sync(&dev->catas.timer);
}

void mthca_catas_init(struct mthca_dev *dev)
{
	timer_setup(&dev->catas.timer, mthca_catas_poll, 0);
	INIT_DELAYED_WORK(&dev->catas.heartbeat, mthca_heartbeat);
	INIT_WORK(&dev->catas.report_work, mthca_report);
	INIT_WORK(&dev->catas.flush_work, mthca_flush);
}

void mthca_catas_cleanup(struct mthca_dev *dev)
{
	flush_work(&dev->catas.report_work);
	cancel_work_sync(&dev->catas.flush_work);
}
