/* SPDX-License-Identifier: GPL-2.0-or-later */
/* ICM, regions and translation. */
#include "test.h"

static int map_page(Node *node, uint64_t icm_addr, uint64_t bus_word)
{
    put64(node->in, icm_addr);
    put64(node->in + 8, bus_word);
    return command(node, MAP_ICM, 1);
}

static void test_icm(Rig *rig)
{
    Node *node = &rig->a;
    uint32_t page = node_alloc(node, 4096);

    expect_status(command(node, RUN_FW, 0), 0x04);
    expect_violation(node, "firmware-area-short");
    bring_up(node);

    expect_status(map_page(node, TABLES_SIZE, 0x3000 | 1), 0x03);
    expect_violation(node, "page-block-misaligned");
    expect_status(map_page(node, CQC_TABLE, page), 0x03);
    expect_violation(node, "icm-mapped-twice");
    expect_ok(map_page(node, UAR_CONTEXT, page));
    expect_violation(node, "icm-record-page-remapped");
    node->ram[page + 4095] = 1;
    expect_ok(map_page(node, TABLES_SIZE, page));
    expect_violation(node, "icm-page-dirty");
    expect_ok(command_with(node, UNMAP_ICM, 0, TABLES_SIZE, 2));
    expect_violation(node, "icm-unmap-absent");

    create_cq(node, 0x80, 2);
    expect_ok(command_with(node, UNMAP_ICM, 0, CQC_TABLE + 0x3000, 1));
    g_assert_cmpuint(node->log->len, ==, 0);
    expect_ok(command_with(node, UNMAP_ICM, 0, CQC_TABLE + 0x2000, 1));
    expect_violation(node, "icm-unmap-in-use");
}

static void test_pages_taken_back_early(Rig *rig)
{
    Node *node = &rig->a;

    start_firmware(node);
    node->revoked_page = node->icm;
    expect_ok(command_with(node, UNMAP_ICM, 0, 0, 1));
    expect_violation(node, "dma-fault");
    node->revoked_page = RAM_SIZE / 2; /* firmware's area */
    expect_ok(command(node, UNMAP_FA, 0));
    expect_violation(node, "dma-fault");
}

static void test_context_overwritten(Rig *rig)
{
    Node *node = &rig->a;

    bring_up(node);
    create_cq(node, 0x80, 2);
    memset(table_memory(node, CQC_TABLE + 0x80 * 64), 0, 64);
    expect_ok(command(node, HW2SW_CQ, 0x80));
    expect_violation(node, "context-overwritten");
}

static void test_mpt_checks(Rig *rig)
{
    Node *node = &rig->a;

    bring_up(node);
    expect_status(command(node, SW2HW_MPT, 15), 0x05);
    expect_violation(node, "index-reserved");
    expect_status(command(node, SW2HW_MPT, 256), 0x0a);
    expect_violation(node, "index-out-of-range");
    expect_status(command(node, SW2HW_MPT, 16), 0x09);
    expect_status(command(node, HW2SW_MPT, 99), 0x09);
    expect_violation(node, "mpt-ownership");

    fill_mpt(node, ALL_RIGHTS, 0, 1);
    expect_status(command(node, SW2HW_MPT, node->next_mpt + 1), 0x03);
    fill_mpt(node, 0x2400, 0, 1); /* remote write without local write */
    expect_status(command(node, SW2HW_MPT, node->next_mpt), 0x03);
    expect_violation(node, "mpt-entry");

    put64(node->in, node->table_base + MTT_TABLE);
    expect_status(command(node, WRITE_MTT, 2), 0x03);
    expect_violation(node, "mtt-out-of-range");
    expect_ok(command(node, HW2SW_MPT, 16)); /* under the EQ */
    expect_violation(node, "mpt-in-use");
}

