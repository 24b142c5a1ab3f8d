/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Registers, the command interface, reset and bring-up. */
#include "test.h"

static void test_command_checks(Rig *rig)
{
    Node *node = &rig->a;

    expect_status(command(node, 0x123, 0), 0x02);
    expect_violation(node, "command-unknown");
    expect_status(command(node, node->mem_free ? SYS_EN : RUN_FW, 0), 0x02);
    expect_violation(node, "command-unknown");
    expect_status(command(node, QUERY_DEV_LIM, 0), 0x04);
    expect_violation(node, "command-out-of-order");

    start_firmware(node);
    expect_status(command_with(node, QUERY_FW, 1, 0, 0), 0x02);
    expect_violation(node, "command-modifier");
    expect_status(command_with(node, INIT_HCA, 0, node->mailbox + 8, 0), 0x03);
    expect_violation(node, "mailbox-address");
    expect_status(command_with(node, INIT_HCA, 0, RAM_SIZE, 0), 0x01);
    expect_violation(node, "dma-fault");
    node->bus_master = false;
    expect_status(command(node, QUERY_FW, 0), 0x01);
    expect_violation(node, "mailbox-without-bus-master");
}

static void test_register_checks(Rig *rig)
{
    Node *node = &rig->a;

    node_write(node, HCR + 0x18, QUERY_FW);
    expect_violation(node, "hcr-without-go");
    post_command(node, node->mem_free ? QUERY_FW : SYS_EN, 0, 0, 0, 0);
    node_write(node, HCR, 0);
    expect_violation(node, "hcr-busy");
    ih_card_write(node->card, IH_BAR_REGISTERS, HCR, 0, 2);
    expect_violation(node, "register-access-size");
    node_write(node, ERROR_BUFFER, 1);
    expect_violation(node, "register-not-writable");
    node_write(node, node->mem_free ? 0x8070c : 0x6174c, 1);
    expect_violation(node, "register-not-writable");
    node_read(node, RESET_REGISTER);
    expect_violation(node, "register-not-readable");
    g_assert_false(ih_card_config_write(node->card, 0x5c, 4));
    expect_violation(node, "config-window-write");
}

static void test_reset(Rig *rig)
{
    Node *node = &rig->a;

    bring_up(node);
    node_write(node, RESET_REGISTER, 0x01000000);
    expect_violation(node, "reset-value");
    g_assert_true(ih_card_answers(node->card));

    node_write(node, RESET_REGISTER, 1);
    rig_run(rig, 100 * MILLISECOND);
    g_assert_false(ih_card_answers(node->card));
    g_assert_cmphex(node_read(node, HCR), ==, UINT32_MAX);
    g_assert_false(ih_card_config_write(node->card, 0x10, 4));
    expect_violation(node, "access-during-reset");

    rig_run(rig, 900 * MILLISECOND);
    g_assert_cmpuint(node->config_clears, ==, 1);
    ih_card_stray_access(node->card, IH_BAR_REGISTERS, HCR);
    expect_violation(node, "access-before-restore");
    g_assert_cmpuint(node_stat(node, "live_eqs"), ==, 0);
    bring_up(node);
}

static void test_event_mode(Rig *rig)
{
    Node *node = &rig->a;

    bring_up(node);
    post_command(node, QUERY_FW, 0, 0, 0, 0xbeef);
    g_assert_null(next_event(node));
    rig_run(rig, MILLISECOND);
    expect_event(node, 0x0a, 0xbeef);
    g_assert_cmpuint(node->messages[EQ_VECTOR], ==, 1);
    g_assert_cmphex(get64(node->out + 0x30), ==,
                    REGISTERS_ADDRESS + ERROR_BUFFER);

    expect_ok(command_with(node, MAP_EQ, 0, BIT(0x0a), BIT(31) | EQ));
    post_command(node, NOP, 0, 0, 0x1f, 1);
    expect_violation(node, "command-event-unmapped");
}

static void post_by_doorbell(Node *node, uint32_t token, unsigned skipped_word)
{
    const uint32_t words[8] = {
        [4] = node->output, [5] = token << 16, [6] = 0xc00000 | QUERY_FW,
    };

    for (unsigned i = 0; i < 8; i++) {
        if (i != skipped_word) {
            ih_card_write(node->card, IH_BAR_UAR, 0x800 + 4 * i, words[i], 4);
        }
    }
}

