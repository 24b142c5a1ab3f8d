// SPDX-License-Identifier: GPL-2.0-or-later

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cases.h"
#include "costs.h"
#include "model.h"

#define WORKLOAD_ROUNDS 3

static const char *const counters[MODEL_COUNTERS] = {
	"mmio_reads", "mmio_writes", "commands", "interrupts",
};

void read_parameter(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY);
	ssize_t length = read(fd, text, size - 1);

	if (length <= 0)
		err(EXIT_FAILURE, "%s", path);
	text[length] = '\0';
	close(fd);
}

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND_NS + now.tv_nsec;
}

uint64_t busy_ns(void)
{
	char text[32];

	read_parameter(BENCH_PARAMETERS "busy_ns", text, sizeof(text));
	return strtoull(text, NULL, 10);
}

static void take_snapshot(struct snapshot *snapshot, int cards)
{
	FILE *file = fopen("/proc/interrupts", "r");
	struct model_stats model;
	char line[256];

	CHECK(file);
	while (fgets(line, sizeof(line), file) && !strstr(line, "LOC:"))
		;
	CHECK(!feof(file));
	*snapshot = (struct snapshot){ .timers = strtoull(strchr(line, ':') + 1, NULL, 10) };
	fclose(file);

	for (int card = 0; card < cards; card++) {
		model_read(card, &model);
		for (int i = 0; i < MODEL_COUNTERS; i++)
			snapshot->counter[i] += model_value(&model, counters[i]);
	}
}

struct round begin_round(const char *name, int cards)
{
	struct round round = { .name = name, .cards = cards };
	char profiled[64];

	if (!access(PROFILED_NAME, F_OK)) {
		read_parameter(PROFILED_NAME, profiled, sizeof(profiled));
		round.profiled = !strcmp(name, profiled);
	}
	take_snapshot(&round.before, cards);
	if (round.profiled)
		model_profile("start");
	round.start_ns = now_ns();
	return round;
}

void end_round(const struct round *round, uint64_t operations, uint64_t instructions)
{
	uint64_t elapsed = now_ns() - round->start_ns;
	struct snapshot after;

	if (round->profiled)
		model_profile("stop");
	take_snapshot(&after, round->cards);
	printf("%s operations=%lu instructions=%lu now_ns=%lu timers=%lu", round->name, operations,
	       instructions, elapsed, after.timers - round->before.timers);
	for (int i = 0; i < MODEL_COUNTERS; i++)
		printf(" %s=%lu", counters[i], after.counter[i] - round->before.counter[i]);
	putchar('\n');
}

void measure_workload(const char *name, void (*run)(long count), long count)
{
	run(count);
	for (int i = 0; i < WORKLOAD_ROUNDS; i++) {
		struct round round = begin_round(name, 2);
		uint64_t start = busy_ns();

		run(count);
		end_round(&round, count, busy_ns() - start);
	}
}
