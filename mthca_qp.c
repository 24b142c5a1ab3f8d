// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Creating and destroying QPs, and their events. State transitions are in verbs/qp_modify.c. */

#include <linux/module.h>

#include "base/base.h"
#include "datapath/datapath.h"
#include "events/events.h"
#include "fastreg/fastreg.h"
#include "firmware/cmd.h"
#include "firmware/firmware.h"
#include "memory/memory.h"
#include "port/port.h"
#include "verbs/verbs.h"

/* CONF_SPECIAL_QP's modifiers, and the order of the pairs of special QPs. */
enum mthca_special_kind {
	MTHCA_SPECIAL_SMI,
	MTHCA_SPECIAL_GSI,
	MTHCA_SPECIAL_KINDS
};

static u32 mthca_special_qpn(const struct mthca_dev *dev, enum mthca_special_kind kind, u32 port)
{
	return mthca_first_special_qpn(&dev->limits) + kind * MTHCA_MAX_PORTS + port - 1;
}

static void mthca_unconf_special_qps(struct mthca_dev *dev, int kinds)
{
	for (int kind = 0; kind < kinds; kind++)
		mthca_fw_teardown(dev, &(struct mthca_cmd){
			.opcode = MTHCA_OP_CONF_SPECIAL_QP,
			.op_mod = kind,
		});
}

int mthca_qps_start(struct mthca_dev *dev)
{
	for (int kind = 0; kind < MTHCA_SPECIAL_KINDS; kind++) {
		struct mthca_cmd cmd = {
			.opcode = MTHCA_OP_CONF_SPECIAL_QP,
			.op_mod = kind,
			.in_mod = mthca_special_qpn(dev, kind, 1),
		};
		int err = mthca_fw_boot_cmd(dev, &cmd);

		if (err) {
			mthca_unconf_special_qps(dev, kind);
			return err;
		}
	}
	return 0;
}

void mthca_qps_stop(struct mthca_dev *dev)
{
	mthca_unconf_special_qps(dev, MTHCA_SPECIAL_KINDS);
}

static int mthca_qp_service(const struct ib_qp *ibqp, const struct ib_qp_init_attr *init, bool user)
{
	struct mthca_dev *dev = to_mthca(ibqp->device);

	switch (init->qp_type) {
	case IB_QPT_RC:
		return MTHCA_SERVICE_RC;
	case IB_QPT_UC:
		return MTHCA_SERVICE_UC;
	case IB_QPT_UD:
		return MTHCA_SERVICE_UD;
	case IB_QPT_SMI:
	case IB_QPT_GSI:
		if (user || init->srq)
			return mthca_refuse(dev, -EINVAL,
					    "new QP: QP0 and QP1 are the kernel's, and take no SRQ");
		if (!rdma_is_port_valid(ibqp->device, init->port_num))
			return mthca_refuse(dev, -EINVAL, "new QP: port_num is %u, not 1 to %u",
					    init->port_num, dev->limits.ports);
		return MTHCA_SERVICE_MLX;
	default:
		return mthca_refuse(dev, -EOPNOTSUPP, "new QP: qp_type is %d, not RC, UC or UD",
				    init->qp_type);
	}
}

static int mthca_qp_alloc_number(struct mthca_dev *dev, struct mthca_qp *qp,
				 const struct ib_qp_init_attr *init)
{
	int err;

	if (qp->service == MTHCA_SERVICE_MLX) {
		enum mthca_special_kind kind = init->qp_type == IB_QPT_SMI ? MTHCA_SPECIAL_SMI :
									     MTHCA_SPECIAL_GSI;

		qp->port = init->port_num;
		qp->qpn = mthca_special_qpn(dev, kind, qp->port);
		qp->ibqp.qp_num = kind;
		return mthca_table_alloc_index(dev, &dev->qps, qp->qpn);
	}

	err = mthca_table_alloc(dev, &dev->qps, &qp->qpn);
	if (err)
		return err;

	/*
	 * A peer's CM rejects as stale a QP number that a connection of an earlier device had,
	 * so connected QPs skip those generations. UD QPs get the same numbers again, because
	 * IPoIB peers have them in their hardware addresses.
	 */
	if (!mthca_is_datagram(qp))
		qp->qpn += dev->card->qp_generations * dev->qps.size;
	qp->qpn &= MTHCA_24_BITS;
	if (qp->qpn == IB_MULTICAST_QPN && dev->qps.size <= MTHCA_24_BITS)
		qp->qpn = mthca_table_index(&dev->qps, qp->qpn);
	qp->ibqp.qp_num = qp->qpn;
	return 0;
}

