// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Living through a reset in place.
 *
 * The kernel shows in the epoch page that the card has died, and later that it is back. Both
 * times it also wakes whoever sleeps on a completion channel. The first thread of a context to
 * notice a change, in whatever verb, does the work for all of its queues, and the others wait.
 *
 * When the card has died, the CQs are emptied into their backlogs, connected QPs go to ERR, and
 * flush.c takes over. When it is back, the kernel is asked to install each queue, and the
 * receives that are left are posted again from slot 0. None of that waits for a reset.
 */

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "mthca.h"

/* The queues that a child of fork() has inherited are still its parent's to restore. */
#define mthca_for_each_own(list, queue, pid)		\
	list_for_each(list, queue, member.node)		\
		if ((queue)->member.owner == (pid))

/* Waits for the threads that entered a gate in an earlier epoch. See gate.h. */
static void mthca_quiesce(struct mthca_context *context, pid_t pid)
{
	struct mthca_srq *srq;
	struct mthca_cq *cq;
	struct mthca_qp *qp;

	/* Pairs with the compiler's barrier in mthca_mark_busy(), and with taking a gate's lock. */
	syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
	syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);

	mthca_for_each_own(&context->cqs, cq, pid) {
		mthca_wait_until_not_busy(&cq->gate.state);
		mthca_wait_until_not_busy(&cq->event_lock);
	}
	mthca_for_each_own(&context->srqs, srq, pid)
		mthca_wait_until_not_busy(&srq->gate.state);
	mthca_for_each_own(&context->qps, qp, pid) {
		mthca_wait_until_not_busy(&qp->sq.gate.state);
		mthca_wait_until_not_busy(&qp->rq.gate.state);
	}
}

/* Returns 0, EAGAIN if the card has died again, or another errno if the queue has failed. */
static int mthca_install(struct mthca_context *context, uint16_t type, uint16_t method,
			 uint32_t handle, struct mthca_restore request, uint32_t *events)
{
	struct mthca_restore_resp resp = {};
	int err;

	/* EBUSY: another thread is trying to destroy the queue. */
	do {
		DECLARE_COMMAND_BUFFER(cmd, type, method, 3);

		fill_attr_in_obj(cmd, MTHCA_ATTR_HANDLE, handle);
		fill_attr_in_ptr(cmd, MTHCA_ATTR_REQUEST, &request);
		fill_attr_out_ptr(cmd, MTHCA_ATTR_RESPONSE, &resp);
		err = execute_ioctl(&context->verbs.context, cmd);
	} while (err == EBUSY && !sched_yield());

	if (events)
		*events = resp.events;
	return err ?: resp.installed ? 0 : EIO;
}

static void mthca_restore_cq(struct mthca_context *context, struct mthca_cq *cq, uint32_t epoch)
{
	struct mthca_restore request = { .epoch = epoch, .number = cq->cqn };
	uint32_t events;

	if (mthca_install(context, UVERBS_OBJECT_CQ, MTHCA_METHOD_RESTORE_CQ, cq->verbs.cq.handle,
			  request, &events))
		return;

	cq->installed = epoch;
	mthca_restart_sequence(cq, events);
}

static bool mthca_restore_srq(struct mthca_context *context, struct mthca_srq *srq, uint32_t epoch)
{
	struct mthca_restore request = { .epoch = epoch, .number = srq->wqes.number };

	mthca_db_rewind(&srq->wqes.db);
	if (mthca_install(context, UVERBS_OBJECT_SRQ, MTHCA_METHOD_RESTORE_SRQ, srq->ibv.handle,
			  request, NULL))
		return false;
	mthca_srq_post_again(srq, context->memfree);
	return true;
}

static bool mthca_restore_qp(struct mthca_context *context, struct mthca_qp *qp, uint32_t epoch)
{
	struct mthca_restore request = { .epoch = epoch, .number = qp->sq.wqes.number };
	int err;

	mthca_db_rewind(&qp->sq.wqes.db);
	mthca_db_rewind(&qp->rq.wqes.db);
	err = mthca_install(context, UVERBS_OBJECT_QP, MTHCA_METHOD_RESTORE_QP, qp->verbs.qp.handle,
			    request, NULL);
	if (err == EAGAIN)
		return false;
	if (err || qp->sq.cq->installed != epoch || qp->rq.cq->installed != epoch) {
		qp->state = IBV_QPS_ERR;
		return false;
	}

	mthca_sq_drain(&qp->sq);
	mthca_wq_rewind(&qp->sq);
	mthca_rq_post_again(&qp->rq, context->memfree);
	return true;
}

static bool mthca_is_to_be_restored(const struct mthca_qp *qp)
{
	return qp->state != IBV_QPS_RESET && mthca_qp_survives(qp);
}

/* Returns false if there was no memory for some CQ's backlog. */
static bool mthca_drain_cqs(struct mthca_context *context, pid_t pid)
{
	bool all_drained = true;
	struct mthca_cq *cq;

	mthca_for_each_own(&context->cqs, cq, pid) {
		cq->drained = mthca_cq_drain(cq);
		all_drained &= cq->drained;
	}
	return all_drained;
}

/*
 * A CQ that could not be drained stays off the card. So do all SRQs then, since its entries may
 * name their slots. The kernel fails the QPs that need them, and they are flushed.
 */
