// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Module parameters, the layout of the context tables, and keys. */

#include "base/base.h"
#include "fake.h"

struct param {
	const char *name;
	size_t offset;
};

#define PARAM(name) { #name, offsetof(struct mthca_params, name) }

static int *param_at(struct mthca_params *params, struct param param)
{
	return (void *)params + param.offset;
}

static void parameters_are_corrected(struct kunit *test)
{
	static const struct {
		struct param param;
		int given, used;
	} rows[] = {
		{ PARAM(num_qp), 0, 65536 },
		{ PARAM(num_qp), 4097, 8192 },
		{ PARAM(num_qp), 4096, 4096 },
		{ PARAM(num_qp), INT_MAX, SZ_1G },
		{ PARAM(rdb_per_qp), -1, 4 },
		{ PARAM(rdb_per_qp), 5, 8 },
		{ PARAM(num_cq), INT_MIN, 65536 },
		{ PARAM(num_mcg), 0, 8192 },
		{ PARAM(num_mpt), 0, 131072 },
		{ PARAM(num_mtt), 0, 1048576 },
		{ PARAM(num_udav), 0, 32768 },
		{ PARAM(log_mtts_per_seg), 0, 3 },
		{ PARAM(log_mtts_per_seg), 1, 1 },
		{ PARAM(log_mtts_per_seg), 5, 5 },
		{ PARAM(log_mtts_per_seg), 6, 3 },
	};

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		struct mthca_params params = mthca_default_params;
		int *value = param_at(&params, rows[i].param);

		*value = rows[i].given;
		mthca_params_correct(&params);
		KUNIT_EXPECT_EQ_MSG(test, *value, rows[i].used, "%s=%d", rows[i].param.name,
				    rows[i].given);
	}
}

static void bad_parameters_are_named(struct kunit *test)
{
	static const struct {
		struct param param;
		int value;
		bool fits;
	} rows[] = {
		{ PARAM(num_qp), 1024, false },
		{ PARAM(num_qp), 2048, true },
		{ PARAM(num_qp), SZ_16M, true },
		{ PARAM(num_qp), SZ_32M, false },
		{ PARAM(rdb_per_qp), 128, true },
		{ PARAM(rdb_per_qp), 256, false },
		{ PARAM(num_cq), 128, false },
		{ PARAM(num_cq), SZ_128K, true },
		{ PARAM(num_cq), SZ_256K, false },
		{ PARAM(num_mcg), 1, false },
		{ PARAM(num_mpt), 16, false },
		{ PARAM(num_mpt), SZ_32M, false },
		{ PARAM(num_mtt), 1, false },
		/* The completion EQ alone takes this many segments of 8 pages. */
		{ PARAM(num_mtt), SZ_2M / PAGE_SIZE / 8, false },
		{ PARAM(num_mtt), 256, true },
		{ PARAM(num_mtt), SZ_1G, false },
	};
	struct mthca_limits limits = fake_limits(true);
	struct mthca_bad_param bad_param;

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		struct mthca_params params = mthca_default_params;

		*param_at(&params, rows[i].param) = rows[i].value;
		KUNIT_EXPECT_EQ_MSG(test, mthca_profile_fits(&params, &limits, &bad_param),
				    rows[i].fits, "%s=%d", rows[i].param.name, rows[i].value);
		if (!rows[i].fits)
			KUNIT_EXPECT_STREQ(test, bad_param.name, rows[i].param.name);
	}
}

static void defaults_shrink_to_the_card(struct kunit *test)
{
	struct mthca_params params = mthca_default_params;
	struct mthca_limits limits = fake_limits(true);
	struct mthca_bad_param bad_param;

	KUNIT_EXPECT_FALSE(test, mthca_profile_shrink(&params, &limits));

	limits.qp.max = SZ_8K;
	limits.eq_size = SZ_32K;
	limits.mgm.max = SZ_4K;
	limits.mpt.max = SZ_16K;
	KUNIT_EXPECT_TRUE(test, mthca_profile_shrink(&params, &limits));
	KUNIT_EXPECT_EQ(test, params.num_qp, SZ_8K);
	KUNIT_EXPECT_EQ(test, params.num_cq, SZ_32K);
	KUNIT_EXPECT_EQ(test, params.num_mcg, SZ_4K);
	KUNIT_EXPECT_EQ(test, params.num_mpt, SZ_16K);
	KUNIT_EXPECT_TRUE(test, mthca_profile_fits(&params, &limits, &bad_param));

	/* Whoever asks for more than the default must hear that it cannot be had. */
	params.num_mcg = SZ_16K;
	KUNIT_EXPECT_FALSE(test, mthca_profile_shrink(&params, &limits));
	KUNIT_EXPECT_FALSE(test, mthca_profile_fits(&params, &limits, &bad_param));
}

