// SPDX-License-Identifier: GPL-2.0-or-later
/* Registers the same huge pages again and again, and prints how many bytes mthca0 took. */
#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "lib/cases.h"

#define PAGE 4096UL

int main(int argc, char **argv)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context;
	size_t bytes, total = 0;
	struct ibv_pd *pd;
	void *area;

	if (argc != 2)
		errx(2, "usage: bench_capacity PAGES_PER_REGION");
	bytes = strtoul(argv[1], NULL, 0) * PAGE;

	CHECK(devices && devices[0]);
	context = ibv_open_device(devices[0]);
	pd = context ? ibv_alloc_pd(context) : NULL;
	area = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB,
		    -1, 0);
	CHECK(pd && area != MAP_FAILED);

	/* An I/O address that is off by a page leaves no choice but small pages. */
	while (ibv_reg_mr_iova(pd, area, bytes, PAGE, IBV_ACCESS_LOCAL_WRITE))
		total += bytes;
	CHECK_EQ(errno, ENOMEM);
	printf("%zu\n", total);
	return 0;
}
