// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Command statuses, the error buffer, and the back-off between resets. */

#include "base/base.h"
#include "device/device.h"
#include "firmware/cmd.h"
#include "fake.h"

static void refuse(struct fake *fake, struct mthca_cmd *cmd)
{
	cmd->status = cmd->in_mod;
}

static void statuses_have_names_and_errnos(struct kunit *test)
{
	static const struct {
		u8 status;
		int err;
		const char *name;
	} rows[] = {
		{ 0x00, 0, "OK" },
		{ 0x01, -EIO, "INTERNAL_ERR" },
		{ 0x02, -EPERM, "BAD_OP" },
		{ 0x03, -EINVAL, "BAD_PARAM" },
		{ 0x04, -ENXIO, "BAD_SYS_STATE" },
		{ 0x05, -EBADF, "BAD_RESOURCE" },
		{ 0x06, -EBUSY, "RESOURCE_BUSY" },
		{ 0x07, -ENOMEM, "DDR_MEM_ERR" },
		{ 0x08, -ENOMEM, "EXCEED_LIM" },
		{ 0x09, -EBADF, "BAD_RES_STATE" },
		{ 0x0a, -EBADF, "BAD_INDEX" },
		{ 0x0b, -EFAULT, "BAD_NVMEM" },
		{ 0x0c, -EINVAL, "unknown" },
		{ 0x10, -EINVAL, "BAD_QP_STATE" },
		{ 0x20, -EFAULT, "BAD_SEG_PARAM" },
		{ 0x21, -EBUSY, "REG_BOUND" },
		{ 0x22, -EAGAIN, "LAM_NOT_PRESENT" },
		{ 0x30, -EBADMSG, "BAD_PKT" },
		{ 0x40, -ENOMEM, "BAD_SIZE" },
		{ 0xff, -EINVAL, "unknown" },
	};
	struct fake *fake = fake_device(test, false);

	fake->firmware = refuse;
	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		struct mthca_cmd cmd = {
			.opcode = MTHCA_OP_NOP,
			.in_mod = rows[i].status,
			.usual_status = rows[i].status,
		};

		KUNIT_EXPECT_STREQ(test, mthca_status_name(rows[i].status), rows[i].name);
		KUNIT_EXPECT_EQ_MSG(test, mthca_cmd_run(&fake->dev, &cmd), rows[i].err, "%s",
				    rows[i].name);
	}
	fake->firmware = NULL;
}

static void opcodes_have_names(struct kunit *test)
{
	static const struct {
		u16 opcode;
		const char *name;
	} rows[] = {
		{ 0x000, "unknown" }, { 0x001, "SYS_EN" }, { 0x007, "INIT_HCA" },
		{ 0x00d, "SW2HW_MPT" }, { 0x01e, "2ERR_QP" }, { 0x021, "2RST_QP" },
		{ 0x024, "MAD_IFC" }, { 0x02c, "RESIZE_CQ" }, { 0x031, "NOP" },
		{ 0x040, "ARM_SRQ" }, { 0x123, "unknown" }, { 0xff6, "RUN_FW" },
		{ 0xffa, "MAP_ICM" }, { 0xfff, "MAP_FA" },
	};

	for (int i = 0; i < ARRAY_SIZE(rows); i++)
		KUNIT_EXPECT_STREQ(test, mthca_opcode_name(rows[i].opcode), rows[i].name);
}

static void what_follows_from_a_death_does_not_hide_its_cause(struct kunit *test)
{
	struct fake *fake = fake_device(test, false);

	mthca_declare_dead(&fake->dev, MTHCA_CAUSE_EQ_OVERFLOW);
	mthca_declare_dead(&fake->dev, MTHCA_CAUSE_CMD_TIMEOUT);
	KUNIT_EXPECT_EQ(test, fake->card.fatal.dump.fault.cause, MTHCA_CAUSE_EQ_OVERFLOW);
}

