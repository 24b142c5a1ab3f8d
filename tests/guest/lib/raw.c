// SPDX-License-Identifier: GPL-2.0-or-later

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cases.h"
#include "device.h"
#include "raw.h"

#define COMMAND(name) IB_USER_VERBS_CMD_##name
#define SIZE(name) sizeof(struct ib_uverbs_##name)
#define QUEUE_DEPTH 4
#define MULTICAST_LID 0xc001

int raw_send(int fd, struct raw_call *call)
{
	uint8_t request[SIZE(cmd_hdr) + sizeof(call->core) + sizeof(call->driver)];
	uint8_t reply[sizeof(call->reply) + sizeof(call->driver_reply)] = {};
	size_t length = SIZE(cmd_hdr) + call->core_bytes + call->driver_bytes;
	uint64_t reply_to = (uintptr_t)(call->reply_to ?: reply);
	struct ib_uverbs_cmd_hdr header = {
		.command = call->command,
		.in_words = length / 4,
		.out_words = (call->core_reply_bytes + call->driver_reply_bytes) / 4,
	};

	if (call->core_reply_bytes)
		memcpy(&call->core, &reply_to, sizeof(reply_to));
	memcpy(request, &header, sizeof(header));
	memcpy(request + sizeof(header), &call->core, call->core_bytes);
	memcpy(request + sizeof(header) + call->core_bytes, &call->driver, call->driver_bytes);
	if (write(fd, request, length) < 0)
		return errno;
	memcpy(&call->reply, reply, call->core_reply_bytes);
	memcpy(&call->driver_reply, reply + call->core_reply_bytes, call->driver_reply_bytes);
	return 0;
}

struct raw_object raw_created(const struct raw_call *call)
{
	struct raw_object object = { call->command, call->reply.handle, call->driver_reply.number };

	if (call->command == COMMAND(REG_MR))
		object.number = call->reply.mr.lkey;
	if (call->command == COMMAND(CREATE_QP))
		object.number = call->reply.qp.qpn;
	return object;
}

static struct raw_call new_call(uint32_t command, size_t core, size_t driver, size_t core_reply,
				size_t driver_reply)
{
	struct raw_call call;

	memset(&call, 0, sizeof(call));
	call.command = command;
	call.core_bytes = core;
	call.driver_bytes = driver;
	call.core_reply_bytes = core_reply;
	call.driver_reply_bytes = driver_reply;
	return call;
}

struct raw_call raw_context_call(void)
{
	return new_call(COMMAND(GET_CONTEXT), SIZE(get_context), 0, SIZE(get_context_resp),
			sizeof(struct mthca_alloc_ucontext_resp));
}

struct raw_call raw_query_device_call(void)
{
	return new_call(COMMAND(QUERY_DEVICE), SIZE(query_device), 0, SIZE(query_device_resp), 0);
}

struct raw_call raw_pd_call(void)
{
	return new_call(COMMAND(ALLOC_PD), SIZE(alloc_pd), 0, SIZE(alloc_pd_resp),
			sizeof(struct mthca_alloc_pd_resp));
}

struct raw_call raw_mr_call(const struct raw_context *context)
{
	struct raw_call call = new_call(COMMAND(REG_MR), SIZE(reg_mr), sizeof(call.driver.mr),
					SIZE(reg_mr_resp), 0);

	call.core.mr.start = (uintptr_t)context->memory;
	call.core.mr.length = RING_BYTES;
	call.core.mr.pd_handle = context->pd.handle;
	call.core.mr.access_flags = IBV_ACCESS_LOCAL_WRITE;
	return call;
}

static void place_record(const struct raw_context *context, bool upper, __u32 *index, __u64 *page)
{
	*index = upper ? RECORDS - 1 - context->record : context->record;
	*page = (uintptr_t)context->records + *index / PAGE_RECORDS * RECORD_PAGE_BYTES;
}

