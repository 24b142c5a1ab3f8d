// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Memory regions. */

#include <rdma/ib_umem.h>
#include <rdma/iter.h>
#include <rdma/mthca-abi.h>

#include "base/base.h"
#include "firmware/cmd.h"
#include "firmware/firmware.h"
#include "memory/memory.h"

static struct mthca_mr *mthca_mr_alloc(struct ib_pd *ibpd, int access, u64 start, u64 length)
{
	struct mthca_mr *mr = kzalloc_obj(*mr);

	if (!mr) {
		mthca_refuse_no_memory(to_mthca(ibpd->device), "new MR");
		return NULL;
	}

	mr->dev = to_mthca(ibpd->device);
	mr->mpt.start = start;
	mr->mpt.length = length;
	mr->mpt.pdn = to_mthca_pd(ibpd)->pdn;
	mr->mpt.access = mthca_mpt_access(access);
	return mr;
}

static void mthca_mr_free(struct mthca_mr *mr)
{
	ib_umem_release(mr->umem);
	kfree(mr);
}

static void mthca_umem_pages(void *cursor, __be64 *entries, size_t count)
{
	struct ib_block_iter *blocks = cursor;

	while (count--)
		*entries++ = __rdma_umem_block_iter_next(blocks) ?
			     mthca_mtt_entry(rdma_block_iter_dma_address(blocks)) : 0;
}

/*
 * Every DMA segment of a umem is made of whole CPU pages. Counting through
 * them takes a fraction of the work of the core's general iterator.
 */
struct mthca_page_cursor {
	struct scatterlist *next;
	dma_addr_t address;
	dma_addr_t end;
};

static void mthca_umem_cpu_pages(void *cursor, __be64 *entries, size_t count)
{
	struct mthca_page_cursor at = *(struct mthca_page_cursor *)cursor;

	for (; count; count--, at.address += PAGE_SIZE) {
		if (at.address == at.end) {
			at.address = sg_dma_address(at.next);
			at.end = at.address + sg_dma_len(at.next);
			at.next = sg_next(at.next);
		}
		*entries++ = mthca_mtt_entry(at.address);
	}
	*(struct mthca_page_cursor *)cursor = at;
}

/* Does nothing if the card has the MR. */
int mthca_mr_install(struct mthca_mr *mr)
{
	struct mthca_page_cursor cursor = {};
	struct ib_block_iter blocks;

	if (mthca_is_installed(mr->dev, &mr->mpt.installed))
		return 0;

	if (mr->mpt.page_shift > PAGE_SHIFT) {
		__rdma_umem_block_iter_start(&blocks, mr->umem, BIT(mr->mpt.page_shift));
		return mthca_mpt_install(mr->dev, &mr->mpt, mthca_umem_pages, &blocks);
	}

	if (mr->umem)
		cursor.next = mr->umem->sgt_append.sgt.sgl;
	return mthca_mpt_install(mr->dev, &mr->mpt, mthca_umem_cpu_pages, &cursor);
}

static int mthca_map_pages(struct mthca_dev *dev, struct mthca_mr *mr, unsigned long page_size)
{
	int err;

	mr->mpt.page_shift = ilog2(page_size);
	if (page_size > PAGE_SIZE)
		mr->mpt.pages = ib_umem_num_dma_blocks(mr->umem, page_size);
	else if (mr->umem)
		mr->mpt.pages = ib_umem_num_pages(mr->umem);

	err = mthca_mpt_alloc(dev, &mr->mpt);
	if (err || mthca_defers(dev, mr->context))
		return err;

	err = mthca_mr_install(mr);
	if (!err || mthca_defers(dev, mr->context))
		return 0;

	mthca_mpt_free(dev, &mr->mpt);
	return err;
}

static unsigned long mthca_best_page_size(struct mthca_dev *dev, struct mthca_mr *mr)
{
	unsigned long sizes;

	/* With this many DMA segments, no larger page size can fit. */
	if (mr->umem->sgt_append.sgt.nents > ib_umem_num_pages(mr->umem) / 2 + 1 ||
	    !READ_ONCE(mthca_params.large_pages))
		return PAGE_SIZE;

	mthca_await_self_test(dev, MTHCA_TEST_LARGE_PAGES);
	sizes = READ_ONCE(dev->self_tests.page_sizes);
	return sizes ? ib_umem_find_best_pgsz(mr->umem, sizes, mr->mpt.start) : PAGE_SIZE;
}

static int mthca_map_largest_pages(struct mthca_dev *dev, struct mthca_mr *mr,
				   unsigned long page_size)
{
	int err = mthca_map_pages(dev, mr, page_size);

	if (!err || page_size == PAGE_SIZE || err == -ENOMEM || mthca_is_dead(dev))
		return err;

	/* If small pages work, it was the page size that the firmware refused. */
	err = mthca_map_pages(dev, mr, PAGE_SIZE);
	if (!err) {
		WRITE_ONCE(dev->self_tests.page_sizes, 0);
		mthca_warn(dev, "The firmware refused pages of %lu KiB; going on without large pages.\n",
			   page_size / SZ_1K);
	}
	return err;
}

