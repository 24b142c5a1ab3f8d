/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The libibverbs provider for Mellanox InfiniHost cards.
 *
 * Locks, outermost first: the context's reset_lock and then a QP's mutex, or else one gate
 * (gate.h); then a CQ's event_lock or an SRQ's free_lock. Only reset.c waits for a gate under
 * reset_lock, and nobody takes reset_lock in a gate that is BUSY.
 */

#ifndef MTHCA_H
#define MTHCA_H

#include <ccan/array_size.h>
#include <ccan/list.h>
#include <ccan/minmax.h>
#include <errno.h>
#include <infiniband/driver.h>
#include <pthread.h>
#include <util/mmio.h>
#include <util/udma_barrier.h>

#include "formats.h"
#include "gate.h"
#include "uapi/mthca_restore.h"

/* The C library has __always_inline. */
#define __not_inlined	__attribute__((noinline))

/* No card takes more. The kernel checks this card's limits, but only once the ring exists. */
#define MTHCA_MAX_CQES		131072
#define MTHCA_MAX_WRS		65536
#define MTHCA_MAX_SGES		64
#define MTHCA_MAX_INLINE	1024

#define MTHCA_SHORT_INLINE	64

struct mthca_device {
	struct verbs_device verbs;
	bool memfree;
};

struct mthca_td {
	struct ibv_td ibv;
	atomic_uint users;
};

/* A PD, or a parent domain that wraps one. */
struct mthca_pd {
	struct ibv_pd ibv;
	uint32_t pdn;
	struct mthca_pd *base;		/* itself, unless it is a parent domain */
	atomic_uint users;		/* parent domains, rings and a Tavor's address handles */
	struct mthca_td *td;
	struct ibv_parent_domain_init_attr parent;	/* for its allocators */

	pthread_mutex_t ah_mutex;	/* the two lists */
	struct mthca_ah_page *ah_pages;
	struct mthca_ah *free_ahs;
};

struct mthca_ah {
	struct ibv_ah ibv;
	/* The start of a datagram segment: the vector, or for a Tavor the pointer to it. */
	struct mthca_wqe_datagram segment;
	struct mthca_pd *pd;
	struct mthca_path *vector;
	struct mthca_ah *next_free;
};

/* What a parent domain's allocator is told that the memory is for. */
enum mthca_ring_kind {
	MTHCA_RING_CQ = 1,
	MTHCA_RING_QP,
	MTHCA_RING_SRQ,
	MTHCA_RING_VECTORS,
};

/* Memory that the card reads or writes. */
struct mthca_ring {
	void *buf;
	size_t size;
	struct verbs_mr mr;
	struct mthca_pd *domain;	/* a plain PD may have been unimported since */
	enum mthca_ring_kind kind;
	bool holds_domain;		/* counts among the users of a parent domain */
	bool foreign;			/* from the domain's allocator */
};

/* A doorbell record. A Tavor has none, and @rec is NULL. */
struct mthca_db {
	struct mthca_db_rec *rec;
	uint32_t index;
};

/* An entry of one of the context's lists of queues. */
struct mthca_member {
	struct list_node node;
	pid_t owner;			/* a child of fork() has only a copy of the ring */
};

struct mthca_context {
	struct verbs_context verbs;
	bool memfree;
	size_t page_size;
	void *uar;
	struct mthca_pd cq_pd;
	bool shareable;			/* the driver is ours */
	pid_t importer;			/* 0 in a context that was opened */

	const atomic_uint *epoch_page;
	atomic_uint epoch;		/* that reset.c has caught up with */
	pthread_rwlock_t reset_lock;	/* write-held by reset.c, and read-held by verbs */
	pthread_mutex_t mutex;		/* the pages, and the lists under a read-held reset_lock */
	struct list_head cqs, srqs, qps;
	struct mthca_db_page *db_pages;
	uint32_t num_db_pages;
};

/* What the library knows of one WQE. */
struct mthca_slot {
	uint64_t wr_id;
	struct mthca_slot *next;
	/* The queue's tail once this request is complete. In an SRQ, nonzero while it is posted. */
	atomic_uint end;
	uint32_t address;		/* of the WQE in the ring */
	/* Kept only for a WQE that may be linked later: a Tavor's receive, or from ibv_wr_*(). */
	uint8_t opcode;
	uint8_t units;
	uint8_t send_flags;
};

