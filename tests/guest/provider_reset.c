// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What our provider keeps for a process when mthca0 is reset in place. Needs a subnet manager,
 * and --icount, under which a case's own steps take no time beside the second of a reset.
 */

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/device.h"
#include "lib/ledger.h"
#include "lib/model.h"

#define GROUP_LID 0xc001
#define ALL_QPS 0xffffff
#define SETTLE_US 20000
#define QUIET_US 700000
#define LONG_LIST 600

static struct ledger ledger;

/* Leaves each ring in mid-lap, with two completions unpolled and three receives posted. */
static void open_and_use(bool one_thread)
{
	ledger_open(&ledger, one_thread);
	for (int pair = 0; pair < PAIRS; pair++) {
		ledger_receive(&ledger, pair, 5);
		ledger_send(&ledger, pair, 5);
		ledger_await(&ledger, pair, SENDS);
		ledger_await(&ledger, pair, RECEIVES);
	}
	for (int pair = 0; pair < PAIRS; pair++) {
		ledger_receive(&ledger, pair, 5);
		ledger_send_ex(&ledger, pair, 2);
	}
	usleep(SETTLE_US);
}

/* The driver makes a CQ and a QP of its own when a port becomes active. */
static void reset_and_await_quiet(void)
{
	start_reset();
	await_reset_end();
	usleep(QUIET_US);
}

static void poll_all(void)
{
	while (ledger_poll(&ledger, SENDS, 3) + ledger_poll_ex(&ledger, RECEIVES, 3))
		;
}

static void check_what_was_kept(void)
{
	poll_all();
	CHECK_EQ(ledger.account[PAIR_RC][SENDS].flushed, 0);
	CHECK_EQ(ledger.account[PAIR_RC][RECEIVES].flushed, 3);
	CHECK_EQ(ledger_outstanding(&ledger, PAIR_UD, RECEIVES), 3);
	CHECK_EQ(ledger_outstanding(&ledger, PAIR_UD_SRQ, RECEIVES), 3);
}

static struct ibv_async_event await_event(const struct end *end, enum ibv_event_type type)
{
	struct ibv_async_event event;

	do {
		CHECK(becomes_readable(end->context->async_fd, true));
		CHECK_EQ(ibv_get_async_event(end->context, &event), 0);
		ibv_ack_async_event(&event);
	} while (event.event_type != type);
	return event;
}

static void sleep_on_channel(const struct end *end)
{
	struct ibv_cq *cq;
	void *unused;

	CHECK(becomes_readable(end->channel->fd, true));
	CHECK_EQ(ibv_get_cq_event(end->channel, &cq, &unused), 0);
	ibv_ack_cq_events(cq, 1);
	CHECK_EQ(ibv_req_notify_cq(cq, 0), 0);
}

static void requests_complete_while_the_card_is_down(void)
{
	uint64_t misuses = model_counter(0, "misuses"), incarnation = device_incarnation(0);

	open_and_use(false);
	start_reset();
	check_what_was_kept();
	CHECK(await_event(ledger.end, IBV_EVENT_QP_FATAL).element.qp == ledger.end[PAIR_RC].qp);
	CHECK_EQ(query(&ledger.end[PAIR_RC]).qp_state, IBV_QPS_ERR);
	CHECK_EQ(query(&ledger.end[PAIR_UD]).qp_state, IBV_QPS_RTS);

	for (int lap = 0; lap < 3; lap++) {
		for (int pair = 0; pair < PAIRS; pair++) {
			ledger_receive(&ledger, pair, 2);
			ledger_send(&ledger, pair, 2);
			ledger_send_ex(&ledger, pair, 3);
		}
		poll_all();
	}
	CHECK_EQ(ledger.account[PAIR_RC][SENDS].flushed, 15);
	CHECK_EQ(ledger_outstanding(&ledger, PAIR_UD, SENDS), 0);
	CHECK_EQ(device_incarnation(0), incarnation);

	/* These are still in their queue when it is rewound. */
	ledger_send(&ledger, PAIR_UD, 4);
	await_reset_end();
	ledger_settle(&ledger);

	ledger_reconnect(&ledger, PAIR_RC);
	ledger_receive(&ledger, PAIR_RC, 3);
	ledger_send(&ledger, PAIR_RC, 3);
	ledger_await(&ledger, PAIR_RC, RECEIVES);
	CHECK_EQ(ledger.account[PAIR_RC][RECEIVES].flushed, 0);
	ledger_close(&ledger);
	CHECK_EQ(model_counter(0, "misuses"), misuses);
}

