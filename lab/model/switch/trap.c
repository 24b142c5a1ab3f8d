/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Trap 128, which is repeated until the subnet manager represses it. */
#include "switch.h"

#define TRAP_LINK_STATE 128
#define NOTICE_URGENT 0x81
#define PRODUCER_SWITCH 2
/* Until a manager sets the subnet's timeout, that allows a trap every 4 us. */
#define MIN_TRAP_INTERVAL (10 * IH_MILLISECOND)

void ih_switch_note_link_change(IhSwitch *sw)
{
    sw->stats.link_changes++;
    sw->port_state_changed = true;
    /* A new number, so that repressing the last trap does not hide this one. */
    sw->trap_transaction++;
    sw->trap_pending = ih_switch_end_port(sw)->sm_lid;
}

void ih_switch_repress_trap(IhSwitch *sw, uint64_t transaction)
{
    if (sw->trap_pending && transaction == sw->trap_transaction) {
        sw->trap_pending = false;
        sw->stats.traps_repressed++;
    }
}

static void send_trap(IhSwitch *sw)
{
    const IhPort *port = ih_switch_end_port(sw);
    uint8_t smp[IH_MAD_SIZE] = { 1, CLASS_SUBNET, 1, METHOD_TRAP };
    IhPacket packet = ih_switch_smp(smp, port->lid, port->sm_lid);
    uint8_t *notice = smp + IH_MAD_DATA;

    put64(smp + MAD_TRANSACTION, sw->trap_transaction);
    put16(smp + MAD_ATTRIBUTE, NOTICE);
    put64(smp + MAD_M_KEY, port->m_key);
    put32(notice, (uint32_t)NOTICE_URGENT << 24 | PRODUCER_SWITCH);
    put16(notice + 4, TRAP_LINK_STATE);
    put16(notice + 6, port->lid); /* the issuer */
    put16(notice + 10, port->lid); /* the switch that has the link */
    packet.sl = port->sm_sl;
    sw->stats.traps_sent++;
    ih_switch_forward(sw, &sw->ports[0], &packet);
}

int64_t ih_switch_run_traps(IhSwitch *sw)
{
    if (!sw->trap_pending) {
        return IH_NEVER;
    }
    if (ih_switch_now(sw) >= sw->next_trap) {
        int64_t interval = ih_port_trap_interval(ih_switch_end_port(sw));

        sw->next_trap = ih_switch_now(sw) + MAX(interval, MIN_TRAP_INTERVAL);
        send_trap(sw);
    }
    return sw->next_trap;
}
