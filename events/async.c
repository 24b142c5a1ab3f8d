// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Takes each asynchronous event to its CQ, QP, SRQ or port. The EQ's lock is held. */

#include "base/base.h"
#include "events/events.h"

struct mthca_event_kind {
	/* Returns false if the entry makes no sense. */
	bool (*handle)(struct mthca_eq *eq, const struct mthca_eqe *eqe, enum ib_event_type type);
	enum ib_event_type type;
};

static bool mthca_on_cq_error(struct mthca_eq *eq, const struct mthca_eqe *eqe,
			      enum ib_event_type type)
{
	bool overrun = be32_get_bits(eqe->detail, MTHCA_EQE_CODE) == MTHCA_EQE_CQ_OVERRUN;
	u32 cqn = mthca_eqe_object(eqe);

	if (!eq->dev->events.ops->cq_error(eq->dev, cqn, overrun)) {
		mthca_count(eq->dev, MTHCA_CAUSE_STALE_EVENT);
		mthca_warn_ratelimited(eq->dev, "Async event for bogus CQ %08x\n", cqn);
	}
	return true;
}

static bool mthca_on_qp(struct mthca_eq *eq, const struct mthca_eqe *eqe, enum ib_event_type type)
{
	u32 qpn = mthca_eqe_object(eqe);

	/*
	 * The cause may be a CQ error, which a Tavor still sends to the EQ that was abandoned
	 * for the spare. Have the work item query the CQs.
	 */
	if (type == IB_EVENT_QP_FATAL && mthca_async_eq_is_spare(eq->dev))
		mthca_queue_delayed(eq->dev->card, &eq->overrun_work, 0);

	if (!eq->dev->events.ops->qp_event(eq->dev, qpn, type)) {
		mthca_count(eq->dev, MTHCA_CAUSE_STALE_EVENT);
		mthca_warn_ratelimited(eq->dev, "Async event %d for bogus QP %08x\n", type, qpn);
	}
	return true;
}

static bool mthca_on_srq(struct mthca_eq *eq, const struct mthca_eqe *eqe, enum ib_event_type type)
{
	u32 srqn = mthca_eqe_object(eqe);

	if (!eq->dev->events.ops->srq_event(eq->dev, srqn, type)) {
		mthca_count(eq->dev, MTHCA_CAUSE_STALE_EVENT);
		mthca_warn_ratelimited(eq->dev, "Async event for bogus SRQ %08x\n", srqn);
	}
	return true;
}

static bool mthca_on_port(struct mthca_eq *eq, const struct mthca_eqe *eqe, enum ib_event_type type)
{
	u32 port = be32_get_bits(eqe->detail, MTHCA_EQE_PORT);

	if (port < 1 || port > eq->dev->limits.ports)
		return false;

	eq->dev->events.ops->port_change(eq->dev, port, eqe->subtype == MTHCA_EQE_PORT_ACTIVE);
	return true;
}

static bool mthca_on_ecc(struct mthca_eq *eq, const struct mthca_eqe *eqe, enum ib_event_type type)
{
	u32 cause = be32_to_cpu(eqe->ecc_cause);

	if (eqe->subtype >= MTHCA_EQE_FIRST_DEBUG)
		return false;

	if (cause & MTHCA_ECC_OVERFLOW) {
		mthca_count(eq->dev, MTHCA_CAUSE_ECC_OVERFLOW);
		mthca_err_ratelimited(eq->dev, "The ECC error FIFO overflowed; the card's DDR may be failing.\n");
		return true;
	}

	mthca_count(eq->dev, MTHCA_CAUSE_ECC_CORRECTED);
	mthca_warn_ratelimited(eq->dev,
			       "Corrected ECC error: DIMM %u, bank %u, row 0x%x, column 0x%x, %s half, on %s by %s\n",
			       u32_get_bits(cause, MTHCA_ECC_DIMM),
			       u32_get_bits(cause, MTHCA_ECC_BANK),
			       be32_get_bits(eqe->ecc_cell, MTHCA_ECC_ROW),
			       be32_get_bits(eqe->ecc_cell, MTHCA_ECC_COLUMN),
			       cause & MTHCA_ECC_UPPER_HALF ? "upper" : "lower",
			       cause & MTHCA_ECC_ON_WRITE ? "a partial write" : "a read",
			       FIELD_GET(MTHCA_ECC_REQUESTER, cause) == MTHCA_ECC_REQUESTER_PCI ?
			       "the host" : "the card");
	return true;
}

