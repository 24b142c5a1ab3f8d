/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Memory that the card uses: MRs, rings, MPTs, doorbell records and context memory. */

#ifndef MTHCA_MEMORY_H
#define MTHCA_MEMORY_H

#include <linux/mm.h>
#include <rdma/uverbs_ioctl.h>

#include "base/base.h"
#include "formats/contexts.h"
#include "mthca_dev.h"

#define MTHCA_NUM_PDS		SZ_32K
/* Any other offset of a context maps its doorbell page. */
#define MTHCA_EPOCH_PGOFF	1

struct mthca_ucontext {
	struct ib_ucontext ibucontext;
	struct mthca_uar uar;
	bool warned_of_old_library;
	bool restores;			/* its library rewinds its queues after a reset */
	bool shares;			/* other processes may import it */
	u8 claimed_db_pages[2];		/* by &enum mthca_db_group, under the UAR's mutex */
	/* These are under the mutex of &struct mthca_contexts. */
	struct list_head entry;		/* once it has mapped its UAR */
	struct file *file;		/* that the UAR was mapped through; outlives the context */
	struct mm_struct *mm;		/* of the latest mmap() of the UAR */
	struct mm_struct *refilled_mm;	/* whose mappings all have the UAR back, or NULL */
	bool zapped;			/* a reset has taken some mapping away */
};

struct mthca_pd {
	struct ib_pd ibpd;
	u32 pdn;
	bool quarantined;
	bool mounts_file_systems;	/* these three: see fastreg/consumers.c */
	bool peers_invalidate;
	bool shares_regions;
	bool needs_soft_sqs;		/* it has, or has had, a fast MR */
	bool has_soft_sqs;		/* each of its RC QPs has one */
};

struct mthca_mr {
	struct ib_mr ibmr;
	struct mthca_dev *dev;		/* the core fills in @ibmr only after the registration */
	struct mthca_mpt mpt;
	struct ib_umem *umem;
	struct mthca_ucontext *context;
	int access;			/* as the verbs have it */
	bool fast;			/* it is a &struct mthca_fast_mr */
	/* These are under the lock of the table of keys. */
	unsigned int rings;		/* the queues whose ring it holds */
	bool withdrawn;			/* no queue may take it */
	struct task_struct *creator;	/* the registering task, until it uses the MR as a ring */
};

/* A queue's doorbell record; unused on Tavor. Only the kernel's have @cpu. */
struct mthca_db {
	struct mthca_db_rec *cpu;
	struct mthca_uar *uar;
	u32 index;
};

/* A parameter outside what the card can do. */
struct mthca_bad_param {
	const char *name;
	int value;
	u32 min;
	u32 max;
};

#define to_mthca_pd(pd)	container_of(pd, struct mthca_pd, ibpd)
#define to_mthca_ucontext(context) container_of(context, struct mthca_ucontext, ibucontext)

/* NULL for a kernel consumer. */
static inline struct mthca_ucontext *mthca_udata_context(struct ib_udata *udata)
{
	return rdma_udata_to_drv_context(udata, struct mthca_ucontext, ibucontext);
}

/* Whether a queue can outlive a reset in place. @user_ring is NULL for the kernel's. */
static inline bool mthca_is_restorable(const struct mthca_mr *user_ring)
{
	return !user_ring || user_ring->context->restores;
}

/* The context of a queue. NULL for the kernel's. */
static inline struct mthca_ucontext *mthca_ring_context(const struct mthca_mr *user_ring)
{
	return user_ring ? user_ring->context : NULL;
}

/*
 * mthca_verb_begin() for a verb that creates or changes a queue. A library that restores its
 * queues cannot flush them during such a verb, so it waits for a reset by itself.
 */
static inline int mthca_queue_verb_begin(struct mthca_dev *dev, struct mthca_verb *verb,
					 const struct mthca_ucontext *context)
{
	if (context && context->restores)
		return mthca_verb_try_begin(dev, verb) ? 0 : -ERESTART;
	return mthca_verb_begin(dev, verb, context);
}

/* mmap.c */
void mthca_mappings_init(struct mthca_dev *dev);
int mthca_mmap(struct ib_ucontext *ibucontext, struct vm_area_struct *vma);
int mthca_map_doorbells_again(struct mthca_ucontext *context, struct mthca_stamp *stamp);
void mthca_zap_mappings(struct mthca_dev *dev);
void mthca_forget_mappings(struct mthca_ucontext *context);

/* mr.c */
struct ib_mr *mthca_get_dma_mr(struct ib_pd *ibpd, int access);
struct ib_mr *mthca_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova,
				int access, struct ib_dmah *dmah, struct ib_udata *udata);
struct ib_mr *mthca_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length, u64 iova,
				  int access, struct ib_pd *ibpd, struct ib_udata *udata);
int mthca_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata);
int mthca_mr_install(struct mthca_mr *mr);
struct mthca_mr *mthca_mr_get_ring(struct mthca_dev *dev, struct mthca_ucontext *context,
				   u32 lkey, u32 pdn);
