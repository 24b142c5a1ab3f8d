// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: MPTs and MTTs
 *
 * An entry of the memory protection table (MPT) is named by a key. It points to a
 * run of entries of the memory translation table (MTT), one for each page. A run
 * is aligned to its size, as real cards have always had it.
 */

#include <linux/bitrev.h>
#include <linux/genalloc.h>

#include "base/base.h"
#include "firmware/firmware.h"
#include "formats/wqe.h"
#include "memory/memory.h"

/*
 * The generation is bit-reversed into the top of the key, so it reaches bit 23, which a Sinai
 * overwrites, as late as possible.
 */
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
EXPORT_SYMBOL_IF_KUNIT(mthca_stored_key);

static u64 mthca_mtt_address(const struct mthca_dev *dev, unsigned long index)
{
	return dev->profile.table[MTHCA_TABLE_MTT].start + (u64)index * sizeof(__be64);
}

/* Any context. */
void mthca_mtt_write_icm(struct mthca_dev *dev, unsigned long index, unsigned long left,
			 mthca_page_source *source, void *cursor)
{
	while (left) {
		size_t contiguous;
		__be64 *entries = mthca_icm_entry(dev, MTHCA_TABLE_MTT, index, &contiguous);
		size_t count = min_t(size_t, left, contiguous / sizeof(*entries));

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
		return mthca_refuse_no_memory(dev, "page list");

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
			err = mthca_fw_cmd_in(dev, MTHCA_OP_WRITE_MTT, padded, box,
					      offsetof(struct mthca_mtt_box, entry[padded]));
			if (err)
				return err;
		}
		index += count;
		left -= count;
	}
	return 0;
}

static void mthca_mtt_destroy(struct mthca_dev *dev, const struct mthca_mpt *mpt)
{
	if (!mpt->pages)
		return;

	mthca_icm_put(dev, MTHCA_TABLE_MTT, mpt->first_mtt, mpt->pages);
	gen_pool_free(dev->mtt.entries, mpt->first_mtt, mpt->pages);
}

static int mthca_mtt_create(struct mthca_dev *dev, struct mthca_mpt *mpt)
{
	struct genpool_data_align alignment;
	int err;

	if (!mpt->pages)
		return 0;

	/* Entry 0 is the firmware's, so 0 can mean failure. */
	alignment.align = roundup_pow_of_two(min_t(unsigned long, mpt->pages, SZ_1G));
	mpt->first_mtt = gen_pool_alloc_algo(dev->mtt.entries, mpt->pages,
					     gen_pool_first_fit_align, &alignment);
	if (!mpt->first_mtt)
		return mthca_refuse(dev, -ENOMEM,
				    "table of pages (num_mtt): no aligned run of %lu entries among the %zu free of %llu",
				    mpt->pages, gen_pool_avail(dev->mtt.entries),
				    dev->profile.table[MTHCA_TABLE_MTT].entries);

	err = mthca_icm_get(dev, MTHCA_TABLE_MTT, mpt->first_mtt, mpt->pages);
	if (err)
		gen_pool_free(dev->mtt.entries, mpt->first_mtt, mpt->pages);
	return err;
}

int mthca_mpt_sw2hw(struct mthca_dev *dev, struct mthca_mpt *mpt)
{
	u32 flags = MTHCA_MPT_SOFTWARE | MTHCA_MPT_MEM_CYCLES | MTHCA_MPT_REGION |
		    MTHCA_MPT_LOCAL_READ | mpt->access;
	struct mthca_mpt_entry entry = {
		.flags = cpu_to_be32(flags | (mpt->pages ? 0 : MTHCA_MPT_PHYSICAL)),
		.key = cpu_to_be32(mthca_key_to_stored(dev, mpt->lkey)),
		.pdn = cpu_to_be32(mpt->pdn),
		.start = cpu_to_be64(mpt->start),
		.length = cpu_to_be64(mpt->length),
	};
	int err;

	if (mpt->pages) {
		u64 mtt = mthca_mtt_address(dev, mpt->first_mtt);

		entry.page_order = cpu_to_be32(mpt->page_shift - MTHCA_PAGE_SHIFT);
		entry.mtt_hi = cpu_to_be32(upper_32_bits(mtt));
		entry.mtt_lo = cpu_to_be32(lower_32_bits(mtt));
	}

	err = mthca_fw_install(dev, MTHCA_OP_SW2HW_MPT, mthca_lkey_index(dev, mpt->lkey), &entry,
			       sizeof(entry), &mpt->installed);
	if (err && !mthca_is_offline(dev))
		mthca_warn_ratelimited(dev, "SW2HW_MPT failed (%d)\n", err);
	return err;
}

/**
 * mthca_mpt_install() - write an MPT and its MTTs, and hand them to the card
 * @dev: the device
 * @mpt: has its key and its run of MTT entries
 * @source: gives the pages' bus addresses, in order
 * @cursor: for @source
 *
 * Return: 0 or a negative errno.
 */
