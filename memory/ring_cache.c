// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Keeps the rings of destroyed queues registered, which spares the next queue of the same
 * size two commands. A cache belongs to one PD and is drained before that number is freed:
 * its next owner could otherwise reach a kernel ring by its key.
 */

#include "memory/memory.h"

#define MTHCA_MAX_CACHED_BYTES	SZ_256K

void mthca_ring_cache_init(struct mthca_ring_cache *cache)
{
	spin_lock_init(&cache->lock);
	cache->count = 0;
}

static struct mthca_ring mthca_ring_cache_remove(struct mthca_ring_cache *cache, unsigned int index)
{
	struct mthca_ring ring = cache->ring[index];

	for (cache->count--; index < cache->count; index++)
		cache->ring[index] = cache->ring[index + 1];
	return ring;
}

/**
 * mthca_ring_cache_take() - look for a ring to use again
 * @cache: the cache
 * @ring: filled in, with zeroed pages. After a reset it needs mthca_ring_install().
 * @size: in bytes
 *
 * Return: whether there was one.
 */
bool mthca_ring_cache_take(struct mthca_ring_cache *cache, struct mthca_ring *ring, size_t size)
{
	bool found = false;

	spin_lock(&cache->lock);
	for (unsigned int i = cache->count; i-- && !found; ) {
		found = cache->ring[i].mpt.pages == mthca_ring_page_count(size);
		if (found)
			*ring = mthca_ring_cache_remove(cache, i);
	}
	spin_unlock(&cache->lock);

	for (unsigned long i = 0; found && i < ring->mpt.pages; i++)
		memset(ring->page[i].cpu, 0, PAGE_SIZE);
	return found;
}

/**
 * mthca_ring_recycle() - keep a ring for reuse, or else destroy it
 * @dev: the device
 * @cache: the cache
 * @ring: one whose queue has left the card, or else one that is quarantined
 *
 * @ring is quarantined afterwards if the card has kept it, or the one that made room for it.
 */
void mthca_ring_recycle(struct mthca_dev *dev, struct mthca_ring_cache *cache,
			struct mthca_ring *ring)
{
	struct mthca_ring kept = *ring;
	bool destroy = true;

	if (READ_ONCE(mthca_params.reuse_rings) && !ring->mpt.quarantined &&
	    ring->mpt.length <= MTHCA_MAX_CACHED_BYTES) {
		spin_lock(&cache->lock);
		destroy = cache->count == MTHCA_CACHED_RINGS;
		if (destroy)
			*ring = mthca_ring_cache_remove(cache, 0);
		cache->ring[cache->count++] = kept;
		spin_unlock(&cache->lock);
	}
	if (destroy)
		mthca_ring_destroy(dev, ring);
}

/* For a cache that nobody uses any more. Returns false if the card has kept a ring. */
bool mthca_ring_cache_drain(struct mthca_dev *dev, struct mthca_ring_cache *cache)
{
	bool revoked = true;

	while (cache->count) {
		struct mthca_ring *ring = &cache->ring[--cache->count];

		mthca_ring_destroy(dev, ring);
		revoked &= !ring->mpt.quarantined;
	}
	return revoked;
}
