// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* User contexts: a page of doorbells for each. */

#include "base/base.h"
#include "memory/memory.h"
#include "verbs/verbs.h"

#define to_mthca_ucontext(context) container_of(context, struct mthca_ucontext, ibucontext)

int mthca_alloc_ucontext(struct ib_ucontext *ibucontext, struct ib_udata *udata)
{
	struct mthca_ucontext *context = to_mthca_ucontext(ibucontext);
	struct mthca_dev *dev = to_mthca(ibucontext->device);
	struct mthca_alloc_ucontext_resp resp = {
		.qp_tab_size = dev->qps.size,
		.uarc_size = dev->memfree ? MTHCA_UARC_SIZE : 0,
	};
	int err;

	if (mthca_is_dead(dev))
		return -EAGAIN;

	err = mthca_uar_create(dev, &context->uar);
	if (err)
		return err;

	err = ib_respond_udata(udata, resp);
	if (err)
		mthca_uar_destroy(dev, &context->uar);
	return err;
}

void mthca_dealloc_ucontext(struct ib_ucontext *ibucontext)
{
	mthca_uar_destroy(to_mthca(ibucontext->device), &to_mthca_ucontext(ibucontext)->uar);
}

/*
 * Having this operation lets the core take the device from a process that will
 * not close it. The core does all the work, and points the doorbells at a
 * dummy page.
 */
void mthca_disassociate_ucontext(struct ib_ucontext *ibucontext)
{
}

int mthca_mmap(struct ib_ucontext *ibucontext, struct vm_area_struct *vma)
{
	phys_addr_t page = mthca_uar_address(to_mthca(ibucontext->device),
					     &to_mthca_ucontext(ibucontext)->uar);

	return rdma_user_mmap_io(ibucontext, vma, PHYS_PFN(page), PAGE_SIZE,
				 pgprot_noncached(vma->vm_page_prot), NULL);
}
