// SPDX-License-Identifier: GPL-2.0-or-later

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "link.h"

#define PORT 1
#define PATIENCE_SECONDS 30
#define QUIET_MS 100

static struct ibv_context *open_device(const char *name)
{
	struct ibv_device **device = ibv_get_device_list(NULL);

	CHECK(device);
	while (*device && strcmp(ibv_get_device_name(*device), name))
		device++;
	CHECK(*device);
	return ibv_open_device(*device);
}

struct ibv_qp *create_qp(const struct end *end)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = end->options.type,
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.srq = end->srq,
		.cap.max_send_wr = end->options.depth,
		.cap.max_recv_wr = end->srq ? 0 : end->options.depth,
		.cap.max_send_sge = end->options.sges,
		.cap.max_recv_sge = end->srq ? 0 : end->options.sges,
		.cap.max_inline_data = end->options.inline_bytes,
	};
	struct ibv_qp *qp = ibv_create_qp(end->pd, &attr);

	CHECK(qp);
	return qp;
}

static void create_end(struct end *end, const char *device, struct link_options options)
{
	struct ibv_srq_init_attr srq = { .attr = { options.depth, options.sges, 0 } };
	struct ibv_port_attr port;

	*end = (struct end){ .options = options, .context = open_device(device) };
	CHECK(end->context);
	CHECK_EQ(ibv_query_port(end->context, PORT, &port), 0);
	CHECK_EQ(port.state, IBV_PORT_ACTIVE);
	CHECK_EQ(ibv_query_gid(end->context, PORT, 0, &end->gid), 0);
	end->lid = port.lid;
	end->channel = ibv_create_comp_channel(end->context);
	end->pd = ibv_alloc_pd(end->context);
	end->buffer = aligned_alloc(4096, BUFFER_BYTES);
	CHECK(end->channel && end->pd && end->buffer);
	memset(end->buffer, 0, BUFFER_BYTES);
	end->mr = ibv_reg_mr(end->pd, end->buffer, BUFFER_BYTES,
			     IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS);
	end->cq = ibv_create_cq(end->context, options.cq_entries, NULL, end->channel, 0);
	CHECK(end->mr && end->cq);
	if (options.srq) {
		end->srq = ibv_create_srq(end->pd, &srq);
		CHECK(end->srq);
	}
	end->qp = create_qp(end);
}

void link_create(struct end *sender, struct end *receiver, struct link_options options)
{
	options.type = options.type ?: IBV_QPT_RC;
	options.mtu = options.mtu ?: IBV_MTU_1024;
	options.depth = options.depth ?: 16;
	options.cq_entries = options.cq_entries ?: 2 * options.depth;
	options.sges = options.sges ?: 1;
	create_end(sender, "mthca0", options);
	create_end(receiver, options.loopback ? "mthca0" : "mthca1", options);
	sender->peer = receiver;
	receiver->peer = sender;
}

struct ibv_ah_attr path_to_peer(const struct end *end)
{
	struct ibv_ah_attr path = {
		.dlid = end->peer->lid,
		.port_num = PORT,
		.static_rate = end->options.rate,
		.is_global = end->options.grh,
	};

	if (path.is_global)
		path.grh = (struct ibv_global_route){
			.dgid = end->peer->gid,
			.hop_limit = 1,
			.traffic_class = 0x5a,
			.flow_label = 0x12345,
		};
	return path;
}

void move_to_rtr(struct end *end)
{
	enum ibv_qp_type type = end->options.type;
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = PORT,
		.qkey = QKEY,
		.qp_access_flags = type == IBV_QPT_RC ? REMOTE_ACCESS : IBV_ACCESS_REMOTE_WRITE,
		.ah_attr = path_to_peer(end),
		.path_mtu = end->options.mtu,
		.dest_qp_num = end->peer->qp->qp_num,
		.rq_psn = FIRST_PSN,
		.max_dest_rd_atomic = 4,
		.min_rnr_timer = 14,
	};
	int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;

	mask |= type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
	CHECK_EQ(ibv_modify_qp(end->qp, &attr, mask), 0);

	attr.qp_state = IBV_QPS_RTR;
	mask = IBV_QP_STATE;
	if (type != IBV_QPT_UD)
		mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	if (type == IBV_QPT_RC)
		mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	CHECK_EQ(ibv_modify_qp(end->qp, &attr, mask), 0);

	if (type == IBV_QPT_UD) {
		end->ah = ibv_create_ah(end->pd, &attr.ah_attr);
		CHECK(end->ah);
	}
}

