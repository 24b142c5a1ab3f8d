/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Building a fabric, and moving frames through it. */
#include "../core/base/base.h"
#include "switch.h"

/*
 * Packets have no hop limit, so bad tables would keep one going for ever. This
 * is more switches than any packet and its reply have reason to visit.
 */
#define MAX_VISITS 1024

static void free_switch(void *data)
{
    IhSwitch *sw = data;

    for (unsigned number = 0; number <= sw->port_count; number++) {
        g_free(sw->ports[number].sl_to_vl);
    }
    g_hash_table_destroy(sw->logged);
    g_free(sw->ports);
    g_free(sw->name);
    g_free(sw);
}

IhFabric *ih_fabric_new(const IhFabricHost *host, void *opaque)
{
    IhFabric *fabric = g_new0(IhFabric, 1);

    fabric->host = host;
    fabric->opaque = opaque;
    fabric->switches = g_ptr_array_new_with_free_func(free_switch);
    return fabric;
}

void ih_fabric_free(IhFabric *fabric)
{
    g_queue_clear_full(&fabric->in_transit, g_free);
    g_ptr_array_unref(fabric->switches);
    g_free(fabric);
}

IhSwitch *ih_fabric_add_switch(IhFabric *fabric, const IhSwitchConfig *config)
{
    IhSwitch *sw = g_new0(IhSwitch, 1);

    sw->fabric = fabric;
    sw->name = g_strdup(config->name);
    memcpy(sw->description, config->description,
           strnlen(config->description, sizeof(sw->description)));
    sw->system_guid = config->system_guid;
    sw->speeds = config->ddr ? IH_SPEEDS_SDR_DDR : IH_SPEED_SDR;
    sw->port_count = config->ports;
    sw->logged = g_hash_table_new(g_str_hash, g_str_equal);
    memset(sw->linear, IH_NO_PORT, sizeof(sw->linear));
    ih_switch_ports_init(sw, config->node_guid);
    g_ptr_array_add(fabric->switches, sw);
    return sw;
}

/* What is at the other end of the cable; NULL if there is no such port. */
static IhEnd *beyond(IhFabric *fabric, IhEnd end)
{
    if (!end.port || end.port > (end.sw ? end.sw->port_count : IH_MAX_PORTS)) {
        return NULL;
    }
    if (end.sw) {
        return &end.sw->ports[end.port].far;
    }
    return end.card < IH_MAX_FABRIC_CARDS
               ? &fabric->beyond_card[end.card][end.port - 1]
               : NULL;
}

static void start_link(IhFabric *fabric, IhEnd end, unsigned limits)
{
    if (end.sw) {
        end.sw->ports[end.port].cable_limits = limits;
        ih_switch_port_retrain(end.sw, &end.sw->ports[end.port]);
    } else {
        fabric->card_cable_limits[end.card][end.port - 1] = limits;
    }
}

bool ih_fabric_add_cable(IhFabric *fabric, IhEnd a, IhEnd b, unsigned limits,
                         GError **error)
{
    IhEnd *beyond_a = beyond(fabric, a), *beyond_b = beyond(fabric, b);

    if (!beyond_a || !beyond_b) {
        return ih_fail(error, "there is no port %u", (beyond_a ? b : a).port);
    }
    if (beyond_a->port || beyond_b->port || beyond_a == beyond_b) {
        return ih_fail(error, "a port takes only one cable");
    }
    *beyond_a = b;
    *beyond_b = a;
    start_link(fabric, a, limits);
    start_link(fabric, b, limits);
    return true;
}

static void deliver_all(IhFabric *fabric)
{
    unsigned visits = 0;

    while (fabric->in_transit.length) {
        g_autofree IhTransit *frame = g_queue_pop_head(&fabric->in_transit);
        IhSwitch *sw = frame->to.sw;
        IhSwitchPort *port = &sw->ports[frame->to.port];

        if (frame->kind != IH_FRAME_PACKET) {
            if (frame->len == sizeof(IhSignal)) {
                ih_switch_port_hear(sw, port, *(const IhSignal *)frame->data);
            }
        } else if (++visits > MAX_VISITS) {
            ih_switch_drop(sw, port, &port->base.counters[IH_RELAY_ERRORS],
                           "loop", NULL);
        } else {
            ih_switch_receive(sw, port, frame->data, frame->len);
        }
    }
}

void ih_fabric_receive(IhFabric *fabric, unsigned card, IhFrameKind kind,
                       unsigned port, const uint8_t *data, size_t len)
{
    const IhEnd *far = beyond(fabric, (IhEnd) { .card = card, .port = port });
    IhSignal signal;

    if (!far) {
        return;
    }
    if (kind == IH_FRAME_SIGNAL && len == sizeof(signal)) {
        signal = ih_cable_limit(*(const IhSignal *)data,
                                fabric->card_cable_limits[card][port - 1]);
        data = (const uint8_t *)&signal;
    }
    ih_cable_send(fabric, *far, kind, data, len);
    deliver_all(fabric);
}

void ih_fabric_lose_card(IhFabric *fabric, unsigned card)
{
    const uint8_t silence[sizeof(IhSignal)] = { 0 };

    for (unsigned port = 1; port <= IH_MAX_PORTS; port++) {
        ih_fabric_receive(fabric, card, IH_FRAME_SIGNAL, port, silence,
                          sizeof(silence));
    }
}

int64_t ih_fabric_run(IhFabric *fabric)
{
    int64_t next = IH_NEVER;

    deliver_all(fabric);
    for (unsigned i = 0; i < fabric->switches->len; i++) {
        int64_t when = ih_switch_run_traps(fabric->switches->pdata[i]);

        next = MIN(next, when);
        deliver_all(fabric);
    }
    return next;
}
