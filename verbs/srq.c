// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The life of a shared receive queue. */

#include "mthca_verbs.h"

static void mthca_srq_free_memory(struct mthca_dev *dev, struct mthca_srq *srq)
{
	mthca_db_destroy(dev, &srq->db);
	if (srq->user_ring) {
		mthca_mr_release(dev, srq->user_ring);
	} else {
		mthca_ring_destroy(dev, &srq->ring);
		kvfree(srq->slot);
	}
}

static int mthca_srq_user_memory(struct mthca_dev *dev, struct mthca_srq *srq,
				 struct ib_udata *udata)
{
	struct mthca_ucontext *context = mthca_caller(udata);
	struct mthca_create_srq_resp resp = { .srqn = srq->srqn };
	struct mthca_create_srq request;
	int err;

	err = ib_copy_validate_udata_in(udata, request, db_page);
	if (err)
		return err;

	srq->user_ring = mthca_mr_hold(dev, context, request.lkey, to_mthca_pd(srq->ibsrq.pd)->pdn);
	if (!srq->user_ring)
		return -EINVAL;

	err = mthca_db_adopt(dev, &srq->db, &context->uar, request.db_index, request.db_page) ?:
	      ib_respond_udata(udata, resp);
	if (err)
		mthca_srq_free_memory(dev, srq);
	return err;
}

static int mthca_srq_kernel_memory(struct mthca_dev *dev, struct mthca_srq *srq)
{
	int err;

	srq->slot = kvzalloc_objs(*srq->slot, srq->shape.depth);
	if (!srq->slot)
		return -ENOMEM;

	err = mthca_ring_create(dev, &srq->ring, mthca_slot_offset(&srq->shape, srq->shape.depth),
				to_mthca_pd(srq->ibsrq.pd)->pdn, 0);
	if (err) {
		kvfree(srq->slot);
		return err;
	}
	mthca_srq_rewind(srq);

	err = mthca_db_create(dev, &srq->db, MTHCA_RECORD_SRQ, srq->srqn);
	if (err)
		mthca_srq_free_memory(dev, srq);
	return err;
}

static int mthca_srq_install(struct mthca_dev *dev, struct mthca_srq *srq, u32 uar)
{
	const struct mthca_region *ring = srq->user_ring ? &srq->user_ring->region :
							   &srq->ring.region;
	u32 unit_shift = srq->shape.shift - MTHCA_UNIT_SHIFT;
	union mthca_srqc srqc = { .memfree = {} };

	if (dev->memfree) {
		srqc.memfree.size_and_srqn = cpu_to_be32(srq->srqn) |
			be32_encode_bits(ilog2(srq->shape.depth), MTHCA_SRQC_LOG_DEPTH);
		srqc.memfree.lkey = cpu_to_be32(ring->lkey);
		srqc.memfree.record = cpu_to_be32(srq->db.index);
		srqc.memfree.stride_and_uar = be32_encode_bits(unit_shift, MTHCA_SRQC_STRIDE) |
					      cpu_to_be32(uar);
		srqc.memfree.pdn = cpu_to_be32(ring->pdn);
	} else {
		srqc.tavor.wqe_units = cpu_to_be32(BIT(unit_shift));
		srqc.tavor.pdn = cpu_to_be32(ring->pdn);
		srqc.tavor.lkey = cpu_to_be32(ring->lkey);
		srqc.tavor.uar = cpu_to_be32(uar);
	}
	return mthca_fw_give(dev, MTHCA_OP_SW2HW_SRQ, srq->srqn, &srqc, sizeof(srqc));
}

int mthca_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibsrq->device);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	int err;

	if (init->srq_type != IB_SRQT_BASIC)
		return -EOPNOTSUPP;
	spin_lock_init(&srq->lock);

	err = mthca_srq_shape(dev, &init->attr, &srq->shape) ?:
	      mthca_table_alloc(dev, &dev->srqs, &srq->srqn);
	if (err)
		return err;
	/* An SRQ number has no bits beyond the table. */
	srq->srqn = mthca_table_index(&dev->srqs, srq->srqn);

	err = udata ? mthca_srq_user_memory(dev, srq, udata) : mthca_srq_kernel_memory(dev, srq);
	if (err)
		goto free_number;

	err = mthca_srq_install(dev, srq, udata ? mthca_caller(udata)->uar.index : dev->uar.index);
	if (err)
		goto free_memory;

	init->attr.max_wr = srq->shape.depth - 1;
	mthca_table_set(&dev->srqs, srq->srqn, srq);
	return 0;

free_memory:
	mthca_srq_free_memory(dev, srq);
free_number:
	mthca_table_free(dev, &dev->srqs, srq->srqn);
	return err;
}

int mthca_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibsrq->device);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);

	mthca_table_set(&dev->srqs, srq->srqn, NULL);
	mthca_fw_take_back(dev, MTHCA_OP_HW2SW_SRQ, srq->srqn);
	mthca_eq_sync(&dev->eq[MTHCA_EQ_ASYNC]);

	mthca_srq_free_memory(dev, srq);
	mthca_table_free(dev, &dev->srqs, srq->srqn);
	return 0;
}

int mthca_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr, enum ib_srq_attr_mask mask,
		     struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibsrq->device);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	/* Programs for Tavor have always been allowed to count the spare slot. */
	u32 highest = min_t(u32, srq->shape.depth - dev->memfree, FIELD_MAX(MTHCA_SRQC_LIMIT));
	struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_ARM_SRQ,
		.in_mod = srq->srqn,
		.in_imm = attr->srq_limit,
	};

	if (mask & IB_SRQ_MAX_WR)
		return -EINVAL;
	if (!(mask & IB_SRQ_LIMIT))
		return 0;
	return attr->srq_limit > highest ? -EINVAL : mthca_cmd_run(dev, &cmd);
}

int mthca_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct mthca_dev *dev = to_mthca(ibsrq->device);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	union mthca_srqc srqc;
	struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_QUERY_SRQ,
		.in_mod = srq->srqn,
		.out = &srqc,
		.out_len = sizeof(srqc),
	};
	int err;

	err = mthca_cmd_run(dev, &cmd);
	if (err)
		return err;

	attr->srq_limit = be32_get_bits(dev->memfree ? srqc.memfree.limit : srqc.tavor.limit,
					MTHCA_SRQC_LIMIT);
	attr->max_wr = srq->shape.depth - 1;
	attr->max_sge = srq->shape.max_sge;
	return 0;
}

void mthca_srq_event(struct mthca_srq *srq, enum ib_event_type type)
{
	struct mthca_dev *dev = to_mthca(srq->ibsrq.device);
	struct ib_event event = {
		.device = srq->ibsrq.device,
		.event = type,
		.element.srq = &srq->ibsrq,
	};

	if (type == IB_EVENT_SRQ_ERR) {
		mthca_count(dev, MTHCA_CAUSE_SRQ_ERROR);
		mthca_warn_limited(dev, "SRQ error on SRQN %06x\n", srq->srqn);
	}
	if (srq->ibsrq.event_handler)
		srq->ibsrq.event_handler(&event, srq->ibsrq.srq_context);
}
