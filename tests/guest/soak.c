// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Rounds of checked traffic between mthca0 and mthca1, each with a random
 * disturbance in its midst. Prints a line for each round. Made for --icount
 * and --no-sm: it sleeps a lot, and brings the ports up by itself.
 */

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/device.h"
#include "lib/dice.h"
#include "lib/holdings.h"
#include "lib/mad.h"
#include "lib/model.h"
#include "lib/traffic.h"

#define BATCHES_AFTERWARDS 4
#define ROUND_SECONDS 600

enum effect { HARMLESS, LOSES_PACKETS, RELOADS, KILLS };

struct disturbance {
	const char *name;
	enum effect effect;
	/* What to tell the model; %u becomes a small number. Or else a function. */
	const char *fault;
	void (*run)(int card);
};

static void shell(const char *format, const char *argument)
{
	char command[128];

	snprintf(command, sizeof(command), format, argument);
	CHECK_EQ(system(command), 0);
}

static void bring_ports_up(void)
{
	for (int card = 0; card < 2; card++) {
		for (int tries = 0; !port_bring_up(card); tries++) {
			CHECK(tries < 50);
			usleep(100000);
		}
	}
}

static void flap(int card)
{
	model_tell(card, "link 1 down");
	usleep(below(200000));
	model_tell(card, "link 1 up");
	bring_ports_up();
}

static void reload_card(int card)
{
	shell("devlink dev reload pci/%s", device_pci_address(card));
}

static void reload_module(int card __attribute__((unused)))
{
	shell("rmmod %1$s && modprobe %1$s", "ib_mthca");
}

static void test_health(int card)
{
	shell("devlink health test pci/%s reporter fw_fatal", device_pci_address(card));
}

static void die_twice(int card)
{
	model_tell(card, "fault catas at=SW2HW_MPT after=%u", 1 + below(4));
	model_tell(card, "fault status at=INIT_HCA");
}

static void report_bus_error(int card)
{
	char path[64];

	/* A Tavor is not on PCI Express. */
	snprintf(path, sizeof(path), "/sys/class/infiniband/mthca%d/device/aer_dev_fatal", card);
	model_tell(card, access(path, F_OK) ? "fault catas type=uplink" : "fault aer fatal=1");
}

static const struct disturbance disturbances[] = {
	{ "corrected-ecc", HARMLESS, .fault = "ecc count=%u" },
	{ "aborted-read", HARMLESS, .fault = "gone reads=1" },
	{ "link-flap", LOSES_PACKETS, .run = flap },
	{ "link-flap", LOSES_PACKETS, .run = flap },
	{ "devlink-reload", RELOADS, .run = reload_card },
	{ "module-reload", RELOADS, .run = reload_module },
	{ "catas", KILLS, .fault = "catas type=%u" },
	{ "catas", KILLS, .fault = "catas type=%u signal=1" },
	{ "catas-later", KILLS, .fault = "catas signal=1 delay=%u" },
	{ "catas-in-command", KILLS, .fault = "catas after=%u" },
	{ "catas-in-command", KILLS, .fault = "catas signal=1 after=%u" },
	{ "hang", KILLS, .fault = "hang after=%u" },
	{ "go-stuck", KILLS, .fault = "go-stuck" },
	{ "late-reply", KILLS, .fault = "late after=%u" },
	{ "eq-overflow", KILLS, .fault = "eq-overflow" },
	{ "ecc-overflow", HARMLESS, .fault = "ecc overflow=1" },
	{ "nop-refused", KILLS, .fault = "status at=NOP count=all" },
	{ "bus-error", KILLS, .run = report_bus_error },
	{ "health-test", KILLS, .run = test_health },
	{ "failed-restart", KILLS, .run = die_twice },
};

static void disturb(const struct disturbance *disturbance, int card)
{
	char text[64];

	if (disturbance->run) {
		disturbance->run(card);
		return;
	}
	snprintf(text, sizeof(text), disturbance->fault, 1 + below(4));
	model_tell(card, "fault %s", text);
}

/* The process keeps its objects until the card is back. */
static void run_round(const struct disturbance *disturbance, int card)
{
	uint64_t registration[] = { device_registration(0), device_registration(1) };
	struct traffic traffic;
	bool flows = true;

	alarm(ROUND_SECONDS);
	traffic_open(&traffic);
	for (int batches = 1 + below(3); batches; batches--) {
		traffic_post(&traffic);
		CHECK(traffic_collect(&traffic));
	}

	for (int batch = 0; flows && batch < BATCHES_AFTERWARDS; batch++) {
		traffic_post(&traffic);
		if (!batch)
			disturb(disturbance, card);
		flows = traffic_collect(&traffic);
	}
	CHECK(flows || disturbance->effect != HARMLESS);

	if (disturbance->effect >= RELOADS)
		device_await_return(card, registration[card]);
	if (disturbance->effect == KILLS)
		sleep(FORGIVING_SECONDS * (disturbance->run == die_twice ? 2 : 1));
	if (disturbance->effect < RELOADS)
		CHECK_EQ(device_registration(card), registration[card]);
	if (disturbance->run != reload_module)
		CHECK_EQ(device_registration(!card), registration[!card]);
	printf("bytes=%lu ", traffic.checked_bytes);
}

static void in_own_process(const struct disturbance *disturbance, int card)
{
	int status;

	fflush(stdout);
	if (!fork()) {
		run_round(disturbance, card);
		exit(0);
	}
	if (wait(&status) < 0 || status)
		errx(1, "the round failed with wait status %#x", status);
}

static long used_kib(void)
{
	write_text("/proc/sys/vm/stat_refresh", "1");
	return read_number("/proc/meminfo", "SUnreclaim:") +
	       read_number("/proc/meminfo", "VmallocUsed:");
}

int main(int argc, char **argv)
{
	struct holdings before[2];
	int recoveries = 0;

	if (argc != 3)
		errx(2, "usage: soak SEED RECOVERIES");
	bring_ports_up();
	for (int card = 0; card < 2; card++)
		before[card] = holdings_read(card);

	/* The last round shows that traffic flows after the last recovery. */
	for (int round = 1, last = false; !last; round++) {
		const struct disturbance *disturbance;
		int card;

		dice_seed(atoi(argv[1]), round);
		last = recoveries >= atoi(argv[2]);
		disturbance = last ? disturbances : &PICK(disturbances);
		card = below(2);
		printf("round=%d card=%d disturbance=%s ", round, card, disturbance->name);
		in_own_process(disturbance, card);
		recoveries += disturbance->effect == KILLS;

		bring_ports_up();
		expect_no_leak(&before[0]);
		expect_no_leak(&before[1]);
		printf("recoveries=%d used_kib=%ld\n", recoveries, used_kib());
	}
	return 0;
}
