/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The wire format. */
#include <string.h>
#include <zlib.h>

#include "../bytes.h"
#include "packet.h"

#define BTH_SIZE 12
#define DETH_SIZE 8
#define RETH_SIZE 16
#define ATOMIC_ETH_SIZE 28
#define NEXT_HEADER_LOCAL 2
#define NEXT_HEADER_GLOBAL 3
#define GRH_PAYLOAD_LENGTH 4
#define GRH_HOP_LIMIT 7
/* x^16 + x^12 + x^3 + x + 1, least significant bit first. */
#define VCRC_POLYNOMIAL 0xd008

#define ONLY (IH_STARTS | IH_ENDS)

static const uint16_t operation_traits[IH_OPERATION_COUNT] = {
    [IH_SEND_FIRST] = IH_IS_SEND | IH_STARTS,
    [IH_SEND_MIDDLE] = IH_IS_SEND,
    [IH_SEND_LAST] = IH_IS_SEND | IH_ENDS,
    [IH_SEND_LAST_IMMEDIATE] = IH_IS_SEND | IH_ENDS | IH_HAS_IMMEDIATE,
    [IH_SEND_ONLY] = IH_IS_SEND | ONLY,
    [IH_SEND_ONLY_IMMEDIATE] = IH_IS_SEND | ONLY | IH_HAS_IMMEDIATE,
    [IH_WRITE_FIRST] = IH_IS_WRITE | IH_STARTS | IH_HAS_RETH,
    [IH_WRITE_MIDDLE] = IH_IS_WRITE,
    [IH_WRITE_LAST] = IH_IS_WRITE | IH_ENDS,
    [IH_WRITE_LAST_IMMEDIATE] = IH_IS_WRITE | IH_ENDS | IH_HAS_IMMEDIATE,
    [IH_WRITE_ONLY] = IH_IS_WRITE | ONLY | IH_HAS_RETH,
    [IH_WRITE_ONLY_IMMEDIATE] =
        IH_IS_WRITE | ONLY | IH_HAS_RETH | IH_HAS_IMMEDIATE,
    [IH_READ_REQUEST] = ONLY | IH_HAS_RETH,
    [IH_READ_FIRST] = IH_IS_RESPONSE | IH_STARTS | IH_HAS_AETH,
    [IH_READ_MIDDLE] = IH_IS_RESPONSE,
    [IH_READ_LAST] = IH_IS_RESPONSE | IH_ENDS | IH_HAS_AETH,
    [IH_READ_ONLY] = IH_IS_RESPONSE | ONLY | IH_HAS_AETH,
    [IH_ACKNOWLEDGE] = IH_IS_RESPONSE | ONLY | IH_HAS_AETH,
    [IH_ATOMIC_ACKNOWLEDGE] =
        IH_IS_RESPONSE | ONLY | IH_HAS_AETH | IH_HAS_ORIGINAL,
    [IH_COMPARE_SWAP] = ONLY | IH_HAS_ATOMIC,
    [IH_FETCH_ADD] = ONLY | IH_HAS_ATOMIC,
    [IH_SEND_LAST_INVALIDATE] = IH_IS_SEND | IH_ENDS | IH_HAS_IETH,
    [IH_SEND_ONLY_INVALIDATE] = IH_IS_SEND | ONLY | IH_HAS_IETH,
};

unsigned ih_packet_traits(const IhPacket *packet)
{
    return operation_traits[packet->operation];
}

static bool opcode_exists(IhService service, IhOperation operation)
{
    switch (service) {
    case IH_RC:
        return true; /* the responder answers a reserved one with a NAK */
    case IH_UC:
        return operation < IH_READ_REQUEST;
    case IH_UD:
        return operation == IH_SEND_ONLY || operation == IH_SEND_ONLY_IMMEDIATE;
    default:
        return false;
    }
}

