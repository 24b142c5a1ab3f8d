/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The transport, above all when packets are lost. */
#include "test.h"

/* The same addresses serve on both nodes. */
#define SOURCE 0x600000
#define WRITTEN 0x640000
#define RECEIVED 0x680000
#define READ_BACK 0x6c0000
#define COUNTER 0x700000

static void fill_source(Node *node, uint32_t length, uint8_t salt)
{
    for (uint32_t i = 0; i < length; i++) {
        node->ram[SOURCE + i] = i % 251 + salt;
    }
}

/* One of each operation, all in flight at once, each done exactly once. */
static void exchange(Qp *a, Qp *b, uint32_t length, uint8_t round)
{
    const uint8_t *ours = a->node->ram, *theirs = b->node->ram;
    uint8_t count_before = theirs[COUNTER];

    fill_source(a->node, length, round);
    post_receive(b, RECEIVED, length);
    write_send(a, (Request) { WRITE, SOURCE, length, .remote_addr = WRITTEN });
    write_send(a, (Request) {
        READ, READ_BACK, length, .remote_addr = WRITTEN
    });
    write_send(a, (Request) {
        FETCH_ADD, COUNTER, 8, .remote_addr = COUNTER, .operand = 1
    });
    write_send(a, (Request) { SEND, SOURCE, .length = length });
    ring_send(a);
    rig_run(a->node->rig, 1000 * MILLISECOND);

    g_assert_cmphex(expect_completion(a, 0)[0x1c], ==, WRITE);
    g_assert_cmphex(expect_completion(a, 0)[0x1c], ==, READ);
    g_assert_cmphex(expect_completion(a, 0)[0x1c], ==, FETCH_ADD);
    g_assert_cmphex(expect_completion(a, 0)[0x1c], ==, SEND);
    g_assert_cmpuint(get32(expect_completion(b, 0) + 0x14), ==, length);
    g_assert_null(poll_cq(&a->cq));
    g_assert_null(poll_cq(&b->cq));
    g_assert_cmpmem(ours + READ_BACK, length, ours + SOURCE, length);
    g_assert_cmpmem(theirs + RECEIVED, length, ours + SOURCE, length);
    g_assert_cmpuint(ours[COUNTER], ==, count_before);
    g_assert_cmpuint(theirs[COUNTER], ==, (uint8_t)(count_before + 1));
}

static void test_every_pair_of_losses(Rig *rig)
{
    uint8_t round = 0;
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    for (unsigned first = 0; first < 16; first++) {
        for (unsigned second = first; second < 28; second++) {
            rig->packets = 0;
            rig->drop_mask = BIT(first) | BIT(second);
            exchange(&a, &b, 2 * MTU + 1, round++);
        }
    }
    g_assert_cmpuint(node_stat(b.node, "duplicates"), >, 0);
    g_assert_cmpuint(node_stat(b.node, "sequence_naks"), >, 0);
}

static void test_long_messages_under_loss(Rig *rig)
{
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    for (uint8_t round = 0; round < 4; round++) {
        exchange(&a, &b, 300 * MTU - round, round);
    }
    g_assert_cmpuint(node_stat(a.node, "packets_lost"), >, 10);
    g_assert_cmpuint(node_stat(b.node, "packets_lost"), >, 10);
}

static void test_retries_run_out(Rig *rig)
{
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    rig->drop_mask = UINT64_MAX;
    post_send(&a, (Request) { .opcode = WRITE });
    rig_run(rig, 32 * MILLISECOND); /* eight timeouts are 33.6 ms */
    g_assert_null(poll_cq(&a.cq));
    rig_run(rig, MILLISECOND);
    expect_completion(&a, 0x15);
    g_assert_cmpuint(rig->packets, ==, 8);
}

static void test_receiver_not_ready(Rig *rig)
{
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    post_send(&a, (Request) { SEND, SOURCE, .length = 8 });
    rig_run(rig, 12 * MILLISECOND); /* ten waits are 12.8 ms */
    g_assert_cmpuint(node_stat(b.node, "rnr_naks"), ==, 11);
    post_receive(&b, RECEIVED, 8);
    rig_run(rig, 2 * MILLISECOND);
    expect_completion(&a, 0);
    expect_completion(&b, 0);
}

static void test_rnr_retries_run_out(Rig *rig)
{
    Qp a, b;

    bring_up_fabric(rig);
    a = create_qp(&rig->a, RC, 0x404);
    b = create_qp(&rig->b, RC, 0x404);
    connect_qp(&a, b.number, 2);
    connect_qp(&b, a.number, 2);
    post_send(&a, (Request) { .opcode = SEND });
    rig_run(rig, 10 * MILLISECOND);
    expect_completion(&a, 0x16);
    g_assert_cmpuint(node_stat(b.node, "rnr_naks"), ==, 3);
}

