/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One mistake at a time, for the violations that no other test meets. */
#include "test.h"

#define DATA 0x700000
/* In place of a mailbox offset. */
#define IN_MOD (-1)
#define IN_PARAM (-2)

/* The first such command of the scene, with one word changed. */
static const struct BadCommand {
    const char *violation, *card;
    unsigned opcode;
    int offset;
    uint32_t value;
    int status;
} bad_commands[] = {
    { "page-list-too-long", "sinai", MAP_FA, 0x0c, 23, 0x08 },
    { "icm-size", "sinai", SET_ICM_SIZE, IN_PARAM, 0, 0x08 },
    { "icm-out-of-range", "sinai", MAP_ICM, 0x00, 0x80, 0x08 },
    { "multicast-table-shape", "tavor", INIT_HCA, 0xd4, 3, 0x03 },
    { "key-optimisation", "arbel", INIT_HCA, 0x0c, 1, 0x03 },
    { "uar-page-size", "tavor", INIT_HCA, 0x128, 9, 0x03 },
    { "mailbox-size", "tavor", WRITE_MTT, IN_MOD, 511, 0x03 },
    { "port-number", "sinai", INIT_IB, IN_MOD, 2, 0x03 },
    { "port-limits", "sinai", INIT_IB, 0x00, 0x4380, 0x03 },
    { "eq-context", "sinai", SW2HW_EQ, 0x2c, 1, 0x03 },
    { "eq-ring-unreachable", "tavor", SW2HW_EQ, 0x10, PD + 1, 0x03 },
    { "eq-ownership", "tavor", MAP_EQ, IN_MOD, EQ + 1, 0x09 },
    { "cq-context", "tavor", SW2HW_CQ, 0x14, EQ + 1, 0x03 },
    { "record-out-of-range", "sinai", SW2HW_CQ, 0x38, 512, 0x03 },
    { "srq-context", "tavor", SW2HW_SRQ, 0x04, 0, 0x03 },
    { "srq-context", "sinai", SW2HW_SRQ, 0x0c, 1 << 29 | KERNEL_UAR, 0x03 },
    { "special-qp", "tavor", CONF_SPECIAL_QP, IN_MOD, 0x401, 0x03 },
    { "special-qp", "sinai", RST2INIT, IN_MOD, 0x400, 0x03 },
    { "qp-number", "sinai", INIT2RTR, IN_MOD, 0x220404, 0x05 },
    { "rdb-out-of-range", "sinai", INIT2RTR, 8 + 0x98, MTT_TABLE, 0x03 },
};

static void test_bad_command(const void *data)
{
    const struct BadCommand *bad = data;
    const Command *good;
    Command changed;
    Scene scene;
    Rig rig;

    rig_start(&rig, bad->card);
    set_scene(&rig, &scene);
    ih_card_bus_reset(rig.a.card);
    memset(table_memory(&rig.a, 0), 0, UAR_CONTEXT);
    for (good = (Command *)rig.a.journal->data; good->opcode != bad->opcode;
         good++) {
        expect_ok(replay(&rig.a, good));
    }
    changed = *good;
    if (bad->offset == IN_MOD) {
        changed.in_mod = bad->value;
    } else if (bad->offset == IN_PARAM) {
        changed.in = bad->value;
    } else {
        put32(changed.mailbox + bad->offset, bad->value);
    }
    expect_status(replay(&rig.a, &changed), bad->status);
    expect_violation(&rig.a, bad->violation);
    expect_ok(replay(&rig.a, good));
    rig_finish(&rig);
}

/* These two tables act on the finished scene. */
static const struct UntimelyCommand {
    const char *violation, *card;
    unsigned opcode;
    uint32_t in_mod;
    int status;
} untimely_commands[] = {
    { "eq-ownership", "sinai", SW2HW_EQ, EQ, 0x09 },
    { "cq-ownership", "sinai", SW2HW_CQ, 0x330084, 0x09 },
    { "cq-ownership", "tavor", HW2SW_CQ, 0x84, 0x09 },
    { "srq-ownership", "sinai", SW2HW_SRQ, SRQ_NUMBER, 0x09 },
    { "srq-ownership", "tavor", HW2SW_SRQ, SRQ_NUMBER + 1, 0x09 },
    { "srq-in-use", "sinai", HW2SW_SRQ, SRQ_NUMBER, 0x06 },
};

