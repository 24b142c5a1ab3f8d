/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Making the guest's CPU wait, which is possible only under -icount. */
#include "qemu/osdep.h"
#include "qemu/seqlock.h"
#include "qemu/timer.h"
#include "system/cpu-timers.h"
#include "system/cpu-timers-internal.h"

#include "adapter.h"

bool infinihost_stall(void *opaque, int64_t duration)
{
    TimersState *state = &timers_state;

    if (!icount_enabled()) {
        return false;
    }
    /* As QEMU itself skips idle time. */
    seqlock_write_lock(&state->vm_clock_seqlock, &state->vm_clock_lock);
    qatomic_set_i64(&state->qemu_icount_bias,
                    state->qemu_icount_bias + duration);
    seqlock_write_unlock(&state->vm_clock_seqlock, &state->vm_clock_lock);
    qemu_clock_notify(QEMU_CLOCK_VIRTUAL);
    return true;
}
