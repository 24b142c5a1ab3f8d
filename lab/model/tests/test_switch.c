/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Switches: routes, tables, partitions, links and traps. */
#include "subnet.h"
#include "test.h"

enum {
    DESCRIPTION = 0x10, NODE_INFO = 0x11, SWITCH_INFO = 0x12, GUIDS = 0x14,
    PORT_INFO = 0x15, PKEYS = 0x16, SL_TO_VL = 0x17, ARBITRATION = 0x18,
    LINEAR = 0x19, MULTICAST = 0x1b,
};

/* Offsets in PortCounters. All are read as 16 bits. */
enum {
    DOWNED = 6, RECEIVE_ERRORS = 8, RELAY_ERRORS = 12, DISCARDS = 14,
    CONSTRAINTS = 16, SENT_WORDS = 26, SENT_PACKETS = 34, RECEIVED_PACKETS = 38,
};

#define BAD_VALUE 0x1c
#define UNSUPPORTED 0x0c

static IhPacket counters_request(uint8_t *mad, uint16_t lid, unsigned port)
{
    IhPacket packet = subnet_datagram(0, lid);

    memset(mad, 0, 256);
    put32(mad, 0x01040101);
    mad[17] = 0x12;
    mad[65] = port;
    packet.dest_qp = packet.source_qp = 1;
    packet.qkey = 0x80010000;
    packet.payload = mad;
    packet.length = 256;
    return packet;
}

static unsigned counter(Subnet *s, uint16_t lid, unsigned port, unsigned offset)
{
    uint8_t mad[256];

    expect_ok(subnet_ask(s, counters_request(mad, lid, port)));
    return get16(s->data + offset);
}

static unsigned state_of(Subnet *s, const char *route, unsigned port)
{
    expect_ok(subnet_get(s, route, PORT_INFO, port));
    return s->data[32] & 0xf;
}

/* Sends a packet, and returns a digit for what each card got. */
static unsigned spread(Subnet *s, unsigned card, IhPacket packet)
{
    for (unsigned i = 0; i < CARDS; i++) {
        s->cards[i].packets = 0;
    }
    subnet_send(s, card, packet);
    return s->cards[0].packets << 8 | s->cards[1].packets << 4 |
           s->cards[2].packets;
}

#define expect_spread(s, card, packet, digits) \
    g_assert_cmphex(spread(s, card, packet), ==, digits)

static void expect_drop(Subnet *s, const char *text)
{
    if (!strstr(s->log->str, text)) {
        g_error("'%s' is not in '%s'", text, s->log->str);
    }
    g_string_truncate(s->log, 0);
}

static void expect_control(Subnet *s, IhSwitch *sw, const char *line,
                           const char *pattern)
{
    g_autofree char *reply = subnet_control(s, sw, line);

    if (!g_pattern_match_simple(pattern, reply)) {
        g_error("'%s' is not '%s'", reply, pattern);
    }
}

static void test_discovery(Subnet *s)
{
    const uint8_t *reply;

    expect_ok(subnet_get(s, NEAR, DESCRIPTION, 0));
    g_assert_cmpstr((char *)s->data, ==, "The near one");
    expect_ok(subnet_get(s, NEAR, NODE_INFO, 0));
    g_assert_cmphex(get32(s->data), ==, 0x01010218);
    g_assert_cmphex(get64(s->data + 4), ==, NEAR_GUID + 3);
    g_assert_cmphex(get64(s->data + 12), ==, NEAR_GUID);

    expect_ok(subnet_get(s, "\1\30", NODE_INFO, 0));
    g_assert_cmphex(get64(s->data + 20), ==, FAR_GUID);
    g_assert_cmpuint(s->data[36], ==, 2);
    reply = s->cards[0].packet.payload;
    g_assert_cmphex(get32(reply + 4), ==, 0x80000102);
    g_assert_cmphex(get32(reply + 192), ==, 0x00010200);

    g_assert_cmpuint(state_of(s, NEAR, 3), ==, 1);
    g_assert_cmpuint(state_of(s, FAR, 1), ==, 2);
    g_assert_cmpuint(s->data[31], ==, 2);
    g_assert_cmpuint(state_of(s, FAR, 3), ==, 2);
    g_assert_cmpuint(s->data[31], ==, 1);

    /* No data passes, and no LID has a route. */
    expect_spread(s, 0, subnet_datagram(0, 2), 0);
    expect_drop(s, "switch=near port=1 reason=not-active slid=1 dlid=2");
    expect_status(subnet_get(s, NULL, NODE_INFO, 0), UNANSWERED);
    expect_drop(s, "reason=no-route");
}

