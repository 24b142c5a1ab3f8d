// SPDX-License-Identifier: GPL-2.0-or-later
/* Uses up each resource of mthca0 twice, and prints how many fit. Small tables make it quick. */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/cases.h"
#include "lib/device.h"
#include "lib/holdings.h"
#include "lib/model.h"
#include "lib/raw.h"

#define PARAMETERS "/sys/module/ib_mthca/parameters/"
#define MOST_OBJECTS (1 << 17)
#define SPECIAL_QPS 4
/* The firmware's, the one after it, and the kernel's. */
#define CONTEXTS (2048 - 3)
#define LARGE_REGION_PAGES 256
/* A group takes two: a query and a hash. The driver's timers may add as many. */
#define COMMANDS_TO_REFUSE 4

static struct ib_uverbs_query_device_resp limits;
static struct raw_object objects[MOST_OBJECTS], member;
static struct holdings at_start;
static struct raw_context raw;
static char node[32];

static void begin(void)
{
	struct raw_call query = raw_query_device_call();

	at_start = holdings_read(0);
	raw = raw_open(0);
	raw.cq = raw_run(&raw, raw_cq_call(&raw));
	CHECK_EQ(raw_send(raw.fd, &query), 0);
	limits = query.reply.device;
}

static int fill(int (*take)(int index))
{
	uint64_t commands;
	int count = 0, err;

	while (!(err = take(count)))
		CHECK(++count < MOST_OBJECTS);
	CHECK_EQ(err, ENOMEM);

	commands = model_counter(0, "commands");
	CHECK_EQ(take(count), ENOMEM);
	CHECK(model_counter(0, "commands") - commands <= COMMANDS_TO_REFUSE);
	return count;
}

/* Returns the capacity, which must be the same the second time. */
static int use_up(int (*take)(int index), void (*give_back)(int index))
{
	int capacity = fill(take);

	give_back(capacity - 1);
	CHECK_EQ(take(capacity - 1), 0);
	for (int i = 0; i < capacity; i++)
		give_back(i);
	CHECK_EQ(fill(take), capacity);
	printf("capacity=%d\n", capacity);
	return capacity;
}

static void end(void)
{
	raw_close(&raw);
	expect_no_leak(&at_start);
}

static int create(int index, struct raw_call call)
{
	int err = raw_send(raw.fd, &call);

	objects[index] = raw_created(&call);
	raw.record = (index + 2) % (RECORDS / 2);
	return err;
}

static void destroy(int index)
{
	raw_destroy(&raw, objects[index]);
}

static int take_pd(int index)
{
	return create(index, raw_pd_call());
}

static void pds(void)
{
	begin();
	/* The lowest numbers are taken, up to our own. */
	CHECK_EQ(use_up(take_pd, destroy), 32768 - 1 - raw.pd.number);
	end();
}

/* Each has pages of its own, since DMA debugging warns of one that is mapped many times. */
static int take_region(int index, size_t pages)
{
	struct raw_call call = raw_mr_call(&raw);
	static void *areas[MOST_OBJECTS];

	if (!areas[index])
		areas[index] = map_pages(pages * PAGE_BYTES, PROT_READ | PROT_WRITE);
	call.core.mr.start = (uintptr_t)areas[index];
	call.core.mr.length = pages * PAGE_BYTES;
	return create(index, call);
}

static int take_mr(int index)
{
	return take_region(index, 1);
}

static void mrs(void)
{
	begin();
	/* One is our ring. On a Tavor the spare EQ has a key too, which the card lacks. */
	CHECK_EQ(use_up(take_mr, destroy),
		 limits.max_mr - at_start.count[HELD_MRS] - 1 - !raw.memfree);
	end();
}

static int take_pages(int index)
{
	return take_region(index, LARGE_REGION_PAGES);
}

static void translations(void)
{
	long entries = read_number(PARAMETERS "num_mtt", "") <<
		       read_number(PARAMETERS "log_mtts_per_seg", "");
	int capacity;

	begin();
	capacity = use_up(take_pages, destroy);
	CHECK(capacity * LARGE_REGION_PAGES < entries);
	CHECK(capacity * LARGE_REGION_PAGES > entries * 3 / 4);
	end();
}

static int take_cq(int index)
{
	return create(index, raw_cq_call(&raw));
}

static void cqs(void)
{
	begin();
	CHECK_EQ(use_up(take_cq, destroy), limits.max_cq - at_start.count[HELD_CQS] - 1);
	end();
}

static int take_srq(int index)
{
	return create(index, raw_srq_call(&raw));
}

static void srqs(void)
{
	begin();
	CHECK_EQ(use_up(take_srq, destroy), limits.max_srq);
	end();
}

static int take_qp(int index)
{
	return create(index, raw_qp_call(&raw, IBV_QPT_UD));
}

static void qps(void)
{
	begin();
	CHECK_EQ(use_up(take_qp, destroy), limits.max_qp - SPECIAL_QPS);
	end();
}

static int join_group(int index)
{
	struct raw_call call = raw_attach_call(member, index);

	return raw_send(raw.fd, &call);
}

static void leave_group(int index)
{
	raw_run(&raw, raw_detach_call(member, index));
}

static void groups(void)
{
	uint32_t capacity;

	begin();
	member = raw_run(&raw, raw_qp_call(&raw, IBV_QPT_UD));
	capacity = use_up(join_group, leave_group);
	/* The overflow half is full, and as many buckets as the hash has hit. */
	CHECK(capacity > limits.max_mcast_grp / 2 && capacity <= limits.max_mcast_grp);
	end();
}

static int add_member(int index)
{
	member = objects[index];
	return join_group(0);
}

static void remove_member(int index)
{
	member = objects[index];
	leave_group(0);
}

static void group_members(void)
{
	begin();
	for (uint32_t i = 0; i <= limits.max_mcast_qp_attach; i++)
		CHECK_EQ(take_qp(i), 0);
	CHECK_EQ(use_up(add_member, remove_member), limits.max_mcast_qp_attach);
	end();
}

static int take_context(int index)
{
	struct raw_call call = raw_context_call();
	int fd = open(node, O_RDWR), err;

	CHECK(fd >= 0);
	err = raw_send(fd, &call);
	close(err ? fd : (int)call.reply.context.async_fd);
	objects[index].handle = fd;
	return err;
}

static void close_context(int index)
{
	CHECK_EQ(close(objects[index].handle), 0);
}

static void contexts(void)
{
	CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 2 * CONTEXTS, 2 * CONTEXTS }), 0);
	begin();
	snprintf(node, sizeof(node), "/proc/self/fd/%d", raw.fd);
	CHECK_EQ(use_up(take_context, close_context), CONTEXTS - 1);
	end();
}

static const struct test_case cases[] = {
	CASE(pds),
	CASE(mrs),
	CASE(translations),
	CASE(cqs),
	CASE(srqs),
	CASE(qps),
	CASE(groups),
	CASE(group_members),
	CASE(contexts),
};

int main(int argc, char **argv)
{
	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
