// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* User contexts: a page of doorbells for each. */

#include <linux/module.h>

#include "base/base.h"
#include "memory/memory.h"
#include "verbs/verbs.h"

/* rdma-core's own provider sends no request. */
static int mthca_agree_on_features(struct mthca_ucontext *context, struct ib_udata *udata)
{
	struct mthca_alloc_ucontext_ex request;

	if (udata->inlen < sizeof(request) ||
	    udata->outlen < sizeof(struct mthca_alloc_ucontext_resp_ex))
		return 0;
	if (ib_copy_from_udata(&request, udata, sizeof(request)))
		return mthca_refuse_request(to_mthca(context->ibucontext.device), -EFAULT,
					    "new context", udata, sizeof(request));

	context->restores = request.features & MTHCA_CONTEXT_RESTORES;
	context->shares = context->restores && (request.features & MTHCA_CONTEXT_SHARES);
	return 0;
}

/* A library that does not restore its queues gets only the base. */
static struct mthca_alloc_ucontext_resp_ex mthca_describe_context(const struct mthca_dev *dev)
{
	return (struct mthca_alloc_ucontext_resp_ex){
		.base.qp_tab_size = dev->qps.size,
		.base.uarc_size = dev->memfree ? MTHCA_UARC_SIZE : 0,
		.features = MTHCA_CONTEXT_RESTORES | MTHCA_CONTEXT_SHARES,
		.epoch_offset = MTHCA_EPOCH_PGOFF << PAGE_SHIFT,
	};
}

int mthca_alloc_ucontext(struct ib_ucontext *ibucontext, struct ib_udata *udata)
{
	struct mthca_ucontext *context = to_mthca_ucontext(ibucontext);
	struct mthca_dev *dev = to_mthca(ibucontext->device);
	struct mthca_alloc_ucontext_resp_ex resp = mthca_describe_context(dev);
	int err;

	err = mthca_agree_on_features(context, udata);
	if (err)
		return err;

	/* The core takes no module reference for a driver that has disassociate_ucontext. */
	if (!try_module_get(THIS_MODULE))
		return mthca_refuse(dev, -ENODEV, "new context: the driver is being unloaded");

	err = mthca_uar_create(dev, &context->uar);
	if (err)
		goto put_module;

	err = context->restores ? ib_respond_udata(udata, resp) :
				  ib_respond_udata(udata, resp.base);
	if (!err)
		return 0;

	mthca_uar_destroy(dev, &context->uar);
	mthca_refuse_reply(dev, err, "new context", udata);
put_module:
	module_put(THIS_MODULE);
	return err;
}

/* For ibv_import_device(). rdma-core's own provider takes all doorbell records for its own. */
int mthca_query_ucontext(struct ib_ucontext *ibucontext, struct uverbs_attr_bundle *attrs)
{
	struct mthca_dev *dev = to_mthca(ibucontext->device);
	struct mthca_alloc_ucontext_resp_ex resp = mthca_describe_context(dev);

	if (!to_mthca_ucontext(ibucontext)->shares)
		return mthca_refuse(dev, -EOPNOTSUPP,
				    "import: the library that opened the context cannot share it");
	return uverbs_copy_to(attrs, MTHCA_ATTR_RESPONSE, &resp, sizeof(resp));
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
