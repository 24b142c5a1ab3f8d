/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reading a WQE, and moving the data that it points to.
 *
 * A request that makes no sense only fails. A WQE that is not well formed is
 * also a breach, since no request can excuse it.
 */
#include "../base/base.h"
#include "../facts/facts.h"
#include "../memory/memory.h"
#include "../ports/ports.h"
#include "queues.h"

#define TERMINATOR_KEY 0x100
#define TAVOR_TERMINATOR_KEY 1
#define TAVOR_EMPTY_LENGTH BIT(31)
#define INLINE_HEADER 4
#define ADDRESS_VECTOR_SIZE 32
#define DATAGRAM_UNITS 3

static bool read_raw(IhCard *card, const IhWqeBuffer *buffer, uint32_t addr,
                     uint8_t *raw, size_t len)
{
    IhAccess access = {
        buffer->key, buffer->pd, IH_LOCAL_READ,
        (uint64_t)buffer->addr_high << 32 | addr
    };

    return ih_mr_read(card, &access, raw, len);
}

IhWqeRef ih_wqe_read_link(IhCard *card, const IhWqeBuffer *buffer,
                          uint32_t addr)
{
    uint8_t raw[8];

    if (!read_raw(card, buffer, addr, raw, sizeof(raw))) {
        return (IhWqeRef) { 0 };
    }
    return ih_wqe_link(raw);
}

IhWqe *ih_wqe_fetch(IhCard *card, const IhWqeBuffer *buffer, IhWqeRef ref)
{
    size_t units = MAX(ref.units, 1);
    IhWqe *wqe = g_malloc(sizeof(*wqe) +
                          units * (sizeof(IhSegment) + IH_WQE_UNIT));

    *wqe = (IhWqe) {
        .ref = ref,
        .pd = buffer->pd,
        .segments = (IhSegment *)(wqe + 1),
    };
    wqe->raw = (uint8_t *)(wqe->segments + units);
    if (!read_raw(card, buffer, ref.addr, wqe->raw, units * IH_WQE_UNIT)) {
        ih_wqe_free(wqe);
        return NULL;
    }
    return wqe;
}

void ih_wqe_free(void *wqe)
{
    g_free(wqe);
}

static IhSyndrome malformed(IhCard *card, uint32_t uar, const IhWqe *wqe,
                            const char *flaw)
{
    ih_breach(card, uar, "wqe-malformed", "at %#x, opcode %#x, %u units: %s",
              wqe->ref.addr, wqe->ref.opcode, wqe->ref.units, flaw);
    return IH_LOCAL_OPERATION_ERROR;
}

static void add_pointer(IhCard *card, uint32_t uar, IhWqe *wqe,
                        const uint8_t *raw)
{
    IhSegment segment = {
        .length = get32(raw), .key = get32(raw + 4), .addr = get64(raw + 8),
    };

    if (!segment.length) {
        ih_breach(card, uar, "wqe-empty-segment", "in the WQE at %#x",
                  wqe->ref.addr);
        if (ih_mem_free(card)) {
            return;
        }
        segment.length = TAVOR_EMPTY_LENGTH;
    }
    wqe->segments[wqe->segment_count++] = segment;
    wqe->length += segment.length;
}

static IhSyndrome parse_data(IhCard *card, uint32_t uar, IhWqe *wqe,
                             unsigned unit)
{
    while (unit < wqe->ref.units) {
        const uint8_t *raw = wqe->raw + unit * IH_WQE_UNIT;
        uint32_t length = get_bits(raw, 9, 0);

        if (!get_bit(raw, 31)) {
            add_pointer(card, uar, wqe, raw);
            unit++;
            continue;
        }
        unit += (INLINE_HEADER + length + IH_WQE_UNIT - 1) / IH_WQE_UNIT;
        if (unit > wqe->ref.units) {
            return malformed(card, uar, wqe, "inline data overruns it");
        }
        if (ih_wqe_awaits_data(&wqe->ref)) {
            return malformed(card, uar, wqe, "it cannot take inline data");
        }
        wqe->segments[wqe->segment_count++] = (IhSegment) {
            .inline_data = raw + INLINE_HEADER, .length = length,
        };
        wqe->length += length;
    }
    return IH_SUCCESS;
}

static bool read_tavor_vector(IhCard *card, const IhWqe *wqe,
                              const uint8_t *segment, uint8_t *vector)
{
    IhAccess access = {
        get32(segment + 4), wqe->pd, IH_LOCAL_READ, get64(segment + 8)
    };

    return ih_mr_read(card, &access, vector, ADDRESS_VECTOR_SIZE);
}

