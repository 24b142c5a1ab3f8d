// SPDX-License-Identifier: GPL-2.0-or-later
/* Every kind of work request, with its data checked. */

#include <endian.h>
#include <string.h>

#include "lib/link.h"

#define IMMEDIATE 0xa1b2c3d4
#define UD_MTU 2048
/* More than twice what one doorbell can announce. */
#define LONG_CHAIN 600

static const size_t lengths[] = { 0, 1, 3, 1023, 1024, 1025, UD_MTU, 4097, 70001 };
static struct end sender, receiver;

static void check_send(struct link_options options)
{
	struct ibv_wc received;
	struct request request;

	link_open(&sender, &receiver, options);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		if (options.type == IBV_QPT_UD && lengths[i] > UD_MTU)
			break;
		CHECK(!(exchange(&sender, i, lengths[i]).wc_flags & IBV_WC_WITH_IMM));
	}

	post_receive(&receiver, 1, 0, 100);
	prepare(&request, &sender, IBV_WR_SEND_WITH_IMM, 2, 0, 10);
	request.wr.imm_data = htobe32(IMMEDIATE);
	post(&sender, &request);
	expect_completion(&sender, 2, IBV_WC_SUCCESS);
	received = expect_completion(&receiver, 1, IBV_WC_SUCCESS);
	CHECK(received.wc_flags & IBV_WC_WITH_IMM);
	CHECK_EQ(be32toh(received.imm_data), IMMEDIATE);
}

static void rc_send(void)
{
	check_send((struct link_options){});
}

static void uc_send(void)
{
	check_send((struct link_options){ .type = IBV_QPT_UC });
}

static void ud_send(void)
{
	struct ibv_wc received;

	check_send((struct link_options){ .type = IBV_QPT_UD });
	received = exchange(&sender, 1, 10);
	CHECK_EQ(received.src_qp, sender.qp->qp_num);
	CHECK_EQ(received.slid, sender.lid);
	CHECK(!(received.wc_flags & IBV_WC_GRH));
}

static void loopback(void)
{
	check_send((struct link_options){ .loopback = true });
}

static void smallest_and_largest_mtu(void)
{
	check_send((struct link_options){ .mtu = IBV_MTU_256 });
	check_send((struct link_options){ .mtu = IBV_MTU_2048 });
}

static void rc_with_grh(void)
{
	check_send((struct link_options){ .grh = true });
}

static void ud_with_grh(void)
{
	const struct ibv_grh *grh;

	check_send((struct link_options){ .type = IBV_QPT_UD, .grh = true });
	CHECK(exchange(&sender, 1, 10).wc_flags & IBV_WC_GRH);
	grh = (const struct ibv_grh *)receiver.buffer;
	CHECK_EQ(be32toh(grh->version_tclass_flow), 0x65a12345);
	CHECK(!memcmp(&grh->sgid, &sender.gid, sizeof(grh->sgid)));
	CHECK(!memcmp(&grh->dgid, &receiver.gid, sizeof(grh->dgid)));
}

static void check_write(enum ibv_qp_type type)
{
	const size_t offset = 4093;

	link_open(&sender, &receiver, (struct link_options){ .type = type });
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct ibv_wc received;
		struct request second;

		/* The second write's completion shows that the first has landed, on UC too. */
		fill(sender.buffer + offset, lengths[i] + 2000, i);
		memset(receiver.buffer, 0, BUFFER_BYTES);
		post_receive(&receiver, 1, 0, 0);
		post_send(&sender, IBV_WR_RDMA_WRITE, 2, offset, lengths[i]);
		prepare(&second, &sender, IBV_WR_RDMA_WRITE_WITH_IMM, 3, offset + lengths[i], 1500);
		second.wr.imm_data = htobe32(IMMEDIATE);
		post(&sender, &second);
		CHECK_EQ(expect_completion(&sender, 2, IBV_WC_SUCCESS).opcode, IBV_WC_RDMA_WRITE);
		CHECK_EQ(expect_completion(&sender, 3, IBV_WC_SUCCESS).opcode, IBV_WC_RDMA_WRITE);
		received = expect_completion(&receiver, 1, IBV_WC_SUCCESS);
		CHECK_EQ(received.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
		CHECK_EQ(be32toh(received.imm_data), IMMEDIATE);
		CHECK_EQ(received.byte_len, 1500);
		CHECK(is_filled(receiver.buffer + offset, lengths[i] + 1500, i));
		CHECK(!receiver.buffer[offset - 1] && !receiver.buffer[offset + lengths[i] + 1500]);
	}
}