static void test_directed_route_to_a_card(Subnet *s)
{
    uint8_t mad[256];
    IhPacket packet = subnet_smp(s, mad, FAR "\3", 1, NODE_INFO, 0);

    expect_spread(s, 0, packet, 0x001);
    memcpy(mad, s->cards[2].packet.payload, sizeof(mad));
    g_assert_cmpuint(mad[6], ==, 3);
    mad[3] = 0x81;
    mad[4] = 0x80;
    expect_spread(s, 2, packet, 0x100);
    g_assert_cmpuint(s->cards[0].packet.payload[6], ==, 1);
}

static void test_bad_directed_routes(Subnet *s)
{
    static const struct {
        uint8_t offset, value;
    } cases[] = {
        { 6, 0 }, { 6, 3 }, { 6, 4 }, { 7, 64 }, { 130, 0 }, { 130, 25 },
        { 4, 0x80 },
    };
    uint8_t mad[256];

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        IhPacket packet = subnet_smp(s, mad, FAR, 1, NODE_INFO, 0);

        mad[cases[i].offset] = cases[i].value;
        expect_spread(s, 0, packet, 0);
        expect_drop(s, "switch=near port=1 reason=directed-route");
    }
    expect_status(subnet_get(s, "\1\3", NODE_INFO, 0), UNANSWERED);
    expect_drop(s, "port=3 reason=link-down");
}

static void test_routes_partly_by_lid(Subnet *s)
{
    uint8_t mad[256];
    IhPacket packet = subnet_smp(s, mad, "\30", 1, NODE_INFO, 0);

    mad[6] = 0;
    put16(mad + 32, packet.slid = 1);
    packet.dlid = NEAR_LID;
    expect_ok(subnet_ask(s, packet));
    g_assert_cmphex(get64(s->data + 12), ==, FAR_GUID);
    g_assert_cmpuint(s->data[36], ==, 2);
    g_assert_cmpuint(s->cards[0].packet.payload[6], ==, 0);

    packet = subnet_smp(s, mad, NEAR, 1, NODE_INFO, 0);
    put16(mad + 34, FAR_LID);
    expect_ok(subnet_ask(s, packet));
    g_assert_cmphex(get64(s->data + 12), ==, FAR_GUID);
    g_assert_cmpuint(s->cards[0].packet.payload[6], ==, 1);
}

static void test_refusals(Subnet *s)
{
    static const struct {
        uint16_t attribute;
        uint32_t last, beyond;
    } modifiers[] = {
        { PORT_INFO, 24, 25 }, { GUIDS, 0, 1 }, { LINEAR, 767, 768 },
        { PKEYS, 24 << 16, 25 << 16 }, { PKEYS, 0, 1 },
        { SL_TO_VL, 24, 25 }, { SL_TO_VL, 24 << 8, 25 << 8 },
        { ARBITRATION, 0x10018, 0x10019 }, { ARBITRATION, 0x30001, 0x40001 },
        { MULTICAST, 31, 32 }, { MULTICAST, 1 << 28, 2 << 28 },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(modifiers); i++) {
        uint16_t attribute = modifiers[i].attribute;

        expect_ok(subnet_get(s, NEAR, attribute, modifiers[i].last));
        expect_status(subnet_get(s, NEAR, attribute, modifiers[i].beyond),
                      BAD_VALUE);
    }
    expect_status(subnet_set(s, NEAR, NODE_INFO, 0), UNSUPPORTED);
    expect_status(subnet_get(s, NEAR, 0x1a, 0), UNSUPPORTED);
    expect_status(subnet_set_port(s, NEAR, 2, 32, 4), BAD_VALUE); /* unarmed */
    expect_status(subnet_set_port(s, NEAR, 3, 32, 3), BAD_VALUE); /* down */
    expect_status(subnet_set_port(s, NEAR, 2, 36, 0x50), BAD_VALUE); /* MTU */
    expect_status(subnet_set_port(s, NEAR, 0, 16, 0xc0), BAD_VALUE); /* LID */
    put16(s->data + 6, 0xc000);
    expect_status(subnet_set(s, NEAR, SWITCH_INFO, 0), BAD_VALUE);
}