void move_to_rts(struct end *end)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTS,
		.sq_psn = FIRST_PSN,
		.timeout = 14,
		.retry_cnt = end->options.impatient ? 1 : 7,
		.rnr_retry = end->options.impatient ? 1 : 7,
		.max_rd_atomic = 4,
	};
	int mask = IBV_QP_STATE | IBV_QP_SQ_PSN;

	if (end->options.type == IBV_QPT_RC)
		mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC;
	CHECK_EQ(ibv_modify_qp(end->qp, &attr, mask), 0);
}

void move_to(struct end *end, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };

	CHECK_EQ(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE), 0);
}

static void connect_ends(struct end *sender, struct end *receiver)
{
	move_to_rtr(sender);
	move_to_rtr(receiver);
	move_to_rts(sender);
	move_to_rts(receiver);
}

void link_open(struct end *sender, struct end *receiver, struct link_options options)
{
	link_create(sender, receiver, options);
	connect_ends(sender, receiver);
}

void link_clone(struct end *sender, struct end *receiver, const struct end *original)
{
	*sender = *original;
	*receiver = *original->peer;
	sender->peer = receiver;
	receiver->peer = sender;
	sender->qp = create_qp(sender);
	receiver->qp = create_qp(receiver);
	connect_ends(sender, receiver);
}

static void renew_queues(struct end *end)
{
	struct ibv_srq_init_attr srq = { .attr = { end->options.depth, end->options.sges, 0 } };

	CHECK_EQ(ibv_destroy_qp(end->qp), 0);
	CHECK_EQ(ibv_destroy_cq(end->cq), 0);
	end->cq = ibv_create_cq(end->context, end->options.cq_entries, NULL, end->channel, 0);
	CHECK(end->cq);
	if (end->srq) {
		CHECK_EQ(ibv_destroy_srq(end->srq), 0);
		end->srq = ibv_create_srq(end->pd, &srq);
		CHECK(end->srq);
	}
	end->qp = create_qp(end);
}

void link_renew(struct end *sender)
{
	renew_queues(sender);
	renew_queues(sender->peer);
	connect_ends(sender, sender->peer);
}

struct ibv_qp_attr query(const struct end *end)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	CHECK_EQ(ibv_query_qp(end->qp, &attr, (IBV_QP_DEST_QPN << 1) - 1, &init), 0);
	return attr;
}

struct ibv_sge span(const struct end *end, size_t offset, size_t length)
{
	return (struct ibv_sge){ (uintptr_t)end->buffer + offset, length, end->mr->lkey };
}

void prepare(struct request *request, const struct end *end, enum ibv_wr_opcode opcode,
	     uint64_t id, size_t offset, size_t length)
{
	uint64_t remote = (uintptr_t)end->peer->buffer + offset;
	struct ibv_send_wr *wr = &request->wr;

	request->sge = span(end, offset, length);
	*wr = (struct ibv_send_wr){
		.wr_id = id,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.sg_list = &request->sge,
		.num_sge = length > 0,	/* The card reads a length of 0 as 2 GiB. */
	};
	if (end->options.type == IBV_QPT_UD) {
		wr->wr.ud.ah = end->ah;
		wr->wr.ud.remote_qpn = end->peer->qp->qp_num;
		wr->wr.ud.remote_qkey = QKEY;
	} else if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr->wr.atomic.remote_addr = remote;
		wr->wr.atomic.rkey = end->peer->mr->rkey;
	} else {
		wr->wr.rdma.remote_addr = remote;
		wr->wr.rdma.rkey = end->peer->mr->rkey;
	}
}

