// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Interrupts and their handlers, and the callbacks that take events to their objects. */

#include "base/base.h"
#include "base/mmio.h"
#include "device/device.h"
#include "events/events.h"
#include "firmware/cmd.h"
#include "firmware/firmware.h"
#include "port/port.h"
#include "verbs/verbs.h"

const struct mthca_event_ops mthca_event_ops = {
	.cq_error = mthca_cq_error,
	.qp_event = mthca_qp_event,
	.srq_event = mthca_srq_event,
	.port_change = mthca_link_changed,
	.raise_missed = mthca_raise_missed,
};
EXPORT_SYMBOL_IF_KUNIT(mthca_event_ops);

/* A catastrophic error interrupts for the asynchronous EQ, but writes no entry. */
static void mthca_service_and_check(struct mthca_eq *eq, u32 *to_arm)
{
	mthca_eq_service(eq, to_arm);
	if (unlikely(eq == mthca_async_eq(eq->dev)))
		mthca_check_error_buffer(eq->dev);
}

static irqreturn_t mthca_async_handler(int irq, void *data)
{
	struct mthca_eq *eq = data;
	u32 to_arm = 0;

	mthca_service_and_check(eq, &to_arm);
	mthca_eq_arm(eq->dev, to_arm);
	return IRQ_HANDLED;
}

static void mthca_clear_intx(struct mthca_dev *dev)
{
	u8 pin = dev->fw.intx_pin;

	mthca_write_reg(dev, dev->fw.intx_clear + (pin < 32 ? 4 : 0), BIT(pin % 32));
}

static irqreturn_t mthca_tavor_intx_handler(int irq, void *data)
{
	struct mthca_dev *dev = ((struct mthca_eq *)data)->dev;
	u32 cause, to_arm = 0;

	mthca_clear_intx(dev);
	if (mthca_is_dead(dev))
		return IRQ_NONE;

	cause = mthca_read_reg_checked(dev, MTHCA_REG_CAUSE);
	if (!cause)
		return IRQ_NONE;

	mthca_write_reg(dev, MTHCA_REG_CAUSE_CLEAR, cause);
	for (int i = 0; i < MTHCA_BASE_EQS; i++)
		if (cause & BIT(dev->events.eq[i].eqn))
			mthca_service_and_check(&dev->events.eq[i], &to_arm);
	mthca_eq_arm(dev, to_arm);
	return IRQ_HANDLED;
}

static irqreturn_t mthca_memfree_intx_handler(int irq, void *data)
{
	struct mthca_dev *dev = ((struct mthca_eq *)data)->dev;
	bool had_events = false;
	u32 to_arm = 0;

	mthca_clear_intx(dev);
	for (int i = 0; i < MTHCA_BASE_EQS; i++)
		had_events |= mthca_eq_service(&dev->events.eq[i], &to_arm);
	mthca_eq_arm(dev, to_arm);

	/*
	 * Empty rings mean a catastrophic error, or another device on the line. The
	 * error buffer is slow to read, so check it at most once a tick.
	 */
	if (!had_events && time_after_eq(jiffies, dev->events.next_error_check)) {
		dev->events.next_error_check = jiffies + 1;
		mthca_check_error_buffer(dev);
	}
	return IRQ_RETVAL(had_events);
}

/* The lock keeps this from undoing the cut-off of a dying card. */
static void mthca_set_intx(struct mthca_dev *dev, bool on)
{
	spin_lock_irq(&dev->card->fatal.lock);
	if (!mthca_is_dead(dev))
		pci_intx(dev->pdev, on);
	spin_unlock_irq(&dev->card->fatal.lock);
}

static irq_handler_t mthca_choose_irq_handler(const struct mthca_dev *dev, unsigned int index)
{
	if (dev->events.msix)
		return index == MTHCA_EQ_ASYNC ? mthca_async_handler : mthca_eq_interrupt;
	return dev->memfree ? mthca_memfree_intx_handler : mthca_tavor_intx_handler;
}

