/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A switch's ports, whose links train by the same offers as a card's. */
#include "switch.h"

/* Traps, SL-to-VL mapping and a system image GUID. */
#define CAPABILITIES 0x00000848
#define DATA_VLS 8
#define END_PORT_PKEYS 8
#define EXTERNAL_PKEYS 32

static void announce(IhSwitch *sw, IhSwitchPort *port, IhSignal signal)
{
    port->base.signal = signal;
    ih_cable_send(sw->fabric, port->far, IH_FRAME_SIGNAL,
                  (const uint8_t *)&signal, sizeof(signal));
}

static void offer(IhSwitch *sw, IhSwitchPort *port)
{
    const IhPort *base = &port->base;
    IhSignal signal = { 0 };

    if (!base->unplugged && base->physical != IH_PHYSICAL_DISABLED) {
        signal.polling = base->physical == IH_PHYSICAL_POLLING;
        signal.widths = base->widths_enabled & IH_WIDTHS_1X_4X;
        signal.ddr = base->speeds_enabled & IH_SPEED_DDR;
    }
    announce(sw, port, ih_cable_limit(signal, port->cable_limits));
}

static void go_down(IhPort *port, IhPhysicalState physical)
{
    port->counters[IH_LINK_DOWNED] += port->state != IH_PORT_DOWN;
    port->state = IH_PORT_DOWN;
    port->physical = physical;
}

static void train(IhSwitch *sw, IhSwitchPort *port)
{
    IhPort *base = &port->base;

    if (base->state != IH_PORT_DOWN && !ih_port_trained_width(base)) {
        go_down(base, base->idle_physical);
        ih_switch_note_link_change(sw);
        offer(sw, port);
    }
    if (!ih_port_trained_width(base)) {
        return;
    }
    base->width = ih_port_trained_width(base);
    base->speed = ih_port_common_speed(base);
    if (base->state == IH_PORT_DOWN) {
        base->state = IH_PORT_INIT;
        base->physical = IH_PHYSICAL_LINK_UP;
        ih_switch_note_link_change(sw);
    }
}

void ih_switch_port_hear(IhSwitch *sw, IhSwitchPort *port, IhSignal signal)
{
    port->base.far_signal = signal;
    train(sw, port);
}

/* Makes the far end lose the link too, then offers a new one. */
void ih_switch_port_retrain(IhSwitch *sw, IhSwitchPort *port)
{
    port->must_retrain = false;
    announce(sw, port, (IhSignal) { 0 });
    offer(sw, port);
    train(sw, port);
}

/* The manager knows of what it has asked for, so this raises no trap. */
void ih_switch_port_request_down(IhSwitchPort *port, IhPhysicalState physical)
{
    go_down(&port->base, physical);
    port->must_retrain = true;
}

void ih_switch_port_plug(IhSwitch *sw, IhSwitchPort *port, bool plugged)
{
    IhPort *base = &port->base;

    if (base->unplugged != plugged) {
        return;
    }
    base->unplugged = !plugged;
    if (base->state != IH_PORT_DOWN) {
        go_down(base, base->idle_physical);
        ih_switch_note_link_change(sw);
    }
    ih_switch_port_retrain(sw, port);
}

static void init_port(IhSwitch *sw, IhSwitchPort *port, unsigned number)
{
    port->base = (IhPort) {
        .number = number,
        .state = IH_PORT_DOWN,
        .physical = IH_PHYSICAL_POLLING,
        .idle_physical = IH_PHYSICAL_POLLING,
        .mtu_cap = IH_MTU_CODE_2048,
        .neighbour_mtu = IH_MTU_CODE_2048,
        .widths_supported = IH_WIDTHS_1X_4X,
        .widths_enabled = IH_WIDTHS_1X_4X,
        .width = IH_WIDTHS_1X_4X & ~IH_WIDTH_1X,
        .speeds_supported = sw->speeds,
        .speeds_enabled = sw->speeds,
        .speed = IH_SPEED_SDR,
        .data_vls = DATA_VLS,
        .pkey_count = EXTERNAL_PKEYS,
        .pkeys = { 0xffff },
        .lease_ends = IH_NEVER,
    };
    port->base.operational_vls = ih_port_vl_code(&port->base);
    port->sl_to_vl = g_malloc_n(sw->port_count + 1, sizeof(*port->sl_to_vl));
    for (unsigned in = 0; in <= sw->port_count; in++) {
        put64(port->sl_to_vl[in], UINT64_C(0x0123456701234567));
    }
}

void ih_switch_ports_init(IhSwitch *sw, uint64_t guid)
{
    IhPort *end_port;

    sw->ports = g_new0(IhSwitchPort, sw->port_count + 1);
    for (unsigned number = 0; number <= sw->port_count; number++) {
        init_port(sw, &sw->ports[number], number);
    }
    end_port = ih_switch_end_port(sw);
    end_port->state = IH_PORT_ACTIVE;
    end_port->physical = IH_PHYSICAL_LINK_UP;
    end_port->capabilities = CAPABILITIES;
    end_port->prefix = IH_DEFAULT_PREFIX;
    end_port->pkey_count = END_PORT_PKEYS;
    end_port->gid_count = 1;
    end_port->guids[0] = guid;
}
