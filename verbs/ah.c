// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The kernel's address handles. A process builds its own. */

#include <linux/dmapool.h>

#include "memory/memory.h"
#include "port/port.h"
#include "verbs/verbs.h"

/* The card insists on this in the GID of a vector that has no GRH. */
#define MTHCA_AV_NO_GRH_GID	2

/* A vector in DDR saves the card a read across the bus for every datagram. */
static int mthca_place_vector(struct mthca_dev *dev, struct mthca_ah *ah, gfp_t gfp)
{
	const struct mthca_extent *table = &dev->profile.table[MTHCA_TABLE_AV];
	struct mthca_av_pool *pool = &dev->avs;

	ah->lkey = cpu_to_be32(ah->ibah.pd->local_dma_lkey);
	ah->ddr_slot = pool->ddr ? ida_alloc_max(&pool->ddr_slots, table->entries - 1, gfp) : -1;
	if (ah->ddr_slot >= 0) {
		size_t offset = ah->ddr_slot * sizeof(ah->vector);

		memcpy_toio(pool->ddr + offset, &ah->vector, sizeof(ah->vector));
		ah->address = cpu_to_be64(table->start + offset);
		return 0;
	}

	ah->host.cpu = dma_pool_alloc(pool->host, gfp, &ah->host.dma);
	if (!ah->host.cpu)
		return -ENOMEM;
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

int mthca_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	mthca_path_decode(to_mthca(ibah->device), &to_mthca_ah(ibah)->vector, attr);
	return 0;
}

int mthca_destroy_ah(struct ib_ah *ibah, u32 flags)
{
	struct mthca_dev *dev = to_mthca(ibah->device);
	struct mthca_ah *ah = to_mthca_ah(ibah);

	if (ah->host.cpu)
		dma_pool_free(dev->avs.host, ah->host.cpu, ah->host.dma);
	else if (!dev->memfree)
		ida_free(&dev->avs.ddr_slots, ah->ddr_slot);
	return 0;
}

int mthca_avs_start(struct mthca_dev *dev)
{
	const struct mthca_extent *table = &dev->profile.table[MTHCA_TABLE_AV];

	ida_init(&dev->avs.ddr_slots);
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

void mthca_avs_stop(struct mthca_dev *dev)
{
	if (dev->avs.ddr)
		iounmap(dev->avs.ddr);
	dma_pool_destroy(dev->avs.host);
	ida_destroy(&dev->avs.ddr_slots);
}