static void mthca_restore_queues(struct mthca_context *context, uint32_t epoch, pid_t pid)
{
	bool all_drained = mthca_drain_cqs(context, pid);
	bool online = epoch & MTHCA_EPOCH_ONLINE;
	struct mthca_srq *srq;
	struct mthca_cq *cq;
	struct mthca_qp *qp;

	mthca_for_each_own(&context->cqs, cq, pid)
		if (online && cq->drained)
			mthca_restore_cq(context, cq, epoch);
	mthca_for_each_own(&context->srqs, srq, pid)
		srq->restored = online && all_drained && mthca_restore_srq(context, srq, epoch);
	mthca_for_each_own(&context->qps, qp, pid)
		qp->restored = online && mthca_is_to_be_restored(qp) &&
			       mthca_restore_qp(context, qp, epoch);
}

/* The CQ gets its stamp from the next poll that finds nothing outside the ring. */
static void mthca_reopen_cq(struct mthca_cq *cq, uint32_t epoch)
{
	mthca_acquire(&cq->event_lock, MTHCA_GATE_BUSY);
	cq->has_backlog = cq->backlog_next != cq->backlog_end;
	if (mthca_has_soft_completions(cq))
		mthca_wake_if_armed(cq);
	else if (cq->installed == epoch)
		mthca_arm_again(cq);
	mthca_release(&cq->event_lock);
}

static void mthca_enter_epoch(struct mthca_context *context, uint32_t epoch)
{
	pid_t pid = getpid();
	struct mthca_srq *srq;
	struct mthca_cq *cq;
	struct mthca_qp *qp;

	mthca_quiesce(context, pid);
	mthca_for_each_own(&context->qps, qp, pid)
		if (qp->state != IBV_QPS_RESET &&
		    (epoch == MTHCA_EPOCH_REMOVED || !mthca_qp_survives(qp)))
			qp->state = IBV_QPS_ERR;
	mthca_restore_queues(context, epoch, pid);

	/* Other threads get into a queue as soon as it has its stamp, so the stamps come last. */
	mthca_for_each_own(&context->qps, qp, pid) {
		if (qp->restored) {
			mthca_qp_stamp(qp, qp->state, epoch);
		} else if (qp->state != IBV_QPS_RESET) {
			mthca_note_lost_requests(&qp->sq);
			mthca_note_lost_requests(&qp->rq);
		}
	}
	mthca_for_each_own(&context->srqs, srq, pid)
		if (srq->restored)
			store_release(&srq->gate.stamp, epoch);
	mthca_for_each_own(&context->cqs, cq, pid)
		mthca_reopen_cq(cq, epoch);
	store_release(&context->epoch, epoch);
}

/* Returns an epoch that the context has caught up with. The caller is in no gate that is BUSY. */
uint32_t mthca_catch_up(struct mthca_context *context)
{
	uint32_t epoch = load_acquire(context->epoch_page);
	int saved_errno;

	if (likely(epoch == load_acquire(&context->epoch)))
		return epoch;

	saved_errno = errno;
	pthread_rwlock_wrlock(&context->reset_lock);
	while ((epoch = load_acquire(context->epoch_page)) != load_relaxed(&context->epoch))
		mthca_enter_epoch(context, epoch);
	pthread_rwlock_unlock(&context->reset_lock);
	errno = saved_errno;
	return epoch;
}

/* The caller holds no lock, so that other threads can flush their queues meanwhile. */
int mthca_await_card(struct mthca_context *context)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_DEVICE, MTHCA_METHOD_AWAIT, 0);
	uint32_t epoch = load_acquire(context->epoch_page);

	if (likely(epoch & MTHCA_EPOCH_ONLINE))
		return 0;
	return epoch == MTHCA_EPOCH_REMOVED ? EIO : execute_ioctl(&context->verbs.context, cmd);
}

/* Until mthca_verb_end() the context stays in its epoch, though the card may leave it. */
void mthca_verb_begin(struct mthca_context *context)
{
	mthca_catch_up(context);
	pthread_rwlock_rdlock(&context->reset_lock);
}

/*
 * The same for a verb that needs the card. If the card dies first, this or the kernel returns
 * ERESTART, and the verb starts again from here.
 */
int mthca_card_verb_begin(struct mthca_context *context)
{
	int err = mthca_await_card(context);

	if (err)
		return err;
	mthca_verb_begin(context);
	if (mthca_is_online(context))
		return 0;
	mthca_verb_end(context);
	return ERESTART;
}

void mthca_verb_end(struct mthca_context *context)
{
	pthread_rwlock_unlock(&context->reset_lock);
}

/* The caller holds reset_lock. */
void mthca_join(struct mthca_context *context, struct list_head *list, struct mthca_member *member)
{
	member->owner = getpid();
	pthread_mutex_lock(&context->mutex);
	list_add_tail(list, &member->node);
	pthread_mutex_unlock(&context->mutex);
}

/*
 * Has the kernel destroy a queue, and takes it off its list.
 *
 * @destroy waits until the program has acknowledged its events, so it cannot hold reset_lock.
 * The kernel then refuses it as busy if another thread is restoring the queue.
 */
int mthca_part(struct mthca_context *context, struct mthca_member *member,
	       int (*destroy)(void *queue), void *queue)
{
	uint32_t epoch;
	int err;

	do {
		epoch = load_acquire(&context->epoch);
		err = destroy(queue);
	} while (err == EBUSY && mthca_catch_up(context) != epoch);
	if (err)
		return err;

	mthca_verb_begin(context);
	pthread_mutex_lock(&context->mutex);
	list_del(&member->node);
	pthread_mutex_unlock(&context->mutex);
	mthca_verb_end(context);
	return 0;
}