/* The WQEs of a queue, and its way to the card. */
struct mthca_wqes {
	void *buf;			/* the whole ring */
	struct mthca_slot *slots;
	uint32_t depth;
	uint32_t shift;
	uint32_t offset;
	uint32_t max_sge;
	struct mthca_wqe *last;		/* posted last; the next one is linked from it */
	struct mthca_db db;
	void *doorbell;
	uint32_t number;		/* of the QP or SRQ */
};

/*
 * The send or receive queue of a QP. Posting moves @head in the queue's gate, and polling moves
 * @tail in the CQ's. The counts are never reset. The card counts from @origin.
 */
struct mthca_wq {
	struct mthca_gate gate;
	struct mthca_wqes wqes;
	struct mthca_slot *_Atomic next;
	uint32_t head;
	uint32_t origin;
	atomic_uint tail;

	struct mthca_wq *chain;		/* in the CQ's table, or among its new queues */
	struct mthca_srq *srq;		/* where its receives really are */
	struct mthca_qp *qp;
	struct mthca_cq *cq;
	bool is_send;

	/* For a queue that the card does not have. Under the CQ's event_lock. */
	bool flushing;
	struct list_node flush_node;
	uint32_t flush_head;
	struct mthca_slot *flush_slot;	/* where the search for the oldest request starts */
};

/* The sends that ibv_wr_*() has built since ibv_wr_start(). */
struct mthca_wr_batch {
	struct mthca_slot *first;	/* NULL if @err is set */
	struct mthca_slot *next;
	struct mthca_slot *current;
	void *data;			/* where its data goes, or NULL if it takes none */
	uint32_t head;
	int err;
};

struct mthca_qp {
	struct verbs_qp verbs;
	struct mthca_wq sq;
	struct mthca_wq rq;
	struct mthca_wr_batch batch;
	uint32_t max_inline;
	uint32_t short_inline;		/* no more than that, or than MTHCA_SHORT_INLINE */
	uint32_t rdma_opcodes;		/* RDMA and atomic opcodes below this one are valid */
	uint32_t send_units;		/* of a send before its data */
	bool datagram;
	bool signal_all;
	enum ibv_qp_state _Atomic state;
	pthread_mutex_t mutex;		/* keeps @state in step with the kernel's */
	struct mthca_ring ring;
	struct mthca_member member;
	bool restored;
};

/* The slots form a list: the posted ones, oldest first, and then at least one free one. */
struct mthca_srq {
	struct ibv_srq ibv;
	struct mthca_gate gate;
	struct mthca_wqes wqes;
	struct mthca_slot *first_free;
	struct mthca_slot *_Atomic last_free;
	uint32_t posted;
	atomic_uint free_lock;		/* among the CQs that return slots */
	struct mthca_ring ring;
	struct mthca_member member;
	bool restored;
};

/* A CQE that has been matched to its request, or one that software has made up. */
struct mthca_completion {
	uint64_t wr_id;
	struct mthca_cqe cqe;
};

struct mthca_cq_ring {
	struct mthca_cqe *cqes;
	uint32_t mask;
	struct mthca_ring memory;
};

enum mthca_arming {
	MTHCA_DISARMED,
	MTHCA_ARMED_SOLICITED,
	MTHCA_ARMED,
};

struct mthca_arm_words {
	__be32 doorbell[2];
	__be32 tag;			/* of the doorbell record */
};

struct mthca_cq {
	struct verbs_cq verbs;
	struct mthca_gate gate;
	struct mthca_cq_ring ring;
	uint32_t consumer;
	uint32_t reported;		/* a Tavor's idea of @consumer */
	struct mthca_wq **table;	/* of its queues, by mthca_bucket() */
	uint32_t table_mask;
	uint32_t queues;		/* in @table */
	struct mthca_cqe current;	/* for ibv_wc_read_*() */
	struct mthca_db consumer_db;
	struct mthca_db arm_db;
	void *doorbell;
	uint32_t cqn;
	uint32_t installed;		/* the epoch in which the card has it */

