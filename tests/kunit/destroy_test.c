// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Destroying a queue while its events wait in an EQ, or are being handled. */

#include <linux/delay.h>
#include <linux/iopoll.h>

#include "datapath/datapath.h"
#include "events/events.h"
#include "fake.h"
#include "verbs/verbs.h"

#define BACKLOG			(MTHCA_EQ_BUDGET + 1)
/* A destroy that does not wait has this long to show it. */
#define HANDLER_MSECS		200
#define PATIENCE_USECS		(60 * USEC_PER_SEC)

/* What the card raises as it gives a queue up. No interrupt follows. */
struct last_events {
	enum mthca_opcode opcode;
	struct mthca_eq *eq;
	u8 type;
	u32 number;
};

static void put_events(struct fake *fake, struct mthca_eq *eq, u8 type, u32 number, u32 count)
{
	for (u32 i = eq->consumer; i < eq->consumer + count; i++)
		fake_put_entry(fake->test, mthca_ring_at(&eq->ring, (i & eq->mask) * 32),
			       (u32[8]) { type << 16, number });
}

static void raise_last_events(struct fake *fake, struct mthca_cmd *cmd)
{
	struct last_events *last = fake->priv;

	if (cmd->opcode == last->opcode)
		put_events(fake, last->eq, last->type, last->number, BACKLOG);
}

