// SPDX-License-Identifier: GPL-2.0-or-later
/* Opens, connects and closes the ends of a case. */

#include <linux/hash.h>
#include <rdma/ib_cache.h>

#include "kverbs.h"

#define KV_ACCESS (IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)
/* Close enough to the end that the sequence numbers wrap. */
#define KV_FIRST_PSN 0xfffffa

/* Keeps an object, or NULL in place of an error, and tells whether all is still well. */
#define kv_keep(t, place, call) ({				\
	typeof(call) made = (call);				\
								\
	(place) = IS_ERR(made) ? NULL : made;			\
	kv_check(t, !IS_ERR(made), #place ": %pe", made);	\
})

const struct kv_options kv_plain;

u8 kv_pattern(const struct kv_end *end, u32 offset)
{
	return hash_32(offset * (offset + 1) + (end - end->test->end), 8);
}

static void kv_on_event(struct ib_event *event, void *context)
{
	struct kv_end *end = context;

	if (event->event < ARRAY_SIZE(end->events))
		atomic_inc(&end->events[event->event]);
}

static void kv_on_completion(struct ib_cq *cq, void *context)
{
	struct kv_end *end = context;

	atomic_inc(&end->notifications);
}

static bool kv_open_shared(struct kv_test *t, struct kv_end *end)
{
	const struct kv_options *options = &end->options;
	struct ib_cq_init_attr cq = { .cqe = options->cq_depth ?: 4 * options->depth };
	struct ib_srq_init_attr srq = {
		.event_handler = kv_on_event,
		.srq_context = end,
		.attr = { .max_wr = options->depth, .max_sge = options->sges },
	};

	/* ib_core offers no key that allows atomics. */
	if (!kv_keep(t, end->pd, __ib_alloc_pd(end->device, 0, options->owner ?: KBUILD_MODNAME)) ||
	    !kv_keep(t, end->mr,
		     end->device->ops.get_dma_mr(end->pd, IB_ACCESS_LOCAL_WRITE | KV_ACCESS)))
		return false;
	end->mr->device = end->device;
	end->mr->pd = end->pd;

	if (options->srq && !kv_keep(t, end->srq, ib_create_srq(end->pd, &srq)))
		return false;
	if (options->callbacks)
		return kv_keep(t, end->cq,
			       ib_alloc_cq(end->device, end, cq.cqe, 0, IB_POLL_SOFTIRQ));
	return kv_keep(t, end->cq,
		       ib_create_cq(end->device, kv_on_completion, kv_on_event, end, &cq));
}

static bool kv_open_qp(struct kv_test *t, struct kv_end *end)
{
	const struct kv_options *options = &end->options;
	struct ib_qp_init_attr init = {
		.event_handler = kv_on_event,
		.qp_context = end,
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.srq = end->srq,
		.cap.max_send_wr = options->depth,
		.cap.max_recv_wr = end->srq ? 0 : options->depth,
		.cap.max_send_sge = options->sges,
		.cap.max_recv_sge = end->srq ? 0 : options->sges,
		.cap.max_inline_data = options->max_inline,
		.cap.max_rdma_ctxs = options->server,
		.port_num = options->server ? KV_PORT : 0,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = options->type,
	};

	kv_keep(t, end->qp, ib_create_qp(end->pd, &init));
	end->cap = init.cap;
	return !kv_failed(t);
}

struct kv_end *kv_open(struct kv_test *t, struct ib_device *device, struct kv_options options)
{
	struct ib_port_attr port;
	struct kv_end *end;

	if (!kv_true(t, t->ends < ARRAY_SIZE(t->end)))
		return NULL;

	options.type = options.type ?: IB_QPT_RC;
	options.depth = options.depth ?: 16;
	options.sges = options.sges ?: 1;
	end = &t->end[t->ends++];
	end->test = t;
	end->device = device;
	end->options = options;

	if (!kv_ok(t, ib_query_port(device, KV_PORT, &port)) ||
	    !kv_equal(t, port.state, IB_PORT_ACTIVE) ||
	    !kv_ok(t, rdma_query_gid(device, KV_PORT, 0, &end->gid)))
		return NULL;
	end->lid = port.lid;

	end->buffer = dma_alloc_coherent(device->dma_device, KV_BUFFER, &end->dma, GFP_KERNEL);
	if (!kv_true(t, end->buffer))
		return NULL;
	for (u32 i = 0; i < KV_BUFFER; i++)
		end->buffer[i] = kv_pattern(end, i);

	if (options.share) {
		end->pd = options.share->pd;
		end->mr = options.share->mr;
		end->cq = options.share->cq;
		end->srq = options.share->srq;
	} else if (!kv_open_shared(t, end)) {
		return NULL;
	}
	return kv_open_qp(t, end) ? end : NULL;
}

/* The way to the peer. */
struct rdma_ah_attr kv_address(const struct kv_end *end)
{
	struct rdma_ah_attr attr = { .type = RDMA_AH_ATTR_TYPE_IB };

	rdma_ah_set_port_num(&attr, KV_PORT);
	rdma_ah_set_dlid(&attr, end->peer->lid);
	rdma_ah_set_sl(&attr, 3);
	rdma_ah_set_static_rate(&attr, end->options.rate);
	if (end->options.grh)
		rdma_ah_set_grh(&attr, &end->peer->gid, 0x54321, 0, 9, 0x28);
	return attr;
}

