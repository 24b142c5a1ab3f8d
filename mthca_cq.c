// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The life of a completion queue. Its entries are mthca_wc.c's job. */

#include "mthca_trace.h"
#include "mthca_verbs.h"

/* A ring holds one entry less than its size. */
static int mthca_cq_ring_mask(const struct mthca_dev *dev, unsigned int entries)
{
	if (entries < 1 || entries > dev->limits.cq_depth)
		return -EINVAL;
	return roundup_pow_of_two(entries + 1) - 1;
}

static void mthca_cq_free_memory(struct mthca_dev *dev, struct mthca_cq *cq)
{
	mthca_db_destroy(dev, &cq->arm_db);
	mthca_db_destroy(dev, &cq->consumer_db);
	if (cq->user_ring)
		mthca_mr_release(dev, cq->user_ring);
	else
		mthca_ring_destroy(dev, &cq->ring.buf);
}

static int mthca_cq_user_memory(struct mthca_dev *dev, struct mthca_cq *cq, struct ib_udata *udata)
{
	struct mthca_ucontext *context = mthca_caller(udata);
	struct mthca_create_cq request;
	int err;

	err = ib_copy_validate_udata_in(udata, request, set_db_index);
	if (err)
		return err;

	cq->user_ring = mthca_mr_hold(dev, context, request.lkey, request.pdn);
	if (!cq->user_ring)
		return -EINVAL;

	err = mthca_db_adopt(dev, &cq->consumer_db, &context->uar, request.set_db_index,
			     request.set_db_page) ?:
	      mthca_db_adopt(dev, &cq->arm_db, &context->uar, request.arm_db_index,
			     request.arm_db_page);
	if (err)
		mthca_cq_free_memory(dev, cq);
	return err;
}

static int mthca_cq_kernel_memory(struct mthca_dev *dev, struct mthca_cq *cq)
{
	int err;

	err = mthca_ring_create_entries(dev, &cq->ring.buf, cq->ring.mask + 1);
	if (err)
		return err;

	err = mthca_db_create(dev, &cq->consumer_db, MTHCA_RECORD_CQ_CONSUMER, cq->cqn) ?:
	      mthca_db_create(dev, &cq->arm_db, MTHCA_RECORD_CQ_ARM, cq->cqn);
	if (err)
		mthca_cq_free_memory(dev, cq);
	return err;
}

static int mthca_cq_install(struct mthca_dev *dev, struct mthca_cq *cq, const struct mthca_uar *uar)
{
	const struct mthca_region *ring = cq->user_ring ? &cq->user_ring->region :
							  &cq->ring.buf.region;
	struct mthca_cqc cqc = {
		.flags = cpu_to_be32(MTHCA_CTX_TRANSLATE),
		.size_and_uar = cpu_to_be32(FIELD_PREP(MTHCA_CTX_LOG_SIZE, fls(cq->ring.mask)) |
					    uar->index),
		.error_eqn = cpu_to_be32(dev->eq[MTHCA_EQ_ASYNC].eqn),
		.completion_eqn = cpu_to_be32(cq->eq->eqn),
		.pdn = cpu_to_be32(ring->pdn),
		.lkey = cpu_to_be32(ring->lkey),
		.cqn = cpu_to_be32(cq->cqn),
		.consumer_record = cpu_to_be32(cq->consumer_db.index),
		.arm_record = cpu_to_be32(cq->arm_db.index),
	};

	return mthca_fw_give(dev, MTHCA_OP_SW2HW_CQ, cq->cqn, &cqc, sizeof(cqc));
}

static void mthca_cq_init(struct mthca_cq *cq, u32 mask, bool user)
{
	spin_lock_init(&cq->lock);
	mutex_init(&cq->resize_mutex);
	xa_init_flags(&cq->qps, XA_FLAGS_LOCK_IRQ);
	cq->recent = cq->few;
	cq->recent_mask = MTHCA_FEW_QPS - 1;
	cq->ring.mask = mask;
	cq->ibcq.cqe = mask;
	/* The card takes an arming with sequence number 0 for a repeat. */
	cq->arm_sequence = 1;
	if (user) {
		cq->owner_pid = task_tgid_nr(current);
		get_task_comm(cq->owner_comm, current);
	}
}

