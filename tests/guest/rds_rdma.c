// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * RDMA over RDS. In each round the owner registers its buffer and sends the cookie, and the
 * writer fills the buffer and says so.
 */

#include <arpa/inet.h>
#include <err.h>
#include <linux/rds.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/cases.h"
#include "lib/link.h"

#define PORT 7400
#define BYTES (256 << 10)

static uint8_t buffer[BYTES] __attribute__((aligned(4096)));
static struct sockaddr_in peer = { .sin_family = AF_INET };
static int rds;

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(struct rds_rdma_args))];
};

static void send_with(uint32_t round, int type, const void *arguments, size_t size)
{
	union control control = { .header = { CMSG_LEN(size), SOL_RDS, type } };
	struct iovec data = { &round, sizeof(round) };
	struct msghdr message = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_SPACE(size),
	};

	memcpy(CMSG_DATA(&control.header), arguments, size);
	CHECK_EQ(sendmsg(rds, &message, 0), sizeof(round));
}

static rds_rdma_cookie_t receive_cookie(uint32_t round)
{
	uint32_t offered;
	union control control;
	struct iovec data = { &offered, sizeof(offered) };
	struct msghdr message = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	rds_rdma_cookie_t cookie;

	CHECK_EQ(recvmsg(rds, &message, 0), sizeof(offered));
	CHECK(offered == round && message.msg_controllen);
	CHECK_EQ(control.header.cmsg_type, RDS_CMSG_RDMA_DEST);
	memcpy(&cookie, CMSG_DATA(&control.header), sizeof(cookie));
	return cookie;
}

static void own(uint32_t round)
{
	struct rds_free_mr_args release = { .flags = RDS_RDMA_INVALIDATE };
	struct rds_get_mr_args map = {
		.vec = { (uintptr_t)buffer, BYTES },
		.cookie_addr = (uintptr_t)&release.cookie,
		.flags = RDS_RDMA_READWRITE,
	};
	uint32_t answer;

	send_with(round, RDS_CMSG_RDMA_MAP, &map, sizeof(map));
	CHECK_EQ(recv(rds, &answer, sizeof(answer), 0), sizeof(answer));
	CHECK(answer == round && is_filled(buffer, BYTES, round));
	CHECK_EQ(setsockopt(rds, SOL_RDS, RDS_FREE_MR, &release, sizeof(release)), 0);
}

static void write_remotely(uint32_t round)
{
	struct rds_iovec local = { (uintptr_t)buffer, BYTES };
	struct rds_rdma_args rdma = {
		.cookie = receive_cookie(round),
		.remote_vec.bytes = BYTES,
		.local_vec_addr = (uintptr_t)&local,
		.nr_local = 1,
		.flags = RDS_RDMA_READWRITE,
	};

	fill(buffer, BYTES, round);
	send_with(round, RDS_CMSG_RDMA_ARGS, &rdma, sizeof(rdma));
}

int main(int argc, char **argv)
{
	struct sockaddr_in own_address = { .sin_family = AF_INET, .sin_port = htons(PORT) };
	bool owner = argc == 5 && !strcmp(argv[1], "own");
	char greeting = 0;

	if (argc != 5 || inet_pton(AF_INET, argv[2], &own_address.sin_addr) != 1 ||
	    inet_pton(AF_INET, argv[3], &peer.sin_addr) != 1)
		errx(2, "usage: rds_rdma own|write ADDRESS PEER ROUNDS   (start the writer first)");
	peer.sin_port = own_address.sin_port;

	rds = socket(AF_RDS, SOCK_SEQPACKET, 0);
	CHECK(!bind(rds, (struct sockaddr *)&own_address, sizeof(own_address)) &&
	      !connect(rds, (struct sockaddr *)&peer, sizeof(peer)));
	warnx("bound");

	/* Memory can be registered only through a connection that is up. */
	CHECK(owner || recv(rds, &greeting, 1, 0) == 1);
	CHECK_EQ(send(rds, &greeting, 1, 0), 1);
	CHECK(!owner || recv(rds, &greeting, 1, 0) == 1);

	for (int round = 1; round <= atoi(argv[4]); round++)
		(owner ? own : write_remotely)(round);

	/* Closing cancels what has not arrived, so the writer stays until it is killed. */
	if (!owner)
		pause();
	return 0;
}
