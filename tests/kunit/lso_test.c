// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Large sends: their WQEs, and their completions. A system test compares the packets. */

#include "base/base.h"
#include "datapath/datapath.h"
#include "verbs/verbs.h"
#include "fake.h"

#define DEPTH		8
#define SEND_DOORBELL	0x10
#define SIGNAL		0x8
#define SENT		0x0a800000
#define SEND_ERROR	0xff000000
#define FLUSHED		0x05

/* IPoIB, IPv4 and TCP, without options. */
static const u8 headers[44] __aligned(4) = { 0x08, [4] = 0x45, [13] = 6, [36] = 0x50 };

/* A QP with LSO, and the card's side of it. */
struct rig {
	struct kunit *test;
	struct fake *fake;
	struct mthca_cq *cq;
	struct mthca_qp *qp;
	struct mthca_ah *ah;
	u32 done;		/* WQEs */
	u32 producer;
	struct ib_wc wc[DEPTH];
};

static struct rig *rig_up(struct kunit *test)
{
	struct ib_qp_init_attr init = {
		.qp_type = IB_QPT_UD,
		.cap = { .max_send_wr = DEPTH, .max_send_sge = 4 },
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.create_flags = IB_QP_CREATE_IPOIB_UD_LSO,
	};
	struct rdma_ah_attr address = { .type = RDMA_AH_ATTR_TYPE_IB, .port_num = 1 };
	struct rig *rig = kunit_kzalloc(test, sizeof(*rig), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, rig);
	rig->test = test;
	rig->fake = fake_device(test, true);
	rig->fake->dev.limits.caps |= MTHCA_CAP_IPOIB_CSUM;
	rig->cq = fake_cq(rig->fake, DEPTH);
	rig->qp = fake_qp_from(rig->fake, init, rig->cq, NULL);
	rig->ah = fake_ah(rig->fake, &address);
	return rig;
}

static int post(struct rig *rig, struct ib_ud_wr wr)
{
	const struct ib_send_wr *bad;

	wr.ah = &rig->ah->ibah;
	return fake_post_send(rig->qp, &wr.wr, &bad);
}

static struct ib_ud_wr large_send(struct ib_sge *sges, int count, int mss)
{
	return (struct ib_ud_wr){
		.wr = { .opcode = IB_WR_LSO, .sg_list = sges, .num_sge = count },
		.header = (void *)headers,
		.hlen = sizeof(headers),
		.mss = mss,
	};
}

static int post_segments(struct rig *rig, u64 wr_id, u32 segments)
{
	struct ib_sge sge = { .length = 88 * segments };
	struct ib_ud_wr wr = large_send(&sge, 1, 88);

	wr.wr.wr_id = wr_id;
	return post(rig, wr);
}

static void *wqe_at(struct rig *rig, u32 count)
{
	return mthca_wqe_at(&rig->qp->ring, &rig->qp->sq.layout, count % DEPTH);
}

/* The card runs all that its doorbell record shows. From WQE @failing on, it fails. */
static void run_card(struct rig *rig, u32 failing)
{
	u32 posted = be32_to_cpu(rig->qp->sq.db.cpu->counter);

	KUNIT_ASSERT_LE(rig->test, posted - rig->done, DEPTH);
	for (; rig->done < posted; rig->done++) {
		u32 address = mthca_slot_offset(&rig->qp->sq.layout, rig->done % DEPTH);
		u32 syndrome = rig->done == failing ? 0x04 : FLUSHED;
		bool fails = rig->done >= failing;

		if (fails || be32_to_cpup(wqe_at(rig, rig->done) + 8) & SIGNAL)
			fake_put_entry(rig->test, mthca_cqe_at(&rig->cq->ring, rig->producer++),
				       (u32[8]) { rig->qp->qpn, [4] = syndrome << 24, [6] = address,
						  fails ? SEND_ERROR : SENT });
	}
}

/* Polls only while the card has given it cause to. Returns the completions. */
static int run_to_the_end(struct rig *rig, u32 failing)
{
	int found = 0;

	for (run_card(rig, failing); rig->producer != rig->cq->consumer; run_card(rig, failing))
		found += fake_poll(rig->cq, 1, &rig->wc[found % DEPTH]);
	return found;
}

