/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Any string of bytes, acted out as cards and a manager that misbehave. */
#include "subnet.h"

typedef struct Script {
    const uint8_t *next, *end;
} Script;

static unsigned take(Script *script)
{
    return script->next < script->end ? *script->next++ : 0;
}

#define PICK(script, values) (values)[take(script) % G_N_ELEMENTS(values)]

static uint16_t some_lid(Script *script)
{
    static const uint16_t lids[] = {
        1, 2, 3, NEAR_LID, FAR_LID, SUBNET_GROUP, 0, 12, 0xbfff, 0xc400, 0xffff,
    };

    return PICK(script, lids);
}

static uint8_t some_byte(Script *script)
{
    static const uint8_t meaningful[] = { 0, 1, 2, 3, 4, 23, 24, 25, 255 };

    return take(script) % 4 ? PICK(script, meaningful) : take(script);
}

static void spoil(Script *script, uint8_t *data, size_t len)
{
    static const uint8_t counts[] = { 0, 0, 0, 1, 1, 2, 4 };

    for (unsigned n = PICK(script, counts); n; n--) {
        size_t at = take(script) % len;

        data[at] = some_byte(script);
    }
}

static void send_spoiled(Subnet *subnet, Script *script, IhPacket packet)
{
    uint8_t frame[IH_MAX_FRAME];
    unsigned how = take(script);
    size_t len;

    packet.has_grh = how % 8 == 7;
    len = ih_packet_encode(&packet, frame);
    if (how & 0x80) {
        spoil(script, frame, 28);
        len = how & 0x40 && how & 0x20 ? take(script) % len : len;
    }
    ih_fabric_receive(subnet->fabric, take(script) % 8 % (CARDS + 1),
                      IH_FRAME_PACKET, 1, frame, len);
}

/* Reads an attribute, and writes it back with a few bytes changed. */
static void change_attribute(Subnet *subnet, Script *script)
{
    static const uint16_t attributes[] = {
        0x10, 0x11, 0x12, 0x14, 0x15, 0x15, 0x15, 0x16, 0x17, 0x18, 0x19, 0x1b,
        0x20,
    };
    static const char *const routes[] = { NEAR, FAR, "\1\30", NULL };
    const char *route = PICK(script, routes);
    uint16_t attribute = PICK(script, attributes);
    uint8_t modifier[4] = { [3] = some_byte(script) };

    spoil(script, modifier, sizeof(modifier));
    subnet_get(subnet, route, attribute, get32(modifier));
    if (attribute == 0x15) {
        subnet->data[32] = take(script) % 6;
        subnet->data[33] = take(script) % 4 ? 0 : take(script);
    }
    spoil(script, subnet->data, sizeof(subnet->data));
    subnet_set(subnet, route, attribute, get32(modifier));
}

static void send_odd_smp(Subnet *subnet, Script *script)
{
    static const uint8_t methods[] = { 1, 2, 5, 7, 0x81 };
    uint8_t mad[256], method = PICK(script, methods);
    IhPacket packet = subnet_smp(subnet, mad, take(script) % 4 ? FAR : NULL,
                                 method, 0x11, 0);

    mad[4] = take(script) & 0x80;
    mad[6] = some_byte(script);
    mad[7] = some_byte(script);
    mad[15] = some_byte(script);
    if (take(script) % 2) {
        packet.dlid = some_lid(script);
        put16(mad + 32, some_lid(script));
        put16(mad + 34, some_lid(script));
    }
    spoil(script, mad, 32);
    spoil(script, mad + 128, 8);
    spoil(script, mad + 192, 8);
    send_spoiled(subnet, script, packet);
}

static void send_gmp(Subnet *subnet, Script *script)
{
    uint8_t mad[256] = { 1, 4, 1, 1 + take(script) % 2, [17] = 0x12 };
    IhPacket packet = subnet_datagram(0, some_lid(script));

    mad[65] = some_byte(script);
    spoil(script, mad, 68);
    packet.dest_qp = packet.source_qp = 1;
    packet.qkey = 0x80010000;
    packet.payload = mad;
    packet.length = sizeof(mad);
    send_spoiled(subnet, script, packet);
}

static void send_data(Subnet *subnet, Script *script)
{
    IhPacket packet = subnet_datagram(0, some_lid(script));

    packet.sl = take(script) % 16;
    packet.length = 8 * take(script);
    send_spoiled(subnet, script, packet);
}

static void disturb_cable(Subnet *subnet, Script *script)
{
    unsigned how = take(script), card = take(script) % CARDS;
    uint8_t signal[4] = { how & 1, how >> 1 & 3 };

    if (how & 0x80) {
        subnet->cards[card].stalled = how & 1;
    } else if (how & 0x40) {
        ih_fabric_lose_card(subnet->fabric, card);
    } else {
        ih_fabric_receive(subnet->fabric, card, IH_FRAME_SIGNAL,
                          how & 0x20 ? take(script) % 4 : 1, signal,
                          how & 0x10 ? how % 4 : 4);
    }
}

static void control(Subnet *subnet, Script *script)
{
    static const char *const lines[] = {
        "link %u down", "link %u up", "link %u up", "link %u out", "stats", "",
    };
    const char *format = PICK(script, lines);
    g_autofree char *line = g_strdup_printf(format, some_byte(script));

    g_free(subnet_control(subnet, take(script) % 2 ? subnet->near : subnet->far,
                          line));
}

static void let_time_pass(Subnet *subnet, Script *script)
{
    subnet_wait(subnet, take(script) * 10 * IH_MILLISECOND);
}

void subnet_act_out(Subnet *subnet, const uint8_t *data, size_t len)
{
    static void (*const actions[])(Subnet *, Script *) = {
        change_attribute, change_attribute, change_attribute, send_odd_smp,
        send_odd_smp, send_gmp, send_data, send_data, send_data, disturb_cable,
        control, let_time_pass,
    };
    Script script = { data, data + len };

    subnet_start(subnet);
    subnet_configure(subnet);
    while (script.next < script.end) {
        PICK(&script, actions)(subnet, &script);
        subnet_wait(subnet, 0);
    }
}