static size_t extension_size(const IhPacket *packet)
{
    unsigned traits = ih_packet_traits(packet);

    return (packet->service == IH_UD ? DETH_SIZE : 0) +
           (traits & IH_HAS_RETH ? RETH_SIZE : 0) +
           (traits & IH_HAS_ATOMIC ? ATOMIC_ETH_SIZE : 0) +
           (traits & IH_HAS_AETH ? 4 : 0) + (traits & IH_HAS_ORIGINAL ? 8 : 0) +
           (traits & (IH_HAS_IMMEDIATE | IH_HAS_IETH) ? 4 : 0);
}

static void encode_extensions(const IhPacket *packet, uint8_t *p)
{
    unsigned traits = ih_packet_traits(packet);

    if (packet->service == IH_UD) {
        put32(p, packet->qkey);
        put32(p + 4, packet->source_qp);
    }
    if (traits & (IH_HAS_RETH | IH_HAS_ATOMIC)) {
        put64(p, packet->va);
        put32(p + 8, packet->rkey);
    }
    if (traits & IH_HAS_RETH) {
        put32(p + 12, packet->dma_length);
    }
    if (traits & IH_HAS_ATOMIC) {
        put64(p + 12, packet->swap_add);
        put64(p + 20, packet->compare);
    }
    if (traits & IH_HAS_IETH) {
        put32(p, packet->rkey);
    }
    if (traits & IH_HAS_AETH) {
        put32(p, (uint32_t)packet->syndrome << 24 | packet->msn);
    }
    if (traits & IH_HAS_ORIGINAL) {
        put64(p + 4, packet->original);
    }
    if (traits & IH_HAS_IMMEDIATE) {
        put32(p + extension_size(packet) - 4, packet->immediate);
    }
}

static void decode_extensions(IhPacket *packet, const uint8_t *p)
{
    unsigned traits = ih_packet_traits(packet);

    if (packet->service == IH_UD) {
        packet->qkey = get32(p);
        packet->source_qp = get_bits(p + 4, 23, 0);
    }
    if (traits & (IH_HAS_RETH | IH_HAS_ATOMIC)) {
        packet->va = get64(p);
        packet->rkey = get32(p + 8);
    }
    if (traits & IH_HAS_RETH) {
        packet->dma_length = get32(p + 12);
    }
    if (traits & IH_HAS_ATOMIC) {
        packet->swap_add = get64(p + 12);
        packet->compare = get64(p + 20);
    }
    if (traits & IH_HAS_IETH) {
        packet->rkey = get32(p);
    }
    if (traits & IH_HAS_AETH) {
        packet->syndrome = p[0];
        packet->msn = get_bits(p, 23, 0);
    }
    if (traits & IH_HAS_ORIGINAL) {
        packet->original = get64(p + 4);
    }
    if (traits & IH_HAS_IMMEDIATE) {
        packet->immediate = get32(p + extension_size(packet) - 4);
    }
}

size_t ih_packet_encode(const IhPacket *packet, uint8_t frame[IH_MAX_FRAME])
{
    uint8_t *bth = frame + IH_LRH_SIZE + (packet->has_grh ? IH_GRH_SIZE : 0);
    uint8_t *payload = bth + BTH_SIZE + extension_size(packet);
    unsigned pad = -packet->length % 4;
    size_t len = payload - frame + packet->length + pad + IH_ICRC_SIZE;

    frame[0] = packet->vl << 4;
    frame[1] = packet->sl << 4 |
               (packet->has_grh ? NEXT_HEADER_GLOBAL : NEXT_HEADER_LOCAL);
    put16(frame + 2, packet->dlid);
    put16(frame + 4, len / 4);
    put16(frame + 6, packet->slid);
    if (packet->has_grh) {
        memcpy(frame + IH_LRH_SIZE, packet->grh, IH_GRH_SIZE);
        put16(frame + IH_LRH_SIZE + GRH_PAYLOAD_LENGTH, len - (bth - frame));
    }
    bth[0] = packet->service << 5 | packet->operation;
    bth[1] = packet->solicited << 7 | packet->migrated << 6 | pad << 4;
    put16(bth + 2, packet->pkey);
    put32(bth + 4, packet->dest_qp);
    put32(bth + 8, (uint32_t)packet->ack_request << 31 | packet->psn);
    encode_extensions(packet, bth + BTH_SIZE);
    if (packet->length) {
        memcpy(payload, packet->payload, packet->length);
    }
    memset(payload + packet->length, 0, pad + IH_ICRC_SIZE);
    return len;
}

