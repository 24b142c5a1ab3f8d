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
/* Empties the inbox, and hands @deliver the packets that a port lets in. */
void ih_link_run(IhCard *card, IhReceiver *deliver);
void ih_link_address(const IhPort *port, const IhPath *path, IhPacket *packet);
void ih_link_send(IhCard *card, IhPort *port, IhPacket *packet);

/* port.c */
IhHandler ih_cmd_init_ib, ih_cmd_close_ib, ih_cmd_set_ib;
IhStatus ih_port_for_command(IhCard *card, unsigned number, IhPort **port);
void ih_ports_reset(IhCard *card);
void ih_ports_run(IhCard *card);
void ih_port_enable_widths(IhCard *card, IhPort *port, uint8_t widths);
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

/* inbox.c */
void ih_link_loop_back(IhCard *card, IhPort *port, const IhPacket *packet);

#endif
