// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The steps of a region from clean to live, and back. A request names its region by the key,
 * and finds none once that key is revoked or the MR is gone.
 */

#include <linux/sched/mm.h>

#include "base/base.h"
#include "fastreg/fastreg.h"

static struct mthca_region *mthca_region_at(struct mthca_dev *dev, u32 key)
{
	return xa_load(&dev->fastreg.regions, mthca_lkey_index(dev, key));
}

static bool mthca_is_posted_as(const struct mthca_region *region, u32 key)
{
	return region && region->mr && region != region->mr->mapped && region->wanted.lkey == key;
}

static struct mthca_region *mthca_find_free(struct mthca_dev *dev, struct mthca_pool *pool)
{
	struct mthca_region *region, *next;

	list_for_each_entry_safe(region, next, &pool->dirty, entry) {
		if (!mthca_is_synced(dev, region->ticket))
			break;
		list_move(&region->entry, &pool->clean);
	}
	return list_first_entry_or_null(list_empty(&pool->clean) ? &pool->dirty : &pool->clean,
					struct mthca_region, entry);
}

/**
 * mthca_borrow_region() - find the region for an MR's next registration
 * @mr: the MR
 *
 * It gives the MR that region's key. Without one, it gives back the key of the last
 * registration, which iSER has already changed and will invalidate.
 *
 * Return: the region, or NULL if all are in use.
 */
struct mthca_region *mthca_borrow_region(struct mthca_fast_mr *mr)
{
	struct mthca_dev *dev = mr->mr.dev;
	struct ib_mr *ibmr = &mr->mr.ibmr;
	struct mthca_region *region;
	unsigned long irq_flags;

	xa_lock_irqsave(&dev->fastreg.regions, irq_flags);
	region = mr->mapped ?: mthca_find_free(dev, mr->pool);
	if (region && !mr->mapped) {
		list_move(&region->entry, &mr->regions);
		region->offered_key = mthca_next_key(dev, region->offered_key);
		region->mr = mr;
		mr->mapped = region;
	}

	if (region)
		ibmr->rkey = region->offered_key;
	else if (mr->registered)
		ibmr->rkey = mr->registered->wanted.lkey;
	ibmr->lkey = ibmr->rkey;
	xa_unlock_irqrestore(&dev->fastreg.regions, irq_flags);
	return region;
}

/* Takes a region from its MR, if it has one, and revokes its key. */
static void mthca_release(struct mthca_dev *dev, struct mthca_region *region)
{
	struct mthca_fastreg *fastreg = &dev->fastreg;
	bool on_card = region->live && mthca_is_installed(dev, &region->mpt.installed);
	struct mthca_fast_mr *mr = region->mr;

	if (on_card && mthca_can_remap(dev))
		mthca_revoke_entry(dev, &region->mpt);
	else if (on_card)
		list_add_tail(&region->take_back, &fastreg->to_take_back);
	if (on_card || region == fastreg->installing)
		region->ticket = fastreg->syncs_begun + 1;
	region->live = false;
	region->mr = NULL;

	if (mr) {
		mr->ticket = max(mr->ticket, region->ticket);
		if (mr->mapped == region)
			mr->mapped = NULL;
		if (mr->registered == region)
			mr->registered = NULL;
	}

	/* mthca_install() releases it again, before the next sync can begin. */
	if (region == fastreg->installing)
		list_del_init(&region->entry);
	else
		list_move_tail(&region->entry, &region->pool->dirty);
}

/**
 * mthca_post_registration() - bind a registration to its MR's mapped region
 * @dev: the device
 * @wr: a request that fits that region
 *
 * Return: 0, or -EBUSY if the MR is still valid.
 */
