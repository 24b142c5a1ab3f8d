/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A switch's subnet management agent. */
#include "switch.h"

#define NODE_SWITCH 2
#define INFINISCALE_III 0xb924
#define REVISION 0xa1

#define PORT_STATE_CHANGE 0x04
#define CAN_CHECK_PKEYS 0xc0
#define CHECKS_INBOUND 0x08
#define CHECKS_OUTBOUND 0x04

#define LIDS_PER_BLOCK 64
#define GROUPS_PER_BLOCK 32

static void get_node_info(IhSwitch *sw, const IhMad *mad)
{
    uint8_t *data = mad->data;

    data[0] = data[1] = 1; /* base and class versions */
    data[2] = NODE_SWITCH;
    data[3] = sw->port_count;
    put64(data + 4, sw->system_guid);
    put64(data + 12, mad->port->guids[0]);
    put64(data + 20, mad->port->guids[0]);
    put16(data + 28, mad->port->pkey_count);
    put16(data + 30, INFINISCALE_III);
    put32(data + 32, REVISION);
    put32(data + 36, (uint32_t)mad->arrival_port << 24 | MELLANOX_OUI);
}

static uint16_t switch_info(IhSwitch *sw, const IhMad *mad)
{
    const uint8_t *in = mad->request;
    bool applied = mad->set && get16(in + 6) < IH_LINEAR_ENTRIES;
    uint8_t *data = mad->data;

    if (applied) {
        sw->linear_top = get16(in + 6);
        memcpy(sw->default_ports, in + 8, sizeof(sw->default_ports));
        sw->lifetime = in[11] >> 3;
        sw->port_state_changed &= !(in[11] & PORT_STATE_CHANGE);
    }
    put16(data, IH_LINEAR_ENTRIES);
    put16(data + 4, IH_MULTICAST_ENTRIES);
    put16(data + 6, sw->linear_top);
    memcpy(data + 8, sw->default_ports, sizeof(sw->default_ports));
    data[11] = sw->lifetime << 3 | sw->port_state_changed * PORT_STATE_CHANGE;
    put16(data + 14, sw->ports[1].base.pkey_count);
    data[16] = CAN_CHECK_PKEYS;
    return mad->set && !applied ? IH_MAD_BAD_VALUE : 0;
}

static void move_port(IhSwitchPort *port, unsigned state, unsigned physical)
{
    if (physical) {
        ih_switch_port_request_down(port, physical);
    } else if (!state || state == port->base.state) {
        return;
    } else if (state == IH_PORT_DOWN) {
        ih_switch_port_request_down(port, port->base.idle_physical);
    } else {
        port->base.state = state;
    }
}

/* Port 0 has only an address, and the others only a link. */
static bool set_port_info(IhSwitchPort *port, const uint8_t *in)
{
    IhPort *base = &port->base;

    if (!base->number) {
        if (!ih_port_address_is_legal(in)) {
            return false;
        }
        ih_port_address_store(base, in);
        return true;
    }
    if (!ih_port_link_is_legal(base, in)) {
        return false;
    }
    if (ih_port_link_store(base, in)) {
        /* A link keeps its rate, but a port without one is training. */
        port->must_retrain = base->state == IH_PORT_DOWN;
    }
    port->stalls_and_lifetime = in[42];
    port->checks_inbound = in[43] & CHECKS_INBOUND;
    port->checks_outbound = in[43] & CHECKS_OUTBOUND;
    move_port(port, in[32] & 0xf, in[33] >> 4);
    return true;
}

static uint16_t port_info(IhSwitch *sw, const IhMad *mad)
{
    /* Bit 31 only says that the manager knows of extended speeds. */
    IhSwitchPort *port = ih_switch_port(sw, bits(mad->modifier, 30, 0));
    bool refused;

    if (!port) {
        return IH_MAD_BAD_VALUE;
    }
    refused = mad->set && !set_port_info(port, mad->request);
    ih_port_info_get(&port->base, mad);
    mad->data[42] = port->stalls_and_lifetime;
    mad->data[43] |= port->checks_inbound * CHECKS_INBOUND |
                     port->checks_outbound * CHECKS_OUTBOUND;
    return refused ? IH_MAD_BAD_VALUE : 0;
}

