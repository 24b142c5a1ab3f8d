// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Context memory
 *
 * A mem-free card has no memory of its own. The host gives it an area for the
 * firmware, an auxiliary area, and the pages behind ICM: a sparse address
 * space that holds the context tables. A table is backed in chunks, each
 * mapped while an object needs it. The chunk that fell idle last stays mapped,
 * so that creating and destroying one object costs no mapping.
 *
 * A reset in place keeps all these pages and maps them again. It must not need to allocate
 * them, since memory reclaim may be waiting for the card. It also maps the chunks that were
 * allocated while the device was offline.
 */

#include <linux/dma-mapping.h>

#include "base/base.h"
#include "firmware/cmd.h"
#include "firmware/firmware.h"
#include "memory/memory.h"

#define MTHCA_CHUNK_SHIFT	18
#define MTHCA_CHUNK_SIZE	BIT(MTHCA_CHUNK_SHIFT)
#define MTHCA_MAP_BATCH		32

/* Zeroed memory, in blocks of one size but for the last. */
struct mthca_area {
	size_t size;
	size_t mapped;
	unsigned long chunk;
	struct mthca_stamp installed;
	unsigned int users;
	unsigned int block_shift;
	unsigned int blocks;
	struct mthca_block block[];
};

static size_t mthca_block_size(const struct mthca_area *area, unsigned int i)
{
	return min(area->size - ((size_t)i << area->block_shift), (size_t)1 << area->block_shift);
}

static void mthca_area_free(struct mthca_dev *dev, struct mthca_area *area)
{
	for (unsigned int i = 0; i < area->blocks && area->block[i].cpu; i++)
		dma_free_coherent(&dev->pdev->dev, mthca_block_size(area, i),
				  area->block[i].cpu, area->block[i].dma);
	kvfree(area);
}

static struct mthca_area *mthca_area_try_alloc(struct mthca_dev *dev, size_t size,
					       unsigned int shift)
{
	/* The firmware chooses these sizes, so a huge one must fail without the OOM killer. */
	gfp_t gfp = GFP_KERNEL | __GFP_NOWARN |
		    (shift > PAGE_SHIFT ? __GFP_NORETRY : __GFP_RETRY_MAYFAIL);
	unsigned int blocks = DIV_ROUND_UP(size, BIT(shift));
	struct mthca_area *area = kvzalloc(struct_size(area, block, blocks), GFP_KERNEL);

	if (!area)
		return NULL;
	area->size = size;
	area->block_shift = shift;
	area->blocks = blocks;

	for (unsigned int i = 0; i < blocks; i++) {
		area->block[i].cpu = dma_alloc_coherent(&dev->pdev->dev, mthca_block_size(area, i),
							&area->block[i].dma, gfp);
		if (!area->block[i].cpu) {
			mthca_area_free(dev, area);
			return NULL;
		}
	}
	return area;
}

/* Large blocks make short page lists, but fragmented memory will do. */
static struct mthca_area *mthca_area_alloc(struct mthca_dev *dev, size_t size)
{
	struct mthca_area *area = NULL;

	for (int shift = max(MTHCA_CHUNK_SHIFT, PAGE_SHIFT); !area && shift >= PAGE_SHIFT; shift--)
		area = mthca_area_try_alloc(dev, size, shift);
	return area;
}

/* On failure, area->mapped tells how much the card has taken. */
static int mthca_area_map(struct mthca_dev *dev, struct mthca_area *area,
			  enum mthca_opcode opcode, u64 icm)
{
	struct mthca_map_entry entries[MTHCA_MAP_BATCH];
	unsigned int count = 0;
	size_t done = 0;