static void mthca_qp_free_memory(struct mthca_dev *dev, struct mthca_qp *qp)
{
	if (!qp->quarantined) {
		mthca_db_destroy(dev, &qp->sq.db);
		mthca_db_destroy(dev, &qp->rq.db);
	}
	if (qp->user_ring) {
		mthca_mr_put_ring(dev, qp->user_ring);
		return;
	}

	mthca_cq_detach(to_mthca_cq(qp->ibqp.send_cq), qp);
	if (qp->ibqp.recv_cq != qp->ibqp.send_cq)
		mthca_cq_detach(to_mthca_cq(qp->ibqp.recv_cq), qp);
	mthca_soft_sq_destroy(qp);
	mthca_ring_destroy(dev, &qp->ring);
	if (qp->ring.mpt.quarantined)
		to_mthca_pd(qp->ibqp.pd)->quarantined = true;
	kvfree(qp->sq.wr_id);
}

static int mthca_qp_get_user_memory(struct mthca_dev *dev, struct mthca_qp *qp,
				    struct ib_udata *udata)
{
	struct mthca_ucontext *context = mthca_udata_context(udata);
	struct mthca_create_qp request;
	int err;

	err = ib_copy_validate_udata_in(udata, request, rq_db_index);
	if (err)
		return mthca_refuse_request(dev, err, "new QP", udata, sizeof(request));

	qp->uar = context->uar.index;
	qp->user_ring = mthca_mr_get_ring(dev, context, request.lkey,
					  to_mthca_pd(qp->ibqp.pd)->pdn);
	if (!qp->user_ring)
		return -EINVAL;

	err = mthca_db_pin_user(dev, &qp->sq.db, &context->uar, request.sq_db_index,
				request.sq_db_page);
	if (!err)
		err = mthca_db_pin_user(dev, &qp->rq.db, &context->uar, request.rq_db_index,
					request.rq_db_page);
	if (err)
		mthca_qp_free_memory(dev, qp);
	return err;
}

static int mthca_qp_alloc_memory(struct mthca_dev *dev, struct mthca_qp *qp, u32 size)
{
	u32 sq_depth = qp->sq.layout.depth, rq_depth = qp->rq.layout.depth;
	int err;

	if (qp->service == MTHCA_SERVICE_MLX) {
		qp->headers = ALIGN(size, MTHCA_HEADER_SIZE);
		size = qp->headers + sq_depth * MTHCA_HEADER_SIZE;
	}
	qp->uar = dev->uars.kernel.index;

	qp->sq.wr_id = kvmalloc((sq_depth + rq_depth) * sizeof(u64) + rq_depth * sizeof(u32),
				GFP_KERNEL);
	if (!qp->sq.wr_id)
		return mthca_refuse_no_memory(dev, "new QP");
	qp->rq.wr_id = qp->sq.wr_id + sq_depth;
	qp->rq.max_len = (u32 *)(qp->rq.wr_id + rq_depth);

	err = mthca_ring_create(dev, &qp->ring, size, to_mthca_pd(qp->ibqp.pd)->pdn, 0);
	if (err) {
		kvfree(qp->sq.wr_id);
		return err;
	}
	mthca_qp_init_queues(qp);

	err = mthca_db_create(dev, &qp->sq.db, MTHCA_DB_REC_SEND, qp->qpn);
	if (!err)
		err = mthca_db_create(dev, &qp->rq.db, MTHCA_DB_REC_RECV, qp->qpn);
	if (!err)
		err = mthca_cq_attach(to_mthca_cq(qp->ibqp.send_cq), qp);
	if (!err && qp->ibqp.recv_cq != qp->ibqp.send_cq)
		err = mthca_cq_attach(to_mthca_cq(qp->ibqp.recv_cq), qp);
	if (err)
		mthca_qp_free_memory(dev, qp);
	return err;
}

void mthca_qp_caps(const struct mthca_qp *qp, struct ib_qp_cap *cap)
{
	cap->max_send_wr = qp->sq.layout.depth;
	cap->max_recv_wr = qp->rq.layout.depth;
	cap->max_send_sge = qp->sq.layout.max_sge;
	cap->max_recv_sge = qp->rq.layout.max_sge;
	cap->max_inline_data = qp->max_inline;
}

static bool mthca_cqs_and_srq_installed(const struct mthca_dev *dev, const struct ib_qp *ibqp)
{
	return mthca_is_installed(dev, &to_mthca_cq(ibqp->send_cq)->installed) &&
	       mthca_is_installed(dev, &to_mthca_cq(ibqp->recv_cq)->installed) &&
	       (!ibqp->srq || mthca_is_installed(dev, &to_mthca_srq(ibqp->srq)->installed));
}

