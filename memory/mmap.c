// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: The doorbell pages of processes
 *
 * A process must not write to a card that is being reset, nor ring a doorbell afterwards
 * for a queue that the reset has destroyed. So every mapping is emptied before a reset,
 * and the RDMA core's fault handler then supplies a dummy page. A process gets the real
 * page back when it next creates a CQ or an SRQ, without which it can have no QP, or has a
 * queue restored. The epoch page stays mapped throughout.
 */

#include <linux/delay.h>
#include <linux/sched/mm.h>

#include "base/base.h"
#include "memory/memory.h"

/* The total wait for mmap() calls in progress. It is bounded, so no process can block a reset. */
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

static int mthca_map_epoch_page(struct mthca_dev *dev, struct vm_area_struct *vma)
{
	if (vma_pages(vma) != 1 || vma->vm_flags & VM_WRITE)
		return mthca_refuse(dev, -EINVAL,
				    "epoch page: cannot map %lu %s bytes; it takes %lu read-only",
				    vma->vm_end - vma->vm_start,
				    vma->vm_flags & VM_WRITE ? "writable" : "read-only", PAGE_SIZE);

	vm_flags_clear(vma, VM_MAYWRITE);
	return vm_insert_page(vma, vma->vm_start, virt_to_page(dev->online.epoch_page));
}

int mthca_mmap(struct ib_ucontext *ibucontext, struct vm_area_struct *vma)
{
	struct mthca_ucontext *context = to_mthca_ucontext(ibucontext);
	struct mthca_dev *dev = to_mthca(ibucontext->device);
	pgprot_t prot = pgprot_noncached(vma->vm_page_prot);
	int err;

	if (context->restores && vma->vm_pgoff == MTHCA_EPOCH_PGOFF)
		return mthca_map_epoch_page(dev, vma);

	/*
	 * The core tracks only mappings made by rdma_user_mmap_io(), which also fills them.
	 * Let it map the page read-only, and then replace that with an inserted page.
	 */
	err = rdma_user_mmap_io(ibucontext, vma, mthca_uar_pfn(context), PAGE_SIZE,
				pgprot_noncached(vm_get_page_prot(VM_SHARED | VM_READ)), NULL);
	if (err)
		return mthca_refuse(dev, err,
				    "doorbell page: cannot map %lu %s bytes; it takes %lu shared",
				    vma->vm_end - vma->vm_start,
				    vma->vm_flags & VM_SHARED ? "shared" : "private", PAGE_SIZE);
	zap_special_vma_range(vma, vma->vm_start, PAGE_SIZE);
	vma->vm_page_prot = prot;
	/* This is where mthca_zap_mappings() looks for it. */
	vma->vm_pgoff = 0;

	guard(mutex)(&dev->contexts.mutex);
	mmgrab(vma->vm_mm);
	if (context->mm)
		mmdrop(context->mm);
	else
		list_add_tail(&context->entry, &dev->contexts.mapped);
	context->mm = vma->vm_mm;
	context->file = vma->vm_file;

	/* mmap() must not fail once the core tracks the VMA. The next CQ or SRQ retries. */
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

		/* Skip other files, and VMAs that the core does not track and so cannot zap. */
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
 * @stamp: set to the current stamp; the mapping lasts while that is installed
 *
 * A context may be shared with children, each with mappings of its own, so after a reset
 * this is done again whenever the caller's mm differs from the previous caller's.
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

/* unmap_mapping_range() finds a new VMA only after mmap() has dropped the mmap lock. */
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

	/* Each device node, such as a container's, has its own address_space. */
	list_for_each_entry(context, &dev->contexts.mapped, entry) {
		if (context->file->f_mapping != done)
			unmap_mapping_range(context->file->f_mapping, 0, PAGE_SIZE, true);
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
