/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The time that work takes, and what a card may do with random timing. */
#include "test.h"

#define QUICK_START ",command-us=1,link-ms=0"
#define PUBLISHED ",timing=published" QUICK_START
#define RANDOM ",timing=random" QUICK_START
#define PORT_INFO 0x15
#define SOURCE 0x700000
#define TARGET 0x600000
#define LONG_WRITE 0x40000
#define PACKET_BYTES (8 + 12 + MTU + 4 + 2 + 2)

static const Request small_write = { WRITE, SOURCE, 8, .remote_addr = TARGET };
static const Request long_write = {
    WRITE, SOURCE, LONG_WRITE, .remote_addr = TARGET,
};

#define expect_about(actual, expected) \
    g_assert_cmpfloat_with_epsilon(actual, expected, (expected) / 50.0)

static int64_t time_write(Qp *qp, Request request)
{
    Rig *rig = qp->node->rig;
    int64_t start = rig->now;

    write_send(qp, request);
    ring_send(qp);
    while (!poll_cq(&qp->cq)) {
        rig_run(rig, 50);
        g_assert_cmpint(rig->now - start, <, 100 * MILLISECOND);
    }
    return rig->now - start;
}

static int64_t time_write_on(const char *a, const char *b, Request request)
{
    int64_t time;
    Qp from, to;
    Rig rig;

    rig_start(&rig, a);
    node_replace(&rig.b, b);
    connect_pair(&rig, RC, &from, &to);
    time = time_write(&from, request);
    rig_finish(&rig);
    return time;
}

static void test_wire_rates(void)
{
    static const char *const fast = "sinai,bus-ns=1,link-speed=ddr" PUBLISHED;
    int64_t sdr = LONG_WRITE / MTU * PACKET_BYTES;

    expect_about(time_write_on(fast, "sinai" PUBLISHED, long_write), sdr);
    expect_about(time_write_on(fast, "sinai,link-width=1" PUBLISHED,
                               long_write), 4 * sdr);
    expect_about(time_write_on(fast, "sinai,link-width=1,link-speed=ddr"
                               PUBLISHED, long_write), 2 * sdr);
}

static void test_switches_and_scale(void)
{
    static const char *const plain = "sinai" PUBLISHED;
    static const char *const far = "sinai,switches=3" PUBLISHED;
    static const char *const slow = "sinai,time-scale=400" PUBLISHED;
    int64_t usual = time_write_on(plain, plain, small_write);

    expect_about(time_write_on(far, far, small_write), usual + 2 * 3 * 200);
    expect_about(time_write_on(slow, slow, small_write), 4 * usual);
}

/* UC has no window, so only the link's credits can hold the sender back. */
static void test_slow_receiver(Rig *rig)
{
    Qp a, b;

    node_replace(&rig->b, "sinai,slot-width=1" PUBLISHED);
    connect_pair(rig, UC, &a, &b);
    expect_about(time_write(&a, long_write), LONG_WRITE / 128 * 152 * 4);
}

static void test_small_beside_long(Rig *rig)
{
    Qp a, b, c, d;

    connect_pair(rig, RC, &a, &b);
    c = create_qp(&rig->a, RC, 0x408);
    d = create_qp(&rig->b, RC, 0x409);
    connect_qp(&c, d.number, 7);
    connect_qp(&d, c.number, 7);
    write_send(&a, long_write);
    ring_send(&a);
    rig_run(rig, 50 * MICROSECOND);
    g_assert_cmpint(time_write(&c, small_write), <, 25 * MICROSECOND);
    g_assert_null(poll_cq(&a.cq));
}

static void test_fault_in_flight(Rig *rig)
{
    uint64_t sent;
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    memset(a.node->ram + SOURCE, 1, LONG_WRITE);
    write_send(&a, long_write);
    ring_send(&a);
    rig_run(rig, 100 * MICROSECOND);
    node_control(a.node, "fault hang");
    sent = node_stat(a.node, "packets_sent");
    rig_run(rig, MILLISECOND);
    g_assert_cmpuint(b.node->ram[TARGET], ==, 1);
    g_assert_cmpuint(b.node->ram[TARGET + LONG_WRITE - 1], ==, 0);
    g_assert_cmpuint(node_stat(b.node, "packets_received"), <, sent);
}

