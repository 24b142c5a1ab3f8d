// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Regions
 *
 * A region is one entry of the protection table (MPT), named by a key, and a
 * run of entries of the translation table (MTT), one for each page.
 */

#include <linux/bitrev.h>
#include <linux/genalloc.h>

#include "mthca_dev.h"
#include "mthca_wqe.h"

/* With the Sinai optimisation, these two bits of a stored key must be equal. */
#define MTHCA_SINAI_KEY_SOURCE	BIT(3)
#define MTHCA_SINAI_KEY_COPY	BIT(23)

/* Mem-free cards show a key rotated by this much. */
#define MTHCA_KEY_ROTATION	8

/* The lap fills the tag from the top, where the Sinai rule cannot swallow it. */
u32 mthca_stored_key(u32 number, u32 table_size, bool sinai)
{
	u32 key = (number & (table_size - 1)) | bitrev32(number >> ilog2(table_size));

	if (sinai) {
		key &= ~MTHCA_SINAI_KEY_COPY;
		if (key & MTHCA_SINAI_KEY_SOURCE)
			key |= MTHCA_SINAI_KEY_COPY;
	}

	/* On Tavor this key would end an SRQ's scatter list. */
	return key == MTHCA_LKEY_END ? key | BIT(24) : key;
}

u32 mthca_lkey_index(const struct mthca_dev *dev, u32 lkey)
{
	return mthca_table_index(&dev->keys, dev->memfree ? ror32(lkey, MTHCA_KEY_ROTATION) : lkey);
}

static u64 mthca_mtt_address(const struct mthca_dev *dev, unsigned long index)
{
	return dev->profile.table[MTHCA_TABLE_MTT].start + (u64)index * sizeof(__be64);
}

static void mthca_mtt_write_icm(struct mthca_dev *dev, unsigned long index, unsigned long left,
				mthca_page_source *source, void *cursor)
{
	while (left) {
		size_t room;
		__be64 *entries = mthca_icm_entry(dev, MTHCA_TABLE_MTT, index, &room);
		size_t count = min_t(size_t, left, room / sizeof(*entries));

		source(cursor, entries, count);
		index += count;
		left -= count;
	}
}

static int mthca_mtt_write_ddr(struct mthca_dev *dev, unsigned long index, unsigned long left,
			       mthca_page_source *source, void *cursor)
{
	struct mthca_mtt_box *box __free(kfree) = kmalloc_obj(*box);

	if (!box)
		return -ENOMEM;

	while (left) {
		size_t count = min_t(size_t, left, ARRAY_SIZE(box->entry));

		source(cursor, box->entry, count);
		if (dev->mtt.ddr) {
			__iowrite64_copy(dev->mtt.ddr + index * sizeof(__be64), box->entry, count);
		} else {
			/* The firmware is faster with pairs. The pad stays inside our segment. */
			size_t padded = ALIGN(count, 2);
			int err;

			if (padded > count)
				box->entry[count] = 0;
			box->address = cpu_to_be64(mthca_mtt_address(dev, index));
			box->rsvd = 0;
			err = mthca_fw_give(dev, MTHCA_OP_WRITE_MTT, padded, box,
					    offsetof(struct mthca_mtt_box, entry[padded]));
			if (err)
				return err;
		}
		index += count;
		left -= count;
	}
	return 0;
}

static void mthca_mtt_destroy(struct mthca_dev *dev, const struct mthca_region *region)
{
	if (!region->pages)
		return;

	mthca_icm_put(dev, MTHCA_TABLE_MTT, region->first_mtt, region->pages);
	gen_pool_free(dev->mtt.entries, region->first_mtt, region->pages);
}

static int mthca_mtt_create(struct mthca_dev *dev, struct mthca_region *region,
			    mthca_page_source *source, void *cursor)
{
	int err;

	if (!region->pages)
		return 0;

	/* Entry 0 is the firmware's, so 0 can mean failure. */
	region->first_mtt = gen_pool_alloc(dev->mtt.entries, region->pages);
	if (!region->first_mtt)
		return -ENOMEM;

	err = mthca_icm_get(dev, MTHCA_TABLE_MTT, region->first_mtt, region->pages);
	if (err) {
		gen_pool_free(dev->mtt.entries, region->first_mtt, region->pages);
		return err;
	}

	if (dev->memfree)
		mthca_mtt_write_icm(dev, region->first_mtt, region->pages, source, cursor);
	else
		err = mthca_mtt_write_ddr(dev, region->first_mtt, region->pages, source, cursor);
	if (err)
		mthca_mtt_destroy(dev, region);
	return err;
}

