// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Cycle through more memory than the machine has, checking each page, and kill mthca0 while
 * pages are on their way to the swap disk.
 */

#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "lib/cases.h"
#include "lib/device.h"
#include "lib/model.h"

#define PAGE_WORDS 512
#define PAGES_BETWEEN_LOOKS 256
#define SWAPPED_PAGES 2048

static uint64_t mark(size_t page, int end)
{
	return page << 8 | end;
}

int main(int argc, char **argv)
{
	uint64_t (*pages)[PAGE_WORDS];
	long swapped_before;
	bool killed = false;
	size_t count;

	if (argc != 3)
		errx(2, "usage: swap_through MIB FAULT");
	count = atol(argv[1]) * 256;
	pages = mmap(NULL, count * sizeof(*pages), PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	CHECK(pages != MAP_FAILED);
	swapped_before = read_number("/proc/vmstat", "pswpout");

	/* A page of one repeated word would need no I/O. */
	for (size_t page = 0; page < count; page++) {
		pages[page][0] = mark(page, 1);
		pages[page][PAGE_WORDS - 1] = mark(page, 2);
		if (!killed && page % PAGES_BETWEEN_LOOKS == 0 &&
		    read_number("/proc/vmstat", "pswpout") > swapped_before + SWAPPED_PAGES) {
			model_tell(0, "fault %s", argv[2]);
			printf("killed with %zu MiB to go\n", (count - page) / 256);
			killed = true;
		}
	}
	CHECK(killed);
	for (size_t page = 0; page < count; page++)
		CHECK(pages[page][0] == mark(page, 1) &&
		      pages[page][PAGE_WORDS - 1] == mark(page, 2));
	return 0;
}