	/* Completions from before a reset, oldest first. */
	struct mthca_completion *backlog;
	uint32_t backlog_next;
	uint32_t backlog_end;
	bool drained;
	struct mthca_cq_ring abandoned;	/* by a resize during which the card died */

	atomic_uint arming;		/* what the program has asked for since its last event */
	atomic_bool woken;		/* by the library, since that event */
	atomic_uint event_lock;		/* arming a mem-free card, and the fields below */
	struct mthca_arm_words arm[2];	/* for any completion, and for a solicited one */
	uint32_t sequence;
	uint32_t fetched_events;
	int32_t foreign_events;		/* still to be fetched, and unknown to the card */
	bool has_channel;
	bool has_backlog;
	struct list_head flushing;
	struct mthca_wq *new_queues;	/* that polling has yet to put in @table */

	struct mthca_member member;
	struct mthca_wq *first_table[2];
};

static inline struct mthca_context *to_mthca_context(struct ibv_context *context)
{
	return container_of(context, struct mthca_context, verbs.context);
}

#define to_mthca_pd(pointer)	container_of(pointer, struct mthca_pd, ibv)
#define to_mthca_ah(pointer)	container_of(pointer, struct mthca_ah, ibv)
#define to_mthca_srq(pointer)	container_of(pointer, struct mthca_srq, ibv)
#define to_mthca_cq(pointer)	container_of(pointer, struct mthca_cq, verbs.cq)
#define to_mthca_qp(pointer)	container_of(pointer, struct mthca_qp, verbs.qp)
#define mthca_cq_context(mcq)	to_mthca_context((mcq)->verbs.cq.context)
#define mthca_qp_context(mqp)	to_mthca_context((mqp)->verbs.qp.context)

static inline bool mthca_is_current(const struct mthca_context *context)
{
	return load_acquire(context->epoch_page) == load_acquire(&context->epoch);
}

/* Whether the card is online in the epoch that the context has caught up with. */
static inline bool mthca_is_online(const struct mthca_context *context)
{
	return load_relaxed(&context->epoch) & MTHCA_EPOCH_ONLINE;
}

/* Repeats a call, which returns an errno, while the card dies just before the kernel runs it. */
#define mthca_restarting(call) ({		\
	int result;				\
						\
	do {					\
		result = (call);		\
	} while (result == ERESTART);		\
	result;					\
})

/* Whether the card has a queue with this stamp. The caller is in a gate, or holds reset_lock. */
static inline bool mthca_is_installed(const struct mthca_context *context, uint32_t stamp)
{
	return stamp == load_relaxed(&context->epoch);
}

static inline uint32_t mthca_log2_up(uint32_t value)
{
	return value > 1 ? 32 - __builtin_clz(value - 1) : 0;
}

/* For a word that the card, or another thread, may be reading. */
static inline void mthca_put_word(__be32 *word, uint32_t value)
{
	__atomic_store_n(word, htobe32(value), __ATOMIC_RELAXED);
}

static inline uint32_t mthca_get_word(const __be32 *word)
{
	return be32toh(__atomic_load_n(word, __ATOMIC_RELAXED));
}

static inline void mthca_ring_doorbell(void *doorbell, uint32_t first, uint32_t second)
{
	/* The doorbell makes the card read the WQEs and the record, or refill the freed CQEs. */
	udma_to_device_barrier();
	mmio_write64_be(doorbell, htobe64((uint64_t)first << 32 | second));
	/* The card must get this doorbell before that of the next thread to pass the gate. */
	mmio_ordered_writes_hack();
}

/* ah.c */
struct ibv_ah *mthca_create_ah(struct ibv_pd *ibpd, struct ibv_ah_attr *attr);
int mthca_destroy_ah(struct ibv_ah *ibah);
void mthca_free_ah_pages(struct mthca_pd *pd);

/* arm.c */
int mthca_arm_cq_tavor(struct ibv_cq *ibcq, int solicited_only);
int mthca_arm_cq_memfree(struct ibv_cq *ibcq, int solicited_only);
void mthca_arm_init(struct mthca_cq *cq, bool memfree);
void mthca_restart_sequence(struct mthca_cq *cq, uint32_t events);
void mthca_cq_event(struct ibv_cq *ibcq);
void mthca_wake_if_armed(struct mthca_cq *cq);
void mthca_arm_again(struct mthca_cq *cq);

