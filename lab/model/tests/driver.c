/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "driver.h"

#define GO 0x800000
#define EVENT 0x400000

/* In a QP's page, after its receive queue. */
#define SEND_QUEUE (SLOTS * STRIDE)
#define ADDRESS_VECTORS 0x800
#define MLX_FRAME 0xc00

void post_command(Node *node, unsigned opcode, unsigned op_mod, uint64_t in,
                  uint32_t in_mod, uint32_t token)
{
    const uint32_t words[] = {
        in >> 32, in, in_mod, 0, node->output, token << 16,
        GO | (token ? EVENT : 0) | op_mod << 12 | opcode,
    };

    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        node_write(node, HCR + 4 * i, words[i]);
    }
}

int command_with(Node *node, unsigned opcode, unsigned op_mod, uint64_t in,
                 uint32_t in_mod)
{
    uint32_t control;

    if (node->journal) {
        Command entry = { opcode, op_mod, in, in_mod, { 0 } };

        memcpy(entry.mailbox, node->in, sizeof(entry.mailbox));
        g_array_append_val(node->journal, entry);
    }
    post_command(node, opcode, op_mod, in, in_mod, 0);
    rig_run(node->rig, node->rig->command_time);
    memset(node->in, 0, 4096);
    control = node_read(node, HCR + 0x18);
    node->result = node_read(node, HCR + 0x10);
    return control & GO ? NO_REPLY : (int)(control >> 24);
}

int command(Node *node, unsigned opcode, uint32_t in_mod)
{
    return command_with(node, opcode, 0, node->mailbox, in_mod);
}

int replay(Node *node, const Command *entry)
{
    GArray *journal = g_steal_pointer(&node->journal);
    int status;

    memcpy(node->in, entry->mailbox, sizeof(entry->mailbox));
    status = command_with(node, entry->opcode, entry->op_mod, entry->in,
                          entry->in_mod);
    node->journal = journal;
    return status;
}

static void map_block(Node *node, unsigned opcode, uint64_t icm_addr,
                      uint64_t bus_addr, unsigned log_pages)
{
    put64(node->in, icm_addr);
    put64(node->in + 8, bus_addr | log_pages);
    expect_ok(command(node, opcode, 1));
}

void start_firmware(Node *node)
{
    if (!node->mem_free) {
        node->table_base = DDR_ADDRESS;
        expect_ok(command(node, SYS_EN, 0));
        return;
    }
    map_block(node, MAP_FA, 0, RAM_SIZE / 2, 11);
    expect_ok(command(node, RUN_FW, 0));
    expect_ok(command_with(node, SET_ICM_SIZE, 0, TABLES_SIZE, 0));
    map_block(node, MAP_ICM_AUX, 0, RAM_SIZE / 2, 2);
    node_alloc(node, -node->ram_used % UAR_SCRATCH); /* to align the blocks */
    node->icm = node_alloc(node, TABLES_SIZE);
    map_block(node, MAP_ICM, 0, node->icm, 8);
    map_block(node, MAP_ICM, UAR_SCRATCH, node->icm + UAR_SCRATCH, 4);
    map_block(node, MAP_ICM, UAR_CONTEXT, node->icm + UAR_CONTEXT, 3);
}

uint8_t *table_memory(Node *node, uint32_t offset)
{
    return (node->mem_free ? node->ram + node->icm : node->ddr) + offset;
}

void fill_init_hca(Node *node)
{
    uint64_t base = node->table_base;
    uint8_t *in = node->in;

    put32(in + 0x14, 1); /* check the ports of address vectors */
    put64(in + 0x30, base + QPC_TABLE + 11);
    put64(in + 0x48, base + SRQC_TABLE + 7);
    put64(in + 0x50, base + CQC_TABLE + 8);
    put64(in + 0x60, base + EXTENDED_QPC_TABLE);
    put64(in + 0x80, base + EQC_TABLE + 5);
    put64(in + 0x90, base + RDB_TABLE);
    put64(in + 0xc0, base + GROUP_TABLE);
    put32(in + 0xd0, 6); /* 64-byte entries, */
    put32(in + 0xd4, 1); /* one bucket */
    put32(in + 0xd8, 2); /* and three overflow entries */
    put64(in + 0xf0, base + MPT_TABLE);
    put32(in + 0xf8, 8);
    put64(in + 0x100, base + MTT_TABLE);
    put32(in + 0x128, 3 << 8);
    put64(in + 0x130, base + UAR_SCRATCH);
    put64(in + 0x138, base + UAR_CONTEXT);
}

