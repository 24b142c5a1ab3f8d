// SPDX-License-Identifier: GPL-2.0-or-later
/* Error completions, the events that go with them, and flushing. */

#include <string.h>

#include "lib/link.h"

static struct end sender, receiver;
static struct request request;

static void open_and_prepare(enum ibv_wr_opcode opcode, size_t length)
{
	link_open(&sender, &receiver, (struct link_options){ .impatient = true });
	fill(sender.buffer, length, 1);
	prepare(&request, &sender, opcode, 1, 0, length);
}

/* The request must fail so, and take the QP and the next request with it. */
static void expect_failure(enum ibv_wc_status status)
{
	post(&sender, &request);
	post_send(&sender, IBV_WR_RDMA_WRITE, 2, 0, 8);
	expect_completion(&sender, 1, status);
	expect_completion(&sender, 2, IBV_WC_WR_FLUSH_ERR);
	CHECK_EQ(query(&sender).qp_state, IBV_QPS_ERR);
}

static void expect_access_error(enum ibv_event_type event)
{
	static const uint8_t untouched[BUFFER_BYTES];

	expect_failure(event == IBV_EVENT_QP_ACCESS_ERR ? IBV_WC_REM_ACCESS_ERR :
							  IBV_WC_REM_INV_REQ_ERR);
	CHECK(expect_event(&receiver, event).element.qp == receiver.qp);
	CHECK(!memcmp(receiver.buffer, untouched, BUFFER_BYTES));
}

static void wrong_local_key(void)
{
	open_and_prepare(IBV_WR_RDMA_WRITE, 100);
	request.sge.lkey ^= 0x80000080;
	expect_failure(IBV_WC_LOC_PROT_ERR);
}

static void local_key_of_another_pd(void)
{
	struct ibv_mr *foreign;

	open_and_prepare(IBV_WR_RDMA_WRITE, 100);
	foreign = ibv_reg_mr(ibv_alloc_pd(sender.context), sender.buffer, 100, 0);
	CHECK(foreign);
	request.sge.lkey = foreign->lkey;
	expect_failure(IBV_WC_LOC_PROT_ERR);
}

static void deregistered_remote_key(void)
{
	struct ibv_mr *gone;

	open_and_prepare(IBV_WR_RDMA_WRITE, 100);
	gone = ibv_reg_mr(receiver.pd, receiver.buffer, 100,
			  IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS);
	CHECK(gone);
	request.wr.wr.rdma.rkey = gone->rkey;
	CHECK_EQ(ibv_dereg_mr(gone), 0);
	expect_access_error(IBV_EVENT_QP_ACCESS_ERR);
}

/* The region allows all but what the request needs. */
static void expect_right_withheld(enum ibv_wr_opcode opcode, int right)
{
	struct ibv_mr *region;

	open_and_prepare(opcode, 8);
	region = ibv_reg_mr(receiver.pd, receiver.buffer, 8,
			    IBV_ACCESS_LOCAL_WRITE | (REMOTE_ACCESS & ~right));
	CHECK(region);
	if (right == IBV_ACCESS_REMOTE_ATOMIC)
		request.wr.wr.atomic.rkey = region->rkey;
	else
		request.wr.wr.rdma.rkey = region->rkey;
	expect_access_error(IBV_EVENT_QP_ACCESS_ERR);
}

static void region_without_remote_write(void)
{
	expect_right_withheld(IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE);
}

static void region_without_remote_read(void)
{
	expect_right_withheld(IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ);
}

static void region_without_atomics(void)
{
	expect_right_withheld(IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_ACCESS_REMOTE_ATOMIC);
}

static void one_byte_beyond_the_region(void)
{
	open_and_prepare(IBV_WR_RDMA_READ, 100);
	request.wr.wr.rdma.remote_addr += BUFFER_BYTES - 99;
	expect_access_error(IBV_EVENT_QP_ACCESS_ERR);
}

