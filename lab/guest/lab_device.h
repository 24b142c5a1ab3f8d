/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The lab's own PCI device, which takes a line of text to the model. */
#ifndef LAB_DEVICE_H
#define LAB_DEVICE_H

#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#define LAB_VENDOR 0x1234
#define LAB_DEVICE 0x1bca
#define LAB_TEXT_WORDS 2048

struct lab_registers {
	uint32_t text[LAB_TEXT_WORDS];
	uint32_t run; /* written: runs the text; read: whether that failed */
};

union lab_text {
	char chars[4 * LAB_TEXT_WORDS];
	uint32_t words[LAB_TEXT_WORDS];
};

static inline unsigned int lab_read_id(const char *device, const char *name)
{
	unsigned int id = 0;
	char path[256];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", device, name);
	file = fopen(path, "r");
	if (!file)
		return 0;
	if (fscanf(file, "%x", &id) != 1)
		id = 0;
	fclose(file);
	return id;
}

static inline void lab_find_registers(char *path, size_t size)
{
	glob_t devices = { 0 };

	glob("/sys/bus/pci/devices/*", GLOB_NOSORT, NULL, &devices);
	for (size_t i = 0; i < devices.gl_pathc; i++) {
		const char *device = devices.gl_pathv[i];

		if (lab_read_id(device, "device") == LAB_DEVICE &&
		    lab_read_id(device, "vendor") == LAB_VENDOR) {
			snprintf(path, size, "%s/resource0", device);
			globfree(&devices);
			return;
		}
	}
	errx(EXIT_FAILURE, "this machine is not one of the lab's guests");
}

/* Replaces @text with the reply; false if that is an error message. */
static inline bool lab_exchange(union lab_text *text)
{
	volatile struct lab_registers *registers;
	size_t len = strlen(text->chars);
	static __thread char path[256];
	bool failed;
	int fd;

	if (!*path)
		lab_find_registers(path, sizeof(path));
	fd = open(path, O_RDWR | O_SYNC | O_CLOEXEC);
	if (fd < 0 || flock(fd, LOCK_EX))
		err(EXIT_FAILURE, "%s", path);
	registers = mmap(NULL, sizeof(*registers), PROT_READ | PROT_WRITE,
			 MAP_SHARED, fd, 0);
	if (registers == MAP_FAILED)
		err(EXIT_FAILURE, "%s", path);

	for (size_t i = 0; i <= len / 4; i++)
		registers->text[i] = text->words[i];
	registers->run = 1;
	for (size_t i = 0; i < LAB_TEXT_WORDS; i++) {
		text->words[i] = registers->text[i];
		if (memchr(&text->words[i], 0, 4))
			break;
	}
	text->chars[sizeof(*text) - 1] = '\0';
	failed = registers->run;

	munmap((void *)registers, sizeof(*registers));
	close(fd);
	return !failed;
}

#endif
