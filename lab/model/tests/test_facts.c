/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The facts that the card notes about its driver. */
#include "test.h"

static unsigned times_noted(Node *node, const char *fact)
{
    g_autofree char *line = g_strconcat("fact card=0 ", fact, NULL);
    unsigned count = 0;

    for (unsigned i = 0; i < node->facts->len; i++) {
        count += !strcmp(node->facts->pdata[i], line);
    }
    return count;
}

#define expect_fact(node, fact) g_assert_cmpuint(times_noted(node, fact), ==, 1)

/* The statement is what first brings the fact about. */
#define expect_new(node, fact, statement)                       \
    do {                                                        \
        g_assert_cmpuint(times_noted(node, fact), ==, 0);       \
        statement;                                              \
        expect_fact(node, fact);                                \
    } while (0)

static void test_only_on_request(Rig *rig)
{
    bring_up(&rig->a);
    g_assert_cmpuint(rig->a.facts->len, ==, 0);
}

static void test_start(Rig *rig)
{
    Node *node = &rig->a;

    expect_new(node, "read [error buffer]: with firmware stopped",
               node_read(node, ERROR_BUFFER));
    bring_up(node);
    expect_fact(node, "order: SW2HW_EQ [EQ 1], then MAP_EQ [map EQ 1]");
    expect_fact(node, "SW2HW_EQ: polled, with no command EQ");
    expect_fact(node, "SW2HW_EQ [EQ 1]: log_size=4");
    expect_new(node, "arm [EQ 1]: before its first event", arm_eq(node));
    expect_new(node, "order: INIT_IB [port 1], then MAP_EQ [unmap EQ 1]",
               command_with(node, MAP_EQ, 0, 0x400, 0x80000000 | EQ));
    if (node->mem_free) {
        expect_fact(node, "INIT_HCA: pages mapped for the multicast table=1");
    }
    expect_new(node, "READ_MTT: not modelled", command(node, 0x10, 0));
}

static void test_qp_commands(Rig *rig)
{
    Node *node = &rig->a;
    Qp qp;

    bring_up(node);
    qp = prepare_qp(node, RC, 0x404);
    put_bits(node->in + 8, 31, 28, 1);
    put32(node->in + 0x1fc, 0x100);
    expect_ok(command(node, RST2INIT, qp.number));
    expect_fact(node, "RST2INIT_QP [kernel RC]: state=1");
    expect_fact(node, "RST2INIT_QP [kernel RC]: pd=set");
    expect_fact(node,
                "RST2INIT_QP [kernel RC]: reserved bits at 0x1fc=0x00000100");

    expect_new(node, "2ERR_QP: op_mod=0, in_param=0, out_param=a page",
               command_with(node, TO_ERR, 0, 0, qp.number));
    put_bits(node->in + 8, 31, 28, 6);
    expect_new(node, "2ERR_QP [kernel RC]: state=6",
               command_with(node, TO_ERR, 0, node->mailbox, qp.number));
    expect_new(node, "2RST_QP [kernel RC]: op_mod=3", destroy_qp(&qp));
}

static void test_failure_leaves_no_trace(Rig *rig)
{
    Request bad_key = { WRITE, 0, 8, .key = 0xbad };
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    post_send(&a, bad_key);
    expect_completion(&a, 0x04);
    post_send(&a, bad_key);
    g_assert_cmpuint(times_noted(a.node, "send doorbell [RC]: in state ERR"),
                     ==, 0);
    expect_ok(command(a.node, TO_ERR, a.number));
    expect_new(a.node, "send doorbell [RC]: in state ERR",
               post_send(&a, bad_key));
}

static void test_translation_runs(Rig *rig)
{
    const uint64_t pages[9] = { 0 };
    Node *node = &rig->a;

    bring_up(node);
    register_pages(node, 0, 9 * 4096, 12, pages, 9);
    expect_new(node,
               "SW2HW_MPT [translated]: the run is not aligned to its size",
               register_pages(node, 0, 9 * 4096, 12, pages, 9));
}

static void test_header_key(Rig *rig)
{
    Node *node = &rig->a;
    const uint8_t mad[256] = { 1 };
    Scene scene;
    Qp *qp = &scene.a.qps[QP_SMI];
    uint32_t key;

    set_scene(rig, &scene);
    write_mad(qp, 0, mad);
    ring_send(qp);
    expect_new(node,
               "send WQE [MLX, opcode 0xa]: the headers are physical, "
               "288 bytes", rig_run(rig, MILLISECOND));
    expect_fact(node, "send doorbell [MLX]: in state RTS");
    expect_fact(node, "headers [QP0]: vl=15");

    key = register_pages(node, qp->buffer, 4096, 12,
                         &(uint64_t) { qp->buffer }, 1);
    put32(write_mad(qp, 0, mad) + 0x14, key);
    ring_send(qp);
    expect_new(node,
               "send WQE [MLX, opcode 0xa]: the headers are translated, "
               "288 bytes", rig_run(rig, MILLISECOND));
}

static void test_numbers_and_addresses_leave_no_trace(Rig *rig)
{
    Node *node = &rig->a;
    unsigned before;

    bring_up(node);
    create_qp(node, RC, 0x404);
    create_qp(node, RC, 0x405);
    before = node->facts->len;
    create_qp(node, RC, 0x770411);
    g_assert_cmpuint(node->facts->len, ==, before);
}

static void add(const char *path, RigTest *test)
{
    rig_add_test_for(path, "sinai,facts=1", test);
    rig_add_test_for(path, "tavor,facts=1", test);
}

void add_fact_tests(void)
{
    rig_add_test_for("/facts/only-on-request", "sinai", test_only_on_request);
    add("/facts/start", test_start);
    add("/facts/qp-commands", test_qp_commands);
    add("/facts/failure", test_failure_leaves_no_trace);
    add("/facts/translation-runs", test_translation_runs);
    add("/facts/header-key", test_header_key);
    add("/facts/no-numbers", test_numbers_and_addresses_leave_no_trace);
}
