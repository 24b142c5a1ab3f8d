// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * hcactl: controls the emulated cards from inside the guest.
 *
 * It hands its arguments to the lab's own PCI device and prints the reply, so
 * it needs neither a driver nor a card that works.
 */
#include <ctype.h>

#include "init/channel.h"
#include "lab_device.h"

#define EXIT_USAGE 2

static const char usage[] =
	"usage: hcactl CARD stats\n"
	"       hcactl CARD link PORT up|down\n"
	"       hcactl CARD counters PORT xmit-data|rcv-data|xmit-packets|rcv-packets=N...\n"
	"       hcactl CARD fault KIND [KEY=VALUE...]\n"
	"       hcactl CARD clear [KIND]\n"
	"       hcactl CARD plug\n"
	"       hcactl profile start|stop\n"
	"       hcactl SWITCH stats\n"
	"       hcactl SWITCH link PORT up|down\n"
	"\n"
	"CARD counts from 0, in the order of --card. On a fabric it may also be\n"
	"HOST:CARD, or HOST for card 0. Faults and their keys:\n"
	"  catas [type=internal|uplink|ddr|parity|N] [value=N] [signal=0|1]\n"
	"      [answers=0|1]\n"
	"  hang    go-stuck    gone [reads=N]    remove    aer [fatal=0|1]\n"
	"  late [ms=N] [us=N] [count=N|all]    status [status=N] [count=N|all]\n"
	"  starve [ms=N]    reset-fails [ms=N]    reset-ignored\n"
	"  changed what=firmware|guid|limits\n"
	"  bad-flash    ddr-error [syndrome=N]    ecc [overflow=0|1] [count=N]\n"
	"  eq-overflow [eq=N]    cq-overrun [cq=N]    cq-access [cq=N]\n"
	"  srq-error [srq=N]\n"
	"  event type=N [subtype=N] [data0=N ... data5=N] [eq=N] [count=N]\n"
	"  storm [ms=N] [eq=N] [type=N [subtype=N] [data0=N ... data5=N]]\n"
	"  drop-msix [vector=N]    drop-interrupts    drop-doorbells\n"
	"  send-invalidate [key=N] [count=N|all]\n"
	"  stray value=N [count=N|all]    old-key [count=N|all]\n"
	"  lie [only=events|completions|replies] [percent=N] [seed=N]\n"
	"      [count=N|all] [word=N] [value=N] [mask=N] [type=N] [attribute=N]\n"
	"Every fault also takes:\n"
	"  at=COMMAND after=N   inject it at the Nth such command, or Nth of any\n"
	"  delay=MS             inject it that much later\n"
	"  resets=N|all         come back after that many resets\n";

static void join(union lab_text *text, char **words)
{
	size_t len = 0;

	for (; *words; words++) {
		len += snprintf(text->chars + len, sizeof(*text) - len, "%s%s",
				*words, words[1] ? " " : "");
		if (len >= sizeof(*text))
			errx(EXIT_USAGE, "the arguments are too long");
	}
}

/* Has lab-on take the request to the host or switch that argv[1] names. */
static _Noreturn void pass_on(int argc, char **argv)
{
	char **words = calloc(argc + 3, sizeof(*words));
	char *card = argv[1];

	if (!words || !freopen("/dev/null", "r", stdin))
		err(EXIT_FAILURE, "cannot prepare lab-on");
	words[0] = "lab-on";
	words[1] = strsep(&card, ":");
	words[2] = "hcactl";
	words[3] = card ?: "0";
	memcpy(words + 4, argv + 2, (argc - 2) * sizeof(*words));
	execvp(words[0], words);
	err(EXIT_FAILURE, "lab-on");
}

int main(int argc, char **argv)
{
	static union lab_text text;

	if (argc == 2 && (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))) {
		fputs(usage, stdout);
		return EXIT_SUCCESS;
	}
	if (argc < 3) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	if (isalpha((unsigned char)argv[1][0]) && !access(FABRIC_HOSTS, F_OK))
		pass_on(argc, argv);
	join(&text, argv + 1);
	if (!lab_exchange(&text))
		errx(EXIT_FAILURE, "%s", text.chars);
	if (fputs(text.chars, stdout) < 0 || fflush(stdout))
		err(EXIT_FAILURE, "standard output");
	return EXIT_SUCCESS;
}
