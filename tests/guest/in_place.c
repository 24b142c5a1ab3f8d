// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What a process on rdma-core's provider goes through when mthca0 is reset in place.
 * Needs a subnet manager, and --icount, under which a case's own steps take no time beside the
 * second of a reset.
 */

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/device.h"
#include "lib/link.h"
#include "lib/mad.h"
#include "lib/model.h"
#include "lib/raw.h"

#define PORT "/sys/class/infiniband/mthca0/ports/1/"
#define CQE_BYTES 32
#define OWNED_BY_CARD 0x80
#define CQ_DOORBELL 0x20
#define MANY_REGIONS 500
#define NO_COMMAND 0xffffffffffffffff

static uint64_t incarnation;

static void kill_card(void)
{
	incarnation = device_incarnation(0);
	model_tell(0, "fault catas signal=1");
}

static void await_reset(void)
{
	for (uint64_t resets = model_counter(0, "resets"); model_counter(0, "resets") == resets;)
		usleep(1000);
}

static void await_service(void)
{
	device_await_return(0, incarnation);
	device_await_subnet();
	sleep(FORGIVING_SECONDS);
}

static void await_fatal_event(const struct end *end)
{
	struct ibv_async_event event;

	do {
		CHECK_EQ(ibv_get_async_event(end->context, &event), 0);
		ibv_ack_async_event(&event);
	} while (event.event_type != IBV_EVENT_DEVICE_FATAL);
}

static void sleeper_wakes_and_polling_fails(void)
{
	struct end sender, receiver;
	struct ibv_wc completion;
	struct ibv_cq *cq;
	void *unused;

	link_open(&sender, &receiver, (struct link_options){});
	exchange(&sender, 1, 64);
	CHECK_EQ(ibv_req_notify_cq(sender.cq, 0), 0);
	kill_card();

	CHECK(becomes_readable(sender.channel->fd, true));
	CHECK_EQ(ibv_get_cq_event(sender.channel, &cq, &unused), 0);
	CHECK(ibv_poll_cq(cq, 1, &completion) < 0);
	CHECK_EQ(device_incarnation(0), incarnation);
	expect_no_completion(&receiver);
	await_service();
}

/* It makes its new queues at once, and so has to wait. */
static void old_context_goes_on(void)
{
	struct end sender, receiver;

	link_open(&sender, &receiver, (struct link_options){ .srq = true });
	for (int round = 0; round < 2; round++) {
		kill_card();
		await_fatal_event(&sender);
		link_renew(&sender);
		await_service();

		exchange(&sender, 1, BUFFER_BYTES);
		fill(sender.buffer, 4096, round);
		post_send(&receiver, IBV_WR_RDMA_READ, 2, 0, 4096);
		expect_completion(&receiver, 2, IBV_WC_SUCCESS);
		CHECK(is_filled(receiver.buffer, 4096, round));
	}
}

/* The slow registrations add up to five seconds. */
static void ports_do_not_wait_for_regions(void)
{
	uint8_t *pages = map_pages(MANY_REGIONS * PAGE_BYTES, PROT_READ | PROT_WRITE);
	struct end sender, receiver;
	uint64_t installed;

	link_open(&sender, &receiver, (struct link_options){});
	for (int i = 0; i < MANY_REGIONS; i++)
		CHECK(ibv_reg_mr(sender.pd, pages + i * PAGE_BYTES, 1, IBV_ACCESS_LOCAL_WRITE));
	sender.mr = ibv_reg_mr(sender.pd, sender.buffer, BUFFER_BYTES, IBV_ACCESS_LOCAL_WRITE);
	CHECK(sender.mr);

	/* A sweep that fell into the reset would keep the port from ACTIVE for 10 s. */
	CHECK_EQ(system("lab-sm stop; lab-sm start; sleep 2"), 0);
	installed = model_counter(0, "command_SW2HW_MPT");
	model_tell(0, "fault late ms=10 at=SW2HW_MPT count=%d resets=1", MANY_REGIONS);
	kill_card();
	await_fatal_event(&sender);
	device_await_subnet();
	CHECK(model_counter(0, "command_SW2HW_MPT") - installed < MANY_REGIONS / 2);

	/* New queues wait for the last region, which they are about to use. */
	link_renew(&sender);
	CHECK(model_counter(0, "command_SW2HW_MPT") - installed > MANY_REGIONS);
	exchange(&sender, 1, 64);
	await_service();
}