static void rc_write(void)
{
	check_write(IBV_QPT_RC);
}

static void uc_write(void)
{
	check_write(IBV_QPT_UC);
}

static void rdma_read(void)
{
	const size_t piece = 3000, pieces = 12;

	link_open(&sender, &receiver, (struct link_options){});
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct ibv_wc done;

		fill(receiver.buffer + 7, lengths[i], i);
		post_send(&sender, IBV_WR_RDMA_READ, i, 7, lengths[i]);
		done = expect_completion(&sender, i, IBV_WC_SUCCESS);
		CHECK_EQ(done.opcode, IBV_WC_RDMA_READ);
		CHECK_EQ(done.byte_len, lengths[i]);
		CHECK(is_filled(sender.buffer + 7, lengths[i], i));
	}

	/* More than may be outstanding at once. */
	fill(receiver.buffer, piece * pieces, 99);
	for (size_t i = 0; i < pieces; i++)
		post_send(&sender, IBV_WR_RDMA_READ, i, i * piece, piece);
	for (size_t i = 0; i < pieces; i++)
		expect_completion(&sender, i, IBV_WC_SUCCESS);
	CHECK(is_filled(sender.buffer, piece * pieces, 99));
}

/* Operands repeat one byte, so that the card's byte order does not matter. */
static void check_atomic(enum ibv_wr_opcode opcode, uint8_t compare_or_add, uint8_t swap,
			 uint8_t result)
{
	const uint64_t each_byte = 0x0101010101010101;
	uint64_t *target = (uint64_t *)receiver.buffer + 1;
	uint64_t before = *target;
	struct request request;

	prepare(&request, &sender, opcode, 1, 8, 8);
	request.wr.wr.atomic.compare_add = compare_or_add * each_byte;
	request.wr.wr.atomic.swap = swap * each_byte;
	post(&sender, &request);
	CHECK_EQ(expect_completion(&sender, 1, IBV_WC_SUCCESS).opcode,
		 opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? IBV_WC_COMP_SWAP : IBV_WC_FETCH_ADD);
	CHECK_EQ(((uint64_t *)sender.buffer)[1], before);
	CHECK_EQ(*target, result * each_byte);
}

static void atomics(void)
{
	link_open(&sender, &receiver, (struct link_options){});
	check_atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, 5, 0, 5);
	check_atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, 2, 0, 7);
	check_atomic(IBV_WR_ATOMIC_CMP_AND_SWP, 6, 9, 7);
	check_atomic(IBV_WR_ATOMIC_CMP_AND_SWP, 7, 9, 9);
}

static void inline_data(void)
{
	uint8_t unregistered[200];

	link_open(&sender, &receiver, (struct link_options){ .inline_bytes = 200 });
	for (size_t length = 1; length <= sizeof(unregistered); length += 199) {
		struct request request;

		fill(unregistered, length, length);
		post_receive(&receiver, 1, 0, length);
		prepare(&request, &sender, IBV_WR_SEND, 2, 0, length);
		request.sge = (struct ibv_sge){ (uintptr_t)unregistered, length, 0 };
		request.wr.send_flags |= IBV_SEND_INLINE;
		post(&sender, &request);
		explicit_bzero(unregistered, length);
		expect_completion(&sender, 2, IBV_WC_SUCCESS);
		CHECK_EQ(expect_completion(&receiver, 1, IBV_WC_SUCCESS).byte_len, length);
		CHECK(is_filled(receiver.buffer, length, length));
	}
}

static void fence(void)
{
	const size_t length = BUFFER_BYTES / 2;
	struct request read, echo;

	link_open(&sender, &receiver, (struct link_options){});
	fill(receiver.buffer, length, 1);
	post_receive(&receiver, 1, length, length);
	prepare(&read, &sender, IBV_WR_RDMA_READ, 2, 0, length);
	prepare(&echo, &sender, IBV_WR_SEND, 3, 0, length);
	echo.wr.send_flags |= IBV_SEND_FENCE;
	read.wr.next = &echo.wr;
	post(&sender, &read);
	expect_completion(&receiver, 1, IBV_WC_SUCCESS);
	CHECK(is_filled(receiver.buffer + length, length, 1));
}