/* A stopped process delays nobody, and sleeps through two resets. */
static void stopped_process_catches_up(void)
{
	pid_t child = fork();
	int status;

	if (!child) {
		open_and_use(true);
		raise(SIGSTOP);
		check_what_was_kept();
		ledger_settle(&ledger);
		exit(0);
	}
	CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
	for (int i = 0; i < 2; i++) {
		start_reset();
		await_reset_end();
	}
	kill(child, SIGCONT);
	CHECK(waitpid(child, &status, 0) == child && !status);
}

/* The child's copy of the library must not tell the kernel that the parent's rings are rewound. */
static void child_leaves_its_parents_queues_alone(void)
{
	uint64_t installs;
	int status;

	open_and_use(false);
	reset_and_await_quiet();
	installs = model_counter(0, "command_SW2HW_CQ");
	if (!fork()) {
		await_event(ledger.end, IBV_EVENT_DEVICE_FATAL);
		exit(ibv_close_device(ledger.end->context));
	}
	CHECK(wait(&status) > 0 && !status);
	CHECK_EQ(model_counter(0, "command_SW2HW_CQ"), installs);
	check_what_was_kept();
	ledger_settle(&ledger);
}

/* It makes only the calls of an event loop, and its sequence numbers go round several times. */
static void sleeper_goes_on_receiving(void)
{
	enum { ROUNDS = 2, MESSAGES = 6 };
	struct end sleeper, sender;
	int status;

	link_open(&sleeper, &sender, (struct link_options){ .type = IBV_QPT_UD });
	for (int i = 0; i < ROUNDS * MESSAGES; i++)
		post_receive(&sleeper, i, 0, 128);
	CHECK_EQ(ibv_req_notify_cq(sleeper.cq, 0), 0);

	if (!fork()) {
		struct end other, unused;

		link_create(&unused, &other, sender.options);
		other.peer = &sleeper;
		move_to_rtr(&other);
		move_to_rts(&other);
		for (int i = 0; i < ROUNDS * MESSAGES; i++) {
			if (i % MESSAGES == 0) {
				start_reset();
				await_reset_end();
			}
			post_send(&other, IBV_WR_SEND, i, 0, 8);
			expect_completion(&other, i, IBV_WC_SUCCESS);
			usleep(SETTLE_US);
		}
		exit(0);
	}

	for (uint64_t next = 0; next < ROUNDS * MESSAGES;) {
		struct ibv_wc wc;

		sleep_on_channel(&sleeper);
		while (ibv_poll_cq(sleeper.cq, 1, &wc))
			CHECK(wc.status == IBV_WC_SUCCESS && wc.wr_id == next++);
	}
	CHECK(wait(&status) > 0 && !status);
}

static void flush_wakes_a_sleeper(void)
{
	struct end sender, receiver;

	link_open(&sender, &receiver, (struct link_options){ .srq = true });
	start_reset();
	CHECK(await_event(&sender, IBV_EVENT_QP_LAST_WQE_REACHED).element.qp == sender.qp);
	await_reset_end();
	while (becomes_readable(sender.channel->fd, false))
		sleep_on_channel(&sender);

	post_send(&sender, IBV_WR_SEND, 1, 0, 8);
	sleep_on_channel(&sender);
	expect_completion(&sender, 1, IBV_WC_WR_FLUSH_ERR);
	while (becomes_readable(sender.channel->fd, false))
		sleep_on_channel(&sender);

	/* The card's own events still come, on the same CQ. */
	link_clone(&sender, &receiver, &sender);
	for (int id = 2; id < 8; id++) {
		exchange(&sender, id, 8);
		sleep_on_channel(&sender);
	}
}

