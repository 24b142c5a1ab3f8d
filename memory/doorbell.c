// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Doorbells
 *
 * The kernel and each process have a page of doorbells (a UAR) to themselves.
 * On mem-free cards each UAR also has an array of doorbell records, in host
 * pages mapped into ICM. Send and arm records are counted from the bottom of
 * the array, the others from the top, and the two never share a page. A page is
 * mapped when a queue first needs it, and stays so until its UAR goes or the card dies.
 */

#include <linux/dma-mapping.h>
#include <linux/nospec.h>
#include <rdma/ib_umem.h>

#include "base/base.h"
#include "memory/memory.h"

static u64 mthca_db_page_icm(const struct mthca_dev *dev, const struct mthca_uar *uar,
			     const struct mthca_db_page *page)
{
	return dev->profile.table[MTHCA_TABLE_UARC].start + (u64)uar->index * MTHCA_UARC_SIZE +
	       (page - uar->page) * MTHCA_PAGE_SIZE;
}

static void mthca_db_page_free(struct mthca_dev *dev, struct mthca_db_page *page, bool quarantined)
{
	if (page->block.cpu)
		mthca_block_free(dev, page->block, MTHCA_PAGE_SIZE, quarantined);
	else if (quarantined)
		mthca_quarantine_umem(dev, page->umem);
	else
		ib_umem_release(page->umem);
}

static int mthca_refuse_db_rec(struct mthca_dev *dev)
{
	return mthca_refuse(dev, -ENOMEM, "doorbell records: the kernel has used up its %u pages",
			    (u32)MTHCA_UARC_PAGES);
}

static int mthca_kernel_page_get(struct mthca_dev *dev, struct mthca_db_page *page, bool upper)
{
	if (page->block.cpu)
		return page->upper == upper ? 0 : mthca_refuse_db_rec(dev);

	page->block.cpu = dma_alloc_coherent(&dev->pdev->dev, MTHCA_PAGE_SIZE, &page->block.dma,
					     GFP_KERNEL);
	page->upper = upper;
	return page->block.cpu ? 0 : mthca_refuse_no_memory(dev, "doorbell records");
}

/* Turns a position in the upper group into an index, and back. */
static u32 mthca_db_rec_mirror(u32 position, bool upper)
{
	return upper ? MTHCA_UARC_DB_RECS - 1 - position : position;
}

/**
 * mthca_db_create() - allocate a doorbell record for a kernel queue
 * @dev: the device
 * @db: the doorbell record
 * @type: what the record counts
 * @number: the queue's
 *
 * Does nothing on a Tavor.
 *
 * Return: 0 or a negative errno.
 */
int mthca_db_create(struct mthca_dev *dev, struct mthca_db *db,
		    enum mthca_db_rec_type type, u32 number)
{
	bool upper = type != MTHCA_DB_REC_CQ_ARM && type != MTHCA_DB_REC_SEND;
	struct mthca_db_page *page;
	int position, err;

	if (!dev->memfree)
		return 0;

	position = ida_alloc_max(&dev->uars.db_recs[upper], MTHCA_UARC_DB_RECS - 1, GFP_KERNEL);
	if (position == -ENOSPC)
		return mthca_refuse_db_rec(dev);
	if (position < 0)
		return mthca_refuse_no_memory(dev, "doorbell records");
	db->index = mthca_db_rec_mirror(position, upper);
	page = &dev->uars.kernel.page[db->index / MTHCA_PAGE_DB_RECS];

	scoped_guard(mutex, &dev->uars.kernel.mutex)
		err = mthca_kernel_page_get(dev, page, upper);
	if (err) {
		ida_free(&dev->uars.db_recs[upper], position);
		return err;
	}

	db->uar = &dev->uars.kernel;
	db->cpu = (struct mthca_db_rec *)page->block.cpu + db->index % MTHCA_PAGE_DB_RECS;
	db->cpu->tag = cpu_to_be32(FIELD_PREP(MTHCA_DB_REC_NUMBER, number) |
				   FIELD_PREP(MTHCA_DB_REC_TYPE, type));
	return 0;
}