/* Tells posting and polling whether the card has a kernel QP's queues. */
void mthca_qp_stamp_queues(struct mthca_qp *qp, struct mthca_stamp stamp)
{
	scoped_guard(spinlock_irq, &qp->sq.lock)
		mthca_set_stamp(&qp->sq.installed, stamp);
	scoped_guard(spinlock_irq, &qp->rq.lock)
		mthca_set_stamp(&qp->rq.installed, stamp);
}

/**
 * mthca_qp_install() - give the card what a QP needs before it leaves RESET
 * @qp: a QP that is in RESET on the card. The QP context is written later, by RST2INIT.
 *
 * Return: 0, -EIO if one of its CQs or its SRQ was lost in a reset, or another negative
 * errno.
 */
int mthca_qp_install(struct mthca_qp *qp)
{
	struct mthca_dev *dev = to_mthca(qp->ibqp.device);
	struct mthca_stamp stamp = mthca_stamp_now(dev);
	int err;

	if (!mthca_cqs_and_srq_installed(dev, &qp->ibqp))
		return mthca_refuse_qp(qp, -EIO, "its CQ or SRQ was lost in a reset");

	err = qp->user_ring ? 0 : mthca_ring_install(dev, &qp->ring);
	if (!err)
		err = mthca_db_install(dev, &qp->sq.db);
	if (!err)
		err = mthca_db_install(dev, &qp->rq.db);
	if (err)
		return err;

	mthca_set_stamp(&qp->installed, stamp);
	if (!qp->user_ring && qp->state == IB_QPS_RESET)
		mthca_qp_stamp_queues(qp, stamp);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_qp_install);

/* The part of creation that runs inside mthca_verb_begin(). Frees the QP's memory on failure. */
static int mthca_qp_add(struct mthca_dev *dev, struct mthca_qp *qp,
			const struct ib_qp_init_attr *init, u32 ring_size)
{
	int err = mthca_qp_alloc_number(dev, qp, init);

	if (err) {
		if (qp->user_ring)
			mthca_qp_free_memory(dev, qp);
		return err;
	}

	err = qp->user_ring ? 0 : mthca_qp_alloc_memory(dev, qp, ring_size);
	if (err)
		goto free_number;

	if (!mthca_defers(dev, qp->user_ring))
		err = mthca_qp_install(qp);
	if (err && !mthca_defers(dev, qp->user_ring))
		goto free_memory;

	mthca_table_set(&dev->qps, qp->qpn, qp);
	return 0;

free_memory:
	mthca_qp_free_memory(dev, qp);
free_number:
	mthca_table_free(dev, &dev->qps, qp->qpn);
	return err;
}

static void mthca_raise_qp_event(struct mthca_qp *qp, enum ib_event_type type)
{
	struct ib_event event = {
		.device = qp->ibqp.device,
		.event = type,
		.element.qp = &qp->ibqp,
	};

	if (type == IB_EVENT_PATH_MIG && READ_ONCE(qp->alt_port))
		WRITE_ONCE(qp->port, READ_ONCE(qp->alt_port));
	if (type == IB_EVENT_QP_FATAL)
		WRITE_ONCE(qp->fatal_reported, true);
	if (type == IB_EVENT_QP_LAST_WQE_REACHED)
		WRITE_ONCE(qp->last_wqe_reported, true);

	if (qp->ibqp.event_handler)
		qp->ibqp.event_handler(&event, qp->ibqp.qp_context);
}

/*
 * The kernel's consumers pass this event to ib_cm_notify(), whose locks are not all safe
 * from interrupts.
 */
static void mthca_raise_established(struct work_struct *work)
{
	struct mthca_qp *qp = container_of(work, struct mthca_qp, established_work);

	if (!mthca_stops_qp(READ_ONCE(qp->state)))
		mthca_raise_qp_event(qp, IB_EVENT_COMM_EST);
}

/*
 * A disk or a mount may depend on a kernel RC QP, even between connections, so such a QP pins
 * the module. IPoIB's RC QPs do not: it creates and destroys them as neighbours come and go.
 */
static bool mthca_qp_keeps_driver_loaded(const struct mthca_qp *qp)
{
	return !qp->user_ring && qp->service == MTHCA_SERVICE_RC && !mthca_is_drivers_own(qp) &&
	       strcmp(qp->ibqp.res.kern_name, "ib_ipoib");
}

