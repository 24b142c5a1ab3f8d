// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One case of "make compare-tolerance": binds card 0, moves checked data between
 * it and card 1, and unbinds it, with a fault in force during one phase. It works
 * under either driver and judges nothing. It prints "works NAME" for each kind of
 * traffic that got through, and "after PHASE" with the model's counters.
 */

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/device.h"
#include "lib/link.h"
#include "lib/mad.h"
#include "lib/model.h"

#define DRIVER "/sys/bus/pci/drivers/ib_mthca/"
#define STEP_SECONDS 3
/* Time for a driver to look at the error buffer, and to send an idle card a NOP. */
#define IDLE_SECONDS 11
/* Room for several commands that time out. */
#define CASE_SECONDS 600
/* More than one packet, and more than one page. */
#define MESSAGE_BYTES 4500
#define DATAGRAM_BYTES 200
#define NODE_INFO_GUID 12
#define PORT_COUNTERS 0x12
#define MULTICAST_LID 0xc001
#define MULTICAST_QPN 0xffffff
#define GSI_QKEY 0x80010000

static const char *address, *fault_phase, *fault;
static struct end near, far;

static void report_success(const char *name)
{
	printf("works %s\n", name);
}

static void bring_ports_up(void)
{
	while (!port_bring_up(0) || !port_bring_up(1))
		usleep(200000);
	report_success("port");
}

static struct mad ask_neighbour(int card)
{
	struct mad_port port = mad_open(card);
	struct mad mad = mad_local_smp(&port, UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO);

	mad.smp.hop_cnt = 1;
	mad.smp.initial_path[1] = 1;
	CHECK_EQ(mad_exchange(&port, &mad), 0);
	CHECK_EQ(be16toh(mad.smp.status), UMAD_SMP_DIRECTION);
	return mad;
}

static void move_mads(void)
{
	__be64 guid = ibv_get_device_guid(device_find(1));
	struct mad mad = ask_neighbour(0);
	struct mad_port port = mad_open(1);

	CHECK(!memcmp(mad.smp.data + NODE_INFO_GUID, &guid, sizeof(guid)));
	ask_neighbour(1);
	report_success("QP0");

	mad = mad_local_smp(&port, UMAD_METHOD_GET, PORT_COUNTERS);
	mad.address.id = port.agent[1];
	mad.address.lid = htobe16(read_number("/sys/class/infiniband/mthca0/ports/1/lid", ""));
	mad.address.qpn = htobe32(1);
	mad.address.qkey = htobe32(GSI_QKEY);
	mad.smp.mgmt_class = UMAD_CLASS_PERF_MGMT;
	mad.smp.data[1] = 1;	/* the port */
	CHECK_EQ(mad_exchange(&port, &mad), 0);
	CHECK_EQ(mad.smp.status, 0);
	report_success("QP1");
}

/* Connects a new pair of QPs. Opening the cards is dear, so a process does that once. */
static void connect_pair(enum ibv_qp_type type, bool shared)
{
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = 4, .max_sge = 1 } };

	if (!near.context)
		link_create(&near, &far, (struct link_options){});
	near.srq = shared ? ibv_create_srq(near.pd, &srq) : NULL;
	CHECK(near.srq || !shared);
	near.options.type = type;
	far.options.type = type;
	if (type != IBV_QPT_RC || shared) {
		near.qp = create_qp(&near);
		far.qp = create_qp(&far);
	}
	move_to_rtr(&near);
	move_to_rtr(&far);
	move_to_rts(&near);
	move_to_rts(&far);
}

static void transfer(const struct end *initiator, enum ibv_wr_opcode opcode, uint32_t seed)
{
	const struct end *source = opcode == IBV_WR_RDMA_READ ? initiator->peer : initiator;

	fill(source->buffer, MESSAGE_BYTES, seed);
	post_send(initiator, opcode, seed, 0, MESSAGE_BYTES);
	expect_completion(initiator, seed, IBV_WC_SUCCESS);
	CHECK(is_filled(source->peer->buffer, MESSAGE_BYTES, seed));
}

/* Here and below, a call that is not checked may fail, but the traffic must outlive it. */
static void move_connected(void)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS };
	struct ibv_qp_init_attr init;

	connect_pair(IBV_QPT_RC, false);
	CHECK_EQ(ibv_req_notify_cq(near.cq, 0), 0);
	exchange(&near, 1, MESSAGE_BYTES);
	exchange(&far, 2, MESSAGE_BYTES);
	transfer(&near, IBV_WR_RDMA_WRITE, 3);
	report_success("RC");
	CHECK(becomes_readable(near.channel->fd, true));
	report_success("interrupt");

	ibv_modify_qp(near.qp, &attr, IBV_QP_STATE);
	ibv_resize_cq(near.cq, 2 * near.cq->cqe);
	ibv_query_qp(near.qp, &attr, (IBV_QP_DEST_QPN << 1) - 1, &init);
	transfer(&near, IBV_WR_RDMA_READ, 4);
	transfer(&far, IBV_WR_RDMA_READ, 5);
	report_success("read");

	move_to(&near, IBV_QPS_SQD);
	usleep(1000);
	move_to(&near, IBV_QPS_RTS);
	exchange(&near, 6, MESSAGE_BYTES);
	report_success("drain");
	move_to(&near, IBV_QPS_ERR);
}

