/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Event queues and their interrupts. */

#ifndef MTHCA_EQ_H
#define MTHCA_EQ_H

#include <linux/irq_poll.h>

#include "mthca_mem.h"

/* Also the order of the MSI-X vectors. */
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
	u32 mask;
	u8 eqn;
	bool deferred;		/* @poller has the queue, and will arm it */
	struct mthca_dev *dev;
	struct mthca_ring ring;
	struct irq_poll poller;
	u64 events;		/* the types mapped to it */
	int irq;		/* 0 unless it has a handler of its own */
	char irq_name[48];
};

int mthca_eq_create(struct mthca_dev *dev, enum mthca_eq_role role);
void mthca_eq_destroy(struct mthca_eq *eq);
bool mthca_eq_service(struct mthca_eq *eq, u32 *to_arm);
void mthca_eq_arm(struct mthca_dev *dev, u32 eqs);
void mthca_eq_sync(struct mthca_eq *eq);

void mthca_event_dispatch(struct mthca_eq *eq, const struct mthca_eqe *eqe);
void mthca_event_flush(struct mthca_dev *dev);
u64 mthca_async_events(const struct mthca_dev *dev);
const char *mthca_event_name(u8 type);

int mthca_irq_start(struct mthca_dev *dev);
void mthca_irq_stop(struct mthca_dev *dev);

#endif
