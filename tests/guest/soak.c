// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Rounds of checked traffic between mthca0 and mthca1: verbs, one TCP connection over IPoIB
 * and a file on an SRP disk. Each round has a random disturbance in its midst, and prints a
 * line. It sleeps a lot, which --icount skips. Needs a subnet manager.
 */

#include <err.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/device.h"
#include "lib/dice.h"
#include "lib/model.h"
#include "lib/services.h"
#include "lib/traffic.h"

#define BATCHES_AFTERWARDS 4
#define BURST_MICROSECONDS 20000
#define ROUND_SECONDS 600

/* A second fault can keep the card away for longer than SRP waits by default. */
enum effect { HARMLESS, LOSES_PACKETS, KILLS, KILLS_TWICE };

struct disturbance {
	const char *name;
	enum effect effect;
	/* What to tell the model; %u becomes a small number. Or else a function. */
	const char *fault;
	void (*run)(int card);
	/* What meets the card at a random step of the reconnects that follow. */
	const char *second_fault;
};

static void shell(const char *format, const char *argument)
{
	char command[128];

	snprintf(command, sizeof(command), format, argument);
	CHECK_EQ(system(command), 0);
}

static void flap(int card)
{
	model_tell(card, "link 1 down");
	usleep(below(200000));
	model_tell(card, "link 1 up");
}

static void hold_commands_up(int card)
{
	unsigned int seconds = 12 + below(30);

	model_tell(card, "fault starve ms=%u000", seconds);
	sleep(seconds + 1);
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
	{ "catas", KILLS, .fault = "catas type=%u" },
	{ "catas", KILLS, .fault = "catas type=%u signal=1" },
	{ "catas-later", KILLS, .fault = "catas signal=1 delay=%u" },
	{ "catas-in-command", KILLS, .fault = "catas after=%u" },
	{ "catas-in-command", KILLS, .fault = "catas signal=1 after=%u" },
	{ "starved", HARMLESS, .run = hold_commands_up },
	{ "hang", KILLS, .fault = "hang" },
	{ "hang-in-command", KILLS, .fault = "hang after=%u" },
	{ "go-stuck", KILLS, .fault = "go-stuck" },
	{ "late-reply", KILLS, .fault = "late after=%u" },
	{ "eq-overflow", KILLS, .fault = "eq-overflow" },
	{ "ecc-overflow", HARMLESS, .fault = "ecc overflow=1" },
	{ "nop-refused", KILLS, .fault = "status at=NOP count=all" },
	{ "bus-error", KILLS, .run = report_bus_error },
	{ "health-test", KILLS, .run = test_health },
	{ "failed-restart", KILLS, .run = die_twice },
	{ "catas-in-reconnect", KILLS_TWICE, .fault = "catas signal=1", .second_fault = "catas" },
	{ "catas-in-reconnect", KILLS_TWICE, .fault = "catas signal=1", .second_fault = "catas" },
	{ "hang-in-reconnect", KILLS_TWICE, .fault = "catas signal=1", .second_fault = "hang" },
};

