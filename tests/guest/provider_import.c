// SPDX-License-Identifier: GPL-2.0-or-later
/* Processes that share a context of mthca0. Needs a subnet manager. */

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/device.h"
#include "lib/ledger.h"
#include "lib/raw.h"

#define IMPORTERS 2
#define SHARE_BYTES 1024
#define RESTORES_BUT_DOES_NOT_SHARE 1

static struct end owner, peer;

/* An end with the owner's PD and MR, and as yet no queues. */
static struct end import_end(void)
{
	struct end end = { .options = owner.options, .lid = owner.lid, .buffer = owner.buffer };

	end.context = ibv_import_device(dup(owner.context->cmd_fd));
	CHECK(end.context);
	end.pd = ibv_import_pd(end.context, owner.pd->handle);
	CHECK(end.pd);
	end.mr = ibv_import_mr(end.pd, owner.mr->handle);
	CHECK(end.mr && end.mr->lkey == owner.mr->lkey && end.mr->length == owner.mr->length);
	return end;
}

static void unimport_end(const struct end *end)
{
	ibv_unimport_mr(end->mr);
	ibv_unimport_pd(end->pd);
	CHECK_EQ(ibv_close_device(end->context), 0);
}

static void send_to_itself(const struct end *end, size_t offset, uint32_t seed)
{
	post_receive(end, seed, offset, GRH_BYTES + 64);
	fill(end->buffer + offset + SHARE_BYTES / 2, 64, seed);
	post_send(end, IBV_WR_SEND, seed, offset + SHARE_BYTES / 2, 64);
	expect_completion(end, seed, IBV_WC_SUCCESS);
	expect_completion(end, seed, IBV_WC_SUCCESS);
	CHECK(is_filled(end->buffer + offset + GRH_BYTES, 64, seed));
}

static void connect_to_itself(struct end *end)
{
	end->peer = end;
	end->cq = ibv_create_cq(end->context, 8, NULL, NULL, 0);
	CHECK(end->cq);
	end->qp = create_qp(end);
	move_to_rtr(end);
	move_to_rts(end);
}

static void open_with_shared_buffer(enum ibv_qp_type type)
{
	link_open(&owner, &peer, (struct link_options){ .type = type });
	CHECK_EQ(ibv_dereg_mr(owner.mr), 0);
	owner.buffer = mmap(NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			    -1, 0);
	owner.mr = ibv_reg_mr(owner.pd, owner.buffer, BUFFER_BYTES, IBV_ACCESS_LOCAL_WRITE);
	CHECK(owner.mr);
}

static void run_importer(size_t offset)
{
	struct end end = import_end();

	connect_to_itself(&end);
	send_to_itself(&end, offset, 1);
	raise(SIGSTOP);

	send_to_itself(&end, offset, 2);
	CHECK(!ibv_destroy_qp(end.qp) && !ibv_destroy_cq(end.cq) && !ibv_destroy_ah(end.ah));
	unimport_end(&end);
}

/* The children are alike, and so have their doorbell records at the same addresses. */
static void importers_have_queues_that_outlive_a_reset(void)
{
	pid_t children[IMPORTERS];
	int status;

	open_with_shared_buffer(IBV_QPT_UD);
	for (int i = 0; i < IMPORTERS; i++) {
		children[i] = fork();
		if (!children[i]) {
			run_importer((i + 1) * SHARE_BYTES);
			exit(0);
		}
		CHECK(waitpid(children[i], &status, WUNTRACED) > 0 && WIFSTOPPED(status));
	}
	exchange(&owner, 1, 64);
	start_reset();
	await_reset_end();
	exchange(&owner, 2, 64);
	for (int i = 0; i < IMPORTERS; i++) {
		kill(children[i], SIGCONT);
		CHECK(waitpid(children[i], &status, 0) > 0 && !status);
	}
	exchange(&owner, 3, 64);

	CHECK(!ibv_destroy_qp(owner.qp) && !ibv_destroy_ah(owner.ah) && !ibv_dereg_mr(owner.mr));
	CHECK_EQ(ibv_dealloc_pd(owner.pd), 0);
}

/* It gets the events of its own queues, and none of those that the others have left behind. */
static void survive_a_reset(struct end *end)
{
	int device_events = 0, qp_events = 0;
	struct ibv_async_event event;

	post_receive(end, 7, 0, 64);
	start_reset();
	expect_completion(end, 7, IBV_WC_WR_FLUSH_ERR);
	await_reset_end();

	while (becomes_readable(end->context->async_fd, false)) {
		CHECK_EQ(ibv_get_async_event(end->context, &event), 0);
		CHECK(event.event_type != IBV_EVENT_QP_FATAL || event.element.qp == end->qp);
		device_events += event.event_type == IBV_EVENT_DEVICE_FATAL;
		qp_events += event.event_type == IBV_EVENT_QP_FATAL;
		ibv_ack_async_event(&event);
	}
	CHECK(device_events == 1 && qp_events == 1);

	move_to(end, IBV_QPS_RESET);
	move_to_rtr(end);
	move_to_rts(end);
	post_receive(end, 8, 0, 64);
	post_send(end, IBV_WR_SEND, 8, SHARE_BYTES, 64);
	expect_completion(end, 8, IBV_WC_SUCCESS);
	expect_completion(end, 8, IBV_WC_SUCCESS);
}

