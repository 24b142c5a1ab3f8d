// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The pools of regions. A pool grows and shrinks as MRs are allocated and freed, so that no I/O
 * depends on an allocation. All pools together take at most half of each of the card's tables.
 */

#include <linux/io.h>

#include "base/base.h"
#include "fastreg/fastreg.h"

/* Beyond one for each MR: iSER maps an MR before it invalidates it, and revoked keys linger. */
#define MTHCA_SPARE_REGIONS	32

/* When the tables are full, this many MRs may share a region, if their owner can bear that. */
#define MTHCA_MRS_PER_REGION	4

int mthca_fastreg_start(struct mthca_dev *dev)
{
	const struct mthca_extent *mpt = &dev->profile.table[MTHCA_TABLE_MPT];
	struct mthca_fastreg *fastreg = &dev->fastreg;

	if (mthca_params.fast_registration == MTHCA_FASTREG_OFF)
		return 0;
	if (dev->keys.size > BIT(32 - MTHCA_KEY_ROTATION)) {
		mthca_warn(dev, "No fast registration: num_mpt above 16777216 leaves consumers no byte of a key.\n");
		return 0;
	}

	mutex_init(&fastreg->pools_mutex);
	INIT_LIST_HEAD(&fastreg->pools);
	mutex_init(&fastreg->mutex);
	xa_init_flags(&fastreg->regions, XA_FLAGS_LOCK_IRQ);
	INIT_LIST_HEAD(&fastreg->to_take_back);

	/* Writeback to remote storage depends on this workqueue. */
	fastreg->wq = alloc_workqueue("mthca_fastreg", WQ_UNBOUND | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0);
	if (!fastreg->wq)
		return -ENOMEM;

	if (dev->mtt.ddr)
		fastreg->ddr_mpt = ioremap(mthca_ddr_address(dev, mpt->start), mpt->size);
	return 0;
}

void mthca_fastreg_stop(struct mthca_dev *dev)
{
	if (!mthca_has_fastreg(dev))
		return;

	if (dev->fastreg.ddr_mpt)
		iounmap(dev->fastreg.ddr_mpt);
	destroy_workqueue(dev->fastreg.wq);
	xa_destroy(&dev->fastreg.regions);
}

/*
 * On a Tavor the byte of a key that consumers change selects the entry. SRP and iSER increment
 * it before ib_map_mr_sg(), but NFS and NVMe after, so a region has the next entry too.
 */
static u32 mthca_entries_per_region(const struct mthca_dev *dev)
{
	return dev->memfree ? 1 : 2;
}

/* The caller holds the lock of the regions, and for a new region has reserved its indexes. */
static void mthca_publish(struct mthca_dev *dev, const struct mthca_mpt *mpt,
			  struct mthca_region *region)
{
	for (u32 i = 0; i < mthca_entries_per_region(dev); i++)
		__xa_store(&dev->fastreg.regions, mthca_table_index(&dev->keys, mpt->number + i),
			   region, GFP_NOWAIT);
}

static int mthca_reserve_indexes(struct mthca_dev *dev, const struct mthca_mpt *mpt)
{
	for (u32 i = 0; i < mthca_entries_per_region(dev); i++)
		if (xa_reserve_irq(&dev->fastreg.regions,
				   mthca_table_index(&dev->keys, mpt->number + i), GFP_KERNEL))
			return mthca_refuse_no_memory(dev, "new MR");
	return 0;
}

static void mthca_free_region(struct mthca_region *region)
{
	kfree(region->page);
	kfree(region);
}

static struct mthca_region *mthca_new_region(struct mthca_dev *dev, struct mthca_pool *pool)
{
	struct mthca_region *region = kzalloc_obj(*region);

	if (!region)
		return NULL;
	region->page = kmalloc_array(pool->pages, sizeof(*region->page), GFP_KERNEL);
	if (!region->page) {
		mthca_free_region(region);
		return NULL;
	}

	region->pool = pool;
	region->mpt.pdn = pool->pdn;
	region->mpt.pages = pool->pages;
	region->mpt.paired = mthca_entries_per_region(dev) > 1;
	return region;
}

static bool mthca_mpt_is_short(const struct mthca_dev *dev)
{
	u32 entries = mthca_entries_per_region(dev);

	return dev->fastreg.mpts + entries > dev->keys.size / 2 ||
	       dev->keys.first + READ_ONCE(dev->keys.used) + entries > dev->keys.size;
}

