// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Event queues
 *
 * The card writes events to a ring, interrupts once, and stays quiet until the
 * ring is armed again. An interrupt handles one batch of at most MTHCA_EQ_BUDGET
 * entries, and arms the ring unless &enum mthca_eq_mode changes::
 *
 *             more than one batch                  empty
 *   ARMED --------------------------> DRAINING ---------------> ARMED
 *     |       only spurious interrupts             after 1 ms
 *     +-----------------------------> THROTTLED --------------> ARMED
 *
 * Outside ARMED the events are handled by irq_poll, which shares the CPU with
 * everything else however fast they come.
 *
 * The card judges how full a ring is by the consumer index that it was last told. It is
 * told before each arming, and otherwise only when room gets short. A faulty card that
 * misses the update interrupts after every arming, which would lock up the CPU without
 * the throttling.
 *
 * Completion vector 0 has room for an event from every CQ. The EQs of the other
 * vectors are small, and take only as many CQs as they have room for.
 */

#include "base/base.h"
#include "base/mmio.h"
#include "base/trace.h"
#include "events/events.h"
#include "firmware/cmd.h"
#include "firmware/firmware.h"
#include "memory/memory.h"

#define MTHCA_MAX_SPURIOUS	256
#define MTHCA_THROTTLE_MS	1

static_assert(MTHCA_CMD_SLOTS + MTHCA_EQ_BUDGET < MTHCA_COMMAND_EQ_SIZE);

static void mthca_tavor_eq_doorbell(struct mthca_dev *dev, enum mthca_eq_doorbell command, u8 eqn,
				    u32 value)
{
	mthca_ring_doorbell(dev, MTHCA_DB_EQ, FIELD_PREP(MTHCA_DB_COMMAND, command) | eqn, value);
}

static void mthca_eq_report_consumer(struct mthca_eq *eq)
{
	struct mthca_dev *dev = eq->dev;

	if (eq->reported == eq->consumer || mthca_is_dead(dev))
		return;

	eq->reported = eq->consumer;
	if (dev->memfree)
		mthca_write_reg(dev, dev->fw.eq_consumer + eq->eqn * sizeof(u64), eq->consumer);
	else
		mthca_tavor_eq_doorbell(dev, MTHCA_EQ_DB_SET_CONSUMER, eq->eqn,
					eq->consumer & eq->mask);
}

/**
 * mthca_eq_arm() - let EQs interrupt again
 * @dev: the device
 * @eqs: a bit for each EQ number
 *
 * One that is not empty interrupts at once.
 */
void mthca_eq_arm(struct mthca_dev *dev, u32 eqs)
{
	if (!eqs)
		return;

	if (dev->memfree) {
		mthca_write_reg(dev, dev->fw.eq_arm + sizeof(u32), eqs);
		return;
	}
	for (; eqs; eqs &= eqs - 1)
		mthca_tavor_eq_doorbell(dev, MTHCA_EQ_DB_ARM, __ffs(eqs), 0);
}

/*
 * Reports the consumer index if the card could otherwise see the ring more than half full
 * after all pending events and one more batch.
 */
static void mthca_eq_keep_room(struct mthca_eq *eq)
{
	if (eq->consumer - eq->reported + eq->max_pending + MTHCA_EQ_BUDGET > eq->mask / 2)
		mthca_eq_report_consumer(eq);
}