	while (done < area->size) {
		unsigned int i = done >> area->block_shift;
		size_t offset = done & (BIT(area->block_shift) - 1);
		u64 bus = area->block[i].dma + offset;
		/* An entry is a power of two, aligned to its size. */
		unsigned int shift = __ffs64(bus | BIT(ilog2(mthca_block_size(area, i) - offset)));
		int err;

		entries[count].icm = cpu_to_be64(opcode == MTHCA_OP_MAP_ICM ? icm + done : 0);
		entries[count].bus_and_order = cpu_to_be64(bus | (shift - MTHCA_PAGE_SHIFT));
		done += BIT(shift);
		if (++count < MTHCA_MAP_BATCH && done < area->size)
			continue;

		err = mthca_fw_install(dev, opcode, count, entries, count * sizeof(*entries),
				       &area->installed);
		if (err)
			return err;
		area->mapped = done;
		count = 0;
	}
	return 0;
}

/* Zeroes the area first, so that entries from before the reset, MPTs above all, are not valid. */
static int mthca_area_remap(struct mthca_dev *dev, struct mthca_area *area,
			    enum mthca_opcode opcode, u64 icm)
{
	int err;

	for (unsigned int i = 0; i < area->blocks; i++) {
		memset(area->block[i].cpu, 0, mthca_block_size(area, i));
		cond_resched();
	}

	area->mapped = 0;
	err = mthca_area_map(dev, area, opcode, icm);
	return err ? mthca_fw_abort(dev, opcode, err) : 0;
}

int mthca_icm_map_page(struct mthca_dev *dev, u64 icm, dma_addr_t dma, struct mthca_stamp *stamp)
{
	struct mthca_map_entry entry = { cpu_to_be64(icm), cpu_to_be64(dma) };

	return mthca_fw_install(dev, MTHCA_OP_MAP_ICM, 1, &entry, sizeof(entry), stamp);
}

/**
 * mthca_icm_unmap() - take pages of ICM back from the card
 * @dev: the device
 * @icm: their ICM address
 * @pages: how many, of 4 KiB
 * @stamp: of their mapping
 *
 * Return: false if they stay mapped, and must be quarantined.
 */
bool mthca_icm_unmap(struct mthca_dev *dev, u64 icm, u32 pages, struct mthca_stamp stamp)
{
	struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_UNMAP_ICM,
		.in_imm = icm,
		.in_mod = pages,
		.installed = &stamp,
	};

	return mthca_fw_teardown(dev, &cmd);
}

static void mthca_area_unmap_and_free(struct mthca_dev *dev, struct mthca_area *area,
				      enum mthca_opcode unmap)
{
	if (area->mapped)
		mthca_fw_stop_or_reset(dev, unmap);
	mthca_area_free(dev, area);
}

static struct mthca_area *mthca_area_alloc_and_map(struct mthca_dev *dev, u32 pages,
						   enum mthca_opcode map, enum mthca_opcode unmap)
{
	struct mthca_area *area = mthca_area_alloc(dev, (size_t)pages * MTHCA_PAGE_SIZE);
	int err;

	if (!area)
		return ERR_PTR(-ENOMEM);

	err = mthca_area_map(dev, area, map, 0);
	if (err) {
		mthca_fw_abort(dev, map, err);
		mthca_area_unmap_and_free(dev, area, unmap);
		return ERR_PTR(err);
	}
	return area;
}

static int mthca_enable_local_memory(struct mthca_dev *dev)
{
	struct mthca_cmd enable_memory = {
		.opcode = MTHCA_OP_ENABLE_LAM,
		.wants_out_box = true,
		.usual_status = MTHCA_STATUS_LAM_NOT_PRESENT,
	};
	int err;

	err = mthca_cmd_run(dev, &enable_memory);
	if (err && enable_memory.status != MTHCA_STATUS_LAM_NOT_PRESENT)
		return mthca_fw_abort(dev, MTHCA_OP_ENABLE_LAM, err);
	return 0;
}

int mthca_icm_run_firmware(struct mthca_dev *dev)
{
	int err = mthca_enable_local_memory(dev);

	if (err)
		return err;

	dev->icm.firmware = mthca_area_alloc_and_map(dev, dev->fw.pages, MTHCA_OP_MAP_FA,
						     MTHCA_OP_UNMAP_FA);
	if (IS_ERR(dev->icm.firmware))
		return PTR_ERR(dev->icm.firmware);

	err = mthca_fw_boot_cmd(dev, &(struct mthca_cmd){ .opcode = MTHCA_OP_RUN_FW });
	if (err)
		mthca_icm_stop_firmware(dev);
	return err;
}

