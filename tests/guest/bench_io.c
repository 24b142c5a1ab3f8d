// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Measures direct I/O at random places of a disk or a file, with both cards' costs. In place of
 * a depth, "latency" times one request at a time, and "beside" does so while another process
 * reads 48 KiB every 400 us.
 */

#include <err.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/costs.h"
#include "lib/dice.h"
#include "lib/latency.h"

#define MAX_DEPTH 32
#define PAGE 4096
#define STREAM_BYTES (48 << 10)
#define STREAM_INTERVAL_US 400

static struct {
	int fd;
	const char *path, *pattern;
	size_t bytes, blocks;
	long depth;
	aio_context_t context;
	struct iocb request[MAX_DEPTH];
} load;

static void submit(struct iocb *request, long number)
{
	char kind = load.pattern[number % strlen(load.pattern)];

	request->aio_lio_opcode = kind == 'w' ? IOCB_CMD_PWRITE : IOCB_CMD_PREAD;
	request->aio_offset = below(load.blocks) * load.bytes;
	CHECK_EQ(syscall(SYS_io_submit, load.context, 1, &request), 1);
}

static void run(long count)
{
	long submitted = 0;

	for (; submitted < load.depth; submitted++)
		submit(&load.request[submitted], submitted);

	for (long done = 0; done < count; ) {
		struct io_event events[MAX_DEPTH];
		long found = syscall(SYS_io_getevents, load.context, 1, MAX_DEPTH, events, NULL);

		CHECK(found > 0);
		for (long i = 0; i < found; i++, done++) {
			CHECK_EQ(events[i].res, load.bytes);
			if (submitted < count)
				submit((struct iocb *)events[i].obj, submitted++);
		}
	}
}

/* How SRP splits a request depends on its pages, so these are always scattered. */
static char *allocate_buffers(void)
{
	char *buffers = aligned_alloc(PAGE, load.depth * load.bytes);

	CHECK(buffers);
	CHECK_EQ(madvise(buffers, load.depth * load.bytes, MADV_NOHUGEPAGE), 0);
	for (size_t offset = 0; offset < load.bytes; offset += PAGE)
		for (long i = 0; i < load.depth; i++)
			memset(buffers + i * load.bytes + offset, 0x5a, PAGE);
	return buffers;
}

static void open_load(void)
{
	char *buffers = allocate_buffers();

	load.fd = open(load.path, O_RDWR | O_DIRECT);
	if (load.fd < 0)
		err(1, "%s", load.path);
	load.blocks = lseek(load.fd, 0, SEEK_END) / load.bytes;
	CHECK_EQ(syscall(SYS_io_setup, MAX_DEPTH, &load.context), 0);

	for (long i = 0; i < load.depth; i++) {
		void *buffer = buffers + i * load.bytes;

		load.request[i] = (struct iocb){
			.aio_fildes = load.fd,
			.aio_buf = (uintptr_t)buffer,
			.aio_nbytes = load.bytes,
		};
	}
}

static void run_one(void)
{
	run(1);
}

static void open_stream(void)
{
	load.pattern = "r";
	load.bytes = STREAM_BYTES;
	open_load();
}

int main(int argc, char **argv)
{
	long count = argc == 7 ? atol(argv[6]) : 0;
	bool beside = count && !strcmp(argv[5], "beside");
	bool latency = beside || (count && !strcmp(argv[5], "latency"));

	if (count) {
		load.path = argv[2];
		load.pattern = argv[3];
		load.bytes = atol(argv[4]) << 10;
		load.depth = latency ? 1 : atol(argv[5]);
	}
	if (!load.bytes || load.bytes % PAGE || load.depth < 1 || load.depth > MAX_DEPTH ||
	    count < load.depth)
		errx(2, "usage: bench_io NAME FILE r|w|rw KIB DEPTH|latency|beside COUNT");

	dice_seed(1, 0);
	if (beside)
		start_stream(open_stream, run_one, STREAM_INTERVAL_US);
	open_load();
	if (latency)
		measure_latency(argv[1], run_one, count);
	else
		measure_workload(argv[1], run, count);
	return 0;
}
