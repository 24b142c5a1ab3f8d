/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ports, their agents and the multicast table. */
#include "test.h"

#define GET 1
#define SET 2
#define PORT_INFO 0x15

static unsigned port_state(Node *node)
{
    expect_ok(smp(node, GET, PORT_INFO, NULL));
    return node->out[64 + 32] & 0xf;
}

static void test_link_training(Rig *rig)
{
    bring_up(&rig->a);
    g_assert_cmpuint(port_state(&rig->a), ==, 1);
    bring_up(&rig->b);
    g_assert_cmpuint(port_state(&rig->a), ==, 2);
    g_assert_cmphex(set_port_state(&rig->a, 4), ==, 0x1c);
    expect_ok(set_port_state(&rig->a, 3));
    expect_ok(set_port_state(&rig->a, 4));
    g_assert_cmpuint(next_event(&rig->a)[3], ==, 4);

    node_control(&rig->b, "link 1 down");
    rig_run(rig, MILLISECOND);
    g_assert_cmpuint(port_state(&rig->a), ==, 1);
    g_assert_cmpuint(next_event(&rig->a)[3], ==, 1);
    node_control(&rig->b, "link 1 up");
    rig_run(rig, MILLISECOND);
    g_assert_cmpuint(port_state(&rig->a), ==, 2);
}

static void test_given_guids(Rig *rig)
{
    const uint8_t *info = rig->a.out + 64;

    bring_up(&rig->a);
    expect_ok(smp(&rig->a, GET, 0x11, NULL));
    g_assert_cmphex(get64(info + 4), ==, 0x5ad0000000003);
    g_assert_cmphex(get64(info + 12), ==, 0x5ad0000000000);
    g_assert_cmphex(get64(info + 20), ==, 0x77);
}

static void expect_width(Node *node, uint8_t active)
{
    g_assert_cmpuint(port_state(node), ==, 4);
    g_assert_cmpuint(node->out[64 + 29], ==, 3); /* enabled */
    g_assert_cmpuint(node->out[64 + 30], ==, 3); /* supported */
    g_assert_cmpuint(node->out[64 + 31], ==, active);
}

static void test_full_width(Rig *rig)
{
    bring_up_fabric(rig);
    expect_width(&rig->a, 2);
}

static void test_one_end_is_narrow(Rig *rig)
{
    node_replace(&rig->b, "sinai");
    bring_up_fabric(rig);
    expect_width(&rig->a, 1);
    expect_width(&rig->b, 1);
}

static void test_requested_drop_lingers(Rig *rig)
{
    bring_up_fabric(rig);
    expect_ok(set_port_state(&rig->a, 1));
    g_assert_cmpuint(port_state(&rig->b), ==, 4);
    rig_run(rig, 100 * MILLISECOND);
    g_assert_cmpuint(port_state(&rig->a), ==, 2);
    g_assert_cmpuint(port_state(&rig->b), ==, 2);
}

enum { WIDTHS_ENABLED = 29, WIDTH_ACTIVE = 31, PHYSICAL = 33, SPEEDS = 35 };
enum { POLLING = 0x20, DISABLED = 0x30, LINK_UP = 0x50 };

/* Sets one byte of PortInfo and lets the link settle; returns the status. */
static unsigned set_port_byte(Node *node, unsigned offset, uint8_t value)
{
    uint8_t info[64] = { [17] = node->lid, [19] = 1, [36] = 0x40 };
    unsigned status;

    info[offset] = value;
    expect_ok(smp(node, SET, PORT_INFO, info));
    status = get16(node->out + 4);
    rig_run(node->rig, 100 * MILLISECOND);
    return status;
}

static uint8_t port_byte(Node *node, unsigned offset)
{
    expect_ok(smp(node, GET, PORT_INFO, NULL));
    return node->out[64 + offset];
}

static void expect_link(Rig *rig, uint8_t width)
{
    for (Node *node = &rig->a; node <= &rig->b; node++) {
        g_assert_cmphex(port_byte(node, PHYSICAL) & 0xf0, ==, LINK_UP);
        g_assert_cmpuint(port_byte(node, WIDTH_ACTIVE), ==, width);
    }
}

static void expect_no_link(Rig *rig, uint8_t physical_of_a)
{
    g_assert_cmpuint(port_state(&rig->a), ==, 1);
    g_assert_cmpuint(port_state(&rig->b), ==, 1);
    g_assert_cmphex(port_byte(&rig->a, PHYSICAL) & 0xf0, ==, physical_of_a);
    g_assert_cmphex(port_byte(&rig->b, PHYSICAL) & 0xf0, ==, POLLING);
}