static void expect_answer_after(Node *node, int64_t time, unsigned token)
{
    rig_run(node->rig, time - 1);
    g_assert_null(next_event(node));
    rig_run(node->rig, 1);
    expect_event(node, 0x0a, token);
}

static void test_commands_take_turns(Rig *rig)
{
    Node *node = &rig->a;
    unsigned interrupts;

    rig->command_time = MILLISECOND;
    bring_up(node);
    arm_eq(node);
    interrupts = node->messages[EQ_VECTOR];
    post_command(node, QUERY_FW, 0, 0, 0, 1);
    rig_run(rig, MICROSECOND);
    post_command(node, SYNC_TPT, 0, 0, 0, 2);
    expect_answer_after(node, 49 * MICROSECOND, 1);
    g_assert_cmpuint(node->messages[EQ_VECTOR], ==, interrupts);
    rig_run(rig, MICROSECOND);
    g_assert_cmpuint(node->messages[EQ_VECTOR], ==, interrupts + 1);
    expect_answer_after(node, 99 * MICROSECOND, 2);
}

/* The order in which eight commands end, a digit for each. */
static uint32_t order_of_commands(const char *card)
{
    uint32_t order = 0, seen = 0;
    const uint8_t *event;
    Rig rig;

    rig_start(&rig, card);
    rig.command_time = MILLISECOND;
    bring_up(&rig.a);
    for (unsigned token = 1; token <= 8; token++) {
        post_command(&rig.a, QUERY_FW, 0, 0, 0, token);
        rig_run(&rig, MICROSECOND);
    }
    rig_run(&rig, 8 * 500 * MICROSECOND);
    while ((event = next_event(&rig.a))) {
        order = order << 4 | event[7];
        seen |= BIT(event[7]);
    }
    g_assert_cmphex(seen, ==, 0x1fe);
    rig_finish(&rig);
    return order;
}

static void test_order_of_commands(void)
{
    uint32_t order = order_of_commands("sinai,timing=random");

    g_assert_cmphex(order_of_commands("sinai,timing=published"), ==,
                    0x12345678);
    g_assert_cmphex(order, !=, 0x12345678);
    g_assert_cmphex(order_of_commands("sinai,timing=random"), ==, order);
    g_assert_cmphex(order_of_commands("sinai,timing=random,seed=2"), !=, order);
}

/* It is posted just before the first would end, so it is often chosen first. */
static void test_overtaking_takes_time(Rig *rig)
{
    Node *node = &rig->a;

    rig->command_time = MILLISECOND;
    bring_up(node);
    for (unsigned round = 0; round < 10; round++) {
        const uint8_t *event;

        post_command(node, QUERY_FW, 0, 0, 0, 1);
        rig_run(rig, 99 * MICROSECOND);
        post_command(node, QUERY_FW, 0, 0, 0, 2);
        rig_run(rig, 99 * MICROSECOND);
        while ((event = next_event(node))) {
            g_assert_cmpuint(event[7], ==, 1);
        }
        rig_run(rig, MILLISECOND);
        while (next_event(node)) {
        }
    }
    g_assert_cmpuint(node_stat(node, "overtaking_commands"), >, 0);
}

static void test_late_command_keeps_its_time(Rig *rig)
{
    Node *node = &rig->a;

    rig->command_time = MILLISECOND;
    bring_up(node);
    node_control(node, "fault late ms=10");
    post_command(node, QUERY_FW, 0, 0, 0, 1);
    for (unsigned token = 2; token <= 9; token++) {
        rig_run(rig, MILLISECOND / 2);
        post_command(node, QUERY_FW, 0, 0, 0, token);
        rig_run(rig, MILLISECOND / 2);
        expect_event(node, 0x0a, token);
    }
    expect_answer_after(node, 2100 * MICROSECOND, 1);
}

