/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Random input is refused at the first check. So most actions here start from
 * something valid, which the script may then damage.
 */
#include "actor.h"
#include "nonsense.h"

#define FUEL 3000

static uint32_t some_length(Actor *actor)
{
    static const uint32_t lengths[] = { 8, 0, MTU, 3 * MTU + 1, 40 * MTU };

    return rarely(actor) ? word(actor) : ONE_OF(actor, lengths);
}

static void send_request(Actor *actor)
{
    static const uint8_t opcodes[] = {
        SEND, SEND, SEND + 1, WRITE, WRITE + 1, READ, READ, FETCH_ADD,
        COMPARE_SWAP, 0, BIND,
    };
    Request request = {
        .addr = DATA, .remote_addr = DATA, .dest_qp = actor->qp->number,
        .qkey = QKEY,
    };
    uint8_t mad[256] = { 0 }, *wqe;

    if (actor->qp->service == MLX) {
        make_mad(actor, mad);
        wqe = write_mad(actor->qp, actor->kind - QP_SMI, mad);
    } else {
        request.opcode = ONE_OF(actor, opcodes);
        request.length = some_length(actor);
        request.multicast = rarely(actor);
        wqe = write_send(actor->qp, request);
    }
    if (rarely(actor)) {
        damage(actor, wqe, 80);
    }
    if (!rarely(actor)) {
        ring_send(actor->qp);
    }
}

static void offer_receive(Actor *actor)
{
    Qp *queue = receive_queue(actor->side, actor->kind);
    uint8_t *wqe =
        actor->node->ram + queue->buffer + queue->receives % SLOTS * STRIDE;

    post_receive(queue, DATA, some_length(actor));
    if (rarely(actor)) {
        damage(actor, wqe, 64);
    }
}

static void damage_memory(Actor *actor)
{
    Node *node = actor->node;
    uint8_t *const places[] = {
        node->ram + actor->qp->buffer,
        node->ram + actor->qp->buffer + SLOTS * STRIDE,
        node->ram + actor->side->srq.buffer,
        node->ram + actor->qp->cq.ring,
        node->ram + node->eq_ring,
        doorbell_record(node, 0),
        table_memory(node, MPT_TABLE + 16 * 64),
        table_memory(node, MTT_TABLE + 128 * 8),
        table_memory(node, GROUP_TABLE),
    };
    uint8_t *place = ONE_OF(actor, places);

    damage(actor, place, below(actor, 2) ? 64 : 512);
}

/* A QP's own region, so that its next WQE meets the card's cache. */
static void remap_region(Actor *actor)
{
    Node *node = actor->node;
    uint8_t index = actor->qp->key >> (node->mem_free ? 8 : 0);
    uint8_t *entry = table_memory(node, MPT_TABLE + 64 * index);

    entry[0] = below(actor, 2) ? 0xf0 : 0;
    entry[0x08] = 0x55 + below(actor, 2);
    put32(entry + 0x20, get32(entry + 0x08));
    if (rarely(actor)) {
        damage(actor, entry, 64);
    }
    if (below(actor, 2)) {
        tell(actor, SYNC_TPT, 0, 0, 0);
    }
}

/* Near the one that the QP waits for. */
static uint32_t likely_psn(Actor *actor, const IhPacket *packet)
{
    static const int8_t distances[] = { 0, 0, 0, 1, 1, 2, 5, -1 };
    const uint8_t *context = actor->node->out + 8;
    uint32_t awaited;

    tell(actor, QUERY_QP, 0, 0, actor->qp->number);
    awaited = ih_packet_traits(packet) & IH_IS_RESPONSE
                  ? get32(context + 0x88) + 1
                  : get32(context + 0x94);
    return ih_psn_add(awaited,
                      rarely(actor) ? word(actor)
                                    : (uint32_t)ONE_OF(actor, distances));
}

