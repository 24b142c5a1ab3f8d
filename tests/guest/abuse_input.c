// SPDX-License-Identifier: GPL-2.0-or-later
/* Bad input to mthca0's verbs and mmap. Each case must also leave nothing behind. */

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/cases.h"
#include "lib/device.h"
#include "lib/dice.h"
#include "lib/holdings.h"
#include "lib/model.h"
#include "lib/raw.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define KERNEL_ADDRESS 0xffffffff81000000
#define DOORBELL_PAGES 2048

static struct holdings at_start;
static struct raw_context raw;

static void begin(void)
{
	at_start = holdings_read(0);
	raw = raw_open(0);
	raw.cq = raw_run(&raw, raw_cq_call(&raw));
}

/* Destroying each shows that no failed call has kept hold of it. */
static void end(void)
{
	raw_destroy(&raw, raw.cq);
	raw_destroy(&raw, raw.ring);
	raw_destroy(&raw, raw.pd);
	raw_close(&raw);
	expect_no_leak(&at_start);
}

static int outcome(struct raw_call call)
{
	return raw_send(raw.fd, &call);
}

/* The core and the driver each write a part of the reply, and either can be first to fail. */
static void expect_faults(int fd, struct raw_call call, int count)
{
	uint8_t *pages = map_pages(3 * PAGE_BYTES, READ_WRITE), *locked = pages + PAGE_BYTES;
	uint8_t *places[] = {
		locked + PAGE_BYTES - call.core_reply_bytes,
		locked - call.core_reply_bytes,
	};
	struct holdings before = holdings_read(0);

	CHECK_EQ(mprotect(locked, PAGE_BYTES, PROT_READ), 0);
	for (int part = 0; part <= !!call.driver_reply_bytes; part++) {
		call.reply_to = places[part];
		for (int i = 0; i < scaled(count); i++)
			CHECK_EQ(raw_send(fd, &call), EFAULT);
	}
	expect_no_leak(&before);
}

static void unwritable_context_reply(void)
{
	struct raw_call call = raw_context_call();
	int fd = device_open_node(0, "verbs");

	/* Nothing counts the doorbell pages, but a leak would use them up. */
	expect_faults(fd, call, DOORBELL_PAGES);
	CHECK_EQ(raw_send(fd, &call), 0);
}

static void unwritable_pd_reply(void)
{
	struct raw_object lowest_free;

	begin();
	lowest_free = raw_run(&raw, raw_pd_call());
	raw_destroy(&raw, lowest_free);
	expect_faults(raw.fd, raw_pd_call(), 1000);
	CHECK_EQ(raw_run(&raw, raw_pd_call()).number, lowest_free.number);
	end();
}

static void expect_faults_then_success(struct raw_call call)
{
	expect_faults(raw.fd, call, 1000);
	raw_destroy(&raw, raw_run(&raw, call));
	end();
}

static void unwritable_mr_reply(void)
{
	begin();
	expect_faults_then_success(raw_mr_call(&raw));
}

static void unwritable_cq_reply(void)
{
	begin();
	expect_faults_then_success(raw_cq_call(&raw));
}

static void unwritable_srq_reply(void)
{
	begin();
	expect_faults_then_success(raw_srq_call(&raw));
}

static void unwritable_qp_reply(void)
{
	begin();
	expect_faults_then_success(raw_qp_call(&raw, IBV_QPT_RC));
}

/* The five doorbell records that a process can name. */
enum record_kind { CQ_ARM, CQ_CONSUMER, SRQ_RECEIVE, QP_SEND, QP_RECEIVE, RECORD_KINDS };

static struct raw_call with_record(enum record_kind kind, uint32_t index, uint64_t page)
{
	struct raw_call call = kind < SRQ_RECEIVE ? raw_cq_call(&raw) :
			       kind < QP_SEND ? raw_srq_call(&raw) : raw_qp_call(&raw, IBV_QPT_UD);
	const struct {
		__u32 *index;
		__u64 *page;
	} fields[RECORD_KINDS] = {
		{ &call.driver.cq.arm_db_index, &call.driver.cq.arm_db_page },
		{ &call.driver.cq.set_db_index, &call.driver.cq.set_db_page },
		{ &call.driver.srq.db_index, &call.driver.srq.db_page },
		{ &call.driver.qp.sq_db_index, &call.driver.qp.sq_db_page },
		{ &call.driver.qp.rq_db_index, &call.driver.qp.rq_db_page },
	};

