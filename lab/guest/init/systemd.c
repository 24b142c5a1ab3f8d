// SPDX-License-Identifier: GPL-2.0-or-later
/* The boot of --init systemd, whose root is a disk that keeps its changes through a reboot. */

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "init.h"

#define ROOT_DISK "/dev/vda"
#define LAYER_DISK "/dev/vdb"

/* i386 has no such call, and no systemd in the lab. */
#ifndef SYS_kexec_file_load
#define SYS_kexec_file_load -1
#endif

static int open_boot_file(const char *name)
{
	struct utsname system;
	char path[PATH_MAX];

	uname(&system);
	snprintf(path, sizeof(path), "/new/boot/%s-%s", name, system.release);
	return open(path, O_RDONLY | O_CLOEXEC);
}

/* Stand in for the boot loader: if the guest has made an initramfs, boot again with that. */
static void boot_own_initramfs(void)
{
	int initramfs = open_boot_file("initrd.img");
	char arguments[4096];
	FILE *file;
	int kernel;

	if (initramfs < 0)
		return;
	mount_on("/proc", "proc", NULL);
	file = fopen("/proc/cmdline", "r");
	if (!file || fscanf(file, "%4095[^\n]", arguments) != 1)
		errx(1, "cannot read the kernel's command line");
	kernel = open_boot_file("vmlinuz");
	if (syscall(SYS_kexec_file_load, kernel, initramfs, strlen(arguments) + 1, arguments, 0))
		err(1, "cannot load the kernel with the guest's initramfs");
	close(kernel);
	close(initramfs);
	umount("/new");
	reboot(RB_KEXEC);
	err(1, "cannot boot the guest's initramfs");
}

static void install_layer(void)
{
	static char *const copy[] = { "/usr/bin/cp", "-r", "/mnt/.", "/", NULL };
	int status;

	mount_disk(LAYER_DISK, "/mnt");
	if (!fork())
		execute(copy);
	if (wait(&status) < 0 || status || umount("/mnt"))
		errx(1, "cannot copy the lab's files to the root");
	sync();
}

_Noreturn void boot_systemd(void)
{
	mount_on("/dev", "devtmpfs", NULL);
	close(open_when_present(ROOT_DISK, O_RDONLY));
	make_folder("/new");
	if (mount(ROOT_DISK, "/new", "ext4", 0, NULL))
		err(1, "cannot mount the root");
	boot_own_initramfs();
	switch_root();
	mount_on("/dev", "devtmpfs", NULL);
	if (access("/usr/local/lib/lab", F_OK))
		install_layer();
	execl("/sbin/init", "/sbin/init", NULL);
	err(1, "cannot run systemd");
}
