// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Waiting for a gate, or for one of the locks inside it. */

#include <sched.h>

#include "mthca.h"

/* By then the holder is probably not running, or is in a system call. */
#define MTHCA_SPINS	1000

static void mthca_back_off(unsigned int *spins)
{
	if (++*spins > MTHCA_SPINS)
		sched_yield();
}

void mthca_acquire(atomic_uint *lock, enum mthca_gate_state state)
{
	unsigned int spins = 0;

	while (!mthca_try_acquire(lock, state))
		while (load_relaxed(lock) != MTHCA_GATE_FREE)
			mthca_back_off(&spins);
}

void mthca_wait_until_not_busy(const atomic_uint *lock)
{
	unsigned int spins = 0;

	while (load_acquire(lock) == MTHCA_GATE_BUSY)
		mthca_back_off(&spins);
}

void mthca_gate_init(struct mthca_gate *gate, const struct mthca_context *context, bool shared)
{
	gate->epoch = context->epoch_page;
	gate->shared = shared;
	store_relaxed(&gate->stamp, MTHCA_STALE);
}

/* Makes a gate that the caller holds BUSY, in an epoch that the context has caught up with. */
void mthca_resume(struct mthca_context *context, struct mthca_gate *gate)
{
	for (mthca_mark_busy(gate); !mthca_is_current(context); mthca_mark_busy(gate)) {
		mthca_park(gate);
		mthca_catch_up(context);
	}
}

void mthca_enter(struct mthca_context *context, struct mthca_gate *gate)
{
	if (gate->shared)
		mthca_acquire(&gate->state, MTHCA_GATE_BUSY);
	mthca_resume(context, gate);
}
