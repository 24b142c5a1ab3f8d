// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Protection, parent and thread domains, memory regions, and the memory of rings. */

#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "mthca.h"

static void mthca_pd_start(struct mthca_pd *pd, uint32_t pdn)
{
	pd->pdn = pdn;
	pd->base = pd;
	pthread_mutex_init(&pd->ah_mutex, NULL);
}

int mthca_pd_init(struct ibv_context *ibcontext, struct mthca_pd *pd)
{
	struct mthca_pd_cmd_resp resp = {};
	struct ibv_alloc_pd cmd;
	int err;

	err = ibv_cmd_alloc_pd(ibcontext, &pd->ibv, &cmd, sizeof(cmd), &resp.ibv_resp,
			       sizeof(resp));
	mthca_pd_start(pd, resp.pdn);
	return err;
}

struct ibv_pd *mthca_alloc_pd(struct ibv_context *ibcontext)
{
	struct mthca_pd *pd = calloc(1, sizeof(*pd));
	int err = pd ? mthca_pd_init(ibcontext, pd) : ENOMEM;

	if (!err)
		return &pd->ibv;
	free(pd);
	return mthca_fail_null(err);
}

struct ibv_pd *mthca_alloc_parent_domain(struct ibv_context *ibcontext,
					 struct ibv_parent_domain_init_attr *attr)
{
	bool allocates = attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS;
	struct mthca_pd *pd;

	if (!check_comp_mask(attr->comp_mask, IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
					      IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT))
		return mthca_fail_null(EOPNOTSUPP);
	if (!attr->pd || attr->pd->context != ibcontext ||
	    (attr->td && attr->td->context != ibcontext) ||
	    (allocates && (!attr->alloc || !attr->free)))
		return mthca_fail_null(EINVAL);

	pd = calloc(1, sizeof(*pd));
	if (!pd)
		return NULL;

	pd->base = to_mthca_pd(attr->pd)->base;
	pd->base->users++;
	pd->pdn = pd->base->pdn;
	ibv_initialize_parent_domain(&pd->ibv, &pd->base->ibv);
	if (attr->td) {
		pd->td = container_of(attr->td, struct mthca_td, ibv);
		pd->td->users++;
	}
	if (allocates) {
		pd->parent.alloc = attr->alloc;
		pd->parent.free = attr->free;
	}
	if (attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)
		pd->parent.pd_context = attr->pd_context;
	return &pd->ibv;
}

int mthca_dealloc_pd(struct ibv_pd *ibpd)
{
	struct mthca_pd *pd = to_mthca_pd(ibpd);

	if (pd->users)
		return mthca_fail(EBUSY);

	if (pd->base == pd) {
		int err;

		mthca_free_ah_pages(pd);
		err = ibv_cmd_dealloc_pd(ibpd);
		if (err)
			return mthca_fail(err);
	} else {
		pd->base->users--;
		if (pd->td)
			pd->td->users--;
	}
	free(pd);
	return 0;
}

struct ibv_pd *mthca_import_pd(struct ibv_context *ibcontext, uint32_t handle)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_PD, MTHCA_METHOD_QUERY_PD, 2);
	struct mthca_alloc_pd_resp resp;
	struct mthca_pd *pd;
	int err;

	if (!to_mthca_context(ibcontext)->shareable)
		return mthca_fail_null(EOPNOTSUPP);

	fill_attr_in_obj(cmd, MTHCA_ATTR_HANDLE, handle);
	fill_attr_out_ptr(cmd, MTHCA_ATTR_RESPONSE, &resp);
	err = execute_ioctl(ibcontext, cmd);
	if (err)
		return mthca_fail_null(err);

	pd = calloc(1, sizeof(*pd));
	if (!pd)
		return NULL;
	pd->ibv = (struct ibv_pd){ .context = ibcontext, .handle = handle };
	mthca_pd_start(pd, resp.pdn);
	return &pd->ibv;
}

/* Only errno can tell of a refusal. */
void mthca_unimport_pd(struct ibv_pd *ibpd)
{
	struct mthca_pd *pd = to_mthca_pd(ibpd);

	if (pd->base != pd || pd->users) {
		errno = pd->base != pd ? EINVAL : EBUSY;
		return;
	}
	mthca_free_ah_pages(pd);
	free(pd);
}

struct ibv_td *mthca_alloc_td(struct ibv_context *ibcontext, struct ibv_td_init_attr *attr)
{
	struct mthca_td *td;

	if (attr->comp_mask)
		return mthca_fail_null(EOPNOTSUPP);

	td = calloc(1, sizeof(*td));
	if (!td)
		return NULL;
	td->ibv.context = ibcontext;
	return &td->ibv;
}

int mthca_dealloc_td(struct ibv_td *ibtd)
{
	struct mthca_td *td = container_of(ibtd, struct mthca_td, ibv);

	if (td->users)
		return mthca_fail(EBUSY);
	free(td);
	return 0;
}

