/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of the switches, and what their files offer each other. */
#ifndef INFINIHOST_SWITCH_H
#define INFINIHOST_SWITCH_H

#include "../core/agent/agent.h"
#include "fabric.h"

#define IH_LINEAR_ENTRIES IH_FIRST_MULTICAST_LID
#define IH_MULTICAST_ENTRIES 1024
#define IH_PORTS_PER_MASK 16
#define IH_NO_PORT 255

/* Port 0 is the switch's own end port, and has no link. */
typedef struct IhSwitchPort {
    IhPort base;
    IhEnd far; /* its port is 0 if there is no cable */
    unsigned cable_limits;
    bool must_retrain; /* once the reply has left */
    bool checks_inbound, checks_outbound; /* P_Keys */
    uint8_t stalls_and_lifetime;
    uint8_t (*sl_to_vl)[8]; /* by input port */
} IhSwitchPort;

typedef struct IhSwitchStats {
    uint64_t packets_forwarded, packets_dropped, smps;
    uint64_t link_changes, traps_sent, traps_repressed;
} IhSwitchStats;

struct IhSwitch {
    IhFabric *fabric;
    char *name;
    char description[IH_SMP_DATA_SIZE];
    uint64_t system_guid;
    uint8_t speeds;
    unsigned port_count;
    IhSwitchPort *ports;

    uint8_t linear[IH_LINEAR_ENTRIES];
    uint16_t multicast[IH_MULTICAST_ENTRIES][256 / IH_PORTS_PER_MASK];
    uint16_t linear_top;
    uint8_t default_ports[3], lifetime;
    bool port_state_changed;

    uint64_t trap_transaction;
    bool trap_pending;
    int64_t next_trap;

    IhSwitchStats stats;
    GHashTable *logged; /* reason for a drop -> lines */
};

/* A frame on its way to a switch. */
typedef struct IhTransit {
    IhEnd to;
    IhFrameKind kind;
    size_t len;
    uint8_t data[];
} IhTransit;

struct IhFabric {
    const IhFabricHost *host;
    void *opaque;
    GPtrArray *switches;
    IhEnd beyond_card[IH_MAX_FABRIC_CARDS][IH_MAX_PORTS];
    unsigned card_cable_limits[IH_MAX_FABRIC_CARDS][IH_MAX_PORTS];
    GQueue in_transit;
};

static inline int64_t ih_switch_now(const IhSwitch *sw)
{
    return sw->fabric->host->now(sw->fabric->opaque);
}

static inline IhPort *ih_switch_end_port(IhSwitch *sw)
{
    return &sw->ports[0].base;
}

/* NULL if there is no such port. */
static inline IhSwitchPort *ih_switch_port(IhSwitch *sw, unsigned number)
{
    return number <= sw->port_count ? &sw->ports[number] : NULL;
}

/* receive.c */
void ih_switch_receive(IhSwitch *sw, IhSwitchPort *in, const uint8_t *frame,
                       size_t len);

/* management.c: takes a packet for port 0. */
void ih_switch_manage(IhSwitch *sw, IhSwitchPort *in, const IhPacket *packet);

/* sma.c: returns a MAD status. */
uint16_t ih_switch_sma_process(IhSwitch *sw, const IhMad *mad);

/* link.c */
void ih_switch_ports_init(IhSwitch *sw, uint64_t guid);
void ih_switch_port_hear(IhSwitch *sw, IhSwitchPort *port, IhSignal signal);
void ih_switch_port_plug(IhSwitch *sw, IhSwitchPort *port, bool plugged);
void ih_switch_port_request_down(IhSwitchPort *port, IhPhysicalState physical);
void ih_switch_port_retrain(IhSwitch *sw, IhSwitchPort *port);

/* trap.c */
void ih_switch_note_link_change(IhSwitch *sw);
void ih_switch_repress_trap(IhSwitch *sw, uint64_t transaction);
/* Sends a trap that is due; returns when the next one is. */
int64_t ih_switch_run_traps(IhSwitch *sw);

/* forward.c */
/* By the forwarding tables, which may not lead to port 0. */
void ih_switch_forward(IhSwitch *sw, IhSwitchPort *in, const IhPacket *packet);
void ih_switch_transmit(IhSwitch *sw, IhSwitchPort *in, IhSwitchPort *out,
                        const IhPacket *packet);
IhPacket ih_switch_smp(const uint8_t *smp, uint16_t slid, uint16_t dlid);
/* Logs it, and counts it in a @counter of the port unless that is NULL. */
void ih_switch_drop(IhSwitch *sw, const IhSwitchPort *port, uint64_t *counter,
                    const char *reason, const IhPacket *packet);

/* cable.c */
IhSignal ih_cable_limit(IhSignal signal, unsigned limits);
/* False if the far end has no room. */
bool ih_cable_send(IhFabric *fabric, IhEnd to, IhFrameKind kind,
                   const uint8_t *data, size_t len);

#endif
