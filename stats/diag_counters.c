// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The firmware's transport error counters. They have 32 bits and a reset
 * clears them, so the driver adds up what they gain between readings.
 */

#include "mthca_dev.h"

/* A card that dies takes with it what it has counted since the last reading. */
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

const char *mthca_diag_name(unsigned int index)
{
	return mthca_diag_counters[index].name;
}

static int mthca_diag_sample(struct mthca_dev *dev)
{
	struct mthca_diag_errors block;
	struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_DIAG_RPRT,
		.op_mod = MTHCA_DIAG_READ_ERRORS,
		.out = &block,
		.out_len = sizeof(block),
		.usual_status = MTHCA_STATUS_BAD_OP,
	};
	int err;

	guard(mutex)(&dev->diag.mutex);
	err = mthca_cmd_run(dev, &cmd);
	if (err)
		return err;

	for (int i = 0; i < MTHCA_DIAG_COUNTERS; i++) {
		u32 now = be32_to_cpu(block.word[mthca_diag_counters[i].offset / sizeof(u32)]);

		dev->card->totals.diag[i] += now - dev->diag.last[i];
		dev->diag.last[i] = now;
	}
	return 0;
}

/* If the card does not answer, the totals stand as they are. */
void mthca_diag_read(struct mthca_dev *dev, u64 *values)
{
	mthca_diag_sample(dev);

	guard(mutex)(&dev->diag.mutex);
	memcpy(values, dev->card->totals.diag, sizeof(dev->card->totals.diag));
}

static void mthca_diag_tick(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, diag.sampler.work);

	mthca_diag_sample(dev);
	queue_delayed_work(dev->card->wq, &dev->diag.sampler, MTHCA_DIAG_PERIOD);
}

/* Firmware that lacks the command is no reason to fail. */
int mthca_diag_start(struct mthca_dev *dev)
{
	mutex_init(&dev->diag.mutex);
	INIT_DELAYED_WORK(&dev->diag.sampler, mthca_diag_tick);

	dev->diag.answers = mthca_params.diag_counters && !mthca_diag_sample(dev);
	if (dev->diag.answers)
		queue_delayed_work(dev->card->wq, &dev->diag.sampler, MTHCA_DIAG_PERIOD);
	return 0;
}

void mthca_diag_stop(struct mthca_dev *dev)
{
	if (!dev->diag.answers)
		return;

	cancel_delayed_work_sync(&dev->diag.sampler);
	mthca_diag_sample(dev);
}
