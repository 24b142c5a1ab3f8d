// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: The test of large pages
 *
 * A card that misread an MPT's page size would accept it, and then move data to
 * the wrong place. So no size is used until a message has gone out of and into an
 * MPT with such pages. Loopback needs a LID, so the test runs when a port
 * becomes active.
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
#include <linux/random.h>

#include "base/base.h"
#include "device/device.h"
#include "device/loopback.h"
#include "memory/memory.h"
#include "port/port.h"

#define MTHCA_LARGEST_PAGE	SZ_2M
#define MTHCA_HALF_MESSAGE	128
#define MTHCA_MESSAGE		(2 * MTHCA_HALF_MESSAGE)

struct mthca_page_trial {
	struct mthca_dev *dev;
	struct mthca_loopback *loop;
	struct mthca_ring plain;	/* the message's other end, in an ordinary page */
	struct mthca_block block[2];
	size_t block_size;
	unsigned long next_mtt;
	struct mthca_stamp start;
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

static struct ib_sge mthca_message_at(const struct mthca_mpt *mpt, u64 address)
{
	return (struct ib_sge){ .addr = address, .length = MTHCA_MESSAGE, .lkey = mpt->lkey };
}

/* Reads through the large pages, or writes through them. -EILSEQ if the bytes differ. */
static int mthca_trial_transfer(struct mthca_page_trial *trial, const struct mthca_mpt *mpt,
				bool write)
{
	size_t start = BIT(mpt->page_shift) - MTHCA_HALF_MESSAGE;
	struct ib_sge small = mthca_message_at(&trial->plain.mpt, 0);
	struct ib_sge large = mthca_message_at(mpt, start);
	u8 *first = trial->block[0].cpu + start, *second = trial->block[1].cpu;
	u8 *plain = mthca_ring_at(&trial->plain, 0);
	int err;

	get_random_bytes(plain, MTHCA_MESSAGE);
	get_random_bytes(first, MTHCA_HALF_MESSAGE);
	get_random_bytes(second, MTHCA_HALF_MESSAGE);

	err = mthca_loopback_send(trial->loop, write ? &small : &large, write ? &large : &small);
	if (err)
		return err;

	if (memcmp(plain, first, MTHCA_HALF_MESSAGE) ||
	    memcmp(plain + MTHCA_HALF_MESSAGE, second, MTHCA_HALF_MESSAGE))
		return -EILSEQ;
	return 0;
}

static int mthca_try_page_size(struct mthca_page_trial *trial, size_t size)
{
	struct mthca_mpt mpt = {
		.length = 2 * size,
		.pages = 2 * size / MTHCA_PAGE_SIZE,
		.page_shift = ilog2(size),
		.pdn = trial->loop->pd.pdn,
		.access = MTHCA_MPT_LOCAL_WRITE,
	};
	struct mthca_verb verb;
	int err;

	err = mthca_verb_begin(trial->dev, &verb, false);
	if (err)
		return err;
	trial->next_mtt = 0;
	err = mthca_mpt_create(trial->dev, &mpt, mthca_trial_pages, trial);
	mthca_verb_end(trial->dev, &verb);
	if (err)
		return err;

	/* Test reading first, so that a card that misplaces data never writes. */
	err = mthca_trial_transfer(trial, &mpt, false);
	if (!err)
		err = mthca_trial_transfer(trial, &mpt, true);

	mthca_mpt_destroy(trial->dev, &mpt);
	trial->quarantined |= mpt.quarantined;
	return err;
}

/* Returns an error only if the test could not be done. */
static int mthca_try_page_sizes(struct mthca_page_trial *trial)
{
	struct ib_sge from = mthca_message_at(&trial->plain.mpt, 0);
	struct ib_sge to = mthca_message_at(&trial->plain.mpt, MTHCA_MESSAGE);
	struct mthca_dev *dev = trial->dev;
	int err;

	/* Without this, a broken loopback would be blamed on the pages. */
	err = mthca_loopback_send(trial->loop, &from, &to);
	if (err)
		return err;

	for (size_t size = 2 * PAGE_SIZE; size <= trial->block_size; size *= 2) {
		err = mthca_try_page_size(trial, size);
		if (err == -ENOMEM)
			return err;
		if (err) {
			/* The test must not kill the card again after each reset. */
			if (mthca_died_since(dev, trial->start))
				set_bit(MTHCA_EXTRA_LARGE_PAGES, &dev->card->fatal_extras);
			mthca_warn(dev, "Pages of %zu KiB failed the loopback test; going on without large pages.\n",
				   size / SZ_1K);
			return 0;
		}
	}

	WRITE_ONCE(dev->page_test.sizes, GENMASK(ilog2(trial->block_size), PAGE_SHIFT));
	mthca_info(dev, "Pages of up to %zu KiB passed the loopback test.\n",
		   trial->block_size / SZ_1K);
	return 0;
}

static int mthca_test_on_port(struct mthca_dev *dev, u32 port, u16 lid)
{
	struct mthca_page_trial trial = { .dev = dev, .start = mthca_stamp_now(dev) };
	struct mthca_verb verb;
	int err;

	trial.loop = mthca_loopback_create(dev, 0);
	if (IS_ERR(trial.loop))
		return PTR_ERR(trial.loop);

	err = mthca_loopback_connect(trial.loop, port, lid);
	if (err)
		goto destroy_loop;
	err = mthca_alloc_blocks(&trial);
	if (err)
		goto destroy_loop;
	err = mthca_verb_begin(dev, &verb, false);
	if (err)
		goto free_blocks;
	err = mthca_ring_create(dev, &trial.plain, PAGE_SIZE, trial.loop->pd.pdn,
				MTHCA_MPT_LOCAL_WRITE);
	if (!err) {
		err = mthca_ring_install(dev, &trial.plain);
		if (err)
			mthca_ring_destroy(dev, &trial.plain);
	}
	mthca_verb_end(dev, &verb);
	if (err)
		goto free_blocks;

	err = mthca_try_page_sizes(&trial);

	mthca_ring_destroy(dev, &trial.plain);
	trial.loop->pd.quarantined = trial.quarantined || trial.plain.mpt.quarantined;
free_blocks:
	mthca_free_blocks(&trial);
destroy_loop:
	mthca_loopback_destroy(trial.loop);
	return err;
}

static void mthca_test_pages(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, page_test.work);
	struct mthca_page_test *test = &dev->page_test;

	if (test_bit(MTHCA_EXTRA_LARGE_PAGES, &dev->card->fatal_extras))
		return;

	for (u32 port = 1; port <= dev->limits.ports && !test->done; port++) {
		struct ib_port_attr attr;
		int err;

		if (mthca_query_port(&dev->ibdev, port, &attr) || attr.state != IB_PORT_ACTIVE)
			continue;

		err = mthca_test_on_port(dev, port, attr.lid);
		WRITE_ONCE(test->done, !err);
		if (err && !mthca_is_offline(dev))
			mthca_warn_ratelimited(dev, "Large pages are untested (%d); going on without.\n",
					       err);
	}
}

int mthca_page_test_start(struct mthca_dev *dev)
{
	INIT_WORK(&dev->page_test.work, mthca_test_pages);
	return 0;
}

void mthca_page_test_stop(struct mthca_dev *dev)
{
	cancel_work_sync(&dev->page_test.work);
}
