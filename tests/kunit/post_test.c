// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What posting leaves in WQEs, links, doorbells and records. */

#include "fake.h"

#define SEND_DOORBELL	0x10
#define RECV_DOORBELL	0x18

KUNIT_ARRAY_PARAM_DESC(family, fake_families, name);

/* With no receive slots, the 128-byte send slots start at 0. */
static const struct ib_qp_cap sender = { .max_send_wr = 4, .max_send_sge = 3 };

static struct ib_sge sges[] = {
	{ 0x1111222233334444, 8, 0xaa },
	{ 0xdead, 0, 0xdead },
	{ 0x5555666677778888, 0x7fffffff, 0xbb },
};

#define EXPECT_UNITS(test, memory, ...) \
	fake_expect_words(test, __LINE__, memory, (const u32 *)(const u32[][4]) { __VA_ARGS__ }, \
			  sizeof((const u32[][4]) { __VA_ARGS__ }) / sizeof(u32))

#define FIRST_SGE	{ 8, 0xaa, 0x11112222, 0x33334444 }
#define LAST_SGE	{ 0x7fffffff, 0xbb, 0x55556666, 0x77778888 }
#define REMOTE		{ 0x01020304, 0x05060708, 0xcc, 0 }
#define END_OF_LIST	{ 0, 0x100, 0, 0 }

static void *at(struct mthca_qp *qp, u32 offset)
{
	return mthca_ring_at(qp->ibqp.srq ? &to_mthca_srq(qp->ibqp.srq)->ring : &qp->ring, offset);
}

/* @first is the number of the batch's first WQE, and @opcode includes its fence. */
static void expect_send_doorbell(struct fake *fake, struct mthca_qp *qp, u32 first, u32 count,
				 u32 address, u32 opcode, u32 units)
{
	u64 word0 = (fake->dev.memfree ? count << 24 | first << 8 : address) | opcode;

	KUNIT_EXPECT_EQ(fake->test, fake_take_doorbell(fake, SEND_DOORBELL),
			word0 << 32 | qp->qpn << 8 | units);
	if (fake->dev.memfree)
		EXPECT_WORDS(fake->test, qp->sq.db.cpu, first + count, qp->qpn << 8 | 3 << 5);
}

static void each_opcode(struct kunit *test)
{
	static const struct {
		enum ib_wr_opcode opcode;
		int flags, sges;
		u32 code, control, units, segments[3][4];
	} rows[] = {
		{ IB_WR_SEND, 0, 0, 0x0a, 0x1, 1 },
		{ IB_WR_SEND, IB_SEND_SIGNALED, 3, 0x0a, 0x9, 3, { FIRST_SGE, LAST_SGE } },
		{ IB_WR_SEND_WITH_IMM, IB_SEND_SOLICITED, 2, 0x0b, 0x3, 2, { FIRST_SGE } },
		{ IB_WR_RDMA_WRITE, IB_SEND_FENCE, 1, 0x28, 0x1, 3, { REMOTE, FIRST_SGE } },
		{ IB_WR_RDMA_WRITE_WITH_IMM, 0, 0, 0x09, 0x1, 2, { REMOTE } },
		{ IB_WR_RDMA_READ, 0, 3, 0x10, 0x1, 4, { REMOTE, FIRST_SGE, LAST_SGE } },
		{ IB_WR_ATOMIC_CMP_AND_SWP, 0, 1, 0x11, 0x1, 4,
		  { REMOTE, { 3, 4, 1, 2 }, FIRST_SGE } },
		{ IB_WR_ATOMIC_FETCH_AND_ADD, 0, 1, 0x12, 0x1, 4,
		  { REMOTE, { 1, 2, 0, 0 }, FIRST_SGE } },
	};
	struct fake *fake = fake_of_family(test);
	struct mthca_qp *qp = fake_qp(fake, IB_QPT_RC, (struct ib_qp_cap){ 8, 0, 3 }, NULL, NULL);
	struct ib_rdma_wr rdma = { .remote_addr = 0x0102030405060708, .rkey = 0xcc };
	struct ib_atomic_wr atomic = {
		.remote_addr = rdma.remote_addr,
		.rkey = rdma.rkey,
		.compare_add = 0x100000002,
		.swap = 0x300000004,
	};
	const struct ib_send_wr *bad;

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		struct ib_send_wr *wr = rows[i].opcode > IB_WR_RDMA_READ ? &atomic.wr : &rdma.wr;

		wr->opcode = rows[i].opcode;
		wr->send_flags = rows[i].flags;
		wr->sg_list = sges;
		wr->num_sge = rows[i].sges;
		wr->ex.imm_data = cpu_to_be32(0xfeed0000 + i);
		KUNIT_ASSERT_EQ(test, fake_post_send(qp, wr, &bad), 0);

		expect_send_doorbell(fake, qp, i, 1, i * 128, rows[i].code, rows[i].units);
		EXPECT_WORDS(test, at(qp, i * 128 + 8), rows[i].control);
		if (rows[i].code == 0x09 || rows[i].code == 0x0b)
			EXPECT_WORDS(test, at(qp, i * 128 + 12), 0xfeed0000 + i);
		fake_expect_words(test, __LINE__, at(qp, i * 128 + 16), (u32 *)rows[i].segments,
				  4 * (rows[i].units - 1));
	}
}