static size_t bth_offset(const uint8_t *frame)
{
    return IH_LRH_SIZE +
           (bits(frame[1], 1, 0) == NEXT_HEADER_GLOBAL ? IH_GRH_SIZE : 0);
}

bool ih_packet_decode(IhPacket *packet, const uint8_t *frame, size_t len)
{
    const uint8_t *bth;
    size_t overhead;

    if (len < IH_LRH_SIZE || bits(frame[1], 1, 0) < NEXT_HEADER_LOCAL ||
        len != 4 * bits(get16(frame + 4), 10, 0) ||
        len < bth_offset(frame) + BTH_SIZE) {
        return false;
    }
    bth = frame + bth_offset(frame);
    *packet = (IhPacket) {
        .vl = frame[0] >> 4,
        .sl = frame[1] >> 4,
        .dlid = get16(frame + 2),
        .slid = get16(frame + 6),
        .has_grh = bth != frame + IH_LRH_SIZE,
        .service = bth[0] >> 5,
        .operation = bits(bth[0], 4, 0),
        .solicited = bits(bth[1], 7, 7),
        .migrated = bits(bth[1], 6, 6),
        .pkey = get16(bth + 2),
        .dest_qp = get_bits(bth + 4, 23, 0),
        .ack_request = get_bit(bth + 8, 31),
        .psn = get_bits(bth + 8, 23, 0),
    };
    if (!opcode_exists(packet->service, packet->operation)) {
        return false;
    }
    overhead = bth - frame + BTH_SIZE + extension_size(packet) +
               bits(bth[1], 5, 4) + IH_ICRC_SIZE;
    if (len < overhead || len - overhead > IH_MAX_MTU) {
        return false;
    }
    if (packet->has_grh) {
        memcpy(packet->grh, frame + IH_LRH_SIZE, IH_GRH_SIZE);
        if (get16(packet->grh + GRH_PAYLOAD_LENGTH) != len - (bth - frame)) {
            return false;
        }
    }
    decode_extensions(packet, bth + BTH_SIZE);
    packet->payload = bth + BTH_SIZE + extension_size(packet);
    packet->length = len - overhead;
    return true;
}

/* The ICRC sees all ones in the fields that a switch or router may change. */
static uint32_t invariant_crc(const uint8_t *frame, size_t len)
{
    uint8_t masked[IH_LRH_SIZE + IH_GRH_SIZE + BTH_SIZE];
    size_t bth = bth_offset(frame), headers = bth + BTH_SIZE;

    memcpy(masked, frame, headers);
    masked[0] |= 0xf0;
    masked[bth + 4] = 0xff;
    if (bth > IH_LRH_SIZE) {
        memset(masked, 0xff, IH_LRH_SIZE);
        put_bits(masked + IH_LRH_SIZE, 27, 0, UINT32_MAX);
        masked[IH_LRH_SIZE + GRH_HOP_LIMIT] = 0xff;
    }
    return crc32(crc32(0, masked, headers), frame + headers, len - headers);
}

static uint16_t variant_crc(const uint8_t *frame, size_t len)
{
    uint16_t crc = 0xffff;

    for (size_t i = 0; i < len; i++) {
        crc ^= frame[i];
        for (int bit = 0; bit < 8; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? VCRC_POLYNOMIAL : 0);
        }
    }
    return ~crc;
}

void ih_packet_seal(uint8_t *frame, size_t len)
{
    size_t covered = len - IH_ICRC_SIZE;

    /* Both travel least significant byte first. */
    put32(frame + covered, GUINT32_SWAP_LE_BE(invariant_crc(frame, covered)));
    put16(frame + len, GUINT16_SWAP_LE_BE(variant_crc(frame, len)));
}
