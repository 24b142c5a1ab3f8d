/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The port state machine, and the commands that open and close a port.
 *
 * Each end of a cable tells the other what it offers, and the link is up when
 * the two offers fit and neither is still training. Frames keep their order,
 * so both ends agree.
 */
#include "../agent/agent.h"
#include "../base/base.h"
#include "../events/events.h"
#include "../time/time.h"
#include "ports.h"

#define MELLANOX_GUID UINT64_C(0x0002c90200000000)
#define GUIDS_PER_CARD 4
/* Between the bits of the index and of the base, so no other card has it. */
#define CHANGED_GUID 0x8000
#define FIRMWARE_CAPABILITIES 0x02500a68
#define LINGER_TIME (50 * IH_MILLISECOND)

#define EVENT_PORT_DOWN 1
#define EVENT_PORT_ACTIVE 4

IhStatus ih_port_for_command(IhCard *card, unsigned number, IhPort **port)
{
    *port = ih_port(card, number);
    return *port ? IH_OK
                 : ih_reject(card, IH_BAD_PARAM, "port-number",
                             "the card has no port %u", number);
}

static void report_change(IhCard *card, const IhPort *port, uint8_t subtype)
{
    ih_event(card, &(IhEvent) {
        .type = IH_EVENT_PORT_CHANGE,
        .subtype = subtype,
        .data[2] = port->number << 28,
    });
}

void ih_port_activate(IhCard *card, IhPort *port)
{
    port->state = IH_PORT_ACTIVE;
    report_change(card, port, EVENT_PORT_ACTIVE);
}

static void announce(IhCard *card, IhPort *port, IhSignal signal)
{
    port->signal = signal;
    if (card->cable) {
        card->host->transmit(card->opaque, IH_FRAME_SIGNAL, port->number,
                             (const uint8_t *)&signal, sizeof(signal));
    }
}

static void offer(IhCard *card, IhPort *port)
{
    uint8_t cable_widths =
        card->config.link_width == 1 ? IH_WIDTH_1X : IH_WIDTHS_1X_4X;
    IhSignal signal = { 0 };

    if (port->open && !port->unplugged &&
        port->physical != IH_PHYSICAL_DISABLED) {
        signal.polling = port->physical == IH_PHYSICAL_POLLING;
        signal.widths = port->widths_enabled & cable_widths;
        signal.ddr = port->speeds_enabled & IH_SPEED_DDR;
        signal.training = ih_link_delay(card, IH_SPEED_SDR) > 0;
    }
    port->trains_until = IH_NEVER;
    announce(card, port, signal);
}

static void go_down(IhCard *card, IhPort *port, IhPhysicalState physical)
{
    if (port->state == IH_PORT_ACTIVE) {
        report_change(card, port, EVENT_PORT_DOWN);
    }
    if (port->state != IH_PORT_DOWN) {
        ih_trace(card, "link down port=%u", port->number);
        port->counters[IH_LINK_DOWNED]++;
    }
    port->state = IH_PORT_DOWN;
    port->physical = physical;
}

/* Training takes its whole time from the moment that the offers fit. */
static void time_training(IhCard *card, IhPort *port)
{
    if (!ih_port_common_width(port)) {
        port->trains_until = IH_NEVER;
        if (port->signal.widths && !port->signal.training &&
            ih_link_delay(card, IH_SPEED_SDR)) {
            offer(card, port);
        }
    } else if (port->signal.training && port->trains_until == IH_NEVER) {
        port->trains_until =
            ih_now(card) + ih_link_delay(card, ih_port_common_speed(port));
        ih_wake(card, port->trains_until);
    }
}

static void train(IhCard *card, IhPort *port)
{
    if (port->lingers_until != IH_NEVER) {
        return;
    }
    if (port->state != IH_PORT_DOWN && !ih_port_trained_width(port)) {
        go_down(card, port, port->idle_physical);
        offer(card, port);
    }
    time_training(card, port);
    if (!ih_port_trained_width(port)) {
        return;
    }
    port->width = ih_port_trained_width(port);
    port->speed = ih_port_common_speed(port);
    if (port->state == IH_PORT_DOWN) {
        ih_trace(card, "link up port=%u", port->number);
        port->state = IH_PORT_INIT;
        port->physical = IH_PHYSICAL_LINK_UP;
    }
}

