// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Creating, resizing, restoring and destroying CQs. Polling is in datapath/poll_cq.c. */

#include "base/base.h"
#include "base/trace.h"
#include "datapath/datapath.h"
#include "events/events.h"
#include "firmware/cmd.h"
#include "firmware/firmware.h"
#include "memory/memory.h"
#include "verbs/verbs.h"

/* A ring holds one entry less than its size. */
static int mthca_cq_ring_mask(const struct mthca_dev *dev, const char *object, unsigned int entries)
{
	if (entries < 1 || entries > dev->limits.cq_depth)
		return mthca_refuse(dev, -EINVAL, "%s: cqe is %u, not 1 to %u", object, entries,
				    dev->limits.cq_depth);
	return roundup_pow_of_two(entries + 1) - 1;
}

static void mthca_cq_free_memory(struct mthca_dev *dev, struct mthca_cq *cq)
{
	if (!cq->quarantined) {
		mthca_db_destroy(dev, &cq->arm_db);
		mthca_db_destroy(dev, &cq->consumer_db);
	} else if (cq->user_ring) {
		mthca_mr_quarantine_ring(cq->user_ring);
	} else {
		cq->ring.buf.mpt.quarantined = true;
	}

	if (cq->user_ring)
		mthca_mr_put_ring(dev, cq->user_ring);
	else
		mthca_ring_destroy(dev, &cq->ring.buf);
}

static int mthca_cq_get_user_memory(struct mthca_dev *dev, struct mthca_cq *cq,
				    struct ib_udata *udata)
{
	struct mthca_ucontext *context = mthca_udata_context(udata);
	struct mthca_create_cq_resp resp = { .cqn = cq->cqn };
	struct mthca_create_cq request;
	int err;

	err = ib_copy_validate_udata_in(udata, request, set_db_index);
	if (err)
		return mthca_refuse_request(dev, err, "new CQ", udata, sizeof(request));

	cq->user_ring = mthca_mr_get_ring(dev, context, request.lkey, request.pdn);
	if (!cq->user_ring)
		return -EINVAL;

	err = mthca_db_pin_user(dev, &cq->consumer_db, &context->uar, request.set_db_index,
				request.set_db_page);
	if (!err)
		err = mthca_db_pin_user(dev, &cq->arm_db, &context->uar, request.arm_db_index,
					request.arm_db_page);
	if (!err) {
		err = ib_respond_udata(udata, resp);
		if (err)
			mthca_refuse_reply(dev, err, "new CQ", udata);
	}
	if (!err)
		err = mthca_map_doorbells_again(context, &cq->installed);
	if (err)
		mthca_cq_free_memory(dev, cq);
	return err;
}

static int mthca_cq_alloc_memory(struct mthca_dev *dev, struct mthca_cq *cq)
{
	int err = mthca_ring_create_entries(dev, &cq->ring.buf, cq->ring.mask + 1);

	if (err)
		return err;

	err = mthca_db_create(dev, &cq->consumer_db, MTHCA_DB_REC_CQ_CONSUMER, cq->cqn);
	if (!err)
		err = mthca_db_create(dev, &cq->arm_db, MTHCA_DB_REC_CQ_ARM, cq->cqn);
	if (err)
		mthca_cq_free_memory(dev, cq);
	return err;
}

static int mthca_cq_sw2hw(struct mthca_dev *dev, struct mthca_cq *cq)
{
	const struct mthca_uar *uar = cq->user_ring ? &cq->user_ring->context->uar :
						      &dev->uars.kernel;
	const struct mthca_mpt *ring = cq->user_ring ? &cq->user_ring->mpt :
							  &cq->ring.buf.mpt;
	struct mthca_cqc cqc = {
		.flags = cpu_to_be32(MTHCA_CTX_TRANSLATE),
		.size_and_uar = cpu_to_be32(FIELD_PREP(MTHCA_CTX_LOG_SIZE, fls(cq->ring.mask)) |
					    uar->index),
		.error_eqn = cpu_to_be32(mthca_cq_error_eqn(dev)),
		.completion_eqn = cpu_to_be32(cq->notifier.eq->eqn),
		.pdn = cpu_to_be32(ring->pdn),
		.lkey = cpu_to_be32(ring->lkey),
		.cqn = cpu_to_be32(cq->cqn),
		.consumer_db_rec = cpu_to_be32(cq->consumer_db.index),
		.arm_db_rec = cpu_to_be32(cq->arm_db.index),
	};

	return mthca_fw_install(dev, MTHCA_OP_SW2HW_CQ, cq->cqn, &cqc, sizeof(cqc), &cq->installed);
}