int mthca_irq_request(struct mthca_dev *dev, unsigned int index)
{
	static const char * const names[] = { "-comp", "-async", "-cmd" };
	int irq = pci_irq_vector(dev->pdev, index);
	struct mthca_eq *eq = &dev->events.eq[index];
	int err;

	if (index < MTHCA_BASE_EQS)
		snprintf(eq->irq_name, sizeof(eq->irq_name), MTHCA_NAME "%s@pci:%s",
			 dev->events.msix ? names[index] : "", pci_name(dev->pdev));
	else
		snprintf(eq->irq_name, sizeof(eq->irq_name), MTHCA_NAME "-comp%u@pci:%s",
			 index - MTHCA_BASE_EQS + 1, pci_name(dev->pdev));

	/*
	 * A live interrupt moves only when it next fires, so place it first. A shared
	 * line is not ours alone to move, and after a reset it stays where it was put.
	 */
	if (dev->events.msix && !mthca_is_restorer(dev))
		mthca_place_irq(irq, -1);

	/*
	 * On pseries the hypervisor fills the MSI-X table once, and request_irq() reads the message
	 * from there. The reset has wiped the table, and free_irq() the PCI core's copy.
	 */
	if (dev->events.msix && mthca_is_restorer(dev))
		pci_write_msi_msg(irq, &eq->first_message);

	err = request_irq(irq, mthca_choose_irq_handler(dev, index),
			  dev->events.msix ? 0 : IRQF_SHARED, eq->irq_name, eq);
	if (err) {
		mthca_err(dev, "Cannot get IRQ %d (%d).\n", irq, err);
		return err;
	}

	eq->irq = irq;
	if (dev->events.msix && !mthca_is_restorer(dev))
		get_cached_msi_msg(irq, &eq->first_message);
	if (eq->hint)
		irq_update_affinity_hint(irq, eq->hint);
	return 0;
}

void mthca_irq_free(struct mthca_eq *eq)
{
	if (!eq->irq)
		return;

	irq_update_affinity_hint(eq->irq, NULL);
	free_irq(eq->irq, eq);
	eq->irq = 0;
}

static void mthca_destroy_eqs(struct mthca_dev *dev)
{
	while (dev->events.num_eqs)
		mthca_eq_destroy(&dev->events.eq[--dev->events.num_eqs]);
	pci_free_irq_vectors(dev->pdev);
}

void mthca_irq_stop(struct mthca_dev *dev)
{
	mthca_cmd_set_by_event(dev, false);
	for (int i = 0; i < dev->events.num_eqs; i++)
		mthca_eq_unmap(&dev->events.eq[i]);

	if (!dev->events.msix)
		mthca_set_intx(dev, false);
	for (int i = 0; i < dev->events.num_eqs; i++)
		mthca_irq_free(&dev->events.eq[i]);
	mthca_destroy_eqs(dev);
}

/* Returns -ETIMEDOUT if no command's event arrives. */
static int mthca_use_events(struct mthca_dev *dev)
{
	int err;

	err = mthca_eq_map(mthca_async_eq(dev), mthca_async_events(dev));
	if (err && !mthca_is_dead(dev))
		mthca_warn(dev, "MAP_EQ failed (%d); going on without port and QP events.\n", err);

	err = mthca_eq_map(&dev->events.eq[MTHCA_EQ_COMMAND], BIT(MTHCA_EV_COMMAND));
	if (err)
		return mthca_is_dead(dev) ? err : -ETIMEDOUT;

	/* The EQs were created armed, but drivers have always armed them here as well. */
	for (int i = 0; i < dev->events.num_eqs; i++)
		mthca_eq_arm(dev, BIT(dev->events.eq[i].eqn));

	mthca_cmd_set_by_event(dev, true);
	return mthca_fw_nop(dev, true);
}

/* For EQs that the card has. Returns -ETIMEDOUT if no interrupt arrives. */
static int mthca_connect_eqs(struct mthca_dev *dev)
{
	for (int i = 0; i < (dev->events.msix ? dev->events.num_eqs : 1); i++) {
		int err = mthca_irq_request(dev, i);

		if (err)
			return err;
	}
	if (!dev->events.msix)
		mthca_set_intx(dev, true);
	return mthca_use_events(dev);
}

/* With the vectors allocated. Returns -ETIMEDOUT if no interrupt arrives. */
static int mthca_start_base_eqs(struct mthca_dev *dev)
{
	int err;

	for (; dev->events.num_eqs < MTHCA_BASE_EQS; dev->events.num_eqs++) {
		err = mthca_eq_create(dev, dev->events.num_eqs);
		if (err) {
			mthca_destroy_eqs(dev);
			return err;
		}
	}

	err = mthca_connect_eqs(dev);
	if (err)
		mthca_irq_stop(dev);
	return err;
}

