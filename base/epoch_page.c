// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The page in which our provider library reads whether the card has been reset. */

#include <linux/cacheflush.h>

#include "base/base.h"
#include "uapi/mthca_restore.h"

static void mthca_write_epoch(u32 *page, u32 word)
{
	/* Pairs with the provider library, which then reads what the card wrote last. */
	smp_store_release(page, word);
	/* A process reads the page at another address, which matters to a cache with aliases. */
	flush_dcache_page(virt_to_page(page));
}

/* Shows the device's state in the epoch page. The caller holds the fatal lock. */
void mthca_publish_epoch(struct mthca_dev *dev)
{
	u32 word = dev->epoch << MTHCA_EPOCH_SHIFT;

	if (dev->state == MTHCA_DEV_ONLINE)
		word |= MTHCA_EPOCH_ONLINE;
	else if (!mthca_resets_in_place(dev))
		word = MTHCA_EPOCH_REMOVED;

	if (dev->online.epoch_page)
		mthca_write_epoch(dev->online.epoch_page, word);
}

int mthca_epoch_page_start(struct mthca_dev *dev)
{
	u32 *page = (u32 *)get_zeroed_page(GFP_KERNEL);

	if (!page)
		return -ENOMEM;

	scoped_guard(spinlock_irq, &dev->card->fatal.lock) {
		dev->online.epoch_page = page;
		mthca_publish_epoch(dev);
	}
	return 0;
}

/* The card has no queue of a process any more. Each mapping keeps the page until it goes. */
void mthca_epoch_page_stop(struct mthca_dev *dev)
{
	u32 *page = dev->online.epoch_page;

	scoped_guard(spinlock_irq, &dev->card->fatal.lock) {
		mthca_write_epoch(page, MTHCA_EPOCH_REMOVED);
		dev->online.epoch_page = NULL;
	}
	free_page((unsigned long)page);
}