static void datagram(struct kunit *test)
{
	struct fake *fake = fake_of_family(test);
	struct mthca_qp *qp = fake_qp(fake, IB_QPT_UD, sender, NULL, NULL);
	struct rdma_ah_attr attr = {
		.type = RDMA_AH_ATTR_TYPE_IB,
		.port_num = 2,
		.sl = 5,
		.ib = { .dlid = 0x1234, .src_path_bits = 3 },
		.ah_flags = IB_AH_GRH,
		.grh = { .dgid.raw = { 0xfe, [15] = 7 }, .flow_label = 0xabcde, .sgid_index = 4,
			 .hop_limit = 9, .traffic_class = 0x67 },
	};
	struct mthca_ah *ah = fake_ah(fake, &attr);
	struct ib_ud_wr wr = {
		.wr = { .opcode = IB_WR_SEND, .sg_list = sges, .num_sge = 1 },
		.ah = &ah->ibah,
		.remote_qpn = 0x654321,
		.remote_qkey = 0x80010000,
	};
	const struct ib_send_wr *bad;

	KUNIT_ASSERT_EQ(test, fake_post_send(qp, &wr.wr, &bad), 0);
	expect_send_doorbell(fake, qp, 0, 1, 0, 0x0a, 5);
	EXPECT_WORDS(test, fake->dev.memfree ? at(qp, 16) : ah->host.cpu, 0x02000000 | fake->pd.pdn,
		     0x00831234, 0x00243009, 0x567abcde, 0xfe000000, 0, 0, 7);
	if (!fake->dev.memfree)
		EXPECT_WORDS(test, at(qp, 24), upper_32_bits(ah->host.dma),
			     lower_32_bits(ah->host.dma));
	EXPECT_WORDS(test, at(qp, 48), 0x654321, 0x80010000);
	EXPECT_UNITS(test, at(qp, 64), FIRST_SGE);
}

static void inline_entries_are_joined(struct kunit *test)
{
	struct fake *fake = fake_of_family(test);
	struct mthca_qp *qp = fake_qp(fake, IB_QPT_RC, (struct ib_qp_cap){ 4, 0, 2, 0, 20 }, NULL,
				      NULL);
	struct ib_sge text[] = { { (uintptr_t)"hello", 5 }, { (uintptr_t)", world!", 8 } };
	struct ib_send_wr wr = {
		.opcode = IB_WR_SEND,
		.send_flags = IB_SEND_INLINE,
		.sg_list = text,
		.num_sge = 2,
	};
	const struct ib_send_wr *bad;

	KUNIT_ASSERT_EQ(test, fake_post_send(qp, &wr, &bad), 0);
	expect_send_doorbell(fake, qp, 0, 1, 0, 0x0a, 3);
	EXPECT_WORDS(test, at(qp, 16), 0x8000000d);
	KUNIT_EXPECT_MEMEQ(test, at(qp, 20), &"hello, world!"[0], 13);

	/* Each fits alone, but not both. */
	text[0] = (struct ib_sge){ (uintptr_t)kunit_kzalloc(test, qp->max_inline, GFP_KERNEL),
				   qp->max_inline };
	KUNIT_EXPECT_EQ(test, fake_post_send(qp, &wr, &bad), -EINVAL);

	/* The sum of these lengths wraps to a small one. */
	text[1].length = U32_MAX;
	KUNIT_EXPECT_EQ(test, fake_post_send(qp, &wr, &bad), -EINVAL);
}