static bool mthca_on_overflow(struct mthca_eq *eq, const struct mthca_eqe *eqe,
			      enum ib_event_type type)
{
	mthca_handle_eq_overflow(eq);
	return true;
}

/* A dead card writes no EQE, so this event is fatal only if the error buffer confirms it. */
static bool mthca_on_fatal(struct mthca_eq *eq, const struct mthca_eqe *eqe,
			   enum ib_event_type type)
{
	mthca_count(eq->dev, MTHCA_CAUSE_FATAL_EVENT);
	mthca_err_ratelimited(eq->dev, "The card sent a fatal event; checking its error buffer.\n");
	mthca_check_error_buffer(eq->dev);
	return true;
}

/* The asynchronous EQ gets every type that has a handler here. */
static const struct mthca_event_kind mthca_event_kinds[] = {
	[MTHCA_EV_PATH_MIGRATED] = { mthca_on_qp, IB_EVENT_PATH_MIG },
	[MTHCA_EV_ESTABLISHED] = { mthca_on_qp, IB_EVENT_COMM_EST },
	[MTHCA_EV_SQ_DRAINED] = { mthca_on_qp, IB_EVENT_SQ_DRAINED },
	[MTHCA_EV_CQ_ERROR] = { mthca_on_cq_error },
	[MTHCA_EV_QP_FATAL] = { mthca_on_qp, IB_EVENT_QP_FATAL },
	[MTHCA_EV_MIGRATION_FAILED] = { mthca_on_qp, IB_EVENT_PATH_MIG_ERR },
	[MTHCA_EV_DEVICE_FATAL] = { mthca_on_fatal },
	[MTHCA_EV_PORT] = { mthca_on_port },
	[MTHCA_EV_ECC] = { mthca_on_ecc },
	[MTHCA_EV_EQ_OVERFLOW] = { mthca_on_overflow },
	[MTHCA_EV_INVALID_REQUEST] = { mthca_on_qp, IB_EVENT_QP_REQ_ERR },
	[MTHCA_EV_ACCESS_VIOLATION] = { mthca_on_qp, IB_EVENT_QP_ACCESS_ERR },
	[MTHCA_EV_SRQ_FATAL] = { mthca_on_srq, IB_EVENT_SRQ_ERR },
	[MTHCA_EV_LAST_WQE] = { mthca_on_qp, IB_EVENT_QP_LAST_WQE_REACHED },
	[MTHCA_EV_SRQ_LIMIT] = { mthca_on_srq, IB_EVENT_SRQ_LIMIT_REACHED },
};

u64 mthca_async_events(const struct mthca_dev *dev)
{
	u64 events = 0;

	for (int type = 0; type < ARRAY_SIZE(mthca_event_kinds); type++)
		if (mthca_event_kinds[type].handle)
			events |= BIT_ULL(type);

	/* There are no EE contexts, but real cards have always been given this mask. */
	events |= BIT_ULL(MTHCA_EV_EE_FATAL);
	/* The overflow event needs no mapping: it arrives in the EQ that overflowed. */
	events &= ~BIT_ULL(MTHCA_EV_EQ_OVERFLOW);
	if (!dev->limits.srq.max)
		events &= ~GENMASK_ULL(MTHCA_EV_SRQ_LIMIT, MTHCA_EV_SRQ_FATAL);
	return events;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_async_events);

/**
 * mthca_async_dispatch() - handle an event that is neither a completion nor a command's
 * @eq: locked
 * @eqe: the entry
 * @type: as read from it
 *
 * Return: false if the event makes no sense.
 */
bool mthca_async_dispatch(struct mthca_eq *eq, const struct mthca_eqe *eqe, u8 type)
{
	const struct mthca_event_kind *kind;

	mthca_note_event(eq->dev, type, eqe->subtype, mthca_eqe_object(eqe));
	if (type >= ARRAY_SIZE(mthca_event_kinds))
		return false;

	/* Objects are safe from destruction only under the asynchronous EQ's lock. */
	if (eq != mthca_async_eq(eq->dev) && type != MTHCA_EV_EQ_OVERFLOW)
		return false;

	kind = &mthca_event_kinds[type];
	return kind->handle && kind->handle(eq, eqe, kind->type);
}
