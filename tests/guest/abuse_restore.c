// SPDX-License-Identifier: GPL-2.0-or-later
/* What our provider would not ask of the driver's methods for restoring queues, or of a ring. */

#include <errno.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/ledger.h"
#include "lib/link.h"
#include "lib/model.h"
#include "lib/raw.h"

/* The ABI, written out a second time so that a change of it fails here. */
enum { RESTORE_CQ = 0x1000, RESTORE_SRQ, RESTORE_QP, WAKE_CQ };
enum { ATTR_HANDLE = 0x1000, ATTR_REQUEST, ATTR_RESPONSE };

static struct end sender, receiver;
static uint32_t response[2];

/* Returns 0 or an errno. */
static int call(int fd, uint16_t object, uint16_t method, uint32_t handle, uint32_t epoch,
		uint32_t number)
{
	uint16_t count = method == WAKE_CQ ? 1 : 3;
	struct {
		struct ib_uverbs_ioctl_hdr header;
		struct ib_uverbs_attr attr[3];
	} command = {
		.header = {
			.length = sizeof(command.header) + count * sizeof(command.attr[0]),
			.object_id = object,
			.method_id = method,
			.num_attrs = count,
			.driver_id = RDMA_DRIVER_MTHCA,
		},
		.attr = {
			{ .attr_id = ATTR_HANDLE, .data = handle },
			{ .attr_id = ATTR_REQUEST, .len = 8,
			  .data = (uint64_t)number << 32 | epoch },
			{ .attr_id = ATTR_RESPONSE, .len = 8, .data = (uintptr_t)response },
		},
	};

	return ioctl(fd, RDMA_VERBS_IOCTL, &command) ? errno : 0;
}

static uint32_t *map_epoch(size_t pages, int protection)
{
	return mmap(NULL, pages * getpagesize(), protection, MAP_SHARED, sender.context->cmd_fd,
		    getpagesize());
}

static void epoch_page_is_never_writable(void)
{
	uint32_t *epoch;

	link_open(&sender, &receiver, (struct link_options){});
	CHECK(map_epoch(1, PROT_READ | PROT_WRITE) == MAP_FAILED && errno == EINVAL);
	CHECK(map_epoch(2, PROT_READ) == MAP_FAILED && errno == EINVAL);
	epoch = map_epoch(1, PROT_READ);
	CHECK(epoch != MAP_FAILED && *epoch & 1);
	CHECK(mprotect(epoch, getpagesize(), PROT_READ | PROT_WRITE) && errno == EACCES);
}

static int restore_qp(uint32_t handle, uint32_t epoch, uint32_t number)
{
	return call(sender.context->cmd_fd, UVERBS_OBJECT_QP, RESTORE_QP, handle, epoch, number);
}

static void wrong_requests_change_nothing(void)
{
	uint32_t epoch, handle, qpn;
	uint64_t transitions;

	link_open(&sender, &receiver, (struct link_options){ .type = IBV_QPT_UD });
	epoch = *map_epoch(1, PROT_READ);
	handle = sender.qp->handle;
	qpn = sender.qp->qp_num;
	transitions = model_counter(0, "command_RST2INIT_QP");

	CHECK_EQ(restore_qp(handle, epoch + 2, qpn), EAGAIN);
	CHECK_EQ(restore_qp(handle, epoch - 1, qpn), EAGAIN);
	CHECK_EQ(restore_qp(handle, 0, qpn), EAGAIN);
	CHECK_EQ(restore_qp(handle, epoch, qpn + 1), ENOENT);
	CHECK_EQ(restore_qp(sender.cq->handle, epoch, qpn), EINVAL);

	/* The card has the QP already. */
	CHECK_EQ(restore_qp(handle, epoch, qpn), 0);
	CHECK_EQ(response[0], 1);
	/* The driver's witness may come with its one QP meanwhile, but not five times. */
	for (int i = 0; i < 4; i++)
		CHECK_EQ(restore_qp(handle, epoch, qpn), 0);
	CHECK(model_counter(0, "command_RST2INIT_QP") - transitions < 5);
	exchange(&sender, 1, 100);
}

static void cq_that_was_never_lost_is_not_woken(void)
{
	link_open(&sender, &receiver, (struct link_options){});
	CHECK_EQ(call(sender.context->cmd_fd, UVERBS_OBJECT_CQ, WAKE_CQ, sender.cq->handle, 0, 0),
		 EINVAL);
	CHECK(!becomes_readable(sender.channel->fd, false));
}

static void context_without_the_handshake_is_refused(void)
{
	struct raw_context raw = raw_open(0);

	raw.cq = raw_run(&raw, raw_cq_call(&raw));
	CHECK_EQ(call(raw.fd, UVERBS_OBJECT_CQ, RESTORE_CQ, raw.cq.handle, 3, raw.cq.number),
		 EOPNOTSUPP);
	CHECK_EQ(call(raw.fd, UVERBS_OBJECT_CQ, WAKE_CQ, raw.cq.handle, 0, 0), EOPNOTSUPP);
}

/* Its PD would be used again, while the card may still write to the ring. */
static void ring_that_the_card_has_kept_stays_in_its_pd(void)
{
	struct raw_context raw = raw_open(0);
	struct raw_call move = {
		.command = IB_USER_VERBS_CMD_REREG_MR,
		.core_bytes = sizeof(move.core.rereg),
		.core_reply_bytes = sizeof(struct ib_uverbs_rereg_mr_resp),
		.core.rereg = {
			.mr_handle = raw.ring.handle,
			.flags = IBV_REREG_MR_CHANGE_PD,
			.pd_handle = raw.pd.handle,
		},
	};

	CHECK_EQ(raw_send(raw.fd, &move), 0);
	raw.cq = raw_run(&raw, raw_cq_call(&raw));
	move.core.rereg.pd_handle = raw_run(&raw, raw_pd_call()).handle;
	CHECK_EQ(raw_send(raw.fd, &move), EBUSY);

	model_tell(0, "fault status at=HW2SW_CQ count=2");
	raw_destroy(&raw, raw.cq);
	CHECK_EQ(raw_send(raw.fd, &move), EBUSY);

	/* That ends the quarantine. */
	start_reset();
	await_reset_end();
}

static const struct test_case cases[] = {
	CASE(epoch_page_is_never_writable),
	CASE(wrong_requests_change_nothing),
	CASE(cq_that_was_never_lost_is_not_woken),
	CASE(context_without_the_handshake_is_refused),
	CASE(ring_that_the_card_has_kept_stays_in_its_pd),
};

int main(int argc, char **argv)
{
	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