static void segments_span_and_split_entries(struct kunit *test)
{
	struct ib_sge sges[] = { { 0x1000, 150, 1 }, { 0xdead, 0, 2 }, { 0x3000, 1, 3 },
				 { 0x4000, 50, 4 } };
	struct rig *rig = rig_up(test);

	KUNIT_ASSERT_EQ(test, post(rig, large_send(sges, 4, 100)), 0);
	KUNIT_EXPECT_EQ(test, fake_take_doorbell(rig->fake, SEND_DOORBELL),
			0x0300000aULL << 32 | rig->qp->qpn << 8 | 6);

	/* The payload follows the first unit, the datagram and the pointer to the headers. */
	EXPECT_WORDS(test, wqe_at(rig, 0) + 8, 0x31);
	EXPECT_WORDS(test, wqe_at(rig, 0) + 80, 100, 1, 0, 0x1000);
	EXPECT_WORDS(test, wqe_at(rig, 0) + 4, 0x80 | 8);
	EXPECT_WORDS(test, wqe_at(rig, 1) + 80, 50, 1, 0, 0x1064, 1, 3, 0, 0x3000);
	EXPECT_WORDS(test, wqe_at(rig, 1) + 112, 49, 4, 0, 0x4000);
	EXPECT_WORDS(test, wqe_at(rig, 1) + 4, 0x80 | 6);
	EXPECT_WORDS(test, wqe_at(rig, 2) + 8, 0x39);
	EXPECT_WORDS(test, wqe_at(rig, 2) + 80, 1, 4, 0, 0x4031);
}

static void requests_longer_than_the_ring_complete_once(struct kunit *test)
{
	static const u32 segments[DEPTH] = { 744, 1, DEPTH, 0, DEPTH + 1, 3, 2 * DEPTH, 1 };
	struct rig *rig = rig_up(test);

	for (int i = 0; i < DEPTH; i++)
		KUNIT_ASSERT_EQ(test, post_segments(rig, 100 + i, segments[i]), 0);
	KUNIT_EXPECT_EQ(test, post_segments(rig, 0, 1), -ENOMEM);

	KUNIT_ASSERT_EQ(test, run_to_the_end(rig, U32_MAX), DEPTH);
	KUNIT_EXPECT_EQ(test, rig->done, 783);
	for (int i = 0; i < DEPTH; i++) {
		KUNIT_EXPECT_EQ(test, rig->wc[i].wr_id, 100 + i);
		KUNIT_EXPECT_EQ(test, rig->wc[i].status, IB_WC_SUCCESS);
		KUNIT_EXPECT_EQ(test, rig->wc[i].opcode, IB_WC_LSO);
	}
}

static void a_request_has_the_first_error_of_its_segments(struct kunit *test)
{
	struct rig *rig = rig_up(test);

	for (int i = 0; i < 3; i++)
		KUNIT_ASSERT_EQ(test, post_segments(rig, i, 10), 0);
	KUNIT_ASSERT_EQ(test, run_to_the_end(rig, 13), 3);
	KUNIT_EXPECT_EQ(test, rig->wc[0].status, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, rig->wc[1].status, IB_WC_LOC_PROT_ERR);
	KUNIT_EXPECT_EQ(test, rig->wc[2].status, IB_WC_WR_FLUSH_ERR);
}

static void a_dead_card_completes_what_waits(struct kunit *test)
{
	struct rig *rig = rig_up(test);

	for (int i = 0; i < 3; i++)
		KUNIT_ASSERT_EQ(test, post_segments(rig, i, 100), 0);
	mthca_cut_off_for_reset(&rig->fake->dev);
	rig->fake->dev.flush.epoch = rig->fake->dev.epoch;

	KUNIT_ASSERT_EQ(test, fake_poll(rig->cq, DEPTH, rig->wc), 3);
	for (int i = 0; i < 3; i++)
		KUNIT_EXPECT_EQ(test, rig->wc[i].wr_id, i);
}

static void poll_during_2rst(struct fake *fake, struct mthca_cmd *cmd)
{
	struct rig *rig = fake->priv;

	if (cmd->opcode == MTHCA_OP_2RST_QP)
		fake_poll(rig->cq, 1, rig->wc);
}

