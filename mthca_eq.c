// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Event queues
 *
 * The card writes events to a ring, interrupts once, and stays quiet until the
 * ring is armed again. It judges how full the ring is by the consumer index
 * that it was last told, so that index is reported after at most
 * MTHCA_EQ_BUDGET entries. An interrupt handles one such batch. If there is
 * more, the ring stays unarmed and passes to irq_poll, which shares the CPU
 * with everything else however fast the events come.
 */

#include "mthca_dev.h"

/* Enough for every QP of a large job to fail while interrupts are held up. */
#define MTHCA_ASYNC_EQ_SIZE	SZ_16K
#define MTHCA_COMMAND_EQ_SIZE	(2 * MTHCA_EQ_BUDGET)

static_assert(MTHCA_CMD_SLOTS + MTHCA_EQ_BUDGET < MTHCA_COMMAND_EQ_SIZE);

static void mthca_eq_report_consumer(struct mthca_eq *eq)
{
	struct mthca_dev *dev = eq->dev;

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

/* Dispatches one batch, and returns its size. */
static unsigned int mthca_eq_consume(struct mthca_eq *eq)
{
	unsigned int done;

	lockdep_assert_held(&eq->lock);

	for (done = 0; done < MTHCA_EQ_BUDGET && !mthca_is_dead(eq->dev); done++) {
		struct mthca_eqe *eqe = mthca_ring_at(&eq->ring,
						      (eq->consumer & eq->mask) * sizeof(*eqe));

		if (READ_ONCE(eqe->owner) & MTHCA_OWNER_CARD)
			break;
		dma_rmb();

		mthca_event_dispatch(eq, eqe);
		WRITE_ONCE(eqe->owner, MTHCA_OWNER_CARD);
		eq->consumer++;
	}

	if (done)
		mthca_eq_report_consumer(eq);
	return done;
}

/*
 * An interrupt's share of the work. Adds the EQ to @to_arm unless irq_poll has
 * it now, and tells whether it had events.
 */
bool mthca_eq_service(struct mthca_eq *eq, u32 *to_arm)
{
	unsigned int done;

	spin_lock(&eq->lock);
	done = unlikely(eq->deferred) ? MTHCA_EQ_BUDGET : mthca_eq_consume(eq);
	if (unlikely(done == MTHCA_EQ_BUDGET)) {
		eq->deferred = true;
		irq_poll_sched(&eq->poller);
	} else if (!mthca_is_dead(eq->dev)) {
		*to_arm |= BIT(eq->eqn);
	}
	spin_unlock(&eq->lock);
	return done;
}

static int mthca_eq_poll(struct irq_poll *poller, int budget)
{
	struct mthca_eq *eq = container_of(poller, struct mthca_eq, poller);
	unsigned int done;

	spin_lock_irq(&eq->lock);
	done = mthca_eq_consume(eq);
	if (done < budget) {
		eq->deferred = false;
		if (!mthca_is_dead(eq->dev))
			mthca_eq_arm(eq->dev, BIT(eq->eqn));
		irq_poll_complete(poller);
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
			done = mthca_eq_consume(eq);
		local_bh_enable();
	}
}

static u32 mthca_eq_size(const struct mthca_dev *dev, enum mthca_eq_role role)
{
	switch (role) {
	case MTHCA_EQ_ASYNC:
		return min_t(u32, MTHCA_ASYNC_EQ_SIZE, dev->limits.eq_size);
	case MTHCA_EQ_COMMAND:
		return MTHCA_COMMAND_EQ_SIZE;
	default:
		/* An event from every CQ, a batch not yet reported, and the slot left empty. */
		return roundup_pow_of_two(dev->cqs.size - dev->cqs.first + MTHCA_EQ_BUDGET + 1);
	}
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
	return mthca_fw_boot_cmd(dev, &cmd);
}

int mthca_eq_create(struct mthca_dev *dev, enum mthca_eq_role role)
{
	struct mthca_eq *eq = &dev->eq[role];
	int err;

	*eq = (struct mthca_eq){
		.dev = dev,
		.eqn = dev->limits.eq.reserved + role,
		.mask = mthca_eq_size(dev, role) - 1,
	};
	spin_lock_init(&eq->lock);
	irq_poll_init(&eq->poller, MTHCA_EQ_BUDGET, mthca_eq_poll);

	err = mthca_ring_create_entries(dev, &eq->ring, eq->mask + 1);
	if (err)
		return err;

	err = mthca_eq_install(eq, dev->msix ? MTHCA_EQC_MESSAGE + role : dev->fw.intx_pin);
	if (err)
		mthca_ring_destroy(dev, &eq->ring);
	return err;
}

/* Its interrupt handler must be gone. */
void mthca_eq_destroy(struct mthca_eq *eq)
{
	irq_poll_disable(&eq->poller);
	/* The poller lets go of the EQ just before it unlocks. */
	spin_lock_irq(&eq->lock);
	spin_unlock_irq(&eq->lock);

	mthca_fw_take_back(eq->dev, MTHCA_OP_HW2SW_EQ, eq->eqn);
	mthca_ring_destroy(eq->dev, &eq->ring);
}
