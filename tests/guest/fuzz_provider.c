// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Random verbs through our provider, good and bad, while mthca0 is reset under them. It is
 * meant to run under ASan and TSan too. Needs a subnet manager.
 *
 *   calls      one thread, in a thread domain, that also makes calls which must be refused
 *   threads    a thread for each queue and each CQ, and one that creates, resizes and destroys
 *
 * A post to a lost queue flushes what came before it too. So in every second round the RC QP is
 * left alone, with requests that only the reset can flush.
 */

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/dice.h"
#include "lib/ledger.h"

#define PAUSE_US 2000
#define SERVICE_US 300000

static struct ledger ledger;
static atomic_bool over;
static uint32_t seed;
static bool stranded;		/* the RC QP */

static void receive(enum pair pair)
{
	ledger_receive(&ledger, pair, 1 + below(LEDGER_DEPTH));
}

/* An RC send that found no receive would be retried until the next reset. */
static void send_some(enum pair pair)
{
	struct account *account = ledger.account[pair];
	unsigned int count = 1 + below(LEDGER_DEPTH);

	if (pair == PAIR_RC && account[SENDS].posted + count > account[RECEIVES].posted)
		return;
	(one_in(2) ? ledger_send : ledger_send_ex)(&ledger, pair, count);
}

static void poll_some(enum side side)
{
	(one_in(2) ? ledger_poll : ledger_poll_ex)(&ledger, side, 1 + below(8));
}

static void resize(enum side side)
{
	int err = ibv_resize_cq(ledger_cq(&ledger, side), PAIRS * LEDGER_DEPTH + below(200));

	CHECK(!err || (err == EIO && errno == EIO));
}

static void cycle_qp(void)
{
	const struct end *end = ledger.end;
	struct ibv_qp_init_attr attr = {
		.send_cq = ledger_cq(&ledger, SENDS),
		.recv_cq = ledger_cq(&ledger, RECEIVES),
		.srq = one_in(3) ? ledger.end[PAIR_UD_SRQ].srq : NULL,
		.cap = { below(9), below(9), below(4), below(4), below(200) },
		.qp_type = IBV_QPT_RC + below(3),
	};
	uint32_t *fields[] = {
		&attr.cap.max_send_wr, &attr.cap.max_recv_wr, &attr.cap.max_send_sge,
		&attr.cap.max_recv_sge, &attr.cap.max_inline_data, (uint32_t *)&attr.qp_type,
	};
	uint32_t *field = PICK(fields);
	struct ibv_qp *qp;

	*field = one_in(2) ? spoilt(*field) : *field;
	errno = 0;
	qp = ibv_create_qp(end->pd, &attr);
	CHECK(qp ? !ibv_destroy_qp(qp) : errno);
}

static void cycle_others(void)
{
	const struct end *end = ledger.end;
	struct ibv_srq_init_attr srq_attr = { .attr = { spoilt(4), spoilt(1), 0 } };
	struct ibv_ah_attr path = { .port_num = below(4), .is_global = one_in(2),
				    .grh.sgid_index = below(40), .static_rate = any_word() };
	struct ibv_srq *srq;
	struct ibv_cq *cq;
	struct ibv_ah *ah;

	errno = 0;
	cq = ibv_create_cq(end->context, spoilt(8), NULL, NULL, one_in(4) ? spoilt(0) : 0);
	CHECK(cq ? !ibv_destroy_cq(cq) : errno);
	errno = 0;
	srq = ibv_create_srq(end->pd, &srq_attr);
	CHECK(srq ? !ibv_destroy_srq(srq) : errno);
	errno = 0;
	ah = ibv_create_ah(end->pd, &path);
	CHECK(ah ? !ibv_destroy_ah(ah) : errno);
}

/* The ledger would notice if any of these left a trace. */
static void post_nonsense(enum pair pair)
{
	const struct end *end = &ledger.end[pair];
	struct ibv_recv_wr receive_wr = { .num_sge = 100 + below(INT32_MAX) }, *bad_receive;
	struct ibv_send_wr *bad;
	struct request request;

	prepare(&request, end, IBV_WR_SEND, UINT64_MAX, 0, 8);
	switch (below(4)) {
	case 0:
		request.wr.opcode = IBV_WR_LOCAL_INV + below(INT32_MAX);
		break;
	case 1:
		request.wr.num_sge = 100 + below(UINT32_MAX - 100);
		break;
	case 2:
		request.sge.length = 1U << 31 | any_word();
		break;
	default:
		request.sge.length = 1000 + below(UINT32_MAX - 1000);
		request.wr.send_flags |= IBV_SEND_INLINE;
	}
	errno = 0;
	CHECK(ibv_post_send(end->qp, &request.wr, &bad) && errno && bad == &request.wr);
	errno = 0;
	CHECK((end->srq ? ibv_post_srq_recv(end->srq, &receive_wr, &bad_receive) :
			  ibv_post_recv(end->qp, &receive_wr, &bad_receive)) && errno);
}

