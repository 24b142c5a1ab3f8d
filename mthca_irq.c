// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Interrupts: MSI-X if a test proves that it works, and otherwise INTx. */

#include <linux/interrupt.h>

#include "mthca_dev.h"

/* A catastrophic error interrupts for the asynchronous EQ, but writes no entry. */
static void mthca_service(struct mthca_eq *eq, u32 *to_arm)
{
	mthca_eq_service(eq, to_arm);
	if (unlikely(eq == &eq->dev->eq[MTHCA_EQ_ASYNC]))
		mthca_check_error_buffer(eq->dev);
}

static irqreturn_t mthca_msix_handler(int irq, void *data)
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

static void mthca_free_handlers(struct mthca_dev *dev)
{
	if (!dev->msix)
		mthca_set_intx(dev, false);

	for (int i = 0; i < MTHCA_BASE_EQS; i++)
		if (dev->eq[i].irq)
			free_irq(dev->eq[i].irq, &dev->eq[i]);
}

static int mthca_request_handler(struct mthca_dev *dev, enum mthca_eq_role role)
{
	static const char * const names[] = { "-comp", "-async", "-cmd" };
	int irq = pci_irq_vector(dev->pdev, role);
	struct mthca_eq *eq = &dev->eq[role];
	int err;

	snprintf(eq->irq_name, sizeof(eq->irq_name), MTHCA_NAME "%s@pci:%s",
		 dev->msix ? names[role] : "", pci_name(dev->pdev));
	if (dev->msix)
		err = request_irq(irq, mthca_msix_handler, 0, eq->irq_name, eq);
	else
		err = request_irq(irq, dev->memfree ? mthca_memfree_intx_handler :
				  mthca_tavor_intx_handler, IRQF_SHARED, eq->irq_name, eq);
	if (err)
		mthca_err(dev, "Cannot get IRQ %d (%d), aborting.\n", irq, err);
	else
		eq->irq = irq;
	return err;
}

static int mthca_map_events(struct mthca_eq *eq, u64 events)
{
	struct mthca_cmd cmd = { .opcode = MTHCA_OP_MAP_EQ, .in_imm = events, .in_mod = eq->eqn };
	int err = mthca_fw_boot_cmd(eq->dev, &cmd);

	if (!err)
		eq->events = events;
	return err;
}

static void mthca_unmap_events(struct mthca_eq *eq)
{
	struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_MAP_EQ,
		.in_imm = eq->events,
		.in_mod = MTHCA_MAP_EQ_UNMAP | eq->eqn,
	};

	if (eq->events)
		mthca_fw_release(eq->dev, &cmd);
}

static void mthca_destroy_eqs(struct mthca_dev *dev, int count)
{
	while (count--)
		mthca_eq_destroy(&dev->eq[count]);
	pci_free_irq_vectors(dev->pdev);
}

void mthca_irq_stop(struct mthca_dev *dev)
{
	mthca_cmd_set_by_event(dev, false);
	for (int i = 0; i < MTHCA_BASE_EQS; i++)
		mthca_unmap_events(&dev->eq[i]);
	mthca_free_handlers(dev);
	mthca_destroy_eqs(dev, MTHCA_BASE_EQS);
}

/* With the vectors allocated. Returns -ETIMEDOUT if no interrupt arrives. */
static int mthca_irq_try(struct mthca_dev *dev)
{
	int err = 0;

	for (int i = 0; i < MTHCA_BASE_EQS; i++) {
		err = mthca_eq_create(dev, i);
		if (err) {
			mthca_destroy_eqs(dev, i);
			return err;
		}
	}

	for (int i = 0; !err && i < (dev->msix ? MTHCA_BASE_EQS : 1); i++)
		err = mthca_request_handler(dev, i);
	if (!err && !dev->msix)
		mthca_set_intx(dev, true);

	err = err ?: mthca_map_events(&dev->eq[MTHCA_EQ_ASYNC], mthca_async_events(dev));
	err = err ?: mthca_map_events(&dev->eq[MTHCA_EQ_COMMAND], BIT(MTHCA_EV_COMMAND));
	if (!err) {
		mthca_cmd_set_by_event(dev, true);
		err = mthca_fw_nop(dev, true);
	}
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
	err = mthca_irq_try(dev);
	if (err != -ETIMEDOUT)
		return err;

	mthca_err(dev, "NOP command failed to generate interrupt (IRQ %d), aborting.\n", irq);
	mthca_err(dev, "BIOS or ACPI interrupt routing problem?\n");
	dev->start_failure = MTHCA_CAUSE_NO_INTERRUPT;
	return -EBUSY;
}

int mthca_irq_start(struct mthca_dev *dev)
{
	int irq, err;

	dev->msix = mthca_params.msi_x &&
		    pci_alloc_irq_vectors(dev->pdev, MTHCA_BASE_EQS, MTHCA_BASE_EQS,
					  PCI_IRQ_MSIX) > 0;
	if (!dev->msix)
		return mthca_start_intx(dev);

	irq = pci_irq_vector(dev->pdev, MTHCA_EQ_COMMAND);
	err = mthca_irq_try(dev);
	if (err != -ETIMEDOUT)
		return err;

	mthca_warn(dev, "NOP command failed to generate interrupt (IRQ %d).\n", irq);
	mthca_warn(dev, "Trying again with MSI-X disabled.\n");
	return mthca_start_intx(dev);
}
