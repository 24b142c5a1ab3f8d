/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The rig for switches. Its cards only keep what they are sent.
 *
 *     card 0 -- 1 +------+ 23 ------ 1 +-----+
 *                 | near |             | far | 3 -- card 2, at 1X
 *     card 1 -- 2 +------+ 24 ------ 2 +-----+
 *
 * Card N has LID N + 1, and card 0 is the manager.
 */
#ifndef INFINIHOST_TESTS_SUBNET_H
#define INFINIHOST_TESTS_SUBNET_H

#include <string.h>

#include "../core/bytes.h"
#include "../core/wire/packet.h"
#include "../switch/fabric.h"

#define CARDS 3
#define NEAR_LID 10
#define FAR_LID 11
#define NEAR_GUID UINT64_C(0x0008f10400410000)
#define FAR_GUID UINT64_C(0x0008f10400420000)
#define SUBNET_GROUP 0xc021
#define TRAP_INTERVAL (INT64_C(4096) << 18)
#define UNANSWERED (-1)

/* Directed routes from card 0, as strings of output ports. */
#define NEAR "\1"
#define FAR "\1\27"

typedef struct Listener {
    unsigned packets, silences;
    uint8_t widths; /* that the switch offers */
    bool stalled;
    uint8_t frame[IH_MAX_FRAME];
    IhPacket packet; /* the last one */
} Listener;

typedef struct Subnet {
    IhFabric *fabric;
    IhSwitch *near, *far;
    Listener cards[CARDS];
    int64_t now;
    uint64_t m_key; /* for the SMPs that follow */
    uint8_t data[64]; /* of the next Set, and of the last reply */
    GString *log;
} Subnet;

/* With the links up, and nothing else. */
void subnet_start(Subnet *subnet);
/* As a manager would: LIDs, routes, a group of all cards, and active ports. */
void subnet_configure(Subnet *subnet);
void subnet_finish(Subnet *subnet);
void subnet_wait(Subnet *subnet, int64_t duration);

void subnet_signal(Subnet *subnet, unsigned card, bool on);
void subnet_send(Subnet *subnet, unsigned card, IhPacket packet);
IhPacket subnet_datagram(unsigned card, uint16_t dlid);
/* Fills in @mad. The packet is directed unless @route is NULL. */
IhPacket subnet_smp(Subnet *subnet, uint8_t *mad, const char *route,
                    uint8_t method, uint16_t attribute, uint32_t modifier);
/* These send from card 0, and return the reply's status or UNANSWERED. */
int subnet_ask(Subnet *subnet, IhPacket request);
int subnet_get(Subnet *subnet, const char *route, uint16_t attribute,
               uint32_t modifier);
int subnet_set(Subnet *subnet, const char *route, uint16_t attribute,
               uint32_t modifier);
/* Changes one byte of a PortInfo. */
int subnet_set_port(Subnet *subnet, const char *route, unsigned port,
                    unsigned offset, uint8_t value);
/* Runs an hcactl command line, and returns its output or its error. */
char *subnet_control(Subnet *subnet, IhSwitch *sw, const char *line);

/* subnet_nonsense.c: acts out any bytes as cards that misbehave. */
void subnet_act_out(Subnet *subnet, const uint8_t *script, size_t len);

#endif
