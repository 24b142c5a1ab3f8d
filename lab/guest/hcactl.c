// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * hcactl: controls the emulated cards from inside the guest.
 *
 * It hands its arguments to the lab's own PCI device and prints the reply, so
 * it needs neither a driver nor a card that works.
 */
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>

#define LAB_VENDOR 0x1234
#define LAB_DEVICE 0x1bca
#define TEXT_WORDS 2048
#define EXIT_USAGE 2

struct channel {
	uint32_t text[TEXT_WORDS];
	uint32_t run; /* written: runs the text; read: whether that failed */
};

union text {
	char chars[4 * TEXT_WORDS];
	uint32_t words[TEXT_WORDS];
};

static const char usage[] =
	"usage: hcactl CARD stats\n"
	"       hcactl CARD link PORT up|down\n"
	"       hcactl CARD counters PORT xmit-data|rcv-data|xmit-packets|rcv-packets=N...\n"
	"       hcactl CARD fault KIND [KEY=VALUE...]\n"
	"       hcactl CARD clear [KIND]\n"
	"       hcactl CARD plug\n"
	"\n"
	"CARD counts from 0, in the order of --card. Faults and their keys:\n"
	"  catas [type=internal|uplink|ddr|parity|N] [signal=0|1]\n"
	"  hang    go-stuck    gone [reads=N]    remove    aer [fatal=0|1]\n"
	"  late [ms=N] [count=N|all]    status [status=N] [count=N|all]\n"
	"  reset-fails [ms=N]    reset-ignored\n"
	"  bad-flash    ddr-error [syndrome=N]    ecc [overflow=0|1] [count=N]\n"
	"  eq-overflow [eq=N]    cq-overrun [cq=N]    cq-access [cq=N]\n"
	"  srq-error [srq=N]\n"
	"  event type=N [subtype=N] [data0=N ... data5=N] [eq=N] [count=N]\n"
	"  storm [ms=N] [eq=N] [type=N [subtype=N] [data0=N ... data5=N]]\n"
	"  drop-msix [vector=N]    drop-interrupts    drop-doorbells\n"
	"  lie [only=events|completions|replies] [percent=N] [seed=N]\n"
	"      [count=N|all] [word=N] [value=N]\n"
	"Every fault also takes:\n"
	"  at=COMMAND after=N   strike at the Nth such command, or Nth of any\n"
	"  delay=MS             strike that much later\n"
	"  resets=N|all         come back after that many resets\n";

static unsigned int read_id(const char *device, const char *name)
{
	unsigned int id = 0;
	char path[256];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", device, name);
	file = fopen(path, "r");
	if (!file)
		return 0;
	if (fscanf(file, "%x", &id) != 1)
		id = 0;
	fclose(file);
	return id;
}

static void find_channel(char *path, size_t size)
{
	glob_t devices = { 0 };

	glob("/sys/bus/pci/devices/*", GLOB_NOSORT, NULL, &devices);
	for (size_t i = 0; i < devices.gl_pathc; i++) {
		const char *device = devices.gl_pathv[i];

		if (read_id(device, "device") == LAB_DEVICE &&
		    read_id(device, "vendor") == LAB_VENDOR) {
			snprintf(path, size, "%s/resource0", device);
			globfree(&devices);
			return;
		}
	}
	errx(EXIT_FAILURE, "this machine is not one of the lab's guests");
}

/* The channel stays locked against other callers until we exit. */
static volatile struct channel *open_channel(void)
{
	char path[256];
	void *channel;
	int fd;

	find_channel(path, sizeof(path));
	fd = open(path, O_RDWR | O_SYNC);
	if (fd < 0 || flock(fd, LOCK_EX))
		err(EXIT_FAILURE, "%s", path);
	channel = mmap(NULL, sizeof(struct channel), PROT_READ | PROT_WRITE,
		       MAP_SHARED, fd, 0);
	if (channel == MAP_FAILED)
		err(EXIT_FAILURE, "%s", path);
	return channel;
}

static size_t join(union text *text, char **words)
{
	size_t len = 0;

	for (; *words; words++) {
		len += snprintf(text->chars + len, sizeof(*text) - len, "%s%s",
				*words, words[1] ? " " : "");
		if (len >= sizeof(*text))
			errx(EXIT_USAGE, "the arguments are too long");
	}
	return len;
}

/* Replaces @text with the reply; false if that is an error message. */
static bool exchange(volatile struct channel *channel, union text *text,
		     size_t len)
{
	for (size_t i = 0; i <= len / 4; i++)
		channel->text[i] = text->words[i];
	channel->run = 1;
	for (size_t i = 0; i < TEXT_WORDS; i++) {
		text->words[i] = channel->text[i];
		if (memchr(&text->words[i], 0, 4))
			break;
	}
	text->chars[sizeof(*text) - 1] = '\0';
	return !channel->run;
}

int main(int argc, char **argv)
{
	static union text text;
	size_t len;

	if (argc == 2 && (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))) {
		fputs(usage, stdout);
		return EXIT_SUCCESS;
	}
	if (argc < 3) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	len = join(&text, argv + 1);
	if (!exchange(open_channel(), &text, len))
		errx(EXIT_FAILURE, "%s", text.chars);
	if (fputs(text.chars, stdout) < 0 || fflush(stdout))
		err(EXIT_FAILURE, "standard output");
	return EXIT_SUCCESS;
}
