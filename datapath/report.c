// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Says why a queue refuses a request, or has failed, and whose it is. */

#include "base/base.h"
#include "base/trace.h"
#include "datapath/datapath.h"
#include "datapath/post.h"

#define MTHCA_SGE_TEXT_SIZE	64

/* For a queue that is being created. */
void mthca_owner_init(struct mthca_owner *owner, const struct rdma_restrack_entry *res, bool user)
{
	if (user) {
		owner->pid = task_tgid_nr(current);
		get_task_comm(owner->comm, current);
	} else {
		owner->module = res->kern_name ?: "kernel";
	}
}

const char *mthca_owner_text(const struct mthca_owner *owner, char text[MTHCA_OWNER_TEXT_SIZE])
{
	if (owner->module)
		snprintf(text, MTHCA_OWNER_TEXT_SIZE, "module %s", owner->module);
	else
		snprintf(text, MTHCA_OWNER_TEXT_SIZE, "process %s (pid %d)", owner->comm,
			 owner->pid);
	return text;
}

/* Names the owning module, because the current task says nothing about a kernel consumer. */
static int mthca_refuse_queue(struct ib_device *ibdev, int err, const char *kind, u32 number,
			      const struct mthca_owner *owner, struct va_format *reason)
{
	return mthca_refuse(to_mthca(ibdev), err, "%s %06x%s%s: %pV", kind, number,
			    owner->module ? " of module " : "", owner->module ?: "", reason);
}

/* mthca_refuse() with the QP's name in front. */
int mthca_refuse_qp(const struct mthca_qp *qp, int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	mthca_refuse_queue(qp->ibqp.device, err, "QP", qp->qpn, &qp->owner,
			   &(struct va_format){ format, &args });
	va_end(args);
	return err;
}

int mthca_refuse_srq(const struct mthca_srq *srq, int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	mthca_refuse_queue(srq->ibsrq.device, err, "SRQ", srq->srqn, &srq->owner,
			   &(struct va_format){ format, &args });
	va_end(args);
	return err;
}

/* For a list that has too many entries, or else one that mthca_put_sges() cannot express. */
static const char *mthca_sge_text(const struct ib_sge *sge, int count, u32 max_sge,
				  char text[MTHCA_SGE_TEXT_SIZE])
{
	u32 longest = 0;

	if ((u32)count > max_sge) {
		snprintf(text, MTHCA_SGE_TEXT_SIZE, "num_sge is %d, at most %u", count, max_sge);
		return text;
	}

	while (count--)
		longest = max(longest, sge[count].length);
	snprintf(text, MTHCA_SGE_TEXT_SIZE, "SGE length is %u, at most %d", longest, S32_MAX);
	return text;
}

void mthca_refuse_send_sges(const struct mthca_qp *qp, const struct ib_send_wr *wr)
{
	char text[MTHCA_SGE_TEXT_SIZE];

	mthca_refuse_qp(qp, -EINVAL, "a send's %s",
			mthca_sge_text(wr->sg_list, wr->num_sge, qp->sq.layout.max_sge, text));
}

void mthca_refuse_recv_sges(const struct mthca_qp *qp, const struct ib_recv_wr *wr)
{
	char text[MTHCA_SGE_TEXT_SIZE];

	mthca_refuse_qp(qp, -EINVAL, "a receive's %s",
			mthca_sge_text(wr->sg_list, wr->num_sge, qp->rq.layout.max_sge, text));
}

void mthca_refuse_srq_sges(const struct mthca_srq *srq, const struct ib_recv_wr *wr)
{
	char text[MTHCA_SGE_TEXT_SIZE];

	mthca_refuse_srq(srq, -EINVAL, "a receive's %s",
			 mthca_sge_text(wr->sg_list, wr->num_sge, srq->layout.max_sge, text));
}

void mthca_refuse_opcode(const struct mthca_qp *qp, const struct ib_send_wr *wr)
{
	const char *rule = "sends and RDMA writes";

	if (mthca_is_datagram(qp))
		rule = "sends";
	else if (qp->service == MTHCA_SERVICE_RC)
		rule = "sends, RDMA, and atomics with one SGE";
	mthca_refuse_qp(qp, -EINVAL, "opcode is %d with %d SGEs, but it takes only %s",
			wr->opcode, wr->num_sge, rule);
}

void mthca_refuse_invalidate(const struct mthca_qp *qp)
{
	mthca_warn_ratelimited(to_mthca(qp->ibqp.device),
			       "QP %06x of %s needs a send with invalidate, which this card does not have.\n",
			       qp->qpn, qp->ibqp.pd->res.kern_name);
	mthca_refuse_qp(qp, -EINVAL, "its peer would not know that a send left its key valid");
}

void mthca_refuse_unready(const struct mthca_qp *qp, bool send)
{
	if (!send && qp->ibqp.srq)
		mthca_refuse_qp(qp, -EINVAL, "receives go to its SRQ %06x",
				to_mthca_srq(qp->ibqp.srq)->srqn);
	else
		mthca_refuse_qp(qp, -EINVAL, "it is in %s, and takes %s",
				mthca_qp_state_name(READ_ONCE(qp->state)),
				send ? "sends from RTS on" : "receives from INIT on");
}

void mthca_refuse_full(const struct mthca_qp *qp, const struct mthca_wq *wq, u32 batched)
{
	mthca_err_ratelimited(to_mthca(qp->ibqp.device),
			      "%s %06x full (%u head, %u tail, %d max, %d nreq)\n",
			      wq == &qp->sq ? "SQ" : "RQ", qp->qpn, wq->head - batched, wq->tail,
			      wq->layout.depth, batched);
	mthca_refuse_qp(qp, -ENOMEM, "the %s queue is full with %u requests",
			wq == &qp->sq ? "send" : "receive", wq->layout.depth);
}

void mthca_refuse_srq_full(const struct mthca_srq *srq)
{
	mthca_err_ratelimited(to_mthca(srq->ibsrq.device), "SRQ %06x full\n", srq->srqn);
	mthca_refuse_srq(srq, -ENOMEM, "it is full with %u requests", srq->layout.depth - 1);
}

/* A peer or a program can fail any number of QPs, so this is logged only with debug_level. */
void mthca_report_qp_error(const struct mthca_qp *qp, const char *cause)
{
	struct mthca_dev *dev = to_mthca(qp->ibqp.device);
	char owner[MTHCA_OWNER_TEXT_SIZE];

	trace_mthca_qp_error(dev->card, qp->qpn, cause, mthca_owner_name(&qp->owner),
			     qp->owner.pid);
	if (mthca_is_debugging())
		mthca_info_ratelimited(dev, "QP %06x of %s failed: %s\n", qp->qpn,
				       mthca_owner_text(&qp->owner, owner), cause);
}

void mthca_report_error_wc(const struct ib_wc *wc)
{
	struct mthca_qp *qp = to_mthca_qp(wc->qp);
	char owner[MTHCA_OWNER_TEXT_SIZE];

	/* A self-test logs its own verdict, and one of them fails a send on purpose. */
	if (mthca_is_drivers_own(qp))
		return;

	mthca_warn_ratelimited(to_mthca(qp->ibqp.device),
			       "%s on QP %06x failed: %s (vendor code 0x%02x) in %s\n",
			       wc->opcode & IB_WC_RECV ? "Receive" : "Send", qp->qpn,
			       ib_wc_status_msg(wc->status), wc->vendor_err,
			       mthca_owner_text(&qp->owner, owner));
	mthca_report_qp_error(qp, ib_wc_status_msg(wc->status));
}
