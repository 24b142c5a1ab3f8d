/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "subnet.h"

static int64_t host_now(void *opaque)
{
    return ((Subnet *)opaque)->now;
}

static bool host_transmit(void *opaque, unsigned number, IhFrameKind kind,
                          unsigned port, const uint8_t *data, size_t len)
{
    Listener *card = &((Subnet *)opaque)->cards[number];

    g_assert_true(number < CARDS && port == 1);
    if (kind == IH_FRAME_SIGNAL) {
        card->widths = data[1];
        card->silences += !card->widths;
        return true;
    }
    if (card->stalled) {
        return false;
    }
    memcpy(card->frame, data, len);
    g_assert_true(ih_packet_decode(&card->packet, card->frame, len));
    card->packets++;
    return true;
}

static void host_log(void *opaque, const char *line)
{
    g_string_append_printf(((Subnet *)opaque)->log, "%s\n", line);
}

static void cable(Subnet *subnet, IhEnd a, IhEnd b, bool narrow)
{
    g_assert_true(ih_fabric_add_cable(subnet->fabric, a, b,
                                      narrow ? IH_ONLY_1X : 0, NULL));
}

void subnet_start(Subnet *subnet)
{
    static const IhFabricHost host = { host_now, host_transmit, host_log };
    static const IhSwitchConfig near_config = {
        "near", "The near one", 24, NEAR_GUID, NEAR_GUID + 3, false,
    }, far_config = {
        "far", "", 8, FAR_GUID, FAR_GUID, false,
    };
    IhSwitch *near, *far;

    *subnet = (Subnet) {
        .fabric = ih_fabric_new(&host, subnet),
        .log = g_string_new(NULL),
    };
    subnet->near = near = ih_fabric_add_switch(subnet->fabric, &near_config);
    subnet->far = far = ih_fabric_add_switch(subnet->fabric, &far_config);
    cable(subnet, (IhEnd) { near, 0, 1 }, (IhEnd) { NULL, 0, 1 }, false);
    cable(subnet, (IhEnd) { near, 0, 2 }, (IhEnd) { NULL, 1, 1 }, false);
    cable(subnet, (IhEnd) { NULL, 2, 1 }, (IhEnd) { far, 0, 3 }, true);
    cable(subnet, (IhEnd) { near, 0, 23 }, (IhEnd) { far, 0, 1 }, false);
    cable(subnet, (IhEnd) { near, 0, 24 }, (IhEnd) { far, 0, 2 }, false);
    for (unsigned card = 0; card < CARDS; card++) {
        subnet_signal(subnet, card, true);
    }
}

void subnet_finish(Subnet *subnet)
{
    ih_fabric_free(subnet->fabric);
    g_string_free(subnet->log, true);
}

void subnet_wait(Subnet *subnet, int64_t duration)
{
    int64_t end = subnet->now + duration, next;

    while ((next = ih_fabric_run(subnet->fabric)) <= end) {
        g_assert_cmpint(next, >, subnet->now);
        subnet->now = next;
    }
    subnet->now = end;
}

void subnet_signal(Subnet *subnet, unsigned card, bool on)
{
    const uint8_t signal[4] = { on, on ? 3 : 0 };

    ih_fabric_receive(subnet->fabric, card, IH_FRAME_SIGNAL, 1, signal, 4);
    subnet_wait(subnet, 0);
}

void subnet_send(Subnet *subnet, unsigned card, IhPacket packet)
{
    uint8_t frame[IH_MAX_FRAME];
    size_t len = ih_packet_encode(&packet, frame);

    ih_fabric_receive(subnet->fabric, card, IH_FRAME_PACKET, 1, frame, len);
    subnet_wait(subnet, 0);
}

IhPacket subnet_datagram(unsigned card, uint16_t dlid)
{
    static const uint8_t payload[IH_MAX_MTU] = "a datagram";

    return (IhPacket) {
        .slid = card + 1, .dlid = dlid, .service = IH_UD, .pkey = 0xffff,
        .operation = IH_SEND_ONLY, .dest_qp = 0x404, .payload = payload,
        .length = 12,
    };
}

