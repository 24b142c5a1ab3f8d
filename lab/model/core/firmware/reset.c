/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a card forgets when it is reset or loses power. */
#include "../base/base.h"
#include "../memory/memory.h"
#include "../ports/ports.h"
#include "firmware.h"

void ih_cmd_reset(IhCard *card)
{
    IhCommands *commands = &card->commands;

    g_queue_clear_full(&commands->pending, g_free);
    memset(commands->hcr, 0, sizeof(commands->hcr));
    commands->hcr_taken_at = IH_NEVER;
    commands->doorbell_words = 0;
    card->times.firmware = 0;
}

void ih_forget_everything(IhCard *card)
{
    /* Dead meanwhile, so that dropping objects causes no DMA. */
    card->dead = true;
    ih_drop_objects(card);
    ih_cmd_reset(card);
    g_hash_table_remove_all(card->half_doorbells);
    g_queue_clear_full(&card->outbox, g_free);
    card->interrupts.on_the_way = 0;
    ih_icm_forget(card);
    memset(&card->hca, 0, sizeof(card->hca));
    memset(card->error_buffer, 0, sizeof(card->error_buffer));
    card->phase = IH_PHASE_BOOT;
    card->lam_enabled = false;
    card->resetting = false;
    card->reset_by_software = false;
    card->has_lied = false;
    card->mute = false;
    card->dead = false;
}

void ih_reset(IhCard *card)
{
    ih_forget_everything(card);
    card->change = ih_fault_active(card, IH_FAULT_CHANGED)
                       ? card->faults[IH_FAULT_CHANGED].options.what
                       : IH_CHANGE_NONE;
    ih_ports_reset(card);
    card->host->set_intx(card->opaque, false);
    card->stats.last_reset_ns = ih_now(card);
}

void ih_power_off(IhCard *card)
{
    ih_reset(card);
    card->dead = true;
}
