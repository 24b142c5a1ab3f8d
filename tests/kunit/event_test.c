// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Consuming event queues, and taking each event to its owner. */

#include <linux/iopoll.h>

#include "base/base.h"
#include "datapath/datapath.h"
#include "events/events.h"
#include "fake.h"
#include "verbs/verbs.h"

KUNIT_ARRAY_PARAM_DESC(family, fake_families, name);

static void put_event(struct mthca_eq *eq, u32 count, u8 type, u32 object, u32 word5)
{
	fake_put_entry(container_of(eq->dev, struct fake, dev)->test,
		       mthca_ring_at(&eq->ring, (count & eq->mask) * 32),
		       (u32[8]) { type << 16, object, [5] = word5 });
}

/* As an interrupt does it. Returns the EQs to arm. */
static u32 interrupt(struct mthca_eq *eq)
{
	u32 to_arm = 0;

	local_bh_disable();
	local_irq_disable();
	mthca_eq_service(eq, &to_arm);
	local_irq_enable();
	local_bh_enable();
	return to_arm;
}

static void wait_for_poller(struct mthca_eq *eq)
{
	int mode;

	/* On a slow CPU ksoftirqd finishes the ring, and disabling the poller would stop that. */
	read_poll_timeout(READ_ONCE, mode, mode != MTHCA_EQ_DRAINING, USEC_PER_MSEC,
			  10 * USEC_PER_SEC, false, eq->mode);
	irq_poll_disable(&eq->poller);
	scoped_guard(spinlock_irq, &eq->lock)
		irq_poll_enable(&eq->poller);
}

static void raise_event(struct fake *fake, enum mthca_eq_role role, u8 type, u32 object, u32 word5)
{
	struct mthca_eq *eq = &fake->dev.events.eq[role];

	fake->events = 0;
	put_event(eq, eq->consumer, type, object, word5);
	interrupt(eq);
}

static s64 counted(struct fake *fake, enum mthca_cause cause)
{
	return atomic64_read(&fake->card.totals.faults[cause]);
}

static void the_ring_wraps(struct kunit *test)
{
	struct fake *fake = fake_of_family(test);
	struct mthca_eq *eq = &fake->dev.events.eq[MTHCA_EQ_COMPLETION];
	struct mthca_cq *cq = fake_cq(fake, 1);
	u32 size = eq->mask + 1, produced = 0;

	while (produced < 3 * size) {
		for (int i = 0; i < 37; i++)
			put_event(eq, produced++, 0x00, cq->cqn, 0);
		KUNIT_ASSERT_EQ(test, interrupt(eq), BIT(eq->eqn));
		KUNIT_ASSERT_EQ(test, fake->notifications, produced);

		if (fake->dev.memfree)
			EXPECT_WORDS(test, &fake->regs[(FAKE_EQ_CONSUMER + 8 * eq->eqn) / 4],
				     produced);
		else
			EXPECT_WORDS(test, &fake->doorbells[0x28 / 8], 0x04000000 | eq->eqn,
				     produced % size);
	}
	KUNIT_EXPECT_EQ(test, interrupt(eq), BIT(eq->eqn));
	KUNIT_EXPECT_EQ(test, fake->notifications, produced);
}

static void a_burst_is_finished_outside_the_interrupt(struct kunit *test)
{
	struct fake *fake = fake_of_family(test);
	struct mthca_eq *eq = &fake->dev.events.eq[MTHCA_EQ_COMPLETION];
	struct mthca_cq *cq = fake_cq(fake, 1);
	u32 to_arm = 0, at_once;

	for (u32 i = 0; i < 200; i++)
		put_event(eq, i, 0x00, cq->cqn, 0);

	local_bh_disable();
	local_irq_disable();
	mthca_eq_service(eq, &to_arm);
	at_once = fake->notifications;
	local_irq_enable();
	local_bh_enable();
	KUNIT_EXPECT_EQ(test, at_once, MTHCA_EQ_BUDGET);
	KUNIT_EXPECT_EQ(test, to_arm, 0);

	wait_for_poller(eq);
	KUNIT_EXPECT_EQ(test, fake->notifications, 200);
	if (fake->dev.memfree)
		EXPECT_WORDS(test, &fake->regs[FAKE_EQ_ARM / 4], 0, BIT(eq->eqn));
	else
		EXPECT_WORDS(test, &fake->doorbells[0x28 / 8], 0x02000000 | eq->eqn, 0);
}

