// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * hw_counters: the firmware's, the driver's, and last those of a port's link.
 * "rdma statistic" shows only the counters of ports, so each port repeats the
 * card's.
 *
 * The firmware's counters of transport errors have 32 bits and a reset clears
 * them, so the driver adds up what they gain between readings. No other driver
 * sends DIAG_RPRT to these cards, so the first one waits until somebody reads a
 * counter. Only after that are they also read periodically.
 */

#include "base/base.h"
#include "firmware/cmd.h"
#include "stats/stats.h"

/* Counts since the last reading are lost if the card dies, so read them this often. */
#define MTHCA_DIAG_PERIOD	(60 * HZ)

static const struct {
	const char *name;
	u16 offset;
} mthca_diag_counters[] = {
	{ "resp_local_length_errors", 0x00 },
	{ "req_local_length_errors", 0x04 },
	{ "resp_local_operation_errors", 0x08 },
	{ "req_local_operation_errors", 0x0c },
	{ "resp_local_protection_errors", 0x18 },
	{ "req_local_protection_errors", 0x1c },
	{ "resp_error_completions", 0x20 },
	{ "req_error_completions", 0x24 },
	{ "req_window_bind_errors", 0x2c },
	{ "req_bad_responses", 0x34 },
	{ "req_invalid_requests", 0x44 },
	{ "resp_invalid_requests", 0x48 },
	{ "req_remote_access_errors", 0x4c },
	{ "resp_remote_access_errors", 0x50 },
	{ "req_remote_operation_errors", 0x54 },
	{ "resp_remote_operation_errors", 0x58 },
	{ "req_transport_retries_exceeded", 0x5c },
	{ "req_rnr_retries_exceeded", 0x64 },
	{ "resp_out_of_sequence", 0x100 },
	{ "req_sequence_naks", 0x104 },
	{ "resp_bad_multicast", 0x108 },
	{ "resp_ud_no_receive", 0x118 },
	{ "resp_uc_no_receive", 0x120 },
	{ "lost_completions", 0x1a0 },
	{ "lost_events", 0x1a4 },
	{ "lost_doorbells", 0x1a8 },
};

static_assert(ARRAY_SIZE(mthca_diag_counters) == MTHCA_DIAG_COUNTERS);

static void mthca_diag_add(struct mthca_dev *dev, const struct mthca_diag_errors *block,
			   bool count)
{
	for (int i = 0; i < MTHCA_DIAG_COUNTERS; i++) {
		u32 now = be32_to_cpu(block->word[mthca_diag_counters[i].offset / sizeof(u32)]);

		if (count)
			atomic64_add(now - dev->diag.last[i], &dev->card->totals.diag[i]);
		dev->diag.last[i] = now;
	}
}

/* Without @count, what has happened since the last reading is left out of the totals. */
static bool mthca_diag_sample(struct mthca_dev *dev, bool count)
{
	struct mthca_card *card = dev->card;
	struct mthca_diag_errors block;
	struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_DIAG_RPRT,
		.op_mod = MTHCA_DIAG_READ_ERRORS,
		.out = &block,
		.out_len = sizeof(block),
		.usual_status = MTHCA_STATUS_BAD_OP,
	};

	/* A reader must not wait for firmware that is known to be silent. */
	if (atomic_read(&card->health.slow_commands))
		return false;

	guard(mutex)(&dev->diag.mutex);
	if (mthca_is_offline(dev) || dev->diag.refused ||
	    test_bit(MTHCA_EXTRA_DIAG_RPRT, &card->fatal_extras))
		return false;

	if (!mthca_cmd_run(dev, &cmd)) {
		card->totals.diag_answered = true;
		mthca_diag_add(dev, &block, count);
		return true;
	}

	if (!card->totals.diag_answered) {
		dev->diag.refused = true;
		/* If DIAG_RPRT killed the card, do not let any reader of sysfs repeat that. */
		if (mthca_is_dead(dev))
			set_bit(MTHCA_EXTRA_DIAG_RPRT, &card->fatal_extras);
		mthca_warn(dev, "The firmware does not answer DIAG_RPRT; its counters stay at 0.\n");
	}
	return false;
}

/* For a reader. If the card does not answer, the totals stand as they are. */
static void mthca_diag_update(struct mthca_dev *dev)
{
	if (mthca_diag_sample(dev, true))
		mthca_queue_delayed(dev->card, &dev->diag.sampler, MTHCA_DIAG_PERIOD);
}