static IhSyndrome parse_datagram(IhCard *card, IhQp *qp, IhWqe *wqe)
{
    const uint8_t *segment = wqe->raw + IH_WQE_UNIT;
    uint8_t vector[ADDRESS_VECTOR_SIZE];
    uint32_t uar = qp->attr.uar;
    IhPath *path = &wqe->path;

    if (ih_mem_free(card)) {
        memcpy(vector, segment, sizeof(vector));
    } else if (get64(segment + 8) % ADDRESS_VECTOR_SIZE) {
        return malformed(card, uar, wqe, "the address vector is misaligned");
    } else if (!read_tavor_vector(card, wqe, segment, vector)) {
        return IH_LOCAL_PROTECTION_ERROR;
    }
    ih_fact_vector(card, qp, wqe, vector);
    ih_path_decode(path, vector);
    wqe->dest_qp = get_bits(segment + 0x20, 23, 0);
    wqe->qkey = get_bit(segment + 0x24, 31) ? qp->attr.qkey
                                            : get32(segment + 0x24);

    if (get_bits(vector, 23, 0) != wqe->pd ||
        (card->hca.check_av_port && path->port != qp->attr.path.port)) {
        return IH_LOCAL_OPERATION_ERROR;
    }
    if (path->has_grh && path->gid_index / IH_GIDS + 1 != path->port) {
        return malformed(card, uar, wqe, "the GID is another port's");
    }
    if (!path->has_grh && ih_mem_free(card) && !get32(vector + 0x1c)) {
        return malformed(card, uar, wqe, "the vector's last word is zero");
    }
    path->gid_index %= IH_GIDS;
    return wqe->length > 256u << get_bits(vector + 8, 13, 12)
               ? IH_LOCAL_LENGTH_ERROR
               : IH_SUCCESS;
}

static bool is_permitted(const IhQp *qp, unsigned opcode)
{
    const IhQpAttributes *attr = &qp->attr;

    switch (opcode) {
    case IH_WQE_NOP:
    case IH_WQE_SEND:
    case IH_WQE_SEND_IMMEDIATE:
        return true;
    case IH_WQE_WRITE:
    case IH_WQE_WRITE_IMMEDIATE:
        return ih_qp_is_connected(qp) && attr->may_write;
    case IH_WQE_READ:
        return attr->service == IH_RC && attr->may_read;
    case IH_WQE_COMPARE_SWAP:
    case IH_WQE_FETCH_ADD:
        return attr->service == IH_RC && attr->may_atomic;
    default:
        return false;
    }
}

/* How many units come before the data. */
static unsigned header_units(const IhQp *qp, const IhWqeRef *ref)
{
    if (ih_wqe_is_atomic(ref)) {
        return 3;
    }
    if (ref->opcode == IH_WQE_SEND || ref->opcode == IH_WQE_SEND_IMMEDIATE) {
        return qp->attr.service == IH_UD ? 1 + DATAGRAM_UNITS : 1;
    }
    return ref->opcode == IH_WQE_NOP ? 1 : 2;
}

static IhAccess segment_access(const IhWqe *wqe, const IhSegment *segment,
                               IhRight right, uint64_t offset)
{
    return (IhAccess) { segment->key, wqe->pd, right, segment->addr + offset };
}

static IhSyndrome check_data(IhCard *card, const IhQp *qp, const IhWqe *wqe)
{
    IhRight right = ih_wqe_awaits_data(&wqe->ref) ? IH_LOCAL_WRITE
                                                  : IH_LOCAL_READ;
    uint64_t limit = qp->attr.max_message;

    if (qp->attr.service == IH_MLX) {
        limit = IH_MAX_FRAME;
    } else if (qp->attr.service == IH_UD) {
        limit = MIN(limit, IH_MAX_MTU);
    }
    if (wqe->length > limit ||
        (ih_wqe_is_atomic(&wqe->ref) && wqe->length != IH_ATOMIC_SIZE)) {
        return IH_LOCAL_LENGTH_ERROR;
    }
    for (unsigned i = 0; i < wqe->segment_count; i++) {
        const IhSegment *segment = &wqe->segments[i];
        IhAccess access = segment_access(wqe, segment, right, 0);

        if (!segment->inline_data &&
            !ih_mr_permits(card, &access, segment->length)) {
            return IH_LOCAL_PROTECTION_ERROR;
        }
    }
    return IH_SUCCESS;
}