uint32_t fill_mpt(Node *node, uint32_t rights, uint64_t start, uint64_t length)
{
    uint32_t stored_key = 0x55000000 | ++node->next_mpt;

    put32(node->in, 0x20300 | rights); /* a physical region */
    put32(node->in + 0x08, stored_key);
    put32(node->in + 0x0c, PD);
    put64(node->in + 0x10, start);
    put64(node->in + 0x18, length);
    return node->mem_free ? stored_key << 8 | stored_key >> 24 : stored_key;
}

uint32_t register_pages(Node *node, uint64_t start, uint64_t length,
                        unsigned log_page, const uint64_t *pages,
                        unsigned count)
{
    uint64_t mtt = node->table_base + MTT_TABLE + 8 * node->next_mtt;
    uint32_t key;

    node->next_mtt += 8;
    put64(node->in, mtt);
    for (unsigned i = 0; i < count; i++) {
        put64(node->in + 16 + 8 * i, pages[i] | 1);
    }
    expect_ok(command(node, WRITE_MTT, count));
    key = fill_mpt(node, ALL_RIGHTS, start, length);
    put_bits(node->in, 9, 9, 0);
    put32(node->in + 0x04, log_page - 12);
    put64(node->in + 0x2c, mtt);
    expect_ok(command(node, SW2HW_MPT, node->next_mpt));
    return key;
}

uint32_t new_ring(Node *node, uint32_t entries)
{
    uint32_t ring = node_alloc(node, 32 * entries);

    for (uint32_t i = 0; i < entries; i++) {
        node->ram[ring + 32 * i + 31] = 0x80;
    }
    return ring;
}

void fill_eq(Node *node, uint32_t ring, uint8_t interrupt)
{
    put32(node->in, 0x40000 | (node->mem_free ? 0x900 : 0x100));
    put64(node->in + 0x04, ring);
    put32(node->in + 0x0c, 4 << 24 | KERNEL_UAR);
    put32(node->in + (node->mem_free ? 0x18 : 0x10), PD);
    put32(node->in + 0x14, interrupt);
    put32(node->in + 0x1c, node->dma_key);
}

void bring_up(Node *node)
{
    start_firmware(node);
    fill_init_hca(node);
    expect_ok(command(node, INIT_HCA, 0));
    node->next_mpt = 15;
    node->next_mtt = 128;
    node->events_seen = 0;
    node->dma_key = fill_mpt(node, ALL_RIGHTS, 0, UINT64_MAX);
    expect_ok(command(node, SW2HW_MPT, node->next_mpt));

    node->eq_ring = new_ring(node, EQ_ENTRIES);
    fill_eq(node, node->eq_ring, 0x80 + EQ_VECTOR);
    expect_ok(command(node, SW2HW_EQ, EQ));
    expect_ok(command_with(node, MAP_EQ, 0, UINT64_MAX, EQ));

    put32(node->in, 0x4340); /* MTU 2048, 1X and 4X, four lanes */
    put32(node->in + 4, 32);
    put32(node->in + 8, 64);
    expect_ok(command(node, INIT_IB, 1));
}

int smp(Node *node, uint8_t method, uint16_t attribute, const uint8_t *data)
{
    put32(node->in, 0x01010100 | method);
    put16(node->in + 16, attribute);
    if (data) {
        memcpy(node->in + 64, data, 64);
    }
    return command(node, MAD_IFC, 1);
}

int set_port_state(Node *node, uint8_t state)
{
    uint8_t info[64] = { [32] = state, [36] = 0x40 };

    put16(info + 16, node->lid);
    put16(info + 18, 1);
    expect_ok(smp(node, 2, 0x15, info));
    return get16(node->out + 4);
}

void bring_up_fabric(Rig *rig)
{
    bring_up(&rig->a);
    bring_up(&rig->b);
    for (Node *node = &rig->a; node <= &rig->b; node++) {
        expect_ok(set_port_state(node, 3));
        expect_ok(set_port_state(node, 4));
        expect_event(node, 0x09, 0);
    }
}

static const uint8_t *take_entry(uint8_t *slot)
{
    static uint8_t entry[32];

    if (slot[31] & 0x80) {
        return NULL;
    }
    memcpy(entry, slot, sizeof(entry));
    slot[31] = 0x80;
    return entry;
}

