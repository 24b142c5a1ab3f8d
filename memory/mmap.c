// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: The doorbell pages of processes
 *
 * No store may reach a card that is being reset, and no doorbell for a lost queue the card
 * that follows. So every mapping is emptied before a reset, and the RDMA core's fault
 * handler then supplies a dummy page. A process gets the real page back when it next
 * creates a CQ or an SRQ, without which it can have no QP.
 */

#include <linux/delay.h>
#include <linux/sched/mm.h>

#include "base/base.h"
#include "memory/memory.h"

/* For all the mmap() calls that are under way, so that no process can hold a reset up. */
#define MTHCA_MMAP_WAIT		msecs_to_jiffies(50)

static unsigned long mthca_uar_pfn(const struct mthca_ucontext *context)
{
	return PHYS_PFN(mthca_uar_address(to_mthca(context->ibucontext.device), &context->uar));
}

/* Unlike a remapped range, a page that was inserted can be taken away without the mmap lock. */
static int mthca_insert_uar(const struct mthca_ucontext *context, struct vm_area_struct *vma)
{
	/* The VMA's own protection is also that of the dummy page, which is memory. */
	vm_fault_t fault = vmf_insert_pfn_prot(vma, vma->vm_start, mthca_uar_pfn(context),
					       pgprot_decrypted(vma->vm_page_prot));

	return vm_fault_to_errno(fault, 0);
}

static void mthca_set_refilled(struct mthca_ucontext *context, struct mm_struct *mm)
{
	if (mm)
		mmgrab(mm);
	if (context->refilled_mm)
		mmdrop(context->refilled_mm);
	WRITE_ONCE(context->refilled_mm, mm);
}

static void mthca_note_zapped(struct mthca_ucontext *context)
{
	mthca_set_refilled(context, NULL);
	WRITE_ONCE(context->zapped, true);
}

int mthca_mmap(struct ib_ucontext *ibucontext, struct vm_area_struct *vma)
{
	struct mthca_ucontext *context = to_mthca_ucontext(ibucontext);
	struct mthca_dev *dev = to_mthca(ibucontext->device);
	pgprot_t prot = pgprot_noncached(vma->vm_page_prot);
	int err;

	/* The core must adopt the mapping, and can only do that by filling it. */
	err = rdma_user_mmap_io(ibucontext, vma, mthca_uar_pfn(context), PAGE_SIZE,
				pgprot_noncached(vm_get_page_prot(VM_SHARED | VM_READ)), NULL);
	if (err)
		return mthca_refuse(dev, err,
				    "doorbell page: cannot map %lu %s bytes; it takes %lu shared",
				    vma->vm_end - vma->vm_start,
				    vma->vm_flags & VM_SHARED ? "shared" : "private", PAGE_SIZE);
	zap_special_vma_range(vma, vma->vm_start, PAGE_SIZE);
	vma->vm_page_prot = prot;

	guard(mutex)(&dev->contexts.mutex);
	mmgrab(vma->vm_mm);
	if (context->mm)
		mmdrop(context->mm);
	else
		list_add_tail(&context->entry, &dev->contexts.mapped);
	context->mm = vma->vm_mm;
	context->file = vma->vm_file;

	/* The core would not let go of the mapping after a failure here. Try again later. */
	if (mthca_is_offline(dev) || mthca_insert_uar(context, vma))
		mthca_note_zapped(context);
	return 0;
}

/* The caller holds the mmap lock for writing, which keeps the dummy page from coming back. */
static int mthca_refill_mappings(struct mthca_ucontext *context, struct mthca_stamp stamp)
{
	struct mthca_dev *dev = to_mthca(context->ibucontext.device);
	struct vma_iterator mappings;
	struct vm_area_struct *vma;

	guard(mutex)(&dev->contexts.mutex);
	if (mthca_died_since(dev, stamp))
		return mthca_refuse_died(dev, "doorbell page");

	vma_iter_init(&mappings, current->mm, 0);
	for_each_vma(mappings, vma) {
		int err;

		/* The core could not take the page back from a copy that it has failed to track. */
		if (vma->vm_file != context->file || !vma->vm_private_data)
			continue;
		zap_special_vma_range(vma, vma->vm_start, PAGE_SIZE);
		err = mthca_insert_uar(context, vma);
		if (err)
			return mthca_refuse(dev, err, "doorbell page: cannot map it again at 0x%lx",
					    vma->vm_start);
	}
	mthca_set_refilled(context, current->mm);
	return 0;
}

/**
 * mthca_map_doorbells_again() - give the calling process its doorbell page back
 * @context: the process's
 * @stamp: set to that of the page
 *
 * A context may be shared with children, each with mappings of its own, so after a
 * reset this is done again whenever the caller is not the process of last time.
 *
 * Return: 0 or a negative errno.
 */
int mthca_map_doorbells_again(struct mthca_ucontext *context, struct mthca_stamp *stamp)
{
	struct mthca_dev *dev = to_mthca(context->ibucontext.device);
	int err;

	*stamp = mthca_stamp_now(dev);
	if (mthca_is_offline(dev))
		return mthca_refuse_died(dev, "doorbell page");
	if (!READ_ONCE(context->zapped) || READ_ONCE(context->refilled_mm) == current->mm)
		return 0;

	if (mmap_write_lock_killable(current->mm))
		return mthca_refuse(dev, -EINTR,
				    "doorbell page: killed while waiting to map it again");
	err = mthca_refill_mappings(context, *stamp);
	mmap_write_unlock(current->mm);
	return err;
}

/* A new mapping can be found through its file only once mmap() has let go of the lock. */
static void mthca_wait_for_mmap(struct mm_struct *mm, unsigned long deadline)
{
	while (!mmap_read_trylock(mm)) {
		if (time_after(jiffies, deadline))
			return;
		fsleep(USEC_PER_MSEC);
	}
	mmap_read_unlock(mm);
}

/* Takes every process's doorbell page away. The device is offline. */
void mthca_zap_mappings(struct mthca_dev *dev)
{
	unsigned long deadline = jiffies + MTHCA_MMAP_WAIT;
	struct address_space *done = NULL;
	struct mthca_ucontext *context;

	guard(mutex)(&dev->contexts.mutex);
	list_for_each_entry(context, &dev->contexts.mapped, entry) {
		mthca_wait_for_mmap(context->mm, deadline);
		mthca_note_zapped(context);
	}

	/* Each node of the device, a container's for one, has its own list of mappings. */
	list_for_each_entry(context, &dev->contexts.mapped, entry) {
		if (context->file->f_mapping != done)
			unmap_mapping_range(context->file->f_mapping, 0, 0, true);
		done = context->file->f_mapping;
	}
}

void mthca_forget_mappings(struct mthca_ucontext *context)
{
	guard(mutex)(&to_mthca(context->ibucontext.device)->contexts.mutex);
	mthca_set_refilled(context, NULL);
	if (context->mm) {
		list_del(&context->entry);
		mmdrop(context->mm);
	}
}

void mthca_mappings_init(struct mthca_dev *dev)
{
	mutex_init(&dev->contexts.mutex);
	INIT_LIST_HEAD(&dev->contexts.mapped);
}