static void test_unicast(Subnet *s)
{
    expect_spread(s, 0, subnet_datagram(0, 2), 0x010);
    expect_spread(s, 1, subnet_datagram(1, 3), 0x001);
    g_assert_cmpstr((char *)s->cards[2].packet.payload, ==, "a datagram");
    g_assert_cmpuint(s->cards[2].packet.slid, ==, 2);
    g_assert_cmpuint(counter(s, NEAR_LID, 2, RECEIVED_PACKETS), ==, 1);
    g_assert_cmpuint(counter(s, FAR_LID, 3, SENT_PACKETS), ==, 1);
    g_assert_cmpuint(counter(s, FAR_LID, 3, SENT_WORDS), ==, 11);

    /* No entry, back out of the same port, and an entry above the top. */
    expect_spread(s, 1, subnet_datagram(1, 4), 0);
    expect_spread(s, 1, subnet_datagram(1, 2), 0);
    expect_ok(subnet_get(s, NULL, LINEAR, 0));
    s->data[12] = 1;
    expect_ok(subnet_set(s, NULL, LINEAR, 0));
    expect_spread(s, 1, subnet_datagram(1, 12), 0);
    g_assert_cmpuint(counter(s, NEAR_LID, 2, RELAY_ERRORS), ==, 3);
}

static void test_multicast(Subnet *s)
{
    expect_spread(s, 0, subnet_datagram(0, SUBNET_GROUP), 0x011);
    expect_spread(s, 2, subnet_datagram(2, SUBNET_GROUP), 0x110);
    expect_spread(s, 1, subnet_datagram(1, SUBNET_GROUP + 1), 0);
    expect_spread(s, 1, subnet_datagram(1, 0xc400), 0);
    g_assert_cmpuint(counter(s, NEAR_LID, 2, RELAY_ERRORS), ==, 2);

    /* With both cables in the group, a packet goes round and round. */
    memset(s->data, 0xff, sizeof(s->data));
    expect_ok(subnet_set(s, NEAR, MULTICAST, 1 << 28 | 1));
    g_assert_cmphex(get16(s->data), ==, 0x01ff);
    expect_ok(subnet_set(s, FAR, MULTICAST, 1));
    subnet_send(s, 0, subnet_datagram(0, SUBNET_GROUP));
    expect_drop(s, "reason=loop");
}

static void test_lanes_and_mtu(Subnet *s)
{
    IhPacket packet = subnet_datagram(0, 2);

    put64(s->data, UINT64_C(0x05f0000000000000));
    expect_ok(subnet_set(s, NEAR, SL_TO_VL, 1 << 8 | 2));
    packet.sl = 1;
    expect_spread(s, 0, packet, 0x010);
    g_assert_cmpuint(s->cards[1].packet.vl, ==, 5);
    expect_ok(subnet_set_port(s, NEAR, 2, 43, 0x30)); /* four lanes */
    expect_spread(s, 0, packet, 0);
    packet.sl = 2;
    expect_spread(s, 0, packet, 0);
    expect_drop(s, "port=2 reason=no-lane");

    expect_ok(subnet_set_port(s, NEAR, 2, 36, 0x10));
    packet.sl = 0;
    packet.length = 256;
    expect_spread(s, 0, packet, 0x010);
    packet.length = 257;
    expect_spread(s, 0, packet, 0);
    s->cards[1].stalled = true;
    expect_spread(s, 0, subnet_datagram(0, 2), 0);
    g_assert_cmpuint(counter(s, NEAR_LID, 2, DISCARDS), ==, 4);

    packet = subnet_datagram(1, 1);
    packet.vl = 4;
    expect_spread(s, 1, packet, 0);
    packet.vl = 15;
    expect_spread(s, 1, packet, 0);
    g_assert_cmpuint(counter(s, NEAR_LID, 2, RECEIVE_ERRORS), ==, 2);
}

static void test_partitions(Subnet *s)
{
    static const struct {
        uint16_t pkey;
        bool enters, leaves;
    } cases[] = {
        { 0x8001, true, true }, { 0x0001, true, true },
        { 0x8002, false, true }, { 0x0002, true, false },
        { 0xffff, false, false }, { 0x0000, false, false },
    };

    memset(s->data, 0, sizeof(s->data));
    put32(s->data, 0x80010002);
    expect_ok(subnet_set(s, NEAR, PKEYS, 2 << 16));
    expect_spread(s, 1, subnet_datagram(1, 1), 0x100); /* not yet enforced */
    expect_ok(subnet_set_port(s, NEAR, 2, 43, 0x0c));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        IhPacket in = subnet_datagram(1, 1), out = subnet_datagram(0, 2);

        in.pkey = out.pkey = cases[i].pkey;
        expect_spread(s, 1, in, cases[i].enters << 8);
        expect_spread(s, 0, out, cases[i].leaves << 4);
    }
    g_assert_cmphex(counter(s, NEAR_LID, 2, CONSTRAINTS), ==, 0x0303);
}

