/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Verbs by write(), for input that libibverbs would not let through. Each
 * raw_*_call() returns a well-formed call, which the caller may then spoil.
 */
#ifndef TEST_RAW_H
#define TEST_RAW_H

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mthca-abi.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

#define PAGE_BYTES getpagesize()
/* A page of doorbell records has this size on any CPU. */
#define RECORD_PAGE_BYTES 4096
#define PAGE_RECORDS 512
#define RECORD_PAGES 64
#define RECORDS (RECORD_PAGES * PAGE_RECORDS)
#define RING_BYTES (4 * PAGE_BYTES)

struct raw_object {
	uint32_t created_by;	/* the command */
	uint32_t handle;
	uint32_t number;	/* what the card calls it: for a region, the key */
};

struct raw_context {
	int fd;
	int async_fd;
	bool memfree;
	uint32_t qp_table_size;
	uint8_t *records;	/* RECORD_PAGES of doorbell records */
	uint8_t *memory;	/* RING_BYTES */
	/* What the calls refer to. One region is the ring of every queue. */
	struct raw_object pd, ring, cq;
	uint32_t record;	/* The calls use this record, counted from either end. */
};

struct raw_call {
	uint32_t command;
	uint16_t core_bytes, driver_bytes, core_reply_bytes, driver_reply_bytes;
	void *reply_to;		/* if not to the members below */
	union {
		uint32_t handle;
		struct ib_uverbs_reg_mr mr;
		struct ib_uverbs_create_cq cq;
		struct ib_uverbs_resize_cq resize;
		struct ib_uverbs_destroy_cq queue;	/* to destroy or query any queue */
		struct ib_uverbs_create_srq srq;
		struct ib_uverbs_modify_srq modify_srq;
		struct ib_uverbs_create_qp qp;
		struct ib_uverbs_modify_qp modify;
		struct ib_uverbs_attach_mcast group;
	} core;
	union {
		struct mthca_reg_mr mr;
		struct mthca_create_cq cq;
		struct mthca_resize_cq resize;
		struct mthca_create_srq srq;
		struct mthca_create_qp qp;
		uint8_t bytes[64];
	} driver;
	union {
		uint32_t handle;
		struct ib_uverbs_get_context_resp context;
		struct ib_uverbs_query_device_resp device;
		struct ib_uverbs_reg_mr_resp mr;
		struct ib_uverbs_create_qp_resp qp;
		struct ib_uverbs_query_qp_resp query;
	} reply;
	union {
		uint32_t number;
		struct mthca_alloc_ucontext_resp context;
		uint8_t bytes[64];
	} driver_reply;
};

/* Returns an errno. */
int raw_send(int fd, struct raw_call *call);
/* What a successful call has created. */
struct raw_object raw_created(const struct raw_call *call);

struct raw_call raw_context_call(void);
struct raw_call raw_query_device_call(void);
struct raw_call raw_pd_call(void);
/* A region as a ring needs it: at address 0. */
struct raw_call raw_mr_call(const struct raw_context *context);
struct raw_call raw_cq_call(const struct raw_context *context);
struct raw_call raw_resize_call(const struct raw_context *context, uint32_t entries);
struct raw_call raw_srq_call(const struct raw_context *context);
struct raw_call raw_qp_call(const struct raw_context *context, enum ibv_qp_type type);
/* The move to this state from the one before it, with the attributes that it needs. */
struct raw_call raw_modify_call(struct raw_object qp, enum ibv_qp_type type,
				enum ibv_qp_state state);
struct raw_call raw_attach_call(struct raw_object qp, uint32_t group);
struct raw_call raw_detach_call(struct raw_object qp, uint32_t group);
struct raw_call raw_query_call(struct raw_object queue);
struct raw_call raw_destroy_call(struct raw_object object);

/* These end the case on any failure. */
struct raw_object raw_run(const struct raw_context *context, struct raw_call call);
void raw_destroy(const struct raw_context *context, struct raw_object object);
/* A context with a PD and a ring. The CQ, which QPs need, is left to the caller. */
struct raw_context raw_open(int card);
void raw_close(struct raw_context *context);
void *map_pages(size_t bytes, int protection);

#endif
