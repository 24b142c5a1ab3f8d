/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues. */
#include "../base/base.h"
#include "../memory/memory.h"
#include "events.h"

enum {
    TAVOR_ADVANCE = 1,
    TAVOR_ARM = 2,
    TAVOR_ARM_SOLICITED = 3,
    TAVOR_SET_CONSUMER = 4,
    TAVOR_ARM_SEVERAL = 5,
};

enum {
    MEM_FREE_ARM_SOLICITED = 1,
    MEM_FREE_ARM = 2,
    MEM_FREE_ARM_SEVERAL = 3,
};

#define USE_KNOWN_CONSUMER UINT32_MAX
#define CONTEXT_STATE_FIRED 0xa
#define OPCODE_SEND_ERROR 0xff
#define OPCODE_RECEIVE_ERROR 0xfe

/* What a real MT25204 left in an error entry's undefined bits. */
#define NOISE_VENDOR_CODE 0x6f
#define NOISE_DOORBELL_COUNT 0x3410
#define NOISE_FLAGS 0x10

static uint32_t outstanding(const IhCq *cq)
{
    return cq->producer - cq->consumer;
}

static bool is_after(uint32_t count, uint32_t other)
{
    return (int32_t)(count - other) > 0;
}

static void notify(IhCard *card, IhCq *cq)
{
    IhEvent event = { .type = IH_EVENT_COMPLETION, .data = { cq->number } };

    cq->state = IH_CQ_FIRED;
    cq->fired_sequence = cq->armed_sequence;
    cq->notified = cq->solicited = cq->producer;
    if (cq->completion_eq) {
        ih_eq_post(card, cq->completion_eq, &event);
    }
}

/* Only entries from @position on, and since the last event, count. */
static void notify_if_due(IhCard *card, IhCq *cq, uint32_t position)
{
    uint32_t seen = is_after(position, cq->notified) ? position : cq->notified;

    if ((cq->state == IH_CQ_ARMED && is_after(cq->producer, seen)) ||
        (cq->state == IH_CQ_ARMED_SOLICITED && is_after(cq->solicited, seen)) ||
        (cq->state == IH_CQ_ARMED_SEVERAL &&
         !is_after(cq->wanted, cq->producer))) {
        notify(card, cq);
    }
}

static void arm(IhCard *card, IhCq *cq, IhCqState state, uint32_t position)
{
    /* A wider arming overrides a narrower one, and not the reverse. */
    cq->state = cq->state == IH_CQ_FIRED ? state : MAX(cq->state, state);
    notify_if_due(card, cq, position);
}

static void advance_consumer(IhCard *card, IhCq *cq, uint32_t count)
{
    if (count > outstanding(cq)) {
        ih_breach(card, cq->uar, "cq-consumer-ahead",
                  "CQ %#x: %u entries freed of %u", cq->number, count,
                  outstanding(cq));
        return;
    }
    cq->consumer += count;
    /* Keep the marks within reach of a comparison that wraps. */
    if (is_after(cq->consumer, cq->notified)) {
        cq->notified = cq->consumer;
    }
    if (is_after(cq->consumer, cq->solicited)) {
        cq->solicited = cq->consumer;
    }
}

static void read_consumer(IhCard *card, IhCq *cq)
{
    uint64_t record;

    if (ih_mem_free(card) && !cq->ignore_overrun &&
        ih_record_read(card, cq->uar, cq->consumer_record,
                       IH_RECORD_CQ_CONSUMER, cq->number, &record)) {
        advance_consumer(card, cq, (uint32_t)(record >> 32) - cq->consumer);
    }
}

