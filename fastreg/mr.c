// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* MRs for fast registration, and the check that a card allows them. */

#include "base/base.h"
#include "fastreg/fastreg.h"
#include "fastreg/remap.h"
#include "firmware/cmd.h"

/* Returns what rules fast registration out, if anything. */
static const char *mthca_fastreg_obstacle(struct mthca_dev *dev)
{
	struct mthca_cmd sync = { .opcode = MTHCA_OP_SYNC_TPT };

	if (!dev->memfree)
		return "on a card with DDR, the byte of a key that consumers change selects the MR";
	if (dev->keys.size > BIT(32 - MTHCA_KEY_ROTATION))
		return "num_mpt above 16777216 leaves consumers no byte of a key";
	if (mthca_cmd_run(dev, &sync))
		return "SYNC_TPT failed";
	return NULL;
}

int mthca_fastreg_start(struct mthca_dev *dev)
{
	struct mthca_fastreg *fastreg = &dev->fastreg;
	const char *obstacle;

	if (!mthca_params.fast_registration)
		return 0;

	obstacle = mthca_fastreg_obstacle(dev);
	if (mthca_is_dead(dev))
		return -EIO;
	if (obstacle) {
		mthca_warn(dev, "No fast registration: %s.\n", obstacle);
		return 0;
	}

	mutex_init(&fastreg->mutex);
	xa_init_flags(&fastreg->mrs, XA_FLAGS_LOCK_IRQ);
	/* Writeback to NFS, NVMe or iSER depends on this workqueue. */
	fastreg->wq = alloc_workqueue("mthca_fastreg", WQ_UNBOUND | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0);
	return fastreg->wq ? 0 : -ENOMEM;
}

void mthca_fastreg_stop(struct mthca_dev *dev)
{
	if (!mthca_has_fastreg(dev))
		return;

	destroy_workqueue(dev->fastreg.wq);
	xa_destroy(&dev->fastreg.mrs);
}

static int mthca_fast_mr_add(struct mthca_dev *dev, struct mthca_fast_mr *mr)
{
	struct mthca_mpt *mpt = &mr->mr.mpt;
	size_t contiguous;
	u32 index;
	int err;

	err = mthca_mpt_alloc(dev, mpt);
	if (err)
		return err;

	index = mthca_lkey_index(dev, mpt->lkey);
	mr->entry = mthca_icm_entry(dev, MTHCA_TABLE_MPT, index, &contiguous);
	if (xa_insert_irq(&dev->fastreg.mrs, index, mr, GFP_KERNEL)) {
		mthca_mpt_free(dev, mpt);
		return mthca_refuse_no_memory(dev, "new MR");
	}
	return 0;
}

struct ib_mr *mthca_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type, u32 max_pages)
{
	struct mthca_dev *dev = to_mthca(ibpd->device);
	struct mthca_fast_mr *mr;
	struct mthca_verb verb;
	int err;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(mthca_refuse(dev, -EINVAL,
					    "new MR: mr_type is %d, not IB_MR_TYPE_MEM_REG",
					    type));
	if (!max_pages || max_pages > MTHCA_FAST_MR_PAGES)
		return ERR_PTR(mthca_refuse(dev, -EINVAL, "new MR: max_num_sg is %u, not 1 to %u",
					    max_pages, MTHCA_FAST_MR_PAGES));

	mr = kzalloc(struct_size(mr, page, max_pages), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(mthca_refuse_no_memory(dev, "new MR"));
	mr->mr.dev = dev;
	mr->mr.remappable = true;
	mr->mr.mpt.pdn = to_mthca_pd(ibpd)->pdn;
	mr->mr.mpt.pages = max_pages;
	mr->mr.mpt.page_shift = PAGE_SHIFT;

	err = mthca_verb_begin(dev, &verb, false);
	if (!err) {
		err = mthca_fast_mr_add(dev, mr);
		mthca_verb_end(dev, &verb);
	}
	if (err) {
		kfree(mr);
		return ERR_PTR(err);
	}

	/*
	 * Consumers increment the low byte. Start half way from the key that SW2HW_MPT
	 * installs, since reusing that key needs a SYNC_TPT.
	 */
	mr->mr.ibmr.lkey = mr->mr.mpt.lkey ^ BIT(7);
	mr->mr.ibmr.rkey = mr->mr.ibmr.lkey;
	return &mr->mr.ibmr;
}

static int mthca_add_page(struct ib_mr *ibmr, u64 address)
{
	struct mthca_fast_mr *mr = to_mthca_fast_mr(ibmr);

	if (unlikely(mr->pages == mr->mr.mpt.pages))
		return -ENOMEM;
	mr->page[mr->pages++] = mthca_mtt_entry(address);
	return 0;
}

/* Only fills mr->page. The MTT is written at IB_WR_REG_MR, since the MR may still be valid now. */
int mthca_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents, unsigned int *offset)
{
	struct mthca_dev *dev = to_mthca(ibmr->device);
	struct mthca_fast_mr *mr = to_mthca_fast_mr(ibmr);
	int mapped;

	if (!mr->mr.remappable)
		return mthca_refuse(dev, -EINVAL, "key 0x%08x: its MR is not from ib_alloc_mr()",
				    ibmr->lkey);

	mr->pages = 0;
	if (!is_power_of_2(ibmr->page_size) || ibmr->page_size < BIT(dev->limits.min_page_shift))
		return mthca_refuse(dev, -EINVAL,
				    "key 0x%08x: page_size is %u, not a power of two from %lu up",
				    ibmr->lkey, ibmr->page_size, BIT(dev->limits.min_page_shift));

	mapped = ib_sg_to_pages(ibmr, sg, nents, offset, mthca_add_page);
	mr->offset = ibmr->iova & (ibmr->page_size - 1);
	return mapped;
}

int mthca_dereg_any_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct mthca_fast_mr *mr = to_mthca_fast_mr(ibmr);
	struct mthca_dev *dev = to_mthca(ibmr->device);

	if (!mr->mr.remappable)
		return mthca_dereg_mr(ibmr, udata);

	mthca_remap_remove(dev, mr);
	mthca_mpt_free(dev, &mr->mr.mpt);
	kfree(mr);
	return 0;
}
