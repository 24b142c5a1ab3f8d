/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Remapping regions by direct writes, and the card's cache of them. */
#include "test.h"

/* Each alone in its page of ICM. */
#define INDEX 200
#define ENTRY (MPT_TABLE + 64 * INDEX)
#define TRANSLATIONS (MTT_TABLE + 0x4000)

#define PLACEHOLDER_TAG 0x55
#define SOURCE 0x500000
#define OLD_PAGE 0x600000
#define NEW_PAGE 0x700000
#define REFUSED 0

static int install_at(Node *node, uint32_t index, uint64_t length)
{
    uint32_t next_mpt = node->next_mpt;

    node->next_mpt = index - 1;
    fill_mpt(node, ALL_RIGHTS, 0, length);
    put_bits(node->in, 9, 9, 0);
    put64(node->in + 0x2c, node->table_base + TRANSLATIONS);
    node->next_mpt = next_mpt;
    return command(node, SW2HW_MPT, index);
}

static int install(Node *node)
{
    return install_at(node, INDEX, 0);
}

static int install_mapped(Node *node, uint64_t page)
{
    put64(table_memory(node, TRANSLATIONS), page | 1);
    return install_at(node, INDEX, 8);
}

static Node *set_up(Rig *rig)
{
    bring_up_fabric(rig);
    expect_ok(install(&rig->b));
    return &rig->b;
}

static void revoke_entry(Node *node)
{
    *table_memory(node, ENTRY) = 0xf0;
}

static uint8_t *remap(Node *node, uint8_t tag, uint64_t page)
{
    uint8_t *entry = table_memory(node, ENTRY);

    put64(table_memory(node, TRANSLATIONS), page | 1);
    put32(entry + 0x08, tag << 24 | INDEX);
    put32(entry + 0x20, tag << 24 | INDEX);
    put64(entry + 0x18, 8);
    entry[0] = 0;
    return entry;
}

static void sync_tpt(Node *node)
{
    expect_ok(command(node, SYNC_TPT, 0));
}

/* The page that a peer's write reaches, on new QPs as a refusal ends them. */
static uint32_t reach(Node *node, uint8_t tag)
{
    uint32_t number = 0x400 + node->next_record / 4;
    Qp a = create_qp(node->peer, RC, number), b = create_qp(node, RC, number);
    uint32_t page;

    connect_qp(&a, number, 7);
    connect_qp(&b, number, 7);
    a.node->ram[SOURCE] = 1;
    node->ram[OLD_PAGE] = node->ram[NEW_PAGE] = 0;
    post_send(&a, (Request) {
        WRITE, SOURCE, 8,
        .rkey = node->mem_free ? INDEX << 8 | tag : tag << 24 | INDEX
    });
    page = node->ram[OLD_PAGE] * OLD_PAGE + node->ram[NEW_PAGE] * NEW_PAGE;
    expect_completion(&a, page ? 0 : 0x13);
    while (next_event(node)) {
    }
    return page;
}

#define expect_reach(node, tag, page) \
    g_assert_cmphex(reach(node, tag), ==, page)
#define expect_stat(node, name, n) \
    g_assert_cmpuint(node_stat(node, name), ==, n)
#define expect_quiet(node) g_assert_cmpuint((node)->log->len, ==, 0)

static void test_old_keys_last_until_sync(Rig *rig)
{
    Node *node = set_up(rig);

    remap(node, 1, OLD_PAGE);
    expect_reach(node, 1, OLD_PAGE);
    remap(node, 2, NEW_PAGE);
    expect_reach(node, 2, NEW_PAGE);
    expect_quiet(node);
    revoke_entry(node);
    expect_reach(node, 1, OLD_PAGE);
    expect_violation(node, "mpt-stale-key");
    expect_reach(node, 2, NEW_PAGE);
    expect_violation(node, "mpt-stale-key");

    sync_tpt(node);
    expect_reach(node, 1, REFUSED);
    expect_reach(node, 2, REFUSED);
    remap(node, 1, NEW_PAGE);
    expect_reach(node, 1, NEW_PAGE);
    expect_ok(command(node, HW2SW_MPT, INDEX));
    expect_reach(node, 1, REFUSED);
}