/* Any calls in any order, which are then dropped in one of the two ways. */
static void build_nonsense(enum pair pair)
{
	static char data[2048];
	static struct ibv_sge sges[70];
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(ledger.end[pair].qp);

	for (size_t i = 0; i < ARRAY_SIZE(sges); i++)
		sges[i].length = one_in(20) ? spoilt(8) : 8;
	ibv_wr_start(qp);
	qp->wr_id = UINT64_MAX;
	for (int calls = below(24); calls; calls--) {
		struct ibv_data_buf bufs[] = { { data, below(40) }, { data, below(sizeof(data)) } };
		int call = below(6);

		qp->wr_flags = any_word();
		if (call == 0)
			ibv_wr_set_sge(qp, any_word(), any_word(), spoilt(8));
		else if (call == 1)
			ibv_wr_set_sge_list(qp, below(one_in(4) ? ARRAY_SIZE(sges) : 4), sges);
		else if (call == 2)
			ibv_wr_set_inline_data(qp, data, bufs[one_in(4)].length);
		else if (call == 3)
			ibv_wr_set_inline_data_list(qp, below(3), bufs);
		else
			ibv_wr_send(qp);
	}
	if (one_in(2)) {
		ibv_wr_abort(qp);
		return;
	}
	ibv_wr_set_inline_data(qp, data, sizeof(data));
	CHECK(ibv_wr_complete(qp));
}

static void take_event(int timeout_ms)
{
	struct pollfd channel = { .fd = ledger.end->channel->fd, .events = POLLIN };
	struct ibv_cq *cq;
	void *unused;

	CHECK_EQ(ibv_req_notify_cq(ledger_cq(&ledger, RECEIVES), one_in(8)), 0);
	if (poll(&channel, 1, timeout_ms) == 1) {
		CHECK_EQ(ibv_get_cq_event(ledger.end->channel, &cq, &unused), 0);
		ibv_ack_cq_events(cq, 1);
	}
}

static void any_call(uintptr_t unused)
{
	enum pair pair = below(stranded ? PAIR_RC : PAIRS);
	int call = below(200);

	(void)unused;
	if (call < 40)
		receive(pair);
	else if (call < 80)
		send_some(pair);
	else if (call < 140)
		poll_some(below(SIDES));
	else if (call < 160)
		post_nonsense(pair);
	else if (call < 180)
		build_nonsense(pair);
	else if (call < 194)
		take_event(0);
	else if (call < 196)
		resize(below(SIDES));
	else if (call < 198)
		cycle_qp();
	else
		cycle_others();
}

/* One for each queue, one for each CQ, and one for the rest. */
static void own_call(uintptr_t thread)
{
	if (stranded && (thread == PAIR_RC || thread == PAIRS + PAIR_RC))
		return;

	if (thread < PAIRS) {
		receive(thread);
	} else if (thread < 2 * PAIRS) {
		send_some(thread - PAIRS);
	} else if (thread < 2 * PAIRS + SIDES) {
		if (thread - 2 * PAIRS == RECEIVES)
			take_event(PAUSE_US / 1000);
		poll_some(thread - 2 * PAIRS);
	} else if (one_in(8)) {
		resize(below(SIDES));
	} else if (one_in(8)) {
		cycle_qp();
	}
}

static void (*call)(uintptr_t thread);
static atomic_uint calls;

static void *run(void *argument)
{
	dice_seed(seed, (uintptr_t)argument);
	while (!over) {
		call((uintptr_t)argument);
		if (++calls % 4 == 0 || call == own_call)
			usleep(below(2 * PAUSE_US));
	}
	return NULL;
}

/* In SQD the card holds sends back. */
static void strand_requests(void)
{
	move_to(&ledger.end[PAIR_RC], IBV_QPS_SQD);
	receive(PAIR_RC);
	ledger_send(&ledger, PAIR_RC, 1 + below(LEDGER_DEPTH));
}

/* Each way of posting to a lost queue must bring its own flush. */
static void check_flushes(void)
{
	static const struct {
		void (*post)(struct ledger *ledger, enum pair pair, unsigned int count);
		enum side side;
	} ways[] = {
		{ ledger_receive, RECEIVES }, { ledger_send, SENDS }, { ledger_send_ex, SENDS },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		struct account *account = &ledger.account[PAIR_RC][ways[i].side];
		unsigned int flushed = account->flushed, count = 1 + below(LEDGER_DEPTH);

		if (stranded)
			CHECK_EQ(flushed, account->posted);
		ways[i].post(&ledger, PAIR_RC, count);
		ledger_await(&ledger, PAIR_RC, ways[i].side);
		CHECK_EQ(account->flushed, flushed + count);
	}
}

int main(int argc, char **argv)
{
	bool threaded = argc == 4 && !strcmp(argv[1], "threads");
	uintptr_t count = threaded ? 2 * PAIRS + SIDES + 1 : 1;
	unsigned int completions = 0;
	pthread_t threads[count];

	if (argc != 4 || (!threaded && strcmp(argv[1], "calls")))
		errx(2, "usage: fuzz_provider calls|threads SEED RESETS");
	call = threaded ? own_call : any_call;
	ledger_open(&ledger, !threaded);

	for (int round = 0; round < atoi(argv[3]); round++) {
		seed = atoi(argv[2]) * 1000 + round;
		dice_seed(seed, count);
		stranded = round % 2;
		if (stranded)
			strand_requests();
		over = false;
		for (uintptr_t i = 0; i < count; i++)
			CHECK_EQ(pthread_create(&threads[i], NULL, run, (void *)i), 0);
		usleep(SERVICE_US);
		start_reset();
		await_reset_end();
		usleep(SERVICE_US);
		over = true;
		for (uintptr_t i = 0; i < count; i++)
			CHECK_EQ(pthread_join(threads[i], NULL), 0);

		ledger_settle(&ledger);
		check_flushes();
		ledger_reconnect(&ledger, PAIR_RC);
	}
	for (int pair = PAIR_UD; pair <= PAIR_UD_SRQ; pair++)
		completions += ledger.account[pair][RECEIVES].completed;
	printf("%s calls=%u datagrams=%u\n", argv[1], calls, completions);
	ledger_close(&ledger);
	return 0;
}
