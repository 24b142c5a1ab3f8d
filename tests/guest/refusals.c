// SPDX-License-Identifier: GPL-2.0-or-later
/* Has mthca0 refuse each thing that a process can ask. The reasons come on standard input. */

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/cases.h"
#include "lib/device.h"
#include "lib/model.h"
#include "lib/raw.h"

#define NOBODY 65534

static struct ib_uverbs_query_device_resp limits;
static struct raw_context raw;

static void begin(void)
{
	struct raw_call query = raw_query_device_call();

	raw = raw_open(0);
	raw.cq = raw_run(&raw, raw_cq_call(&raw));
	CHECK_EQ(raw_send(raw.fd, &query), 0);
	limits = query.reply.device;
}

/* Since the last call, this process must have caused one record. The reason is a glob. */
static void expect_record(int err, const char *reason)
{
	char trace[16384] = "", caller[64], pattern[512];
	size_t length = 0;
	ssize_t got;
	int records = 0;

	while ((got = read(STDIN_FILENO, trace + length, sizeof(trace) - 1 - length)) > 0)
		length += got;
	snprintf(caller, sizeof(caller), " caller=refusals pid=%d ", getpid());
	snprintf(pattern, sizeof(pattern), "*%serr=-%d: %s", caller, err, reason);
	printf("# wanted: %s\n", pattern);

	for (char *line = strtok(trace, "\n"); line; line = strtok(NULL, "\n")) {
		if (!strstr(line, caller))
			continue;
		printf("# traced: %s\n", strstr(line, caller));
		CHECK_EQ(fnmatch(pattern, line, 0), 0);
		records++;
	}
	CHECK_EQ(records, 1);
}

__attribute__((format(printf, 3, 4)))
static void refused(struct raw_call call, int err, const char *format, ...)
{
	char reason[256];
	va_list args;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	CHECK_EQ(raw_send(raw.fd, &call), err);
	expect_record(err, reason);
}

/* The call with one member changed. */
#define WITH(call, member, value) ({ struct raw_call with = (call); with.member = (value); with; })

static struct raw_object qp_in(enum ibv_qp_type type, enum ibv_qp_state state)
{
	struct raw_object qp = raw_run(&raw, raw_qp_call(&raw, type));

	for (enum ibv_qp_state next = IBV_QPS_INIT; next <= state; next++)
		raw_run(&raw, raw_modify_call(qp, type, next));
	return qp;
}

static void create_qp(void)
{
	struct raw_call call;
	uint32_t wrs, sges, most_inline;

	begin();
	call = raw_qp_call(&raw, IBV_QPT_RC);
	wrs = limits.max_qp_wr;
	sges = limits.max_sge;
	refused(WITH(call, core.qp.max_send_wr, wrs + 1), EINVAL,
		"new QP: max_send_wr is %u, at most %u", wrs + 1, wrs);
	refused(WITH(call, core.qp.max_recv_wr, wrs + 2), EINVAL,
		"new QP: max_recv_wr is %u, at most %u", wrs + 2, wrs);
	refused(WITH(call, core.qp.max_send_sge, sges + 1), EINVAL,
		"new QP: max_send_sge is %u, at most %u", sges + 1, sges);
	refused(WITH(call, core.qp.max_recv_sge, sges + 2), EINVAL,
		"new QP: max_recv_sge is %u, at most %u", sges + 2, sges);

	/* The limit that is named must be the true one. */
	most_inline = raw.memfree ? 460 : 972;
	refused(WITH(call, core.qp.max_inline_data, most_inline + 1), EINVAL,
		"new QP: max_inline_data is %u, at most %u", most_inline + 1, most_inline);
	raw_run(&raw, WITH(call, core.qp.max_inline_data, most_inline));

	refused(WITH(call, core.qp.qp_type, IBV_QPT_DRIVER), EOPNOTSUPP,
		"new QP: qp_type is 255, not RC, UC or UD");
}