void post(const struct end *end, struct request *request)
{
	struct ibv_send_wr *refused;

	CHECK_EQ(ibv_post_send(end->qp, &request->wr, &refused), 0);
}

void post_send(const struct end *end, enum ibv_wr_opcode opcode, uint64_t id, size_t offset,
	       size_t length)
{
	struct request request;

	prepare(&request, end, opcode, id, offset, length);
	post(end, &request);
}

void post_receive_list(const struct end *end, struct ibv_recv_wr *list)
{
	struct ibv_recv_wr *refused;

	if (end->srq)
		CHECK_EQ(ibv_post_srq_recv(end->srq, list, &refused), 0);
	else
		CHECK_EQ(ibv_post_recv(end->qp, list, &refused), 0);
}

void post_receive(const struct end *end, uint64_t id, size_t offset, size_t length)
{
	struct ibv_sge sge = span(end, offset, length);
	struct ibv_recv_wr wr = { .wr_id = id, .sg_list = &sge, .num_sge = length > 0 };

	post_receive_list(end, &wr);
}

struct ibv_wc next_completion(const struct end *end)
{
	time_t deadline = time(NULL) + PATIENCE_SECONDS;
	struct ibv_wc completion;
	int polled;

	/* Spinning would take the host's CPU from the emulated card. */
	while (!(polled = ibv_poll_cq(end->cq, 1, &completion)) && time(NULL) < deadline)
		usleep(200);
	CHECK_EQ(polled, 1);
	return completion;
}

struct ibv_wc expect_completion(const struct end *end, uint64_t id, enum ibv_wc_status status)
{
	struct ibv_wc completion = next_completion(end);

	CHECK_EQ(completion.status, status);
	CHECK_EQ(completion.wr_id, id);
	CHECK_EQ(completion.qp_num, end->qp->qp_num);
	return completion;
}

void expect_no_completion(const struct end *end)
{
	struct ibv_wc unwanted;

	usleep(QUIET_MS * 1000);
	CHECK_EQ(ibv_poll_cq(end->cq, 1, &unwanted), 0);
}

bool becomes_readable(int fd, bool expected)
{
	struct pollfd watched = { .fd = fd, .events = POLLIN };

	return poll(&watched, 1, expected ? PATIENCE_SECONDS * 1000 : QUIET_MS) == 1;
}

struct ibv_async_event expect_event(const struct end *end, enum ibv_event_type type)
{
	struct ibv_async_event event;

	do {
		CHECK(becomes_readable(end->context->async_fd, true));
		CHECK_EQ(ibv_get_async_event(end->context, &event), 0);
		ibv_ack_async_event(&event);
	} while (event.event_type == IBV_EVENT_CLIENT_REREGISTER);
	CHECK_EQ(event.event_type, type);
	return event;
}

static uint8_t next_byte(uint32_t *state)
{
	*state = *state * 1664525 + 1013904223;
	return *state >> 24;
}

void fill(uint8_t *data, size_t length, uint32_t seed)
{
	while (length--)
		*data++ = next_byte(&seed);
}

bool is_filled(const uint8_t *data, size_t length, uint32_t seed)
{
	while (length--)
		if (*data++ != next_byte(&seed))
			return false;
	return true;
}

struct ibv_wc exchange(const struct end *sender, uint64_t id, size_t length)
{
	size_t header = sender->options.type == IBV_QPT_UD ? GRH_BYTES : 0;
	const struct end *receiver = sender->peer;
	struct ibv_wc received;

	fill(sender->buffer, length, id);
	memset(receiver->buffer, 0, header + length);
	post_receive(receiver, id, 0, header + length);
	post_send(sender, IBV_WR_SEND, id, 0, length);
	CHECK_EQ(expect_completion(sender, id, IBV_WC_SUCCESS).opcode, IBV_WC_SEND);
	received = expect_completion(receiver, id, IBV_WC_SUCCESS);
	CHECK_EQ(received.opcode, IBV_WC_RECV);
	CHECK_EQ(received.byte_len, header + length);
	CHECK(is_filled(receiver->buffer + header, length, id));
	return received;
}