static void test_performance_agent(Subnet *s)
{
    uint8_t mad[256];
    IhPacket packet;

    expect_spread(s, 0, subnet_datagram(0, 2), 0x010);
    packet = counters_request(mad, NEAR_LID, 2);
    mad[3] = 2;
    put16(mad + 66, BIT(14));
    expect_ok(subnet_ask(s, packet));
    g_assert_cmpuint(get16(s->data + SENT_PACKETS), ==, 0);
    g_assert_cmpuint(get16(s->data + SENT_WORDS), ==, 11);

    mad[65] = 25;
    expect_status(subnet_ask(s, packet), BAD_VALUE);
    mad[1] = 0x0a;
    expect_status(subnet_ask(s, packet), UNSUPPORTED);
    packet.qkey = 1;
    expect_status(subnet_ask(s, packet), UNANSWERED);
    expect_drop(s, "reason=q-key");
    packet.pkey = 0x8001;
    expect_status(subnet_ask(s, packet), UNANSWERED);
    expect_drop(s, "reason=p-key");
}

static void test_m_key(Subnet *s)
{
    expect_ok(subnet_get(s, NEAR, PORT_INFO, 0));
    put64(s->data, 77);
    put16(s->data + 26, 5);
    s->data[34] = 2 << 6;
    expect_ok(subnet_set(s, NEAR, PORT_INFO, 0));
    expect_status(subnet_get(s, NEAR, NODE_INFO, 0), UNANSWERED);
    expect_ok(subnet_get(s, FAR, NODE_INFO, 0)); /* only passes through */
    subnet_wait(s, 5 * IH_SECOND);
    expect_ok(subnet_get(s, NEAR, PORT_INFO, 0));
    g_assert_cmpuint(get16(s->data + 44), ==, 1);
    expect_status(subnet_set(s, NEAR, PORT_INFO, 0), UNANSWERED);
}

static bool has_changed(Subnet *s, const char *route)
{
    expect_ok(subnet_get(s, route, SWITCH_INFO, 0));
    return s->data[11] & 0x04;
}

static void repress(Subnet *s, uint16_t lid, uint64_t transaction)
{
    uint8_t mad[256];
    IhPacket packet = subnet_smp(s, mad, NULL, 7, 2, 0);

    put64(mad + 8, transaction);
    packet.dlid = lid;
    expect_status(subnet_ask(s, packet), UNANSWERED);
}

static void test_trap_128(Subnet *s)
{
    Listener *manager = &s->cards[0];
    uint64_t first, second;
    const uint8_t *trap;

    ih_fabric_lose_card(s->fabric, 2);
    subnet_wait(s, 0);
    g_assert_cmpuint(manager->packets, ==, 1);
    trap = manager->packet.payload;
    first = get64(trap + 8);
    g_assert_cmphex(get32(trap), ==, 0x01010105);
    g_assert_cmphex(get64(trap + 64), ==, 0x810000020080000b);
    g_assert_cmpuint(get16(trap + 74), ==, FAR_LID);

    /* A second change waits its turn, and survives the first's repression. */
    subnet_signal(s, 2, true);
    repress(s, FAR_LID, first);
    subnet_wait(s, TRAP_INTERVAL - 1);
    g_assert_cmpuint(manager->packets, ==, 1);
    subnet_wait(s, TRAP_INTERVAL + 1);
    g_assert_cmpuint(manager->packets, ==, 3);
    second = get64(manager->packet.payload + 8);
    repress(s, FAR_LID, second);
    subnet_wait(s, 10 * TRAP_INTERVAL);
    g_assert_cmpuint(manager->packets, ==, 3);
    expect_control(s, s->far, "stats", "*traps_sent=3\ntraps_repressed=1\n");

    g_assert_false(has_changed(s, NEAR));
    g_assert_true(has_changed(s, FAR));
    expect_ok(subnet_set(s, FAR, SWITCH_INFO, 0));
    g_assert_false(has_changed(s, FAR));
}

static void test_pulled_cable(Subnet *s)
{
    expect_control(s, s->near, "link 23 down", "");
    g_assert_cmpuint(state_of(s, "\1\30", 1), ==, 1);
    g_assert_true(has_changed(s, NEAR) && has_changed(s, "\1\30"));
    expect_spread(s, 1, subnet_datagram(1, 3), 0);
    g_assert_cmpuint(counter(s, NEAR_LID, 23, DOWNED), ==, 1);
    expect_control(s, s->near, "link 23 up", "");
    g_assert_cmpuint(state_of(s, FAR, 1), ==, 2);
    expect_spread(s, 1, subnet_datagram(1, 3), 0);
    expect_drop(s, "port=23 reason=not-active");

    expect_control(s, s->near, "link 25 up", "the port must be * 1 to 24*");
    expect_control(s, s->near, "link 3 up", "port 3 of near has no cable");
    expect_control(s, s->near, "link 1 out", "a link is up or down*");
    expect_control(s, s->near, "fault catas", "a switch takes *");
}

