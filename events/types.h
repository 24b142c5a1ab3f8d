/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Event queues. */

#ifndef MTHCA_EVENTS_TYPES_H
#define MTHCA_EVENTS_TYPES_H

#include <linux/hrtimer.h>
#include <linux/irq_poll.h>
#include <linux/msi.h>
#include <rdma/ib_verbs.h>

#include "memory/types.h"

/* EQs from 32 up need the high word of every event register. */
#define MTHCA_NUM_EQS		32
/* Entries that an EQ may consume before the card must be told. */
#define MTHCA_EQ_BUDGET		64
/* Enough for every QP of a large job to fail while interrupts are held up. */
#define MTHCA_ASYNC_EQ_SIZE	SZ_16K
#define MTHCA_SPARE_EQ_SIZE	SZ_1K
#define MTHCA_COMMAND_EQ_SIZE	(4 * MTHCA_EQ_BUDGET)
#define MTHCA_CQ_CACHE_SIZE	32

struct mthca_dev;
struct mthca_eq;

/* Also the order of the MSI-X vectors. Further completion EQs follow. */
enum mthca_eq_role {
	MTHCA_EQ_COMPLETION,
	MTHCA_EQ_ASYNC,
	MTHCA_EQ_COMMAND,
	MTHCA_BASE_EQS
};

/**
 * enum mthca_eq_mode - what makes the driver look at an EQ next
 * @MTHCA_EQ_ARMED: an interrupt
 * @MTHCA_EQ_DRAINING: irq_poll, because an interrupt found more than one batch
 * @MTHCA_EQ_THROTTLED: a timer, once, because the last interrupts were all spurious
 * @MTHCA_EQ_STOPPED: nothing, because it is being repaired
 */
enum mthca_eq_mode {
	MTHCA_EQ_ARMED,
	MTHCA_EQ_DRAINING,
	MTHCA_EQ_THROTTLED,
	MTHCA_EQ_STOPPED,
};

/**
 * struct mthca_cq_notifier - all that an EQ knows of a CQ, which embeds this
 * @ibcq: has the consumer's completion handler
 * @eq: where the CQ's completion events arrive
 * @cqn: the CQ's number
 * @arm_sequence: one more than the number of completion events so far
 * @armed: a kernel consumer waits for such an event
 */
struct mthca_cq_notifier {
	struct ib_cq *ibcq;
	struct mthca_eq *eq;
	u32 cqn;
	u32 arm_sequence;
	bool armed;
};

struct mthca_eq {
	/* Held while an event is dispatched, which keeps its object alive. */
	spinlock_t lock;
	enum mthca_eq_mode mode;
	u32 consumer;
	u32 reported;		/* the consumer index that the card has */
	u32 max_pending;	/* the most events that can be waiting */
	u32 mask;
	struct mthca_stamp installed;
	u8 eqn;
	bool completions;	/* it takes completion events, and no others */
	struct mthca_dev *dev;
	struct mthca_ring ring;
	struct irq_poll poller;

	u32 spurious;		/* interrupts since the last event */
	struct hrtimer timer;	/* ends the throttling */

	bool flooded;		/* the ring was seen a quarter full since it was armed */
	bool overflowed;	/* it has overflowed, and may deliver no more events */
	u32 overrun_consumer;	/* @consumer after the overflow event */
	struct delayed_work overrun_work;

	struct mthca_cq_notifier *cq_cache[MTHCA_CQ_CACHE_SIZE];	/* by CQ number */
	u64 events;		/* the types mapped to it */
	int irq;		/* 0 unless it has a handler of its own */
	struct msi_msg first_message;	/* what its MSI-X vector was first set to send */
	const struct cpumask *hint;	/* its affinity hint, if any */
	char irq_name[48];
};

/**
 * struct mthca_event_ops - callbacks from the EQ code to the layers above it
 * @cq_error: a CQ has overrun, or else the card could not write to it
 * @qp_event: an event for a QP
 * @srq_event: an event for an SRQ
 * @port_change: a port has become active, or has lost its link
 * @raise_missed: raise the events that an EQ may have dropped
 *
 * All but @raise_missed run under the lock of the asynchronous EQ. The first three
 * return false if there is no object with that number.
 */
struct mthca_event_ops {
	bool (*cq_error)(struct mthca_dev *dev, u32 cqn, bool overrun);
	bool (*qp_event)(struct mthca_dev *dev, u32 qpn, enum ib_event_type type);
	bool (*srq_event)(struct mthca_dev *dev, u32 srqn, enum ib_event_type type);
	void (*port_change)(struct mthca_dev *dev, u32 port, bool up);
	void (*raise_missed)(struct mthca_eq *eq);
};

struct mthca_events {
	const struct mthca_event_ops *ops;
	bool msix;
	unsigned int num_irqs;
	unsigned int num_eqs;
	unsigned long next_error_check;	/* jiffies; for a shared INTx line */
	struct mthca_ring spare_ring;	/* a Tavor's; see mthca_eq_repair() */
	struct mthca_eq eq[MTHCA_NUM_EQS];
};

#endif