struct raw_call raw_cq_call(const struct raw_context *context)
{
	struct raw_call call = new_call(COMMAND(CREATE_CQ), SIZE(create_cq), sizeof(call.driver.cq),
					SIZE(create_cq_resp), sizeof(struct mthca_create_cq_resp));
	struct mthca_create_cq *cq = &call.driver.cq;

	call.core.cq.cqe = 2 * QUEUE_DEPTH;
	call.core.cq.comp_channel = -1;
	cq->lkey = context->ring.number;
	cq->pdn = context->pd.number;
	place_record(context, false, &cq->arm_db_index, &cq->arm_db_page);
	place_record(context, true, &cq->set_db_index, &cq->set_db_page);
	return call;
}

struct raw_call raw_resize_call(const struct raw_context *context, uint32_t entries)
{
	struct raw_call call = new_call(COMMAND(RESIZE_CQ), SIZE(resize_cq),
					sizeof(call.driver.resize), SIZE(resize_cq_resp), 0);

	call.core.resize.cq_handle = context->cq.handle;
	call.core.resize.cqe = entries;
	call.driver.resize.lkey = context->ring.number;
	return call;
}

struct raw_call raw_srq_call(const struct raw_context *context)
{
	struct raw_call call = new_call(COMMAND(CREATE_SRQ), SIZE(create_srq),
					sizeof(call.driver.srq), SIZE(create_srq_resp),
					sizeof(struct mthca_create_srq_resp));

	call.core.srq.pd_handle = context->pd.handle;
	call.core.srq.max_wr = QUEUE_DEPTH;
	call.core.srq.max_sge = 1;
	call.driver.srq.lkey = context->ring.number;
	place_record(context, true, &call.driver.srq.db_index, &call.driver.srq.db_page);
	return call;
}

struct raw_call raw_qp_call(const struct raw_context *context, enum ibv_qp_type type)
{
	struct raw_call call = new_call(COMMAND(CREATE_QP), SIZE(create_qp), sizeof(call.driver.qp),
					SIZE(create_qp_resp), 0);
	struct mthca_create_qp *qp = &call.driver.qp;

	call.core.qp = (struct ib_uverbs_create_qp){
		.pd_handle = context->pd.handle,
		.send_cq_handle = context->cq.handle,
		.recv_cq_handle = context->cq.handle,
		.max_send_wr = QUEUE_DEPTH,
		.max_recv_wr = QUEUE_DEPTH,
		.max_send_sge = 1,
		.max_recv_sge = 1,
		.qp_type = type,
	};
	qp->lkey = context->ring.number;
	place_record(context, false, &qp->sq_db_index, &qp->sq_db_page);
	place_record(context, true, &qp->rq_db_index, &qp->rq_db_page);
	return call;
}