static void test_large_pages(Rig *rig)
{
    const uint64_t pages[] = { 0x700000, 0x600000 }, start = 0x7f000000fff0;
    uint32_t source, key;
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    source = node_alloc(a.node, 32);
    memcpy(a.node->ram + source, "end of one page,start of another", 32);
    key = register_pages(b.node, start, 32, 16, pages, 2);
    post_send(&a, (Request) {
        WRITE, source, 32, .remote_addr = start, .rkey = key
    });
    expect_completion(&a, 0);
    g_assert_cmpmem(b.node->ram + 0x70fff0, 17, "end of one page,", 17);
    g_assert_cmpmem(b.node->ram + 0x600000, 17, "start of another", 17);

    post_send(&a, (Request) {
        WRITE, source, 32, .remote_addr = start + 1, .rkey = key
    });
    expect_completion(&a, 0x13);
    expect_event(b.node, 0x11, b.number);
}

static void test_large_pages_ignored(Rig *rig)
{
    const uint64_t pages[] = { 0x700000, 0x600000 };
    Request write = { WRITE, 0x500000, 2, .remote_addr = 0xfff };
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    memcpy(a.node->ram + 0x500000, "ab", 2);
    write.rkey = register_pages(b.node, 0, 0x20000, 16, pages, 2);
    post_send(&a, write);
    expect_completion(&a, 0);
    g_assert_cmpmem(b.node->ram + 0x700fff, 2, "a", 2);
    g_assert_cmpmem(b.node->ram + 0x600000, 2, "b", 2);

    write.remote_addr = 0x2000; /* where the table has no entry */
    post_send(&a, write);
    g_assert_cmphex(poll_cq(&a.cq)[0x10], !=, 0);
}

static void test_large_pages_refused(Rig *rig)
{
    Node *node = &rig->a;

    bring_up(node);
    register_pages(node, 0, 8, 12, &(uint64_t) { 0x700000 }, 1);
    fill_mpt(node, ALL_RIGHTS, 0, 8);
    put32(node->in + 0x04, 1);
    expect_status(command(node, SW2HW_MPT, node->next_mpt), 0x03);
}

static void test_misaligned_page(Rig *rig)
{
    uint32_t key;
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    key = register_pages(a.node, 0, 8, 16, &(uint64_t) { 0x701000 }, 1);
    post_send(&a, (Request) { WRITE, 0, 8, key, .remote_addr = 0x700000 });
    expect_completion(&a, 0x04);
    expect_violation(a.node, "mtt-entry");
}

static void test_revocation_needs_sync(Rig *rig)
{
    Request write = { WRITE, 0x700000, 8, .remote_addr = 0x700000 };
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    write.key = register_pages(a.node, 0x700000, 8, 12,
                               &(uint64_t) { 0x700000 }, 1);
    *table_memory(a.node, MPT_TABLE + 64 * a.node->next_mpt) = 0xf0;
    post_send(&a, write);
    expect_completion(&a, 0);
    expect_violation(a.node, "mpt-stale-key");

    expect_ok(command(a.node, SYNC_TPT, 0));
    post_send(&a, write);
    expect_completion(&a, 0x04);
}

void add_memory_tests(void)
{
    rig_add_test_for("/memory/icm", "sinai", test_icm);
    rig_add_test_for("/memory/taken-back-early", "sinai",
                     test_pages_taken_back_early);
    rig_add_test("/memory/context-overwritten", test_context_overwritten);
    rig_add_test("/memory/mpt-checks", test_mpt_checks);
    rig_add_test("/memory/large-pages", test_large_pages);
    rig_add_test_for("/memory/large-pages", "sinai,large-pages=ignored",
                     test_large_pages_ignored);
    rig_add_test_for("/memory/large-pages", "tavor,large-pages=refused",
                     test_large_pages_refused);
    rig_add_test("/memory/misaligned-page", test_misaligned_page);
    rig_add_test("/memory/revocation-needs-sync", test_revocation_needs_sync);
}
