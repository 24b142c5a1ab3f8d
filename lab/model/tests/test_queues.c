/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Event, completion and work queues. */
#include "test.h"

static const Request empty_write = { .opcode = WRITE };

static void test_eq_arming(Rig *rig)
{
    Node *node = &rig->a;

    bring_up(node);
    node_control(node, "fault event type=1 count=2");
    g_assert_cmpuint(node->messages[EQ_VECTOR], ==, 1);
    expect_event(node, 1, 0);
    arm_eq(node); /* with an entry left, so it fires again */
    g_assert_cmpuint(node->messages[EQ_VECTOR], ==, 2);
    expect_event(node, 1, 0);
    arm_eq(node);
    g_assert_cmpuint(node->messages[EQ_VECTOR], ==, 2);

    node->ram[node->eq_ring + 2 * 32 + 31] = 0;
    next_event(node);
    expect_violation(node, "eq-consumer-ahead");
    expect_status(command(node, HW2SW_EQ, EQ), 0x06);
    expect_violation(node, "eq-in-use");
}

static void test_intx_is_a_latch(Rig *rig)
{
    Node *node = &rig->a;

    bring_up(node);
    fill_eq(node, new_ring(node, EQ_ENTRIES), 63);
    expect_ok(command(node, SW2HW_EQ, 4));
    node_control(node, "fault event type=1 eq=4");
    g_assert_cmphex(node_read(node, 0x80704), ==, 1 << 4);
    node_write(node, 0xf00dc, 1u << 31);
    g_assert_true(node->intx);
    node_write(node, 0xf00d8, 1u << 31);
    g_assert_false(node->intx);
}

static void test_eq_overflow(Rig *rig)
{
    Node *node = &rig->a;

    bring_up(node);
    node_control(node, "fault event type=1 count=20");
    for (int i = 0; i < EQ_ENTRIES - 1; i++) {
        expect_event(node, 1, 0);
    }
    expect_event(node, 0x0f, 0);
    node_control(node, "fault event type=1");
    g_assert_null(next_event(node));
}

static void test_cq_arming(Rig *rig)
{
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    arm_cq(&a.cq, true, 1);
    post_send(&a, empty_write);
    g_assert_null(next_event(a.node));
    arm_cq(&a.cq, false, 1); /* the entry is there, so at once */
    expect_event(a.node, 0, a.cq.number);

    /* Lost, for want of a disarm or of a new sequence number. */
    arm_cq(&a.cq, false, 1);
    post_send(&a, empty_write);
    g_assert_null(next_event(a.node));
    if (!a.node->mem_free) {
        node_ring(a.node, KERNEL_UAR, 0x28, 3 << 24 | EQ, a.cq.number);
    }
    arm_cq(&a.cq, false, 2);
    expect_event(a.node, 0, a.cq.number);
}

static void test_cq_overrun(Rig *rig)
{
    const uint8_t *event;
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    for (int i = 0; i < 15; i++) {
        post_send(&a, empty_write);
    }
    g_assert_null(next_event(a.node));
    post_send(&a, empty_write);
    event = next_event(a.node);
    g_assert_cmphex(event[1], ==, 0x04);
    g_assert_cmphex(event[0x0f], ==, 1);
    expect_event(a.node, 0x05, a.number);
    g_assert_cmpuint(qp_state(&a), ==, 6);
}

static int resize(Cq *cq, uint32_t ring, unsigned log_entries)
{
    put64(cq->node->in + 0x04, ring);
    put32(cq->node->in + 0x0c, log_entries << 24);
    put32(cq->node->in + 0x1c, cq->node->dma_key);
    return command_with(cq->node, RESIZE_CQ, 1, cq->node->mailbox, cq->number);
}

static void test_cq_resize_after_a_wrap(Rig *rig)
{
    uint32_t ring;
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    for (int i = 0; i < 17; i++) {
        post_send(&a, empty_write);
        if (i < 14) {
            expect_completion(&a, 0);
        }
    }
    ring = new_ring(a.node, 32);
    expect_status(resize(&a.cq, ring, 1), 0x40);
    expect_ok(resize(&a.cq, ring, 5));
    post_send(&a, empty_write);
    ring += (a.node->mem_free ? 17 : 1) * 32;
    g_assert_cmphex(get32(a.node->ram + ring), ==, a.number);
}

/* Announces (A, B, C), (D, E) and (F), of which B has a bad R_Key. */
static void post_failing_batches(Qp *qp)
{
    for (int i = 0; i < 6; i++) {
        write_send(qp, i == 1 ? (Request) { WRITE, 0x700000, 8, .rkey = 1 }
                              : empty_write);
        if (i == 2 || i >= 4) {
            ring_send(qp);
        }
    }
}

static unsigned send_slot(const uint8_t *entry)
{
    return get32(entry + 0x18) / STRIDE - SLOTS;
}

static void test_flush(Rig *rig)
{
    const uint8_t *entry;
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    post_failing_batches(&a);
    rig_run(rig, MILLISECOND);
    expect_completion(&a, 0);
    entry = expect_completion(&a, 0x13);
    g_assert_cmpuint(send_slot(entry), ==, 1);
    if (a.node->mem_free) {
        for (unsigned slot = 2; slot < 6; slot++) {
            g_assert_cmpuint(send_slot(expect_completion(&a, 0x05)), ==, slot);
        }
    } else {
        g_assert_cmpuint(get16(entry + 0x12), ==, 2);
    }
    g_assert_null(poll_cq(&a.cq));

    /* What is posted later is flushed too, doorbell or not. */
    post_send(&a, empty_write);
    g_assert_cmpuint(send_slot(expect_completion(&a, 0x05)), ==, 6);
    post_receive(&a, 0x700000, 8);
    rig_run(rig, 2 * MILLISECOND);
    g_assert_cmphex(expect_completion(&a, 0x05)[0x1c], ==, 0xfe);
}

