/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Messages between init and the host. The other end is mthca_lab/channel.py. */
#ifndef LAB_CHANNEL_H
#define LAB_CHANNEL_H

#include <stddef.h>
#include <stdint.h>

#define MAX_PAYLOAD (256 * 1024)
#define INPUT_CHUNK 4096

enum message {
	MSG_READY,		/* to the host, once in each boot */
	MSG_RUN,		/* the command's words, each ending in NUL */
	MSG_RUN_ON_TERMINAL,	/* the same */
	MSG_INPUT,		/* up to INPUT_CHUNK bytes; none at the end */
	MSG_INPUT_TAKEN,	/* to the host, which may now send more */
	MSG_RESIZE,		/* rows and columns, 16 bits each */
	MSG_KILL,		/* a signal number, one byte */
	MSG_STDOUT,		/* to the host */
	MSG_STDERR,		/* to the host */
	MSG_EXIT,		/* to the host: the status, one byte */
	MSG_CALL,		/* to the host: a job that a program here has begun */
	MSG_LEAVING,		/* to the host: systemd is shutting the guest down */
};

/*
 * On a fabric, programs call the host through this socket of packets. Theirs reach
 * it as a job's MSG_STDOUT, and its come as MSG_INPUT. The job exits when they hang up.
 */
#define CALL_SOCKET "/run/lab-calls"
#define MAX_CALL_PACKET 65536
#define FABRIC_HOSTS "/etc/lab-hosts"

/* On the channel, all numbers are little-endian. */
struct header {
	uint32_t message;
	uint32_t job;
	uint32_t length;
};

int channel_open(void);
void channel_send(enum message message, uint32_t job, const void *payload, size_t length);
void channel_receive(struct header *header, char payload[MAX_PAYLOAD]);

#endif