int mthca_icm_rerun_firmware(struct mthca_dev *dev)
{
	int err = mthca_enable_local_memory(dev);

	if (!err)
		err = mthca_area_remap(dev, dev->icm.firmware, MTHCA_OP_MAP_FA, 0);
	if (err)
		return err;
	return mthca_fw_boot_cmd(dev, &(struct mthca_cmd){ .opcode = MTHCA_OP_RUN_FW });
}

/* Local memory stays on until the next reset: no driver has ever sent DISABLE_LAM. */
void mthca_icm_stop_firmware(struct mthca_dev *dev)
{
	mthca_area_unmap_and_free(dev, dev->icm.firmware, MTHCA_OP_UNMAP_FA);
}

static unsigned long mthca_chunk_of(const struct mthca_extent *extent, u64 entry)
{
	return entry * extent->entry_size >> MTHCA_CHUNK_SHIFT;
}

static u64 mthca_chunk_address(const struct mthca_extent *extent, unsigned long chunk)
{
	return extent->start + ((u64)chunk << MTHCA_CHUNK_SHIFT);
}

static bool mthca_chunk_unmap(struct mthca_dev *dev, enum mthca_table_id id,
			      const struct mthca_area *area)
{
	return !area->mapped ||
	       mthca_icm_unmap(dev, mthca_chunk_address(&dev->profile.table[id], area->chunk),
			       area->mapped / MTHCA_PAGE_SIZE, area->installed);
}

/* If UNMAP_ICM fails, the chunk stays in its table with a reference that is never dropped. */
static void mthca_chunk_destroy(struct mthca_dev *dev, enum mthca_table_id id,
				struct mthca_area *area)
{
	/* During a restore only the restorer can send UNMAP_ICM, so keep a mapped chunk. */
	if (mthca_is_offline(dev) && mthca_is_installed(dev, &area->installed))
		return;

	if (!mthca_chunk_unmap(dev, id, area)) {
		area->users = 1;
		return;
	}
	xa_erase(&dev->icm.table[id].chunks, area->chunk);
	mthca_area_free(dev, area);
}

static int mthca_chunk_get(struct mthca_dev *dev, enum mthca_table_id id, unsigned long chunk)
{
	const struct mthca_extent *extent = &dev->profile.table[id];
	struct mthca_icm_table *table = &dev->icm.table[id];
	struct mthca_area *area = xa_load(&table->chunks, chunk);
	int err;

	if (area) {
		/* A mapping failed half way, and could not be undone. */
		if (area->mapped < area->size && !mthca_is_offline(dev))
			return mthca_refuse(dev, -EIO,
					    "context memory at 0x%llx: half mapped until the next reset",
					    mthca_chunk_address(extent, chunk));
		if (area == table->idle)
			table->idle = NULL;
		area->users++;
		return 0;
	}

	area = mthca_area_alloc(dev, min_t(u64, extent->size, MTHCA_CHUNK_SIZE));
	if (!area)
		return mthca_refuse_no_memory(dev, "context memory");
	area->chunk = chunk;
	area->users = 1;

	err = xa_insert(&table->chunks, chunk, area, GFP_KERNEL);
	if (err) {
		mthca_area_free(dev, area);
		return mthca_refuse_no_memory(dev, "context memory");
	}

	if (!mthca_is_offline(dev))
		err = mthca_area_map(dev, area, MTHCA_OP_MAP_ICM,
				     mthca_chunk_address(extent, chunk));
	if (!err || mthca_is_offline(dev))
		return 0;

	mthca_chunk_destroy(dev, id, area);
	return err;
}

