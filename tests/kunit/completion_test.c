// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Polling, arming, purging and resizing completion queues. */

#include <linux/iopoll.h>

#include "base/base.h"
#include "datapath/datapath.h"
#include "events/events.h"
#include "verbs/verbs.h"
#include "fake.h"

#define CQ_DOORBELL	0x20
#define SQ		1024	/* the send slots follow 16 receive slots of 64 bytes */

/* The last word of an entry. */
#define SENT		0x0a800000
#define RECEIVED	0x04000000
#define SEND_ERROR	0xff000000
#define RECV_ERROR	0xfe000000

KUNIT_ARRAY_PARAM_DESC(family, fake_families, name);

static const struct ib_qp_cap cap = { 16, 16, 1, 1 };

/* A QP, and the card's side of its CQ. */
struct rig {
	struct kunit *test;
	struct fake *fake;
	struct mthca_cq *cq;
	struct mthca_qp *qp;
	u32 producer;
	u32 slot;		/* of the next receive */
	struct ib_wc wc;
};

static struct rig rig_up(struct fake *fake, enum ib_qp_type type, u32 entries)
{
	struct mthca_cq *cq = fake_cq(fake, entries);

	return (struct rig){ fake->test, fake, cq, fake_qp(fake, type, cap, cq, NULL) };
}

static void put_words(struct rig *rig, const u32 words[8])
{
	struct mthca_cq_ring *ring = rig->cq->next_ring ?: &rig->cq->ring;

	fake_put_entry(rig->test, mthca_cqe_at(ring, rig->producer++), words);
}

/* @detail is the immediate data, or the syndrome, vendor code and doorbell count. */
static void put(struct rig *rig, struct mthca_qp *qp, u32 kind, u32 wqe, u32 detail)
{
	put_words(rig, (u32[8]) { qp->qpn, [4] = detail, [6] = wqe, kind });
}

static void expect(struct rig *rig, u64 wr_id, enum ib_wc_status status)
{
	KUNIT_ASSERT_EQ_MSG(rig->test, fake_poll(rig->cq, 1, &rig->wc), 1, "request %llu", wr_id);
	KUNIT_EXPECT_EQ(rig->test, rig->wc.wr_id, wr_id);
	KUNIT_EXPECT_EQ_MSG(rig->test, rig->wc.status, status, "request %llu", wr_id);
}

/* One receive, with an entry of each of these lengths. */
#define post_buffers(rig, qp, wr_id, ...) \
	post_lengths(rig, qp, wr_id, (const u32[]){ __VA_ARGS__ }, COUNT_ARGS(__VA_ARGS__))

static void post_lengths(struct rig *rig, struct mthca_qp *qp, u64 wr_id, const u32 *lengths,
			 int count)
{
	struct ib_sge sges[3] = {};
	struct ib_recv_wr wr = { .wr_id = wr_id, .sg_list = sges, .num_sge = count };
	const struct ib_recv_wr *bad;

	for (int i = 0; i < count; i++)
		sges[i].length = lengths[i];
	KUNIT_ASSERT_EQ(rig->test, fake_post_recv(qp, &wr, &bad), 0);
}

static void post_send(struct rig *rig, u64 wr_id, int flags)
{
	struct ib_send_wr wr = { .wr_id = wr_id, .opcode = IB_WR_SEND, .send_flags = flags };
	const struct ib_send_wr *bad;

	KUNIT_ASSERT_EQ(rig->test, fake_post_send(rig->qp, &wr, &bad), 0);
}

static void expect_empty(struct rig *rig)
{
	KUNIT_EXPECT_EQ(rig->test, fake_poll(rig->cq, 1, &rig->wc), 0);
}

/* The card is told that @freed more entries, @total in all, are free. */
static void expect_freed(struct rig *rig, u32 freed, u32 total)
{
	if (rig->fake->dev.memfree)
		EXPECT_WORDS(rig->test, rig->cq->consumer_db.cpu, total);
	else
		KUNIT_EXPECT_EQ(rig->test, fake_take_doorbell(rig->fake, CQ_DOORBELL),
				freed ? (0x01000000ULL | rig->cq->cqn) << 32 | (freed - 1) : 0);
}

