// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Starting and stopping the adapter: from a chip reset to a registered RDMA device, and
 * back. A reset in place runs the restart function of each stage.
 */

#include <linux/sched/mm.h>

#include "base/base.h"
#include "device/device.h"
#include "fastreg/fastreg.h"
#include "firmware/cmd.h"
#include "firmware/firmware.h"
#include "memory/memory.h"
#include "port/port.h"
#include "stats/stats.h"
#include "verbs/verbs.h"

static int mthca_tavor_firmware_start(struct mthca_dev *dev)
{
	int err = mthca_fw_enable_system(dev);

	if (err)
		return err;

	err = mthca_fw_query(dev);
	if (err)
		mthca_fw_stop_or_reset(dev, MTHCA_OP_SYS_DIS);
	return err;
}

static int mthca_firmware_start(struct mthca_dev *dev)
{
	int err;

	if (!dev->memfree)
		return mthca_tavor_firmware_start(dev);

	err = mthca_fw_query(dev);
	if (err)
		return err;
	return mthca_is_restorer(dev) ? mthca_icm_rerun_firmware(dev) : mthca_icm_run_firmware(dev);
}

static void mthca_firmware_stop(struct mthca_dev *dev)
{
	if (dev->memfree)
		mthca_icm_stop_firmware(dev);
	else
		mthca_fw_stop_or_reset(dev, MTHCA_OP_SYS_DIS);
}

static int mthca_lay_out_tables(struct mthca_dev *dev)
{
	struct mthca_profile *profile = &dev->profile;
	struct mthca_params params = mthca_params;
	struct mthca_bad_param bad_param;
	u64 available;
	int err;

	err = mthca_fw_query_limits(dev);
	if (err)
		return err;

	if (mthca_profile_shrink(&params, &dev->limits))
		mthca_info(dev, "The card's limits allow num_qp=%d num_cq=%d num_mcg=%d num_mpt=%d.\n",
			   params.num_qp, params.num_cq, params.num_mcg, params.num_mpt);
	if (!mthca_profile_fits(&params, &dev->limits, &bad_param)) {
		mthca_err(dev, "Module parameter %s is %d, but this card takes %u to %u.\n",
			  bad_param.name, bad_param.value, bad_param.min, bad_param.max);
		return -EINVAL;
	}

	if (dev->memfree && params.num_mtt_auto)
		params.num_mtt = mthca_profile_num_mtt(&params, &dev->limits, totalram_pages());

	mthca_profile_lay_out(&params, &dev->limits, dev->memfree, dev->fw.ddr_start, profile);
	available = dev->memfree ? dev->limits.icm_size : dev->fw.ddr_limit - dev->fw.ddr_start;
	if (profile->size > available) {
		mthca_err(dev, "Profile requires 0x%llx bytes; won't fit in 0x%llx bytes of context memory.\n",
			  profile->size, available);
		mthca_err(dev, "Module parameter %s asks for the most.\n",
			  mthca_profile_largest_param(profile));
		return -ENOMEM;
	}

	/* The optimisation takes bit 23 of a key, which must not be part of the index. */
	profile->sinai_keys = dev->card->chip->sinai_keys && params.num_mpt <= SZ_8M;
	mthca_tables_init(dev);
	mthca_params_show_num_mtt(params.num_mtt);
	mthca_dbg(dev, "the context tables take %llu of %llu KiB\n", profile->size >> 10,
		  available >> 10);
	return 0;
}

/* The error buffer is known to be clean on a healthy card only while the HCA is open. */
static int mthca_open_hca(struct mthca_dev *dev)
{
	int err = mthca_fw_init_hca(dev);

	WRITE_ONCE(dev->catas.buffer_valid, !err);
	return err;
}

static void mthca_close_hca(struct mthca_dev *dev)
{
	WRITE_ONCE(dev->catas.buffer_valid, false);
	mthca_fw_stop_or_reset(dev, MTHCA_OP_CLOSE_HCA);
}

/*
 * A start function that fails undoes its own work. A restart function runs after
 * mthca_hca_halt() and a chip reset. It programs the card again from what start allocated, and
 * frees none of that, even if it fails.
 */