int mthca_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		    struct uverbs_attr_bundle *attrs)
{
	struct ib_udata *udata = attrs ? &attrs->driver_udata : NULL;
	struct mthca_dev *dev = to_mthca(ibcq->device);
	int mask = mthca_cq_ring_mask(dev, attr->cqe);
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	struct mthca_create_cq_resp resp = {};
	int err;

	if (attr->flags)
		return -EOPNOTSUPP;
	if (mask < 0)
		return mask;
	mthca_cq_init(cq, mask, udata);

	err = mthca_table_alloc(dev, &dev->cqs, &cq->cqn);
	if (err)
		return err;
	cq->cqn &= MTHCA_24_BITS;

	err = udata ? mthca_cq_user_memory(dev, cq, udata) : mthca_cq_kernel_memory(dev, cq);
	if (err)
		goto free_number;

	resp.cqn = cq->cqn;
	err = udata ? ib_respond_udata(udata, resp) : 0;
	if (err)
		goto free_memory;

	err = mthca_vector_attach(dev, cq, attr->comp_vector);
	if (err)
		goto free_memory;

	err = mthca_cq_install(dev, cq, udata ? &mthca_caller(udata)->uar : &dev->uar);
	if (err)
		goto detach;

	mthca_table_set(&dev->cqs, cq->cqn, cq);
	return 0;

detach:
	mthca_vector_detach(dev, cq);
free_memory:
	mthca_cq_free_memory(dev, cq);
free_number:
	mthca_table_free(dev, &dev->cqs, cq->cqn);
	return err;
}

int mthca_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibcq->device);
	struct mthca_cq *cq = to_mthca_cq(ibcq);

	mthca_table_set(&dev->cqs, cq->cqn, NULL);
	mthca_fw_take_back(dev, MTHCA_OP_HW2SW_CQ, cq->cqn);
	mthca_vector_detach(dev, cq);

	mthca_cq_free_memory(dev, cq);
	mthca_table_free(dev, &dev->cqs, cq->cqn);
	if (cq->recent != cq->few)
		kvfree(cq->recent);
	return 0;
}

/* It is only a cache, so without the memory polling is merely slower. */
static void mthca_cq_grow_recent(struct mthca_cq *cq)
{
	struct mthca_qp **spare;
	u32 size;

	guard(mutex)(&cq->resize_mutex);
	size = roundup_pow_of_two(4 * READ_ONCE(cq->num_qps));
	if (size <= cq->recent_mask + 1)
		return;

	spare = kvcalloc(size, sizeof(*spare), GFP_KERNEL | __GFP_NOWARN);
	if (!spare)
		return;

	scoped_guard(spinlock_irq, &cq->lock) {
		swap(cq->recent, spare);
		cq->recent_mask = size - 1;
	}
	if (spare != cq->few)
		kvfree(spare);
}

static u32 mthca_cq_key(const struct mthca_cq *cq, const struct mthca_qp *qp)
{
	return mthca_table_index(&to_mthca(cq->ibcq.device)->qps, qp->qpn);
}

/* Lets polling find a kernel QP. */
int mthca_cq_attach(struct mthca_cq *cq, struct mthca_qp *qp)
{
	bool crowded;
	int err;

	err = xa_err(xa_store_irq(&cq->qps, mthca_cq_key(cq, qp), qp, GFP_KERNEL));
	if (err)
		return err;

	scoped_guard(spinlock_irq, &cq->lock)
		crowded = 2 * ++cq->num_qps > cq->recent_mask + 1;
	if (crowded)
		mthca_cq_grow_recent(cq);
	return 0;
}

/* Also for a QP that was never attached. */
void mthca_cq_detach(struct mthca_cq *cq, struct mthca_qp *qp)
{
	spin_lock_irq(&cq->lock);
	if (xa_erase(&cq->qps, mthca_cq_key(cq, qp)))
		cq->num_qps--;
	cq->recent[qp->qpn & cq->recent_mask] = NULL;
	spin_unlock_irq(&cq->lock);
}