static void qp_attributes(void)
{
	struct raw_call call;
	struct raw_object qp;

	begin();
	qp = qp_in(IBV_QPT_RC, IBV_QPS_RESET);
	call = raw_modify_call(qp, IBV_QPT_RC, IBV_QPS_INIT);
	refused(WITH(call, core.modify.pkey_index, limits.max_pkeys), EINVAL,
		"QP %06x: pkey_index is %u, not 0 to %u", qp.number, limits.max_pkeys,
		limits.max_pkeys - 1);
	raw_run(&raw, call);

	call = raw_modify_call(qp, IBV_QPT_RC, IBV_QPS_RTR);
	refused(WITH(call, core.modify.path_mtu, IBV_MTU_4096), EINVAL,
		"QP %06x: path_mtu is 5 (4096 bytes), not 1 to 4 (256 to 2048 bytes)", qp.number);
	refused(WITH(call, core.modify.max_dest_rd_atomic, 200), EINVAL,
		"QP %06x: max_dest_rd_atomic (rdb_per_qp) is 200, not 0 to %u", qp.number,
		limits.max_qp_rd_atom);
	call.core.modify.attr_mask |= IBV_QP_ALT_PATH;
	refused(WITH(call, core.modify.alt_pkey_index, 999), EINVAL,
		"QP %06x: alt_pkey_index is 999, not 0 to %u", qp.number, limits.max_pkeys - 1);
	raw_run(&raw, call);

	call = raw_modify_call(qp, IBV_QPT_RC, IBV_QPS_RTS);
	refused(WITH(call, core.modify.max_rd_atomic, 255), EINVAL,
		"QP %06x: max_rd_atomic is 255, not 0 to %u", qp.number,
		limits.max_qp_init_rd_atom);
	call.core.modify.attr_mask |= IBV_QP_PATH_MIG_STATE;
	refused(WITH(call, core.modify.path_mig_state, 3), EINVAL,
		"QP %06x: path_mig_state is 3, not 0 to 2", qp.number);
}

static void qp_transitions(void)
{
	struct raw_call call;
	struct raw_object qp;
	uint32_t mask;

	begin();
	qp = qp_in(IBV_QPT_RC, IBV_QPS_INIT);
	call = raw_modify_call(qp, IBV_QPT_RC, IBV_QPS_RTR);
	mask = call.core.modify.attr_mask;
	refused(WITH(call, core.modify.attr_mask, mask & ~IBV_QP_DEST_QPN), EINVAL,
		"QP %06x: attr_mask is 0x%x, but INIT to RTR also needs DEST_QPN", qp.number,
		mask & ~IBV_QP_DEST_QPN);
	refused(WITH(call, core.modify.attr_mask, mask | IBV_QP_TIMEOUT), EINVAL,
		"QP %06x: attr_mask is 0x%x, but INIT to RTR takes no TIMEOUT", qp.number,
		mask | IBV_QP_TIMEOUT);

	call = raw_modify_call(qp, IBV_QPT_RC, IBV_QPS_RTS);
	refused(call, EINVAL,
		"QP %06x: there is no transition from INIT to RTS with attr_mask 0x%x",
		qp.number, call.core.modify.attr_mask);
	call.core.modify.attr_mask |= IBV_QP_CUR_STATE;
	refused(WITH(call, core.modify.cur_qp_state, IBV_QPS_RTR), EINVAL,
		"QP %06x: cur_qp_state is RTR, but it is in INIT", qp.number);
}

static void cq_sizes(void)
{
	uint32_t most;

	begin();
	most = limits.max_cqe;
	refused(WITH(raw_cq_call(&raw), core.cq.cqe, most + 1), EINVAL,
		"new CQ: cqe is %u, not 1 to %u", most + 1, most);
	refused(raw_resize_call(&raw, most + 1), EINVAL, "resized CQ: cqe is %u, not 1 to %u",
		most + 1, most);
}

static struct raw_call modify_srq_call(struct raw_object srq, uint32_t mask, uint32_t value)
{
	return (struct raw_call){
		.command = IB_USER_VERBS_CMD_MODIFY_SRQ,
		.core_bytes = sizeof(struct ib_uverbs_modify_srq),
		.core.modify_srq = { .srq_handle = srq.handle, .attr_mask = mask, .max_wr = value,
				     .srq_limit = value },
	};
}

