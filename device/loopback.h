/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A QP that is connected to itself, for tests of the card. */

#ifndef MTHCA_DEVICE_LOOPBACK_H
#define MTHCA_DEVICE_LOOPBACK_H

#include "datapath/queues.h"

struct mthca_loopback {
	struct mthca_pd pd;
	struct mthca_cq cq;
	struct mthca_qp qp;
	struct completion notified;
};

struct mthca_loopback *mthca_loopback_create(struct mthca_dev *dev, unsigned int vector);
void mthca_loopback_destroy(struct mthca_loopback *loop);
int mthca_loopback_interrupt(struct mthca_loopback *loop);
int mthca_loopback_connect(struct mthca_loopback *loop, u32 port, u16 lid);
int mthca_loopback_send(struct mthca_loopback *loop, struct ib_sge *from, struct ib_sge *to);

#endif
