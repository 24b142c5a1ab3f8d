/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The subnet management agent. */
#include "../agent/agent.h"
#include "../base/base.h"
#include "ports.h"

#define NODE_CHANNEL_ADAPTER 1
#define CLIENT_REREGISTER 0x80

static void get_node_info(const IhCard *card, const IhPort *port, uint8_t *data)
{
    data[0] = data[1] = 1; /* base and class versions */
    data[2] = NODE_CHANNEL_ADAPTER;
    data[3] = card->chip->ports;
    put64(data + 4, card->system_guid);
    put64(data + 12, card->node_guid);
    put64(data + 20, port->guids[0]);
    put16(data + 28, port->pkey_count);
    put16(data + 30, card->config.device_id);
    put32(data + 32, card->chip->revision);
    put32(data + 36, port->number << 24 | MELLANOX_OUI);
}

static void move_port(IhCard *card, IhPort *port, unsigned state,
                      unsigned physical)
{
    if (physical) {
        ih_port_request_down(card, port, physical);
    } else if (!state || state == port->state) {
        return;
    } else if (state == IH_PORT_DOWN) {
        ih_port_request_down(card, port, port->idle_physical);
    } else if (state == IH_PORT_ACTIVE) {
        ih_port_activate(card, port);
    } else {
        port->state = state;
    }
}

static void set_port_info(IhCard *card, IhPort *port, const uint8_t *in)
{
    ih_port_address_store(port, in);
    if (ih_port_link_store(port, in)) {
        ih_port_offer_anew(card, port);
    }
    move_port(card, port, in[32] & 0xf, in[33] >> 4);
}

static uint16_t port_info(IhCard *card, const IhMad *mad)
{
    /* Bit 31 only says that the manager knows of extended speeds. */
    unsigned number = bits(mad->modifier, 30, 0);
    IhPort *port = number ? ih_port(card, number) : mad->port;
    bool applied;

    if (!port) {
        return IH_MAD_BAD_VALUE;
    }
    applied = mad->set && ih_port_address_is_legal(mad->request) &&
              ih_port_link_is_legal(port, mad->request);
    if (applied) {
        set_port_info(card, port, mad->request);
    }
    ih_port_info_get(port, mad);
    if (applied) {
        mad->data[51] |= mad->request[51] & CLIENT_REREGISTER;
    }
    return mad->set && !applied ? IH_MAD_BAD_VALUE : 0;
}

uint16_t ih_sma_process(IhCard *card, const IhMad *mad)
{
    IhPort *port = mad->port;

    switch (mad->attribute) {
    case NODE_DESCRIPTION:
        g_strlcpy((char *)mad->data, card->chip->description, IH_SMP_DATA_SIZE);
        return mad->set ? IH_MAD_UNSUPPORTED : 0;
    case NODE_INFO:
        get_node_info(card, port, mad->data);
        return mad->set ? IH_MAD_UNSUPPORTED : 0;
    case GUID_INFO:
        return ih_guid_info(port, mad);
    case PORT_INFO:
        return port_info(card, mad);
    case PKEY_TABLE:
        return ih_pkey_table(port, mad);
    case SL_TO_VL:
        return ih_byte_table(mad, port->sl_to_vl, sizeof(port->sl_to_vl));
    case VL_ARBITRATION:
        return ih_vl_arbitration(port, mad);
    case LED_INFO:
        if (mad->set) {
            port->led = get_bit(mad->request, 31);
        }
        put_bits(mad->data, 31, 31, port->led);
        return 0;
    default:
        return IH_MAD_UNSUPPORTED;
    }
}
