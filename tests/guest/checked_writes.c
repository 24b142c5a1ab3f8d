// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Kill a card in the midst of writes, and see what becomes of them. No block is written twice,
 * and each that was acknowledged must be at the server. For each stream it prints when after the
 * fault the first write failed, when after the ports' return one next succeeded, and whether the
 * disk has gone. Made for --icount, with both ends in one guest.
 */

#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "lib/device.h"
#include "lib/dice.h"
#include "lib/link.h"
#include "lib/model.h"

#define USAGE "usage: checked_writes SEED CARD FAULT SCRIPT [NAME KIND HERE THERE]...\n" \
	"  SCRIPT runs after the fault; KIND HERE THERE is one of\n" \
	"  file PATH SERVER'S-PATH, tcp NAMESPACE ADDRESS, rds ADDRESS PEER"

#define BLOCK_BYTES (32 << 10)
#define BLOCKS_IN_LANE 64
#define BLOCKS_AFTERWARDS 2
#define LANES_IN_FILE 3
#define MAX_LANES 32
#define START_SECONDS 100
/* Longer than any client's back-off. */
#define RESUME_SECONDS 300
#define NEVER (-1)

/* One writer. A file has several, so that more than one request is outstanding. */
struct lane {
	const char *name, *kind, *here, *there;
	int number, out, in;
	pid_t pid;
	long failed_ms, resumed_ms;
	bool gone;
};

static struct {
	atomic_long fault_ms, back_ms;
	struct lane lanes[MAX_LANES];
} *shared;

static uint8_t block[BLOCK_BYTES] __attribute__((aligned(4096)));
static int ready[2], go[2];
static uint32_t seed;

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool is_file(const struct lane *lane)
{
	return !strcmp(lane->kind, "file");
}

static struct sockaddr_in address_of(const char *text)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(7500 + seed) };

	CHECK_EQ(inet_pton(AF_INET, text, &address.sin_addr), 1);
	return address;
}

static void open_tcp(struct lane *lane)
{
	struct sockaddr_in server = address_of(lane->there);
	int listener;

	lane->out = socket(AF_INET, SOCK_STREAM, 0);
	CHECK_EQ(setns(open(lane->here, O_RDONLY), CLONE_NEWNET), 0);
	listener = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(!bind(listener, (struct sockaddr *)&server, sizeof(server)) && !listen(listener, 1));
	CHECK_EQ(connect(lane->out, (struct sockaddr *)&server, sizeof(server)), 0);
	lane->in = accept(listener, NULL, NULL);
}

static void open_rds(struct lane *lane)
{
	struct sockaddr_in own = address_of(lane->here), peer = address_of(lane->there);

	lane->out = socket(AF_RDS, SOCK_SEQPACKET, 0);
	lane->in = socket(AF_RDS, SOCK_SEQPACKET, 0);
	CHECK_EQ(bind(lane->in, (struct sockaddr *)&peer, sizeof(peer)), 0);
	CHECK_EQ(bind(lane->out, (struct sockaddr *)&own, sizeof(own)), 0);
	CHECK_EQ(connect(lane->out, (struct sockaddr *)&peer, sizeof(peer)), 0);
}

static void open_lane(struct lane *lane)
{
	if (is_file(lane)) {
		lane->out = open(lane->here, O_RDWR | O_DIRECT | O_DSYNC);
		lane->in = open(lane->there, O_RDONLY | O_DIRECT);
	} else if (!strcmp(lane->kind, "tcp")) {
		open_tcp(lane);
	} else if (!strcmp(lane->kind, "rds")) {
		open_rds(lane);
	} else {
		errx(2, USAGE);
	}
	if (lane->out < 0 || lane->in < 0)
		err(1, "%s", lane->name);
}

static int place_of(const struct lane *lane, int index)
{
	return lane->number * BLOCKS_IN_LANE + index;
}

static uint32_t seed_of(const struct lane *lane, int index)
{
	return seed * LANES_IN_FILE * BLOCKS_IN_LANE + place_of(lane, index);
}

static void check_block(const struct lane *lane, int fd, int index)
{
	ssize_t length;

	memset(block, 0, BLOCK_BYTES);
	if (is_file(lane))
		length = pread(fd, block, BLOCK_BYTES, place_of(lane, index) * BLOCK_BYTES);
	else
		length = recv(fd, block, BLOCK_BYTES, MSG_WAITALL);
	if (length < 0)
		err(1, "%s: reading block %d", lane->name, index);
	if (length != BLOCK_BYTES || !is_filled(block, BLOCK_BYTES, seed_of(lane, index)))
		errx(1, "%s: block %d was acknowledged, and is lost", lane->name, index);
}

