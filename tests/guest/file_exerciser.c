// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads, writes, maps and truncates a file at seeded random places, with and without the
 * page cache, and compares it with a copy in memory.
 */

#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/cases.h"
#include "lib/link.h"

#define MAX_SIZE (3 << 20)

static uint8_t copy[MAX_SIZE], data[MAX_SIZE + 4096];
static size_t size;
static int cached, direct;

/* Any alignment, and lengths of every magnitude. */
static size_t any_length(size_t limit)
{
	return 1 + random() % (1 + (limit - 1) / (1 << random() % 12));
}

static void write_somewhere(int fd)
{
	size_t offset = random() % MAX_SIZE, length = any_length(MAX_SIZE - offset);
	uint8_t *buffer = data + random() % 4096;

	fill(buffer, length, random());
	CHECK_EQ(pwrite(fd, buffer, length, offset), length);
	memcpy(copy + offset, buffer, length);
	if (offset + length > size)
		size = offset + length;
}

static void read_somewhere(int fd)
{
	size_t offset = random() % size, length = any_length(size - offset);
	uint8_t *buffer = data + random() % 4096;

	CHECK_EQ(pread(fd, buffer, length, offset), length);
	CHECK(!memcmp(buffer, copy + offset, length));
}

static void change_through_a_mapping(void)
{
	uint8_t *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, cached, 0);
	size_t offset = random() % size, length = any_length(size - offset);

	CHECK(mapped != MAP_FAILED && !memcmp(mapped + offset, copy + offset, length));
	fill(copy + offset, length, random());
	memcpy(mapped + offset, copy + offset, length);
	CHECK(!msync(mapped, size, MS_SYNC) && !munmap(mapped, size));
}

static void change_size(void)
{
	size = 1 + random() % MAX_SIZE;
	memset(copy + size, 0, MAX_SIZE - size);
	CHECK_EQ(ftruncate(cached, size), 0);
}

static void take_step(void)
{
	int fd = random() % 2 ? cached : direct, choice = random() % 8;

	if (choice < 3) {
		write_somewhere(fd);
	} else if (choice < 6) {
		read_somewhere(fd);
	} else if (choice < 7) {
		change_through_a_mapping();
	} else {
		change_size();
		CHECK(!fsync(cached) && !posix_fadvise(cached, 0, 0, POSIX_FADV_DONTNEED));
	}
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: file_exerciser FILE SEED STEPS");

	cached = open(argv[1], O_RDWR | O_CREAT | O_TRUNC, 0600);
	direct = open(argv[1], O_RDWR | O_DIRECT);
	if (cached < 0 || direct < 0)
		err(1, "%s", argv[1]);

	srandom(atoi(argv[2]));
	change_size();
	for (int steps = atoi(argv[3]); steps > 0; steps--)
		take_step();

	CHECK_EQ(pread(direct, data, MAX_SIZE, 0), size);
	CHECK(!memcmp(data, copy, size));
	return 0;
}