static void opcodes(struct kunit *test)
{
	static const struct {
		u32 kind;
		enum ib_wc_opcode opcode;
		int flags;
		u32 bytes;
	} rows[] = {
		{ 0x08800000, IB_WC_RDMA_WRITE },
		{ 0x09800000, IB_WC_RDMA_WRITE, IB_WC_WITH_IMM },
		{ 0x0a800000, IB_WC_SEND },
		{ 0x0b800000, IB_WC_SEND, IB_WC_WITH_IMM },
		{ 0x10800000, IB_WC_RDMA_READ, 0, 77 },
		{ 0x11800000, IB_WC_COMP_SWAP, 0, 8 },
		{ 0x12800000, IB_WC_FETCH_ADD, 0, 8 },
		{ 0x02000000, IB_WC_RECV, 0, 77 },
		{ 0x24000000, IB_WC_RECV, 0, 77 },
		{ 0x03000000, IB_WC_RECV, IB_WC_WITH_IMM, 77 },
		{ 0x25000000, IB_WC_RECV, IB_WC_WITH_IMM, 77 },
		{ 0x09000000, IB_WC_RECV_RDMA_WITH_IMM, IB_WC_WITH_IMM, 77 },
		{ 0x2b000000, IB_WC_RECV_RDMA_WITH_IMM, IB_WC_WITH_IMM, 77 },
	};
	struct rig rig = rig_up(fake_of_family(test), IB_QPT_RC, 3);

	rig.qp->signal_all = true;
	KUNIT_ASSERT_EQ(test, fake_sends(rig.fake, rig.qp, 0, 7), 0);
	for (u32 i = 7; i < ARRAY_SIZE(rows); i++)
		post_buffers(&rig, rig.qp, i, 77);
	for (u32 i = 0; i < ARRAY_SIZE(rows); i++) {
		/* The low bits of the address hold the WQE's size. */
		u32 wqe = (i < 7 ? SQ + i * 64 : (i - 7) * 64) | 3;

		put_words(&rig, (u32[8]) { rig.qp->qpn, [4] = 0x11223344, 77, wqe, rows[i].kind });
		expect(&rig, i, IB_WC_SUCCESS);
		expect_freed(&rig, 1, i + 1);
		KUNIT_EXPECT_PTR_EQ(test, rig.wc.qp, &rig.qp->ibqp);
		KUNIT_EXPECT_EQ_MSG(test, rig.wc.opcode, rows[i].opcode, "row %u", i);
		KUNIT_EXPECT_EQ_MSG(test, rig.wc.wc_flags, rows[i].flags, "row %u", i);
		if (rows[i].bytes)
			KUNIT_EXPECT_EQ_MSG(test, rig.wc.byte_len, rows[i].bytes, "row %u", i);
		if (i >= 7 && rows[i].flags)
			KUNIT_EXPECT_EQ(test, be32_to_cpu(rig.wc.ex.imm_data), 0x11223344);
	}
}

static void datagram_source_and_checksum(struct kunit *test)
{
	static const struct {
		u32 high, low, source;
		int flags;
	} rows[] = {
		{ 0xff, 0xff, 0x51831234, IB_WC_GRH | IB_WC_IP_CSUM_OK },
		{ 0xff, 0xff, 0x50031234, 0 },
		{ 0xff, 0xfe, 0x51031234, 0 },
		{ 0x7f, 0xff, 0x51831234, IB_WC_GRH },
	};
	struct rig rig = rig_up(fake_device(test, true), IB_QPT_UD, 3);

	for (u32 i = 0; i < ARRAY_SIZE(rows); i++) {
		u32 words[8] = { rig.qp->qpn, rows[i].high << 24, rows[i].low << 24 | 0xabcdef,
				 rows[i].source, 0, 296, i * 64, 0x64000000 };

		post_buffers(&rig, rig.qp, i, 296);
		put_words(&rig, words);
		expect(&rig, i, IB_WC_SUCCESS);
		KUNIT_EXPECT_EQ_MSG(test, rig.wc.wc_flags, rows[i].flags, "row %u", i);
		KUNIT_EXPECT_EQ(test, rig.wc.src_qp, 0xabcdef);
		KUNIT_EXPECT_EQ(test, rig.wc.slid, 0x1234);
		KUNIT_EXPECT_EQ(test, rig.wc.sl, 5);
		KUNIT_EXPECT_EQ(test, rig.wc.dlid_path_bits, 3);
	}
}

static void an_entry_completes_earlier_sends(struct kunit *test)
{
	struct rig rig = rig_up(fake_of_family(test), IB_QPT_RC, 3);

	/* A full queue, with the same slot named each time. */
	for (u32 generation = 0; generation < 3; generation++) {
		KUNIT_ASSERT_EQ(test, fake_sends(rig.fake, rig.qp, generation * 16, 15), 0);
		post_send(&rig, generation * 16 + 15, IB_SEND_SIGNALED);
		KUNIT_ASSERT_EQ(test, fake_sends(rig.fake, rig.qp, 0, 1), -ENOMEM);
		put(&rig, rig.qp, SENT, SQ + 15 * 64, 0);
		expect(&rig, generation * 16 + 15, IB_WC_SUCCESS);
	}
	expect_empty(&rig);
}