static uint16_t pkey_table(IhSwitch *sw, const IhMad *mad)
{
    IhSwitchPort *port = ih_switch_port(sw, bits(mad->modifier, 31, 16));

    return port ? ih_pkey_table(&port->base, mad) : IH_MAD_BAD_VALUE;
}

static uint16_t sl_to_vl(IhSwitch *sw, const IhMad *mad)
{
    IhSwitchPort *out = ih_switch_port(sw, bits(mad->modifier, 7, 0));
    unsigned in = mad->modifier >> 8;

    if (!out || in > sw->port_count) {
        return IH_MAD_BAD_VALUE;
    }
    return ih_byte_table(mad, out->sl_to_vl[in], sizeof(*out->sl_to_vl));
}

static uint16_t vl_arbitration(IhSwitch *sw, const IhMad *mad)
{
    IhSwitchPort *port = ih_switch_port(sw, bits(mad->modifier, 15, 0));

    return port ? ih_vl_arbitration(&port->base, mad) : IH_MAD_BAD_VALUE;
}

static uint16_t linear_forwarding(IhSwitch *sw, const IhMad *mad)
{
    if (mad->modifier >= IH_LINEAR_ENTRIES / LIDS_PER_BLOCK) {
        return IH_MAD_BAD_VALUE;
    }
    return ih_byte_table(mad, sw->linear + mad->modifier * LIDS_PER_BLOCK,
                         LIDS_PER_BLOCK);
}

static uint16_t multicast_forwarding(IhSwitch *sw, const IhMad *mad)
{
    unsigned position = bits(mad->modifier, 31, 28);
    unsigned block = bits(mad->modifier, 27, 0);
    unsigned first_port = position * IH_PORTS_PER_MASK;
    uint16_t present;

    if (block >= IH_MULTICAST_ENTRIES / GROUPS_PER_BLOCK ||
        first_port > sw->port_count) {
        return IH_MAD_BAD_VALUE;
    }
    present = BIT(MIN(sw->port_count + 1 - first_port, IH_PORTS_PER_MASK)) - 1;
    for (unsigned i = 0; i < GROUPS_PER_BLOCK; i++) {
        uint16_t *mask = &sw->multicast[block * GROUPS_PER_BLOCK + i][position];

        if (mad->set) {
            *mask = get16(mad->request + 2 * i) & present;
        }
        put16(mad->data + 2 * i, *mask);
    }
    return 0;
}

uint16_t ih_switch_sma_process(IhSwitch *sw, const IhMad *mad)
{
    switch (mad->attribute) {
    case NODE_DESCRIPTION:
        memcpy(mad->data, sw->description, sizeof(sw->description));
        return mad->set ? IH_MAD_UNSUPPORTED : 0;
    case NODE_INFO:
        get_node_info(sw, mad);
        return mad->set ? IH_MAD_UNSUPPORTED : 0;
    case SWITCH_INFO:
        return switch_info(sw, mad);
    case GUID_INFO:
        return ih_guid_info(mad->port, mad);
    case PORT_INFO:
        return port_info(sw, mad);
    case PKEY_TABLE:
        return pkey_table(sw, mad);
    case SL_TO_VL:
        return sl_to_vl(sw, mad);
    case VL_ARBITRATION:
        return vl_arbitration(sw, mad);
    case LINEAR_FORWARDING:
        return linear_forwarding(sw, mad);
    case MULTICAST_FORWARDING:
        return multicast_forwarding(sw, mad);
    default:
        return IH_MAD_UNSUPPORTED;
    }
}
