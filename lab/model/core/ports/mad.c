/* SPDX-License-Identifier: GPL-2.0-or-later */
/* MAD_IFC: checking a request and handing it to its agent. */
#include "../agent/agent.h"
#include "../base/base.h"
#include "ports.h"

#define ATTRIBUTE_SM_INFO 0x0020
#define ATTRIBUTE_VENDOR 0xff00
#define SKIP_M_KEY 1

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
    IhPort *port = mad->port;

    if (cmd->op_mod & SKIP_M_KEY) {
        if (came_from_wire(port, request)) {
            ih_violation(card, "m-key-check-skipped",
                         "for a request from the fabric");
        }
        return true;
    }
    if (ih_m_key_admits(mad, request, ih_now(card))) {
        return true;
    }
    ih_wake(card, port->lease_ends);
    ih_bad_m_key(card, port, bits(cmd->in_mod, 31, 16), request);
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
    return request[MAD_CLASS] == CLASS_PERFORMANCE
               ? ih_pma_process(ih_port(card, mad->request[1]), mad)
               : IH_MAD_UNSUPPORTED;
}

IhStatus ih_cmd_mad_ifc(IhCard *card, IhCommand *cmd)
{
    const uint8_t *request = cmd->in;
    IhMad mad = {
        .arrival_port = bits(cmd->in_mod, 7, 0),
        .set = request[MAD_METHOD] == METHOD_SET,
        .attribute = get16(request + MAD_ATTRIBUTE),
        .modifier = get32(request + MAD_MODIFIER),
        .request = request + IH_MAD_DATA,
        .data = cmd->out + IH_MAD_DATA,
    };
    IhStatus status = ih_port_for_command(card, mad.arrival_port, &mad.port);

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