IhPacket subnet_smp(Subnet *subnet, uint8_t *mad, const char *route,
                    uint8_t method, uint16_t attribute, uint32_t modifier)
{
    memset(mad, 0, 256);
    put32(mad, (route ? 0x01810100 : 0x01010100) | method);
    put16(mad + 16, attribute);
    put32(mad + 20, modifier);
    put64(mad + 24, subnet->m_key);
    memcpy(mad + 64, subnet->data, sizeof(subnet->data));
    if (route) {
        mad[6] = 1;
        mad[7] = strlen(route);
        put32(mad + 32, UINT32_MAX);
        memcpy(mad + 129, route, strlen(route));
    }
    return (IhPacket) {
        .vl = 15, .slid = route ? 0xffff : 1, .dlid = route ? 0xffff : NEAR_LID,
        .service = IH_UD, .operation = IH_SEND_ONLY, .pkey = 0xffff,
        .payload = mad, .length = 256,
    };
}

int subnet_ask(Subnet *subnet, IhPacket request)
{
    Listener *manager = &subnet->cards[0];
    uint8_t frame[IH_MAX_FRAME];
    size_t len = ih_packet_encode(&request, frame);
    unsigned before = manager->packets;

    /* The fabric does not run, so that no trap follows the reply. */
    ih_fabric_receive(subnet->fabric, 0, IH_FRAME_PACKET, 1, frame, len);
    if (manager->packets == before) {
        return UNANSWERED;
    }
    g_assert_cmphex(manager->packet.payload[3], ==, 0x81);
    memcpy(subnet->data, manager->packet.payload + 64, sizeof(subnet->data));
    return get16(manager->packet.payload + 4) & 0x7fff;
}

int subnet_get(Subnet *subnet, const char *route, uint16_t attribute,
               uint32_t modifier)
{
    uint8_t mad[256];

    return subnet_ask(subnet,
                      subnet_smp(subnet, mad, route, 1, attribute, modifier));
}

int subnet_set(Subnet *subnet, const char *route, uint16_t attribute,
               uint32_t modifier)
{
    uint8_t mad[256];

    return subnet_ask(subnet,
                      subnet_smp(subnet, mad, route, 2, attribute, modifier));
}

int subnet_set_port(Subnet *subnet, const char *route, unsigned port,
                    unsigned offset, uint8_t value)
{
    g_assert_cmpint(subnet_get(subnet, route, 0x15, port), ==, 0);
    subnet->data[32] = subnet->data[33] = 0; /* no change of state */
    subnet->data[offset] = value;
    return subnet_set(subnet, route, 0x15, port);
}

static void store(Subnet *subnet, const char *route, uint16_t attribute,
                  uint32_t modifier)
{
    g_assert_cmpint(subnet_set(subnet, route, attribute, modifier), ==, 0);
    memset(subnet->data, 0, sizeof(subnet->data));
}

static void configure(Subnet *subnet, const char *route, uint16_t lid,
                      const char *ports, const uint8_t *routes, uint32_t group)
{
    uint8_t *data = memset(subnet->data, 0, sizeof(subnet->data));

    put16(data + 16, lid);
    put16(data + 18, 1);
    data[51] = 18;
    store(subnet, route, 0x15, 0);
    put16(data + 6, FAR_LID);
    data[11] = 0x04;
    store(subnet, route, 0x12, 0);
    memset(data, 255, 64);
    memcpy(data + 1, routes, CARDS);
    memcpy(data + NEAR_LID, routes + CARDS, 2);
    store(subnet, route, 0x19, 0);
    for (unsigned position = 0; group; position++, group >>= 16) {
        put16(data + 2, group);
        store(subnet, route, 0x1b, position << 28 | 1);
    }
    for (; *ports; ports++) {
        g_assert_cmpint(subnet_set_port(subnet, route, *ports, 32, 3), ==, 0);
        g_assert_cmpint(subnet_set_port(subnet, route, *ports, 32, 4), ==, 0);
    }
}

void subnet_configure(Subnet *subnet)
{
    configure(subnet, NEAR, NEAR_LID, "\1\2\27\30",
              (const uint8_t[]) { 1, 2, 23, 0, 23 }, BIT(1) | BIT(2) | BIT(23));
    configure(subnet, FAR, FAR_LID, "\1\2\3",
              (const uint8_t[]) { 1, 1, 3, 1, 0 }, BIT(1) | BIT(3));
    subnet->cards[0].packets = 0;
}

char *subnet_control(Subnet *subnet, IhSwitch *sw, const char *line)
{
    g_auto(GStrv) words = g_strsplit(line, " ", 0);
    GString *reply = g_string_new(NULL);
    g_autoptr(GError) error = NULL;

    if (!ih_switch_control(sw, words, reply, &error)) {
        g_string_assign(reply, error->message);
    }
    subnet_wait(subnet, 0);
    return g_string_free(reply, false);
}
