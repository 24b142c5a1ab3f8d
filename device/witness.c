// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Silent firmware
 *
 * A command is allowed 60 s because heavy traffic can starve the firmware. But then the
 * card still carries traffic. So while an answer is overdue, a QP that is connected to
 * itself, the witness, sends a message every second. A card that does not complete one,
 * even with an error, is dead, and is not waited for.
 *
 * A failed send is taken as proof only if the witness has worked since the last reset and
 * the last change of a port. That takes an active port, so the commands that start a card,
 * which are the ones that may be slow by design, always get their 60 s.
 */

#include "base/base.h"
#include "device/device.h"
#include "device/loopback.h"
#include "memory/memory.h"
#include "port/port.h"

#define MTHCA_WITNESS_PERIOD	HZ

static bool mthca_witness_is_proved(const struct mthca_dev *dev)
{
	return mthca_is_installed(dev, &dev->witness.proved) &&
	       dev->witness.port_changes == atomic64_read(&dev->port_changes);
}

static void mthca_witness_destroy(struct mthca_witness *witness)
{
	if (witness->loop)
		mthca_loopback_destroy(witness->loop);
	witness->loop = NULL;
	witness->proved = MTHCA_STAMP_NONE;
}

static int mthca_witness_create(struct mthca_dev *dev, u32 port, u16 lid)
{
	struct mthca_loopback *loop = mthca_loopback_create(dev, 0);
	int err;

	if (IS_ERR(loop))
		return PTR_ERR(loop);
	dev->witness.loop = loop;

	/* Hide the QP from table walks, so that a reset neither reports it nor restores it. */
	mthca_table_hide(&dev->qps, loop->qp.qpn, &loop->qp);

	err = mthca_loopback_connect(loop, port, lid);
	if (err)
		return err;
	return mthca_loopback_send(loop, NULL, NULL);
}

static void mthca_witness_prove(struct mthca_dev *dev)
{
	struct mthca_witness *witness = &dev->witness;
	u64 port_changes = atomic64_read(&dev->port_changes);
	struct mthca_stamp start = mthca_stamp_now(dev);

	mthca_witness_destroy(witness);
	for (u32 port = 1; port <= dev->limits.ports; port++) {
		struct ib_port_attr attr;
		int err;

		if (!READ_ONCE(dev->port[port - 1].active) ||
		    mthca_query_port(&dev->ibdev, port, &attr) || attr.state != IB_PORT_ACTIVE)
			continue;

		err = mthca_witness_create(dev, port, attr.lid);
		if (!err) {
			witness->proved = start;
			witness->port_changes = port_changes;
			return;
		}
		mthca_dbg(dev, "port %u: no loopback send (%d) to tell silent firmware by\n", port,
			  err);
		mthca_witness_destroy(witness);
	}
}

static void mthca_ask_witness_or_reset(struct mthca_dev *dev)
{
	int err = mthca_loopback_send(dev->witness.loop, NULL, NULL);

	if (err == -ETIMEDOUT && mthca_has_overdue_command(dev) && mthca_witness_is_proved(dev)) {
		mthca_err(dev, "The card does not complete a loopback send either.\n");
		mthca_declare_dead(dev, MTHCA_CAUSE_CMD_TIMEOUT);
	}
	if (err)
		dev->witness.proved = MTHCA_STAMP_NONE;
	mthca_queue_delayed(dev->card, &dev->witness.work, MTHCA_WITNESS_PERIOD);
}

static void mthca_witness_work(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, witness.work.work);

	if (mthca_params.like_stock || mthca_is_offline(dev))
		return;

	if (!mthca_witness_is_proved(dev))
		mthca_witness_prove(dev);
	if (mthca_witness_is_proved(dev) && mthca_has_overdue_command(dev))
		mthca_ask_witness_or_reset(dev);
}

int mthca_witness_start(struct mthca_dev *dev)
{
	INIT_DELAYED_WORK(&dev->witness.work, mthca_witness_work);
	return 0;
}

void mthca_witness_stop(struct mthca_dev *dev)
{
	cancel_delayed_work_sync(&dev->witness.work);
	mthca_witness_destroy(&dev->witness);
}
