// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Rings of the kernel's queues. They are made of single pages, so fragmentation cannot hurt. */

#include <linux/dma-mapping.h>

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
 * mthca_ring_create() - allocate and register the zeroed buffer of a kernel queue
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
	const struct mthca_block *cursor;
	int err = -ENOMEM;

	ring->mpt = (struct mthca_mpt){
		.length = (u64)pages << PAGE_SHIFT,
		.pages = pages,
		.page_shift = PAGE_SHIFT,
		.pdn = pdn,
		.access = access,
	};
	ring->page = kvzalloc_objs(*ring->page, pages);
	if (!ring->page)
		return -ENOMEM;

	for (unsigned long i = 0; i < pages; i++) {
		ring->page[i].cpu = dma_alloc_coherent(&dev->pdev->dev, PAGE_SIZE,
						       &ring->page[i].dma, GFP_KERNEL);
		if (!ring->page[i].cpu)
			goto free_pages;
	}

	cursor = ring->page;
	err = mthca_mpt_create(dev, &ring->mpt, mthca_ring_pages, &cursor);
	if (err)
		goto free_pages;
	return 0;

free_pages:
	mthca_ring_free_pages(dev, ring);
	return err;
}

/* A ring for the card to write EQ or CQ entries to. */
int mthca_ring_create_entries(struct mthca_dev *dev, struct mthca_ring *ring, u32 entries)
{
	size_t size = (size_t)entries * sizeof(struct mthca_cqe);
	int err;

	BUILD_BUG_ON(offsetof(struct mthca_cqe, owner) != offsetof(struct mthca_eqe, owner));

	err = mthca_ring_create(dev, ring, size, dev->pdn, MTHCA_MPT_LOCAL_WRITE);
	if (err)
		return err;

	for (size_t offset = 0; offset < size; offset += sizeof(struct mthca_cqe)) {
		struct mthca_cqe *entry = mthca_ring_at(ring, offset);

		entry->owner = MTHCA_OWNER_CARD;
	}
	return 0;
}

void mthca_ring_destroy(struct mthca_dev *dev, struct mthca_ring *ring)
{
	mthca_mpt_destroy(dev, &ring->mpt);
	mthca_ring_free_pages(dev, ring);
}