static void tavor_doorbell(IhCard *card, IhCq *cq, unsigned command,
                           uint32_t parameter)
{
    uint32_t position = cq->consumer;

    switch (command) {
    case TAVOR_ADVANCE:
        advance_consumer(card, cq, parameter + 1);
        return;
    case TAVOR_SET_CONSUMER:
        advance_consumer(card, cq, (parameter - position) % cq->ring.entries);
        return;
    case TAVOR_ARM:
    case TAVOR_ARM_SOLICITED:
        if (parameter != USE_KNOWN_CONSUMER) {
            position += (parameter + 1 - position) % cq->ring.entries;
        }
        /* Correct software can race with the disarm, so this is no breach. */
        if (cq->state != IH_CQ_FIRED) {
            arm(card, cq,
                command == TAVOR_ARM ? IH_CQ_ARMED : IH_CQ_ARMED_SOLICITED,
                position);
        }
        return;
    case TAVOR_ARM_SEVERAL:
        if (cq->state != IH_CQ_FIRED) {
            cq->wanted = position + parameter;
            arm(card, cq, IH_CQ_ARMED_SEVERAL, position);
        }
        return;
    default:
        ih_drop_doorbell(card, cq->uar, "doorbell-command",
                         "CQ %#x, command %u", cq->number, command);
    }
}

static void mem_free_doorbell(IhCard *card, IhCq *cq, uint32_t word0,
                              uint32_t counter)
{
    static const IhCqState states[8] = {
        [MEM_FREE_ARM_SOLICITED] = IH_CQ_ARMED_SOLICITED,
        [MEM_FREE_ARM] = IH_CQ_ARMED,
        [MEM_FREE_ARM_SEVERAL] = IH_CQ_ARMED_SEVERAL,
    };
    IhCqState state = states[bits(word0, 26, 24)];
    unsigned sequence = bits(word0, 29, 28);
    uint64_t record;

    if (!state) {
        ih_drop_doorbell(card, cq->uar, "doorbell-command", "CQ doorbell %08x",
                         word0);
        return;
    }
    if (!ih_record_read(card, cq->uar, cq->arm_record, IH_RECORD_CQ_ARM,
                        cq->number, &record)) {
        return;
    }
    if (!bits(record, 2, 0)) {
        ih_drop_doorbell(card, cq->uar, "cq-arm-record-blank", "CQ %#x",
                         cq->number);
        return;
    }
    /* Software has yet to see the event for this sequence number. */
    if (sequence == cq->fired_sequence) {
        return;
    }
    cq->armed_sequence = sequence;
    cq->wanted = counter + 1;
    arm(card, cq, state, counter);
}

void ih_cq_doorbell(IhCard *card, uint32_t uar, uint32_t word0, uint32_t word1)
{
    IhCq *cq = ih_cq_find(card, bits(word0, 23, 0));

    if (!cq || cq->uar != uar) {
        ih_drop_doorbell(card, uar,
                         cq ? "doorbell-wrong-page" : "doorbell-no-queue",
                         "CQ %#x on page %u", bits(word0, 23, 0), uar);
    } else if (ih_mem_free(card)) {
        mem_free_doorbell(card, cq, word0, word1);
    } else {
        tavor_doorbell(card, cq, bits(word0, 31, 24), word1);
    }
}

void ih_cq_fail(IhCard *card, IhCq *cq, IhRingStatus status)
{
    IhEvent event = {
        .type = IH_EVENT_CQ_ERROR,
        .data = { cq->number, 0, status == IH_RING_OVERFLOW ? 1 : 2 },
    };

    cq->status = status;
    if (ih_mem_free(card)) {
        ih_event(card, &event);
    } else if (cq->error_eq) {
        ih_eq_post(card, cq->error_eq, &event);
    }
}