static void receive_packet(Actor *actor)
{
    static const uint8_t payload[2 * IH_MAX_MTU];
    static const uint8_t syndromes[] = { 0x1f, 0x21, 0x60, 0x61, 0x62, 0x63 };
    g_autoptr(GByteArray) capture = g_byte_array_new();
    g_autofree uint8_t *exact = NULL;
    bool special = actor->qp->service == MLX;
    uint8_t frame[2 * IH_MAX_FRAME];
    IhPacket packet = {
        .vl = actor->kind == QP_SMI ? 15 : 0,
        .dlid = actor->node->lid, .slid = actor->node->peer->lid,
        .service = MIN(actor->qp->service, UD), .pkey = 0xffff,
        .dest_qp = special ? actor->kind - QP_SMI : actor->qp->number,
        .qkey = special ? 0x80010000 : QKEY,
        .va = DATA, .rkey = actor->node->dma_key, .payload = payload,
    };
    size_t len;

    if (packet.service == IH_UD) {
        packet.operation = IH_SEND_ONLY + below(actor, 2);
    } else {
        unsigned known = rarely(actor) ? IH_OPERATION_COUNT : IH_FETCH_ADD + 1;

        packet.operation =
            below(actor, 4) ? below(actor, known) : IH_ACKNOWLEDGE;
        packet.psn = likely_psn(actor, &packet);
    }
    packet.syndrome = ONE_OF(actor, syndromes);
    packet.dma_length = some_length(actor);
    packet.length = some_length(actor) % sizeof(payload);
    packet.ack_request = below(actor, 2);
    packet.migrated = below(actor, 2);
    packet.has_grh = rarely(actor);
    memcpy(packet.grh + IH_GRH_DGID, GROUP_MGID, 16);
    len = ih_packet_encode(&packet, frame);
    maybe_damage(actor, frame, MIN(len, 96));
    len = rarely(actor) ? 1 + byte(actor) % len : len;

    exact = g_memdup2(frame, len); /* so that ASan sees a read beyond it */
    ih_capture_packet(capture, 0, 0, exact, len);
    ih_card_receive(actor->node->card, IH_FRAME_PACKET, 1, exact, len);
}

static void disturb_cable(Actor *actor)
{
    Rig *rig = actor->node->rig;
    uint8_t signal[2];
    unsigned port;

    switch (below(actor, 4)) {
    case 0:
        signal[0] = byte(actor);
        signal[1] = byte(actor);
        port = below(actor, 4);
        ih_card_receive(actor->node->card, below(actor, 3), port, signal, 2);
        break;
    case 1:
        ih_card_set_cable(actor->node->card, below(actor, 3));
        break;
    default:
        rig->packets = 0;
        rig->drop_mask = word(actor);
    }
}

static void ring_doorbell(Actor *actor)
{
    const uint32_t queues[] = { actor->qp->cq.number, EQ, SLOTS * STRIDE, 0 };
    uint32_t offset = 0x10 + 8 * below(actor, 4);
    uint32_t word0 = ONE_OF(actor, queues);

    word0 |= below(actor, rarely(actor) ? 256 : 6) << 24;
    word0 = rarely(actor) ? word(actor) : word0;
    node_ring(actor->node, KERNEL_UAR, offset, word0, word(actor));
}

static void touch_register(Actor *actor)
{
    static const uint32_t offsets[] = {
        0x61748, 0x72008, 0x80700, 0x80708, 0xf00d8, ERROR_BUFFER, HCR + 0x10,
        0x800, 0x10, KERNEL_UAR * 4096 + 0x10, USER_UAR * 4096 + 0x20,
    };
    static const uint8_t sizes[] = { 4, 4, 4, 8, 8, 1, 2 };
    IhCard *card = actor->node->card;
    uint32_t offset = ONE_OF(actor, offsets);
    unsigned bar = offset < 0x10000 ? IH_BAR_UAR : IH_BAR_REGISTERS;
    unsigned size = ONE_OF(actor, sizes);

    offset += 4 * below(actor, 2);
    if (rarely(actor)) {
        ih_card_config_write(card, byte(actor), MIN(size, 4));
        ih_card_stray_access(card, bar, offset);
    } else if (rarely(actor)) {
        ih_card_read(card, bar, offset, size);
    } else {
        ih_card_write(card, bar, offset, word(actor), size);
    }
}