static void test_port_settings(Subnet *s)
{
    Listener *manager = &s->cards[0];

    expect_ok(subnet_set_port(s, NEAR, 2, 33, 0x30)); /* disable */
    g_assert_cmpuint(s->cards[1].widths, ==, 0);
    g_assert_false(has_changed(s, NEAR));
    expect_ok(subnet_set_port(s, NEAR, 2, 29, 1)); /* 1X only */
    expect_ok(subnet_set_port(s, NEAR, 2, 33, 0x20));
    g_assert_cmpuint(state_of(s, NEAR, 2), ==, 2);
    g_assert_cmpuint(s->data[31], ==, 1);

    expect_ok(subnet_set_port(s, NEAR, 2, 32, 3));
    subnet_send(s, 1, subnet_datagram(1, 1));
    g_assert_cmpuint(state_of(s, NEAR, 2), ==, 4);

    /* The reply leaves by the link that it takes down. */
    manager->silences = 0;
    expect_ok(subnet_set_port(s, NEAR, 1, 32, 1));
    g_assert_cmpuint(manager->silences, ==, 1);
    g_assert_cmpuint(state_of(s, NEAR, 1), ==, 2);
}

static void test_bad_cables(Subnet *s)
{
    const IhEnd spare = { s->far, 0, 8 }, others[] = {
        spare, { s->far, 0, 0 }, { s->far, 0, 9 }, { s->near, 0, 1 },
        { NULL, 0, 1 }, { NULL, 0, 3 }, { NULL, IH_MAX_FABRIC_CARDS, 1 },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        g_assert_false(
            ih_fabric_add_cable(s->fabric, spare, others[i], 0, NULL));
    }
}

static void test_log_is_bounded(Subnet *s)
{
    g_auto(GStrv) lines = NULL;

    for (int i = 0; i < 40; i++) {
        subnet_send(s, 0, subnet_datagram(0, 4));
    }
    lines = g_strsplit(s->log->str, "\n", 0);
    g_assert_cmpuint(g_strv_length(lines), ==, 33);
    expect_control(s, s->near, "stats", "*packets_dropped=40\n*");
}

static void test_nonsense(void)
{
    unsigned rounds = g_test_thorough() ? 2000 : 100, carried = 0;

    for (unsigned seed = 0; seed < rounds; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        uint8_t script[1024];
        Subnet subnet;

        for (size_t i = 0; i < sizeof(script); i++) {
            script[i] = g_rand_int(random);
        }
        subnet_act_out(&subnet, script, sizeof(script));
        carried += subnet.cards[1].packets + subnet.cards[2].packets;
        subnet_finish(&subnet);
    }
    g_assert_cmpuint(carried, >, rounds);
}

typedef struct SwitchTest {
    const char *path;
    void (*run)(Subnet *subnet);
    bool configured;
} SwitchTest;

static void run_switch_test(const void *data)
{
    const SwitchTest *test = data;
    Subnet subnet;

    subnet_start(&subnet);
    if (test->configured) {
        subnet_configure(&subnet);
    }
    test->run(&subnet);
    subnet_finish(&subnet);
}

void add_switch_tests(void)
{
    static const SwitchTest tests[] = {
        { "/switch/discovery", test_discovery, false },
        { "/switch/directed-to-card", test_directed_route_to_a_card, false },
        { "/switch/bad-directed-routes", test_bad_directed_routes, false },
        { "/switch/refusals", test_refusals, false },
        { "/switch/bad-cables", test_bad_cables, false },
        { "/switch/partly-by-lid", test_routes_partly_by_lid, true },
        { "/switch/unicast", test_unicast, true },
        { "/switch/multicast", test_multicast, true },
        { "/switch/lanes-and-mtu", test_lanes_and_mtu, true },
        { "/switch/partitions", test_partitions, true },
        { "/switch/performance-agent", test_performance_agent, true },
        { "/switch/m-key", test_m_key, true },
        { "/switch/trap-128", test_trap_128, true },
        { "/switch/pulled-cable", test_pulled_cable, true },
        { "/switch/port-settings", test_port_settings, true },
        { "/switch/bounded-log", test_log_is_bounded, true },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(tests); i++) {
        g_test_add_data_func(tests[i].path, &tests[i], run_switch_test);
    }
    g_test_add_func("/switch/nonsense", test_nonsense);
}