static void encode(const IhCard *card, const IhCompletion *completion,
                   uint8_t *entry)
{
    put32(entry, completion->qpn);
    put32(entry + 0x18, completion->wqe);
    if (completion->syndrome) {
        entry[0x10] = completion->syndrome;
        entry[0x11] = NOISE_VENDOR_CODE;
        put16(entry + 0x12, ih_mem_free(card) ? NOISE_DOORBELL_COUNT
                                              : completion->doorbell_count);
        entry[0x1c] = completion->is_send ? OPCODE_SEND_ERROR
                                          : OPCODE_RECEIVE_ERROR;
        entry[0x1d] = NOISE_FLAGS;
        return;
    }
    put32(entry + 0x08, completion->source_qp);
    entry[0x04] = completion->checksum >> 8;
    entry[0x08] = completion->checksum;
    put_bits(entry + 0x0c, 31, 28, completion->sl);
    put_bits(entry + 0x0c, 24, 24, completion->ip_ok);
    put_bits(entry + 0x0c, 23, 23, completion->has_grh);
    put_bits(entry + 0x0c, 22, 16, completion->path_bits);
    put_bits(entry + 0x0c, 15, 0, completion->slid);
    put32(entry + 0x10, completion->immediate);
    put32(entry + 0x14, completion->byte_count);
    entry[0x1c] = completion->opcode;
    put_bits(entry + 0x1c, 23, 23, completion->is_send);
}

bool ih_cq_push(IhCard *card, IhCq *cq, const IhCompletion *completion)
{
    uint8_t entry[IH_RING_ENTRY] = { 0 };

    ih_diag_count_completion(card, completion);
    ih_explain_completion(card, completion);
    if (cq->status == IH_RING_OVERFLOW) {
        ih_diag_count(card, IH_DIAG_LOST_COMPLETIONS);
    }
    if (cq->status) {
        return false;
    }
    ih_trace(card, "completion cq=%#x qp=%#x %s wqe=%#x syndrome=%#x bytes=%u",
             cq->number, completion->qpn,
             completion->is_send ? "send" : "receive", completion->wqe,
             completion->syndrome, completion->byte_count);
    read_consumer(card, cq);
    if (!cq->ignore_overrun) {
        if (outstanding(cq) >= cq->ring.entries - 1) {
            ih_diag_count(card, IH_DIAG_LOST_COMPLETIONS);
            ih_explain(card, "full-cq",
                       "CQ %#x has overrun: it holds %u completions, and none "
                       "was polled to make room for one of QP %#x",
                       cq->number, outstanding(cq), completion->qpn);
            ih_cq_fail(card, cq, IH_RING_OVERFLOW);
            return false;
        }
        if (!ih_ring_slot_is_free(card, &cq->ring, cq->producer)) {
            ih_breach(card, cq->uar, "cq-slot-not-returned", "CQ %#x, entry %u",
                      cq->number, cq->producer % cq->ring.entries);
        }
    }
    encode(card, completion, entry);
    if (ih_uar_is_privileged(cq->uar)) {
        ih_lie(card, IH_LIE_COMPLETIONS, entry, sizeof(entry));
    }
    if (!ih_ring_write(card, &cq->ring, cq->producer, entry)) {
        ih_breach(card, cq->uar, "cq-ring-unreachable", "CQ %#x", cq->number);
        ih_cq_fail(card, cq, IH_RING_WRITE_FAILED);
        return false;
    }
    cq->producer++;
    card->stats.completions++;
    if (completion->solicited || completion->syndrome) {
        cq->solicited = cq->producer;
    }
    notify_if_due(card, cq, cq->consumer);
    return true;
}

/* The fields that SW2HW_CQ and RESIZE_CQ share. */
static const char *decode_ring(IhRing *ring, const uint8_t *in)
{
    unsigned log_size = get_bits(in + 0x0c, 28, 24);

    ring->start = get64(in + 0x04);
    ring->entries = BIT(log_size);
    ring->key = get32(in + 0x1c);
    if (!log_size || log_size > IH_LOG_MAX_RING) {
        return "the size is out of range";
    }
    return ring->start % IH_RING_ENTRY ? "the ring is misaligned" : NULL;
}

static bool decode_eq(IhCard *card, const uint8_t *word, IhEq **eq)
{
    uint32_t number = get_bits(word, 7, 0);

    *eq = ih_eq_find(card, number);
    return *eq || number >= IH_MAX_EQS;
}

