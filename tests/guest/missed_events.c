// SPDX-License-Identifier: GPL-2.0-or-later
/* Causes each kind of asynchronous event while mthca0's EQ has overflowed, and expects it once. */

#include "lib/link.h"
#include "lib/model.h"

#define ASYNC_VECTOR 1
#define ASYNC_EQ_SIZE 16384
/* No QP has this number. */
#define NOBODY 0xabcdef

static struct end sender, receiver;

static void open_link(bool srq)
{
	link_open(&sender, &receiver, (struct link_options){ .loopback = true, .srq = srq });
}

/* The lost interrupt stands for a CPU that is too busy to keep up. */
static void overflow(void)
{
	model_tell(0, "fault drop-msix vector=%d", ASYNC_VECTOR);
	model_tell(0, "fault event type=2 data0=%d count=%d", NOBODY, ASYNC_EQ_SIZE);
}

/* Destroying an SRQ makes the driver look at the EQ. */
static void catch_up(void)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 1, .max_sge = 1 } };

	model_tell(0, "clear");
	CHECK_EQ(ibv_destroy_srq(ibv_create_srq(sender.pd, &init)), 0);
}

static void expect_no_more_events(void)
{
	CHECK(!becomes_readable(sender.context->async_fd, false));
	CHECK(!becomes_readable(receiver.context->async_fd, false));
}

static void queue_events(void)
{
	struct ibv_qp_attr drain = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };
	struct ibv_srq_attr limit = { .srq_limit = 2 };

	open_link(true);
	post_receive(&receiver, 1, 0, 8);
	post_receive(&receiver, 2, 0, 8);
	CHECK_EQ(ibv_modify_srq(receiver.srq, &limit, IBV_SRQ_LIMIT), 0);

	overflow();
	post_send(&sender, IBV_WR_SEND, 1, 0, 8);
	expect_completion(&sender, 1, IBV_WC_SUCCESS);
	CHECK_EQ(ibv_modify_qp(sender.qp, &drain, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
	move_to(&receiver, IBV_QPS_ERR);
	catch_up();

	expect_event(&sender, IBV_EVENT_SQ_DRAINED);
	expect_event(&receiver, IBV_EVENT_SRQ_LIMIT_REACHED);
	expect_event(&receiver, IBV_EVENT_QP_LAST_WQE_REACHED);
	expect_no_more_events();
}

static void cq_overrun(void)
{
	link_open(&sender, &receiver, (struct link_options){ .loopback = true, .cq_entries = 3 });
	overflow();
	for (int id = 0; id < 8; id++)
		post_send(&sender, IBV_WR_RDMA_WRITE, id, 0, 8);
	expect_no_more_events();
	catch_up();

	expect_event(&sender, IBV_EVENT_CQ_ERR);
	expect_event(&sender, IBV_EVENT_QP_FATAL);
	expect_no_more_events();
}

/* After a repair, a Tavor's CQ error is found only because the QP has failed. */
static void later_cq_overrun(void)
{
	unsigned int seen = 0;

	link_open(&sender, &receiver, (struct link_options){ .loopback = true, .cq_entries = 3 });
	for (int id = 0; id < 8; id++)
		post_send(&sender, IBV_WR_RDMA_WRITE, id, 0, 8);

	for (int i = 0; i < 2; i++) {
		struct ibv_async_event event;

		CHECK(becomes_readable(sender.context->async_fd, true));
		CHECK_EQ(ibv_get_async_event(sender.context, &event), 0);
		ibv_ack_async_event(&event);
		seen |= 1 << event.event_type;
	}
	CHECK_EQ(seen, 1 << IBV_EVENT_CQ_ERR | 1 << IBV_EVENT_QP_FATAL);
}

static void first_packet(void)
{
	link_create(&sender, &receiver, (struct link_options){ .loopback = true });
	move_to_rtr(&receiver);
	move_to_rtr(&sender);
	move_to_rts(&sender);

	/* Not before it has come. */
	overflow();
	catch_up();
	expect_no_more_events();

	overflow();
	exchange(&sender, 1, 10);
	catch_up();
	expect_event(&receiver, IBV_EVENT_COMM_EST);
	expect_no_more_events();
}

static void load_alternate_path(struct end *end)
{
	struct ibv_qp_attr attr = {
		.alt_ah_attr = path_to_peer(end),
		.alt_port_num = 1,
		.alt_timeout = 15,
		.path_mig_state = IBV_MIG_REARM,
	};

	CHECK_EQ(ibv_modify_qp(end->qp, &attr, IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE), 0);
}

static void path_migration(void)
{
	struct ibv_qp_attr attr = { .path_mig_state = IBV_MIG_MIGRATED };

	open_link(false);
	load_alternate_path(&sender);
	load_alternate_path(&receiver);
	exchange(&sender, 1, 10);
	exchange(&receiver, 2, 10);

	overflow();
	CHECK_EQ(ibv_modify_qp(sender.qp, &attr, IBV_QP_PATH_MIG_STATE), 0);
	exchange(&sender, 3, 10);
	catch_up();
	expect_event(&receiver, IBV_EVENT_PATH_MIG);
}

/* The last, since it leaves the cable out. */
static void pulled_cable(void)
{
	open_link(false);
	overflow();
	model_tell(0, "link 1 down");
	catch_up();
	expect_event(&sender, IBV_EVENT_PORT_ERR);
}

static const struct test_case cases[] = {
	CASE(queue_events),
	CASE(cq_overrun),
	CASE(later_cq_overrun),
	CASE(first_packet),
	CASE(path_migration),
	CASE(pulled_cable),
};

int main(int argc, char **argv)
{
	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
