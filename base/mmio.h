/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Writing registers and doorbells. Each write is ordered after earlier stores to memory. */

#ifndef MTHCA_BASE_MMIO_H
#define MTHCA_BASE_MMIO_H

#include <linux/io.h>

#include "mthca_dev.h"

static inline void mthca_write_reg(struct mthca_dev *dev, u32 offset, u32 value)
{
	writel(swab32(value), dev->regs + offset);
}

static inline void mthca_ring_doorbell(struct mthca_dev *dev, u32 offset, u32 first, u32 second)
{
#ifdef CONFIG_64BIT
	writeq(swab64((u64)first << 32 | second), dev->doorbells + offset);
#else
	unsigned long flags;

	spin_lock_irqsave(&dev->doorbell_lock, flags);
	writel(swab32(first), dev->doorbells + offset);
	writel(swab32(second), dev->doorbells + offset + 4);
	spin_unlock_irqrestore(&dev->doorbell_lock, flags);
#endif
}

#endif
