/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How long the card's work takes. */
#ifndef INFINIHOST_TIME_H
#define INFINIHOST_TIME_H

#include "../state/card.h"

/*
 * pace.c. Each of the first five books the parts that a piece of work needs.
 * Those that return a time return when it ends. All are for a paced card.
 */
int64_t ih_pace_wqe(IhCard *card, size_t len);
void ih_pace_gather(IhCard *card, const IhPort *port, size_t len);
int64_t ih_pace_send(IhCard *card, const IhPort *port, size_t len);
int64_t ih_pace_loop_back(IhCard *card, const IhPort *port,
                          const IhPacket *packet);
int64_t ih_pace_receive(IhCard *card, const IhPort *port, const uint8_t *frame,
                        size_t len);
/* When the port's buffers, and those at the far end, have room for more. */
int64_t ih_pace_room_at(IhCard *card, const IhPort *port);

/* pci.c */
/* These book the bus for a transfer that may begin at @start. */
int64_t ih_pci_read(IhCard *card, int64_t start, size_t len);
int64_t ih_pci_write(IhCard *card, int64_t start, size_t len);

/* delay.c */
/* In nanoseconds. With random timing each call draws anew. */
int64_t ih_delay(IhCard *card, IhDelay delay);
int64_t ih_link_delay(IhCard *card, uint8_t speed);
/* Applies the key time-scale. */
int64_t ih_scaled(const IhCard *card, int64_t ns);
/* Has the CPU wait for a register read, or else adds up what it is spared. */
void ih_charge_read(IhCard *card);

#endif
