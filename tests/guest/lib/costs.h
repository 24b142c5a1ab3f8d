/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What something costs, under --icount and with lab_bench loaded. Each round of a measurement
 * is a line of its name, its operations, its instructions, and what the counters of the
 * model's first cards gained meanwhile.
 */
#ifndef TEST_COSTS_H
#define TEST_COSTS_H

#include <stddef.h>
#include <stdint.h>

#define BENCH_PARAMETERS "/sys/module/lab_bench/parameters/"
#define MODEL_COUNTERS 7

struct snapshot {
	int cards;
	uint64_t counter[MODEL_COUNTERS];
	uint64_t timers;
};

void read_parameter(const char *path, char *text, size_t size);
uint64_t busy_ns(void);
void take_snapshot(struct snapshot *snapshot, int cards);
void report(const char *name, const struct snapshot *before, uint64_t operations,
	    uint64_t instructions);

#endif
