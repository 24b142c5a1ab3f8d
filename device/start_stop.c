// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Starting and stopping the adapter: from a chip reset to a registered RDMA
 * device, and back. Probe, removal, recovery, suspend and reload all come here.
 */

#include "mthca_verbs.h"

static int mthca_tavor_firmware_start(struct mthca_dev *dev)
{
	int err = mthca_fw_enable_system(dev);

	if (err)
		return err;

	err = mthca_fw_query(dev) ?: mthca_fw_query_ddr(dev);
	if (err)
		mthca_fw_undo(dev, MTHCA_OP_SYS_DIS);
	return err;
}

static int mthca_firmware_start(struct mthca_dev *dev)
{
	int err;

	if (dev->memfree)
		err = mthca_fw_query(dev) ?: mthca_icm_run_firmware(dev);
	else
		err = mthca_tavor_firmware_start(dev);

	/* Only running firmware is known to keep the buffer clean. */
	WRITE_ONCE(dev->error_buffer_valid, !err);
	return err;
}

static void mthca_firmware_stop(struct mthca_dev *dev)
{
	WRITE_ONCE(dev->error_buffer_valid, false);
	if (dev->memfree)
		mthca_icm_stop_firmware(dev);
	else
		mthca_fw_undo(dev, MTHCA_OP_SYS_DIS);
}

static int mthca_plan(struct mthca_dev *dev)
{
	struct mthca_profile *profile = &dev->profile;
	struct mthca_params params = mthca_params;
	struct mthca_misfit misfit;
	u64 room;
	int err;

	err = mthca_fw_query_limits(dev);
	if (err)
		return err;

	if (!mthca_profile_fits(&mthca_params, &dev->limits, &misfit)) {
		mthca_err(dev, "Module parameter %s is %d, but this card takes %u to %u.\n",
			  misfit.name, misfit.value, misfit.min, misfit.max);
		return -EINVAL;
	}

	if (dev->memfree && params.choose_num_mtt)
		params.num_mtt = mthca_profile_num_mtt(&params, &dev->limits, totalram_pages());

	mthca_profile_lay_out(&params, &dev->limits, dev->memfree, dev->fw.ddr_start, profile);
	room = dev->memfree ? dev->limits.icm_size : dev->fw.ddr_limit - dev->fw.ddr_start;
	if (profile->size > room) {
		mthca_err(dev, "Profile requires 0x%llx bytes; won't fit in 0x%llx bytes of context memory.\n",
			  profile->size, room);
		mthca_err(dev, "Module parameter %s asks for the most.\n",
			  mthca_profile_largest(profile));
		return -ENOMEM;
	}

	/* The optimisation takes bit 23 of a key, which must not be part of the index. */
	profile->sinai_keys = dev->card->chip->sinai_keys && mthca_params.num_mpt <= SZ_8M;
	mthca_tables_init(dev);
	mthca_params_show_num_mtt(params.num_mtt);
	mthca_dbg(dev, "the context tables take %llu of %llu KiB\n", profile->size >> 10,
		  room >> 10);
	return 0;
}

static void mthca_close_hca(struct mthca_dev *dev)
{
	mthca_fw_undo(dev, MTHCA_OP_CLOSE_HCA);
}

/* A stage that fails leaves nothing of its own behind. */
static const struct mthca_stage {
	const char *name;
	int (*start)(struct mthca_dev *dev);
	void (*stop)(struct mthca_dev *dev);
} mthca_stages[] = {
	{ "the command interface", mthca_cmd_start, mthca_cmd_stop },
	{ "the firmware", mthca_firmware_start, mthca_firmware_stop },
	{ "the table layout", mthca_plan },
	{ "context memory", mthca_icm_start, mthca_icm_stop },
	{ "the adapter", mthca_fw_init_hca, mthca_close_hca },
	{ "the adapter's identity", mthca_fw_query_adapter },
	{ "doorbells", mthca_uars_start, mthca_uars_stop },
	{ "protection domains", mthca_pds_start, mthca_pds_stop },
	{ "memory regions", mthca_regions_start, mthca_regions_stop },
	{ "event queues", mthca_irq_start, mthca_irq_stop },
	{ "error polling", mthca_catas_start, mthca_catas_stop },
	{ "the special QPs", mthca_qps_start, mthca_qps_stop },
	{ "address vectors", mthca_avs_start, mthca_avs_stop },
	{ "multicast", mthca_mcast_start, mthca_mcast_stop },
	{ "the ports", mthca_ports_start, mthca_ports_stop },
	{ "the link log", mthca_link_start, mthca_link_stop },
	{ "port counters", mthca_pma_start, mthca_pma_stop },
	{ "diagnostic counters", mthca_diag_start, mthca_diag_stop },
	{ "the device's name", mthca_order_wait },
	{ "the RDMA device", mthca_provider_start, mthca_provider_stop },
};

static void mthca_tune_pci(struct pci_dev *pdev)
{
	int err = 0;

	if (pci_is_pcie(pdev))
		err = pcie_set_readrq(pdev, SZ_4K);
	else if (pci_find_capability(pdev, PCI_CAP_ID_PCIX))
		err = pcix_set_mmrbc(pdev, pcix_get_max_mmrbc(pdev));
	if (err)
		dev_warn(&pdev->dev, "Cannot raise the read size (%d); going on without.\n", err);
}

static int mthca_reset_and_enable(struct mthca_dev *dev)
{
	/* An earlier kernel may have left the card running: no DMA before this. */
	int err = mthca_reset(dev->card);

	if (err) {
		mthca_err(dev, "Failed to reset HCA, aborting.\n");
		dev->start_failure = MTHCA_CAUSE_RESET_FAILED;
		return err;
	}

	if (mthca_params.tune_pci)
		mthca_tune_pci(dev->pdev);
	pci_set_master(dev->pdev);
	return 0;
}

void mthca_hca_stop(struct mthca_card *card)
{
	struct mthca_dev *dev = card->dev;

	lockdep_assert_held(&card->mutex);
	if (!dev)
		return;

	while (dev->stages_done--)
		if (mthca_stages[dev->stages_done].stop)
			mthca_stages[dev->stages_done].stop(dev);

	mthca_catas_cleanup(dev);
	pci_clear_master(card->pdev);
	card->needs_reset |= dev->dead;
	card->dev = NULL;
	ib_dealloc_device(&dev->ibdev);
}

int mthca_hca_start(struct mthca_card *card)
{
	struct mthca_dev *dev = ib_alloc_device(mthca_dev, ibdev);
	int err;

	lockdep_assert_held(&card->mutex);
	if (!dev)
		return -ENOMEM;

	dev->card = card;
	dev->pdev = card->pdev;
	dev->regs = card->regs;
	dev->memfree = card->chip->memfree;
	mthca_catas_init(dev);
	card->dev = dev;

	err = mthca_reset_and_enable(dev);
	while (!err && dev->stages_done < ARRAY_SIZE(mthca_stages)) {
		const struct mthca_stage *stage = &mthca_stages[dev->stages_done];

		err = stage->start(dev);
		if (err)
			mthca_err(dev, "Cannot set up %s (%d).\n", stage->name, err);
		else
			dev->stages_done++;
	}

	if (err) {
		flush_work(&dev->report_work);
		mthca_note_start_failure(dev);
		mthca_hca_stop(card);
	}
	return err;
}