static void reopening_works(void)
{
	struct end sender, receiver;
	struct ibv_context *context;

	link_open(&sender, &receiver, (struct link_options){});
	kill_card();
	await_fatal_event(&sender);
	CHECK_EQ(ibv_close_device(sender.context), 0);

	/* This context maps its doorbells while the card is down. */
	context = ibv_open_device(device_find(0));
	CHECK(context);
	sender.context = context;
	sender.pd = ibv_alloc_pd(context);
	CHECK(sender.pd);
	CHECK_EQ(device_incarnation(0), incarnation);

	sender.mr = ibv_reg_mr(sender.pd, sender.buffer, BUFFER_BYTES, IBV_ACCESS_LOCAL_WRITE);
	sender.cq = ibv_create_cq(context, 4, NULL, NULL, 0);
	CHECK(sender.mr && sender.cq);
	sender.channel = NULL;
	sender.qp = create_qp(&sender);
	await_service();
	link_clone(&sender, &receiver, &sender);
	exchange(&sender, 1, 64);
}

static void lost_queues_can_only_be_stopped(void)
{
	union ibv_gid group = { .raw = { 0xff, 0x12, [15] = 1 } };
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD };
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_UD, .cap = { 1, 1, 1, 1, 0 } };
	struct ibv_srq_attr limit = { .srq_limit = 1 };
	struct end sender, receiver;
	uint64_t commands;

	link_open(&sender, &receiver, (struct link_options){ .type = IBV_QPT_UD, .srq = true });
	CHECK_EQ(ibv_attach_mcast(sender.qp, &group, 0xc001), 0);
	kill_card();
	await_service();

	commands = model_counter(0, "command_2RST_QP");
	CHECK_EQ(query(&sender).qp_state, IBV_QPS_ERR);
	CHECK_EQ(ibv_modify_qp(sender.qp, &attr, IBV_QP_STATE), EIO);
	CHECK_EQ(ibv_modify_srq(sender.srq, &limit, IBV_SRQ_LIMIT), EIO);
	CHECK_EQ(ibv_query_srq(sender.srq, &limit), EIO);
	CHECK_EQ(ibv_resize_cq(sender.cq, 1000), EIO);
	CHECK_EQ(ibv_attach_mcast(sender.qp, &group, 0xc002), EIO);
	init.send_cq = sender.cq;
	init.recv_cq = sender.cq;
	CHECK(!ibv_create_qp(sender.pd, &init) && errno == EIO);

	move_to(&sender, IBV_QPS_ERR);
	move_to(&sender, IBV_QPS_RESET);
	attr = (struct ibv_qp_attr){ .qp_state = IBV_QPS_INIT, .port_num = 1 };
	CHECK_EQ(ibv_modify_qp(sender.qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			       IBV_QP_QKEY), EIO);
	CHECK_EQ(ibv_detach_mcast(sender.qp, &group, 0xc001), 0);
	CHECK_EQ(ibv_destroy_qp(sender.qp), 0);
	CHECK_EQ(ibv_destroy_srq(sender.srq), 0);
	CHECK_EQ(ibv_destroy_cq(sender.cq), 0);
	CHECK_EQ(model_counter(0, "command_2RST_QP"), commands);
}

static void queries_do_not_wait(void)
{
	const char *tools = "(ibv_devinfo -v && rdma link && rdma resource show qp) >/dev/null";
	struct mad_port mads = mad_open(0);
	struct mad info = mad_local_smp(&mads, UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO);
	struct end sender, receiver;
	struct ibv_port_attr port;
	long packets;
	uint16_t pkey;

	/* The guest's clock races while it waits for its disk, so load them beforehand. */
	CHECK_EQ(system(tools), 0);
	link_open(&sender, &receiver, (struct link_options){});
	exchange(&sender, 1, 64);
	packets = read_number(PORT "counters/port_xmit_packets", "");
	kill_card();
	await_reset();

	CHECK_EQ(ibv_query_port(sender.context, 1, &port), 0);
	CHECK(port.state == IBV_PORT_DOWN && !port.lid);
	CHECK_EQ(ibv_query_pkey(sender.context, 1, 0, &pkey), 0);
	CHECK_EQ(pkey, 0xffff);
	CHECK_EQ(read_number(PORT "pkeys/63", ""), 0);
	CHECK(packets && read_number(PORT "counters/port_xmit_packets", "") == packets);
	CHECK_EQ(mad_exchange(&mads, &info), 0);
	CHECK_EQ(info.smp.data[PORT_INFO_STATE] & 0xf, IBV_PORT_DOWN);
	CHECK_EQ(system(tools), 0);

	CHECK_EQ(query(&sender).qp_state, IBV_QPS_ERR);
	move_to(&sender, IBV_QPS_RESET);
	CHECK_EQ(ibv_destroy_qp(sender.qp), 0);
	CHECK_EQ(ibv_dereg_mr(sender.mr), 0);
	CHECK_EQ(device_incarnation(0), incarnation);
	await_service();
}