static void end_training(IhCard *card, IhPort *port)
{
    IhSignal signal = port->signal;

    signal.training = false;
    port->trains_until = IH_NEVER;
    announce(card, port, signal);
    train(card, port);
}

void ih_port_hear(IhCard *card, IhPort *port, IhSignal signal)
{
    port->far_signal = signal;
    train(card, port);
}

/* Makes the far end lose the link too, then offers a new one. */
static void retrain(IhCard *card, IhPort *port)
{
    port->lingers_until = IH_NEVER;
    announce(card, port, (IhSignal) { 0 });
    offer(card, port);
    train(card, port);
}

void ih_port_request_down(IhCard *card, IhPort *port, IhPhysicalState physical)
{
    bool was_up = port->state != IH_PORT_DOWN;

    go_down(card, port, physical);
    if (was_up) {
        port->lingers_until = ih_now(card) + LINGER_TIME;
        ih_wake(card, port->lingers_until);
    } else if (port->lingers_until == IH_NEVER) {
        retrain(card, port);
    }
}

void ih_port_offer_anew(IhCard *card, IhPort *port)
{
    /* A link keeps its rate, but a port without one is training already. */
    if (port->state == IH_PORT_DOWN && port->lingers_until == IH_NEVER) {
        retrain(card, port);
    }
}

void ih_port_plug(IhCard *card, IhPort *port, bool plugged)
{
    if (port->unplugged != plugged) {
        return;
    }
    port->unplugged = !plugged;
    if (port->state != IH_PORT_DOWN) {
        go_down(card, port, port->idle_physical);
    }
    retrain(card, port);
}

void ih_card_set_cable(IhCard *card, IhCable cable)
{
    card->cable = cable;
    for (unsigned i = 0; i < card->chip->ports; i++) {
        IhPort *port = &card->ports[i];
        const uint8_t silence[sizeof(IhSignal)] = { 0 };

        if (cable) {
            announce(card, port, port->signal);
        } else {
            ih_card_receive(card, IH_FRAME_SIGNAL, port->number, silence,
                            sizeof(silence));
        }
    }
}

void ih_ports_run(IhCard *card)
{
    for (unsigned i = 0; i < card->chip->ports; i++) {
        IhPort *port = &card->ports[i];

        if (ih_due(card, port->lingers_until)) {
            retrain(card, port);
        }
        if (ih_due(card, port->trains_until)) {
            end_training(card, port);
        }
        if (ih_due(card, port->lease_ends)) {
            ih_m_key_lease_expire(port);
        }
    }
}

static void set_lanes(IhPort *port, unsigned data_vls)
{
    port->data_vls = data_vls;
    port->operational_vls = ih_port_vl_code(port);
    for (unsigned sl = 0; sl < 16; sl += 2) {
        port->sl_to_vl[sl / 2] = sl % data_vls << 4 | (sl + 1) % data_vls;
    }
}

