// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Random verbs, mappings and doorbells on mthca0. Calls start out well-formed,
 * and some then have a few fields spoilt. The threads share two contexts and
 * their objects, and race for them on purpose.
 */

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/device.h"
#include "lib/dice.h"
#include "lib/holdings.h"
#include "lib/model.h"
#include "lib/raw.h"

#define THREADS 4
#define CALLS_PER_ROUND 250
#define SLOTS 4
#define GROUPS 4
/* Roomy, since DMA debugging warns of a page that is mapped many times. */
#define ARENA_BYTES (1024 * PAGE_BYTES)

enum { SEND_DOORBELL = 0x10, RECEIVE_DOORBELL = 0x18, CQ_DOORBELL = 0x20 };
enum { ARM_RECORD = 2 << 5 | 1, SEND_RECORD = 3 << 5 };
enum kind { PD, MR, CQ, SRQ, QP, KINDS };

struct slot {
	struct raw_object object;
	enum ibv_qp_type type;
	enum ibv_qp_state state;
	uint32_t record;	/* of a CQ or QP: the lower one */
};

struct playground {
	struct raw_context raw;
	uint8_t *doorbells;
	struct slot slots[KINDS][SLOTS];
};

static struct playground playgrounds[2];
static pthread_mutex_t slot_lock = PTHREAD_MUTEX_INITIALIZER;
/* The only memory that the card may write to. A page of each other kind follows it. */
static uint8_t *arena;
static uint32_t seed;

static struct slot peek(const struct slot *slot)
{
	struct slot copy;

	pthread_mutex_lock(&slot_lock);
	copy = *slot;
	pthread_mutex_unlock(&slot_lock);
	return copy;
}

static struct slot exchange_slot(struct slot *slot, struct slot new)
{
	struct slot old;

	pthread_mutex_lock(&slot_lock);
	old = *slot;
	*slot = new;
	pthread_mutex_unlock(&slot_lock);
	return old;
}

/* Now and then it is gone already, or belongs to the other context. */
static struct raw_object some(struct playground *ground, enum kind kind)
{
	return peek(&PICK((one_in(20) ? &PICK(playgrounds) : ground)->slots[kind])).object;
}

static struct raw_context some_context(struct playground *ground)
{
	struct raw_context raw = ground->raw;

	raw.pd = one_in(8) ? some(ground, PD) : raw.pd;
	raw.ring = one_in(4) ? some(ground, MR) : raw.ring;
	raw.cq = one_in(2) ? some(ground, CQ) : raw.cq;
	raw.record = below(one_in(8) ? RECORDS : 4);
	return raw;
}

static uint64_t some_address(void)
{
	const uint64_t outside[] = { 0, 1UL << 47, 0xffffffff81000000, -PAGE_BYTES, -1 };
	uint64_t inside = (uintptr_t)arena +
			  (one_in(8) ? ARENA_BYTES + below(2 * PAGE_BYTES) : below(ARENA_BYTES));

	return one_in(8) ? PICK(outside) : one_in(4) ? inside : inside & -PAGE_BYTES;
}

static void spoil_word(void *data, size_t bytes)
{
	uint32_t word;

	data += below(bytes / sizeof(word)) * sizeof(word);
	memcpy(&word, data, sizeof(word));
	word = spoilt(word);
	memcpy(data, &word, sizeof(word));
}

static void spoil(struct raw_call *call)
{
	uint64_t address = some_address();

	switch (below(10)) {
	case 0:
		call->driver_bytes = 4 * below(sizeof(call->driver) / 4 + 1);
		break;
	case 1:
		if (call->core_reply_bytes)
			call->driver_reply_bytes = 4 * below(4);
		break;
	case 2:
		/* The reply ends in the read-only page. */
		call->reply_to = arena + ARENA_BYTES - 4 * below(call->core_reply_bytes / 4 + 1);
		if (!call->driver_reply_bytes)
			call->reply_to += 4;
		break;
	case 3:
		memcpy(call->driver.bytes + 8 * (1 + below(2)), &address, sizeof(address));
		break;
	case 4 ... 6:
		spoil_word(&call->driver, call->driver_bytes);
		break;
	default:
		spoil_word(&call->core, call->core_bytes);
	}
}