/* Hands the card a CQ whose ring is empty. */
static int mthca_cq_install(struct mthca_dev *dev, struct mthca_cq *cq)
{
	int err = cq->user_ring ? 0 : mthca_ring_install(dev, &cq->ring.buf);

	/* The card takes an arming with sequence number 0 for a repeat. */
	WRITE_ONCE(cq->notifier.arm_sequence, 1);

	if (!err)
		err = mthca_db_install(dev, &cq->consumer_db);
	if (!err)
		err = mthca_db_install(dev, &cq->arm_db);
	if (err)
		return err;
	return mthca_cq_sw2hw(dev, cq);
}

/* After a reset. A process's CQ is left to it: only the process knows where it is in the ring. */
int mthca_cq_restore(struct mthca_cq *cq)
{
	int err;

	if (cq->user_ring)
		return 0;

	err = mthca_cq_rewind(cq);
	if (!err)
		err = mthca_cq_install(to_mthca(cq->ibcq.device), cq);
	if (err)
		return err;

	cq->quarantined = false;
	WRITE_ONCE(cq->error, MTHCA_CAUSE_NONE);
	mthca_cq_rearm(cq);
	return 0;
}

/* Raises a completion event that is not the card's. */
void mthca_user_cq_wake(struct mthca_cq *cq)
{
	scoped_guard(spinlock_irq, &cq->notifier.eq->lock) {
		cq->uncounted_events++;
		mthca_cq_call_handler(&cq->notifier);
	}
}

/**
 * mthca_user_cq_restore() - install a CQ whose process has emptied its ring
 * @cq: the CQ
 * @events: set to its completion events so far, none of which the card knows of
 *
 * Return: whether the card has the CQ. If it has refused, the process gets %IB_EVENT_CQ_ERR.
 */
bool mthca_user_cq_restore(struct mthca_cq *cq, u32 *events)
{
	struct mthca_dev *dev = to_mthca(cq->ibcq.device);
	struct ib_event event = {
		.device = cq->ibcq.device,
		.event = IB_EVENT_CQ_ERR,
		.element.cq = &cq->ibcq,
	};
	bool lost;

	guard(mutex)(&cq->resize_mutex);
	lost = !mthca_is_installed(dev, &cq->installed);
	scoped_guard(spinlock_irq, &cq->notifier.eq->lock) {
		if (lost)
			cq->uncounted_events += cq->notifier.arm_sequence - 1;
		*events = cq->uncounted_events;
	}
	if (!lost)
		return true;

	cq->quarantined = false;
	WRITE_ONCE(cq->error, MTHCA_CAUSE_NONE);
	if (!mthca_cq_install(dev, cq))
		return true;
	if (!mthca_is_offline(dev) && cq->ibcq.event_handler)
		cq->ibcq.event_handler(&event, cq->ibcq.cq_context);
	return false;
}

static void mthca_cq_init(struct mthca_cq *cq, u32 mask, bool user)
{
	spin_lock_init(&cq->lock);
	mutex_init(&cq->resize_mutex);
	xa_init_flags(&cq->qps, XA_FLAGS_LOCK_IRQ);
	cq->qp_cache = cq->small_qp_cache;
	cq->qp_cache_mask = MTHCA_SMALL_QP_CACHE - 1;
	cq->ring.mask = mask;
	cq->ibcq.cqe = mask;
	INIT_LIST_HEAD(&cq->backlog);
	INIT_LIST_HEAD(&cq->flush_entry);
	INIT_LIST_HEAD(&cq->soft_ready);
	mthca_holdoff_init(cq);
	timer_setup(&cq->overdue_timer, mthca_sends_overdue, 0);
	cq->notifier.ibcq = &cq->ibcq;
	mthca_owner_init(&cq->owner, &cq->ibcq.res, user);
}