static void sends_are_linked(struct kunit *test)
{
	struct fake *fake = fake_of_family(test);
	struct mthca_qp *qp = fake_qp(fake, IB_QPT_RC, sender, NULL, NULL);
	struct ib_rdma_wr second = { .wr = { .opcode = IB_WR_RDMA_READ,
					     .send_flags = IB_SEND_FENCE } };
	struct ib_send_wr first = { .opcode = IB_WR_SEND, .next = &second.wr };
	const struct ib_send_wr *bad;

	KUNIT_ASSERT_EQ(test, fake_post_send(qp, &first, &bad), 0);
	expect_send_doorbell(fake, qp, 0, 2, 0, 0x0a, 1);
	KUNIT_ASSERT_EQ(test, fake_sends(fake, qp, 2, 1), 0);
	expect_send_doorbell(fake, qp, 2, 1, 256, 0x0a, 1);

	/* On Tavor, bit 7 marks only a WQE with a doorbell of its own. */
	EXPECT_WORDS(test, at(qp, 0), 128 | 0x10, fake->dev.memfree ? 0xc2 : 0x42);
	EXPECT_WORDS(test, at(qp, 128), 256 | 0x0a, 0x81);
	EXPECT_WORDS(test, at(qp, 256), fake->dev.memfree ? 384 : 0, 0);
}

static void a_refused_send_leaves_no_trace(struct kunit *test)
{
	static struct ib_sge too_long = { .length = SZ_2G }, too_many[7];
	static const struct {
		enum ib_qp_type type;
		struct ib_send_wr wr;
	} rows[] = {
		{ IB_QPT_RC, { .opcode = IB_WR_LOCAL_INV } },
		{ IB_QPT_RC, { .opcode = IB_WR_REG_MR } },
		{ IB_QPT_RC, { .opcode = IB_WR_SEND, .num_sge = 7, .sg_list = too_many } },
		{ IB_QPT_RC, { .opcode = IB_WR_SEND, .num_sge = -1 } },
		{ IB_QPT_RC, { .opcode = IB_WR_SEND, .num_sge = 1, .sg_list = &too_long } },
		{ IB_QPT_RC, { .opcode = IB_WR_ATOMIC_FETCH_AND_ADD } },
		{ IB_QPT_UC, { .opcode = IB_WR_RDMA_READ } },
	};
	struct fake *fake = fake_of_family(test);

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		struct mthca_qp *qp = fake_qp(fake, rows[i].type, sender, NULL, NULL);
		struct ib_atomic_wr refused = { .wr = rows[i].wr };
		struct ib_send_wr good = { .opcode = IB_WR_SEND, .next = &refused.wr };
		const struct ib_send_wr *bad = NULL;

		KUNIT_EXPECT_EQ_MSG(test, fake_post_send(qp, &good, &bad), -EINVAL, "row %d", i);
		KUNIT_EXPECT_TRUE(test, bad == &refused.wr);
		expect_send_doorbell(fake, qp, 0, 1, 0, 0x0a, 1);
		EXPECT_WORDS(test, at(qp, 4), 0);

		KUNIT_EXPECT_EQ(test, fake_sends(fake, qp, 1, 1), 0);
		expect_send_doorbell(fake, qp, 1, 1, 128, 0x0a, 1);
		EXPECT_WORDS(test, at(qp, 0), 128 | 0x0a, 0x81);
	}
}