static void syndromes(struct kunit *test)
{
	/* Each with the value of its &enum ib_wc_status. */
	static const u8 rows[][2] = {
		{ 0x01, 1 }, { 0x02, 2 }, { 0x03, 3 }, { 0x04, 4 }, { 0x05, 5 }, { 0x06, 6 },
		{ 0x10, 7 }, { 0x11, 8 }, { 0x12, 9 }, { 0x13, 10 }, { 0x14, 11 }, { 0x15, 12 },
		{ 0x16, 13 }, { 0x20, 14 }, { 0x21, 15 }, { 0x22, 16 }, { 0x23, 17 }, { 0x24, 18 },
		{ 0x00, 21 }, { 0x07, 21 }, { 0x25, 21 }, { 0xff, 21 },
	};
	struct rig rig = rig_up(fake_device(test, true), IB_QPT_RC, 3);

	for (u32 i = 0; i < ARRAY_SIZE(rows); i++) {
		KUNIT_ASSERT_EQ(test, fake_sends(rig.fake, rig.qp, i, 1), 0);
		/* With the noise that a real MT25204 left in the undefined bits. */
		put(&rig, rig.qp, 0xff100000, SQ + i % 16 * 64 + 5, rows[i][0] << 24 | 0x6f3410);
		expect(&rig, i, rows[i][1]);
		KUNIT_EXPECT_EQ(test, rig.wc.vendor_err, 0x6f);
		expect_freed(&rig, 1, i + 1);
	}
}

static void old_firmware_names_the_last_receive_minus_one(struct kunit *test)
{
	struct rig rig = rig_up(fake_device(test, true), IB_QPT_RC, 3);

	KUNIT_ASSERT_EQ(test, fake_recvs(rig.fake, rig.qp, 0, 16), 0);
	for (u32 i = 0; i < 16; i++) {
		put(&rig, rig.qp, RECV_ERROR, i < 15 ? i * 64 : 0xffffffff, 0x05000000);
		expect(&rig, i, IB_WC_WR_FLUSH_ERR);
	}
}

/* Lets the work item that fails QPs run. It does nothing for a device that is not registered. */
static void fail_qps(struct rig *rig)
{
	struct mthca_dev *dev = &rig->fake->dev;

	dev->online.plan = MTHCA_PLAN_IN_PLACE;
	refcount_set(&dev->ibdev.refcount, 1);
	mthca_cq_error_work(&dev->flush.cq_error_work);
	refcount_set(&dev->ibdev.refcount, 0);
}

static void a_receive_is_no_longer_than_its_buffers(struct kunit *test)
{
	static const struct {
		u32 kind;
		u32 claimed;
		bool possible;
	} rows[] = {
		{ RECEIVED, 100, true },
		{ RECEIVED, 101, false },
		{ RECEIVED, 0xffffff64, false },
		/* An RDMA write with immediate data. */
		{ 0x0b000000, 5000, true },
	};
	struct rig rig = rig_up(fake_of_family(test), IB_QPT_RC, 3);

	for (u32 i = 0; i < 2 * ARRAY_SIZE(rows); i++) {
		typeof(rows[0]) row = rows[i / 2];
		struct mthca_qp *qp = fake_qp(rig.fake, IB_QPT_RC, cap, rig.cq,
					      i % 2 ? fake_srq(rig.fake, 3, 3) : NULL);

		post_buffers(&rig, qp, 0, 60, 0, 40);
		post_buffers(&rig, qp, 1, 100);
		put_words(&rig, (u32[8]) { qp->qpn, [5] = row.claimed, 0, row.kind });
		put_words(&rig, (u32[8]) { qp->qpn, [5] = 100, 64, RECEIVED });
		if (row.possible) {
			expect(&rig, 0, IB_WC_SUCCESS);
			KUNIT_EXPECT_EQ(test, rig.wc.byte_len, row.claimed);
			expect(&rig, 1, IB_WC_SUCCESS);
			continue;
		}

		/* No message may be delivered after one that is missing. */
		if (!qp->ibqp.srq) {
			expect_empty(&rig);
			fail_qps(&rig);
		}
		expect(&rig, 0, IB_WC_WR_FLUSH_ERR);
		expect(&rig, 1, IB_WC_WR_FLUSH_ERR);
		fail_qps(&rig);
		KUNIT_EXPECT_EQ(test, qp->state, IB_QPS_ERR);
	}
}

