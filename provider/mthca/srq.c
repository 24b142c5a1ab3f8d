// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Creating, changing and destroying shared receive queues. */

#include <stdlib.h>

#include "commands.h"
#include "mthca.h"

static void mthca_srq_free(struct mthca_context *context, struct mthca_srq *srq)
{
	mthca_db_free(context, &srq->wqes.db);
	mthca_ring_destroy(&srq->ring);
	free(srq->wqes.slots);
	free(srq);
}

static int mthca_srq_alloc(struct mthca_context *context, struct mthca_srq *srq,
			   struct mthca_pd *pd, const struct ibv_srq_attr *attr)
{
	struct mthca_wqes *wqes = &srq->wqes;
	int err;

	/* The spare slot gives every posted WQE a successor to link to. */
	mthca_wqes_lay_out(wqes, attr->max_wr + 1, 1 + attr->max_sge, context->memfree);
	wqes->max_sge = attr->max_sge;
	wqes->doorbell = context->uar + MTHCA_DB_RECV;
	mthca_gate_init(&srq->gate, context, !pd->td);

	err = mthca_ring_create(&srq->ring, MTHCA_RING_SRQ, wqes->depth << wqes->shift, pd);
	if (!err)
		err = mthca_wqes_init(wqes, srq->ring.buf);
	if (err)
		return err;

	mthca_wqes_end_lists(wqes);
	mthca_srq_chain(srq);
	return mthca_db_alloc(context, &wqes->db, MTHCA_DB_REC_SRQ);
}

static int mthca_srq_add(struct mthca_context *context, struct mthca_srq *srq, struct ibv_pd *ibpd,
			 struct ibv_srq_init_attr *attr)
{
	struct mthca_srq_cmd cmd = {
		.lkey = srq->ring.mr.ibv_mr.lkey,
		.db_index = srq->wqes.db.index,
		.db_page = mthca_db_page_address(&srq->wqes.db),
	};
	struct mthca_srq_cmd_resp resp = {};
	int err = mthca_card_verb_begin(context);

	if (err)
		return err;

	err = ibv_cmd_create_srq(ibpd, &srq->ibv, attr, &cmd.ibv_cmd, sizeof(cmd), &resp.ibv_resp,
				 sizeof(resp));
	if (!err) {
		srq->wqes.number = resp.srqn;
		mthca_db_start(&srq->wqes.db, MTHCA_DB_REC_SRQ, resp.srqn);
		store_relaxed(&srq->gate.stamp, load_relaxed(&context->epoch));
		mthca_join(context, &context->srqs, &srq->member);
	}
	mthca_verb_end(context);
	return err;
}

struct ibv_srq *mthca_create_srq(struct ibv_pd *ibpd, struct ibv_srq_init_attr *attr)
{
	struct mthca_context *context = to_mthca_context(ibpd->context);
	struct mthca_srq *srq;
	int err;

	if (attr->attr.max_wr > MTHCA_MAX_WRS || attr->attr.max_sge > MTHCA_MAX_SGES)
		return mthca_fail_null(EINVAL);
	srq = calloc(1, sizeof(*srq));
	if (!srq)
		return NULL;

	err = mthca_srq_alloc(context, srq, to_mthca_pd(ibpd), &attr->attr);
	if (!err)
		err = mthca_restarting(mthca_srq_add(context, srq, ibpd, attr));
	if (!err)
		return &srq->ibv;
	mthca_srq_free(context, srq);
	return mthca_fail_null(err);
}

static int mthca_srq_change(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr, int mask)
{
	struct mthca_context *context = to_mthca_context(ibsrq->context);
	int err = mthca_card_verb_begin(context);
	struct ibv_modify_srq cmd;

	if (!err) {
		err = ibv_cmd_modify_srq(ibsrq, attr, mask, &cmd, sizeof(cmd));
		mthca_verb_end(context);
	}
	return err;
}

int mthca_modify_srq(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr, int mask)
{
	return mthca_fail(mthca_restarting(mthca_srq_change(ibsrq, attr, mask)));
}

static int mthca_srq_read(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr)
{
	struct mthca_context *context = to_mthca_context(ibsrq->context);
	int err = mthca_card_verb_begin(context);
	struct ibv_query_srq cmd;

	if (!err) {
		err = ibv_cmd_query_srq(ibsrq, attr, &cmd, sizeof(cmd));
		mthca_verb_end(context);
	}
	return err;
}

int mthca_query_srq(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr)
{
	return mthca_fail(mthca_restarting(mthca_srq_read(ibsrq, attr)));
}

static int mthca_srq_remove(void *ibsrq)
{
	return ibv_cmd_destroy_srq(ibsrq);
}

int mthca_destroy_srq(struct ibv_srq *ibsrq)
{
	struct mthca_context *context = to_mthca_context(ibsrq->context);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	int err = mthca_part(context, &srq->member, mthca_srq_remove, ibsrq);

	if (err)
		return mthca_fail(err);
	mthca_srq_free(context, srq);
	return 0;
}