static void full_or_unready_queues_refuse(struct kunit *test)
{
	struct fake *fake = fake_of_family(test);
	struct mthca_qp *qp = fake_qp(fake, IB_QPT_RC, (struct ib_qp_cap){ 4, 4 }, NULL, NULL);

	qp->state = IB_QPS_RESET;
	KUNIT_EXPECT_EQ(test, fake_recvs(fake, qp, 0, 1), -EINVAL);
	qp->state = IB_QPS_RTR;
	KUNIT_EXPECT_EQ(test, fake_sends(fake, qp, 0, 1), -EINVAL);
	KUNIT_EXPECT_EQ(test, fake_recvs(fake, qp, 0, 4), 0);
	KUNIT_EXPECT_EQ(test, fake_recvs(fake, qp, 4, 1), -ENOMEM);

	qp->state = IB_QPS_RTS;
	KUNIT_EXPECT_EQ(test, fake_sends(fake, qp, 0, 5), -ENOMEM);
	expect_send_doorbell(fake, qp, 0, 4, 256, 0x0a, 1);
	KUNIT_EXPECT_EQ(test, fake_sends(fake, qp, 4, 1), -ENOMEM);
	KUNIT_EXPECT_EQ(test, fake_take_doorbell(fake, SEND_DOORBELL), 0);
}

static void long_chains_are_split(struct kunit *test)
{
	struct fake *fake = fake_of_family(test);
	struct mthca_qp *qp = fake_qp(fake, IB_QPT_RC, (struct ib_qp_cap){ 512, 1024 }, NULL, NULL);
	bool memfree = fake->dev.memfree;

	KUNIT_ASSERT_EQ(test, fake_sends(fake, qp, 0, 255), 0);
	expect_send_doorbell(fake, qp, 0, 255, SZ_64K, 0x0a, 1);
	KUNIT_ASSERT_EQ(test, fake_sends(fake, qp, 0, 256), 0);
	/* A Tavor's doorbell has no count, so its chain stays whole. */
	expect_send_doorbell(fake, qp, 510, 1, SZ_64K + 255 * 64, 0x0a, 1);

	KUNIT_ASSERT_EQ(test, fake_recvs(fake, qp, 0, 256), 0);
	KUNIT_EXPECT_EQ(test, fake_take_doorbell(fake, RECV_DOORBELL),
			memfree ? 0 : 1ULL << 32 | qp->qpn << 8);
	KUNIT_ASSERT_EQ(test, fake_recvs(fake, qp, 0, 258), 0);
	KUNIT_EXPECT_EQ(test, fake_take_doorbell(fake, RECV_DOORBELL),
			memfree ? 0 : (512 * 64 + 1ULL) << 32 | qp->qpn << 8 | 2);
	if (memfree)
		EXPECT_WORDS(test, qp->rq.db.cpu, 514, qp->qpn << 8 | 4 << 5);
}

static void post_two_receives(struct kunit *test, struct mthca_qp *qp)
{
	struct ib_recv_wr second = { .sg_list = sges, .num_sge = 1 };
	struct ib_recv_wr first = { .sg_list = sges, .num_sge = 3, .next = &second };
	const struct ib_recv_wr *bad;

	/* As longer lists would have left them. */
	memset(at(qp, 16), 0x77, 48);
	memset(at(qp, 80), 0x77, 48);
	KUNIT_ASSERT_EQ(test, fake_post_recv(qp, &first, &bad), 0);
	EXPECT_UNITS(test, at(qp, 16), FIRST_SGE, LAST_SGE);
	EXPECT_UNITS(test, at(qp, 80), FIRST_SGE);
}

static void receives(struct kunit *test)
{
	struct fake *fake = fake_of_family(test);
	struct mthca_qp *qp = fake_qp(fake, IB_QPT_RC, (struct ib_qp_cap){ 1, 4, 1, 3 }, NULL,
				      NULL);

	post_two_receives(test, qp);
	if (fake->dev.memfree) {
		EXPECT_WORDS(test, at(qp, 0), 64, 4);
		EXPECT_UNITS(test, at(qp, 48), END_OF_LIST);
		EXPECT_UNITS(test, at(qp, 96), END_OF_LIST);
		EXPECT_WORDS(test, at(qp, 192), 0, 4);
		EXPECT_UNITS(test, at(qp, 208), END_OF_LIST, END_OF_LIST, END_OF_LIST);
		EXPECT_WORDS(test, qp->rq.db.cpu, 2);
	} else {
		EXPECT_WORDS(test, at(qp, 0), 64 + 1, 0x82);
		EXPECT_WORDS(test, at(qp, 64), 128 + 1, 0x80);
		EXPECT_WORDS(test, at(qp, 192), 0 + 1);
		EXPECT_WORDS(test, &fake->doorbells[RECV_DOORBELL / 8], 3, qp->qpn << 8 | 2);
	}
}

