/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A kernel consumer that checks verbs between mthca0 and mthca1. It uses only
 * ib_core's API, so it runs on any driver for the cards.
 *
 * A case keeps its first failure. From then on the helpers post nothing and
 * wait for nothing, so a case needs no error paths once its ends are open.
 */

#ifndef KVERBS_H
#define KVERBS_H

#include <linux/iopoll.h>
#include <linux/sizes.h>
#include <rdma/ib_verbs.h>

#define KV_PORT		1
#define KV_QKEY		0x1234abcd
#define KV_BUFFER	SZ_32K
#define KV_PAGES	(KV_BUFFER / SZ_4K)
#define KV_FAST_MRS	4
#define KV_GRH		((u32)sizeof(struct ib_grh))
#define KV_PATIENCE_US	(20 * USEC_PER_SEC)

struct kv_options {
	enum ib_qp_type type;	/* RC unless given */
	u32 depth;		/* 16 unless given */
	u32 sges;		/* 1 unless given */
	u32 cq_depth;		/* room for everything unless given */
	u32 max_inline;
	enum ib_rate rate;
	bool grh;
	bool srq;
	bool impatient;		/* gives up on a peer that is silent or not ready */
	bool callbacks;		/* ib_core polls the CQ; each wr_id is a &struct ib_cqe */
	const char *owner;	/* the module whose name the PD bears */
	bool server;		/* it asks for an RDMA context, as storage servers do */
	struct kv_end *share;	/* use its PD, CQ and SRQ */
};

extern const struct kv_options kv_plain;

/* A QP, with all that it needs. */
struct kv_end {
	struct kv_test *test;
	struct kv_options options;
	struct ib_device *device;
	struct ib_pd *pd;
	struct ib_mr *mr;
	struct ib_mr *fast_mr[KV_FAST_MRS];
	struct ib_cq *cq;
	struct ib_srq *srq;
	struct ib_qp *qp;
	struct ib_ah *ah;
	struct ib_qp_cap cap;
	struct kv_end *peer;
	union ib_gid gid;
	u16 lid;
	u8 *buffer;		/* starts out as kv_pattern() */
	dma_addr_t dma;
	struct ib_wc wc;	/* the latest */
	atomic_t notifications;
	atomic_t events[IB_EVENT_WQ_FATAL];
};

struct kv_test {
	struct ib_device *device[2];
	struct kv_end end[6];
	unsigned int ends;
	struct kv_end *a, *b;	/* the latest pair */
	void *scratch;		/* freed after the ends */
	char failure[200];
};

struct kv_send {
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_atomic_wr atomic;
		struct ib_ud_wr ud;
		struct ib_reg_wr reg;
	};
	struct ib_sge sge;
};

struct kv_case {
	const char *name;
	void (*run)(struct kv_test *t);
};

#define KV_CASE(function) { #function, function }

extern const struct kv_case kv_transfer_cases[], kv_queue_cases[], kv_state_cases[],
			    kv_death_cases[], kv_reset_cases[], kv_fastreg_cases[],
			    kv_remote_cases[];

static inline bool kv_failed(const struct kv_test *t)
{
	return t->failure[0];
}

#define kv_equal(t, actual, expected) \
	kv_compare(t, actual, expected, KBUILD_BASENAME, __LINE__, #actual)
#define kv_true(t, condition) \
	kv_compare(t, !!(condition), true, KBUILD_BASENAME, __LINE__, #condition)
#define kv_ok(t, call) kv_equal(t, call, 0)

/* kverbs_main.c */
__printf(3, 4) bool kv_check(struct kv_test *t, bool good, const char *format, ...);
bool kv_compare(struct kv_test *t, s64 actual, s64 expected, const char *file, int line,
		const char *what);
bool kv_finish_on_removal(struct kv_test *t, void (*finish)(struct kv_test *t));

/* kverbs_end.c */
u8 kv_pattern(const struct kv_end *end, u32 offset);
struct kv_end *kv_open(struct kv_test *t, struct ib_device *device, struct kv_options options);
bool kv_pair(struct kv_test *t, struct kv_options a, struct kv_options b);
bool kv_twins(struct kv_test *t, struct kv_options options);
struct rdma_ah_attr kv_address(const struct kv_end *end);
void kv_advance(struct kv_end *end, enum ib_qp_state first, enum ib_qp_state last);
void kv_connect(struct kv_end *end);
bool kv_reopen(struct kv_end *end);
void kv_reconnect(struct kv_test *t);
void kv_move(struct kv_end *end, enum ib_qp_state state);
void kv_destroy_qp(struct kv_end *end);
void kv_close(struct kv_test *t);

/* kverbs_work.c */
struct ib_sge kv_sge(const struct kv_end *end, u32 offset, u32 length);
void kv_build(struct kv_end *end, struct kv_send *send, enum ib_wr_opcode opcode, u64 id,
	      u32 offset, u32 length);
void kv_post(struct kv_end *end, struct kv_send *send);
void kv_send(struct kv_end *end, u64 id, u32 offset, u32 length);
void kv_post_recv(struct kv_end *end, struct ib_recv_wr *wr);
void kv_recv(struct kv_end *end, u64 id, u32 offset, u32 length);
void kv_send_chain(struct kv_end *end, u32 first, u32 count, int flags);
void kv_recv_chain(struct kv_end *end, u32 first, u32 count);
struct ib_wc *kv_expect(struct kv_end *end, u64 id, enum ib_wc_status status);
void kv_expect_run(struct kv_end *end, u32 first, u32 count, enum ib_wc_status status);
void kv_expect_messages(struct kv_end *end, u32 first, u32 count);
void kv_expect_nothing(struct kv_end *end);
void kv_expect_data(struct kv_end *to, u32 offset, struct kv_end *from, u32 source, u32 length);
void kv_expect_count(struct kv_test *t, atomic_t *counter, int count, const char *what);
void kv_expect_event(struct kv_end *end, enum ib_event_type type);
void kv_exchange(struct kv_end *from, u32 first, u32 count);

/* kverbs_mr.c */
#define KV_IOVA		0xabcd00000000ULL
#define KV_WRITABLE	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE)
#define KV_ANY_ACCESS	(KV_WRITABLE | IB_ACCESS_REMOTE_READ)

bool kv_fast_pair(struct kv_test *t, struct kv_options options);
void kv_map(struct kv_end *end, struct ib_mr *mr, u32 page);
void kv_build_register(struct kv_send *send, struct ib_mr *mr, u64 id, int access, int flags);
void kv_register(struct kv_end *end, struct ib_mr *mr, u64 id, int access, int flags);
void kv_invalidate(struct kv_end *end, u32 key, u64 id, int flags);
void kv_grant(struct kv_end *end, struct ib_mr *mr, u32 page, int access);
void kv_revoke(struct kv_end *end, struct ib_mr *mr);
void kv_reach(struct kv_end *from, enum ib_wr_opcode opcode, u32 key, u64 address,
	      enum ib_wc_status status);
void kv_expect_write(struct kv_end *end, u32 key, u32 page);
void kv_expect_no_access(struct kv_end *end, enum ib_wr_opcode opcode, u32 key, u64 address);

#endif
