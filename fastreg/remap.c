// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Rewriting an MPT entry and its translations without a command: in host memory on a mem-free
 * card, and through the DDR BAR on a Tavor. The caller has checked that the card is alive, and
 * holds a spinlock, which the synchronize_rcu() before a reset waits for.
 */

#include <linux/io.h>

#include "base/base.h"
#include "fastreg/fastreg.h"
#include "firmware/cmd.h"
#include "firmware/firmware.h"
#include "formats/wqe.h"

/* Counts in the bits above the index, so that an entry's keys repeat as late as possible. */
u32 mthca_next_key(const struct mthca_dev *dev, u32 key)
{
	u32 stored = mthca_key_to_stored(dev, key);

	do {
		stored += dev->keys.size;
		if (dev->profile.sinai_keys &&
		    !(stored & MTHCA_SINAI_KEY_COPY) != !(stored & MTHCA_SINAI_KEY_SOURCE))
			stored += MTHCA_SINAI_KEY_COPY;
	} while (stored == MTHCA_LKEY_END);
	return mthca_key_from_stored(dev, stored);
}

/* A &mthca_page_source for an array of MTT entries. */
void mthca_copy_pages(void *cursor, __be64 *entries, size_t count)
{
	const __be64 **next = cursor;

	memcpy(entries, *next, count * sizeof(*entries));
	*next += count;
}

/* For an entry that no key reaches. */
void mthca_remap_pages(struct mthca_dev *dev, const struct mthca_mpt *mpt, const __be64 *page)
{
	if (dev->memfree)
		mthca_mtt_write_icm(dev, mpt->first_mtt, mpt->pages, mthca_copy_pages, &page);
	else
		__iowrite64_copy(dev->mtt.ddr + mpt->first_mtt * sizeof(*page), page, mpt->pages);
}

static void mthca_write_entry(struct mthca_dev *dev, const struct mthca_mpt *mpt, size_t offset,
			      const void *bytes, size_t size)
{
	size_t index = mthca_lkey_index(dev, mpt->lkey), contiguous;

	if (dev->memfree)
		memcpy(mthca_icm_entry(dev, MTHCA_TABLE_MPT, index, &contiguous) + offset, bytes,
		       size);
	else
		memcpy_toio(dev->fastreg.ddr_mpt + index * sizeof(struct mthca_mpt_entry) + offset,
			    bytes, size);
}

static void mthca_set_owner(struct mthca_dev *dev, const struct mthca_mpt *mpt, u8 owner)
{
	/* The card may read the entry at any time, and must find it whole once it owns it. */
	wmb();
	mthca_write_entry(dev, mpt, 0, &owner, sizeof(owner));
}

/* Gives a revoked entry the key and bounds of @mpt. The next doorbell may use the key. */
void mthca_remap_entry(struct mthca_dev *dev, const struct mthca_mpt *mpt)
{
	const size_t start = offsetof(struct mthca_mpt_entry, start);
	struct mthca_mpt_entry entry;

	entry.key = cpu_to_be32(mthca_key_to_stored(dev, mpt->lkey));
	entry.start = cpu_to_be64(mpt->start);
	entry.length = cpu_to_be64(mpt->length);
	entry.parent_key = entry.key;

	mthca_write_entry(dev, mpt, offsetof(struct mthca_mpt_entry, key), &entry.key,
			  sizeof(entry.key));
	mthca_write_entry(dev, mpt, start, (void *)&entry + start,
			  offsetofend(struct mthca_mpt_entry, parent_key) - start);
	mthca_set_owner(dev, mpt, MTHCA_MPT_OWNER_CARD);
}

/* The card may go on using its cached copy until mthca_sync_tpt(). */
void mthca_revoke_entry(struct mthca_dev *dev, const struct mthca_mpt *mpt)
{
	mthca_set_owner(dev, mpt, MTHCA_MPT_OWNER_SOFTWARE);
}

/* Empties the card's cache of entries. It sleeps, and returns as mthca_fw_teardown(). */
bool mthca_sync_tpt(struct mthca_dev *dev)
{
	return mthca_fw_teardown(dev, &(struct mthca_cmd){ .opcode = MTHCA_OP_SYNC_TPT });
}