static void unread_events_do_not_pile_up(void)
{
	struct end end, peer;

	link_open(&end, &peer, (struct link_options){});
	start_reset();
	await_reset_end();
	while (becomes_readable(end.channel->fd, false))
		sleep_on_channel(&end);

	for (int lap = 0; lap < 2; lap++) {
		for (int id = 0; id < 100; id++) {
			CHECK_EQ(ibv_req_notify_cq(end.cq, 0), 0);
			post_send(&end, IBV_WR_SEND, id, 0, 8);
			expect_completion(&end, id, IBV_WC_WR_FLUSH_ERR);
		}
		sleep_on_channel(&end);
		CHECK(!becomes_readable(end.channel->fd, false));
	}
}

static void groups_limits_and_early_states_stay(void)
{
	struct ibv_ah_attr path = { .dlid = GROUP_LID, .port_num = 1, .is_global = 1,
				    .grh.dgid.raw = { 0xff, 0x12, [15] = 1 } };
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	struct ibv_srq_attr limit = { .srq_limit = 2 };
	struct end member, sender, early, peer;
	struct request request;

	link_create(&early, &peer, (struct link_options){});
	CHECK_EQ(ibv_modify_qp(early.qp, &init, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			       IBV_QP_ACCESS_FLAGS), 0);
	post_receive(&early, 1, 0, 64);
	link_open(&member, &sender, (struct link_options){ .type = IBV_QPT_UD, .srq = true });
	CHECK_EQ(ibv_attach_mcast(member.qp, &path.grh.dgid, GROUP_LID), 0);
	post_receive(&member, 1, 0, 128);
	post_receive(&member, 2, 0, 128);
	CHECK_EQ(ibv_modify_srq(member.srq, &limit, IBV_SRQ_LIMIT), 0);
	start_reset();
	await_reset_end();

	CHECK_EQ(query(&member).qkey, QKEY);
	prepare(&request, &sender, IBV_WR_SEND, 1, 0, 8);
	request.wr.wr.ud.ah = ibv_create_ah(sender.pd, &path);
	request.wr.wr.ud.remote_qpn = ALL_QPS;
	post(&sender, &request);
	expect_completion(&member, 1, IBV_WC_SUCCESS);
	CHECK(await_event(&member, IBV_EVENT_SRQ_LIMIT_REACHED).element.srq == member.srq);

	move_to_rtr(&early);
	move_to_rtr(&peer);
	move_to_rts(&peer);
	post_send(&peer, IBV_WR_SEND, 1, 0, 64);
	expect_completion(&early, 1, IBV_WC_SUCCESS);
}

/* They are more than one doorbell of a Tavor can announce, when posted and when restored. */
static void long_lists_of_receives_stay(void)
{
	static struct ibv_recv_wr list[LONG_LIST];
	struct end ends[2], peers[2];

	for (int srq = 0; srq < 2; srq++) {
		struct link_options options = { .type = IBV_QPT_UD, .depth = LONG_LIST };
		struct ibv_sge sge;

		options.srq = srq;
		link_open(&ends[srq], &peers[srq], options);
		sge = span(&ends[srq], 0, GRH_BYTES + 8);
		for (int i = 0; i < LONG_LIST; i++)
			list[i] = (struct ibv_recv_wr){
				.wr_id = i,
				.next = i + 1 < LONG_LIST ? &list[i + 1] : NULL,
				.sg_list = &sge,
				.num_sge = 1,
			};
		post_receive_list(&ends[srq], list);
	}

	for (int id = 0; id < LONG_LIST; id++) {
		if (id == LONG_LIST / 2) {
			start_reset();
			await_reset_end();
			expect_no_completion(&ends[0]);
			expect_no_completion(&ends[1]);
		}
		for (int srq = 0; srq < 2; srq++) {
			post_send(&peers[srq], IBV_WR_SEND, id, 0, 8);
			expect_completion(&peers[srq], id, IBV_WC_SUCCESS);
			expect_completion(&ends[srq], id, IBV_WC_SUCCESS);
		}
	}
}

