// SPDX-License-Identifier: GPL-2.0-or-later

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "device.h"
#include "model.h"
#include "subjects.h"

#define DEPTH 4
#define MESSAGE_BYTES 256
#define MULTICAST_LID 0xc001
#define MULTICAST_QPN 0xffffff
#define CHUNK_BYTES (256 * 1024)
#define READ_ENTRY_BYTES 32
/* Its aligned run of MTTs has three chunks to itself. Only one idle chunk stays mapped. */
#define LARGE_REGION_BYTES (2UL * CHUNK_BYTES / sizeof(uint64_t) * PAGE_BYTES + PAGE_BYTES)
#define LARGE_PAGES "/sys/module/ib_mthca/parameters/large_pages"

static uint8_t buffer[4096] __attribute__((aligned(4096)));

/* The provider does not always keep the kernel's errno. */
static int outcome(const void *object)
{
	return object ? 0 : errno ?: ENODATA;
}

static struct ibv_ah_attr path_to_self(const struct workpiece *piece)
{
	return (struct ibv_ah_attr){ .dlid = piece->end.lid, .port_num = 1 };
}

static int modify(struct workpiece *piece, enum ibv_qp_state state, int mask)
{
	struct ibv_qp_attr attr = {
		.qp_state = state,
		.port_num = 1,
		.qkey = QKEY,
		.ah_attr = path_to_self(piece),
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = piece->end.qp->qp_num,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.timeout = 18,
	};

	return ibv_modify_qp(piece->end.qp, &attr, IBV_QP_STATE | mask);
}

static int move_up(struct workpiece *piece, enum ibv_qp_state state)
{
	struct raw_call call = raw_modify_call(piece->raw_qp, piece->end.options.type, state);

	return modify(piece, state, call.core.modify.attr_mask);
}

static int take_step(struct workpiece *piece)
{
	struct ibv_srq_init_attr srq = { .attr = { DEPTH, 1, 0 } };
	struct ibv_ah_attr path = path_to_self(piece);
	struct end *end = &piece->end;
	struct ibv_qp_init_attr qp = {
		.qp_type = end->options.type,
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.srq = end->srq,
		.cap = { DEPTH, DEPTH, 1, 1, 0 },
	};

	errno = 0;
	switch (piece->stage) {
	case HAS_NOTHING:
		return outcome(end->context = ibv_open_device(piece->device));
	case HAS_CONTEXT:
		return outcome(end->pd = ibv_alloc_pd(end->context));
	case HAS_PD:
		return outcome(end->mr = ibv_reg_mr(end->pd, buffer, sizeof(buffer),
						    IBV_ACCESS_LOCAL_WRITE));
	case HAS_MR:
		/* Before the CQ, so that it is the first to need its doorbell page. */
		return end->options.srq ? outcome(end->srq = ibv_create_srq(end->pd, &srq)) : 0;
	case HAS_SRQ:
		return outcome(end->cq = ibv_create_cq(end->context, DEPTH, NULL, NULL, 0));
	case HAS_CQ:
		return outcome(end->qp = ibv_create_qp(end->pd, &qp));
	case HAS_QP:
		return move_up(piece, IBV_QPS_INIT);
	case IN_INIT:
		return move_up(piece, IBV_QPS_RTR);
	case IN_RTR:
		return move_up(piece, IBV_QPS_RTS);
	default:
		if (qp.qp_type != IBV_QPT_UD)
			return 0;
		return outcome(end->ah = ibv_create_ah(end->pd, &path));
	}
}

static int next_stage(struct workpiece *piece)
{
	int err = take_step(piece);

	piece->stage += !err;
	return err;
}

static void build(struct workpiece *piece, enum stage stage)
{
	while (piece->stage < stage)
		CHECK_EQ(next_stage(piece), 0);
}

