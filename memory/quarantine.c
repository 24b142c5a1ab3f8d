// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Quarantine
 *
 * Firmware that refuses a tear-down command still has the object, but is
 * otherwise healthy, and a reset would cost every connection on the host. The
 * verb therefore succeeds, and what the card can still reach is never used
 * again: the object's number stays allocated, and its memory waits here.
 *
 * The same goes for what the object depends on. A quarantined QP marks its CQs, SRQ,
 * ring, UAR and PD as quarantined, and each is kept in the same way when its owner
 * destroys it. The memory is freed at the next reset, and the numbers once the device
 * stops.
 */

#include <linux/dma-mapping.h>
#include <linux/genalloc.h>
#include <rdma/ib_umem.h>

#include "base/base.h"
#include "memory/memory.h"

/* Holds one of: pinned user pages, coherent memory, or a run of MTT entries. */
struct mthca_quarantined {
	struct llist_node node;
	struct ib_umem *umem;
	struct mthca_block block;
	unsigned long first_mtt;
	size_t size;
};

static void mthca_quarantine(struct mthca_dev *dev, struct mthca_quarantined item)
{
	struct mthca_quarantined *copy = kmalloc(sizeof(*copy), GFP_KERNEL | __GFP_NOFAIL);

	*copy = item;
	llist_add(&copy->node, &dev->quarantine);
	/* A CQ or ring of a quarantined QP may arrive after a reset has cleared this flag. */
	WRITE_ONCE(dev->teardown_refused, true);
}

void mthca_quarantine_umem(struct mthca_dev *dev, struct ib_umem *umem)
{
	mthca_quarantine(dev, (struct mthca_quarantined){ .umem = umem });
}

void mthca_quarantine_mtt(struct mthca_dev *dev, unsigned long first, size_t count)
{
	mthca_quarantine(dev, (struct mthca_quarantined){ .first_mtt = first, .size = count });
}

/**
 * mthca_block_free() - free coherent memory, now or after the quarantine
 * @dev: the device
 * @block: the memory
 * @size: in bytes
 * @quarantined: the card can still reach it
 */
void mthca_block_free(struct mthca_dev *dev, struct mthca_block block, size_t size,
		      bool quarantined)
{
	if (quarantined)
		mthca_quarantine(dev, (struct mthca_quarantined){ .block = block, .size = size });
	else
		dma_free_coherent(&dev->pdev->dev, size, block.cpu, block.dma);
}

/* Frees the memory that is in quarantine. The card must be dead. */
void mthca_quarantine_end(struct mthca_dev *dev)
{
	struct mthca_quarantined *item, *next;

	llist_for_each_entry_safe(item, next, llist_del_all(&dev->quarantine), node) {
		ib_umem_release(item->umem);
		if (item->block.cpu)
			mthca_block_free(dev, item->block, item->size, false);
		if (item->first_mtt)
			gen_pool_free(dev->mtt.entries, item->first_mtt, item->size);
		kfree(item);
	}
}

/**
 * mthca_quarantine_end_by_reset() - free what is in quarantine
 * @dev: the device
 *
 * For a device that is stopping and has no consumers left. If the card has kept
 * anything, it cannot be shut down in order, and is cut off and reset instead.
 */
void mthca_quarantine_end_by_reset(struct mthca_dev *dev)
{
	if (!READ_ONCE(dev->teardown_refused))
		return;

	mthca_declare_dead(dev, MTHCA_CAUSE_DESTROY_FAILED);
	mthca_quarantine_end(dev);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_quarantine_end_by_reset);