static void misaligned_atomic(void)
{
	open_and_prepare(IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
	request.wr.wr.atomic.remote_addr += 4;
	request.wr.wr.atomic.compare_add = 1;
	expect_access_error(IBV_EVENT_QP_REQ_ERR);
}

static void message_too_long_for_the_receive(void)
{
	open_and_prepare(IBV_WR_SEND, 101);
	post_receive(&receiver, 3, 0, 100);
	expect_failure(IBV_WC_REM_INV_REQ_ERR);
	expect_completion(&receiver, 3, IBV_WC_LOC_LEN_ERR);
	CHECK_EQ(receiver.buffer[100], 0);
}

static void receive_outside_its_region(void)
{
	open_and_prepare(IBV_WR_SEND, 100);
	post_receive(&receiver, 3, BUFFER_BYTES, 100);
	expect_failure(IBV_WC_REM_OP_ERR);
	expect_completion(&receiver, 3, IBV_WC_LOC_PROT_ERR);
}

static void receiver_never_ready(void)
{
	open_and_prepare(IBV_WR_SEND, 100);
	expect_failure(IBV_WC_RNR_RETRY_EXC_ERR);
}

static void receiver_ready_late(void)
{
	link_open(&sender, &receiver, (struct link_options){});
	fill(sender.buffer, 3000, 1);
	post_send(&sender, IBV_WR_SEND, 1, 0, 3000);
	expect_no_completion(&sender);
	post_receive(&receiver, 2, 0, 3000);
	expect_completion(&sender, 1, IBV_WC_SUCCESS);
	expect_completion(&receiver, 2, IBV_WC_SUCCESS);
	CHECK(is_filled(receiver.buffer, 3000, 1));
}

static void peer_gone(void)
{
	open_and_prepare(IBV_WR_SEND, 100);
	move_to(&receiver, IBV_QPS_RESET);
	expect_failure(IBV_WC_RETRY_EXC_ERR);
}

/* A Tavor reports all of these in one entry, with a count of doorbells. */
static void flush_of_several_doorbells(void)
{
	static const size_t chains[] = { 3, 2, 1, 4 };
	struct request chain[4];
	size_t posted = 0;

	link_open(&sender, &receiver, (struct link_options){});
	for (size_t i = 0; i < ARRAY_SIZE(chains); i++) {
		for (size_t j = 0; j < chains[i]; j++) {
			prepare(&chain[j], &sender, IBV_WR_SEND, posted++, 0, 8);
			chain[j].wr.send_flags = 0;
			chain[j].wr.next = j + 1 < chains[i] ? &chain[j + 1].wr : NULL;
		}
		post(&sender, chain);
	}
	move_to(&sender, IBV_QPS_ERR);
	for (size_t id = 0; id < posted; id++)
		expect_completion(&sender, id, IBV_WC_WR_FLUSH_ERR);
	expect_no_completion(&sender);
}

static void flush_of_a_full_receive_queue(void)
{
	link_open(&sender, &receiver, (struct link_options){});
	exchange(&sender, 0, 8);
	for (size_t id = 0; id < 16; id++)
		post_receive(&receiver, id, 0, 8);
	move_to(&receiver, IBV_QPS_ERR);
	for (size_t id = 0; id < 16; id++)
		expect_completion(&receiver, id, IBV_WC_WR_FLUSH_ERR);
	expect_no_completion(&receiver);
}

static void datagram_qp_recovers_from_a_send_error(void)
{
	link_open(&sender, &receiver, (struct link_options){ .type = IBV_QPT_UD });
	post_send(&sender, IBV_WR_SEND, 1, BUFFER_BYTES, 8);
	expect_completion(&sender, 1, IBV_WC_LOC_PROT_ERR);
	CHECK_EQ(query(&sender).qp_state, IBV_QPS_SQE);
	exchange(&receiver, 2, 8);
	move_to(&sender, IBV_QPS_RTS);
	exchange(&sender, 3, 8);
}

static void wrong_qkey_is_dropped(void)
{
	link_open(&sender, &receiver, (struct link_options){ .type = IBV_QPT_UD });
	post_receive(&receiver, 1, 0, 100);
	prepare(&request, &sender, IBV_WR_SEND, 2, 0, 8);
	request.wr.wr.ud.remote_qkey++;
	post(&sender, &request);
	post_send(&sender, IBV_WR_SEND, 3, 0, 9);
	CHECK_EQ(expect_completion(&receiver, 1, IBV_WC_SUCCESS).byte_len, GRH_BYTES + 9);
}

static const struct test_case cases[] = {
	CASE(wrong_local_key),
	CASE(local_key_of_another_pd),
	CASE(deregistered_remote_key),
	CASE(region_without_remote_write),
	CASE(region_without_remote_read),
	CASE(region_without_atomics),
	CASE(one_byte_beyond_the_region),
	CASE(misaligned_atomic),
	CASE(message_too_long_for_the_receive),
	CASE(receive_outside_its_region),
	CASE(receiver_never_ready),
	CASE(receiver_ready_late),
	CASE(peer_gone),
	CASE(flush_of_several_doorbells),
	CASE(flush_of_a_full_receive_queue),
	CASE(datagram_qp_recovers_from_a_send_error),
	CASE(wrong_qkey_is_dropped),
};

int main(int argc, char **argv)
{
	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