static const struct BadDoorbell {
    const char *violation, *card;
    uint32_t offset, word0, word1;
} bad_doorbells[] = {
    { "doorbell-unknown", "sinai", 0x18, 2, 0x405 << 8 | 1 },
    { "doorbell-unknown", "tavor", 0x30, 0, 0 },
    { "doorbell-command", "sinai", 0x20, 0x4330084, 0 },
    { "doorbell-command", "tavor", 0x20, 0x6330084, 0 },
    { "doorbell-command", "tavor", 0x28, 6 << 24 | EQ, 0 },
    { "doorbell-counter", "sinai", 0x10, 1 << 24 | 1 << 8, 0x405 << 8 | 1 },
    { "queue-overrun", "sinai", 0x10, (SLOTS + 1) << 24, 0x405 << 8 | 1 },
    { "record-behind-doorbell", "sinai", 0x10, 1 << 24, 0x405 << 8 | 1 },
    { "wqe-unreachable", "tavor", 0x10, 0x10000, 0x405 << 8 | 1 },
    { "eq-not-owned", "tavor", 0x28, 2 << 24 | (EQ + 1), 0 },
    { "eq-consumer-unreduced", "tavor", 0x28, 4 << 24 | EQ, EQ_ENTRIES + 1 },
    { "cq-consumer-ahead", "tavor", 0x20, 0x1330084, 0 },
    { "cq-arm-record-blank", "sinai", 0x20, 0x12330084, 0 },
};

static void test_untimely_command(const void *data)
{
    const struct UntimelyCommand *bad = data;
    Scene scene;
    Rig rig;

    rig_start(&rig, bad->card);
    set_scene(&rig, &scene);
    expect_status(command(&rig.a, bad->opcode, bad->in_mod), bad->status);
    expect_violation(&rig.a, bad->violation);
    rig_finish(&rig);
}

static void test_bad_doorbell(const void *data)
{
    const struct BadDoorbell *bad = data;
    Scene scene;
    Rig rig;

    rig_start(&rig, bad->card);
    set_scene(&rig, &scene);
    node_ring(&rig.a, KERNEL_UAR, bad->offset, bad->word0, bad->word1);
    rig_run(&rig, MILLISECOND);
    expect_violation(&rig.a, bad->violation);
    rig_finish(&rig);
}

static void ring_command_doorbell(Side *side)
{
    for (unsigned i = 0; i < 8; i++) {
        ih_card_write(side->node->card, IH_BAR_UAR, 0x800 + 4 * i,
                      i == 6 ? 0x800000 | NOP : 0, 4);
    }
}

static void ring_after_close(Side *side)
{
    expect_ok(command(side->node, CLOSE_HCA, 0));
    post_send(&side->qps[QP_RC], (Request) { .opcode = WRITE });
}

static void disable_lam_wrongly(Side *side)
{
    ih_card_bus_reset(side->node->card);
    expect_ok(command(side->node, ENABLE_LAM, 0));
    expect_ok(command(side->node, SYS_DIS, 0));
}

static void map_beyond_rdb_table(Side *side)
{
    Node *node = side->node;

    expect_ok(command_with(node, UNMAP_ICM, 0, MTT_TABLE - 4096, 1));
    put64(node->in, MTT_TABLE - 4096);
    put64(node->in + 8, DATA | 1); /* two pages */
    expect_ok(command(node, MAP_ICM, 1));
}

static void map_dirty_eq_table(Side *side)
{
    Node *node = side->node;

    ih_card_bus_reset(node->card);
    start_firmware(node);
    expect_ok(command_with(node, UNMAP_ICM, 0, EQC_TABLE, 1));
    node->ram[DATA] = 1;
    put64(node->in, EQC_TABLE);
    put64(node->in + 8, DATA);
    expect_ok(command(node, MAP_ICM, 1));
    fill_init_hca(node);
    expect_ok(command(node, INIT_HCA, 0));
}

static void unmap_too_much_after_close(Side *side)
{
    expect_ok(command(side->node, CLOSE_HCA, 0));
    expect_ok(command_with(side->node, UNMAP_ICM, 0, UAR_CONTEXT, 9));
}

static void wipe_send_record(Side *side)
{
    Qp *qp = &side->qps[QP_RC];

    put64(doorbell_record(side->node, qp->record), 0);
    post_send(qp, (Request) { .opcode = WRITE });
}

static void name_absent_interrupt(Side *side)
{
    fill_eq(side->node, new_ring(side->node, EQ_ENTRIES), 0x80 + 32);
    expect_ok(command(side->node, SW2HW_EQ, 2));
    node_control(side->node, "fault event type=1 eq=2");
}

static void keep_eq_slot(Side *side)
{
    Node *node = side->node;

    node->ram[node->eq_ring + 32 * node->events_seen + 31] = 0;
    node_control(node, "fault event type=1");
}

static void keep_cq_slot(Side *side)
{
    side->node->ram[side->qps[QP_RC].cq.ring + 31] = 0;
    post_send(&side->qps[QP_RC], (Request) { .opcode = WRITE });
}

