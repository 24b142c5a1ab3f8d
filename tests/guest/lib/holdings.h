/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Everything that a process can leak through a card. Needs the debug kernel. */
#ifndef TEST_HOLDINGS_H
#define TEST_HOLDINGS_H

enum holding {
	HELD_CQS,
	HELD_QPS,
	HELD_SRQS,
	HELD_MRS,
	HELD_MTT_ENTRIES,
	HELD_GROUPS,
	/* From here on: memory, which a context or the driver may keep for later. */
	HELD_ICM_PAGES,
	HELD_DMA_MAPPINGS,
	HELD_PINNED_KIB,
	HOLDINGS
};

struct holdings {
	int card;
	long count[HOLDINGS];
};

/* For the only card, once it has no driver. */
void expect_nothing_held(int card);
struct holdings holdings_read(int card);
/* End the case unless the card has the objects that it had before. */
void expect_same_objects(const struct holdings *before);
/* The same, and no more memory is held than before. */
void expect_no_leak(const struct holdings *before);
/* The same, but that each table of a mem-free card may have gained its one idle chunk. */
void expect_no_leak_but_idle_chunks(const struct holdings *before);

#endif