/* The part of creation that runs inside mthca_verb_begin(). Frees the CQ's memory on failure. */
static int mthca_cq_add(struct mthca_dev *dev, struct mthca_cq *cq, unsigned int vector)
{
	int err;

	if (!cq->user_ring) {
		err = mthca_cq_alloc_memory(dev, cq);
		if (err)
			return err;
	} else if (!mthca_is_installed(dev, &cq->installed)) {
		/* A reset since mthca_map_doorbells_again() has unmapped the doorbell page. */
		err = mthca_refuse_died(dev, "new CQ");
		goto free_memory;
	}

	err = mthca_eq_attach_cq(dev, &cq->notifier, vector);
	if (err)
		goto free_memory;

	if (!mthca_defers(dev, cq->user_ring))
		err = mthca_cq_install(dev, cq);
	if (err && !mthca_defers(dev, cq->user_ring))
		goto detach;

	cq->ring_only = cq->installed;
	mthca_table_set(&dev->cqs, cq->cqn, &cq->notifier);
	return 0;

detach:
	mthca_eq_detach_cq(dev, &cq->notifier);
free_memory:
	mthca_cq_free_memory(dev, cq);
	return err;
}

int mthca_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		    struct uverbs_attr_bundle *attrs)
{
	struct ib_udata *udata = attrs ? &attrs->driver_udata : NULL;
	struct mthca_dev *dev = to_mthca(ibcq->device);
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	struct mthca_verb verb;
	int mask, err;

	if (attr->flags)
		return mthca_refuse(dev, -EOPNOTSUPP,
				    "new CQ: flags are 0x%x, but the card takes none",
				    attr->flags);
	mask = mthca_cq_ring_mask(dev, "new CQ", attr->cqe);
	if (mask < 0)
		return mask;
	mthca_cq_init(cq, mask, udata);

	err = mthca_table_alloc_as_verb(dev, &dev->cqs, &cq->cqn, udata);
	if (err)
		return err;
	cq->cqn &= MTHCA_24_BITS;
	cq->notifier.cqn = cq->cqn;

	err = udata ? mthca_cq_get_user_memory(dev, cq, udata) : 0;
	if (err)
		goto free_number;

	err = mthca_verb_begin(dev, &verb, udata);
	if (!err) {
		err = mthca_cq_add(dev, cq, attr->comp_vector);
		mthca_verb_end(dev, &verb);
	} else if (udata) {
		mthca_cq_free_memory(dev, cq);
	}
	if (!err)
		return 0;

free_number:
	mthca_table_free(dev, &dev->cqs, cq->cqn);
	return err;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_create_cq);

/*
 * The core stops polling the CQ next, and the completion handler must not restart that.
 * Events, the holdoff timer and the flush work all call the handler under the EQ's lock.
 */
int mthca_pre_destroy_cq(struct ib_cq *ibcq)
{
	scoped_guard(spinlock_irq, &to_mthca_cq(ibcq)->notifier.eq->lock)
		ibcq->comp_handler = NULL;
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_pre_destroy_cq);

int mthca_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibcq->device);
	struct mthca_cq *cq = to_mthca_cq(ibcq);

	/* The core does not always call this. A handler could arm the CQ and start its timer. */
	mthca_pre_destroy_cq(ibcq);
	mthca_table_hide(&dev->cqs, cq->cqn, &cq->notifier);
	hrtimer_cancel(&cq->holdoff_timer);
	timer_delete_sync(&cq->overdue_timer);
	mthca_cancel_flush(cq);
	if (!cq->quarantined)
		cq->quarantined = !mthca_fw_hw2sw(dev, MTHCA_OP_HW2SW_CQ, cq->cqn, &cq->installed);
	mthca_eq_detach_cq(dev, &cq->notifier);

	mthca_cq_free_memory(dev, cq);
	if (!cq->quarantined)
		mthca_table_free(dev, &dev->cqs, cq->cqn);
	if (cq->qp_cache != cq->small_qp_cache)
		kvfree(cq->qp_cache);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_destroy_cq);

int mthca_modify_cq(struct ib_cq *ibcq, u16 count, u16 period_us)
{
	struct mthca_cq *cq = to_mthca_cq(ibcq);

	if (cq->user_ring)
		return mthca_refuse(to_mthca(ibcq->device), -EOPNOTSUPP,
				    "CQ %06x: a process arms it on the card, which has no moderation",
				    cq->cqn);

	/* Nothing counts completions as they arrive, so any count but 1 waits for the period. */
	WRITE_ONCE(cq->period_us, count == 1 ? 0 : period_us);
	return 0;
}