/* Returns -ENOSPC if a table has no room. */
static int mthca_pool_grow(struct mthca_dev *dev, struct mthca_pool *pool)
{
	struct mthca_fastreg *fastreg = &dev->fastreg;
	struct mthca_region *region;
	int err;

	if (mthca_mpt_is_short(dev) ||
	    fastreg->mtts + pool->pages > dev->profile.table[MTHCA_TABLE_MTT].entries / 2)
		return -ENOSPC;

	region = mthca_new_region(dev, pool);
	if (!region)
		return mthca_refuse_no_memory(dev, "new MR");
	err = mthca_mpt_alloc(dev, &region->mpt);
	if (err) {
		mthca_free_region(region);
		return err == -ENOMEM ? -ENOSPC : err;
	}
	err = mthca_reserve_indexes(dev, &region->mpt);
	if (err) {
		mthca_mpt_free(dev, &region->mpt);
		mthca_free_region(region);
		return err;
	}
	region->wanted = region->mpt;
	region->offered_key = region->mpt.lkey;

	xa_lock_irq(&fastreg->regions);
	mthca_publish(dev, &region->mpt, region);
	list_add_tail(&region->entry, &pool->clean);
	xa_unlock_irq(&fastreg->regions);

	pool->regions++;
	fastreg->mpts += mthca_entries_per_region(dev);
	fastreg->mtts += pool->pages;
	return 0;
}

/* Frees the region that is least likely to be installed. Returns false if all are lent. */
static bool mthca_pool_shrink(struct mthca_dev *dev, struct mthca_pool *pool)
{
	struct mthca_fastreg *fastreg = &dev->fastreg;
	struct mthca_region *region;

	mutex_lock(&fastreg->mutex);
	xa_lock_irq(&fastreg->regions);
	if (list_empty(&pool->clean))
		region = list_first_entry_or_null(&pool->dirty, struct mthca_region, entry);
	else
		region = list_last_entry(&pool->clean, struct mthca_region, entry);
	if (region) {
		list_del(&region->entry);
		mthca_publish(dev, &region->mpt, NULL);
	}
	xa_unlock_irq(&fastreg->regions);
	mutex_unlock(&fastreg->mutex);
	if (!region)
		return false;

	/* An entry that is revoked and synced needs no HW2SW_MPT. */
	mthca_sync_or_reset(dev, region->ticket);
	mthca_mpt_free(dev, &region->mpt);
	mthca_free_region(region);

	pool->regions--;
	fastreg->mpts -= mthca_entries_per_region(dev);
	fastreg->mtts -= pool->pages;
	return true;
}

static u32 mthca_pool_target(const struct mthca_pool *pool)
{
	return pool->mrs ? pool->mrs + MTHCA_SPARE_REGIONS : 0;
}

static void mthca_pool_remove_mr(struct mthca_dev *dev, struct mthca_pool *pool)
{
	pool->mrs--;
	while (pool->regions > mthca_pool_target(pool) && mthca_pool_shrink(dev, pool))
		cond_resched();

	if (!pool->mrs) {
		list_del(&pool->entry);
		kfree(pool);
	}
}

static struct mthca_pool *mthca_find_or_add_pool(struct mthca_dev *dev, u32 pdn, u32 pages)
{
	struct mthca_pool *pool;

	list_for_each_entry(pool, &dev->fastreg.pools, entry)
		if (pool->pdn == pdn && pool->pages == pages)
			return pool;

	pool = kzalloc_obj(*pool);
	if (!pool)
		return NULL;
	INIT_LIST_HEAD(&pool->clean);
	INIT_LIST_HEAD(&pool->dirty);
	pool->pdn = pdn;
	pool->pages = pages;
	list_add(&pool->entry, &dev->fastreg.pools);
	return pool;
}

/**
 * mthca_pool_join() - provide for one more MR
 * @dev: the device
 * @pd: the MR's
 * @pages: its size
 *
 * The caller is inside mthca_verb_begin().
 *
 * Return: the MR's pool, or an ERR_PTR().
 */
struct mthca_pool *mthca_pool_join(struct mthca_dev *dev, const struct mthca_pd *pd, u32 pages)
{
	struct mthca_pool *pool;
	bool refused;
	int err = 0;

	guard(mutex)(&dev->fastreg.pools_mutex);
	pool = mthca_find_or_add_pool(dev, pd->pdn, pages);
	if (!pool)
		return ERR_PTR(mthca_refuse_no_memory(dev, "new MR"));

	pool->mrs++;
	while (!err && pool->regions < mthca_pool_target(pool))
		err = mthca_pool_grow(dev, pool);

	refused = pd->shares_regions ? pool->mrs > pool->regions * MTHCA_MRS_PER_REGION :
				       pool->mrs >= pool->regions;
	if (err == -ENOSPC) {
		const char *param = mthca_mpt_is_short(dev) ? "num_mpt" : "num_mtt";

		if (refused)
			mthca_err_ratelimited(dev, "No room for another fast MR; raise %s.\n",
					      param);
		else if (!pool->short_of_room)
			mthca_warn(dev, "Fast MRs are short of room; raise %s.\n", param);
		pool->short_of_room = true;
		err = mthca_refuse(dev, -ENOMEM, "new MR: %s leaves no room for its region", param);
	}
	if (!refused)
		return pool;

	mthca_pool_remove_mr(dev, pool);
	return ERR_PTR(err);
}

/* For an MR that has returned its regions. */
void mthca_pool_leave(struct mthca_dev *dev, struct mthca_pool *pool)
{
	guard(mutex)(&dev->fastreg.pools_mutex);
	mthca_pool_remove_mr(dev, pool);
}
