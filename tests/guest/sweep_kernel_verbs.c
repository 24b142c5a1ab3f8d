// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs a case of the kverbs module with its Nth allocation failing, for every N. */

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/cases.h"
#include "lib/holdings.h"
#include "lib/sweep.h"

/* A read from the start runs the case. */
static bool passes(int file)
{
	char verdict[256] = "";

	return pread(file, verdict, sizeof(verdict) - 1, 0) > 0 && !strcmp(verdict, "ok\n");
}

int main(int argc, char **argv)
{
	const struct sweep *sweep = sweep_named("allocations");
	int file, nth = 0, failed = 0;
	struct holdings before[2];
	char path[128];
	bool struck;

	if (argc != 2)
		errx(2, "usage: sweep_kernel_verbs CASE");
	snprintf(path, sizeof(path), "/sys/kernel/debug/kverbs/%s", argv[1]);
	file = open(path, O_RDONLY);
	CHECK(passes(file));
	for (int card = 0; card < 2; card++)
		before[card] = holdings_read(card);

	do {
		bool passed;

		sweep->arm(++nth);
		passed = passes(file);
		struck = sweep->disarm();
		CHECK(struck || passed);
		failed += !passed;
		for (int card = 0; card < 2; card++)
			expect_no_leak(&before[card]);
	} while (struck);

	printf("tried=%d failed=%d\n", nth - 1, failed);
	return 0;
}