static void test_repeated_key(Rig *rig)
{
    Node *node = set_up(rig);

    remap(node, PLACEHOLDER_TAG, OLD_PAGE);
    expect_reach(node, PLACEHOLDER_TAG, REFUSED);
    expect_violation(node, "mpt-key-reused");
    sync_tpt(node);
    expect_reach(node, PLACEHOLDER_TAG, OLD_PAGE);
    expect_quiet(node);

    remap(node, PLACEHOLDER_TAG, NEW_PAGE);
    expect_reach(node, PLACEHOLDER_TAG, OLD_PAGE);
    expect_violation(node, "mpt-key-reused");
    sync_tpt(node);
    expect_reach(node, PLACEHOLDER_TAG, NEW_PAGE);
}

static void test_forbidden_writes(Rig *rig)
{
    static const struct {
        uint32_t offset;
        uint8_t flip;
        const char *name;
    } cases[] = {
        { ENTRY + 0x02, 0x10, "mpt-direct-write" }, /* remote read */
        { ENTRY + 0x07, 0x01, "mpt-direct-write" }, /* page size */
        { ENTRY + 0x0f, 0x01, "mpt-direct-write" }, /* PD */
        { ENTRY + 0x33, 0x40, "mpt-direct-write" }, /* MTT pointer */
        { ENTRY + 0x20, 0x80, "mpt-keys-differ" },
        { ENTRY + 0x0b, 0x01, "mpt-entry" }, /* another index */
        { ENTRY + 0x18, 0x01, "mtt-out-of-range" },
        { ENTRY + 0x1e, 0x10, "mtt-entry" }, /* a second page, never used */
        { TRANSLATIONS + 7, 0x01, "mtt-entry" },
    };
    Node *node = set_up(rig);

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        remap(node, i, OLD_PAGE);
        *table_memory(node, cases[i].offset) ^= cases[i].flip;
        expect_reach(node, i, REFUSED);
        expect_violation(node, cases[i].name);
        *table_memory(node, cases[i].offset) ^= cases[i].flip;
    }
}

static void test_install_again(Rig *rig)
{
    Node *node = set_up(rig);

    revoke_entry(node);
    expect_status(install(node), 0x09);
    expect_violation(node, "mpt-not-synchronised");
    sync_tpt(node);

    /* The card never meets this key, but a peer could have used it. */
    remap(node, 1, OLD_PAGE);
    revoke_entry(node);
    expect_status(install(node), 0x09);
    expect_violation(node, "mpt-not-synchronised");
    sync_tpt(node);
    expect_ok(install(node));
}

static void test_give_up(Rig *rig)
{
    Node *node = set_up(rig);

    revoke_entry(node);
    sync_tpt(node);
    expect_stat(node, "live_mrs", 1);
    remap(node, 1, OLD_PAGE);
    revoke_entry(node);
    expect_stat(node, "live_mrs", 2);
    expect_stat(node, "live_mtt_entries", 1);
    sync_tpt(node);
    expect_stat(node, "live_mrs", 1);
    expect_stat(node, "live_mtt_entries", 0);
    expect_ok(command(node, CLOSE_HCA, 0));
    expect_stat(node, "leaked_objects", 2); /* the EQ and its region */
}

static void test_close_without_sync(Rig *rig)
{
    Node *node = set_up(rig);

    revoke_entry(node);
    expect_ok(command(node, CLOSE_HCA, 0));
    expect_violation(node, "mpt-not-synchronised");
    expect_stat(node, "leaked_objects", 3);
}

static void test_refused_sync(Rig *rig)
{
    Node *node = set_up(rig);

    revoke_entry(node);
    node_control(node, "fault status");
    expect_status(command(node, SYNC_TPT, 0), 1);
    expect_ok(command(node, CLOSE_HCA, 0));
    expect_stat(node, "leaked_objects", 3);
}

static void unmap_page(Node *node, uint32_t offset)
{
    expect_ok(command_with(node, UNMAP_ICM, 0, offset & ~0xfff, 1));
}

static void test_unmap_without_sync(Rig *rig)
{
    Node *node = set_up(rig);

    remap(node, 1, OLD_PAGE);
    revoke_entry(node);
    unmap_page(node, TRANSLATIONS);
    expect_violation(node, "icm-unmap-in-use");
    unmap_page(node, ENTRY);
    expect_violation(node, "icm-unmap-in-use");
}

