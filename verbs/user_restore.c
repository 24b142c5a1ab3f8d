// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: The queues of a process after a reset
 *
 * The card starts every ring at slot 0, and only a process's provider library knows where its
 * rings stand. So a reset installs none of them. A library that can rewind them says so when it
 * opens its context, and watches the epoch page. Once the card is back, it asks for each of its
 * queues with the methods here. A process that never asks delays nobody, and one that asks
 * without having rewound harms only its own queues.
 */

#include <rdma/uverbs_std_types.h>

#include "base/base.h"
#include "memory/memory.h"
#include "verbs/verbs.h"

#define UVERBS_MODULE_NAME mthca
#include <rdma/uverbs_named_ioctl.h>

/* Whether the card is online, in the epoch for which the process has rewound its rings. */
static bool mthca_is_in_epoch(const struct mthca_dev *dev, const struct mthca_restore *request)
{
	return request->epoch & MTHCA_EPOCH_ONLINE &&
	       request->epoch == READ_ONCE(*dev->online.epoch_page);
}

typedef bool mthca_restore_fn(void *object, struct mthca_restore_resp *resp);

/* It does not wait for a reset, since the library may be in the middle of a poll. */
static int mthca_restore_for_user(struct uverbs_attr_bundle *attrs, void *object, u32 number,
				  mthca_restore_fn *restore)
{
	struct mthca_ucontext *context = to_mthca_ucontext(attrs->context);
	struct mthca_dev *dev = to_mthca(attrs->context->device);
	struct mthca_restore_resp resp = {};
	struct mthca_restore request;
	struct mthca_stamp stamp;
	struct mthca_verb verb;
	int err;

	if (!context->restores)
		return mthca_refuse(dev, -EOPNOTSUPP, "restore: the context has not asked for it");
	err = uverbs_copy_from(&request, attrs, MTHCA_ATTR_REQUEST);
	if (err)
		return err;
	if (request.number != number)
		return mthca_refuse(dev, -ENOENT, "restore: the handle is of queue %06x, not %06x",
				    number, request.number);

	err = mthca_is_in_epoch(dev, &request) ? mthca_map_doorbells_again(context, &stamp) : 0;

	mthca_verb_begin(dev, &verb, false);
	if (!err && mthca_is_in_epoch(dev, &request))
		resp.installed = restore(object, &resp);
	if (!mthca_is_in_epoch(dev, &request) || mthca_is_offline(dev))
		err = -EAGAIN;
	mthca_verb_end(dev, &verb);

	return err ?: uverbs_copy_to(attrs, MTHCA_ATTR_RESPONSE, &resp, sizeof(resp));
}

static bool mthca_restore_cq(void *cq, struct mthca_restore_resp *resp)
{
	return mthca_user_cq_restore(cq, &resp->events);
}

static bool mthca_restore_srq(void *srq, struct mthca_restore_resp *resp)
{
	return mthca_user_srq_restore(srq);
}

static bool mthca_restore_qp(void *qp, struct mthca_restore_resp *resp)
{
	return mthca_user_qp_restore(qp);
}

static int UVERBS_HANDLER(MTHCA_METHOD_RESTORE_CQ)(struct uverbs_attr_bundle *attrs)
{
	struct ib_cq *ibcq = uverbs_attr_get_obj(attrs, MTHCA_ATTR_HANDLE);
	struct mthca_cq *cq = to_mthca_cq(ibcq);

	return mthca_restore_for_user(attrs, cq, cq->cqn, mthca_restore_cq);
}

static int UVERBS_HANDLER(MTHCA_METHOD_RESTORE_SRQ)(struct uverbs_attr_bundle *attrs)
{
	struct ib_srq *ibsrq = uverbs_attr_get_obj(attrs, MTHCA_ATTR_HANDLE);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);

	return mthca_restore_for_user(attrs, srq, srq->srqn, mthca_restore_srq);
}

static int UVERBS_HANDLER(MTHCA_METHOD_RESTORE_QP)(struct uverbs_attr_bundle *attrs)
{
	struct ib_qp *ibqp = uverbs_attr_get_obj(attrs, MTHCA_ATTR_HANDLE);
	struct mthca_qp *qp = to_mthca_qp(ibqp);

	return mthca_restore_for_user(attrs, qp, qp->qpn, mthca_restore_qp);
}

