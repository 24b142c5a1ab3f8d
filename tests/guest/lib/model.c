// SPDX-License-Identifier: GPL-2.0-or-later
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"
#include "model.h"

/* No shell and no copy of our memory: guest time is what is being measured. */
void model_read(int card, struct model_stats *stats)
{
	char number[16], *arguments[] = { "hcactl", number, "stats", NULL };
	posix_spawn_file_actions_t actions;
	int ends[2], status;
	ssize_t length;
	pid_t pid;

	snprintf(number, sizeof(number), "%d", card);
	CHECK_EQ(pipe(ends), 0);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	CHECK_EQ(posix_spawnp(&pid, arguments[0], &actions, NULL, arguments, environ), 0);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);

	CHECK(waitpid(pid, &status, 0) == pid && !status);
	length = read(ends[0], stats->text, sizeof(stats->text) - 1);
	CHECK(length > 0);
	stats->text[length] = '\0';
	close(ends[0]);
}

uint64_t model_value(const struct model_stats *stats, const char *key)
{
	const char *line;
	char prefix[64];

	snprintf(prefix, sizeof(prefix), "\n%s=", key);
	line = strstr(stats->text, prefix);
	CHECK(line);
	return strtoull(line + strlen(prefix), NULL, 10);
}
