/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Frames that wait for their time, on the way in and on the way out. */
#include "../base/base.h"
#include "../time/time.h"
#include "ports.h"

/* Reached only while this machine is stopped and the far one is not. */
#define MAX_INBOX 16384

static void enqueue(GQueue *queue, const IhFrame *header, const uint8_t *data)
{
    IhFrame *frame = g_malloc(sizeof(*frame) + header->len);
    GList *before = queue->tail;

    *frame = *header;
    memcpy(frame->data, data, header->len);
    while (before && ((IhFrame *)before->data)->due > frame->due) {
        before = before->prev;
    }
    g_queue_insert_after(queue, before, frame);
}

void ih_link_await_inbox(IhCard *card)
{
    const IhFrame *frame = g_queue_peek_head(&card->inbox);

    if (frame && ih_is_paced(card)) {
        ih_wake(card, frame->due);
    } else if (frame) {
        ih_wake_soon(card);
    }
}

IhFrame *ih_link_take_due(IhCard *card, GQueue *queue)
{
    const IhFrame *frame = g_queue_peek_head(queue);

    return frame && ih_due(card, frame->due) ? g_queue_pop_head(queue) : NULL;
}

void ih_card_receive(IhCard *card, IhFrameKind kind, unsigned number,
                     const uint8_t *data, size_t len)
{
    IhFrame frame = { .kind = kind, .port = number, .len = len };
    const IhPort *port = ih_port(card, number);

    if (!port || (kind != IH_FRAME_SIGNAL && card->inbox.length >= MAX_INBOX)) {
        return;
    }
    if (ih_is_paced(card)) {
        frame.due = ih_pace_receive(card, port, data, len);
    }
    enqueue(&card->inbox, &frame, data);
    ih_link_await_inbox(card);
}

void ih_link_loop_back(IhCard *card, IhPort *port, const IhPacket *packet)
{
    uint8_t data[IH_MAX_FRAME];
    IhFrame frame = {
        .kind = IH_FRAME_PACKET,
        .port = port->number,
        .looped_back = true,
        .due = ih_is_paced(card) ? ih_pace_loop_back(card, port, packet) : 0,
        .len = ih_packet_encode(packet, data),
    };

    enqueue(&card->inbox, &frame, data);
    ih_link_await_inbox(card);
}

void ih_link_put_on_wire(IhCard *card, IhPort *port, const uint8_t *data,
                         size_t len)
{
    IhFrame frame = { IH_FRAME_PACKET, port->number, .len = len };

    if (ih_is_paced(card)) {
        frame.due = ih_pace_send(card, port, len);
        enqueue(&card->outbox, &frame, data);
        ih_wake(card, frame.due);
    } else {
        card->host->transmit(card->opaque, frame.kind, frame.port, data, len);
    }
}
