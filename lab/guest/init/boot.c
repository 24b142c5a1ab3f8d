// SPDX-License-Identifier: GPL-2.0-or-later
/* From the initramfs to a usable system. Processes are dear under emulation, so this is C. */

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "init.h"

int open_when_present(const char *path, int flags)
{
	int fd;

	while ((fd = open(path, flags | O_CLOEXEC)) < 0) {
		if (errno != ENOENT && errno != ENXIO)
			err(1, "cannot open %s", path);
		usleep(10000);
	}
	return fd;
}

void make_folder(const char *path)
{
	if (mkdir(path, 0755) && errno != EEXIST)
		err(1, "cannot create %s", path);
}

static void make_link(const char *target, const char *path)
{
	if (symlink(target, path))
		err(1, "cannot create %s", path);
}

void mount_on(const char *path, const char *type, const char *options)
{
	make_folder(path);
	if (mount(type, path, type, 0, options))
		err(1, "cannot mount %s", path);
}

void mount_disk(const char *device, const char *path)
{
	close(open_when_present(device, O_RDONLY));
	make_folder(path);
	if (mount(device, path, "erofs", MS_RDONLY, NULL))
		err(1, "cannot mount %s", device);
}

/* The host has named the modules so that each sorts after those that it needs. */
static void load_boot_modules(void)
{
	glob_t modules;

	if (glob("/*.ko", 0, NULL, &modules))
		return;
	for (char **path = modules.gl_pathv; *path; path++) {
		int fd = open_when_present(*path, O_RDONLY);

		if (syscall(SYS_finit_module, fd, "", 0))
			err(1, "cannot load %s", *path);
		close(fd);
	}
	globfree(&modules);
}

void switch_root(void)
{
	if (chdir("/new") || mount(".", "/", NULL, MS_MOVE, NULL) || chroot(".") || chdir("/root"))
		err(1, "cannot enter the root");
}

static void enter_root(void)
{
	bool extras = !access("/has-extras", F_OK);

	mount_on("/dev", "devtmpfs", NULL);
	mount_disk("/dev/vda", "/debian");
	mount_disk("/dev/vdb", "/layer");
	/* The packages of --package go underneath, so that they undo nothing of the lab's. */
	make_folder("/extras");
	if (extras)
		mount_disk("/dev/vdc", "/extras");
	mount_on("/changes", "tmpfs", "mode=755");
	make_folder("/changes/files");
	make_folder("/changes/work");
	mount_on("/new", "overlay",
		 "lowerdir=/layer:/debian:/extras,upperdir=/changes/files,workdir=/changes/work");
	switch_root();
}

static void mount_system(void)
{
	mount_on("/dev", "devtmpfs", NULL);
	mount_on("/dev/pts", "devpts", NULL);
	mount_on("/dev/shm", "tmpfs", NULL);
	mount_on("/dev/hugepages", "hugetlbfs", NULL);
	mount_on("/proc", "proc", NULL);
	mount_on("/sys", "sysfs", NULL);
	mount_on("/sys/kernel/debug", "debugfs", NULL);
	mount_on("/sys/kernel/tracing", "tracefs", NULL);
	mount_on("/run", "tmpfs", "mode=755");
	mount_on("/tmp", "tmpfs", NULL);
	make_link("/proc/self/fd", "/dev/fd");
	make_link("fd/0", "/dev/stdin");
	make_link("fd/1", "/dev/stdout");
	make_link("fd/2", "/dev/stderr");
}

static void start_loopback(void)
{
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (ioctl(fd, SIOCSIFFLAGS, &request))
		err(1, "cannot start the loopback interface");
	close(fd);
}

static void set_host_name(void)
{
	FILE *file = fopen("/etc/hostname", "r");
	char name[65] = "lab";

	if (file && (fscanf(file, "%64s", name) != 1 || fclose(file)))
		errx(1, "cannot read /etc/hostname");
	if (sethostname(name, strlen(name)))
		err(1, "cannot set the host name");
}

void set_environment(void)
{
	const struct rlimit unlimited = { RLIM_INFINITY, RLIM_INFINITY };

	if (setrlimit(RLIMIT_MEMLOCK, &unlimited))
		err(1, "cannot set the limits");
	clearenv();
	setenv("PATH", "/usr/local/bin:/usr/sbin:/usr/bin", 1);
	setenv("HOME", "/root", 1);
	setenv("USER", "root", 1);
	setenv("TERM", "xterm", 1);
}

void boot(void)
{
	load_boot_modules();
	if (!access("/has-systemd", F_OK))
		boot_systemd();
	enter_root();
	mount_system();
	start_loopback();
	set_host_name();
}