static void expect_message(struct workpiece *piece, struct request *request)
{
	size_t header = piece->end.options.type == IBV_QPT_UD ? GRH_BYTES : 0;
	static uint32_t seed;

	memset(buffer, 0, sizeof(buffer));
	fill((uint8_t *)request->sge.addr, MESSAGE_BYTES, ++seed);
	post_receive(&piece->end, 1, MESSAGE_BYTES, header + MESSAGE_BYTES);
	post(&piece->end, request);
	expect_completion(&piece->end, 1, IBV_WC_SUCCESS);
	expect_completion(&piece->end, 1, IBV_WC_SUCCESS);
	CHECK(is_filled(buffer + MESSAGE_BYTES + header, MESSAGE_BYTES, seed));
}

static void send_to_self(struct workpiece *piece)
{
	struct request request;

	build(piece, READY_TO_SEND);
	prepare(&request, &piece->end, IBV_WR_SEND, 1, 0, MESSAGE_BYTES);
	expect_message(piece, &request);
}

static int register_large(struct workpiece *piece)
{
	static void *area;

	/* Huge pages are quick to get and to pin; the driver must still list each small one. */
	if (!area) {
		area = map_pages(LARGE_REGION_BYTES, PROT_READ | PROT_WRITE);
		CHECK_EQ(madvise(area, LARGE_REGION_BYTES, MADV_HUGEPAGE), 0);
	}
	errno = 0;
	piece->large_mr = ibv_reg_mr(piece->end.pd, area, LARGE_REGION_BYTES,
				     IBV_ACCESS_LOCAL_WRITE);
	return outcome(piece->large_mr);
}

static void forbid_large_pages(struct workpiece *piece)
{
	piece->forbade_large_pages = true;
	write_text(LARGE_PAGES, "N");
}

static void send_from_last_page(struct workpiece *piece)
{
	uint8_t *last = (uint8_t *)piece->large_mr->addr + LARGE_REGION_BYTES - MESSAGE_BYTES;
	struct request request;

	build(piece, READY_TO_SEND);
	prepare(&request, &piece->end, IBV_WR_SEND, 1, 0, MESSAGE_BYTES);
	request.sge = (struct ibv_sge){ (uintptr_t)last, MESSAGE_BYTES, piece->large_mr->lkey };
	expect_message(piece, &request);
}

static int resize_cq(struct workpiece *piece)
{
	return ibv_resize_cq(piece->end.cq, 200);
}

static void has_grown(struct workpiece *piece)
{
	CHECK_EQ(piece->end.cq->cqe, 255);
}

static int set_srq_limit(struct workpiece *piece)
{
	struct ibv_srq_attr attr = { .srq_limit = 2 };

	return ibv_modify_srq(piece->end.srq, &attr, IBV_SRQ_LIMIT);
}

static void has_limit(struct workpiece *piece)
{
	struct ibv_srq_attr attr;

	CHECK_EQ(ibv_query_srq(piece->end.srq, &attr), 0);
	CHECK_EQ(attr.srq_limit, 2);
}

/* With a large rdb_per_qp, a few QPs bring the numbers to the end of a chunk. */
static void use_up_chunk(struct workpiece *piece)
{
	struct raw_call query = raw_query_device_call();
	struct raw_context *raw = &piece->raw;
	uint32_t per_chunk, first, index;

	*raw = raw_open(0);
	raw->cq = raw_run(raw, raw_cq_call(raw));
	CHECK_EQ(raw_send(raw->fd, &query), 0);
	per_chunk = CHUNK_BYTES / READ_ENTRY_BYTES / query.reply.device.max_qp_rd_atom;
	first = raw->qp_table_size - query.reply.device.max_qp;

	/* The first chunk never falls idle, and so would not displace the new one afterwards. */
	while (raw->memfree && per_chunk < PAGE_RECORDS / 2) {
		index = raw_run(raw, raw_qp_call(raw, IBV_QPT_RC)).number + 1;
		index %= raw->qp_table_size;
		if (index % per_chunk == 0 && index > first + per_chunk)
			break;
	}
	raw->record = PAGE_RECORDS;
}

static int create_raw_qp(struct workpiece *piece)
{
	struct raw_call call = raw_qp_call(&piece->raw, IBV_QPT_RC);
	int err = raw_send(piece->raw.fd, &call);

	piece->raw_qp = raw_created(&call);
	return err;
}

