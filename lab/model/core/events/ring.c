/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rings of owner-flagged entries that EQs and CQs have in common. */
#include "../memory/memory.h"
#include "events.h"

#define OWNER_WORD 0x1c
#define OWNER_BIT 7

static IhAccess access_at(const IhRing *ring, uint32_t count, unsigned offset)
{
    return (IhAccess) {
        .key = ring->key,
        .pd = ring->pd,
        .right = IH_LOCAL_WRITE,
        .addr = ring->start + count % ring->entries * IH_RING_ENTRY + offset,
    };
}

static bool transfer(IhCard *card, const IhRing *ring, uint32_t count,
                     unsigned offset, uint8_t *buf, size_t len,
                     IhDirection direction)
{
    IhAccess access = access_at(ring, count, offset);

    if (!ring->translate) {
        return ih_bus_access(card, access.addr, buf, len, direction);
    }
    return direction == IH_WRITE ? ih_mr_write(card, &access, buf, len)
                                 : ih_mr_read(card, &access, buf, len);
}

bool ih_ring_is_writable(IhCard *card, const IhRing *ring)
{
    IhAccess access = access_at(ring, 0, 0);

    return !ring->translate ||
           ih_mr_permits(card, &access, ring->entries * IH_RING_ENTRY);
}

bool ih_ring_slot_is_free(IhCard *card, const IhRing *ring, uint32_t count)
{
    uint8_t word[4];

    /* A slot that cannot be reached is for ih_ring_write() to report. */
    return !transfer(card, ring, count, OWNER_WORD, word, 4, IH_READ) ||
           get_bit(word, OWNER_BIT);
}

bool ih_ring_write(IhCard *card, const IhRing *ring, uint32_t count,
                   uint8_t entry[IH_RING_ENTRY])
{
    /* The owner bit goes last: a CPU may be watching it. */
    put_bits(entry + OWNER_WORD, OWNER_BIT, OWNER_BIT, 0);
    return transfer(card, ring, count, 0, entry, OWNER_WORD, IH_WRITE) &&
           transfer(card, ring, count, OWNER_WORD, entry + OWNER_WORD, 4,
                    IH_WRITE);
}