static void a_dropped_datagram_keeps_its_receive(struct kunit *test)
{
	struct rig rig = rig_up(fake_of_family(test), IB_QPT_RC, 7);
	struct mthca_qp *qp = fake_qp(rig.fake, IB_QPT_UD, (struct ib_qp_cap){ 1, 4, 1, 3 }, rig.cq,
				      NULL);

	post_buffers(&rig, qp, 0, 60, 0, 40);
	post_buffers(&rig, qp, 1, 200);
	post_buffers(&rig, qp, 2, 300);

	/* Too long, even with the opcode of an RDMA write. The receive moves to the free slot. */
	put_words(&rig, (u32[8]) { qp->qpn, [5] = 101, 0, 0x6b000000 });
	expect_empty(&rig);
	EXPECT_WORDS(test, mthca_ring_at(&qp->ring, 3 * 64 + 16), 60, 0, 0, 0, 40);
	if (rig.fake->dev.memfree)
		EXPECT_WORDS(test, qp->rq.db.cpu, 4);
	else
		EXPECT_WORDS(test, &rig.fake->doorbells[0x18 / 8], 3 * 64 | 3, qp->qpn << 8 | 1);

	/* This one names no receive, and the next shows which it stood for. */
	put(&rig, qp, RECEIVED, 0x7fffffc0, 0);
	put_words(&rig, (u32[8]) { qp->qpn, [5] = 300, 2 * 64, RECEIVED });
	put_words(&rig, (u32[8]) { qp->qpn, [5] = 100, 3 * 64, RECEIVED });
	put_words(&rig, (u32[8]) { qp->qpn, [5] = 200, 0, RECEIVED });
	expect(&rig, 2, IB_WC_SUCCESS);
	expect(&rig, 0, IB_WC_SUCCESS);
	expect(&rig, 1, IB_WC_SUCCESS);
	fail_qps(&rig);
	KUNIT_EXPECT_EQ(test, qp->state, IB_QPS_RTS);
}

static void an_error_entry_flushes_what_it_passes_over(struct kunit *test)
{
	struct rig rig = rig_up(fake_of_family(test), IB_QPT_RC, 3);

	KUNIT_ASSERT_EQ(test, fake_recvs(rig.fake, rig.qp, 0, 3), 0);
	put(&rig, rig.qp, RECV_ERROR, 2 * 64, 0x01000000);
	expect(&rig, 0, IB_WC_WR_FLUSH_ERR);
	expect(&rig, 1, IB_WC_WR_FLUSH_ERR);
	expect(&rig, 2, IB_WC_LOC_LEN_ERR);

	/* One flush too many costs nobody anything. */
	put(&rig, rig.qp, RECV_ERROR, 3 * 64, 0x05000000);
	expect_empty(&rig);
	expect_freed(&rig, 1, 2);
	KUNIT_EXPECT_FALSE(test, mthca_is_dead(&rig.fake->dev));
}

static void a_bad_entry_fails_its_connection(struct kunit *test)
{
	static const struct {
		u32 qpn_damage, kind, wqe;
	} rows[] = {
		{ 0, SENT, SQ + 64 },
		{ 0, SENT, SQ + 2 * 64 },
		{ 0, SENT, SQ + 16 * 64 },
		{ 0, 0x55800000, SQ },
		{ 0, SEND_ERROR, 0 },
		{ 0, RECEIVED, 0 },
		{ 0x800000, SENT, SQ },
	};
	struct fake *fake = fake_of_family(test);

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		struct rig rig = rig_up(fake, IB_QPT_RC, 3);
		struct mthca_qp *neighbour = fake_qp(fake, IB_QPT_RC, cap, rig.cq, NULL);
		u32 words[8] = { rig.qp->qpn ^ rows[i].qpn_damage, [6] = rows[i].wqe,
				 rows[i].kind };
		struct ib_qp_attr reset = { .qp_state = IB_QPS_RESET };

		post_send(&rig, 0, IB_SEND_SIGNALED);
		post_send(&rig, 1, IB_SEND_SIGNALED);
		put_words(&rig, words);
		put(&rig, rig.qp, SENT, SQ, 0);
		/* The card still has the buffers. */
		expect_empty(&rig);

		fake->events = 0;
		fail_qps(&rig);
		KUNIT_EXPECT_EQ_MSG(test, fake->events, rows[i].qpn_damage ? 2 : 1, "row %d", i);
		KUNIT_EXPECT_EQ(test, fake->event.event, IB_EVENT_QP_FATAL);
		KUNIT_EXPECT_EQ(test, neighbour->state,
				rows[i].qpn_damage ? IB_QPS_ERR : IB_QPS_RTS);
		expect(&rig, 0, IB_WC_WR_FLUSH_ERR);
		expect(&rig, 1, IB_WC_WR_FLUSH_ERR);
		expect_empty(&rig);

		/* Its next life starts clean. */
		KUNIT_ASSERT_EQ(test, mthca_modify_qp(&rig.qp->ibqp, &reset, IB_QP_STATE, NULL), 0);
		KUNIT_ASSERT_EQ(test, mthca_qp_install(rig.qp), 0);
		rig.qp->state = IB_QPS_RTS;
		post_send(&rig, 2, IB_SEND_SIGNALED);
		put(&rig, rig.qp, SENT, SQ, 0);
		expect(&rig, 2, IB_WC_SUCCESS);
	}
	KUNIT_EXPECT_FALSE(test, mthca_is_dead(&fake->dev));
}

