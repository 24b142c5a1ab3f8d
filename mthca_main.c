// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The PCI driver for Mellanox InfiniHost adapters. */

#include <linux/module.h>

#include "base/base.h"
#include "device/device.h"
#include "firmware/firmware.h"
#include "port/port.h"

/* The PCI Express default. Some BIOSes set 128, which costs up to half of the bandwidth. */
#define MTHCA_DEFAULT_READRQ	512

enum mthca_chip_id {
	MTHCA_TAVOR,
	MTHCA_ARBEL_COMPAT,
	MTHCA_ARBEL,
	MTHCA_SINAI,
};

static const struct mthca_chip mthca_chips[] = {
	[MTHCA_TAVOR] = {
		.name = "MT23108",
		.current_fw = MTHCA_FW_VERSION(3, 5, 0),
		.default_rates = 0x3,
		.qpc_ext_size = 32,
		.has_bridge = true,
	},
	[MTHCA_ARBEL_COMPAT] = {
		.name = "MT25208 (MT23108 compat mode)",
		.current_fw = MTHCA_FW_VERSION(4, 8, 200),
		.default_rates = 0x3,
		.qpc_ext_size = 32,
	},
	[MTHCA_ARBEL] = {
		.name = "MT25208",
		.current_fw = MTHCA_FW_VERSION(5, 3, 0),
		.default_rates = 0x3,
		.qpc_ext_size = 32,
		.memfree = true,
	},
	[MTHCA_SINAI] = {
		.name = "MT25204",
		.current_fw = MTHCA_FW_VERSION(1, 2, 0),
		.default_rates = 0xf,
		.qpc_ext_size = 64,
		.memfree = true,
		.sinai_keys = true,
	},
};

static const struct pci_device_id mthca_pci_ids[] = {
	{ PCI_VDEVICE(MELLANOX, PCI_DEVICE_ID_MELLANOX_TAVOR), MTHCA_TAVOR },
	{ PCI_VDEVICE(TOPSPIN, PCI_DEVICE_ID_MELLANOX_TAVOR), MTHCA_TAVOR },
	{ PCI_VDEVICE(MELLANOX, PCI_DEVICE_ID_MELLANOX_ARBEL_COMPAT), MTHCA_ARBEL_COMPAT },
	{ PCI_VDEVICE(TOPSPIN, PCI_DEVICE_ID_MELLANOX_ARBEL_COMPAT), MTHCA_ARBEL_COMPAT },
	{ PCI_VDEVICE(MELLANOX, PCI_DEVICE_ID_MELLANOX_ARBEL), MTHCA_ARBEL },
	{ PCI_VDEVICE(TOPSPIN, PCI_DEVICE_ID_MELLANOX_ARBEL), MTHCA_ARBEL },
	{ PCI_VDEVICE(MELLANOX, PCI_DEVICE_ID_MELLANOX_SINAI), MTHCA_SINAI },
	{ PCI_VDEVICE(TOPSPIN, PCI_DEVICE_ID_MELLANOX_SINAI), MTHCA_SINAI },
	{ PCI_VDEVICE(MELLANOX, PCI_DEVICE_ID_MELLANOX_SINAI_OLD), MTHCA_SINAI },
	{ PCI_VDEVICE(TOPSPIN, PCI_DEVICE_ID_MELLANOX_SINAI_OLD), MTHCA_SINAI },
	{}
};
MODULE_DEVICE_TABLE(pci, mthca_pci_ids);

static u64 mthca_bar_size(struct pci_dev *pdev, int bar)
{
	return pci_resource_flags(pdev, bar) & IORESOURCE_MEM ? pci_resource_len(pdev, bar) : 0;
}

static int mthca_check_bars(struct pci_dev *pdev)
{
	u64 regs = mthca_bar_size(pdev, MTHCA_BAR_REGS);

	if (regs != MTHCA_REGS_SIZE) {
		dev_err(&pdev->dev, "BAR 0 has %llu bytes of memory; expected %u.\n", regs,
			MTHCA_REGS_SIZE);
		dev_err(&pdev->dev, "Missing DCS, aborting.\n");
		return -ENODEV;
	}
	if (!mthca_bar_size(pdev, MTHCA_BAR_UAR)) {
		dev_err(&pdev->dev, "BAR 2 has no memory; expected the doorbell pages.\n");
		dev_err(&pdev->dev, "Missing UAR, aborting.\n");
		return -ENODEV;
	}
	return 0;
}

