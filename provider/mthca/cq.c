// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Creating, resizing and destroying CQs. */

#include <stdlib.h>

#include "commands.h"
#include "completion.h"

static void mthca_give_to_card(struct mthca_cq_ring *ring)
{
	for (uint32_t i = 0; i <= ring->mask; i++)
		ring->cqes[i].owner = MTHCA_OWNER_CARD;
}

/* A ring holds one entry less than its size. */
static uint32_t mthca_cq_mask(uint32_t cqe)
{
	return BIT(mthca_log2_up(cqe + 1)) - 1;
}

static int mthca_cq_ring_create(struct mthca_cq_ring *ring, uint32_t cqe, struct mthca_pd *domain)
{
	int err;

	ring->mask = mthca_cq_mask(cqe);
	err = mthca_ring_create(&ring->memory, MTHCA_RING_CQ,
				(ring->mask + 1) * sizeof(*ring->cqes), domain);
	if (err)
		return err;
	ring->cqes = ring->memory.buf;
	mthca_give_to_card(ring);
	return 0;
}

/* Makes a CQ that the card does not have like a new one. */
void mthca_cq_clear(struct mthca_cq *cq)
{
	mthca_give_to_card(&cq->ring);
	cq->consumer = 0;
	cq->reported = 0;
	mthca_db_rewind(&cq->consumer_db);
	mthca_db_rewind(&cq->arm_db);
	mthca_db_start(&cq->consumer_db, MTHCA_DB_REC_CQ_CONSUMER, cq->cqn);
	mthca_db_start(&cq->arm_db, MTHCA_DB_REC_CQ_ARM, cq->cqn);
}

static void mthca_cq_free(struct mthca_context *context, struct mthca_cq *cq)
{
	mthca_db_free(context, &cq->arm_db);
	mthca_db_free(context, &cq->consumer_db);
	mthca_ring_destroy(&cq->ring.memory);
	mthca_ring_destroy(&cq->abandoned.memory);
	if (cq->table != cq->first_table)
		free(cq->table);
	free(cq->backlog);
	free(cq);
}

static int mthca_cq_add(struct mthca_context *context, struct mthca_cq *cq,
			const struct ibv_cq_init_attr_ex *attr)
{
	struct mthca_cq_cmd cmd = {
		.lkey = cq->ring.memory.mr.ibv_mr.lkey,
		.pdn = context->cq_pd.pdn,
		.arm_db_page = mthca_db_page_address(&cq->arm_db),
		.set_db_page = mthca_db_page_address(&cq->consumer_db),
		.arm_db_index = cq->arm_db.index,
		.set_db_index = cq->consumer_db.index,
	};
	struct mthca_cq_cmd_resp resp = {};
	int err = mthca_card_verb_begin(context);

	if (err)
		return err;

	err = ibv_cmd_create_cq(&context->verbs.context, cq->ring.mask, attr->channel,
				attr->comp_vector, &cq->verbs.cq, &cmd.ibv_cmd, sizeof(cmd),
				&resp.ibv_resp, sizeof(resp));
	if (!err) {
		cq->cqn = resp.cqn;
		mthca_db_start(&cq->consumer_db, MTHCA_DB_REC_CQ_CONSUMER, cq->cqn);
		mthca_db_start(&cq->arm_db, MTHCA_DB_REC_CQ_ARM, cq->cqn);
		mthca_arm_init(cq, context->memfree);
		cq->installed = load_relaxed(&context->epoch);
		store_relaxed(&cq->gate.stamp, cq->installed);
		mthca_join(context, &context->cqs, &cq->member);
	}
	mthca_verb_end(context);
	return err;
}

static struct mthca_cq *mthca_cq_create(struct mthca_context *context,
					const struct ibv_cq_init_attr_ex *attr,
					struct mthca_pd *domain, bool shared)
{
	struct mthca_cq *cq;
	int err;

	if (attr->cqe > MTHCA_MAX_CQES)
		return mthca_fail_null(EINVAL);
	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return NULL;

	mthca_gate_init(&cq->gate, context, shared);
	cq->table = cq->first_table;
	cq->doorbell = context->uar + MTHCA_DB_CQ;
	cq->has_channel = attr->channel;
	list_head_init(&cq->flushing);

	err = mthca_cq_ring_create(&cq->ring, attr->cqe, domain);
	if (!err)
		err = mthca_db_alloc(context, &cq->consumer_db, MTHCA_DB_REC_CQ_CONSUMER);
	if (!err)
		err = mthca_db_alloc(context, &cq->arm_db, MTHCA_DB_REC_CQ_ARM);
	if (!err)
		err = mthca_restarting(mthca_cq_add(context, cq, attr));
	if (!err)
		return cq;
	mthca_cq_free(context, cq);
	return mthca_fail_null(err);
}

