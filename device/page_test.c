// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: The test of large pages
 *
 * A card that misread an MPT's page size would accept it, and then move data to
 * the wrong place. So no size is used until a message has gone out of and into an
 * MPT with such pages.
 *
 * The MPT has two pages, and the message straddles them::
 *
 *   MPT      |   page 0     ####|####     page 1   |
 *   memory   |   block 0    ####|  ...  |####     block 1   |
 *
 * Its MTT run is as long as 4 KiB pages would make it, and every entry points into the
 * blocks. A card that uses the wrong page size therefore reaches only the test's own
 * memory.
 */

#include <linux/dma-mapping.h>

#include "base/base.h"
#include "device/trial.h"

#define MTHCA_LARGEST_PAGE	SZ_2M

struct mthca_page_trial {
	struct mthca_dev *dev;
	struct mthca_trial *common;
	struct mthca_block block[2];
	size_t block_size;
	unsigned long next_mtt;
	bool quarantined;
};

static void mthca_free_blocks(struct mthca_page_trial *trial)
{
	for (int i = 0; i < ARRAY_SIZE(trial->block) && trial->block[i].cpu; i++)
		mthca_block_free(trial->dev, trial->block[i], trial->block_size,
				 trial->quarantined);
	memset(trial->block, 0, sizeof(trial->block));
}

static bool mthca_alloc_block(struct mthca_page_trial *trial, struct mthca_block *block)
{
	block->cpu = dma_alloc_coherent(&trial->dev->pdev->dev, trial->block_size, &block->dma,
					GFP_KERNEL | __GFP_NOWARN | __GFP_NORETRY);
	return block->cpu && IS_ALIGNED(block->dma, trial->block_size);
}

/* As large as memory allows. */
static int mthca_alloc_blocks(struct mthca_page_trial *trial)
{
	for (size_t size = MTHCA_LARGEST_PAGE; size > PAGE_SIZE; size /= 2) {
		trial->block_size = size;
		if (mthca_alloc_block(trial, &trial->block[0]) &&
		    mthca_alloc_block(trial, &trial->block[1]))
			return 0;
		mthca_free_blocks(trial);
	}
	return -ENOMEM;
}

static void mthca_trial_pages(void *cursor, __be64 *entries, size_t count)
{
	struct mthca_page_trial *trial = cursor;

	while (count--)
		*entries++ = mthca_mtt_entry(trial->block[trial->next_mtt++ == 1].dma);
}

static int mthca_try_page_size(struct mthca_page_trial *trial, size_t size)
{
	struct mthca_mpt mpt = {
		.length = 2 * size,
		.pages = 2 * size / MTHCA_PAGE_SIZE,
		.page_shift = ilog2(size),
		.pdn = trial->common->loop->pd.pdn,
		.access = MTHCA_MPT_LOCAL_WRITE,
	};
	size_t start = size - MTHCA_HALF_MESSAGE;
	int err;

	trial->next_mtt = 0;
	err = mthca_trial_create_mpt(trial->common, &mpt, mthca_trial_pages, trial);
	if (err)
		return err;

	err = mthca_trial_transfer(trial->common, mpt.lkey, start, trial->block[0].cpu + start,
				   trial->block[1].cpu);
	mthca_mpt_destroy(trial->dev, &mpt);
	trial->quarantined |= mpt.quarantined;
	return err;
}

/* Returns an error only if the test could not be done. */
static int mthca_try_page_sizes(struct mthca_page_trial *trial)
{
	struct mthca_dev *dev = trial->dev;
	int err;

	for (size_t size = 2 * PAGE_SIZE; size <= trial->block_size; size *= 2) {
		err = mthca_try_page_size(trial, size);
		if (err == -ENOMEM)
			return err;
		if (err) {
			/* The test must not kill the card again after each reset. */
			if (mthca_died_since(dev, trial->common->start))
				set_bit(MTHCA_EXTRA_LARGE_PAGES, &dev->card->fatal_extras);
			mthca_warn(dev, "Pages of %zu KiB failed the loopback test; going on without large pages.\n",
				   size / SZ_1K);
			return 0;
		}
	}

	WRITE_ONCE(dev->self_tests.page_sizes, GENMASK(ilog2(trial->block_size), PAGE_SHIFT));
	mthca_info(dev, "Pages of up to %zu KiB passed the loopback test.\n",
		   trial->block_size / SZ_1K);
	return 0;
}

int mthca_test_large_pages(struct mthca_trial *common)
{
	struct mthca_page_trial trial = { .dev = common->dev, .common = common };
	int err = mthca_alloc_blocks(&trial);

	if (err)
		return err;

	err = mthca_try_page_sizes(&trial);
	common->loop->pd.quarantined |= trial.quarantined;
	mthca_free_blocks(&trial);
	return err;
}
