/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The subnet management agent. */
#include "../base/base.h"
#include "ports.h"

enum {
    NODE_DESCRIPTION = 0x0010,
    NODE_INFO = 0x0011,
    GUID_INFO = 0x0014,
    PORT_INFO = 0x0015,
    PKEY_TABLE = 0x0016,
    SL_TO_VL = 0x0017,
    VL_ARBITRATION = 0x0018,
    LED_INFO = 0x0031,
};

#define NODE_CHANNEL_ADAPTER 1
#define MELLANOX_OUI 0x0002c9
#define GUIDS_PER_BLOCK 8
#define PKEYS_PER_BLOCK 32
#define ALL_WIDTHS 255
#define ALL_SPEEDS 15
#define CLIENT_REREGISTER 0x80
#define RESPONSE_TIME 16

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

static void get_port_info(const IhPort *port, uint8_t *data)
{
    put64(data, port->m_key);
    put64(data + 8, port->prefix);
    put16(data + 16, port->lid);
    put16(data + 18, port->sm_lid);
    put32(data + 20, port->capabilities);
    put16(data + 26, port->m_key_lease);
    data[29] = port->widths_enabled;
    data[30] = port->widths_supported;
    data[31] = port->width;
    data[32] = IH_SPEED_SDR << 4 | port->state;
    data[33] = port->physical << 4 | port->idle_physical;
    data[34] = port->m_key_protection << 6 | port->lmc;
    data[35] = IH_SPEED_SDR << 4 | IH_SPEED_SDR;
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

static bool is_legal_move(const IhPort *port, unsigned state, unsigned physical)
{
    if (physical) {
        return physical <= IH_PHYSICAL_DISABLED && state <= IH_PORT_DOWN;
    }
    return state <= IH_PORT_DOWN || state == port->state ||
           (state >= IH_PORT_ARMED && state <= IH_PORT_ACTIVE &&
            state == port->state + 1);
}

static bool is_legal_port_info(const IhPort *port, const uint8_t *in)
{
    unsigned widths = in[29], speeds = in[35] & 0xf, mtu = in[36] >> 4;

    return is_unicast(get16(in + 16)) && is_unicast(get16(in + 18)) &&
           (widths == ALL_WIDTHS || !(widths & ~port->widths_supported)) &&
           (speeds == ALL_SPEEDS || speeds <= IH_SPEED_SDR) &&
           mtu && mtu <= port->mtu_cap &&
           in[43] >> 4 <= ih_port_vl_code(port) &&
           (in[33] & 0xf) <= IH_PHYSICAL_POLLING &&
           is_legal_move(port, in[32] & 0xf, in[33] >> 4);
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
    port->m_key = get64(in);
    port->prefix = get64(in + 8);
    port->lid = get16(in + 16);
    port->sm_lid = get16(in + 18);
    port->m_key_lease = get16(in + 26);
    port->idle_physical = (in[33] & 0xf) ?: port->idle_physical;
    port->m_key_protection = in[34] >> 6;
    port->lmc = in[34] & 7;
    port->neighbour_mtu = in[36] >> 4;
    port->sm_sl = in[36] & 0xf;
    port->vl_high_limit = in[38];
    port->init_type_reply = in[41] >> 4;
    port->operational_vls = in[43] >> 4 ?: port->operational_vls;
    for (IhKeyKind kind = IH_M_KEY; kind <= IH_Q_KEY; kind++) {
        port->key_violations[kind] = get16(in + 44 + 2 * kind);
    }
    port->subnet_timeout = in[51] & 0x1f;
    port->error_thresholds = in[53];
    if (in[29]) {
        ih_port_enable_widths(card, port, in[29] & port->widths_supported);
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
    applied = mad->set && is_legal_port_info(port, mad->request);
    if (applied) {
        set_port_info(card, port, mad->request);
    }
    get_port_info(port, mad->data);
    mad->data[28] = mad->port->number;
    if (mad->hide_m_key) {
        put64(mad->data, 0);
    }
    if (applied) {
        mad->data[51] |= mad->request[51] & CLIENT_REREGISTER;
    }
    return mad->set && !applied ? IH_MAD_BAD_VALUE : 0;
}

static uint16_t guid_info(const IhMad *mad)
{
    uint64_t first = (uint64_t)mad->modifier * GUIDS_PER_BLOCK;
    IhPort *port = mad->port;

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

static uint16_t pkey_table(const IhMad *mad)
{
    unsigned first = bits(mad->modifier, 15, 0) * PKEYS_PER_BLOCK;
    IhPort *port = mad->port;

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

static uint16_t byte_table(const IhMad *mad, uint8_t *table, size_t size)
{
    if (mad->set) {
        memcpy(table, mad->request, size);
    }
    memcpy(mad->data, table, size);
    return 0;
}

static uint16_t vl_arbitration(const IhMad *mad)
{
    unsigned block = bits(mad->modifier, 31, 16);

    /* Each table fits in the first of its two blocks. */
    if (block != 1 && block != 3) {
        return IH_MAD_BAD_VALUE;
    }
    return byte_table(mad, mad->port->arbitration[block / 2],
                      sizeof(mad->port->arbitration[0]));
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
        return guid_info(mad);
    case PORT_INFO:
        return port_info(card, mad);
    case PKEY_TABLE:
        return pkey_table(mad);
    case SL_TO_VL:
        return byte_table(mad, port->sl_to_vl, sizeof(port->sl_to_vl));
    case VL_ARBITRATION:
        return vl_arbitration(mad);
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