static int mthca_register(struct verbs_mr *mr, struct ibv_pd *ibpd, void *addr, size_t length,
			  uint64_t iova, int access, uint32_t attrs)
{
	struct mthca_mr_cmd cmd = { .mr_attrs = attrs };
	struct ib_uverbs_reg_mr_resp resp;

	return ibv_cmd_reg_mr(ibpd, addr, length, iova, access, mr, &cmd.ibv_cmd, sizeof(cmd),
			      &resp, sizeof(resp));
}

struct ibv_mr *mthca_reg_mr(struct ibv_pd *ibpd, void *addr, size_t length, uint64_t iova,
			    int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	int err = mr ? mthca_register(mr, ibpd, addr, length, iova, access, 0) : ENOMEM;

	if (!err)
		return &mr->ibv_mr;
	free(mr);
	return mthca_fail_null(err);
}

int mthca_rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *ibpd, void *addr, size_t length,
		   int access)
{
	struct ib_uverbs_rereg_mr_resp resp;
	struct ibv_rereg_mr cmd;

	/* The kernel would take another context's handle for one of this context. */
	if (flags & IBV_REREG_MR_CHANGE_PD && (!ibpd || ibpd->context != mr->ibv_mr.context))
		return mthca_fail(EINVAL);
	return mthca_fail(ibv_cmd_rereg_mr(mr, flags, addr, length, (uintptr_t)addr, access, ibpd,
					   &cmd, sizeof(cmd), &resp, sizeof(resp)));
}

int mthca_dereg_mr(struct verbs_mr *mr)
{
	int err = ibv_cmd_dereg_mr(mr);

	if (!err)
		free(mr);
	return mthca_fail(err);
}

struct ibv_mr *mthca_import_mr(struct ibv_pd *ibpd, uint32_t handle)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	int err = mr ? ibv_cmd_query_mr(ibpd, mr, handle) : ENOMEM;

	if (!err)
		return &mr->ibv_mr;
	free(mr);
	return mthca_fail_null(err);
}

void mthca_unimport_mr(struct ibv_mr *ibmr)
{
	free(verbs_get_mr(ibmr));
}

static uint64_t mthca_resource_type(const struct mthca_ring *ring)
{
	return (uint64_t)RDMA_DRIVER_MTHCA << 32 | ring->kind;
}

static int mthca_ring_alloc(struct mthca_ring *ring, size_t page_size)
{
	struct mthca_pd *domain = ring->domain;

	if (domain->parent.alloc) {
		ring->buf = domain->parent.alloc(&domain->ibv, domain->parent.pd_context,
						 ring->size, page_size, mthca_resource_type(ring));
		ring->foreign = ring->buf != IBV_ALLOCATOR_USE_DEFAULT;
		if (ring->foreign)
			return ring->buf ? 0 : ENOMEM;
	}

	if (posix_memalign(&ring->buf, page_size, ring->size))
		return ENOMEM;
	if (!ibv_dontfork_range(ring->buf, ring->size))
		return 0;
	free(ring->buf);
	return ENOMEM;
}

static void mthca_ring_free(struct mthca_ring *ring)
{
	struct mthca_pd *domain = ring->domain;

	if (ring->foreign) {
		domain->parent.free(&domain->ibv, domain->parent.pd_context, ring->buf,
				    mthca_resource_type(ring));
	} else {
		ibv_dofork_range(ring->buf, ring->size);
		free(ring->buf);
	}
}

/*
 * Allocates zeroed pages from @domain, and registers them. A queue's ring is at address 0, so
 * that the address of an entry is its offset. All CQs of a context are in one PD.
 */
int mthca_ring_create(struct mthca_ring *ring, enum mthca_ring_kind kind, size_t size,
		      struct mthca_pd *domain)
{
	struct mthca_context *context = to_mthca_context(domain->ibv.context);
	bool cq = kind == MTHCA_RING_CQ;
	int err;

	/* A QP may have no slots, but a region cannot be empty. */
	size = max_t(size_t, size, MTHCA_MIN_STRIDE);
	*ring = (struct mthca_ring){
		.size = (size + context->page_size - 1) & ~(context->page_size - 1),
		.domain = domain,
		.kind = kind,
	};
	err = mthca_ring_alloc(ring, context->page_size);
	if (err) {
		ring->buf = NULL;
		return err;
	}
	memset(ring->buf, 0, size);

	err = mthca_register(&ring->mr, cq ? &context->cq_pd.ibv : &domain->ibv, ring->buf, size,
			     kind == MTHCA_RING_VECTORS ? (uintptr_t)ring->buf : 0,
			     cq ? IBV_ACCESS_LOCAL_WRITE : 0, cq ? MTHCA_MR_DMASYNC : 0);
	if (err) {
		mthca_ring_free(ring);
		ring->buf = NULL;
	} else if (domain->base != domain) {
		ring->holds_domain = true;
		domain->users++;
	}
	return err;
}

/* Also for a ring that was never created. */
void mthca_ring_destroy(struct mthca_ring *ring)
{
	if (!ring->buf)
		return;

	ibv_cmd_dereg_mr(&ring->mr);
	mthca_ring_free(ring);
	if (ring->holds_domain)
		ring->domain->users--;
	ring->buf = NULL;
}
