// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Arming a kernel CQ. The card cannot moderate its events, so a busy CQ is at first not armed
 * on the card at all. A timer looks at it after a holdoff, and raises the event itself if
 * completions have gathered.
 *
 * The same timer watches a CQ whose EQ has overflowed, at growing intervals. Only an idle
 * one is left to the slow rounds of events/overrun.c.
 */

#include "base/base.h"
#include "base/mmio.h"
#include "datapath/completion.h"
#include "datapath/datapath.h"
#include "events/events.h"

#define MTHCA_FIRST_LOOK_NS	(20 * NSEC_PER_USEC)
#define MTHCA_LAST_LOOK_NS	(10 * NSEC_PER_MSEC)

static void mthca_arm_memfree(struct mthca_dev *dev, struct mthca_cq *cq, bool solicited)
{
	u32 command = solicited ? MTHCA_MEMFREE_CQ_ARM_SOLICITED : MTHCA_MEMFREE_CQ_ARM_ANY;
	u32 sequence = READ_ONCE(cq->notifier.arm_sequence);
	struct mthca_db_rec *db_rec = cq->arm_db.cpu;

	WRITE_ONCE(db_rec->counter, cpu_to_be32(cq->consumer));
	dma_wmb();
	WRITE_ONCE(db_rec->tag, cpu_to_be32(FIELD_PREP(MTHCA_DB_REC_NUMBER, cq->cqn) |
					    FIELD_PREP(MTHCA_DB_REC_TYPE, MTHCA_DB_REC_CQ_ARM) |
					    FIELD_PREP(MTHCA_DB_REC_SEQUENCE, sequence) | command));
	mthca_ring_doorbell(dev, MTHCA_DB_CQ, FIELD_PREP(MTHCA_DB_ARM_SEQUENCE, sequence) |
			    FIELD_PREP(MTHCA_DB_COMMAND, command) | cq->cqn, cq->consumer);
}

static void mthca_arm_tavor(struct mthca_dev *dev, struct mthca_cq *cq, bool solicited)
{
	u32 command = solicited ? MTHCA_TAVOR_CQ_ARM_SOLICITED : MTHCA_TAVOR_CQ_ARM_ANY;

	/* All ones: from the consumer index that the card has. */
	mthca_ring_doorbell(dev, MTHCA_DB_CQ, FIELD_PREP(MTHCA_DB_COMMAND, command) | cq->cqn,
			    U32_MAX);
}

static void mthca_arm_on_card(struct mthca_cq *cq, bool solicited)
{
	struct mthca_dev *dev = to_mthca(cq->ibcq.device);

	if (dev->memfree)
		mthca_arm_memfree(dev, cq, solicited);
	else
		mthca_arm_tavor(dev, cq, solicited);
}

static noinline void mthca_arm_slow(struct mthca_cq *cq)
{
	mthca_request_flush(&cq->ibcq);
	if (mthca_is_installed(to_mthca(cq->ibcq.device), READ_ONCE(cq->epoch)))
		mthca_arm_on_card(cq, cq->solicited_only);
}

/* After a reset: an armed CQ stays armed. */
void mthca_cq_rearm(struct mthca_cq *cq)
{
	spin_lock_irq(&cq->lock);
	if (READ_ONCE(cq->notifier.armed))
		mthca_arm_slow(cq);
	spin_unlock_irq(&cq->lock);
}

/* Pinned, so that the handler stays on the CPU that its interrupt was given to. */
static void mthca_start_holdoff(struct mthca_cq *cq, u32 holdoff_ns)
{
	cq->holdoff_ns = holdoff_ns;
	hrtimer_start(&cq->holdoff_timer, ns_to_ktime(holdoff_ns), HRTIMER_MODE_REL_PINNED);
}

/* A count of 1 rules the timer out. */
static bool mthca_timer_stands_in(const struct mthca_cq *cq)
{
	return READ_ONCE(cq->notifier.eq->overflowed) && cq->moderation.count != 1;
}