static uint32_t needed_attributes(enum ibv_qp_type type, enum ibv_qp_state state)
{
	uint32_t reliable = type == IBV_QPT_RC ? ~0 : 0, connected = type != IBV_QPT_UD ? ~0 : 0;

	switch (state) {
	case IBV_QPS_INIT:
		return IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (connected ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY);
	case IBV_QPS_RTR:
		return (connected & (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				     IBV_QP_RQ_PSN)) |
		       (reliable & (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
	case IBV_QPS_RTS:
		return IBV_QP_SQ_PSN | (reliable & (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
						    IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));
	default:
		return 0;
	}
}

struct raw_call raw_modify_call(struct raw_object qp, enum ibv_qp_type type,
				enum ibv_qp_state state)
{
	struct raw_call call = new_call(COMMAND(MODIFY_QP), SIZE(modify_qp), 0, 0, 0);

	call.core.modify = (struct ib_uverbs_modify_qp){
		.qp_handle = qp.handle,
		.attr_mask = IBV_QP_STATE | needed_attributes(type, state),
		.qp_state = state,
		.port_num = 1,
		.dest = { .dlid = 1, .port_num = 1 },
		.alt_port_num = 1,
		.alt_dest = { .dlid = 1, .port_num = 1 },
		.dest_qp_num = qp.number,
		.path_mtu = IBV_MTU_1024,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.timeout = 14,
		.en_sqd_async_notify = 1,
	};
	return call;
}

struct raw_call raw_attach_call(struct raw_object qp, uint32_t group)
{
	struct raw_call call = new_call(COMMAND(ATTACH_MCAST), SIZE(attach_mcast), 0, 0, 0);

	call.core.group.qp_handle = qp.handle;
	call.core.group.mlid = MULTICAST_LID;
	call.core.group.gid[0] = 0xff;
	/* Scrambled, or the firmware's hash would keep neighbours apart. */
	for (size_t i = 8; i < sizeof(call.core.group.gid); i++) {
		group = group * 1664525 + 1013904223;
		call.core.group.gid[i] = group >> 24;
	}
	return call;
}

struct raw_call raw_detach_call(struct raw_object qp, uint32_t group)
{
	struct raw_call call = raw_attach_call(qp, group);

	call.command = COMMAND(DETACH_MCAST);
	return call;
}

static struct raw_call queue_call(uint32_t command, struct raw_object queue, size_t reply_bytes)
{
	struct raw_call call = new_call(command, sizeof(call.core.queue), 0, reply_bytes, 0);

	call.core.queue.cq_handle = queue.handle;
	return call;
}

struct raw_call raw_query_call(struct raw_object queue)
{
	if (queue.created_by == COMMAND(CREATE_SRQ))
		return queue_call(COMMAND(QUERY_SRQ), queue, SIZE(query_srq_resp));
	return queue_call(COMMAND(QUERY_QP), queue, SIZE(query_qp_resp));
}

struct raw_call raw_destroy_call(struct raw_object object)
{
	struct raw_call call;

	switch (object.created_by) {
	case COMMAND(CREATE_CQ):
		return queue_call(COMMAND(DESTROY_CQ), object, SIZE(destroy_cq_resp));
	case COMMAND(CREATE_SRQ):
		return queue_call(COMMAND(DESTROY_SRQ), object, SIZE(destroy_srq_resp));
	case COMMAND(CREATE_QP):
		return queue_call(COMMAND(DESTROY_QP), object, SIZE(destroy_qp_resp));
	}
	call = new_call(object.created_by == COMMAND(REG_MR) ? COMMAND(DEREG_MR) :
			COMMAND(DEALLOC_PD), sizeof(object.handle), 0, 0, 0);
	call.core.handle = object.handle;
	return call;
}

struct raw_object raw_run(const struct raw_context *context, struct raw_call call)
{
	CHECK_EQ(raw_send(context->fd, &call), 0);
	return raw_created(&call);
}

void raw_destroy(const struct raw_context *context, struct raw_object object)
{
	raw_run(context, raw_destroy_call(object));
}

void *map_pages(size_t bytes, int protection)
{
	void *pages = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(pages != MAP_FAILED);
	return pages;
}

struct raw_context raw_open(int card)
{
	struct raw_call call = raw_context_call();
	struct raw_context context = {
		.fd = device_open_node(card, "verbs"),
		.records = map_pages(RECORD_PAGES * RECORD_PAGE_BYTES, PROT_READ | PROT_WRITE),
		.memory = map_pages(RING_BYTES, PROT_READ | PROT_WRITE),
	};

	CHECK_EQ(raw_send(context.fd, &call), 0);
	context.async_fd = call.reply.context.async_fd;
	context.qp_table_size = call.driver_reply.context.qp_tab_size;
	context.memfree = call.driver_reply.context.uarc_size;
	CHECK(!context.memfree ||
	      call.driver_reply.context.uarc_size == RECORD_PAGES * RECORD_PAGE_BYTES);
	context.pd = raw_run(&context, raw_pd_call());
	context.ring = raw_run(&context, raw_mr_call(&context));
	return context;
}

void raw_close(struct raw_context *context)
{
	CHECK_EQ(close(context->async_fd), 0);
	CHECK_EQ(close(context->fd), 0);
	munmap(context->records, RECORD_PAGES * RECORD_PAGE_BYTES);
	munmap(context->memory, RING_BYTES);
}
