/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The link layer: which packets a port lets out, and which it lets in. */
#include "../agent/agent.h"
#include "../base/base.h"
#include "ports.h"

#define GRH_VERSION 6
#define GRH_NEXT_HEADER_BTH 0x1b
#define MULTICAST_GID_PREFIX 0xff

static bool owns_gid(const IhPort *port, const uint8_t *gid)
{
    if (get64(gid) != port->prefix && get64(gid) != IH_DEFAULT_PREFIX) {
        return false;
    }
    for (unsigned i = 0; i < port->gid_count; i++) {
        if (port->guids[i] && port->guids[i] == get64(gid + 8)) {
            return true;
        }
    }
    return false;
}

void ih_path_decode(IhPath *path, const uint8_t *raw)
{
    *path = (IhPath) {
        .port = get_bits(raw, 25, 24),
        .pkey_index = get_bits(raw, 6, 0),
        .has_grh = get_bit(raw + 0x04, 23),
        .path_bits = get_bits(raw + 0x04, 22, 16),
        .dlid = get_bits(raw + 0x04, 15, 0),
        .gid_index = get_bits(raw + 0x08, 21, 16),
        .hop_limit = get_bits(raw + 0x08, 7, 0),
        .sl = get_bits(raw + 0x0c, 31, 28),
        .class_and_flow = get_bits(raw + 0x0c, 27, 0),
    };
    memcpy(path->dgid, raw + 0x10, sizeof(path->dgid));
}

void ih_link_address(const IhPort *port, const IhPath *path, IhPacket *packet)
{
    uint8_t *grh = packet->grh;

    packet->sl = path->sl;
    packet->dlid = path->dlid;
    packet->slid = port->lid | (path->path_bits & ih_path_bits_mask(port));
    packet->has_grh = path->has_grh;
    if (path->has_grh) {
        put32(grh, GRH_VERSION << 28 | path->class_and_flow);
        grh[6] = GRH_NEXT_HEADER_BTH;
        grh[7] = path->hop_limit;
        put64(grh + IH_GRH_SGID, port->prefix);
        put64(grh + IH_GRH_SGID + 8, port->guids[path->gid_index]);
        memcpy(grh + IH_GRH_DGID, path->dgid, IH_GID_SIZE);
    }
}

static bool has_link(const IhPort *port)
{
    return port->state >= IH_PORT_INIT || port->lingers_until != IH_NEVER;
}

/* Chooses the packet's lane; false if the port cannot send it. */
static bool choose_lane(const IhPort *port, IhPacket *packet)
{
    if (packet->vl == IH_MANAGEMENT_VL) {
        return has_link(port);
    }
    packet->vl = ih_sl_to_vl(port->sl_to_vl, packet->sl);
    return port->state == IH_PORT_ACTIVE &&
           ih_port_has_lane(port, packet->vl) &&
           packet->length <= 128u << port->neighbour_mtu;
}

/* By default spares management traffic, whose retries take seconds. */
static bool is_lost(IhCard *card, const IhPacket *packet)
{
    double percent = card->config.loss_percent;

    return percent > 0 && packet->dest_qp > (card->config.qp1_loss ? 0 : 1) &&
           g_rand_double_range(card->random, 0, 100) < percent;
}

void ih_link_send(IhCard *card, IhPort *port, IhPacket *packet)
{
    bool to_self = ih_port_owns_lid(port, packet->dlid);
    uint8_t frame[IH_MAX_FRAME];
    size_t len;

    if (card->dead || card->mute) {
        return;
    }
    if (port->open && (to_self || ih_lid_is_multicast(packet->dlid))) {
        ih_link_loop_back(card, port, packet);
        if (to_self) {
            return;
        }
    }
    if (!choose_lane(port, packet)) {
        port->counters[IH_TRANSMIT_DISCARDS]++;
        return;
    }
    len = ih_packet_encode(packet, frame);
    port->counters[IH_TRANSMIT_PACKETS]++;
    port->counters[IH_TRANSMIT_WORDS] += len / 4;
    card->stats.packets_sent++;
    if (is_lost(card, packet)) {
        card->stats.packets_lost++;
        return;
    }
    ih_link_put_on_wire(card, port, frame, len);
}

static bool admit_from_cable(IhCard *card, IhPort *port, const IhPacket *packet,
                             size_t len)
{
    port->counters[IH_RECEIVE_PACKETS]++;
    port->counters[IH_RECEIVE_WORDS] += len / 4;
    card->stats.packets_received++;
    if (packet->vl == IH_MANAGEMENT_VL) {
        return packet->dlid == IH_PERMISSIVE_LID ||
               ih_port_owns_lid(port, packet->dlid);
    }
    if (port->state == IH_PORT_ARMED) {
        ih_port_activate(card, port);
    }
    return port->state == IH_PORT_ACTIVE &&
           (ih_port_owns_lid(port, packet->dlid) ||
            ih_lid_is_multicast(packet->dlid));
}

static void receive_packet(IhCard *card, IhPort *port, const IhFrame *frame,
                           IhReceiver *deliver)
{
    const uint8_t *dgid;
    IhPacket packet;

    if (card->dead || card->mute || !port->open ||
        (!frame->looped_back && port->state == IH_PORT_DOWN)) {
        return;
    }
    if (!ih_packet_decode(&packet, frame->data, frame->len) ||
        (packet.vl == IH_MANAGEMENT_VL) != (packet.dest_qp == 0)) {
        port->counters[IH_RECEIVE_ERRORS]++;
        return;
    }
    if (!frame->looped_back &&
        !admit_from_cable(card, port, &packet, frame->len)) {
        return;
    }
    dgid = packet.grh + IH_GRH_DGID;
    if (!packet.has_grh || dgid[0] == MULTICAST_GID_PREFIX ||
        owns_gid(port, dgid)) {
        deliver(card, port, &packet);
    }
}

static void run_outbox(IhCard *card)
{
    IhFrame *frame;

    while ((frame = ih_link_take_due(card, &card->outbox))) {
        if (!card->dead && !card->mute &&
            has_link(ih_port(card, frame->port))) {
            card->host->transmit(card->opaque, frame->kind, frame->port,
                                 frame->data, frame->len);
        }
        g_free(frame);
    }
}

void ih_link_run(IhCard *card, IhReceiver *deliver)
{
    run_outbox(card);
    /* What these loop back in their turn waits for the next run. */
    for (unsigned count = card->inbox.length; count; count--) {
        g_autofree IhFrame *frame = ih_link_take_due(card, &card->inbox);
        IhPort *port;

        if (!frame) {
            return;
        }
        port = ih_port(card, frame->port);
        if (frame->kind == IH_FRAME_PACKET) {
            receive_packet(card, port, frame, deliver);
        } else if (frame->len == sizeof(IhSignal)) {
            ih_port_hear(card, port, *(const IhSignal *)frame->data);
        }
    }
    ih_link_await_inbox(card);
}