/* Returns false if the event belongs in another EQ. */
static bool mthca_dispatch_completion(struct mthca_eq *eq, u32 cqn)
{
	struct mthca_cq_notifier *cq = eq->cq_cache[cqn % MTHCA_CQ_CACHE_SIZE];
	struct mthca_dev *dev = eq->dev;

	/* Only completion EQs may look up a CQ: the command EQ's lock does not keep it alive. */
	if (unlikely(!eq->completions))
		return false;

	/* A Tavor raises no other event for a CQ until it is told that this one has arrived. */
	if (!dev->memfree)
		mthca_tavor_eq_doorbell(dev, MTHCA_EQ_DB_DISARM_CQ, eq->eqn, cqn);

	if (unlikely(!cq || cq->cqn != cqn)) {
		cq = mthca_table_find(&dev->cqs, cqn);
		if (!cq || cq->cqn != cqn) {
			mthca_count(dev, MTHCA_CAUSE_STALE_EVENT);
			mthca_warn_ratelimited(dev, "Completion event for bogus CQ %08x\n", cqn);
			return true;
		}
		if (cq->eq != eq)
			return false;
		eq->cq_cache[cqn % MTHCA_CQ_CACHE_SIZE] = cq;
	}

	mthca_cq_notify(cq);
	return true;
}

static void mthca_dispatch(struct mthca_eq *eq, const struct mthca_eqe *eqe)
{
	u8 type = READ_ONCE(eqe->type);
	bool understood = true;

	trace_mthca_event(eq, eqe, type);

	if (likely(type == MTHCA_EV_COMPLETION))
		understood = mthca_dispatch_completion(eq, mthca_eqe_object(eqe));
	else if (type == MTHCA_EV_COMMAND)
		mthca_cmd_answered(eq->dev, be32_get_bits(eqe->object, MTHCA_EQE_TOKEN),
				   be32_get_bits(eqe->detail, MTHCA_EQE_CODE),
				   (u64)be32_to_cpu(eqe->result_hi) << 32 |
				   be32_to_cpu(eqe->result_lo));
	else
		understood = mthca_async_dispatch(eq, eqe, type);

	if (unlikely(!understood)) {
		mthca_count(eq->dev, MTHCA_CAUSE_UNKNOWN_EVENT);
		mthca_warn_ratelimited(eq->dev, "Unhandled event %02x(%02x) on EQ %d\n",
				       type, eqe->subtype, eq->eqn);
	}
}

/* The entry @ahead places past the consumer index, or NULL if the card still owns it. */
static struct mthca_eqe *mthca_eq_peek(const struct mthca_eq *eq, u32 ahead)
{
	struct mthca_eqe *eqe = mthca_ring_at(&eq->ring,
					      ((eq->consumer + ahead) & eq->mask) * sizeof(*eqe));

	return READ_ONCE(eqe->owner) & MTHCA_OWNER_CARD ? NULL : eqe;
}

/* Dispatches one batch, and returns its size. */
static unsigned int mthca_eq_consume(struct mthca_eq *eq)
{
	unsigned int done;

	lockdep_assert_held(&eq->lock);

	for (done = 0; done < MTHCA_EQ_BUDGET && !mthca_is_dead(eq->dev); done++) {
		struct mthca_eqe *eqe = mthca_eq_peek(eq, 0);

		if (!eqe)
			break;
		dma_rmb();

		mthca_dispatch(eq, eqe);
		WRITE_ONCE(eqe->owner, MTHCA_OWNER_CARD);
		eq->consumer++;
		eq->spurious = 0;
	}
	return done;
}

/* mthca_eq_consume() for a caller that will not arm the EQ next. */
static unsigned int mthca_eq_consume_unarmed(struct mthca_eq *eq)
{
	unsigned int done;

	if (eq->mode == MTHCA_EQ_STOPPED)
		return 0;
	if (mthca_eq_peek(eq, eq->mask / 4))
		eq->flooded = true;

	done = mthca_eq_consume(eq);
	mthca_eq_keep_room(eq);
	return done;
}

static enum hrtimer_restart mthca_eq_timer_expired(struct hrtimer *timer)
{
	irq_poll_sched(&container_of(timer, struct mthca_eq, timer)->poller);
	return HRTIMER_NORESTART;
}