static void an_unsignalled_send_has_no_entry(struct kunit *test)
{
	struct fake *fake = fake_of_family(test);

	/* The entry of request 2 names one of those before it. */
	for (u32 slot = 0; slot < 2; slot++) {
		struct rig rig = rig_up(fake, IB_QPT_RC, 3);

		KUNIT_ASSERT_EQ(test, fake_sends(fake, rig.qp, 0, 2), 0);
		post_send(&rig, 2, IB_SEND_SIGNALED);
		put(&rig, rig.qp, SENT, SQ + slot * 64, 0);
		expect_empty(&rig);
		fail_qps(&rig);
		for (u32 i = 0; i < 3; i++)
			expect(&rig, i, IB_WC_WR_FLUSH_ERR);
	}
}

static void send_datagrams(struct rig *rig, u64 first, u64 count)
{
	struct rdma_ah_attr address = { .type = RDMA_AH_ATTR_TYPE_IB, .port_num = 1 };
	struct ib_ud_wr wr = {
		.wr = { .wr_id = first, .opcode = IB_WR_SEND, .send_flags = IB_SEND_SIGNALED },
		.ah = &fake_ah(rig->fake, &address)->ibah,
	};
	const struct ib_send_wr *bad;

	for (; count; count--, wr.wr.wr_id++)
		KUNIT_ASSERT_EQ(rig->test, fake_post_send(rig->qp, &wr.wr, &bad), 0);
}

static void a_gap_is_believed_only_after_as_many_bad_entries(struct kunit *test)
{
	struct rig rig = rig_up(fake_of_family(test), IB_QPT_UD, 3);

	send_datagrams(&rig, 0, 8);
	put_words(&rig, (u32[8]) { 0xabcdef, [6] = SQ, SENT });
	expect_empty(&rig);
	put(&rig, rig.qp, SENT, SQ + 128, 0);
	expect(&rig, 0, IB_WC_SUCCESS);
	expect(&rig, 1, IB_WC_SUCCESS);

	/* That entry has explained its gap, and one more does not explain a gap of five. */
	put(&rig, rig.qp, SENT, SQ + 3 * 128, 0);
	put(&rig, rig.qp, SENT, SQ + 7 * 128, 0);
	expect_empty(&rig);
	put(&rig, rig.qp, SENT, SQ + 4 * 128, 0);
	for (u32 i = 2; i <= 4; i++)
		expect(&rig, i, IB_WC_SUCCESS);
}

static void a_lost_datagram_send_completes_in_the_end(struct kunit *test)
{
	struct rig rig = rig_up(fake_device(test, true), IB_QPT_UD, 3);
	u32 seen;

	send_datagrams(&rig, 0, 1);
	put(&rig, rig.qp, SENT, 0x7fffffc0, 0);
	expect_empty(&rig);
	send_datagrams(&rig, 1, 1);

	mthca_arm_cq(&rig.cq->ibcq, IB_CQ_NEXT_COMP);
	KUNIT_ASSERT_EQ(test, read_poll_timeout(READ_ONCE, seen, seen, 10000, 20 * USEC_PER_SEC,
						false, rig.fake->notifications), 0);
	expect(&rig, 0, IB_WC_SUCCESS);

	/* The bad entry cannot have stood for a send that came after it. */
	expect_empty(&rig);
	put(&rig, rig.qp, SENT, SQ + 128, 0);
	expect(&rig, 1, IB_WC_SUCCESS);
}

static void the_top_byte_of_a_qp_number_is_ignored(struct kunit *test)
{
	struct rig rig = rig_up(fake_of_family(test), IB_QPT_RC, 3);

	KUNIT_ASSERT_EQ(test, fake_recvs(rig.fake, rig.qp, 0, 2), 0);
	for (u32 slot = 0; slot < 2; slot++)
		put_words(&rig, (u32[8]) { 0x5a000000 | rig.qp->qpn, [6] = slot * 64, RECEIVED });
	expect(&rig, 0, IB_WC_SUCCESS);
	mthca_cq_purge(rig.cq, rig.qp);
	expect_freed(&rig, 1, 2);
}