/* Downward, so that the lowest chunk, which is wanted soonest, stays as the idle one. */
static void mthca_chunks_put(struct mthca_dev *dev, enum mthca_table_id id,
			     unsigned long first, unsigned long end)
{
	struct mthca_icm_table *table = &dev->icm.table[id];

	while (end-- > first) {
		struct mthca_area *area = xa_load(&table->chunks, end);

		if (--area->users)
			continue;
		if (table->idle)
			mthca_chunk_destroy(dev, id, table->idle);
		table->idle = area;
	}
}

/**
 * mthca_icm_get() - back entries of a context table with host memory
 * @dev: the device
 * @id: which table
 * @first: the first entry
 * @count: how many
 *
 * Does nothing on a Tavor. Calls nest, and each needs its mthca_icm_put().
 *
 * Return: 0 or a negative errno.
 */
int mthca_icm_get(struct mthca_dev *dev, enum mthca_table_id id, u64 first, u64 count)
{
	const struct mthca_extent *extent = &dev->profile.table[id];
	unsigned long start = mthca_chunk_of(extent, first);

	if (!dev->memfree || !count)
		return 0;

	guard(mutex)(&dev->icm.table[id].mutex);
	for (unsigned long chunk = start; chunk <= mthca_chunk_of(extent, first + count - 1);
	     chunk++) {
		int err = mthca_chunk_get(dev, id, chunk);

		if (err) {
			mthca_chunks_put(dev, id, start, chunk);
			return err;
		}
	}
	return 0;
}

void mthca_icm_put(struct mthca_dev *dev, enum mthca_table_id id, u64 first, u64 count)
{
	const struct mthca_extent *extent = &dev->profile.table[id];

	if (!dev->memfree || !count)
		return;

	guard(mutex)(&dev->icm.table[id].mutex);
	mthca_chunks_put(dev, id, mthca_chunk_of(extent, first),
			 mthca_chunk_of(extent, first + count - 1) + 1);
}

/**
 * mthca_icm_entry() - find an entry of a context table in host memory
 * @dev: the device
 * @id: which table
 * @index: the entry
 * @contiguous: set to the bytes that follow it in one piece
 *
 * The caller holds the entry through mthca_icm_get().
 *
 * Return: its address.
 */
void *mthca_icm_entry(struct mthca_dev *dev, enum mthca_table_id id, u64 index,
		      size_t *contiguous)
{
	const struct mthca_extent *extent = &dev->profile.table[id];
	struct mthca_area *area = xa_load(&dev->icm.table[id].chunks,
					  mthca_chunk_of(extent, index));
	size_t offset = index * extent->entry_size & (MTHCA_CHUNK_SIZE - 1);
	unsigned int i = offset >> area->block_shift;

	offset &= BIT(area->block_shift) - 1;
	*contiguous = mthca_block_size(area, i) - offset;
	return area->block[i].cpu + offset;
}

/* Returns the pages that the card wants for the auxiliary area, or a negative errno. */
static long mthca_set_icm_size(struct mthca_dev *dev)
{
	struct mthca_cmd cmd = { .opcode = MTHCA_OP_SET_ICM_SIZE, .in_imm = dev->profile.size };
	u32 pages;
	int err;

	err = mthca_fw_boot_cmd(dev, &cmd);
	if (err)
		return err;
	/* The auxiliary area holds ICM's page table. Real cards ask for a few MiB. */
	pages = lower_32_bits(cmd.out_imm);
	if (pages > (totalram_pages() / 4) << (PAGE_SHIFT - MTHCA_PAGE_SHIFT))
		return mthca_fw_bad_reply(dev, MTHCA_OP_SET_ICM_SIZE, "auxiliary size");
	return pages;
}

static int mthca_map_aux_area(struct mthca_dev *dev)
{
	long pages = mthca_set_icm_size(dev);

	if (pages < 0)
		return pages;

	dev->icm.auxiliary = mthca_area_alloc_and_map(dev, pages, MTHCA_OP_MAP_ICM_AUX,
						      MTHCA_OP_UNMAP_ICM_AUX);
	return PTR_ERR_OR_ZERO(dev->icm.auxiliary);
}