void mthca_mr_quarantine_ring(struct mthca_mr *mr);
void mthca_mr_put_ring(struct mthca_dev *dev, struct mthca_mr *mr);

/* The tests of device/self_test.c that have no verdict, and may reach one now. */
static inline unsigned long mthca_due_self_tests(const struct mthca_dev *dev)
{
	unsigned long due = READ_ONCE(dev->self_tests.wanted) & ~READ_ONCE(dev->self_tests.done);

	return READ_ONCE(mthca_params.large_pages) ? due : due & ~BIT(MTHCA_TEST_LARGE_PAGES);
}

static inline void mthca_request_self_tests(struct mthca_dev *dev)
{
	if (mthca_due_self_tests(dev))
		queue_work(dev->card->wq, &dev->self_tests.work);
}

/* The port may only just have become active, or large_pages only just have been set. */
static inline void mthca_await_self_test(struct mthca_dev *dev, enum mthca_self_test test)
{
	/* Pairs with mthca_run_self_tests(), which has written the verdict. */
	if (test_bit_acquire(test, &dev->self_tests.done))
		return;

	mthca_request_self_tests(dev);
	flush_work(&dev->self_tests.work);
}

/* ring.c */
int mthca_ring_create(struct mthca_dev *dev, struct mthca_ring *ring, size_t size,
		      u32 pdn, u32 access);
int mthca_ring_install(struct mthca_dev *dev, struct mthca_ring *ring);
void mthca_ring_clear_entries(struct mthca_ring *ring, u32 entries);
void mthca_ring_destroy(struct mthca_dev *dev, struct mthca_ring *ring);
int mthca_ring_create_entries(struct mthca_dev *dev, struct mthca_ring *ring, u32 entries);

static inline dma_addr_t mthca_ring_dma_at(const struct mthca_ring *ring, size_t offset)
{
	return ring->page[offset >> PAGE_SHIFT].dma + offset_in_page(offset);
}

/* Entries are aligned to their size, so none crosses a page. */
static inline void *mthca_ring_at(const struct mthca_ring *ring, size_t offset)
{
	return ring->page[offset >> PAGE_SHIFT].cpu + offset_in_page(offset);
}

/* mpt.c */

/* Stores the bus addresses of the next @count pages as MTT entries. */
typedef void mthca_page_source(void *cursor, __be64 *entries, size_t count);

static inline __be64 mthca_mtt_entry(dma_addr_t page)
{
	return cpu_to_be64(page | MTHCA_MTT_PRESENT);
}

static inline u32 mthca_mpt_access(int access)
{
	return (access & IB_ACCESS_LOCAL_WRITE ? MTHCA_MPT_LOCAL_WRITE : 0) |
	       (access & IB_ACCESS_REMOTE_READ ? MTHCA_MPT_REMOTE_READ : 0) |
	       (access & IB_ACCESS_REMOTE_WRITE ? MTHCA_MPT_REMOTE_WRITE : 0) |
	       (access & IB_ACCESS_REMOTE_ATOMIC ? MTHCA_MPT_ATOMIC : 0);
}

int mthca_mpts_start(struct mthca_dev *dev);
void mthca_mpts_stop(struct mthca_dev *dev);
int mthca_mpt_alloc(struct mthca_dev *dev, struct mthca_mpt *mpt);
void mthca_mpt_free(struct mthca_dev *dev, const struct mthca_mpt *mpt);
void mthca_mtt_write_icm(struct mthca_dev *dev, unsigned long index, unsigned long left,
			 mthca_page_source *source, void *cursor);
int mthca_mpt_sw2hw(struct mthca_dev *dev, struct mthca_mpt *mpt);
int mthca_mpt_create(struct mthca_dev *dev, struct mthca_mpt *mpt,
		     mthca_page_source *source, void *cursor);
int mthca_mpt_install(struct mthca_dev *dev, struct mthca_mpt *mpt,
		      mthca_page_source *source, void *cursor);
bool mthca_mpt_hw2sw(struct mthca_dev *dev, const struct mthca_mpt *mpt);
void mthca_mpt_destroy(struct mthca_dev *dev, struct mthca_mpt *mpt);
u32 mthca_stored_key(u32 number, u32 table_size, bool sinai);

/* From the key of a WQE or a packet to the one in the MPT entry, and back. */
static inline u32 mthca_key_to_stored(const struct mthca_dev *dev, u32 key)
{
	return dev->memfree ? ror32(key, MTHCA_KEY_ROTATION) : key;
}

static inline u32 mthca_key_from_stored(const struct mthca_dev *dev, u32 stored)
{
	return dev->memfree ? rol32(stored, MTHCA_KEY_ROTATION) : stored;
}

static inline u32 mthca_lkey_index(const struct mthca_dev *dev, u32 lkey)
{
	return mthca_key_to_stored(dev, lkey) & (dev->keys.size - 1);
}

static inline bool mthca_has_ddr_bar(const struct mthca_dev *dev)
{
	return !dev->memfree && !dev->fw.ddr_hidden;
}

static inline phys_addr_t mthca_ddr_address(const struct mthca_dev *dev, u64 address)
{
	return pci_resource_start(dev->pdev, MTHCA_BAR_DDR) + (address - dev->fw.ddr_start);
}

