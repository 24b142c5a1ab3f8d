/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Samples the guest's instruction pointer by the virtual clock. Under icount
 * that counts instructions, also where interrupts are off, and the guest
 * cannot tell.
 */
#include "qemu/osdep.h"
#include "hw/core/cpu.h"

#include "adapter.h"

/* A prime, so as not to keep step with a loop. */
#define PERIOD_NS 997

static void take_sample(void *opaque)
{
    InfiniHostSampler *sampler = opaque;
    CPUState *cpu = first_cpu;

    if (!cpu->halted) {
        gpointer address = GSIZE_TO_POINTER(cpu->cc->get_pc(cpu));
        gsize count =
            GPOINTER_TO_SIZE(g_hash_table_lookup(sampler->counts, address));

        g_hash_table_insert(sampler->counts, address,
                            GSIZE_TO_POINTER(count + 1));
    }
    timer_mod(sampler->timer,
              qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL) + PERIOD_NS);
}

void infinihost_sampler_start(InfiniHostSampler *sampler)
{
    if (!sampler->timer) {
        sampler->counts = g_hash_table_new(NULL, NULL);
        sampler->timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, take_sample, sampler);
        timer_mod(sampler->timer, qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL));
    }
}

void infinihost_sampler_stop(InfiniHostSampler *sampler, GString *report)
{
    gpointer address, count;
    GHashTableIter each;

    if (!sampler->timer) {
        return;
    }
    g_clear_pointer(&sampler->timer, timer_free);

    g_hash_table_iter_init(&each, sampler->counts);
    while (g_hash_table_iter_next(&each, &address, &count)) {
        g_string_append_printf(report, "\nsample address=%zx ns=%zu",
                               GPOINTER_TO_SIZE(address),
                               GPOINTER_TO_SIZE(count) * PERIOD_NS);
    }
    g_hash_table_unref(sampler->counts);
}
