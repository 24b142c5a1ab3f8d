// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Event queues
 *
 * The card writes events to a ring, interrupts once, and stays quiet until the
 * ring is armed again. An interrupt handles one batch of at most
 * MTHCA_EQ_BUDGET entries. If there is more, the ring stays unarmed and passes
 * to irq_poll, which shares the CPU with everything else however fast the
 * events come.
 *
 * Completions that come often, but too slowly to fill a batch, would cost an
 * interrupt each. Their ring also stays unarmed, and is polled after short
 * pauses. That ends as soon as the rate drops, as it does when consumers are
 * waiting for each event before they cause the next.
 *
 * The card judges how full a ring is by the consumer index that it was last
 * told. It is told before each arming, and otherwise only when room gets short.
 * A sick card that misses it answers each arming with an interrupt, which would
 * lock the CPU up. A ring that keeps being empty is therefore armed after a pause.
 */

#include "mthca_trace.h"
#include "mthca_verbs.h"

/* Enough for every QP of a large job to fail while interrupts are held up. */
#define MTHCA_ASYNC_EQ_SIZE	SZ_16K
#define MTHCA_COMMAND_EQ_SIZE	(2 * MTHCA_EQ_BUDGET)
/* Further vectors share half the room of the first, within these bounds. */
#define MTHCA_VECTOR_EQ_MIN	(4 * MTHCA_EQ_BUDGET)
#define MTHCA_VECTOR_EQ_MAX	SZ_4K

/* Interrupts between looks at the load, and the least that makes a pause worth it. */
#define MTHCA_LOAD_WINDOW	256
#define MTHCA_EVENTS_PER_PAUSE	4
#define MTHCA_MAX_PAUSE_US	1000U

static_assert(MTHCA_CMD_SLOTS + MTHCA_EQ_BUDGET < MTHCA_COMMAND_EQ_SIZE);

static void mthca_eq_report_consumer(struct mthca_eq *eq)
{
	struct mthca_dev *dev = eq->dev;

	if (eq->reported == eq->consumer || mthca_is_dead(dev))
		return;

	eq->reported = eq->consumer;
	if (dev->memfree)
		mthca_write_reg(dev, dev->fw.eq_consumer + eq->eqn * sizeof(u64), eq->consumer);
	else
		mthca_eq_doorbell(eq, MTHCA_EQ_DB_SET_CONSUMER, eq->consumer & eq->mask);
}

/* @eqs has a bit for each EQ number. One that is not empty interrupts at once. */
void mthca_eq_arm(struct mthca_dev *dev, u32 eqs)
{
	if (!eqs)
		return;

	if (dev->memfree) {
		mthca_write_reg(dev, dev->fw.eq_arm + sizeof(u32), eqs);
		return;
	}
	for (; eqs; eqs &= eqs - 1)
		mthca_ring_doorbell(dev, MTHCA_DB_EQ,
				    FIELD_PREP(MTHCA_DB_COMMAND, MTHCA_EQ_DB_ARM) | __ffs(eqs), 0);
}

/* Keeps room for the backlog and one more batch, with half of the ring as a margin. */
static void mthca_eq_keep_room(struct mthca_eq *eq)
{
	if (eq->consumer - eq->reported + eq->backlog + MTHCA_EQ_BUDGET > eq->mask / 2)
		mthca_eq_report_consumer(eq);
}

/* The short way, for a completion event of a CQ that had one not long ago. */
static __always_inline bool mthca_eq_notify_recent(struct mthca_eq *eq, const struct mthca_eqe *eqe)
{
	u32 cqn = be32_get_bits(READ_ONCE(eqe->object), MTHCA_24_BITS);
	struct mthca_cq *cq = eq->recent[cqn % MTHCA_RECENT_CQS];

	if (unlikely(eqe->type != MTHCA_EV_COMPLETION || !cq || cq->cqn != cqn))
		return false;

	trace_mthca_event(eq, eqe, MTHCA_EV_COMPLETION);
	mthca_eq_disarm_cq(eq, cqn);
	mthca_cq_notify(cq);
	return true;
}

