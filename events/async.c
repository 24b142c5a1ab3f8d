// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Takes each event to its CQ, QP, SRQ, port or command. The EQ's lock is held. */

#include "mthca_trace.h"
#include "mthca_verbs.h"

struct mthca_event_kind {
	const char *name;
	/* Returns false if the entry makes no sense. */
	bool (*handle)(struct mthca_eq *eq, const struct mthca_eqe *eqe, enum ib_event_type type);
	enum ib_event_type type;
};

static u32 mthca_eqe_object(const struct mthca_eqe *eqe)
{
	return be32_get_bits(eqe->object, MTHCA_24_BITS);
}

static struct mthca_cq *mthca_find_cq(struct mthca_dev *dev, u32 cqn)
{
	struct mthca_cq *cq = mthca_table_find(&dev->cqs, cqn);

	return likely(cq && cq->cqn == cqn) ? cq : NULL;
}

#define mthca_stale(mdev, ...) ({				\
	struct mthca_dev *stale_dev = (mdev);			\
								\
	mthca_count(stale_dev, MTHCA_CAUSE_STALE_EVENT);	\
	mthca_warn_limited(stale_dev, __VA_ARGS__);		\
	true;							\
})

static bool mthca_on_completion(struct mthca_eq *eq, u32 cqn)
{
	struct mthca_cq *cq;

	/* Destroying a CQ does not wait for the command EQ's handler. */
	if (unlikely(!eq->completions))
		return false;

	mthca_eq_disarm_cq(eq, cqn);
	cq = mthca_find_cq(eq->dev, cqn);
	if (unlikely(!cq))
		return mthca_stale(eq->dev, "Completion event for bogus CQ %08x\n", cqn);

	if (unlikely(cq->eq != eq))
		return false;

	eq->recent[cqn % MTHCA_RECENT_CQS] = cq;
	mthca_cq_notify(cq);
	return true;
}

static bool mthca_on_cq_error(struct mthca_eq *eq, const struct mthca_eqe *eqe,
			      enum ib_event_type type)
{
	u32 cqn = mthca_eqe_object(eqe);
	struct mthca_cq *cq = mthca_find_cq(eq->dev, cqn);

	if (!cq)
		return mthca_stale(eq->dev, "Async event for bogus CQ %08x\n", cqn);

	mthca_cq_error(cq, be32_get_bits(eqe->detail, MTHCA_EQE_CODE) == MTHCA_EQE_CQ_OVERRUN);
	return true;
}

static bool mthca_on_qp(struct mthca_eq *eq, const struct mthca_eqe *eqe, enum ib_event_type type)
{
	u32 qpn = mthca_eqe_object(eqe);
	struct mthca_qp *qp = mthca_table_find(&eq->dev->qps, qpn);

	if (!qp || qp->qpn != qpn)
		return mthca_stale(eq->dev, "Async event %d for bogus QP %08x\n", type, qpn);

	mthca_qp_event(qp, type);
	return true;
}

static bool mthca_on_srq(struct mthca_eq *eq, const struct mthca_eqe *eqe, enum ib_event_type type)
{
	u32 srqn = mthca_eqe_object(eqe);
	struct mthca_srq *srq = mthca_table_find(&eq->dev->srqs, srqn);

	if (!srq || srq->srqn != srqn)
		return mthca_stale(eq->dev, "Async event for bogus SRQ %08x\n", srqn);

	mthca_srq_event(srq, type);
	return true;
}

