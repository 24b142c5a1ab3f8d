/* SPDX-License-Identifier: GPL-2.0-or-later */
/* InfiniBand packets. */
#ifndef INFINIHOST_PACKET_H
#define INFINIHOST_PACKET_H

#include "../infinihost.h"

#define IH_MAX_MTU 2048
#define IH_LRH_SIZE 8
#define IH_GRH_SIZE 40
#define IH_ICRC_SIZE 4
#define IH_ATOMIC_SIZE 8
#define IH_GID_SIZE 16
#define IH_GRH_SGID 8
#define IH_GRH_DGID 24

#define IH_MANAGEMENT_VL 15
#define IH_FIRST_MULTICAST_LID 0xc000
#define IH_PERMISSIVE_LID 0xffff
#define IH_MULTICAST_QPN 0xffffff
#define IH_24_BITS 0xffffffu

/* Bits 7:5 of a BTH opcode, and the service field of a QP context. */
typedef enum IhService {
    IH_RC = 0,
    IH_UC = 1,
    IH_UD = 3,
    IH_MLX = 7,
} IhService;

/* Bits 4:0 of a BTH opcode. */
typedef enum IhOperation {
    IH_SEND_FIRST,
    IH_SEND_MIDDLE,
    IH_SEND_LAST,
    IH_SEND_LAST_IMMEDIATE,
    IH_SEND_ONLY,
    IH_SEND_ONLY_IMMEDIATE,
    IH_WRITE_FIRST,
    IH_WRITE_MIDDLE,
    IH_WRITE_LAST,
    IH_WRITE_LAST_IMMEDIATE,
    IH_WRITE_ONLY,
    IH_WRITE_ONLY_IMMEDIATE,
    IH_READ_REQUEST,
    IH_READ_FIRST,
    IH_READ_MIDDLE,
    IH_READ_LAST,
    IH_READ_ONLY,
    IH_ACKNOWLEDGE,
    IH_ATOMIC_ACKNOWLEDGE,
    IH_COMPARE_SWAP,
    IH_FETCH_ADD,
    /* These came after InfiniHost. The values left over are reserved. */
    IH_SEND_LAST_INVALIDATE = 0x16,
    IH_SEND_ONLY_INVALIDATE,
    IH_OPERATION_COUNT = 0x20,
} IhOperation;

/* What an operation is, and which headers it has. */
enum {
    IH_STARTS = 1 << 0,
    IH_ENDS = 1 << 1,
    IH_IS_SEND = 1 << 2,
    IH_IS_WRITE = 1 << 3,
    IH_IS_RESPONSE = 1 << 4,
    IH_HAS_IMMEDIATE = 1 << 5,
    IH_HAS_RETH = 1 << 6,
    IH_HAS_AETH = 1 << 7,
    IH_HAS_ATOMIC = 1 << 8,
    IH_HAS_ORIGINAL = 1 << 9,
    IH_HAS_IETH = 1 << 10,
};

/* AETH syndromes. */
enum {
    IH_AETH_ACK = 0x1f, /* with the "no credit information" code */
    IH_AETH_RNR = 0x20,
    IH_AETH_SEQUENCE_ERROR = 0x60,
    IH_AETH_INVALID_REQUEST = 0x61,
    IH_AETH_ACCESS_ERROR = 0x62,
    IH_AETH_OPERATION_ERROR = 0x63,
};

typedef struct IhPacket {
    uint8_t vl, sl;
    uint16_t dlid, slid;
    bool has_grh;
    uint8_t grh[IH_GRH_SIZE];

    IhService service;
    IhOperation operation;
    bool solicited, migrated, ack_request;
    uint16_t pkey;
    uint32_t dest_qp, psn;

    uint32_t qkey, source_qp;
    uint64_t va;
    uint32_t rkey, dma_length;
    uint64_t swap_add, compare, original;
    uint8_t syndrome;
    uint32_t msn;
    uint32_t immediate;

    const uint8_t *payload;
    uint32_t length;
} IhPacket;

unsigned ih_packet_traits(const IhPacket *packet);
size_t ih_packet_encode(const IhPacket *packet, uint8_t frame[IH_MAX_FRAME]);
/* The packet's payload points into @frame. */
bool ih_packet_decode(IhPacket *packet, const uint8_t *frame, size_t len);
/* Fills in the ICRC and appends the VCRC. */
void ih_packet_seal(uint8_t *frame, size_t len);

static inline bool ih_lid_is_multicast(uint16_t lid)
{
    return lid >= IH_FIRST_MULTICAST_LID && lid != IH_PERMISSIVE_LID;
}

static inline uint32_t ih_psn_add(uint32_t psn, uint32_t count)
{
    return (psn + count) & IH_24_BITS;
}

/* How far @psn lies past @base. */
static inline uint32_t ih_psn_since(uint32_t psn, uint32_t base)
{
    return (psn - base) & IH_24_BITS;
}

static inline uint32_t ih_packets_for(uint64_t length, uint32_t mtu)
{
    return length ? (length + mtu - 1) / mtu : 1;
}

#endif