static const uint8_t *port_info(Node *node)
{
    expect_ok(smp(node, 1, PORT_INFO, NULL));
    return node->out + 64;
}

static void expect_link_after(Rig *rig, int64_t ms, unsigned speed)
{
    rig_run(rig, (ms - 5) * MILLISECOND);
    for (Node *node = &rig->a; node <= &rig->b; node++) {
        g_assert_cmpuint(port_info(node)[32] & 0xf, ==, 1);
    }
    rig_run(rig, 10 * MILLISECOND);
    for (Node *node = &rig->a; node <= &rig->b; node++) {
        g_assert_cmpuint(port_info(node)[32] & 0xf, ==, 2);
        g_assert_cmpuint(port_info(node)[35] >> 4, ==, speed);
    }
}

static void test_training(Rig *rig)
{
    uint8_t info[64];

    bring_up(&rig->a);
    rig_run(rig, 5000 * MILLISECOND);
    bring_up(&rig->b);
    expect_link_after(rig, 3000, 2);

    node_control(&rig->a, "link 1 down");
    rig_run(rig, MILLISECOND);
    node_control(&rig->a, "link 1 up");
    rig_run(rig, 2000 * MILLISECOND);
    node_control(&rig->b, "link 1 down");
    node_control(&rig->b, "link 1 up");
    expect_link_after(rig, 3000, 2);

    node_control(&rig->a, "link 1 down");
    memcpy(info, port_info(&rig->a), sizeof(info));
    put32(info + 16, 0x00010001);
    info[32] = info[33] = 0;
    info[35] = 1; /* SDR only */
    expect_ok(smp(&rig->a, 2, PORT_INFO, info));
    node_control(&rig->a, "link 1 up");
    expect_link_after(rig, 500, 1);
}

/* A key applies whatever the timing, and the slower end decides. */
static void test_training_at_one_end(Rig *rig)
{
    node_replace(&rig->b, "sinai,link-ms=8000");
    bring_up(&rig->a);
    bring_up(&rig->b);
    expect_link_after(rig, 8000, 1);
}

static unsigned training_ms(const char *card, unsigned reads)
{
    unsigned ms = 0;
    Rig rig;

    rig_start(&rig, card);
    node_replace(&rig.b, "sinai");
    while (reads--) {
        node_read(&rig.a, ERROR_BUFFER);
    }
    bring_up(&rig.a);
    bring_up(&rig.b);
    for (; (port_info(&rig.b)[32] & 0xf) == 1; ms += 10) {
        g_assert_cmpuint(ms, <=, 8000);
        rig_run(&rig, 10 * MILLISECOND);
    }
    rig_finish(&rig);
    return ms;
}

/* How often a guest polls a register differs from run to run. */
static void test_seed_repeats_training(void)
{
    unsigned ms = training_ms("sinai,timing=random,command-us=1", 0);

    g_assert_cmpuint(training_ms("sinai,timing=random,command-us=1", 1), ==,
                     ms);
    g_assert_cmpuint(training_ms("sinai,timing=random,command-us=1,seed=2", 0),
                     !=, ms);
}

static void test_register_reads(Rig *rig)
{
    node_replace(&rig->b, "sinai");
    rig->a.can_stall = rig->b.can_stall = true;
    node_read(&rig->a, ERROR_BUFFER);
    node_read(&rig->b, ERROR_BUFFER);
    g_assert_cmpuint(node_stat(&rig->a, "unpaid_read_ns"), ==, 0);
    g_assert_cmpuint(node_stat(&rig->b, "unpaid_read_ns"), ==, 1000);
    rig->a.can_stall = false;
    node_read(&rig->a, ERROR_BUFFER);
    g_assert_cmpuint(node_stat(&rig->a, "unpaid_read_ns"), ==, 700);
    g_assert_cmpint(rig->a.stalled, ==, 700);
    g_assert_cmpint(rig->b.stalled, ==, 0);
}