/* These two enclose errors that the driver causes on purpose. */
bool mthca_diag_pause(struct mthca_dev *dev)
{
	return mthca_params.diag_counters && mthca_diag_sample(dev, true);
}

void mthca_diag_resume(struct mthca_dev *dev)
{
	mthca_diag_sample(dev, false);
}

static void mthca_diag_read(struct mthca_dev *dev, u64 *values)
{
	for (int i = 0; i < MTHCA_DIAG_COUNTERS; i++)
		values[i] = atomic64_read(&dev->card->totals.diag[i]);
}

static void mthca_diag_tick(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, diag.sampler.work);

	mthca_diag_sample(dev, true);
	mthca_queue_delayed(dev->card, &dev->diag.sampler, MTHCA_DIAG_PERIOD);
}

/* A reset has cleared the card's counters. */
int mthca_diag_restart(struct mthca_dev *dev)
{
	guard(mutex)(&dev->diag.mutex);
	memset(dev->diag.last, 0, sizeof(dev->diag.last));
	if (dev->card->totals.diag_answered)
		mthca_queue_delayed(dev->card, &dev->diag.sampler, MTHCA_DIAG_PERIOD);
	return 0;
}

int mthca_diag_start(struct mthca_dev *dev)
{
	mutex_init(&dev->diag.mutex);
	INIT_DELAYED_WORK(&dev->diag.sampler, mthca_diag_tick);
	return mthca_diag_restart(dev);
}

void mthca_diag_stop(struct mthca_dev *dev)
{
	cancel_delayed_work_sync(&dev->diag.sampler);
	if (dev->card->totals.diag_answered)
		mthca_diag_sample(dev, true);
}

static unsigned int mthca_num_diag_counters(void)
{
	return mthca_params.diag_counters ? MTHCA_DIAG_COUNTERS : 0;
}

void mthca_name_counters(struct mthca_dev *dev)
{
	struct rdma_stat_desc *next = dev->counters;

	for (int i = 0; i < mthca_num_diag_counters(); i++)
		next++->name = mthca_diag_counters[i].name;
	for (int cause = MTHCA_CAUSE_NONE + 1; cause < MTHCA_NUM_CAUSES; cause++)
		next++->name = mthca_causes[cause].name;
	next++->name = "recoveries";
	next++->name = "link_up";
	next++->name = "link_down";

	dev->num_counters = next - dev->counters;
}

struct rdma_hw_stats *mthca_alloc_device_stats(struct ib_device *ibdev)
{
	struct mthca_dev *dev = to_mthca(ibdev);

	return rdma_alloc_hw_stats_struct(dev->counters, dev->num_counters - MTHCA_LINK_COUNTERS,
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

struct rdma_hw_stats *mthca_alloc_port_stats(struct ib_device *ibdev, u32 port)
{
	struct mthca_dev *dev = to_mthca(ibdev);

	return rdma_alloc_hw_stats_struct(dev->counters, dev->num_counters,
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

/*
 * Port 0 is the device. @index is the counter that sysfs wants, 0 if netlink wants
 * them all, or their number while the core is only setting them up. A dead card's
 * counters can still be read.
 */
int mthca_get_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port, int index)
{
	struct mthca_dev *dev = to_mthca(ibdev);
	struct mthca_totals *totals = &dev->card->totals;
	u64 *next = stats->value + mthca_num_diag_counters();
	bool wants_firmware = index < mthca_num_diag_counters();

	if (wants_firmware)
		mthca_diag_update(dev);
	if (mthca_params.diag_counters)
		mthca_diag_read(dev, stats->value);

	for (int cause = MTHCA_CAUSE_NONE + 1; cause < MTHCA_NUM_CAUSES; cause++)
		*next++ = atomic64_read(&totals->faults[cause]);
	*next++ = atomic64_read(&totals->recoveries);
	if (port) {
		*next++ = atomic64_read(&totals->port[port - 1].link_ups);
		*next++ = atomic64_read(&totals->port[port - 1].link_downs);
	}

	/* Returning num_counters tells the core that all values are fresh, and may be cached. */
	return wants_firmware || !mthca_params.diag_counters ? stats->num_counters : index;
}