/* context.c */
int mthca_fail(int err);
void *mthca_fail_null(int err);

/* cq.c */
struct ibv_cq *mthca_create_cq(struct ibv_context *ibcontext, int cqe,
			       struct ibv_comp_channel *channel, int vector);
struct ibv_cq_ex *mthca_create_cq_ex(struct ibv_context *ibcontext,
				     struct ibv_cq_init_attr_ex *attr);
int mthca_resize_cq(struct ibv_cq *ibcq, int cqe);
int mthca_destroy_cq(struct ibv_cq *ibcq);
void mthca_cq_clear(struct mthca_cq *cq);

/* cq_queues.c */
void mthca_cq_attach(struct mthca_wq *wq);
struct mthca_wq *mthca_cq_find_queue(struct mthca_cq *cq, const struct mthca_cqe *cqe);
uint32_t mthca_cq_outstanding(struct mthca_cq *cq);
void mthca_cq_purge(struct mthca_wq *wq, bool detach);

/* doorbell.c */
int mthca_db_init(struct mthca_context *context, uint32_t uarc_size);
void mthca_db_cleanup(struct mthca_context *context);
int mthca_db_alloc(struct mthca_context *context, struct mthca_db *db,
		   enum mthca_db_rec_type type);
void mthca_db_start(const struct mthca_db *db, enum mthca_db_rec_type type, uint32_t number);
void mthca_db_rewind(const struct mthca_db *db);
void mthca_db_free(struct mthca_context *context, struct mthca_db *db);
uint64_t mthca_db_page_address(const struct mthca_db *db);

/* flush.c */
bool mthca_qp_survives(const struct mthca_qp *qp);
void mthca_request_flush(struct mthca_wq *wq);
void mthca_note_lost_requests(struct mthca_wq *wq);
void mthca_cancel_flush(struct mthca_wq *wq);
bool mthca_take_backlog(struct mthca_cq *cq, struct mthca_completion *completion);
bool mthca_take_flushed(struct mthca_cq *cq, struct mthca_completion *completion);
bool mthca_has_soft_completions(const struct mthca_cq *cq);
bool mthca_cq_drain(struct mthca_cq *cq);
void mthca_sq_drain(struct mthca_wq *sq);

/* gate.c */
void mthca_gate_init(struct mthca_gate *gate, const struct mthca_context *context, bool shared);
void mthca_enter(struct mthca_context *context, struct mthca_gate *gate);
void mthca_resume(struct mthca_context *context, struct mthca_gate *gate);

/* memory.c */
int mthca_pd_init(struct ibv_context *ibcontext, struct mthca_pd *pd);
struct ibv_pd *mthca_alloc_pd(struct ibv_context *ibcontext);
struct ibv_pd *mthca_alloc_parent_domain(struct ibv_context *ibcontext,
					 struct ibv_parent_domain_init_attr *attr);
int mthca_dealloc_pd(struct ibv_pd *ibpd);
struct ibv_pd *mthca_import_pd(struct ibv_context *ibcontext, uint32_t handle);
void mthca_unimport_pd(struct ibv_pd *ibpd);
struct ibv_td *mthca_alloc_td(struct ibv_context *ibcontext, struct ibv_td_init_attr *attr);
int mthca_dealloc_td(struct ibv_td *ibtd);
struct ibv_mr *mthca_reg_mr(struct ibv_pd *ibpd, void *addr, size_t length, uint64_t iova,
			    int access);
int mthca_rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *ibpd, void *addr, size_t length,
		   int access);
int mthca_dereg_mr(struct verbs_mr *mr);
struct ibv_mr *mthca_import_mr(struct ibv_pd *ibpd, uint32_t handle);
void mthca_unimport_mr(struct ibv_mr *ibmr);
int mthca_ring_create(struct mthca_ring *ring, enum mthca_ring_kind kind, size_t size,
		      struct mthca_pd *domain);
void mthca_ring_destroy(struct mthca_ring *ring);

