/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Port 0: directed routes, and handing requests to the agents.
 *
 * A directed SMP's hop pointer goes from 0 at its source up to the hop count
 * plus 1 at its target, and the reply's goes back down. Either end of the
 * route may be reached by LID.
 */
#include "switch.h"

enum {
    SMP_HOP_POINTER = 6,
    SMP_HOP_COUNT = 7,
    SMP_SOURCE_LID = 32,
    SMP_TARGET_LID = 34,
    SMP_INITIAL_PATH = 128,
    SMP_RETURN_PATH = 192,
};

#define MAX_HOPS 63
#define RETURNING 0x80

/* A MAD that has arrived. Its reply is built in its place. */
typedef struct Request {
    IhSwitch *sw;
    IhSwitchPort *in;
    const IhPacket *packet;
    uint8_t mad[IH_MAD_SIZE];
} Request;

static void drop(const Request *request, const char *reason)
{
    ih_switch_drop(request->sw, request->in, NULL, reason, request->packet);
}

static bool is_smp(const Request *request)
{
    return request->packet->dest_qp == 0;
}

static bool m_key_admits(const Request *request, IhMad *mad)
{
    int64_t now = ih_switch_now(request->sw);

    if (now >= mad->port->lease_ends) {
        ih_m_key_lease_expire(mad->port);
    }
    if (ih_m_key_admits(mad, request->mad, now)) {
        return true;
    }
    ih_count_bad_key(mad->port, IH_M_KEY);
    drop(request, "m-key");
    return false;
}

static uint16_t process(const Request *request, const IhMad *mad)
{
    IhSwitchPort *selected = ih_switch_port(request->sw, mad->request[1]);

    if (request->mad[MAD_BASE_VERSION] != 1 ||
        request->mad[MAD_CLASS_VERSION] != 1) {
        return IH_MAD_BAD_VERSION;
    }
    if (is_smp(request)) {
        return ih_switch_sma_process(request->sw, mad);
    }
    return request->mad[MAD_CLASS] == CLASS_PERFORMANCE
               ? ih_pma_process(selected ? &selected->base : NULL, mad)
               : IH_MAD_UNSUPPORTED;
}

/* Turns the request into its reply; false if it gets none. */
static bool answer(Request *request)
{
    uint8_t *header = request->mad, method = header[MAD_METHOD];
    IhMad mad = {
        .port = ih_switch_end_port(request->sw),
        .arrival_port = request->in->base.number,
        .set = method == METHOD_SET,
        .attribute = get16(header + MAD_ATTRIBUTE),
        .modifier = get32(header + MAD_MODIFIER),
        .request = request->packet->payload + IH_MAD_DATA,
        .data = header + IH_MAD_DATA,
    };
    bool represses = is_smp(request) && method == METHOD_TRAP_REPRESS;

    if (method != METHOD_GET && method != METHOD_SET && !represses) {
        drop(request, "no-agent");
        return false;
    }
    if (is_smp(request) && !m_key_admits(request, &mad)) {
        return false;
    }
    request->sw->stats.smps += is_smp(request);
    if (represses) {
        ih_switch_repress_trap(request->sw, get64(header + MAD_TRANSACTION));
        return false;
    }
    memset(mad.data, 0,
           is_smp(request) ? IH_SMP_DATA_SIZE : IH_MAD_SIZE - IH_MAD_DATA);
    put16(header + MAD_STATUS, process(request, &mad));
    header[MAD_METHOD] = METHOD_RESPONSE;
    return true;
}

static void send_by_lid(const Request *request, uint16_t dlid)
{
    IhSwitch *sw = request->sw;
    IhPacket packet =
        ih_switch_smp(request->mad, ih_switch_end_port(sw)->lid, dlid);

    packet.sl = request->packet->sl;
    ih_switch_forward(sw, &sw->ports[0], &packet);
}

static void send_directed(const Request *request, unsigned number)
{
    IhSwitchPort *out = ih_switch_port(request->sw, number);
    IhPacket packet =
        ih_switch_smp(request->mad, IH_PERMISSIVE_LID, IH_PERMISSIVE_LID);

    if (number && out) {
        ih_switch_transmit(request->sw, request->in, out, &packet);
    } else {
        drop(request, "directed-route");
    }
}

