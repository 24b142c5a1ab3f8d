/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Injected faults, and the language that asks for them. */
#include "test.h"

static void reset(Node *node)
{
    node_write(node, RESET_REGISTER, 1);
    rig_run(node->rig, 1000 * MILLISECOND);
}

static int first_command(Node *node)
{
    return command(node, node->mem_free ? QUERY_FW : SYS_EN, 0);
}

static void test_bad_command_lines(Rig *rig)
{
    static const char *const cases[][2] = {
        { "", "expected stats, *" },
        { "stats now", "expected stats, *" },
        { "fault stray", "stray needs value=NUMBER" },
        { "fault", "the fault must be one of: catas *" },
        { "clear fire", "the fault must be one of: catas *" },
        { "fault hang ms=1", "'ms=1' is not KEY=VALUE with a key that hang *" },
        { "fault hang =", "'=' is not KEY=VALUE *" },
        { "fault catas type=256", "type must be a number from 0 to 255*" },
        { "fault hang at=LUNCH", "at does not know the name 'LUNCH'" },
        { "fault event type=1 count=all", "count does not know the name *" },
        { "fault late us=0", "us must be a number from 1 to 1000000*" },
        { "fault event", "event needs type=NUMBER" },
        { "fault changed", "changed needs what=firmware, guid or limits" },
        { "fault changed what=hat", "what does not know the name 'hat'" },
        { "fault cq-overrun", "there is no such CQ" },
        { "fault aer", "the card has no AER capability" },
        { "link 3 up", "the port must be a number from 1 to 2*" },
        { "link 1 sideways", "a link is up or down*" },
        { "counters 1", "expected stats, *" },
        { "counters 0 rcv-data=1", "the port must be a number from 1 to 2*" },
        { "counters 1 rcv-data", "'rcv-data' is not KEY=VALUE *" },
        { "counters 1 ", "'' is not KEY=VALUE *" },
        { "counters 1 rcv-data=0x100000000", "rcv-data must be a number *" },
        { "plug", "the card is plugged in already" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *error = node_try_control(&rig->a, cases[i][0], NULL);

        g_assert_nonnull(error);
        g_assert_true(g_pattern_match_simple(cases[i][1], error));
    }
    g_assert_cmpuint(node_stat(&rig->a, "faults"), ==, 0);
}

static void test_catas(Rig *rig)
{
    Node *node = &rig->a;
    uint64_t dma_reads;
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    node->messages[EQ_VECTOR] = 0;
    node_control(node, "fault catas type=parity signal=1");
    g_assert_cmpuint(node_stat(node, "last_fault_ns"), ==, rig->now);
    g_assert_cmphex(node_read(node, ERROR_BUFFER) >> 24, ==, 5);
    g_assert_cmpuint(node->messages[EQ_VECTOR], ==, 1);
    g_assert_null(next_event(node));

    dma_reads = node_stat(node, "dma_reads");
    post_send(&a, (Request) { .opcode = WRITE });
    g_assert_null(poll_cq(&a.cq));
    expect_status(command(node, QUERY_FW, 0), NO_REPLY);
    g_assert_cmpuint(node_stat(node, "dma_reads"), ==, dma_reads);
    g_assert_cmpuint(node_stat(node, "dead_commands"), ==, 1);
    g_assert_cmpuint(node_stat(node, "dead_doorbells"), ==, 1);

    reset(node);
    g_assert_cmphex(node_read(node, ERROR_BUFFER), ==, 0);
    bring_up(node);
}

static void test_catas_that_answers(Rig *rig)
{
    Request write = { WRITE, 0x700000, 8, .remote_addr = 0x600000 };
    Node *node = &rig->a;
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    a.node->ram[0x700000] = b.node->ram[0x700000] = 1;
    node_control(node, "fault catas answers=1");
    g_assert_cmphex(node_read(node, ERROR_BUFFER), !=, 0);
    post_send(&a, write);
    post_send(&b, write);
    g_assert_cmpuint(a.node->ram[0x600000] | b.node->ram[0x600000], ==, 0);

    post_command(node, NOP, 0, 0, 0x1f, 2);
    expect_event(node, 0x0a, 2);
    expect_ok(command(node, TO_ERR, a.number));
    rig_run(rig, MILLISECOND);
    expect_completion(&a, 0x05);
    expect_status(command(node, HW2SW_MPT, 99), 0x09);
    expect_violation(node, "mpt-ownership");

    reset(node);
    g_assert_cmphex(node_read(node, ERROR_BUFFER), ==, 0);
}

static void test_refused_region_stays_in_use(Rig *rig)
{
    Node *node = &rig->a;
    uint32_t index;

    bring_up(node);
    register_pages(node, 0, 8, 12, &(uint64_t) { 0x700000 }, 1);
    index = node->next_mpt;
    node_control(node, "fault status");
    expect_status(command(node, HW2SW_MPT, index), 1);
    register_pages(node, 0, 8, 12, &(uint64_t) { 0x600000 }, 1);
    g_assert_cmpuint(node->log->len, ==, 0);

    expect_status(command(node, SW2HW_MPT, index), 0x09);
    expect_violation(node, "mpt-ownership");
    node->next_mtt -= 16;
    register_pages(node, 0, 8, 12, &(uint64_t) { 0x700000 }, 1);
    g_assert_cmpuint(node->log->len, ==, 2);
    expect_violation(node, "mtt-in-use");
    node->revoked_page = 0x700000;
    expect_ok(command(node, CLOSE_HCA, 0));
    expect_violation(node, "dma-fault");
}

static void test_refused_qp_stays_in_use(Rig *rig)
{
    Node *node = &rig->a;
    uint8_t mailbox[0x200];
    Qp qp;

    bring_up(node);
    qp = prepare_qp(node, RC, 0x404);
    memcpy(mailbox, node->in, sizeof(mailbox));
    expect_ok(command(node, RST2INIT, qp.number));
    /* Otherwise the card would be taken to have failed the QP by itself. */
    expect_ok(command(node, TO_ERR, qp.number));
    node_control(node, "fault status");
    expect_status(command_with(node, TO_RST, 3, 0, qp.number), 1);
    memcpy(node->in, mailbox, sizeof(mailbox));
    expect_status(command(node, RST2INIT, qp.number), 0x10);
    expect_violation(node, "qp-state");
}

static void test_refused_page_stays_in_use(Rig *rig)
{
    Node *node = &rig->a;

    start_firmware(node);
    node_control(node, "fault status");
    expect_status(command_with(node, UNMAP_ICM, 0, 0, 1), 1);
    node->revoked_page = node->icm;
    expect_ok(command(node, UNMAP_FA, 0));
    expect_violation(node, "dma-fault");
}

static void test_persistence(Rig *rig)
{
    Node *node = &rig->a;

    node_control(node, "fault hang after=1 resets=2");
    reset(node); /* not counted: the fault is not yet injected */
    for (int i = 0; i < 3; i++) {
        expect_status(first_command(node), NO_REPLY);
        reset(node);
    }
    expect_ok(first_command(node));
}

static void test_named_command(Rig *rig)
{
    Node *node = &rig->a;

    bring_up(node);
    node_control(node, "fault status status=6 at=QUERY_FW after=2 count=2");
    expect_ok(command(node, QUERY_FW, 0));
    expect_status(command(node, QUERY_FW, 0), 6);
    expect_ok(command(node, QUERY_DEV_LIM, 0));
    expect_status(command(node, QUERY_FW, 0), 6);
    expect_ok(command(node, QUERY_FW, 0));
}

static void test_late_reply(Rig *rig)
{
    Node *node = &rig->a;

    bring_up(node);
    node_control(node, "fault late ms=100");
    post_command(node, QUERY_FW, 0, 0, 0, 1);
    rig_run(rig, 99 * MILLISECOND);
    post_command(node, NOP, 0, 0, 0x1f, 2);
    expect_event(node, 0x0a, 2);
    g_assert_cmphex(get32(node->out + 0x38), ==, 0);
    rig_run(rig, 2 * MILLISECOND);
    expect_event(node, 0x0a, 1);
    g_assert_cmphex(get32(node->out + 0x38), ==, 16);
}

static void test_late_by_microseconds(Rig *rig)
{
    Node *node = &rig->a;

    bring_up(node);
    node_control(node, "fault late us=200 at=SYNC_TPT count=all");
    for (unsigned token = 1; token <= 3; token++) {
        post_command(node, SYNC_TPT, 0, 0, 0, token);
        rig_run(rig, 200 * MICROSECOND);
        g_assert_null(next_event(node));
        rig_run(rig, MICROSECOND);
        expect_event(node, 0x0a, token);
        expect_ok(command(node, QUERY_FW, 0));
    }
}

/* Whether a send from the card to itself completes at both ends. */
static bool loops_back(Qp *qp)
{
    post_receive(qp, 0x600000, 8);
    post_send(qp, (Request) { .opcode = SEND, 0x700000, 8 });
    return poll_cq(&qp->cq) && poll_cq(&qp->cq);
}

static Qp connect_to_itself(Rig *rig)
{
    Qp qp;

    bring_up_fabric(rig);
    qp = create_qp(&rig->a, RC, 0x404);
    rig->b.lid = rig->a.lid;
    connect_qp(&qp, qp.number, 7);
    g_assert_true(loops_back(&qp));
    return qp;
}

static void test_starved_firmware(Rig *rig)
{
    Qp qp = connect_to_itself(rig);
    Node *node = qp.node;

    post_command(node, QUERY_FW, 0, 0, 0, 1);
    node_control(node, "fault starve ms=100");
    rig_run(rig, MILLISECOND);
    post_command(node, NOP, 0, 0, 0x1f, 2);
    arm_cq(&qp.cq, false, 1);
    g_assert_true(loops_back(&qp));
    expect_event(node, 0x00, qp.cq.number);
    rig_run(rig, 97 * MILLISECOND);
    g_assert_null(next_event(node));
    rig_run(rig, 2 * MILLISECOND);
    expect_event(node, 0x0a, 1);
    expect_event(node, 0x0a, 2);

    node_control(node, "fault starve at=NOP");
    post_command(node, NOP, 0, 0, 0x1f, 3);
    rig_run(rig, 1000 * MILLISECOND);
    g_assert_null(next_event(node));
    node_control(node, "clear starve");
    rig_run(rig, MILLISECOND);
    expect_event(node, 0x0a, 3);
}

static void test_hang_stops_loopback(Rig *rig)
{
    Qp qp = connect_to_itself(rig);

    node_control(qp.node, "fault hang");
    g_assert_false(loops_back(&qp));
    expect_status(command(qp.node, QUERY_FW, 0), NO_REPLY);
    g_assert_cmphex(node_read(qp.node, ERROR_BUFFER), ==, 0);
}

static void send_with_invalidate(Rig *rig, uint32_t length)
{
    uint32_t landed = (length - 1) / MTU * MTU; /* in the earlier packets */
    g_autofree char *line = NULL;
    uint32_t key;
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    key = register_pages(b.node, 0, 8, 12, &(uint64_t) { 0x500000 }, 1);
    line = g_strdup_printf("fault send-invalidate key=%#x", key);
    node_control(a.node, line);
    memset(a.node->ram + 0x700000, 1, length);
    post_send(&a, (Request) { WRITE, 0x700000, 8, .rkey = key });
    expect_completion(&a, 0);

    post_receive(&b, 0x600000, length);
    rig->drop_mask = BIT(rig->packets); /* the retry must invalidate too */
    post_send(&a, (Request) { .opcode = SEND, 0x700000, length });
    rig_run(rig, 10 * MILLISECOND);
    expect_completion(&a, 0x12);
    expect_event(b.node, 0x10, b.number);
    expect_completion(&b, 0x05);
    g_assert_cmpuint(qp_state(&b), ==, 6);
    g_assert_null(memchr(b.node->ram + 0x600000 + landed, 1, MTU));

    a = create_qp(&rig->a, RC, 0x408);
    b = create_qp(&rig->b, RC, 0x409);
    connect_qp(&a, b.number, 7);
    connect_qp(&b, a.number, 7);
    post_send(&a, (Request) { WRITE, 0x700000, 8, .rkey = key });
    expect_completion(&a, 0);
    post_receive(&b, 0x600000, length);
    post_send(&a, (Request) { .opcode = SEND, 0x700000, length });
    expect_completion(&a, 0);
}

static void test_stray(Rig *rig)
{
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    a.node->ram[0x700000] = 1;
    node_control(a.node, "fault stray value=16 count=2");
    post_send(&a, (Request) { READ, 0x500000, 1, .remote_addr = 0x600000 });
    expect_completion(&a, 0);
    rig->drop_mask = BIT(rig->packets); /* the retry must stray as far */
    for (unsigned i = 0; i < 3; i++) {
        post_send(&a, (Request) {
            WRITE, 0x700000, 1, .remote_addr = 0x600000 + i
        });
        rig_run(rig, 10 * MILLISECOND);
        expect_completion(&a, 0);
    }
    g_assert_cmpuint(node_stat(a.node, "retries"), ==, 1);
    g_assert_cmpmem(b.node->ram + 0x600000, 3, "\0\0\1", 3);
    g_assert_cmpmem(b.node->ram + 0x600010, 3, "\1\1\0", 3);
}

static void test_old_key(Rig *rig)
{
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    memcpy(a.node->ram + 0x700000, "abc", 3);
    node_control(a.node, "fault old-key");
    for (unsigned i = 0; i < 3; i++) {
        uint64_t page = 0x600000 + 0x1000 * i;
        uint32_t key = register_pages(b.node, i, 1, 12, &page, 1);

        post_send(&a, (Request) {
            WRITE, 0x700000 + i, 1, .remote_addr = i, .rkey = key
        });
        expect_completion(&a, 0);
    }
    g_assert_cmpint(b.node->ram[0x600000], ==, 'b');
    g_assert_cmpint(b.node->ram[0x601001], ==, 0);
    g_assert_cmpint(b.node->ram[0x602002], ==, 'c');
}

static void test_send_only_with_invalidate(Rig *rig)
{
    send_with_invalidate(rig, 8);
}

static void test_send_last_with_invalidate(Rig *rig)
{
    send_with_invalidate(rig, MTU + 8);
}

static void test_reserved_opcode(Rig *rig)
{
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    inject_packet(b.node, (IhPacket) {
        .service = IH_RC, .operation = 0x1f, .dest_qp = b.number,
        .psn = FIRST_PSN,
    });
    expect_event(b.node, 0x10, b.number);
}

static void test_gone(Rig *rig)
{
    Node *node = &rig->a;

    node_control(node, "fault gone reads=2");
    g_assert_cmphex(node_read(node, ERROR_BUFFER), ==, UINT32_MAX);
    g_assert_cmphex(node_read(node, ERROR_BUFFER), ==, UINT32_MAX);
    g_assert_cmphex(node_read(node, ERROR_BUFFER), ==, 0);
    expect_ok(first_command(node));

    node_control(node, "fault gone");
    reset(node);
    g_assert_false(ih_card_answers(node->card));
    node_control(node, "clear gone");
    reset(node);
    expect_ok(first_command(node));
}

static void test_resets_that_fail(Rig *rig)
{
    Node *node = &rig->a;

    node_control(node, "fault reset-fails");
    reset(node);
    g_assert_false(ih_card_answers(node->card));
    node_control(node, "clear");
    rig_run(rig, MILLISECOND);
    g_assert_true(ih_card_answers(node->card));

    node_control(node, "fault reset-fails");
    node_write(node, RESET_REGISTER, 1);
    node_control(node, "clear"); /* leaves a reset of the usual length */
    rig_run(rig, 499 * MILLISECOND);
    g_assert_false(ih_card_answers(node->card));
    rig_run(rig, MILLISECOND);
    g_assert_true(ih_card_answers(node->card));

    node_control(node, "fault catas");
    node_control(node, "fault reset-ignored");
    reset(node);
    g_assert_cmphex(node_read(node, ERROR_BUFFER), !=, 0);
    reset(node);
    g_assert_cmphex(node_read(node, ERROR_BUFFER), ==, 0);
}

static void test_failures_to_start(Rig *rig)
{
    Node *node = &rig->a;

    node_control(node, "fault ddr-error syndrome=6");
    reset(node);
    expect_status(command(node, SYS_EN, 0), 0x07);
    g_assert_cmpuint(bits(node->result, 9, 6), ==, 6);
    node_control(node, "fault bad-flash");
    reset(node);
    expect_status(command(node, SYS_EN, 0), 0x0b);
    reset(node);
    expect_ok(command(node, SYS_EN, 0));
}

static void test_removal(Rig *rig)
{
    bring_up_fabric(rig);
    node_control(&rig->a, "fault remove delay=5");
    g_assert_true(rig->a.present);
    rig_run(rig, 6 * MILLISECOND);
    g_assert_false(rig->a.present);
    expect_event(&rig->b, 0x09, 0);
    ih_card_bus_reset(rig->a.card);
    g_assert_false(ih_card_answers(rig->a.card));
    node_control(&rig->a, "plug");
    g_assert_true(rig->a.present);
    bring_up(&rig->a);
}

static void test_interrupt_faults(Rig *rig)
{
    Node *node = &rig->a;

    bring_up(node);
    node_control(node, "fault storm ms=1");
    rig_run(rig, 10 * MILLISECOND);
    g_assert_cmpuint(node->messages[EQ_VECTOR], ==, 50);
    node_control(node, "fault drop-msix");
    node_control(node, "fault ecc overflow=1");
    g_assert_cmpuint(node->messages[EQ_VECTOR], ==, 50);
    g_assert_true(get_bit(next_event(node) + 0x14, 31));

    node_control(node, "fault drop-msix vector=0");
    arm_eq(node);
    node_control(node, "fault ecc");
    g_assert_cmpuint(node->messages[EQ_VECTOR], ==, 51);
}

static void test_cutting_dma_stops_the_card(Rig *rig)
{
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    b.node->bus_master = false;
    post_send(&a, (Request) { WRITE, 0x700000, 8, .remote_addr = 0x700000 });
    g_assert_cmpuint(node_stat(b.node, "dma_blocked"), ==, 1);
    g_assert_null(poll_cq(&a.cq));
}

static void test_lies(Rig *rig)
{
    Node *node = &rig->a;
    uint8_t first[0x100];

    bring_up(node);
    node_control(node, "fault lie at=QUERY_FW word=14 value=77 count=1");
    expect_ok(command(node, QUERY_FW, 0));
    g_assert_cmpuint(get32(node->out + 0x38), ==, 77);
    expect_ok(command(node, QUERY_FW, 0));
    g_assert_cmpuint(get32(node->out + 0x38), ==, 16);

    node_control(node, "fault lie seed=5");
    expect_ok(command(node, QUERY_DEV_LIM, 0));
    memcpy(first, node->out, sizeof(first));
    expect_ok(command(node, QUERY_DEV_LIM, 0));
    g_assert_cmpint(memcmp(first, node->out, sizeof(first)), !=, 0);
    node_control(node, "fault lie seed=5");
    expect_ok(command(node, QUERY_DEV_LIM, 0));
    g_assert_cmpmem(first, sizeof(first), node->out, sizeof(first));

    expect_status(command(node, HW2SW_MPT, 999), 0x0a);
    expect_logged(node, "misuse", "index-out-of-range");
    expect_status(command_with(node, INIT_IB, 0, RAM_SIZE, 1), 0x01);
    expect_violation(node, "dma-fault");
}

static void test_narrow_lies(Rig *rig)
{
    enum { GET = 1, NODE_INFO = 0x11, PORT_INFO = 0x15 };
    Node *node = &rig->a;

    bring_up(node);
    node_control(node, "fault lie at=QUERY_FW word=14 value=0x35 mask=0xf");
    expect_ok(command(node, QUERY_FW, 0));
    g_assert_cmphex(get32(node->out + 0x38), ==, 0x15);

    node_control(node, "fault lie attribute=0x11 word=16 value=7");
    expect_ok(smp(node, GET, PORT_INFO, NULL));
    g_assert_cmpuint(get32(node->out + 64), ==, 0);
    expect_ok(smp(node, GET, NODE_INFO, NULL));
    g_assert_cmpuint(get32(node->out + 64), ==, 7);

    node_control(node, "fault lie type=2 word=1 value=7");
    node_control(node, "fault event type=1 data0=5");
    node_control(node, "fault event type=2 data0=5");
    expect_event(node, 1, 5);
    expect_event(node, 2, 7);
}

static void test_power_cut(Rig *rig)
{
    Node *node = &rig->a;
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    node->ddr[RAM_SIZE - 1] = 1;
    ih_card_cut_power(node->card);
    rig_run(rig, MILLISECOND);
    g_assert_cmpuint(node_stat(node, "power_cuts"), ==, 1);
    g_assert_cmpuint(node_stat(node, "resets"), ==, 0);
    g_assert_cmpuint(node_stat(node, "live_qps"), ==, 0);
    g_assert_cmpuint(node_stat(node, "live_firmware_pages"), ==, 0);
    g_assert_cmpuint(node->config_clears, ==, 1);
    g_assert_true(node->mem_free || !node->ddr[RAM_SIZE - 1]);
    expect_event(&rig->b, 0x09, 0); /* its port has gone down */
    bring_up(node);
}

static void test_power_cut_revives(Rig *rig)
{
    static const char *const deaths[] = {
        "fault catas", "fault hang", "fault gone", "fault go-stuck",
    };
    Node *node = &rig->a;

    for (size_t i = 0; i < G_N_ELEMENTS(deaths); i++) {
        node_control(node, deaths[i]);
        ih_card_cut_power(node->card);
        g_assert_cmphex(node_read(node, ERROR_BUFFER), ==, 0);
        expect_ok(first_command(node));
    }
    node_control(node, "fault reset-fails");
    reset(node);
    ih_card_cut_power(node->card);
    expect_ok(first_command(node));

    node_control(node, "fault remove");
    ih_card_cut_power(node->card);
    g_assert_false(ih_card_answers(node->card));
}

enum { FIRMWARE = 1, GUIDS = 2, LIMITS = 4 };

typedef struct Identity {
    uint8_t firmware[6], guids[3][8], limits[0x100];
} Identity;

static Identity identify(Node *node)
{
    Identity identity;

    expect_ok(command(node, QUERY_FW, 0));
    memcpy(identity.firmware, node->out + 2, sizeof(identity.firmware));
    expect_ok(command(node, QUERY_DEV_LIM, 0));
    memcpy(identity.limits, node->out, sizeof(identity.limits));
    expect_ok(smp(node, 1, 0x11, NULL)); /* Get(NodeInfo) */
    memcpy(identity.guids, node->out + 64 + 4, sizeof(identity.guids));
    return identity;
}

static unsigned differences(Node *node, const Identity *old)
{
    Identity new = identify(node);
    unsigned guids = 0;

    for (unsigned i = 0; i < 3; i++) {
        guids += get64(old->guids[i]) != get64(new.guids[i]);
    }
    g_assert_true(guids == 0 || guids == 3);
    return (guids ? GUIDS : 0) |
           (memcmp(old->firmware, new.firmware, 6) ? FIRMWARE : 0) |
           (memcmp(old->limits, new.limits, 0x100) ? LIMITS : 0);
}

/* The driver's QP table must be larger than what a changed card reserves. */
static void restart(Node *node)
{
    reset(node);
    start_firmware(node);
    fill_init_hca(node);
    put64(node->in + 0x30, node->table_base + 0x200000 + 12);
    put64(node->in + 0x60, node->table_base + 0x300000);
    expect_ok(command(node, INIT_HCA, 0));
}

static void test_changed(Rig *rig)
{
    static const char *const lines[] = {
        [FIRMWARE] = "fault changed what=firmware",
        [GUIDS] = "fault changed what=guid after=1",
        [LIMITS] = "fault changed what=limits",
    };
    Node *node = &rig->a;
    Identity original;

    restart(node);
    original = identify(node);
    for (unsigned what = FIRMWARE; what <= LIMITS; what *= 2) {
        node_control(node, lines[what]);
        g_assert_cmpuint(differences(node, &original), ==, 0);
        reset(node);
        restart(node);
        g_assert_cmpuint(differences(node, &original), ==, what);
        node_control(node, "clear");
        g_assert_cmpuint(differences(node, &original), ==, what);
        restart(node);
        g_assert_cmpuint(differences(node, &original), ==, 0);
    }
}

static void test_changed_limits_are_enforced(Rig *rig)
{
    Node *node = &rig->a;

    node_control(node, "fault changed what=limits");
    restart(node);
    expect_status(command_with(node, CONF_SPECIAL_QP, 0, 0, 0x400), 0x05);
    expect_violation(node, "index-reserved");
    expect_ok(command_with(node, CONF_SPECIAL_QP, 0, 0, 0x800));
}

void add_fault_tests(void)
{
    rig_add_test_for("/faults/command-lines", "tavor", test_bad_command_lines);
    rig_add_test("/faults/catas", test_catas);
    rig_add_test("/faults/catas-that-answers", test_catas_that_answers);
    rig_add_test("/faults/refused-region", test_refused_region_stays_in_use);
    rig_add_test("/faults/refused-qp", test_refused_qp_stays_in_use);
    rig_add_test_for("/faults/refused-page", "sinai",
                     test_refused_page_stays_in_use);
    rig_add_test("/faults/persistence", test_persistence);
    rig_add_test("/faults/named-command", test_named_command);
    rig_add_test("/faults/late-reply", test_late_reply);
    rig_add_test("/faults/late-us", test_late_by_microseconds);
    rig_add_test("/faults/starve", test_starved_firmware);
    rig_add_test("/faults/hang", test_hang_stops_loopback);
    rig_add_test("/faults/invalidate-only", test_send_only_with_invalidate);
    rig_add_test("/faults/invalidate-last", test_send_last_with_invalidate);
    rig_add_test("/faults/stray", test_stray);
    rig_add_test("/faults/old-key", test_old_key);
    rig_add_test("/faults/reserved-opcode", test_reserved_opcode);
    rig_add_test("/faults/gone", test_gone);
    rig_add_test("/faults/resets-that-fail", test_resets_that_fail);
    rig_add_test_for("/faults/start", "tavor", test_failures_to_start);
    rig_add_test("/faults/removal", test_removal);
    rig_add_test("/faults/interrupts", test_interrupt_faults);
    rig_add_test("/faults/dma-cut", test_cutting_dma_stops_the_card);
    rig_add_test("/faults/lies", test_lies);
    rig_add_test("/faults/narrow-lies", test_narrow_lies);
    rig_add_test("/faults/power-cut", test_power_cut);
    rig_add_test("/faults/power-cut-revives", test_power_cut_revives);
    rig_add_test_for("/faults/changed", "tavor", test_changed);
    rig_add_test_for("/faults/changed-limits", "tavor",
                     test_changed_limits_are_enforced);
}
