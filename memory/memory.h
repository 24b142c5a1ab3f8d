/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Memory that the card uses: contexts, translations, rings and records. */

#ifndef MTHCA_MEM_H
#define MTHCA_MEM_H

#include <linux/idr.h>
#include <linux/mm.h>
#include <linux/xarray.h>

#include "mthca_profile.h"

struct gen_pool;
struct ib_umem;

struct mthca_block {
	void *cpu;
	dma_addr_t dma;
};

/* mthca_icm.c: host memory lent to a mem-free card. No-ops on Tavor. */

struct mthca_area;

struct mthca_icm_table {
	struct mutex mutex;	/* the chunks and their use counts */
	struct xarray chunks;
	struct mthca_area *idle;
};

struct mthca_icm {
	struct mthca_area *firmware;
	struct mthca_area *auxiliary;
	bool local_memory;
	struct mthca_icm_table table[MTHCA_NUM_TABLES];
};

int mthca_icm_run_firmware(struct mthca_dev *dev);
void mthca_icm_stop_firmware(struct mthca_dev *dev);
int mthca_icm_start(struct mthca_dev *dev);
void mthca_icm_stop(struct mthca_dev *dev);
int mthca_icm_get(struct mthca_dev *dev, enum mthca_table_id id, u64 first, u64 count);
void mthca_icm_put(struct mthca_dev *dev, enum mthca_table_id id, u64 first, u64 count);
void *mthca_icm_entry(struct mthca_dev *dev, enum mthca_table_id id, u64 index,
		      size_t *contiguous);
int mthca_icm_map_page(struct mthca_dev *dev, u64 icm, dma_addr_t dma);
void mthca_icm_unmap(struct mthca_dev *dev, u64 icm, u32 pages);

/* mthca_table.c: numbers for objects, and the way back from one to the other. */

struct mthca_table {
	struct xarray objects;
	unsigned long contexts;	/* the tables that hold an entry per object */
	u32 first;
	u32 size;
	/* These three are under the xarray's lock. */
	u32 used;
	u32 next;
	u32 lap;
};

void mthca_tables_init(struct mthca_dev *dev);
int mthca_table_alloc(struct mthca_dev *dev, struct mthca_table *table, u32 *number);
int mthca_table_claim(struct mthca_dev *dev, struct mthca_table *table, u32 index);
void mthca_table_free(struct mthca_dev *dev, struct mthca_table *table, u32 number);

static inline u32 mthca_table_index(const struct mthca_table *table, u32 number)
{
	return number & (table->size - 1);
}

/* Shows @object to lookups, or hides it again with NULL. Cannot fail. */
static inline void mthca_table_set(struct mthca_table *table, u32 number, void *object)
{
	xa_store(&table->objects, mthca_table_index(table, number), object, GFP_NOWAIT);
}

/* The caller compares the object's whole number. */
static inline void *mthca_table_find(struct mthca_table *table, u32 number)
{
	return xa_load(&table->objects, mthca_table_index(table, number));
}

/* mthca_region.c: keys and their translation entries. */

struct mthca_mtt_pool {
	struct gen_pool *entries;
	void __iomem *ddr;
};

/* The caller sets the fields above @lkey. No pages makes a physical region. */
struct mthca_region {
	u64 start;
	u64 length;
	unsigned long pages;
	u32 pdn;
	u32 access;
	u8 page_shift;
	u32 lkey;
	u32 number;
	unsigned long first_mtt;
};

/* Stores the bus addresses of the next @count pages as MTT entries. */
typedef void mthca_page_source(void *cursor, __be64 *entries, size_t count);

static inline __be64 mthca_mtt_entry(dma_addr_t page)
{
	return cpu_to_be64(page | MTHCA_MTT_PRESENT);
}

int mthca_regions_start(struct mthca_dev *dev);
void mthca_regions_stop(struct mthca_dev *dev);
int mthca_region_create(struct mthca_dev *dev, struct mthca_region *region,
			mthca_page_source *source, void *cursor);
void mthca_region_destroy(struct mthca_dev *dev, struct mthca_region *region);
u32 mthca_stored_key(u32 number, u32 table_size, bool sinai);
u32 mthca_lkey_index(const struct mthca_dev *dev, u32 lkey);

/* mthca_buf.c: the kernel's queues, registered at address 0. */

struct mthca_ring {
	struct mthca_block *page;
	struct mthca_region region;
};

int mthca_ring_create(struct mthca_dev *dev, struct mthca_ring *ring, size_t size,
		      u32 pdn, u32 access);
void mthca_ring_destroy(struct mthca_dev *dev, struct mthca_ring *ring);
int mthca_ring_create_entries(struct mthca_dev *dev, struct mthca_ring *ring, u32 entries);

/* Entries are aligned to their size, so none crosses a page. */
static inline void *mthca_ring_at(const struct mthca_ring *ring, size_t offset)
{
	return ring->page[offset >> PAGE_SHIFT].cpu + offset_in_page(offset);
}

/* mthca_db.c: UAR pages and their doorbell records. */

struct mthca_record_page {
	struct mthca_block block;	/* the kernel's */
	struct ib_umem *umem;		/* or a process's */
	u64 user_address;
	u16 users;
	bool mapped;
	bool upper;
};

struct mthca_uar {
	u32 index;
	struct mutex mutex;		/* the pages */
	struct mthca_record_page page[MTHCA_UARC_PAGES];
};

/* Unused on Tavor. @cpu is set for the kernel's records only. */
struct mthca_db {
	struct mthca_record *cpu;
	struct mthca_uar *uar;
	u32 index;
};

int mthca_uars_start(struct mthca_dev *dev);
void mthca_uars_stop(struct mthca_dev *dev);
int mthca_uar_create(struct mthca_dev *dev, struct mthca_uar *uar);
void mthca_uar_destroy(struct mthca_dev *dev, struct mthca_uar *uar);
phys_addr_t mthca_uar_address(const struct mthca_dev *dev, const struct mthca_uar *uar);
int mthca_db_create(struct mthca_dev *dev, struct mthca_db *db,
		    enum mthca_record_type type, u32 number);
int mthca_db_adopt(struct mthca_dev *dev, struct mthca_db *db, struct mthca_uar *uar,
		   u32 index, u64 page_address);
void mthca_db_destroy(struct mthca_dev *dev, struct mthca_db *db);

#endif
