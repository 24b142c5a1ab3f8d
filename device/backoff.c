// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Back-off
 *
 * Each automatic reset raises a count, and each stretch of good service lowers it. While
 * the count is low the reset comes at once, and then after a growing back-off. At last the
 * card is failed, and is retried slowly for as long as it takes.
 */

#include "base/base.h"
#include "device/device.h"

#define MTHCA_IMMEDIATE_RESETS	3
#define MTHCA_MAX_RESETS	6
#define MTHCA_GOOD_SERVICE	(10 * HZ)
#define MTHCA_FIRST_RETRY_SECS	10U
#define MTHCA_LONGEST_RETRY_SECS	300U

/* Seconds before the next reset, or -1 if the card has failed. */
int mthca_backoff_seconds(unsigned int reset_count)
{
	if (reset_count >= MTHCA_MAX_RESETS)
		return -1;
	return reset_count < MTHCA_IMMEDIATE_RESETS ? 0 : BIT(reset_count - MTHCA_IMMEDIATE_RESETS);
}

unsigned int mthca_retry_seconds(unsigned int retries)
{
	return min(MTHCA_FIRST_RETRY_SECS << min(retries, 8U), MTHCA_LONGEST_RETRY_SECS);
}

/* Good service ends at the firmware's last success, since a hang takes long to notice. */
void mthca_age_resets(struct mthca_card *card)
{
	struct mthca_recovery *recovery = &card->recovery;
	long served;

	if (recovery->state != MTHCA_RUNNING)
		return;

	served = READ_ONCE(card->dev->cmd.last_success) - recovery->started;
	recovery->reset_count -= clamp_t(long, served / MTHCA_GOOD_SERVICE, 0,
					 recovery->reset_count);
	if (recovery->reset_count < MTHCA_MAX_RESETS)
		recovery->retries = 0;
}

void mthca_end_backoff(struct mthca_card *card)
{
	card->recovery.reset_count = 0;
	card->recovery.retries = 0;
}

/**
 * mthca_failure_may_pass() - whether a start that failed is worth repeating at once
 * @cause: of the failure
 * @refused_command: the firmware refused one on the way
 *
 * Return: false for what only a person can mend, such as a parameter or the flash.
 */
bool mthca_failure_may_pass(enum mthca_cause cause, bool refused_command)
{
	enum mthca_fault_class class = mthca_causes[cause].class;

	if (cause == MTHCA_CAUSE_START_FAILED)
		return refused_command;
	return class == MTHCA_CLASS_FATAL || class == MTHCA_CLASS_LOST ||
	       cause == MTHCA_CAUSE_RESET_FAILED;
}
