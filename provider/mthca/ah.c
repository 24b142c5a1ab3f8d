// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Address handles, of which the kernel knows nothing. A mem-free card finds the address vector
 * in the WQE. A Tavor finds a pointer there, so its vectors are in registered pages, which last
 * as long as their PD.
 */

#include <stdlib.h>
#include <string.h>

#include "mthca.h"

#define MTHCA_PORT_GIDS		32
/* The card insists on this in the GID of a vector that has no GRH. */
#define MTHCA_AV_NO_GRH_GID	2

struct mthca_ah_page {
	struct mthca_ah_page *next;
	struct mthca_ring vectors;
	struct mthca_ah ahs[];
};

/* Registering the page waits for any reset, and so is done without ah_mutex. */
static int mthca_add_ah_page(struct mthca_pd *pd)
{
	size_t size = to_mthca_context(pd->ibv.context)->page_size;
	int count = size / sizeof(struct mthca_path);
	struct mthca_ah_page *page = calloc(1, sizeof(*page) + count * sizeof(*page->ahs));
	int err;

	if (!page)
		return ENOMEM;
	err = mthca_ring_create(&page->vectors, MTHCA_RING_VECTORS, size, pd);
	if (err) {
		free(page);
		return err;
	}

	pthread_mutex_lock(&pd->ah_mutex);
	for (int i = count - 1; i >= 0; i--) {
		struct mthca_ah *ah = &page->ahs[i];

		ah->pd = pd;
		ah->vector = (struct mthca_path *)page->vectors.buf + i;
		ah->segment.vector_lkey = htobe32(page->vectors.mr.ibv_mr.lkey);
		ah->segment.vector_address = htobe64((uintptr_t)ah->vector);
		ah->next_free = pd->free_ahs;
		pd->free_ahs = ah;
	}
	page->next = pd->ah_pages;
	pd->ah_pages = page;
	pthread_mutex_unlock(&pd->ah_mutex);
	return 0;
}

/* For a PD that has no address handles. */
void mthca_free_ah_pages(struct mthca_pd *pd)
{
	while (pd->ah_pages) {
		struct mthca_ah_page *page = pd->ah_pages;

		pd->ah_pages = page->next;
		mthca_ring_destroy(&page->vectors);
		free(page);
	}
	pd->free_ahs = NULL;
}

static struct mthca_ah *mthca_take_free_ah(struct mthca_pd *pd)
{
	struct mthca_ah *ah;

	pthread_mutex_lock(&pd->ah_mutex);
	ah = pd->free_ahs;
	if (ah) {
		pd->free_ahs = ah->next_free;
		pd->users++;
	}
	pthread_mutex_unlock(&pd->ah_mutex);
	return ah;
}

static struct mthca_ah *mthca_alloc_tavor_ah(struct mthca_pd *pd)
{
	struct mthca_ah *ah;

	while (!(ah = mthca_take_free_ah(pd))) {
		int err = mthca_add_ah_page(pd);

		if (err)
			return mthca_fail_null(err);
	}
	return ah;
}

static struct mthca_ah *mthca_alloc_memfree_ah(void)
{
	struct mthca_ah *ah = calloc(1, sizeof(*ah));

	if (ah)
		ah->vector = &ah->segment.vector;
	return ah;
}

static struct mthca_path mthca_encode_vector(const struct ibv_ah_attr *attr, uint32_t pdn)
{
	/* Cards have always had the verbs' number for a code. The higher ones exceed any port. */
	uint32_t rate = attr->static_rate <= IBV_RATE_40_GBPS ? attr->static_rate : 0;
	uint32_t gid = (attr->port_num - 1) * MTHCA_PORT_GIDS + attr->grh.sgid_index;
	struct mthca_path vector = {
		.port = htobe32(FIELD_PREP(MTHCA_PATH_PORT, attr->port_num) | pdn),
		.local = htobe32(FIELD_PREP(MTHCA_PATH_SOURCE_BITS, attr->src_path_bits) |
				 attr->dlid),
		.limits = htobe32(MTHCA_PATH_AV_2048 | FIELD_PREP(MTHCA_PATH_RATE, rate)),
		.flow = htobe32(FIELD_PREP(MTHCA_PATH_SL, attr->sl)),
		.dgid_word[3] = htobe32(MTHCA_AV_NO_GRH_GID),
	};

	if (!attr->is_global)
		return vector;

	vector.local |= htobe32(MTHCA_PATH_GRH);
	vector.limits |= htobe32(FIELD_PREP(MTHCA_PATH_GID_INDEX, gid) | attr->grh.hop_limit);
	vector.flow |= htobe32(FIELD_PREP(MTHCA_PATH_TCLASS, attr->grh.traffic_class) |
			       FIELD_PREP(MTHCA_PATH_FLOW_LABEL, attr->grh.flow_label));
	memcpy(vector.dgid, attr->grh.dgid.raw, sizeof(vector.dgid));
	return vector;
}

struct ibv_ah *mthca_create_ah(struct ibv_pd *ibpd, struct ibv_ah_attr *attr)
{
	struct mthca_pd *pd = to_mthca_pd(ibpd)->base;
	struct mthca_ah *ah;

	if (attr->port_num < 1 || attr->port_num > MTHCA_MAX_PORTS ||
	    (attr->is_global && attr->grh.sgid_index >= MTHCA_PORT_GIDS))
		return mthca_fail_null(EINVAL);

	ah = to_mthca_context(ibpd->context)->memfree ? mthca_alloc_memfree_ah() :
							mthca_alloc_tavor_ah(pd);
	if (!ah)
		return NULL;
	*ah->vector = mthca_encode_vector(attr, pd->pdn);
	return &ah->ibv;
}

int mthca_destroy_ah(struct ibv_ah *ibah)
{
	struct mthca_ah *ah = to_mthca_ah(ibah);
	struct mthca_pd *pd = ah->pd;

	if (!pd) {
		free(ah);
		return 0;
	}

	pthread_mutex_lock(&pd->ah_mutex);
	ah->next_free = pd->free_ahs;
	pd->free_ahs = ah;
	pthread_mutex_unlock(&pd->ah_mutex);
	pd->users--;
	return 0;
}
