/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/**
 * DOC: Fast registration
 *
 * These cards have no WQE that registers or invalidates memory. But software may rewrite an
 * MPT entry and its translations in the card's tables, under three rules:
 *
 * - A revoked key works until a SYNC_TPT that began after its revocation has ended.
 * - Until then it would reach any pages that are written to its translations.
 * - Rights and page size change only by SW2HW_MPT, on an entry that is revoked and synced.
 *
 * So an MR from ib_alloc_mr() has no entry of its own. For each registration it borrows a
 * region, an entry with its translations, from a pool, and gets that region's next key::
 *
 *           ib_map_mr_sg()          IB_WR_REG_MR          the request is issued
 *   clean ----------------> mapped --------------> posted ---------------------> live
 *     ^                                                                           |
 *     '------------------------------- dirty <------------------------------------'
 *                 SYNC_TPT                            IB_WR_LOCAL_INV
 *
 * If no region is clean, a dirty one is lent, and the request waits for the SYNC_TPT. A region
 * is installed by the first registration that uses it, since only that knows the rights. So a
 * reset, after which none is installed, leaves every MR invalid.
 *
 * If the CPU cannot reach the tables, every registration takes WRITE_MTT and SW2HW_MPT, and a
 * sync is a HW2SW_MPT for each revoked region.
 */

#ifndef MTHCA_FASTREG_H
#define MTHCA_FASTREG_H

#include "memory/memory.h"

/* The size that consumers are told. Each MR takes this many of the card's translations. */
#define MTHCA_FAST_MR_PAGES	256

/* The part of a key that the consumer may change. */
#define MTHCA_KEY_TAG		GENMASK(7, 0)

/**
 * struct mthca_pool - the regions for the MRs of one PD and size
 * @entry: in the device's list
 * @clean: the free regions whose old key is dead, the latest used first
 * @dirty: the other free regions, the oldest first
 * @pdn: of the PD
 * @pages: the most that a region can map
 * @mrs: that borrow from it
 * @regions: free or lent
 * @short_of_room: the log has said that there was no room for a region
 */
struct mthca_pool {
	struct list_head entry;
	struct list_head clean;
	struct list_head dirty;
	u32 pdn;
	u32 pages;
	u32 mrs;
	u32 regions;
	bool short_of_room;
};

/**
 * struct mthca_region - an MPT entry and its translations
 * @entry: in a list of @pool if it is free, and else in that of @mr
 * @take_back: in the device's list
 * @pool: its pool
 * @mr: that has borrowed it, or NULL
 * @mpt: its place in the tables, and what the card was last given
 * @wanted: the same with the key, bounds, rights and page size of the posted registration
 * @offered_key: from ib_map_mr_sg()
 * @live: the card has @wanted
 * @ticket: the sync that ends its last revoked key
 * @page: the MTT entries from ib_map_mr_sg()
 * @pages: in @page
 * @offset: of the first byte in the first page
 */
struct mthca_region {
	struct list_head entry;
	struct list_head take_back;
	struct mthca_pool *pool;
	struct mthca_fast_mr *mr;
	struct mthca_mpt mpt;
	struct mthca_mpt wanted;
	u32 offered_key;
	bool live;
	u64 ticket;
	__be64 *page;
	u32 pages;
	u32 offset;
};

/**
 * struct mthca_fast_mr - an MR from ib_alloc_mr()
 * @mr: has no MPT entry
 * @pool: where it borrows
 * @regions: all that it has borrowed
 * @mapped: the one for its next registration
 * @registered: the one whose registration is posted, and whose invalidation is not
 * @ticket: the sync that ends the last key that it has had
 */
struct mthca_fast_mr {
	struct mthca_mr mr;
	struct mthca_pool *pool;
	struct list_head regions;
	struct mthca_region *mapped;
	struct mthca_region *registered;
	u64 ticket;
};

#define to_mthca_fast_mr(ib_mr)	container_of(ib_mr, struct mthca_fast_mr, mr.ibmr)

static inline bool mthca_has_fastreg(const struct mthca_dev *dev)
{
	return dev->fastreg.wq;
}

static inline bool mthca_can_remap(const struct mthca_dev *dev)
{
	return dev->memfree || dev->fastreg.ddr_mpt;
}

static inline bool mthca_is_synced(const struct mthca_dev *dev, u64 ticket)
{
	return atomic64_read(&dev->fastreg.syncs_ended) >= ticket;
}

/* consumers.c */
void mthca_pd_note_owner(struct mthca_pd *pd);
int mthca_check_client(const struct mthca_pd *pd, const char *object);

/* pool.c */
int mthca_fastreg_start(struct mthca_dev *dev);
void mthca_fastreg_stop(struct mthca_dev *dev);
struct mthca_pool *mthca_pool_join(struct mthca_dev *dev, const struct mthca_pd *pd, u32 pages);
void mthca_pool_leave(struct mthca_dev *dev, struct mthca_pool *pool);

/* region.c, in any context */
struct mthca_region *mthca_borrow_region(struct mthca_fast_mr *mr);

/* region.c, under a queue's lock, taken with spin_lock_irqsave() */
int mthca_post_registration(struct mthca_dev *dev, const struct ib_reg_wr *wr);
int mthca_post_invalidation(struct mthca_dev *dev, u32 pdn, u32 *key);
bool mthca_activate_key(struct mthca_dev *dev, u32 key);
u64 mthca_revoke_key(struct mthca_dev *dev, u32 key);

/* region.c, in a context that may sleep */
int mthca_prepare_key(struct mthca_dev *dev, u32 key);
void mthca_sync_or_reset(struct mthca_dev *dev, u64 ticket);
void mthca_return_regions(struct mthca_fast_mr *mr);

/* remap.c */
u32 mthca_next_key(const struct mthca_dev *dev, u32 key);
void mthca_remap_pages(struct mthca_dev *dev, const struct mthca_mpt *mpt, const __be64 *page);
void mthca_remap_entry(struct mthca_dev *dev, const struct mthca_mpt *mpt);
void mthca_revoke_entry(struct mthca_dev *dev, const struct mthca_mpt *mpt);
void mthca_copy_pages(void *cursor, __be64 *entries, size_t count);
bool mthca_sync_tpt(struct mthca_dev *dev);

#endif