static noinline void mthca_eq_count_spurious(struct mthca_eq *eq)
{
	/* On a mem-free card, a shared INTx does not tell which EQ raised it, if any. */
	if (!eq->dev->events.msix && eq->dev->memfree)
		return;

	if (eq->spurious < MTHCA_MAX_SPURIOUS) {
		eq->spurious++;
		return;
	}
	eq->mode = MTHCA_EQ_THROTTLED;
	hrtimer_start(&eq->timer, ms_to_ktime(MTHCA_THROTTLE_MS), HRTIMER_MODE_REL_PINNED);
}

/* Handles one batch from an interrupt, under the EQ's lock. Returns whether to arm the EQ. */
static bool mthca_eq_take_batch(struct mthca_eq *eq)
{
	unsigned int done;

	if (unlikely(eq->mode != MTHCA_EQ_ARMED))
		return false;

	done = mthca_eq_consume(eq);
	if (unlikely(done == MTHCA_EQ_BUDGET)) {
		mthca_eq_keep_room(eq);
		eq->mode = MTHCA_EQ_DRAINING;
		irq_poll_sched(&eq->poller);
		return false;
	}

	mthca_eq_report_consumer(eq);
	if (unlikely(!done))
		mthca_eq_count_spurious(eq);
	return eq->mode == MTHCA_EQ_ARMED && !mthca_is_dead(eq->dev);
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

/**
 * mthca_eq_service() - handle one batch from an interrupt, and leave arming to the caller
 * @eq: the EQ
 * @to_arm: gets the EQ's bit if mthca_eq_arm() is due
 *
 * Return: whether the EQ had events.
 */
bool mthca_eq_service(struct mthca_eq *eq, u32 *to_arm)
{
	bool had_events;
	u32 before;

	spin_lock(&eq->lock);
	before = eq->consumer;
	if (mthca_eq_take_batch(eq))
		*to_arm |= BIT(eq->eqn);
	had_events = eq->mode != MTHCA_EQ_ARMED || eq->consumer != before;
	spin_unlock(&eq->lock);
	return had_events;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_eq_service);

static void mthca_eq_return_to_interrupts(struct mthca_eq *eq)
{
	eq->mode = MTHCA_EQ_ARMED;
	eq->flooded = false;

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
		if (eq->mode != MTHCA_EQ_STOPPED)
			mthca_eq_return_to_interrupts(eq);
	}
	spin_unlock_irq(&eq->lock);
	return done;
}

/**
 * mthca_eq_sync() - wait for an EQ's running handlers, and dispatch what is queued
 * @eq: the EQ
 *
 * An object that has left both its table and the card can then be freed, and no event of
 * it can reach a new object with the same number.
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
EXPORT_SYMBOL_IF_KUNIT(mthca_eq_sync);

void mthca_eq_wait_for_handler(struct mthca_eq *eq)
{
	spin_lock_irq(&eq->lock);
	spin_unlock_irq(&eq->lock);
}

/**
 * mthca_visit_objects() - visit each object of a table, in process context
 * @eq: one whose lock keeps those objects alive
 * @table: the numbers of one kind of object
 * @visit: called under that lock
 */
void mthca_visit_objects(struct mthca_eq *eq, struct mthca_table *table,
			 void (*visit)(struct mthca_eq *eq, void *object))
{
	unsigned long index = 0;
	void *object;

	do {
		local_bh_disable();
		scoped_guard(spinlock_irq, &eq->lock) {
			object = xa_find(&table->objects, &index, ULONG_MAX, XA_PRESENT);
			if (object)
				visit(eq, object);
		}
		local_bh_enable();
		cond_resched();
		index++;
	} while (object);
}

/* Sets an entry aside for one more CQ's event, if the ring has one to spare. */
static bool mthca_eq_reserve(struct mthca_eq *eq)
{
	bool has_room;

	spin_lock_irq(&eq->lock);
	has_room = eq->max_pending + MTHCA_EQ_BUDGET < eq->mask;
	eq->max_pending += has_room;
	mthca_eq_keep_room(eq);
	spin_unlock_irq(&eq->lock);
	return has_room;
}