/* The card refuses these moves unless the records and the context have memory. */
static void start_raw_qp(struct workpiece *piece)
{
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		raw_run(&piece->raw, raw_modify_call(piece->raw_qp, IBV_QPT_RC, state));
	raw_destroy(&piece->raw, piece->raw_qp);
}

static int to_init(struct workpiece *piece)
{
	return modify(piece, IBV_QPS_INIT, IBV_QP_PKEY_INDEX);
}

static int to_rts(struct workpiece *piece)
{
	return modify(piece, IBV_QPS_RTS, 0);
}

static int to_sqd(struct workpiece *piece)
{
	return modify(piece, IBV_QPS_SQD, 0);
}

static int to_error(struct workpiece *piece)
{
	return modify(piece, IBV_QPS_ERR, 0);
}

static int to_reset(struct workpiece *piece)
{
	return modify(piece, IBV_QPS_RESET, 0);
}

static void drain(struct workpiece *piece)
{
	CHECK_EQ(to_sqd(piece), 0);
}

static void is_drained(struct workpiece *piece)
{
	CHECK_EQ(query(&piece->end).qp_state, IBV_QPS_SQD);
	CHECK_EQ(to_rts(piece), 0);
}

static void is_reset(struct workpiece *piece)
{
	CHECK_EQ(query(&piece->end).qp_state, IBV_QPS_RESET);
	piece->stage = HAS_QP;
}

static void is_in_error(struct workpiece *piece)
{
	CHECK_EQ(query(&piece->end).qp_state, IBV_QPS_ERR);
	CHECK_EQ(to_reset(piece), 0);
	is_reset(piece);
}

static void fail_a_send(struct workpiece *piece)
{
	struct request request;

	prepare(&request, &piece->end, IBV_WR_SEND, 1, 0, MESSAGE_BYTES);
	request.sge.lkey = ~request.sge.lkey;
	post(&piece->end, &request);
	expect_completion(&piece->end, 1, IBV_WC_LOC_PROT_ERR);
	CHECK_EQ(query(&piece->end).qp_state, IBV_QPS_SQE);
}

static union ibv_gid group_gid(uint32_t group)
{
	union ibv_gid gid;

	memcpy(&gid, raw_attach_call((struct raw_object){}, group).core.group.gid, sizeof(gid));
	return gid;
}

static int attach(struct workpiece *piece)
{
	union ibv_gid gid = group_gid(piece->group);

	return ibv_attach_mcast(piece->end.qp, &gid, MULTICAST_LID);
}

static int detach(struct workpiece *piece)
{
	union ibv_gid gid = group_gid(piece->group);

	return ibv_detach_mcast(piece->end.qp, &gid, MULTICAST_LID);
}

static void join(struct workpiece *piece)
{
	CHECK_EQ(attach(piece), 0);
}

static void add_other_member(struct workpiece *piece)
{
	struct raw_context *raw = &piece->raw;

	*raw = raw_open(0);
	raw->cq = raw_run(raw, raw_cq_call(raw));
	raw_run(raw, raw_attach_call(raw_run(raw, raw_qp_call(raw, IBV_QPT_UD)), piece->group));
}

/* Join the group that the next one will be chained to. The hash is the firmware's secret. */
static void take_the_bucket(struct workpiece *piece)
{
	static uint32_t second;

	while (!second) {
		uint64_t writes = model_counter(0, "command_WRITE_MGM");

		piece->group++;
		join(piece);
		if (model_counter(0, "command_WRITE_MGM") - writes > 1) {
			second = piece->group;
			CHECK_EQ(detach(piece), 0);
		}
	}
	for (piece->group = 1; piece->group < second; piece->group++)
		join(piece);
}

static void hears_the_group(struct workpiece *piece)
{
	struct ibv_ah_attr path = {
		.dlid = MULTICAST_LID,
		.port_num = 1,
		.is_global = 1,
		.grh.dgid = group_gid(piece->group),
	};
	struct request request;

	prepare(&request, &piece->end, IBV_WR_SEND, 1, 0, MESSAGE_BYTES);
	request.wr.wr.ud.ah = ibv_create_ah(piece->end.pd, &path);
	request.wr.wr.ud.remote_qpn = MULTICAST_QPN;
	CHECK(request.wr.wr.ud.ah);
	expect_message(piece, &request);
}