/* Only a file may fail. What a socket takes must arrive. */
static bool write_block(struct lane *lane, int index)
{
	fill(block, BLOCK_BYTES, seed_of(lane, index));
	if (is_file(lane))
		return pwrite(lane->out, block, BLOCK_BYTES,
			      place_of(lane, index) * BLOCK_BYTES) == BLOCK_BYTES;

	if (send(lane->out, block, BLOCK_BYTES, 0) != BLOCK_BYTES)
		err(1, "%s: sending block %d", lane->name, index);
	check_block(lane, lane->in, index);
	return true;
}

/* Returns false if the disk has gone. */
static bool insist(struct lane *lane, int index)
{
	while (!write_block(lane, index)) {
		if (!shared->fault_ms)
			err(1, "%s: writing before the fault", lane->name);
		if (lane->failed_ms == NEVER)
			lane->failed_ms = now_ms() - shared->fault_ms;
		lane->gone = access(lane->here, F_OK);
		if (lane->gone)
			return false;
		sleep(2);
	}
	return true;
}

static void run_lane(struct lane *lane)
{
	int written = 0;
	char byte;

	alarm(START_SECONDS);
	open_lane(lane);
	CHECK(insist(lane, written++));
	alarm(0);
	CHECK_EQ(write(ready[1], "", 1), 1);
	close(ready[1]);
	CHECK_EQ(read(go[0], &byte, 1), 0);

	for (int afterwards = 0; afterwards < BLOCKS_AFTERWARDS; written++) {
		/* Writes can get through between two faults, and must leave room for the rest. */
		while (!shared->back_ms && written >= BLOCKS_IN_LANE - BLOCKS_AFTERWARDS)
			usleep(100000);
		if (!insist(lane, written))
			break;
		if (shared->back_ms && !afterwards++)
			lane->resumed_ms = now_ms() - shared->back_ms;
		if (shared->fault_ms && !shared->back_ms)
			usleep(500000);
	}

	if (!is_file(lane))
		return;
	for (int index = 0; index < written; index++)
		check_block(lane, lane->in, index);
	if (!lane->gone)
		check_block(lane, lane->out, written - 1);
}

static int start_lanes(char **words, int count)
{
	struct lane *lane = shared->lanes;
	char byte;

	for (; count; words += 4, count -= 4) {
		int number = 0;

		do {
			pid_t child;

			CHECK(lane < shared->lanes + MAX_LANES);
			*lane = (struct lane){ words[0], words[1], words[2], words[3], number,
					       .failed_ms = NEVER, .resumed_ms = NEVER };
			child = fork();
			if (!child) {
				close(go[1]);
				run_lane(lane);
				exit(0);
			}
			lane->pid = child;
		} while (is_file(lane++) && ++number < LANES_IN_FILE);
	}
	close(ready[1]);
	for (struct lane *each = shared->lanes; each < lane; each++)
		CHECK_EQ(read(ready[0], &byte, 1), 1);
	return lane - shared->lanes;
}

static bool finish_lane(const struct lane *lane)
{
	int status;

	while (!waitpid(lane->pid, &status, WNOHANG)) {
		if (now_ms() - shared->back_ms > RESUME_SECONDS * 1000) {
			warnx("%s: no write for %d s after the card's return", lane->name,
			      RESUME_SECONDS);
			kill(lane->pid, SIGKILL);
			return false;
		}
		usleep(100000);
	}
	printf("name=%s failed_ms=%ld resumed_ms=%ld gone=%d\n", lane->name, lane->failed_ms,
	       lane->resumed_ms, lane->gone);
	return !status;
}

int main(int argc, char **argv)
{
	uint64_t incarnation;
	bool good = true;
	int card, lanes;

	if (argc < 9 || (argc - 5) % 4)
		errx(2, USAGE);
	seed = atoi(argv[1]);
	card = atoi(argv[2]);
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		      -1, 0);
	CHECK(shared != MAP_FAILED && !pipe(ready) && !pipe(go));
	incarnation = device_incarnation(card);
	dice_seed(seed, 0);

	lanes = start_lanes(argv + 5, argc - 5);
	close(go[1]);
	usleep(500 + below(2000));
	model_tell(card, "fault %s", argv[3]);
	shared->fault_ms = now_ms();
	CHECK_EQ(system(argv[4]), 0);
	device_await_return(card, incarnation);
	device_await_subnet();
	shared->back_ms = now_ms();

	for (int i = 0; i < lanes; i++)
		good &= finish_lane(&shared->lanes[i]);
	return !good;
}
