// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The doorbell records of a mem-free card. Send and arm records are counted from the bottom of
 * the context's array, the others from the top, and the two never share a page. The kernel
 * keeps a page pinned until the context is closed, so the library keeps it too. Processes that
 * share a context each have pages of their own, which the kernel hands out.
 */

#include <stdlib.h>
#include <sys/mman.h>

#include "mthca.h"

#define MTHCA_MAP_BITS	64

struct mthca_db_page {
	struct mthca_db_rec *recs;
	bool upper;
	uint32_t used;
	uint64_t taken[MTHCA_PAGE_DB_RECS / MTHCA_MAP_BITS];	/* by mthca_mirror() */
};

int mthca_db_init(struct mthca_context *context, uint32_t uarc_size)
{
	context->db_pages = calloc(uarc_size / MTHCA_PAGE_SIZE, sizeof(*context->db_pages));
	if (!context->db_pages)
		return ENOMEM;
	context->num_db_pages = uarc_size / MTHCA_PAGE_SIZE;
	return 0;
}

/* A shared context keeps the page for longer, so it never goes to the heap. */
static void mthca_db_page_unmap(struct mthca_db_rec *recs, size_t page_size)
{
	ibv_dofork_range(recs, page_size);
	munmap(recs, page_size);
}

void mthca_db_cleanup(struct mthca_context *context)
{
	for (uint32_t i = 0; i < context->num_db_pages; i++)
		if (context->db_pages[i].recs)
			mthca_db_page_unmap(context->db_pages[i].recs, context->page_size);
	free(context->db_pages);
}

/* Turns a position among @count in the upper group into an index, and back. */
static uint32_t mthca_mirror(uint32_t position, uint32_t count, bool upper)
{
	return upper ? count - 1 - position : position;
}

/* Finds the next page of a group that nobody has. */
static int mthca_db_page_claim(struct mthca_context *context, bool upper, uint32_t *index)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_DEVICE, MTHCA_METHOD_CLAIM_DB_PAGE, 2);

	if (context->shareable) {
		fill_attr_const_in(cmd, MTHCA_ATTR_REQUEST,
				   upper ? MTHCA_DB_GROUP_UPPER : MTHCA_DB_GROUP_LOWER);
		fill_attr_out_ptr(cmd, MTHCA_ATTR_RESPONSE, index);
		return execute_ioctl(&context->verbs.context, cmd);
	}

	for (uint32_t i = 0; i < context->num_db_pages; i++) {
		*index = mthca_mirror(i, context->num_db_pages, upper);
		if (!context->db_pages[*index].recs)
			return 0;
	}
	return ENOMEM;
}

/* The card's page is the start of one of the host's, which may be larger. */
static struct mthca_db_page *mthca_db_page_add(struct mthca_context *context, bool upper)
{
	void *recs = mmap(NULL, context->page_size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint32_t index;
	int err;

	if (recs == MAP_FAILED)
		return NULL;
	if (ibv_dontfork_range(recs, context->page_size)) {
		munmap(recs, context->page_size);
		return mthca_fail_null(ENOMEM);
	}

	err = mthca_db_page_claim(context, upper, &index);
	if (err) {
		mthca_db_page_unmap(recs, context->page_size);
		return mthca_fail_null(err);
	}
	context->db_pages[index] = (struct mthca_db_page){ .recs = recs, .upper = upper };
	return &context->db_pages[index];
}

/* Sets errno if it fails. */
static struct mthca_db_page *mthca_db_page_with_room(struct mthca_context *context, bool upper)
{
	for (uint32_t i = 0; i < context->num_db_pages; i++) {
		struct mthca_db_page *page =
			&context->db_pages[mthca_mirror(i, context->num_db_pages, upper)];

		if (page->recs && page->upper == upper && page->used < MTHCA_PAGE_DB_RECS)
			return page;
	}
	return mthca_db_page_add(context, upper);
}

/* Returns the index in its page of the record that it has taken. */
static uint32_t mthca_db_page_take(struct mthca_db_page *page)
{
	uint32_t word = 0, bit;

	while (!~page->taken[word])
		word++;
	bit = __builtin_ctzll(~page->taken[word]);
	page->taken[word] |= 1ULL << bit;
	page->used++;
	return mthca_mirror(word * MTHCA_MAP_BITS + bit, MTHCA_PAGE_DB_RECS, page->upper);
}

/* Like the other functions here, it does nothing for a Tavor. */
int mthca_db_alloc(struct mthca_context *context, struct mthca_db *db, enum mthca_db_rec_type type)
{
	struct mthca_db_page *page;

	if (!context->memfree)
		return 0;

	pthread_mutex_lock(&context->mutex);
	page = mthca_db_page_with_room(context,
				       type != MTHCA_DB_REC_CQ_ARM && type != MTHCA_DB_REC_SEND);
	if (page) {
		uint32_t index = mthca_db_page_take(page);

		db->rec = &page->recs[index];
		db->index = (page - context->db_pages) * MTHCA_PAGE_DB_RECS + index;
	}
	pthread_mutex_unlock(&context->mutex);
	return page ? 0 : errno;
}

uint64_t mthca_db_page_address(const struct mthca_db *db)
{
	return (uintptr_t)db->rec & ~(uintptr_t)(MTHCA_PAGE_SIZE - 1);
}

/* The queue's number is known only once the kernel has created it. */
void mthca_db_start(const struct mthca_db *db, enum mthca_db_rec_type type, uint32_t number)
{
	if (db->rec)
		mthca_put_word(&db->rec->tag, FIELD_PREP(MTHCA_DB_REC_NUMBER, number) |
					      FIELD_PREP(MTHCA_DB_REC_TYPE, type));
}

void mthca_db_rewind(const struct mthca_db *db)
{
	if (db->rec)
		mthca_put_word(&db->rec->counter, 0);
}

void mthca_db_free(struct mthca_context *context, struct mthca_db *db)
{
	struct mthca_db_page *page;
	uint32_t position;

	if (!db->rec)
		return;

	*db->rec = (struct mthca_db_rec){};
	pthread_mutex_lock(&context->mutex);
	page = &context->db_pages[db->index / MTHCA_PAGE_DB_RECS];
	position = mthca_mirror(db->index % MTHCA_PAGE_DB_RECS, MTHCA_PAGE_DB_RECS, page->upper);
	page->taken[position / MTHCA_MAP_BITS] &= ~(1ULL << position % MTHCA_MAP_BITS);
	page->used--;
	pthread_mutex_unlock(&context->mutex);
}
