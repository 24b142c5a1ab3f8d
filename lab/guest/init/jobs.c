// SPDX-License-Identifier: GPL-2.0-or-later
/* The commands that the host has started, and their input and output. */

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channel.h"
#include "init.h"

#define STATUS_LAB_FAILED 125
/* The host numbers its own jobs from 1. */
#define FIRST_CALL 0x80000000

/*
 * A job outlives its command while a daemon holds its output open, so that the
 * daemon is not killed by writing.
 */
struct job {
	uint32_t number;	/* 0 in a free slot */
	pid_t pid;		/* 0 once the command has ended */
	int fd[FDS_PER_JOB];	/* our ends of its standard streams, or -1 */
	char input[INPUT_CHUNK];
	size_t input_length;
};

static struct job jobs[MAX_JOBS];

static struct job *find(uint32_t number)
{
	for (struct job *job = jobs; job < jobs + MAX_JOBS; job++)
		if (job->number == number)
			return job;
	return NULL;
}

static void close_stream(struct job *job, int stream)
{
	if (job->fd[stream] >= 0)
		close(job->fd[stream]);
	job->fd[stream] = -1;
	if (!job->pid && job->fd[STDOUT_FILENO] < 0 && job->fd[STDERR_FILENO] < 0)
		job->number = 0;
}

_Noreturn void execute(char *const argv[])
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execvp(argv[0], argv);
	fprintf(stderr, "lab: cannot run %s: %s\n", argv[0], strerror(errno));
	_exit(errno == ENOENT ? 127 : 126);
}

static _Noreturn void execute_words(char *words, size_t length)
{
	char **argv = calloc(length + 1, sizeof(*argv));
	size_t count = 0;

	if (!argv)
		_exit(STATUS_LAB_FAILED);
	for (char *word = words; word < words + length; word += strlen(word) + 1)
		argv[count++] = word;
	execute(argv);
}

static pid_t fork_on_terminal(struct job *job)
{
	int master;
	pid_t pid = forkpty(&master, NULL, NULL, NULL);

	if (pid > 0) {
		job->fd[STDIN_FILENO] = fcntl(master, F_DUPFD_CLOEXEC, 0);
		job->fd[STDOUT_FILENO] = fcntl(master, F_DUPFD_CLOEXEC, 0);
		close(master);
	}
	return pid;
}

static pid_t fork_on_pipes(struct job *job)
{
	int theirs[FDS_PER_JOB];
	int made, ends[2];
	pid_t pid = -1;

	for (made = 0; made < FDS_PER_JOB && !pipe2(ends, O_CLOEXEC); made++) {
		job->fd[made] = ends[made == STDIN_FILENO];
		theirs[made] = ends[made != STDIN_FILENO];
	}
	if (made == FDS_PER_JOB)
		pid = fork();
	if (!pid)
		setsid();
	while (made--) {
		if (!pid)
			dup2(theirs[made], made);
		close(theirs[made]);
	}
	return pid;
}

static void refuse(uint32_t number, const char *reason)
{
	uint8_t status = STATUS_LAB_FAILED;

	channel_send(MSG_STDERR, number, reason, strlen(reason));
	channel_send(MSG_EXIT, number, &status, sizeof(status));
}

void job_start(uint32_t number, char *words, size_t length, bool terminal)
{
	struct job *job = find(0);
	pid_t pid;

	if (!job) {
		refuse(number, "lab: too many commands at once\n");
		return;
	}
	*job = (struct job){ .number = number, .fd = { -1, -1, -1 } };
	pid = terminal ? fork_on_terminal(job) : fork_on_pipes(job);
	if (!pid)
		execute_words(words, length);
	if (pid < 0) {
		for (int stream = 0; stream < FDS_PER_JOB; stream++)
			close_stream(job, stream);
		refuse(number, "lab: the guest cannot start another process\n");
		return;
	}
	job->pid = pid;
	for (int stream = 0; stream < FDS_PER_JOB; stream++)
		fcntl(job->fd[stream], F_SETFL, O_NONBLOCK);
}

