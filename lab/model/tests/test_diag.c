/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The transport error counters of DIAG_RPRT. */
#include "test.h"

#define READ_ERRORS 2
#define READ_AND_RESET 3
#define DATA 0x700000
#define BAD_KEY 0x999

static int diag(Node *node, unsigned op_mod)
{
    memset(node->out, 0xee, 0x204);
    return command_with(node, DIAG_RPRT, op_mod, 0, 0);
}

/* Compares the whole block, as "offset=count" for each that is not zero. */
static void expect_counts(Node *node, unsigned op_mod, const char *expected)
{
    g_autoptr(GString) found = g_string_new(NULL);

    expect_ok(diag(node, op_mod));
    for (unsigned offset = 0; offset < 0x200; offset += 4) {
        if (get32(node->out + offset)) {
            g_string_append_printf(found, " %x=%u", offset,
                                   get32(node->out + offset));
        }
    }
    g_assert_cmpstr(g_strchug(found->str), ==, expected);
    g_assert_cmphex(node->out[0x200], ==, 0xee);
}

static void test_modifiers(Rig *rig)
{
    Node *node = &rig->a;

    expect_status(diag(node, READ_ERRORS), 0x04);
    expect_violation(node, "command-out-of-order");
    bring_up(node);
    expect_status(diag(node, 0), 0x02);
    expect_status(diag(node, 8), 0x02);
    expect_status(command_with(node, DIAG_RPRT, READ_ERRORS, 0, 1), 0x03);
    expect_violation(node, "command-modifier");

    node_control(node, "fault eq-overflow");
    for (unsigned op_mod = 4; op_mod < 8; op_mod++) {
        expect_status(diag(node, op_mod), 0x02);
    }
    expect_counts(node, READ_ERRORS, "1a4=1");
    expect_counts(node, READ_AND_RESET, "1a4=1");
    expect_counts(node, READ_ERRORS, "");
}

static void test_refused(Rig *rig)
{
    bring_up(&rig->a);
    expect_status(diag(&rig->a, READ_ERRORS), 0x02);
    g_assert_cmphex(rig->a.out[0], ==, 0xee);
}

static void test_reset_clears(Rig *rig)
{
    Node *node = &rig->a;

    bring_up(node);
    node_ring(node, USER_UAR, 0x10, 0, 0x404 << 8);
    expect_logged(node, "misuse", "doorbell-no-queue");
    expect_counts(node, READ_ERRORS, "1a8=1");
    node_write(node, RESET_REGISTER, 1);
    rig_run(rig, 1000 * MILLISECOND);
    bring_up(node);
    expect_counts(node, READ_ERRORS, "");
}

static void test_failed_requests(Rig *rig)
{
    static const struct {
        unsigned service;
        Request request;
        uint32_t receive_addr, receive_length;
        uint64_t drop_mask;
        const char *requester, *responder, *breach;
    } cases[] = {
        { RC, { SEND, DATA, .length = 8 }, DATA, 8, 0, "", "", NULL },
        { RC, { FETCH_ADD, DATA, .length = 4 }, 0, 0, 0, "4=1 24=1", "", NULL },
        { UC, { READ, DATA, .length = 8 }, 0, 0, 0, "c=1 24=1", "", NULL },
        { RC, { WRITE, DATA, 8, .key = BAD_KEY }, 0, 0, 0,
          "1c=1 24=1", "", NULL },
        { RC, { .opcode = BIND }, 0, 0, 0, "24=1 2c=1", "", NULL },
        { RC, { SEND, DATA, .length = 9 }, DATA, 8, 0,
          "24=1 44=1", "0=1 20=1 48=1", NULL },
        { RC, { WRITE, DATA, 8, .rkey = BAD_KEY }, 0, 0, 0,
          "24=1 4c=1", "50=1", NULL },
        { RC, { SEND, DATA, .length = 8 }, DATA, 0x80000008, 0,
          "24=1 54=1", "8=1 20=1 58=1", "wqe-malformed" },
        { RC, { SEND, DATA, .length = 8 }, RAM_SIZE, 8, 0,
          "24=1 54=1", "18=1 20=1 58=1", "dma-fault" },
        { RC, { .opcode = WRITE }, 0, 0, UINT64_MAX, "24=1 5c=1", "", NULL },
        { RC, { .opcode = SEND }, 0, 0, 0, "24=1 64=1", "", NULL },
        { RC, { WRITE, DATA, 3 * MTU, .remote_addr = DATA }, 0, 0, 1,
          "104=1", "100=2", NULL },
        { UC, { SEND, DATA, .length = 2 * MTU }, 0, 0, 0, "", "120=1", NULL },
        { UD, { SEND, .dest_qp = 0x404, .qkey = QKEY }, 0, 0, 0,
          "", "118=1", NULL },
    };

    bring_up_fabric(rig);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Qp a = create_qp(&rig->a, cases[i].service, 0x404);
        Qp b = create_qp(&rig->b, cases[i].service, 0x404);

        connect_qp(&a, b.number, 1);
        connect_qp(&b, a.number, 1);
        if (cases[i].receive_length) {
            post_receive(&b, cases[i].receive_addr, cases[i].receive_length);
        }
        rig->packets = 0;
        rig->drop_mask = cases[i].drop_mask;
        post_send(&a, cases[i].request);
        rig_run(rig, 100 * MILLISECOND);
        expect_counts(a.node, READ_AND_RESET, cases[i].requester);
        expect_counts(b.node, READ_AND_RESET, cases[i].responder);
        if (cases[i].breach) {
            expect_violation(b.node, cases[i].breach);
        }
        destroy_qp(&a);
        destroy_qp(&b);
    }
}

static void test_stray_packets(Rig *rig)
{
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    rig->drop_mask = UINT64_MAX;
    post_send(&a, (Request) { .opcode = WRITE });
    inject_packet(a.node, (IhPacket) {
        .operation = IH_READ_ONLY, .dest_qp = a.number, .psn = FIRST_PSN,
    });
    expect_counts(a.node, READ_AND_RESET, "24=1 34=1");
    inject_packet(a.node, (IhPacket) {
        .dlid = 0xc001, .service = IH_UD, .operation = IH_SEND_ONLY,
        .dest_qp = 0xffffff,
    });
    expect_counts(a.node, READ_AND_RESET, "108=1");
}

static void test_lost_completions(Rig *rig)
{
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    for (int i = 0; i < 17; i++) { /* the CQ holds 15 */
        post_send(&a, (Request) { .opcode = WRITE });
    }
    expect_counts(a.node, READ_ERRORS, "24=1 1a0=2");
}

void add_diag_tests(void)
{
    rig_add_test("/diag/modifiers", test_modifiers);
    rig_add_test_for("/diag/refused", "sinai,diag-counters=0", test_refused);
    rig_add_test("/diag/reset-clears", test_reset_clears);
    rig_add_test("/diag/failed-requests", test_failed_requests);
    rig_add_test("/diag/stray-packets", test_stray_packets);
    rig_add_test("/diag/lost-completions", test_lost_completions);
}
