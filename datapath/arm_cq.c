// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Arming a kernel CQ. The card cannot moderate its events, so a CQ for which ib_modify_cq()
 * has set a period is at first not armed on the card. A timer looks at it after that holdoff,
 * and raises the event itself if completions have gathered.
 *
 * If the CQ's EQ has overflowed, the same timer polls the CQ at growing intervals. After
 * about 10 ms without a completion, it leaves the CQ to the work item in events/overrun.c.
 */

#include "base/base.h"
#include "base/mmio.h"
#include "datapath/completion.h"
#include "datapath/datapath.h"
#include "events/events.h"

/* The first and the longest interval at which a CQ is polled after its EQ has overflowed. */
#define MTHCA_FIRST_POLL_NS	(20 * NSEC_PER_USEC)
#define MTHCA_LAST_POLL_NS	(10 * NSEC_PER_MSEC)

static void mthca_arm_memfree(struct mthca_dev *dev, struct mthca_cq *cq, bool solicited)
{
	u32 command = solicited ? MTHCA_MEMFREE_CQ_ARM_SOLICITED : MTHCA_MEMFREE_CQ_ARM_ANY;
	u32 sequence = READ_ONCE(cq->notifier.arm_sequence);
	struct mthca_db_rec *db_rec = cq->arm_db.cpu;

	WRITE_ONCE(db_rec->counter, cpu_to_be32(cq->consumer));
	/* The card acts on the counter once it reads the new command in the tag. */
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
	if (mthca_is_installed(to_mthca(cq->ibcq.device), &cq->installed))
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

/*
 * Returns whether to call the CQ's handler now. If not, and the consumer is still waiting, it
 * restarts the timer or arms the CQ on the card.
 */
static bool mthca_end_holdoff(struct mthca_cq *cq)
{
	if (!cq->notifier.armed)
		return false;
	if (mthca_has_cqe(cq))
		return true;
	if (READ_ONCE(cq->notifier.eq->overflowed) && mthca_cq_is_ring_only(cq) &&
	    cq->holdoff_ns < MTHCA_LAST_POLL_NS) {
		mthca_start_holdoff(cq, 2 * cq->holdoff_ns);
		return false;
	}

	cq->solicited_only = false;
	if (mthca_cq_is_ring_only(cq))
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

void mthca_holdoff_init(struct mthca_cq *cq)
{
	hrtimer_setup(&cq->holdoff_timer, mthca_holdoff_expired, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_PINNED);
}

/* Starts the holdoff timer in place of arming the card. Returns false if it cannot. */
static noinline bool mthca_arm_by_timer(struct mthca_cq *cq)
{
	if (cq->solicited_only || mthca_is_isolated(smp_processor_id()))
		return false;

	if (READ_ONCE(cq->notifier.eq->overflowed))
		mthca_start_holdoff(cq, MTHCA_FIRST_POLL_NS);
	else if (!hrtimer_is_queued(&cq->holdoff_timer))
		mthca_start_holdoff(cq, READ_ONCE(cq->period_us) * NSEC_PER_USEC);
	return true;
}

/*
 * Never returns 1 for IB_CQ_REPORT_MISSED_EVENTS: both the card and the timer raise an event
 * for entries that were already in the CQ.
 */
__flatten int mthca_arm_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	bool solicited = (flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED;
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	bool timed = READ_ONCE(cq->period_us) || READ_ONCE(cq->notifier.eq->overflowed);
	unsigned long irq_flags;

	spin_lock_irqsave(&cq->lock, irq_flags);
	WRITE_ONCE(cq->notifier.armed, true);
	cq->solicited_only = solicited;
	if (!mthca_cq_is_ring_only(cq) || unlikely(!list_empty(&cq->soft_ready)))
		mthca_arm_slow(cq);
	else if (likely(!timed) || !mthca_arm_by_timer(cq))
		mthca_arm_on_card(cq, solicited);
	spin_unlock_irqrestore(&cq->lock, irq_flags);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_arm_cq);