static const char *decode(IhCard *card, IhCq *cq, const uint8_t *in)
{
    bool mem_free = ih_mem_free(card);
    const char *flaw = decode_ring(&cq->ring, in);

    memcpy(cq->context, in, sizeof(cq->context));
    cq->ring.pd = get_bits(in + 0x18, 23, 0);
    cq->ring.translate = mem_free || get_bit(in, 18);
    cq->ignore_overrun = get_bit(in, 17);
    cq->uar = get_bits(in + 0x0c, 23, 0);
    cq->consumer = get32(in + 0x28);
    cq->producer = cq->notified = cq->solicited = cq->consumer;
    cq->consumer_record = get32(in + 0x34);
    cq->arm_record = get32(in + 0x38);

    if (flaw) {
        return flaw;
    }
    if (get_bits(in + 0x30, 23, 0) != cq->number) {
        return "the context has another CQ number";
    }
    if (!ih_uar_is_valid(card, cq->uar)) {
        return "the UAR page is reserved or out of range";
    }
    if (cq->consumer >= (mem_free ? 1 : cq->ring.entries)) {
        return "the consumer index is out of range";
    }
    if (!decode_eq(card, in + 0x14, &cq->completion_eq) ||
        (!mem_free && !decode_eq(card, in + 0x10, &cq->error_eq))) {
        return "the card does not own its EQ";
    }
    return NULL;
}

static bool claim_memory(IhCard *card, const IhCq *cq)
{
    if (!ih_record_hold(card, cq->uar, cq->consumer_record)) {
        return false;
    }
    if (ih_record_hold(card, cq->uar, cq->arm_record)) {
        if (ih_context_claim(card, IH_TABLE_CQC,
                             ih_cq_index(card, cq->number))) {
            return true;
        }
        ih_record_release(card, cq->uar, cq->arm_record);
    }
    ih_record_release(card, cq->uar, cq->consumer_record);
    return false;
}

static void count_in_eqs(IhCq *cq, int change)
{
    if (cq->completion_eq) {
        cq->completion_eq->cqs += change;
    }
    if (cq->error_eq) {
        cq->error_eq->cqs += change;
    }
}

IhStatus ih_cmd_sw2hw_cq(IhCard *card, IhCommand *cmd)
{
    uint32_t index = ih_cq_index(card, cmd->in_mod);
    IhStatus status = ih_table_check_index(card, IH_TABLE_CQC, index);
    IhCq cq = { .number = cmd->in_mod, .serial = ++card->serial };
    const char *flaw;

    if (status) {
        return status;
    }
    if (ih_lookup(card->cqs, index)) {
        return ih_reject(card, IH_BAD_RES_STATE, "cq-ownership",
                         "the card owns the CQ already");
    }
    flaw = decode(card, &cq, cmd->in);
    if (flaw) {
        return ih_reject(card, IH_BAD_PARAM, "cq-context", "%s", flaw);
    }
    if (!claim_memory(card, &cq)) {
        return IH_BAD_PARAM;
    }
    ih_mr_hold(card, cq.uar, cq.ring.key);
    count_in_eqs(&cq, 1);
    g_hash_table_insert(card->cqs, GUINT_TO_POINTER(index),
                        g_memdup2(&cq, sizeof(cq)));
    return IH_OK;
}

static IhStatus find_for_command(IhCard *card, const IhCommand *cmd, IhCq **cq)
{
    uint32_t index = ih_cq_index(card, cmd->in_mod);
    IhStatus status = ih_table_check_index(card, IH_TABLE_CQC, index);

    *cq = ih_cq_find(card, cmd->in_mod);
    if (!status && !*cq) {
        return ih_reject(card, IH_BAD_RES_STATE, "cq-ownership",
                         "the card does not own the CQ");
    }
    return status;
}

