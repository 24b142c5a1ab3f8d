// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Rings that are kept for the next queue, and how long their keys live. */

#include "base/base.h"
#include "verbs/verbs.h"
#include "fake.h"

static const struct ib_qp_cap small = { 1, 1, 1, 1 };

struct regions {
	int installed, revoked;
	bool refuse;
};

static void count_regions(struct fake *fake, struct mthca_cmd *cmd)
{
	struct regions *regions = fake->priv;

	regions->installed += cmd->opcode == MTHCA_OP_SW2HW_MPT;
	if (cmd->opcode == MTHCA_OP_HW2SW_MPT && regions->refuse)
		cmd->status = MTHCA_STATUS_INTERNAL_ERR;
	else if (cmd->opcode == MTHCA_OP_HW2SW_MPT)
		regions->revoked++;
}

static struct regions *watch_regions(struct fake *fake)
{
	fake->priv = kunit_kzalloc(fake->test, sizeof(struct regions), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(fake->test, fake->priv);
	fake->firmware = count_regions;
	return fake->priv;
}

/* KUnit frees the counts before it destroys what is older. */
static void expect_regions(struct fake *fake, int installed, int revoked)
{
	struct regions *regions = fake->priv;

	KUNIT_EXPECT_EQ(fake->test, regions->installed, installed);
	KUNIT_EXPECT_EQ(fake->test, regions->revoked, revoked);
	fake->firmware = NULL;
}

static void a_second_queue_needs_no_registration(struct kunit *test)
{
	struct fake *fake = fake_device(test, false);

	watch_regions(fake);
	for (int i = 0; i < 3; i++) {
		struct mthca_cq *cq = fake_cq(fake, 7);
		struct mthca_qp *qp = fake_qp(fake, IB_QPT_RC, small, cq, NULL);
		struct ib_wc wc;

		/* Nothing of the last queue is left: no entry, and no link in the send slot. */
		KUNIT_EXPECT_EQ(test, fake_poll(cq, 1, &wc), 0);
		KUNIT_EXPECT_EQ(test, cq->consumer, 0);
		EXPECT_WORDS(test, qp->sq.head_wqe, 0, 0, 0, 0);
		KUNIT_ASSERT_EQ(test, fake_sends(fake, qp, 0, 1), 0);
		fake_drop_qp(fake, qp);
		fake_put_entry(test, mthca_cqe_at(&cq->ring, 0), (u32[8]) { });
		fake_drop_cq(fake, cq);
	}
	expect_regions(fake, 2, 0);
}

static void cycle_qp(struct fake *fake, struct mthca_cq *cq, u32 ring_size)
{
	struct ib_qp_cap cap = { .max_recv_wr = ring_size / 64 };

	fake_drop_qp(fake, fake_qp(fake, IB_QPT_RC, cap, cq, NULL));
}

static void few_are_kept_and_none_outlives_its_pd(struct kunit *test)
{
	struct fake *fake = fake_device(test, false);
	struct mthca_cq *cq = fake_cq(fake, 7);
	struct regions *regions = watch_regions(fake);

	/* Of 1 to 6 pages, and then one that is too large to keep. */
	for (u32 pages = 1; pages <= 6; pages++)
		cycle_qp(fake, cq, pages * PAGE_SIZE);
	KUNIT_EXPECT_EQ(test, regions->revoked, 2);
	cycle_qp(fake, cq, SZ_512K);
	KUNIT_EXPECT_EQ(test, regions->revoked, 3);

	fake_drop_pd(fake);
	expect_regions(fake, 7, 7);
}

static void a_ring_that_the_card_keeps_holds_its_pd(struct kunit *test)
{
	struct fake *fake = fake_device(test, false);
	struct mthca_pd *next = kunit_kzalloc(test, sizeof(*next), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, next);
	fake_drop_qp(fake, fake_qp(fake, IB_QPT_RC, small, NULL, NULL));
	watch_regions(fake)->refuse = true;
	fake_drop_pd(fake);
	expect_regions(fake, 0, 0);

	next->ibpd.device = &fake->dev.ibdev;
	KUNIT_ASSERT_EQ(test, mthca_alloc_pd(&next->ibpd, NULL), 0);
	KUNIT_EXPECT_NE(test, next->pdn, fake->pd.pdn);
}

static struct kunit_case ring_cache_cases[] = {
	KUNIT_CASE(a_second_queue_needs_no_registration),
	KUNIT_CASE(few_are_kept_and_none_outlives_its_pd),
	KUNIT_CASE(a_ring_that_the_card_keeps_holds_its_pd),
	{}
};

static struct kunit_suite ring_cache_suite = {
	.name = "mthca_ring_cache",
	.test_cases = ring_cache_cases,
};

kunit_test_suite(ring_cache_suite);