static IhSyndrome parse_send(IhCard *card, IhQp *qp, IhWqe *wqe)
{
    const IhWqeRef *ref = &wqe->ref;
    unsigned headers = header_units(qp, ref);
    uint32_t uar = qp->attr.uar;
    uint32_t limit = ih_mem_free(card)
                         ? MIN(qp->attr.sq.stride, IH_MAX_WQE_MEM_FREE)
                         : IH_MAX_WQE_TAVOR;
    IhSyndrome syndrome;

    if (!is_permitted(qp, ref->opcode)) {
        /* No window can exist for a bind to succeed on. */
        return ref->opcode == IH_WQE_BIND ? IH_BIND_ERROR
                                          : IH_LOCAL_OPERATION_ERROR;
    }
    if (ref->units < headers || ref->units * IH_WQE_UNIT > limit) {
        return malformed(card, uar, wqe, "the size does not fit");
    }
    if (ref->opcode == IH_WQE_NOP) {
        return IH_SUCCESS;
    }
    syndrome = parse_data(card, uar, wqe, headers);
    if (syndrome) {
        return syndrome;
    }
    if (qp->attr.service == IH_UD) {
        syndrome = parse_datagram(card, qp, wqe);
    } else if (headers > 1) {
        wqe->remote_addr = get64(wqe->raw + 0x10);
        wqe->rkey = get32(wqe->raw + 0x18);
    }
    if (ih_wqe_is_atomic(ref)) {
        wqe->swap_add = get64(wqe->raw + 0x20);
        wqe->compare = get64(wqe->raw + 0x28);
    }
    return syndrome ? syndrome : check_data(card, qp, wqe);
}

void ih_wqe_parse_send(IhCard *card, IhQp *qp, IhWqe *wqe)
{
    wqe->signalled = qp->attr.signal_all_sends || get_bit(wqe->raw + 8, 3);
    wqe->solicited = get_bit(wqe->raw + 8, 1);
    wqe->immediate = get32(wqe->raw + 0x0c);
    wqe->syndrome = parse_send(card, qp, wqe);
    ih_fact_send(card, qp, wqe);
}

static bool is_terminator(const IhCard *card, const uint8_t *raw)
{
    uint32_t key = get32(raw + 4);

    if (ih_mem_free(card)) {
        return key == TERMINATOR_KEY;
    }
    return !get32(raw) &&
           (key == TERMINATOR_KEY || key == TAVOR_TERMINATOR_KEY);
}

void ih_wqe_parse_receive(IhCard *card, uint32_t uar, IhWqe *wqe,
                          bool terminated)
{
    wqe->signalled = !ih_mem_free(card) && get_bit(wqe->raw + 8, 3);
    if (!ih_mem_free(card) && !get32(wqe->raw)) {
        wqe->syndrome = malformed(card, uar, wqe, "its first word is zero");
        return;
    }
    for (unsigned unit = 1; unit < wqe->ref.units; unit++) {
        const uint8_t *raw = wqe->raw + unit * IH_WQE_UNIT;

        if (terminated && is_terminator(card, raw)) {
            return;
        }
        if (get_bit(raw, 31)) {
            wqe->syndrome = malformed(card, uar, wqe, "it has inline data");
            return;
        }
        add_pointer(card, uar, wqe, raw);
    }
}

static bool transfer(IhCard *card, const IhWqe *wqe, uint64_t offset,
                     uint8_t *buf, size_t len, IhRight right)
{
    for (unsigned i = 0; i < wqe->segment_count && len; i++) {
        const IhSegment *segment = &wqe->segments[i];
        IhAccess access = segment_access(wqe, segment, right, offset);
        size_t piece;

        if (offset >= segment->length) {
            offset -= segment->length;
            continue;
        }
        piece = MIN(len, segment->length - offset);
        if (segment->inline_data) {
            memcpy(buf, segment->inline_data + offset, piece);
        } else if (right == IH_LOCAL_READ
                       ? !ih_mr_read(card, &access, buf, piece)
                       : !ih_mr_write(card, &access, buf, piece)) {
            return false;
        }
        buf += piece;
        len -= piece;
        offset = 0;
    }
    return true;
}

bool ih_wqe_gather(IhCard *card, const IhWqe *wqe, uint64_t offset,
                   uint8_t *buf, size_t len)
{
    return transfer(card, wqe, offset, buf, len, IH_LOCAL_READ);
}

IhSyndrome ih_wqe_scatter(IhCard *card, const IhWqe *wqe, uint64_t offset,
                          const uint8_t *buf, size_t len)
{
    if (wqe->syndrome) {
        return wqe->syndrome;
    }
    if (offset + len > wqe->length) {
        return IH_LOCAL_LENGTH_ERROR;
    }
    return transfer(card, wqe, offset, (uint8_t *)buf, len, IH_LOCAL_WRITE)
               ? IH_SUCCESS
               : IH_LOCAL_PROTECTION_ERROR;
}