	*fields[kind].index = index;
	*fields[kind].page = page;
	return call;
}

/* A Tavor has no records, and ignores what is said of them. */
static void expect_bad_record(uint32_t index, uint64_t page, int err)
{
	struct holdings before = holdings_read(0);

	for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++) {
		if (raw.memfree)
			CHECK_EQ(outcome(with_record(kind, index, page)), err);
		else
			raw_destroy(&raw, raw_run(&raw, with_record(kind, index, page)));
	}
	expect_no_leak(&before);
}

static void doorbell_index_out_of_range(void)
{
	static const uint32_t indices[] = { RECORDS, 2 * RECORDS, 1 << 29, 1U << 31, ~0 };

	begin();
	for (size_t i = 0; i < ARRAY_SIZE(indices); i++)
		expect_bad_record(indices[i], (uintptr_t)raw.records, EINVAL);
	end();
}

static void bad_doorbell_page(void)
{
	uintptr_t good = (uintptr_t)map_pages(2 * PAGE_BYTES, READ_WRITE);
	void *unmapped = (void *)good + PAGE_BYTES, *doorbells;
	const uint32_t unused = 5 * PAGE_RECORDS;

	begin();
	expect_bad_record(unused, good + 8, EINVAL);
	expect_bad_record(unused, (uintptr_t)map_pages(PAGE_BYTES, PROT_READ), EFAULT);
	expect_bad_record(unused, (uintptr_t)map_pages(PAGE_BYTES, PROT_NONE), EFAULT);
	doorbells = mmap(NULL, PAGE_BYTES, READ_WRITE, MAP_SHARED, raw.fd, 0);
	expect_bad_record(unused, (uintptr_t)doorbells, EFAULT);
	CHECK_EQ(munmap(doorbells, PAGE_BYTES), 0);
	CHECK_EQ(munmap(unmapped, PAGE_BYTES), 0);
	expect_bad_record(unused, (uintptr_t)unmapped, EFAULT);
	expect_bad_record(unused, 0, EFAULT);
	expect_bad_record(unused, KERNEL_ADDRESS, EFAULT);
	expect_bad_record(unused, -PAGE_BYTES, EINVAL);
	/* The CQ has given these indices another page. */
	expect_bad_record(1, good, EINVAL);
	raw_destroy(&raw, raw_run(&raw, with_record(CQ_ARM, unused, good)));
	end();
}

static void more_users_than_a_page_has_records(void)
{
	struct raw_call call;
	int created = 0;

	begin();
	/* Each of these QPs takes two records of the page in which the CQ has one. */
	call = with_record(QP_RECEIVE, 1, (uintptr_t)raw.records);
	while (created < PAGE_RECORDS / 2 && !outcome(call))
		created++;
	CHECK_EQ(created, PAGE_RECORDS / 2 - raw.memfree);
	CHECK_EQ(outcome(call), raw.memfree ? EINVAL : 0);
	raw_close(&raw);
	expect_no_leak_but_idle_chunks(&at_start);
}

static void short_private_data(void)
{
	struct raw_call calls[4], old_library;

	begin();
	calls[0] = raw_cq_call(&raw);
	calls[1] = raw_resize_call(&raw, 100);
	calls[2] = raw_srq_call(&raw);
	calls[3] = raw_qp_call(&raw, IBV_QPT_RC);
	for (struct raw_call *call = calls; call < calls + ARRAY_SIZE(calls); call++) {
		while (call->driver_bytes) {
			call->driver_bytes -= 4;
			CHECK_EQ(outcome(*call), EINVAL);
		}
	}
	old_library = raw_mr_call(&raw);
	old_library.driver_bytes = 0;
	raw_destroy(&raw, raw_run(&raw, old_library));
	end();
}