/**
 * mthca_eq_attach_cq() - choose the EQ for a CQ's completion events
 * @dev: the device
 * @cq: its EQ is set
 * @vector: the completion vector that the consumer asks for
 *
 * If the vector's EQ has no room for another CQ, vector 0 takes it.
 *
 * Return: 0, -EINVAL for a vector that does not exist, or -ENOMEM.
 */
int mthca_eq_attach_cq(struct mthca_dev *dev, struct mthca_cq_notifier *cq, unsigned int vector)
{
	if (vector >= mthca_comp_vectors(dev))
		return mthca_refuse(dev, -EINVAL, "new CQ: comp_vector is %u, at most %u", vector,
				    mthca_comp_vectors(dev) - 1);

	cq->eq = mthca_vector_eq(dev, vector);
	if (mthca_eq_reserve(cq->eq))
		return 0;

	cq->eq = mthca_vector_eq(dev, 0);
	if (mthca_eq_reserve(cq->eq))
		return 0;
	return mthca_refuse(dev, -ENOMEM, "new CQ: the EQ of vector 0 is full with %u CQs",
			    cq->eq->max_pending);
}

/**
 * mthca_eq_detach_cq() - make sure that no event handler sees a CQ again
 * @dev: the device
 * @cq: has left both its table and the card
 */
void mthca_eq_detach_cq(struct mthca_dev *dev, struct mthca_cq_notifier *cq)
{
	struct mthca_eq *eq = cq->eq;

	mthca_eq_sync(eq);
	scoped_guard(spinlock_irq, &eq->lock) {
		eq->max_pending--;
		eq->cq_cache[cq->cqn % MTHCA_CQ_CACHE_SIZE] = NULL;
	}
	mthca_eq_sync(mthca_async_eq(dev));

	/* A handler on another vector may be reading the CQ, to reject a misdirected event. */
	for (unsigned int i = 0; i < mthca_comp_vectors(dev); i++)
		if (mthca_vector_eq(dev, i) != eq)
			mthca_eq_wait_for_handler(mthca_vector_eq(dev, i));
}

/* Hands the card an empty EQ, armed. */
int mthca_eq_install(struct mthca_eq *eq)
{
	struct mthca_dev *dev = eq->dev;
	unsigned int index = eq - dev->events.eq;
	u32 size = FIELD_PREP(MTHCA_CTX_LOG_SIZE, ilog2(eq->mask + 1));
	u32 flags = MTHCA_EQC_HARDWARE | MTHCA_CTX_TRANSLATE;
	struct mthca_eqc eqc = {
		.interrupt = cpu_to_be32(dev->events.msix ? MTHCA_EQC_MESSAGE + index :
							    dev->fw.intx_pin),
		.lkey = cpu_to_be32(eq->ring.mpt.lkey),
	};
	int err = mthca_ring_install(dev, &eq->ring);

	if (err)
		return err;

	if (dev->memfree) {
		eqc.flags = cpu_to_be32(flags | MTHCA_EQC_MEMFREE_ARMED);
		eqc.size_and_uar = cpu_to_be32(size);
		eqc.memfree_pdn = cpu_to_be32(dev->pdn);
	} else {
		eqc.flags = cpu_to_be32(flags | MTHCA_EQC_TAVOR_ARMED);
		eqc.size_and_uar = cpu_to_be32(size | dev->uars.kernel.index);
		eqc.tavor_pdn = cpu_to_be32(dev->pdn);
	}

	err = mthca_fw_install(dev, MTHCA_OP_SW2HW_EQ, eq->eqn, &eqc, sizeof(eqc), &eq->installed);
	/* Bring-up goes on without a further vector, but not without one of the first three. */
	if (err && index < MTHCA_BASE_EQS)
		return mthca_fw_abort(dev, MTHCA_OP_SW2HW_EQ, err);
	return err;
}

/**
 * mthca_eq_map() - route types of events to an EQ
 * @eq: the EQ
 * @events: a bit for each type
 *
 * A refusal is tried once more.
 *
 * Return: as mthca_cmd_run().
 */
