// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: The test of remapping
 *
 * An MPT entry goes through what fast registration does to it. It is installed and used, and
 * then revoked. It gets a new key, a new unaligned start and its two pages in the other order,
 * and is used again. Revoked once more, it must refuse that key.
 */

#include "base/base.h"
#include "device/trial.h"
#include "fastreg/fastreg.h"
#include "stats/stats.h"

/* One death may be chance. But the test must not kill the card again after each reset. */
#define MTHCA_REMAP_TEST_DEATHS	2

#define MTHCA_MESSAGE_OFFSET	(MTHCA_PAGE_SIZE - MTHCA_HALF_MESSAGE)

static void mthca_remapping_failed(struct mthca_dev *dev, const char *flaw)
{
	WRITE_ONCE(dev->fastreg.broken, true);
	mthca_err(dev, "Remapping failed its test: %s. Storage clients cannot register memory; fast_registration=N restores SRP, at the price of a key to all memory.\n",
		  flaw);
}

bool mthca_remapping_needs_test(struct mthca_dev *dev)
{
	if (!mthca_has_fastreg(dev))
		return false;
	if (!mthca_can_remap(dev)) {
		mthca_info(dev, "Remapping needs no test: the DDR is out of reach, so each storage I/O takes three commands.\n");
		return false;
	}
	if (dev->card->remap_test_deaths < MTHCA_REMAP_TEST_DEATHS)
		return true;

	mthca_remapping_failed(dev, "the card dies during it");
	return false;
}

static void mthca_list_pages(struct mthca_trial *trial, const size_t offset[2], __be64 page[2])
{
	for (int i = 0; i < 2; i++)
		page[i] = mthca_mtt_entry(mthca_ring_dma_at(&trial->buffer, offset[i]));
}

static int mthca_check_mapping(struct mthca_trial *trial, const struct mthca_mpt *mpt,
			       const size_t offset[2])
{
	return mthca_trial_transfer(trial, mpt->lkey, mpt->start,
				    mthca_ring_at(&trial->buffer, offset[0] + MTHCA_MESSAGE_OFFSET),
				    mthca_ring_at(&trial->buffer, offset[1]));
}

static bool mthca_revoke_and_sync(struct mthca_dev *dev, const struct mthca_mpt *mpt)
{
	xa_lock_irq(&dev->fastreg.regions);
	if (mthca_is_installed(dev, &mpt->installed))
		mthca_revoke_entry(dev, mpt);
	xa_unlock_irq(&dev->fastreg.regions);
	return mthca_sync_tpt(dev);
}

/* Returns the card's flaw, or NULL with @err set if the test could not be finished. */
static const char *mthca_find_flaw(struct mthca_trial *trial, struct mthca_mpt *mpt, int *err)
{
	const size_t offset[] = { 2 * MTHCA_PAGE_SIZE, MTHCA_PAGE_SIZE };
	struct mthca_dev *dev = trial->dev;
	__be64 page[2];
	bool paused;

	if (!mthca_revoke_and_sync(dev, mpt))
		return "the firmware refuses SYNC_TPT";

	mthca_list_pages(trial, offset, page);
	mpt->lkey = mthca_next_key(dev, mpt->lkey);
	mpt->start += SZ_4G;
	xa_lock_irq(&dev->fastreg.regions);
	if (mthca_is_installed(dev, &mpt->installed)) {
		mthca_remap_pages(dev, mpt, page);
		mthca_remap_entry(dev, mpt);
	}
	xa_unlock_irq(&dev->fastreg.regions);

	*err = mthca_check_mapping(trial, mpt, offset);
	if (!mthca_revoke_and_sync(dev, mpt))
		return "the firmware refuses SYNC_TPT";
	if (*err == -EACCES)
		return "a new key is refused";
	if (*err == -EILSEQ)
		return "a new key reaches the wrong bytes";
	if (*err)
		return NULL;

	paused = mthca_diag_pause(dev);
	*err = mthca_trial_read(trial, mpt->lkey, mpt->start);
	if (paused)
		mthca_diag_resume(dev);
	if (!*err)
		return "a revoked key still works after SYNC_TPT";
	if (*err == -EACCES)
		*err = 0;
	return NULL;
}

int mthca_test_remapping(struct mthca_trial *trial)
{
	const size_t offset[] = { MTHCA_PAGE_SIZE, 2 * MTHCA_PAGE_SIZE };
	struct mthca_mpt mpt = {
		.start = MTHCA_MESSAGE_OFFSET,
		.length = MTHCA_MESSAGE,
		.pages = ARRAY_SIZE(offset),
		.page_shift = MTHCA_PAGE_SHIFT,
		.pdn = trial->loop->pd.pdn,
		.access = MTHCA_MPT_LOCAL_WRITE,
	};
	struct mthca_dev *dev = trial->dev;
	const char *flaw = NULL;
	const __be64 *cursor;
	__be64 page[2];
	int err;

	mthca_list_pages(trial, offset, page);
	cursor = page;
	err = mthca_trial_create_mpt(trial, &mpt, mthca_copy_pages, &cursor);
	if (err)
		return err;

	/* This also puts the entry in the card's cache. */
	err = mthca_check_mapping(trial, &mpt, offset);
	if (!err) {
		flaw = mthca_find_flaw(trial, &mpt, &err);
		/* A revoked entry takes no HW2SW_MPT. A flawed card may still reach the buffer. */
		mpt.installed = MTHCA_STAMP_NONE;
		mpt.quarantined = flaw;
		if (mthca_died_since(dev, trial->start)) {
			dev->card->remap_test_deaths++;
			mpt.quarantined = false;
			flaw = NULL;
			err = -EIO;
		}
	}
	mthca_mpt_destroy(dev, &mpt);
	trial->buffer.mpt.quarantined = mpt.quarantined;

	if (flaw) {
		mthca_remapping_failed(dev, flaw);
		return 0;
	}
	if (!err)
		mthca_info(dev, "Remapping passed its test. The firmware %s memory management extensions.\n",
			   dev->limits.memory_extensions ? "claims its own" : "claims no");
	return err;
}