/* Runs only at probe, so that a reset keeps a MaxReadReq that an operator sets later. */
static void mthca_check_pcie(struct pci_dev *pdev)
{
	u32 capabilities, lanes, used;
	u16 status;
	int size;

	if (!pci_is_pcie(pdev))
		return;

	size = pcie_get_readrq(pdev);
	if (size < MTHCA_DEFAULT_READRQ && !mthca_params.like_stock) {
		pcie_set_readrq(pdev, MTHCA_DEFAULT_READRQ);
		/* The platform may allow less, or no change. */
		if (pcie_get_readrq(pdev) > size)
			dev_info(&pdev->dev, "Raised MaxReadReq from %d to %d bytes.\n", size,
				 pcie_get_readrq(pdev));
	}

	pcie_capability_read_dword(pdev, PCI_EXP_LNKCAP, &capabilities);
	pcie_capability_read_word(pdev, PCI_EXP_LNKSTA, &status);
	lanes = FIELD_GET(PCI_EXP_LNKCAP_MLW, capabilities);
	used = FIELD_GET(PCI_EXP_LNKSTA_NLW, status);
	if (used && used < lanes)
		dev_warn(&pdev->dev, "The PCI Express link is only x%u, but the card is x%u.\n",
			 used, lanes);
}

static int mthca_pci_init(struct mthca_card *card)
{
	struct pci_dev *pdev = card->pdev;
	int err;

	err = pci_enable_device(pdev);
	if (err)
		return dev_err_probe(&pdev->dev, err, "Cannot enable the PCI device\n");
	pci_clear_master(pdev);

	err = pci_request_regions(pdev, MTHCA_NAME);
	if (err) {
		dev_err_probe(&pdev->dev, err, "Cannot reserve the BARs\n");
		goto disable;
	}

	dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64));
	dma_set_max_seg_size(&pdev->dev, SZ_1G);
	if (dma_max_mapping_size(&pdev->dev) < SIZE_MAX)
		dev_warn(&pdev->dev, "DMA may use bounce buffers (swiotlb), with which ib_srpt reads and writes wrong data.\n");
	mthca_check_pcie(pdev);

	card->regs = pci_iomap(pdev, MTHCA_BAR_REGS, 0);
	if (!card->regs) {
		err = -ENOMEM;
		goto release;
	}

	err = mthca_reset_init(card);
	if (err)
		goto unmap;
	return 0;

unmap:
	pci_iounmap(pdev, card->regs);
release:
	pci_release_regions(pdev);
disable:
	pci_disable_device(pdev);
	return err;
}

static void mthca_pci_cleanup(struct mthca_card *card)
{
	mthca_reset_cleanup(card);
	pci_iounmap(card->pdev, card->regs);
	pci_release_regions(card->pdev);
	pci_disable_device(card->pdev);
}

static int mthca_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct mthca_card *card;
	int err;

	pr_info_once(MTHCA_NAME ": This is the rewritten driver, version " MTHCA_VERSION "\n");
	pr_info(MTHCA_NAME ": Initializing %s\n", pci_name(pdev));

	err = mthca_check_bars(pdev);
	if (err)
		return err;

	card = mthca_card_alloc(pdev);
	if (!card)
		return -ENOMEM;
	card->pdev = pdev;
	/* The PCI core lets new_id give only the data of an entry above. */
	card->chip = &mthca_chips[id->driver_data];
	pci_set_drvdata(pdev, card);
	mthca_lost_peers_init(&card->lost_peers);

	err = mthca_recovery_init(card);
	if (err)
		goto free_card;

	err = mthca_pci_init(card);
	if (err)
		goto recovery_cleanup;

	err = mthca_devlink_register(card);
	if (err)
		goto pci_cleanup;

	mthca_order_join(card);
	err = mthca_card_probe(card);
	mthca_order_leave(card);
	if (err)
		goto remove_card;
	return 0;

remove_card:
	mthca_card_remove(card);
	mthca_devlink_unregister(card);
pci_cleanup:
	mthca_pci_cleanup(card);
recovery_cleanup:
	mthca_recovery_cleanup(card);
free_card:
	mthca_lost_peers_cleanup(&card->lost_peers);
	mthca_card_free(card);
	return err;
}