static void test_command_doorbell(Rig *rig)
{
    Node *node = &rig->a;

    bring_up(node);
    post_by_doorbell(node, 9, 8);
    rig_run(rig, MILLISECOND);
    expect_event(node, 0x0a, 9);
    post_by_doorbell(node, 9, 3);
    expect_violation(node, "command-doorbell-order");

    for (unsigned token = 0; token < 15; token++) {
        post_by_doorbell(node, token, 8);
    }
    post_by_doorbell(node, 3, 8);
    expect_violation(node, "command-token-in-use");
    post_by_doorbell(node, 99, 8);
    expect_violation(node, "command-limit");
}

static void test_table_layout(Rig *rig)
{
    static const struct {
        unsigned offset;
        uint32_t value;
        int status;
        const char *violation;
    } cases[] = {
        { 0x50, QPC_TABLE + 8, 0x03, "table-overlap" },
        { 0x50, CQC_TABLE + 0x40 + 8, 0x03, "table-misaligned" },
        { 0x30, QPC_TABLE + 9, 0x03, "table-too-small" },
        { 0x80, EQC_TABLE + 7, 0x08, "table-too-large" },
    };
    Node *node = &rig->a;

    start_firmware(node);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        fill_init_hca(node);
        put64(node->in + cases[i].offset, node->table_base + cases[i].value);
        expect_status(command(node, INIT_HCA, 0), cases[i].status);
        expect_violation(node, cases[i].violation);
    }
    fill_init_hca(node);
    put64(node->in + 0xf0, node->table_base + (12 << 20));
    expect_status(command(node, INIT_HCA, 0), 0x03);
    expect_violation(node,
                     node->mem_free ? "icm-unmapped" : "table-out-of-range");
    fill_init_hca(node);
    expect_ok(command(node, INIT_HCA, 0));
}

static void test_close_counts_leaks(Rig *rig)
{
    bring_up(&rig->a);
    expect_ok(command(&rig->a, CLOSE_HCA, 0));
    g_assert_cmpuint(node_stat(&rig->a, "leaked_objects"), ==, 2);
    g_assert_cmpuint(node_stat(&rig->a, "live_mrs"), ==, 0);
}

static void test_log_is_bounded(Rig *rig)
{
    Node *node = &rig->a;

    for (int i = 0; i < 1000; i++) {
        ih_card_read(node->card, IH_BAR_UAR, USER_UAR * 4096, 4);
    }
    g_assert_cmpuint(node->log->len, ==, 32);
    expect_logged(node, "misuse", "doorbell-read");
    ih_card_read(node->card, IH_BAR_UAR, KERNEL_UAR * 4096, 4);
    expect_violation(node, "doorbell-read");
    g_assert_cmpuint(node_stat(node, "misuses"), ==, 1000);
    g_assert_cmpuint(node_stat(node, "violations"), ==, 1);
}

static void test_bmme(Rig *rig)
{
    node_replace(&rig->b, "sinai,bmme=1");
    start_firmware(&rig->a);
    start_firmware(&rig->b);
    expect_ok(command(&rig->a, QUERY_DEV_LIM, 0));
    expect_ok(command(&rig->b, QUERY_DEV_LIM, 0));
    g_assert_cmphex(get32(rig->a.out + 0x94), ==, 0);
    put32(rig->a.out + 0x94, 1);
    g_assert_cmpmem(rig->a.out, 0x100, rig->b.out, 0x100);
}

void add_command_tests(void)
{
    rig_add_test("/commands/checks", test_command_checks);
    rig_add_test("/commands/registers", test_register_checks);
    rig_add_test("/commands/reset", test_reset);
    rig_add_test("/commands/event-mode", test_event_mode);
    rig_add_test_for("/commands/doorbell", "sinai", test_command_doorbell);
    rig_add_test("/commands/table-layout", test_table_layout);
    rig_add_test("/commands/close-counts-leaks", test_close_counts_leaks);
    rig_add_test_for("/commands/log-is-bounded", "sinai", test_log_is_bounded);
    rig_add_test_for("/commands/bmme", "sinai", test_bmme);
}
