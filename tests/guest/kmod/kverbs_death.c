// SPDX-License-Identifier: GPL-2.0-or-later
/* Cases in which every request must complete exactly once: draining, and the card's death. */

#include <rdma/ib_mad.h>

#include "kverbs.h"

struct kv_request {
	struct ib_cqe cqe;
	atomic_t completions;
	enum ib_wc_status status;
	bool must_flush;
};

struct kv_ledger {
	struct kv_request request[80];
	unsigned int requests;
	struct ib_mad_agent *agent[2];	/* on QP0 and QP1 */
	struct ib_event_handler handler;
	atomic_t deaths;
};

static void kv_settle(struct kv_request *request, enum ib_wc_status status)
{
	request->status = status;
	atomic_inc_return_release(&request->completions);
}

static void kv_done(struct ib_cq *cq, struct ib_wc *wc)
{
	kv_settle(container_of(wc->wr_cqe, struct kv_request, cqe), wc->status);
}

static struct kv_request *kv_enter(struct kv_test *t, bool must_flush)
{
	struct kv_ledger *ledger = t->scratch;
	struct kv_request *request = &ledger->request[ledger->requests];

	if (kv_true(t, ledger->requests + 1 < ARRAY_SIZE(ledger->request)))
		ledger->requests++;
	request->cqe.done = kv_done;
	request->must_flush = must_flush;
	return request;
}

/* Work that stays outstanding, as the peer neither sends nor receives. */
static void kv_load(struct kv_end *end)
{
	struct kv_test *t = end->test;
	struct kv_send send;

	for (int i = 0; i < 3; i++) {
		if (!end->srq)
			kv_recv(end, (uintptr_t)&kv_enter(t, true)->cqe, 0, 64);
		if (end->options.type != IB_QPT_RC)
			continue;
		kv_build(end, &send, IB_WR_SEND, (uintptr_t)&kv_enter(t, true)->cqe, 0, 64);
		send.wr.send_flags = i % 2 ? IB_SEND_SIGNALED : 0;
		kv_post(end, &send);
	}
}

static void kv_audit(struct kv_test *t)
{
	struct kv_ledger *ledger = t->scratch;
	char what[32];

	for (int i = 0; i < ledger->requests; i++) {
		struct kv_request *request = &ledger->request[i];

		snprintf(what, sizeof(what), "completion of request %d", i);
		kv_expect_count(t, &request->completions, 1, what);
		/* Pairs with kv_settle(). */
		smp_rmb();
		kv_check(t, !request->must_flush || request->status == IB_WC_WR_FLUSH_ERR, "%s: %s",
			 what, ib_wc_status_msg(request->status));
	}
}

static bool kv_open_loaded(struct kv_test *t, enum ib_qp_type type, bool srq)
{
	struct kv_options a = { .type = type, .srq = srq, .callbacks = true };
	struct kv_options b = { .type = type };
	struct kv_ledger *ledger = t->scratch ?: kzalloc(sizeof(*ledger), GFP_KERNEL);

	t->scratch = ledger;
	if (!kv_true(t, t->scratch) || !kv_pair(t, a, b))
		return false;

	kv_load(t->a);
	return !kv_failed(t);
}

static void kv_drain(struct kv_test *t, enum ib_qp_type type, bool srq)
{
	struct kv_ledger *ledger;

	if (!kv_open_loaded(t, type, srq))
		return;
	ib_drain_qp(t->a->qp);

	ledger = t->scratch;
	for (int i = 0; i < ledger->requests; i++)
		kv_equal(t, atomic_read(&ledger->request[i].completions), 1);
	kv_audit(t);
	if (srq)
		kv_expect_event(t->a, IB_EVENT_QP_LAST_WQE_REACHED);
}

static void drain_rc(struct kv_test *t)
{
	kv_drain(t, IB_QPT_RC, false);
}

static void drain_srq(struct kv_test *t)
{
	kv_drain(t, IB_QPT_RC, true);
}

static void drain_ud(struct kv_test *t)
{
	kv_drain(t, IB_QPT_UD, false);
}

static void kv_mad_sent(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	kv_settle(wc->send_buf->context[0], wc->status);
	ib_free_send_mad(wc->send_buf);
}

/* A response to nothing, which the peer drops. */
static void kv_send_mad(struct kv_test *t, u32 qpn, bool must_flush)
{
	struct kv_ledger *ledger = t->scratch;
	struct ib_mad_send_buf *buf;
	struct ib_mad_hdr *header;

	if (kv_failed(t))
		return;
	buf = ib_create_send_mad(ledger->agent[qpn], qpn, 0, 0, IB_MGMT_MAD_HDR, IB_MGMT_MAD_DATA,
				 GFP_KERNEL, IB_MGMT_BASE_VERSION);
	if (!kv_ok(t, PTR_ERR_OR_ZERO(buf)))
		return;

	header = buf->mad;
	header->base_version = IB_MGMT_BASE_VERSION;
	header->mgmt_class = qpn ? IB_MGMT_CLASS_DEVICE_MGMT : IB_MGMT_CLASS_SUBN_LID_ROUTED;
	header->class_version = 1;
	header->method = IB_MGMT_METHOD_GET_RESP;
	buf->ah = t->a->ah;
	buf->context[0] = kv_enter(t, must_flush);
	if (!kv_ok(t, ib_post_send_mad(buf, NULL)))
		ib_free_send_mad(buf);
}