/* It is only a cache, so without the memory polling is merely slower. */
static void mthca_cq_grow_qp_cache(struct mthca_cq *cq)
{
	struct mthca_qp **spare;
	u32 size;

	guard(mutex)(&cq->resize_mutex);
	size = roundup_pow_of_two(4 * READ_ONCE(cq->num_qps));
	if (size <= cq->qp_cache_mask + 1)
		return;

	spare = kvcalloc(size, sizeof(*spare), GFP_KERNEL | __GFP_NOWARN);
	if (!spare)
		return;

	scoped_guard(spinlock_irq, &cq->lock) {
		swap(cq->qp_cache, spare);
		cq->qp_cache_mask = size - 1;
	}
	if (spare != cq->small_qp_cache)
		kvfree(spare);
}

static u32 mthca_cq_key(const struct mthca_cq *cq, const struct mthca_qp *qp)
{
	return mthca_table_index(&to_mthca(cq->ibcq.device)->qps, qp->qpn);
}

/**
 * mthca_cq_attach() - let polling of a kernel CQ find a QP
 * @cq: the CQ
 * @qp: the QP
 *
 * Return: 0 or -ENOMEM.
 */
int mthca_cq_attach(struct mthca_cq *cq, struct mthca_qp *qp)
{
	bool crowded;
	int err;

	err = xa_err(xa_store_irq(&cq->qps, mthca_cq_key(cq, qp), qp, GFP_KERNEL));
	if (err)
		return mthca_refuse_no_memory(to_mthca(cq->ibcq.device), "new QP");

	scoped_guard(spinlock_irq, &cq->lock)
		crowded = 2 * ++cq->num_qps > cq->qp_cache_mask + 1;
	if (crowded)
		mthca_cq_grow_qp_cache(cq);
	return 0;
}

/* Also for a QP that was never attached. */
void mthca_cq_detach(struct mthca_cq *cq, struct mthca_qp *qp)
{
	spin_lock_irq(&cq->lock);
	if (xa_erase(&cq->qps, mthca_cq_key(cq, qp)))
		cq->num_qps--;
	cq->qp_cache[qp->qpn & cq->qp_cache_mask] = NULL;
	spin_unlock_irq(&cq->lock);

	/* A handler that has polled the CQ may still be using the QP. */
	mthca_eq_wait_for_handler(cq->notifier.eq);
}

static int mthca_refuse_cq_size(struct mthca_dev *dev, const struct mthca_cq *cq, u32 mask)
{
	return mthca_refuse(dev, mthca_status_errno(MTHCA_STATUS_BAD_SIZE),
			    "CQ %06x: it holds more completions than its new size of %u", cq->cqn,
			    mask);
}

static int mthca_fw_resize_cq(struct mthca_dev *dev, struct mthca_cq *cq, u32 mask, u32 lkey)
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
	int err = mthca_cmd_run(dev, &cmd);

	if (cmd.status == MTHCA_STATUS_BAD_SIZE)
		return mthca_refuse_cq_size(dev, cq, mask);
	return err ? mthca_fw_refuse(dev, &cmd, err) : 0;
}

/* The process moves the entries itself. */
static int mthca_resize_user_ring(struct mthca_dev *dev, struct mthca_cq *cq, u32 mask,
				  u32 lkey)
{
	struct mthca_mr *spare;
	int err;

	spare = mthca_mr_get_ring(dev, cq->user_ring->context, lkey, cq->user_ring->mpt.pdn);
	if (!spare)
		return -EINVAL;

	err = mthca_fw_resize_cq(dev, cq, mask, lkey);
	if (!err) {
		swap(cq->user_ring, spare);
		cq->ring.mask = mask;
	}
	mthca_mr_put_ring(dev, spare);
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
	lkey = spare.buf.mpt.lkey;

	/* Polling goes on, and may be first to notice the switch and swap the rings. */
	scoped_guard(spinlock_irq, &cq->lock)
		cq->next_ring = &spare;

	if (!mthca_is_offline(dev))
		err = mthca_ring_install(dev, &spare.buf);
	if (!err && !mthca_is_offline(dev))
		err = mthca_fw_resize_cq(dev, cq, mask, lkey);

	scoped_guard(spinlock_irq, &cq->lock) {
		if (mthca_is_offline(dev))
			err = cq->next_ring && mthca_cq_outstanding(cq) > mask ?
			      mthca_refuse_cq_size(dev, cq, mask) : 0;
		if (!err && cq->next_ring)
			mthca_cq_move_to_next_ring(cq);
		cq->next_ring = NULL;
	}
	mthca_ring_destroy(dev, &spare.buf);
	return err;
}

