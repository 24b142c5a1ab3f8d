// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Creating, arming, restoring and destroying shared receive queues. */

#include "base/base.h"
#include "datapath/datapath.h"
#include "events/events.h"
#include "firmware/cmd.h"
#include "firmware/firmware.h"
#include "memory/memory.h"
#include "verbs/verbs.h"

static void mthca_srq_free_memory(struct mthca_dev *dev, struct mthca_srq *srq)
{
	if (!srq->quarantined)
		mthca_db_destroy(dev, &srq->db);
	else if (srq->user_ring)
		mthca_mr_quarantine_ring(srq->user_ring);
	else
		srq->ring.mpt.quarantined = true;

	if (srq->user_ring) {
		mthca_mr_put_ring(dev, srq->user_ring);
		return;
	}

	mthca_ring_destroy(dev, &srq->ring);
	if (srq->ring.mpt.quarantined)
		to_mthca_pd(srq->ibsrq.pd)->quarantined = true;
	kvfree(srq->slot);
}

static int mthca_srq_get_user_memory(struct mthca_dev *dev, struct mthca_srq *srq,
				     struct ib_udata *udata)
{
	struct mthca_ucontext *context = mthca_udata_context(udata);
	struct mthca_create_srq_resp resp = { .srqn = srq->srqn };
	struct mthca_create_srq request;
	int err;

	err = ib_copy_validate_udata_in(udata, request, db_page);
	if (err)
		return mthca_refuse_request(dev, err, "new SRQ", udata, sizeof(request));

	srq->user_ring = mthca_mr_get_ring(dev, context, request.lkey,
					   to_mthca_pd(srq->ibsrq.pd)->pdn);
	if (!srq->user_ring)
		return -EINVAL;

	err = mthca_db_pin_user(dev, &srq->db, &context->uar, request.db_index, request.db_page);
	if (!err) {
		err = ib_respond_udata(udata, resp);
		if (err)
			mthca_refuse_reply(dev, err, "new SRQ", udata);
	}
	if (!err)
		err = mthca_map_doorbells_again(context, &srq->installed);
	if (err)
		mthca_srq_free_memory(dev, srq);
	return err;
}

static int mthca_srq_alloc_memory(struct mthca_dev *dev, struct mthca_srq *srq)
{
	int err;

	srq->slot = kvzalloc_objs(*srq->slot, srq->layout.depth);
	if (!srq->slot)
		return mthca_refuse_no_memory(dev, "new SRQ");

	err = mthca_ring_create(dev, &srq->ring, mthca_slot_offset(&srq->layout, srq->layout.depth),
				to_mthca_pd(srq->ibsrq.pd)->pdn, 0);
	if (err) {
		kvfree(srq->slot);
		return err;
	}
	mthca_srq_init_wqes(srq);

	err = mthca_db_create(dev, &srq->db, MTHCA_DB_REC_SRQ, srq->srqn);
	if (err)
		mthca_srq_free_memory(dev, srq);
	return err;
}

static int mthca_srq_sw2hw(struct mthca_dev *dev, struct mthca_srq *srq)
{
	u32 uar = srq->user_ring ? srq->user_ring->context->uar.index : dev->uars.kernel.index;
	const struct mthca_mpt *ring = srq->user_ring ? &srq->user_ring->mpt :
							   &srq->ring.mpt;
	u32 unit_shift = srq->layout.shift - MTHCA_UNIT_SHIFT;
	union mthca_srqc srqc = { .memfree = {} };

	if (dev->memfree) {
		srqc.memfree.size_and_srqn = cpu_to_be32(srq->srqn) |
			be32_encode_bits(ilog2(srq->layout.depth), MTHCA_SRQC_LOG_DEPTH);
		srqc.memfree.lkey = cpu_to_be32(ring->lkey);
		srqc.memfree.db_rec = cpu_to_be32(srq->db.index);
		srqc.memfree.stride_and_uar = be32_encode_bits(unit_shift, MTHCA_SRQC_STRIDE) |
					      cpu_to_be32(uar);
		srqc.memfree.pdn = cpu_to_be32(MTHCA_SRQC_PDN_FLAG | ring->pdn);
	} else {
		srqc.tavor.wqe_units = cpu_to_be32(BIT(unit_shift));
		srqc.tavor.pdn = cpu_to_be32(ring->pdn);
		srqc.tavor.lkey = cpu_to_be32(ring->lkey);
		srqc.tavor.uar = cpu_to_be32(uar);
	}
	return mthca_fw_install(dev, MTHCA_OP_SW2HW_SRQ, srq->srqn, &srqc, sizeof(srqc),
				&srq->installed);
}

