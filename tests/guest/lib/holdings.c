// SPDX-License-Identifier: GPL-2.0-or-later

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cases.h"
#include "device.h"
#include "holdings.h"
#include "model.h"

#define DMA_DEBUG "/sys/kernel/debug/dma-api/"
#define CHUNK_PAGES 64
/* Those that a few objects can take into a new chunk: three of QPs, and that of groups. */
#define GROWING_TABLES 4
#define SETTLING_TRIES 20

static const char *const names[HOLDINGS] = {
	"live_cqs", "live_qps", "live_srqs", "live_mrs", "live_mtt_entries", "live_groups",
	"live_icm_pages", "DMA mappings", "pinned KiB",
};

/* Only the cards use the DMA API. */
static long dma_mappings(void)
{
	/* The label is missing if its debugging has given up. */
	read_number(DMA_DEBUG "disabled", "N");
	return read_number(DMA_DEBUG "nr_total_entries", "") -
	       read_number(DMA_DEBUG "num_free_entries", "");
}

void expect_nothing_held(int card)
{
	struct model_stats stats;

	model_read(card, &stats);
	for (int i = 0; i <= HELD_ICM_PAGES; i++)
		CHECK_EQ(model_value(&stats, names[i]), 0);
	CHECK_EQ(model_value(&stats, "live_eqs"), 0);
	CHECK_EQ(model_value(&stats, "live_firmware_pages"), 0);
	CHECK_EQ(dma_mappings(), 0);
}

struct holdings holdings_read(int card)
{
	struct holdings now = { .card = card };
	struct model_stats stats;

	model_read(card, &stats);
	for (int i = 0; i <= HELD_ICM_PAGES; i++)
		now.count[i] = model_value(&stats, names[i]);
	now.count[HELD_DMA_MAPPINGS] = dma_mappings();
	CHECK(now.count[HELD_DMA_MAPPINGS] > 0);
	now.count[HELD_PINNED_KIB] = read_number("/proc/self/status", "VmPin:");
	return now;
}

static int first_change(const struct holdings *before, const struct holdings *now)
{
	int i = 0;

	while (i < HOLDINGS && (now->count[i] == before->count[i] ||
				(i >= HELD_ICM_PAGES && now->count[i] < before->count[i])))
		i++;
	return i;
}

static void expect_unchanged(const struct holdings *before, int kinds)
{
	for (int try = 1;; try++) {
		struct holdings now = holdings_read(before->card);
		int changed = first_change(before, &now);

		if (changed >= kinds)
			return;
		if (try == SETTLING_TRIES) {
			printf("# %s: %ld before, and %ld now\n", names[changed],
			       before->count[changed], now.count[changed]);
			exit(1);
		}
		/* A MAD on its way holds a mapping. */
		usleep(100000);
	}
}

void expect_same_objects(const struct holdings *before)
{
	expect_unchanged(before, HELD_ICM_PAGES);
}

void expect_no_leak(const struct holdings *before)
{
	expect_unchanged(before, HOLDINGS);
}

void expect_no_leak_but_idle_chunks(const struct holdings *before)
{
	long pages = holdings_read(before->card).count[HELD_ICM_PAGES] -
		     before->count[HELD_ICM_PAGES];
	struct holdings allowed = *before;

	if (pages > 0 && pages % CHUNK_PAGES == 0 && pages <= GROWING_TABLES * CHUNK_PAGES) {
		allowed.count[HELD_ICM_PAGES] += pages;
		allowed.count[HELD_DMA_MAPPINGS] += pages / CHUNK_PAGES;
	}
	expect_no_leak(&allowed);
}
