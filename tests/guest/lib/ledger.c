// SPDX-License-Identifier: GPL-2.0-or-later

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "device.h"
#include "ledger.h"

#define PATIENCE_SECONDS 60
#define BUFFER_SIZE 64
#define MESSAGE "in its own place"
#define MESSAGE_BYTES (sizeof(MESSAGE) - 1)

static uint64_t incarnation;

void start_reset(void)
{
	char command[128];

	incarnation = device_incarnation(0);
	snprintf(command, sizeof(command), "devlink health test pci/%s reporter fw_fatal",
		 device_pci_address(0));
	/* A sanitizer's runtime is for this program alone. */
	unsetenv("LD_PRELOAD");
	CHECK_EQ(system(command), 0);
}

void await_reset_end(void)
{
	device_await_return(0, incarnation);
	device_await_subnet();
	note_progress();
}

struct ibv_cq *ledger_cq(const struct ledger *ledger, enum side side)
{
	return ibv_cq_ex_to_cq(ledger->cq[side]);
}

static void open_domains(struct ledger *ledger, struct end *end, bool one_thread)
{
	struct ibv_parent_domain_init_attr parent = {};
	struct ibv_port_attr port;

	end->context = ibv_open_device(device_find(0));
	CHECK(end->context);
	CHECK_EQ(ibv_query_port(end->context, 1, &port), 0);
	end->lid = port.lid;
	end->channel = ibv_create_comp_channel(end->context);
	ledger->base_pd = ibv_alloc_pd(end->context);
	CHECK(end->channel && ledger->base_pd);
	if (one_thread) {
		ledger->td = ibv_alloc_td(end->context, &(struct ibv_td_init_attr){});
		CHECK(ledger->td);
	}
	parent.pd = ledger->base_pd;
	parent.td = ledger->td;
	end->pd = ibv_alloc_parent_domain(end->context, &parent);
	end->buffer = calloc(PAIRS * LEDGER_BUFFERS, BUFFER_SIZE);
	CHECK(end->pd && end->buffer);
	end->mr = ibv_reg_mr(end->pd, end->buffer, PAIRS * LEDGER_BUFFERS * BUFFER_SIZE,
			     IBV_ACCESS_LOCAL_WRITE);
	CHECK(end->mr);
}

static void open_pair(struct ledger *ledger, enum pair pair)
{
	struct ibv_srq_init_attr srq = { .attr = { LEDGER_DEPTH, 2, 0 } };
	struct end *end = &ledger->end[pair];
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = ledger_cq(ledger, SENDS),
		.recv_cq = ledger_cq(ledger, RECEIVES),
		.cap = { LEDGER_DEPTH, LEDGER_DEPTH, 1, 2, MESSAGE_BYTES },
		.qp_type = pair == PAIR_RC ? IBV_QPT_RC : IBV_QPT_UD,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = end->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};

	if (pair == PAIR_UD_SRQ) {
		end->srq = ibv_create_srq(end->pd, &srq);
		CHECK(end->srq);
	}
	attr.srq = end->srq;
	end->options = (struct link_options){ .type = attr.qp_type, .mtu = IBV_MTU_1024 };
	end->peer = end;
	end->qp = ibv_create_qp_ex(end->context, &attr);
	CHECK(end->qp);
	move_to_rtr(end);
	move_to_rts(end);
}

void ledger_open(struct ledger *ledger, bool one_thread)
{
	struct end shared = {};

	memset(ledger, 0, sizeof(*ledger));
	open_domains(ledger, &shared, one_thread);
	for (int side = 0; side < SIDES; side++) {
		ledger->cq[side] = ibv_create_cq_ex(shared.context, &(struct ibv_cq_init_attr_ex){
			.cqe = PAIRS * LEDGER_DEPTH,
			.channel = side == RECEIVES ? shared.channel : NULL,
			.wc_flags = IBV_WC_STANDARD_FLAGS,
			.comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
			.parent_domain = shared.pd,
		});
		CHECK(ledger->cq[side]);
	}
	for (int pair = 0; pair < PAIRS; pair++) {
		ledger->end[pair] = shared;
		open_pair(ledger, pair);
	}
}

