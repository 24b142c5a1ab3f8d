// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Adding requests to a software send queue. An invalid request fails the post at once. */

#include "base/base.h"
#include "datapath/completion.h"
#include "datapath/datapath.h"
#include "datapath/soft_sq.h"
#include "fastreg/fastreg.h"

/* Takes over the WQEs that are outstanding. From here on their IDs are counts of requests. */
void mthca_soft_sq_engage(struct mthca_soft_sq *sq)
{
	struct mthca_qp *qp = sq->qp;
	struct mthca_wq *wq = &qp->sq;
	u32 slot = wq->tail_slot;

	for (u32 count = wq->tail; count != wq->head; count++) {
		sq->last_unsignalled = !mthca_is_signalled(qp, wq, slot);
		*mthca_request_at(sq, sq->head) = (struct mthca_request){
			.wr_id = wq->wr_id[slot],
			.wqe_count = count + 1,
			.signalled = !sq->last_unsignalled,
		};
		wq->wr_id[slot] = sq->head++;
		slot = mthca_slot_after(&wq->layout, slot);
	}
	sq->issued = sq->head;
	sq->keyed_until = wq->head;

	WRITE_ONCE(qp->uses_soft_sq, true);
	sq->cq->soft_sqs++;
}

static struct mthca_request *mthca_new_request(struct mthca_soft_sq *sq,
					       const struct ib_send_wr *wr)
{
	struct mthca_request *request = mthca_request_at(sq, sq->head++);

	*request = (struct mthca_request){
		.wr_id = wr->wr_id,
		.wqe_count = sq->qp->sq.head + sq->waiting_wqes,
		.signalled = mthca_wr_signalled(sq->qp, wr),
	};
	return request;
}

/* For a WQE that has been built at mthca_soft_sq_next_wqe(). */
void mthca_soft_sq_add_wqe(struct mthca_soft_sq *sq, const struct ib_send_wr *wr, u8 opcode,
			   u8 units)
{
	struct mthca_request *request = mthca_new_request(sq, wr);

	request->wqe_opcode = opcode;
	request->wqe_units = units;
	request->wqe_fence = wr->send_flags & IB_SEND_FENCE;
	request->wqe_count++;
	sq->waiting_wqes++;
	sq->last_unsignalled = !request->signalled;

	for (int i = 0; i < wr->num_sge; i++)
		if (wr->sg_list[i].lkey != sq->qp->ibqp.pd->local_dma_lkey)
			sq->keyed_until = request->wqe_count;
}

/* A consumer may change the low byte of an MR's key; on a Tavor, only by ib_inc_rkey(). */
static bool mthca_is_allowed_key(const struct mthca_dev *dev, u32 offered, u32 key)
{
	if (dev->memfree)
		return !((offered ^ key) & ~MTHCA_KEY_TAG);
	return key == offered || key == ib_inc_rkey(offered);
}

static int mthca_check_registration(const struct mthca_qp *qp, const struct ib_reg_wr *wr)
{
	struct mthca_dev *dev = to_mthca(qp->ibqp.device);
	struct mthca_fast_mr *mr = to_mthca_fast_mr(wr->mr);
	const struct ib_mr *ibmr = wr->mr;
	const struct mthca_region *region;

	if (ibmr->pd != qp->ibqp.pd || !mr->mr.fast)
		return mthca_refuse_qp(qp, -EINVAL, "MR 0x%08x is not from ib_alloc_mr() in its PD",
				       ibmr->lkey);
	if (READ_ONCE(dev->fastreg.broken))
		return mthca_refuse_qp(qp, -EIO, "the card has failed the test of remapping");

	region = mr->mapped;
	if (!region || !region->pages)
		return mthca_refuse_qp(qp, -EINVAL,
				       "MR 0x%08x has not been mapped since its last registration",
				       wr->key);
	if (!mthca_is_allowed_key(dev, region->offered_key, wr->key))
		return mthca_refuse_qp(qp, -EINVAL, "key 0x%08x is too far from its MR's 0x%08x",
				       wr->key, region->offered_key);
	if (wr->access & (IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC) &&
	    !(wr->access & IB_ACCESS_LOCAL_WRITE))
		return mthca_refuse_qp(qp, -EINVAL,
				       "access is 0x%x, but remote writes need local write too",
				       wr->access);
	if ((ibmr->iova & (ibmr->page_size - 1)) != region->offset ||
	    ibmr->length > (u64)region->pages * ibmr->page_size - region->offset ||
	    ibmr->length > U64_MAX - ibmr->iova)
		return mthca_refuse_qp(qp, -EINVAL,
				       "%llu bytes at 0x%llx do not fit the %u mapped pages, from offset %u",
				       ibmr->length, ibmr->iova, region->pages, region->offset);
	return 0;
}

static void mthca_add_registration(struct mthca_soft_sq *sq, struct mthca_request *request,
				   const struct ib_reg_wr *wr)
{
	request->opcode = IB_WC_REG_MR;
	if (mthca_post_registration(mthca_soft_sq_dev(sq), wr))
		request->status = IB_WC_MW_BIND_ERR;
	else
		request->key = wr->key;
}

static void mthca_add_invalidation(struct mthca_soft_sq *sq, struct mthca_request *request,
				   const struct ib_send_wr *wr)
{
	u32 key = wr->ex.invalidate_rkey;

	request->opcode = IB_WC_LOCAL_INV;
	if (mthca_post_invalidation(mthca_soft_sq_dev(sq), to_mthca_pd(sq->qp->ibqp.pd)->pdn,
				    &key)) {
		request->status = IB_WC_MW_BIND_ERR;
		return;
	}

	request->key = key;
	if (mthca_soft_sq_is_stopped(sq) ||
	    (!(wr->send_flags & IB_SEND_FENCE) && mthca_wqes_are_done(sq, sq->keyed_until)))
		mthca_soft_sq_revoke(sq, request);
}

/* Adds a registration or an invalidation. Returns 0 or a negative errno. */
int mthca_soft_sq_add_memory(struct mthca_soft_sq *sq, const struct ib_send_wr *wr)
{
	bool registers = wr->opcode == IB_WR_REG_MR;
	int err = registers ? mthca_check_registration(sq->qp, reg_wr(wr)) : 0;
	struct mthca_request *request;

	if (err)
		return err;

	request = mthca_new_request(sq, wr);
	if (registers)
		mthca_add_registration(sq, request, reg_wr(wr));
	else
		mthca_add_invalidation(sq, request, wr);

	if ((request->signalled && sq->last_unsignalled) || mthca_soft_sq_is_stopped(sq))
		mthca_soft_sq_add_marker(sq, request);
	return 0;
}
