/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Event queues and their interrupts. */

#ifndef MTHCA_EQ_H
#define MTHCA_EQ_H

#include <linux/hrtimer.h>
#include <linux/interrupt.h>
#include <linux/irq_poll.h>

#include "mthca_mem.h"

#define MTHCA_RECENT_CQS	32

struct mthca_cq;

/* Also the order of the MSI-X vectors. Further completion EQs follow. */
enum mthca_eq_role {
	MTHCA_EQ_COMPLETION,
	MTHCA_EQ_ASYNC,
	MTHCA_EQ_COMMAND,
	MTHCA_BASE_EQS
};

struct mthca_eq {
	/* Held while an event is dispatched, which keeps its object alive. */
	spinlock_t lock;
	u32 consumer;
	u32 reported;		/* the consumer index that the card has */
	u32 backlog;		/* the most events that can be waiting */
	u32 mask;
	u8 eqn;
	bool completions;
	bool deferred;		/* @poller has the queue, and will arm it */
	bool barren;		/* its last interrupts all brought nothing */
	struct mthca_dev *dev;
	struct mthca_ring ring;
	struct irq_poll poller;

	/* The load since the last mark, and the pause between polls if it is high. */
	u32 interrupts;
	u32 marked_consumer;
	u64 marked_ns;
	u32 quota;		/* events that a pause must yield; 0 if not pausing */
	u32 pause_ns;
	struct hrtimer pause;

	struct mthca_cq *recent[MTHCA_RECENT_CQS];	/* by CQ number */
	u64 events;		/* the types mapped to it */
	int irq;		/* 0 unless it has a handler of its own */
	char irq_name[48];
};

/* mthca_eq.c */
int mthca_eq_create(struct mthca_dev *dev, unsigned int index);
void mthca_eq_destroy(struct mthca_eq *eq);
int mthca_eq_map(struct mthca_eq *eq, u64 events);
void mthca_eq_unmap(struct mthca_eq *eq);
bool mthca_eq_reserve(struct mthca_eq *eq);
void mthca_eq_release(struct mthca_eq *eq, u32 cqn);
irqreturn_t mthca_eq_interrupt(int irq, void *data);
bool mthca_eq_service(struct mthca_eq *eq, u32 *to_arm);
void mthca_eq_arm(struct mthca_dev *dev, u32 eqs);
void mthca_eq_sync(struct mthca_eq *eq);

static inline void mthca_eq_wait_for_handler(struct mthca_eq *eq)
{
	spin_lock_irq(&eq->lock);
	spin_unlock_irq(&eq->lock);
}

/* mthca_event.c */
void mthca_event_dispatch(struct mthca_eq *eq, const struct mthca_eqe *eqe);
void mthca_event_flush(struct mthca_dev *dev);
u64 mthca_async_events(const struct mthca_dev *dev);
const char *mthca_event_name(u8 type);

/* mthca_vector.c */
unsigned int mthca_vectors_wanted(const struct mthca_dev *dev);
void mthca_vectors_start(struct mthca_dev *dev, unsigned int eqs);
int mthca_vector_attach(struct mthca_dev *dev, struct mthca_cq *cq, unsigned int vector);
void mthca_vector_detach(struct mthca_dev *dev, struct mthca_cq *cq);

/* mthca_irq.c */
int mthca_irq_request(struct mthca_dev *dev, unsigned int index);
void mthca_irq_free(struct mthca_eq *eq);
int mthca_irq_start(struct mthca_dev *dev);
void mthca_irq_stop(struct mthca_dev *dev);

#endif