/* Hands the card an SRQ with no receives. */
static int mthca_srq_install(struct mthca_dev *dev, struct mthca_srq *srq)
{
	int err = srq->user_ring ? 0 : mthca_ring_install(dev, &srq->ring);

	if (!err)
		err = mthca_db_install(dev, &srq->db);
	if (err)
		return err;
	return mthca_srq_sw2hw(dev, srq);
}

static int mthca_srq_arm(struct mthca_dev *dev, struct mthca_srq *srq, u32 limit)
{
	struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_ARM_SRQ,
		.in_mod = srq->srqn,
		.in_imm = limit,
		.installed = &srq->installed,
	};

	return mthca_fw_verb_cmd(dev, &cmd);
}

/* After a reset. A process's SRQ is left to it. */
int mthca_srq_restore(struct mthca_srq *srq)
{
	struct mthca_dev *dev = to_mthca(srq->ibsrq.device);
	int err;

	if (srq->user_ring)
		return 0;

	/* Divert posts to a dummy doorbell record: the real one must be 0 at SW2HW_SRQ. */
	scoped_guard(spinlock_irq, &srq->lock)
		srq->post_db_rec = &srq->idle_db_rec;

	err = mthca_srq_install(dev, srq);
	if (!err)
		err = mthca_srq_rewind(srq);
	if (err)
		return err;

	srq->quarantined = false;
	return srq->limit ? mthca_srq_arm(dev, srq, srq->limit) : 0;
}

/* Returns whether the card has the SRQ. If it has refused, the process gets IB_EVENT_SRQ_ERR. */
bool mthca_user_srq_restore(struct mthca_srq *srq)
{
	struct mthca_dev *dev = to_mthca(srq->ibsrq.device);
	int err;

	if (mthca_is_installed(dev, &srq->installed))
		return true;

	srq->quarantined = false;
	err = mthca_srq_install(dev, srq);
	if (!err && srq->limit)
		err = mthca_srq_arm(dev, srq, srq->limit);
	if (err && !mthca_is_offline(dev))
		mthca_srq_event(dev, srq->srqn, IB_EVENT_SRQ_ERR);
	return mthca_is_installed(dev, &srq->installed);
}

/* The part of creation that runs inside mthca_verb_begin(). Frees the SRQ's memory on failure. */
static int mthca_srq_add(struct mthca_dev *dev, struct mthca_srq *srq)
{
	int err = srq->user_ring ? 0 : mthca_srq_alloc_memory(dev, srq);

	if (err)
		return err;

	/* A reset since mthca_map_doorbells_again() has unmapped the doorbell page. */
	if (srq->user_ring && !mthca_is_installed(dev, &srq->installed))
		err = mthca_refuse_died(dev, "new SRQ");
	else if (!mthca_defers(dev, srq->user_ring))
		err = mthca_srq_install(dev, srq);
	if (err && !mthca_defers(dev, srq->user_ring)) {
		mthca_srq_free_memory(dev, srq);
		return err;
	}

	srq->recvs_installed = srq->installed;
	srq->post_db_rec = srq->db.cpu;
	mthca_table_set(&dev->srqs, srq->srqn, srq);
	return 0;
}

int mthca_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibsrq->device);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	struct mthca_verb verb;
	int err;

	if (init->srq_type != IB_SRQT_BASIC)
		return mthca_refuse(dev, -EOPNOTSUPP,
				    "new SRQ: srq_type is %d, but the card has only basic SRQs",
				    init->srq_type);
	spin_lock_init(&srq->lock);
	mthca_owner_init(&srq->owner, &ibsrq->res, udata);

	err = mthca_srq_layout(dev, &init->attr, &srq->layout);
	if (!err)
		err = mthca_table_alloc_as_verb(dev, &dev->srqs, &srq->srqn, udata);
	if (err)
		return err;
	/* An SRQ number has no bits beyond the table. */
	srq->srqn = mthca_table_index(&dev->srqs, srq->srqn);

	err = udata ? mthca_srq_get_user_memory(dev, srq, udata) : 0;
	if (err)
		goto free_number;

	err = mthca_verb_begin(dev, &verb, udata);
	if (!err) {
		err = mthca_srq_add(dev, srq);
		mthca_verb_end(dev, &verb);
	} else if (udata) {
		mthca_srq_free_memory(dev, srq);
	}
	if (err)
		goto free_number;

	init->attr.max_wr = srq->layout.depth - 1;
	return 0;

