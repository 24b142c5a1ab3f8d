// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Which loads get their events held off. Time is simulated. */

#include "datapath/datapath.h"
#include "fake.h"

#define LIMIT_NS	250000
#define COMPLETIONS	100000

/* A completion comes each @gap_ns, but no more than @depth of them between two events. */
struct load {
	u32 gap_ns;
	u32 depth;
	struct mthca_moderation moderation;
	u64 now_ns;
	u32 consumer;
	u32 events;
	u32 longest_ns;
};

static struct load new_load(u32 gap_ns, u32 depth, u16 count, u16 period_us)
{
	struct load load = { .gap_ns = gap_ns, .depth = depth };

	mthca_moderation_set(&load.moderation, count, period_us);
	return load;
}

/* Returns the time that it took, in thousandths of that with no moderation. */
static u32 run(struct load *load)
{
	u32 first = load->consumer;
	u64 start = load->now_ns;

	for (load->events = 0; load->consumer - first < COMPLETIONS; load->events++) {
		u32 holdoff_ns = 0, batch;

		if (--load->moderation.arms_left <= 0)
			holdoff_ns = mthca_moderate(&load->moderation, load->consumer, load->now_ns,
						    LIMIT_NS);
		load->longest_ns = max(load->longest_ns, holdoff_ns);
		batch = clamp(DIV_ROUND_UP(holdoff_ns, load->gap_ns), 1U, load->depth);
		load->now_ns += max(holdoff_ns, batch * load->gap_ns);
		load->consumer += batch;
	}
	return div64_u64(1000 * (load->now_ns - start), (u64)COMPLETIONS * load->gap_ns);
}

static void a_stream_has_few_events(struct kunit *test)
{
	for (u32 gap_ns = 1000; gap_ns <= 50000; gap_ns += 7000) {
		struct load load = new_load(gap_ns, U32_MAX, 0, 0);

		run(&load);
		KUNIT_EXPECT_LT_MSG(test, load.events, COMPLETIONS * 2 / 5, "gap %u", gap_ns);
		KUNIT_EXPECT_LE(test, load.longest_ns, LIMIT_NS);
	}
}

static void a_consumer_that_waits_is_not_slowed(struct kunit *test)
{
	for (u32 depth = 1; depth <= 7; depth++) {
		struct load load = new_load(10000, depth, 0, 0);

		KUNIT_EXPECT_LE_MSG(test, run(&load), 1002, "depth %u", depth);
	}
}

static void a_quiet_cq_is_never_held_off(struct kunit *test)
{
	struct load load = new_load(LIMIT_NS / 2, U32_MAX, 0, 0);

	run(&load);
	KUNIT_EXPECT_EQ(test, load.longest_ns, 0);
}

/* At the old holdoff it keeps the old pace exactly, so only a new sample shows the loss. */
static void a_load_that_grows_is_not_held_at_its_old_pace(struct kunit *test)
{
	struct load load = new_load(30000, 8, 0, 0);

	run(&load);
	KUNIT_ASSERT_EQ(test, load.longest_ns, 240000);

	load.gap_ns = 3000;
	KUNIT_EXPECT_LT(test, run(&load), 1100);
}

static void a_consumer_can_set_the_holdoff(struct kunit *test)
{
	static const struct {
		u16 count, period_us;
		u32 per_event;
	} rows[] = {
		{ 0, 2000, 200 }, { 20, 2000, 20 }, { 500, 100, 10 }, { 1, 100, 1 }, { 20, 0, 1 },
	};

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		struct load load = new_load(10000, U32_MAX, rows[i].count, rows[i].period_us);

		run(&load);
		KUNIT_EXPECT_EQ_MSG(test, DIV_ROUND_CLOSEST(COMPLETIONS, load.events),
				    rows[i].per_event, "row %d", i);
	}
}

static struct kunit_case moderation_cases[] = {
	KUNIT_CASE(a_stream_has_few_events),
	KUNIT_CASE(a_consumer_that_waits_is_not_slowed),
	KUNIT_CASE(a_quiet_cq_is_never_held_off),
	KUNIT_CASE(a_load_that_grows_is_not_held_at_its_old_pace),
	KUNIT_CASE(a_consumer_can_set_the_holdoff),
	{}
};

static struct kunit_suite moderation_suite = {
	.name = "mthca_moderation",
	.test_cases = moderation_cases,
};

kunit_test_suite(moderation_suite);
