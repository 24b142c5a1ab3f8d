// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The geometry of queues, which processes rely on, and static rates. */

#include "datapath/datapath.h"
#include "port/port.h"
#include "verbs/verbs.h"
#include "fake.h"

static struct mthca_dev *bare_device(struct kunit *test)
{
	struct mthca_dev *dev = kunit_kzalloc(test, sizeof(*dev), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, dev);
	return dev;
}

static void qp_layouts(struct kunit *test)
{
	enum { RC = MTHCA_SERVICE_RC, UC = MTHCA_SERVICE_UC, UD = MTHCA_SERVICE_UD,
	       MLX = MTHCA_SERVICE_MLX };
	/* Capabilities: sends, receives, send and receive entries, inline bytes. */
	static const struct {
		bool memfree;
		int service;
		struct ib_qp_cap asked, given;
		u32 send_stride, recv_stride, send_offset;
	} rows[] = {
		{ false, RC, { 5, 3, 1, 1, 0 }, { 5, 3, 2, 3, 28 }, 64, 64, 192 },
		{ true, RC, { 5, 3, 1, 1, 0 }, { 8, 4, 2, 3, 28 }, 64, 64, 256 },
		{ true, RC, { 1, 0, 0, 0, 0 }, { 1, 0, 2, 3, 28 }, 64, 64, 0 },
		{ false, RC, { 5, 3, 3, 4, 0 }, { 5, 3, 6, 7, 92 }, 128, 128, 384 },
		{ false, UC, { 1, 3, 1, 1, 28 }, { 1, 3, 2, 3, 28 }, 64, 64, 192 },
		{ false, UC, { 1, 3, 1, 1, 29 }, { 1, 3, 6, 3, 92 }, 128, 64, 256 },
		{ true, UD, { 4, 4, 0, 1, 0 }, { 4, 4, 4, 3, 60 }, 128, 64, 256 },
		{ true, UD, { 4, 4, 27, 27, 428 }, { 4, 4, 27, 27, 428 }, 512, 512, 2048 },
		{ true, RC, { 4, 1, 1, 1, 460 }, { 4, 1, 27, 3, 460 }, 512, 64, 512 },
		{ false, RC, { 2, 1, 59, 59, 972 }, { 2, 1, 59, 59, 972 }, 1024, 1024, 1024 },
		{ true, RC, { 16384, 1 }, { 16384, 1, 2, 3, 28 }, 64, 64, 64 },
		/* These are refused. */
		{ true, RC, { 16385, 1 } },
		{ false, RC, { 1, 65536 } },
		{ true, RC, { 1, 1, 28, 1 } },
		{ true, RC, { 1, 1, 1, 28 } },
		{ true, MLX, { 1, 1, 26, 1 } },
		{ true, RC, { 1, 1, 1, 1, 461 } },
		{ true, UD, { 1, 1, 1, 1, 429 } },
		{ false, RC, { 1, 1, 1, 1, 973 } },
		{ false, RC, { 1, 1, 1, 1, U32_MAX } },
	};
	struct mthca_dev *dev = bare_device(test);

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		struct mthca_qp_layout layout;
		struct ib_qp_cap given;
		int err;

		dev->memfree = rows[i].memfree;
		dev->limits = fake_limits(dev->memfree);
		err = mthca_qp_layout(dev, rows[i].service, &rows[i].asked, true, &layout);
		KUNIT_ASSERT_EQ_MSG(test, err, rows[i].send_stride ? 0 : -EINVAL, "row %d", i);
		if (err)
			continue;

		given = (struct ib_qp_cap){ layout.sq.depth, layout.rq.depth, layout.sq.max_sge,
					    layout.rq.max_sge, layout.max_inline };
		KUNIT_EXPECT_MEMEQ_MSG(test, &given, &rows[i].given, sizeof(given), "row %d", i);
		KUNIT_EXPECT_EQ_MSG(test, BIT(layout.sq.shift), rows[i].send_stride, "row %d", i);
		KUNIT_EXPECT_EQ_MSG(test, BIT(layout.rq.shift), rows[i].recv_stride, "row %d", i);
		KUNIT_EXPECT_EQ_MSG(test, layout.sq.offset, rows[i].send_offset, "row %d", i);
		KUNIT_EXPECT_EQ(test, layout.size,
				rows[i].send_offset + given.max_send_wr * rows[i].send_stride);

		/* The kernel gets inline data only if it asks. */
		err = mthca_qp_layout(dev, rows[i].service, &rows[i].asked, false, &layout);
		KUNIT_ASSERT_EQ(test, err, 0);
		KUNIT_EXPECT_EQ(test, layout.max_inline,
				rows[i].asked.max_inline_data ? given.max_inline_data : 0);
	}
}

