/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What something costs, under --icount and with lab_bench loaded. Each round of a measurement
 * is a line of its name, its operations, its instructions, its time, and what the counters of
 * the model's first cards gained meanwhile. The lab profiles the rounds that PROFILED_NAME names.
 */
#ifndef TEST_COSTS_H
#define TEST_COSTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BENCH_PARAMETERS "/sys/module/lab_bench/parameters/"
#define PROFILED_NAME "/run/profiled"
#define MODEL_COUNTERS 4
#define SECOND_NS 1000000000UL

struct snapshot {
	uint64_t counter[MODEL_COUNTERS];
	uint64_t timers;
};

struct round {
	const char *name;
	int cards;
	bool profiled;
	struct snapshot before;
	uint64_t start_ns;
};

void read_parameter(const char *path, char *text, size_t size);
uint64_t now_ns(void);
uint64_t busy_ns(void);
struct round begin_round(const char *name, int cards);
void end_round(const struct round *round, uint64_t operations, uint64_t instructions);
/* Three rounds of @count operations on two cards, after one that warms up. */
void measure_workload(const char *name, void (*run)(long count), long count);

#endif