int mthca_eq_map(struct mthca_eq *eq, u64 events)
{
	struct mthca_cmd cmd = { .opcode = MTHCA_OP_MAP_EQ, .in_imm = events, .in_mod = eq->eqn };
	int err = mthca_cmd_run(eq->dev, &cmd);

	if (cmd.status)
		err = mthca_cmd_run(eq->dev, &cmd);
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

	if (eq->events && mthca_fw_teardown(eq->dev, &cmd))
		eq->events = 0;
}

static bool mthca_eq_has_spare(struct mthca_eq *eq)
{
	return !eq->dev->memfree && eq == mthca_async_eq(eq->dev);
}

/* Moves a Tavor's stopped asynchronous EQ to the spare ring and number, or back. */
static void mthca_eq_swap_spare(struct mthca_eq *eq)
{
	struct mthca_dev *dev = eq->dev;
	bool back = mthca_async_eq_is_spare(dev);

	spin_lock_irq(&eq->lock);
	swap(eq->ring, dev->events.spare_ring);
	WRITE_ONCE(eq->eqn,
		   dev->limits.eq.reserved + (back ? MTHCA_EQ_ASYNC : dev->events.num_eqs));
	eq->mask = (back ? mthca_profile_eq_size(&dev->limits, dev->cqs.size, MTHCA_EQ_ASYNC, 0) :
			   MTHCA_SPARE_EQ_SIZE) - 1;
	spin_unlock_irq(&eq->lock);
}

/**
 * mthca_eq_create() - create an EQ, armed, and hand it to the card
 * @dev: the device
 * @index: an &enum mthca_eq_role, or above those for a further vector
 *
 * Return: 0 or a negative errno.
 */
int mthca_eq_create(struct mthca_dev *dev, unsigned int index)
{
	struct mthca_eq *eq = &dev->events.eq[index];
	int err;

	memset(eq, 0, sizeof(*eq));
	eq->dev = dev;
	eq->eqn = dev->limits.eq.reserved + index;
	eq->mask = mthca_profile_eq_size(&dev->limits, dev->cqs.size, index,
					 dev->events.num_irqs) - 1;
	eq->completions = index != MTHCA_EQ_ASYNC && index != MTHCA_EQ_COMMAND;
	eq->max_pending = eq->completions ? 0 : eq->mask;
	spin_lock_init(&eq->lock);
	irq_poll_init(&eq->poller, MTHCA_EQ_BUDGET, mthca_eq_poll);
	hrtimer_setup(&eq->timer, mthca_eq_timer_expired, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED);
	INIT_DELAYED_WORK(&eq->overrun_work, mthca_overrun_work);

	err = mthca_ring_create_entries(dev, &eq->ring, eq->mask + 1);
	if (err)
		return err;

	if (mthca_eq_has_spare(eq)) {
		err = mthca_ring_create_entries(dev, &dev->events.spare_ring, MTHCA_SPARE_EQ_SIZE);
		if (err)
			goto destroy_ring;
	}

	err = mthca_eq_install(eq);
	if (!err)
		return 0;

	if (mthca_eq_has_spare(eq))
		mthca_ring_destroy(dev, &dev->events.spare_ring);
destroy_ring:
	mthca_ring_destroy(dev, &eq->ring);
	return err;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_eq_create);

static void mthca_eq_stop_polling(struct mthca_eq *eq)
{
	irq_poll_disable(&eq->poller);
	/* mthca_eq_poll() completes the poller before it drops the lock, so wait for that. */
	mthca_eq_wait_for_handler(eq);
	hrtimer_cancel(&eq->timer);
	cancel_delayed_work_sync(&eq->overrun_work);
}

