// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The kernel's address handles. A process builds its own. */

#include <linux/dmapool.h>

#include "base/base.h"
#include "memory/memory.h"
#include "port/port.h"
#include "verbs/verbs.h"

/* The card insists on this in the GID of a vector that has no GRH. */
#define MTHCA_AV_NO_GRH_GID	2

static void mthca_write_vector(struct mthca_dev *dev, const struct mthca_ah *ah)
{
	memcpy_toio(dev->avs.ddr + ah->ddr_slot * sizeof(ah->vector), &ah->vector,
		    sizeof(ah->vector));
}

/* A vector in DDR saves the card a read across the bus for every datagram. */
static bool mthca_place_in_ddr(struct mthca_dev *dev, struct mthca_ah *ah, gfp_t gfp)
{
	const struct mthca_extent *table = &dev->profile.table[MTHCA_TABLE_AV];
	struct xarray *slots = &dev->avs.ddr_slots;
	unsigned long irq_flags;
	bool placed;

	if (!dev->avs.ddr)
		return false;

	/* Allocating may drop the lock, so a reset may have begun by the end of it. */
	xa_lock_irqsave(slots, irq_flags);
	placed = !__xa_alloc(slots, &ah->ddr_slot, ah, XA_LIMIT(0, table->entries - 1), gfp);
	if (placed && mthca_is_offline(dev)) {
		__xa_erase(slots, ah->ddr_slot);
		placed = false;
	}
	if (placed) {
		mthca_write_vector(dev, ah);
		ah->address = cpu_to_be64(table->start + ah->ddr_slot * sizeof(ah->vector));
	}
	xa_unlock_irqrestore(slots, irq_flags);
	return placed;
}

static int mthca_place_vector(struct mthca_dev *dev, struct mthca_ah *ah, gfp_t gfp)
{
	struct mthca_av_pool *pool = &dev->avs;

	ah->lkey = cpu_to_be32(ah->ibah.pd->local_dma_lkey);
	if (mthca_place_in_ddr(dev, ah, gfp))
		return 0;

	ah->host.cpu = dma_pool_alloc(pool->host, gfp, &ah->host.dma);
	if (!ah->host.cpu)
		return mthca_refuse_no_memory(dev, "new AH");
	memcpy(ah->host.cpu, &ah->vector, sizeof(ah->vector));
	ah->address = cpu_to_be64(ah->host.dma);
	return 0;
}

int mthca_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibah->device);
	u32 port = rdma_ah_get_port_num(init->ah_attr);
	struct mthca_ah *ah = to_mthca_ah(ibah);
	int err;

	ah->vector.port = cpu_to_be32(FIELD_PREP(MTHCA_PATH_PORT, port) |
				      to_mthca_pd(ibah->pd)->pdn);
	ah->vector.limits = cpu_to_be32(MTHCA_PATH_AV_2048);
	ah->vector.dgid_word[3] = cpu_to_be32(MTHCA_AV_NO_GRH_GID);
	err = mthca_path_encode(dev, &ah->vector, init->ah_attr, port,
				(port - 1) * dev->limits.gids);
	if (err || dev->memfree)
		return err;

	return mthca_place_vector(dev, ah, init->flags & RDMA_CREATE_AH_SLEEPABLE ?
					   GFP_KERNEL : GFP_ATOMIC);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_create_ah);

int mthca_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	mthca_path_decode(to_mthca(ibah->device), &to_mthca_ah(ibah)->vector, attr);
	return 0;
}

int mthca_destroy_ah(struct ib_ah *ibah, u32 flags)
{
	struct mthca_dev *dev = to_mthca(ibah->device);
	struct mthca_ah *ah = to_mthca_ah(ibah);
	unsigned long irq_flags;

	if (ah->host.cpu) {
		dma_pool_free(dev->avs.host, ah->host.cpu, ah->host.dma);
	} else if (!dev->memfree) {
		xa_lock_irqsave(&dev->avs.ddr_slots, irq_flags);
		__xa_erase(&dev->avs.ddr_slots, ah->ddr_slot);
		xa_unlock_irqrestore(&dev->avs.ddr_slots, irq_flags);
	}
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_destroy_ah);

/* After a reset, which wipes the DDR. */
int mthca_avs_restore(struct mthca_dev *dev)
{
	struct xarray *slots = &dev->avs.ddr_slots;
	unsigned long slot = 0;
	struct mthca_ah *ah;

	do {
		xa_lock_irq(slots);
		ah = xa_find(slots, &slot, ULONG_MAX, XA_PRESENT);
		if (ah)
			mthca_write_vector(dev, ah);
		xa_unlock_irq(slots);
		slot++;
	} while (ah);
	return 0;
}

int mthca_avs_start(struct mthca_dev *dev)
{
	const struct mthca_extent *table = &dev->profile.table[MTHCA_TABLE_AV];

	xa_init_flags(&dev->avs.ddr_slots, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_IRQ);
	if (dev->memfree)
		return 0;

	dev->avs.host = dma_pool_create("mthca_av", &dev->pdev->dev, sizeof(struct mthca_path),
					sizeof(struct mthca_path), 0);
	if (!dev->avs.host)
		return -ENOMEM;

	/* Without the mapping, every vector stays in host memory. */
	if (mthca_has_ddr_bar(dev))
		dev->avs.ddr = ioremap(mthca_ddr_address(dev, table->start), table->size);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_avs_start);

void mthca_avs_stop(struct mthca_dev *dev)
{
	if (dev->avs.ddr)
		iounmap(dev->avs.ddr);
	dma_pool_destroy(dev->avs.host);
	xa_destroy(&dev->avs.ddr_slots);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_avs_stop);
