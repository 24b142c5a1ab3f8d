/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* An MR whose MPT entry is rewritten in place. */

#ifndef MTHCA_FASTREG_REMAP_H
#define MTHCA_FASTREG_REMAP_H

#include "memory/memory.h"

/* The part of a key that the consumer chooses. */
#define MTHCA_KEY_TAG	GENMASK(7, 0)

/**
 * struct mthca_fast_mr - an MR from ib_alloc_mr()
 * @mr: its MPT has the rights and page size with which it was last installed
 * @entry: the MPT entry in context memory
 * @key: in @entry
 * @live: @entry belongs to the card
 * @valid: @entry is live and holds a consumer's mapping, not the empty one of SW2HW_MPT
 * @ticket: the number of the SYNC_TPT that clears the @revoked keys from the card's cache
 * @revoked: the tags of the keys that the card may still have in its cache
 * @offset: of the first byte in the first page
 * @pages: in @page
 * @page: the MTT entries for the next registration
 *
 * The last three are the consumer's, through ib_map_mr_sg(). The others are under the lock
 * of the device's table of these MRs.
 */
struct mthca_fast_mr {
	struct mthca_mr mr;
	struct mthca_mpt_entry *entry;
	u32 key;
	bool live;
	bool valid;
	u64 ticket;
	DECLARE_BITMAP(revoked, MTHCA_KEY_TAG + 1);
	u32 offset;
	u32 pages;
	__be64 page[];
};

static inline struct mthca_fast_mr *to_mthca_fast_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct mthca_fast_mr, mr.ibmr);
}

/* What an IB_WR_REG_MR asks for, apart from the pages. */
struct mthca_mapping {
	u64 iova;
	u64 length;
	u32 key;
	u16 access;	/* as the MPT has it */
	u8 page_shift;
};

enum mthca_remap_result {
	MTHCA_REMAP_DONE,
	MTHCA_REMAP_REFUSED,
	MTHCA_REMAP_NEEDS_SYNC,
	MTHCA_REMAP_NEEDS_INSTALL,
};

static inline bool mthca_is_synced(const struct mthca_dev *dev, u64 ticket)
{
	return atomic64_read(&dev->fastreg.syncs_ended) >= ticket;
}

enum mthca_remap_result mthca_remap(struct mthca_dev *dev, u32 pdn,
				    const struct mthca_mapping *mapping, u64 *ticket);
enum mthca_remap_result mthca_invalidate(struct mthca_dev *dev, u32 pdn, u32 key, u64 *ticket);
void mthca_sync_tpt_or_reset(struct mthca_dev *dev, u64 ticket);
int mthca_remap_install(struct mthca_dev *dev, u32 pdn, const struct mthca_mapping *mapping);
void mthca_remap_remove(struct mthca_dev *dev, struct mthca_fast_mr *mr);

#endif
