// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Object numbers
 *
 * The low bits of a QP, CQ or key number select its context; the rest are
 * software's to choose. Indexes are handed out cyclically, and a generation that
 * rises at each wrap goes into the upper bits, so that a stale packet, event or key
 * finds no object. The cyclic range grows with the number of objects, which keeps
 * the contexts, and the memory behind them, close together.
 */

#include "base/base.h"
#include "memory/memory.h"

#define MTHCA_MIN_CYCLIC_RANGE	1000

static void mthca_table_init(struct mthca_table *table, const char *name, u32 first, u32 size,
			     unsigned long contexts)
{
	xa_init_flags(&table->objects, XA_FLAGS_ALLOC);
	mutex_init(&table->walk_mutex);
	init_waitqueue_head(&table->visit_over);
	table->name = name;
	table->first = first;
	table->size = size;
	table->contexts = contexts;
}

void mthca_tables_init(struct mthca_dev *dev)
{
	const struct mthca_extent *extent = dev->profile.table;
	const struct mthca_limits *limits = &dev->limits;

	mthca_table_init(&dev->qps, "QPs (num_qp)",
			 mthca_first_special_qpn(limits) + MTHCA_SPECIAL_QPS,
			 extent[MTHCA_TABLE_QPC].entries,
			 BIT(MTHCA_TABLE_QPC) | BIT(MTHCA_TABLE_QPC_EXT) | BIT(MTHCA_TABLE_RDB));
	mthca_table_init(&dev->cqs, "CQs (num_cq)", limits->cq.reserved,
			 extent[MTHCA_TABLE_CQC].entries, BIT(MTHCA_TABLE_CQC));
	mthca_table_init(&dev->srqs, "SRQs", limits->srq.reserved,
			 extent[MTHCA_TABLE_SRQC].entries, BIT(MTHCA_TABLE_SRQC));
	mthca_table_init(&dev->keys, "MRs (num_mpt)", limits->mpt.reserved,
			 extent[MTHCA_TABLE_MPT].entries, BIT(MTHCA_TABLE_MPT));
}
EXPORT_SYMBOL_IF_KUNIT(mthca_tables_init);

/* Quarantined numbers are still reserved. */
void mthca_tables_destroy(struct mthca_dev *dev)
{
	dev->card->qp_generations += dev->qps.generation + 1;
	xa_destroy(&dev->qps.objects);
	xa_destroy(&dev->cqs.objects);
	xa_destroy(&dev->srqs.objects);
	xa_destroy(&dev->keys.objects);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_tables_destroy);

static void mthca_table_put_index(struct mthca_dev *dev, struct mthca_table *table, u32 index,
				  unsigned long backed)
{
	unsigned int id;

	if (dev->memfree)
		for_each_set_bit(id, &backed, MTHCA_NUM_TABLES)
			mthca_icm_put(dev, id, index, 1);

	xa_lock(&table->objects);
	__xa_erase(&table->objects, index);
	table->used--;
	xa_unlock(&table->objects);
}

/* Puts memory behind a reserved index, or else gives the index up. */
static int mthca_table_get_icm(struct mthca_dev *dev, struct mthca_table *table, u32 index)
{
	unsigned int id;

	if (!dev->memfree)
		return 0;

	for_each_set_bit(id, &table->contexts, MTHCA_NUM_TABLES) {
		int err = mthca_icm_get(dev, id, index, 1);

		if (err) {
			mthca_table_put_index(dev, table, index, table->contexts & (BIT(id) - 1));
			return err;
		}
	}
	return 0;
}

/**
 * mthca_table_alloc() - reserve an object's number, and the memory behind its contexts
 * @dev: the device
 * @table: the numbers of one kind of object
 * @number: set to 32 bits: the index, with a generation above it
 *
 * Lookups find nothing until mthca_table_set().
 *
 * Return: 0 or a negative errno.
 */
