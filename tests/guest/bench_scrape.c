// SPDX-License-Identifier: GPL-2.0-or-later
/* Measures reading some files, one after the other, as a monitoring agent does now and then. */

#include <err.h>
#include <unistd.h>

#include "lib/costs.h"

#define SCRAPES 10
/* Longer than anything is cached. */
#define PAUSE_US 20000

static char **paths;

static void scrape(long count)
{
	char text[64];

	while (count--) {
		usleep(PAUSE_US);
		for (char **path = paths; *path; path++)
			read_parameter(*path, text, sizeof(text));
	}
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: bench_scrape NAME FILE...");
	paths = argv + 2;
	measure_workload(argv[1], scrape, SCRAPES);
	return 0;
}