int mthca_post_registration(struct mthca_dev *dev, const struct ib_reg_wr *wr)
{
	struct mthca_fast_mr *mr = to_mthca_fast_mr(wr->mr);
	struct mthca_region *region = mr->mapped;
	bool valid;

	xa_lock(&dev->fastreg.regions);
	if (mr->registered && mr->registered->live &&
	    !mthca_is_installed(dev, &mr->registered->mpt.installed))
		mthca_release(dev, mr->registered);

	valid = mr->registered;
	if (!valid) {
		region->wanted.lkey = wr->key;
		region->wanted.start = wr->mr->iova;
		region->wanted.length = wr->mr->length;
		region->wanted.pages = region->pages;
		region->wanted.access = mthca_mpt_access(wr->access);
		region->wanted.page_shift = ilog2(wr->mr->page_size);
		mr->registered = region;
		mr->mapped = NULL;
	}
	xa_unlock(&dev->fastreg.regions);

	if (valid)
		return mthca_refuse(dev, -EBUSY, "key 0x%08x: its MR has not been invalidated",
				    wr->key);
	return 0;
}

static const char *mthca_mark_invalid(struct mthca_region *region, u32 pdn, u32 *key)
{
	struct mthca_fast_mr *mr;

	if (!region || region->pool->pdn != pdn)
		return "no MR from ib_alloc_mr() in the QP's PD has it";
	mr = region->mr;
	if (!mr)
		return NULL;

	/* If iSER gives up a mapping, it later invalidates the MR by that mapping's key. */
	if (region == mr->mapped) {
		region = *key == region->offered_key ? mr->registered : NULL;
		*key = region ? region->wanted.lkey : 0;
		if (region)
			mr->registered = NULL;
		return NULL;
	}

	if (*key != region->wanted.lkey)
		return "its MR is valid under another key";
	if (region == mr->registered)
		mr->registered = NULL;
	return NULL;
}

/**
 * mthca_post_invalidation() - let an MR be registered again
 * @dev: the device
 * @pdn: of the QP
 * @key: the request's; changed to the one for mthca_revoke_key(), or to 0 if there is none
 *
 * An MR that is invalid already stays so.
 *
 * Return: 0 or -EINVAL.
 */
int mthca_post_invalidation(struct mthca_dev *dev, u32 pdn, u32 *key)
{
	const char *mistake;

	xa_lock(&dev->fastreg.regions);
	mistake = mthca_mark_invalid(mthca_region_at(dev, *key), pdn, key);
	xa_unlock(&dev->fastreg.regions);
	return mistake ? mthca_refuse(dev, -EINVAL, "key 0x%08x: %s", *key, mistake) : 0;
}

/* Returns the ticket after which the key reaches nothing. It may have been revoked before. */
u64 mthca_revoke_key(struct mthca_dev *dev, u32 key)
{
	struct mthca_region *region;
	u64 ticket;

	xa_lock(&dev->fastreg.regions);
	region = mthca_region_at(dev, key);
	if (mthca_is_posted_as(region, key))
		mthca_release(dev, region);
	ticket = region ? region->ticket : 0;
	xa_unlock(&dev->fastreg.regions);
	return ticket;
}

static bool mthca_is_remappable(const struct mthca_dev *dev, const struct mthca_region *region)
{
	const struct mthca_mpt *has = &region->mpt, *wanted = &region->wanted;

	return mthca_can_remap(dev) && mthca_is_installed(dev, &has->installed) &&
	       has->access == wanted->access && has->page_shift == wanted->page_shift &&
	       mthca_lkey_index(dev, has->lkey) == mthca_lkey_index(dev, wanted->lkey);
}

/* Makes a posted registration live. Returns false if that needs mthca_prepare_key() first. */
bool mthca_activate_key(struct mthca_dev *dev, u32 key)
{
	struct mthca_region *region;
	bool done = true;

	xa_lock(&dev->fastreg.regions);
	region = mthca_region_at(dev, key);
	if (mthca_is_posted_as(region, key) && !region->live) {
		done = mthca_is_synced(dev, region->ticket) && mthca_is_remappable(dev, region);
		if (done) {
			mthca_remap_pages(dev, &region->wanted, region->page);
			mthca_remap_entry(dev, &region->wanted);
			region->live = true;
		}
	}
	xa_unlock(&dev->fastreg.regions);
	return done;
}

static bool mthca_take_back(struct mthca_dev *dev, struct list_head *regions)
{
	struct mthca_region *region;
	bool done = true;

	list_for_each_entry(region, regions, take_back)
		done = done && mthca_mpt_hw2sw(dev, &region->mpt);
	return done;
}