struct ibv_cq *mthca_create_cq(struct ibv_context *ibcontext, int cqe,
			       struct ibv_comp_channel *channel, int vector)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = cqe, .channel = channel, .comp_vector = vector };
	struct mthca_context *context = to_mthca_context(ibcontext);
	struct mthca_cq *cq = mthca_cq_create(context, &attr, &context->cq_pd, true);

	return cq ? &cq->verbs.cq : NULL;
}

struct ibv_cq_ex *mthca_create_cq_ex(struct ibv_context *ibcontext,
				     struct ibv_cq_init_attr_ex *attr)
{
	uint32_t flags = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0;
	struct mthca_context *context = to_mthca_context(ibcontext);
	struct mthca_pd *domain = &context->cq_pd;
	struct mthca_cq *cq;

	if (!check_comp_mask(attr->comp_mask,
			     IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD) ||
	    !check_comp_mask(attr->wc_flags, IBV_WC_STANDARD_FLAGS) ||
	    !check_comp_mask(flags, IBV_CREATE_CQ_ATTR_SINGLE_THREADED))
		return mthca_fail_null(EOPNOTSUPP);

	if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) {
		if (!attr->parent_domain || attr->parent_domain->context != ibcontext)
			return mthca_fail_null(EINVAL);
		domain = to_mthca_pd(attr->parent_domain);
		if (domain->base == domain)
			return mthca_fail_null(EINVAL);
	}

	cq = mthca_cq_create(context, attr, domain,
			     !(flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED) && !domain->td);
	if (!cq)
		return NULL;
	mthca_set_poll_ops(cq, context->memfree);
	return &cq->verbs.cq_ex;
}

/* The card has switched rings: puts the old entries just before its new ones. */
static void mthca_cq_switch(struct mthca_cq *cq, struct mthca_cq_ring *spare)
{
	uint32_t count = min(mthca_count_cqes(&cq->ring, cq->consumer), spare->mask);
	uint32_t consumer = mthca_producer_after_resize(cq, cq->consumer + count) - count;
	struct mthca_cq_ring old = cq->ring;

	for (uint32_t i = 0; i < count; i++)
		*mthca_cqe_at(spare, consumer + i) = *mthca_cqe_at(&old, cq->consumer + i);
	cq->consumer = consumer;
	cq->reported = consumer;
	cq->ring = *spare;
	*spare = old;
}

/* Leaves in @spare the ring that is no longer needed, if there is one. */
static int mthca_cq_resize_to(struct mthca_cq *cq, struct mthca_cq_ring *spare)
{
	struct mthca_resize_cmd cmd = { .lkey = spare->memory.mr.ibv_mr.lkey };
	struct mthca_context *context = mthca_cq_context(cq);
	struct ib_uverbs_resize_cq_resp resp;
	int err = mthca_await_card(context);

	if (err)
		return err;

	mthca_enter(context, &cq->gate);
	if (!mthca_is_installed(context, cq->installed)) {
		err = mthca_is_online(context) ? EIO : ERESTART;
	} else {
		err = ibv_cmd_resize_cq(&cq->verbs.cq, spare->mask, &cmd.ibv_cmd, sizeof(cmd),
					&resp, sizeof(resp));
		if (!err) {
			mthca_cq_switch(cq, spare);
		} else if (err != ERESTART && !mthca_is_current(context)) {
			/* The card may have switched before it died. */
			cq->abandoned = *spare;
			*spare = (struct mthca_cq_ring){};
		}
	}
	mthca_leave(&cq->gate);
	return err;
}

int mthca_resize_cq(struct ibv_cq *ibcq, int cqe)
{
	struct mthca_context *context = to_mthca_context(ibcq->context);
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	struct mthca_cq_ring spare = {};
	struct mthca_pd *domain;
	bool unchanged;
	int err;

	if (cqe < 0 || cqe > MTHCA_MAX_CQES)
		return mthca_fail(EINVAL);

	mthca_enter(context, &cq->gate);
	domain = cq->ring.memory.domain;
	unchanged = mthca_cq_mask(cqe) == cq->ring.mask;
	mthca_leave(&cq->gate);
	if (unchanged)
		return 0;

	err = mthca_cq_ring_create(&spare, cqe, domain);
	if (!err)
		err = mthca_restarting(mthca_cq_resize_to(cq, &spare));
	mthca_ring_destroy(&spare.memory);
	return mthca_fail(err);
}

static int mthca_cq_remove(void *ibcq)
{
	return ibv_cmd_destroy_cq(ibcq);
}

int mthca_destroy_cq(struct ibv_cq *ibcq)
{
	struct mthca_context *context = to_mthca_context(ibcq->context);
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	int err = mthca_part(context, &cq->member, mthca_cq_remove, ibcq);

	if (err)
		return mthca_fail(err);
	mthca_cq_free(context, cq);
	return 0;
}