static void default_tables_on_tavor(struct kunit *test)
{
	static const u64 offsets[MTHCA_NUM_TABLES] = {
		[MTHCA_TABLE_QPC] = 0x4000000,
		[MTHCA_TABLE_RDB] = 0x5000000,
		[MTHCA_TABLE_MPT] = 0x5800000,
		[MTHCA_TABLE_CQC] = 0x6000000,
		[MTHCA_TABLE_QPC_EXT] = 0x6400000,
		[MTHCA_TABLE_MGM] = 0x6600000,
		[MTHCA_TABLE_AV] = 0x6800000,
		[MTHCA_TABLE_UAR_SCRATCH] = 0x6900000,
		[MTHCA_TABLE_SRQC] = 0x6910000,
		[MTHCA_TABLE_EQC] = 0x6918000,
	};
	struct mthca_limits limits = fake_limits(false);
	struct mthca_profile profile;
	const u64 ddr = 3 * SZ_4G;

	mthca_profile_lay_out(&mthca_default_params, &limits, false, ddr, &profile);
	KUNIT_EXPECT_EQ(test, profile.size, 0x6918800);
	for (int id = 0; id < MTHCA_NUM_TABLES; id++)
		if (offsets[id] || id == MTHCA_TABLE_MTT)
			KUNIT_EXPECT_EQ_MSG(test, profile.table[id].start, ddr + offsets[id],
					    "table %d", id);
	KUNIT_EXPECT_STREQ(test, mthca_profile_largest_param(&profile), "num_mtt");
}

static void default_tables_on_arbel(struct kunit *test)
{
	static const u64 addresses[MTHCA_NUM_TABLES] = {
		[MTHCA_TABLE_MTT] = 0x20000000,
		[MTHCA_TABLE_QPC] = 0x24000000,
		[MTHCA_TABLE_RDB] = 0x25000000,
		[MTHCA_TABLE_MPT] = 0x25800000,
		[MTHCA_TABLE_CQC] = 0x26000000,
		[MTHCA_TABLE_QPC_EXT] = 0x26400000,
		[MTHCA_TABLE_MGM] = 0x26600000,
		[MTHCA_TABLE_UAR_SCRATCH] = 0x26800000,
		[MTHCA_TABLE_SRQC] = 0x26810000,
	};
	struct mthca_limits limits = fake_limits(true);
	struct mthca_profile profile;

	limits.qpc_ext_size = 32;
	mthca_profile_lay_out(&mthca_default_params, &limits, true, 0, &profile);
	for (int id = 0; id < MTHCA_NUM_TABLES; id++)
		if (addresses[id] || id == MTHCA_TABLE_UARC)
			KUNIT_EXPECT_EQ_MSG(test, profile.table[id].start, addresses[id],
					    "table %d", id);
	/* The UAR contexts are larger, but no parameter shrinks them. */
	KUNIT_EXPECT_STREQ(test, mthca_profile_largest_param(&profile), "num_mtt");
}

static void expect_aligned_and_apart(struct kunit *test, const struct mthca_profile *profile)
{
	const struct mthca_extent *end = profile->table + MTHCA_NUM_TABLES;

	for (const struct mthca_extent *a = profile->table; a < end; a++) {
		if (!a->size)
			continue;
		KUNIT_EXPECT_TRUE(test, IS_ALIGNED(a->start, a->size));
		KUNIT_EXPECT_LE(test, a->start + a->size, profile->size);
		for (const struct mthca_extent *b = profile->table; b < a; b++)
			KUNIT_EXPECT_TRUE(test, a->start >= b->start + b->size ||
					  b->start >= a->start + a->size);
	}
}