int mthca_mpt_install(struct mthca_dev *dev, struct mthca_mpt *mpt,
		      mthca_page_source *source, void *cursor)
{
	int err = 0;

	/* Commands fail by themselves while offline, but direct MTT writes need this check. */
	if (mthca_is_offline(dev) && !mthca_is_restorer(dev))
		return mthca_refuse_died(dev, "new MR");

	if (dev->memfree)
		mthca_mtt_write_icm(dev, mpt->first_mtt, mpt->pages, source, cursor);
	else if (mpt->pages)
		err = mthca_mtt_write_ddr(dev, mpt->first_mtt, mpt->pages, source, cursor);
	if (err)
		return err;
	return mthca_mpt_sw2hw(dev, mpt);
}

static void mthca_mpt_free_number(struct mthca_dev *dev, const struct mthca_mpt *mpt)
{
	if (mpt->paired)
		mthca_table_free(dev, &dev->keys, mpt->number + 1);
	mthca_table_free(dev, &dev->keys, mpt->number);
}

/* Gives an MPT its key and its run of MTT entries. It sends no SW2HW_MPT. */
int mthca_mpt_alloc(struct mthca_dev *dev, struct mthca_mpt *mpt)
{
	int err = mpt->paired ? mthca_table_alloc_pair(dev, &dev->keys, &mpt->number) :
				mthca_table_alloc(dev, &dev->keys, &mpt->number);

	if (err)
		return err;

	mpt->lkey = mthca_key_from_stored(dev, mthca_stored_key(mpt->number, dev->keys.size,
								dev->profile.sinai_keys));
	err = mthca_mtt_create(dev, mpt);
	if (err)
		mthca_mpt_free_number(dev, mpt);
	return err;
}

void mthca_mpt_free(struct mthca_dev *dev, const struct mthca_mpt *mpt)
{
	mthca_mtt_destroy(dev, mpt);
	mthca_mpt_free_number(dev, mpt);
}

/**
 * mthca_mpt_create() - give an MPT a key and MTT entries, and install it
 * @dev: the device
 * @mpt: the caller sets the fields before lkey; this sets lkey
 * @source: gives the pages' bus addresses, in order
 * @cursor: for @source
 *
 * Return: 0 or a negative errno.
 */
int mthca_mpt_create(struct mthca_dev *dev, struct mthca_mpt *mpt,
		     mthca_page_source *source, void *cursor)
{
	int err = mthca_mpt_alloc(dev, mpt);

	if (err)
		return err;

	err = mthca_mpt_install(dev, mpt, source, cursor);
	if (err)
		mthca_mpt_free(dev, mpt);
	return err;
}

/* Revokes an MPT's key by a command. Returns as mthca_fw_teardown(). */
bool mthca_mpt_hw2sw(struct mthca_dev *dev, const struct mthca_mpt *mpt)
{
	struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_HW2SW_MPT,
		.op_mod = MTHCA_HW2SW_NO_OUTPUT,
		.in_mod = mthca_lkey_index(dev, mpt->lkey),
		.installed = &mpt->installed,
	};

	if (mthca_fw_teardown(dev, &cmd))
		return true;

	mthca_warn_ratelimited(dev, "HW2SW_MPT failed (%d)\n", mthca_status_errno(cmd.status));
	return false;
}

/**
 * mthca_mpt_destroy() - take an MPT back from the card, which revokes its key
 * @dev: the device
 * @mpt: the MPT
 *
 * Sets @mpt->quarantined if the card keeps it. The caller must then keep its pages
 * too.
 */
void mthca_mpt_destroy(struct mthca_dev *dev, struct mthca_mpt *mpt)
{
	if (!mpt->quarantined)
		mpt->quarantined = !mthca_mpt_hw2sw(dev, mpt);
	if (mpt->quarantined) {
		if (mpt->pages)
			mthca_quarantine_mtt(dev, mpt->first_mtt, mpt->pages);
		return;
	}

	mthca_mpt_free(dev, mpt);
}

int mthca_mpts_start(struct mthca_dev *dev)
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
EXPORT_SYMBOL_IF_KUNIT(mthca_mpts_start);

void mthca_mpts_stop(struct mthca_dev *dev)
{
	if (dev->mtt.ddr)
		iounmap(dev->mtt.ddr);

	/* gen_pool_destroy() hits a BUG() if a consumer has leaked an MR. Leak the pool too. */
	if (gen_pool_avail(dev->mtt.entries) == gen_pool_size(dev->mtt.entries))
		gen_pool_destroy(dev->mtt.entries);
	else
		mthca_warn(dev, "A memory region was never deregistered.\n");
}
EXPORT_SYMBOL_IF_KUNIT(mthca_mpts_stop);
