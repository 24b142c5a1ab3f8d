// SPDX-License-Identifier: GPL-2.0-or-later
/* QP states and attributes: queries, draining, path migration and reuse. */

#include <errno.h>
#include <string.h>

#include "lib/link.h"

#define ALTERNATE_SL 3

static struct end sender, receiver;

static void query_returns_what_was_set(void)
{
	struct ibv_qp_attr attr;

	link_create(&sender, &receiver, (struct link_options){});
	CHECK_EQ(query(&sender).qp_state, IBV_QPS_RESET);
	link_open(&sender, &receiver, (struct link_options){ .grh = true });
	exchange(&sender, 1, 3000);
	attr = query(&sender);
	CHECK_EQ(attr.qp_state, IBV_QPS_RTS);
	CHECK_EQ(attr.path_mtu, IBV_MTU_1024);
	CHECK_EQ(attr.path_mig_state, IBV_MIG_MIGRATED);
	CHECK_EQ(attr.dest_qp_num, receiver.qp->qp_num);
	CHECK_EQ(attr.sq_psn, FIRST_PSN + 3);
	CHECK_EQ(attr.rq_psn, FIRST_PSN);
	CHECK_EQ(attr.qp_access_flags, REMOTE_ACCESS);
	CHECK_EQ(attr.max_rd_atomic, 4);
	CHECK_EQ(attr.max_dest_rd_atomic, 4);
	CHECK_EQ(attr.min_rnr_timer, 14);
	CHECK_EQ(attr.timeout, 14);
	CHECK_EQ(attr.retry_cnt, 7);
	CHECK_EQ(attr.rnr_retry, 7);
	CHECK_EQ(attr.port_num, 1);
	CHECK_EQ(attr.cap.max_send_wr, 16);
	CHECK_EQ(attr.cap.max_recv_wr, 16);
	CHECK_EQ(attr.ah_attr.dlid, receiver.lid);
	CHECK_EQ(attr.ah_attr.is_global, 1);
	CHECK_EQ(attr.ah_attr.grh.traffic_class, 0x5a);
	CHECK_EQ(attr.ah_attr.grh.flow_label, 0x12345);
	CHECK(!memcmp(&attr.ah_attr.grh.dgid, &receiver.gid, sizeof(receiver.gid)));

	link_open(&sender, &receiver, (struct link_options){ .type = IBV_QPT_UD });
	CHECK_EQ(query(&sender).qkey, QKEY);
}

static void static_rate(void)
{
	link_open(&sender, &receiver, (struct link_options){ .rate = IBV_RATE_2_5_GBPS });
	exchange(&sender, 1, 3000);
	CHECK_EQ(query(&sender).ah_attr.static_rate, IBV_RATE_2_5_GBPS);
}

static void bad_modifications_change_nothing(void)
{
	const int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS };

	link_create(&sender, &receiver, (struct link_options){});
	CHECK_EQ(ibv_modify_qp(sender.qp, &attr, IBV_QP_STATE), EINVAL);
	attr = (struct ibv_qp_attr){ .qp_state = IBV_QPS_INIT, .port_num = 3 };
	CHECK_EQ(ibv_modify_qp(sender.qp, &attr, mask), EINVAL);
	attr = (struct ibv_qp_attr){ .qp_state = IBV_QPS_INIT, .port_num = 1, .pkey_index = 1000 };
	CHECK_EQ(ibv_modify_qp(sender.qp, &attr, mask), EINVAL);
	attr.pkey_index = 0;
	CHECK_EQ(ibv_modify_qp(sender.qp, &attr, mask & ~IBV_QP_PORT), EINVAL);
	CHECK_EQ(query(&sender).qp_state, IBV_QPS_RESET);
	move_to(&sender, IBV_QPS_RESET);
}

