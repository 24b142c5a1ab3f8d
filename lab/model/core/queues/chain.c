/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Doorbells that wait their turn.
 *
 * A doorbell describes its first WQE, and links describe the rest. Links
 * between two doorbells are never followed: software leaves them broken after
 * a request that it refused.
 */
#include "../base/base.h"
#include "queues.h"

/* No queue has more slots than this. */
#define MAX_DOORBELLS 65536

void ih_chain_push(IhCard *card, uint32_t uar, IhChain *chain,
                   IhDoorbell doorbell)
{
    if (chain->doorbells.length >= MAX_DOORBELLS) {
        ih_drop_doorbell(card, uar, "queue-overrun", "%u doorbells are waiting",
                         MAX_DOORBELLS);
        return;
    }
    g_queue_push_tail(&chain->doorbells,
                      g_memdup2(&doorbell, sizeof(doorbell)));
}

void ih_chain_ring(IhCard *card, uint32_t uar, IhChain *chain, IhWqeRef first,
                   uint32_t count)
{
    first.own_doorbell = true;
    ih_chain_push(card, uar, chain, (IhDoorbell) { first, count });
}

const IhWqeRef *ih_chain_peek(IhChain *chain)
{
    IhDoorbell *doorbell = g_queue_peek_head(&chain->doorbells);

    return doorbell ? &doorbell->next : NULL;
}

bool ih_chain_advance(IhChain *chain, IhWqeRef link)
{
    IhDoorbell *doorbell = g_queue_peek_head(&chain->doorbells);
    bool more = doorbell->count == IH_CHAIN_UNCOUNTED
                    ? link.units && !link.own_doorbell
                    : --doorbell->count > 0;

    if (more) {
        doorbell->next = link;
    } else {
        ih_chain_skip_doorbell(chain);
    }
    return more;
}

void ih_chain_skip_doorbell(IhChain *chain)
{
    g_free(g_queue_pop_head(&chain->doorbells));
}

void ih_chain_clear(IhChain *chain)
{
    g_queue_clear_full(&chain->doorbells, g_free);
}
