// SPDX-License-Identifier: GPL-2.0-or-later

#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

#define CASE_SECONDS 120

void check_true(int holds, const char *text, const char *file, int line)
{
	if (holds)
		return;
	printf("# %s:%d: %s is false (errno %d)\n", file, line, text, errno);
	exit(1);
}

void check_equal(long long actual, long long expected, const char *text, const char *file,
		 int line)
{
	if (actual == expected)
		return;
	printf("# %s:%d: %s is %lld, not %lld\n", file, line, text, actual, expected);
	exit(1);
}

int scaled(int count)
{
	return count * atoi(getenv("PERCENT") ?: "100") / 100;
}

void note_progress(void)
{
	alarm(CASE_SECONDS);
}

static bool passes(const struct test_case *test)
{
	int status;
	pid_t child;

	fflush(stdout);
	child = fork();
	if (!child) {
		note_progress();
		test->run();
		exit(0);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		err(2, "cannot run %s", test->name);
	if (WIFSIGNALED(status))
		printf("# %s\n", strsignal(WTERMSIG(status)));
	printf("%s %s\n", status ? "not ok" : "ok", test->name);
	return !status;
}

static const struct test_case *find(const struct test_case *cases, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(cases[i].name, name))
			return &cases[i];
	errx(2, "no case '%s'", name);
}

int run_cases(const struct test_case *cases, size_t count, int argc, char **argv)
{
	bool good = true;

	for (size_t i = 0; argc == 1 && i < count; i++)
		good &= passes(&cases[i]);
	for (int i = 1; i < argc; i++)
		good &= passes(find(cases, count, argv[i]));
	return !good;
}