static void has_left(struct workpiece *piece)
{
	CHECK_EQ(model_counter(0, "live_groups"), 0);
	CHECK_EQ(detach(piece), EINVAL);
}

const struct subject subjects[] = {
	{ "context", .needs = HAS_NOTHING },
	{ "pd", .needs = HAS_CONTEXT },
	{ "mr", .needs = HAS_PD },
	{ "mr_new_chunk", HAS_MR, register_large, forbid_large_pages,
	  .after = send_from_last_page },
	{ "cq", .needs = HAS_SRQ },
	{ "resize_cq", HAS_CQ, resize_cq, .after = has_grown, .acts_before_reply = true },
	{ "srq", HAS_MR, .srq = true },
	{ "modify_srq", HAS_SRQ, set_srq_limit, .after = has_limit, .srq = true },
	{ "rc_qp", .needs = HAS_CQ },
	{ "uc_qp", HAS_CQ, .type = IBV_QPT_UC },
	{ "ud_qp", HAS_CQ, .type = IBV_QPT_UD },
	{ "srq_qp", HAS_CQ, .srq = true },
	{ "qp_new_pages", HAS_NOTHING, create_raw_qp, use_up_chunk, .after = start_raw_qp },
	{ "reset_to_init", .needs = HAS_QP },
	{ "init_to_init", IN_INIT, .call = to_init },
	{ "init_to_rtr", .needs = IN_INIT },
	{ "rtr_to_rts", .needs = IN_RTR },
	{ "rts_to_rts", IN_RTS, .call = to_rts },
	{ "rts_to_sqd", IN_RTS, to_sqd, .after = is_drained },
	{ "sqd_to_sqd", IN_RTS, to_sqd, drain, .after = is_drained },
	{ "sqd_to_rts", IN_RTS, to_rts, .before = drain },
	{ "sqe_to_rts", READY_TO_SEND, to_rts, fail_a_send, .type = IBV_QPT_UD },
	{ "to_error", IN_RTS, to_error, .after = is_in_error },
	{ "to_reset", IN_RTS, to_reset, .after = is_reset },
	{ "ah", IN_RTS, .type = IBV_QPT_UD },
	{ "attach", READY_TO_SEND, attach, NULL, hears_the_group, .type = IBV_QPT_UD },
	{ "attach_member", READY_TO_SEND, attach, add_other_member, hears_the_group,
	  .type = IBV_QPT_UD },
	{ "attach_chained", READY_TO_SEND, attach, take_the_bucket, hears_the_group,
	  .type = IBV_QPT_UD },
	{ "detach", READY_TO_SEND, detach, join, has_left, .type = IBV_QPT_UD },
};

const size_t subject_count = ARRAY_SIZE(subjects);

void subject_prepare(const struct subject *subject, struct workpiece *piece,
		     struct ibv_device *device)
{
	*piece = (struct workpiece){
		.device = device,
		.end.options = { .type = subject->type ?: IBV_QPT_RC, .srq = subject->srq },
		.end.peer = &piece->end,
		.end.lid = read_number("/sys/class/infiniband/mthca0/ports/1/lid", ""),
		.end.buffer = buffer,
	};
	build(piece, subject->needs);
	if (subject->before)
		subject->before(piece);
}

int subject_call(const struct subject *subject, struct workpiece *piece)
{
	return (subject->call ?: next_stage)(piece);
}

void subject_prove(const struct subject *subject, struct workpiece *piece)
{
	if (subject->after)
		subject->after(piece);
	send_to_self(piece);
}

void workpiece_discard(struct workpiece *piece)
{
	if (piece->end.context)
		CHECK_EQ(ibv_close_device(piece->end.context), 0);
	if (piece->raw.records)
		raw_close(&piece->raw);
	if (piece->forbade_large_pages)
		write_text(LARGE_PAGES, "Y");
}
