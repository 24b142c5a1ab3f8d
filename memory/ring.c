// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Rings of the kernel's queues. They are made of single pages, so fragmentation cannot hurt. */

#include <linux/dma-mapping.h>

#include "base/base.h"
#include "formats/cqe.h"
#include "formats/eqe.h"
#include "memory/memory.h"

static void mthca_ring_free_pages(struct mthca_dev *dev, struct mthca_ring *ring)
{
	for (unsigned long i = 0; i < ring->mpt.pages && ring->page[i].cpu; i++)
		mthca_block_free(dev, ring->page[i], PAGE_SIZE, ring->mpt.quarantined);
	kvfree(ring->page);
}

static void mthca_ring_pages(void *cursor, __be64 *entries, size_t count)
{
	const struct mthca_block **page = cursor;

	while (count--)
		*entries++ = mthca_mtt_entry((*page)++->dma);
}

/**
 * mthca_ring_create() - allocate the zeroed buffer of a kernel queue, and its key
 * @dev: the device
 * @ring: the ring
 * @size: in bytes
 * @pdn: the protection domain
 * @access: MTHCA_MPT_* rights beyond local read
 *
 * Return: 0 or a negative errno.
 */
int mthca_ring_create(struct mthca_dev *dev, struct mthca_ring *ring, size_t size,
		      u32 pdn, u32 access)
{
	unsigned long pages = DIV_ROUND_UP(size, PAGE_SIZE) ?: 1;
	int err;

	ring->mpt = (struct mthca_mpt){
		.length = (u64)pages << PAGE_SHIFT,
		.pages = pages,
		.page_shift = PAGE_SHIFT,
		.pdn = pdn,
		.access = access,
	};
	ring->page = kvzalloc_objs(*ring->page, pages);
	if (!ring->page)
		return mthca_refuse_no_memory(dev, "ring");

	for (unsigned long i = 0; i < pages; i++) {
		ring->page[i].cpu = dma_alloc_coherent(&dev->pdev->dev, PAGE_SIZE,
						       &ring->page[i].dma, GFP_KERNEL);
		if (!ring->page[i].cpu) {
			err = mthca_refuse_no_memory(dev, "ring");
			goto free_pages;
		}
	}

	err = mthca_mpt_alloc(dev, &ring->mpt);
	if (err)
		goto free_pages;
	return 0;

free_pages:
	mthca_ring_free_pages(dev, ring);
	return err;
}

/* Does nothing if the card has the ring. */
int mthca_ring_install(struct mthca_dev *dev, struct mthca_ring *ring)
{
	const struct mthca_block *cursor = ring->page;

	if (mthca_is_installed(dev, &ring->mpt.installed))
		return 0;
	return mthca_mpt_install(dev, &ring->mpt, mthca_ring_pages, &cursor);
}

/* Sets the owner of every EQ or CQ entry to the card. */
void mthca_ring_clear_entries(struct mthca_ring *ring, u32 entries)
{
	BUILD_BUG_ON(offsetof(struct mthca_cqe, owner) != offsetof(struct mthca_eqe, owner));

	for (size_t i = 0; i < entries; i++) {
		struct mthca_cqe *entry = mthca_ring_at(ring, i * sizeof(*entry));

		entry->owner = MTHCA_OWNER_CARD;
	}
}

/* A ring for the card to write EQ or CQ entries to. */
int mthca_ring_create_entries(struct mthca_dev *dev, struct mthca_ring *ring, u32 entries)
{
	int err = mthca_ring_create(dev, ring, (size_t)entries * sizeof(struct mthca_cqe), dev->pdn,
				    MTHCA_MPT_LOCAL_WRITE);

	if (!err)
		mthca_ring_clear_entries(ring, entries);
	return err;
}

void mthca_ring_destroy(struct mthca_dev *dev, struct mthca_ring *ring)
{
	mthca_mpt_destroy(dev, &ring->mpt);
	mthca_ring_free_pages(dev, ring);
}
