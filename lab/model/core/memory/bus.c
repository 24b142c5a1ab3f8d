/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Access to the bus, and to the card's own memory on it. */
#include "../base/base.h"
#include "memory.h"

static void copy(uint8_t *memory, void *buf, size_t len, IhDirection direction)
{
    if (direction == IH_WRITE) {
        memcpy(memory, buf, len);
    } else {
        memcpy(buf, memory, len);
    }
}

bool ih_bus_access(IhCard *card, uint64_t addr, void *buf, size_t len,
                   IhDirection direction)
{
    const IhMemory *memory = &card->memory;

    if (card->dead || !len) {
        return !card->dead;
    }
    if (range_within(addr, len, memory->ddr_start, memory->ddr_size)) {
        copy(card->ddr + (addr - memory->ddr_start), buf, len, direction);
        return true;
    }
    /* Cutting a card off the bus is a fair way to stop it. */
    if (!card->host->is_bus_master(card->opaque)) {
        ih_trace(card, "stalled: bus mastering is off");
        card->stats.dma_blocked++;
        card->dead = true;
        return false;
    }
    if (direction == IH_WRITE) {
        card->stats.dma_writes++;
    } else {
        card->stats.dma_reads++;
    }
    if (!card->host->dma(card->opaque, addr, buf, len, direction == IH_WRITE)) {
        ih_violation(card, "dma-fault", "%s of %zu bytes at %#" PRIx64,
                     direction == IH_WRITE ? "write" : "read", len, addr);
        return false;
    }
    return true;
}

bool ih_bus_peek(IhCard *card, uint64_t addr, void *buf, size_t len)
{
    const IhMemory *memory = &card->memory;

    if (range_within(addr, len, memory->ddr_start, memory->ddr_size)) {
        copy(card->ddr + (addr - memory->ddr_start), buf, len, IH_READ);
        return true;
    }
    return !card->dead && card->host->is_bus_master(card->opaque) &&
           card->host->dma(card->opaque, addr, buf, len, false);
}

void ih_bus_touch(IhCard *card, uint64_t addr)
{
    uint8_t word[4];

    ih_bus_access(card, addr, word, sizeof(word), IH_READ);
}
