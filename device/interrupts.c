// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Interrupts: MSI-X if a test proves that it works, and otherwise INTx. */

#include "mthca_dev.h"

/* A catastrophic error interrupts for the asynchronous EQ, but writes no entry. */
static void mthca_service(struct mthca_eq *eq, u32 *to_arm)
{
	mthca_eq_service(eq, to_arm);
	if (unlikely(eq == &eq->dev->eq[MTHCA_EQ_ASYNC]))
		mthca_check_error_buffer(eq->dev);
}

static irqreturn_t mthca_async_handler(int irq, void *data)
{
	struct mthca_eq *eq = data;
	u32 to_arm = 0;

	mthca_service(eq, &to_arm);
	mthca_eq_arm(eq->dev, to_arm);
	return IRQ_HANDLED;
}

static void mthca_release_line(struct mthca_dev *dev)
{
	u8 pin = dev->fw.intx_pin;

	mthca_write_reg(dev, dev->fw.intx_clear + (pin < 32 ? 4 : 0), BIT(pin % 32));
}

static irqreturn_t mthca_tavor_intx_handler(int irq, void *data)
{
	struct mthca_dev *dev = ((struct mthca_eq *)data)->dev;
	u32 cause, to_arm = 0;

	mthca_release_line(dev);
	if (mthca_is_dead(dev))
		return IRQ_NONE;

	cause = mthca_read_reg(dev, MTHCA_REG_CAUSE);
	if (!cause)
		return IRQ_NONE;

	mthca_write_reg(dev, MTHCA_REG_CAUSE_CLEAR, cause);
	for (int i = 0; i < MTHCA_BASE_EQS; i++)
		if (cause & BIT(dev->eq[i].eqn))
			mthca_service(&dev->eq[i], &to_arm);
	mthca_eq_arm(dev, to_arm);
	return IRQ_HANDLED;
}

static irqreturn_t mthca_memfree_intx_handler(int irq, void *data)
{
	struct mthca_dev *dev = ((struct mthca_eq *)data)->dev;
	bool had_events = false;
	u32 to_arm = 0;

	mthca_release_line(dev);
	for (int i = 0; i < MTHCA_BASE_EQS; i++)
		had_events |= mthca_eq_service(&dev->eq[i], &to_arm);
	mthca_eq_arm(dev, to_arm);

	/*
	 * Empty rings mean a catastrophic error, or another device on the line.
	 * A busy neighbour must not cost us slow reads: look once a tick.
	 */
	if (!had_events && time_after_eq(jiffies, dev->next_error_check)) {
		dev->next_error_check = jiffies + 1;
		mthca_check_error_buffer(dev);
	}
	return IRQ_RETVAL(had_events);
}

/* The lock keeps this from undoing the cut-off of a dying card. */
static void mthca_set_intx(struct mthca_dev *dev, bool on)
{
	spin_lock_irq(&dev->card->fault_lock);
	if (!dev->dead)
		pci_intx(dev->pdev, on);
	spin_unlock_irq(&dev->card->fault_lock);
}

static irq_handler_t mthca_handler(const struct mthca_dev *dev, unsigned int index)
{
	if (dev->msix)
		return index == MTHCA_EQ_ASYNC ? mthca_async_handler : mthca_eq_interrupt;
	return dev->memfree ? mthca_memfree_intx_handler : mthca_tavor_intx_handler;
}

int mthca_irq_request(struct mthca_dev *dev, unsigned int index)
{
	static const char * const names[] = { "-comp", "-async", "-cmd" };
	int irq = pci_irq_vector(dev->pdev, index);
	struct mthca_eq *eq = &dev->eq[index];
	int err;

	if (index < MTHCA_BASE_EQS)
		snprintf(eq->irq_name, sizeof(eq->irq_name), MTHCA_NAME "%s@pci:%s",
			 dev->msix ? names[index] : "", pci_name(dev->pdev));
	else
		snprintf(eq->irq_name, sizeof(eq->irq_name), MTHCA_NAME "-comp%u@pci:%s",
			 index - MTHCA_BASE_EQS + 1, pci_name(dev->pdev));

	err = request_irq(irq, mthca_handler(dev, index), dev->msix ? 0 : IRQF_SHARED,
			  eq->irq_name, eq);
	if (err)
		mthca_err(dev, "Cannot get IRQ %d (%d).\n", irq, err);
	else
		eq->irq = irq;
	return err;
}

