// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes all but a few entries of mthca0's table of MRs, and keeps them. */
#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/cases.h"

/* Each has a page of its own, since DMA debugging warns of one that is mapped many times. */
static struct ibv_mr *take_mr(struct ibv_pd *pd)
{
	void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(page != MAP_FAILED);
	return ibv_reg_mr(pd, page, 1, IBV_ACCESS_LOCAL_WRITE);
}

int main(int argc, char **argv)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context;
	struct ibv_mr **spare;
	struct ibv_pd *pd;
	int count;

	if (argc != 2)
		errx(2, "usage: hold_mrs ENTRIES_TO_LEAVE");
	count = atoi(argv[1]);
	spare = calloc(count + 1, sizeof(*spare));

	CHECK(spare && devices && devices[0]);
	context = ibv_open_device(devices[0]);
	pd = context ? ibv_alloc_pd(context) : NULL;
	CHECK(pd);

	for (int i = 0; i < count; i++) {
		spare[i] = take_mr(pd);
		CHECK(spare[i]);
	}
	while (take_mr(pd))
		;
	CHECK_EQ(errno, ENOMEM);
	for (int i = 0; i < count; i++)
		CHECK_EQ(ibv_dereg_mr(spare[i]), 0);

	puts("holding");
	fflush(stdout);
	pause();
	return 0;
}