/* Pins outside uar->mutex: pinning can wait for the process, and a reset needs that mutex. */
static int mthca_user_page_pin(struct mthca_dev *dev, struct mthca_uar *uar,
			       struct mthca_db_page *page, u64 address)
{
	/* Writable, or the process's first store would move it to another page. */
	struct ib_umem *umem = ib_umem_get_va(&dev->ibdev, address, MTHCA_PAGE_SIZE,
					      IB_ACCESS_LOCAL_WRITE);

	if (IS_ERR(umem))
		return mthca_refuse_pinning(dev, PTR_ERR(umem), "doorbell page", address,
					    MTHCA_PAGE_SIZE);

	scoped_guard(mutex, &uar->mutex) {
		if (!page->umem) {
			page->user_address = address;
			page->block.dma = sg_dma_address(umem->sgt_append.sgt.sgl) +
					  ib_umem_offset(umem);
			WRITE_ONCE(page->umem, umem);
			return 0;
		}
	}
	ib_umem_release(umem);
	return 0;
}

/**
 * mthca_db_pin_user() - pin a doorbell record in a process's memory
 * @dev: the device
 * @db: the doorbell record
 * @uar: the process's
 * @index: from the process, unchecked
 * @page_address: likewise
 *
 * Its page is pinned until the UAR is destroyed. Does nothing on a Tavor.
 *
 * Return: 0, -EINVAL for a bad index or page, or another negative errno.
 */
int mthca_db_pin_user(struct mthca_dev *dev, struct mthca_db *db, struct mthca_uar *uar,
		      u32 index, u64 page_address)
{
	struct mthca_db_page *page;

	if (!dev->memfree)
		return 0;
	if (index >= MTHCA_UARC_DB_RECS)
		return mthca_refuse(dev, -EINVAL, "doorbell record: index is %u, at most %u", index,
				    (u32)MTHCA_UARC_DB_RECS - 1);
	if (!IS_ALIGNED(page_address, MTHCA_PAGE_SIZE) ||
	    page_address != (unsigned long)page_address)
		return mthca_refuse(dev, -EINVAL,
				    "doorbell record %u: 0x%llx is not the address of a page",
				    index, page_address);
	page = &uar->page[array_index_nospec(index, MTHCA_UARC_DB_RECS) / MTHCA_PAGE_DB_RECS];

	if (!READ_ONCE(page->umem)) {
		int err = mthca_user_page_pin(dev, uar, page, page_address);

		if (err)
			return err;
	}

	guard(mutex)(&uar->mutex);
	if (page->user_address != page_address)
		return mthca_refuse(dev, -EINVAL,
				    "doorbell record %u: its page is at 0x%llx, not 0x%llx",
				    index, page->user_address, page_address);
	if (page->users == MTHCA_PAGE_DB_RECS)
		return mthca_refuse(dev, -EINVAL,
				    "doorbell record %u: its page is full with %u users",
				    index, page->users);

	page->users++;
	db->uar = uar;
	db->index = index;
	return 0;
}

/**
 * mthca_db_install() - let the card see a doorbell record
 * @dev: the device
 * @db: the record of a queue that the card does not have. If the kernel's, it starts at 0.
 *
 * Does nothing on a Tavor.
 *
 * Return: 0 or a negative errno.
 */
int mthca_db_install(struct mthca_dev *dev, struct mthca_db *db)
{
	struct mthca_db_page *page;

	if (!db->uar)
		return 0;

	if (db->cpu) {
		db->cpu->counter = 0;
		db->cpu->tag &= cpu_to_be32(MTHCA_DB_REC_NUMBER | MTHCA_DB_REC_TYPE);
	}

	page = &db->uar->page[db->index / MTHCA_PAGE_DB_RECS];
	guard(mutex)(&db->uar->mutex);
	if (mthca_is_installed(dev, &page->installed))
		return 0;
	return mthca_icm_map_page(dev, mthca_db_page_icm(dev, db->uar, page), page->block.dma,
				  &page->installed);
}

