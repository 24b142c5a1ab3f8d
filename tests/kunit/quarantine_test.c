// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Tear-down commands that the firmware refuses. */

#include <linux/genalloc.h>

#include "base/base.h"
#include "verbs/verbs.h"
#include "fake.h"

KUNIT_ARRAY_PARAM_DESC(family, fake_families, name);

static const struct ib_qp_cap cap = { 1, 1, 1, 1 };

struct refusals {
	enum mthca_opcode refused[2];
	int left;
	int accepted_hw2sw;
};

static void firmware(struct fake *fake, struct mthca_cmd *cmd)
{
	struct refusals *refusals = fake->priv;

	if (refusals->left &&
	    (cmd->opcode == refusals->refused[0] || cmd->opcode == refusals->refused[1])) {
		refusals->left--;
		cmd->status = 0x06;
	} else if (cmd->opcode == MTHCA_OP_HW2SW_CQ || cmd->opcode == MTHCA_OP_HW2SW_SRQ ||
		   cmd->opcode == MTHCA_OP_HW2SW_MPT) {
		refusals->accepted_hw2sw++;
	}
}

static struct fake *fake_that_refuses(struct kunit *test, struct refusals what)
{
	/* This comes first, since the firmware uses it until the device is gone. */
	struct refusals *refusals = kunit_kzalloc(test, sizeof(*refusals), GFP_KERNEL);
	struct fake *fake = fake_of_family(test);

	KUNIT_ASSERT_NOT_NULL(test, refusals);
	*refusals = what;
	fake->priv = refusals;
	fake->firmware = firmware;
	return fake;
}

static int accepted_hw2sw(struct fake *fake)
{
	return ((struct refusals *)fake->priv)->accepted_hw2sw;
}

static void one_refusal_costs_nothing(struct kunit *test)
{
	struct fake *fake = fake_that_refuses(test, (struct refusals){ { MTHCA_OP_HW2SW_CQ }, 1 });

	fake_drop_cq(fake, fake_cq(fake, 1));
	KUNIT_EXPECT_EQ(test, accepted_hw2sw(fake), 2);
	KUNIT_EXPECT_EQ(test, fake->dev.cqs.used, 0);
	KUNIT_EXPECT_FALSE(test, fake->dev.teardown_refused);
}

static void a_kept_qp_keeps_all_that_it_uses(struct kunit *test)
{
	struct fake *fake = fake_that_refuses(test, (struct refusals){ { MTHCA_OP_2RST_QP }, 2 });
	struct mthca_cq *cq = fake_cq(fake, 1);
	struct mthca_srq *srq = fake_srq(fake, 1, 1);
	struct mthca_qp *qp = fake_qp(fake, IB_QPT_RC, cap, cq, srq);
	struct mthca_dev *dev = &fake->dev;
	size_t free_mtts = gen_pool_avail(dev->mtt.entries);
	struct mthca_pd next = { .ibpd.device = &dev->ibdev };
	u32 keys = dev->keys.used;

	fake_drop_qp(fake, qp);
	fake_drop_srq(fake, srq);
	fake_drop_cq(fake, cq);
	fake_drop_pd(fake);

	KUNIT_EXPECT_FALSE(test, mthca_is_dead(dev));
	KUNIT_EXPECT_EQ(test, accepted_hw2sw(fake), 0);
	KUNIT_EXPECT_EQ(test, dev->qps.used, 1);
	KUNIT_EXPECT_EQ(test, dev->cqs.used, 1);
	KUNIT_EXPECT_EQ(test, dev->srqs.used, 1);
	KUNIT_EXPECT_EQ(test, dev->keys.used, keys);
	KUNIT_EXPECT_EQ(test, gen_pool_avail(dev->mtt.entries), free_mtts);
	if (dev->memfree)
		KUNIT_EXPECT_TRUE(test, qp->sq.db.cpu->tag && cq->arm_db.cpu->tag &&
				  srq->db.cpu->tag);

	KUNIT_ASSERT_EQ(test, mthca_alloc_pd(&next.ibpd, NULL), 0);
	KUNIT_EXPECT_NE(test, next.pdn, fake->pd.pdn);

	mthca_quarantine_end_by_reset(dev);
	KUNIT_EXPECT_TRUE(test, mthca_is_dead(dev));
	KUNIT_EXPECT_GT(test, gen_pool_avail(dev->mtt.entries), free_mtts);
}

/* It could go on writing to buffers that its owner is about to free. */
static void a_kernel_qp_that_cannot_be_stopped_is_fatal(struct kunit *test)
{
	struct refusals refusals = { { MTHCA_OP_2RST_QP, MTHCA_OP_2ERR_QP }, 3 };
	struct fake *fake = fake_that_refuses(test, refusals);

	fake_drop_qp(fake, fake_qp(fake, IB_QPT_RC, cap, NULL, NULL));
	KUNIT_EXPECT_EQ(test, fake->card.fatal.dump.fault.cause, MTHCA_CAUSE_DESTROY_FAILED);
}

static void a_kept_ring_keeps_its_pages(struct kunit *test)
{
	struct fake *fake = fake_that_refuses(test, (struct refusals){ { MTHCA_OP_HW2SW_MPT }, 2 });
	struct llist_node *node;
	int kept = 0;

	/* Two pages, and their run of translations. */
	fake_drop_cq(fake, fake_cq(fake, PAGE_SIZE / sizeof(struct mthca_cqe)));
	llist_for_each(node, fake->dev.quarantine.first)
		kept++;
	KUNIT_EXPECT_EQ(test, kept, 3);
	KUNIT_EXPECT_EQ(test, fake->dev.cqs.used, 0);
	KUNIT_EXPECT_FALSE(test, mthca_is_dead(&fake->dev));
}

static struct kunit_case quarantine_cases[] = {
	KUNIT_CASE_FAMILIES(one_refusal_costs_nothing),
	KUNIT_CASE_FAMILIES(a_kept_qp_keeps_all_that_it_uses),
	KUNIT_CASE_FAMILIES(a_kernel_qp_that_cannot_be_stopped_is_fatal),
	KUNIT_CASE_FAMILIES(a_kept_ring_keeps_its_pages),
	{}
};

static struct kunit_suite quarantine_suite = {
	.name = "mthca_quarantine",
	.test_cases = quarantine_cases,
};

kunit_test_suite(quarantine_suite);
