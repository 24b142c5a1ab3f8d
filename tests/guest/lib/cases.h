/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A test program as a table of cases, each run in a process of its own. */
#ifndef TEST_CASES_H
#define TEST_CASES_H

#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

struct test_case {
	const char *name;
	void (*run)(void);
};

#define CASE(function) { #function, function }

/* End the case as failed unless the condition holds. */
#define CHECK(condition) check_true(!!(condition), #condition, __FILE__, __LINE__)
#define CHECK_EQ(actual, expected) check_equal(actual, expected, #actual, __FILE__, __LINE__)

void check_true(int holds, const char *text, const char *file, int line);
void check_equal(long long actual, long long expected, const char *text, const char *file,
		 int line);

/* A count of repetitions, scaled by the variable PERCENT if it is set. */
int scaled(int count);
/* Starts the time limit of a long case again. */
void note_progress(void);

/*
 * Run the cases named on the command line, or else all, and print "ok NAME" or
 * "not ok NAME" for each. Returns the program's exit status.
 */
int run_cases(const struct test_case *cases, size_t count, int argc, char **argv);

#endif
