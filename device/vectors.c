// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A completion vector for each further CPU, if a test shows that its interrupt arrives. */

#include <linux/interrupt.h>

#include "base/base.h"
#include "device/device.h"
#include "device/loopback.h"
#include "events/events.h"

static int mthca_vector_test(struct mthca_dev *dev, unsigned int vector)
{
	struct mthca_loopback *loop = mthca_loopback_create(dev, vector);
	int err;

	if (IS_ERR(loop))
		return PTR_ERR(loop);

	err = mthca_loopback_interrupt(loop);
	mthca_loopback_destroy(loop);
	return err;
}

static int mthca_vector_add(struct mthca_dev *dev)
{
	unsigned int index = dev->events.num_eqs;
	struct mthca_eq *eq = &dev->events.eq[index];
	int err;

	err = mthca_eq_create(dev, index);
	if (err)
		return err;
	err = mthca_irq_request(dev, index);
	if (err)
		goto destroy_eq;

	mthca_eq_arm(dev, BIT(eq->eqn));
	dev->events.num_eqs++;
	err = mthca_vector_test(dev, mthca_comp_vectors(dev) - 1);
	if (!err)
		return 0;

	dev->events.num_eqs--;
	mthca_irq_free(eq);
destroy_eq:
	mthca_eq_destroy(eq);
	return err;
}

/*
 * Adds an EQ for each further interrupt, until one fails. The interrupts are not
 * managed ones: a CQ cannot change its EQ, which must outlast a CPU that goes offline.
 */
int mthca_vectors_start(struct mthca_dev *dev)
{
	while (dev->events.num_eqs < dev->events.num_irqs) {
		int err = mthca_vector_add(dev);

		if (!err)
			continue;
		mthca_warn(dev, "Completion vector %u does not work (%d); going on without.\n",
			   mthca_comp_vectors(dev), err);
		if (!mthca_is_dead(dev))
			break;
		set_bit(MTHCA_EXTRA_VECTORS, &dev->card->fatal_extras);
		return err;
	}

	for (int i = 0; mthca_comp_vectors(dev) > 1 && i < mthca_comp_vectors(dev); i++)
		mthca_vector_eq(dev, i)->hint = mthca_place_irq(mthca_vector_eq(dev, i)->irq, i);
	return 0;
}