static void kv_on_device_event(struct ib_event_handler *handler, struct ib_event *event)
{
	if (event->event == IB_EVENT_DEVICE_FATAL)
		atomic_inc(&container_of(handler, struct kv_ledger, handler)->deaths);
}

/* Whatever has become of the card, new requests complete too, and the QPs drain. */
static void kv_wind_up(struct kv_test *t)
{
	struct kv_ledger *ledger = t->scratch;

	for (int i = 0; i < t->ends && !kv_failed(t); i += 2) {
		kv_load(&t->end[i]);
		ib_drain_qp(t->end[i].qp);
	}
	for (int qpn = 0; qpn < 2; qpn++)
		if (!IS_ERR(ledger->agent[qpn]))
			ib_unregister_mad_agent(ledger->agent[qpn]);
	ib_unregister_event_handler(&ledger->handler);

	kv_audit(t);
	kv_expect_event(t->a, IB_EVENT_QP_LAST_WQE_REACHED);
}

static void kv_after_death(struct kv_test *t)
{
	struct kv_ledger *ledger = t->scratch;

	/* What was outstanding completes unasked. */
	kv_expect_count(t, &ledger->deaths, 1, ib_event_msg(IB_EVENT_DEVICE_FATAL));
	kv_audit(t);
	kv_expect_event(t->a, IB_EVENT_QP_LAST_WQE_REACHED);

	for (int i = 0; i < t->ends; i += 2)
		kv_load(&t->end[i]);
	for (u32 i = 0; i < 4; i++)
		kv_send_mad(t, i % 2, true);
	kv_audit(t);

	kv_wind_up(t);
	kv_equal(t, atomic_read(&ledger->deaths), 1);
}

/* Tells whether a device was removed. */
static bool kv_await_death(struct kv_test *t, bool mads_stick, void (*finish)(struct kv_test *t))
{
	struct kv_ledger *ledger;

	if (!kv_open_loaded(t, IB_QPT_RC, false) || !kv_open_loaded(t, IB_QPT_UD, false) ||
	    !kv_open_loaded(t, IB_QPT_RC, true))
		return false;
	ledger = t->scratch;

	/* These belong to no QP, so nothing may flush them: a completion would be counted. */
	for (int i = 0; i < 3; i++)
		kv_recv(t->a, (uintptr_t)&ledger->request[0].cqe, 0, 64);

	INIT_IB_EVENT_HANDLER(&ledger->handler, t->device[0], kv_on_device_event);
	ib_register_event_handler(&ledger->handler);
	for (int qpn = 0; qpn < 2; qpn++) {
		ledger->agent[qpn] = ib_register_mad_agent(t->device[0], KV_PORT,
							   qpn ? IB_QPT_GSI : IB_QPT_SMI, NULL, 0,
							   kv_mad_sent, NULL, NULL, 0);
		kv_ok(t, PTR_ERR_OR_ZERO(ledger->agent[qpn]));
	}
	for (u32 i = 0; i < 4; i++)
		kv_send_mad(t, i % 2, mads_stick);

	return kv_finish_on_removal(t, finish);
}

/* Waits for someone to kill mthca0, and for the driver to unregister it. */
static void death(struct kv_test *t)
{
	kv_true(t, kv_await_death(t, false, kv_after_death));
}

/* The same on a card that ignores doorbells, where the sends of QP0 and QP1 stay outstanding. */
static void death_with_mads_stuck(struct kv_test *t)
{
	kv_true(t, kv_await_death(t, true, kv_after_death));
}

/* For a recovery that may end either way. If the device stays, a signal ends the case. */
static void death_with_any_outcome(struct kv_test *t)
{
	kv_await_death(t, false, kv_wind_up);
}

/* Waits for someone to fail the newest CQ of mthca0. */
static void death_of_a_cq(struct kv_test *t)
{
	if (!kv_open_loaded(t, IB_QPT_RC, false))
		return;

	pr_info("kverbs: waiting for a fault\n");
	kv_expect_event(t->a, IB_EVENT_QP_FATAL);
	kv_audit(t);
	kv_load(t->a);
	if (!kv_failed(t))
		ib_drain_qp(t->a->qp);
	kv_audit(t);
}

const struct kv_case kv_death_cases[] = {
	KV_CASE(drain_rc),
	KV_CASE(drain_srq),
	KV_CASE(drain_ud),
	KV_CASE(death),
	KV_CASE(death_with_mads_stuck),
	KV_CASE(death_with_any_outcome),
	KV_CASE(death_of_a_cq),
	{}
};
