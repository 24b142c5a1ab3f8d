// SPDX-License-Identifier: GPL-2.0-or-later

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cases.h"
#include "device.h"
#include "model.h"
#include "sweep.h"

#define DEBUGFS "/sys/kernel/debug/"

static int fail_nth;
static uint64_t faults_before;

static void arm_allocation(int nth)
{
	char text[16];

	CHECK(write(fail_nth, text, sprintf(text, "%d", nth)) > 0);
}

/* Copies to and from user space count too, so these calls can themselves be the Nth. */
static bool disarm_allocation(void)
{
	char left[16] = "";
	bool struck = pread(fail_nth, left, sizeof(left), 0) > 0 && left[0] == '0';

	while (write(fail_nth, "0", 1) < 0)
		;
	return struck;
}

static void arm_command(int nth)
{
	faults_before = model_counter(0, "faults");
	model_tell(0, "fault status after=%d", nth);
}

static void arm_death(int nth)
{
	faults_before = model_counter(0, "faults");
	model_tell(0, "fault catas signal=1 after=%d", nth);
}

static bool disarm_card(void)
{
	model_tell(0, "clear");
	return model_counter(0, "faults") > faults_before;
}

static const struct sweep sweeps[] = {
	{ "allocations", arm_allocation, disarm_allocation, false },
	{ "commands", arm_command, disarm_card, false },
	{ "deaths", arm_death, disarm_card, true },
};

static bool is_spared(const char *path)
{
	/* DMA debugging turns itself off without one. An xarray would only ask again. */
	return strstr(path, "/radix_tree_node/") ||
	       /* Half of all allocations, and their failure reaches no caller. */
	       strstr(path, "/kmemleak_") ||
	       /* The kernel warns when it removes a file of /proc/irq that it could not create. */
	       strstr(path, "/proc_dir_entry/");
}

static void spare_bookkeeping(void)
{
	glob_t caches;

	CHECK_EQ(glob("/sys/kernel/slab/*/failslab", GLOB_NOSORT, NULL, &caches), 0);
	for (char **path = caches.gl_pathv; *path; path++)
		if (!is_spared(*path))
			write_text(*path, "1");
	globfree(&caches);
	write_text(DEBUGFS "failslab/cache-filter", "Y");
}

static void let_every_allocation_fail(void)
{
	spare_bookkeeping();
	write_text(DEBUGFS "failslab/ignore-gfp-wait", "N");
	write_text(DEBUGFS "fail_page_alloc/ignore-gfp-wait", "N");
	write_text(DEBUGFS "fail_page_alloc/ignore-gfp-highmem", "N");
	write_text(DEBUGFS "fail_page_alloc/min-order", "0");
	write_text(DEBUGFS "failslab/verbose", "0");
	write_text(DEBUGFS "fail_page_alloc/verbose", "0");
	write_text(DEBUGFS "fail_usercopy/verbose", "0");
	fail_nth = open("/proc/self/fail-nth", O_RDWR);
	CHECK(fail_nth >= 0);
}

const struct sweep *sweep_named(const char *name)
{
	for (const struct sweep *sweep = sweeps; sweep < sweeps + ARRAY_SIZE(sweeps); sweep++) {
		if (strcmp(name, sweep->name))
			continue;
		if (sweep->arm == arm_allocation)
			let_every_allocation_fail();
		return sweep;
	}
	return NULL;
}

/* A work item reports a death, and the driver's own thread does the rest. */
static bool takes_part_in_recovery(const char *comm)
{
	return !strncmp(comm, "kworker/u", 9) || !strcmp(comm, "mthca_recovery\n");
}

bool set_workers(int nth)
{
	static char armed[64][32];
	static int count;
	bool struck = false;
	char text[64];
	glob_t tasks;

	for (; count; count--)
		if (!access(armed[count - 1], F_OK)) {
			struck |= !read_number(armed[count - 1], "");
			write_text(armed[count - 1], "0");
		}
	if (!nth)
		return struck;

	CHECK_EQ(glob("/proc/[0-9]*/comm", 0, NULL, &tasks), 0);
	for (char **path = tasks.gl_pathv; *path && count < (int)ARRAY_SIZE(armed); path++) {
		FILE *comm = fopen(*path, "r");

		if (comm && fgets(text, sizeof(text), comm) && takes_part_in_recovery(text)) {
			sprintf(armed[count], "/proc/%d/fail-nth", atoi(*path + strlen("/proc/")));
			sprintf(text, "%d", nth);
			write_text(armed[count++], text);
		}
		if (comm)
			fclose(comm);
	}
	globfree(&tasks);
	return false;
}

void kill_and_await_reset(void)
{
	uint64_t resets = model_counter(0, "resets");

	model_tell(0, "fault eq-overflow");
	for (int tries = 0; model_counter(0, "resets") == resets; tries++) {
		CHECK(tries < 100);
		usleep(100000);
	}
}

bool fail_during_restart(const struct sweep *sweep, int nth)
{
	bool in_workers = !strcmp(sweep->name, "allocations");

	if (in_workers)
		set_workers(nth);
	else
		sweep->arm(nth);

	/* Time for three starts, but not for the heartbeat's first command. */
	sleep(4);
	return in_workers ? set_workers(0) : sweep->disarm();
}