/* Empties an EQ that the card does not have, ready for mthca_eq_install(). */
static void mthca_eq_rewind(struct mthca_eq *eq)
{
	mthca_ring_clear_entries(&eq->ring, eq->mask + 1);

	spin_lock_irq(&eq->lock);
	eq->consumer = 0;
	eq->reported = 0;
	eq->flooded = false;
	WRITE_ONCE(eq->overflowed, false);
	eq->events = 0;
	eq->spurious = 0;
	spin_unlock_irq(&eq->lock);
}

/* For a dead card. The EQ's handler must be gone. */
void mthca_eq_halt(struct mthca_eq *eq)
{
	mthca_eq_stop_polling(eq);
	irq_poll_enable(&eq->poller);
	if (mthca_eq_has_spare(eq) && mthca_async_eq_is_spare(eq->dev))
		mthca_eq_swap_spare(eq);
	mthca_eq_rewind(eq);
	scoped_guard(spinlock_irq, &eq->lock)
		eq->mode = MTHCA_EQ_ARMED;
}

static void mthca_eq_take_back(struct mthca_eq *eq)
{
	/* Events that are still mapped, or a CQ that the card has kept, may need the EQ. */
	if (READ_ONCE(eq->dev->teardown_refused) ||
	    !mthca_fw_hw2sw(eq->dev, MTHCA_OP_HW2SW_EQ, eq->eqn, &eq->installed))
		eq->ring.mpt.quarantined = true;
}

/* Its interrupt handler must be gone. */
void mthca_eq_destroy(struct mthca_eq *eq)
{
	mthca_eq_stop_polling(eq);
	mthca_eq_take_back(eq);

	if (mthca_eq_has_spare(eq)) {
		if (mthca_async_eq_is_spare(eq->dev)) {
			mthca_eq_swap_spare(eq);
			mthca_eq_take_back(eq);
		}
		mthca_ring_destroy(eq->dev, &eq->dev->events.spare_ring);
	}
	mthca_ring_destroy(eq->dev, &eq->ring);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_eq_destroy);

/**
 * DOC: Repairing the asynchronous EQ
 *
 * After a flood the EQ is taken from the card and handed over anew, empty.
 *
 * HW2SW_EQ may fail while a CQ context refers to the EQ, and on a Tavor every CQ refers
 * to this one for its errors. So there the first repair leaves the EQ with the card, and
 * switches to a spare ring under another EQ number. The spare is allocated beforehand,
 * since the process that floods may also have filled the tables. Until the next reset,
 * CQ errors are then found with QUERY_CQ whenever a QP reports a fatal error.
 */

static void mthca_eq_set_mode(struct mthca_eq *eq, enum mthca_eq_mode mode)
{
	scoped_guard(spinlock_irq, &eq->lock)
		eq->mode = mode;
}

/* Returns 0 or a negative errno, and then the EQ is of no use until a reset. */
int mthca_eq_repair(struct mthca_eq *eq)
{
	struct mthca_dev *dev = eq->dev;
	int err;

	mthca_eq_unmap(eq);
	if (eq->events)
		return -EBUSY;

	mthca_eq_sync(eq);
	mthca_eq_set_mode(eq, MTHCA_EQ_STOPPED);
	/* An interrupt handler arms the EQ after it has unlocked it. */
	synchronize_rcu_expedited();

	if (dev->memfree || mthca_async_eq_is_spare(dev)) {
		if (!mthca_fw_hw2sw(dev, MTHCA_OP_HW2SW_EQ, eq->eqn, &eq->installed))
			return -EBUSY;
	} else if (dev->limits.eq.reserved + dev->events.num_eqs < dev->limits.eq.max) {
		mthca_eq_swap_spare(eq);
	} else {
		return -ENOSPC;
	}

	mthca_eq_rewind(eq);
	err = mthca_eq_install(eq);
	if (err)
		return err;

	mthca_eq_set_mode(eq, MTHCA_EQ_ARMED);
	err = mthca_eq_map(eq, mthca_async_events(dev));
	if (!err)
		mthca_eq_arm(dev, BIT(eq->eqn));
	return err;
}
