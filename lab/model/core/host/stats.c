/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What "hcactl CARD stats" prints. Counts run on across resets, and times are
 * the guest's, in nanoseconds. The names that need explaining:
 *
 * mmio_*               Register accesses, without DDR and the MSI-X table.
 *                      doorbells and eq_writes are among the writes.
 * unpaid_read_ns       The time of register reads that did not stall the CPU:
 *                      without -icount, with no timing, or in a polling loop.
 * early_sends          Sends that the card found before their doorbell.
 * overtaking_commands  Commands that ran before one that was posted earlier.
 * dma_blocked          Times that the card found bus mastering off, and died.
 * dead_*               Commands and doorbells sent to a dead or absent card.
 * bus_resets           These include the machine's start.
 * last_reset_ns        A power cut sets it too.
 * live_*               What the card owns now, without the QPs in RESET.
 * leaked_objects       What it still owned when a command shut it down.
 * command_*, vector_*  Each appears once it has been used.
 */
#include "../base/base.h"
#include "../events/events.h"
#include "../firmware/firmware.h"
#include "../memory/memory.h"
#include "../transport/transport.h"
#include "host.h"

static const struct {
    const char *name;
    size_t offset;
} counters[] = {
#define COUNTER(field) { #field, offsetof(IhStats, field) }
    COUNTER(mmio_reads), COUNTER(mmio_writes), COUNTER(doorbells),
    COUNTER(unpaid_read_ns), COUNTER(early_sends), COUNTER(overtaking_commands),
    COUNTER(eq_writes), COUNTER(commands), COUNTER(interrupts),
    COUNTER(events), COUNTER(completions),
    COUNTER(dma_reads), COUNTER(dma_writes), COUNTER(dma_blocked),
    COUNTER(resets), COUNTER(bus_resets), COUNTER(power_cuts),
    COUNTER(last_reset_ns),
    COUNTER(faults), COUNTER(last_fault_ns), COUNTER(lies),
    COUNTER(dead_commands), COUNTER(dead_doorbells),
    COUNTER(violations), COUNTER(misuses), COUNTER(leaked_objects),
    COUNTER(packets_sent), COUNTER(packets_received), COUNTER(packets_lost),
    COUNTER(retries), COUNTER(rnr_naks), COUNTER(sequence_naks),
    COUNTER(duplicates),
#undef COUNTER
};

static void print(GString *out, const char *name, uint64_t value)
{
    g_string_append_printf(out, "%s=%" PRIu64 "\n", name, value);
}

static const char *state_name(const IhCard *card)
{
    static const char *const phases[] = {
        [IH_PHASE_BOOT] = "boot",
        [IH_PHASE_RUNNING] = "running",
        [IH_PHASE_OPEN] = "open",
    };

    if (ih_fault_card_is_gone(card)) {
        return "gone";
    }
    if (card->resetting) {
        return "resetting";
    }
    if (card->dead) {
        return "dead";
    }
    return card->mute ? "mute" : phases[card->phase];
}

static void print_objects(IhCard *card, GString *out)
{
    uint64_t regions, translations;

    ih_mr_count(card, &regions, &translations);
    print(out, "live_eqs", ih_eq_count(card));
    print(out, "live_cqs", g_hash_table_size(card->cqs));
    print(out, "live_qps", g_hash_table_size(card->qps));
    print(out, "live_srqs", g_hash_table_size(card->srqs));
    print(out, "live_mrs", regions);
    print(out, "live_mtt_entries", translations);
    print(out, "live_groups", ih_multicast_count(card));
    print(out, "live_icm_pages", g_hash_table_size(card->memory.icm));
    print(out, "live_aux_pages", card->memory.aux.pages);
    print(out, "live_firmware_pages", card->memory.firmware.pages);
}

void ih_stats_print(IhCard *card, GString *out)
{
    g_string_append_printf(out, "state=%s\n", state_name(card));
    print(out, "now_ns", ih_now(card));
    for (size_t i = 0; i < G_N_ELEMENTS(counters); i++) {
        print(out, counters[i].name,
              G_STRUCT_MEMBER(uint64_t, &card->stats, counters[i].offset));
    }
    print_objects(card, out);
    for (unsigned i = 0; i < IH_VECTORS; i++) {
        if (card->stats.vector_interrupts[i]) {
            g_string_append_printf(out, "vector_%u=%" PRIu64 "\n", i,
                                   card->stats.vector_interrupts[i]);
        }
    }
    for (unsigned opcode = 0; opcode < IH_OPCODES; opcode++) {
        if (card->commands.counts[opcode]) {
            g_string_append_printf(out, "command_%s=%u\n", ih_cmd_name(opcode),
                                   card->commands.counts[opcode]);
        }
    }
}
