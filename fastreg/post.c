// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posting to a software send queue. Errors that can be found at once fail the post. */

#include "base/base.h"
#include "datapath/datapath.h"
#include "fastreg/fastreg.h"
#include "fastreg/soft_sq.h"

static int mthca_check_register(const struct mthca_qp *qp, const struct ib_reg_wr *wr)
{
	struct mthca_fast_mr *mr = to_mthca_fast_mr(wr->mr);
	const struct ib_mr *ibmr = wr->mr;

	if (ibmr->pd != qp->ibqp.pd || !mr->mr.remappable)
		return mthca_refuse_qp(qp, -EINVAL, "MR 0x%08x is not from ib_alloc_mr() in its PD",
				       ibmr->lkey);
	if ((wr->key ^ mr->mr.mpt.lkey) & ~MTHCA_KEY_TAG)
		return mthca_refuse_qp(qp, -EINVAL,
				       "key 0x%08x differs from its MR's 0x%08x beyond the low byte",
				       wr->key, mr->mr.mpt.lkey);
	if (wr->access & (IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC) &&
	    !(wr->access & IB_ACCESS_LOCAL_WRITE))
		return mthca_refuse_qp(qp, -EINVAL,
				       "access is 0x%x, but remote writes need local write too",
				       wr->access);
	if (!mr->pages)
		return mthca_refuse_qp(qp, -EINVAL, "MR 0x%08x has no pages mapped", wr->key);
	if ((ibmr->iova & (ibmr->page_size - 1)) != mr->offset ||
	    ibmr->length > (u64)mr->pages * ibmr->page_size - mr->offset ||
	    ibmr->length > U64_MAX - ibmr->iova)
		return mthca_refuse_qp(qp, -EINVAL,
				       "%llu bytes at 0x%llx do not fit the %u mapped pages, from offset %u",
				       ibmr->length, ibmr->iova, mr->pages, mr->offset);
	return 0;
}

static int mthca_add_register(struct mthca_soft_sq *sq, struct mthca_request *request,
			      const struct ib_reg_wr *wr)
{
	int err = mthca_check_register(sq->qp, wr);

	if (err)
		return err;

	request->kind = MTHCA_REQUEST_REGISTER;
	request->opcode = IB_WC_REG_MR;
	request->mapping = (struct mthca_mapping){
		.iova = wr->mr->iova,
		.length = wr->mr->length,
		.key = wr->key,
		.access = mthca_mpt_access(wr->access),
		.page_shift = ilog2(wr->mr->page_size),
	};
	return 0;
}

static bool mthca_wqes_use_key(struct mthca_soft_sq *sq, u32 key)
{
	if (likely(!sq->keyed_wqes))
		return false;

	for (u32 at = sq->tail; at != sq->head; at++) {
		const struct mthca_request *request = mthca_request_at(sq, at);

		if (request->kind == MTHCA_REQUEST_WQE &&
		    (request->key == key || request->key == MTHCA_ANY_KEY))
			return true;
	}
	return false;
}

static void mthca_add_invalidate(struct mthca_soft_sq *sq, struct mthca_request *request, u32 key)
{
	request->kind = MTHCA_REQUEST_INVALIDATE;
	request->opcode = IB_WC_LOCAL_INV;
	request->key = key;
	/* Wait for earlier WQEs that use the key: the card may not have read them yet. */
	request->fenced |= mthca_wqes_use_key(sq, key);
}

static int mthca_add_wqe(struct mthca_soft_sq *sq, struct mthca_request *request,
			 const struct ib_send_wr *wr)
{
	u32 dma_lkey = sq->qp->ibqp.pd->local_dma_lkey;
	int err = mthca_build_ahead(sq->qp, wr, sq->waiting_wqes, &request->wqe);

	if (err)
		return err;

	for (int i = 0; i < wr->num_sge; i++) {
		u32 lkey = wr->sg_list[i].lkey;

		if (lkey != dma_lkey && lkey != request->key)
			request->key = request->key ? MTHCA_ANY_KEY : lkey;
	}
	if (request->key)
		sq->keyed_wqes++;
	sq->waiting_wqes++;
	return 0;
}

static int mthca_add_request(struct mthca_soft_sq *sq, const struct ib_send_wr *wr)
{
	struct mthca_qp *qp = sq->qp;
	struct mthca_request *request;
	int err = 0;

	if (unlikely(sq->head - sq->tail >= qp->sq.layout.depth)) {
		mthca_refuse_full(qp, &qp->sq, 0);
		return -ENOMEM;
	}

	request = mthca_request_at(sq, sq->head);
	*request = (struct mthca_request){
		.wr_id = wr->wr_id,
		.kind = MTHCA_REQUEST_WQE,
		.signalled = mthca_wr_signalled(qp, wr),
		.fenced = wr->send_flags & IB_SEND_FENCE,
	};

	if (wr->opcode == IB_WR_REG_MR)
		err = mthca_add_register(sq, request, reg_wr(wr));
	else if (wr->opcode == IB_WR_LOCAL_INV)
		mthca_add_invalidate(sq, request, wr->ex.invalidate_rkey);
	else
		err = mthca_add_wqe(sq, request, wr);
	if (!err)
		sq->head++;
	return err;
}

int mthca_soft_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			 const struct ib_send_wr **bad_wr)
{
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	struct mthca_soft_sq *sq = qp->soft_sq;
	unsigned long irq_flags;
	int err = 0;

	if (!sq)
		return mthca_post_send_memfree(ibqp, wr, bad_wr);
	if (unlikely(READ_ONCE(qp->state) < IB_QPS_RTS)) {
		*bad_wr = wr;
		mthca_refuse_unready(qp, true);
		return -EINVAL;
	}

	spin_lock_irqsave(&sq->cq->soft_lock, irq_flags);
	for (; wr; wr = wr->next) {
		err = mthca_add_request(sq, wr);
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
	}
	mthca_soft_sq_issue(sq);

	/* The card raises no event for a request that it never saw. */
	if (list_empty(&sq->ready)) {
		mthca_soft_sq_complete(sq, 0, NULL);
		if (!list_empty(&sq->ready))
			mthca_soft_sq_queue_work(sq);
	}
	spin_unlock_irqrestore(&sq->cq->soft_lock, irq_flags);
	return err;
}
