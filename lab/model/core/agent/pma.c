/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The performance management agent. */
#include "agent.h"

#define CLASS_PORT_INFO 0x0001
#define PORT_COUNTERS 0x0012
#define RESPONSE_TIME 16

/* The other counters are of faults that the model's cable cannot have. */
static const struct {
    uint8_t offset, size, clear_bit;
} layout[IH_COUNTER_COUNT] = {
    [IH_LINK_DOWNED] = { 7, 1, 2 },
    [IH_RECEIVE_ERRORS] = { 8, 2, 3 },
    [IH_RELAY_ERRORS] = { 12, 2, 5 },
    [IH_TRANSMIT_DISCARDS] = { 14, 2, 6 },
    [IH_TRANSMIT_CONSTRAINT_ERRORS] = { 16, 1, 7 },
    [IH_RECEIVE_CONSTRAINT_ERRORS] = { 17, 1, 8 },
    [IH_VL15_DROPPED] = { 22, 2, 11 },
    [IH_TRANSMIT_WORDS] = { 24, 4, 12 },
    [IH_RECEIVE_WORDS] = { 28, 4, 13 },
    [IH_TRANSMIT_PACKETS] = { 32, 4, 14 },
    [IH_RECEIVE_PACKETS] = { 36, 4, 15 },
};

static uint16_t port_counters(IhPort *port, const IhMad *mad)
{
    uint16_t clear = mad->set ? get16(mad->request + 2) : 0;

    if (!port) {
        return IH_MAD_BAD_VALUE;
    }
    memcpy(mad->data, mad->request, 4);
    for (IhCounter i = 0; i < IH_COUNTER_COUNT; i++) {
        unsigned size = layout[i].size;
        uint8_t value[4];

        if (clear & BIT(layout[i].clear_bit)) {
            port->counters[i] = 0;
        }
        put32(value, MIN(port->counters[i], BIT(8 * size) - 1));
        memcpy(mad->data + layout[i].offset, value + 4 - size, size);
    }
    return 0;
}

uint16_t ih_pma_process(IhPort *selected, const IhMad *mad)
{
    if (mad->attribute == PORT_COUNTERS) {
        return port_counters(selected, mad);
    }
    if (mad->attribute != CLASS_PORT_INFO || mad->set) {
        return IH_MAD_UNSUPPORTED;
    }
    mad->data[0] = mad->data[1] = 1; /* base and class versions */
    mad->data[7] = RESPONSE_TIME;
    return 0;
}