/* Frees @mr if it fails. */
static struct ib_mr *mthca_mr_register(struct mthca_mr *mr, unsigned long page_size)
{
	struct mthca_dev *dev = mr->dev;
	struct mthca_verb verb;
	int err;

	err = mthca_verb_begin(dev, &verb, mr->context);
	if (!err) {
		err = mthca_map_largest_pages(dev, mr, page_size);
		if (!err)
			mthca_table_set(&dev->keys, mr->mpt.number, mr);
		mthca_verb_end(dev, &verb);
	}
	if (err) {
		mthca_mr_free(mr);
		return ERR_PTR(err);
	}

	mr->ibmr.lkey = mr->mpt.lkey;
	mr->ibmr.rkey = mr->mpt.lkey;
	return &mr->ibmr;
}

struct ib_mr *mthca_get_dma_mr(struct ib_pd *ibpd, int access)
{
	struct mthca_mr *mr = mthca_mr_alloc(ibpd, access, 0, U64_MAX);

	if (!mr)
		return ERR_PTR(-ENOMEM);
	return mthca_mr_register(mr, PAGE_SIZE);
}

/* The request's attributes are ignored. A library too old to send them gets one warning. */
static int mthca_check_mr_request(struct mthca_dev *dev, struct ib_udata *udata)
{
	struct mthca_ucontext *context = mthca_udata_context(udata);
	struct mthca_reg_mr request;

	if (udata->inlen >= sizeof(request)) {
		int err = ib_copy_validate_udata_in(udata, request, reserved);

		return err ? mthca_refuse_request(dev, err, "new MR", udata, sizeof(request)) : 0;
	}

	if (!context->warned_of_old_library) {
		context->warned_of_old_library = true;
		mthca_warn_ratelimited(dev, "Process '%s' did not pass in MR attrs.\n",
				       current->comm);
		mthca_warn_ratelimited(dev, "  Update libmthca to fix this.\n");
	}
	return 0;
}

static struct ib_mr *mthca_register_pages(struct ib_pd *ibpd, u64 start, u64 length, u64 iova,
					  int access, struct mthca_ucontext *context)
{
	struct mthca_dev *dev = to_mthca(ibpd->device);
	struct ib_umem *umem;
	struct mthca_mr *mr;
	int err = 0;

	if (!length || iova + length - 1 < iova)
		err = mthca_refuse(dev, -EINVAL,
				   "new MR: %llu bytes from iova 0x%llx are none, or wrap around",
				   length, iova);
	else if (offset_in_page(start ^ iova))
		err = mthca_refuse(dev, -EINVAL,
				   "new MR: address 0x%llx and iova 0x%llx differ within a page",
				   start, iova);
	if (err)
		return ERR_PTR(err);

	umem = ib_umem_get_va(ibpd->device, start, length, access);
	if (IS_ERR(umem))
		return ERR_PTR(mthca_refuse_pinning(dev, PTR_ERR(umem), "new MR", start, length));

	mr = mthca_mr_alloc(ibpd, access, iova, length);
	if (!mr) {
		ib_umem_release(umem);
		return ERR_PTR(-ENOMEM);
	}
	mr->umem = umem;
	mr->access = access;
	mr->context = context;
	mr->creator = current;
	return mthca_mr_register(mr, max(mthca_best_page_size(dev, mr), PAGE_SIZE));
}

struct ib_mr *mthca_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova,
				int access, struct ib_dmah *dmah, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibpd->device);
	int err;

	if (dmah)
		err = mthca_refuse(dev, -EOPNOTSUPP, "new MR: the card takes no DMA handle");
	else
		err = udata ? mthca_check_mr_request(dev, udata) : 0;
	if (err)
		return ERR_PTR(err);
	return mthca_register_pages(ibpd, start, length, iova, access, mthca_udata_context(udata));
}

/* Keeps queues from taking an MR as their ring. Returns -EBUSY if some already have. */
static int mthca_mr_withdraw(struct mthca_mr *mr)
{
	struct mthca_dev *dev = mr->dev;
	unsigned int busy;

	xa_lock(&dev->keys.objects);
	busy = mr->rings;
	if (!busy)
		mr->withdrawn = true;
	xa_unlock(&dev->keys.objects);

	if (busy)
		return mthca_refuse(dev, -EBUSY, "MR %08x: it is the ring of %u queues",
				    mr->ibmr.lkey, busy);
	return 0;
}