/* Dispatches one batch, and returns its size. */
static __always_inline unsigned int mthca_eq_consume(struct mthca_eq *eq)
{
	unsigned int done;

	lockdep_assert_held(&eq->lock);

	for (done = 0; done < MTHCA_EQ_BUDGET && !mthca_is_dead(eq->dev); done++) {
		struct mthca_eqe *eqe = mthca_ring_at(&eq->ring,
						      (eq->consumer & eq->mask) * sizeof(*eqe));

		if (READ_ONCE(eqe->owner) & MTHCA_OWNER_CARD)
			break;
		dma_rmb();

		if (!mthca_eq_notify_recent(eq, eqe))
			mthca_event_dispatch(eq, eqe);
		WRITE_ONCE(eqe->owner, MTHCA_OWNER_CARD);
		eq->consumer++;
	}
	return done;
}

static unsigned int mthca_eq_consume_unarmed(struct mthca_eq *eq)
{
	unsigned int done = mthca_eq_consume(eq);

	mthca_eq_keep_room(eq);
	return done;
}

static void mthca_eq_pause(struct mthca_eq *eq)
{
	eq->marked_consumer = eq->consumer;
	hrtimer_start(&eq->pause, ns_to_ktime(eq->pause_ns), HRTIMER_MODE_REL_PINNED);
}

static enum hrtimer_restart mthca_eq_pause_ended(struct hrtimer *timer)
{
	irq_poll_sched(&container_of(timer, struct mthca_eq, pause)->poller);
	return HRTIMER_NORESTART;
}

static void mthca_eq_mark_load(struct mthca_eq *eq)
{
	eq->interrupts = eq->barren ? MTHCA_LOAD_WINDOW - 1 : 0;
	eq->marked_consumer = eq->consumer;
	eq->marked_ns = ktime_get_ns();
}

/* Starts to pause if the rate since the mark calls for it. */
static noinline bool mthca_eq_judge_load(struct mthca_eq *eq)
{
	u32 pause_ns = min(READ_ONCE(mthca_params.event_pause_us), MTHCA_MAX_PAUSE_US) *
		       NSEC_PER_USEC;
	u32 events = eq->consumer - eq->marked_consumer;
	u64 expected = div64_u64((u64)events * pause_ns, ktime_get_ns() - eq->marked_ns + 1);

	/* A mem-free card's line does not tell which EQ it is raised for, if any. */
	eq->barren = !events && (eq->dev->msix || !eq->dev->memfree);
	mthca_eq_mark_load(eq);
	if (eq->barren)
		pause_ns = MTHCA_MAX_PAUSE_US * NSEC_PER_USEC;
	else if (!eq->completions || expected < MTHCA_EVENTS_PER_PAUSE)
		return false;

	eq->quota = expected - expected / 4;
	eq->pause_ns = pause_ns;
	eq->deferred = true;
	mthca_eq_pause(eq);
	return true;
}

/* An interrupt's share of the work, under the lock. Tells whether to arm the EQ. */
static __always_inline bool mthca_eq_take_batch(struct mthca_eq *eq)
{
	if (unlikely(eq->deferred))
		return false;

	if (unlikely(mthca_eq_consume(eq) == MTHCA_EQ_BUDGET)) {
		mthca_eq_keep_room(eq);
		eq->deferred = true;
		irq_poll_sched(&eq->poller);
		return false;
	}

	mthca_eq_report_consumer(eq);
	if (unlikely(++eq->interrupts == MTHCA_LOAD_WINDOW) && mthca_eq_judge_load(eq))
		return false;
	return !mthca_is_dead(eq->dev);
}

/* The handler of an EQ that has an MSI-X vector to itself. */
irqreturn_t mthca_eq_interrupt(int irq, void *data)
{
	struct mthca_eq *eq = data;

	spin_lock(&eq->lock);
	if (mthca_eq_take_batch(eq))
		mthca_eq_arm(eq->dev, BIT(eq->eqn));
	spin_unlock(&eq->lock);
	return IRQ_HANDLED;
}

