// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The first and last steps of a reset in place: halting the card, and restoring its objects. */

#include "base/base.h"
#include "device/device.h"
#include "memory/memory.h"
#include "port/port.h"
#include "stats/stats.h"
#include "verbs/verbs.h"

/**
 * mthca_hca_halt() - stop all use of the card, and keep the device and its objects
 * @dev: a registered device, whose card may be alive, dead or halted already
 *
 * Nothing touches the card afterwards, so it may be reset or lose its power. The caller
 * holds the card's mutex.
 */
void mthca_hca_halt(struct mthca_dev *dev)
{
	/* If the card still works, read its counters a last time and take its links down. */
	mthca_diag_stop(dev);
	mthca_pma_stop(dev);
	for (u32 port = 1; port <= dev->limits.ports; port++)
		mthca_port_halt(dev, port);

	mthca_cut_off_for_reset(dev);
	dev->card->needs_reset = true;
	flush_work(&dev->catas.report_work);

	mthca_catas_stop(dev);
	WRITE_ONCE(dev->catas.buffer_valid, false);
	mthca_zap_mappings(dev);
	mthca_irq_halt(dev);

	/*
	 * Wait for doorbells in progress. They check the stamp and ring under one spinlock, which
	 * is an RCU read-side section with or without PREEMPT_RT.
	 */
	synchronize_rcu();

	WRITE_ONCE(dev->teardown_refused, false);
	mthca_quarantine_end(dev);
}

static int mthca_restore_kernel_mr(void *object)
{
	struct mthca_mr *mr = object;

	return mr->context ? 0 : mthca_mr_install(mr);
}

static int mthca_restore_any_mr(void *mr)
{
	return mthca_mr_install(mr);
}

static int mthca_restore_cq(void *notifier)
{
	return mthca_cq_restore(container_of(notifier, struct mthca_cq, notifier));
}

static int mthca_restore_srq(void *srq)
{
	return mthca_srq_restore(srq);
}

static int mthca_restore_qp(void *qp)
{
	return mthca_qp_restore(qp);
}

/* Restores objects before those that use them. online.verbs keeps verbs from adding any. */
static int mthca_restore_kernel_objects(struct mthca_dev *dev)
{
	int err;

	guard(rwsem_write)(&dev->online.verbs);
	err = mthca_icm_install(dev);
	if (!err)
		err = mthca_table_walk(&dev->keys, mthca_restore_kernel_mr);
	if (!err)
		err = mthca_table_walk(&dev->cqs, mthca_restore_cq);
	if (!err)
		err = mthca_table_walk(&dev->srqs, mthca_restore_srq);
	if (!err)
		err = mthca_table_walk(&dev->qps, mthca_restore_qp);
	if (!err)
		err = mthca_mcast_restore(dev);
	if (err)
		return err;
	return mthca_advance_state(dev, MTHCA_DEV_KERNEL_ONLY);
}

/**
 * mthca_restore_objects() - install each object on a card that has started again
 * @dev: the device, which is online afterwards
 *
 * Processes' MRs come last: there can be very many, and kernel consumers such as IPoIB and
 * storage should not wait for them. Their queues follow whenever they ask, by
 * verbs/user_restore.c.
 *
 * Return: 0 or a negative errno.
 */
int mthca_restore_objects(struct mthca_dev *dev)
{
	int err = mthca_restore_kernel_objects(dev);

	if (!err)
		err = mthca_links_restore(dev);
	if (!err)
		err = mthca_table_walk(&dev->keys, mthca_restore_any_mr);
	/* A death from here on is a new fault, and no failure of this restore. */
	if (!err && !mthca_advance_state(dev, MTHCA_DEV_ONLINE))
		mthca_wake_processes(dev);
	return err;
}