static void unsignalled(void)
{
	link_open(&sender, &receiver, (struct link_options){ .depth = 8 });
	fill(sender.buffer, 40 * 16, 1);
	for (size_t i = 0; i < 40; i++) {
		struct request request;

		prepare(&request, &sender, IBV_WR_RDMA_WRITE, i, i * 16, 16);
		if (i % 8 != 7)
			request.wr.send_flags = 0;
		post(&sender, &request);
		if (i % 8 == 7)
			expect_completion(&sender, i, IBV_WC_SUCCESS);
	}
	expect_no_completion(&sender);
	CHECK(is_filled(receiver.buffer, 40 * 16, 1));
}

static void longest_scatter_lists(void)
{
	const size_t piece = 101, gap = 256;
	struct ibv_sge gather[64], scatter[64];
	struct ibv_recv_wr receive = { .sg_list = scatter };
	struct ibv_device_attr device;
	struct request request;
	int count;

	link_create(&sender, &receiver, (struct link_options){});
	CHECK_EQ(ibv_query_device(sender.context, &device), 0);
	count = device.max_sge;
	CHECK(count > 1 && count <= 64);
	link_open(&sender, &receiver, (struct link_options){ .sges = count });
	for (int i = 0; i < count; i++) {
		fill(sender.buffer + i * gap, piece, i);
		gather[i] = span(&sender, i * gap, piece);
		scatter[i] = span(&receiver, (count - i) * gap + 1, piece);
	}
	receive.num_sge = count;
	post_receive_list(&receiver, &receive);
	prepare(&request, &sender, IBV_WR_SEND, 1, 0, 0);
	request.wr.sg_list = gather;
	request.wr.num_sge = count;
	post(&sender, &request);
	CHECK_EQ(expect_completion(&receiver, 0, IBV_WC_SUCCESS).byte_len, count * piece);
	for (int i = 0; i < count; i++)
		CHECK(is_filled(receiver.buffer + (count - i) * gap + 1, piece, i));
}

static void check_long_chains(bool srq)
{
	static struct ibv_recv_wr receives[LONG_CHAIN];
	static struct ibv_sge places[LONG_CHAIN];
	static struct request sends[LONG_CHAIN];

	link_open(&sender, &receiver, (struct link_options){ .depth = LONG_CHAIN, .srq = srq });
	/* Exactly as many as a doorbell holds, one more, and across the end of the ring. */
	for (const size_t *count = (const size_t[]){ 255, 256, 257, LONG_CHAIN, 0 }; *count;
	     count++) {
		fill(sender.buffer, *count * 8, *count);
		for (size_t i = 0; i < *count; i++) {
			bool last = i + 1 == *count;

			places[i] = span(&receiver, i * 8, 8);
			receives[i] = (struct ibv_recv_wr){
				i, last ? NULL : &receives[i + 1], &places[i], 1
			};
			prepare(&sends[i], &sender, IBV_WR_SEND, i, i * 8, 8);
			sends[i].wr.next = last ? NULL : &sends[i + 1].wr;
		}
		post_receive_list(&receiver, receives);
		post(&sender, sends);
		for (size_t i = 0; i < *count; i++) {
			expect_completion(&sender, i, IBV_WC_SUCCESS);
			expect_completion(&receiver, i, IBV_WC_SUCCESS);
		}
		CHECK(is_filled(receiver.buffer, *count * 8, *count));
	}
}

static void long_chains(void)
{
	check_long_chains(false);
}

static void long_chains_on_srq(void)
{
	check_long_chains(true);
}

static void queues_of_one_entry(void)
{
	link_open(&sender, &receiver, (struct link_options){ .depth = 1, .cq_entries = 1 });
	for (size_t i = 0; i < 5; i++)
		exchange(&sender, i, 100);
}

static const struct test_case cases[] = {
	CASE(rc_send),
	CASE(uc_send),
	CASE(ud_send),
	CASE(loopback),
	CASE(smallest_and_largest_mtu),
	CASE(rc_with_grh),
	CASE(ud_with_grh),
	CASE(rc_write),
	CASE(uc_write),
	CASE(rdma_read),
	CASE(atomics),
	CASE(inline_data),
	CASE(fence),
	CASE(unsignalled),
	CASE(longest_scatter_lists),
	CASE(long_chains),
	CASE(long_chains_on_srq),
	CASE(queues_of_one_entry),
};

int main(int argc, char **argv)
{
	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