void ih_ports_reset(IhCard *card)
{
    const IhConfig *config = &card->config;
    uint8_t speeds = config->link_speed ? IH_SPEEDS_SDR_DDR : IH_SPEED_SDR;
    uint64_t change = card->change == IH_CHANGE_GUID ? CHANGED_GUID : 0;
    uint64_t guid = config->node_guid ?:
                    MELLANOX_GUID | config->guid_base << 16 |
                        (config->index + 1) * GUIDS_PER_CARD;

    card->node_guid = guid + change;
    card->system_guid = (config->system_guid ?: guid + 3) + change;
    for (unsigned i = 0; i < card->chip->ports; i++) {
        IhPort *port = &card->ports[i];

        *port = (IhPort) {
            .unplugged = port->unplugged,
            .far_signal = port->far_signal,
            .number = i + 1,
            .state = IH_PORT_DOWN,
            .physical = IH_PHYSICAL_POLLING,
            .idle_physical = IH_PHYSICAL_POLLING,
            .lingers_until = IH_NEVER,
            .speeds_supported = speeds,
            .speeds_enabled = speeds,
            .speed = IH_SPEED_SDR,
            .mtu_cap = IH_MTU_CODE_2048,
            .widths_supported = IH_WIDTHS_1X_4X,
            .gid_count = IH_GIDS,
            .pkey_count = IH_PKEYS,
            .capabilities = FIRMWARE_CAPABILITIES,
            .prefix = IH_DEFAULT_PREFIX,
            .widths_enabled = IH_WIDTHS_1X_4X,
            .width = card->chip->idle_width,
            .neighbour_mtu = IH_MTU_CODE_2048,
            .error_thresholds = 0x88,
            .lease_ends = IH_NEVER,
            .guids = { (config->port_guids[i] ?: guid + i + 1) + change },
            .pkeys = { 0xffff },
        };
        set_lanes(port, card->chip->data_vls);
        offer(card, port);
    }
}

IhStatus ih_cmd_init_ib(IhCard *card, IhCommand *cmd)
{
    const uint8_t *in = cmd->in;
    unsigned mtu = get_bits(in, 15, 12), widths = get_bits(in, 11, 8);
    unsigned vls = get_bits(in, 7, 4);
    unsigned gids = get16(in + 0x06), pkeys = get16(in + 0x0a);
    IhPort *port;
    IhStatus status = ih_port_for_command(card, cmd->in_mod, &port);

    if (status) {
        return status;
    }
    if (!mtu || mtu > IH_MTU_CODE_2048 ||
        (widths != IH_WIDTH_1X && widths != IH_WIDTHS_1X_4X) ||
        !is_power_of_two(vls) || vls > card->chip->data_vls || !gids ||
        gids > IH_GIDS || !pkeys || pkeys > IH_PKEYS) {
        return ih_reject(card, IH_BAD_PARAM, "port-limits",
                         "MTU %u, widths %u, %u VLs, %u GIDs, %u P_Keys", mtu,
                         widths, vls, gids, pkeys);
    }
    if (port->open) {
        return IH_OK;
    }
    port->mtu_cap = port->neighbour_mtu = mtu;
    port->widths_supported = port->widths_enabled = widths;
    port->gid_count = gids;
    port->pkey_count = pkeys;
    set_lanes(port, vls);
    if (get_bit(in, 16)) {
        port->guids[0] = get64(in + 0x10);
    }
    if (get_bit(in, 17)) {
        card->node_guid = get64(in + 0x18);
    }
    if (get_bit(in, 18)) {
        card->system_guid = get64(in + 0x20);
    }
    port->open = true;
    retrain(card, port);
    return IH_OK;
}

IhStatus ih_cmd_close_ib(IhCard *card, IhCommand *cmd)
{
    IhPort *port;
    IhStatus status = ih_port_for_command(card, cmd->in_mod, &port);

    if (!status) {
        port->open = false;
        port->state = IH_PORT_DOWN;
        port->physical = IH_PHYSICAL_POLLING;
        retrain(card, port);
    }
    return status;
}

IhStatus ih_cmd_set_ib(IhCard *card, IhCommand *cmd)
{
    IhPort *port;
    IhStatus status = ih_port_for_command(card, cmd->in_mod, &port);

    if (status) {
        return status;
    }
    if (get_bit(cmd->in, 0)) {
        port->key_violations[IH_Q_KEY] = 0;
    }
    if (get_bit(cmd->in, 18) && card->system_guid != get64(cmd->in + 8)) {
        card->system_guid = get64(cmd->in + 8);
        ih_trap_system_guid(card, port);
    }
    if (port->capabilities != get32(cmd->in + 4)) {
        port->capabilities = get32(cmd->in + 4);
        ih_trap_capabilities(card, port);
    }
    return IH_OK;
}