static void test_disabled_until_enabled(Rig *rig)
{
    bring_up_fabric(rig);
    expect_ok(set_port_byte(&rig->a, PHYSICAL, DISABLED));
    expect_no_link(rig, DISABLED);

    node_control(&rig->a, "link 1 down");
    node_control(&rig->a, "link 1 up");
    expect_ok(set_port_byte(&rig->a, WIDTHS_ENABLED, 3));
    expect_ok(set_port_byte(&rig->b, PHYSICAL, POLLING));
    expect_no_link(rig, DISABLED);

    expect_ok(set_port_byte(&rig->a, PHYSICAL, POLLING));
    expect_link(rig, 2);
}

static void test_width_waits_for_training(Rig *rig)
{
    bring_up_fabric(rig);
    expect_ok(set_port_byte(&rig->a, WIDTHS_ENABLED, 1));
    expect_link(rig, 2);
    expect_ok(set_port_byte(&rig->b, PHYSICAL, POLLING));
    expect_link(rig, 1);
    g_assert_cmpuint(port_byte(&rig->a, WIDTHS_ENABLED), ==, 1);

    g_assert_cmphex(set_port_byte(&rig->a, WIDTHS_ENABLED, 8), ==, 0x1c);
    expect_ok(set_port_byte(&rig->a, WIDTHS_ENABLED, 255));
    expect_link(rig, 1);
    expect_ok(set_port_byte(&rig->a, PHYSICAL, POLLING));
    expect_link(rig, 2);
}

static void test_width_set_while_polling(Rig *rig)
{
    bring_up(&rig->a);
    expect_ok(set_port_byte(&rig->a, WIDTHS_ENABLED, 1));
    bring_up(&rig->b);
    expect_link(rig, 1);

    expect_ok(set_port_byte(&rig->b, WIDTHS_ENABLED, 2));
    expect_ok(set_port_byte(&rig->b, PHYSICAL, POLLING));
    expect_no_link(rig, POLLING);
    expect_ok(set_port_byte(&rig->a, WIDTHS_ENABLED, 3));
    expect_link(rig, 2);
}

static void test_only_speed_is_sdr(Rig *rig)
{
    bring_up(&rig->a);
    expect_ok(set_port_byte(&rig->a, SPEEDS, 1));
    expect_ok(set_port_byte(&rig->a, SPEEDS, 15));
    g_assert_cmphex(set_port_byte(&rig->a, SPEEDS, 3), ==, 0x1c);
    g_assert_cmphex(port_byte(&rig->a, SPEEDS), ==, 0x11);
}

static void test_reset_forgets_port_settings(Rig *rig)
{
    bring_up_fabric(rig);
    expect_ok(set_port_byte(&rig->a, WIDTHS_ENABLED, 1));
    expect_ok(set_port_byte(&rig->a, PHYSICAL, DISABLED));
    node_write(&rig->a, RESET_REGISTER, 1);
    rig_run(rig, 1000 * MILLISECOND);
    bring_up(&rig->a);
    expect_link(rig, 2);
    g_assert_cmpuint(port_byte(&rig->a, WIDTHS_ENABLED), ==, 3);
}

static void test_m_key(Rig *rig)
{
    /* Key 0x99, LIDs 1 and 1, a lease of 2 s, protection level 2. */
    uint8_t info[64] = {
        [7] = 0x99, [17] = 1, [19] = 1, [27] = 2, [34] = 0x80, [36] = 0x40,
    };
    Node *node = &rig->a;

    bring_up(node);
    expect_ok(smp(node, SET, PORT_INFO, info));
    expect_status(smp(node, GET, PORT_INFO, NULL), 0x30);
    rig_run(rig, 2000 * MILLISECOND);
    expect_ok(smp(node, GET, PORT_INFO, NULL));
    g_assert_cmpuint(get16(node->out + 64 + 44), ==, 1);
    expect_status(smp(node, SET, PORT_INFO, info), 0x30);
}

static void test_mads_without_agent(Rig *rig)
{
    Node *node = &rig->a;

    bring_up(node);
    expect_status(smp(node, GET, 0x20, NULL), 0x30); /* SMInfo */
    expect_status(smp(node, 0x81, PORT_INFO, NULL), 0x30);
    expect_violation(node, "mad-without-agent");
    expect_ok(smp(node, GET, 0x12, NULL)); /* SwitchInfo */
    g_assert_cmphex(get16(node->out + 4), ==, 0x0c);
}