static void route_back(Request *request)
{
    uint8_t *smp = request->mad;
    uint16_t source = get16(smp + SMP_SOURCE_LID);
    unsigned hop = smp[SMP_HOP_POINTER]--;

    if (hop > 1) {
        send_directed(request, smp[SMP_RETURN_PATH + hop - 1]);
    } else if (hop == 1 && source != IH_PERMISSIVE_LID) {
        send_by_lid(request, source);
    } else {
        drop(request, "directed-route");
    }
}

static void route_onward(Request *request)
{
    uint8_t *smp = request->mad;
    unsigned hop = smp[SMP_HOP_POINTER], count = smp[SMP_HOP_COUNT];
    uint16_t target = get16(smp + SMP_TARGET_LID);

    /* Only an SMP that has come by LID is short of or past its route. */
    if ((hop == 0 || hop > count) !=
        (request->packet->dlid != IH_PERMISSIVE_LID)) {
        drop(request, "directed-route");
        return;
    }
    if (hop > count) {
        if (answer(request)) {
            smp[MAD_STATUS] |= RETURNING;
            send_by_lid(request, request->packet->slid);
        }
        return;
    }
    if (hop) {
        smp[SMP_RETURN_PATH + hop] = request->in->base.number;
    }
    smp[SMP_HOP_POINTER]++;
    if (hop < count) {
        send_directed(request, smp[SMP_INITIAL_PATH + hop + 1]);
    } else if (target != IH_PERMISSIVE_LID) {
        send_by_lid(request, target);
    } else if (answer(request)) {
        smp[MAD_STATUS] |= RETURNING;
        route_back(request);
    }
}

static void take_directed(Request *request)
{
    const uint8_t *smp = request->mad;

    if (smp[SMP_HOP_COUNT] > MAX_HOPS ||
        smp[SMP_HOP_POINTER] > smp[SMP_HOP_COUNT] + 1) {
        drop(request, "directed-route");
    } else if (smp[MAD_STATUS] & RETURNING) {
        route_back(request);
    } else {
        route_onward(request);
    }
}

static void take_smp(Request *request)
{
    IhSwitch *sw = request->sw;

    if (request->mad[MAD_CLASS] == CLASS_SUBNET_DIRECTED) {
        take_directed(request);
    } else if (request->mad[MAD_CLASS] != CLASS_SUBNET ||
               request->packet->dlid == IH_PERMISSIVE_LID) {
        drop(request, "no-agent");
    } else if (answer(request)) {
        send_by_lid(request, request->packet->slid);
    }
    for (unsigned number = 1; number <= sw->port_count; number++) {
        if (sw->ports[number].must_retrain) {
            ih_switch_port_retrain(sw, &sw->ports[number]);
        }
    }
}

static void take_gmp(Request *request)
{
    const IhPacket *asked = request->packet;
    IhPort *port = ih_switch_end_port(request->sw);
    int pkey_index = ih_pkey_find(port, asked->pkey);
    IhPacket reply = *asked;

    if (pkey_index < 0 || asked->qkey != GSI_QKEY) {
        ih_count_bad_key(port, pkey_index < 0 ? IH_P_KEY : IH_Q_KEY);
        drop(request, pkey_index < 0 ? "p-key" : "q-key");
        return;
    }
    if (!answer(request)) {
        return;
    }
    reply.slid = asked->dlid;
    reply.dlid = asked->slid;
    memcpy(reply.grh + IH_GRH_SGID, asked->grh + IH_GRH_DGID, IH_GID_SIZE);
    memcpy(reply.grh + IH_GRH_DGID, asked->grh + IH_GRH_SGID, IH_GID_SIZE);
    reply.pkey = port->pkeys[pkey_index];
    reply.source_qp = 1;
    reply.dest_qp = asked->source_qp;
    reply.payload = request->mad;
    ih_switch_forward(request->sw, &request->sw->ports[0], &reply);
}

void ih_switch_manage(IhSwitch *sw, IhSwitchPort *in, const IhPacket *packet)
{
    Request request = { .sw = sw, .in = in, .packet = packet };

    if (packet->service != IH_UD || packet->operation != IH_SEND_ONLY ||
        packet->dest_qp > 1 || packet->length != IH_MAD_SIZE) {
        drop(&request, "no-agent");
        return;
    }
    memcpy(request.mad, packet->payload, IH_MAD_SIZE);
    if (is_smp(&request)) {
        take_smp(&request);
    } else {
        take_gmp(&request);
    }
}
