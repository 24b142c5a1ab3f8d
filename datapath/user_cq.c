// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A process that only polls never reads the event that says that the card has died. But
 * rdma-core's provider returns an error for a CQE of an unknown QP, so the driver fills the
 * ring with such CQEs unless the process watches the epoch page.
 */

#include <linux/highmem.h>
#include <rdma/ib_umem.h>

#include "datapath/completion.h"
#include "datapath/datapath.h"

/* The process may be polling, so the owner byte is written last. */
static void mthca_poison_entry(struct mthca_cqe *cqe)
{
	if (mthca_cqe_is_ours(cqe))
		return;

	/* QP number 0: the library masks the number, and only index 0 is never a process's. */
	memset(cqe, 0, offsetof(struct mthca_cqe, owner));
	cqe->opcode = MTHCA_CQE_SEND_ERROR;
	cqe->syndrome = MTHCA_SYNDROME_FLUSHED;
	/* Pairs with the library's udma_from_device_barrier() after it has read the owner. */
	smp_store_release(&cqe->owner, 0);
}

/**
 * mthca_cq_poison() - make a process's polling of a CQ fail
 * @cq: one that the card has lost. The caller holds its resize_mutex.
 *
 * The CPU writes the entries, so this must check the MR's rights and bounds as the card
 * would. Otherwise a process could have the driver write to a file that it may only
 * read.
 */
void mthca_cq_poison(struct mthca_cq *cq)
{
	const struct mthca_mr *mr = cq->user_ring;
	u64 left = min_t(u64, mr->mpt.length, (u64)(cq->ring.mask + 1) * sizeof(struct mthca_cqe));
	struct sg_page_iter pages;

	/* The ring is at address 0, which is then also the start of a page. */
	if (mr->mpt.start || !(mr->mpt.access & MTHCA_MPT_LOCAL_WRITE) || !mr->umem->writable)
		return;

	for_each_sgtable_page(&mr->umem->sgt_append.sgt, &pages, 0) {
		struct page *page = sg_page_iter_page(&pages);
		size_t bytes = min_t(u64, left, PAGE_SIZE);
		struct mthca_cqe *entries = kmap_local_page(page);

		for (size_t i = 0; i < bytes / sizeof(*entries); i++)
			mthca_poison_entry(&entries[i]);
		kunmap_local(entries);
		flush_dcache_page(page);

		left -= bytes;
		if (!left)
			break;
	}
}
