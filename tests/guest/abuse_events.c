// SPDX-License-Identifier: GPL-2.0-or-later
/* Events for queues of mthca0 that are coming, going or gone. Prints how many went nowhere. */

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/device.h"
#include "lib/dice.h"
#include "lib/holdings.h"
#include "lib/link.h"
#include "lib/model.h"
#include "lib/raw.h"

#define PARAMETERS "/sys/module/ib_mthca/parameters/"
#define COMPLETION_EVENT 0x00
#define COMPLETION_EQ 1
#define COMPLETION_VECTOR 0
#define ASYNC_EQ 2
#define ASYNC_VECTOR 1
#define BURST 16
/* More than the driver takes from an EQ at a time. */
#define BACKLOG 100

struct kind {
	int card_event;
	enum ibv_event_type event;
	const char *destroying_command;
	const char *table_size;
};

static const struct kind qps = {
	0x02, IBV_EVENT_COMM_EST, "2RST_QP", PARAMETERS "num_qp"
};

static const struct kind cqs = {
	0x04, IBV_EVENT_CQ_ERR, "HW2SW_CQ", PARAMETERS "num_cq"
};

static const struct kind srqs = {
	0x14, IBV_EVENT_SRQ_LIMIT_REACHED, "HW2SW_SRQ", NULL
};

static struct holdings at_start;
static struct raw_context raw;
/* Events name a queue by this, which no two share. */
static uint64_t serial;

static void begin(void)
{
	at_start = holdings_read(0);
	raw = raw_open(0);
	raw.cq = raw_run(&raw, raw_cq_call(&raw));
	raw.record = 1;
}

static void end(void)
{
	raw_close(&raw);
	expect_no_leak_but_idle_chunks(&at_start);
}

static struct raw_object create(const struct kind *kind)
{
	struct raw_call call = kind == &qps ? raw_qp_call(&raw, IBV_QPT_RC) :
			       kind == &cqs ? raw_cq_call(&raw) : raw_srq_call(&raw);

	/* It is in the same place in all three. */
	call.core.cq.user_handle = ++serial;
	return raw_run(&raw, call);
}

static struct raw_object create_on_card(const struct kind *kind)
{
	struct raw_object queue = create(kind);

	if (kind == &qps)
		raw_run(&raw, raw_modify_call(queue, IBV_QPT_RC, IBV_QPS_INIT));
	return queue;
}

static void raise_events(int type, uint32_t number, int count)
{
	if (type == COMPLETION_EVENT)
		model_tell(0, "fault event type=%d data0=%u count=%d eq=%d", type, number, count,
			   COMPLETION_EQ);
	else
		model_tell(0, "fault event type=%d data0=%u count=%d", type, number, count);
}

/* Returns the queue's serial, or 0 if no event of a queue is waiting. */
static uint64_t take_event(const struct kind *kind)
{
	struct ib_uverbs_async_event_desc event;

	CHECK_EQ(fcntl(raw.async_fd, F_SETFL, O_NONBLOCK), 0);
	do {
		if (read(raw.async_fd, &event, sizeof(event)) < 0)
			return 0;
	} while (event.event_type == IBV_EVENT_CLIENT_REREGISTER);
	CHECK_EQ(event.event_type, kind->event);
	return event.element;
}

/* Events keep their order, so any earlier one has been dealt with by then. */
static void expect_only_its_own_event(const struct kind *kind, struct raw_object newest)
{
	uint64_t element;

	raise_events(kind->card_event, newest.number, 1);
	while (!(element = take_event(kind)))
		CHECK(becomes_readable(raw.async_fd, true));
	CHECK_EQ(element, serial);
	CHECK(!becomes_readable(raw.async_fd, false) || !take_event(kind));
}

static void outlive(const struct kind *kind)
{
	struct raw_object gone, heir;
	uint32_t slots;
	int stale = 2;

	begin();
	gone = create_on_card(kind);
	model_tell(0, "fault event type=%d data0=%u at=%s", kind->card_event, gone.number,
		   kind->destroying_command);
	raw_destroy(&raw, gone);
	heir = create(kind);
	raise_events(kind->card_event, gone.number, 1);
	expect_only_its_own_event(kind, heir);

	/* An SRQ's number is its slot. For the others, the rest of the number differs. */
	slots = kind->table_size ? read_number(kind->table_size, "") : 1 << 24;
	for (int tries = 0; heir.number % slots != gone.number % slots; tries++) {
		CHECK(tries < 4096);
		raw_destroy(&raw, heir);
		heir = create(kind);
	}
	if (kind->table_size) {
		CHECK(heir.number != gone.number);
		raise_events(kind->card_event, gone.number, 1);
		stale++;
	}
	if (kind == &cqs) {
		raise_events(COMPLETION_EVENT, gone.number, 1);
		stale++;
	}
	expect_only_its_own_event(kind, heir);
	printf("events stale=%d\n", stale);
	end();
}