static void test_unmap_after_sync(Rig *rig)
{
    Node *node = set_up(rig);

    remap(node, 1, OLD_PAGE);
    expect_reach(node, 1, OLD_PAGE);
    revoke_entry(node);
    sync_tpt(node);
    unmap_page(node, TRANSLATIONS);
    unmap_page(node, ENTRY);
    sync_tpt(node);

    put64(node->in, ENTRY & ~0xfff);
    put64(node->in + 8, node_alloc(node, 4096));
    expect_ok(command(node, MAP_ICM, 1));
    expect_ok(install(node));
}

static void test_revoked_during_sync(Rig *rig)
{
    Node *node = set_up(rig);

    remap(node, 1, OLD_PAGE);
    node_control(node, "fault late us=200");
    post_command(node, SYNC_TPT, 0, 0, 0, 1);
    revoke_entry(node);
    rig_run(rig, MILLISECOND);
    expect_event(node, 0x0a, 1);
    expect_reach(node, 1, OLD_PAGE);
    expect_violation(node, "mpt-stale-key");

    node_control(node, "fault late ms=2");
    post_command(node, SYNC_TPT, 0, 0, 0, 2);
    rig_run(rig, 10 * MICROSECOND);
    expect_reach(node, 1, OLD_PAGE);
    expect_violation(node, "mpt-stale-key");
    rig_run(rig, MILLISECOND);
    expect_reach(node, 1, REFUSED);
}

static void test_idle_regions(Rig *rig)
{
    Node *node = &rig->a;
    uint64_t reads;

    bring_up(node);
    for (unsigned i = 0; i < 20; i++) {
        register_pages(node, 0, 8, 12, &(uint64_t) { OLD_PAGE }, 1);
    }
    sync_tpt(node);
    *table_memory(node, MPT_TABLE + 64 * node->next_mpt) = 0xf0;
    expect_stat(node, "live_mrs", 21);
    reads = node_stat(node, "dma_reads");
    sync_tpt(node);
    expect_stat(node, "live_mrs", 20);
    expect_stat(node, "dma_reads", reads);
    node->next_mpt--;
    register_pages(node, 0, 8, 12, &(uint64_t) { NEW_PAGE }, 1);
}

static void test_installed_mapped(Rig *rig)
{
    Node *node = &rig->b;

    bring_up_fabric(rig);
    expect_ok(install_mapped(node, OLD_PAGE));
    expect_reach(node, PLACEHOLDER_TAG, OLD_PAGE);
    sync_tpt(node); /* which leaves it idle */
    revoke_entry(node);
    sync_tpt(node);
    remap(node, 1, NEW_PAGE);
    expect_reach(node, 1, NEW_PAGE);
    expect_reach(node, PLACEHOLDER_TAG, REFUSED);
    revoke_entry(node);
    sync_tpt(node);
    expect_ok(install_mapped(node, OLD_PAGE));
    expect_reach(node, PLACEHOLDER_TAG, OLD_PAGE);
    expect_reach(node, 1, REFUSED);
}

static void test_shared_translations(Rig *rig)
{
    Node *node = set_up(rig);

    put64(table_memory(node, TRANSLATIONS), OLD_PAGE | 1);
    expect_ok(install_at(node, INDEX + 1, 8));
    *table_memory(node, ENTRY + 64) = 0xf0;
    remap(node, 1, NEW_PAGE);
    expect_reach(node, 1, NEW_PAGE);
    sync_tpt(node);
    expect_reach(node, 1, NEW_PAGE);

    revoke_entry(node);
    put64(table_memory(node, TRANSLATIONS), OLD_PAGE | 1);
    expect_ok(install_at(node, INDEX + 1, 8));
    sync_tpt(node);
    expect_reach(node, 1, REFUSED);
    expect_stat(node, "live_mtt_entries", 1 + 3); /* and one for each QP */
}

static void test_empty_write(Rig *rig)
{
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    put32(write_send(&a, (Request) { .opcode = WRITE }) + 24, 0); /* R_Key */
    ring_send(&a);
    rig_run(rig, MILLISECOND);
    expect_completion(&a, 0);
}

static void test_entry_from_before_reset(Rig *rig)
{
    Node *node = set_up(rig);

    remap(node, 1, OLD_PAGE);
    expect_reach(node, 1, OLD_PAGE);
    node_write(&rig->a, RESET_REGISTER, 1);
    node_write(node, RESET_REGISTER, 1);
    rig_run(rig, 1000 * MILLISECOND);
    bring_up_fabric(rig);
    remap(node, 1, OLD_PAGE);
    expect_reach(node, 1, REFUSED);
    expect_ok(install(node));
}

