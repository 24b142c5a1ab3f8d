/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Seeded nonsense from the guest and from the cable, under the sanitizers.
 * Whatever it did, the card must work again after a reset.
 */
#include "../core/packet.h"
#include "driver.h"

#define QUICK_ROUNDS 12
#define THOROUGH_ROUNDS 2000
#define ACTIONS_PER_ROUND 300

typedef struct Fuzzer {
    GRand *random;
    Qp a, b;
} Fuzzer;

static uint32_t below(Fuzzer *f, uint32_t limit)
{
    return g_rand_int_range(f->random, 0, limit);
}

/* Mostly values that mean something, since the rest are refused early. */
static uint32_t word(Fuzzer *f)
{
    const uint32_t meaningful[] = {
        0, 1, EQ, PD, UINT32_MAX, f->a.number, f->a.cq.number, f->a.key,
        f->a.node->dma_key, f->a.number << 8 | below(f, 8), below(f, 256),
        1u << below(f, 32), g_rand_int(f->random),
    };

    return meaningful[below(f, G_N_ELEMENTS(meaningful))];
}

static void scribble(Fuzzer *f, uint8_t *data, size_t len, unsigned words)
{
    while (words--) {
        put32(data + 4 * below(f, len / 4), word(f));
    }
}

static void random_command(Fuzzer *f)
{
    Node *node = f->a.node;
    unsigned opcode = below(f, 8) ? 9 + below(f, 0x38) : 0xff6 + below(f, 10);

    /* What the last query returned is nearly a valid context. */
    memcpy(node->in, node->out, 0x200);
    scribble(f, node->in, 0x100, below(f, 8));
    command_with(node, opcode, below(f, 4) ? 0 : below(f, 4),
                 below(f, 8) ? node->mailbox : word(f), word(f));
}

static void random_request(Fuzzer *f, Qp *qp)
{
    static const uint8_t opcodes[] = { SEND, WRITE, READ, FETCH_ADD };
    uint8_t opcode = opcodes[below(f, 4)];
    uint8_t *wqe = write_send(qp, (Request) {
        opcode, 0x600000, opcode == FETCH_ADD ? 8 : below(f, 4 * MTU),
        .remote_addr = 0x700000, .dest_qp = f->b.number, .qkey = QKEY
    });

    scribble(f, wqe, 64, !below(f, 16));
    ring_send(qp);
}

static void random_packet(Fuzzer *f)
{
    static const uint8_t payload[MTU];
    uint8_t frame[IH_MAX_FRAME];
    IhPacket packet = {
        .dlid = f->a.node->lid, .pkey = 0xffff, .dest_qp = f->a.number,
        .service = f->a.service, .operation = below(f, IH_OPERATION_COUNT),
        .psn = ih_psn_add(0xfffffe, below(f, 24)), .syndrome = word(f),
        .va = 0x700000, .rkey = word(f), .dma_length = word(f) % 0x10000,
        .qkey = QKEY, .has_grh = !below(f, 8),
        .payload = payload, .length = below(f, 2) ? MTU : below(f, MTU),
    };
    size_t len = ih_packet_encode(&packet, frame);

    scribble(f, frame, len, !below(f, 4));
    ih_card_receive(f->a.node->card, below(f, 64) ? IH_FRAME_PACKET : word(f),
                    below(f, 16) ? 1 : word(f), frame, len);
}

static void random_action(Fuzzer *f)
{
    static const uint32_t registers[] = { 0x6174c, 0x72008, 0x8070c, 0xf00d8 };
    Node *node = f->a.node;

    switch (below(f, 10)) {
    case 0:
        random_command(f);
        break;
    case 1:
        node_ring(node, KERNEL_UAR, 8 * below(f, 6), word(f), word(f));
        break;
    case 2:
        node_write(node, registers[below(f, 4)], word(f));
        break;
    case 3:
        random_packet(f);
        break;
    case 4:
        post_receive(below(f, 2) ? &f->a : &f->b, 0x680000, 4 * MTU);
        break;
    case 5:
        scribble(f, node->ram + f->a.buffer, 2 * SLOTS * STRIDE, 1);
        break;
    case 6:
        random_request(f, below(f, 2) ? &f->a : &f->b);
        break;
    default:
        rig_run(node->rig, below(f, 2) ? MICROSECOND : 50 * MICROSECOND);
        poll_cq(&f->a.cq);
        poll_cq(&f->b.cq);
        next_event(node);
    }
}

static void start_afresh(Node *node, uint32_t ram_kept)
{
    ih_card_bus_reset(node->card);
    memset(node->ram, 0, node->ram_used);
    node->ram_used = ram_kept;
    node->next_record = 0;
    g_ptr_array_set_size(node->log, 0);
}

static void test_nonsense(Rig *rig)
{
    static const unsigned services[] = { RC, RC, UC, UD };
    unsigned rounds = g_test_thorough() ? THOROUGH_ROUNDS : QUICK_ROUNDS;
    uint32_t ram_kept = rig->a.ram_used;
    Fuzzer f;

    for (unsigned seed = 0; seed < rounds; seed++) {
        f.random = g_rand_new_with_seed(seed);
        connect_pair(rig, services[seed % 4], &f.a, &f.b);
        for (int i = 0; i < ACTIONS_PER_ROUND; i++) {
            random_action(&f);
        }
        g_rand_free(f.random);
        start_afresh(&rig->a, ram_kept);
        start_afresh(&rig->b, ram_kept);
    }
    g_assert_cmpuint(node_stat(&rig->a, "violations"), >, rounds);
    connect_pair(rig, RC, &f.a, &f.b);
    post_send(&f.a, (Request) { .opcode = WRITE });
    expect_completion(&f.a, 0);
}

void add_random_tests(void)
{
    rig_add_test("/random/nonsense", test_nonsense);
}