int mthca_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibqp->device);
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	struct mthca_qp_layout layout;
	struct mthca_verb verb;
	int service, err;

	if (init->create_flags)
		return mthca_refuse(dev, -EOPNOTSUPP,
				    "new QP: create_flags are 0x%x, but the card takes none",
				    init->create_flags);
	service = mthca_qp_service(ibqp, init, udata);
	if (service < 0)
		return service;
	if (!ibqp->send_cq || !ibqp->recv_cq)
		return mthca_refuse(dev, -EINVAL, "new QP: it needs both a send_cq and a recv_cq");

	/*
	 * Only a server does RDMA itself. If NFS's client were refused just its MRs, it would
	 * connect again hundreds of times a second, until the mount timed out.
	 */
	err = init->cap.max_rdma_ctxs ? 0 : mthca_check_client(to_mthca_pd(ibqp->pd), "new QP");
	if (err)
		return err;

	err = mthca_qp_layout(dev, service, &init->cap, udata, &layout);
	if (err)
		return err;

	qp->service = service;
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	qp->sq.layout = layout.sq;
	qp->rq.layout = layout.rq;
	qp->max_inline = layout.max_inline;
	mthca_owner_init(&qp->owner, &ibqp->res, udata);
	INIT_WORK(&qp->established_work, mthca_raise_established);
	mutex_init(&qp->mutex);
	spin_lock_init(&qp->sq.lock);
	spin_lock_init(&qp->rq.lock);

	err = udata ? mthca_qp_get_user_memory(dev, qp, udata) : 0;
	if (err)
		return err;

	err = mthca_queue_verb_begin(dev, &verb, mthca_udata_context(udata));
	if (!err) {
		err = mthca_qp_add(dev, qp, init, layout.size);
		mthca_verb_end(dev, &verb);
	} else if (udata) {
		mthca_qp_free_memory(dev, qp);
	}
	if (err)
		return err;

	/* Only now that the QP is in the table, where its PD's first fast MR would find it. */
	err = mthca_soft_sq_create(qp);
	if (err) {
		mthca_destroy_qp(ibqp, udata);
		return err;
	}

	qp->holds_module = mthca_qp_keeps_driver_loaded(qp) && try_module_get(THIS_MODULE);
	mthca_qp_caps(qp, &init->cap);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_create_qp);

/* After 2RST, for a kernel QP. A process purges its own CQs. */
void mthca_qp_purge(struct mthca_qp *qp)
{
	mthca_cq_purge(to_mthca_cq(qp->ibqp.recv_cq), qp);
	if (qp->ibqp.send_cq != qp->ibqp.recv_cq)
		mthca_cq_purge(to_mthca_cq(qp->ibqp.send_cq), qp);
}

/* Drops qp->peer. If the card lost the QP while connected, port/peers.c tells the peer. */
void mthca_qp_release_peer(struct mthca_qp *qp)
{
	struct mthca_dev *dev = to_mthca(qp->ibqp.device);
	struct mthca_peer *peer = qp->peer;

	qp->peer = NULL;
	if (peer && rdma_ah_get_port_num(&peer->path) && !mthca_is_installed(dev, &qp->installed))
		mthca_add_lost_peer(dev, peer);
	else
		kfree(peer);
}

/* The firmware would not release the QP, so quarantine everything that the QP uses. */
static void mthca_qp_quarantine(struct mthca_qp *qp)
{
	qp->quarantined = true;
	to_mthca_cq(qp->ibqp.send_cq)->quarantined = true;
	to_mthca_cq(qp->ibqp.recv_cq)->quarantined = true;
	if (qp->ibqp.srq)
		to_mthca_srq(qp->ibqp.srq)->quarantined = true;
	if (qp->user_ring)
		mthca_mr_quarantine_ring(qp->user_ring);
	else
		qp->ring.mpt.quarantined = true;
}

/*
 * For a QP that the firmware would not release: try to move it to ERR. A process's QP may keep
 * running, since its MRs are revoked before their pages are freed. A kernel QP can reach all
 * memory through the DMA MR, so if it cannot be stopped the card is declared dead.
 */
static void mthca_qp_stop_or_reset(struct mthca_dev *dev, struct mthca_qp *qp)
{
	if (!mthca_fw_2err_qp(dev, qp->qpn, &qp->installed) && !qp->user_ring &&
	    qp->state != IB_QPS_ERR)
		mthca_declare_dead(dev, MTHCA_CAUSE_DESTROY_FAILED);
}

/* Takes a QP off the card, whatever its state. Returns as mthca_fw_teardown(). */
bool mthca_qp_hw2sw(struct mthca_qp *qp)
{
	struct mthca_cmd to_reset = {
		.opcode = MTHCA_OP_2RST_QP,
		.op_mod = MTHCA_2RST_DIRECT,
		.in_mod = qp->qpn,
		.installed = &qp->installed,
		.wants_out_box = true,
	};

	return mthca_fw_teardown(to_mthca(qp->ibqp.device), &to_reset);
}

