// SPDX-License-Identifier: GPL-2.0-or-later
/* The serial channel to the host. */

#include <endian.h>
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include "channel.h"
#include "init.h"

static int channel;

int channel_open(void)
{
	glob_t ports;

	/* The name depends on the device's number, and the port appears late. */
	while (glob("/dev/vport*p1", 0, NULL, &ports))
		usleep(10000);
	channel = open_when_present(ports.gl_pathv[0], O_RDWR);
	globfree(&ports);
	return channel;
}

static void write_all(const char *data, size_t length)
{
	while (length) {
		ssize_t done = write(channel, data, length);

		if (done < 0)
			err(1, "cannot write to the host");
		data += done;
		length -= done;
	}
}

static void read_all(char *data, size_t length)
{
	while (length) {
		ssize_t done = read(channel, data, length);

		if (done <= 0)
			err(1, "cannot read from the host");
		data += done;
		length -= done;
	}
}

void channel_send(enum message message, uint32_t job, const void *payload, size_t length)
{
	struct header header = {
		.message = htole32(message),
		.job = htole32(job),
		.length = htole32(length),
	};

	write_all((const char *)&header, sizeof(header));
	write_all(payload, length);
}

void channel_receive(struct header *header, char payload[MAX_PAYLOAD])
{
	read_all((char *)header, sizeof(*header));
	header->message = le32toh(header->message);
	header->job = le32toh(header->job);
	header->length = le32toh(header->length);
	if (header->length > MAX_PAYLOAD)
		errx(1, "message of %u bytes from the host", header->length);
	read_all(payload, header->length);
}
