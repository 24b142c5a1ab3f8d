// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Protection domains: numbers that software picks and the card only compares. */

#include "base/base.h"
#include "fastreg/fastreg.h"
#include "memory/memory.h"
#include "verbs/verbs.h"

static int mthca_pdn_alloc(struct mthca_dev *dev, u32 *pdn)
{
	int id = ida_alloc_range(&dev->pdns, dev->limits.reserved_pds, MTHCA_NUM_PDS - 1,
				 GFP_KERNEL);

	if (id == -ENOSPC)
		return mthca_refuse(dev, -ENOMEM,
				    "table of PDs: full with %u entries, of which %u are reserved",
				    MTHCA_NUM_PDS, dev->limits.reserved_pds);
	if (id < 0)
		return mthca_refuse_no_memory(dev, "new PD");
	*pdn = id;
	return 0;
}

int mthca_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibpd->device);
	struct mthca_pd *pd = to_mthca_pd(ibpd);
	struct mthca_alloc_pd_resp resp = {};
	int err;

	mthca_pd_note_owner(pd);
	err = mthca_pdn_alloc(dev, &pd->pdn);
	if (err || !udata)
		return err;

	resp.pdn = pd->pdn;
	err = ib_respond_udata(udata, resp);
	if (!err)
		return 0;

	ida_free(&dev->pdns, pd->pdn);
	return mthca_refuse_reply(dev, err, "new PD", udata);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_alloc_pd);

int mthca_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibpd->device);
	struct mthca_pd *pd = to_mthca_pd(ibpd);

	/*
	 * Never reuse the PD of a quarantined object, which could then reach the new owner's
	 * MRs.
	 */
	if (!pd->quarantined)
		ida_free(&dev->pdns, pd->pdn);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_dealloc_pd);

int mthca_pds_start(struct mthca_dev *dev)
{
	ida_init(&dev->pdns);
	return mthca_pdn_alloc(dev, &dev->pdn);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_pds_start);

void mthca_pds_stop(struct mthca_dev *dev)
{
	ida_destroy(&dev->pdns);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_pds_stop);
