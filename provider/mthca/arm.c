// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Arming a CQ, and its events.
 *
 * A mem-free card wants a sequence number that rises with each of its events that the program
 * has fetched. The kernel raises events too: around a reset, and when the library asks for one
 * because it has completed a request in software. Those are counted in advance, so that
 * fetching them leaves the number alone.
 */

#include "mthca.h"

static inline void mthca_count_events(struct mthca_cq *cq)
{
	int32_t uncounted = load_relaxed(&cq->events) - cq->counted_events;

	if (uncounted > 0) {
		cq->sequence += uncounted;
		cq->counted_events += uncounted;
	}
}

static __always_inlined void mthca_arm_on_card(struct mthca_cq *cq, bool solicited, bool memfree)
{
	uint32_t command, sequence, consumer;

	if (!memfree) {
		command = solicited ? MTHCA_TAVOR_CQ_ARM_SOLICITED : MTHCA_TAVOR_CQ_ARM_ANY;
		/* All ones: from the consumer index that the card has. */
		mthca_ring_doorbell(cq->doorbell, FIELD_PREP(MTHCA_DB_COMMAND, command) | cq->cqn,
				    UINT32_MAX);
		return;
	}

	mthca_count_events(cq);
	command = solicited ? MTHCA_MEMFREE_CQ_ARM_SOLICITED : MTHCA_MEMFREE_CQ_ARM_ANY;
	sequence = cq->sequence;
	consumer = mthca_get_word(&cq->consumer_db.rec->counter);

	mthca_put_word(&cq->arm_db.rec->counter, consumer);
	udma_to_device_barrier();
	mthca_put_word(&cq->arm_db.rec->tag, FIELD_PREP(MTHCA_DB_REC_NUMBER, cq->cqn) |
		       FIELD_PREP(MTHCA_DB_REC_TYPE, MTHCA_DB_REC_CQ_ARM) |
		       FIELD_PREP(MTHCA_DB_REC_SEQUENCE, sequence) | command);
	mthca_ring_doorbell(cq->doorbell, FIELD_PREP(MTHCA_DB_ARM_SEQUENCE, sequence) |
			    FIELD_PREP(MTHCA_DB_COMMAND, command) | cq->cqn, consumer);
}

/* The caller holds event_lock. */
void mthca_wake_if_armed(struct mthca_cq *cq)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_CQ, MTHCA_METHOD_WAKE_CQ, 1);

	if (!cq->has_channel || !atomic_exchange(&cq->arming, MTHCA_DISARMED))
		return;

	fill_attr_in_obj(cmd, MTHCA_ATTR_HANDLE, cq->verbs.cq.handle);
	mthca_count_events(cq);
	if (!execute_ioctl(cq->verbs.cq.context, cmd))
		cq->counted_events++;
}

/* For a CQ that the card has back. The caller holds event_lock. */
void mthca_arm_again(struct mthca_cq *cq)
{
	unsigned int arming = load_relaxed(&cq->arming);

	if (arming)
		mthca_arm_on_card(cq, !(arming & MTHCA_ARMED), mthca_cq_context(cq)->memfree);
}

/* An arming for any completion overrides one for a solicited one, and not the reverse. */
static inline void mthca_note_arming(struct mthca_cq *cq, bool solicited)
{
	store_relaxed(&cq->arming, solicited ? load_relaxed(&cq->arming) | MTHCA_ARMED_SOLICITED :
					       MTHCA_ARMED);
}

static __not_inlined int mthca_arm_cq_slow(struct mthca_cq *cq, bool solicited)
{
	struct mthca_context *context = mthca_cq_context(cq);

	for (;;) {
		mthca_acquire(&cq->event_lock, MTHCA_GATE_BUSY);
		if (mthca_is_current(context))
			break;
		mthca_release(&cq->event_lock);
		mthca_catch_up(context);
	}

	mthca_note_arming(cq, solicited);
	if (mthca_has_soft_completions(cq))
		mthca_wake_if_armed(cq);
	else if (mthca_is_installed(context, cq->installed))
		mthca_arm_on_card(cq, solicited, context->memfree);
	mthca_release(&cq->event_lock);
	return 0;
}

static __always_inlined int mthca_arm_cq(struct mthca_cq *cq, bool solicited, bool memfree)
{
	if (!mthca_try_acquire(&cq->event_lock, MTHCA_GATE_BUSY))
		return mthca_arm_cq_slow(cq, solicited);
	if (!mthca_is_fast(&cq->gate)) {
		mthca_release(&cq->event_lock);
		return mthca_arm_cq_slow(cq, solicited);
	}

	mthca_note_arming(cq, solicited);
	mthca_arm_on_card(cq, solicited, memfree);
	mthca_release(&cq->event_lock);
	return 0;
}

int mthca_arm_cq_tavor(struct ibv_cq *ibcq, int solicited_only)
{
	return mthca_arm_cq(to_mthca_cq(ibcq), solicited_only, false);
}

int mthca_arm_cq_memfree(struct ibv_cq *ibcq, int solicited_only)
{
	return mthca_arm_cq(to_mthca_cq(ibcq), solicited_only, true);
}

/* This is where a process that only sleeps on its channel learns of a reset. */
void mthca_cq_event(struct ibv_cq *ibcq)
{
	struct mthca_cq *cq = to_mthca_cq(ibcq);

	store_relaxed(&cq->arming, MTHCA_DISARMED);
	atomic_fetch_add_explicit(&cq->events, 1, memory_order_relaxed);
	if (!mthca_is_fast(&cq->gate))
		mthca_catch_up(mthca_cq_context(cq));
}
