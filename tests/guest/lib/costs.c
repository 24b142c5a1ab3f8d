// SPDX-License-Identifier: GPL-2.0-or-later

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cases.h"
#include "costs.h"
#include "model.h"

static const char *const counters[MODEL_COUNTERS] = {
	"mmio_reads", "mmio_writes", "commands", "interrupts", "eq_writes", "events", "now_ns",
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

uint64_t busy_ns(void)
{
	char text[32];

	read_parameter(BENCH_PARAMETERS "busy_ns", text, sizeof(text));
	return strtoull(text, NULL, 10);
}

void take_snapshot(struct snapshot *snapshot, int cards)
{
	FILE *file = fopen("/proc/interrupts", "r");
	struct model_stats model;
	char line[256];

	CHECK(file);
	while (fgets(line, sizeof(line), file) && !strstr(line, "LOC:"))
		;
	CHECK(!feof(file));
	*snapshot = (struct snapshot){
		.cards = cards,
		.timers = strtoull(strchr(line, ':') + 1, NULL, 10),
	};
	fclose(file);

	for (int card = 0; card < cards; card++) {
		model_read(card, &model);
		/* The cards share their clock, which comes last. */
		for (int i = 0; i < MODEL_COUNTERS - !!card; i++)
			snapshot->counter[i] += model_value(&model, counters[i]);
	}
}

void report(const char *name, const struct snapshot *before, uint64_t operations,
	    uint64_t instructions)
{
	struct snapshot after;

	take_snapshot(&after, before->cards);
	printf("%s operations=%lu instructions=%lu timers=%lu", name, operations, instructions,
	       after.timers - before->timers);
	for (int i = 0; i < MODEL_COUNTERS; i++)
		printf(" %s=%lu", counters[i], after.counter[i] - before->counter[i]);
	putchar('\n');
}
