/* SPDX-License-Identifier: GPL-2.0-or-later */
/* MAD_IFC, M_Key protection and traps. */
#include "card.h"

enum {
    CLASS_SUBNET = 0x01,
    CLASS_PERFORMANCE = 0x04,
    CLASS_VENDOR_1 = 0x09,
    CLASS_VENDOR_2 = 0x0a,
    CLASS_SUBNET_DIRECTED = 0x81,
};

enum {
    METHOD_GET = 0x01,
    METHOD_SET = 0x02,
    METHOD_TRAP = 0x05,
    METHOD_TRAP_REPRESS = 0x07,
    METHOD_RESPONSE = 0x81,
};

/* Byte offsets in a MAD. */
enum {
    MAD_BASE_VERSION = 0,
    MAD_CLASS = 1,
    MAD_CLASS_VERSION = 2,
    MAD_METHOD = 3,
    MAD_STATUS = 4,
    MAD_TRANSACTION = 8,
    MAD_ATTRIBUTE = 16,
    MAD_MODIFIER = 20,
    MAD_M_KEY = 24,
};

enum {
    TRAP_CAPABILITIES = 144,
    TRAP_SYSTEM_GUID = 145,
    TRAP_BAD_KEY = 256, /* plus the IhKeyKind */
};

#define ATTRIBUTE_NOTICE 0x0002
#define ATTRIBUTE_SM_INFO 0x0020
#define ATTRIBUTE_VENDOR 0xff00
#define NOTICE_SIZE 64
#define NOTICE_INFORMATION 0x84
#define NOTICE_SECURITY 0x82
#define SKIP_M_KEY 1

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
    put16(mad + MAD_ATTRIBUTE, ATTRIBUTE_NOTICE);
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
    if (port->key_violations[kind] < UINT16_MAX) {
        port->key_violations[kind]++;
    }
    if (ih_now(card) >= port->next_key_trap) {
        port->next_key_trap =
            ih_now(card) + (INT64_C(4096) << port->subnet_timeout);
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

void ih_mad_note_arrival(IhPort *port, const uint8_t *mad)
{
    if (mad[MAD_METHOD] == METHOD_GET || mad[MAD_METHOD] == METHOD_SET) {
        port->recent_smps[port->next_recent_smp++ % IH_RECENT_SMPS] =
            get64(mad + MAD_TRANSACTION);
    }
}

static bool came_from_wire(const IhPort *port, const uint8_t *request)
{
    uint64_t transaction = get64(request + MAD_TRANSACTION);

    for (unsigned i = 0; i < IH_RECENT_SMPS && transaction; i++) {
        if (port->recent_smps[i] == transaction) {
            return true;
        }
    }
    return false;
}

static bool check_m_key(IhCard *card, const IhCommand *cmd, IhMad *mad)
{
    const uint8_t *request = cmd->in;
    uint8_t notice[NOTICE_SIZE] = { 0 };
    IhPort *port = mad->port;

    if (cmd->op_mod & SKIP_M_KEY) {
        if (came_from_wire(port, request)) {
            ih_violation(card, "m-key-check-skipped",
                         "for a request from the fabric");
        }
        return true;
    }
    if (!port->m_key || port->m_key == get64(request + MAD_M_KEY)) {
        port->lease_ends = IH_NEVER;
        return true;
    }
    if (request[MAD_METHOD] == METHOD_GET && port->m_key_protection < 2) {
        mad->hide_m_key = port->m_key_protection == 1;
        return true;
    }
    if (port->m_key_lease && port->lease_ends == IH_NEVER) {
        port->lease_ends = ih_now(card) + port->m_key_lease * IH_SECOND;
        ih_wake(card, port->lease_ends);
    }
    put16(notice + 12, bits(cmd->in_mod, 31, 16));
    notice[16] = request[MAD_METHOD];
    put16(notice + 18, mad->attribute);
    put32(notice + 20, mad->modifier);
    memcpy(notice + 24, request + MAD_M_KEY, 8);
    report_bad_key(card, port, IH_M_KEY, notice);
    return false;
}

static bool is_smp(const uint8_t *request)
{
    return request[MAD_CLASS] == CLASS_SUBNET ||
           request[MAD_CLASS] == CLASS_SUBNET_DIRECTED;
}

static bool has_agent(const uint8_t *request)
{
    uint16_t attribute = get16(request + MAD_ATTRIBUTE);
    uint8_t class = request[MAD_CLASS], method = request[MAD_METHOD];
    bool get_or_set = method == METHOD_GET || method == METHOD_SET;

    if (is_smp(request)) {
        return (get_or_set || method == METHOD_TRAP_REPRESS) &&
               attribute != ATTRIBUTE_SM_INFO && attribute < ATTRIBUTE_VENDOR;
    }
    return get_or_set && (class == CLASS_PERFORMANCE ||
                          class == CLASS_VENDOR_1 || class == CLASS_VENDOR_2);
}

static uint16_t process(IhCard *card, const uint8_t *request, const IhMad *mad)
{
    if (request[MAD_BASE_VERSION] != 1 || request[MAD_CLASS_VERSION] != 1) {
        return IH_MAD_BAD_VERSION;
    }
    if (is_smp(request)) {
        return ih_sma_process(card, mad);
    }
    return request[MAD_CLASS] == CLASS_PERFORMANCE ? ih_pma_process(card, mad)
                                                   : IH_MAD_UNSUPPORTED;
}

IhStatus ih_cmd_mad_ifc(IhCard *card, IhCommand *cmd)
{
    const uint8_t *request = cmd->in;
    IhMad mad = {
        .set = request[MAD_METHOD] == METHOD_SET,
        .attribute = get16(request + MAD_ATTRIBUTE),
        .modifier = get32(request + MAD_MODIFIER),
        .request = request + IH_MAD_DATA,
        .data = cmd->out + IH_MAD_DATA,
    };
    IhStatus status = ih_port_for_command(card, bits(cmd->in_mod, 7, 0),
                                          &mad.port);

    if (status) {
        return status;
    }
    if (!has_agent(request)) {
        return ih_reject(card, IH_BAD_PKT, "mad-without-agent",
                         "class %#x, method %#x, attribute %#x",
                         request[MAD_CLASS], request[MAD_METHOD],
                         mad.attribute);
    }
    if (is_smp(request) && !check_m_key(card, cmd, &mad)) {
        return IH_BAD_PKT;
    }
    memcpy(cmd->out, request, IH_MAD_SIZE);
    /* Traps are sent once, so there is nothing to repress. */
    if (request[MAD_METHOD] == METHOD_TRAP_REPRESS) {
        return IH_OK;
    }
    memset(mad.data, 0,
           is_smp(request) ? IH_SMP_DATA_SIZE : IH_MAD_SIZE - IH_MAD_DATA);
    cmd->out[MAD_METHOD] = METHOD_RESPONSE;
    put16(cmd->out + MAD_STATUS, process(card, request, &mad));
    ih_trace(card, "mad port=%u class=%#x method=%#x attribute=%#x status=%#x",
             mad.port->number, request[MAD_CLASS], request[MAD_METHOD],
             mad.attribute, get16(cmd->out + MAD_STATUS));
    return IH_OK;
}