/* Tells whether the CQ's event is due. If it is not, the card takes over the waiting. */
static bool mthca_end_holdoff(struct mthca_cq *cq)
{
	if (!cq->notifier.armed)
		return false;
	if (mthca_has_cqe(cq))
		return true;
	if (mthca_timer_stands_in(cq) && mthca_cq_is_direct(cq) &&
	    cq->holdoff_ns < MTHCA_LAST_LOOK_NS) {
		mthca_start_holdoff(cq, 2 * cq->holdoff_ns);
		return false;
	}

	cq->solicited_only = false;
	if (mthca_cq_is_direct(cq))
		mthca_arm_on_card(cq, false);
	else
		mthca_arm_slow(cq);
	return false;
}

static enum hrtimer_restart mthca_holdoff_expired(struct hrtimer *timer)
{
	struct mthca_cq *cq = container_of(timer, struct mthca_cq, holdoff_timer);
	unsigned long irq_flags;
	bool due;

	spin_lock_irqsave(&cq->notifier.eq->lock, irq_flags);
	spin_lock(&cq->lock);
	due = mthca_end_holdoff(cq);
	spin_unlock(&cq->lock);
	if (due)
		mthca_cq_call_handler(&cq->notifier);
	spin_unlock_irqrestore(&cq->notifier.eq->lock, irq_flags);
	return HRTIMER_NORESTART;
}

/* IPoIB's send CQ only frees buffers, so nobody waits for it unless it refills a ring for LSO. */
static u32 mthca_holdoff_limit_ns(const struct mthca_cq *cq)
{
	bool patient = cq->has_ud_sends && !cq->has_receives && !cq->has_lso;

	return READ_ONCE(mthca_params.cq_holdoff_us) * NSEC_PER_USEC * (patient ? 4 : 1);
}

/* Tells whether the timer sees to this arming. */
static noinline bool mthca_hold_off(struct mthca_cq *cq)
{
	u32 holdoff_ns = MTHCA_FIRST_LOOK_NS;

	cq->moderation.arms_left = 0;
	if (cq->solicited_only)
		return false;

	if (!mthca_timer_stands_in(cq)) {
		if (hrtimer_is_queued(&cq->holdoff_timer))
			return true;
		holdoff_ns = mthca_moderate(&cq->moderation, cq->consumer, ktime_get_ns(),
					    mthca_holdoff_limit_ns(cq));
	}
	if (!holdoff_ns || mthca_is_isolated(smp_processor_id()))
		return false;

	mthca_start_holdoff(cq, holdoff_ns);
	return true;
}

/* Lets the timer take the next arming. The caller has interrupts off. */
void mthca_holdoff_next(struct mthca_cq *cq)
{
	spin_lock(&cq->lock);
	cq->moderation.arms_left = 0;
	spin_unlock(&cq->lock);
}

void mthca_holdoff_init(struct mthca_cq *cq)
{
	mthca_moderation_set(&cq->moderation, 0, 0);
	hrtimer_setup(&cq->holdoff_timer, mthca_holdoff_expired, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_PINNED);
}

/* For good: an event that is still on its way may lead to one more arming. */
void mthca_holdoff_stop(struct mthca_cq *cq)
{
	scoped_guard(spinlock_irq, &cq->lock)
		mthca_moderation_set(&cq->moderation, 1, 0);
	hrtimer_cancel(&cq->holdoff_timer);
}

__flatten int mthca_arm_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	bool solicited = (flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED;
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	unsigned long irq_flags;
	bool missed;

	spin_lock_irqsave(&cq->lock, irq_flags);
	WRITE_ONCE(cq->notifier.armed, true);
	cq->solicited_only = solicited;
	if (!mthca_cq_is_direct(cq))
		mthca_arm_slow(cq);
	else if (likely(--cq->moderation.arms_left > 0) || !mthca_hold_off(cq))
		mthca_arm_on_card(cq, solicited);

	missed = flags & IB_CQ_REPORT_MISSED_EVENTS && mthca_has_cqe(cq);
	spin_unlock_irqrestore(&cq->lock, irq_flags);
	return missed;
}
