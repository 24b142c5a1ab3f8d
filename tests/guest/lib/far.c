// SPDX-License-Identifier: GPL-2.0-or-later

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"
#include "far.h"

static int ready[2];
static pid_t server;

void far_start(void (*serve)(void))
{
	char byte;

	CHECK_EQ(pipe(ready), 0);
	server = fork();
	CHECK(server >= 0);
	if (!server) {
		CHECK_EQ(prctl(PR_SET_PDEATHSIG, SIGKILL), 0);
		CHECK_EQ(setns(open("/run/netns/far", O_RDONLY), CLONE_NEWNET), 0);
		serve();
		exit(EXIT_FAILURE);
	}
	close(ready[1]);
	CHECK_EQ(read(ready[0], &byte, 1), 1);
}

void far_is_ready(void)
{
	CHECK_EQ(write(ready[1], "", 1), 1);
}

void far_stop(void)
{
	int status;

	CHECK_EQ(kill(server, SIGKILL), 0);
	CHECK_EQ(waitpid(server, &status, 0), server);
	CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}
