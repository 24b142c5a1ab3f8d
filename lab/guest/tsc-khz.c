// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Prints the rate of the time stamp counter. The lab runs this on the host, whose
 * counter an emulated CPU shares.
 */
#include <stdint.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#define TRIES 100
#define INTERVAL_US 20000

struct reading {
	uint64_t ticks, ns;
};

/* Keeps the quickest try, which nothing has interrupted. */
static struct reading read_both_clocks(void)
{
	uint64_t quickest = UINT64_MAX;
	struct reading best = { 0 };

	for (int i = 0; i < TRIES; i++) {
		uint64_t before = __rdtsc(), took;
		struct timespec now;

		clock_gettime(CLOCK_MONOTONIC, &now);
		took = __rdtsc() - before;
		if (took < quickest) {
			quickest = took;
			best.ticks = before;
			best.ns = now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
		}
	}
	return best;
}

int main(void)
{
	struct reading start = read_both_clocks(), end;

	usleep(INTERVAL_US);
	end = read_both_clocks();
	printf("%.0f\n", 1e6 * (end.ticks - start.ticks) / (end.ns - start.ns));
	return 0;
}
