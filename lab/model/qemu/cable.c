/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The cables, one for each port, to a card in this machine or in another.
 *
 * On a socket each frame is its kind and port, a byte each, then a big-endian
 * 16-bit length and the data.
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/bswap.h"
#include "qemu/main-loop.h"
#include "qemu/units.h"

#include "adapter.h"

#define HEADER_SIZE 4
#define READ_SIZE (64 * KiB)
/* The card starts no packet beyond this, much as a link runs out of credit. */
#define FULL_SIZE (256 * KiB)

static void capture(InfiniHost *s, IhFrameKind kind, unsigned interface,
                    const uint8_t *data, size_t len)
{
    if (kind == IH_FRAME_PACKET) {
        infinihost_lab_capture(s->lab, interface, data, len);
    }
}

bool infinihost_cable_is_full(void *opaque)
{
    InfiniHost *s = opaque;

    return s->cable.outgoing->len >= FULL_SIZE;
}

int64_t infinihost_cable_room_at(void *opaque, unsigned port)
{
    InfiniHost *s = opaque;

    return s->cable.peer ? ih_card_room_at(s->cable.peer->card, port) : 0;
}

static void resume_card(InfiniHost *s)
{
    timer_mod_anticipate(s->timer, qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL));
}

static void flush(void *opaque);

static gboolean socket_writable(void *unused, GIOCondition condition,
                                void *opaque)
{
    InfiniHost *s = opaque;

    s->cable.watch = 0;
    flush(s);
    return G_SOURCE_REMOVE;
}

static void flush(void *opaque)
{
    InfiniHost *s = opaque;
    InfiniHostCable *cable = &s->cable;
    bool was_full = infinihost_cable_is_full(s);
    int written;

    if (cable->watch || !cable->outgoing->len) {
        return;
    }
    written = qemu_chr_fe_write(&cable->socket, cable->outgoing->data,
                                cable->outgoing->len);
    /* A failed write may have closed the socket, and emptied the buffer. */
    if (written > 0 && cable->outgoing->len) {
        g_byte_array_remove_range(cable->outgoing, 0, written);
    }
    if (cable->outgoing->len) {
        cable->watch = qemu_chr_fe_add_watch(
            &cable->socket, G_IO_OUT | G_IO_HUP, socket_writable, s);
    }
    if (was_full) {
        resume_card(s);
    }
}

void infinihost_cable_transmit(void *opaque, IhFrameKind kind, unsigned port,
                               const uint8_t *data, size_t len)
{
    InfiniHost *s = opaque;
    InfiniHostCable *cable = &s->cable;
    uint8_t header[HEADER_SIZE] = { kind, port };

    capture(s, kind, s->config.index, data, len);
    if (cable->peer) {
        ih_card_receive(cable->peer->card, kind, port, data, len);
    } else if (qemu_chr_fe_backend_open(&cable->socket)) {
        stw_be_p(header + 2, len);
        g_byte_array_append(cable->outgoing, header, sizeof(header));
        g_byte_array_append(cable->outgoing, data, len);
        qemu_bh_schedule(cable->flush);
    }
}

static int socket_can_read(void *opaque)
{
    return READ_SIZE;
}

static void socket_read(void *opaque, const uint8_t *buf, int size)
{
    InfiniHost *s = opaque;
    GByteArray *incoming = s->cable.incoming;
    size_t used = 0;

    g_byte_array_append(incoming, buf, size);
    while (incoming->len - used >= HEADER_SIZE) {
        const uint8_t *header = incoming->data + used;
        size_t len = lduw_be_p(header + 2);

        if (incoming->len - used - HEADER_SIZE < len) {
            break;
        }
        capture(s, header[0], s->config.index ^ 1, header + HEADER_SIZE, len);
        ih_card_receive(s->card, header[0], header[1], header + HEADER_SIZE,
                        len);
        used += HEADER_SIZE + len;
    }
    g_byte_array_remove_range(incoming, 0, used);
}

static void socket_event(void *opaque, QEMUChrEvent event)
{
    InfiniHost *s = opaque;
    InfiniHostCable *cable = &s->cable;

    if (event == CHR_EVENT_OPENED) {
        ih_card_set_cable(s->card, IH_CABLE_REMOTE);
    } else if (event == CHR_EVENT_CLOSED) {
        g_clear_handle_id(&cable->watch, g_source_remove);
        g_byte_array_set_size(cable->incoming, 0);
        g_byte_array_set_size(cable->outgoing, 0);
        ih_card_set_cable(s->card, IH_CABLE_NONE);
    }
}

static bool is_cabled(InfiniHost *s)
{
    return s->cable.peer || qemu_chr_fe_backend_connected(&s->cable.socket);
}

bool infinihost_cable_check(InfiniHost *s, Error **errp)
{
    int32_t index = s->cable.peer_index;
    InfiniHost *peer = NULL;

    if (index < 0) {
        return true;
    }
    if (index < INFINIHOST_MAX_CARDS) {
        peer = *infinihost_lab_slot(s->lab, index);
    }
    if (!peer) {
        error_setg(errp, "peer: no earlier card has index %d", index);
        return false;
    }
    if (is_cabled(s) || is_cabled(peer)) {
        error_setg(errp, "peer: a card takes one cable for each port");
        return false;
    }
    return true;
}

void infinihost_cable_init(InfiniHost *s)
{
    InfiniHostCable *cable = &s->cable;

    cable->incoming = g_byte_array_new();
    cable->outgoing = g_byte_array_new();
    cable->flush =
        qemu_bh_new_guarded(flush, s, &DEVICE(s)->mem_reentrancy_guard);
    qemu_chr_fe_set_handlers(&cable->socket, socket_can_read, socket_read,
                             socket_event, NULL, s, NULL, true);
    if (cable->peer_index >= 0) {
        cable->peer = *infinihost_lab_slot(s->lab, cable->peer_index);
        cable->peer->cable.peer = s;
        ih_card_set_cable(s->card, IH_CABLE_LOCAL);
        ih_card_set_cable(cable->peer->card, IH_CABLE_LOCAL);
    }
}

void infinihost_cable_exit(InfiniHost *s)
{
    InfiniHostCable *cable = &s->cable;

    if (cable->peer) {
        cable->peer->cable.peer = NULL;
        ih_card_set_cable(cable->peer->card, IH_CABLE_NONE);
    }
    g_clear_handle_id(&cable->watch, g_source_remove);
    qemu_chr_fe_deinit(&cable->socket, false);
    qemu_bh_delete(cable->flush);
    g_byte_array_unref(cable->incoming);
    g_byte_array_unref(cable->outgoing);
}