static void waiting_verb_can_be_killed(void)
{
	struct ibv_context *context = ibv_open_device(device_find(0));
	pid_t child;
	int status;

	kill_card();
	await_reset();
	child = fork();
	if (!child) {
		context = ibv_open_device(context->device);
		exit(!ibv_create_cq(context, 1, NULL, NULL, 0));
	}
	usleep(300000);
	kill(child, SIGKILL);
	CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
	CHECK_EQ(device_incarnation(0), incarnation);
	await_service();
}

/* Through a node of its own, as a container has. */
static volatile uint64_t *map_doorbells(int *fd)
{
	struct raw_call call = raw_context_call();
	struct stat node;
	void *page;

	CHECK_EQ(fstat(device_open_node(0, "verbs"), &node), 0);
	CHECK_EQ(mknod("/dev/other-uverbs", node.st_mode, node.st_rdev), 0);
	*fd = open("/dev/other-uverbs", O_RDWR);
	CHECK_EQ(unlink("/dev/other-uverbs"), 0);
	CHECK_EQ(raw_send(*fd, &call), 0);
	page = mmap(NULL, PAGE_BYTES, PROT_WRITE, MAP_SHARED, *fd, 0);
	CHECK(page != MAP_FAILED);
	return page;
}

/* The model counts each as a misuse while the card runs, and as a violation in its reset. */
static void ring_for_a_while(volatile uint64_t *doorbells)
{
	for (int i = 0; i < 200; i++) {
		doorbells[CQ_DOORBELL / sizeof(*doorbells)] = NO_COMMAND;
		usleep(10000);
	}
}

static void doorbells_reach_no_card(void)
{
	uint64_t misuses = model_counter(0, "misuses");
	struct end sender, receiver;
	volatile uint64_t *doorbells;
	int fd, status;

	link_open(&sender, &receiver, (struct link_options){});
	doorbells = map_doorbells(&fd);
	doorbells[CQ_DOORBELL / sizeof(*doorbells)] = NO_COMMAND;
	CHECK_EQ(model_counter(0, "misuses"), ++misuses);

	if (!fork()) {
		await_reset();
		ring_for_a_while(doorbells);
		exit(0);
	}
	usleep(100000);
	kill_card();
	await_reset();
	post_send(&sender, IBV_WR_SEND, 1, 0, 64);
	/* A mapping that is made during the reset, and those from before. */
	ring_for_a_while(map_doorbells(&fd));
	ring_for_a_while(doorbells);
	CHECK(wait(&status) > 0 && !status);

	post_send(&sender, IBV_WR_SEND, 2, 0, 64);
	CHECK_EQ(ibv_req_notify_cq(sender.cq, 0), 0);
	await_service();
	CHECK_EQ(model_counter(0, "misuses"), misuses);
}

/* A CQ of a whole ring's entries, on a region of @bytes. */
static struct raw_context cq_on_region(size_t bytes, int access)
{
	struct raw_context context = raw_open(0);
	struct raw_call call = raw_mr_call(&context);

	memset(context.memory, OWNED_BY_CARD, RING_BYTES);
	call.core.mr.length = bytes;
	call.core.mr.access_flags = access;
	context.ring = raw_run(&context, call);
	call = raw_cq_call(&context);
	call.core.cq.cqe = RING_BYTES / CQE_BYTES - 1;
	raw_run(&context, call);
	return context;
}

static size_t last_changed_byte(const struct raw_context *context)
{
	size_t end = RING_BYTES;

	while (end && context->memory[end - 1] == OWNED_BY_CARD)
		end--;
	return end;
}

static void only_a_writable_ring_is_written(void)
{
	struct raw_context read_only = cq_on_region(RING_BYTES, 0);
	struct raw_context short_ring = cq_on_region(PAGE_BYTES + 100, IBV_ACCESS_LOCAL_WRITE);

	kill_card();
	await_service();
	CHECK_EQ(last_changed_byte(&read_only), 0);
	CHECK_EQ(last_changed_byte(&short_ring), PAGE_BYTES + 100 / CQE_BYTES * CQE_BYTES);
}

static const struct test_case cases[] = {
	CASE(sleeper_wakes_and_polling_fails),
	CASE(old_context_goes_on),
	CASE(ports_do_not_wait_for_regions),
	CASE(reopening_works),
	CASE(lost_queues_can_only_be_stopped),
	CASE(queries_do_not_wait),
	CASE(waiting_verb_can_be_killed),
	CASE(doorbells_reach_no_card),
	CASE(only_a_writable_ring_is_written),
};

int main(int argc, char **argv)
{
	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