/*
 * For completions that the library makes in software, which it does only after a fault. The core
 * neither limits a CQ's unread events nor shows them to a driver, so the library keeps count.
 * A process that does not can pile up as many by arming the CQ on the card.
 */
static int UVERBS_HANDLER(MTHCA_METHOD_WAKE_CQ)(struct uverbs_attr_bundle *attrs)
{
	struct ib_cq *ibcq = uverbs_attr_get_obj(attrs, MTHCA_ATTR_HANDLE);
	struct mthca_dev *dev = to_mthca(ibcq->device);
	struct mthca_cq *cq = to_mthca_cq(ibcq);

	if (!to_mthca_ucontext(attrs->context)->restores)
		return mthca_refuse(dev, -EOPNOTSUPP, "restore: the context has not asked for it");
	if (!mthca_died_since(dev, cq->created))
		return mthca_refuse(dev, -EINVAL, "CQ %06x: the card has never lost it", cq->cqn);

	mthca_user_cq_wake(cq);
	return 0;
}

static int UVERBS_HANDLER(MTHCA_METHOD_AWAIT)(struct uverbs_attr_bundle *attrs)
{
	struct ib_ucontext *ibucontext = ib_uverbs_get_ucontext(attrs);
	struct mthca_verb verb;
	int err;

	if (IS_ERR(ibucontext))
		return PTR_ERR(ibucontext);
	err = mthca_verb_begin(to_mthca(ibucontext->device), &verb, true);
	if (!err)
		mthca_verb_end(to_mthca(ibucontext->device), &verb);
	return err;
}

#define MTHCA_DECLARE_RESTORE(method, object, access)					\
	DECLARE_UVERBS_NAMED_METHOD(method,						\
		UVERBS_ATTR_IDR(MTHCA_ATTR_HANDLE, object, access, UA_MANDATORY),	\
		UVERBS_ATTR_PTR_IN(MTHCA_ATTR_REQUEST,					\
				   UVERBS_ATTR_TYPE(struct mthca_restore), UA_MANDATORY), \
		UVERBS_ATTR_PTR_OUT(MTHCA_ATTR_RESPONSE,				\
				    UVERBS_ATTR_TYPE(struct mthca_restore_resp), UA_MANDATORY))

MTHCA_DECLARE_RESTORE(MTHCA_METHOD_RESTORE_CQ, UVERBS_OBJECT_CQ, UVERBS_ACCESS_READ);
MTHCA_DECLARE_RESTORE(MTHCA_METHOD_RESTORE_QP, UVERBS_OBJECT_QP, UVERBS_ACCESS_READ);
/* An SRQ has no mutex of its own. */
MTHCA_DECLARE_RESTORE(MTHCA_METHOD_RESTORE_SRQ, UVERBS_OBJECT_SRQ, UVERBS_ACCESS_WRITE);
DECLARE_UVERBS_NAMED_METHOD(MTHCA_METHOD_WAKE_CQ,
			    UVERBS_ATTR_IDR(MTHCA_ATTR_HANDLE, UVERBS_OBJECT_CQ,
					    UVERBS_ACCESS_READ, UA_MANDATORY));
DECLARE_UVERBS_NAMED_METHOD(MTHCA_METHOD_AWAIT);

ADD_UVERBS_METHODS(mthca_cq_methods, UVERBS_OBJECT_CQ, &UVERBS_METHOD(MTHCA_METHOD_RESTORE_CQ),
		   &UVERBS_METHOD(MTHCA_METHOD_WAKE_CQ));
ADD_UVERBS_METHODS(mthca_qp_methods, UVERBS_OBJECT_QP, &UVERBS_METHOD(MTHCA_METHOD_RESTORE_QP));
ADD_UVERBS_METHODS(mthca_srq_methods, UVERBS_OBJECT_SRQ, &UVERBS_METHOD(MTHCA_METHOD_RESTORE_SRQ));
ADD_UVERBS_METHODS(mthca_device_methods, UVERBS_OBJECT_DEVICE, &UVERBS_METHOD(MTHCA_METHOD_AWAIT));

const struct uapi_definition mthca_uapi[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_CQ, &mthca_cq_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_QP, &mthca_qp_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_SRQ, &mthca_srq_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &mthca_device_methods),
	UAPI_DEF_CHAIN(mthca_import_uapi),
	{}
};