static void mthca_sync_locked_or_reset(struct mthca_dev *dev, u64 ticket)
{
	struct mthca_fastreg *fastreg = &dev->fastreg;
	LIST_HEAD(revoked);

	lockdep_assert_held(&fastreg->mutex);
	if (mthca_is_synced(dev, ticket))
		return;

	xa_lock_irq(&fastreg->regions);
	ticket = ++fastreg->syncs_begun;
	list_splice_init(&fastreg->to_take_back, &revoked);
	xa_unlock_irq(&fastreg->regions);

	/* Consumers free the pages next, so a card that keeps the keys must lose its DMA. */
	if (!(mthca_can_remap(dev) ? mthca_sync_tpt(dev) : mthca_take_back(dev, &revoked)))
		mthca_declare_dead(dev, MTHCA_CAUSE_DESTROY_FAILED);
	atomic64_set(&fastreg->syncs_ended, ticket);
}

/* Returns once @ticket is served: by a sync that others may share, or by the card's death. */
void mthca_sync_or_reset(struct mthca_dev *dev, u64 ticket)
{
	if (mthca_is_synced(dev, ticket))
		return;

	guard(mutex)(&dev->fastreg.mutex);
	mthca_sync_locked_or_reset(dev, ticket);
}

/* Hands the card a synced region with its posted mapping. Drops the lock meanwhile. */
static int mthca_install(struct mthca_dev *dev, struct mthca_region *region)
	__must_hold(&dev->fastreg.regions.xa_lock)
{
	struct mthca_stamp start = mthca_stamp_now(dev);
	struct mthca_fastreg *fastreg = &dev->fastreg;
	struct mthca_mpt mpt = region->wanted;
	const __be64 *page = region->page;
	unsigned int noio_flags;
	int err;

	if (mthca_is_offline(dev))
		return -EIO;
	if (mthca_can_remap(dev))
		mthca_remap_pages(dev, &mpt, page);
	fastreg->installing = region;
	xa_unlock_irq(&fastreg->regions);

	noio_flags = memalloc_noio_save();
	err = mthca_can_remap(dev) ? mthca_mpt_sw2hw(dev, &mpt) :
				     mthca_mpt_install(dev, &mpt, mthca_copy_pages, &page);
	memalloc_noio_restore(noio_flags);

	xa_lock_irq(&fastreg->regions);
	fastreg->installing = NULL;
	mpt.pages = region->mpt.pages;
	region->mpt = mpt;
	region->live = !err;

	/* A reset meanwhile has erased the translations. */
	if (!err && mthca_died_since(dev, start))
		err = -EIO;
	if (err || !region->mr)
		mthca_release(dev, region);
	return err;
}

/**
 * mthca_prepare_key() - run the commands that a posted registration needs
 * @dev: the device
 * @key: one for which mthca_activate_key() returned false
 *
 * Return: 0 if that can be called again, or a negative errno.
 */
int mthca_prepare_key(struct mthca_dev *dev, u32 key)
{
	struct mthca_fastreg *fastreg = &dev->fastreg;
	struct mthca_region *region;
	int err = 0;
	u64 ticket;

	guard(mutex)(&fastreg->mutex);
	xa_lock_irq(&fastreg->regions);
	region = mthca_region_at(dev, key);
	ticket = region ? region->ticket : 0;
	xa_unlock_irq(&fastreg->regions);
	mthca_sync_locked_or_reset(dev, ticket);

	xa_lock_irq(&fastreg->regions);
	if (mthca_is_posted_as(region, key) && !region->live &&
	    mthca_is_synced(dev, region->ticket) && !mthca_is_remappable(dev, region))
		err = mthca_install(dev, region);
	xa_unlock_irq(&fastreg->regions);
	return err;
}

/* For an MR that is going away. Afterwards none of its keys reaches anything. */
void mthca_return_regions(struct mthca_fast_mr *mr)
{
	struct mthca_dev *dev = mr->mr.dev;
	struct mthca_region *region, *next;

	guard(mutex)(&dev->fastreg.mutex);
	xa_lock_irq(&dev->fastreg.regions);
	list_for_each_entry_safe(region, next, &mr->regions, entry)
		mthca_release(dev, region);
	xa_unlock_irq(&dev->fastreg.regions);
	mthca_sync_locked_or_reset(dev, mr->ticket);
}
