// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * lab-on: runs a command on another host of the fabric.
 *
 * The call goes through init and mthca_lab/calls.py, so it needs no cable. Each
 * packet is an enum message in one byte, then the payload of that message.
 */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "init/channel.h"

#define EXIT_USAGE 2

enum { HOST, INPUT };

static unsigned char packet[MAX_CALL_PACKET];

static int call_host(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX, .sun_path = CALL_SOCKET };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

	if (access(FABRIC_HOSTS, F_OK))
		errx(EXIT_FAILURE, "this guest is on no fabric; see lab/run --hosts");
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)))
		err(EXIT_FAILURE, "%s", CALL_SOCKET);
	return fd;
}

/* If init has hung up, the next read says so. */
static void send_packet(int fd, enum message message, size_t length)
{
	packet[0] = message;
	send(fd, packet, 1 + length, MSG_NOSIGNAL);
}

static void send_words(int fd, char **words)
{
	size_t length = 0;

	for (; *words; words++) {
		size_t size = strlen(*words) + 1;

		if (1 + length + size > sizeof(packet))
			errx(EXIT_USAGE, "the command is over %zu bytes long", sizeof(packet) - 1);
		memcpy(packet + 1 + length, *words, size);
		length += size;
	}
	send_packet(fd, MSG_RUN, length);
}

static void send_input(int fd)
{
	ssize_t length = read(STDIN_FILENO, packet + 1, INPUT_CHUNK);

	if (length < 0)
		warn("standard input");
	send_packet(fd, MSG_INPUT, length > 0 ? length : 0);
}

static void print(int fd, const unsigned char *data, size_t length)
{
	while (length) {
		struct pollfd room = { .fd = fd, .events = POLLOUT };
		ssize_t done = write(fd, data, length);

		if (done >= 0) {
			data += done;
			length -= done;
		} else if (errno != EAGAIN || poll(&room, 1, -1) < 0) {
			err(EXIT_FAILURE, "cannot write");
		}
	}
}

/* Tell whether the command is ready for more input. */
static bool take_reply(int fd)
{
	ssize_t length = recv(fd, packet, sizeof(packet), 0);

	if (length <= 0)
		errx(EXIT_FAILURE, "too many commands at once");
	if (packet[0] == MSG_EXIT)
		exit(packet[1]);
	print(packet[0] == MSG_STDOUT ? STDOUT_FILENO : STDERR_FILENO, packet + 1, length - 1);
	return packet[0] == MSG_INPUT_TAKEN;
}

int main(int argc, char **argv)
{
	struct pollfd fds[] = {
		[HOST] = { .events = POLLIN },
		[INPUT] = { .fd = STDIN_FILENO, .events = POLLIN },
	};

	if (argc < 3) {
		fputs("usage: lab-on HOST|all COMMAND [ARG...]\n", stderr);
		return EXIT_USAGE;
	}
	fds[HOST].fd = call_host();
	send_words(fds[HOST].fd, argv + 1);
	/* Reading a terminal would stop us in the background. */
	if (isatty(STDIN_FILENO)) {
		send_packet(fds[HOST].fd, MSG_INPUT, 0);
		fds[INPUT].fd = -1;
	}
	while (poll(fds, 2, -1) > 0) {
		if (fds[INPUT].revents) {
			send_input(fds[HOST].fd);
			fds[INPUT].fd = -1;
		}
		if (fds[HOST].revents && take_reply(fds[HOST].fd))
			fds[INPUT].fd = STDIN_FILENO;
	}
	err(EXIT_FAILURE, "poll");
}