static void srq_layouts(struct kunit *test)
{
	static const struct {
		bool memfree;
		struct ib_srq_attr asked;
		u32 slots, stride;
	} rows[] = {
		{ false, { 10, 1 }, 11, 64 },
		{ true, { 10, 3 }, 16, 64 },
		{ true, { 15, 4 }, 16, 128 },
		{ true, { 16, 27 }, 32, 512 },
		{ false, { 65535, 31 }, 65536, 512 },
		/* These are refused. */
		{ false, { 1, 32 } },
		{ true, { 16385, 1 } },
		{ true, { U32_MAX, 1 } },
	};
	struct mthca_dev *dev = bare_device(test);

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		struct mthca_wq_layout layout;

		dev->memfree = rows[i].memfree;
		dev->limits = fake_limits(dev->memfree);
		KUNIT_ASSERT_EQ_MSG(test, mthca_srq_layout(dev, &rows[i].asked, &layout),
				    rows[i].slots ? 0 : -EINVAL, "row %d", i);
		if (!rows[i].slots)
			continue;
		KUNIT_EXPECT_EQ_MSG(test, layout.depth, rows[i].slots, "row %d", i);
		KUNIT_EXPECT_EQ_MSG(test, BIT(layout.shift), rows[i].stride, "row %d", i);
		KUNIT_EXPECT_EQ(test, layout.max_sge, rows[i].asked.max_sge);
	}
}

static void cq_sizes(struct kunit *test)
{
	static const int rows[][2] = { { 1, 1 }, { 2, 3 }, { 7, 7 }, { 8, 15 }, { 200, 255 } };
	struct fake *fake = fake_device(test, false);
	struct ib_cq *ibcq;

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		ibcq = &fake_cq(fake, rows[i][0])->ibcq;
		KUNIT_EXPECT_EQ(test, ibcq->cqe, rows[i][1]);
	}
	KUNIT_EXPECT_EQ(test, mthca_resize_cq(ibcq, 0, NULL), -EINVAL);
	KUNIT_EXPECT_EQ(test, mthca_resize_cq(ibcq, 131072, NULL), -EINVAL);
}

static void static_rates(struct kunit *test)
{
	static const struct {
		bool memfree;
		u16 supported;
		u8 port_rate;	/* in units of 2.5 Gb/s */
		enum ib_rate asked;
		u8 code;
		enum ib_rate read_back;
	} rows[] = {
		{ false, 0xf, 4, IB_RATE_PORT_CURRENT, 0, IB_RATE_PORT_CURRENT },
		{ false, 0xf, 4, IB_RATE_10_GBPS, 0, IB_RATE_PORT_CURRENT },
		{ false, 0xf, 4, IB_RATE_2_5_GBPS, 1, IB_RATE_2_5_GBPS },
		{ false, 0xf, 8, IB_RATE_10_GBPS, 2, IB_RATE_10_GBPS },
		{ false, 0xf, 4, IB_RATE_5_GBPS, 3, IB_RATE_5_GBPS },
		{ false, 0x3, 4, IB_RATE_5_GBPS, 1, IB_RATE_2_5_GBPS },
		{ true, 0xf, 8, IB_RATE_40_GBPS, 0, IB_RATE_PORT_CURRENT },
		{ true, 0xf, 8, IB_RATE_10_GBPS, 3, IB_RATE_10_GBPS },
		{ true, 0xf, 8, IB_RATE_5_GBPS, 1, IB_RATE_5_GBPS },
		{ true, 0xf, 8, IB_RATE_2_5_GBPS, 2, IB_RATE_2_5_GBPS },
		{ true, 0xf, 4, IB_RATE_2_5_GBPS, 1, IB_RATE_2_5_GBPS },
		{ true, 0x3, 8, IB_RATE_10_GBPS, 1, IB_RATE_2_5_GBPS },
	};
	struct mthca_dev *dev = bare_device(test);

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		dev->memfree = rows[i].memfree;
		dev->limits.rates = rows[i].supported;
		dev->port[1].rate = rows[i].port_rate;
		KUNIT_EXPECT_EQ_MSG(test, mthca_rate_to_code(dev, 2, rows[i].asked), rows[i].code,
				    "row %d", i);
		KUNIT_EXPECT_EQ_MSG(test, mthca_code_to_rate(dev, 2, rows[i].code),
				    rows[i].read_back, "row %d", i);
	}
}

static struct kunit_case layout_cases[] = {
	KUNIT_CASE(qp_layouts),
	KUNIT_CASE(srq_layouts),
	KUNIT_CASE(cq_sizes),
	KUNIT_CASE(static_rates),
	{}
};

static struct kunit_suite layout_suite = { .name = "mthca_layout", .test_cases = layout_cases };

kunit_test_suite(layout_suite);