/* A Tavor has one CQE for the whole run, which the library may have begun to take apart. */
static void failed_datagrams_stay_failed(void)
{
	struct request list[4];
	struct end ends[2], peer;

	for (int polled = 0; polled < 2; polled++) {
		struct end *end = &ends[polled];

		link_open(end, &peer, (struct link_options){ .type = IBV_QPT_UD });
		for (size_t i = 0; i < ARRAY_SIZE(list); i++) {
			prepare(&list[i], end, IBV_WR_SEND, i, 0, 8);
			list[i].wr.next = i + 1 < ARRAY_SIZE(list) ? &list[i + 1].wr : NULL;
		}
		list[0].sge.addr += BUFFER_BYTES;
		post(end, list);
		if (polled)
			expect_completion(end, 0, IBV_WC_LOC_PROT_ERR);
	}
	usleep(SETTLE_US);
	start_reset();

	expect_completion(&ends[0], 0, IBV_WC_LOC_PROT_ERR);
	for (int polled = 0; polled < 2; polled++) {
		for (size_t i = 1; i < ARRAY_SIZE(list); i++)
			expect_completion(&ends[polled], i, IBV_WC_WR_FLUSH_ERR);
		expect_no_completion(&ends[polled]);
	}
	await_reset_end();
}

static void datagram_qp_that_was_seen_in_err_is_flushed(void)
{
	struct ibv_recv_wr receive = { .wr_id = 1, .num_sge = 1 };
	struct end end, peer;
	struct ibv_sge outside;

	link_open(&end, &peer, (struct link_options){ .type = IBV_QPT_UD });
	outside = span(&end, BUFFER_BYTES, 64);
	receive.sg_list = &outside;
	post_receive_list(&end, &receive);
	post_send(&peer, IBV_WR_SEND, 1, 0, 8);
	expect_completion(&end, 1, IBV_WC_LOC_PROT_ERR);
	CHECK_EQ(query(&end).qp_state, IBV_QPS_ERR);

	start_reset();
	post_send(&end, IBV_WR_SEND, 2, 0, 8);
	expect_completion(&end, 2, IBV_WC_WR_FLUSH_ERR);
	await_reset_end();
}

static void await_second_reset(uint64_t incarnation)
{
	device_await_return(0, incarnation);
	device_await_subnet();
	sleep(FORGIVING_SECONDS);
}

static void card_dies_during_the_restore(void)
{
	static const char *const commands[] = {
		"SW2HW_CQ", "SW2HW_SRQ", "RST2INIT_QP", "RTR2RTS_QP after=2",
	};

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		uint64_t incarnation;

		open_and_use(false);
		reset_and_await_quiet();
		incarnation = device_incarnation(0);
		model_tell(0, "fault catas signal=1 at=%s", commands[i]);
		check_what_was_kept();
		await_second_reset(incarnation);
		ledger_settle(&ledger);
		ledger_close(&ledger);
	}
}

static void card_dies_during_a_resize(void)
{
	uint64_t incarnation = device_incarnation(0);

	open_and_use(false);
	model_tell(0, "fault catas signal=1 at=RESIZE_CQ");
	CHECK_EQ(ibv_resize_cq(ledger_cq(&ledger, RECEIVES), 200), EIO);
	check_what_was_kept();
	await_second_reset(incarnation);
	CHECK_EQ(ibv_resize_cq(ledger_cq(&ledger, RECEIVES), 200), 0);
	ledger_settle(&ledger);
}

