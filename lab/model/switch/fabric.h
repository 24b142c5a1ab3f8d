/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A model of InfiniBand switches and their cables: what its host sees of it.
 *
 * The host is the lab's daemon or a unit test. Cards are outside the fabric,
 * which knows them by number. No callback may call the fabric.
 */
#ifndef INFINIHOST_FABRIC_H
#define INFINIHOST_FABRIC_H

#include "../core/infinihost.h"

#define IH_MAX_SWITCH_PORTS 254
#define IH_MAX_FABRIC_CARDS 256

typedef struct IhFabric IhFabric;
typedef struct IhSwitch IhSwitch;

typedef struct IhFabricHost {
    /* In nanoseconds. */
    int64_t (*now)(void *opaque);
    /* False if the card has no room for a packet. */
    bool (*transmit)(void *opaque, unsigned card, IhFrameKind kind,
                     unsigned port, const uint8_t *data, size_t len);
    void (*log)(void *opaque, const char *line);
} IhFabricHost;

typedef struct IhSwitchConfig {
    const char *name, *description;
    unsigned ports; /* from 1 to IH_MAX_SWITCH_PORTS */
    uint64_t node_guid, system_guid;
    bool ddr;
} IhSwitchConfig;

/* A port of a switch or, if @sw is NULL, of a card. */
typedef struct IhEnd {
    IhSwitch *sw;
    unsigned card, port;
} IhEnd;

/* What a cable keeps its link to, whatever the ends offer. */
enum {
    IH_ONLY_1X = 1,
    IH_ONLY_SDR = 2,
};

IhFabric *ih_fabric_new(const IhFabricHost *host, void *opaque);
void ih_fabric_free(IhFabric *fabric);
/* The fabric owns the switch. */
IhSwitch *ih_fabric_add_switch(IhFabric *fabric, const IhSwitchConfig *config);
bool ih_fabric_add_cable(IhFabric *fabric, IhEnd a, IhEnd b, unsigned limits,
                         GError **error);

/* Carries a card's frame, and all that follows from it, as far as it goes. */
void ih_fabric_receive(IhFabric *fabric, unsigned card, IhFrameKind kind,
                       unsigned port, const uint8_t *data, size_t len);
/* The card's machine has stopped. */
void ih_fabric_lose_card(IhFabric *fabric, unsigned card);
/* Call it after any other call, and at the time that it returns. */
int64_t ih_fabric_run(IhFabric *fabric);

/* Runs the words of an hcactl command line that follow the switch's name. */
bool ih_switch_control(IhSwitch *sw, char **words, GString *reply,
                       GError **error);

#endif