static void error_buffers_are_decoded(struct kunit *test)
{
	static const struct {
		u32 buffer[3];
		const char *text;
	} rows[] = {
		{ { 0, 0, 0 }, "no fault" },
		{ { 0x00000001 }, "internal error" },
		{ { 0, 0, 0x05000000 }, "internal error" },
		{ { 0x02000000 }, "unknown error" },
		{ { 0x03abcdef }, "uplink bus error" },
		{ { 0x04000000 }, "DDR data error" },
		{ { 0x05000000, ~0U, ~0U }, "internal parity error" },
		{ { 0x06000000 }, "unknown error" },
		{ { ~0U, ~0U, ~0U }, "the card's registers read all ones" },
		{ { 0, ~0U, 0 }, "the card's registers read all ones" },
	};

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		enum mthca_cause cause = mthca_decode_error_buffer(rows[i].buffer, 3);

		KUNIT_EXPECT_STREQ_MSG(test, mthca_causes[cause].text, rows[i].text, "row %d", i);
	}
}

static void every_word_of_the_buffer_is_checked(struct kunit *test)
{
	struct fake *fake = fake_device(test, false);
	__be32 *buffer = &fake->regs[FAKE_ERROR_BUFFER / sizeof(*buffer)];

	fake->dev.fw.error_words = 16;
	fake->dev.catas.buffer_valid = true;
	buffer[16] = cpu_to_be32(1);
	mthca_check_error_buffer(&fake->dev);
	KUNIT_EXPECT_FALSE(test, mthca_is_dead(&fake->dev));

	buffer[15] = cpu_to_be32(1);
	mthca_check_error_buffer(&fake->dev);
	KUNIT_EXPECT_TRUE(test, mthca_is_dead(&fake->dev));
}

static void causes_have_distinct_names(struct kunit *test)
{
	for (int i = 0; i < MTHCA_NUM_CAUSES; i++) {
		KUNIT_ASSERT_TRUE_MSG(test, mthca_causes[i].name && mthca_causes[i].text, "%d", i);
		for (int j = 0; j < i; j++)
			KUNIT_EXPECT_STRNEQ(test, mthca_causes[i].name, mthca_causes[j].name);
	}
}

static void restarts_back_off_and_end(struct kunit *test)
{
	static const int delays[] = { 0, 0, 0, 1, 2, 4, -1, -1 };

	for (int reset_count = 0; reset_count < ARRAY_SIZE(delays); reset_count++)
		KUNIT_EXPECT_EQ(test, mthca_backoff_seconds(reset_count), delays[reset_count]);
	KUNIT_EXPECT_EQ(test, mthca_backoff_seconds(UINT_MAX), -1);
}

static void retries_slow_down_and_never_end(struct kunit *test)
{
	static const unsigned int delays[] = { 10, 20, 40, 80, 160, 300, 300 };

	for (int retries = 0; retries < ARRAY_SIZE(delays); retries++)
		KUNIT_EXPECT_EQ(test, mthca_retry_seconds(retries), delays[retries]);
	KUNIT_EXPECT_EQ(test, mthca_retry_seconds(UINT_MAX), 300);
}

static struct kunit_case fault_cases[] = {
	KUNIT_CASE(statuses_have_names_and_errnos),
	KUNIT_CASE(opcodes_have_names),
	KUNIT_CASE(what_follows_from_a_death_does_not_hide_its_cause),
	KUNIT_CASE(error_buffers_are_decoded),
	KUNIT_CASE(every_word_of_the_buffer_is_checked),
	KUNIT_CASE(causes_have_distinct_names),
	KUNIT_CASE(restarts_back_off_and_end),
	KUNIT_CASE(retries_slow_down_and_never_end),
	{}
};

static struct kunit_suite fault_suite = { .name = "mthca_fault", .test_cases = fault_cases };

kunit_test_suite(fault_suite);
