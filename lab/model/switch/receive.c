/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which packets a switch's port lets in. */
#include "switch.h"

static bool is_well_formed(const IhPort *port, const IhPacket *packet)
{
    if (packet->vl == IH_MANAGEMENT_VL) {
        return packet->dlid && packet->dest_qp == 0;
    }
    return packet->dlid && packet->dlid != IH_PERMISSIVE_LID &&
           packet->dest_qp != 0 && ih_port_has_lane(port, packet->vl);
}

/* A limited member may not pass for a full one. */
static bool may_send_with(const IhPort *port, uint16_t pkey)
{
    for (unsigned i = 0; i < port->pkey_count && bits(pkey, 14, 0); i++) {
        if (port->pkeys[i] == pkey ||
            port->pkeys[i] == (pkey | IH_PKEY_FULL_MEMBER)) {
            return true;
        }
    }
    return false;
}

static bool admit_data(IhSwitch *sw, IhSwitchPort *in, const IhPacket *packet)
{
    IhPort *port = &in->base;

    if (port->state == IH_PORT_INIT) {
        ih_switch_drop(sw, in, NULL, "not-active", packet);
        return false;
    }
    port->state = IH_PORT_ACTIVE; /* as an armed port's first packet makes it */
    if (in->checks_inbound && !may_send_with(port, packet->pkey)) {
        ih_switch_drop(sw, in, &port->counters[IH_RECEIVE_CONSTRAINT_ERRORS],
                       "inbound-p-key", packet);
        return false;
    }
    return true;
}

static bool is_for_port_0(IhSwitch *sw, uint16_t dlid)
{
    return dlid == IH_PERMISSIVE_LID ||
           (dlid <= sw->linear_top && sw->linear[dlid] == 0 &&
            ih_port_owns_lid(ih_switch_end_port(sw), dlid));
}

void ih_switch_receive(IhSwitch *sw, IhSwitchPort *in, const uint8_t *frame,
                       size_t len)
{
    uint64_t *counters = in->base.counters;
    IhPacket packet;

    if (in->base.state == IH_PORT_DOWN) {
        return;
    }
    if (!ih_packet_decode(&packet, frame, len) ||
        !is_well_formed(&in->base, &packet)) {
        ih_switch_drop(sw, in, &counters[IH_RECEIVE_ERRORS], "malformed", NULL);
        return;
    }
    counters[IH_RECEIVE_PACKETS]++;
    counters[IH_RECEIVE_WORDS] += len / 4;
    if (packet.vl != IH_MANAGEMENT_VL && !admit_data(sw, in, &packet)) {
        return;
    }
    if (is_for_port_0(sw, packet.dlid)) {
        ih_switch_manage(sw, in, &packet);
    } else {
        ih_switch_forward(sw, in, &packet);
    }
}
