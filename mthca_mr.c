// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Memory regions. */

#include <rdma/ib_umem.h>
#include <rdma/iter.h>

#include "mthca_verbs.h"

static struct mthca_mr *mthca_mr_alloc(struct ib_pd *ibpd, int access, u64 start, u64 length)
{
	struct mthca_mr *mr = kzalloc_obj(*mr);

	if (!mr)
		return NULL;

	mr->region.start = start;
	mr->region.length = length;
	mr->region.pdn = to_mthca_pd(ibpd)->pdn;
	mr->region.access = (access & IB_ACCESS_LOCAL_WRITE ? MTHCA_MPT_LOCAL_WRITE : 0) |
			    (access & IB_ACCESS_REMOTE_READ ? MTHCA_MPT_REMOTE_READ : 0) |
			    (access & IB_ACCESS_REMOTE_WRITE ? MTHCA_MPT_REMOTE_WRITE : 0) |
			    (access & IB_ACCESS_REMOTE_ATOMIC ? MTHCA_MPT_ATOMIC : 0);
	return mr;
}

static void mthca_mr_free(struct mthca_mr *mr)
{
	ib_umem_release(mr->umem);
	kfree(mr);
}

/* Frees @mr on failure. */
static struct ib_mr *mthca_mr_register(struct mthca_dev *dev, struct mthca_mr *mr,
				       mthca_page_source *source, void *cursor)
{
	int err = mthca_region_create(dev, &mr->region, source, cursor);

	if (err) {
		mthca_mr_free(mr);
		return ERR_PTR(err);
	}

	mr->ibmr.lkey = mr->region.lkey;
	mr->ibmr.rkey = mr->region.lkey;
	mthca_table_set(&dev->keys, mr->region.number, mr);
	return &mr->ibmr;
}

struct ib_mr *mthca_get_dma_mr(struct ib_pd *ibpd, int access)
{
	struct mthca_mr *mr = mthca_mr_alloc(ibpd, access, 0, U64_MAX);

	return mr ? mthca_mr_register(to_mthca(ibpd->device), mr, NULL, NULL) : ERR_PTR(-ENOMEM);
}

static void mthca_umem_pages(void *cursor, __be64 *entries, size_t count)
{
	struct ib_block_iter *blocks = cursor;

	while (count--)
		*entries++ = __rdma_umem_block_iter_next(blocks) ?
			     mthca_mtt_entry(rdma_block_iter_dma_address(blocks)) : 0;
}

/* No attribute means anything any more, but an old library deserves a word. */
static int mthca_check_mr_request(struct mthca_dev *dev, struct ib_udata *udata)
{
	struct mthca_ucontext *context = mthca_caller(udata);
	struct mthca_reg_mr request;

	if (udata->inlen >= sizeof(request))
		return ib_copy_validate_udata_in(udata, request, reserved);

	if (!context->warned_of_old_library) {
		context->warned_of_old_library = true;
		mthca_warn_limited(dev, "Process '%s' did not pass in MR attrs.\n", current->comm);
		mthca_warn_limited(dev, "  Update libmthca to fix this.\n");
	}
	return 0;
}

struct ib_mr *mthca_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova,
				int access, struct ib_dmah *dmah, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibpd->device);
	struct ib_block_iter blocks;
	struct ib_umem *umem;
	struct mthca_mr *mr;
	int err;

	if (dmah)
		return ERR_PTR(-EOPNOTSUPP);
	if (!length || iova + length - 1 < iova || offset_in_page(start ^ iova))
		return ERR_PTR(-EINVAL);
	err = udata ? mthca_check_mr_request(dev, udata) : 0;
	if (err)
		return ERR_PTR(err);

	umem = ib_umem_get_va(ibpd->device, start, length, access);
	if (IS_ERR(umem))
		return ERR_CAST(umem);

	mr = mthca_mr_alloc(ibpd, access, iova, length);
	if (!mr) {
		ib_umem_release(umem);
		return ERR_PTR(-ENOMEM);
	}
	mr->umem = umem;
	mr->context = mthca_caller(udata);
	mr->region.page_shift = PAGE_SHIFT;
	mr->region.pages = ib_umem_num_pages(umem);

	__rdma_umem_block_iter_start(&blocks, umem, PAGE_SIZE);
	return mthca_mr_register(dev, mr, mthca_umem_pages, &blocks);
}

int mthca_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct mthca_mr *mr = container_of(ibmr, struct mthca_mr, ibmr);
	struct mthca_dev *dev = to_mthca(ibmr->device);
	bool busy;

	xa_lock(&dev->keys.objects);
	busy = mr->rings;
	if (!busy)
		mr->context = NULL;	/* no queue can take it from here on */
	xa_unlock(&dev->keys.objects);

	/* When a process exits, the core comes back here after the queue is gone. */
	if (busy)
		return -EBUSY;

	mthca_region_destroy(dev, &mr->region);
	mthca_mr_free(mr);
	return 0;
}

/*
 * Finds the region that a process names as the ring of a queue, and keeps it,
 * with its PD, until the queue is gone. A key or a PD of another process finds
 * nothing.
 */
struct mthca_mr *mthca_mr_hold(struct mthca_dev *dev, struct mthca_ucontext *context,
			       u32 lkey, u32 pdn)
{
	struct mthca_mr *mr;

	xa_lock(&dev->keys.objects);
	mr = mthca_table_find(&dev->keys, mthca_lkey_index(dev, lkey));
	if (mr && mr->context == context && mr->region.lkey == lkey && mr->region.pdn == pdn)
		mr->rings++;
	else
		mr = NULL;
	xa_unlock(&dev->keys.objects);
	return mr;
}

void mthca_mr_release(struct mthca_dev *dev, struct mthca_mr *mr)
{
	xa_lock(&dev->keys.objects);
	mr->rings--;
	xa_unlock(&dev->keys.objects);
}