/*
 * The MAD layer destroys QP0 and QP1 without waiting for its completion handler, which may be
 * asleep in mthca_process_mad() and then reposts its receive. A handler that starts later does
 * nothing.
 */
static void mthca_wait_for_mad_handler(struct ib_cq *ibcq)
{
	if (ibcq->poll_ctx == IB_POLL_UNBOUND_WORKQUEUE)
		flush_work(&ibcq->work);
}

int mthca_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibqp->device);
	struct mthca_qp *qp = to_mthca_qp(ibqp);

	if (qp->service == MTHCA_SERVICE_MLX)
		mthca_wait_for_mad_handler(ibqp->recv_cq);

	mthca_table_hide(&dev->qps, qp->qpn, qp);
	mthca_soft_sq_reset(qp);
	if (qp->state != IB_QPS_RESET) {
		if (!mthca_qp_hw2sw(qp)) {
			mthca_qp_stop_or_reset(dev, qp);
			mthca_qp_quarantine(qp);
		}
		if (!qp->user_ring)
			mthca_qp_purge(qp);
	}
	mthca_eq_sync(mthca_async_eq(dev));
	cancel_work_sync(&qp->established_work);

	mthca_qp_release_peer(qp);
	mthca_qp_free_memory(dev, qp);
	if (!qp->quarantined)
		mthca_table_free(dev, &dev->qps, qp->qpn);
	if (qp->holds_module)
		module_put(THIS_MODULE);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_destroy_qp);

/* Returns NULL for an event that is no failure. */
static const char *mthca_qp_event_cause(const struct mthca_qp *qp, enum ib_event_type type)
{
	switch (type) {
	case IB_EVENT_QP_FATAL:
		return mthca_qp_has_cq_error(qp) ? "its CQ has failed" :
						   "the card cannot process its work queue";
	case IB_EVENT_QP_REQ_ERR:
		return "its peer sent an invalid request";
	case IB_EVENT_QP_ACCESS_ERR:
		return "its peer used a wrong key, address or access";
	case IB_EVENT_PATH_MIG_ERR:
		return "it cannot migrate to the alternate path";
	default:
		return NULL;
	}
}

bool mthca_qp_event(struct mthca_dev *dev, u32 qpn, enum ib_event_type type)
{
	struct mthca_qp *qp = mthca_table_find(&dev->qps, qpn);
	const char *cause;

	if (!qp || qp->qpn != qpn)
		return false;

	clear_bit(type, &qp->awaited_events);
	cause = mthca_qp_event_cause(qp, type);
	if (cause)
		mthca_report_qp_error(qp, cause);
	if (type == IB_EVENT_QP_REQ_ERR && READ_ONCE(qp->uses_soft_sq))
		mthca_warn_ratelimited(dev, "QP %06x of %s got an invalid request. If its peer is a newer card, that was a send with invalidate, which this card cannot receive.\n",
				       qp->qpn, mthca_owner_name(&qp->owner));
	if (type == IB_EVENT_COMM_EST && !qp->user_ring)
		queue_work(dev->card->wq, &qp->established_work);
	else
		mthca_raise_qp_event(qp, type);
	return true;
}

/**
 * mthca_qp_flush() - flush a QP and raise its error events in software
 * @qp: one that the card does not have, and that is to stop. The caller holds its mutex.
 * @fatal: the consumer did not ask for ERR, so raise IB_EVENT_QP_FATAL
 *
 * The requests of a process are flushed by its library.
 */
void mthca_qp_flush(struct mthca_qp *qp, bool fatal)
{
	if (!qp->user_ring) {
		mthca_request_flush(qp->ibqp.send_cq);
		mthca_request_flush(qp->ibqp.recv_cq);
	}

	/* Handlers expect to run as they do from the EQ. */
	local_bh_disable();
	scoped_guard(spinlock_irq, &mthca_async_eq(to_mthca(qp->ibqp.device))->lock) {
		if (fatal && !READ_ONCE(qp->fatal_reported))
			mthca_raise_qp_event(qp, IB_EVENT_QP_FATAL);
		/* Users of an SRQ wait for this event before they destroy a QP. */
		if (qp->ibqp.srq && !READ_ONCE(qp->last_wqe_reported))
			mthca_raise_qp_event(qp, IB_EVENT_QP_LAST_WQE_REACHED);
	}
	local_bh_enable();
}