static int mthca_cq_switch(struct mthca_dev *dev, struct mthca_cq *cq, u32 mask, u32 lkey)
{
	struct mthca_cqc cqc = {
		.size_and_uar = be32_encode_bits(fls(mask), MTHCA_CTX_LOG_SIZE),
		.lkey = cpu_to_be32(lkey),
	};
	struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_RESIZE_CQ,
		.op_mod = MTHCA_RESIZE_NO_COPY,
		.in_mod = cq->cqn,
		.in = &cqc,
		.in_len = sizeof(cqc),
		.usual_status = MTHCA_STATUS_BAD_SIZE,
	};

	return mthca_cmd_run(dev, &cmd);
}

/* The process moves the entries itself. */
static int mthca_resize_user_ring(struct mthca_dev *dev, struct mthca_cq *cq, u32 mask,
				  struct ib_udata *udata)
{
	struct mthca_resize_cq request;
	struct mthca_mr *spare;
	int err;

	err = ib_copy_validate_udata_in(udata, request, reserved);
	if (err)
		return err;

	spare = mthca_mr_hold(dev, mthca_caller(udata), request.lkey, cq->user_ring->region.pdn);
	if (!spare)
		return -EINVAL;

	err = mthca_cq_switch(dev, cq, mask, request.lkey);
	if (!err) {
		swap(cq->user_ring, spare);
		cq->ring.mask = mask;
	}
	mthca_mr_release(dev, spare);
	return err;
}

static int mthca_resize_kernel_ring(struct mthca_dev *dev, struct mthca_cq *cq, u32 mask)
{
	struct mthca_cq_ring spare = { .mask = mask };
	u32 lkey;
	int err;

	err = mthca_ring_create_entries(dev, &spare.buf, mask + 1);
	if (err)
		return err;
	lkey = spare.buf.region.lkey;

	/* Polling goes on, and may be first to notice the switch and swap the rings. */
	scoped_guard(spinlock_irq, &cq->lock)
		cq->next_ring = &spare;

	err = mthca_cq_switch(dev, cq, mask, lkey);

	scoped_guard(spinlock_irq, &cq->lock) {
		if (!err && cq->next_ring)
			mthca_cq_move_to_next_ring(cq);
		cq->next_ring = NULL;
	}
	mthca_ring_destroy(dev, &spare.buf);
	return err;
}

int mthca_resize_cq(struct ib_cq *ibcq, unsigned int entries, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibcq->device);
	int mask = mthca_cq_ring_mask(dev, entries);
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	int err;

	if (mask < 0)
		return mask;

	guard(mutex)(&cq->resize_mutex);
	if (mask == cq->ring.mask)
		return 0;

	err = udata ? mthca_resize_user_ring(dev, cq, mask, udata) :
		      mthca_resize_kernel_ring(dev, cq, mask);
	ibcq->cqe = cq->ring.mask;
	return err;
}

void mthca_cq_error(struct mthca_cq *cq, bool overrun)
{
	enum mthca_cause cause = overrun ? MTHCA_CAUSE_CQ_OVERRUN : MTHCA_CAUSE_CQ_ACCESS;
	const char *owner = cq->user_ring ? cq->owner_comm : cq->ibcq.res.kern_name ?: "kernel";
	struct mthca_dev *dev = to_mthca(cq->ibcq.device);
	struct ib_event event = {
		.device = cq->ibcq.device,
		.event = IB_EVENT_CQ_ERR,
		.element.cq = &cq->ibcq,
	};

	WRITE_ONCE(cq->error, cause);
	mthca_count(dev, cause);
	trace_mthca_cq_error(dev->card, cq->cqn, cause, owner, cq->owner_pid);
	if (cq->user_ring)
		mthca_warn_limited(dev, "%s on CQN %06x of process %s (pid %d)\n",
				   mthca_causes[cause].text, cq->cqn, owner, cq->owner_pid);
	else
		mthca_warn_limited(dev, "%s on CQN %06x of module %s\n",
				   mthca_causes[cause].text, cq->cqn, owner);

	if (cq->ibcq.event_handler)
		cq->ibcq.event_handler(&event, cq->ibcq.cq_context);
}
