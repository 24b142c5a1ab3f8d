/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the card says of a program's mistakes when it is asked to. */
#include "test.h"

#define BUFFER 0x700000

static void expect_explained(Node *node, const char *pattern)
{
    g_autofree char *line = NULL;

    g_assert_cmpuint(node->log->len, >, 0);
    line = g_ptr_array_steal_index(node->log, 0);
    if (!g_pattern_match_simple(pattern, line)) {
        g_error("'%s' is not '%s'", line, pattern);
    }
}

static void test_bad_keys(Rig *rig)
{
    static const struct {
        uint32_t rights, pd, length, key_change;
        const char *reason;
    } cases[] = {
        { ALL_RIGHTS, PD, 64, 0x100, "*: no region has that key" },
        { ALL_RIGHTS, PD + 1, 64, 0, "*: the region is in another PD" },
        { 0x1c00, PD, 64, 0, "*: the region was registered without *" },
        { ALL_RIGHTS, PD, 63, 0, "*: the region is 63 bytes at 0x700000" },
    };

    bring_up_fabric(rig);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Qp a = create_qp(&rig->a, RC, 0x404 + i);
        Qp b = create_qp(&rig->b, RC, 0x404 + i);
        uint32_t key;

        connect_qp(&a, b.number, 7);
        connect_qp(&b, a.number, 7);
        key = fill_mpt(b.node, cases[i].rights, BUFFER, cases[i].length);
        put32(b.node->in + 0x0c, cases[i].pd);
        expect_ok(command(b.node, SW2HW_MPT, b.node->next_mpt));
        post_send(&a, (Request) { WRITE, BUFFER, 64, .remote_addr = BUFFER,
                                  .rkey = key ^ cases[i].key_change << 16 });
        expect_explained(b.node, cases[i].reason);
        expect_explained(a.node, "explain card=0 name=failed-request a send of "
                                 "QP 0x40? failed: the peer refused the rkey*");
    }
}

static void test_overrun_cq(Rig *rig)
{
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    for (int i = 0; i < 16; i++) {
        post_send(&a, (Request) { .opcode = WRITE });
    }
    expect_explained(a.node, "*name=full-cq * holds 15 completions*");
}

static void test_lost_datagrams(Rig *rig)
{
    Qp a, b;

    connect_pair(rig, UD, &a, &b);
    post_send(&a, (Request) { SEND, .dest_qp = b.number, .qkey = QKEY });
    expect_explained(b.node, "*name=no-receive QP 0x220405 *");
    post_send(&a, (Request) { SEND, .dest_qp = b.number, .qkey = 5 });
    expect_explained(b.node, "*name=wrong-q-key * has Q_Key 0x1234, *0x5*");
}

void add_explain_tests(void)
{
    static const char card[] = "sinai,explain=1";

    rig_add_test_for("/explain/bad-keys", card, test_bad_keys);
    rig_add_test_for("/explain/overrun-cq", card, test_overrun_cq);
    rig_add_test_for("/explain/lost-datagrams", card, test_lost_datagrams);
}
