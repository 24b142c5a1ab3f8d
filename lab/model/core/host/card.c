/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card's life: creation, resets, and the one timer that drives its work. */
#include "card.h"
#include "qp.h"

void ih_wake(IhCard *card, int64_t when)
{
    if (when >= card->wake_at) {
        return;
    }
    card->wake_at = when;
    if (!card->running) {
        card->host->wake_at(card->opaque, when);
    }
}

void ih_wake_soon(IhCard *card)
{
    ih_wake(card, ih_now(card) + IH_LATENCY);
}

bool ih_due(IhCard *card, int64_t deadline)
{
    if (deadline == IH_NEVER) {
        return false;
    }
    if (deadline <= ih_now(card)) {
        return true;
    }
    ih_wake(card, deadline);
    return false;
}

unsigned ih_drop_objects(IhCard *card)
{
    unsigned count = g_hash_table_size(card->qps) +
                     g_hash_table_size(card->srqs) +
                     g_hash_table_size(card->cqs) +
                     g_hash_table_size(card->mrs) + ih_eq_count(card) +
                     ih_multicast_count(card);

    ih_qp_drop_all(card);
    ih_srq_drop_all(card);
    ih_cq_drop_all(card);
    ih_eq_drop_all(card);
    ih_mr_drop_all(card);
    g_hash_table_remove_all(card->group_chains);
    return count;
}

static void forget_everything(IhCard *card)
{
    /* Dead meanwhile, so that dropping objects causes no DMA. */
    card->dead = true;
    ih_drop_objects(card);
    ih_cmd_reset(card);
    g_hash_table_remove_all(card->half_doorbells);
    ih_icm_forget(card);
    memset(&card->hca, 0, sizeof(card->hca));
    memset(card->error_buffer, 0, sizeof(card->error_buffer));
    card->phase = IH_PHASE_BOOT;
    card->lam_enabled = false;
    card->resetting = false;
    card->reset_by_software = false;
    card->has_lied = false;
    card->dead = false;
}

static void reset(IhCard *card)
{
    forget_everything(card);
    ih_ports_reset(card);
    card->host->set_intx(card->opaque, false);
    card->stats.last_reset_ns = ih_now(card);
}

void ih_power_off(IhCard *card)
{
    reset(card);
    card->dead = true;
}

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
    reset(card);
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
    reset(card);
    ih_fault_on_reset(card);
}

void ih_card_run(IhCard *card)
{
    card->running = true;
    card->wake_at = IH_NEVER;

    if (card->resetting && ih_due(card, card->reset_ends)) {
        card->resetting = false;
        card->host->clear_config(card->opaque);
    }
    ih_fault_run(card);
    ih_cmd_run(card);
    ih_ports_run(card);
    /* Before the retry timers, so that a stalled host causes no timeout. */
    ih_link_run(card);
    ih_qps_run(card);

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
    IhCard *card = g_new0(IhCard, 1);

    card->config = *config;
    card->chip = config->chip;
    card->host = host;
    card->opaque = opaque;
    card->ddr = ddr;
    card->wake_at = IH_NEVER;
    card->next_qp_timer = IH_NEVER;
    card->random = g_rand_new_with_seed(config->seed + config->index);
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
    ih_cmd_reset(card);
    ih_ports_reset(card);
    return card;
}

void ih_card_free(IhCard *card)
{
    forget_everything(card);
    g_queue_clear_full(&card->inbox, g_free);
    g_hash_table_destroy(card->group_chains);
    g_hash_table_destroy(card->rdb_entries);
    g_hash_table_destroy(card->qps);
    g_hash_table_destroy(card->srqs);
    g_hash_table_destroy(card->cqs);
    g_hash_table_destroy(card->mrs);
    g_hash_table_destroy(card->memory.icm);
    g_hash_table_destroy(card->half_doorbells);
    g_hash_table_destroy(card->reported);
    g_rand_free(card->lie_random);
    g_rand_free(card->random);
    g_free(card);
}
