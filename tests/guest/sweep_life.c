// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Makes the probe, the recovery or the removal of the only card fail at its
 * Nth allocation or command, for each N from FIRST until the step no longer gets
 * that far. Once the failures fall into the registration with the RDMA core,
 * N grows by STRIDE. Needs the debug kernel, and --icount to skip the waits.
 */

#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/klog.h>
#include <unistd.h>

#include "lib/cases.h"
#include "lib/device.h"
#include "lib/holdings.h"
#include "lib/model.h"
#include "lib/sweep.h"

#define DRIVER "/sys/bus/pci/drivers/ib_mthca/"
#define SYSLOG_ACTION_READ_CLEAR 4

static char address[32];
static int bind_file, unbind_file;
static int position;

/* The files are open already, so that the sweep counts no more than the driver's work. */
static bool tell_driver(int file)
{
	return write(file, address, strlen(address)) > 0;
}

static bool is_bound(void)
{
	char path[128];

	snprintf(path, sizeof(path), DRIVER "%s", address);
	return !access(path, F_OK);
}

static void unbind_and_check(void)
{
	if (is_bound())
		CHECK(tell_driver(unbind_file));
	expect_nothing_held(0);
}

/* Enabling a device runs the ACPI interpreter, which a failed allocation corrupts. */
static void keep_enabled(void)
{
	char path[128];

	unbind_and_check();
	snprintf(path, sizeof(path), "/sys/bus/pci/devices/%s/enable", address);
	write_text(path, "1");
}

static void ensure_bound(void)
{
	if (!is_bound())
		CHECK(tell_driver(bind_file));
	CHECK(device_incarnation(0));
}

static bool probe(const struct sweep *sweep, int nth, int *refusals)
{
	bool bound, struck;
	uint64_t resets;

	unbind_and_check();
	resets = model_counter(0, "resets");
	sweep->arm(nth);
	bound = tell_driver(bind_file);
	struck = sweep->disarm();

	CHECK(struck || bound);
	CHECK_EQ(is_bound(), bound);
	/* The probe repeats a start that failed for a reason that may pass. */
	*refusals += !bound || model_counter(0, "resets") > resets + 1;
	return struck;
}

static bool removal(const struct sweep *sweep, int nth, int *refusals)
{
	bool struck;

	ensure_bound();
	sweep->arm(nth);
	/* Only the write's own buffer can fail it. */
	*refusals += !tell_driver(unbind_file);
	struck = sweep->disarm();
	unbind_and_check();
	return struck;
}

static void expect_return(const struct holdings *before)
{
	struct holdings now;

	/* Firmware that dies before it has an error buffer is found only by a timeout. */
	for (int seconds = 0; !device_incarnation(0); seconds++) {
		CHECK(seconds < 70);
		sleep(1);
	}
	/* Long enough for the back-off to forget three resets. */
	sleep(45);

	/* A start that did without something holds other memory. Only unbinding tells a leak. */
	now = holdings_read(0);
	if (memcmp(now.count, before->count, sizeof(now.count)))
		unbind_and_check();
}

/* A recovery up to its reset. It sends no command. */
static bool teardown(const struct sweep *sweep, int nth, int *refusals)
{
	bool struck = false;

	(void)refusals;
	CHECK(!strcmp(sweep->name, "allocations"));
	ensure_bound();
	/* The work may go to a worker that is new, and so not armed. */
	for (int tries = 0; !struck && tries < 3; tries++) {
		struct holdings before = holdings_read(0);

		set_workers(nth);
		kill_and_await_reset();
		struck = set_workers(0);
		expect_return(&before);
	}
	return struck;
}

/* From the reset on. A start that fails is tried again, so the card must come back by itself. */
static bool recovery(const struct sweep *sweep, int nth, int *refusals)
{
	struct holdings before;
	uint64_t resets;
	bool struck;

	ensure_bound();
	before = holdings_read(0);
	kill_and_await_reset();
	resets = model_counter(0, "resets");
	struck = fail_during_restart(sweep, nth);
	expect_return(&before);
	*refusals += model_counter(0, "resets") > resets;
	return struck;
}

/* Since the last call. */
static bool registration_failed(void)
{
	static char text[16384];
	int length = klogctl(SYSLOG_ACTION_READ_CLEAR, text, sizeof(text) - 1);

	CHECK(length >= 0);
	text[length] = '\0';
	return strstr(text, "Cannot set up the RDMA device");
}

static void say_where(void)
{
	if (position)
		printf("# at N = %d\n", position);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		/* Tells whether the fault struck, and counts it if the step then failed. */
		bool (*run)(const struct sweep *sweep, int nth, int *refusals);
	} steps[] = {
		{ "probe", probe }, { "teardown", teardown }, { "recovery", recovery },
		{ "removal", removal },
	};
	const struct sweep *sweep = argc >= 5 ? sweep_named(argv[2]) : NULL;
	int last = argc == 6 ? atoi(argv[5]) : INT32_MAX;
	int tried = 0, refusals = 0, core_from = 0;
	size_t step = 0;

	while (sweep && step < ARRAY_SIZE(steps) && strcmp(steps[step].name, argv[1]))
		step++;
	if (!sweep || step == ARRAY_SIZE(steps) || atoi(argv[3]) < 1 || atoi(argv[4]) < 1)
		errx(2, "usage: sweep_life probe|teardown|recovery|removal %s",
		     "allocations|commands|deaths FIRST STRIDE [LAST]");

	snprintf(address, sizeof(address), "%s", device_pci_address(0));
	bind_file = open(DRIVER "bind", O_WRONLY);
	unbind_file = open(DRIVER "unbind", O_WRONLY);
	CHECK(bind_file >= 0 && unbind_file >= 0);
	keep_enabled();
	atexit(say_where);

	registration_failed();
	position = atoi(argv[3]);
	while (position <= last && steps[step].run(sweep, position, &refusals)) {
		tried++;
		if (!core_from && registration_failed())
			core_from = position;
		position += core_from ? atoi(argv[4]) : 1;
	}
	unbind_and_check();
	ensure_bound();

	printf("tried=%d failed=%d core_from=%d end=%d\n", tried, refusals, core_from, position);
	position = 0;
	return 0;
}
