/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RC, UC and UD on the wire. */
#ifndef INFINIHOST_TRANSPORT_H
#define INFINIHOST_TRANSPORT_H

#include "../state/card.h"
#include "../state/qp.h"

/* run.c */
void ih_qps_run(IhCard *card);

/* receive.c */
void ih_transport_receive(IhCard *card, IhPort *port, const IhPacket *packet);

/* multicast.c */
IhHandler ih_cmd_read_mgm, ih_cmd_write_mgm, ih_cmd_mgid_hash;
void ih_multicast_receive(IhCard *card, IhPort *port, const IhPacket *packet);
unsigned ih_multicast_count(IhCard *card);

/* datagram.c */
bool ih_datagram_step(IhCard *card, IhQp *qp);
void ih_datagram_receive(IhCard *card, IhPort *port, IhQp *qp,
                         const IhPacket *packet);

/* requester.c and responder.c. A step sends at most one packet. */
bool ih_requester_step(IhCard *card, IhQp *qp);
void ih_requester_receive(IhCard *card, IhQp *qp, const IhPacket *packet);
void ih_requester_timeout(IhCard *card, IhQp *qp);
bool ih_responder_step(IhCard *card, IhQp *qp);
void ih_responder_receive(IhCard *card, IhQp *qp, const IhPacket *packet);

/* transmit.c */
/* Books the time to read a packet's payload from memory. */
void ih_qp_pace_gather(IhCard *card, const IhQp *qp, size_t len);
/* The same, and reads it. */
bool ih_qp_gather(IhCard *card, const IhQp *qp, const IhWqe *wqe,
                  uint64_t offset, uint8_t *buf, size_t len);
/* Addresses a connected QP's packet and sends it. */
void ih_qp_transmit(IhCard *card, IhQp *qp, IhPacket *packet);
/* Atomic operands are in the host's byte order in memory. */
uint64_t ih_atomic_load(const IhCard *card, const uint8_t *p);
void ih_atomic_store(const IhCard *card, uint8_t *p, uint64_t value);

#endif
