/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef LAB_INIT_H
#define LAB_INIT_H

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define MAX_JOBS 64
#define FDS_PER_JOB 3

/* boot.c */
void boot(void);
int open_when_present(const char *path, int flags);
void make_folder(const char *path);
void mount_on(const char *path, const char *type, const char *options);
void mount_disk(const char *device, const char *path);
void switch_root(void);
void set_environment(void);

/* systemd.c */
_Noreturn void boot_systemd(void);

/* jobs.c */
void job_start(uint32_t number, char *words, size_t length, bool terminal);
void job_accept_call(int listener);
void job_input(uint32_t number, const char *data, size_t length);
void job_resize(uint32_t number, uint16_t rows, uint16_t columns);
void job_kill(uint32_t number, int signal);
void job_exited(pid_t pid, int wait_status);
void jobs_prepare_poll(struct pollfd *fds);
void jobs_handle_poll(const struct pollfd *fds);
_Noreturn void execute(char *const argv[]);

#endif
