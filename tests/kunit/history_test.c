// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The rings of commands and faults. */

#include <rdma/ib_mad.h>

#include "base/base.h"
#include "fake.h"

static struct mthca_card *new_card(struct kunit *test)
{
	struct fake *fake = fake_device(test, false);

	fake->card.dev = &fake->dev;
	return &fake->card;
}

static void note_fault(struct mthca_card *card, enum mthca_cause cause)
{
	struct mthca_fault fault = { .cause = cause };

	mthca_note_fault(card, &fault);
}

static void the_last_sixteen_faults_are_kept(struct kunit *test)
{
	struct mthca_card *card = new_card(test);
	struct mthca_fault fault = {};

	KUNIT_EXPECT_FALSE(test, mthca_next_fault(card, &fault));
	for (int i = 0; i < 20; i++) {
		note_fault(card, MTHCA_CAUSE_PARITY);
		mthca_close_faults(card, MTHCA_PATH_IN_PLACE, NULL);
	}

	for (u32 number = 5; number <= 20; number++) {
		KUNIT_ASSERT_TRUE(test, mthca_next_fault(card, &fault));
		KUNIT_EXPECT_EQ(test, fault.number, number);
		KUNIT_EXPECT_EQ(test, fault.path, MTHCA_PATH_IN_PLACE);
	}
	KUNIT_EXPECT_FALSE(test, mthca_next_fault(card, &fault));
}

static void failed_starts_share_an_entry(struct kunit *test)
{
	struct mthca_card *card = new_card(test);
	struct mthca_fault fault = {};

	for (int i = 0; i < 100; i++)
		note_fault(card, MTHCA_CAUSE_PARITY);
	mthca_close_faults(card, MTHCA_PATH_NEW_DEVICE, "why");

	KUNIT_ASSERT_TRUE(test, mthca_next_fault(card, &fault));
	KUNIT_EXPECT_EQ(test, fault.number, 1);
	KUNIT_EXPECT_EQ(test, fault.repeats, 0);
	KUNIT_EXPECT_STREQ(test, fault.fallback_reason, "why");
	KUNIT_ASSERT_TRUE(test, mthca_next_fault(card, &fault));
	KUNIT_EXPECT_EQ(test, fault.repeats, 98);
	KUNIT_EXPECT_EQ(test, fault.path, MTHCA_PATH_NEW_DEVICE);
	KUNIT_EXPECT_FALSE(test, mthca_next_fault(card, &fault));
}

static void a_death_that_overtakes_the_return_stays_open(struct kunit *test)
{
	struct mthca_card *card = new_card(test);
	struct mthca_fault fault = {};

	note_fault(card, MTHCA_CAUSE_PARITY);
	mthca_declare_dead(card->dev, MTHCA_CAUSE_EQ_OVERFLOW);
	mthca_close_faults(card, MTHCA_PATH_IN_PLACE, NULL);

	KUNIT_ASSERT_TRUE(test, mthca_next_fault(card, &fault));
	KUNIT_EXPECT_EQ(test, fault.path, MTHCA_PATH_IN_PLACE);
	KUNIT_ASSERT_TRUE(test, mthca_next_fault(card, &fault));
	KUNIT_EXPECT_EQ(test, fault.path, MTHCA_PATH_NONE);
}

static void note_command(struct mthca_card *card, enum mthca_opcode opcode, u8 method, u8 status)
{
	struct ib_mad_hdr mad = { .method = method };
	struct mthca_cmd cmd = { .opcode = opcode, .in = &mad };

	mthca_note_answer(card, mthca_note_command(card, &cmd), status);
}

static void routine_commands_give_way(struct kunit *test)
{
	static const u16 kept[] = {
		MTHCA_OP_SW2HW_CQ, MTHCA_OP_MAD_IFC, MTHCA_OP_DIAG_RPRT, MTHCA_OP_NOP,
	};
	struct mthca_card *card = new_card(test);
	struct mthca_history *history = &card->fatal.history;

	note_command(card, MTHCA_OP_SW2HW_CQ, 0, MTHCA_STATUS_OK);
	note_command(card, MTHCA_OP_MAD_IFC, IB_MGMT_METHOD_SET, MTHCA_STATUS_OK);
	note_command(card, MTHCA_OP_DIAG_RPRT, 0, MTHCA_STATUS_BAD_OP);
	for (int i = 0; i < 20; i++) {
		note_command(card, MTHCA_OP_MAD_IFC, IB_MGMT_METHOD_GET, MTHCA_STATUS_OK);
		note_command(card, MTHCA_OP_NOP, 0, MTHCA_STATUS_OK);
	}

	KUNIT_ASSERT_EQ(test, history->commands, ARRAY_SIZE(kept));
	for (int i = 0; i < ARRAY_SIZE(kept); i++)
		KUNIT_EXPECT_EQ(test, history->command[i].opcode, kept[i]);
}

static struct kunit_case history_cases[] = {
	KUNIT_CASE(the_last_sixteen_faults_are_kept),
	KUNIT_CASE(failed_starts_share_an_entry),
	KUNIT_CASE(a_death_that_overtakes_the_return_stays_open),
	KUNIT_CASE(routine_commands_give_way),
	{}
};

static struct kunit_suite history_suite = { .name = "mthca_history", .test_cases = history_cases };

kunit_test_suite(history_suite);