int mthca_table_alloc(struct mthca_dev *dev, struct mthca_table *table, u32 *number)
{
	u32 index, last;
	int ret;

	xa_lock(&table->objects);
	last = min(table->first + 2 * table->used + MTHCA_MIN_CYCLIC_RANGE, table->size - 1);
	ret = __xa_alloc_cyclic(&table->objects, &index, NULL, XA_LIMIT(table->first, last),
				&table->next, GFP_KERNEL);
	if (ret >= 0) {
		table->used++;
		table->generation += ret;
		*number = index + table->generation * table->size;
	}
	xa_unlock(&table->objects);

	if (ret == -EBUSY)
		return mthca_refuse(dev, -ENOMEM,
				    "table of %s: full with %u entries, of which %u are reserved",
				    table->name, table->size, table->first);
	if (ret < 0)
		return mthca_refuse_no_memory(dev, table->name);
	return mthca_table_get_icm(dev, table, index);
}

/*
 * mthca_table_alloc() inside its own mthca_verb_begin(). For a verb that must copy the number
 * to a process, which it may not do before mthca_verb_end().
 */
int mthca_table_alloc_as_verb(struct mthca_dev *dev, struct mthca_table *table, u32 *number,
			      bool user)
{
	struct mthca_verb verb;
	int err = mthca_verb_begin(dev, &verb, user);

	if (err)
		return err;
	err = mthca_table_alloc(dev, table, number);
	mthca_verb_end(dev, &verb);
	return err;
}

/**
 * mthca_table_alloc_index() - mthca_table_alloc() for a fixed index, such as QP0's
 * @dev: the device
 * @table: the numbers of one kind of object
 * @index: the index
 *
 * Return: 0, -EBUSY if it is taken, or another negative errno.
 */
int mthca_table_alloc_index(struct mthca_dev *dev, struct mthca_table *table, u32 index)
{
	int err;

	xa_lock(&table->objects);
	err = __xa_insert(&table->objects, index, NULL, GFP_KERNEL);
	if (!err)
		table->used++;
	xa_unlock(&table->objects);

	if (err == -EBUSY)
		return mthca_refuse(dev, err, "table of %s: entry %06x is taken", table->name,
				    index);
	if (err)
		return mthca_refuse_no_memory(dev, table->name);
	return mthca_table_get_icm(dev, table, index);
}

void mthca_table_free(struct mthca_dev *dev, struct mthca_table *table, u32 number)
{
	mthca_table_put_index(dev, table, mthca_table_index(table, number), table->contexts);
}

/* mthca_table_alloc() that takes the next index too. The two differ only in the low byte. */
int mthca_table_alloc_pair(struct mthca_dev *dev, struct mthca_table *table, u32 *number)
{
	for (u32 tries = table->size - READ_ONCE(table->used); tries; tries--) {
		int err = mthca_table_alloc(dev, table, number);
		u32 next;

		if (err)
			return err;

		next = mthca_table_index(table, *number + 1);
		err = (u8)next ? mthca_table_alloc_index(dev, table, next) : -EBUSY;
		if (err)
			mthca_table_free(dev, table, *number);
		if (err != -EBUSY)
			return err;
		cond_resched();
	}
	return mthca_refuse(dev, -ENOMEM, "table of %s: no two adjacent entries are free",
			    table->name);
}

/**
 * mthca_table_walk() - call a function that may sleep for each object of a table
 * @table: the numbers of one kind of object
 * @visit: the function. Destroying the object that it is visiting waits for it.
 *
 * Return: 0, or the first error of @visit, which ends the walk.
 */
int mthca_table_walk(struct mthca_table *table, int (*visit)(void *object))
{
	int err = 0;

	guard(mutex)(&table->walk_mutex);
	for (unsigned long index = 0; !err; index++) {
		void *object;

		xa_lock(&table->objects);
		object = xa_find(&table->objects, &index, ULONG_MAX, XA_PRESENT);
		WRITE_ONCE(table->visited, object);
		xa_unlock(&table->objects);
		if (!object)
			break;

		err = visit(object);
		/* Pairs with mthca_table_hide(). */
		smp_store_release(&table->visited, NULL);
		wake_up_all(&table->visit_over);
		cond_resched();
	}
	return err;
}

/* Hides an object from lookups and walks, as the first step of destroying it. */
void mthca_table_hide(struct mthca_table *table, u32 number, const void *object)
{
	mthca_table_set(table, number, NULL);
	/* Pairs with mthca_table_walk(): the caller must see a stamp that the visit has set. */
	wait_event(table->visit_over, smp_load_acquire(&table->visited) != object);
}