const uint8_t *next_event(Node *node)
{
    const uint8_t *entry = take_entry(node->ram + node->eq_ring +
                                      node->events_seen % EQ_ENTRIES * 32);

    if (entry && node->mem_free) {
        node_write(node, 0x72000 + 8 * EQ, ++node->events_seen);
    } else if (entry) {
        node_ring(node, KERNEL_UAR, 0x28, 4 << 24 | EQ,
                  ++node->events_seen % EQ_ENTRIES);
    }
    return entry;
}

void expect_event(Node *node, uint8_t type, uint32_t number)
{
    const uint8_t *entry = next_event(node);

    g_assert_nonnull(entry);
    g_assert_cmphex(entry[1], ==, type);
    g_assert_cmphex(get32(entry + 4), ==, number);
}

void arm_eq(Node *node)
{
    if (node->mem_free) {
        node_write(node, 0x6174c, 1 << EQ);
    } else {
        node_ring(node, KERNEL_UAR, 0x28, 2 << 24 | EQ, 0);
    }
}

uint8_t *doorbell_record(Node *node, uint32_t index)
{
    return table_memory(node, UAR_CONTEXT + KERNEL_UAR * 4096 + 8 * index);
}

/* Two records, of types @type and @type + 1. Tavor never reads them. */
static uint32_t new_records(Node *node, uint32_t number, unsigned type)
{
    for (unsigned i = 0; i < 2; i++) {
        put64(doorbell_record(node, node->next_record++),
              number << 8 | (type + i) << 5);
    }
    return node->next_record - 2;
}

Cq create_cq(Node *node, uint32_t number, unsigned log_entries)
{
    Cq cq = {
        .node = node,
        .number = number,
        .entries = 1 << log_entries,
        .ring = new_ring(node, 1 << log_entries),
        .record = new_records(node, number, 1),
    };

    put32(node->in, 0x40000);
    put64(node->in + 0x04, cq.ring);
    put32(node->in + 0x0c, log_entries << 24 | KERNEL_UAR);
    put32(node->in + 0x10, EQ);
    put32(node->in + 0x14, EQ);
    put32(node->in + 0x18, PD);
    put32(node->in + 0x1c, node->dma_key);
    put32(node->in + 0x30, number);
    put32(node->in + 0x34, cq.record);
    put32(node->in + 0x38, cq.record + 1);
    expect_ok(command(node, SW2HW_CQ, number));
    return cq;
}

const uint8_t *poll_cq(Cq *cq)
{
    Node *node = cq->node;
    const uint8_t *entry =
        take_entry(node->ram + cq->ring + cq->consumed % cq->entries * 32);

    if (entry) {
        put32(doorbell_record(node, cq->record), ++cq->consumed);
    }
    if (entry && !node->mem_free) {
        node_ring(node, KERNEL_UAR, 0x20, 1 << 24 | cq->number, 0);
    }
    return entry;
}

void arm_cq(Cq *cq, bool solicited, unsigned sequence)
{
    Node *node = cq->node;

    if (node->mem_free) {
        put_bits(doorbell_record(node, cq->record + 1) + 4, 2, 0,
                 2 - solicited);
        node_ring(node, KERNEL_UAR, 0x20,
                  sequence << 28 | (2 - solicited) << 24 | cq->number,
                  cq->consumed);
    } else {
        node_ring(node, KERNEL_UAR, 0x20, (2 + solicited) << 24 | cq->number,
                  UINT32_MAX);
    }
}

const uint8_t *expect_completion(Qp *qp, uint8_t syndrome)
{
    const uint8_t *entry = poll_cq(&qp->cq);

    g_assert_nonnull(entry);
    g_assert_cmphex(get32(entry), ==, qp->number);
    g_assert_cmphex(entry[0x1c] >= 0xfe ? entry[0x10] : 0, ==, syndrome);
    return entry;
}

static uint8_t *slot(Qp *qp, uint32_t queue, uint16_t count)
{
    return qp->node->ram + qp->buffer + queue + count % SLOTS * STRIDE;
}

static Qp new_queues(Node *node, unsigned service, uint32_t number)
{
    Qp qp = {
        .node = node,
        .number = number,
        .service = service,
        .buffer = node_alloc(node, 2 * SEND_QUEUE),
        .record = new_records(node, number, service == SRQ ? 4 : 3),
    };

    qp.key = register_pages(node, 0, 2 * SEND_QUEUE, 12,
                            &(uint64_t) { qp.buffer }, 1);
    for (unsigned i = 0; i < SLOTS; i++) {
        put32(slot(&qp, 0, i), (i + 1) % SLOTS * STRIDE | !node->mem_free);
    }
    return qp;
}