/*
 * For a dead card. The vectors stay allocated, and so keep their numbers and affinities.
 * Without a handler, the kernel has no reason to write to the MSI-X table during the reset.
 */
void mthca_irq_halt(struct mthca_dev *dev)
{
	mthca_cmd_set_by_event(dev, false);
	for (int i = 0; i < dev->events.num_eqs; i++)
		mthca_irq_free(&dev->events.eq[i]);
	for (int i = 0; i < dev->events.num_eqs; i++)
		mthca_eq_halt(&dev->events.eq[i]);
}

int mthca_irq_restart(struct mthca_dev *dev)
{
	int err = 0;

	for (int i = 0; !err && i < dev->events.num_eqs; i++)
		err = mthca_eq_install(&dev->events.eq[i]);
	if (!err)
		err = mthca_connect_eqs(dev);

	/* A new device can fall back to INTx, which a reset in place cannot. */
	if (err == -ETIMEDOUT)
		return mthca_require_new_device(dev, "its interrupts no longer arrive");
	return err;
}

static int mthca_start_intx(struct mthca_dev *dev)
{
	int irq, err;

	dev->events.msix = false;
	dev->events.num_irqs = 1;
	dev->events.next_error_check = jiffies;
	if (!dev->fw.has_intx || dev->fw.intx_pin >= MTHCA_INTX_PINS ||
	    pci_alloc_irq_vectors(dev->pdev, 1, 1, PCI_IRQ_INTX) < 0) {
		mthca_err(dev, "The card has no interrupt line, aborting.\n");
		dev->start_failure = MTHCA_CAUSE_NO_INTERRUPT;
		return -ENODEV;
	}

	irq = pci_irq_vector(dev->pdev, 0);
	err = mthca_start_base_eqs(dev);
	if (err != -ETIMEDOUT)
		return err;

	mthca_err(dev, "NOP command failed to generate interrupt (IRQ %d), aborting.\n", irq);
	mthca_err(dev, "BIOS or ACPI interrupt routing problem?\n");
	dev->start_failure = MTHCA_CAUSE_NO_INTERRUPT;
	return -EBUSY;
}

/* MSI-X vectors to ask for. */
static unsigned int mthca_vectors_wanted(const struct mthca_dev *dev)
{
	unsigned int vectors = min_not_zero(mthca_params.num_comp_vectors, num_online_cpus());
	unsigned int eqs = dev->limits.eq.max - dev->limits.eq.reserved;

	if (test_bit(MTHCA_EXTRA_VECTORS, &dev->card->fatal_extras))
		return MTHCA_BASE_EQS;
	/* A Tavor keeps a number for its spare EQ. */
	if (!dev->memfree && eqs > MTHCA_BASE_EQS)
		eqs--;
	return min(MTHCA_BASE_EQS + vectors - 1, eqs);
}

/**
 * mthca_irq_start() - create the first three EQs, and make commands use events
 * @dev: the device
 *
 * MSI-X is used if a test proves that it works, and otherwise INTx.
 *
 * Return: 0 or a negative errno.
 */
int mthca_irq_start(struct mthca_dev *dev)
{
	int vectors = 0, irq, err;

	dev->events.ops = &mthca_event_ops;
	if (mthca_params.msi_x)
		vectors = pci_alloc_irq_vectors(dev->pdev, MTHCA_BASE_EQS,
						mthca_vectors_wanted(dev), PCI_IRQ_MSIX);
	dev->events.msix = vectors > 0;
	if (!dev->events.msix)
		return mthca_start_intx(dev);

	irq = pci_irq_vector(dev->pdev, MTHCA_EQ_COMMAND);
	dev->events.num_irqs = vectors;
	err = mthca_start_base_eqs(dev);
	/* INTx needs new EQs, which cannot be created if the card would not release these. */
	if (err != -ETIMEDOUT || dev->teardown_refused)
		return err;

	mthca_warn(dev, "NOP command failed to generate interrupt (IRQ %d).\n", irq);
	mthca_warn(dev, "Trying again with MSI-X disabled.\n");
	return mthca_start_intx(dev);
}