static void cq_cycles(void)
{
	struct ibv_context *context = ibv_open_device(device_find(0));
	struct holdings after_first;

	CHECK(context);
	for (int i = 0; i < scaled(10000); i++) {
		struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);

		CHECK(cq);
		CHECK_EQ(ibv_destroy_cq(cq), 0);
		if (!i)
			after_first = holdings_read(0);
		note_progress();
	}
	expect_no_leak(&after_first);
}

static void expect_ring_refused(uint32_t key, uint32_t pdn)
{
	struct raw_context forged = raw;

	forged.ring.number = key;
	forged.pd.number = pdn;
	CHECK_EQ(outcome(raw_cq_call(&forged)), EINVAL);
	if (key == raw.ring.number)
		return;
	CHECK_EQ(outcome(raw_resize_call(&forged, 100)), EINVAL);
	CHECK_EQ(outcome(raw_srq_call(&forged)), EINVAL);
	CHECK_EQ(outcome(raw_qp_call(&forged, IBV_QPT_RC)), EINVAL);
}

static void names_of_another_process(void)
{
	struct raw_context victim;
	int status;

	begin();
	victim = raw;
	if (!fork()) {
		begin();
		expect_ring_refused(victim.ring.number, victim.pd.number);
		expect_ring_refused(victim.ring.number, raw.pd.number);
		/* The kernel's PDs come before these. */
		for (uint32_t pdn = 0; pdn <= victim.pd.number; pdn++)
			expect_ring_refused(raw.ring.number, pdn);
		/* The same table entry, but another key. */
		expect_ring_refused(raw.ring.number ^ (raw.memfree ? 1 : 1 << 24), raw.pd.number);
		end();
		exit(0);
	}
	CHECK(wait(&status) > 0 && !status);
	end();
}

static void ring_in_another_pd(void)
{
	struct raw_context other;

	begin();
	other = raw;
	other.pd = raw_run(&raw, raw_pd_call());
	CHECK_EQ(outcome(raw_cq_call(&other)), EINVAL);
	CHECK_EQ(outcome(raw_srq_call(&other)), EINVAL);
	CHECK_EQ(outcome(raw_qp_call(&other, IBV_QPT_RC)), EINVAL);
	end();
}

static void ring_outlives_its_queue(void)
{
	begin();
	CHECK_EQ(outcome(raw_destroy_call(raw.ring)), EBUSY);
	end();
}

static struct {
	uint8_t *reply;
	bool over;
} doomed;

/* Keys come in order, so the one that was last half returned tells the next. */
static void *use_next_key(void *unused)
{
	struct raw_context forged = raw;

	while (!__atomic_load_n(&doomed.over, __ATOMIC_RELAXED)) {
		uint32_t key = ((volatile struct ib_uverbs_reg_mr_resp *)doomed.reply)->lkey;
		struct raw_call call;

		forged.ring.number = key + below(2) * (raw.memfree ? 1 << 8 : 1);
		call = raw_qp_call(&forged, IBV_QPT_UD);
		CHECK_EQ(raw_send(raw.fd, &call), EINVAL);
	}
	return unused;
}

/* The core warns if it cannot take a region back after failing to reply. */
static void ring_that_is_still_being_registered(void)
{
	uint8_t *pages = map_pages(2 * PAGE_BYTES, READ_WRITE);
	struct raw_call call;
	pthread_t thread;

	begin();
	CHECK_EQ(mprotect(pages + PAGE_BYTES, PAGE_BYTES, PROT_READ), 0);
	doomed.reply = pages + PAGE_BYTES - offsetof(struct ib_uverbs_reg_mr_resp, rkey);
	call = raw_mr_call(&raw);
	call.reply_to = doomed.reply;
	CHECK_EQ(outcome(call), EFAULT);
	CHECK(((struct ib_uverbs_reg_mr_resp *)doomed.reply)->lkey);

	CHECK_EQ(pthread_create(&thread, NULL, use_next_key, NULL), 0);
	for (int i = 0; i < scaled(1000); i++)
		CHECK_EQ(outcome(call), EFAULT);
	__atomic_store_n(&doomed.over, true, __ATOMIC_RELAXED);
	CHECK_EQ(pthread_join(thread, NULL), 0);
	end();
}