/* For a shared line. Adds the EQ to @to_arm if that is due, and tells whether it had events. */
bool mthca_eq_service(struct mthca_eq *eq, u32 *to_arm)
{
	bool had_events;
	u32 before;

	spin_lock(&eq->lock);
	before = eq->consumer;
	if (mthca_eq_take_batch(eq))
		*to_arm |= BIT(eq->eqn);
	had_events = eq->deferred || eq->consumer != before;
	spin_unlock(&eq->lock);
	return had_events;
}

static void mthca_eq_end_polling(struct mthca_eq *eq)
{
	eq->quota = 0;
	eq->deferred = false;
	mthca_eq_mark_load(eq);
	mthca_eq_report_consumer(eq);
	if (!mthca_is_dead(eq->dev))
		mthca_eq_arm(eq->dev, BIT(eq->eqn));
}

static int mthca_eq_poll(struct irq_poll *poller, int budget)
{
	struct mthca_eq *eq = container_of(poller, struct mthca_eq, poller);
	unsigned int done;

	spin_lock_irq(&eq->lock);
	done = mthca_eq_consume_unarmed(eq);
	if (done < budget) {
		irq_poll_complete(poller);
		if (eq->quota && eq->consumer - eq->marked_consumer >= eq->quota)
			mthca_eq_pause(eq);
		else
			mthca_eq_end_polling(eq);
	}
	spin_unlock_irq(&eq->lock);
	return done;
}

/*
 * Waits for running handlers and dispatches what is queued. An object that has
 * left both its table and the card can then be freed, and no event of it will
 * meet the next owner of its number.
 */
void mthca_eq_sync(struct mthca_eq *eq)
{
	unsigned int done = MTHCA_EQ_BUDGET;

	for (u32 seen = 0; seen <= eq->mask && done == MTHCA_EQ_BUDGET; seen += done) {
		/* Handlers raise soft interrupts, and expect them to run soon after. */
		local_bh_disable();
		scoped_guard(spinlock_irq, &eq->lock)
			done = mthca_eq_consume_unarmed(eq);
		local_bh_enable();
	}
}

/* Promises a CQ room for its event, unless the ring is spoken for. */
bool mthca_eq_reserve(struct mthca_eq *eq)
{
	bool has_room;

	spin_lock_irq(&eq->lock);
	has_room = eq->backlog + MTHCA_EQ_BUDGET < eq->mask;
	eq->backlog += has_room;
	mthca_eq_keep_room(eq);
	spin_unlock_irq(&eq->lock);
	return has_room;
}

void mthca_eq_release(struct mthca_eq *eq, u32 cqn)
{
	spin_lock_irq(&eq->lock);
	eq->backlog--;
	eq->recent[cqn % MTHCA_RECENT_CQS] = NULL;
	spin_unlock_irq(&eq->lock);
}

static u32 mthca_eq_size(const struct mthca_dev *dev, unsigned int index)
{
	/* An event from every CQ, a batch not yet reported, and the slot left empty. */
	u32 all = roundup_pow_of_two(dev->cqs.size - dev->cqs.first + MTHCA_EQ_BUDGET + 1);

	switch (index) {
	case MTHCA_EQ_COMPLETION:
		return all;
	case MTHCA_EQ_ASYNC:
		return min_t(u32, MTHCA_ASYNC_EQ_SIZE, dev->limits.eq_size);
	case MTHCA_EQ_COMMAND:
		return MTHCA_COMMAND_EQ_SIZE;
	default:
		return clamp_t(u32, all / 2 >> order_base_2(mthca_vectors_wanted(dev) -
							    MTHCA_BASE_EQS),
			       MTHCA_VECTOR_EQ_MIN, MTHCA_VECTOR_EQ_MAX);
	}
}

