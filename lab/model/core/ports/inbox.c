/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Frames that wait for the card to run. */
#include "../base/base.h"
#include "ports.h"

/* Reached only while this machine is stopped and the far one is not. */
#define MAX_INBOX 16384

static void enqueue(IhCard *card, IhFrameKind kind, unsigned port,
                    bool looped_back, const uint8_t *data, size_t len)
{
    IhFrame *frame = g_malloc(sizeof(*frame) + len);

    *frame = (IhFrame) { kind, port, looped_back, len };
    memcpy(frame->data, data, len);
    g_queue_push_tail(&card->inbox, frame);
    if (card->inbox.length == 1) {
        ih_wake_soon(card);
    }
}

void ih_card_receive(IhCard *card, IhFrameKind kind, unsigned port,
                     const uint8_t *data, size_t len)
{
    if (ih_port(card, port) &&
        (kind == IH_FRAME_SIGNAL || card->inbox.length < MAX_INBOX)) {
        enqueue(card, kind, port, false, data, len);
    }
}

void ih_link_loop_back(IhCard *card, IhPort *port, const IhPacket *packet)
{
    uint8_t frame[IH_MAX_FRAME];
    size_t len = ih_packet_encode(packet, frame);

    enqueue(card, IH_FRAME_PACKET, port->number, true, frame, len);
}
