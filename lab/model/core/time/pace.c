/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The data path as a pipeline.
 *
 * The card's sender fetches and decodes a WQE, a port gathers each packet over
 * the bus, the wire carries it, the far card's receiver takes each message up,
 * and the bus places it. Each stage handles one thing at a time, and whole.
 *
 * Once a port's buffer is full its QPs wait their turn, and a sender in the
 * same guest waits for a slow receiver. A fault loses what is in the buffers.
 */
#include "../base/base.h"
#include "time.h"

/* 2.5 Gb/s in 8b/10b. */
#define LANE_NS_PER_BYTE 4
/* The delimiters at a packet's start and end. */
#define FRAMING 2
/* A port buffers so much of its work each way, which keeps the stages busy. */
#define BUFFERED (7 * IH_MICROSECOND)

static IhPortTimes *times_of(IhCard *card, const IhPort *port)
{
    return &card->times.ports[port->number - 1];
}

static int64_t later(int64_t a, int64_t b)
{
    return MAX(a, b);
}

static int64_t wire_time(const IhCard *card, const IhPort *port, size_t len)
{
    unsigned lanes = port->width == IH_WIDTH_1X ? 1 : 4;

    return ih_scaled(card, (len + IH_VCRC_SIZE + FRAMING) * LANE_NS_PER_BYTE /
                               lanes / port->speed);
}

int64_t ih_pace_wqe(IhCard *card, size_t len)
{
    IhTimes *times = &card->times;

    times->sender =
        later(times->sender, ih_now(card)) + ih_delay(card, IH_DELAY_WQE);
    return ih_pci_read(card, times->sender, len);
}

void ih_pace_gather(IhCard *card, const IhPort *port, size_t len)
{
    IhPortTimes *times = times_of(card, port);

    times->gathered =
        ih_pci_read(card, later(times->gathered, ih_now(card)), len);
}

int64_t ih_pace_send(IhCard *card, const IhPort *port, size_t len)
{
    IhPortTimes *times = times_of(card, port);

    times->sent = later(later(times->sent, times->gathered), ih_now(card)) +
                  wire_time(card, port, len);
    return times->sent;
}

static int64_t place(IhCard *card, IhPortTimes *times, const IhPacket *packet,
                     int64_t when)
{
    unsigned traits = ih_packet_traits(packet);
    bool is_request = !(traits & IH_IS_RESPONSE);
    bool is_data = traits & (IH_IS_SEND | IH_IS_WRITE);
    bool takes_wqe = traits & IH_IS_SEND ? traits & IH_STARTS
                                         : traits & IH_HAS_IMMEDIATE;
    bool may_complete = traits & IH_ENDS &&
                        (!is_request || traits & IH_IS_SEND || takes_wqe);

    if (is_request && (traits & IH_STARTS || !is_data)) {
        when = later(card->times.receiver, when) + ih_delay(card, IH_DELAY_WQE);
        card->times.receiver = when;
    }
    if (takes_wqe || traits & IH_HAS_ATOMIC) {
        when = ih_pci_read(card, when, IH_RING_ENTRY);
    }
    if (packet->length || may_complete) {
        when = ih_pci_write(card, when,
                            packet->length + may_complete * IH_RING_ENTRY);
    }
    times->placed = later(times->placed, when);
    return times->placed;
}

int64_t ih_pace_loop_back(IhCard *card, const IhPort *port,
                          const IhPacket *packet)
{
    IhPortTimes *times = times_of(card, port);

    times->looped_back =
        place(card, times, packet, later(times->gathered, ih_now(card)));
    return times->looped_back;
}

int64_t ih_pace_receive(IhCard *card, const IhPort *port, const uint8_t *frame,
                        size_t len)
{
    IhPortTimes *times = times_of(card, port);
    int64_t arrival = ih_now(card);
    IhPacket packet;

    /* A signal takes no time, but keeps its place. */
    if (!ih_packet_decode(&packet, frame, len)) {
        times->placed = later(times->placed, arrival);
        return times->placed;
    }
    for (unsigned i = 0; i < card->config.switches; i++) {
        arrival += ih_delay(card, IH_DELAY_SWITCH);
    }
    /* Several senders behind a switch share this one wire. */
    times->arrived =
        later(arrival, times->arrived + wire_time(card, port, len));
    return place(card, times, &packet, times->arrived);
}

int64_t ih_card_room_at(IhCard *card, unsigned number)
{
    const IhPort *port = ih_port(card, number);

    return port ? times_of(card, port)->placed - ih_scaled(card, BUFFERED) : 0;
}

int64_t ih_pace_room_at(IhCard *card, const IhPort *port)
{
    const IhPortTimes *times = times_of(card, port);

    return later(later(times->sent, times->looped_back) -
                     ih_scaled(card, BUFFERED),
                 card->host->far_room_at(card->opaque, port->number));
}