static const char *const reconnect_steps[] = {
	"SW2HW_MPT", "SW2HW_CQ", "RST2INIT_QP", "INIT2RTR_QP", "RTR2RTS_QP",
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
static void run_verbs(const struct disturbance *disturbance, int card, int go)
{
	uint64_t incarnation[] = { device_incarnation(0), device_incarnation(1) };
	struct traffic traffic;
	bool flows = true;

	traffic_open(&traffic);
	traffic_post(&traffic);
	CHECK(traffic_collect(&traffic));
	CHECK_EQ(write(go, "", 1), 1);
	usleep(below(BURST_MICROSECONDS));

	for (int batch = 0; flows && batch < BATCHES_AFTERWARDS; batch++) {
		traffic_post(&traffic);
		if (!batch)
			disturb(disturbance, card);
		flows = traffic_collect(&traffic);
	}
	CHECK(flows || disturbance->effect != HARMLESS);

	if (disturbance->effect >= KILLS)
		device_await_return(card, incarnation[card]);
	else
		CHECK_EQ(device_incarnation(card), incarnation[card]);
	CHECK_EQ(device_incarnation(!card), incarnation[!card]);
	if (disturbance->second_fault)
		model_tell(card, "fault %s at=%s", disturbance->second_fault,
			   PICK(reconnect_steps));
	printf("bytes=%lu ", traffic.checked_bytes + 4 * BURST_BYTES);
}

static void write_to_only(const char *pattern, const char *text)
{
	glob_t found;

	CHECK(!glob(pattern, 0, NULL, &found) && found.gl_pathc == 1);
	write_text(found.gl_pathv[0], text);
	globfree(&found);
}

/* The manual's recipe for one card, or else the defaults as the udev rule leaves them. */
static void set_disk_timeouts(bool patient)
{
	write_to_only("/sys/class/srp_remote_ports/*/reconnect_delay", "2");
	write_to_only("/sys/class/srp_remote_ports/*/dev_loss_tmo", "off");
	write_to_only("/sys/class/srp_remote_ports/*/fast_io_fail_tmo", patient ? "600" : "15");
	write_to_only("/sys/block/sd?/device/timeout", patient ? "600" : "30");
}

/* The reconnects may have been over before it was set. */
static void withdraw_second_fault(int card)
{
	struct model_stats stats;

	model_tell(card, "clear");
	do {
		sleep(1);
		model_read(card, &stats);
	} while (!strstr(stats.text, "state=open"));
}

static void run_round(const struct disturbance *disturbance, int card, bool slow_link,
		      const struct services *services)
{
	int go[2];
	char byte;

	alarm(ROUND_SECONDS);
	set_disk_timeouts(slow_link || disturbance->effect == KILLS_TWICE);
	CHECK_EQ(pipe(go), 0);
	fflush(stdout);
	if (!fork()) {
		run_verbs(disturbance, card, go[1]);
		exit(0);
	}
	close(go[1]);
	CHECK_EQ(read(go[0], &byte, 1), 1);
	close(go[0]);
	services_start_burst(services);
	services_finish_burst();

	/* The first burst may have ended before the fault. */
	services_start_burst(services);
	services_finish_burst();
	if (disturbance->second_fault)
		withdraw_second_fault(card);
	device_await_subnet();
	if (disturbance->effect >= KILLS)
		sleep(FORGIVING_SECONDS * (disturbance->run == die_twice ? 3 : 1));
	if (disturbance->effect == KILLS_TWICE)
		sleep(FORGIVING_SECONDS);
}

static long used_kib(void)
{
	write_text("/proc/sys/vm/stat_refresh", "1");
	return read_number("/proc/meminfo", "SUnreclaim:") +
	       read_number("/proc/meminfo", "VmallocUsed:");
}

int main(int argc, char **argv)
{
	struct services services;
	int recoveries = 0;

	if (argc != 6 && (argc != 7 || strcmp(argv[6], "slow-link")))
		errx(2, "usage: soak SEED RECOVERIES NAMESPACE ADDRESS FILE [slow-link]");
	services = services_open(argv[3], argv[4], argv[5]);

	/* The last round shows that traffic flows after the last recovery. */
	for (int round = 1, last = false; !last; round++) {
		const struct disturbance *disturbance;
		uint64_t incarnation;
		int card, resets;

		dice_seed(atoi(argv[1]), round);
		last = recoveries >= atoi(argv[2]);
		disturbance = last ? disturbances : &PICK(disturbances);
		card = below(2);
		printf("round=%d card=%d disturbance=%s ", round, card, disturbance->name);
		incarnation = device_incarnation(card);
		run_round(disturbance, card, argc == 7, &services);
		resets = device_incarnation(card) - incarnation;
		CHECK(resets == (disturbance->effect >= KILLS) ||
		      (resets == 2 && disturbance->second_fault));
		recoveries += resets;
		printf("resets=%d recoveries=%d used_kib=%ld\n", resets, recoveries, used_kib());
	}
	return 0;
}