void mthca_irq_free(struct mthca_eq *eq)
{
	if (!eq->irq)
		return;

	irq_update_affinity_hint(eq->irq, NULL);
	free_irq(eq->irq, eq);
}

static void mthca_destroy_eqs(struct mthca_dev *dev)
{
	while (dev->num_eqs)
		mthca_eq_destroy(&dev->eq[--dev->num_eqs]);
	pci_free_irq_vectors(dev->pdev);
}

void mthca_irq_stop(struct mthca_dev *dev)
{
	mthca_cmd_set_by_event(dev, false);
	for (int i = 0; i < dev->num_eqs; i++)
		mthca_eq_unmap(&dev->eq[i]);

	if (!dev->msix)
		mthca_set_intx(dev, false);
	for (int i = 0; i < dev->num_eqs; i++)
		mthca_irq_free(&dev->eq[i]);
	mthca_destroy_eqs(dev);
}

static int mthca_use_command_eq(struct mthca_dev *dev)
{
	int err = mthca_eq_map(&dev->eq[MTHCA_EQ_COMMAND], BIT(MTHCA_EV_COMMAND));

	if (!err)
		mthca_cmd_set_by_event(dev, true);
	return err;
}

/* Their tests borrow the command events. */
static int mthca_add_vectors(struct mthca_dev *dev, unsigned int eqs)
{
	mthca_cmd_set_by_event(dev, false);
	mthca_eq_unmap(&dev->eq[MTHCA_EQ_COMMAND]);
	mthca_vectors_start(dev, eqs);
	return mthca_use_command_eq(dev) ?: mthca_fw_nop(dev, true);
}

/* With the vectors allocated. Returns -ETIMEDOUT if no interrupt arrives. */
static int mthca_irq_try(struct mthca_dev *dev, unsigned int eqs)
{
	int err = 0;

	for (; dev->num_eqs < MTHCA_BASE_EQS; dev->num_eqs++) {
		err = mthca_eq_create(dev, dev->num_eqs);
		if (err) {
			mthca_destroy_eqs(dev);
			return err;
		}
	}

	for (int i = 0; !err && i < (dev->msix ? MTHCA_BASE_EQS : 1); i++)
		err = mthca_irq_request(dev, i);
	if (!err && !dev->msix)
		mthca_set_intx(dev, true);

	err = err ?: mthca_eq_map(&dev->eq[MTHCA_EQ_ASYNC], mthca_async_events(dev));
	err = err ?: mthca_use_command_eq(dev) ?: mthca_fw_nop(dev, true);
	if (!err && eqs > MTHCA_BASE_EQS)
		err = mthca_add_vectors(dev, eqs);
	if (err)
		mthca_irq_stop(dev);
	return err;
}

static int mthca_start_intx(struct mthca_dev *dev)
{
	int irq, err;

	dev->msix = false;
	dev->next_error_check = jiffies;
	if (dev->fw.intx_pin >= MTHCA_INTX_PINS ||
	    pci_alloc_irq_vectors(dev->pdev, 1, 1, PCI_IRQ_INTX) < 0) {
		mthca_err(dev, "The card has no interrupt line, aborting.\n");
		dev->start_failure = MTHCA_CAUSE_NO_INTERRUPT;
		return -ENODEV;
	}

	irq = pci_irq_vector(dev->pdev, 0);
	err = mthca_irq_try(dev, MTHCA_BASE_EQS);
	if (err != -ETIMEDOUT)
		return err;

	mthca_err(dev, "NOP command failed to generate interrupt (IRQ %d), aborting.\n", irq);
	mthca_err(dev, "BIOS or ACPI interrupt routing problem?\n");
	dev->start_failure = MTHCA_CAUSE_NO_INTERRUPT;
	return -EBUSY;
}

int mthca_irq_start(struct mthca_dev *dev)
{
	int vectors = 0, irq, err;

	if (mthca_params.msi_x)
		vectors = pci_alloc_irq_vectors(dev->pdev, MTHCA_BASE_EQS,
						mthca_vectors_wanted(dev), PCI_IRQ_MSIX);
	dev->msix = vectors > 0;
	if (!dev->msix)
		return mthca_start_intx(dev);

	irq = pci_irq_vector(dev->pdev, MTHCA_EQ_COMMAND);
	err = mthca_irq_try(dev, vectors);
	if (err != -ETIMEDOUT)
		return err;

	mthca_warn(dev, "NOP command failed to generate interrupt (IRQ %d).\n", irq);
	mthca_warn(dev, "Trying again with MSI-X disabled.\n");
	return mthca_start_intx(dev);
}