static void tavor_flush_follows_the_doorbell_count(struct kunit *test)
{
	/* The doorbells announce 0-2, 3-4, 5 and 6-7. Request 1 fails. */
	static const u32 last_flushed[] = { 2, 4, 5, 7, 7 };
	struct fake *fake = fake_device(test, false);

	for (u32 count = 0; count < ARRAY_SIZE(last_flushed); count++) {
		struct rig rig = rig_up(fake, IB_QPT_RC, 3);

		KUNIT_ASSERT_EQ(test, fake_sends(fake, rig.qp, 0, 3), 0);
		KUNIT_ASSERT_EQ(test, fake_sends(fake, rig.qp, 3, 2), 0);
		KUNIT_ASSERT_EQ(test, fake_sends(fake, rig.qp, 5, 1), 0);
		KUNIT_ASSERT_EQ(test, fake_sends(fake, rig.qp, 6, 2), 0);
		put(&rig, rig.qp, SEND_ERROR, SQ + 64 + 1, 0x13000000 | count);
		expect(&rig, 1, IB_WC_REM_ACCESS_ERR);
		for (u32 i = 2; i <= last_flushed[count]; i++) {
			expect_freed(&rig, 0, 0);
			expect(&rig, i, IB_WC_WR_FLUSH_ERR);
		}
		expect_freed(&rig, 1, 1);
		expect_empty(&rig);
	}
}

static void tavor_flushes_receives_in_one_poll(struct kunit *test)
{
	struct rig rig = rig_up(fake_device(test, false), IB_QPT_RC, 3);
	struct ib_wc wc[6];

	KUNIT_ASSERT_EQ(test, fake_recvs(rig.fake, rig.qp, 0, 6), 0);
	put(&rig, rig.qp, RECV_ERROR, 0, 0x05000003);
	KUNIT_ASSERT_EQ(test, fake_poll(rig.cq, ARRAY_SIZE(wc), wc), 4);
	for (int i = 0; i < 4; i++)
		KUNIT_EXPECT_EQ(test, wc[i].wr_id, i);
	expect_freed(&rig, 1, 1);
}

static void bad_entries_complete_nothing(struct kunit *test)
{
	struct rig rig = rig_up(fake_of_family(test), IB_QPT_UD, 15);
	struct mthca_qp *shared = fake_qp(rig.fake, IB_QPT_UD, cap, rig.cq,
					  fake_srq(rig.fake, 3, 1));
	struct mthca_qp *elsewhere = fake_qp(rig.fake, IB_QPT_RC, cap, NULL, NULL);

	send_datagrams(&rig, 40, 2);
	KUNIT_ASSERT_EQ(test, fake_sends(rig.fake, elsewhere, 50, 1), 0);
	put_words(&rig, (u32[8]) { rig.qp->qpn ^ 0x800000, [6] = SQ, SENT });
	put(&rig, elsewhere, SENT, SQ, 0);
	put(&rig, rig.qp, SENT, SQ + 2 * 128, 0);
	put(&rig, rig.qp, SENT, SQ + 16 * 128, 0);
	put(&rig, rig.qp, SEND_ERROR, 0, 0x05000000);
	put(&rig, rig.qp, RECEIVED, 0, 0);
	put(&rig, rig.qp, RECV_ERROR, 0x7fffffc0, 0x05000000);
	put(&rig, shared, RECEIVED, 0, 0);
	put(&rig, shared, RECV_ERROR, 0xffffffff, 0x05000000);
	put(&rig, rig.qp, SENT, SQ, 0);
	put(&rig, rig.qp, SENT, SQ, 0);

	expect(&rig, 40, IB_WC_SUCCESS);
	expect_freed(&rig, 10, 10);
	expect_empty(&rig);
	KUNIT_EXPECT_EQ(test, atomic64_read(&rig.fake->card.totals.faults[MTHCA_CAUSE_BAD_CQE]),
			10);
	KUNIT_EXPECT_FALSE(test, mthca_is_dead(&rig.fake->dev));
}

/* Enough QPs that the table of recent ones grows several times. */
static void entries_find_their_qp_until_it_is_destroyed(struct kunit *test)
{
	struct rig rig = rig_up(fake_device(test, true), IB_QPT_RC, 3);
	struct mthca_qp *qps[70];

	for (u32 i = 0; i < ARRAY_SIZE(qps); i++) {
		qps[i] = fake_qp(rig.fake, IB_QPT_RC, cap, rig.cq, NULL);
		qps[i]->signal_all = true;
		KUNIT_ASSERT_EQ(test, fake_sends(rig.fake, qps[i], 10 * i, 3), 0);
	}
	for (u32 i = 0; i < 2 * ARRAY_SIZE(qps); i++) {
		u32 n = i % ARRAY_SIZE(qps), slot = i / ARRAY_SIZE(qps);

		put(&rig, qps[n], SENT, SQ + slot * 64, 0);
		expect(&rig, 10 * n + slot, IB_WC_SUCCESS);
	}

	fake_drop_qp(rig.fake, qps[69]);
	put(&rig, qps[69], SENT, SQ + 2 * 64, 0);
	expect_empty(&rig);
}