static void shared_receives(struct kunit *test)
{
	struct fake *fake = fake_of_family(test);
	struct mthca_srq *srq = fake_srq(fake, 3, 3);
	struct mthca_qp *qp = fake_qp(fake, IB_QPT_RC, sender, NULL, srq);

	post_two_receives(test, qp);
	EXPECT_WORDS(test, at(qp, 0), 64 + 1, fake->dev.memfree ? 0 : 0x80);
	EXPECT_UNITS(test, at(qp, 48), END_OF_LIST);
	EXPECT_WORDS(test, at(qp, 64), 128 + 1, 0);
	EXPECT_UNITS(test, at(qp, 96), END_OF_LIST);
	if (fake->dev.memfree)
		EXPECT_WORDS(test, srq->db.cpu, 2, srq->srqn << 8 | 5 << 5);
	else
		EXPECT_WORDS(test, &fake->doorbells[RECV_DOORBELL / 8], 0, srq->srqn << 8 | 2);

	/* The last free slot is never used. */
	KUNIT_EXPECT_EQ(test, fake_recvs(fake, qp, 2, 1), 0);
	KUNIT_EXPECT_EQ(test, fake_recvs(fake, qp, 3, 1), -ENOMEM);
}

/*
 * A Tavor may complete a WQE as soon as it is linked. To show which store comes last, the
 * link is made to land on the request's ID.
 */
static void a_request_is_recorded_before_it_is_linked(struct kunit *test)
{
	struct fake *fake = fake_device(test, false);
	struct mthca_qp *qp = fake_qp(fake, IB_QPT_RC, (struct ib_qp_cap){ 4, 4 }, NULL, NULL);
	struct mthca_srq *srq = fake_srq(fake, 3, 1);

	qp->sq.last_wqe = (void *)qp->sq.wr_id;
	KUNIT_ASSERT_EQ(test, fake_sends(fake, qp, 0, 1), 0);
	EXPECT_WORDS(test, qp->sq.wr_id, 256 | 0x0a, 0x81);

	qp->rq.last_wqe = (void *)qp->rq.wr_id;
	KUNIT_ASSERT_EQ(test, fake_recvs(fake, qp, 0, 1), 0);
	EXPECT_WORDS(test, qp->rq.wr_id, 0, 0x81);

	srq->last_wqe = (void *)&srq->slot->wr_id;
	KUNIT_ASSERT_EQ(test, fake_recvs(fake, fake_qp(fake, IB_QPT_RC, sender, NULL, srq), 0, 1),
			0);
	EXPECT_WORDS(test, &srq->slot->wr_id, 0, 0x80);
}

static struct kunit_case post_cases[] = {
	KUNIT_CASE_FAMILIES(each_opcode),
	KUNIT_CASE_FAMILIES(datagram),
	KUNIT_CASE_FAMILIES(inline_entries_are_joined),
	KUNIT_CASE_FAMILIES(sends_are_linked),
	KUNIT_CASE_FAMILIES(a_refused_send_leaves_no_trace),
	KUNIT_CASE_FAMILIES(full_or_unready_queues_refuse),
	KUNIT_CASE_FAMILIES(long_chains_are_split),
	KUNIT_CASE_FAMILIES(receives),
	KUNIT_CASE_FAMILIES(shared_receives),
	KUNIT_CASE(a_request_is_recorded_before_it_is_linked),
	{}
};

static struct kunit_suite post_suite = { .name = "mthca_post", .test_cases = post_cases };

kunit_test_suite(post_suite);