Qp create_srq(Node *node, uint32_t number)
{
    Qp srq = new_queues(node, SRQ, number);
    uint8_t *in = node->in;

    if (node->mem_free) {
        put32(in, 3 << 24 | number);
        put32(in + 0x04, srq.key);
        put32(in + 0x08, srq.record + 1);
        put32(in + 0x0c, 3 << 29 | KERNEL_UAR);
        put32(in + 0x18, PD);
    } else {
        put32(in + 0x04, STRIDE / 16);
        put32(in + 0x08, PD);
        put32(in + 0x0c, srq.key);
        put32(in + 0x10, KERNEL_UAR);
    }
    expect_ok(command(node, SW2HW_SRQ, number));
    return srq;
}

Qp prepare_qp(Node *node, unsigned service, uint32_t number)
{
    uint8_t *context = node->in + 8;
    Qp qp = new_queues(node, service, number);

    qp.cq = create_cq(node, 0x330080 + number % 64, 4);
    put32(context, service << 16 | 3 << 11);
    put32(context + 0x08, 0x001b1b00); /* SLOTS of STRIDE in both queues */
    put32(context + 0x0c, KERNEL_UAR);
    put32(context + 0x20, 1 << 24);
    put32(context + 0x64, PD);
    put32(context + 0x6c, qp.key);
    put32(context + 0x70, 8); /* signal every send */
    put32(context + 0x7c, qp.cq.number);
    put32(context + 0x80, SEND_QUEUE);
    put32(context + 0x84, qp.record);
    put32(context + 0x90, 0xe008); /* allow everything; signal every receive */
    put32(context + 0x9c, qp.cq.number);
    put32(context + 0xa4, qp.record + 1);
    put32(context + 0xa8, QKEY);
    return qp;
}

Qp create_qp(Node *node, unsigned service, uint32_t number)
{
    Qp qp = prepare_qp(node, service, number);

    expect_ok(command(node, RST2INIT, number));
    return qp;
}

void destroy_qp(Qp *qp)
{
    expect_ok(command_with(qp->node, TO_RST, 3, 0, qp->number));
    expect_ok(command(qp->node, HW2SW_CQ, qp->cq.number));
}

void connect_qp(Qp *qp, uint32_t remote, uint8_t rnr_retries)
{
    Node *node = qp->node;
    uint8_t *context = node->in + 8;

    put32(node->in, 0x41); /* with the RNR timer and an alternate path */
    context[0x08] = qp->service >= UD ? 4 << 5 | 11 : 1 << 5 | 31;
    put32(context + 0x14, remote);
    put32(context + 0x24, node->peer->lid);
    put32(context + 0x40, 1 << 24);
    put32(context + 0x44, node->peer->lid);
    put32(context + 0x90, 2 << 21 | 0x10); /* 4 reads, and no credits */
    put32(context + 0x94, 14 << 24 | FIRST_PSN); /* wait 1.28 ms on RNR */
    put32(context + 0x98, node->table_base + RDB_TABLE + qp->number % 64 * 128);
    expect_ok(command(node, INIT2RTR, qp->number));

    put32(context + 0x24, (uint32_t)rnr_retries << 29);
    put32(context + 0x28, 10 << 27); /* time out after 4 ms */
    put32(context + 0x70, 0xa947e000); /* 4 reads, 7 retries, every opcode */
    put32(context + 0x78, FIRST_PSN);
    expect_ok(command(node, RTR2RTS, qp->number));
}

void connect_pair(Rig *rig, unsigned service, Qp *a, Qp *b)
{
    bring_up_fabric(rig);
    *a = create_qp(&rig->a, service, 0x110404);
    *b = create_qp(&rig->b, service, 0x220405);
    connect_qp(a, b->number, 7);
    connect_qp(b, a->number, 7);
    rig->packets = 0;
}

unsigned qp_state(Qp *qp)
{
    expect_ok(command(qp->node, QUERY_QP, qp->number));
    return qp->node->out[8] >> 4;
}

static uint8_t *put_pointer(uint8_t *p, uint32_t length, uint32_t key,
                            uint64_t addr)
{
    put32(p, length);
    put32(p + 4, key);
    put64(p + 8, addr);
    return p + 16;
}