static void srqs(void)
{
	struct raw_object srq, qp;
	struct raw_call call;

	begin();
	call = raw_srq_call(&raw);
	refused(WITH(call, core.srq.max_wr, 1 << 20), EINVAL,
		"new SRQ: max_wr is 1048576, at most %u", limits.max_srq_wr);
	refused(WITH(call, core.srq.max_sge, 99), EINVAL, "new SRQ: max_sge is 99, at most %u",
		limits.max_srq_sge);

	srq = raw_run(&raw, WITH(call, core.srq.max_wr, 7));
	refused(modify_srq_call(srq, IBV_SRQ_MAX_WR, 9), EINVAL,
		"SRQ %06x: max_wr cannot change from 7 to 9", srq.number);
	refused(modify_srq_call(srq, IBV_SRQ_LIMIT, 9), EINVAL,
		"SRQ %06x: srq_limit is 9, at most %d", srq.number, raw.memfree ? 7 : 8);
	if (raw.memfree)
		return;

	raw.pd = raw_run(&raw, raw_pd_call());
	raw.ring = raw_run(&raw, raw_mr_call(&raw));
	call = WITH(raw_qp_call(&raw, IBV_QPT_RC), core.qp.is_srq, 1);
	qp = raw_run(&raw, WITH(call, core.qp.srq_handle, srq.handle));
	refused(raw_modify_call(qp, IBV_QPT_RC, IBV_QPS_INIT), EINVAL,
		"QP %06x: it is in PD %u and its SRQ in PD *, but a Tavor needs one PD", qp.number,
		raw.pd.number);
}

static void regions(void)
{
	void *read_only = map_pages(RING_BYTES, PROT_READ);
	struct raw_call call;

	begin();
	call = raw_mr_call(&raw);
	refused(WITH(call, core.mr.length, 0), EINVAL,
		"new MR: 0 bytes from iova 0x0 are none, or wrap around");
	refused(WITH(call, core.mr.start, (uintptr_t)read_only), EFAULT,
		"new MR: cannot pin %d bytes at %p, which must be ordinary memory *", RING_BYTES,
		read_only);
	refused(raw_destroy_call(raw.ring), EBUSY, "MR %08x: it is the ring of 1 queues",
		raw.ring.number);
	refused(WITH(raw_cq_call(&raw), driver.cq.lkey, 0xbad), EINVAL,
		"ring: lkey 00000bad is no MR of this context in PD %u, *", raw.pd.number);
}

/* Root has no limit. The user changes first, since only a node's opener may write to it. */
static void locked_memory(void)
{
	const int limit = 16 * PAGE_BYTES;

	CHECK_EQ(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ limit, limit }), 0);
	CHECK_EQ(setresuid(NOBODY, NOBODY, NOBODY), 0);
	begin();
	raw.memory = map_pages(limit, PROT_READ | PROT_WRITE);
	refused(WITH(raw_mr_call(&raw), core.mr.length, limit), ENOMEM,
		"new MR: cannot pin %d bytes at %p, with %d pinned and RLIMIT_MEMLOCK at %d",
		limit, raw.memory, RING_BYTES + 2 * PAGE_BYTES * raw.memfree, limit);
}

static void doorbells(void)
{
	struct raw_call call;
	char reason[128];

	begin();
	CHECK(mmap(NULL, 2 * PAGE_BYTES, PROT_WRITE, MAP_SHARED, raw.fd, 0) == MAP_FAILED);
	snprintf(reason, sizeof(reason),
		 "doorbell page: cannot map %d shared bytes; it takes %d shared", 2 * PAGE_BYTES,
		 PAGE_BYTES);
	expect_record(EINVAL, reason);
	if (!raw.memfree)
		return;

	call = raw_cq_call(&raw);
	refused(WITH(call, driver.cq.arm_db_index, RECORDS), EINVAL,
		"doorbell record: index is %d, at most %d", RECORDS, RECORDS - 1);
	refused(WITH(call, driver.cq.arm_db_page, 8), EINVAL,
		"doorbell record 0: 0x8 is not the address of a page");
	refused(WITH(call, driver.cq.arm_db_page, RECORD_PAGE_BYTES), EINVAL,
		"doorbell record 0: its page is at %p, not 0x1000", raw.records);
	call.driver.cq.arm_db_index = 5 * PAGE_RECORDS;
	refused(WITH(call, driver.cq.arm_db_page, RECORD_PAGE_BYTES), EFAULT,
		"doorbell page: cannot pin 4096 bytes at 0x1000, *");
}