static void a_destroyed_cq_gets_no_event(struct kunit *test)
{
	struct fake *fake = fake_of_family(test);
	struct mthca_cq *cq = fake_cq(fake, 1);

	raise_event(fake, MTHCA_EQ_COMPLETION, 0x00, cq->cqn, 0);
	raise_event(fake, MTHCA_EQ_COMPLETION, 0x00, cq->cqn ^ 0x800000, 0);
	fake_drop_cq(fake, cq);
	raise_event(fake, MTHCA_EQ_COMPLETION, 0x00, cq->cqn, 0);
	KUNIT_EXPECT_EQ(test, fake->notifications, 1);
	KUNIT_EXPECT_EQ(test, counted(fake, MTHCA_CAUSE_STALE_EVENT), 2);
}

static void events_reach_their_owners(struct kunit *test)
{
	struct fake *fake = fake_device(test, true);
	struct mthca_cq *cq = fake_cq(fake, 1);
	struct mthca_srq *srq = fake_srq(fake, 1, 1);
	struct mthca_qp *qp = fake_qp(fake, IB_QPT_RC, (struct ib_qp_cap){ 1, 1 }, cq, NULL);
	const struct {
		u8 type;
		enum ib_event_type event;
		u32 number;
		void *owner;
	} rows[] = {
		{ 0x01, IB_EVENT_PATH_MIG, qp->qpn, &qp->ibqp },
		{ 0x02, IB_EVENT_COMM_EST, qp->qpn, &qp->ibqp },
		{ 0x03, IB_EVENT_SQ_DRAINED, qp->qpn, &qp->ibqp },
		{ 0x04, IB_EVENT_CQ_ERR, cq->cqn, &cq->ibcq },
		{ 0x05, IB_EVENT_QP_FATAL, qp->qpn, &qp->ibqp },
		{ 0x07, IB_EVENT_PATH_MIG_ERR, qp->qpn, &qp->ibqp },
		{ 0x10, IB_EVENT_QP_REQ_ERR, qp->qpn, &qp->ibqp },
		{ 0x11, IB_EVENT_QP_ACCESS_ERR, qp->qpn, &qp->ibqp },
		{ 0x12, IB_EVENT_SRQ_ERR, srq->srqn, &srq->ibsrq },
		{ 0x13, IB_EVENT_QP_LAST_WQE_REACHED, qp->qpn, &qp->ibqp },
		{ 0x14, IB_EVENT_SRQ_LIMIT_REACHED, srq->srqn, &srq->ibsrq },
	};

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		KUNIT_EXPECT_TRUE(test, mthca_async_events(&fake->dev) & BIT_ULL(rows[i].type));
		raise_event(fake, MTHCA_EQ_ASYNC, rows[i].type, 0xab000000 | rows[i].number, 0);
		flush_work(&qp->established_work);
		KUNIT_EXPECT_EQ_MSG(test, fake->events, 1, "type %#x", rows[i].type);
		KUNIT_EXPECT_EQ(test, fake->event.event, rows[i].event);
		KUNIT_EXPECT_PTR_EQ(test, (void *)fake->event.element.qp, rows[i].owner);

		/* An earlier holder of the same context. */
		raise_event(fake, MTHCA_EQ_ASYNC, rows[i].type, 0x800000 ^ rows[i].number, 0);
		KUNIT_EXPECT_EQ_MSG(test, fake->events, 0, "type %#x", rows[i].type);
	}
	KUNIT_EXPECT_EQ(test, counted(fake, MTHCA_CAUSE_STALE_EVENT), ARRAY_SIZE(rows));
}

struct slow_handler {
	struct completion entered;
	bool may_sleep;
	bool done;
};

static void handle_slowly(struct ib_event *event, void *context)
{
	struct slow_handler *handler = context;

	handler->may_sleep = !irqs_disabled();
	complete(&handler->entered);
	if (handler->may_sleep)
		msleep(100);
	handler->done = true;
}