static int send_call(struct playground *ground, struct raw_call *call)
{
	uint64_t start = call->core.mr.start;

	while (one_in(3))
		spoil(call);
	if (call->command == IB_USER_VERBS_CMD_REG_MR)
		call->core.mr.start = start;
	return raw_send(ground->raw.fd, call);
}

static int create(struct playground *ground, enum kind kind, struct raw_call call)
{
	int err = send_call(ground, &call);
	struct slot slot = {
		.object = raw_created(&call),
		.type = call.core.qp.qp_type,
		.record = call.driver.cq.arm_db_index % RECORDS,
	};

	if (err)
		return err;
	/* What will not go is left for the end of the context. */
	slot = exchange_slot(&PICK(ground->slots[kind]), slot);
	call = raw_destroy_call(slot.object);
	if (slot.object.created_by)
		raw_send(ground->raw.fd, &call);
	return 0;
}

static int alloc_pd(struct playground *ground)
{
	return create(ground, PD, raw_pd_call());
}

static int reg_mr(struct playground *ground)
{
	struct raw_context raw = some_context(ground);
	struct raw_call call = raw_mr_call(&raw);

	call.core.mr.start = some_address();
	call.core.mr.length = one_in(8) ? (uint64_t)spoilt(0) << below(33) : below(RING_BYTES);
	call.core.mr.hca_va = one_in(4) ? some_address() : call.core.mr.start % PAGE_BYTES;
	call.core.mr.access_flags = below(32) | !one_in(4);
	return create(ground, MR, call);
}

static int create_cq(struct playground *ground)
{
	struct raw_context raw = some_context(ground);
	struct raw_call call = raw_cq_call(&raw);

	call.core.cq.cqe = below(1 << below(19));
	call.core.cq.comp_vector = one_in(4) ? below(3) : 0;
	return create(ground, CQ, call);
}

static int resize_cq(struct playground *ground)
{
	struct raw_context raw = some_context(ground);
	struct raw_call call = raw_resize_call(&raw, below(1 << below(19)));

	return send_call(ground, &call);
}

static int create_srq(struct playground *ground)
{
	struct raw_context raw = some_context(ground);
	struct raw_call call = raw_srq_call(&raw);

	call.core.srq.max_wr = below(1 << below(18));
	call.core.srq.max_sge = below(1 << below(7));
	return create(ground, SRQ, call);
}

static int modify_srq(struct playground *ground)
{
	struct raw_call call = {
		.command = IB_USER_VERBS_CMD_MODIFY_SRQ,
		.core_bytes = sizeof(call.core.modify_srq),
		.core.modify_srq = {
			.srq_handle = some(ground, SRQ).handle,
			.attr_mask = IBV_SRQ_LIMIT,
			.srq_limit = below(1 << below(8)),
		},
	};

	return send_call(ground, &call);
}

static int create_qp(struct playground *ground)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };
	struct raw_context raw = some_context(ground);
	struct raw_call call = raw_qp_call(&raw, one_in(16) ? below(12) : PICK(types));
	struct ib_uverbs_create_qp *qp = &call.core.qp;

	qp->is_srq = one_in(4);
	qp->srq_handle = some(ground, SRQ).handle;
	qp->sq_sig_all = one_in(2);
	if (one_in(3)) {
		qp->max_send_wr = below(1 << below(18));
		qp->max_recv_wr = below(1 << below(18));
		qp->max_send_sge = below(1 << below(7));
		qp->max_recv_sge = below(1 << below(7));
		qp->max_inline_data = below(1 << below(11));
	}
	return create(ground, QP, call);
}

