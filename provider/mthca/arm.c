// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Arming a CQ, and its events.
 *
 * A mem-free card wants a sequence number that rises with each of its events that the program
 * has fetched. The kernel raises events too: around a reset, and when the library asks for one
 * because it has completed a request in software. Those are counted in advance, so that
 * fetching them leaves the number alone.
 */

#include <string.h>

#include "mthca.h"

static void mthca_set_sequence(struct mthca_cq *cq, uint32_t sequence, bool memfree)
{
	static const uint8_t commands[2][2] = {
		{ MTHCA_TAVOR_CQ_ARM_ANY, MTHCA_TAVOR_CQ_ARM_SOLICITED },
		{ MTHCA_MEMFREE_CQ_ARM_ANY, MTHCA_MEMFREE_CQ_ARM_SOLICITED },
	};

	cq->sequence = sequence;
	for (int solicited = 0; solicited < 2; solicited++) {
		uint32_t command = commands[memfree][solicited];

		cq->arm[solicited] = (struct mthca_arm_words){
			.doorbell[0] = htobe32(FIELD_PREP(MTHCA_DB_ARM_SEQUENCE, sequence) |
					       FIELD_PREP(MTHCA_DB_COMMAND, command) | cq->cqn),
			/* For a Tavor: from the consumer index that the card has. */
			.doorbell[1] = htobe32(UINT32_MAX),
			.tag = htobe32(FIELD_PREP(MTHCA_DB_REC_NUMBER, cq->cqn) |
				       FIELD_PREP(MTHCA_DB_REC_TYPE, MTHCA_DB_REC_CQ_ARM) |
				       FIELD_PREP(MTHCA_DB_REC_SEQUENCE, sequence) | command),
		};
	}
}

/* A mem-free card takes an arming with sequence number 0 for a repeat. A Tavor has none. */
void mthca_arm_init(struct mthca_cq *cq, bool memfree)
{
	mthca_set_sequence(cq, memfree, memfree);
}

/* For a CQ that the card has just got back. The kernel has raised @events for it so far. */
void mthca_restart_sequence(struct mthca_cq *cq, uint32_t events)
{
	mthca_acquire(&cq->event_lock, MTHCA_GATE_BUSY);
	cq->foreign_events = events - cq->fetched_events;
	if (mthca_cq_context(cq)->memfree)
		mthca_arm_init(cq, true);
	mthca_release(&cq->event_lock);
}

static __always_inline void mthca_arm_on_card(struct mthca_cq *cq,
					      const struct mthca_arm_words *words, bool memfree)
{
	__be32 doorbell[2] = { words->doorbell[0], words->doorbell[1] };
	__be64 both;

	if (memfree) {
		struct mthca_db_rec *rec = cq->arm_db.rec;

		doorbell[1] = __atomic_load_n(&cq->consumer_db.rec->counter, __ATOMIC_RELAXED);
		rec->counter = doorbell[1];
		/* The card may read the record at any time. A new command needs the new count. */
		udma_to_device_barrier();
		rec->tag = words->tag;
		/* The card reads the record once it has the doorbell. */
		udma_to_device_barrier();
		memcpy(&both, doorbell, sizeof(both));
	} else {
		memcpy(&both, words->doorbell, sizeof(both));
	}
	mmio_write64_be(cq->doorbell, both);
}

/*
 * The caller holds event_lock. An event takes kernel memory until it is fetched, so one that is
 * still waiting serves again, as on a mem-free card.
 */
void mthca_wake_if_armed(struct mthca_cq *cq)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_CQ, MTHCA_METHOD_WAKE_CQ, 1);

	if (!cq->has_channel || !atomic_exchange(&cq->arming, MTHCA_DISARMED) ||
	    atomic_exchange(&cq->woken, true))
		return;

	fill_attr_in_obj(cmd, MTHCA_ATTR_HANDLE, cq->verbs.cq.handle);
	if (execute_ioctl(cq->verbs.cq.context, cmd))
		cq->woken = false;
	else
		cq->foreign_events++;
}

/* For a CQ that the card has. The caller holds event_lock. */
void mthca_arm_again(struct mthca_cq *cq)
{
	unsigned int arming = cq->arming;

	/* An arming for any completion overrides one for a solicited one. */
	if (arming)
		mthca_arm_on_card(cq, &cq->arm[!(arming & MTHCA_ARMED)],
				  mthca_cq_context(cq)->memfree);
}

static __not_inlined int mthca_arm_cq_slow(struct mthca_cq *cq)
{
	struct mthca_context *context = mthca_cq_context(cq);

	for (;;) {
		mthca_acquire(&cq->event_lock, MTHCA_GATE_BUSY);
		if (mthca_is_current(context))
			break;
		mthca_release(&cq->event_lock);
		mthca_catch_up(context);
	}

	if (mthca_has_soft_completions(cq))
		mthca_wake_if_armed(cq);
	else if (mthca_is_installed(context, cq->installed))
		mthca_arm_again(cq);
	mthca_release(&cq->event_lock);
	return 0;
}

/*
 * The arming is noted before the stamp is read, and mthca_wake_if_armed() reads it after the
 * stamp is cleared, so one of the two sees the other. A Tavor needs no lock, because a doorbell
 * that comes late, after a reset, only arms the CQ once more.
 */
static __always_inline int mthca_arm_cq(struct mthca_cq *cq, bool solicited, bool memfree)
{
	bool fast;

	atomic_fetch_or(&cq->arming, solicited ? MTHCA_ARMED_SOLICITED : MTHCA_ARMED);
	if (memfree && !mthca_try_acquire(&cq->event_lock, MTHCA_GATE_BUSY))
		return mthca_arm_cq_slow(cq);

	fast = mthca_is_fast(&cq->gate);
	if (fast)
		mthca_arm_on_card(cq, &cq->arm[solicited], memfree);
	if (memfree)
		mthca_release(&cq->event_lock);
	return fast ? 0 : mthca_arm_cq_slow(cq);
}

int mthca_arm_cq_tavor(struct ibv_cq *ibcq, int solicited_only)
{
	return unlikely(solicited_only) ? mthca_arm_cq(to_mthca_cq(ibcq), true, false) :
					  mthca_arm_cq(to_mthca_cq(ibcq), false, false);
}

int mthca_arm_cq_memfree(struct ibv_cq *ibcq, int solicited_only)
{
	return unlikely(solicited_only) ? mthca_arm_cq(to_mthca_cq(ibcq), true, true) :
					  mthca_arm_cq(to_mthca_cq(ibcq), false, true);
}

/* This is where a process that only sleeps on its channel learns of a reset. */
void mthca_cq_event(struct ibv_cq *ibcq)
{
	struct mthca_context *context = to_mthca_context(ibcq->context);
	struct mthca_cq *cq = to_mthca_cq(ibcq);

	store_relaxed(&cq->arming, MTHCA_DISARMED);
	store_relaxed(&cq->woken, false);
	if (context->memfree) {
		mthca_acquire(&cq->event_lock, MTHCA_GATE_BUSY);
		cq->fetched_events++;
		if (cq->foreign_events > 0)
			cq->foreign_events--;
		else
			mthca_set_sequence(cq, cq->sequence + 1, true);
		mthca_release(&cq->event_lock);
	}
	mthca_catch_up(context);
}