static void established_comes_from_a_task_until_the_qp_stops(struct kunit *test)
{
	struct fake *fake = fake_device(test, true);
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	for (int destroy = 0; destroy < 2; destroy++) {
		struct mthca_qp *qp = fake_qp(fake, IB_QPT_RC, (struct ib_qp_cap){ 1, 1 }, NULL,
					      NULL);
		struct slow_handler *handler = kunit_kzalloc(test, sizeof(*handler), GFP_KERNEL);

		KUNIT_ASSERT_NOT_NULL(test, handler);
		init_completion(&handler->entered);
		qp->ibqp.event_handler = handle_slowly;
		qp->ibqp.qp_context = handler;
		raise_event(fake, MTHCA_EQ_ASYNC, MTHCA_EV_ESTABLISHED, qp->qpn, 0);
		wait_for_completion(&handler->entered);
		KUNIT_EXPECT_TRUE(test, handler->may_sleep);

		if (destroy)
			fake_drop_qp(fake, qp);
		else
			mthca_modify_qp(&qp->ibqp, &attr, IB_QP_STATE, NULL);
		KUNIT_EXPECT_TRUE(test, handler->done);

		raise_event(fake, MTHCA_EQ_ASYNC, MTHCA_EV_ESTABLISHED, qp->qpn, 0);
		flush_work(&qp->established_work);
		KUNIT_EXPECT_FALSE(test, completion_done(&handler->entered));
	}
}

static void nonsense_is_counted_and_survived(struct kunit *test)
{
	/* RD, a port change of port 0, and types that we never ask for. */
	static const u8 types[] = { 0x06, 0x09, 0x0d, 0x15, 0xff };
	struct fake *fake = fake_device(test, false);

	for (int i = 0; i < ARRAY_SIZE(types); i++)
		raise_event(fake, MTHCA_EQ_ASYNC, types[i], 0, 0);
	KUNIT_EXPECT_EQ(test, counted(fake, MTHCA_CAUSE_UNKNOWN_EVENT), ARRAY_SIZE(types));
	KUNIT_EXPECT_FALSE(test, mthca_is_dead(&fake->dev));
	KUNIT_EXPECT_STREQ(test, mthca_event_name(0x0d), "unknown");
	KUNIT_EXPECT_STREQ(test, mthca_event_name(0xff), "unknown");
	KUNIT_EXPECT_STREQ(test, mthca_event_name(0x0f), "eq_overflow");
}

static void faults_are_classified(struct kunit *test)
{
	static const struct {
		enum mthca_eq_role role;
		u8 type;
		u32 word5;
		enum mthca_cause cause;
		bool fatal;
	} rows[] = {
		{ MTHCA_EQ_ASYNC, 0x08, 0, MTHCA_CAUSE_FATAL_EVENT, false },
		{ MTHCA_EQ_ASYNC, 0x0e, 0, MTHCA_CAUSE_ECC_CORRECTED, false },
		{ MTHCA_EQ_ASYNC, 0x0e, 0x80000000, MTHCA_CAUSE_ECC_OVERFLOW, false },
		{ MTHCA_EQ_COMPLETION, 0x0f, 0, MTHCA_CAUSE_EQ_OVERFLOW, true },
		{ MTHCA_EQ_COMPLETION, 0x00, 0, MTHCA_CAUSE_STALE_EVENT, false },
	};

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		struct fake *fake = fake_device(test, false);

		raise_event(fake, rows[i].role, rows[i].type, 0, rows[i].word5);
		KUNIT_EXPECT_EQ_MSG(test, counted(fake, rows[i].cause), 1, "row %d", i);
		KUNIT_EXPECT_EQ_MSG(test, mthca_is_dead(&fake->dev), rows[i].fatal, "row %d", i);
	}
}

/* Fills the ring with events for @object. The last is the overflow event. */
static void flood(struct mthca_eq *eq, u8 type, u32 object)
{
	for (u32 i = 0; i < eq->mask; i++)
		put_event(eq, eq->consumer + i, type, object, 0);
	put_event(eq, eq->consumer + eq->mask, 0x0f, 0, 0);
	interrupt(eq);
	wait_for_poller(eq);
}

static void a_flood_of_qp_events_is_not_fatal(struct kunit *test)
{
	struct fake *fake = fake_of_family(test);
	struct mthca_qp *qp = fake_qp(fake, IB_QPT_RC, (struct ib_qp_cap){ 1, 1 }, NULL, NULL);

	flood(&fake->dev.events.eq[MTHCA_EQ_ASYNC], 0x05, qp->qpn);
	KUNIT_EXPECT_EQ(test, counted(fake, MTHCA_CAUSE_EQ_FLOODED), 1);
	KUNIT_EXPECT_FALSE(test, mthca_is_dead(&fake->dev));

	/* That flood is no excuse for a later overflow of an empty ring. */
	raise_event(fake, MTHCA_EQ_ASYNC, 0x0f, 0, 0);
	KUNIT_EXPECT_TRUE(test, mthca_is_dead(&fake->dev));
}