/* doorbell.c */
int mthca_uars_start(struct mthca_dev *dev);
void mthca_uars_stop(struct mthca_dev *dev);
int mthca_uar_create(struct mthca_dev *dev, struct mthca_uar *uar);
void mthca_uar_destroy(struct mthca_dev *dev, struct mthca_uar *uar);
phys_addr_t mthca_uar_address(const struct mthca_dev *dev, const struct mthca_uar *uar);
int mthca_db_create(struct mthca_dev *dev, struct mthca_db *db,
		    enum mthca_db_rec_type type, u32 number);
int mthca_db_pin_user(struct mthca_dev *dev, struct mthca_db *db, struct mthca_uar *uar,
		      u32 index, u64 page_address);
int mthca_db_install(struct mthca_dev *dev, struct mthca_db *db);
u32 mthca_db_read_user_tag(const struct mthca_db *db);
void mthca_db_destroy(struct mthca_dev *dev, struct mthca_db *db);

/* object_table.c */
void mthca_tables_init(struct mthca_dev *dev);
void mthca_tables_destroy(struct mthca_dev *dev);
int mthca_table_alloc(struct mthca_dev *dev, struct mthca_table *table, u32 *number);
int mthca_table_alloc_as_verb(struct mthca_dev *dev, struct mthca_table *table, u32 *number,
			      const struct mthca_ucontext *context);
int mthca_table_alloc_index(struct mthca_dev *dev, struct mthca_table *table, u32 index);
int mthca_table_alloc_pair(struct mthca_dev *dev, struct mthca_table *table, u32 *number);
void mthca_table_free(struct mthca_dev *dev, struct mthca_table *table, u32 number);
int mthca_table_walk(struct mthca_table *table, int (*visit)(void *object));
void mthca_table_hide(struct mthca_table *table, u32 number, const void *object);

static inline u32 mthca_table_index(const struct mthca_table *table, u32 number)
{
	return number & (table->size - 1);
}

/* Makes lookups of @number return @object, which may be NULL. Cannot fail. */
static inline void mthca_table_set(struct mthca_table *table, u32 number, void *object)
{
	xa_store(&table->objects, mthca_table_index(table, number), object, GFP_NOWAIT);
}

/* Ignores the generation bits, so the caller must compare the object's own number. */
static inline void *mthca_table_find(struct mthca_table *table, u32 number)
{
	return xa_load(&table->objects, mthca_table_index(table, number));
}

/* icm.c */
int mthca_icm_run_firmware(struct mthca_dev *dev);
int mthca_icm_rerun_firmware(struct mthca_dev *dev);
void mthca_icm_stop_firmware(struct mthca_dev *dev);
int mthca_icm_start(struct mthca_dev *dev);
int mthca_icm_install(struct mthca_dev *dev);
int mthca_icm_restart(struct mthca_dev *dev);
void mthca_icm_stop(struct mthca_dev *dev);
int mthca_icm_get(struct mthca_dev *dev, enum mthca_table_id id, u64 first, u64 count);
void mthca_icm_put(struct mthca_dev *dev, enum mthca_table_id id, u64 first, u64 count);
void *mthca_icm_entry(struct mthca_dev *dev, enum mthca_table_id id, u64 index,
		      size_t *contiguous);
int mthca_icm_map_page(struct mthca_dev *dev, u64 icm, dma_addr_t dma, struct mthca_stamp *stamp);
bool mthca_icm_unmap(struct mthca_dev *dev, u64 icm, u32 pages, struct mthca_stamp stamp);

/* profile.c */

/* QP0 and QP1 of both ports follow the firmware's QPs. */
#define MTHCA_SPECIAL_QPS	4

static inline u32 mthca_first_special_qpn(const struct mthca_limits *limits)
{
	return ALIGN(limits->qp.reserved, 2);
}

u32 mthca_profile_eq_size(const struct mthca_limits *limits, u32 num_cq, unsigned int index,
			  unsigned int num_eqs);
bool mthca_profile_shrink(struct mthca_params *params, const struct mthca_limits *limits);
bool mthca_profile_fits(const struct mthca_params *params,
			const struct mthca_limits *limits, struct mthca_bad_param *bad_param);
int mthca_profile_num_mtt(const struct mthca_params *params, const struct mthca_limits *limits,
			  u64 ram_pages);
void mthca_profile_lay_out(const struct mthca_params *params,
			   const struct mthca_limits *limits, bool memfree,
			   u64 base, struct mthca_profile *profile);
const char *mthca_profile_largest_param(const struct mthca_profile *profile);

/* quarantine.c */
void mthca_quarantine_umem(struct mthca_dev *dev, struct ib_umem *umem);
void mthca_quarantine_mtt(struct mthca_dev *dev, unsigned long first, size_t count);
void mthca_block_free(struct mthca_dev *dev, struct mthca_block block, size_t size,
		      bool quarantined);
void mthca_quarantine_end(struct mthca_dev *dev);
void mthca_quarantine_end_by_reset(struct mthca_dev *dev);

#endif