static unsigned context_state(const IhCard *card, const IhCq *cq)
{
    switch (cq->state) {
    case IH_CQ_DISARMED:
        return 0;
    case IH_CQ_FIRED:
        return CONTEXT_STATE_FIRED;
    case IH_CQ_ARMED_SOLICITED:
        return ih_mem_free(card) ? 6 : 4;
    default:
        return ih_mem_free(card) ? 9 : 1;
    }
}

IhStatus ih_cmd_query_cq(IhCard *card, IhCommand *cmd)
{
    IhCq *cq;
    IhStatus status = find_for_command(card, cmd, &cq);
    uint32_t index_mask;

    if (status) {
        return status;
    }
    index_mask = ih_mem_free(card) ? UINT32_MAX : cq->ring.entries - 1;
    memcpy(cmd->out, cq->context, sizeof(cq->context));
    put_bits(cmd->out, 31, 28, cq->status);
    put_bits(cmd->out, 11, 8, context_state(card, cq));
    put64(cmd->out + 0x04, cq->ring.start);
    put_bits(cmd->out + 0x0c, 28, 24, g_bit_storage(cq->ring.entries) - 1);
    put32(cmd->out + 0x1c, cq->ring.key);
    put32(cmd->out + 0x20, cq->notified & index_mask);
    put32(cmd->out + 0x24, cq->solicited & index_mask);
    put32(cmd->out + 0x28, cq->consumer & index_mask);
    put32(cmd->out + 0x2c, cq->producer & index_mask);
    return IH_OK;
}

static void drop(IhCard *card, IhCq *cq)
{
    uint32_t index = ih_cq_index(card, cq->number);

    count_in_eqs(cq, -1);
    ih_mr_release(card, cq->uar, cq->ring.key);
    ih_record_release(card, cq->uar, cq->arm_record);
    ih_record_release(card, cq->uar, cq->consumer_record);
    ih_context_release(card, IH_TABLE_CQC, index);
    g_hash_table_remove(card->cqs, GUINT_TO_POINTER(index));
    g_free(cq);
}

IhStatus ih_cmd_hw2sw_cq(IhCard *card, IhCommand *cmd)
{
    IhStatus status = ih_cmd_query_cq(card, cmd);
    IhCq *cq = ih_cq_find(card, cmd->in_mod);

    if (status) {
        return status;
    }
    if (cq->queues) {
        return ih_reject(card, IH_RESOURCE_BUSY, "cq-in-use",
                         "%u work queues complete on the CQ", cq->queues);
    }
    drop(card, cq);
    return IH_OK;
}

/* Tavor counts modulo the ring's size, so a resize forgets the wraps. */
static void forget_wraps(IhCq *cq)
{
    uint32_t wrapped = cq->producer & ~(cq->ring.entries - 1);

    cq->producer -= wrapped;
    cq->consumer -= wrapped;
    cq->notified -= wrapped;
    cq->solicited -= wrapped;
    cq->wanted -= wrapped;
}

IhStatus ih_cmd_resize_cq(IhCard *card, IhCommand *cmd)
{
    IhCq *cq;
    IhStatus status = find_for_command(card, cmd, &cq);
    const char *flaw;
    IhRing ring;

    if (status) {
        return status;
    }
    ring = cq->ring;
    flaw = decode_ring(&ring, cmd->in);
    if (flaw) {
        return ih_reject(card, IH_BAD_PARAM, "cq-context", "%s", flaw);
    }
    if (cq->status) {
        return IH_BAD_RES_STATE;
    }
    read_consumer(card, cq);
    if (outstanding(cq) >= ring.entries) {
        return IH_BAD_SIZE;
    }
    if (!ih_mem_free(card)) {
        forget_wraps(cq);
    }
    ih_mr_release(card, cq->uar, cq->ring.key);
    ih_mr_hold(card, cq->uar, ring.key);
    cq->ring = ring;
    return IH_OK;
}

void ih_cq_drop_all(IhCard *card)
{
    g_autoptr(GList) all = g_hash_table_get_values(card->cqs);

    for (GList *link = all; link; link = link->next) {
        drop(card, link->data);
    }
}
