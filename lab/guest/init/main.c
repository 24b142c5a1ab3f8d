// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The guest's first process: boots, then runs what the host sends. If the boot has
 * handed over to systemd, that starts it again as a service.
 */

#include <endian.h>
#include <err.h>
#include <errno.h>
#include <linux/netlink.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channel.h"
#include "init.h"

/* lab-sm keeps this file for as long as it is to look after the subnets. */
#define SM_WANTED "/run/lab-sm/wanted"

enum { POLL_CHANNEL, POLL_SIGNALS, POLL_DEVICES, POLL_CALLS, POLL_JOBS };

static void handle_message(void)
{
	static char payload[MAX_PAYLOAD];
	struct header header;
	uint16_t size[2];

	channel_receive(&header, payload);
	switch (header.message) {
	case MSG_RUN:
	case MSG_RUN_ON_TERMINAL:
		job_start(header.job, payload, header.length, header.message != MSG_RUN);
		break;
	case MSG_INPUT:
		job_input(header.job, payload, header.length);
		break;
	case MSG_RESIZE:
		memcpy(size, payload, sizeof(size));
		job_resize(header.job, le16toh(size[0]), le16toh(size[1]));
		break;
	case MSG_KILL:
		job_kill(header.job, payload[0]);
		break;
	default:
		errx(1, "unknown message %u from the host", header.message);
	}
}

static int watch_signals(void)
{
	sigset_t signals;
	int fd;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	if (getpid() != 1)
		sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (fd < 0)
		err(1, "signalfd");
	return fd;
}

static void handle_signal(int fd)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	if (read(fd, &info, sizeof(info)) < 0)
		err(1, "signalfd");
	if (info.ssi_signo == SIGTERM) {
		channel_send(MSG_LEAVING, 0, NULL, 0);
		_exit(0);
	}
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		job_exited(pid, status);
}

static int watch_devices(void)
{
	struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = 1 };
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT);

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)))
		err(1, "cannot listen for devices");
	return fd;
}

/* OpenSM does not survive its port, so a card that comes back needs a new one. */
static void handle_device_event(int fd)
{
	static const char subsystem[] = "SUBSYSTEM=infiniband";
	static char *const refresh[] = { "lab-sm", "refresh", NULL };
	char event[2048];
	ssize_t length = recv(fd, event, sizeof(event), 0);

	if (length < 4 || memcmp(event, "add@", 4) ||
	    !memmem(event, length, subsystem, sizeof(subsystem)))
		return;
	if (!access(SM_WANTED, F_OK) && !fork())
		execute(refresh);
}

static int listen_for_calls(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX, .sun_path = CALL_SOCKET };
	int fd;

	if (access(FABRIC_HOSTS, F_OK))
		return -1;
	fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    chmod(CALL_SOCKET, 0600) || listen(fd, MAX_JOBS))
		err(1, "cannot listen for calls");
	return fd;
}

int main(void)
{
	static struct pollfd fds[POLL_JOBS + MAX_JOBS * FDS_PER_JOB];

	if (getpid() == 1)
		boot();
	set_environment();
	fds[POLL_CHANNEL] = (struct pollfd){ .fd = channel_open(), .events = POLLIN };
	fds[POLL_SIGNALS] = (struct pollfd){ .fd = watch_signals(), .events = POLLIN };
	fds[POLL_DEVICES] = (struct pollfd){ .fd = watch_devices(), .events = POLLIN };
	fds[POLL_CALLS] = (struct pollfd){ .fd = listen_for_calls(), .events = POLLIN };
	channel_send(MSG_READY, 0, NULL, 0);

	for (;;) {
		jobs_prepare_poll(fds + POLL_JOBS);
		if (poll(fds, ARRAY_SIZE(fds), -1) < 0) {
			if (errno == EINTR)
				continue;
			err(1, "poll");
		}
		jobs_handle_poll(fds + POLL_JOBS);
		if (fds[POLL_SIGNALS].revents)
			handle_signal(fds[POLL_SIGNALS].fd);
		if (fds[POLL_DEVICES].revents)
			handle_device_event(fds[POLL_DEVICES].fd);
		if (fds[POLL_CALLS].revents)
			job_accept_call(fds[POLL_CALLS].fd);
		if (fds[POLL_CHANNEL].revents)
			handle_message();
	}
}
