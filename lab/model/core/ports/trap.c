/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The traps that firmware raises, and the counts of bad keys. */
#include "../agent/agent.h"
#include "../base/base.h"
#include "ports.h"

enum {
    TRAP_CAPABILITIES = 144,
    TRAP_SYSTEM_GUID = 145,
    TRAP_BAD_KEY = 256, /* plus the IhKeyKind */
};

#define NOTICE_SIZE 64
#define NOTICE_INFORMATION 0x84
#define NOTICE_SECURITY 0x82

/* Firmware hands its traps to the host's QP0, marked by source LID 0. */
static void send_trap(IhCard *card, IhPort *port, unsigned number,
                      const uint8_t *notice)
{
    uint8_t mad[IH_MAD_SIZE] = { 1, CLASS_SUBNET, 1, METHOD_TRAP };
    uint8_t *data = mad + IH_MAD_DATA;
    IhPacket packet = {
        .vl = IH_MANAGEMENT_VL,
        .dlid = port->lid,
        .service = IH_UD,
        .operation = IH_SEND_ONLY,
        .payload = mad,
        .length = sizeof(mad),
    };

    if (!port->sm_lid || port->state == IH_PORT_DOWN) {
        return;
    }
    put64(mad + MAD_TRANSACTION, ++card->serial);
    put16(mad + MAD_ATTRIBUTE, NOTICE);
    put64(mad + MAD_M_KEY, port->m_key);
    memcpy(data, notice, NOTICE_SIZE);
    put32(data, 1); /* from a channel adapter */
    data[0] = number < TRAP_BAD_KEY ? NOTICE_INFORMATION : NOTICE_SECURITY;
    put16(data + 4, number);
    put16(data + 6, port->lid);
    ih_trace(card, "trap port=%u number=%u", port->number, number);
    ih_link_loop_back(card, port, &packet);
}

void ih_trap_capabilities(IhCard *card, IhPort *port)
{
    uint8_t notice[NOTICE_SIZE] = { 0 };

    put16(notice + 12, port->lid);
    put32(notice + 16, port->capabilities);
    send_trap(card, port, TRAP_CAPABILITIES, notice);
}

void ih_trap_system_guid(IhCard *card, IhPort *port)
{
    uint8_t notice[NOTICE_SIZE] = { 0 };

    put16(notice + 12, port->lid);
    put64(notice + 16, card->system_guid);
    send_trap(card, port, TRAP_SYSTEM_GUID, notice);
}

static void report_bad_key(IhCard *card, IhPort *port, IhKeyKind kind,
                           const uint8_t *notice)
{
    ih_count_bad_key(port, kind);
    if (ih_now(card) >= port->next_key_trap) {
        port->next_key_trap = ih_now(card) + ih_port_trap_interval(port);
        send_trap(card, port, TRAP_BAD_KEY + kind, notice);
    }
}

void ih_bad_key(IhCard *card, IhPort *port, IhKeyKind kind,
                const IhPacket *packet)
{
    uint8_t notice[NOTICE_SIZE] = { 0 };

    put16(notice + 12, packet->slid);
    put16(notice + 14, packet->dlid);
    put32(notice + 16, kind == IH_P_KEY ? packet->pkey : packet->qkey);
    put32(notice + 20, (uint32_t)packet->sl << 28 | packet->source_qp);
    put32(notice + 24, packet->dest_qp);
    if (packet->has_grh) {
        memcpy(notice + 28, packet->grh + IH_GRH_SGID, 2 * IH_GID_SIZE);
    }
    report_bad_key(card, port, kind, notice);
}

void ih_bad_m_key(IhCard *card, IhPort *port, uint16_t slid,
                  const uint8_t *request)
{
    uint8_t notice[NOTICE_SIZE] = { 0 };

    put16(notice + 12, slid);
    notice[16] = request[MAD_METHOD];
    put16(notice + 18, get16(request + MAD_ATTRIBUTE));
    put32(notice + 20, get32(request + MAD_MODIFIER));
    put64(notice + 24, get64(request + MAD_M_KEY));
    report_bad_key(card, port, IH_M_KEY, notice);
}
