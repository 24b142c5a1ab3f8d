// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Remapping
 *
 * A mem-free card reads its MPT and MTT from host memory, so software can give an entry
 * other pages and a new key without a command. The card's cache sets three rules:
 *
 * - An old key works until a SYNC_TPT that began after its revocation has ended.
 * - A key may not be reused before then, or the card would take it for the old one.
 * - Rights and page size change only by SW2HW_MPT, on an entry that is revoked and synced.
 *
 * An entry is installed by the first registration that needs it, since only that knows the
 * rights. So a reset, after which no entry is installed, leaves every MR invalid.
 */

#include "base/base.h"
#include "fastreg/remap.h"
#include "firmware/cmd.h"
#include "firmware/firmware.h"

static void mthca_set_owner(struct mthca_fast_mr *mr, u8 owner)
{
	WRITE_ONCE(*(u8 *)&mr->entry->flags, owner);
	dma_wmb();
}

/* The caller holds the table's lock with interrupts off, which a reset waits for. */
static struct mthca_fast_mr *mthca_find_fast_mr(struct mthca_dev *dev, u32 pdn, u32 key)
{
	struct mthca_fast_mr *mr = xa_load(&dev->fastreg.mrs, mthca_lkey_index(dev, key));

	if (!mr || mr->mr.mpt.pdn != pdn || (mr->mr.mpt.lkey ^ key) & ~MTHCA_KEY_TAG)
		return NULL;

	if (!mthca_is_installed(dev, &mr->mr.mpt.installed)) {
		mr->live = false;
		mr->valid = false;
	}
	return mr;
}

static void mthca_revoke(struct mthca_dev *dev, struct mthca_fast_mr *mr)
{
	if (!mr->live)
		return;

	mthca_set_owner(mr, MTHCA_MPT_OWNER_SOFTWARE);
	mr->live = false;
	mr->valid = false;

	if (mthca_is_synced(dev, mr->ticket))
		bitmap_zero(mr->revoked, MTHCA_KEY_TAG + 1);
	__set_bit(mr->key & MTHCA_KEY_TAG, mr->revoked);
	mr->ticket = dev->fastreg.syncs_begun + 1;
}

static bool mthca_is_installed_for(const struct mthca_dev *dev, const struct mthca_mpt *mpt,
				   const struct mthca_mapping *mapping)
{
	return mthca_is_installed(dev, &mpt->installed) && mpt->access == mapping->access &&
	       mpt->page_shift == mapping->page_shift;
}

static void mthca_copy_pages(void *cursor, __be64 *entries, size_t count)
{
	const __be64 **next = cursor;

	while (count--)
		WRITE_ONCE(*entries++, *(*next)++);
}

static void mthca_write_mapping(struct mthca_dev *dev, struct mthca_fast_mr *mr,
				const struct mthca_mapping *mapping, u32 pages)
{
	__be32 stored_key = cpu_to_be32(ror32(mapping->key, MTHCA_KEY_ROTATION));
	const __be64 *next = mr->page;

	mthca_mtt_write_icm(dev, mr->mr.mpt.first_mtt, pages, mthca_copy_pages, &next);
	mr->entry->key = stored_key;
	mr->entry->parent_key = stored_key;
	mr->entry->start = cpu_to_be64(mapping->iova);
	mr->entry->length = cpu_to_be64(mapping->length);
	dma_wmb();
	mthca_set_owner(mr, MTHCA_MPT_OWNER_CARD);

	mr->key = mapping->key;
	mr->live = true;
	mr->valid = true;
}

static enum mthca_remap_result mthca_refuse_key(struct mthca_dev *dev, u32 key, const char *reason)
{
	mthca_refuse(dev, -EINVAL, "key 0x%08x: %s", key, reason);
	return MTHCA_REMAP_REFUSED;
}

/**
 * mthca_remap() - make an MR valid, with the pages that were last mapped to it
 * @dev: the device
 * @pdn: of the QP
 * @mapping: the registration
 * @ticket: set if it needs a SYNC_TPT first
 *
 * The caller holds the lock of the table of MRs, with interrupts off.
 *
 * Return: the outcome. If a command is needed, call again after it.
 */
enum mthca_remap_result mthca_remap(struct mthca_dev *dev, u32 pdn,
				    const struct mthca_mapping *mapping, u64 *ticket)
{
	u64 in_page = BIT_ULL(mapping->page_shift) - 1;
	u64 pages = ((mapping->iova & in_page) + mapping->length + in_page) >> mapping->page_shift;
	struct mthca_fast_mr *mr;

	lockdep_assert_held(&dev->fastreg.mrs.xa_lock);
	mr = mthca_find_fast_mr(dev, pdn, mapping->key);
	if (!mr)
		return mthca_refuse_key(dev, mapping->key, "its MR has been deregistered");
	if (mr->valid)
		return mthca_refuse_key(dev, mapping->key, "its MR has not been invalidated");
	if (pages > READ_ONCE(mr->pages))
		return mthca_refuse_key(dev, mapping->key, "its length exceeds the mapped pages");
	if (!mthca_is_installed_for(dev, &mr->mr.mpt, mapping))
		return MTHCA_REMAP_NEEDS_INSTALL;

	mthca_revoke(dev, mr);
	if (test_bit(mapping->key & MTHCA_KEY_TAG, mr->revoked) &&
	    !mthca_is_synced(dev, mr->ticket)) {
		*ticket = mr->ticket;
		return MTHCA_REMAP_NEEDS_SYNC;
	}

	mthca_write_mapping(dev, mr, mapping, pages);
	return MTHCA_REMAP_DONE;
}

