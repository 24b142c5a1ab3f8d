/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The one timer that drives a card's work. */
#include "base.h"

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
