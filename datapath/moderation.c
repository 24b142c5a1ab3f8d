// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Moderation
 *
 * Holding off a CQ's events helps a stream, and hurts a consumer that waits for each
 * completion before it causes the next. Their rates can be the same, so only a trial tells
 * them apart. A sample without holdoffs sets a pace, and holdoffs then go on for as long as
 * the completions keep up with it. A trial that fails at once makes the next sample longer,
 * so a consumer that waits is hardly ever delayed.
 */

#include <linux/hash.h>

#include "datapath/datapath.h"

#define MTHCA_MIN_SAMPLE_ARMS	32U
#define MTHCA_MAX_SAMPLE_ARMS	8192U

/* The events that a holdoff is to stand for. A timer costs more than one. */
#define MTHCA_BEST_BATCH	8
#define MTHCA_LEAST_BATCH	3

/* A trial has succeeded after so many holdoffs. */
#define MTHCA_TRIAL_HOLDOFFS	4
/* A load that has grown since the sample would be held at the sample's pace. */
#define MTHCA_MAX_HOLDOFFS	64
/* For how many holdoffs a burst can excuse a lull. */
#define MTHCA_MAX_LEAD		16
/* The share of the pace that may be lost. */
#define MTHCA_TOLERANCE		16

void mthca_moderation_set(struct mthca_moderation *moderation, u16 count, u16 period_us)
{
	*moderation = (struct mthca_moderation){
		.count = count,
		.period_us = period_us,
		.sample_arms = MTHCA_MIN_SAMPLE_ARMS,
	};
}

/* Nobody counts the completions as they come, so their pace must do. A lull alters it little. */
static u32 mthca_fixed_holdoff(struct mthca_moderation *moderation, u32 completions, u64 elapsed_ns)
{
	u32 period_ns = moderation->period_us * NSEC_PER_USEC;
	u32 slowest_ns = min(2 * moderation->completion_ns, period_ns) ?: period_ns;

	if (moderation->count == 1)
		return 0;
	if (!moderation->count)
		return period_ns;

	moderation->completion_ns = min_t(u64, div_u64(elapsed_ns, completions ?: 1), slowest_ns);
	return min_t(u64, period_ns, mul_u32_u32(moderation->completion_ns, moderation->count));
}

static void mthca_end_sample(struct mthca_moderation *moderation, u32 completions, u64 elapsed_ns,
			     u32 limit_ns)
{
	u64 event_ns = div_u64(elapsed_ns, moderation->sample_arms);

	if (!completions || MTHCA_LEAST_BATCH * event_ns >= limit_ns)
		return;

	moderation->holdoff_ns = min_t(u64, MTHCA_BEST_BATCH * event_ns, limit_ns);
	moderation->completion_ns = div_u64(elapsed_ns + elapsed_ns / MTHCA_TOLERANCE, completions);
	moderation->holdoffs = 0;
	moderation->lead_ns = event_ns;
}

static void mthca_check_pace(struct mthca_moderation *moderation, u32 completions, u64 elapsed_ns)
{
	s64 gain_ns = mul_u32_u32(completions, moderation->completion_ns) - elapsed_ns;

	moderation->lead_ns = min_t(s64, moderation->lead_ns + gain_ns,
				    MTHCA_MAX_LEAD * moderation->holdoff_ns);
	if (++moderation->holdoffs < MTHCA_MAX_HOLDOFFS && moderation->lead_ns >= 0)
		return;

	moderation->holdoff_ns = 0;
	if (moderation->holdoffs > MTHCA_TRIAL_HOLDOFFS)
		moderation->sample_arms = MTHCA_MIN_SAMPLE_ARMS;
	else
		moderation->sample_arms = min(2 * moderation->sample_arms, MTHCA_MAX_SAMPLE_ARMS);
	/* CQs that work in step must not have their trials together, or one would fail them all. */
	moderation->sample_arms += hash_64(moderation->since_ns, ilog2(MTHCA_MIN_SAMPLE_ARMS));
}

/**
 * mthca_moderate() - choose the holdoff of an arming
 * @moderation: the CQ's, whose armings have run out. It gets new ones.
 * @consumer: counts the CQ's completions
 * @now_ns: the time
 * @limit_ns: the longest holdoff that the load may decide on
 *
 * Return: the holdoff in nanoseconds, or 0 to arm the CQ on the card.
 */
u32 mthca_moderate(struct mthca_moderation *moderation, u32 consumer, u64 now_ns, u32 limit_ns)
{
	u32 completions = consumer - moderation->consumer;
	u64 elapsed_ns = now_ns - moderation->since_ns;

	moderation->consumer = consumer;
	moderation->since_ns = now_ns;
	if (moderation->count || moderation->period_us)
		return mthca_fixed_holdoff(moderation, completions, elapsed_ns);

	if (moderation->holdoff_ns)
		mthca_check_pace(moderation, completions, elapsed_ns);
	else
		mthca_end_sample(moderation, completions, elapsed_ns, limit_ns);
	if (!moderation->holdoff_ns)
		moderation->arms_left = moderation->sample_arms;
	return moderation->holdoff_ns;
}