static void control(Actor *actor)
{
    static const char *const lines[] = {
        "stats", "clear", "plug", "link 1 down", "link 1 up",
        "counters 1 rcv-data=7", "fault catas signal=1", "fault hang",
        "fault catas answers=1", "fault starve ms=1",
        "fault gone", "fault gone reads=2", "fault go-stuck", "fault late ms=1",
        "fault status", "fault reset-fails ms=600", "fault reset-ignored",
        "fault bad-flash", "fault ddr-error", "fault ecc count=20",
        "fault eq-overflow", "fault cq-overrun cq=0x330084", "fault cq-access",
        "fault srq-error", "fault event type=3", "fault storm ms=1",
        "fault storm ms=1 type=1", "fault drop-msix", "fault drop-interrupts",
        "fault drop-doorbells", "fault aer", "fault remove", "fault lie",
        "fault changed what=limits", "fault send-invalidate count=all",
        "fault late us=200 count=all",
        "fault stray value=4096", "fault old-key count=all",
    };
    static const char *const triggers[] = {
        "", "", "", " after=2", " delay=1", " resets=1", " at=2RST_QP",
    };
    g_autoptr(GString) line = g_string_new(ONE_OF(actor, lines));
    g_autoptr(GString) reply = g_string_new(NULL);

    g_string_append(line, ONE_OF(actor, triggers));
    if (rarely(actor)) {
        unsigned at = below(actor, line->len);

        line->str[at] = byte(actor);
    }
    g_free(node_try_control(actor->node, line->str, reply));
    actor->node->bus_master = !rarely(actor);
}

static void let_time_pass(Actor *actor)
{
    static const int64_t durations[] = {
        MICROSECOND, 2 * MICROSECOND, 20 * MICROSECOND, 5 * MILLISECOND,
        60 * MILLISECOND,
    };

    rig_run(actor->node->rig, ONE_OF(actor, durations));
}

static void take_completions(Actor *actor)
{
    unsigned how = byte(actor);

    poll_cq(&actor->qp->cq);
    next_event(actor->node);
    if (how & 1) {
        arm_cq(&actor->qp->cq, how & 2, bits(how, 3, 2));
        arm_eq(actor->node);
    }
}

static void act(Actor *actor)
{
    static Action *const actions[] = {
        send_request, send_request, send_request, send_request, offer_receive,
        offer_receive, receive_packet, receive_packet, receive_packet,
        let_time_pass, let_time_pass, take_completions, repeat_command,
        send_other_command, modify_qp, remake_qp, remake_qp, make_second_eq,
        ask_agent, ring_doorbell, ring_doorbell,
        damage_memory, disturb_cable, touch_register, control, restart_card,
        remap_region,
    };
    static const uint8_t kinds[] = {
        QP_RC, QP_RC, QP_UC, QP_UD, QP_UD, QP_SHARED, QP_SMI, QP_GSI,
    };
    unsigned subject = byte(actor);

    actor->side = subject & 0x80 ? &actor->scene.b : &actor->scene.a;
    actor->node = actor->side->node;
    /* Staying with one QP takes it further. */
    if ((subject & 0x30) == 0x30) {
        actor->kind = kinds[subject % G_N_ELEMENTS(kinds)];
    }
    actor->qp = &actor->side->qps[actor->kind];
    ONE_OF(actor, actions)(actor);
}

static void revive(Node *node)
{
    node_control(node, "clear");
    node_control(node, "link 1 up");
    node->bus_master = true;
    ih_card_bus_reset(node->card);
    ih_card_set_cable(node->card, IH_CABLE_LOCAL);
    g_ptr_array_set_size(node->log, 0);
}

void act_out_nonsense(Rig *rig, const uint8_t *script, size_t len)
{
    static const char *const cards[] = {
        "sinai,facts=1", "tavor,facts=1",
        "arbel-compat,loss=5,vendor-id=0x1867,link-width=1",
        "arbel,local-memory=1,cmd-doorbell=1,firmware=5.1.400",
        "sinai,timing=random,command-us=1,sync-us=1,link-ms=0,link-speed=ddr",
        "tavor,timing=random,command-us=1,sync-us=1,link-ms=0",
    };
    Actor actor = { .kind = QP_RC };

    rig_start(rig, cards[len ? script[0] % G_N_ELEMENTS(cards) : 0]);
    set_scene(rig, &actor.scene);
    rig->fuel = FUEL;
    for (size_t at = 1; at + ACTION_SIZE <= len && rig->fuel > 0;
         at += ACTION_SIZE) {
        actor.script = script + at;
        actor.end = actor.script + ACTION_SIZE;
        act(&actor);
    }
    rig_run(rig, 10 * MILLISECOND); /* for the timers */

    rig->fuel = INT64_MAX;
    rig->drop_mask = 0;
    revive(&rig->a);
    revive(&rig->b);
}