/* Takes the MPT from the card and hands it back changed, with the same key and pages. */
static int mthca_mr_change(struct mthca_mr *mr, u32 pdn, int access)
{
	struct mthca_dev *dev = mr->dev;
	struct mthca_mpt *mpt = &mr->mpt;
	struct mthca_cmd hw2sw = {
		.opcode = MTHCA_OP_HW2SW_MPT,
		.op_mod = MTHCA_HW2SW_NO_OUTPUT,
		.in_mod = mthca_lkey_index(dev, mpt->lkey),
		.installed = &mpt->installed,
	};
	u32 old_pdn = mpt->pdn;
	struct mthca_verb verb;
	int err;

	err = mthca_verb_begin(dev, &verb, true);
	if (err)
		return err;
	err = mthca_is_installed(dev, &mpt->installed) ? mthca_fw_verb_cmd(dev, &hw2sw) : 0;
	if (err)
		goto end;

	mthca_set_stamp(&mpt->installed, MTHCA_STAMP_NONE);
	mpt->pdn = pdn;
	mpt->access = mthca_mpt_access(access);
	err = mthca_mpt_sw2hw(dev, mpt);
	if (!err) {
		mr->access = access;
		goto end;
	}

	/* If this fails too, the key is dead until the next reset. */
	mpt->pdn = old_pdn;
	mpt->access = mthca_mpt_access(mr->access);
	mthca_mpt_sw2hw(dev, mpt);
end:
	mthca_verb_end(dev, &verb);
	return err;
}

/*
 * Other pages, or the first right to write to them, take a new MR with a new key, and the core
 * then destroys the old one. A failure leaves the old one as it was.
 */
struct ib_mr *mthca_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length, u64 iova,
				  int access, struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct mthca_mr *old = container_of(ibmr, struct mthca_mr, ibmr);
	struct mthca_ucontext *context = mthca_udata_context(udata);
	struct ib_mr *new;
	int err;

	if (!(flags & IB_MR_REREG_TRANS)) {
		start = old->umem->address;
		length = old->mpt.length;
		iova = old->mpt.start;
	}
	if (!(flags & IB_MR_REREG_ACCESS))
		access = old->access;

	err = mthca_mr_withdraw(old);
	if (err)
		return ERR_PTR(err);

	/* Its PD must go into quarantine with it. */
	if (old->mpt.quarantined)
		new = ERR_PTR(mthca_refuse(old->dev, -EBUSY,
					   "MR %08x: it is the ring of a queue that the card has kept",
					   ibmr->lkey));
	else if (flags & IB_MR_REREG_TRANS || (ib_access_writable(access) && !old->umem->writable))
		new = mthca_register_pages(ibpd, start, length, iova, access, context);
	else
		new = ERR_PTR(mthca_mr_change(old, to_mthca_pd(ibpd)->pdn, access));

	if (IS_ERR_OR_NULL(new)) {
		xa_lock(&old->dev->keys.objects);
		old->withdrawn = false;
		xa_unlock(&old->dev->keys.objects);
	} else {
		new->iova = iova;
		new->length = length;
	}
	return new;
}

int mthca_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct mthca_mr *mr = container_of(ibmr, struct mthca_mr, ibmr);
	struct mthca_dev *dev = to_mthca(ibmr->device);
	int err = mthca_mr_withdraw(mr);

	/* When a process exits, the core comes back here after the queue is gone. */
	if (err)
		return err;

	mthca_table_hide(&dev->keys, mr->mpt.number, mr);
	mthca_mpt_destroy(dev, &mr->mpt);
	if (mr->mpt.quarantined) {
		to_mthca_pd(ibmr->pd)->quarantined = true;
		mthca_quarantine_umem(dev, mr->umem);
		mr->umem = NULL;
	}
	mthca_mr_free(mr);
	return 0;
}

/**
 * mthca_mr_get_ring() - find the MR that a process names as the ring of a queue
 * @dev: the device
 * @context: the process's
 * @lkey: from the process, unchecked
 * @pdn: the protection domain
 *
 * The MR, and so its PD, cannot be destroyed until mthca_mr_put_ring().
 *
 * Return: the MR, or NULL if that process has none with this key and PD.
 */
struct mthca_mr *mthca_mr_get_ring(struct mthca_dev *dev, struct mthca_ucontext *context,
				   u32 lkey, u32 pdn)
{
	struct mthca_mr *mr;

	/*
	 * If reg_mr cannot copy its reply to the process, the core deregisters the MR, and
	 * that must not fail with -EBUSY. So the first queue to use an MR must come from the
	 * thread that registered it, which proves that reg_mr has returned.
	 */
	xa_lock(&dev->keys.objects);
	mr = mthca_table_find(&dev->keys, mthca_lkey_index(dev, lkey));
	if (mr && !mr->withdrawn && mr->context == context && mr->mpt.lkey == lkey &&
	    mr->mpt.pdn == pdn && (!mr->creator || mr->creator == current)) {
		mr->creator = NULL;
		WRITE_ONCE(mr->rings, mr->rings + 1);
	} else {
		mr = NULL;
	}
	xa_unlock(&dev->keys.objects);

	if (!mr)
		mthca_refuse(dev, -EINVAL,
			     "ring: lkey %08x is no MR of this context in PD %u, or another thread registered it",
			     lkey, pdn);
	return mr;
}

/* For a queue that the card would not release: quarantines its ring's MR and its UAR. */
void mthca_mr_quarantine_ring(struct mthca_mr *mr)
{
	mr->mpt.quarantined = true;
	mr->context->uar.quarantined = true;
}

void mthca_mr_put_ring(struct mthca_dev *dev, struct mthca_mr *mr)
{
	xa_lock(&dev->keys.objects);
	WRITE_ONCE(mr->rings, mr->rings - 1);
	xa_unlock(&dev->keys.objects);
}