static uint8_t *put_datagram(Qp *qp, uint8_t *p, const Request *request)
{
    Node *node = qp->node;
    uint8_t *vector = p;

    if (!node->mem_free) {
        vector = node->ram + qp->buffer + ADDRESS_VECTORS +
                 qp->sends % SLOTS * 32;
        put_pointer(p, 0, node->dma_key, vector - node->ram);
    }
    put32(vector, 1 << 24 | PD);
    put32(vector + 0x04, node->peer->lid);
    put32(vector + 0x08, 3 << 12);
    put32(vector + 0x1c, 2);
    put32(p + 0x20, request->dest_qp);
    if (request->multicast) {
        put32(vector + 0x04, 1 << 23 | GROUP_LID);
        memcpy(vector + 0x10, GROUP_MGID, 16);
        put32(p + 0x20, 0xffffff);
    }
    put32(p + 0x24, request->qkey);
    return p + 48;
}

uint8_t *write_send(Qp *qp, Request request)
{
    Node *node = qp->node;
    uint8_t *wqe = slot(qp, SEND_QUEUE, qp->sends), *p = wqe + 16;
    uint8_t *previous = slot(qp, SEND_QUEUE, qp->sends - 1);
    bool first = qp->sends++ == qp->rung;

    memset(wqe, 0, STRIDE);
    if (qp->service == UD) {
        p = put_datagram(qp, p, &request);
    } else if ((request.opcode & ~1) != SEND) {
        put64(p, request.remote_addr);
        put32(p + 8, request.rkey ?: node->peer->dma_key);
        p += 16;
    }
    if (request.opcode == FETCH_ADD || request.opcode == COMPARE_SWAP) {
        put64(p, request.operand);
        p += 16;
    }
    if (request.length) {
        p = put_pointer(p, request.length, request.key ?: node->dma_key,
                        request.addr);
    }
    put32(previous, (wqe - node->ram - qp->buffer) | request.opcode);
    put32(previous + 4, (first || node->mem_free) << 7 | (p - wqe) / 16);
    if (first) {
        qp->first_link[0] = get32(previous);
        qp->first_link[1] = (p - wqe) / 16;
    }
    return wqe;
}

uint8_t *write_mad(Qp *qp, unsigned special_number, const uint8_t *mad)
{
    uint8_t frame[IH_MAX_FRAME], *wqe;
    IhPacket packet = {
        .vl = special_number ? 0 : 15, .dlid = qp->node->peer->lid,
        .service = IH_UD, .operation = IH_SEND_ONLY, .pkey = 0xffff,
        .dest_qp = special_number, .source_qp = special_number,
        .qkey = 0x80010000, .payload = mad, .length = 256,
    };
    size_t len = ih_packet_encode(&packet, frame);

    memcpy(qp->node->ram + qp->buffer + MLX_FRAME, frame, len);
    wqe = write_send(qp, (Request) {
        SEND, qp->buffer + MLX_FRAME, .length = len
    });
    put32(wqe + 0x08, !special_number << 17);
    put16(wqe + 0x0c, packet.dlid);
    return wqe;
}

void ring_send(Qp *qp)
{
    uint32_t word0 = qp->first_link[0];

    if (qp->node->mem_free) {
        put32(doorbell_record(qp->node, qp->record), qp->sends);
        word0 = (qp->sends - qp->rung) << 24 | qp->rung << 8 | (word0 & 0x1f);
    }
    qp->rung = qp->sends;
    node_ring(qp->node, KERNEL_UAR, 0x10, word0,
              qp->number << 8 | qp->first_link[1]);
}

void post_send(Qp *qp, Request request)
{
    write_send(qp, request);
    ring_send(qp);
    rig_run(qp->node->rig, MILLISECOND);
}

void post_receive(Qp *qp, uint32_t addr, uint32_t length)
{
    Node *node = qp->node;
    uint8_t *wqe = slot(qp, 0, qp->receives);

    put_pointer(put_pointer(wqe + 16, length, node->dma_key, addr), 0, 0x100,
                0);
    put32(doorbell_record(node, qp->record + 1), ++qp->receives);
    if (!node->mem_free) {
        put32(wqe + 4, 0x80);
        put32(slot(qp, 0, qp->receives - 2) + 4, 0x82);
        node_ring(node, KERNEL_UAR, 0x18,
                  (wqe - node->ram - qp->buffer) | (qp->service == SRQ ? 0 : 2),
                  qp->number << 8 | 1);
    }
}

void inject_packet(Node *node, IhPacket packet)
{
    uint8_t frame[IH_MAX_FRAME];

    packet.dlid = packet.dlid ?: node->lid;
    packet.slid = node->peer->lid;
    packet.pkey = 0xffff;
    ih_card_receive(node->card, IH_FRAME_PACKET, 1, frame,
                    ih_packet_encode(&packet, frame));
    rig_run(node->rig, 10 * MICROSECOND);
}