int mthca_icm_start(struct mthca_dev *dev)
{
	const struct mthca_limits *limits = &dev->limits;
	/* Always mapped: the firmware's reserved entries, all EQs and the multicast table. */
	const u32 always[MTHCA_NUM_TABLES] = {
		[MTHCA_TABLE_QPC] = limits->qp.reserved,
		[MTHCA_TABLE_QPC_EXT] = limits->qp.reserved,
		[MTHCA_TABLE_SRQC] = limits->srq.reserved,
		[MTHCA_TABLE_CQC] = limits->cq.reserved,
		[MTHCA_TABLE_EQC] = limits->eq.max,
		[MTHCA_TABLE_MPT] = limits->mpt.reserved,
		[MTHCA_TABLE_MTT] = limits->reserved_mtts,
		[MTHCA_TABLE_MGM] = dev->profile.table[MTHCA_TABLE_MGM].entries,
	};
	int err;

	if (!dev->memfree)
		return 0;

	for (int id = 0; id < MTHCA_NUM_TABLES; id++) {
		mutex_init(&dev->icm.table[id].mutex);
		xa_init(&dev->icm.table[id].chunks);
	}

	err = mthca_map_aux_area(dev);
	if (err)
		return err;

	for (int id = 0; id < MTHCA_NUM_TABLES; id++) {
		err = mthca_icm_get(dev, id, 0, always[id]);
		if (err) {
			mthca_icm_stop(dev);
			return err;
		}
	}
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_icm_start);

/*
 * Maps the first chunk at or after *@chunk, and stores its index there. Returns 1 if there is
 * none, else 0 or a negative errno.
 */
static int mthca_remap_next_chunk(struct mthca_dev *dev, enum mthca_table_id id,
				  unsigned long *chunk)
{
	struct mthca_icm_table *table = &dev->icm.table[id];
	struct mthca_area *area;

	guard(mutex)(&table->mutex);
	area = xa_find(&table->chunks, chunk, ULONG_MAX, XA_PRESENT);
	if (!area)
		return 1;
	if (mthca_is_installed(dev, &area->installed))
		return 0;
	return mthca_area_remap(dev, area, MTHCA_OP_MAP_ICM,
				mthca_chunk_address(&dev->profile.table[id], *chunk));
}

/* Maps each chunk that the card does not have. */
int mthca_icm_install(struct mthca_dev *dev)
{
	int ret = 0;

	for (int id = 0; dev->memfree && ret >= 0 && id < MTHCA_NUM_TABLES; id++) {
		unsigned long chunk = 0;

		while (!(ret = mthca_remap_next_chunk(dev, id, &chunk)))
			chunk++;
	}
	return min(ret, 0);
}

int mthca_icm_restart(struct mthca_dev *dev)
{
	long pages;
	int err;

	if (!dev->memfree)
		return 0;

	pages = mthca_set_icm_size(dev);
	if (pages < 0)
		return pages;
	if (pages != dev->icm.auxiliary->size / MTHCA_PAGE_SIZE)
		return mthca_require_new_device(dev, "the card came back with other limits");

	err = mthca_area_remap(dev, dev->icm.auxiliary, MTHCA_OP_MAP_ICM_AUX, 0);
	if (err)
		return err;
	return mthca_icm_install(dev);
}

void mthca_icm_stop(struct mthca_dev *dev)
{
	struct mthca_area *area;
	unsigned long chunk;

	if (!dev->memfree)
		return;

	for (int id = 0; id < MTHCA_NUM_TABLES; id++) {
		xa_for_each(&dev->icm.table[id].chunks, chunk, area) {
			if (!mthca_chunk_unmap(dev, id, area))
				mthca_declare_dead(dev, MTHCA_CAUSE_DESTROY_FAILED);
			mthca_area_free(dev, area);
		}
		xa_destroy(&dev->icm.table[id].chunks);
	}
	mthca_area_unmap_and_free(dev, dev->icm.auxiliary, MTHCA_OP_UNMAP_ICM_AUX);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_icm_stop);