static void move_shared(void)
{
	struct ibv_srq_attr attr = { .srq_limit = 1 };

	connect_pair(IBV_QPT_RC, true);
	ibv_modify_srq(near.srq, &attr, IBV_SRQ_LIMIT);
	ibv_query_srq(near.srq, &attr);
	exchange(&far, 7, MESSAGE_BYTES);
	report_success("SRQ");
}

static void move_datagrams(void)
{
	struct ibv_ah_attr group = {
		.dlid = MULTICAST_LID,
		.port_num = 1,
		.is_global = 1,
		.grh = { .dgid.raw = { 0xff, 0x12, [15] = 1 }, .hop_limit = 1 },
	};
	struct request request;

	connect_pair(IBV_QPT_UD, false);
	exchange(&near, 8, DATAGRAM_BYTES);
	report_success("UD");

	CHECK_EQ(ibv_attach_mcast(near.qp, &group.grh.dgid, MULTICAST_LID), 0);
	post_receive(&near, 9, 0, GRH_BYTES + DATAGRAM_BYTES);
	fill(far.buffer, DATAGRAM_BYTES, 9);
	prepare(&request, &far, IBV_WR_SEND, 9, 0, DATAGRAM_BYTES);
	request.wr.wr.ud.ah = ibv_create_ah(far.pd, &group);
	request.wr.wr.ud.remote_qpn = MULTICAST_QPN;
	CHECK(request.wr.wr.ud.ah);
	post(&far, &request);
	expect_completion(&near, 9, IBV_WC_SUCCESS);
	CHECK(is_filled(near.buffer + GRH_BYTES, DATAGRAM_BYTES, 9));
	report_success("multicast");
}

static void (*const steps[])(void) = {
	bring_ports_up, move_mads, move_connected, move_shared, move_datagrams,
};

/* Returns the step that failed, or their count. The process's end destroys what they made. */
static size_t run_steps_from(size_t first)
{
	size_t *step = mmap(NULL, sizeof(*step), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child;

	CHECK(step != MAP_FAILED);
	*step = first;
	child = fork();
	if (!child) {
		/* Makes polling for what never comes cheap. */
		prctl(PR_SET_TIMERSLACK, 20000000);
		for (; *step < ARRAY_SIZE(steps); ++*step) {
			alarm(STEP_SECONDS);
			steps[*step]();
		}
		_exit(0);
	}
	CHECK_EQ(waitpid(child, NULL, 0), child);
	return *step;
}

static void move_data(void)
{
	size_t failed;

	printf("traffic\n");
	failed = run_steps_from(0);
	/* Nothing works without the ports. */
	while (failed && failed + 1 < ARRAY_SIZE(steps))
		failed = run_steps_from(failed + 1);
}

static bool tell_driver(const char *file)
{
	int fd = open(file, O_WRONLY);
	bool done;

	CHECK(fd >= 0);
	done = write(fd, address, strlen(address)) > 0;
	close(fd);
	return done;
}

static void print_counters(const char *phase)
{
	struct model_stats stats;

	model_read(0, &stats);
	printf("after %s\n%s\n", phase, stats.text);
}

static bool faults_in(const char *phase)
{
	return !strcmp(fault_phase, phase);
}

static bool load(void)
{
	bool bound;

	printf("probe\n");
	bound = tell_driver(DRIVER "bind");
	print_counters("load");
	return bound;
}

static void unload(void)
{
	tell_driver(DRIVER "unbind");
	print_counters("unload");
}

static void run_case(void)
{
	print_counters("nothing");
	if (faults_in("unload")) {
		CHECK(load());
		model_tell(0, "%s", fault);
		unload();
		model_tell(0, "clear");
	}

	if (faults_in("load") || faults_in("always"))
		model_tell(0, "%s", fault);
	if (!load())
		return;
	if (faults_in("load"))
		model_tell(0, "clear");

	/* The first round takes the blow. The second shows what is left. */
	if (faults_in("use") || faults_in("first-round")) {
		model_tell(0, "%s", fault);
		move_data();
		sleep(IDLE_SECONDS);
	}
	if (faults_in("first-round"))
		model_tell(0, "clear");
	sleep(IDLE_SECONDS);
	move_data();
	print_counters("use");

	model_tell(0, "clear");
	unload();
}

int main(int argc, char **argv)
{
	pid_t child;
	int status;

	if (argc != 4)
		errx(2, "usage: tolerance PCI-ADDRESS load|first-round|use|unload|always FAULT");
	address = argv[1];
	fault_phase = argv[2];
	fault = argv[3];
	setlinebuf(stdout);
	/* Loads the provider once for all the steps. */
	device_find(1);

	/* A process that is stuck in the driver cannot be killed, but its parent can. */
	child = fork();
	if (!child) {
		run_case();
		model_tell(0, "clear");
		return 0;
	}
	alarm(CASE_SECONDS);
	CHECK_EQ(waitpid(child, &status, 0), child);
	return !!status;
}