static int mthca_resize_ring(struct mthca_dev *dev, struct mthca_cq *cq, u32 mask, u32 user_lkey)
{
	int err;

	guard(mutex)(&cq->resize_mutex);
	if (cq->user_ring && !mthca_is_installed(dev, &cq->installed))
		return mthca_refuse(dev, -EIO, "CQ %06x: it was lost in a reset", cq->cqn);
	if (mask == cq->ring.mask)
		return 0;

	if (cq->user_ring)
		err = mthca_resize_user_ring(dev, cq, mask, user_lkey);
	else
		err = mthca_resize_kernel_ring(dev, cq, mask);
	cq->ibcq.cqe = cq->ring.mask;
	return err;
}

int mthca_resize_cq(struct ib_cq *ibcq, unsigned int entries, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibcq->device);
	int mask = mthca_cq_ring_mask(dev, "resized CQ", entries);
	struct mthca_resize_cq request = {};
	struct mthca_verb verb;
	int err;

	if (mask < 0)
		return mask;
	err = udata ? ib_copy_validate_udata_in(udata, request, reserved) : 0;
	if (err)
		return mthca_refuse_request(dev, err, "resized CQ", udata, sizeof(request));
	err = mthca_verb_begin(dev, &verb, udata);
	if (err)
		return err;

	err = mthca_resize_ring(dev, to_mthca_cq(ibcq), mask, request.lkey);
	mthca_verb_end(dev, &verb);
	return err;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_resize_cq);

static void mthca_report_cq_error(struct mthca_cq *cq, bool overrun)
{
	enum mthca_cause cause = overrun ? MTHCA_CAUSE_CQ_OVERRUN : MTHCA_CAUSE_CQ_ACCESS;
	char owner[MTHCA_OWNER_TEXT_SIZE];
	struct mthca_dev *dev = to_mthca(cq->ibcq.device);
	struct ib_event event = {
		.device = cq->ibcq.device,
		.event = IB_EVENT_CQ_ERR,
		.element.cq = &cq->ibcq,
	};

	WRITE_ONCE(cq->error, cause);
	mthca_count(dev, cause);
	trace_mthca_cq_error(dev->card, cq->cqn, cause, mthca_owner_name(&cq->owner),
			     cq->owner.pid);
	mthca_warn_ratelimited(dev, "%s on CQN %06x of %s\n", mthca_causes[cause].text, cq->cqn,
			       mthca_owner_text(&cq->owner, owner));

	if (!cq->user_ring)
		queue_work(dev->card->wq, &dev->flush.cq_error_work);
	if (cq->ibcq.event_handler)
		cq->ibcq.event_handler(&event, cq->ibcq.cq_context);
}

bool mthca_cq_error(struct mthca_dev *dev, u32 cqn, bool overrun)
{
	struct mthca_cq_notifier *notifier = mthca_table_find(&dev->cqs, cqn);

	if (!notifier || notifier->cqn != cqn)
		return false;

	mthca_report_cq_error(to_mthca_cq(notifier->ibcq), overrun);
	return true;
}

/* Checks only the arm doorbell record, not the ring, so the process may get a spurious event. */
static bool mthca_user_cq_is_armed(const struct mthca_cq *cq)
{
	u32 tag = mthca_db_read_user_tag(&cq->arm_db);

	return tag & MTHCA_DB_REC_COMMAND &&
	       FIELD_GET(MTHCA_DB_REC_SEQUENCE, tag) ==
	       (cq->notifier.arm_sequence & FIELD_MAX(MTHCA_DB_REC_SEQUENCE));
}

static void mthca_raise_due_event(struct mthca_eq *eq, void *notifier)
{
	struct mthca_cq *cq = container_of(notifier, struct mthca_cq, notifier);

	if (cq->notifier.eq != eq || !mthca_is_installed(eq->dev, &cq->installed))
		return;
	if (cq->user_ring ? mthca_user_cq_is_armed(cq) : mthca_cq_event_is_due(cq))
		mthca_cq_notify(notifier);
}

void mthca_cqs_raise_missed(struct mthca_eq *eq)
{
	mthca_visit_objects(eq, &eq->dev->cqs, mthca_raise_due_event);
}