static void arming(struct kunit *test)
{
	struct rig rig = rig_up(fake_of_family(test), IB_QPT_RC, 3);
	struct ib_cq *ibcq = &rig.cq->ibcq;
	u32 cqn = rig.cq->cqn;

	KUNIT_ASSERT_EQ(test, fake_recvs(rig.fake, rig.qp, 0, 5), 0);
	for (u32 i = 0; i < 5; i++) {
		enum ib_cq_notify_flags flags = i % 2 ? IB_CQ_SOLICITED : IB_CQ_NEXT_COMP;
		u32 sequence = (i + 1) % 4, command = i % 2 ? 1 : 2;

		put(&rig, rig.qp, RECEIVED, i * 64, 0);
		flags |= IB_CQ_REPORT_MISSED_EVENTS;
		KUNIT_EXPECT_EQ(test, mthca_arm_cq(ibcq, flags), 0);
		if (rig.fake->dev.memfree) {
			EXPECT_WORDS(test, &rig.fake->doorbells[CQ_DOORBELL / 8],
				     sequence << 28 | command << 24 | cqn, i);
			EXPECT_WORDS(test, rig.cq->arm_db.cpu, i,
				     cqn << 8 | 2 << 5 | sequence << 3 | command);
		} else {
			EXPECT_WORDS(test, &rig.fake->doorbells[CQ_DOORBELL / 8],
				     (2 + i % 2) << 24 | cqn, 0xffffffff);
		}
		mthca_cq_notify(&rig.cq->notifier);
		expect(&rig, i, IB_WC_SUCCESS);
	}
}

static void receive(struct rig *rig, u32 count)
{
	for (; count; count--, rig->slot++) {
		KUNIT_ASSERT_EQ(rig->test, fake_recvs(rig->fake, rig->qp, rig->slot, 1), 0);
		put(rig, rig->qp, RECEIVED, rig->slot % 16 * 64, 0);
	}
}

static void expect_all_received(struct rig *rig, u32 first)
{
	for (u32 i = first; i < rig->slot; i++)
		expect(rig, i, IB_WC_SUCCESS);
	expect_empty(rig);
}

static void purge_keeps_the_others_in_order(struct kunit *test)
{
	struct rig rig = rig_up(fake_of_family(test), IB_QPT_RC, 7);
	struct mthca_qp *doomed = fake_qp(rig.fake, IB_QPT_RC, cap, rig.cq,
					  fake_srq(rig.fake, 3, 1));

	/* A full ring that wraps. */
	receive(&rig, 5);
	expect_all_received(&rig, 0);
	KUNIT_ASSERT_EQ(test, fake_recvs(rig.fake, doomed, 0, 3), 0);
	receive(&rig, 1);
	put(&rig, doomed, RECEIVED, 128, 0);
	receive(&rig, 2);
	put(&rig, doomed, SEND_ERROR, 64, 0x05000000);
	put(&rig, doomed, RECV_ERROR | 0x800000, 0, 0x05000000);
	receive(&rig, 1);

	mthca_cq_purge(rig.cq, doomed);
	expect_freed(&rig, 3, 8);
	receive(&rig, 3);
	expect_all_received(&rig, 5);

	/* The two receives went back to the SRQ, and the send's address did not. */
	KUNIT_EXPECT_EQ(test, fake_recvs(rig.fake, doomed, 0, 2), 0);
	KUNIT_EXPECT_EQ(test, fake_recvs(rig.fake, doomed, 0, 1), -ENOMEM);
}

struct resize {
	struct rig rig;
	u32 first;		/* the oldest request not yet polled */
	bool poll_meanwhile;
	u8 status;
};

/* The card switches rings, and writes to the new one before it answers. */
static void switch_rings(struct fake *fake, struct mthca_cmd *cmd)
{
	struct resize *resize = fake->priv;
	struct rig *rig = &resize->rig;

	if (cmd->opcode != MTHCA_OP_RESIZE_CQ)
		return;
	cmd->status = resize->status;
	if (cmd->status)
		return;

	if (!fake->dev.memfree)
		rig->producer %= rig->cq->ibcq.cqe + 1;
	receive(rig, 2);
	if (resize->poll_meanwhile) {
		expect_all_received(rig, resize->first);
		resize->first = rig->slot;
	}
}