static void refused_queue_is_flushed(void)
{
	static const char *const commands[] = { "SW2HW_CQ", "RTR2RTS_QP" };

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		struct end end, peer;
		struct ibv_wc wc;

		link_open(&end, &peer, (struct link_options){ .type = IBV_QPT_UD });
		post_receive(&end, 1, 0, 64);
		reset_and_await_quiet();
		model_tell(0, "fault status at=%s", commands[i]);
		expect_completion(&end, 1, IBV_WC_WR_FLUSH_ERR);
		CHECK_EQ(ibv_poll_cq(end.cq, 1, &wc), strcmp(commands[i], "SW2HW_CQ") ? 0 : -EIO);
		CHECK(await_event(&end, IBV_EVENT_QP_FATAL).element.qp == end.qp);
		CHECK_EQ(query(&end).qp_state, IBV_QPS_ERR);
		CHECK_EQ(ibv_destroy_qp(end.qp), 0);
		CHECK_EQ(ibv_destroy_cq(end.cq), 0);
	}
}

static void new_device_flushes_everything(void)
{
	uint64_t incarnation = device_incarnation(0);
	struct end end, peer;
	struct ibv_wc wc;
	char reload[64];

	link_open(&end, &peer, (struct link_options){ .type = IBV_QPT_UD });
	post_receive(&end, 1, 0, 64);
	snprintf(reload, sizeof(reload), "devlink dev reload pci/%s", device_pci_address(0));
	CHECK_EQ(system(reload), 0);
	expect_completion(&end, 1, IBV_WC_WR_FLUSH_ERR);
	post_send(&end, IBV_WR_SEND, 2, 0, 8);
	expect_completion(&end, 2, IBV_WC_WR_FLUSH_ERR);
	CHECK(ibv_poll_cq(end.cq, 1, &wc) < 0 && errno == EIO);
	CHECK(!ibv_create_cq(end.context, 1, NULL, NULL, 0) && errno == EIO);
	device_await_return(0, incarnation);
	CHECK_EQ(system("lab-sm start"), 0);
}

static void epoch_page_is_read_only(void)
{
	struct ibv_context *context = ibv_open_device(device_find(0));
	long size = sysconf(_SC_PAGESIZE);
	uint32_t *page;

	CHECK(mmap(NULL, size, PROT_WRITE, MAP_SHARED, context->cmd_fd, size) == MAP_FAILED);
	CHECK(mmap(NULL, 2 * size, PROT_READ, MAP_SHARED, context->cmd_fd, size) == MAP_FAILED);
	page = mmap(NULL, size, PROT_READ, MAP_SHARED, context->cmd_fd, size);
	CHECK(page != MAP_FAILED && *page & 1);
	CHECK(mprotect(page, size, PROT_WRITE) && errno == EACCES);
}

static const struct test_case cases[] = {
	CASE(requests_complete_while_the_card_is_down),
	CASE(stopped_process_catches_up),
	CASE(child_leaves_its_parents_queues_alone),
	CASE(sleeper_goes_on_receiving),
	CASE(flush_wakes_a_sleeper),
	CASE(unread_events_do_not_pile_up),
	CASE(groups_limits_and_early_states_stay),
	CASE(long_lists_of_receives_stay),
	CASE(failed_datagrams_stay_failed),
	CASE(datagram_qp_that_was_seen_in_err_is_flushed),
	CASE(card_dies_during_the_restore),
	CASE(card_dies_during_a_resize),
	CASE(refused_queue_is_flushed),
	CASE(epoch_page_is_read_only),
	CASE(new_device_flushes_everything),
};

int main(int argc, char **argv)
{
	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