void ledger_close(struct ledger *ledger)
{
	struct end *end;

	for (end = ledger->end; end < ledger->end + PAIRS; end++)
		CHECK(!ibv_destroy_qp(end->qp) && !(end->srq && ibv_destroy_srq(end->srq)) &&
		      !(end->ah && ibv_destroy_ah(end->ah)));
	end = ledger->end;
	for (int side = 0; side < SIDES; side++)
		CHECK_EQ(ibv_destroy_cq(ledger_cq(ledger, side)), 0);
	CHECK(!ibv_dereg_mr(end->mr) && !ibv_dealloc_pd(end->pd));
	CHECK(!(ledger->td && ibv_dealloc_td(ledger->td)) && !ibv_dealloc_pd(ledger->base_pd));
	CHECK(!ibv_destroy_comp_channel(end->channel) && !ibv_close_device(end->context));
	free(end->buffer);
}

void ledger_reconnect(struct ledger *ledger, enum pair pair)
{
	struct end *end = &ledger->end[pair];

	CHECK(!end->srq);
	move_to(end, IBV_QPS_RESET);
	memset(ledger->account[pair], 0, sizeof(ledger->account[pair]));
	if (end->ah)
		CHECK_EQ(ibv_destroy_ah(end->ah), 0);
	move_to_rtr(end);
	move_to_rts(end);
}

unsigned int ledger_outstanding(const struct ledger *ledger, enum pair pair, enum side side)
{
	return ledger->account[pair][side].posted - ledger->account[pair][side].completed;
}

/* Returns the request's ID. */
static uint64_t enter(struct ledger *ledger, enum pair pair, enum side side)
{
	struct account *account = &ledger->account[pair][side];
	unsigned int number = account->posted++;

	CHECK(!atomic_exchange(&account->open[number % LEDGER_BUFFERS], true));
	return (uint64_t)pair << 32 | number;
}

static unsigned int with_room(const struct ledger *ledger, enum pair pair, enum side side,
			      unsigned int count)
{
	unsigned int room = LEDGER_DEPTH - ledger_outstanding(ledger, pair, side);

	return count < room ? count : room;
}

static size_t buffer_offset(uint64_t id)
{
	return ((id >> 32) * LEDGER_BUFFERS + id % LEDGER_BUFFERS) * BUFFER_SIZE;
}

/* Every third has two entries, so that the WQEs differ in size. */
void ledger_receive(struct ledger *ledger, enum pair pair, unsigned int count)
{
	struct ibv_recv_wr list[LEDGER_DEPTH];
	struct ibv_sge sges[LEDGER_DEPTH][2];
	struct end *end = &ledger->end[pair];

	count = with_room(ledger, pair, RECEIVES, count);
	for (unsigned int i = 0; i < count; i++) {
		uint64_t id = enter(ledger, pair, RECEIVES);
		size_t offset = buffer_offset(id), first = id % 3 ? BUFFER_SIZE : 4;

		memset(end->buffer + offset, 0, BUFFER_SIZE);
		sges[i][0] = span(end, offset, first);
		sges[i][1] = span(end, offset + first, BUFFER_SIZE - first);
		list[i] = (struct ibv_recv_wr){
			.wr_id = id,
			.next = i + 1 < count ? &list[i + 1] : NULL,
			.sg_list = sges[i],
			.num_sge = 1 + (first < BUFFER_SIZE),
		};
	}
	if (count)
		post_receive_list(end, list);
}

void ledger_send(struct ledger *ledger, enum pair pair, unsigned int count)
{
	struct request list[LEDGER_DEPTH];

	count = with_room(ledger, pair, SENDS, count);
	for (unsigned int i = 0; i < count; i++) {
		prepare(&list[i], &ledger->end[pair], IBV_WR_SEND, enter(ledger, pair, SENDS), 0,
			MESSAGE_BYTES);
		list[i].sge.addr = (uintptr_t)MESSAGE;
		list[i].wr.send_flags |= IBV_SEND_INLINE;
		list[i].wr.next = i + 1 < count ? &list[i + 1].wr : NULL;
	}
	if (count)
		post(&ledger->end[pair], list);
}

