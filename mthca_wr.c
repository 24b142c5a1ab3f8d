// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the posting of sends and of receives share, off their short paths. */

#include "mthca_wr.h"

void mthca_log_full(struct mthca_qp *qp, struct mthca_wq *wq, u32 batched)
{
	mthca_err_limited(to_mthca(qp->ibqp.device),
			  "%s %06x full (%u head, %u tail, %d max, %d nreq)\n",
			  wq == &qp->sq ? "SQ" : "RQ", qp->qpn, wq->head - batched, wq->tail,
			  wq->shape.depth, batched);
}

/* Returns the end of the list, or NULL if an entry is too long to express. */
struct mthca_wqe_data *mthca_put_sges(struct mthca_wqe_data *entry, const struct ib_sge *sge,
				      u32 count)
{
	for (; count; count--, sge++) {
		if (likely((s32)sge->length > 0))
			mthca_put_sge(entry++, sge);
		else if (sge->length)
			return NULL;
	}
	return entry;
}