/* The core counts these as two attachments, where the card has one member. */
static void one_group_under_two_lids(void)
{
	struct raw_call first, second;
	struct raw_object qp;

	begin();
	qp = raw_run(&raw, raw_qp_call(&raw, IBV_QPT_UD));
	first = raw_attach_call(qp, 1);
	second = first;
	second.core.group.mlid++;
	raw_run(&raw, first);
	raw_run(&raw, second);

	first.command = IB_USER_VERBS_CMD_DETACH_MCAST;
	second.command = IB_USER_VERBS_CMD_DETACH_MCAST;
	raw_run(&raw, first);
	raw_run(&raw, second);
	raw_destroy(&raw, qp);
	end();
}

static int map_error(int fd, size_t length, int flags, off_t offset)
{
	void *page = mmap(NULL, length, PROT_WRITE, flags, fd, offset);

	return page == MAP_FAILED ? errno : munmap(page, length);
}

static void bad_mmap(void)
{
	int without_context = device_open_node(0, "verbs");
	void *page;

	begin();
	CHECK_EQ(map_error(without_context, PAGE_BYTES, MAP_SHARED, 0), EINVAL);
	CHECK_EQ(map_error(raw.fd, PAGE_BYTES + 1, MAP_SHARED, 0), EINVAL);
	CHECK_EQ(map_error(raw.fd, DOORBELL_PAGES * PAGE_BYTES, MAP_SHARED, 0), EINVAL);
	CHECK_EQ(map_error(raw.fd, (1UL << 32) + PAGE_BYTES, MAP_SHARED, 0), EINVAL);
	CHECK_EQ(map_error(raw.fd, PAGE_BYTES, MAP_PRIVATE, 0), EINVAL);

	page = mmap(NULL, PAGE_BYTES, PROT_WRITE, MAP_SHARED, raw.fd, 0);
	CHECK(page != MAP_FAILED);
	CHECK(mremap(page, PAGE_BYTES, 2 * PAGE_BYTES, MREMAP_MAYMOVE) == MAP_FAILED);
	CHECK_EQ(munmap(page, PAGE_BYTES), 0);
	end();
}

/* The card takes a CQ's doorbell only from the page of the CQ's own context. */
static void mmap_offset_reaches_no_other_page(void)
{
	const off_t offsets[] = { 0, PAGE_BYTES, 2047 * PAGE_BYTES, 1L << 40 };
	const uint32_t arm_for_solicited = 1, arm_record_type = 2 << 5, cq_doorbell = 0x20;

	begin();
	((uint32_t *)raw.records)[1] = htobe32(raw.cq.number << 8 | arm_record_type |
					       arm_for_solicited);
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		uint8_t *page = mmap(NULL, PAGE_BYTES, PROT_WRITE, MAP_SHARED, raw.fd, offsets[i]);
		uint32_t command = raw.memfree ? arm_for_solicited : arm_for_solicited + 2;
		struct model_stats before, after;

		CHECK(page != MAP_FAILED);
		model_read(0, &before);
		*(volatile uint64_t *)(page + cq_doorbell) =
			htobe64((uint64_t)(command << 24 | raw.cq.number) << 32);
		model_read(0, &after);
		CHECK(model_value(&after, "doorbells") > model_value(&before, "doorbells"));
		CHECK_EQ(model_value(&after, "misuses"), model_value(&before, "misuses"));
		CHECK_EQ(munmap(page, PAGE_BYTES), 0);
	}
	end();
}

static const struct test_case cases[] = {
	CASE(unwritable_context_reply),
	CASE(unwritable_pd_reply),
	CASE(unwritable_mr_reply),
	CASE(unwritable_cq_reply),
	CASE(unwritable_srq_reply),
	CASE(unwritable_qp_reply),
	CASE(doorbell_index_out_of_range),
	CASE(bad_doorbell_page),
	CASE(more_users_than_a_page_has_records),
	CASE(short_private_data),
	CASE(cq_cycles),
	CASE(names_of_another_process),
	CASE(ring_in_another_pd),
	CASE(ring_outlives_its_queue),
	CASE(ring_that_is_still_being_registered),
	CASE(one_group_under_two_lids),
	CASE(bad_mmap),
	CASE(mmap_offset_reaches_no_other_page),
};

int main(int argc, char **argv)
{
	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
