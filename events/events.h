/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Event queues, in mthca_eq.c, and their asynchronous events. */

#ifndef MTHCA_EVENTS_H
#define MTHCA_EVENTS_H

#include <linux/interrupt.h>

#include "formats/eqe.h"
#include "mthca_dev.h"

/* mthca_eq.c */
int mthca_eq_create(struct mthca_dev *dev, unsigned int index);
int mthca_eq_repair(struct mthca_eq *eq);
void mthca_eq_halt(struct mthca_eq *eq);
int mthca_eq_install(struct mthca_eq *eq);
void mthca_eq_destroy(struct mthca_eq *eq);
int mthca_eq_map(struct mthca_eq *eq, u64 events);
void mthca_eq_unmap(struct mthca_eq *eq);
void mthca_eq_arm(struct mthca_dev *dev, u32 eqs);
irqreturn_t mthca_eq_interrupt(int irq, void *data);
bool mthca_eq_service(struct mthca_eq *eq, u32 *to_arm);
void mthca_eq_sync(struct mthca_eq *eq);
void mthca_eq_wait_for_handler(struct mthca_eq *eq);
void mthca_visit_objects(struct mthca_eq *eq, struct mthca_table *table,
			 void (*visit)(struct mthca_eq *eq, void *object));
int mthca_eq_attach_cq(struct mthca_dev *dev, struct mthca_cq_notifier *cq, unsigned int vector);
void mthca_eq_detach_cq(struct mthca_dev *dev, struct mthca_cq_notifier *cq);

static inline struct mthca_eq *mthca_async_eq(struct mthca_dev *dev)
{
	return &dev->events.eq[MTHCA_EQ_ASYNC];
}

/* The EQ number that a CQ context gives for its errors. Only a Tavor uses the field. */
static inline u8 mthca_cq_error_eqn(const struct mthca_dev *dev)
{
	return dev->limits.eq.reserved + MTHCA_EQ_ASYNC;
}

static inline bool mthca_async_eq_is_spare(const struct mthca_dev *dev)
{
	return READ_ONCE(dev->events.eq[MTHCA_EQ_ASYNC].eqn) != mthca_cq_error_eqn(dev);
}

static inline unsigned int mthca_comp_vectors(const struct mthca_dev *dev)
{
	return 1 + dev->events.num_eqs - MTHCA_BASE_EQS;
}

static inline struct mthca_eq *mthca_vector_eq(struct mthca_dev *dev, unsigned int vector)
{
	return &dev->events.eq[vector ? MTHCA_BASE_EQS + vector - 1 : MTHCA_EQ_COMPLETION];
}

/* The caller holds the lock of the CQ's EQ, and so keeps the handler to one CPU. */
static inline void mthca_cq_call_handler(struct mthca_cq_notifier *cq)
{
	struct ib_cq *ibcq = cq->ibcq;

	WRITE_ONCE(cq->armed, false);
	if (likely(ibcq->comp_handler))
		ibcq->comp_handler(ibcq, ibcq->cq_context);
}

/* For an event from the card, which also advances the CQ's arm sequence number. */
static inline void mthca_cq_notify(struct mthca_cq_notifier *cq)
{
	WRITE_ONCE(cq->arm_sequence, cq->arm_sequence + 1);
	mthca_cq_call_handler(cq);
}

static inline u32 mthca_eqe_object(const struct mthca_eqe *eqe)
{
	return be32_get_bits(READ_ONCE(eqe->object), MTHCA_24_BITS);
}

/* async.c */
u64 mthca_async_events(const struct mthca_dev *dev);
bool mthca_async_dispatch(struct mthca_eq *eq, const struct mthca_eqe *eqe, u8 type);

/* overrun.c */
void mthca_handle_eq_overflow(struct mthca_eq *eq);
void mthca_overrun_work(struct work_struct *work);

#endif