static void private_data(void)
{
	uint8_t *pages = map_pages(2 * PAGE_BYTES, PROT_READ | PROT_WRITE);

	begin();
	const struct {
		const char *object;
		struct raw_call call;
	} calls[] = {
		{ "new PD", raw_pd_call() },
		{ "new CQ", raw_cq_call(&raw) },
		{ "new SRQ", raw_srq_call(&raw) },
		{ "new QP", raw_qp_call(&raw, IBV_QPT_RC) },
		{ "resized CQ", raw_resize_call(&raw, 100) },
	};

	CHECK_EQ(mprotect(pages + PAGE_BYTES, PAGE_BYTES, PROT_READ), 0);
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		struct raw_call call = calls[i].call;

		if (call.driver_bytes)
			refused(WITH(call, driver_bytes, 4), EINVAL,
				"%s: cannot use the library's request of 4 bytes, where %u are expected",
				calls[i].object, call.driver_bytes);
		call.reply_to = pages + PAGE_BYTES - call.core_reply_bytes;
		if (call.driver_reply_bytes)
			refused(call, EFAULT, "%s: cannot write to the library's reply of %u bytes",
				calls[i].object, call.driver_reply_bytes);
	}
}

static void full_group(void)
{
	begin();
	for (uint32_t i = 0; i < limits.max_mcast_qp_attach; i++)
		raw_run(&raw, raw_attach_call(qp_in(IBV_QPT_UD, IBV_QPS_RESET), 1));
	refused(raw_attach_call(qp_in(IBV_QPT_UD, IBV_QPS_RESET), 1), ENOMEM,
		"group ff00::*: full with %u QPs", limits.max_mcast_qp_attach);
}

static void failed_commands(void)
{
	struct raw_object qp, srq;

	begin();
	qp = qp_in(IBV_QPT_UD, IBV_QPS_INIT);
	srq = raw_run(&raw, raw_srq_call(&raw));
	const struct {
		const char *command;
		struct raw_call call;
	} calls[] = {
		/* A longer region could get large pages, and then a second try. */
		{ "SW2HW_MPT", WITH(raw_mr_call(&raw), core.mr.length, 1) },
		{ "SW2HW_CQ", raw_cq_call(&raw) },
		{ "RESIZE_CQ", raw_resize_call(&raw, 100) },
		{ "SW2HW_SRQ", raw_srq_call(&raw) },
		{ "ARM_SRQ", modify_srq_call(srq, IBV_SRQ_LIMIT, 1) },
		{ "QUERY_SRQ", raw_query_call(srq) },
		{ "INIT2RTR_QP", raw_modify_call(qp, IBV_QPT_UD, IBV_QPS_RTR) },
		{ "QUERY_QP", raw_query_call(qp) },
		{ "MGID_HASH", raw_attach_call(qp, 2) },
		{ "WRITE_MGM", raw_attach_call(qp, 2) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		model_tell(0, "fault status status=6 at=%s", calls[i].command);
		refused(calls[i].call, EBUSY,
			"%s of ??????: the firmware answers RESOURCE_BUSY (status 0x06)",
			calls[i].command);
	}
}

static void repeated_mistake(void)
{
	struct raw_call call;

	begin();
	call = raw_modify_call(qp_in(IBV_QPT_RC, IBV_QPS_INIT), IBV_QPT_RC, IBV_QPS_RTR);
	for (int i = 0; i < 100; i++)
		refused(WITH(call, core.modify.path_mtu, IBV_MTU_4096), EINVAL, "*path_mtu*");
}

static const struct test_case cases[] = {
	CASE(create_qp),
	CASE(qp_attributes),
	CASE(qp_transitions),
	CASE(cq_sizes),
	CASE(srqs),
	CASE(regions),
	CASE(locked_memory),
	CASE(doorbells),
	CASE(private_data),
	CASE(full_group),
	CASE(failed_commands),
	CASE(repeated_mistake),
};

int main(int argc, char **argv)
{
	CHECK_EQ(fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK), 0);
	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