static const uint8_t *port_counters(Node *node, uint8_t method, uint16_t clear)
{
    put32(node->in, 0x01040100 | method);
    put16(node->in + 16, 0x12);
    put32(node->in + 64, 1 << 16 | clear);
    expect_ok(command(node, MAD_IFC, 1));
    return node->out + 64;
}

static void test_port_counters(Rig *rig)
{
    const uint8_t *counters;
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    post_send(&a, (Request) { .opcode = WRITE });
    counters = port_counters(a.node, GET, 0);
    g_assert_cmpuint(get32(counters + 24), ==, (8 + 12 + 16 + 4) / 4);
    g_assert_cmpuint(get32(counters + 28), ==, (8 + 12 + 4 + 4) / 4);
    counters = port_counters(a.node, SET, 1 << 14);
    g_assert_cmpuint(get32(counters + 32), ==, 0);
    g_assert_cmpuint(get32(counters + 36), ==, 1);
}

static void test_port_counters_stick(Rig *rig)
{
    static const char *const keys[] = {
        "xmit-data", "rcv-data", "xmit-packets", "rcv-packets",
    };
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    g_free(node_try_control(a.node, "counters 1 xmit-data=5 rubbish=1", NULL));
    for (unsigned i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *line =
            g_strdup_printf("counters 1 %s=0x7fffffff", keys[i]);
        const uint8_t *counter = port_counters(a.node, GET, 0) + 24 + 4 * i;

        g_assert_cmphex(get32(counter), ==, 0);
        node_control(a.node, line);
        node_control(a.node, line);
        port_counters(a.node, GET, 0);
        g_assert_cmphex(get32(counter), ==, 0xfffffffe);
    }
    post_send(&a, (Request) { .opcode = WRITE });
    post_send(&a, (Request) { .opcode = WRITE });
    for (unsigned cleared = 0; cleared < 4; cleared++) {
        const uint8_t *counters;

        port_counters(a.node, SET, 1 << (12 + cleared));
        counters = port_counters(a.node, GET, 0xffff);
        for (unsigned i = 0; i < 4; i++) {
            g_assert_cmphex(get32(counters + 24 + 4 * i), ==,
                            i <= cleared ? 0 : UINT32_MAX);
        }
    }
}

static void write_group(Node *node, uint32_t index, uint8_t group,
                        uint32_t next, unsigned member_slot)
{
    put32(node->in, next << 6);
    node->in[0x10] = 0xff;
    node->in[0x1f] = group;
    put32(node->in + 0x20 + 4 * member_slot, 0x80000404);
    expect_ok(command(node, WRITE_MGM, index));
}

static void test_multicast_chains(Rig *rig)
{
    Node *node = &rig->a;

    bring_up(node);
    write_group(node, 2, 2, 0, 0); /* before it is linked */
    write_group(node, 0, 1, 2, 0);
    g_assert_cmpuint(node_stat(node, "live_groups"), ==, 2);
    g_assert_cmpuint(node->log->len, ==, 0);
    write_group(node, 2, 2, 0, 1);
    expect_violation(node, "multicast-chain");
    write_group(node, 2, 2, 2, 0);
    expect_violation(node, "multicast-chain");
}

void add_management_tests(void)
{
    rig_add_test_for("/management/given-guids",
                     "sinai,node-guid=0x5ad0000000000,port1-guid=0x77",
                     test_given_guids);
    rig_add_test("/management/link-training", test_link_training);
    rig_add_test("/management/full-width", test_full_width);
    rig_add_test_for("/management/narrow-end", "sinai,link-width=1",
                     test_one_end_is_narrow);
    rig_add_test("/management/requested-drop", test_requested_drop_lingers);
    rig_add_test("/management/disabled", test_disabled_until_enabled);
    rig_add_test("/management/width-waits", test_width_waits_for_training);
    rig_add_test("/management/width-polling", test_width_set_while_polling);
    rig_add_test("/management/speed", test_only_speed_is_sdr);
    rig_add_test("/management/reset", test_reset_forgets_port_settings);
    rig_add_test("/management/m-key", test_m_key);
    rig_add_test("/management/no-agent", test_mads_without_agent);
    rig_add_test("/management/port-counters", test_port_counters);
    rig_add_test("/management/counters-stick", test_port_counters_stick);
    rig_add_test("/management/multicast-chains", test_multicast_chains);
}