/* The second word of a process's record, as it is now. */
u32 mthca_db_read_user_tag(const struct mthca_db *db)
{
	struct ib_umem *umem = db->uar->page[db->index / MTHCA_PAGE_DB_RECS].umem;
	struct mthca_db_rec db_rec = {};

	ib_umem_copy_from(&db_rec, umem, db->index % MTHCA_PAGE_DB_RECS * sizeof(db_rec),
			  sizeof(db_rec));
	return be32_to_cpu(db_rec.tag);
}

/* Does nothing for a record that was never set up. */
void mthca_db_destroy(struct mthca_dev *dev, struct mthca_db *db)
{
	struct mthca_db_page *page;

	if (!db->uar)
		return;

	page = &db->uar->page[db->index / MTHCA_PAGE_DB_RECS];
	if (db->cpu) {
		*db->cpu = (struct mthca_db_rec){};
		ida_free(&dev->uars.db_recs[page->upper],
			 mthca_db_rec_mirror(db->index, page->upper));
	} else {
		guard(mutex)(&db->uar->mutex);
		page->users--;
	}
}

phys_addr_t mthca_uar_address(const struct mthca_dev *dev, const struct mthca_uar *uar)
{
	return pci_resource_start(dev->pdev, MTHCA_BAR_UAR) + (phys_addr_t)uar->index * PAGE_SIZE;
}

/* The first UAR after the reserved ones is skipped: the card may not isolate it. */
int mthca_uar_create(struct mthca_dev *dev, struct mthca_uar *uar)
{
	int index = ida_alloc_range(&dev->uars.indexes, dev->limits.uar.reserved + 1,
				    dev->limits.uar.max - 1, GFP_KERNEL);

	if (index == -ENOSPC)
		return mthca_refuse(dev, -ENOMEM, "new context: all %u doorbell pages are in use",
				    dev->limits.uar.max);
	if (index < 0)
		return mthca_refuse_no_memory(dev, "new context");

	uar->index = index;
	mutex_init(&uar->mutex);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_uar_create);

void mthca_uar_destroy(struct mthca_dev *dev, struct mthca_uar *uar)
{
	for (int i = 0; i < MTHCA_UARC_PAGES; i++) {
		struct mthca_db_page *page = &uar->page[i];
		bool mapped = mthca_is_installed(dev, &page->installed);

		if (mapped && !uar->quarantined &&
		    !mthca_icm_unmap(dev, mthca_db_page_icm(dev, uar, page), 1, page->installed))
			uar->quarantined = true;
		mthca_db_page_free(dev, page, mapped && uar->quarantined);
	}
	if (!uar->quarantined)
		ida_free(&dev->uars.indexes, uar->index);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_uar_destroy);

int mthca_uars_start(struct mthca_dev *dev)
{
	int err;

	ida_init(&dev->uars.indexes);
	ida_init(&dev->uars.db_recs[false]);
	ida_init(&dev->uars.db_recs[true]);
	spin_lock_init(&dev->doorbell_lock);

	err = mthca_uar_create(dev, &dev->uars.kernel);
	if (err)
		return err;

	dev->doorbells = ioremap(mthca_uar_address(dev, &dev->uars.kernel), PAGE_SIZE);
	if (!dev->doorbells) {
		mthca_uar_destroy(dev, &dev->uars.kernel);
		return -ENOMEM;
	}
	return 0;
}

void mthca_uars_stop(struct mthca_dev *dev)
{
	iounmap(dev->doorbells);
	mthca_uar_destroy(dev, &dev->uars.kernel);
	ida_destroy(&dev->uars.indexes);
	ida_destroy(&dev->uars.db_recs[false]);
	ida_destroy(&dev->uars.db_recs[true]);
}
