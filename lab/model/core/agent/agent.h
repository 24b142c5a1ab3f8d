/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What any InfiniBand port and its agents do, on a card or on a switch. */
#ifndef INFINIHOST_AGENT_H
#define INFINIHOST_AGENT_H

#include <string.h>

#include "../bytes.h"
#include "../state/mad.h"
#include "../state/port.h"

/* A function that takes a request and returns a number returns a MAD status. */

/* port_info.c. @in is the PortInfo of a Set. */
void ih_port_info_get(const IhPort *port, const IhMad *mad);
/* The fields that only an end port has: LIDs, the prefix and the M_Key. */
bool ih_port_address_is_legal(const uint8_t *in);
void ih_port_address_store(IhPort *port, const uint8_t *in);
/* The link's fields. The states are for the caller to apply. */
bool ih_port_link_is_legal(const IhPort *port, const uint8_t *in);
/* True if the enabled widths or speeds have changed. */
bool ih_port_link_store(IhPort *port, const uint8_t *in);

/* port_tables.c */
uint16_t ih_guid_info(IhPort *port, const IhMad *mad);
uint16_t ih_pkey_table(IhPort *port, const IhMad *mad);
uint16_t ih_vl_arbitration(IhPort *port, const IhMad *mad);
uint16_t ih_byte_table(const IhMad *mad, uint8_t *table, size_t size);

/* pma.c. @selected is the port that the request names, or NULL. */
uint16_t ih_pma_process(IhPort *selected, const IhMad *mad);

/* port_rules.c */
/* Judges an SMP's M_Key. A wrong one starts the lease. */
bool ih_m_key_admits(IhMad *mad, const uint8_t *request, int64_t now);
void ih_m_key_lease_expire(IhPort *port);
void ih_count_bad_key(IhPort *port, IhKeyKind kind);
bool ih_pkeys_match(uint16_t ours, uint16_t theirs);
/* The index of a P_Key that matches, preferably the very same; or -1. */
int ih_pkey_find(const IhPort *port, uint16_t pkey);
bool ih_port_owns_lid(const IhPort *port, uint16_t lid);
uint8_t ih_port_vl_code(const IhPort *port);
bool ih_port_has_lane(const IhPort *port, unsigned vl);
uint8_t ih_sl_to_vl(const uint8_t *table, unsigned sl);
/* The width that the two ends' offers train at; 0 if they make no link. */
uint8_t ih_port_common_width(const IhPort *port);
uint8_t ih_port_common_speed(const IhPort *port);
/* That width, once both ends have finished training. */
uint8_t ih_port_trained_width(const IhPort *port);
/* The least time between two traps. */
int64_t ih_port_trap_interval(const IhPort *port);

#endif