static void any_tables_are_aligned_and_apart(struct kunit *test)
{
	for (int i = 0; i < 28; i++) {
		struct mthca_params params = mthca_default_params;
		struct mthca_limits limits = fake_limits(i % 2);
		struct mthca_profile profile;

		params.num_qp = 2048 << i / 2;
		params.num_mcg = 2 << i % 13;
		params.num_mtt = SZ_64M >> i % 17;
		params.log_mtts_per_seg = 5 - i % 5;
		mthca_profile_lay_out(&params, &limits, i % 2, 0, &profile);

		expect_aligned_and_apart(test, &profile);
		KUNIT_EXPECT_EQ(test, profile.table[MTHCA_TABLE_MTT].entries,
				(u64)params.num_mtt << params.log_mtts_per_seg);
		/* A Tavor has no segment of less than eight entries. */
		KUNIT_EXPECT_EQ(test, profile.log_mtt_segment, max(5 - i % 5, i % 2 ? 1 : 3));
	}
}

static void the_mtt_grows_with_the_ram(struct kunit *test)
{
	/* The default table maps 32 GiB. Pages are of 4 KiB. */
	static const struct {
		u64 ram_gib, max_mtts, icm_size;
		int num_mtt;
	} rows[] = {
		{ 1, SZ_2G, 0x7fc0000000, SZ_1M },
		{ 15, SZ_2G, 0x7fc0000000, SZ_1M },
		{ 16, SZ_2G, 0x7fc0000000, SZ_2M },
		{ 200, SZ_2G, 0x7fc0000000, SZ_16M },
		{ SZ_1M, SZ_2G, 0x7fc0000000, SZ_256M },
		{ 200, SZ_32M, 0x7fc0000000, SZ_4M },
		{ 200, SZ_2G, SZ_1G, SZ_4M },
	};
	struct mthca_limits limits = fake_limits(true);

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		limits.max_mtts = rows[i].max_mtts;
		limits.icm_size = rows[i].icm_size;
		KUNIT_EXPECT_EQ_MSG(test, mthca_profile_num_mtt(&mthca_default_params, &limits,
								rows[i].ram_gib << 18),
				    rows[i].num_mtt, "row %d", i);
	}
}

static void keys_keep_their_index_and_change_on_reuse(struct kunit *test)
{
	static const u32 indexes[] = { 16, 24, 0x100, SZ_128K - 1 };

	for (int i = 0; i < 2 * ARRAY_SIZE(indexes); i++) {
		u32 index = indexes[i / 2], previous = 0;
		bool sinai = i % 2;

		for (u32 generation = 0; generation < 600; generation++) {
			u32 key = mthca_stored_key(generation * SZ_128K + index, SZ_128K, sinai);

			KUNIT_ASSERT_EQ(test, key % SZ_128K, index);
			KUNIT_ASSERT_NE(test, key, previous);
			/* This one ends a scatter list. */
			KUNIT_ASSERT_NE(test, key, 0x100);
			if (sinai)
				KUNIT_ASSERT_EQ(test, key >> 23 & 1, key >> 3 & 1);
			previous = key;
		}
	}
}

static void visible_keys_give_their_index(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, mthca_lkey_index(&fake_device(test, false)->dev, 0x77000010), 0x10);
	KUNIT_EXPECT_EQ(test, mthca_lkey_index(&fake_device(test, true)->dev, 0x00001077), 0x10);
}

static struct kunit_case profile_cases[] = {
	KUNIT_CASE(parameters_are_corrected),
	KUNIT_CASE(bad_parameters_are_named),
	KUNIT_CASE(defaults_shrink_to_the_card),
	KUNIT_CASE(default_tables_on_tavor),
	KUNIT_CASE(default_tables_on_arbel),
	KUNIT_CASE(any_tables_are_aligned_and_apart),
	KUNIT_CASE(the_mtt_grows_with_the_ram),
	KUNIT_CASE(keys_keep_their_index_and_change_on_reuse),
	KUNIT_CASE(visible_keys_give_their_index),
	{}
};

static struct kunit_suite profile_suite = { .name = "mthca_profile", .test_cases = profile_cases };

kunit_test_suite(profile_suite);
