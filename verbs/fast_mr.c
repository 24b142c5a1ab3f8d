// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The verbs of MRs for fast registration. fastreg/fastreg.h says how these MRs work. */

#include "base/base.h"
#include "datapath/datapath.h"
#include "fastreg/fastreg.h"
#include "verbs/verbs.h"

/* RDS asks for one page more than MTHCA_FAST_MR_PAGES, whatever the device reports. */
#define MTHCA_LARGEST_FAST_MR	(2 * MTHCA_FAST_MR_PAGES)

static int mthca_check_new_mr(struct mthca_dev *dev, struct mthca_pd *pd, enum ib_mr_type type,
			      u32 max_pages)
{
	int err;

	if (type != IB_MR_TYPE_MEM_REG)
		return mthca_refuse(dev, -EINVAL, "new MR: mr_type is %d, not IB_MR_TYPE_MEM_REG",
				    type);
	if (!max_pages || max_pages > MTHCA_LARGEST_FAST_MR)
		return mthca_refuse(dev, -EINVAL, "new MR: max_num_sg is %u, not 1 to %u",
				    max_pages, MTHCA_LARGEST_FAST_MR);

	err = mthca_check_client(pd, "new MR");
	if (err)
		return err;

	mthca_await_self_test(dev, MTHCA_TEST_REMAPPING);
	if (READ_ONCE(dev->fastreg.broken))
		return mthca_refuse(dev, -EIO, "new MR: the card has failed the test of remapping");
	return 0;
}

static int mthca_add_soft_sq(void *qp)
{
	return mthca_soft_sq_create(qp);
}

/* A request may come in any context, so the PD's QPs get their software queues now. */
static int mthca_pd_allow_requests(struct mthca_dev *dev, struct mthca_pd *pd)
{
	int err;

	if (READ_ONCE(pd->has_soft_sqs))
		return 0;

	/* A QP that enters the table after the walk has passed it sees this. */
	WRITE_ONCE(pd->needs_soft_sqs, true);
	err = mthca_table_walk(&dev->qps, mthca_add_soft_sq);
	if (!err)
		WRITE_ONCE(pd->has_soft_sqs, true);
	return err;
}

struct ib_mr *mthca_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type, u32 max_pages)
{
	struct mthca_dev *dev = to_mthca(ibpd->device);
	struct mthca_pd *pd = to_mthca_pd(ibpd);
	struct mthca_fast_mr *mr;
	struct mthca_verb verb;
	int err;

	err = mthca_check_new_mr(dev, pd, type, max_pages);
	if (err)
		return ERR_PTR(err);

	mr = kzalloc_obj(*mr);
	if (!mr)
		return ERR_PTR(mthca_refuse_no_memory(dev, "new MR"));
	mr->mr.dev = dev;
	mr->mr.fast = true;
	mr->mr.mpt.pages = max_pages;
	mr->mr.mpt.page_shift = PAGE_SHIFT;
	INIT_LIST_HEAD(&mr->regions);

	err = mthca_verb_begin(dev, &verb, false);
	if (!err) {
		err = mthca_pd_allow_requests(dev, pd);
		if (!err) {
			mr->pool = mthca_pool_join(dev, pd, max_pages);
			err = PTR_ERR_OR_ZERO(mr->pool);
		}
		mthca_verb_end(dev, &verb);
	}
	if (!err)
		return &mr->mr.ibmr;

	kfree(mr);
	return ERR_PTR(err);
}

static int mthca_add_page(struct ib_mr *ibmr, u64 address)
{
	struct mthca_region *region = to_mthca_fast_mr(ibmr)->mapped;

	if (unlikely(region->pages == region->pool->pages))
		return -ENOMEM;
	region->page[region->pages++] = mthca_mtt_entry(address);
	return 0;
}

/* Changes the MR's keys. Each registration needs a call of its own. */
int mthca_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents, unsigned int *offset)
{
	struct mthca_dev *dev = to_mthca(ibmr->device);
	struct mthca_fast_mr *mr = to_mthca_fast_mr(ibmr);
	struct mthca_region *region;
	int mapped;

	if (!mr->mr.fast)
		return mthca_refuse(dev, -EINVAL, "key 0x%08x: its MR is not from ib_alloc_mr()",
				    ibmr->lkey);

	/* Only SRP can be left without one for long, or iSER for a moment. Both try again. */
	region = mthca_borrow_region(mr);
	if (unlikely(!region))
		return mthca_refuse(dev, -ENOMEM, "key 0x%08x: all regions of its pool are in use",
				    ibmr->lkey);

	region->pages = 0;
	if (!is_power_of_2(ibmr->page_size) || ibmr->page_size < BIT(dev->limits.min_page_shift))
		return mthca_refuse(dev, -EINVAL,
				    "key 0x%08x: page_size is %u, not a power of two from %lu up",
				    ibmr->lkey, ibmr->page_size, BIT(dev->limits.min_page_shift));

	mapped = ib_sg_to_pages(ibmr, sg, nents, offset, mthca_add_page);
	region->offset = ibmr->iova & (ibmr->page_size - 1);
	return mapped;
}

int mthca_dereg_any_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct mthca_fast_mr *mr = to_mthca_fast_mr(ibmr);

	if (!mr->mr.fast)
		return mthca_dereg_mr(ibmr, udata);

	mthca_return_regions(mr);
	mthca_pool_leave(mr->mr.dev, mr->pool);
	kfree(mr);
	return 0;
}
