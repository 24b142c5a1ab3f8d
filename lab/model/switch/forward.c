/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Choosing a packet's output ports, and what those let out. */
#include "switch.h"

/* Every drop is counted, but a guest must not be able to fill the disk. */
#define MAX_LINES_PER_REASON 32

void ih_switch_drop(IhSwitch *sw, const IhSwitchPort *port, uint64_t *counter,
                    const char *reason, const IhPacket *packet)
{
    unsigned lines = GPOINTER_TO_UINT(g_hash_table_lookup(sw->logged, reason));
    g_autoptr(GString) line = NULL;

    sw->stats.packets_dropped++;
    if (counter) {
        ++*counter;
    }
    if (lines == MAX_LINES_PER_REASON) {
        return;
    }
    g_hash_table_insert(sw->logged, (char *)reason,
                        GUINT_TO_POINTER(lines + 1));
    line = g_string_new(NULL);
    g_string_printf(line, "drop switch=%s port=%u reason=%s", sw->name,
                    port->base.number, reason);
    if (packet) {
        g_string_append_printf(line, " slid=%u dlid=%u qp=%#x pkey=%#x",
                               packet->slid, packet->dlid, packet->dest_qp,
                               packet->pkey);
    }
    sw->fabric->host->log(sw->fabric->opaque, line->str);
}

IhPacket ih_switch_smp(const uint8_t *smp, uint16_t slid, uint16_t dlid)
{
    return (IhPacket) {
        .vl = IH_MANAGEMENT_VL,
        .slid = slid,
        .dlid = dlid,
        .service = IH_UD,
        .operation = IH_SEND_ONLY,
        .pkey = 0xffff,
        .payload = smp,
        .length = IH_MAD_SIZE,
    };
}

/* Chooses the packet's lane; returns why the port cannot send it, or NULL. */
static const char *choose_lane(const IhSwitchPort *in, const IhSwitchPort *out,
                               IhPacket *packet)
{
    const IhPort *port = &out->base;

    if (packet->vl == IH_MANAGEMENT_VL) {
        return port->state == IH_PORT_DOWN && !out->must_retrain ? "link-down"
                                                                 : NULL;
    }
    if (port->state != IH_PORT_ACTIVE) {
        return port->state == IH_PORT_DOWN ? "link-down" : "not-active";
    }
    if (packet->length > 128u << port->neighbour_mtu) {
        return "over-mtu";
    }
    packet->vl = ih_sl_to_vl(out->sl_to_vl[in->base.number], packet->sl);
    return ih_port_has_lane(port, packet->vl) ? NULL : "no-lane";
}

void ih_switch_transmit(IhSwitch *sw, IhSwitchPort *in, IhSwitchPort *out,
                        const IhPacket *packet)
{
    uint64_t *counters = out->base.counters;
    IhPacket copy = *packet;
    const char *reason = choose_lane(in, out, &copy);
    uint8_t frame[IH_MAX_FRAME];
    size_t len;

    if (reason) {
        ih_switch_drop(sw, out, &counters[IH_TRANSMIT_DISCARDS], reason,
                       packet);
        return;
    }
    if (out->checks_outbound && packet->vl != IH_MANAGEMENT_VL &&
        ih_pkey_find(&out->base, packet->pkey) < 0) {
        ih_switch_drop(sw, out, &counters[IH_TRANSMIT_CONSTRAINT_ERRORS],
                       "outbound-p-key", packet);
        return;
    }
    len = ih_packet_encode(&copy, frame);
    if (!ih_cable_send(sw->fabric, out->far, IH_FRAME_PACKET, frame, len)) {
        ih_switch_drop(sw, out, &counters[IH_TRANSMIT_DISCARDS], "stalled",
                       packet);
        return;
    }
    counters[IH_TRANSMIT_PACKETS]++;
    counters[IH_TRANSMIT_WORDS] += len / 4;
    sw->stats.packets_forwarded++;
}

/* False if the group has no port at all, not even the sender's. */
static bool replicate(IhSwitch *sw, IhSwitchPort *in, const IhPacket *packet)
{
    unsigned entry = packet->dlid - IH_FIRST_MULTICAST_LID;
    bool known = false;

    if (entry >= IH_MULTICAST_ENTRIES || packet->vl == IH_MANAGEMENT_VL) {
        return false;
    }
    for (unsigned number = 1; number <= sw->port_count; number++) {
        if (sw->multicast[entry][number / IH_PORTS_PER_MASK] &
            BIT(number % IH_PORTS_PER_MASK)) {
            known = true;
            if (number != in->base.number) {
                ih_switch_transmit(sw, in, &sw->ports[number], packet);
            }
        }
    }
    return known;
}

static bool relay(IhSwitch *sw, IhSwitchPort *in, const IhPacket *packet)
{
    IhSwitchPort *out = NULL;

    if (packet->dlid <= sw->linear_top) {
        out = ih_switch_port(sw, sw->linear[packet->dlid]);
    }
    if (!out || out == in || !out->base.number) {
        return false;
    }
    ih_switch_transmit(sw, in, out, packet);
    return true;
}

void ih_switch_forward(IhSwitch *sw, IhSwitchPort *in, const IhPacket *packet)
{
    if (ih_lid_is_multicast(packet->dlid) ? !replicate(sw, in, packet)
                                          : !relay(sw, in, packet)) {
        ih_switch_drop(sw, in, &in->base.counters[IH_RELAY_ERRORS], "no-route",
                       packet);
    }
}