/* Bring-up goes on without a further vector, but not without one of the first three. */
static int mthca_eq_cmd(struct mthca_eq *eq, struct mthca_cmd *cmd)
{
	if (eq < eq->dev->eq + MTHCA_BASE_EQS)
		return mthca_fw_boot_cmd(eq->dev, cmd);
	return mthca_cmd_run(eq->dev, cmd);
}

static int mthca_eq_install(struct mthca_eq *eq, u32 interrupt)
{
	struct mthca_dev *dev = eq->dev;
	u32 size = FIELD_PREP(MTHCA_CTX_LOG_SIZE, ilog2(eq->mask + 1));
	u32 flags = MTHCA_EQC_HARDWARE | MTHCA_CTX_TRANSLATE;
	struct mthca_eqc eqc = {
		.interrupt = cpu_to_be32(interrupt),
		.lkey = cpu_to_be32(eq->ring.region.lkey),
	};
	struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_SW2HW_EQ,
		.in_mod = eq->eqn,
		.in = &eqc,
		.in_len = sizeof(eqc),
	};

	if (dev->memfree) {
		eqc.flags = cpu_to_be32(flags | MTHCA_EQC_MEMFREE_ARMED);
		eqc.size_and_uar = cpu_to_be32(size);
		eqc.memfree_pdn = cpu_to_be32(dev->pdn);
	} else {
		eqc.flags = cpu_to_be32(flags | MTHCA_EQC_TAVOR_ARMED);
		eqc.size_and_uar = cpu_to_be32(size | dev->uar.index);
		eqc.tavor_pdn = cpu_to_be32(dev->pdn);
	}
	return mthca_eq_cmd(eq, &cmd);
}

int mthca_eq_map(struct mthca_eq *eq, u64 events)
{
	struct mthca_cmd cmd = { .opcode = MTHCA_OP_MAP_EQ, .in_imm = events, .in_mod = eq->eqn };
	int err = mthca_eq_cmd(eq, &cmd);

	if (!err)
		eq->events = events;
	return err;
}

void mthca_eq_unmap(struct mthca_eq *eq)
{
	struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_MAP_EQ,
		.in_imm = eq->events,
		.in_mod = MTHCA_MAP_EQ_UNMAP | eq->eqn,
	};

	if (eq->events)
		mthca_fw_release(eq->dev, &cmd);
	eq->events = 0;
}

int mthca_eq_create(struct mthca_dev *dev, unsigned int index)
{
	struct mthca_eq *eq = &dev->eq[index];
	int err;

	memset(eq, 0, sizeof(*eq));
	eq->dev = dev;
	eq->eqn = dev->limits.eq.reserved + index;
	eq->mask = mthca_eq_size(dev, index) - 1;
	eq->completions = index != MTHCA_EQ_ASYNC && index != MTHCA_EQ_COMMAND;
	eq->backlog = eq->completions ? 0 : eq->mask;
	spin_lock_init(&eq->lock);
	irq_poll_init(&eq->poller, MTHCA_EQ_BUDGET, mthca_eq_poll);
	hrtimer_setup(&eq->pause, mthca_eq_pause_ended, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED);

	err = mthca_ring_create_entries(dev, &eq->ring, eq->mask + 1);
	if (err)
		return err;

	err = mthca_eq_install(eq, dev->msix ? MTHCA_EQC_MESSAGE + index : dev->fw.intx_pin);
	if (err)
		mthca_ring_destroy(dev, &eq->ring);
	return err;
}

/* Its interrupt handler must be gone. */
void mthca_eq_destroy(struct mthca_eq *eq)
{
	irq_poll_disable(&eq->poller);
	/* The poller lets go of the EQ, and may start a pause, just before it unlocks. */
	mthca_eq_wait_for_handler(eq);
	hrtimer_cancel(&eq->pause);

	mthca_fw_take_back(eq->dev, MTHCA_OP_HW2SW_EQ, eq->eqn);
	mthca_ring_destroy(eq->dev, &eq->ring);
}