static void first_packet_establishes_communication(void)
{
	link_create(&sender, &receiver, (struct link_options){});
	move_to_rtr(&receiver);
	move_to_rtr(&sender);
	move_to_rts(&sender);
	exchange(&sender, 1, 10);
	CHECK(expect_event(&receiver, IBV_EVENT_COMM_EST).element.qp == receiver.qp);
}

static void send_queue_drain(void)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };

	link_open(&sender, &receiver, (struct link_options){});
	exchange(&sender, 1, 10);
	CHECK_EQ(ibv_modify_qp(sender.qp, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
	CHECK(expect_event(&sender, IBV_EVENT_SQ_DRAINED).element.qp == sender.qp);
	attr = query(&sender);
	CHECK_EQ(attr.qp_state, IBV_QPS_SQD);
	CHECK_EQ(attr.sq_draining, 0);

	attr.timeout = 16;
	CHECK_EQ(ibv_modify_qp(sender.qp, &attr, IBV_QP_STATE | IBV_QP_TIMEOUT), 0);
	exchange(&receiver, 2, 10);
	post_send(&sender, IBV_WR_RDMA_WRITE, 3, 0, 10);
	expect_no_completion(&sender);
	move_to(&sender, IBV_QPS_RTS);
	expect_completion(&sender, 3, IBV_WC_SUCCESS);
	CHECK_EQ(query(&sender).timeout, 16);
}

static void load_alternate_path(struct end *end)
{
	struct ibv_qp_attr attr = {
		.alt_ah_attr = path_to_peer(end),
		.alt_port_num = 1,
		.alt_timeout = 15,
		.path_mig_state = IBV_MIG_REARM,
	};

	attr.alt_ah_attr.sl = ALTERNATE_SL;
	CHECK_EQ(ibv_modify_qp(end->qp, &attr, IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE), 0);
}

static void path_migration(void)
{
	struct ibv_qp_attr attr = { .path_mig_state = IBV_MIG_MIGRATED };

	link_open(&sender, &receiver, (struct link_options){});
	load_alternate_path(&sender);
	load_alternate_path(&receiver);
	/* Each end is armed by a packet which shows that the other is ready. */
	exchange(&sender, 1, 10);
	exchange(&receiver, 2, 10);
	CHECK_EQ(query(&sender).path_mig_state, IBV_MIG_ARMED);
	CHECK_EQ(query(&receiver).path_mig_state, IBV_MIG_ARMED);
	CHECK_EQ(query(&sender).alt_ah_attr.sl, ALTERNATE_SL);

	CHECK_EQ(ibv_modify_qp(sender.qp, &attr, IBV_QP_PATH_MIG_STATE), 0);
	exchange(&sender, 3, 3000);
	CHECK(expect_event(&receiver, IBV_EVENT_PATH_MIG).element.qp == receiver.qp);
	attr = query(&receiver);
	CHECK_EQ(attr.path_mig_state, IBV_MIG_MIGRATED);
	CHECK_EQ(attr.ah_attr.sl, ALTERNATE_SL);
	CHECK_EQ(attr.timeout, 15);
}

static void reset_and_reuse(void)
{
	link_open(&sender, &receiver, (struct link_options){});
	for (size_t round = 0; round < 3; round++) {
		exchange(&sender, round, 3000);
		post_receive(&receiver, 100, 0, 10);
		move_to(&sender, IBV_QPS_RESET);
		move_to(&receiver, IBV_QPS_RESET);
		move_to_rtr(&sender);
		move_to_rtr(&receiver);
		move_to_rts(&sender);
		move_to_rts(&receiver);
	}
	exchange(&sender, 9, 3000);
}

static const struct test_case cases[] = {
	CASE(query_returns_what_was_set),
	CASE(static_rate),
	CASE(bad_modifications_change_nothing),
	CASE(first_packet_establishes_communication),
	CASE(send_queue_drain),
	CASE(path_migration),
	CASE(reset_and_reuse),
};

int main(int argc, char **argv)
{
	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