/**
 * mthca_invalidate() - revoke an MR's key
 * @dev: the device
 * @pdn: of the QP
 * @key: the key
 * @ticket: set to the SYNC_TPT after which the card can no longer reach the pages
 *
 * Locked as for mthca_remap(). An MR that is invalid already stays so.
 *
 * Return: the outcome, which is never that a command must come first.
 */
enum mthca_remap_result mthca_invalidate(struct mthca_dev *dev, u32 pdn, u32 key, u64 *ticket)
{
	struct mthca_fast_mr *mr;

	lockdep_assert_held(&dev->fastreg.mrs.xa_lock);
	mr = mthca_find_fast_mr(dev, pdn, key);
	if (!mr)
		return mthca_refuse_key(dev, key, "no MR from ib_alloc_mr() in the QP's PD has it");
	if (mr->valid && mr->key != key)
		return mthca_refuse_key(dev, key, "its MR is valid under another key");

	if (mr->valid)
		mthca_revoke(dev, mr);
	*ticket = mr->ticket;
	return MTHCA_REMAP_DONE;
}

static void mthca_sync_locked_or_reset(struct mthca_dev *dev, u64 ticket)
{
	struct mthca_cmd cmd = { .opcode = MTHCA_OP_SYNC_TPT };
	struct mthca_fastreg *fastreg = &dev->fastreg;

	lockdep_assert_held(&fastreg->mutex);
	if (mthca_is_synced(dev, ticket))
		return;

	scoped_guard(spinlock_irq, &fastreg->mrs.xa_lock)
		ticket = ++fastreg->syncs_begun;

	/* Consumers free the pages next, so if SYNC_TPT fails the card must lose its DMA. */
	if (!mthca_fw_teardown(dev, &cmd))
		mthca_declare_dead(dev, MTHCA_CAUSE_DESTROY_FAILED);
	atomic64_set(&fastreg->syncs_ended, ticket);
}

/* Returns once @ticket is served: by a SYNC_TPT that others may share, or by the card's death. */
void mthca_sync_tpt_or_reset(struct mthca_dev *dev, u64 ticket)
{
	if (mthca_is_synced(dev, ticket))
		return;

	guard(mutex)(&dev->fastreg.mutex);
	mthca_sync_locked_or_reset(dev, ticket);
}

/* Returns the MR, revoked and marked as not installed, or NULL if that is no longer needed. */
static struct mthca_fast_mr *mthca_uninstall(struct mthca_dev *dev, u32 pdn,
					     const struct mthca_mapping *mapping)
{
	struct mthca_fast_mr *mr = mthca_find_fast_mr(dev, pdn, mapping->key);

	if (!mr || mr->valid || mthca_is_installed_for(dev, &mr->mr.mpt, mapping))
		return NULL;

	mthca_revoke(dev, mr);
	mr->mr.mpt.installed = MTHCA_STAMP_NONE;
	return mr;
}

/**
 * mthca_remap_install() - install an MR's entry, empty, with the rights that a mapping needs
 * @dev: the device
 * @pdn: of the QP
 * @mapping: the registration for which mthca_remap() returned MTHCA_REMAP_NEEDS_INSTALL
 *
 * Return: 0 if mthca_remap() can now decide, or a negative errno.
 */
int mthca_remap_install(struct mthca_dev *dev, u32 pdn, const struct mthca_mapping *mapping)
{
	struct mthca_fastreg *fastreg = &dev->fastreg;
	struct mthca_fast_mr *mr;
	struct mthca_mpt mpt;
	int err;

	guard(mutex)(&fastreg->mutex);
	xa_lock_irq(&fastreg->mrs);
	mr = mthca_uninstall(dev, pdn, mapping);
	xa_unlock_irq(&fastreg->mrs);
	if (!mr)
		return 0;
	mthca_sync_locked_or_reset(dev, mr->ticket);

	/* Work on a copy, so that the stamp and mr->live change together under the lock. */
	mpt = mr->mr.mpt;
	mpt.access = mapping->access;
	mpt.page_shift = mapping->page_shift;
	err = mthca_mpt_sw2hw(dev, &mpt);
	if (err)
		return err;

	xa_lock_irq(&fastreg->mrs);
	mr->mr.mpt = mpt;
	mr->key = mpt.lkey;
	mr->live = true;
	xa_unlock_irq(&fastreg->mrs);
	return 0;
}

/* Takes an MR from the table and from the card. HW2SW_MPT would fail on a revoked entry. */
void mthca_remap_remove(struct mthca_dev *dev, struct mthca_fast_mr *mr)
{
	struct mthca_fastreg *fastreg = &dev->fastreg;

	guard(mutex)(&fastreg->mutex);
	scoped_guard(spinlock_irq, &fastreg->mrs.xa_lock) {
		__xa_erase(&fastreg->mrs, mthca_lkey_index(dev, mr->mr.mpt.lkey));
		if (mthca_is_installed(dev, &mr->mr.mpt.installed))
			mthca_revoke(dev, mr);
	}
	mthca_sync_locked_or_reset(dev, mr->ticket);
}
