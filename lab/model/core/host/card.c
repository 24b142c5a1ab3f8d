/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card's life: its creation, its resets and each run of its work. */
#include "../base/base.h"
#include "../events/events.h"
#include "../faults/faults.h"
#include "../firmware/firmware.h"
#include "../ports/ports.h"
#include "../transport/transport.h"
#include "host.h"

/* How much of the time by which its timer is late a paced card makes up. */
#define MAX_CATCH_UP (200 * IH_MICROSECOND)

void ih_software_reset(IhCard *card)
{
    const IhFault *failure = &card->faults[IH_FAULT_RESET_FAILS];
    int64_t duration = IH_RESET_TIME;

    ih_trace(card, "reset");
    card->stats.resets++;
    if (ih_fault_active(card, IH_FAULT_RESET_IGNORED)) {
        ih_fault_outlive_reset(card, IH_FAULT_RESET_IGNORED);
        return;
    }
    if (ih_fault_active(card, IH_FAULT_RESET_FAILS)) {
        duration = failure->options.ms * IH_MILLISECOND;
    }
    ih_reset(card);
    card->resetting = true;
    card->reset_by_software = true;
    card->reset_ends = ih_now(card) + duration;
    ih_wake(card, card->reset_ends);
    ih_fault_on_reset(card);
}

bool ih_reset_is_young(const IhCard *card)
{
    return card->resetting &&
           ih_now(card) < (int64_t)card->stats.last_reset_ns + IH_RESET_TIME;
}

void ih_card_bus_reset(IhCard *card)
{
    ih_trace(card, "bus reset");
    card->stats.bus_resets++;
    ih_reset(card);
    ih_fault_on_reset(card);
}

/* Spares the blank pages, for which the host has not had to find memory. */
static void erase_ddr(IhCard *card)
{
    static const uint8_t blank[IH_PAGE_SIZE];
    uint64_t size = ih_config_ddr_size(&card->config);

    for (uint64_t offset = 0; offset < size; offset += IH_PAGE_SIZE) {
        if (memcmp(card->ddr + offset, blank, IH_PAGE_SIZE)) {
            memset(card->ddr + offset, 0, IH_PAGE_SIZE);
        }
    }
}

void ih_card_cut_power(IhCard *card)
{
    ih_trace(card, "power cut");
    card->stats.power_cuts++;
    ih_reset(card);
    erase_ddr(card);
    card->host->clear_config(card->opaque);
    ih_fault_on_power_cut(card);
}

static void run_once(IhCard *card)
{
    card->wake_at = IH_NEVER;
    if (card->resetting && ih_due(card, card->reset_ends)) {
        card->resetting = false;
        card->host->clear_config(card->opaque);
    }
    ih_fault_run(card);
    ih_cmd_run(card);
    ih_ports_run(card);
    /* Before the retry timers, so that a stalled host causes no timeout. */
    ih_link_run(card, ih_transport_receive);
    ih_qps_run(card);
    ih_interrupts_run(card);
}

void ih_card_run(IhCard *card)
{
    int64_t now = ih_now(card), *instant = &card->times.of_run;

    card->running = true;
    *instant = MAX(*instant, now - MAX_CATCH_UP);
    do {
        *instant = CLAMP(card->wake_at, *instant, now);
        run_once(card);
    } while (ih_is_paced(card) && card->wake_at <= now);
    card->running = false;
    if (card->wake_at != IH_NEVER) {
        card->host->wake_at(card->opaque, card->wake_at);
    }
}

bool ih_card_answers(const IhCard *card)
{
    return !card->resetting && !ih_fault_card_is_gone(card);
}

IhCard *ih_card_new(const IhConfig *config, const IhHost *host, void *opaque,
                    uint8_t *ddr)
{
    const uint32_t seeds[] = {
        config->seed, config->index, config->guid_base, config->node_guid,
    };
    IhCard *card = g_new0(IhCard, 1);

    card->config = *config;
    card->chip = config->chip;
    card->host = host;
    card->opaque = opaque;
    card->ddr = ddr;
    card->wake_at = IH_NEVER;
    card->timed_qps = g_sequence_new(NULL);
    card->random = g_rand_new_with_seed(config->seed + config->index);
    card->times.random = g_rand_new_with_seed_array(seeds, G_N_ELEMENTS(seeds));
    for (IhDelay delay = 0; delay < IH_DELAY_COUNT; delay++) {
        card->times.draws[delay] =
            g_rand_new_with_seed(g_rand_int(card->times.random));
    }
    card->lie_random = g_rand_new_with_seed(0);
    card->reported = g_hash_table_new(g_str_hash, g_str_equal);
    card->half_doorbells = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    card->memory.icm = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    card->mrs = g_hash_table_new(NULL, NULL);
    card->cqs = g_hash_table_new(NULL, NULL);
    card->srqs = g_hash_table_new(NULL, NULL);
    card->qps = g_hash_table_new(NULL, NULL);
    card->rdb_entries = g_hash_table_new(NULL, NULL);
    card->group_chains = g_hash_table_new(NULL, NULL);
    if (config->facts) {
        card->facts.seen =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    }
    ih_cmd_reset(card);
    ih_ports_reset(card);
    return card;
}

void ih_card_free(IhCard *card)
{
    ih_forget_everything(card);
    g_queue_clear_full(&card->inbox, g_free);
    g_sequence_free(card->timed_qps);
    g_hash_table_destroy(card->group_chains);
    g_hash_table_destroy(card->rdb_entries);
    g_hash_table_destroy(card->qps);
    g_hash_table_destroy(card->srqs);
    g_hash_table_destroy(card->cqs);
    g_hash_table_destroy(card->mrs);
    g_hash_table_destroy(card->memory.icm);
    g_hash_table_destroy(card->half_doorbells);
    g_hash_table_destroy(card->reported);
    g_clear_pointer(&card->facts.seen, g_hash_table_destroy);
    g_rand_free(card->lie_random);
    for (IhDelay delay = 0; delay < IH_DELAY_COUNT; delay++) {
        g_rand_free(card->times.draws[delay]);
    }
    g_rand_free(card->times.random);
    g_rand_free(card->random);
    g_free(card);
}
