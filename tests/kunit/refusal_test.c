// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The reasons for refusals that only a kernel consumer can meet. */

#include "base/trace.h"
#include "port/port.h"
#include "verbs/verbs.h"
#include "fake.h"

KUNIT_ARRAY_PARAM_DESC(family, fake_families, name);

struct record {
	const struct mthca_card *card;
	int count;
	int err;
	char reason[160];
};

static void on_refusal(void *data, const struct mthca_card *card, const char *caller, pid_t pid,
		       int err, const char *reason)
{
	struct record *record = data;

	if (card != record->card)
		return;
	record->count++;
	record->err = err;
	strscpy(record->reason, reason, sizeof(record->reason));
}

static void stop_recording(void *record)
{
	unregister_trace_mthca_refusal(on_refusal, record);
	tracepoint_synchronize_unregister();
}

static struct fake *recorded_device(struct kunit *test)
{
	struct record *record = kunit_kzalloc(test, sizeof(*record), GFP_KERNEL);
	struct fake *fake = fake_of_family(test);

	if (!IS_ENABLED(CONFIG_TRACEPOINTS))
		kunit_skip(test, "the kernel has no tracepoints");
	KUNIT_ASSERT_NOT_NULL(test, record);
	record->card = &fake->card;
	fake->priv = record;
	KUNIT_ASSERT_EQ(test, register_trace_mthca_refusal(on_refusal, record), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, stop_recording, record), 0);
	return fake;
}

/* Since the last call there must have been one refusal, whose reason ends with @text. */
static void expect_reason(struct fake *fake, int returned, int err, const char *text)
{
	struct record *record = fake->priv;
	size_t length = strlen(record->reason);

	KUNIT_EXPECT_EQ_MSG(fake->test, returned, err, "%s", text);
	KUNIT_EXPECT_EQ_MSG(fake->test, record->err, err, "%s", text);
	KUNIT_EXPECT_EQ_MSG(fake->test, record->count, 1, "%s", text);
	KUNIT_EXPECT_STREQ(fake->test, &record->reason[length - min(length, strlen(text))], text);
	record->count = 0;
}

static void bad_sends(struct kunit *test)
{
	static struct ib_sge too_long[] = { { .length = 1 }, { .length = SZ_2G } };
	static const struct {
		enum ib_qp_type type;
		struct ib_send_wr wr;
		const char *reason;
	} rows[] = {
		{ IB_QPT_RC, { .opcode = IB_WR_SEND, .num_sge = 7 },
		  "of module kernel: a send's num_sge is 7, at most 2" },
		{ IB_QPT_RC, { .opcode = IB_WR_SEND, .num_sge = 2, .sg_list = too_long },
		  "a send's SGE length is 2147483648, at most 2147483647" },
		{ IB_QPT_RC, { .opcode = IB_WR_ATOMIC_FETCH_AND_ADD },
		  "6 with 0 SGEs, but it takes only sends, RDMA, and atomics with one SGE" },
		{ IB_QPT_UC, { .opcode = IB_WR_RDMA_READ },
		  "opcode is 4 with 0 SGEs, but it takes only sends and RDMA writes" },
		{ IB_QPT_UD, { .opcode = IB_WR_RDMA_WRITE },
		  "opcode is 0 with 0 SGEs, but it takes only sends" },
		{ IB_QPT_RC, { .opcode = IB_WR_RDMA_READ, .send_flags = IB_SEND_INLINE },
		  "opcode is 4, but only sends and RDMA writes can be inline" },
		{ IB_QPT_RC, { .opcode = IB_WR_SEND, .send_flags = IB_SEND_INLINE, .num_sge = 1,
			       .sg_list = &too_long[1] },
		  "inline data reaches 2147483648 bytes, at most 28" },
	};
	struct fake *fake = recorded_device(test);

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		struct mthca_qp *qp = fake_qp(fake, rows[i].type,
					      (struct ib_qp_cap){ 4, 0, 2, 0, 8 }, NULL, NULL);
		struct ib_atomic_wr wr = { .wr = rows[i].wr };
		const struct ib_send_wr *bad;

		expect_reason(fake, fake_post_send(qp, &wr.wr, &bad), -EINVAL, rows[i].reason);
	}
}

static void full_or_unready_queues(struct kunit *test)
{
	struct fake *fake = recorded_device(test);
	struct mthca_qp *qp = fake_qp(fake, IB_QPT_RC, (struct ib_qp_cap){ 4, 2, 1, 3 }, NULL,
				      NULL);
	struct ib_recv_wr wr = { .num_sge = 4 };
	const struct ib_recv_wr *bad;

	expect_reason(fake, fake_post_recv(qp, &wr, &bad), -EINVAL,
		      "a receive's num_sge is 4, at most 3");
	expect_reason(fake, fake_sends(fake, qp, 0, 5), -ENOMEM,
		      "the send queue is full with 4 requests");
	expect_reason(fake, fake_recvs(fake, qp, 0, 3), -ENOMEM,
		      "the receive queue is full with 2 requests");
	qp->state = IB_QPS_RTR;
	expect_reason(fake, fake_sends(fake, qp, 0, 1), -EINVAL,
		      "it is in RTR, and takes sends from RTS on");
	qp->state = IB_QPS_RESET;
	expect_reason(fake, fake_recvs(fake, qp, 0, 1), -EINVAL,
		      "it is in RESET, and takes receives from INIT on");

	qp = fake_qp(fake, IB_QPT_RC, (struct ib_qp_cap){}, NULL, fake_srq(fake, 3, 1));
	expect_reason(fake, fake_post_recv(qp, &wr, &bad), -EINVAL,
		      "SRQ 000040 of module kernel: a receive's num_sge is 4, at most 1");
	expect_reason(fake, fake_recvs(fake, qp, 0, 4), -ENOMEM, "it is full with 3 requests");
}

static void indexes_groups_and_a_dead_card(struct kunit *test)
{
	struct fake *fake = recorded_device(test);
	struct mthca_qp *qp = fake_qp(fake, IB_QPT_UD, (struct ib_qp_cap){}, NULL, NULL);
	struct rdma_ah_attr address = { .ah_flags = IB_AH_GRH, .grh.sgid_index = 32 };
	union ib_gid gid = { .raw = { 0xff, [15] = 1 } };
	struct mthca_dev *dev = &fake->dev;
	struct mthca_path path = {};
	struct mthca_verb verb;

	expect_reason(fake, mthca_path_encode(dev, &path, &address, 2, 0), -EINVAL,
		      "address on port 2: sgid_index is 32, at most 31");
	expect_reason(fake, mthca_query_gid(&dev->ibdev, 1, 32, &gid), -EINVAL,
		      "port 1: GID index is 32, at most 31");
	expect_reason(fake, mthca_detach_mcast(&qp->ibqp, &gid, 0), -EINVAL,
		      "it is not in group ff00::1");

	mthca_declare_dead(dev, MTHCA_CAUSE_TEST);
	expect_reason(fake, mthca_verb_begin(dev, &verb, true), -EIO,
		      "device: the card is dead, and no reset in place is due");
}

static struct kunit_case refusal_cases[] = {
	KUNIT_CASE_FAMILIES(bad_sends),
	KUNIT_CASE_FAMILIES(full_or_unready_queues),
	KUNIT_CASE_FAMILIES(indexes_groups_and_a_dead_card),
	{}
};

static struct kunit_suite refusal_suite = { .name = "mthca_refusal", .test_cases = refusal_cases };

kunit_test_suite(refusal_suite);
