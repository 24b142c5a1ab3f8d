// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* User contexts: a page of doorbells for each. */

#include <linux/module.h>

#include "base/base.h"
#include "memory/memory.h"
#include "verbs/verbs.h"

int mthca_alloc_ucontext(struct ib_ucontext *ibucontext, struct ib_udata *udata)
{
	struct mthca_ucontext *context = to_mthca_ucontext(ibucontext);
	struct mthca_dev *dev = to_mthca(ibucontext->device);
	struct mthca_alloc_ucontext_resp resp = {
		.qp_tab_size = dev->qps.size,
		.uarc_size = dev->memfree ? MTHCA_UARC_SIZE : 0,
	};
	int err;

	/* The core takes no module reference for a driver that has disassociate_ucontext. */
	if (!try_module_get(THIS_MODULE))
		return mthca_refuse(dev, -ENODEV, "new context: the driver is being unloaded");

	err = mthca_uar_create(dev, &context->uar);
	if (err)
		goto put_module;

	err = ib_respond_udata(udata, resp);
	if (!err)
		return 0;

	mthca_uar_destroy(dev, &context->uar);
	mthca_refuse_reply(dev, err, "new context", udata);
put_module:
	module_put(THIS_MODULE);
	return err;
}

void mthca_dealloc_ucontext(struct ib_ucontext *ibucontext)
{
	mthca_forget_mappings(to_mthca_ucontext(ibucontext));
	mthca_uar_destroy(to_mthca(ibucontext->device), &to_mthca_ucontext(ibucontext)->uar);
	module_put(THIS_MODULE);
}

/*
 * Having this operation lets the core take the device from a process that will
 * not close it. The core does all the work, and points the doorbells at a
 * dummy page.
 */
void mthca_disassociate_ucontext(struct ib_ucontext *ibucontext)
{
}