static const struct mthca_stage {
	const char *name;
	int (*start)(struct mthca_dev *dev);
	void (*stop)(struct mthca_dev *dev);
	int (*restart)(struct mthca_dev *dev);
} mthca_stages[] = {
	{ "the command interface", mthca_cmd_start, mthca_cmd_stop },
	{ "the firmware", mthca_firmware_start, mthca_firmware_stop, mthca_firmware_start },
	{ "the table layout", mthca_lay_out_tables, mthca_tables_destroy, mthca_fw_query_limits },
	{ "context memory", mthca_icm_start, mthca_icm_stop, mthca_icm_restart },
	{ "the adapter", mthca_open_hca, mthca_close_hca, mthca_open_hca },
	{ "the adapter's identity", mthca_fw_query_adapter, NULL, mthca_fw_query_adapter },
	{ "doorbells", mthca_uars_start, mthca_uars_stop },
	{ "protection domains", mthca_pds_start, mthca_pds_stop },
	{ "memory regions", mthca_mpts_start, mthca_mpts_stop },
	{ "event queues", mthca_irq_start, mthca_irq_stop, mthca_irq_restart },
	{ "error polling", mthca_catas_start, mthca_catas_stop, mthca_catas_start },
	{ "the special QPs", mthca_qps_start, mthca_qps_stop, mthca_qps_start },
	{ "address vectors", mthca_avs_start, mthca_avs_stop, mthca_avs_restore },
	{ "multicast", mthca_mcast_start, mthca_mcast_stop },
	{ "the ports", mthca_ports_start, mthca_ports_stop, mthca_ports_restart },
	{ "fast registration", mthca_fastreg_start, mthca_fastreg_stop },
	{ "the verbs", mthca_provider_init },
	{ "completion vectors", mthca_vectors_start },
	{ "diagnostic counters", mthca_diag_start, mthca_diag_stop, mthca_diag_restart },
	{ "the self-tests", mthca_self_tests_start, mthca_self_tests_stop },
	{ "the witness", mthca_witness_start, mthca_witness_stop },
	{ "lost connections", mthca_peers_start, mthca_peers_stop },
	{ "the link log", mthca_link_start, mthca_link_stop },
	{ "port counters", mthca_pma_start, mthca_pma_stop, mthca_pma_restart },
	{ "the device's name", mthca_order_wait },
	{ "the epoch page", mthca_epoch_page_start, mthca_epoch_page_stop },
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

/**
 * mthca_hca_stop() - undo mthca_hca_reset_and_start(), whether the card is alive or dead
 * @card: the card
 *
 * The caller holds the card's mutex.
 */
void mthca_hca_stop(struct mthca_card *card)
{
	struct mthca_dev *dev = card->dev;

	lockdep_assert_held(&card->mutex);
	if (!dev)
		return;

	/* Release waiting verbs and flush requests first, or unregistering would wait for them. */
	flush_work(&dev->catas.report_work);
	mthca_give_up_in_place(dev, NULL);

	while (dev->stages_done--) {
		if (mthca_stages[dev->stages_done].stop)
			mthca_stages[dev->stages_done].stop(dev);
		mthca_quarantine_end_by_reset(dev);
	}

	mthca_catas_cleanup(dev);
	pci_clear_master(card->pdev);
	card->needs_reset |= mthca_is_dead(dev);
	card->dev = NULL;
	ib_dealloc_device(&dev->ibdev);
}

static int mthca_hca_try_start(struct mthca_card *card)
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
	mthca_online_init(dev);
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
		flush_work(&dev->catas.report_work);
		mthca_note_start_failure(dev);
		mthca_quarantine_end_by_reset(dev);
		mthca_hca_stop(card);
		return err;
	}

	/*
	 * Allow resets in place only if the card survived registration. Otherwise a consumer
	 * may have failed to add the device, and only a new registration makes it try again.
	 */
	scoped_guard(spinlock_irq, &card->fatal.lock)
		if (!mthca_is_dead(dev))
			WRITE_ONCE(dev->online.plan, MTHCA_PLAN_IN_PLACE);
	return 0;
}

/**
 * mthca_hca_reset_and_start() - take the card from a chip reset to a registered device
 * @card: the card
 *
 * The caller holds the card's mutex.
 *
 * Return: 0, or a negative errno with nothing left behind.
 */
int mthca_hca_reset_and_start(struct mthca_card *card)
{
	unsigned long fatal_extras = card->fatal_extras;
	int err = mthca_hca_try_start(card);

	/* If the self-test of an optional feature killed the card, start again without it. */
	if (err && card->fatal_extras != fatal_extras)
		err = mthca_hca_try_start(card);
	return err;
}

static int mthca_reset_and_restart(struct mthca_dev *dev)
{
	int err;

	dev->catas.cause = MTHCA_CAUSE_NONE;
	dev->start_failure = MTHCA_CAUSE_NONE;
	err = mthca_reset_and_enable(dev);
	if (err)
		return err;

	mthca_advance_state(dev, MTHCA_DEV_RESTORING);
	for (const struct mthca_stage *stage = mthca_stages;
	     stage < mthca_stages + ARRAY_SIZE(mthca_stages); stage++) {
		err = stage->restart ? stage->restart(dev) : 0;
		if (err && err != -ESTALE)
			mthca_err(dev, "Cannot set up %s (%d).\n", stage->name, err);
		if (err)
			return err;
	}
	return 0;
}

/* Sets @refused if trying again could not help. */
static int mthca_try_in_place(struct mthca_dev *dev, bool *refused)
{
	int err = mthca_reset_and_restart(dev);

	dev->died_in_restore = false;
	if (err) {
		*refused = err == -ESTALE;
		return err;
	}

	/* The card died while the device was changing its network namespace. */
	if (dev->agents_error) {
		*refused = true;
		return mthca_require_new_device(dev, "the MAD layer has lost its ports");
	}

	err = mthca_restore_objects(dev);
	dev->died_in_restore = err && mthca_is_dead(dev);
	*refused = err && !dev->died_in_restore;
	if (*refused)
		dev->online.fallback_reason = "an object could not be restored";
	return err;
}

/**
 * mthca_hca_reset_in_place() - reset a halted card, and bring it back with all its objects
 * @dev: the device, which stays registered
 *
 * The caller holds the card's mutex.
 *
 * Return: 0, or a negative errno with the card halted again. If it is then no use trying
 * again, the plan is a new device.
 */
int mthca_hca_reset_in_place(struct mthca_dev *dev)
{
	/* Writeback may depend on this card, so use the reserves and do not enter reclaim. */
	unsigned int reclaim_flags = memalloc_noreclaim_save();
	bool refused = false;
	int err;

	WRITE_ONCE(dev->online.restorer, current);
	err = mthca_try_in_place(dev, &refused);
	WRITE_ONCE(dev->online.restorer, NULL);
	memalloc_noreclaim_restore(reclaim_flags);
	if (!err)
		return 0;

	flush_work(&dev->catas.report_work);
	if (!refused)
		mthca_note_start_failure(dev);
	mthca_hca_halt(dev);
	if (refused)
		mthca_give_up_in_place(dev, NULL);
	return err;
}