void ledger_send_ex(struct ledger *ledger, enum pair pair, unsigned int count)
{
	const struct end *end = &ledger->end[pair];
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);

	ibv_wr_start(qp);
	for (count = with_room(ledger, pair, SENDS, count); count; count--) {
		qp->wr_id = enter(ledger, pair, SENDS);
		qp->wr_flags = IBV_SEND_SIGNALED;
		ibv_wr_send(qp);
		if (end->ah)
			ibv_wr_set_ud_addr(qp, end->ah, end->qp->qp_num, QKEY);
		ibv_wr_set_inline_data(qp, MESSAGE, MESSAGE_BYTES);
	}
	CHECK_EQ(ibv_wr_complete(qp), 0);
}

static void account_for(struct ledger *ledger, enum side side, const struct ibv_wc *wc)
{
	enum pair pair = wc->wr_id >> 32;
	size_t header = pair == PAIR_RC ? 0 : GRH_BYTES;
	struct account *account;

	CHECK(pair < PAIRS);
	account = &ledger->account[pair][side];
	CHECK_EQ(wc->qp_num, ledger->end[pair].qp->qp_num);
	if (pair != PAIR_UD_SRQ || side == SENDS)
		CHECK_EQ((uint32_t)wc->wr_id, account->completed);

	if (wc->status == IBV_WC_WR_FLUSH_ERR && pair == PAIR_RC) {
		account->flushed++;
	} else {
		CHECK_EQ(wc->status, IBV_WC_SUCCESS);
		CHECK_EQ(account->flushed, 0);
		CHECK_EQ(wc->opcode, side == SENDS ? IBV_WC_SEND : IBV_WC_RECV);
	}
	if (side == RECEIVES && !wc->status) {
		CHECK_EQ(wc->byte_len, header + MESSAGE_BYTES);
		CHECK(!memcmp(ledger->end->buffer + buffer_offset(wc->wr_id) + header, MESSAGE,
			      MESSAGE_BYTES));
	}
	CHECK(atomic_exchange(&account->open[wc->wr_id % LEDGER_BUFFERS], false));
	account->completed++;
}

int ledger_poll(struct ledger *ledger, enum side side, int most)
{
	struct ibv_wc wc[most];
	int polled = ibv_poll_cq(ledger_cq(ledger, side), most, wc);

	CHECK(polled >= 0);
	for (int i = 0; i < polled; i++)
		account_for(ledger, side, &wc[i]);
	return polled;
}

int ledger_poll_ex(struct ledger *ledger, enum side side, int most)
{
	struct ibv_cq_ex *cq = ledger->cq[side];
	int err = ibv_start_poll(cq, &(struct ibv_poll_cq_attr){});
	int polled = 0;

	while (!err) {
		account_for(ledger, side, &(struct ibv_wc){
			.wr_id = cq->wr_id,
			.status = cq->status,
			.opcode = ibv_wc_read_opcode(cq),
			.byte_len = ibv_wc_read_byte_len(cq),
			.qp_num = ibv_wc_read_qp_num(cq),
		});
		err = ++polled < most ? ibv_next_poll(cq) : ENOENT;
	}
	CHECK_EQ(err, ENOENT);
	if (polled)
		ibv_end_poll(cq);
	return polled;
}

void ledger_await(struct ledger *ledger, enum pair pair, enum side side)
{
	time_t deadline = time(NULL) + PATIENCE_SECONDS;

	while (ledger_outstanding(ledger, pair, side)) {
		if (time(NULL) > deadline)
			printf("# pair %d, side %d: %u of %u requests are outstanding\n",
			       pair, side, ledger_outstanding(ledger, pair, side),
			       ledger->account[pair][side].posted);
		CHECK(time(NULL) <= deadline);
		if (!ledger_poll(ledger, side, 4))
			usleep(1000);
	}
}

void ledger_settle(struct ledger *ledger)
{
	ledger_await(ledger, PAIR_RC, SENDS);
	ledger_await(ledger, PAIR_RC, RECEIVES);
	for (int pair = PAIR_UD; pair <= PAIR_UD_SRQ; pair++) {
		ledger_await(ledger, pair, SENDS);
		ledger_receive(ledger, pair, 1);
		ledger_send(ledger, pair, LEDGER_DEPTH);
		ledger_await(ledger, pair, SENDS);
		ledger_await(ledger, pair, RECEIVES);
	}
	for (int side = 0; side < SIDES; side++)
		CHECK_EQ(ledger_poll(ledger, side, 1), 0);
}