static unsigned completions(Qp *qp)
{
    const uint8_t *entry;
    unsigned count = 0;

    rig_run(qp->node->rig, MILLISECOND);
    while ((entry = poll_cq(&qp->cq))) {
        count += qp->node->mem_free || entry[0x1c] != 0xff
                     ? 1
                     : 1 + get16(entry + 0x12);
    }
    return count;
}

/* Rings for one send, and does all for a second but ring. */
static unsigned run_ahead(Rig *rig, Qp *a, Qp *b)
{
    connect_pair(rig, RC, a, b);
    write_send(a, small_write);
    ring_send(a);
    write_send(a, small_write);
    if (a->node->mem_free) {
        put32(doorbell_record(a->node, a->record), a->sends);
    }
    return completions(a);
}

static void test_send_waits_for_doorbell(Rig *rig)
{
    Qp a, b;

    g_assert_cmpuint(run_ahead(rig, &a, &b), ==, 1);
}

static void test_early_send_runs_once(Rig *rig)
{
    Qp a, b;

    g_assert_cmpuint(run_ahead(rig, &a, &b), ==, 2);
    g_assert_cmpuint(node_stat(a.node, "early_sends"), ==, 1);
    ring_send(&a);
    g_assert_cmpuint(completions(&a), ==, 0);
    post_send(&a, small_write);
    g_assert_cmpuint(completions(&a), ==, 1);
}

static void test_early_list_grows(Rig *rig)
{
    Qp a, b;

    g_assert_cmpuint(run_ahead(rig, &a, &b), ==, 2);
    write_send(&a, small_write);
    write_send(&a, (Request) { READ, SOURCE, 8, .remote_addr = TARGET });
    ring_send(&a);
    g_assert_cmpuint(completions(&a), ==, 2);
}

static void test_early_send_and_flush(Rig *rig)
{
    Qp a, b;

    run_ahead(rig, &a, &b);
    write_send(&a, small_write);
    expect_ok(command(a.node, TO_ERR, a.number));
    g_assert_cmpuint(completions(&a), ==, 0);
    ring_send(&a);
    g_assert_cmpuint(completions(&a), ==, 1);
}

static void add_for_families(const char *path, const char *keys, RigTest *test)
{
    static const char *const families[] = { "sinai", "tavor" };

    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        g_autofree char *card = g_strconcat(families[i], keys, NULL);

        rig_add_test_for(path, g_intern_string(card), test);
    }
}

void add_timing_tests(void)
{
    g_test_add_func("/timing/wire", test_wire_rates);
    g_test_add_func("/timing/switches-and-scale", test_switches_and_scale);
    g_test_add_func("/timing/order-of-commands", test_order_of_commands);
    rig_add_test_for("/timing/overtaking", "sinai,timing=random,command-us=100",
                     test_overtaking_takes_time);
    rig_add_test_for("/timing/late", "sinai,timing=random,command-us=100",
                     test_late_command_keeps_its_time);
    rig_add_test_for("/timing/slow-receiver", "sinai" PUBLISHED,
                     test_slow_receiver);
    add_for_families("/timing/beside", PUBLISHED, test_small_beside_long);
    add_for_families("/timing/in-flight", PUBLISHED, test_fault_in_flight);
    add_for_families("/timing/commands", ",timing=published",
                     test_commands_take_turns);
    rig_add_test_for("/timing/training",
                     "sinai,timing=published,command-us=1,link-speed=ddr",
                     test_training);
    rig_add_test_for("/timing/one-end", "sinai", test_training_at_one_end);
    g_test_add_func("/timing/seed", test_seed_repeats_training);
    rig_add_test_for("/timing/reads", "sinai,read-ns=700", test_register_reads);
    add_for_families("/timing/not-early", PUBLISHED,
                     test_send_waits_for_doorbell);
    add_for_families("/timing/early", RANDOM, test_early_send_runs_once);
    add_for_families("/timing/early-list", RANDOM, test_early_list_grows);
    add_for_families("/timing/early-flush", RANDOM, test_early_send_and_flush);
}