static void a_flooded_completion_eq_is_stood_in_for(struct kunit *test)
{
	struct fake *fake = fake_device(test, true);
	struct mthca_eq *eq = &fake->dev.events.eq[MTHCA_EQ_COMPLETION];
	struct mthca_cq *flooder = fake_cq(fake, 1), *victim = fake_cq(fake, 1);

	flood(eq, 0x00, flooder->cqn);
	KUNIT_ASSERT_FALSE(test, mthca_is_dead(&fake->dev));
	fake->notifications = 0;

	/* The holdoff timer takes no such arming. */
	mthca_arm_cq(&victim->ibcq, IB_CQ_SOLICITED);
	flush_delayed_work(&eq->overrun_work);
	KUNIT_EXPECT_EQ(test, fake->notifications, 0);

	fake_put_entry(test, mthca_cqe_at(&victim->ring, 0), (u32[8]) {});
	flush_delayed_work(&eq->overrun_work);
	flush_delayed_work(&eq->overrun_work);
	KUNIT_EXPECT_EQ(test, fake->notifications, 1);

	/* The EQ turns out to work again. */
	raise_event(fake, MTHCA_EQ_COMPLETION, 0x00, flooder->cqn, 0);
	flush_delayed_work(&eq->overrun_work);
	flush_delayed_work(&eq->overrun_work);
	KUNIT_EXPECT_FALSE(test, delayed_work_pending(&eq->overrun_work));
}

static void a_busy_cq_does_not_wait_for_the_rounds(struct kunit *test)
{
	struct fake *fake = fake_device(test, true);
	struct mthca_eq *eq = &fake->dev.events.eq[MTHCA_EQ_COMPLETION];
	struct mthca_cq *flooder = fake_cq(fake, 1), *victim = fake_cq(fake, 1);
	u32 seen;

	/* This starts a sample of armings, which go to the card. */
	mthca_arm_cq(&victim->ibcq, IB_CQ_NEXT_COMP);
	flood(eq, 0x00, flooder->cqn);
	flush_delayed_work(&eq->overrun_work);
	cancel_delayed_work_sync(&eq->overrun_work);
	fake->notifications = 0;

	fake_put_entry(test, mthca_cqe_at(&victim->ring, 0), (u32[8]) {});
	mthca_arm_cq(&victim->ibcq, IB_CQ_NEXT_COMP);
	KUNIT_EXPECT_EQ(test, read_poll_timeout(READ_ONCE, seen, seen, 1000, 10 * USEC_PER_SEC,
						false, fake->notifications), 0);

	/* An idle one is armed on the card in the end. */
	fake_take_doorbell(fake, 0x20);
	mthca_arm_cq(&flooder->ibcq, IB_CQ_NEXT_COMP);
	KUNIT_EXPECT_EQ(test, read_poll_timeout(READ_ONCE, seen, seen, 1000, 10 * USEC_PER_SEC,
						false, *(u32 *)&fake->doorbells[0x20 / 8]), 0);
	KUNIT_EXPECT_GE(test, flooder->holdoff_ns, 10 * NSEC_PER_MSEC);
}

static struct kunit_case event_cases[] = {
	KUNIT_CASE_FAMILIES(the_ring_wraps),
	KUNIT_CASE_FAMILIES(a_burst_is_finished_outside_the_interrupt),
	KUNIT_CASE_FAMILIES(a_destroyed_cq_gets_no_event),
	KUNIT_CASE(events_reach_their_owners),
	KUNIT_CASE(established_comes_from_a_task_until_the_qp_stops),
	KUNIT_CASE(nonsense_is_counted_and_survived),
	KUNIT_CASE(faults_are_classified),
	KUNIT_CASE_FAMILIES(a_flood_of_qp_events_is_not_fatal),
	KUNIT_CASE(a_flooded_completion_eq_is_stood_in_for),
	KUNIT_CASE(a_busy_cq_does_not_wait_for_the_rounds),
	{}
};

static struct kunit_suite event_suite = { .name = "mthca_event", .test_cases = event_cases };

kunit_test_suite(event_suite);
