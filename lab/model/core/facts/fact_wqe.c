/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The facts about work requests.
 *
 * A WQE's link changes when the next one is posted, and its padding holds
 * whatever the slot held before, so these are left out. So are a process's
 * WQEs, which no driver writes.
 */
#include "../base/base.h"
#include "../memory/memory.h"
#include "facts.h"

#define VECTOR_SIZE 32

static const IhField send_control[] = {
    IH_OPAQUE(0x00, 2),
    IH_EXACT("checksums", 0x08, 5, 4),
    IH_FLAG("signal", 0x08, 3),
    IH_FLAG("solicited", 0x08, 1),
    IH_FLAG("one", 0x08, 0),
    IH_OPAQUE(0x0c, 1),
    { 0 }
};

static const IhField mlx_control[] = {
    IH_OPAQUE(0x00, 2),
    IH_FLAG("vl15", 0x08, 17),
    IH_FLAG("keep_slid", 0x08, 16),
    IH_EXACT("rate", 0x08, 14, 12),
    IH_EXACT("sl", 0x08, 11, 8),
    IH_FLAG("signal", 0x08, 3),
    IH_NUMBER("dlid", 0x0c, 31, 16),
    IH_NUMBER("vcrc", 0x0c, 15, 0),
    { 0 }
};

static const IhField receive_control[] = {
    IH_OPAQUE_BITS(0x00, 31, 6),
    IH_EXACT("next_opcode", 0x00, 4, 0),
    IH_FLAG("dbd", 0x04, 7),
    IH_OPAQUE_BITS(0x04, 5, 0),
    IH_FLAG("signal", 0x08, 3),
    IH_OPAQUE(0x0c, 1),
    { 0 }
};

static const IhField address_vector[] = {
    IH_EXACT("port", 0x00, 25, 24),
    IH_NUMBER("pd", 0x00, 23, 0),
    IH_FLAG("grh", 0x04, 23),
    IH_EXACT("path_bits", 0x04, 22, 16),
    IH_NUMBER("dlid", 0x04, 15, 0),
    IH_EXACT("gid_index", 0x08, 21, 16),
    IH_EXACT("max_msg", 0x08, 13, 12),
    IH_EXACT("rate", 0x08, 11, 8),
    IH_NUMBER("hop_limit", 0x08, 7, 0),
    IH_EXACT("sl", 0x0c, 31, 28),
    IH_NUMBER("class_and_flow", 0x0c, 27, 0),
    IH_OPAQUE(0x10, 4),
    { 0 }
};

static const char *segment_kind(IhCard *card, const IhSegment *segment)
{
    return segment->inline_data ? "inline" : ih_mr_kind(card, segment->key);
}

static void note_segments(IhCard *card, const char *subject, const IhWqe *wqe)
{
    unsigned count = wqe->segment_count;

    ih_fact(card, subject, "segments=%s",
            count > 1 ? "several" : count ? "one" : "none");
    for (unsigned i = 0; i < count; i++) {
        ih_fact(card, subject, "a segment is %s",
                segment_kind(card, &wqe->segments[i]));
    }
}

static void note_mlx_segments(IhCard *card, const char *subject,
                              const IhWqe *wqe)
{
    const IhSegment *first = wqe->segments, *last;

    if (!wqe->segment_count) {
        return;
    }
    last = first + wqe->segment_count - 1;
    ih_fact(card, subject, "the headers are %s, %u bytes",
            segment_kind(card, first), first->length);
    ih_fact(card, subject, "the last segment is %s, %u bytes",
            segment_kind(card, last), last->length);
}

void ih_fact_send(IhCard *card, const IhQp *qp, const IhWqe *wqe)
{
    const char *service = ih_fact_service(qp->attr.service);
    bool mlx = qp->attr.service == IH_MLX;
    char subject[48];

    if (!ih_fact_watches(card, qp->attr.uar)) {
        return;
    }
    g_snprintf(subject, sizeof(subject), "send WQE [%s]", service);
    ih_fact(card, subject, "dbd=%u, fence=%u", wqe->ref.own_doorbell,
            wqe->ref.fence);
    ih_fact_fields(card, subject, mlx ? mlx_control : send_control, wqe->raw,
                   IH_WQE_UNIT);
    g_snprintf(subject, sizeof(subject), "send WQE [%s, opcode %#x]", service,
               wqe->ref.opcode);
    note_segments(card, subject, wqe);
    if (mlx) {
        note_mlx_segments(card, subject, wqe);
    } else if (wqe->ref.opcode == IH_WQE_FETCH_ADD) {
        ih_fact(card, subject, "compare=%s", ih_fact_zero(wqe->compare));
    }
}

void ih_fact_receive(IhCard *card, uint32_t uar, const char *queue,
                     const IhWqe *wqe)
{
    char subject[48];

    if (!ih_fact_watches(card, uar)) {
        return;
    }
    g_snprintf(subject, sizeof(subject), "receive WQE [%s]", queue);
    ih_fact_fields(card, subject, receive_control, wqe->raw, IH_WQE_UNIT);
    note_segments(card, subject, wqe);
    if (ih_mem_free(card)) {
        ih_fact(card, subject, "next_size=%u", ih_wqe_link(wqe->raw).units);
    }
    if (wqe->segment_count + 1 < wqe->ref.units) {
        const uint8_t *end = wqe->raw + (wqe->segment_count + 1) * IH_WQE_UNIT;

        ih_fact(card, subject, "ends at key %#x, length %s", get32(end + 4),
                ih_fact_zero(get32(end)));
    }
}

void ih_fact_vector(IhCard *card, const IhQp *qp, const IhWqe *wqe,
                    const uint8_t *vector)
{
    const uint8_t *segment = wqe->raw + IH_WQE_UNIT;
    const IhMemory *memory = &card->memory;
    const char *subject = "address vector";

    if (!ih_fact_watches(card, qp->attr.uar)) {
        return;
    }
    ih_fact_fields(card, subject, address_vector, vector, VECTOR_SIZE);
    if (!get_bit(vector + 0x04, 23)) {
        ih_fact(card, subject, "last word with no GRH=%#x",
                get32(vector + 0x1c));
    }
    if (!ih_mem_free(card)) {
        ih_fact(card, subject, "in %s memory, %s",
                range_within(get64(segment + 8), 1, memory->ddr_start,
                             memory->ddr_size) ? "the card's" : "host",
                ih_mr_kind(card, get32(segment + 4)));
    }
}

void ih_fact_mlx_packet(IhCard *card, const IhQp *qp, const IhPacket *packet)
{
    char subject[48];

    if (!ih_fact_watches(card, qp->attr.uar)) {
        return;
    }
    g_snprintf(subject, sizeof(subject), "headers [QP%d]",
               ih_qp_special_number(card, qp->number));
    ih_fact(card, subject, "vl=%u", packet->vl);
    ih_fact(card, subject, "slid=%#x", packet->slid);
    ih_fact(card, subject, "grh=%u", packet->has_grh);
    ih_fact(card, subject, "operation=%#x", packet->operation);
    ih_fact(card, subject, "solicited=%u", packet->solicited);
    ih_fact(card, subject, "migrated=%u", packet->migrated);
    ih_fact(card, subject, "pkey=%#x", packet->pkey);
    ih_fact(card, subject, "psn=%s", ih_fact_zero(packet->psn));
    ih_fact(card, subject, "qkey=%#x", packet->qkey);
}
