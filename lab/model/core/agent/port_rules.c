/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The architecture's rules for a port's keys, LIDs, lanes and link. */
#include "agent.h"

#define TIMEOUT_UNIT INT64_C(4096)

bool ih_m_key_admits(IhMad *mad, const uint8_t *request, int64_t now)
{
    IhPort *port = mad->port;

    if (!port->m_key || port->m_key == get64(request + MAD_M_KEY)) {
        port->lease_ends = IH_NEVER;
        return true;
    }
    if (request[MAD_METHOD] == METHOD_GET && port->m_key_protection < 2) {
        mad->hide_m_key = port->m_key_protection == 1;
        return true;
    }
    if (port->m_key_lease && port->lease_ends == IH_NEVER) {
        port->lease_ends = now + port->m_key_lease * IH_SECOND;
    }
    return false;
}

void ih_m_key_lease_expire(IhPort *port)
{
    port->lease_ends = IH_NEVER;
    port->m_key_protection = 0;
}

void ih_count_bad_key(IhPort *port, IhKeyKind kind)
{
    if (port->key_violations[kind] < UINT16_MAX) {
        port->key_violations[kind]++;
    }
}

bool ih_pkeys_match(uint16_t ours, uint16_t theirs)
{
    return bits(ours, 14, 0) && bits(ours, 14, 0) == bits(theirs, 14, 0) &&
           (ours | theirs) & IH_PKEY_FULL_MEMBER;
}

int ih_pkey_find(const IhPort *port, uint16_t pkey)
{
    int found = -1;

    for (int i = 0; i < port->pkey_count; i++) {
        if (ih_pkeys_match(port->pkeys[i], pkey) &&
            (found < 0 || port->pkeys[i] == pkey)) {
            found = i;
        }
    }
    return found;
}

bool ih_port_owns_lid(const IhPort *port, uint16_t lid)
{
    return port->lid && !((lid ^ port->lid) & ~ih_path_bits_mask(port));
}

uint8_t ih_port_vl_code(const IhPort *port)
{
    return g_bit_storage(port->data_vls);
}

bool ih_port_has_lane(const IhPort *port, unsigned vl)
{
    return vl < BIT(port->operational_vls - 1);
}

uint8_t ih_sl_to_vl(const uint8_t *table, unsigned sl)
{
    return get64(table) >> (60 - 4 * sl) & 0xf;
}

uint8_t ih_port_common_width(const IhPort *port)
{
    uint8_t common = port->signal.widths & port->far_signal.widths;

    if (!common || !(port->signal.polling || port->far_signal.polling)) {
        return 0;
    }
    return BIT(g_bit_storage(common) - 1);
}

uint8_t ih_port_common_speed(const IhPort *port)
{
    return port->signal.ddr && port->far_signal.ddr ? IH_SPEED_DDR
                                                    : IH_SPEED_SDR;
}

uint8_t ih_port_trained_width(const IhPort *port)
{
    return port->signal.training || port->far_signal.training
               ? 0
               : ih_port_common_width(port);
}

int64_t ih_port_trap_interval(const IhPort *port)
{
    return TIMEOUT_UNIT << port->subnet_timeout;
}