static int mthca_mpt_install(struct mthca_dev *dev, struct mthca_region *region)
{
	u32 key = mthca_stored_key(region->number, dev->keys.size, dev->profile.sinai_keys);
	u32 flags = MTHCA_MPT_SOFTWARE | MTHCA_MPT_MEM_CYCLES | MTHCA_MPT_REGION |
		    MTHCA_MPT_LOCAL_READ | region->access;
	struct mthca_mpt mpt = {
		.flags = cpu_to_be32(flags | (region->pages ? 0 : MTHCA_MPT_PHYSICAL)),
		.key = cpu_to_be32(key),
		.pdn = cpu_to_be32(region->pdn),
		.start = cpu_to_be64(region->start),
		.length = cpu_to_be64(region->length),
	};
	int err;

	if (region->pages) {
		u64 mtt = mthca_mtt_address(dev, region->first_mtt);

		mpt.page_order = cpu_to_be32(region->page_shift - MTHCA_PAGE_SHIFT);
		mpt.mtt_hi = cpu_to_be32(upper_32_bits(mtt));
		mpt.mtt_lo = cpu_to_be32(lower_32_bits(mtt));
	}
	region->lkey = dev->memfree ? rol32(key, MTHCA_KEY_ROTATION) : key;

	err = mthca_fw_give(dev, MTHCA_OP_SW2HW_MPT, mthca_table_index(&dev->keys, region->number),
			    &mpt, sizeof(mpt));
	if (err && !mthca_is_dead(dev))
		mthca_warn_limited(dev, "SW2HW_MPT failed (%d)\n", err);
	return err;
}

int mthca_region_create(struct mthca_dev *dev, struct mthca_region *region,
			mthca_page_source *source, void *cursor)
{
	int err;

	err = mthca_table_alloc(dev, &dev->keys, &region->number);
	if (err)
		return err;

	err = mthca_mtt_create(dev, region, source, cursor);
	if (err)
		goto free_key;

	err = mthca_mpt_install(dev, region);
	if (err)
		goto destroy_mtt;
	return 0;

destroy_mtt:
	mthca_mtt_destroy(dev, region);
free_key:
	mthca_table_free(dev, &dev->keys, region->number);
	return err;
}

void mthca_region_destroy(struct mthca_dev *dev, struct mthca_region *region)
{
	struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_HW2SW_MPT,
		.op_mod = MTHCA_HW2SW_NO_OUTPUT,
		.in_mod = mthca_table_index(&dev->keys, region->number),
	};

	mthca_fw_release(dev, &cmd);
	if (cmd.status)
		mthca_warn(dev, "HW2SW_MPT failed (%d)\n", mthca_status_errno(cmd.status));

	mthca_mtt_destroy(dev, region);
	mthca_table_free(dev, &dev->keys, region->number);
}

int mthca_regions_start(struct mthca_dev *dev)
{
	const struct mthca_extent *table = &dev->profile.table[MTHCA_TABLE_MTT];
	/* The firmware writes its own entries: share no cache line with them. */
	unsigned long first = ALIGN(dev->limits.reserved_mtts,
				    max_t(u32, BIT(dev->profile.log_mtt_segment),
					  dma_get_cache_alignment() / sizeof(__be64)));
	int node = dev_to_node(&dev->pdev->dev);

	dev->mtt.entries = gen_pool_create(dev->profile.log_mtt_segment, node);
	if (!dev->mtt.entries)
		return -ENOMEM;
	if (first >= table->entries ||
	    gen_pool_add(dev->mtt.entries, first, table->entries - first, node)) {
		gen_pool_destroy(dev->mtt.entries);
		return -ENOMEM;
	}

	/* A 32-bit kernel has no room for the mapping. Commands do the same job. */
	if (mthca_has_ddr_bar(dev) && IS_ENABLED(CONFIG_64BIT))
		dev->mtt.ddr = ioremap(mthca_ddr_address(dev, table->start), table->size);
	return 0;
}

void mthca_regions_stop(struct mthca_dev *dev)
{
	if (dev->mtt.ddr)
		iounmap(dev->mtt.ddr);

	/* A consumer's leak must not become the pool's BUG(). */
	if (gen_pool_avail(dev->mtt.entries) == gen_pool_size(dev->mtt.entries))
		gen_pool_destroy(dev->mtt.entries);
	else
		mthca_warn(dev, "A memory region was never deregistered.\n");
}