static void mthca_remove(struct pci_dev *pdev)
{
	struct mthca_card *card = pci_get_drvdata(pdev);

	mthca_card_remove(card);
	mthca_devlink_unregister(card);
	mthca_pci_cleanup(card);
	mthca_recovery_cleanup(card);
	mthca_lost_peers_cleanup(&card->lost_peers);
	mthca_card_free(card);
}

static void mthca_shutdown(struct pci_dev *pdev)
{
	mthca_card_shut_down(pci_get_drvdata(pdev));
}

static int mthca_suspend(struct device *device)
{
	mthca_card_pause(dev_get_drvdata(device), MTHCA_CAUSE_NONE);
	return 0;
}

static int mthca_resume(struct device *device)
{
	mthca_card_resume(dev_get_drvdata(device));
	mthca_card_wait_for_restart(dev_get_drvdata(device));
	return 0;
}

static DEFINE_SIMPLE_DEV_PM_OPS(mthca_pm_ops, mthca_suspend, mthca_resume);

static pci_ers_result_t mthca_error_detected(struct pci_dev *pdev, pci_channel_state_t state)
{
	struct mthca_card *card = pci_get_drvdata(pdev);

	/* The link still works, and the error may have been a neighbour's. */
	if (state == pci_channel_io_normal) {
		dev_warn(&pdev->dev, "Non-fatal PCI error; going on.\n");
		mthca_card_check_alive(card, MTHCA_CAUSE_PCI_ERROR);
		return PCI_ERS_RESULT_CAN_RECOVER;
	}

	if (state == pci_channel_io_frozen) {
		mthca_card_pause(card, MTHCA_CAUSE_PCI_ERROR);
		return PCI_ERS_RESULT_NEED_RESET;
	}

	mthca_card_down(card, MTHCA_CAUSE_PCI_ERROR);
	return PCI_ERS_RESULT_DISCONNECT;
}

/* The restart after mthca_error_resume() restores the configuration and resets the chip. */
static pci_ers_result_t mthca_slot_reset(struct pci_dev *pdev)
{
	if (pci_device_is_present(pdev))
		return PCI_ERS_RESULT_RECOVERED;

	mthca_card_down(pci_get_drvdata(pdev), MTHCA_CAUSE_NONE);
	return PCI_ERS_RESULT_DISCONNECT;
}

/* Waits for the restart, so that the PCI core does not clear the AER status during a reset. */
static void mthca_error_resume(struct pci_dev *pdev)
{
	mthca_card_resume(pci_get_drvdata(pdev));
	mthca_card_wait_for_restart(pci_get_drvdata(pdev));
}

static void mthca_reset_prepare(struct pci_dev *pdev)
{
	dev_info(&pdev->dev, "The PCI core is resetting the card.\n");
	mthca_card_pause(pci_get_drvdata(pdev), MTHCA_CAUSE_NONE);
}

static void mthca_reset_done(struct pci_dev *pdev)
{
	mthca_card_resume(pci_get_drvdata(pdev));
}

static const struct pci_error_handlers mthca_error_handlers = {
	.error_detected = mthca_error_detected,
	.slot_reset = mthca_slot_reset,
	.resume = mthca_error_resume,
	.reset_prepare = mthca_reset_prepare,
	.reset_done = mthca_reset_done,
};

static struct pci_driver mthca_pci_driver = {
	.name = MTHCA_NAME,
	.id_table = mthca_pci_ids,
	.probe = mthca_probe,
	.remove = mthca_remove,
	.shutdown = mthca_shutdown,
	.err_handler = &mthca_error_handlers,
	.driver.probe_type = PROBE_PREFER_ASYNCHRONOUS,
	.driver.pm = pm_sleep_ptr(&mthca_pm_ops),
};

static int __init mthca_module_init(void)
{
	int err;

	mthca_params_init();
	err = mthca_agents_register();
	if (err)
		return err;

	err = pci_register_driver(&mthca_pci_driver);
	if (err)
		mthca_agents_unregister();
	return err;
}
module_init(mthca_module_init);

static void __exit mthca_module_exit(void)
{
	pci_unregister_driver(&mthca_pci_driver);
	mthca_agents_unregister();
}
module_exit(mthca_module_exit);

MODULE_VERSION(MTHCA_VERSION);
