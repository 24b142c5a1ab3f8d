// SPDX-License-Identifier: GPL-2.0-or-later

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "costs.h"
#include "dice.h"
#include "latency.h"

#define WARMING_REQUESTS 20

static pid_t stream;

static int compare(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static uint64_t time_request(void (*request)(void))
{
	uint64_t start;

	usleep(250 + below(500));
	start = now_ns();
	request();
	return now_ns() - start;
}

void measure_latency(const char *name, void (*request)(void), long count)
{
	uint64_t *times = calloc(count, sizeof(*times)), start;
	struct round round;

	CHECK(times);
	/* Otherwise the pauses would end together with the stream's. */
	CHECK_EQ(prctl(PR_SET_TIMERSLACK, 1), 0);
	dice_seed(1, 0);
	round = begin_round(name, 2);
	start = busy_ns();
	for (int i = 0; i < WARMING_REQUESTS; i++)
		time_request(request);
	for (long i = 0; i < count; i++)
		times[i] = time_request(request);
	end_round(&round, WARMING_REQUESTS + count, busy_ns() - start);

	qsort(times, count, sizeof(*times), compare);
	printf("%s operations=1 median_ns=%lu p99_ns=%lu\n", name, times[count / 2],
	       times[count * 99 / 100]);
	free(times);
	if (stream)
		CHECK_EQ(waitpid(stream, NULL, WNOHANG), 0);
}

void start_stream(void (*open)(void), void (*send)(void), long interval_us)
{
	int ready[2];
	char byte;

	CHECK_EQ(pipe(ready), 0);
	stream = fork();
	CHECK(stream >= 0);
	if (stream) {
		close(ready[1]);
		CHECK_EQ(read(ready[0], &byte, 1), 1);
		return;
	}

	CHECK_EQ(prctl(PR_SET_PDEATHSIG, SIGKILL), 0);
	CHECK_EQ(prctl(PR_SET_TIMERSLACK, 1), 0);
	open();
	send();
	CHECK_EQ(write(ready[1], "", 1), 1);
	for (uint64_t due = now_ns();; due += 1000 * interval_us) {
		struct timespec until = { due / SECOND_NS, due % SECOND_NS };

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
		send();
	}
}