static int modify_qp(struct playground *ground)
{
	struct slot *slot = &PICK(ground->slots[QP]), qp = peek(slot);
	bool onward = qp.state < IBV_QPS_RTS && !one_in(8);
	enum ibv_qp_state next = onward ? qp.state + 1 : below(IBV_QPS_ERR + 1);
	struct raw_call call = raw_modify_call(qp.object, qp.type, next);
	struct ib_uverbs_modify_qp *modify = &call.core.modify;
	int err;

	if (!onward)
		modify->attr_mask = IBV_QP_STATE;
	while (one_in(3))
		modify->attr_mask |= 1 << below(21);
	modify->cur_qp_state = below(IBV_QPS_ERR + 1);
	modify->path_mig_state = below(3);
	modify->qp_access_flags = below(16);
	modify->dest.is_global = one_in(4);
	modify->dest.static_rate = below(12);

	err = send_call(ground, &call);
	qp.state = modify->qp_state;
	if (!err)
		exchange_slot(slot, qp);
	return err;
}

static int query(struct playground *ground)
{
	struct raw_call call = raw_query_call(some(ground, one_in(3) ? SRQ : QP));

	return send_call(ground, &call);
}

static struct raw_object some_datagram_qp(struct playground *ground)
{
	for (int i = 0; i < SLOTS; i++) {
		struct slot qp = peek(&ground->slots[QP][i]);

		if (qp.type == IBV_QPT_UD && !one_in(8))
			return qp.object;
	}
	return some(ground, QP);
}

static int attach(struct playground *ground)
{
	struct raw_call call = raw_attach_call(some_datagram_qp(ground), below(GROUPS));

	call.core.group.mlid += one_in(4);
	return send_call(ground, &call);
}

static int detach(struct playground *ground)
{
	struct raw_object qp = some_datagram_qp(ground);
	int err = EINVAL;

	for (uint32_t group = 0; group < GROUPS && err == EINVAL; group++) {
		struct raw_call call = raw_detach_call(qp, group);

		err = send_call(ground, &call);
	}
	return err;
}

static int destroy(struct playground *ground)
{
	struct raw_call call = raw_destroy_call(some(ground, below(KINDS)));

	return send_call(ground, &call);
}

static int map(struct playground *ground)
{
	size_t length = one_in(2) ? (size_t)PAGE_BYTES : spoilt(PAGE_BYTES);
	void *page = mmap(NULL, length, below(4), one_in(4) ? MAP_PRIVATE : MAP_SHARED,
			  ground->raw.fd, (off_t)spoilt(0) * PAGE_BYTES);

	return page == MAP_FAILED ? errno : munmap(page, length);
}

/* Work requests are mostly small numbers, keys and zeros. */
static void scribble(struct playground *ground)
{
	uint32_t *ring = (uint32_t *)ground->raw.memory;

	for (int i = 0; i < 16; i++)
		ring[below(256)] = htobe32(one_in(4) ? ground->raw.ring.number :
					   one_in(4) ? spoilt(0) : below(1 << below(10)));
}

/* The card's verdict stands in for an errno. One rings at a time, or all would share the blame. */
static int ring_doorbell(struct playground *ground)
{
	static const uint8_t opcodes[] = { 0x00, 0x08, 0x09, 0x0a, 0x0b, 0x10, 0x11, 0x12 };
	static pthread_mutex_t ringing = PTHREAD_MUTEX_INITIALIZER;
	bool arm = one_in(2), memfree = ground->raw.memfree;
	struct slot queue = peek(&PICK(ground->slots[arm ? CQ : QP]));
	uint32_t *record = (uint32_t *)ground->raw.records + 2 * queue.record;
	uint32_t offset = arm ? CQ_DOORBELL : one_in(4) ? RECEIVE_DOORBELL : SEND_DOORBELL;
	uint32_t number = queue.object.number, words[2];
	uint64_t misuses;

	pthread_mutex_lock(&ringing);
	scribble(ground);
	record[0] = htobe32(!arm + below(2));
	record[1] = htobe32(number << 8 | (arm ? ARM_RECORD : SEND_RECORD));
	if (one_in(8))
		spoil_word(record, 2 * sizeof(*record));

	if (arm) {
		words[0] = ((memfree ? 1 : 2) + below(2)) << 24 | number;
		words[1] = 0;
	} else {
		words[0] = (memfree ? 1 << 24 : below(8) << 6) | PICK(opcodes);
		words[1] = number << 8 | (1 + below(4));
	}
	while (one_in(4))
		spoil_word(words, sizeof(words));
	if (one_in(8))
		offset = below(one_in(2) ? 8 : PAGE_BYTES / 8) * 8;

	misuses = model_counter(0, "misuses");
	if (one_in(16))
		*(volatile uint32_t *)(ground->doorbells + offset + 4 * below(2)) = words[0];
	else
		*(volatile uint64_t *)(ground->doorbells + offset) =
			htobe64((uint64_t)words[0] << 32 | words[1]);
	misuses = model_counter(0, "misuses") - misuses;
	pthread_mutex_unlock(&ringing);
	return misuses ? EINVAL : 0;
}

