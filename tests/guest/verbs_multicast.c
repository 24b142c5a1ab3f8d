// SPDX-License-Identifier: GPL-2.0-or-later
/* Multicast groups. */

#include <errno.h>

#include "lib/link.h"

#define MULTICAST_LID 0xc001
#define MULTICAST_QPN 0xffffff
/* With 4096 buckets, about ten pairs of these share one. */
#define MANY_GROUPS 300

static struct end sender, receiver;

static union ibv_gid group(uint32_t number)
{
	union ibv_gid gid = { .raw = { 0xff, 0x12 } };

	fill(gid.raw + 2, sizeof(gid) - 2, number);
	return gid;
}

static int attach(struct ibv_qp *qp, uint32_t number)
{
	union ibv_gid gid = group(number);

	return ibv_attach_mcast(qp, &gid, MULTICAST_LID);
}

static int detach(struct ibv_qp *qp, uint32_t number)
{
	union ibv_gid gid = group(number);

	return ibv_detach_mcast(qp, &gid, MULTICAST_LID);
}

static void send_to_group(uint32_t number)
{
	struct ibv_ah_attr path = {
		.dlid = MULTICAST_LID,
		.port_num = 1,
		.is_global = 1,
		.grh = { .dgid = group(number), .hop_limit = 1 },
	};
	struct ibv_ah *ah = ibv_create_ah(sender.pd, &path);
	struct request request;

	CHECK(ah);
	fill(sender.buffer, 16, number);
	prepare(&request, &sender, IBV_WR_SEND, number, 0, 16);
	request.wr.wr.ud.ah = ah;
	request.wr.wr.ud.remote_qpn = MULTICAST_QPN;
	post(&sender, &request);
	expect_completion(&sender, number, IBV_WC_SUCCESS);
	CHECK_EQ(ibv_destroy_ah(ah), 0);
}

static void expect_message(const struct end *member, uint32_t number)
{
	CHECK(expect_completion(member, 0, IBV_WC_SUCCESS).wc_flags & IBV_WC_GRH);
	CHECK(is_filled(member->buffer + GRH_BYTES, 16, number));
}

static void attach_and_detach(void)
{
	link_open(&sender, &receiver, (struct link_options){ .type = IBV_QPT_UD });
	CHECK_EQ(attach(receiver.qp, 1), 0);
	CHECK_EQ(attach(receiver.qp, 1), 0);
	post_receive(&receiver, 0, 0, 100);
	post_receive(&receiver, 0, 0, 100);
	send_to_group(1);
	expect_message(&receiver, 1);
	CHECK_EQ(detach(receiver.qp, 1), 0);
	CHECK_EQ(detach(receiver.qp, 1), EINVAL);
	send_to_group(1);
	expect_no_completion(&receiver);
}

static void full_group(void)
{
	struct end members[57], unused;
	const size_t fit = ARRAY_SIZE(members) - 1;

	link_open(&sender, &receiver,
		  (struct link_options){ .type = IBV_QPT_UD, .cq_entries = 64 });
	for (size_t i = 0; i <= fit; i++) {
		link_clone(&unused, &members[i], &sender);
		post_receive(&members[i], i, 0, 100);
		CHECK_EQ(attach(members[i].qp, 1), i < fit ? 0 : ENOMEM);
	}
	CHECK_EQ(detach(members[0].qp, 1), 0);
	CHECK_EQ(attach(members[fit].qp, 1), 0);
	send_to_group(1);
	for (size_t i = 0; i < fit; i++) {
		struct ibv_wc received = next_completion(&receiver);

		CHECK_EQ(received.status, IBV_WC_SUCCESS);
		CHECK(received.wr_id != 0);
	}
	expect_no_completion(&receiver);
}

/* A message to a group that was left would take the place of the next one. */
static void check_membership(uint32_t step)
{
	for (uint32_t number = 1; number <= MANY_GROUPS; number++) {
		if ((number - 1) % step == 0)
			post_receive(&receiver, 0, 0, 100);
		send_to_group(number);
		if (number % step == 0)
			expect_message(&receiver, number);
	}
}

static void overflow_chains(void)
{
	link_open(&sender, &receiver, (struct link_options){ .type = IBV_QPT_UD });
	for (uint32_t number = 1; number <= MANY_GROUPS; number++)
		CHECK_EQ(attach(receiver.qp, number), 0);
	check_membership(1);
	for (uint32_t number = 1; number <= MANY_GROUPS; number += 2)
		CHECK_EQ(detach(receiver.qp, number), 0);
	check_membership(2);
}

static const struct test_case cases[] = {
	CASE(attach_and_detach),
	CASE(full_group),
	CASE(overflow_chains),
};

int main(int argc, char **argv)
{
	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
