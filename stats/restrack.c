// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The driver's details in "rdma resource show -dd". The core may ask while an
 * object is being destroyed, so nothing here follows a pointer to another.
 */

#include <linux/capability.h>
#include <net/netlink.h>
#include <rdma/rdma_netlink.h>

#include "base/base.h"
#include "datapath/queues.h"
#include "memory/memory.h"
#include "stats/stats.h"

static int mthca_end_details(struct sk_buff *msg, struct nlattr *table, bool full)
{
	if (full) {
		nla_nest_cancel(msg, table);
		return -EMSGSIZE;
	}
	nla_nest_end(msg, table);
	return 0;
}

static struct nlattr *mthca_start_details(struct sk_buff *msg)
{
	return nla_nest_start(msg, RDMA_NLDEV_ATTR_DRIVER);
}

static u32 mthca_outstanding(const struct mthca_wq *wq)
{
	u32 tail = READ_ONCE(wq->tail);

	return min(READ_ONCE(wq->head) - tail, wq->layout.depth);
}

/* The QP's state is left out: the core gets it with query_qp and shows it. */
int mthca_fill_qp(struct sk_buff *msg, struct ib_qp *ibqp)
{
	struct nlattr *table = mthca_start_details(msg);
	const struct mthca_qp *qp = to_mthca_qp(ibqp);
	bool full;

	if (!table)
		return -EMSGSIZE;

	full = rdma_nl_put_driver_u32_hex(msg, "hw_qpn", qp->qpn) ||
	       rdma_nl_put_driver_u32(msg, "uar", qp->uar) ||
	       rdma_nl_put_driver_u32(msg, "sq_depth", qp->sq.layout.depth) ||
	       rdma_nl_put_driver_u32(msg, "sq_stride", BIT(qp->sq.layout.shift)) ||
	       rdma_nl_put_driver_u32(msg, "rq_depth", qp->rq.layout.depth) ||
	       rdma_nl_put_driver_u32(msg, "rq_stride", BIT(qp->rq.layout.shift));
	if (!full && !qp->user_ring)
		full = rdma_nl_put_driver_u32(msg, "sq_outstanding", mthca_outstanding(&qp->sq)) ||
		       rdma_nl_put_driver_u32(msg, "rq_outstanding", mthca_outstanding(&qp->rq));
	return mthca_end_details(msg, table, full);
}

int mthca_fill_cq(struct sk_buff *msg, struct ib_cq *ibcq)
{
	struct nlattr *table = mthca_start_details(msg);
	const struct mthca_cq *cq = to_mthca_cq(ibcq);
	enum mthca_cause error = READ_ONCE(cq->error);
	bool full;

	if (!table)
		return -EMSGSIZE;

	full = rdma_nl_put_driver_u32_hex(msg, "hw_cqn", cq->cqn) ||
	       rdma_nl_put_driver_u32(msg, "eqn", cq->notifier.eq->eqn) ||
	       /* A resize may be replacing the ring, and either size will do. */
	       rdma_nl_put_driver_u32(msg, "ring_entries", data_race(cq->ring.mask) + 1) ||
	       rdma_nl_put_driver_string(msg, "state", error ? "error" : "ok");
	if (!full && error)
		full = rdma_nl_put_driver_string(msg, "cause", mthca_causes[error].name);
	return mthca_end_details(msg, table, full);
}

int mthca_fill_srq(struct sk_buff *msg, struct ib_srq *ibsrq)
{
	struct nlattr *table = mthca_start_details(msg);
	const struct mthca_srq *srq = to_mthca_srq(ibsrq);
	bool full;

	if (!table)
		return -EMSGSIZE;

	full = rdma_nl_put_driver_u32_hex(msg, "hw_srqn", srq->srqn) ||
	       rdma_nl_put_driver_u32(msg, "depth", srq->layout.depth) ||
	       rdma_nl_put_driver_u32(msg, "stride", BIT(srq->layout.shift));
	return mthca_end_details(msg, table, full);
}

int mthca_fill_mr(struct sk_buff *msg, struct ib_mr *ibmr)
{
	const struct mthca_mr *mr = container_of(ibmr, struct mthca_mr, ibmr);
	const struct mthca_mpt *mpt = &mr->mpt;
	u32 page_size = mpt->pages ? BIT(mpt->page_shift) : 0;
	struct nlattr *table = mthca_start_details(msg);
	bool full;

	if (!table)
		return -EMSGSIZE;

	full = rdma_nl_put_driver_u64(msg, "pages", mpt->pages) ||
	       rdma_nl_put_driver_u32(msg, "page_size", page_size) ||
	       rdma_nl_put_driver_u64_hex(msg, "first_mtt", mpt->first_mtt) ||
	       rdma_nl_put_driver_string(msg, "state", READ_ONCE(mr->rings) ? "ring" : "data");

	/* The index is most of the key, which the core too shows only to an administrator. */
	if (!full && ns_capable_noaudit(&init_user_ns, CAP_NET_ADMIN))
		full = rdma_nl_put_driver_u32_hex(msg, "mpt_index",
						  mthca_lkey_index(to_mthca(ibmr->device),
								   mpt->lkey));
	return mthca_end_details(msg, table, full);
}