static void plan_last_events(struct fake *fake, enum mthca_opcode opcode, enum mthca_eq_role role,
			     u8 type, u32 number)
{
	struct last_events *last = kunit_kzalloc(fake->test, sizeof(*last), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(fake->test, last);
	*last = (struct last_events){ opcode, &fake->dev.events.eq[role], type, number };
	fake->priv = last;
	fake->firmware = raise_last_events;
}

static void expect_all_dropped(struct fake *fake)
{
	fake->firmware = NULL;
	KUNIT_EXPECT_EQ(fake->test, fake->events + fake->notifications, 0);
	KUNIT_EXPECT_EQ(fake->test,
			atomic64_read(&fake->card.totals.faults[MTHCA_CAUSE_STALE_EVENT]), BACKLOG);
}

static void a_qp_leaves_no_event_behind(struct kunit *test)
{
	struct fake *fake = fake_device(test, false);
	struct mthca_qp *qp = fake_qp(fake, IB_QPT_RC, (struct ib_qp_cap){ 1, 1 }, NULL, NULL);

	plan_last_events(fake, MTHCA_OP_2RST_QP, MTHCA_EQ_ASYNC, 0x02, qp->qpn);
	fake_drop_qp(fake, qp);
	expect_all_dropped(fake);
}

static void destroy_cq_amid(struct kunit *test, enum mthca_eq_role role, u8 type)
{
	struct fake *fake = fake_device(test, false);
	struct mthca_cq *cq = fake_cq(fake, 1);

	plan_last_events(fake, MTHCA_OP_HW2SW_CQ, role, type, cq->cqn);
	fake_drop_cq(fake, cq);
	expect_all_dropped(fake);
}

static void a_cq_leaves_no_error_behind(struct kunit *test)
{
	destroy_cq_amid(test, MTHCA_EQ_ASYNC, 0x04);
}

static void a_cq_leaves_no_completion_behind(struct kunit *test)
{
	destroy_cq_amid(test, MTHCA_EQ_COMPLETION, 0x00);
}

static void no_handler_runs_once_the_core_stops_polling(struct kunit *test)
{
	struct fake *fake = fake_device(test, true);
	struct mthca_cq *cq = fake_cq(fake, 1);
	struct mthca_eq *eq = cq->notifier.eq;

	/* The first event puts the CQ into the EQ's cache. */
	put_events(fake, eq, 0x00, cq->cqn, 1);
	mthca_eq_sync(eq);
	KUNIT_ASSERT_EQ(test, fake->notifications, 1);

	mthca_pre_destroy_cq(&cq->ibcq);
	fake_put_entry(test, mthca_cqe_at(&cq->ring, 0), (u32[8]) {});
	mthca_arm_cq(&cq->ibcq, IB_CQ_NEXT_COMP);
	mthca_raise_if_due(eq, cq->cqn);
	put_events(fake, eq, 0x00, cq->cqn, 1);
	fake_drop_cq(fake, cq);
	KUNIT_EXPECT_EQ(test, fake->notifications, 1);
}

/* An SRQ whose handler keeps another CPU until the destroy has had its chance to return. */
struct slow_srq {
	struct mthca_srq srq;
	struct mthca_eq *eq;
	struct work_struct interrupt;
	bool entered, left, given_up, destroyed;
};

static void linger(struct ib_event *event, void *context)
{
	struct slow_srq *slow = context;
	bool seen;

	WRITE_ONCE(slow->entered, true);
	read_poll_timeout_atomic(READ_ONCE, seen, seen, 100, PATIENCE_USECS, false, slow->given_up);
	read_poll_timeout_atomic(READ_ONCE, seen, seen, 100, HANDLER_MSECS * USEC_PER_MSEC, false,
				 slow->destroyed);
	WRITE_ONCE(slow->left, true);
}

static void take_interrupt(struct work_struct *work)
{
	u32 to_arm = 0;

	local_bh_disable();
	local_irq_disable();
	mthca_eq_service(container_of(work, struct slow_srq, interrupt)->eq, &to_arm);
	local_irq_enable();
	local_bh_enable();
}

static void note_given_up(struct fake *fake, struct mthca_cmd *cmd)
{
	struct slow_srq *slow = fake->priv;

	if (cmd->opcode == MTHCA_OP_HW2SW_SRQ)
		WRITE_ONCE(slow->given_up, true);
}

static void a_destroy_waits_for_a_running_handler(struct kunit *test)
{
	struct ib_srq_init_attr init = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct slow_srq *slow = kunit_kzalloc(test, sizeof(*slow), GFP_KERNEL);
	struct fake *fake = fake_device(test, false);

	if (num_online_cpus() < 2)
		kunit_skip(test, "the handler needs a CPU of its own");
	KUNIT_ASSERT_NOT_NULL(test, slow);
	slow->eq = mthca_async_eq(&fake->dev);
	slow->srq.ibsrq.device = &fake->dev.ibdev;
	slow->srq.ibsrq.pd = &fake->pd.ibpd;
	slow->srq.ibsrq.event_handler = linger;
	slow->srq.ibsrq.srq_context = slow;
	INIT_WORK(&slow->interrupt, take_interrupt);
	KUNIT_ASSERT_EQ(test, mthca_create_srq(&slow->srq.ibsrq, &init, NULL), 0);
	fake->priv = slow;
	fake->firmware = note_given_up;
	put_events(fake, slow->eq, 0x14, slow->srq.srqn, 1);

	migrate_disable();
	schedule_work_on(cpumask_any_but(cpu_online_mask, smp_processor_id()), &slow->interrupt);
	while (!READ_ONCE(slow->entered) && work_busy(&slow->interrupt))
		cond_resched();
	mthca_destroy_srq(&slow->srq.ibsrq, NULL);
	KUNIT_EXPECT_TRUE(test, READ_ONCE(slow->left));
	WRITE_ONCE(slow->destroyed, true);
	migrate_enable();

	flush_work(&slow->interrupt);
	fake->firmware = NULL;
}

static struct kunit_case destroy_cases[] = {
	KUNIT_CASE(a_qp_leaves_no_event_behind),
	KUNIT_CASE(a_cq_leaves_no_error_behind),
	KUNIT_CASE(a_cq_leaves_no_completion_behind),
	KUNIT_CASE(no_handler_runs_once_the_core_stops_polling),
	KUNIT_CASE(a_destroy_waits_for_a_running_handler),
	{}
};

static struct kunit_suite destroy_suite = { .name = "mthca_destroy", .test_cases = destroy_cases };

kunit_test_suite(destroy_suite);
