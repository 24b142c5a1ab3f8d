// SPDX-License-Identifier: GPL-2.0-or-later

#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dice.h"
#include "link.h"
#include "services.h"

#define WRITE_BYTES (BURST_BYTES / 6)
#define PLACES_IN_FILE 16

static uint8_t data[BURST_BYTES] __attribute__((aligned(4096)));

struct services services_open(const char *namespace, const char *address, const char *file)
{
	struct sockaddr_in server = { .sin_family = AF_INET, .sin_port = htons(7300) };
	struct services services = { .sender = socket(AF_INET, SOCK_STREAM, 0) };
	int home = open("/proc/self/ns/net", O_RDONLY), listener;

	CHECK_EQ(inet_pton(AF_INET, address, &server.sin_addr), 1);
	CHECK_EQ(setns(open(namespace, O_RDONLY), CLONE_NEWNET), 0);
	listener = socket(AF_INET, SOCK_STREAM, 0);
	CHECK_EQ(setns(home, CLONE_NEWNET), 0);

	CHECK(!bind(listener, (struct sockaddr *)&server, sizeof(server)) && !listen(listener, 1));
	CHECK_EQ(connect(services.sender, (struct sockaddr *)&server, sizeof(server)), 0);
	services.receiver = accept(listener, NULL, NULL);
	services.file = open(file, O_RDWR | O_CREAT | O_DIRECT | O_DSYNC, 0600);
	CHECK(services.receiver >= 0 && services.file >= 0);
	return services;
}

static void send_burst(const struct services *services, uint32_t seed)
{
	fill(data, BURST_BYTES, seed);
	CHECK_EQ(send(services->sender, data, BURST_BYTES, 0), BURST_BYTES);
}

static void receive_burst(const struct services *services, uint32_t seed)
{
	CHECK_EQ(recv(services->receiver, data, BURST_BYTES, MSG_WAITALL), BURST_BYTES);
	CHECK(is_filled(data, BURST_BYTES, seed));
}

static void write_burst(const struct services *services, uint32_t seed)
{
	off_t place = (off_t)(seed % PLACES_IN_FILE) * BURST_BYTES;

	fill(data, BURST_BYTES, seed);
	for (size_t done = 0; done < BURST_BYTES; done += WRITE_BYTES)
		CHECK_EQ(pwrite(services->file, data + done, WRITE_BYTES, place + done),
			 WRITE_BYTES);
	memset(data, 0, BURST_BYTES);
	CHECK_EQ(pread(services->file, data, BURST_BYTES, place), BURST_BYTES);
	CHECK(is_filled(data, BURST_BYTES, seed));
}

void services_start_burst(const struct services *services)
{
	static void (*const parts[])(const struct services *services, uint32_t seed) = {
		send_burst, receive_burst, write_burst,
	};
	uint32_t seed = any_word();

	fflush(stdout);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		pid_t child = fork();

		CHECK(child >= 0);
		if (!child) {
			parts[i](services, seed);
			exit(0);
		}
	}
}

void services_finish_burst(void)
{
	int status;

	while (wait(&status) > 0)
		if (status)
			errx(1, "a burst failed with wait status %#x", status);
}
