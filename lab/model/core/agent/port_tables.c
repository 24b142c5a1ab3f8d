/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The tables of a port that a subnet manager reads and writes. */
#include "agent.h"

#define GUIDS_PER_BLOCK 8
#define PKEYS_PER_BLOCK 32

uint16_t ih_guid_info(IhPort *port, const IhMad *mad)
{
    uint64_t first = (uint64_t)mad->modifier * GUIDS_PER_BLOCK;

    if (first >= port->gid_count) {
        return IH_MAD_BAD_VALUE;
    }
    for (unsigned i = 0; i < GUIDS_PER_BLOCK && first + i < port->gid_count;
         i++) {
        if (mad->set && first + i) {
            port->guids[first + i] = get64(mad->request + 8 * i);
        }
        put64(mad->data + 8 * i, port->guids[first + i]);
    }
    return 0;
}

uint16_t ih_pkey_table(IhPort *port, const IhMad *mad)
{
    unsigned first = bits(mad->modifier, 15, 0) * PKEYS_PER_BLOCK;

    if (first >= port->pkey_count) {
        return IH_MAD_BAD_VALUE;
    }
    for (unsigned i = 0; i < PKEYS_PER_BLOCK && first + i < port->pkey_count;
         i++) {
        if (mad->set) {
            port->pkeys[first + i] = get16(mad->request + 2 * i);
        }
        put16(mad->data + 2 * i, port->pkeys[first + i]);
    }
    return 0;
}

uint16_t ih_byte_table(const IhMad *mad, uint8_t *table, size_t size)
{
    if (mad->set) {
        memcpy(table, mad->request, size);
    }
    memcpy(mad->data, table, size);
    return 0;
}

uint16_t ih_vl_arbitration(IhPort *port, const IhMad *mad)
{
    unsigned block = bits(mad->modifier, 31, 16);

    /* Each table fits in the first of its two blocks. */
    if (block != 1 && block != 3) {
        return IH_MAD_BAD_VALUE;
    }
    return ih_byte_table(mad, port->arbitration[block / 2],
                         sizeof(port->arbitration[0]));
}
