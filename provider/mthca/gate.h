/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A gate is a queue's lock, together with the check that the card still has the queue.
 *
 * A thread marks the gate BUSY and then reads the epoch page. If the epoch is new, it backs
 * out without touching the queue. So once reset.c has seen a new epoch and then each gate not
 * BUSY, it has all queues to itself.
 *
 * A gate that only one thread uses is marked by a plain store, which reset.c orders with
 * membarrier(). Between the calls of ibv_wr_*() or ibv_next_poll() a gate is PARKED. That keeps
 * other threads out, but not reset.c, because the owner may call any verb meanwhile.
 */

#ifndef MTHCA_GATE_H
#define MTHCA_GATE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <util/compiler.h>

/* A stamp that the epoch page never holds. */
#define MTHCA_STALE	1

enum mthca_gate_state {
	MTHCA_GATE_FREE,
	MTHCA_GATE_BUSY,
	MTHCA_GATE_PARKED,
};

struct mthca_gate {
	atomic_uint state;
	/* Equals *epoch while the queue needs nothing but the fast path. */
	atomic_uint stamp;
	const atomic_uint *epoch;
	bool shared;
};

#define load_relaxed(object)		atomic_load_explicit(object, memory_order_relaxed)
#define load_acquire(object)		atomic_load_explicit(object, memory_order_acquire)
#define store_relaxed(object, value)	atomic_store_explicit(object, value, memory_order_relaxed)
#define store_release(object, value)	atomic_store_explicit(object, value, memory_order_release)

static inline bool mthca_try_acquire(atomic_uint *lock, enum mthca_gate_state state)
{
	unsigned int expected = MTHCA_GATE_FREE;

	return likely(atomic_compare_exchange_strong_explicit(lock, &expected, state,
							      memory_order_acquire,
							      memory_order_relaxed));
}

static inline void mthca_release(atomic_uint *lock)
{
	store_release(lock, MTHCA_GATE_FREE);
}

/* For the thread that owns the gate, or has parked it. */
static inline void mthca_mark_busy(struct mthca_gate *gate)
{
	store_relaxed(&gate->state, MTHCA_GATE_BUSY);
	/* Before the epoch is read. Pairs with membarrier() in mthca_quiesce(). */
	atomic_signal_fence(memory_order_seq_cst);
}

static inline void mthca_park(struct mthca_gate *gate)
{
	store_release(&gate->state, MTHCA_GATE_PARKED);
}

static inline void mthca_leave(struct mthca_gate *gate)
{
	mthca_release(&gate->state);
}

static inline bool mthca_is_fast(const struct mthca_gate *gate)
{
	return likely(load_relaxed(gate->epoch) == load_acquire(&gate->stamp));
}

/* Enters a gate for the fast path. If that fails, the caller goes on with mthca_enter(). */
static inline bool mthca_try_enter_as(struct mthca_gate *gate, bool shared)
{
	if (!shared)
		mthca_mark_busy(gate);
	else if (!mthca_try_acquire(&gate->state, MTHCA_GATE_BUSY))
		return false;

	if (mthca_is_fast(gate))
		return true;
	mthca_leave(gate);
	return false;
}

static inline bool mthca_try_enter(struct mthca_gate *gate)
{
	return mthca_try_enter_as(gate, likely(gate->shared));
}

/* The same for a gate that the caller has parked, and for mthca_resume(). */
static inline bool mthca_try_resume(struct mthca_gate *gate)
{
	mthca_mark_busy(gate);
	return mthca_is_fast(gate);
}

void mthca_acquire(atomic_uint *lock, enum mthca_gate_state state);
void mthca_wait_until_not_busy(const atomic_uint *lock);

#endif
