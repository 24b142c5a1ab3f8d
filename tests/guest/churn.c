// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Creates, changes, maps and destroys verbs objects on mthca0 until its time is up. Resets
 * and removals may fail any call, but not a destroy on a device that stays. Each round is a
 * process, and some exit with all that they hold.
 */

#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "lib/cases.h"
#include "lib/dice.h"

enum { WHOLE = 10, CUT_SHORT };

static bool device_stays;
static char buffer[64 * 1024];

static void *need(void *object)
{
	if (!object)
		exit(CUT_SHORT);
	return object;
}

static void destroyed(int result)
{
	CHECK(!result || (result == EIO && !device_stays));
}

static struct ibv_context *open_first_card(void)
{
	struct ibv_device **device = need(ibv_get_device_list(NULL));

	while (*device && !strcmp(ibv_get_device_name(*device), "mthca1"))
		device++;
	return need(ibv_open_device(need(*device)));
}

static void use_qp(struct ibv_qp *qp, struct ibv_mr *mr)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	struct ibv_sge sge = { (uintptr_t)buffer, 64, mr->lkey };
	struct ibv_recv_wr receive = { .sg_list = &sge, .num_sge = 1 }, *refused;
	union ibv_gid group = { .raw = { 0xff, 0x12, [15] = below(4) } };
	struct ibv_wc completion;

	if (ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY))
		return;
	if (!ibv_attach_mcast(qp, &group, 0xc001)) {
		ibv_post_recv(qp, &receive, &refused);
		destroyed(ibv_detach_mcast(qp, &group, 0xc001));
	}
	attr.qp_state = IBV_QPS_ERR;
	destroyed(ibv_modify_qp(qp, &attr, IBV_QP_STATE));
	ibv_poll_cq(qp->recv_cq, 1, &completion);
}

static void use_queues(struct ibv_pd *pd)
{
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_UD, .cap = { 4, 4, 1, 1, 0 } };
	struct ibv_srq_init_attr shared = { .attr = { 4, 1, 0 } };
	struct ibv_mr *mr = need(ibv_reg_mr(pd, buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE));
	struct ibv_cq *cq = need(ibv_create_cq(pd->context, 8, NULL, NULL, 0));
	struct ibv_srq *srq = need(ibv_create_srq(pd, &shared));
	struct ibv_qp *qp;

	init.send_cq = cq;
	init.recv_cq = cq;
	qp = need(ibv_create_qp(pd, &init));
	use_qp(qp, mr);
	ibv_resize_cq(cq, 64);

	if (device_stays && !fork()) {
		usleep(below(100000));
		ibv_req_notify_cq(cq, 0);
		_exit(0);
	}
	if (!below(8))
		exit(WHOLE);

	destroyed(ibv_destroy_qp(qp));
	destroyed(ibv_destroy_srq(srq));
	destroyed(ibv_destroy_cq(cq));
	destroyed(ibv_dereg_mr(mr));
}

int main(int argc, char **argv)
{
	int outcomes[CUT_SHORT + 1] = {};
	time_t end;

	if (argc != 4)
		errx(2, "usage: churn SEED SECONDS stays|goes");
	device_stays = !strcmp(argv[3], "stays");
	end = time(NULL) + atoi(argv[2]);

	for (int round = 0; time(NULL) < end; round++) {
		int status;

		dice_seed(atoi(argv[1]), round);
		if (!fork()) {
			struct ibv_pd *pd = need(ibv_alloc_pd(open_first_card()));

			for (int i = 0; i < 4; i++)
				use_queues(pd);
			exit(WHOLE);
		}
		if (wait(&status) < 0 || !WIFEXITED(status) || WEXITSTATUS(status) < WHOLE)
			errx(1, "round %d ended with wait status %#x", round, status);
		outcomes[WEXITSTATUS(status)]++;
		usleep(below(50000));
	}
	printf("whole=%d cut_short=%d\n", outcomes[WHOLE], outcomes[CUT_SHORT]);
	return 0;
}
