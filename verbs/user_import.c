// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * What the libraries of processes that share a context cannot know by themselves: the number of
 * a PD that another has made, and which pages of doorbell records the others have.
 */

#include <rdma/uverbs_std_types.h>

#include "base/base.h"
#include "memory/memory.h"
#include "verbs/verbs.h"

#define UVERBS_MODULE_NAME mthca
#include <rdma/uverbs_named_ioctl.h>

/* Returns the page's index. It is never given back, since it stays pinned with the context. */
static int mthca_claim_db_page(struct mthca_ucontext *context, bool upper)
{
	u8 *claimed = context->claimed_db_pages;

	guard(mutex)(&context->uar.mutex);
	if (claimed[MTHCA_DB_GROUP_LOWER] + claimed[MTHCA_DB_GROUP_UPPER] == MTHCA_UARC_PAGES)
		return mthca_refuse(to_mthca(context->ibucontext.device), -ENOMEM,
				    "doorbell records: the context has used up its %u pages",
				    (u32)MTHCA_UARC_PAGES);
	return upper ? MTHCA_UARC_PAGES - ++claimed[MTHCA_DB_GROUP_UPPER] :
		       claimed[MTHCA_DB_GROUP_LOWER]++;
}

static int UVERBS_HANDLER(MTHCA_METHOD_CLAIM_DB_PAGE)(struct uverbs_attr_bundle *attrs)
{
	struct ib_ucontext *ibucontext = ib_uverbs_get_ucontext(attrs);
	int index, err;
	u32 group;

	if (IS_ERR(ibucontext))
		return PTR_ERR(ibucontext);
	err = uverbs_get_const(&group, attrs, MTHCA_ATTR_REQUEST);
	if (err)
		return err;
	if (group > MTHCA_DB_GROUP_UPPER)
		return mthca_refuse(to_mthca(ibucontext->device), -EINVAL,
				    "doorbell records: group is %u, not 0 or 1", group);

	index = mthca_claim_db_page(to_mthca_ucontext(ibucontext), group == MTHCA_DB_GROUP_UPPER);
	if (index < 0)
		return index;
	return uverbs_copy_to(attrs, MTHCA_ATTR_RESPONSE, &index, sizeof(index));
}

static int UVERBS_HANDLER(MTHCA_METHOD_QUERY_PD)(struct uverbs_attr_bundle *attrs)
{
	struct ib_pd *ibpd = uverbs_attr_get_obj(attrs, MTHCA_ATTR_HANDLE);
	struct mthca_alloc_pd_resp resp = { .pdn = to_mthca_pd(ibpd)->pdn };

	return uverbs_copy_to(attrs, MTHCA_ATTR_RESPONSE, &resp, sizeof(resp));
}

#define MTHCA_RESPONSE(type) \
	UVERBS_ATTR_PTR_OUT(MTHCA_ATTR_RESPONSE, UVERBS_ATTR_TYPE(type), UA_MANDATORY)

DECLARE_UVERBS_NAMED_METHOD(MTHCA_METHOD_CLAIM_DB_PAGE,
			    UVERBS_ATTR_CONST_IN(MTHCA_ATTR_REQUEST, enum mthca_db_group,
						 UA_MANDATORY),
			    MTHCA_RESPONSE(u32));
DECLARE_UVERBS_NAMED_METHOD(MTHCA_METHOD_QUERY_PD,
			    UVERBS_ATTR_IDR(MTHCA_ATTR_HANDLE, UVERBS_OBJECT_PD,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    MTHCA_RESPONSE(struct mthca_alloc_pd_resp));

ADD_UVERBS_METHODS(mthca_db_methods, UVERBS_OBJECT_DEVICE,
		   &UVERBS_METHOD(MTHCA_METHOD_CLAIM_DB_PAGE));
ADD_UVERBS_METHODS(mthca_pd_methods, UVERBS_OBJECT_PD, &UVERBS_METHOD(MTHCA_METHOD_QUERY_PD));
ADD_UVERBS_ATTRIBUTES_SIMPLE(mthca_context_attrs, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT,
			     MTHCA_RESPONSE(struct mthca_alloc_ucontext_resp_ex));

const struct uapi_definition mthca_import_uapi[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &mthca_db_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_PD, &mthca_pd_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &mthca_context_attrs),
	{}
};