static void test_ignored(Rig *rig)
{
    Node *node = &rig->b;

    bring_up_fabric(rig);
    expect_ok(install_mapped(node, OLD_PAGE));
    remap(node, 1, NEW_PAGE);
    expect_reach(node, 1, REFUSED);
    revoke_entry(node);
    sync_tpt(node);
    expect_reach(node, PLACEHOLDER_TAG, OLD_PAGE);
    expect_status(install(node), 0x09);
    expect_ok(command(node, HW2SW_MPT, INDEX));
    expect_reach(node, PLACEHOLDER_TAG, REFUSED);
    expect_ok(install(node));
}

static void test_stale(Rig *rig)
{
    Node *node = set_up(rig);

    remap(node, 1, OLD_PAGE);
    expect_reach(node, 1, OLD_PAGE);
    revoke_entry(node);
    expect_reach(node, 1, OLD_PAGE);
    expect_violation(node, "mpt-stale-key"); /* software's own */
    sync_tpt(node);
    expect_reach(node, 1, OLD_PAGE);
    remap(node, 2, NEW_PAGE);
    expect_reach(node, 2, NEW_PAGE);
    remap(node, 1, NEW_PAGE);
    expect_reach(node, 1, OLD_PAGE);

    node->revoked_page = OLD_PAGE;
    expect_reach(node, 1, REFUSED);
    expect_quiet(node);
    node->revoked_page = NEW_PAGE;
    remap(node, 3, NEW_PAGE);
    expect_reach(node, 3, REFUSED);
    expect_violation(node, "dma-fault");
    revoke_entry(node);
    sync_tpt(node);
    expect_ok(command(node, CLOSE_HCA, 0));
}

static void expect_placed_at(Rig *rig, uint32_t offset)
{
    Request write = { WRITE, SOURCE, 1, .remote_addr = 0x102 };
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    a.node->ram[SOURCE] = 1;
    write.rkey = register_pages(b.node, 0x100, 8, 12,
                                &(uint64_t) { OLD_PAGE }, 1);
    post_send(&a, write);
    g_assert_cmpuint(b.node->ram[OLD_PAGE + 0x102], ==, 1);

    expect_ok(install(b.node));
    put64(remap(b.node, 1, NEW_PAGE) + 0x10, 0x100);
    write.rkey = b.node->mem_free ? INDEX << 8 | 1 : 1 << 24 | INDEX;
    post_send(&a, write);
    g_assert_cmpuint(b.node->ram[NEW_PAGE + offset], ==, 1);
}

static void test_offset(Rig *rig)
{
    expect_placed_at(rig, 0x102);
}

static void test_aligned(Rig *rig)
{
    expect_placed_at(rig, 2);
}

void add_remap_tests(void)
{
    rig_add_test("/remap/old-keys", test_old_keys_last_until_sync);
    rig_add_test("/remap/repeated-key", test_repeated_key);
    rig_add_test("/remap/forbidden-writes", test_forbidden_writes);
    rig_add_test("/remap/install-again", test_install_again);
    rig_add_test("/remap/give-up", test_give_up);
    rig_add_test("/remap/close-without-sync", test_close_without_sync);
    rig_add_test("/remap/refused-sync", test_refused_sync);
    rig_add_test_for("/remap/unmap-without-sync", "sinai",
                     test_unmap_without_sync);
    rig_add_test_for("/remap/unmap-after-sync", "sinai", test_unmap_after_sync);
    rig_add_test("/remap/revoked-during-sync", test_revoked_during_sync);
    rig_add_test_for("/remap/idle-regions", "sinai", test_idle_regions);
    rig_add_test("/remap/installed-mapped", test_installed_mapped);
    rig_add_test("/remap/shared-translations", test_shared_translations);
    rig_add_test("/remap/empty-write", test_empty_write);
    rig_add_test("/remap/before-reset", test_entry_from_before_reset);
    rig_add_test("/remap/offset", test_offset);
    rig_add_test_for("/remap/flaw", "sinai,remap=ignored", test_ignored);
    rig_add_test_for("/remap/flaw", "tavor,remap=ignored", test_ignored);
    rig_add_test_for("/remap/flaw", "sinai,remap=stale", test_stale);
    rig_add_test_for("/remap/flaw", "tavor,remap=stale", test_stale);
    rig_add_test_for("/remap/flaw", "sinai,remap=aligned", test_aligned);
    rig_add_test_for("/remap/flaw", "tavor,remap=aligned", test_aligned);
}