/* Through the states from @first to @last, which are among INIT, RTR and RTS. */
void kv_advance(struct kv_end *end, enum ib_qp_state first, enum ib_qp_state last)
{
	static const int masks[][3] = {
		[IB_QPT_RC] = {
			IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS,
			IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
			IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER,
			IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
			IB_QP_MAX_QP_RD_ATOMIC,
		},
		[IB_QPT_UC] = {
			IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS,
			IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN,
			IB_QP_SQ_PSN,
		},
		[IB_QPT_UD] = { IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY, 0, IB_QP_SQ_PSN },
	};
	bool impatient = end->options.impatient;
	struct ib_qp_attr attr = {
		.port_num = KV_PORT,
		.qkey = KV_QKEY,
		.qp_access_flags = KV_ACCESS,
		.ah_attr = kv_address(end),
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = end->peer->qp->qp_num,
		.rq_psn = KV_FIRST_PSN,
		.sq_psn = KV_FIRST_PSN,
		.max_dest_rd_atomic = 4,
		.max_rd_atomic = 2,
		.min_rnr_timer = 26,
		.timeout = impatient ? 14 : 19,
		.retry_cnt = impatient ? 2 : 6,
		.rnr_retry = impatient ? 1 : 7,
	};

	for (attr.qp_state = first; attr.qp_state <= last && !kv_failed(end->test); attr.qp_state++)
		kv_ok(end->test,
		      ib_modify_qp(end->qp, &attr, IB_QP_STATE |
				   masks[end->options.type][attr.qp_state - IB_QPS_INIT]));
	if (!end->ah)
		kv_keep(end->test, end->ah,
			rdma_create_ah(end->pd, &attr.ah_attr, RDMA_CREATE_AH_SLEEPABLE));
}

void kv_connect(struct kv_end *end)
{
	kv_advance(end, IB_QPS_INIT, IB_QPS_RTS);
}

/* Makes t->a on mthca0 and t->b on mthca1, and connects them. */
bool kv_pair(struct kv_test *t, struct kv_options a, struct kv_options b)
{
	t->a = kv_open(t, t->device[0], a);
	t->b = kv_open(t, t->device[1], b);
	if (kv_failed(t))
		return false;

	t->a->peer = t->b;
	t->b->peer = t->a;
	kv_connect(t->a);
	kv_connect(t->b);
	return !kv_failed(t);
}

bool kv_twins(struct kv_test *t, struct kv_options options)
{
	return kv_pair(t, options, options);
}

void kv_move(struct kv_end *end, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };

	kv_ok(end->test, ib_modify_qp(end->qp, &attr, IB_QP_STATE));
}

void kv_reconnect(struct kv_test *t)
{
	kv_move(t->a, IB_QPS_RESET);
	kv_move(t->b, IB_QPS_RESET);
	kv_connect(t->a);
	kv_connect(t->b);
}

void kv_destroy_qp(struct kv_end *end)
{
	if (end->qp)
		kv_ok(end->test, ib_destroy_qp(end->qp));
	end->qp = NULL;
}

static void kv_close_shared(struct kv_test *t, struct kv_end *end)
{
	if (end->srq)
		kv_ok(t, ib_destroy_srq_user(end->srq, NULL));
	if (end->cq && end->options.callbacks)
		ib_free_cq(end->cq);
	else if (end->cq)
		kv_ok(t, ib_destroy_cq_user(end->cq, NULL));
	if (end->mr)
		kv_ok(t, end->device->ops.dereg_mr(end->mr, NULL));
	if (end->pd)
		kv_ok(t, ib_dealloc_pd_user(end->pd, NULL));
	end->srq = NULL;
	end->cq = NULL;
	end->mr = NULL;
	end->pd = NULL;
}

/* Replaces all of an end's objects. The new QP is in RESET. */
bool kv_reopen(struct kv_end *end)
{
	struct kv_test *t = end->test;

	kv_destroy_qp(end);
	rdma_destroy_ah(end->ah, RDMA_DESTROY_AH_SLEEPABLE);
	end->ah = NULL;
	kv_close_shared(t, end);
	memset(end->events, 0, sizeof(end->events));
	return kv_open_shared(t, end) && kv_open_qp(t, end);
}

void kv_close(struct kv_test *t)
{
	for (int i = 0; i < t->ends; i++)
		kv_destroy_qp(&t->end[i]);

	while (t->ends) {
		struct kv_end *end = &t->end[--t->ends];

		for (int i = 0; i < KV_FAST_MRS; i++)
			if (end->fast_mr[i])
				kv_ok(t, ib_dereg_mr(end->fast_mr[i]));
		if (end->ah)
			kv_ok(t, rdma_destroy_ah_user(end->ah, RDMA_DESTROY_AH_SLEEPABLE, NULL));
		if (!end->options.share)
			kv_close_shared(t, end);
		if (end->buffer)
			dma_free_coherent(end->device->dma_device, KV_BUFFER, end->buffer,
					  end->dma);
	}
}