static struct action {
	const char *name;
	int (*run)(struct playground *ground);
	int weight;
	unsigned int accepted, refused;
} actions[] = {
#define ACTION(function, share) { #function, function, .weight = share }
	ACTION(alloc_pd, 2), ACTION(reg_mr, 3), ACTION(create_cq, 3), ACTION(resize_cq, 2),
	ACTION(create_srq, 3), ACTION(modify_srq, 2), ACTION(create_qp, 4), ACTION(modify_qp, 14),
	ACTION(query, 2), ACTION(attach, 3), ACTION(detach, 2), ACTION(destroy, 2), ACTION(map, 1),
	ACTION(ring_doorbell, 5),
};

static struct action *some_action(void)
{
	struct action *action;

	do
		action = &PICK(actions);
	while ((int)below(14) >= action->weight);
	return action;
}

static void *play(void *stream)
{
	for (int i = 0; i < CALLS_PER_ROUND; i++) {
		struct action *action;
		int err;

		/* How many dice a call throws depends on the other threads' objects. */
		dice_seed(seed, (uintptr_t)stream * CALLS_PER_ROUND + i);
		action = some_action();
		err = action->run(&PICK(playgrounds));
		if (err == EIO)
			errx(1, "%s: the card has failed", action->name);
		__atomic_add_fetch(err ? &action->refused : &action->accepted, 1, __ATOMIC_RELAXED);
	}
	return NULL;
}

static void open_playground(struct playground *ground)
{
	*ground = (struct playground){ .raw = raw_open(0) };
	ground->raw.cq = raw_run(&ground->raw, raw_cq_call(&ground->raw));
	ground->doorbells = mmap(NULL, PAGE_BYTES, PROT_WRITE, MAP_SHARED, ground->raw.fd, 0);
	CHECK(ground->doorbells != MAP_FAILED);
}

static void play_round(uintptr_t round)
{
	struct holdings before = holdings_read(0);
	pthread_t threads[THREADS];

	for (size_t i = 0; i < ARRAY_SIZE(playgrounds); i++)
		open_playground(&playgrounds[i]);
	for (int i = 0; i < THREADS; i++)
		CHECK_EQ(pthread_create(&threads[i], NULL, play, (void *)(round * THREADS + i)), 0);
	for (int i = 0; i < THREADS; i++)
		CHECK_EQ(pthread_join(threads[i], NULL), 0);
	for (size_t i = 0; i < ARRAY_SIZE(playgrounds); i++) {
		CHECK_EQ(munmap(playgrounds[i].doorbells, PAGE_BYTES), 0);
		raw_close(&playgrounds[i].raw);
	}
	expect_no_leak_but_idle_chunks(&before);
}

int main(int argc, char **argv)
{
	uint64_t incarnation = device_incarnation(0);

	if (argc != 3)
		errx(2, "usage: fuzz_verbs SEED ROUNDS, where a round has %d calls",
		     THREADS * CALLS_PER_ROUND);
	seed = atoi(argv[1]);
	arena = map_pages(ARENA_BYTES + 2 * PAGE_BYTES, PROT_READ | PROT_WRITE);
	CHECK_EQ(mprotect(arena + ARENA_BYTES, PAGE_BYTES, PROT_READ), 0);
	CHECK_EQ(mprotect(arena + ARENA_BYTES + PAGE_BYTES, PAGE_BYTES, PROT_NONE), 0);

	for (int round = 0; round < atoi(argv[2]); round++)
		play_round(round);
	CHECK_EQ(device_incarnation(0), incarnation);
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		printf("%s accepted=%u refused=%u\n", actions[i].name, actions[i].accepted,
		       actions[i].refused);
	return 0;
}