static bool mthca_on_port(struct mthca_eq *eq, const struct mthca_eqe *eqe, enum ib_event_type type)
{
	u32 port = be32_get_bits(eqe->detail, MTHCA_EQE_PORT);
	bool up = eqe->subtype == MTHCA_EQE_PORT_ACTIVE;

	if (port < 1 || port > eq->dev->limits.ports)
		return false;

	mthca_link_changed(eq->dev, port, up);
	mthca_port_event(eq->dev, port, up ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
	return true;
}

static bool mthca_on_ecc(struct mthca_eq *eq, const struct mthca_eqe *eqe, enum ib_event_type type)
{
	u32 cause = be32_to_cpu(eqe->ecc_cause);

	if (cause & MTHCA_ECC_OVERFLOW) {
		mthca_fault(eq->dev, MTHCA_CAUSE_ECC_OVERFLOW);
		return true;
	}

	mthca_count(eq->dev, MTHCA_CAUSE_ECC_CORRECTED);
	mthca_warn_limited(eq->dev,
			   "Corrected ECC error: DIMM %u, bank %u, row 0x%x, column 0x%x, %s half, on %s by %s\n",
			   u32_get_bits(cause, MTHCA_ECC_DIMM), u32_get_bits(cause, MTHCA_ECC_BANK),
			   be32_get_bits(eqe->ecc_cell, MTHCA_ECC_ROW),
			   be32_get_bits(eqe->ecc_cell, MTHCA_ECC_COLUMN),
			   cause & MTHCA_ECC_UPPER_HALF ? "upper" : "lower",
			   cause & MTHCA_ECC_ON_WRITE ? "a partial write" : "a read",
			   FIELD_GET(MTHCA_ECC_REQUESTER, cause) == MTHCA_ECC_REQUESTER_PCI ?
			   "the host" : "the card");
	return true;
}

/* Someone now waits for an event that was dropped. */
static bool mthca_on_overflow(struct mthca_eq *eq, const struct mthca_eqe *eqe,
			      enum ib_event_type type)
{
	mthca_warn(eq->dev, "EQ overrun on EQN %d\n", eq->eqn);
	mthca_fault(eq->dev, MTHCA_CAUSE_EQ_OVERFLOW);
	return true;
}

static bool mthca_on_fatal(struct mthca_eq *eq, const struct mthca_eqe *eqe,
			   enum ib_event_type type)
{
	mthca_fault(eq->dev, MTHCA_CAUSE_FATAL_EVENT);
	return true;
}

/* The asynchronous EQ gets every type that has a handler here. */
static const struct mthca_event_kind mthca_event_kinds[] = {
	[MTHCA_EV_COMPLETION] = { "completion" },
	[MTHCA_EV_PATH_MIGRATED] = { "path_migrated", mthca_on_qp, IB_EVENT_PATH_MIG },
	[MTHCA_EV_ESTABLISHED] = { "established", mthca_on_qp, IB_EVENT_COMM_EST },
	[MTHCA_EV_SQ_DRAINED] = { "sq_drained", mthca_on_qp, IB_EVENT_SQ_DRAINED },
	[MTHCA_EV_CQ_ERROR] = { "cq_error", mthca_on_cq_error },
	[MTHCA_EV_QP_FATAL] = { "qp_fatal", mthca_on_qp, IB_EVENT_QP_FATAL },
	[MTHCA_EV_EE_FATAL] = { "ee_fatal" },
	[MTHCA_EV_MIGRATION_FAILED] = { "migration_failed", mthca_on_qp, IB_EVENT_PATH_MIG_ERR },
	[MTHCA_EV_DEVICE_FATAL] = { "device_fatal", mthca_on_fatal },
	[MTHCA_EV_PORT] = { "port_change", mthca_on_port },
	[MTHCA_EV_COMMAND] = { "command" },
	[MTHCA_EV_ECC] = { "ecc_error", mthca_on_ecc },
	[MTHCA_EV_EQ_OVERFLOW] = { "eq_overflow", mthca_on_overflow },
	[MTHCA_EV_INVALID_REQUEST] = { "invalid_request", mthca_on_qp, IB_EVENT_QP_REQ_ERR },
	[MTHCA_EV_ACCESS_VIOLATION] = { "access_violation", mthca_on_qp, IB_EVENT_QP_ACCESS_ERR },
	[MTHCA_EV_SRQ_FATAL] = { "srq_error", mthca_on_srq, IB_EVENT_SRQ_ERR },
	[MTHCA_EV_LAST_WQE] = { "last_wqe", mthca_on_qp, IB_EVENT_QP_LAST_WQE_REACHED },
	[MTHCA_EV_SRQ_LIMIT] = { "srq_limit", mthca_on_srq, IB_EVENT_SRQ_LIMIT_REACHED },
};

const char *mthca_event_name(u8 type)
{
	return (type < ARRAY_SIZE(mthca_event_kinds) ? mthca_event_kinds[type].name : NULL) ?:
	       "unknown";
}

u64 mthca_async_events(const struct mthca_dev *dev)
{
	u64 events = 0;

	for (int type = 0; type < ARRAY_SIZE(mthca_event_kinds); type++)
		if (mthca_event_kinds[type].handle)
			events |= BIT_ULL(type);

	/* An overflow shows up in the EQ that overflowed, unasked. */
	events &= ~BIT_ULL(MTHCA_EV_EQ_OVERFLOW);
	if (!dev->limits.srq.max)
		events &= ~GENMASK_ULL(MTHCA_EV_SRQ_LIMIT, MTHCA_EV_SRQ_FATAL);
	return events;
}

static noinline bool mthca_on_async(struct mthca_eq *eq, const struct mthca_eqe *eqe, u8 type)
{
	const struct mthca_event_kind *kind;

	mthca_note_event(eq->dev, type, eqe->subtype, mthca_eqe_object(eqe));
	if (type >= ARRAY_SIZE(mthca_event_kinds))
		return false;

	/* Objects are safe from destruction only under the asynchronous EQ's lock. */
	if (eq != &eq->dev->eq[MTHCA_EQ_ASYNC] && type != MTHCA_EV_EQ_OVERFLOW)
		return false;

	kind = &mthca_event_kinds[type];
	return kind->handle && kind->handle(eq, eqe, kind->type);
}

void mthca_event_dispatch(struct mthca_eq *eq, const struct mthca_eqe *eqe)
{
	u8 type = READ_ONCE(eqe->type);
	bool understood = true;

	trace_mthca_event(eq, eqe, type);

	if (likely(type == MTHCA_EV_COMPLETION))
		understood = mthca_on_completion(eq, mthca_eqe_object(eqe));
	else if (type == MTHCA_EV_COMMAND)
		mthca_cmd_answered(eq->dev, be32_get_bits(eqe->object, MTHCA_EQE_TOKEN),
				   be32_get_bits(eqe->detail, MTHCA_EQE_CODE),
				   (u64)be32_to_cpu(eqe->result_hi) << 32 |
				   be32_to_cpu(eqe->result_lo));
	else
		understood = mthca_on_async(eq, eqe, type);

	if (unlikely(!understood)) {
		mthca_count(eq->dev, MTHCA_CAUSE_UNKNOWN_EVENT);
		mthca_warn_limited(eq->dev, "Unhandled event %02x(%02x) on EQ %d\n",
				   type, eqe->subtype, eq->eqn);
	}
}

/* Gives each object of a table its turn under the lock that keeps it alive. */
static void mthca_flush_table(struct mthca_dev *dev, struct mthca_table *table)
{
	unsigned long index = 0;
	void *object;

	do {
		local_bh_disable();
		scoped_guard(spinlock_irq, &dev->eq[MTHCA_EQ_ASYNC].lock) {
			object = xa_find(&table->objects, &index, ULONG_MAX, XA_PRESENT);
			if (object && table == &dev->cqs)
				mthca_cq_flush(object);
			else if (object)
				mthca_qp_flush(object);
		}
		local_bh_enable();
		cond_resched();
		index++;
	} while (object);
}

/* Raises the events that a dead card owes its kernel consumers. */
void mthca_event_flush(struct mthca_dev *dev)
{
	for (int i = 0; i < dev->num_eqs; i++)
		mthca_eq_sync(&dev->eq[i]);

	mthca_flush_table(dev, &dev->cqs);
	mthca_flush_table(dev, &dev->qps);
}