static void events_outlive_a_qp(void)
{
	outlive(&qps);
}

static void events_outlive_a_cq(void)
{
	outlive(&cqs);
}

static void events_outlive_an_srq(void)
{
	outlive(&srqs);
}

static struct {
	const struct kind *kind;
	uint32_t number;
	int raised, delivered;
	bool over;
} race;

/* Numbers come in order, so this hits the queue that is going and the one that is coming. */
static void *keep_raising(void *unused)
{
	dice_seed(1, 0);
	while (!__atomic_load_n(&race.over, __ATOMIC_RELAXED)) {
		uint32_t number = __atomic_load_n(&race.number, __ATOMIC_RELAXED) + below(2);
		bool completion = race.kind == &cqs && one_in(2);

		if (race.kind == &cqs && number == raw.cq.number)
			continue;
		raise_events(completion ? COMPLETION_EVENT : race.kind->card_event, number, BURST);
		race.raised += BURST;
	}
	return unused;
}

static long stale_events(void)
{
	/* The core keeps the last reading for 10 ms. */
	usleep(30000);
	return read_number("/sys/class/infiniband/mthca0/hw_counters/stale_event", "");
}

/*
 * The race at its worst, which chance seldom finds: events are raised as the card
 * gives the queue up, and their interrupt has not come when the destroy returns.
 * One that was left in the EQ could meet the next owner of the number.
 */
static void destroy_ahead_of_the_interrupt(const struct kind *kind, int type, int eq, int vector)
{
	struct raw_object queue = create_on_card(kind);
	long before = stale_events();

	model_tell(0, "fault drop-msix vector=%d", vector);
	model_tell(0, "fault event type=%d data0=%u count=%d eq=%d at=%s", type, queue.number,
		   BACKLOG, eq, kind->destroying_command);
	raw_destroy(&raw, queue);
	CHECK_EQ(stale_events() - before, BACKLOG);

	/* The EQ stays unarmed until an interrupt makes up for the lost one. */
	model_tell(0, "clear");
	raise_events(type, queue.number, 1);
	model_tell(0, "fault storm ms=600000 eq=%d", eq);
	while (stale_events() - before == BACKLOG)
		;
	model_tell(0, "clear");
	race.raised += BACKLOG + 1;
}

static void run_race(const struct kind *kind)
{
	struct raw_object queue;
	pthread_t thread;

	begin();
	destroy_ahead_of_the_interrupt(kind, kind->card_event, ASYNC_EQ, ASYNC_VECTOR);
	if (kind == &cqs)
		destroy_ahead_of_the_interrupt(kind, COMPLETION_EVENT, COMPLETION_EQ,
					       COMPLETION_VECTOR);

	race.kind = kind;
	queue = create_on_card(kind);
	race.number = queue.number;
	CHECK_EQ(pthread_create(&thread, NULL, keep_raising, NULL), 0);
	for (int i = 0; i < scaled(500) || !race.delivered; i++) {
		uint64_t element;

		for (int taken = 0; taken < BURST && (element = take_event(kind)); taken++) {
			CHECK_EQ(element, serial);
			race.delivered++;
		}
		raw_destroy(&raw, queue);
		queue = create_on_card(kind);
		__atomic_store_n(&race.number, queue.number, __ATOMIC_RELAXED);
	}
	__atomic_store_n(&race.over, true, __ATOMIC_RELAXED);
	CHECK_EQ(pthread_join(thread, NULL), 0);
	printf("events raised=%d delivered=%d\n", race.raised, race.delivered);
	end();
}

static void events_race_with_qps(void)
{
	run_race(&qps);
}

static void events_race_with_cqs(void)
{
	run_race(&cqs);
}

static void events_race_with_srqs(void)
{
	run_race(&srqs);
}

static const struct test_case cases[] = {
	CASE(events_outlive_a_qp),
	CASE(events_outlive_a_cq),
	CASE(events_outlive_an_srq),
	CASE(events_race_with_qps),
	CASE(events_race_with_cqs),
	CASE(events_race_with_srqs),
};

int main(int argc, char **argv)
{
	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
