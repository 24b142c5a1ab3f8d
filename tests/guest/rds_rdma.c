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

struct offer {
	rds_rdma_cookie_t cookie;
	uint32_t round;
};

static void own(uint32_t round)
{
	struct offer offer = { .round = round };
	struct rds_get_mr_args get = {
		.vec = { (uintptr_t)buffer, BYTES },
		.cookie_addr = (uintptr_t)&offer.cookie,
		.flags = RDS_RDMA_READWRITE,
	};
	struct rds_free_mr_args release = { .flags = RDS_RDMA_INVALIDATE };
	uint32_t answer;

	CHECK_EQ(setsockopt(rds, SOL_RDS, RDS_GET_MR, &get, sizeof(get)), 0);
	CHECK_EQ(send(rds, &offer, sizeof(offer), 0), sizeof(offer));
	CHECK_EQ(recv(rds, &answer, sizeof(answer), 0), sizeof(answer));
	CHECK(answer == round && is_filled(buffer, BYTES, round));

	release.cookie = offer.cookie;
	CHECK_EQ(setsockopt(rds, SOL_RDS, RDS_FREE_MR, &release, sizeof(release)), 0);
}

static void write_remotely(uint32_t round)
{
	struct rds_iovec local = { (uintptr_t)buffer, BYTES };
	struct rds_rdma_args rdma = {
		.remote_vec.bytes = BYTES,
		.local_vec_addr = (uintptr_t)&local,
		.nr_local = 1,
		.flags = RDS_RDMA_READWRITE,
	};
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(rdma))];
	} control = { .header = { CMSG_LEN(sizeof(rdma)), SOL_RDS, RDS_CMSG_RDMA_ARGS } };
	struct iovec answer = { &round, sizeof(round) };
	struct msghdr message = {
		.msg_iov = &answer,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	struct offer offer;

	CHECK_EQ(recv(rds, &offer, sizeof(offer), 0), sizeof(offer));
	CHECK_EQ(offer.round, round);
	fill(buffer, BYTES, round);
	rdma.cookie = offer.cookie;
	memcpy(CMSG_DATA(&control.header), &rdma, sizeof(rdma));
	CHECK_EQ(sendmsg(rds, &message, 0), sizeof(round));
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
