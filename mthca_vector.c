// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Completion vectors
 *
 * Vector 0 has an EQ with room for an event from every CQ. Each further CPU
 * gets a small EQ, if a test shows that its interrupt arrives. A small EQ
 * takes only as many CQs as it has room for, and the rest go to vector 0, so
 * none can overflow.
 */

#include <linux/interrupt.h>

#include "mthca_verbs.h"

/* MSI-X vectors to ask for. */
unsigned int mthca_vectors_wanted(const struct mthca_dev *dev)
{
	unsigned int vectors = min_not_zero(mthca_params.num_comp_vectors, num_online_cpus());
	unsigned int eqs = dev->limits.eq.max - dev->limits.eq.reserved;

	return min(MTHCA_BASE_EQS + vectors - 1, eqs);
}

static struct mthca_eq *mthca_vector_eq(struct mthca_dev *dev, unsigned int vector)
{
	return &dev->eq[vector ? MTHCA_BASE_EQS + vector - 1 : MTHCA_EQ_COMPLETION];
}

/* Has a command answered through @eq. Commands are polled before and after. */
static int mthca_vector_test(struct mthca_eq *eq)
{
	int err;

	err = mthca_eq_map(eq, BIT(MTHCA_EV_COMMAND));
	if (err)
		return err;

	mthca_cmd_set_by_event(eq->dev, true);
	err = mthca_fw_nop(eq->dev, true);
	mthca_cmd_set_by_event(eq->dev, false);
	mthca_eq_unmap(eq);
	return err;
}

static int mthca_vector_add(struct mthca_dev *dev, unsigned int index)
{
	int err;

	err = mthca_eq_create(dev, index);
	if (err)
		return err;

	err = mthca_irq_request(dev, index) ?: mthca_vector_test(&dev->eq[index]);
	if (err) {
		mthca_irq_free(&dev->eq[index]);
		mthca_eq_destroy(&dev->eq[index]);
	}
	return err;
}

/*
 * Adds EQs until there are @eqs or one fails. The interrupts are not managed
 * ones: a CQ cannot change its EQ, which must outlast a CPU that goes offline.
 */
void mthca_vectors_start(struct mthca_dev *dev, unsigned int eqs)
{
	int node = dev_to_node(&dev->pdev->dev);

	while (dev->num_eqs < eqs) {
		int err = mthca_vector_add(dev, dev->num_eqs);

		if (err) {
			mthca_warn(dev, "Completion vector %u does not work (%d); going on without.\n",
				   mthca_comp_vectors(dev), err);
			break;
		}
		dev->num_eqs++;
	}

	if (mthca_comp_vectors(dev) == 1)
		return;
	for (unsigned int i = 0; i < mthca_comp_vectors(dev); i++)
		irq_set_affinity_and_hint(mthca_vector_eq(dev, i)->irq,
					  cpumask_of(cpumask_local_spread(i, node)));
}

int mthca_vector_attach(struct mthca_dev *dev, struct mthca_cq *cq, unsigned int vector)
{
	if (vector >= mthca_comp_vectors(dev))
		return -EINVAL;

	cq->eq = mthca_vector_eq(dev, vector);
	if (mthca_eq_reserve(cq->eq))
		return 0;

	cq->eq = mthca_vector_eq(dev, 0);
	return mthca_eq_reserve(cq->eq) ? 0 : -ENOMEM;
}

/* For a CQ that has left both its table and the card. No handler sees it afterwards. */
void mthca_vector_detach(struct mthca_dev *dev, struct mthca_cq *cq)
{
	mthca_eq_sync(cq->eq);
	mthca_eq_release(cq->eq, cq->cqn);
	mthca_eq_sync(&dev->eq[MTHCA_EQ_ASYNC]);

	/* A stray event on another vector looks at the CQ before it is refused. */
	for (unsigned int i = 0; i < mthca_comp_vectors(dev); i++)
		if (mthca_vector_eq(dev, i) != cq->eq)
			mthca_eq_wait_for_handler(mthca_vector_eq(dev, i));
}