static void a_reset_drops_what_waits(struct kunit *test)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RESET };
	struct rig *rig = rig_up(test);

	KUNIT_ASSERT_EQ(test, post_segments(rig, 1, 100), 0);
	run_card(rig, U32_MAX);
	fake_take_doorbell(rig->fake, SEND_DOORBELL);
	rig->fake->priv = rig;
	rig->fake->firmware = poll_during_2rst;
	KUNIT_EXPECT_EQ(test, mthca_modify_qp(&rig->qp->ibqp, &attr, IB_QP_STATE, NULL), 0);
	rig->fake->firmware = NULL;
	KUNIT_EXPECT_EQ(test, fake_take_doorbell(rig->fake, SEND_DOORBELL), 0);

	rig->qp->state = IB_QPS_RTS;
	rig->done = 0;
	KUNIT_ASSERT_EQ(test, post_segments(rig, 2, 20), 0);
	KUNIT_EXPECT_EQ(test, run_to_the_end(rig, U32_MAX), 1);
	KUNIT_EXPECT_EQ(test, rig->wc[0].wr_id, 2);
	KUNIT_EXPECT_EQ(test, rig->done, 20);
}

static void bad_large_sends_are_refused(struct kunit *test)
{
	static const struct {
		int hlen, mss, sges;
		u8 offset, value;
	} rows[] = {
		{ 44, 0 }, { 44, -1 }, { 44, 2005 }, { -1, 100 }, { 129, 100 }, { 43, 100 },
		{ 44, 100, 5 }, { 44, 100, 0, 1, 0x06 }, { 44, 100, 0, 4, 0x65 },
		{ 44, 100, 0, 4, 0x4f }, { 44, 100, 0, 13, 17 }, { 40, 100, 0, 36, 0x40 },
	};
	struct rig *rig = rig_up(test);
	struct ib_sge sges[5] = {};

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		struct ib_ud_wr wr = large_send(sges, rows[i].sges, rows[i].mss);
		u8 bytes[sizeof(headers)];

		wr.header = memcpy(bytes, headers, sizeof(bytes));
		wr.hlen = rows[i].hlen;
		if (rows[i].offset)
			bytes[rows[i].offset] = rows[i].value;
		KUNIT_EXPECT_EQ_MSG(test, post(rig, wr), -EINVAL, "row %d", i);
	}
	KUNIT_EXPECT_EQ(test, fake_take_doorbell(rig->fake, SEND_DOORBELL), 0);
	KUNIT_EXPECT_EQ(test, post(rig, large_send(sges, 4, 2004)), 0);
}

static int create_with(struct rig *rig, enum ib_qp_type type, u32 flags, u32 max_inline)
{
	struct ib_qp_init_attr init = {
		.qp_type = type,
		.cap = { .max_send_wr = DEPTH, .max_inline_data = max_inline },
		.create_flags = flags,
	};

	return PTR_ERR_OR_ZERO(fake_try_qp(rig->fake, init, rig->cq, NULL));
}

static void lso_is_the_only_flag_of_a_qp(struct kunit *test)
{
	const u32 lso = IB_QP_CREATE_IPOIB_UD_LSO;
	struct rig *rig = rig_up(test);

	KUNIT_EXPECT_EQ(test, create_with(rig, IB_QPT_UD, lso, 0), 0);
	KUNIT_EXPECT_EQ(test, create_with(rig, IB_QPT_UD, lso, 16), -EINVAL);
	KUNIT_EXPECT_EQ(test, create_with(rig, IB_QPT_RC, lso, 0), -EINVAL);
	KUNIT_EXPECT_EQ(test, create_with(rig, IB_QPT_UD, lso | IB_QP_CREATE_NETIF_QP, 0),
			-EOPNOTSUPP);

	rig->fake->dev.limits.caps &= ~MTHCA_CAP_IPOIB_CSUM;
	KUNIT_EXPECT_EQ(test, create_with(rig, IB_QPT_UD, lso, 0), -EOPNOTSUPP);
}

static struct kunit_case lso_cases[] = {
	KUNIT_CASE(segments_span_and_split_entries),
	KUNIT_CASE(requests_longer_than_the_ring_complete_once),
	KUNIT_CASE(a_request_has_the_first_error_of_its_segments),
	KUNIT_CASE(a_dead_card_completes_what_waits),
	KUNIT_CASE(a_reset_drops_what_waits),
	KUNIT_CASE(bad_large_sends_are_refused),
	KUNIT_CASE(lso_is_the_only_flag_of_a_qp),
	{}
};

static struct kunit_suite lso_suite = { .name = "mthca_lso", .test_cases = lso_cases };

kunit_test_suite(lso_suite);
