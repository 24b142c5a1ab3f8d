/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The layout of the card's tables, and the host's side of them. */

#ifndef MTHCA_MEMORY_TYPES_H
#define MTHCA_MEMORY_TYPES_H

#include <linux/idr.h>
#include <linux/mutex.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "formats/registers.h"

struct gen_pool;
struct ib_umem;
struct mthca_area;

enum mthca_table_id {
	MTHCA_TABLE_QPC,
	MTHCA_TABLE_QPC_EXT,
	MTHCA_TABLE_RDB,
	MTHCA_TABLE_SRQC,
	MTHCA_TABLE_CQC,
	MTHCA_TABLE_EQC,
	MTHCA_TABLE_MPT,
	MTHCA_TABLE_MTT,
	MTHCA_TABLE_MGM,
	MTHCA_TABLE_UAR_SCRATCH,
	MTHCA_TABLE_UARC,
	MTHCA_TABLE_AV,
	MTHCA_TABLE_EEC,
	MTHCA_TABLE_EEC_EXT,
	MTHCA_NUM_TABLES
};

/* @start is a DDR address on Tavor and an ICM address on mem-free cards. */
struct mthca_extent {
	u64 start;
	u64 size;
	u64 entries;
	u32 entry_size;
};

struct mthca_profile {
	struct mthca_extent table[MTHCA_NUM_TABLES];
	u64 size;
	u8 log_rdb_per_qp;
	u8 log_mtt_segment;
	bool sinai_keys;
};

struct mthca_block {
	void *cpu;
	dma_addr_t dma;
};

struct mthca_icm_table {
	struct mutex mutex;	/* the chunks and their use counts */
	struct xarray chunks;
	struct mthca_area *idle;
};

struct mthca_icm {
	struct mthca_area *firmware;
	struct mthca_area *auxiliary;
	struct mthca_icm_table table[MTHCA_NUM_TABLES];
};

/* The numbers of one kind of object, and the way from a number to its object. */
struct mthca_table {
	struct xarray objects;
	const char *name;	/* of the objects, and of the parameter that limits them */
	unsigned long contexts;	/* the tables that hold an entry per object */
	u32 first;
	u32 size;
	/* These three are under the xarray's lock. */
	u32 used;
	u32 next;
	u32 generation;
	struct mutex walk_mutex;	/* one mthca_table_walk() at a time */
	void *visited;			/* the object that the walk is visiting */
	wait_queue_head_t visit_over;
};

struct mthca_mtt_pool {
	struct gen_pool *entries;
	void __iomem *ddr;
};

/* The caller sets the fields above @lkey. With no @pages, addresses are not translated. */
struct mthca_mpt {
	u64 start;
	u64 length;
	unsigned long pages;
	u32 pdn;
	u32 access;
	u8 page_shift;
	bool paired;		/* it takes the next entry too */
	u32 lkey;
	u32 number;
	unsigned long first_mtt;
	struct mthca_stamp installed;
	bool quarantined;
};

/* The buffer of a kernel queue, registered at address 0. */
struct mthca_ring {
	struct mthca_block *page;
	struct mthca_mpt mpt;
};

struct mthca_db_page {
	struct mthca_block block;	/* the kernel's */
	struct ib_umem *umem;		/* or a process's */
	u64 user_address;
	struct mthca_stamp installed;
	u16 users;
	bool upper;
};

struct mthca_uar {
	u32 index;
	bool quarantined;
	struct mutex mutex;		/* the pages */
	struct mthca_db_page page[MTHCA_UARC_PAGES];
};

struct mthca_uars {
	struct ida indexes;
	struct mthca_uar kernel;
	struct ida db_recs[2];	/* the kernel's, counted from the bottom and from the top */
};

struct mthca_contexts {
	struct mutex mutex;	/* the list, and mapping or zapping the UAR pages */
	struct list_head mapped;
};

enum mthca_self_test {
	MTHCA_TEST_REMAPPING,
	MTHCA_TEST_LARGE_PAGES,
	MTHCA_SELF_TESTS
};

/* @wanted and @done have a bit for each test. */
struct mthca_self_tests {
	struct work_struct work;
	unsigned long wanted;		/* a port has become active since the last try */
	unsigned long done;
	unsigned long page_sizes;	/* a bit for each that passed */
};

#endif
