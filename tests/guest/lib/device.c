// SPDX-License-Identifier: GPL-2.0-or-later

#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cases.h"
#include "device.h"

#define SYSFS "/sys/class/infiniband/mthca%d"
/* Room for a command's timeout and the reset after it. */
#define RETURN_SECONDS 150

struct ibv_device *device_find(int card)
{
	/* The list is kept, since it holds the device. */
	struct ibv_device **device = ibv_get_device_list(NULL);
	char name[32];

	snprintf(name, sizeof(name), "mthca%d", card);
	CHECK(device);
	while (*device && strcmp(ibv_get_device_name(*device), name))
		device++;
	CHECK(*device);
	return *device;
}

static bool find_node(int card, const char *class, char path[PATH_MAX])
{
	glob_t found;

	snprintf(path, PATH_MAX, SYSFS "/device/infiniband_%s/u*", card, class);
	if (glob(path, 0, NULL, &found))
		return false;
	snprintf(path, PATH_MAX, "/dev/infiniband%s", strrchr(found.gl_pathv[0], '/'));
	globfree(&found);
	return !access(path, F_OK);
}

int device_open_node(int card, const char *class)
{
	char path[PATH_MAX];
	int fd;

	CHECK(find_node(card, class, path));
	fd = open(path, O_RDWR | O_CLOEXEC);
	CHECK(fd >= 0);
	return fd;
}

uint64_t device_incarnation(int card)
{
	char path[96], recoveries[32] = "";
	struct stat status;
	int fd;

	snprintf(path, sizeof(path), SYSFS, card);
	if (stat(path, &status))
		return 0;

	/* The stock driver has no such counter. */
	fd = open(strcat(path, "/hw_counters/recoveries"), O_RDONLY);
	if (fd >= 0 && read(fd, recoveries, sizeof(recoveries) - 1) < 0)
		status.st_ino = 0;
	close(fd);
	return status.st_ino ? (uint64_t)status.st_ino << 24 | atol(recoveries) : 0;
}

void device_await_return(int card, uint64_t old_incarnation)
{
	time_t deadline = time(NULL) + RETURN_SECONDS;
	char path[PATH_MAX];

	/* The MAD layer has opened the ports before either node appears. */
	while (device_incarnation(card) == old_incarnation || !find_node(card, "verbs", path) ||
	       !find_node(card, "mad", path)) {
		if (time(NULL) > deadline)
			errx(1, "mthca%d is not back after %d s", card, RETURN_SECONDS);
		usleep(100000);
	}
}

void device_await_subnet(void)
{
	time_t deadline = time(NULL) + RETURN_SECONDS;
	char path[64];

	for (int card = 0; card < 2; card++) {
		snprintf(path, sizeof(path), SYSFS "/ports/1/state", card);
		while (read_number(path, "") != IBV_PORT_ACTIVE) {
			CHECK(time(NULL) < deadline);
			usleep(100000);
		}
	}
}

const char *device_pci_address(int card)
{
	static char target[PATH_MAX];
	char path[64];

	snprintf(path, sizeof(path), SYSFS "/device", card);
	CHECK(realpath(path, target));
	return strrchr(target, '/') + 1;
}

long read_number(const char *path, const char *label)
{
	int fd = open(path, O_RDONLY);
	char text[8192] = "";
	const char *at;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		err(1, "%s", path);
	close(fd);
	at = strstr(text, label);
	if (!at)
		errx(1, "%s does not say '%s'", path, label);
	return strtol(at + strlen(label), NULL, 0);
}

void write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		err(1, "%s", path);
	close(fd);
}
