// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Makes each create and modify verb on mthca0 fail at its Nth allocation or
 * command, for every N. Needs the debug kernel. After a death it waits for the
 * driver to forgive the reset, which costs nothing under --icount.
 */

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/device.h"
#include "lib/holdings.h"
#include "lib/mad.h"
#include "lib/model.h"
#include "lib/subjects.h"
#include "lib/sweep.h"

static struct ibv_device *device;
static char position[64];

static void find_card(void)
{
	port_bring_up(0);
	device = device_find(0);
}

/* Returns how many times the call mapped context memory. */
static uint64_t run_undisturbed(const struct subject *subject)
{
	struct workpiece piece;
	uint64_t maps;

	subject_prepare(subject, &piece, device);
	maps = model_counter(0, "command_MAP_ICM");
	CHECK_EQ(subject_call(subject, &piece), 0);
	maps = model_counter(0, "command_MAP_ICM") - maps;
	subject_prove(subject, &piece);
	workpiece_discard(&piece);
	return maps;
}

/* Returns whether the fault struck, and adds to @errors if the call then failed. */
static bool run_disturbed(const struct sweep *sweep, const struct subject *subject, int nth,
			  int *errors)
{
	uint64_t incarnation = device_incarnation(0);
	struct holdings prepared;
	struct workpiece piece;
	bool struck;
	int err;

	subject_prepare(subject, &piece, device);
	prepared = holdings_read(0);
	sweep->arm(nth);
	err = subject_call(subject, &piece);
	struck = sweep->disarm();
	CHECK(struck || !err);
	*errors += !!err;

	if (struck && sweep->kills) {
		device_await_return(0, incarnation);
		workpiece_discard(&piece);
		CHECK_EQ(read_number("/proc/self/status", "VmPin:"), 0);
		sleep(FORGIVING_SECONDS);
		find_card();
		run_undisturbed(subject);
		return true;
	}

	if (err == EFAULT && subject->acts_before_reply) {
		workpiece_discard(&piece);
		run_undisturbed(subject);
		return true;
	}

	if (err) {
		expect_same_objects(&prepared);
		CHECK_EQ(subject_call(subject, &piece), 0);
	}
	subject_prove(subject, &piece);
	workpiece_discard(&piece);
	CHECK_EQ(device_incarnation(0), incarnation);
	return struck;
}

static int sweep_subject(const struct sweep *sweep, const struct subject *subject)
{
	struct holdings baseline;
	int tried = 0, errors = 0;
	uint64_t maps;
	bool struck;

	snprintf(position, sizeof(position), "%s, undisturbed", subject->name);
	/* The first run leaves the driver with the memory that it keeps for later. */
	run_undisturbed(subject);
	maps = run_undisturbed(subject);
	/* So does the first death: a Tavor then starts its pool of address vectors in the host. */
	if (sweep->kills)
		run_disturbed(sweep, subject, 1, &(int){ 0 });
	do {
		snprintf(position, sizeof(position), "%s, N = %d", subject->name, tried + 1);
		baseline = holdings_read(0);
		struck = run_disturbed(sweep, subject, tried + 1, &errors);
		expect_no_leak(&baseline);
		tried += struck;
	} while (struck);

	printf("%s tried=%d errors=%d maps=%lu\n", subject->name, tried, errors, maps);
	return tried;
}

static const struct subject *find_subject(const char *name)
{
	for (size_t i = 0; i < subject_count; i++)
		if (!strcmp(subjects[i].name, name))
			return &subjects[i];
	errx(2, "no verb '%s'", name);
}

static void say_where(int status, void *text)
{
	if (status == 1)
		printf("# failed at %s\n", (char *)text);
}

int main(int argc, char **argv)
{
	const struct sweep *sweep = argc > 1 ? sweep_named(argv[1]) : NULL;
	int tried = 0;

	if (!sweep)
		errx(2, "usage: sweep_verbs allocations|commands|deaths [VERB...]");

	setlinebuf(stdout);
	on_exit(say_where, position);
	find_card();
	for (size_t i = 0; argc == 2 && i < subject_count; i++)
		tried += sweep_subject(sweep, &subjects[i]);
	for (int i = 2; i < argc; i++)
		tried += sweep_subject(sweep, find_subject(argv[i]));
	printf("total tried=%d\n", tried);
	return 0;
}