void job_accept_call(int listener)
{
	static uint32_t calls;
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct job *job = find(0);

	if (fd < 0)
		return;
	if (!job) {
		close(fd);
		return;
	}
	*job = (struct job){
		.number = FIRST_CALL | calls++,
		.fd = { fcntl(fd, F_DUPFD_CLOEXEC, 0), fd, -1 },
	};
	channel_send(MSG_CALL, job->number, NULL, 0);
}

static void end_call(struct job *job)
{
	uint8_t status = 0;

	channel_send(MSG_EXIT, job->number, &status, sizeof(status));
	close_stream(job, STDIN_FILENO);
}

void job_input(uint32_t number, const char *data, size_t length)
{
	struct job *job = find(number);

	/* Once the command has closed its input, the host is left waiting for its end. */
	if (!job || job->fd[STDIN_FILENO] < 0 || length > sizeof(job->input))
		return;
	if (!length)
		close_stream(job, STDIN_FILENO);
	memcpy(job->input, data, length);
	job->input_length = length;
}

void job_resize(uint32_t number, uint16_t rows, uint16_t columns)
{
	struct winsize size = { .ws_row = rows, .ws_col = columns };
	struct job *job = find(number);

	if (job)
		ioctl(job->fd[STDOUT_FILENO], TIOCSWINSZ, &size);
}

void job_kill(uint32_t number, int signal)
{
	struct job *job = find(number);

	/* A command that has only just started has no group of its own yet. */
	if (job && job->pid && kill(-job->pid, signal))
		kill(job->pid, signal);
}

static void feed(struct job *job)
{
	ssize_t done = write(job->fd[STDIN_FILENO], job->input, job->input_length);

	if (done < 0) {
		if (errno != EAGAIN)
			close_stream(job, STDIN_FILENO);
		return;
	}
	job->input_length -= done;
	memmove(job->input, job->input + done, job->input_length);
	if (!job->input_length)
		channel_send(MSG_INPUT_TAKEN, job->number, NULL, 0);
}

/* Pass some output on to the host, and return how much. */
static size_t forward(struct job *job, int stream)
{
	static char data[MAX_CALL_PACKET];
	ssize_t length;

	if (job->fd[stream] < 0)
		return 0;
	length = read(job->fd[stream], data, sizeof(data));
	if (length < 0 && errno == EAGAIN)
		return 0;
	if (length <= 0) {
		if (job->number >= FIRST_CALL)
			end_call(job);
		close_stream(job, stream);
		return 0;
	}
	channel_send(stream == STDOUT_FILENO ? MSG_STDOUT : MSG_STDERR, job->number, data, length);
	return length;
}

/* Forward all that the command wrote, but do not chase a daemon that keeps writing. */
static void drain(struct job *job, int stream)
{
	ssize_t left = fcntl(job->fd[stream], F_GETPIPE_SZ);
	size_t length;

	if (left < 0)
		left = MAX_PAYLOAD;
	while (left > 0 && (length = forward(job, stream)))
		left -= length;
}

void job_exited(pid_t pid, int wait_status)
{
	uint8_t status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) :
						  128 + WTERMSIG(wait_status);

	for (struct job *job = jobs; job < jobs + MAX_JOBS; job++) {
		if (job->pid != pid)
			continue;
		drain(job, STDOUT_FILENO);
		drain(job, STDERR_FILENO);
		channel_send(MSG_EXIT, job->number, &status, sizeof(status));
		job->pid = 0;
		close_stream(job, STDIN_FILENO);
	}
}

void jobs_prepare_poll(struct pollfd *fds)
{
	for (struct job *job = jobs; job < jobs + MAX_JOBS; job++) {
		for (int stream = 0; stream < FDS_PER_JOB; stream++, fds++) {
			bool input = stream == STDIN_FILENO;
			bool wanted = job->number && (!input || job->input_length);

			fds->fd = wanted ? job->fd[stream] : -1;
			fds->events = input ? POLLOUT : POLLIN;
		}
	}
}

void jobs_handle_poll(const struct pollfd *fds)
{
	for (struct job *job = jobs; job < jobs + MAX_JOBS; job++, fds += FDS_PER_JOB) {
		if (fds[STDIN_FILENO].revents)
			feed(job);
		if (fds[STDOUT_FILENO].revents)
			forward(job, STDOUT_FILENO);
		if (fds[STDERR_FILENO].revents)
			forward(job, STDERR_FILENO);
	}
}
