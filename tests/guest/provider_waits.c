// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * mthca0 dies just as a verb enters the kernel. The verb must wait for the reset and succeed, and
 * another thread must not wait with it. Needs a subnet manager, and --icount.
 */

#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/device.h"
#include "lib/ledger.h"
#include "lib/model.h"

#define SETTLE_US 20000
#define PORT_DELAY_MS 1000
#define VECTOR_BYTES 32

static struct ledger ledger;
static struct end *const datagram = &ledger.end[PAIR_UD], *const shared = &ledger.end[PAIR_UD_SRQ];
static _Thread_local int calls_until_fault;
static sem_t died;

/* Stands in for the C library's, through which libibverbs enters the kernel. */
int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;
	void *argument;

	va_start(arguments, request);
	argument = va_arg(arguments, void *);
	va_end(arguments);

	if (calls_until_fault && !--calls_until_fault) {
		start_reset();
		sem_post(&died);
	}
	return syscall(SYS_ioctl, fd, request, argument);
}

static void *run_verb(void *verb)
{
	((void (*)(void))verb)();
	return NULL;
}

static void check_that_only_the_verb_waits(void (*verb)(void))
{
	uint64_t incarnation = device_incarnation(0);
	pthread_t thread;

	ledger_open(&ledger, false);
	for (int pair = 0; pair < PAIRS; pair++)
		ledger_receive(&ledger, pair, 3);
	sem_init(&died, 0, 0);
	CHECK_EQ(pthread_create(&thread, NULL, run_verb, verb), 0);
	sem_wait(&died);
	usleep(SETTLE_US);

	ledger_await(&ledger, PAIR_RC, RECEIVES);
	CHECK_EQ(ibv_destroy_ah(shared->ah), 0);
	CHECK_EQ(device_incarnation(0), incarnation);

	CHECK_EQ(pthread_join(thread, NULL), 0);
	await_reset_end();
	shared->ah = datagram->ah;
	ledger_settle(&ledger);
}

/* The first call of this verb and of the next three registers a ring. */
static void create_cq(void)
{
	calls_until_fault = 2;
	CHECK(ibv_create_cq(datagram->context, 1, NULL, NULL, 0));
}

static void resize_cq(void)
{
	calls_until_fault = 2;
	CHECK_EQ(ibv_resize_cq(ledger_cq(&ledger, RECEIVES), 200), 0);
}

static void create_srq(void)
{
	calls_until_fault = 2;
	CHECK(ibv_create_srq(datagram->pd, &(struct ibv_srq_init_attr){ .attr = { 1, 1, 0 } }));
}

static void create_a_qp(void)
{
	struct end end = *datagram;

	end.cq = ledger_cq(&ledger, SENDS);
	calls_until_fault = 2;
	create_qp(&end);
}

static void modify_qp(void)
{
	calls_until_fault = 1;
	move_to(datagram, IBV_QPS_RTS);
}

static void modify_srq(void)
{
	struct ibv_srq_attr attr = { .srq_limit = 1 };

	calls_until_fault = 1;
	CHECK_EQ(ibv_modify_srq(shared->srq, &attr, IBV_SRQ_LIMIT), 0);
}

static void query_srq(void)
{
	struct ibv_srq_attr attr;

	calls_until_fault = 1;
	CHECK_EQ(ibv_query_srq(shared->srq, &attr), 0);
}

/* Only a Tavor's enters the kernel, for a new page. */
static void create_ahs(void)
{
	struct ibv_ah_attr path = path_to_peer(datagram);

	calls_until_fault = 1;
	for (int i = 0; i < sysconf(_SC_PAGESIZE) / VECTOR_BYTES; i++)
		CHECK(ibv_create_ah(datagram->pd, &path));
	query(datagram);
}

static void other_threads_do_not_wait_with_a_verb(void)
{
	static void (*const verbs[])(void) = {
		create_cq, resize_cq, create_srq, create_a_qp, modify_qp, modify_srq, query_srq,
		create_ahs,
	};

	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		check_that_only_the_verb_waits(verbs[i]);
}

static void register_again(void)
{
	calls_until_fault = 1;
	CHECK_EQ(ibv_rereg_mr(datagram->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
			      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ), 0);
}

/* Has @verb start a reset, and counts the MRs that the card gets before its port is opened. */
static uint64_t mrs_before_the_port(void (*verb)(void))
{
	uint64_t starts = model_counter(0, "command_INIT_HCA");
	uint64_t mrs = model_counter(0, "command_SW2HW_MPT");
	pthread_t thread;

	model_tell(0, "fault late ms=%d at=INIT_IB", PORT_DELAY_MS);
	CHECK_EQ(pthread_create(&thread, NULL, run_verb, verb), 0);
	while (model_counter(0, "command_INIT_HCA") == starts)
		usleep(SETTLE_US);
	usleep(PORT_DELAY_MS * 1000 / 2);
	mrs = model_counter(0, "command_SW2HW_MPT") - mrs;

	CHECK_EQ(pthread_join(thread, NULL), 0);
	await_reset_end();
	/* The driver makes queues of its own when a port becomes active. */
	sleep(1);
	return mrs;
}

/* The kernel's consumers do not wait for the MRs of processes. */
static void mr_that_is_being_changed_is_restored_last(void)
{
	uint64_t kernels;

	ledger_open(&ledger, false);
	sem_init(&died, 0, 0);
	sleep(1);
	kernels = mrs_before_the_port(start_reset);
	CHECK_EQ(mrs_before_the_port(register_again), kernels);
	ledger_settle(&ledger);
}

static const struct test_case cases[] = {
	CASE(other_threads_do_not_wait_with_a_verb),
	CASE(mr_that_is_being_changed_is_restored_last),
};

int main(int argc, char **argv)
{
	return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
