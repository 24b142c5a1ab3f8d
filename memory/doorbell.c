// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Doorbells
 *
 * The kernel and each process have a page of doorbells (a UAR) to themselves.
 * On mem-free cards each UAR also has an array of doorbell records, in host
 * pages mapped into ICM. Send and arm records are counted from the bottom of
 * the array, the others from the top, and the two never share a page. A page
 * stays mapped for as long as its UAR lives.
 */

#include <linux/dma-mapping.h>
#include <linux/nospec.h>
#include <rdma/ib_umem.h>

#include "mthca_dev.h"

static u64 mthca_record_page_icm(const struct mthca_dev *dev, const struct mthca_uar *uar,
				 const struct mthca_record_page *page)
{
	return dev->profile.table[MTHCA_TABLE_UARC].start + (u64)uar->index * MTHCA_UARC_SIZE +
	       (page - uar->page) * MTHCA_PAGE_SIZE;
}

static void mthca_record_page_free(struct mthca_dev *dev, struct mthca_record_page *page)
{
	if (page->block.cpu)
		dma_free_coherent(&dev->pdev->dev, MTHCA_PAGE_SIZE, page->block.cpu,
				  page->block.dma);
	ib_umem_release(page->umem);
	*page = (struct mthca_record_page){};
}

static int mthca_record_page_map(struct mthca_dev *dev, struct mthca_uar *uar,
				 struct mthca_record_page *page)
{
	int err = mthca_icm_map_page(dev, mthca_record_page_icm(dev, uar, page), page->block.dma);

	if (err)
		mthca_record_page_free(dev, page);
	else
		page->mapped = true;
	return err;
}

static int mthca_kernel_page_get(struct mthca_dev *dev, struct mthca_record_page *page, bool upper)
{
	if (page->mapped)
		return page->upper == upper ? 0 : -ENOMEM;

	page->block.cpu = dma_alloc_coherent(&dev->pdev->dev, MTHCA_PAGE_SIZE, &page->block.dma,
					     GFP_KERNEL);
	if (!page->block.cpu)
		return -ENOMEM;
	page->upper = upper;
	return mthca_record_page_map(dev, &dev->uar, page);
}

/* Turns a position in the upper group into an index, and back. */
static u32 mthca_record_mirror(u32 position, bool upper)
{
	return upper ? MTHCA_UARC_RECORDS - 1 - position : position;
}

/* A record for the kernel's queue @number. */
int mthca_db_create(struct mthca_dev *dev, struct mthca_db *db,
		    enum mthca_record_type type, u32 number)
{
	bool upper = type != MTHCA_RECORD_CQ_ARM && type != MTHCA_RECORD_SEND;
	struct mthca_record_page *page;
	int position, err;

	if (!dev->memfree)
		return 0;

	position = ida_alloc_max(&dev->records[upper], MTHCA_UARC_RECORDS - 1, GFP_KERNEL);
	if (position < 0)
		return -ENOMEM;
	db->index = mthca_record_mirror(position, upper);
	page = &dev->uar.page[db->index / MTHCA_PAGE_RECORDS];

	scoped_guard(mutex, &dev->uar.mutex)
		err = mthca_kernel_page_get(dev, page, upper);
	if (err) {
		ida_free(&dev->records[upper], position);
		return err;
	}

	db->uar = &dev->uar;
	db->cpu = (struct mthca_record *)page->block.cpu + db->index % MTHCA_PAGE_RECORDS;
	db->cpu->tag = cpu_to_be32(FIELD_PREP(MTHCA_RECORD_NUMBER, number) |
				   FIELD_PREP(MTHCA_RECORD_TYPE, type));
	return 0;
}

static int mthca_user_page_pin(struct mthca_dev *dev, struct mthca_uar *uar,
			       struct mthca_record_page *page, u64 address)
{
	/* Writable, or the process's first store would move it to another page. */
	struct ib_umem *umem = ib_umem_get_va(&dev->ibdev, address, MTHCA_PAGE_SIZE,
					      IB_ACCESS_LOCAL_WRITE);

