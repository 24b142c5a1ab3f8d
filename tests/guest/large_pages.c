// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Regions on huge pages, judged by their data. Needs three free huge pages. Each
 * case prints how many translation entries its region took.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/link.h"
#include "lib/model.h"

#define PAGE 4096UL
#define HUGE (2UL << 20)
#define AREA (3 * HUGE)
#define PROBE 6000UL

static struct end writer, target;
static uint8_t *area, *expected;

static void map_part(size_t index, int flags)
{
	uint8_t *part = area + index * HUGE;

	CHECK(mmap(part, HUGE, PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | flags, -1, 0) == part);
	if (!flags)
		CHECK_EQ(madvise(part, HUGE, MADV_NOHUGEPAGE), 0);
	memset(part, 0, HUGE);
}

/* Three huge pages, or small ones in the middle. */
static void set_up(bool mixed)
{
	link_open(&writer, &target, (struct link_options){ .mtu = IBV_MTU_2048 });
	area = mmap(NULL, AREA + HUGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	expected = calloc(1, AREA);
	CHECK(area != MAP_FAILED && expected);
	area += -(uintptr_t)area % HUGE;

	map_part(2, MAP_HUGETLB);
	map_part(0, MAP_HUGETLB);
	map_part(1, mixed ? 0 : MAP_HUGETLB);
}

static void transfer(enum ibv_wr_opcode opcode, const struct ibv_mr *mr, uint64_t address,
		     size_t length, enum ibv_wc_status status)
{
	struct request request;

	prepare(&request, &writer, opcode, 1, 0, length);
	request.wr.wr.rdma.remote_addr = address;
	request.wr.wr.rdma.rkey = mr->rkey;
	post(&writer, &request);
	expect_completion(&writer, 1, status);
}

static void write_and_read(const struct ibv_mr *mr, uint64_t iova, size_t offset)
{
	fill(writer.buffer, PROBE, offset);
	memcpy(expected + ((uint8_t *)mr->addr - area) + offset, writer.buffer, PROBE);
	transfer(IBV_WR_RDMA_WRITE, mr, iova + offset, PROBE, IBV_WC_SUCCESS);

	memset(writer.buffer, 0, PROBE);
	transfer(IBV_WR_RDMA_READ, mr, iova + offset, PROBE, IBV_WC_SUCCESS);
	CHECK(is_filled(writer.buffer, PROBE, offset));
}

/* Writes at both ends and across each possible page boundary, and then one byte too far. */
static void check_region(size_t start, size_t length, uint64_t iova)
{
	struct model_stats without, with;
	struct ibv_mr *mr;

	mr = ibv_reg_mr_iova(target.pd, area + start, length, iova,
			     IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS);
	CHECK(mr);

	write_and_read(mr, iova, 0);
	write_and_read(mr, iova, length - PROBE);
	for (size_t boundary = HUGE / 2; boundary < AREA; boundary += HUGE / 2)
		if (boundary >= start + PROBE && boundary + PROBE <= start + length)
			write_and_read(mr, iova, boundary - start - PROBE / 2);

	transfer(IBV_WR_RDMA_WRITE, mr, iova + length, 1, IBV_WC_REM_ACCESS_ERR);
	CHECK_EQ(memcmp(area, expected, AREA), 0);

	/* Registering may wait for the driver's tests, while it sets up queues of its own. */
	model_read(1, &with);
	CHECK_EQ(ibv_dereg_mr(mr), 0);
	model_read(1, &without);
	printf("entries=%lu\n",
	       model_value(&with, "live_mtt_entries") - model_value(&without, "live_mtt_entries"));
}

static void whole(void)
{
	set_up(false);
	check_region(0, AREA, (uintptr_t)area);
}

static void unaligned_ends(void)
{
	size_t start = 5 * PAGE + 123;

	set_up(false);
	check_region(start, AREA - start - 3 * PAGE - 77, (uintptr_t)area + start);
}

static void within_one_page(void)
{
	size_t start = HUGE + 3 * PAGE + 1;

	set_up(false);
	check_region(start, 3 * PROBE, (uintptr_t)area + start);
}

static void distant_iova(void)
{
	set_up(false);
	check_region(PAGE + 9, AREA - HUGE, 0xfedc000000000000 + 7 * HUGE + PAGE + 9);
}

/* The two addresses agree only within 64 KiB. */
static void shifted_iova(void)
{
	set_up(false);
	check_region(0, AREA, 16 * PAGE);
}

static void iova_zero(void)
{
	set_up(false);
	check_region(PAGE, AREA - PAGE, 0);
}

static void mixed_sizes(void)
{
	set_up(true);
	check_region(100, AREA - 200, (uintptr_t)area + 100);
}

int main(int argc, char **argv)
{
	static const struct test_case cases[] = {
		CASE(whole), CASE(unaligned_ends), CASE(within_one_page), CASE(distant_iova),
		CASE(shifted_iova), CASE(iova_zero), CASE(mixed_sizes),
	};

	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
