/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The tests that move a message through an MPT, and what they share. */

#ifndef MTHCA_DEVICE_TRIAL_H
#define MTHCA_DEVICE_TRIAL_H

#include "device/loopback.h"

#define MTHCA_HALF_MESSAGE	128
#define MTHCA_MESSAGE		(2 * MTHCA_HALF_MESSAGE)

/* The pages of a trial's buffer. The first holds the message's other end. */
#define MTHCA_TRIAL_PAGES	3

struct mthca_trial {
	struct mthca_dev *dev;
	struct mthca_loopback *loop;
	struct mthca_ring buffer;
	struct mthca_stamp start;
};

/* These return an error only if the test could not be done. */
int mthca_test_remapping(struct mthca_trial *trial);
int mthca_test_large_pages(struct mthca_trial *trial);

/* remap_test.c */
bool mthca_remapping_needs_test(struct mthca_dev *dev);

/* trial.c */
int mthca_run_trial(struct mthca_dev *dev, u32 port, u16 lid, int (*test)(struct mthca_trial *));
int mthca_trial_create_mpt(struct mthca_trial *trial, struct mthca_mpt *mpt,
			   mthca_page_source *source, void *cursor);
int mthca_trial_read(struct mthca_trial *trial, u32 lkey, u64 address);
int mthca_trial_transfer(struct mthca_trial *trial, u32 lkey, u64 address, u8 *first, u8 *second);

#endif
