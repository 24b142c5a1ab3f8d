/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The time that DMA takes on PCI Express and on PCI-X.
 *
 * A transfer ends when its own latency has passed and the bus has also carried
 * all that was booked before it.
 */
#include "time.h"

/* As a Tavor's PCI-X status register says; taken to hold for the others. */
#define OUTSTANDING_READS 2

/* Sizes are in bytes, or on PCI-X in the bytes that those cycles could move. */
typedef struct Bus {
    unsigned picoseconds; /* for each byte, on one lane */
    unsigned write_size, write_overhead;
    unsigned request;
    unsigned reply_size, reply_overhead;
    unsigned acknowledgement; /* of each transaction, in the other direction */
} Bus;

/* 2.5 GT/s in 8b/10b, payloads of 128, replies cut at each cache line. */
static const Bus express = { 4000, 128, 24, 24, 64, 20, 8 };
/* 64 bits at 133 MHz, and six cycles to open and close a transaction. */
static const Bus pci_x = { 938, 512, 48, 48, 512, 48, 0 };

static const Bus *bus_of(const IhCard *card)
{
    return card->chip->express ? &express : &pci_x;
}

static size_t pieces(size_t len, size_t size)
{
    return (len + size - 1) / size;
}

static int64_t duration(const IhCard *card, size_t bytes)
{
    unsigned lanes = card->chip->express ? card->config.slot_width : 1;

    return ih_scaled(card, bytes * bus_of(card)->picoseconds / lanes / 1000);
}

/* Returns when the bus has carried them. PCI-X goes one way at a time. */
static int64_t book(IhCard *card, IhDirection direction, size_t bytes)
{
    int64_t *free_at = direction == IH_WRITE && card->chip->express
                           ? &card->times.to_host
                           : &card->times.to_card;

    *free_at = MAX(*free_at, ih_now(card)) + duration(card, bytes);
    return *free_at;
}

static size_t reply_bytes(const Bus *bus, size_t len)
{
    return len + pieces(len, bus->reply_size) * bus->reply_overhead;
}

int64_t ih_pci_read(IhCard *card, int64_t start, size_t len)
{
    const Bus *bus = bus_of(card);
    size_t size = MIN(card->host->max_read_request(card->opaque), len);
    size_t requests = pieces(len, size), replies = pieces(len, bus->reply_size);
    int64_t round_trip = ih_delay(card, IH_DELAY_BUS);
    size_t asking = card->chip->express ? 0 : requests * bus->request;
    int64_t streamed =
        round_trip + duration(card, asking + reply_bytes(bus, len));
    int64_t in_rounds = pieces(requests, OUTSTANDING_READS) *
                        (round_trip + duration(card, reply_bytes(bus, size)));
    int64_t carried;

    book(card, IH_WRITE,
         requests * bus->request + replies * bus->acknowledgement);
    carried = book(card, IH_READ,
                   reply_bytes(bus, len) + requests * bus->acknowledgement);
    return MAX(carried, start + MAX(streamed, in_rounds));
}

int64_t ih_pci_write(IhCard *card, int64_t start, size_t len)
{
    const Bus *bus = bus_of(card);
    size_t writes = pieces(len, bus->write_size);
    size_t bytes = len + writes * bus->write_overhead;
    int64_t one_way = ih_delay(card, IH_DELAY_BUS) / 2;
    int64_t carried;

    book(card, IH_READ, writes * bus->acknowledgement);
    carried = book(card, IH_WRITE, bytes);
    return MAX(carried, start + duration(card, bytes)) + one_way;
}
