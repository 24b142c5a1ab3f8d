// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Makes a reset in place of mthca0 fail at its Nth allocation or command, for each N, while
 * a kernel consumer has requests outstanding and this process has queues and a region. Needs
 * the debug kernel, --icount, the module kverbs and no subnet manager.
 */

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/klog.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/device.h"
#include "lib/link.h"
#include "lib/mad.h"
#include "lib/model.h"
#include "lib/sweep.h"

#define SYSLOG_ACTION_READ_CLEAR 4

enum outcome { NOT_STRUCK = 10, IN_PLACE, REGISTERED_ANEW };

static void bring_ports_up(void)
{
	for (int card = 0; card < 2; card++)
		CHECK(port_bring_up(card));
}

static void on_signal(int number __attribute__((unused)))
{
}

/* It fails unless each of its requests completes exactly once. */
static pid_t start_consumer(void)
{
	static char text[16384];
	pid_t child = fork();

	if (!child) {
		int fd = open("/sys/kernel/debug/kverbs/death_with_any_outcome", O_RDONLY);

		signal(SIGUSR1, on_signal);
		if (read(fd, text, sizeof(text) - 1) < 0 || strcmp(text, "ok\n"))
			errx(1, "the kernel consumer says: %s", text);
		exit(0);
	}
	for (int tries = 0; !strstr(text, "waiting for a removal"); tries++) {
		CHECK(tries < 100);
		usleep(50000);
		CHECK(klogctl(SYSLOG_ACTION_READ_CLEAR, text, sizeof(text) - 1) >= 0);
	}
	return child;
}

static ino_t sysfs_folder(void)
{
	struct stat status;

	CHECK_EQ(stat("/sys/class/infiniband/mthca0", &status), 0);
	return status.st_ino;
}

static enum outcome disturb_one_restore(const struct sweep *sweep, int nth)
{
	uint64_t incarnation = device_incarnation(0);
	ino_t folder = sysfs_folder();
	struct end sender, receiver;
	pid_t consumer;
	bool struck;
	int status;

	consumer = start_consumer();
	link_open(&sender, &receiver, (struct link_options){});
	kill_and_await_reset();
	struck = fail_during_restart(sweep, nth);
	device_await_return(0, incarnation);
	bring_ports_up();

	kill(consumer, SIGUSR1);
	CHECK(waitpid(consumer, &status, 0) == consumer && !status);
	if (sysfs_folder() == folder)
		link_renew(&sender);
	else
		link_open(&sender, &receiver, (struct link_options){});
	exchange(&sender, 1, 4096);

	sleep(3 * FORGIVING_SECONDS);
	if (!struck)
		return NOT_STRUCK;
	return sysfs_folder() == folder ? IN_PLACE : REGISTERED_ANEW;
}

int main(int argc, char **argv)
{
	const struct sweep *sweep = argc == 4 ? sweep_named(argv[1]) : NULL;
	int outcomes[REGISTERED_ANEW + 1] = {};

	if (!sweep || atoi(argv[2]) < 1 || atoi(argv[3]) < 1)
		errx(2, "usage: sweep_restore allocations|commands|deaths FIRST STRIDE");

	bring_ports_up();
	for (int nth = atoi(argv[2]); !outcomes[NOT_STRUCK]; nth += atoi(argv[3])) {
		int status;

		if (!fork())
			exit(disturb_one_restore(sweep, nth));
		if (wait(&status) < 0 || !WIFEXITED(status) || WEXITSTATUS(status) < NOT_STRUCK)
			errx(1, "failed at N = %d", nth);
		outcomes[WEXITSTATUS(status)]++;
	}
	printf("tried=%d in_place=%d anew=%d\n", outcomes[IN_PLACE] + outcomes[REGISTERED_ANEW],
	       outcomes[IN_PLACE], outcomes[REGISTERED_ANEW]);
	return 0;
}
