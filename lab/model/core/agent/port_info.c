/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PortInfo attribute. */
#include "agent.h"

#define ALL_WIDTHS 255
#define ALL_SPEEDS 15
#define RESPONSE_TIME 16

void ih_port_info_get(const IhPort *port, const IhMad *mad)
{
    uint8_t *data = mad->data;

    put64(data, mad->hide_m_key ? 0 : port->m_key);
    put64(data + 8, port->prefix);
    put16(data + 16, port->lid);
    put16(data + 18, port->sm_lid);
    put32(data + 20, port->capabilities);
    put16(data + 26, port->m_key_lease);
    data[28] = mad->arrival_port;
    data[29] = port->widths_enabled;
    data[30] = port->widths_supported;
    data[31] = port->width;
    data[32] = port->speeds_supported << 4 | port->state;
    data[33] = port->physical << 4 | port->idle_physical;
    data[34] = port->m_key_protection << 6 | port->lmc;
    data[35] = port->speed << 4 | port->speeds_enabled;
    data[36] = port->neighbour_mtu << 4 | port->sm_sl;
    data[37] = ih_port_vl_code(port) << 4;
    data[38] = port->vl_high_limit;
    data[39] = data[40] = IH_ARBITRATION_ENTRIES;
    data[41] = port->init_type_reply << 4 | port->mtu_cap;
    data[43] = port->operational_vls << 4;
    for (IhKeyKind kind = IH_M_KEY; kind <= IH_Q_KEY; kind++) {
        put16(data + 44 + 2 * kind, port->key_violations[kind]);
    }
    data[50] = port->gid_count;
    data[51] = port->subnet_timeout;
    data[52] = RESPONSE_TIME;
    data[53] = port->error_thresholds;
}

static bool is_unicast(uint16_t lid)
{
    return lid && lid < IH_FIRST_MULTICAST_LID;
}

bool ih_port_address_is_legal(const uint8_t *in)
{
    return is_unicast(get16(in + 16)) && is_unicast(get16(in + 18));
}

void ih_port_address_store(IhPort *port, const uint8_t *in)
{
    port->m_key = get64(in);
    port->prefix = get64(in + 8);
    port->lid = get16(in + 16);
    port->sm_lid = get16(in + 18);
    port->m_key_lease = get16(in + 26);
    port->m_key_protection = in[34] >> 6;
    port->lmc = in[34] & 7;
    port->sm_sl = in[36] & 0xf;
    for (IhKeyKind kind = IH_M_KEY; kind <= IH_Q_KEY; kind++) {
        port->key_violations[kind] = get16(in + 44 + 2 * kind);
    }
    port->subnet_timeout = in[51] & 0x1f;
}

static bool is_legal_move(const IhPort *port, unsigned state, unsigned physical)
{
    if (physical) {
        return physical <= IH_PHYSICAL_DISABLED && state <= IH_PORT_DOWN;
    }
    return state <= IH_PORT_DOWN || state == port->state ||
           (state >= IH_PORT_ARMED && state <= IH_PORT_ACTIVE &&
            state == port->state + 1);
}

bool ih_port_link_is_legal(const IhPort *port, const uint8_t *in)
{
    unsigned widths = in[29], speeds = in[35] & 0xf, mtu = in[36] >> 4;

    return (widths == ALL_WIDTHS || !(widths & ~port->widths_supported)) &&
           (speeds == ALL_SPEEDS || speeds <= IH_SPEED_SDR ||
            speeds == port->speeds_supported) &&
           mtu && mtu <= port->mtu_cap &&
           in[43] >> 4 <= ih_port_vl_code(port) &&
           (in[33] & 0xf) <= IH_PHYSICAL_POLLING &&
           is_legal_move(port, in[32] & 0xf, in[33] >> 4);
}

bool ih_port_link_store(IhPort *port, const uint8_t *in)
{
    uint8_t widths = port->widths_enabled, speeds = port->speeds_enabled;

    port->widths_enabled = (in[29] & port->widths_supported) ?: widths;
    port->speeds_enabled = (in[35] & port->speeds_supported) ?: speeds;
    port->idle_physical = (in[33] & 0xf) ?: port->idle_physical;
    port->neighbour_mtu = in[36] >> 4;
    port->vl_high_limit = in[38];
    port->init_type_reply = in[41] >> 4;
    port->operational_vls = in[43] >> 4 ?: port->operational_vls;
    port->error_thresholds = in[53];
    return port->widths_enabled != widths || port->speeds_enabled != speeds;
}