static void test_many_failed_qps(Rig *rig)
{
    Node *node = &rig->a;
    uint64_t reads[2];
    Qp qps[60];

    bring_up(node);
    for (unsigned i = 0; i < G_N_ELEMENTS(qps); i++) {
        qps[i] = create_qp(node, UD, 0x404 + i);
        expect_ok(command(node, TO_ERR, qps[i].number));
        if (i == 39 || i == 59) {
            uint64_t before;

            rig_run(rig, MILLISECOND);
            before = node_stat(node, "dma_reads");
            rig_run(rig, 100 * MILLISECOND);
            reads[i == 59] = node_stat(node, "dma_reads") - before;
        }
    }
    /* Waiting costs no more for more QPs, and still none is forgotten. */
    g_assert_cmpuint(reads[1], ==, reads[0]);
    for (unsigned i = 0; i < G_N_ELEMENTS(qps); i++) {
        post_receive(&qps[i], 0x700000, 8);
    }
    rig_run(rig, 3 * MILLISECOND);
    for (unsigned i = 0; i < G_N_ELEMENTS(qps); i++) {
        expect_completion(&qps[i], 0x05);
    }
}

static void test_flush_past_a_broken_link(Rig *rig)
{
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    post_failing_batches(&a);
    put64(a.node->ram + a.buffer + (SLOTS + 4) * STRIDE, 0);
    rig_run(rig, MILLISECOND);
    expect_completion(&a, 0);
    g_assert_cmpuint(get16(expect_completion(&a, 0x13) + 0x12), ==, 1);
    g_assert_cmpuint(send_slot(expect_completion(&a, 0x05)), ==, 5);
}

static void test_old_firmware_misreports_last_slot(Rig *rig)
{
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    for (int i = 0; i < SLOTS; i++) {
        post_receive(&a, 0x700000, 8);
    }
    expect_ok(command(a.node, TO_ERR, a.number));
    for (uint32_t i = 0; i < SLOTS; i++) {
        g_assert_cmphex(get32(expect_completion(&a, 0x05) + 0x18), ==,
                        i < SLOTS - 1 ? i * STRIDE : UINT32_MAX);
    }
}

static void test_doorbell_checks(Rig *rig)
{
    Node *node = &rig->a;
    Qp qp;

    bring_up(node);
    qp = create_qp(node, RC, 0x404);
    node_ring(node, KERNEL_UAR, 0x10, 0, 0x404 << 8);
    expect_violation(node, "doorbell-qp-state");
    node_ring(node, KERNEL_UAR, 0x10, 0, 0x10404 << 8);
    expect_violation(node, "doorbell-no-queue");
    node_ring(node, USER_UAR, 0x10, 0, 0x404 << 8);
    expect_logged(node, "misuse", "doorbell-wrong-page");
    node_ring(node, 0, 0x10, 0, 0x404 << 8);
    expect_violation(node, "doorbell-reserved-page");
    ih_card_write(node->card, IH_BAR_UAR, KERNEL_UAR * 4096 + 0x14, 0, 4);
    expect_violation(node, "doorbell-torn");

    expect_status(command(node, RTR2RTS, qp.number), 0x10);
    expect_violation(node, "qp-state");
    expect_status(command(node, INIT2RTR, qp.number), 0x03);
    expect_violation(node, "qp-context");
    expect_status(command(node, HW2SW_CQ, qp.cq.number), 0x06);
    expect_violation(node, "cq-in-use");
}

static void test_doorbell_in_two_halves(Rig *rig)
{
    uint32_t page = KERNEL_UAR * 4096;
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    write_send(&a, empty_write);
    ih_card_write(a.node->card, IH_BAR_UAR, page + 0x10, a.first_link[0], 4);
    ih_card_write(a.node->card, IH_BAR_UAR, page + 0x14, a.number << 8 | 2, 4);
    g_assert_null(poll_cq(&a.cq));
    rig_run(rig, MILLISECOND);
    expect_completion(&a, 0);
}

static void test_malformed_wqe(Rig *rig)
{
    uint8_t *wqe;
    Qp a, b;

    connect_pair(rig, RC, &a, &b);
    wqe = write_send(&a, (Request) { SEND, 0x700000, .length = 8 });
    put32(wqe + 16, 0x80000000 | 13); /* one byte more than fits inline */
    ring_send(&a);
    rig_run(rig, MILLISECOND);
    expect_completion(&a, 0x02);
    expect_violation(a.node, "wqe-malformed");
}

void add_queue_tests(void)
{
    rig_add_test("/queues/eq-arming", test_eq_arming);
    rig_add_test_for("/queues/intx", "tavor", test_intx_is_a_latch);
    rig_add_test("/queues/eq-overflow", test_eq_overflow);
    rig_add_test("/queues/cq-arming", test_cq_arming);
    rig_add_test("/queues/cq-overrun", test_cq_overrun);
    rig_add_test("/queues/cq-resize", test_cq_resize_after_a_wrap);
    rig_add_test("/queues/flush", test_flush);
    rig_add_test("/queues/many-failed-qps", test_many_failed_qps);
    rig_add_test_for("/queues/flush-broken-link", "tavor",
                     test_flush_past_a_broken_link);
    rig_add_test_for("/queues/old-firmware", "sinai,firmware=1.0.800",
                     test_old_firmware_misreports_last_slot);
    rig_add_test("/queues/doorbell-checks", test_doorbell_checks);
    rig_add_test_for("/queues/doorbell-halves", "tavor",
                     test_doorbell_in_two_halves);
    rig_add_test("/queues/malformed-wqe", test_malformed_wqe);
}