/* The owner and another importer exit without destroying anything. */
static void importer_outlives_the_others(void)
{
	int gone[2], status;
	struct end end;
	char byte;

	CHECK(!prctl(PR_SET_CHILD_SUBREAPER, 1) && !pipe(gone));
	if (!fork()) {
		open_with_shared_buffer(IBV_QPT_RC);
		if (!fork()) {
			end = import_end();
			connect_to_itself(&end);
			exit(0);
		}
		if (fork())
			exit(0);

		end = import_end();
		connect_to_itself(&end);
		close(gone[1]);
		CHECK_EQ(read(gone[0], &byte, 1), 0);
		survive_a_reset(&end);
		exit(0);
	}
	close(gone[1]);
	for (int i = 0; i < 3; i++)
		CHECK(wait(&status) > 0 && !status);
}

/* The new domain is likely to get the PD's memory, and then shows a write to that. */
static void queues_outlive_an_unimported_pd(void)
{
	struct ibv_parent_domain_init_attr attr = {};
	struct ibv_pd *domain;
	struct end end;

	link_create(&owner, &peer, (struct link_options){});
	end = import_end();
	connect_to_itself(&end);
	ibv_unimport_mr(end.mr);
	ibv_unimport_pd(end.pd);

	attr.pd = owner.pd;
	domain = ibv_alloc_parent_domain(owner.context, &attr);
	CHECK(domain);
	CHECK_EQ(ibv_destroy_qp(end.qp), 0);
	CHECK_EQ(ibv_dealloc_pd(domain), 0);
}

static void pd_in_use_is_not_unimported(void)
{
	struct ibv_parent_domain_init_attr attr = {};
	struct ibv_pd *domain;

	link_create(&owner, &peer, (struct link_options){});
	attr.pd = ibv_import_pd(owner.context, ibv_alloc_pd(owner.context)->handle);
	domain = ibv_alloc_parent_domain(owner.context, &attr);
	CHECK(domain);

	errno = 0;
	ibv_unimport_pd(attr.pd);
	CHECK_EQ(errno, EBUSY);
	ibv_unimport_pd(domain);
	CHECK_EQ(errno, EINVAL);
	CHECK(!ibv_dealloc_pd(domain) && !ibv_dealloc_pd(attr.pd));
}

/* The kernel gives out the lowest handle that is free. */
static uint32_t free_handle(void)
{
	struct ibv_pd *pd = ibv_alloc_pd(owner.context);
	uint32_t handle = pd->handle;

	CHECK_EQ(ibv_dealloc_pd(pd), 0);
	return handle;
}

static void importers_come_and_go_until_the_records_run_out(void)
{
	bool memfree = raw_open(0).memfree;
	uint32_t handle;

	link_open(&owner, &peer, (struct link_options){});
	handle = free_handle();
	for (int pages = 2; pages <= RECORD_PAGES; pages += 2) {
		struct end end = import_end();
		struct ibv_cq *cq = ibv_create_cq(end.context, 1, NULL, NULL, 0);

		if (memfree && pages == RECORD_PAGES)
			CHECK(!cq && errno == ENOMEM);
		else
			CHECK(cq && !ibv_destroy_cq(cq));
		unimport_end(&end);
	}
	CHECK_EQ(free_handle(), handle);
	link_clone(&owner, &peer, &owner);
	exchange(&owner, 1, 64);
}

static int open_as_a_32_bit_process_does(void)
{
	static const uint32_t request[2] = { RESTORES_BUT_DOES_NOT_SHARE };
	struct raw_call call = raw_context_call();
	int fd = device_open_node(0, "verbs");

	memcpy(call.driver.bytes, request, sizeof(request));
	call.driver_bytes = sizeof(request);
	call.driver_reply_bytes = sizeof(call.driver_reply);
	CHECK_EQ(raw_send(fd, &call), 0);
	return fd;
}

static void wrong_imports_are_refused(void)
{
	link_create(&owner, &peer, (struct link_options){});
	CHECK(!ibv_import_pd(owner.context, owner.cq->handle) && errno == EINVAL);
	CHECK(!ibv_import_mr(owner.pd, UINT16_MAX) && errno == ENOENT);
	/* It was opened as rdma-core's provider does it. */
	CHECK(!ibv_import_device(raw_open(0).fd) && errno == EOPNOTSUPP);
	CHECK(!ibv_import_device(open_as_a_32_bit_process_does()) && errno == EOPNOTSUPP);
}

static const struct test_case cases[] = {
	CASE(importers_have_queues_that_outlive_a_reset),
	CASE(importer_outlives_the_others),
	CASE(queues_outlive_an_unimported_pd),
	CASE(pd_in_use_is_not_unimported),
	CASE(importers_come_and_go_until_the_records_run_out),
	CASE(wrong_imports_are_refused),
};

int main(int argc, char **argv)
{
	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