free_number:
	mthca_table_free(dev, &dev->srqs, srq->srqn);
	return err;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_create_srq);

int mthca_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibsrq->device);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);

	mthca_table_hide(&dev->srqs, srq->srqn, srq);
	if (!srq->quarantined)
		srq->quarantined = !mthca_fw_hw2sw(dev, MTHCA_OP_HW2SW_SRQ, srq->srqn,
						   &srq->installed);
	mthca_eq_sync(mthca_async_eq(dev));

	mthca_srq_free_memory(dev, srq);
	if (!srq->quarantined)
		mthca_table_free(dev, &dev->srqs, srq->srqn);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_destroy_srq);

static int mthca_srq_set_limit(struct mthca_dev *dev, struct mthca_srq *srq, u32 limit)
{
	/* Set the limit first: the event, which clears it, can arrive before the answer. */
	u32 before = xchg(&srq->limit, limit);
	int err = mthca_defers(dev, srq->user_ring) ? 0 : mthca_srq_arm(dev, srq, limit);

	if (!err || mthca_defers(dev, srq->user_ring))
		return 0;

	WRITE_ONCE(srq->limit, before);
	return err;
}

int mthca_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr, enum ib_srq_attr_mask mask,
		     struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibsrq->device);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	/* Programs for Tavor have always been allowed to count the spare slot. */
	u32 highest = min_t(u32, srq->layout.depth - dev->memfree, FIELD_MAX(MTHCA_SRQC_LIMIT));
	struct mthca_verb verb;
	int err;

	if (mask & IB_SRQ_MAX_WR)
		return mthca_refuse_srq(srq, -EINVAL, "max_wr cannot change from %u to %u",
					srq->layout.depth - 1, attr->max_wr);
	if (!(mask & IB_SRQ_LIMIT))
		return 0;
	if (attr->srq_limit > highest)
		return mthca_refuse_srq(srq, -EINVAL, "srq_limit is %u, at most %u",
					attr->srq_limit, highest);

	err = mthca_verb_begin(dev, &verb, srq->user_ring);
	if (err)
		return err;
	err = mthca_srq_set_limit(dev, srq, attr->srq_limit);
	mthca_verb_end(dev, &verb);
	return err;
}

/* Returns the limit, or a negative errno. */
int mthca_srq_get_limit(struct mthca_dev *dev, struct mthca_srq *srq)
{
	union mthca_srqc srqc;
	struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_QUERY_SRQ,
		.in_mod = srq->srqn,
		.out = &srqc,
		.out_len = sizeof(srqc),
		.installed = &srq->installed,
	};
	int err = mthca_cmd_run(dev, &cmd);

	if (!err)
		return be32_get_bits(dev->memfree ? srqc.memfree.limit : srqc.tavor.limit,
				     MTHCA_SRQC_LIMIT);
	if (mthca_defers(dev, srq->user_ring))
		return READ_ONCE(srq->limit);
	return mthca_fw_refuse(dev, &cmd, err);
}

int mthca_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct mthca_dev *dev = to_mthca(ibsrq->device);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	struct mthca_verb verb;
	int limit, err;

	err = mthca_verb_begin(dev, &verb, srq->user_ring);
	if (err)
		return err;
	limit = mthca_srq_get_limit(dev, srq);
	mthca_verb_end(dev, &verb);
	if (limit < 0)
		return limit;

	attr->srq_limit = limit;
	attr->max_wr = srq->layout.depth - 1;
	attr->max_sge = srq->layout.max_sge;
	return 0;
}

bool mthca_srq_event(struct mthca_dev *dev, u32 srqn, enum ib_event_type type)
{
	struct mthca_srq *srq = mthca_table_find(&dev->srqs, srqn);
	struct ib_event event = { .device = &dev->ibdev, .event = type };

	if (!srq || srq->srqn != srqn)
		return false;

	if (type == IB_EVENT_SRQ_LIMIT_REACHED)
		WRITE_ONCE(srq->limit, 0);
	if (type == IB_EVENT_SRQ_ERR) {
		char owner[MTHCA_OWNER_TEXT_SIZE];

		mthca_count(dev, MTHCA_CAUSE_SRQ_ERROR);
		mthca_warn_ratelimited(dev, "SRQ error on SRQN %06x of %s\n", srq->srqn,
				       mthca_owner_text(&srq->owner, owner));
	}
	event.element.srq = &srq->ibsrq;
	if (srq->ibsrq.event_handler)
		srq->ibsrq.event_handler(&event, srq->ibsrq.srq_context);
	return true;
}