	if (IS_ERR(umem))
		return PTR_ERR(umem);

	page->umem = umem;
	page->user_address = address;
	page->block.dma = sg_dma_address(umem->sgt_append.sgt.sgl) + ib_umem_offset(umem);
	return mthca_record_page_map(dev, uar, page);
}

/* A record that a process keeps at @index, in its page at @page_address. */
int mthca_db_adopt(struct mthca_dev *dev, struct mthca_db *db, struct mthca_uar *uar,
		   u32 index, u64 page_address)
{
	struct mthca_record_page *page;

	if (!dev->memfree)
		return 0;
	if (index >= MTHCA_UARC_RECORDS || !IS_ALIGNED(page_address, MTHCA_PAGE_SIZE) ||
	    page_address != (unsigned long)page_address)
		return -EINVAL;
	page = &uar->page[array_index_nospec(index, MTHCA_UARC_RECORDS) / MTHCA_PAGE_RECORDS];

	guard(mutex)(&uar->mutex);
	if (!page->mapped) {
		int err = mthca_user_page_pin(dev, uar, page, page_address);

		if (err)
			return err;
	} else if (page->user_address != page_address || page->users == MTHCA_PAGE_RECORDS) {
		return -EINVAL;
	}

	page->users++;
	db->uar = uar;
	db->index = index;
	return 0;
}

/* Does nothing for a record that was never set up. */
void mthca_db_destroy(struct mthca_dev *dev, struct mthca_db *db)
{
	struct mthca_record_page *page;

	if (!db->uar)
		return;

	page = &db->uar->page[db->index / MTHCA_PAGE_RECORDS];
	if (db->cpu) {
		*db->cpu = (struct mthca_record){};
		ida_free(&dev->records[page->upper], mthca_record_mirror(db->index, page->upper));
	} else {
		guard(mutex)(&db->uar->mutex);
		page->users--;
	}
}

phys_addr_t mthca_uar_address(const struct mthca_dev *dev, const struct mthca_uar *uar)
{
	return pci_resource_start(dev->pdev, MTHCA_BAR_UAR) + (phys_addr_t)uar->index * PAGE_SIZE;
}

/* The page after the firmware's is skipped: the card may not isolate it. */
int mthca_uar_create(struct mthca_dev *dev, struct mthca_uar *uar)
{
	int index = ida_alloc_range(&dev->uars, dev->limits.uar.reserved + 1,
				    dev->limits.uar.max - 1, GFP_KERNEL);

	if (index < 0)
		return -ENOMEM;

	uar->index = index;
	mutex_init(&uar->mutex);
	return 0;
}

void mthca_uar_destroy(struct mthca_dev *dev, struct mthca_uar *uar)
{
	for (int i = 0; i < MTHCA_UARC_PAGES; i++) {
		struct mthca_record_page *page = &uar->page[i];

		if (page->mapped) {
			mthca_icm_unmap(dev, mthca_record_page_icm(dev, uar, page), 1);
			mthca_record_page_free(dev, page);
		}
	}
	ida_free(&dev->uars, uar->index);
}

int mthca_uars_start(struct mthca_dev *dev)
{
	int err;

	ida_init(&dev->uars);
	ida_init(&dev->records[false]);
	ida_init(&dev->records[true]);
	spin_lock_init(&dev->doorbell_lock);

	err = mthca_uar_create(dev, &dev->uar);
	if (err)
		return err;

	dev->doorbells = ioremap(mthca_uar_address(dev, &dev->uar), PAGE_SIZE);
	if (!dev->doorbells) {
		mthca_uar_destroy(dev, &dev->uar);
		return -ENOMEM;
	}
	return 0;
}

void mthca_uars_stop(struct mthca_dev *dev)
{
	iounmap(dev->doorbells);
	mthca_uar_destroy(dev, &dev->uar);
}