static void test_nak_waits_for_read_data(Rig *rig)
{
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    post_receive(&b, RECEIVED, 4);
    write_send(&a, (Request) {
        READ, READ_BACK, 100 * MTU, .remote_addr = SOURCE
    });
    post_send(&a, (Request) { SEND, SOURCE, .length = 5 });
    expect_completion(&a, 0);
    expect_completion(&a, 0x12);
    expect_completion(&b, 0x01);
}

static void test_uc_drops_a_damaged_message(Rig *rig)
{
    Qp a, b;

    connect_pair(rig, UC, &a, &b);
    rig->drop_mask = BIT(1);
    post_receive(&b, RECEIVED, 3 * MTU);
    post_send(&a, (Request) { SEND, SOURCE, .length = 3 * MTU });
    expect_completion(&a, 0);
    g_assert_null(poll_cq(&b.cq));
    post_send(&a, (Request) { SEND, SOURCE, .length = MTU + 1 });
    g_assert_cmpuint(get32(expect_completion(&b, 0) + 0x14), ==, MTU + 1);

    expect_completion(&a, 0);
    post_send(&a, (Request) { READ, READ_BACK, 8, .remote_addr = SOURCE });
    expect_completion(&a, 0x02);
    g_assert_cmpuint(qp_state(&a), ==, 4);
}

static void test_datagrams(Rig *rig)
{
    Request send = { SEND, SOURCE, 100, .qkey = QKEY + 1 };
    const uint8_t *entry;
    Qp a, b;

    connect_pair(rig, UD, &a, &b);
    fill_source(a.node, 100, 1);
    post_receive(&b, RECEIVED, 140);
    send.dest_qp = b.number;
    post_send(&a, send);
    g_assert_null(poll_cq(&b.cq));
    expect_ok(smp(b.node, 1, 0x15, NULL));
    g_assert_cmpuint(get16(b.node->out + 64 + 48), ==, 1);

    send.qkey = 0x80000000; /* stands for the QP's own */
    post_send(&a, send);
    entry = expect_completion(&b, 0);
    g_assert_cmphex(get32(entry + 0x08), ==, a.number);
    g_assert_cmphex(get16(entry + 0x0e), ==, a.node->lid);
    g_assert_cmpuint(get32(entry + 0x14), ==, 140);
    g_assert_cmpmem(b.node->ram + RECEIVED + 40, 100, a.node->ram + SOURCE,
                    100);
}

static void test_every_kind_of_qp(Rig *rig)
{
    Scene scene;

    set_scene(rig, &scene);
    fill_source(&rig->a, 256, 1);
    for (unsigned kind = 0; kind < QP_KINDS; kind++) {
        Qp *a = &scene.a.qps[kind], *b = &scene.b.qps[kind];
        uint32_t skipped = a->service >= UD ? 40 : 0;

        memset(rig->b.ram + RECEIVED, 0, 296);
        post_receive(receive_queue(&scene.b, kind), RECEIVED, 296);
        if (a->service == MLX) {
            write_mad(a, kind - QP_SMI, rig->a.ram + SOURCE);
        } else {
            write_send(a, (Request) {
                SEND, SOURCE, 256, .qkey = QKEY, .multicast = true
            });
        }
        ring_send(a);
        rig_run(rig, MILLISECOND);
        expect_completion(a, 0);
        g_assert_cmpuint(get32(expect_completion(b, 0) + 0x14), ==,
                         skipped + 256);
        g_assert_cmpmem(rig->b.ram + RECEIVED + skipped, 256,
                        rig->a.ram + SOURCE, 256);
    }
}

void add_transport_tests(void)
{
    rig_add_test("/transport/every-pair-of-losses", test_every_pair_of_losses);
    rig_add_test_for("/transport/long-messages", "arbel,loss=3",
                     test_long_messages_under_loss);
    rig_add_test("/transport/retries-run-out", test_retries_run_out);
    rig_add_test("/transport/receiver-not-ready", test_receiver_not_ready);
    rig_add_test("/transport/rnr-retries-run-out", test_rnr_retries_run_out);
    rig_add_test("/transport/nak-after-read", test_nak_waits_for_read_data);
    rig_add_test("/transport/uc-loss", test_uc_drops_a_damaged_message);
    rig_add_test("/transport/datagrams", test_datagrams);
    rig_add_test("/transport/every-kind-of-qp", test_every_kind_of_qp);
}
