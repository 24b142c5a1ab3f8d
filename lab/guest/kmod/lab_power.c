// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The lab's platform driver for sleep: the cards lose power, virtio does not.
 *
 * The power domain is that of the host bridge, which suspends after every PCI
 * device and resumes before any. So the cut needs nothing of a card's driver.
 */

#include <linux/io.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/pm_domain.h>
#include <linux/suspend.h>

#define LAB_VENDOR 0x1234
#define LAB_DEVICE 0x1bca
#define LAB_CUT_POWER 0x2004

static void __iomem *registers;

/* In plain suspend-to-idle, the PCI core does not restore what it left in D0. */
static int announce_power_cut(struct device *bridge)
{
	pm_suspend_clear_flags();
	pm_set_suspend_via_firmware();
	return 0;
}

static int cut_power(struct device *bridge)
{
	writel(1, registers + LAB_CUT_POWER);
	pm_set_resume_via_firmware();
	/* Nothing else would: QEMU's clock wakes the machine only from S3. */
	pm_system_wakeup();
	return 0;
}

static struct dev_pm_domain slots = {
	.ops.prepare = announce_power_cut,
	.ops.suspend_noirq = cut_power,
};

/* A resume would reset them: 9p never recovers, and the channel loses data. */
static void __init keep_virtio_awake(void)
{
	struct pci_dev *pdev = NULL;

	while ((pdev = pci_get_device(PCI_VENDOR_ID_REDHAT_QUMRANET, PCI_ANY_ID, pdev)))
		dev_pm_syscore_device(&pdev->dev, true);
}

static int __init lab_power_init(void)
{
	struct pci_dev *lab = pci_get_device(LAB_VENDOR, LAB_DEVICE, NULL);

	if (!lab)
		return -ENODEV;
	/* A machine without firmware leaves it off, and hcactl needs it too. */
	if (!pci_enable_device_mem(lab))
		registers = pci_iomap(lab, 0, 0);
	if (registers) {
		dev_pm_domain_set(lab->bus->bridge, &slots);
		keep_virtio_awake();
	}
	pci_dev_put(lab);
	return registers ? 0 : -ENOMEM;
}
module_init(lab_power_init);

MODULE_DESCRIPTION("Cuts the power of the lab's cards during a suspend");
MODULE_LICENSE("GPL");
