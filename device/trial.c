// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Moving a checked message out of and into an MPT, by loopback. */

#include <linux/random.h>

#include "base/base.h"
#include "device/trial.h"

static struct ib_sge mthca_message_at(u32 lkey, u64 address)
{
	return (struct ib_sge){ .addr = address, .length = MTHCA_MESSAGE, .lkey = lkey };
}

/* Sends a message from @address to the start of the buffer. Returns as mthca_loopback_send(). */
int mthca_trial_read(struct mthca_trial *trial, u32 lkey, u64 address)
{
	struct ib_sge to = mthca_message_at(trial->buffer.mpt.lkey, 0);
	struct ib_sge from = mthca_message_at(lkey, address);

	return mthca_loopback_send(trial->loop, &from, &to);
}

static int mthca_trial_write(struct mthca_trial *trial, u32 lkey, u64 address)
{
	struct ib_sge from = mthca_message_at(trial->buffer.mpt.lkey, 0);
	struct ib_sge to = mthca_message_at(lkey, address);

	return mthca_loopback_send(trial->loop, &from, &to);
}

/**
 * mthca_trial_transfer() - check where a key reaches
 * @trial: the trial
 * @lkey: the key
 * @address: of a message that straddles two of its pages
 * @first: where the first half of that message should lie
 * @second: where the second half should
 *
 * It reads first, so that a card that misplaces data never writes.
 *
 * Return: -EILSEQ if the bytes differ, or else as mthca_loopback_send().
 */
int mthca_trial_transfer(struct mthca_trial *trial, u32 lkey, u64 address, u8 *first, u8 *second)
{
	u8 *plain = mthca_ring_at(&trial->buffer, 0);

	for (int write = 0; write <= 1; write++) {
		int err;

		get_random_bytes(plain, MTHCA_MESSAGE);
		get_random_bytes(first, MTHCA_HALF_MESSAGE);
		get_random_bytes(second, MTHCA_HALF_MESSAGE);

		err = write ? mthca_trial_write(trial, lkey, address) :
			      mthca_trial_read(trial, lkey, address);
		if (err)
			return err;
		if (memcmp(plain, first, MTHCA_HALF_MESSAGE) ||
		    memcmp(plain + MTHCA_HALF_MESSAGE, second, MTHCA_HALF_MESSAGE))
			return -EILSEQ;
	}
	return 0;
}

/* mthca_mpt_create() as a verb. */
int mthca_trial_create_mpt(struct mthca_trial *trial, struct mthca_mpt *mpt,
			   mthca_page_source *source, void *cursor)
{
	struct mthca_verb verb;
	int err = mthca_verb_begin(trial->dev, &verb, false);

	if (err)
		return err;
	err = mthca_mpt_create(trial->dev, mpt, source, cursor);
	mthca_verb_end(trial->dev, &verb);
	return err;
}

static int mthca_trial_add_buffer(struct mthca_trial *trial)
{
	struct mthca_dev *dev = trial->dev;
	struct mthca_verb verb;
	int err = mthca_verb_begin(dev, &verb, false);

	if (err)
		return err;
	err = mthca_ring_create(dev, &trial->buffer, MTHCA_TRIAL_PAGES * MTHCA_PAGE_SIZE,
				trial->loop->pd.pdn, MTHCA_MPT_LOCAL_WRITE);
	if (!err) {
		err = mthca_ring_install(dev, &trial->buffer);
		if (err)
			mthca_ring_destroy(dev, &trial->buffer);
	}
	mthca_verb_end(dev, &verb);
	return err;
}

/* Runs @test on an active port. Returns an error only if it could not be done. */
int mthca_run_trial(struct mthca_dev *dev, u32 port, u16 lid, int (*test)(struct mthca_trial *))
{
	struct mthca_trial trial = { .dev = dev, .start = mthca_stamp_now(dev) };
	int err;

	trial.loop = mthca_loopback_create(dev, 0);
	if (IS_ERR(trial.loop))
		return PTR_ERR(trial.loop);

	err = mthca_loopback_connect(trial.loop, port, lid);
	if (!err)
		err = mthca_trial_add_buffer(&trial);
	if (err)
		goto destroy_loop;

	/* Without this, a broken loopback would be blamed on what is tested. */
	err = mthca_trial_read(&trial, trial.buffer.mpt.lkey, MTHCA_MESSAGE);
	if (!err)
		err = test(&trial);

	mthca_ring_destroy(dev, &trial.buffer);
	trial.loop->pd.quarantined |= trial.buffer.mpt.quarantined;
destroy_loop:
	mthca_loopback_destroy(trial.loop);
	return err;
}