/* poll.c */
int mthca_poll_cq_tavor(struct ibv_cq *ibcq, int entries, struct ibv_wc *wc);
int mthca_poll_cq_memfree(struct ibv_cq *ibcq, int entries, struct ibv_wc *wc);
int mthca_take_any(struct mthca_cq *cq, struct mthca_completion *completion);
int mthca_take_from_ring(struct mthca_cq *cq, struct mthca_completion *completion);
void mthca_drop_bad_cqe(struct mthca_cq *cq);
void mthca_report_if_installed(struct mthca_cq *cq);
enum ibv_wc_status mthca_cqe_status(const struct mthca_cqe *cqe);

/* poll_ex.c */
void mthca_set_poll_ops(struct mthca_cq *cq, bool memfree);

/* qp.c */
struct ibv_qp *mthca_create_qp(struct ibv_pd *ibpd, struct ibv_qp_init_attr *attr);
struct ibv_qp *mthca_create_qp_ex(struct ibv_context *ibcontext, struct ibv_qp_init_attr_ex *attr);
int mthca_query_qp(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask,
		   struct ibv_qp_init_attr *init);
int mthca_modify_qp(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask);
int mthca_destroy_qp(struct ibv_qp *ibqp);
void mthca_qp_stamp(struct mthca_qp *qp, enum ibv_qp_state state, uint32_t stamp);

/* recv.c */
int mthca_post_recv_tavor(struct ibv_qp *ibqp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
int mthca_post_recv_memfree(struct ibv_qp *ibqp, struct ibv_recv_wr *wr,
			    struct ibv_recv_wr **bad_wr);
int mthca_post_srq_tavor(struct ibv_srq *ibsrq, struct ibv_recv_wr *wr,
			 struct ibv_recv_wr **bad_wr);
int mthca_post_srq_memfree(struct ibv_srq *ibsrq, struct ibv_recv_wr *wr,
			   struct ibv_recv_wr **bad_wr);
void mthca_rq_post_again(struct mthca_wq *rq, bool memfree);
void mthca_srq_post_again(struct mthca_srq *srq, bool memfree);

/* reset.c */
uint32_t mthca_catch_up(struct mthca_context *context);
int mthca_await_card(struct mthca_context *context);
void mthca_verb_begin(struct mthca_context *context);
int mthca_card_verb_begin(struct mthca_context *context);
void mthca_verb_end(struct mthca_context *context);
void mthca_join(struct mthca_context *context, struct list_head *list, struct mthca_member *member);
int mthca_part(struct mthca_context *context, struct mthca_member *member,
	       int (*destroy)(void *queue), void *queue);

/* send.c */
int mthca_post_send_tavor(struct ibv_qp *ibqp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
int mthca_post_send_memfree(struct ibv_qp *ibqp, struct ibv_send_wr *wr,
			    struct ibv_send_wr **bad_wr);

/* send_ex.c */
uint64_t mthca_send_ops(enum ibv_qp_type type);
void mthca_set_send_ops(struct mthca_qp *qp, bool memfree);

/* srq.c */
struct ibv_srq *mthca_create_srq(struct ibv_pd *ibpd, struct ibv_srq_init_attr *attr);
int mthca_modify_srq(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr, int mask);
int mthca_query_srq(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr);
int mthca_destroy_srq(struct ibv_srq *ibsrq);

/* wqes.c */
void mthca_wqes_lay_out(struct mthca_wqes *wqes, uint32_t requests, uint32_t units, bool memfree);
int mthca_wqes_init(struct mthca_wqes *wqes, void *buf);
void mthca_wqes_chain(struct mthca_wqes *wqes, uint32_t link_flags, uint32_t next_size);
void mthca_wqes_end_lists(struct mthca_wqes *wqes);
void mthca_wqes_swap(struct mthca_wqes *wqes, struct mthca_slot *a, struct mthca_slot *b);
void mthca_wqes_rotate(struct mthca_wqes *wqes, const struct mthca_slot *first);
void mthca_wq_rewind(struct mthca_wq *wq);
void mthca_srq_chain(struct mthca_srq *srq);

static inline struct mthca_wqe *mthca_wqe_of(const struct mthca_wqes *wqes,
					     const struct mthca_slot *slot)
{
	return wqes->buf + slot->address;
}

#endif
