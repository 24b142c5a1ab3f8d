/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ports: the link, and the firmware's management agents. */
#ifndef INFINIHOST_PORTS_H
#define INFINIHOST_PORTS_H

#include "../state/card.h"

/* mad.c */
IhHandler ih_cmd_mad_ifc;
void ih_mad_note_arrival(IhPort *port, const uint8_t *mad);

/* sma.c. Returns a MAD status. */
uint16_t ih_sma_process(IhCard *card, const IhMad *mad);

/* link.c */
void ih_path_decode(IhPath *path, const uint8_t *raw);
/* Moves the frames that are due; hands @deliver those that a port lets in. */
void ih_link_run(IhCard *card, IhReceiver *deliver);
void ih_link_address(const IhPort *port, const IhPath *path, IhPacket *packet);
void ih_link_send(IhCard *card, IhPort *port, IhPacket *packet);

/* port.c */
IhHandler ih_cmd_init_ib, ih_cmd_close_ib, ih_cmd_set_ib;
IhStatus ih_port_for_command(IhCard *card, unsigned number, IhPort **port);
void ih_ports_reset(IhCard *card);
void ih_ports_run(IhCard *card);
/* The widths or speeds that the port enables have changed. */
void ih_port_offer_anew(IhCard *card, IhPort *port);
void ih_port_plug(IhCard *card, IhPort *port, bool plugged);
void ih_port_hear(IhCard *card, IhPort *port, IhSignal signal);
void ih_port_activate(IhCard *card, IhPort *port);
void ih_port_request_down(IhCard *card, IhPort *port, IhPhysicalState physical);

/* trap.c */
void ih_trap_capabilities(IhCard *card, IhPort *port);
void ih_trap_system_guid(IhCard *card, IhPort *port);
void ih_bad_key(IhCard *card, IhPort *port, IhKeyKind kind,
                const IhPacket *packet);
void ih_bad_m_key(IhCard *card, IhPort *port, uint16_t slid,
                  const uint8_t *request);

/* buffers.c */
/* From the inbox or the outbox; NULL if no frame's time has come. */
IhFrame *ih_link_take_due(IhCard *card, GQueue *queue);
void ih_link_await_inbox(IhCard *card);
void ih_link_put_on_wire(IhCard *card, IhPort *port, const uint8_t *data,
                         size_t len);
void ih_link_loop_back(IhCard *card, IhPort *port, const IhPacket *packet);

#endif