static void resize_at_many_positions(struct kunit *test)
{
	struct resize *resize = kunit_kzalloc(test, sizeof(*resize), GFP_KERNEL);
	struct fake *fake = fake_of_family(test);
	struct rig *rig = &resize->rig;

	KUNIT_ASSERT_NOT_NULL(test, resize);
	*rig = rig_up(fake, IB_QPT_RC, 7);
	fake->priv = resize;
	fake->firmware = switch_rings;

	/* Up and down in turn, with 0 to 4 entries outstanding and 0 to 6 steps between. */
	for (u32 i = 0; i < 70; i++) {
		int entries = i % 2 ? 7 : 15;

		for (u32 step = 0; step < i % 7; step++) {
			receive(rig, 1);
			expect_all_received(rig, rig->slot - 1);
		}
		resize->first = rig->slot;
		resize->poll_meanwhile = i % 3 == 0;
		resize->status = 0x40;
		receive(rig, i % 5);
		KUNIT_ASSERT_EQ(test, mthca_resize_cq(&rig->cq->ibcq, entries, NULL), -ENOMEM);
		KUNIT_ASSERT_NE(test, rig->cq->ibcq.cqe, entries);

		resize->status = 0;
		KUNIT_ASSERT_EQ(test, mthca_resize_cq(&rig->cq->ibcq, entries, NULL), 0);
		KUNIT_ASSERT_EQ(test, rig->cq->ibcq.cqe, entries);
		receive(rig, 1);
		expect_all_received(rig, resize->first);
	}
}

static void a_dead_card_flushes_after_its_last_entry(struct kunit *test)
{
	struct rig rig = rig_up(fake_of_family(test), IB_QPT_RC, 3);

	post_send(&rig, 0, 0);
	post_send(&rig, 1, IB_SEND_SIGNALED);
	KUNIT_ASSERT_EQ(test, fake_sends(rig.fake, rig.qp, 2, 2), 0);
	put(&rig, rig.qp, SENT, SQ + 64, 0);
	mthca_declare_dead(&rig.fake->dev, MTHCA_CAUSE_TEST);
	rig.fake->dev.flush.before = mthca_stamp_now(&rig.fake->dev);
	memset(rig.fake->doorbells, 0, sizeof(rig.fake->doorbells));

	KUNIT_ASSERT_EQ(test, fake_sends(rig.fake, rig.qp, 4, 1), 0);
	KUNIT_ASSERT_EQ(test, fake_recvs(rig.fake, rig.qp, 5, 2), 0);
	KUNIT_EXPECT_NULL(test, memchr_inv(rig.fake->doorbells, 0, sizeof(rig.fake->doorbells)));

	/* The entry has completed request 0. Its own send is a lost connection's. */
	for (u32 i = 1; i < 7; i++)
		expect(&rig, i, IB_WC_WR_FLUSH_ERR);
	expect_empty(&rig);
}

static struct kunit_case completion_cases[] = {
	KUNIT_CASE_FAMILIES(opcodes),
	KUNIT_CASE(datagram_source_and_checksum),
	KUNIT_CASE_FAMILIES(an_entry_completes_earlier_sends),
	KUNIT_CASE(syndromes),
	KUNIT_CASE(old_firmware_names_the_last_receive_minus_one),
	KUNIT_CASE_FAMILIES(a_receive_is_no_longer_than_its_buffers),
	KUNIT_CASE_FAMILIES(an_error_entry_flushes_what_it_passes_over),
	KUNIT_CASE_FAMILIES(a_dropped_datagram_keeps_its_receive),
	KUNIT_CASE_FAMILIES(a_bad_entry_fails_its_connection),
	KUNIT_CASE_FAMILIES(an_unsignalled_send_has_no_entry),
	KUNIT_CASE_FAMILIES(a_gap_is_believed_only_after_as_many_bad_entries),
	KUNIT_CASE(a_lost_datagram_send_completes_in_the_end),
	KUNIT_CASE_FAMILIES(the_top_byte_of_a_qp_number_is_ignored),
	KUNIT_CASE(tavor_flush_follows_the_doorbell_count),
	KUNIT_CASE(tavor_flushes_receives_in_one_poll),
	KUNIT_CASE_FAMILIES(bad_entries_complete_nothing),
	KUNIT_CASE(entries_find_their_qp_until_it_is_destroyed),
	KUNIT_CASE_FAMILIES(arming),
	KUNIT_CASE_FAMILIES(purge_keeps_the_others_in_order),
	KUNIT_CASE_FAMILIES(resize_at_many_positions),
	KUNIT_CASE_FAMILIES(a_dead_card_flushes_after_its_last_entry),
	{}
};

static struct kunit_suite completion_suite = {
	.name = "mthca_completion",
	.test_cases = completion_cases,
};

kunit_test_suite(completion_suite);