static void resize_cq_with_bad_key(Side *side)
{
    Node *node = side->node;
    Qp *qp = &side->qps[QP_RC];

    put32(node->in + 0x0c, 4 << 24);
    expect_ok(command_with(node, RESIZE_CQ, 1, node->mailbox, qp->cq.number));
    post_send(qp, (Request) { .opcode = WRITE });
    expect_event(node, 0x04, qp->cq.number);
}

static void share_rdb_entries(Side *side)
{
    Node *node = side->node;

    create_qp(node, RC, 0x408);
    node->in[8 + 0x08] = 1 << 5 | 31;
    put32(node->in + 8 + 0x98, node->table_base + RDB_TABLE + 4 * 128);
    expect_status(command(node, INIT2RTR, 0x408), 0x03);
}

static void use_srq_of_other_pd(Side *side)
{
    Node *node = side->node;

    prepare_qp(node, RC, 0x408);
    put32(node->in + 8 + 0x64, PD + 1);
    put32(node->in + 8 + 0xac, 1 << 24 | SRQ_NUMBER);
    expect_status(command(node, RST2INIT, 0x408), 0x03);
}

static void link_to_wrong_slot(Side *side)
{
    Qp *qp = &side->qps[QP_RC];
    uint8_t *first = write_send(qp, (Request) { .opcode = WRITE });

    write_send(qp, (Request) { .opcode = WRITE });
    put32(first, get32(first) + STRIDE);
    ring_send(qp);
}

static void send_empty_segment(Side *side)
{
    Qp *qp = &side->qps[QP_RC];

    put32(write_send(qp, (Request) { SEND, DATA, .length = 8 }) + 16, 0);
    ring_send(qp);
}

static void send_smp_off_vl15(Side *side)
{
    Qp *qp = &side->qps[QP_SMI];

    put32(write_mad(qp, 0, side->node->ram + DATA) + 8, 0);
    ring_send(qp);
}

static void skip_m_key_for_fabric(Side *side)
{
    const uint8_t get[256] = { 1, 1, 1, 1, [15] = 7, [17] = 0x15 };
    Node *node = side->node;

    post_receive(&side->qps[QP_SMI], DATA, 296);
    inject_packet(node, (IhPacket) {
        .vl = 15, .service = IH_UD, .operation = IH_SEND_ONLY,
        .payload = get, .length = sizeof(get),
    });
    memcpy(node->in, get, sizeof(get));
    expect_ok(command_with(node, MAD_IFC, 1, node->mailbox, 1));
}

static const struct Mistake {
    const char *violation, *card;
    void (*make)(Side *side);
} mistakes[] = {
    { "command-doorbell-absent", "tavor", ring_command_doorbell },
    { "command-doorbell-polled", "sinai", ring_command_doorbell },
    { "doorbell-while-closed", "tavor", ring_after_close },
    { "sys-dis-for-disable-lam", "arbel,local-memory=1", disable_lam_wrongly },
    { "icm-rdb-overhang", "sinai", map_beyond_rdb_table },
    { "icm-eq-page-dirty", "sinai", map_dirty_eq_table },
    { "icm-unmap-absent-after-close", "sinai", unmap_too_much_after_close },
    { "record-mismatch", "sinai", wipe_send_record },
    { "eq-interrupt", "sinai", name_absent_interrupt },
    { "eq-slot-not-returned", "tavor", keep_eq_slot },
    { "cq-slot-not-returned", "sinai", keep_cq_slot },
    { "cq-ring-unreachable", "tavor", resize_cq_with_bad_key },
    { "rdb-shared", "tavor", share_rdb_entries },
    { "srq-in-other-pd", "tavor", use_srq_of_other_pd },
    { "wqe-link", "sinai", link_to_wrong_slot },
    { "wqe-empty-segment", "tavor", send_empty_segment },
    { "mlx-packet", "sinai", send_smp_off_vl15 },
    { "m-key-check-skipped", "tavor", skip_m_key_for_fabric },
};

static void test_mistake(const void *data)
{
    const struct Mistake *mistake = data;
    Scene scene;
    Rig rig;

    rig_start(&rig, mistake->card);
    set_scene(&rig, &scene);
    mistake->make(&scene.a);
    rig_run(&rig, MILLISECOND);
    expect_violation(&rig.a, mistake->violation);
    rig_finish(&rig);
}

#define ADD_ROWS(table, test)                                            \
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {                   \
        g_autofree char *path = g_strdup_printf(                         \
            "/violations/" #table "/%zu-%s", i, table[i].violation);     \
        g_test_add_data_func(path, &table[i], test);                     \
    }

void add_violation_tests(void)
{
    ADD_ROWS(bad_commands, test_bad_command);
    ADD_ROWS(untimely_commands, test_untimely_command);
    ADD_ROWS(bad_doorbells, test_bad_doorbell);
    ADD_ROWS(mistakes, test_mistake);
}
