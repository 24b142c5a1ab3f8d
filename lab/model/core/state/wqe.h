/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Work queue entries, and the doorbells and links that lead to them. */
#ifndef INFINIHOST_STATE_WQE_H
#define INFINIHOST_STATE_WQE_H

#include "cq.h"
#include "mr.h"
#include "port.h"

#define IH_WQE_UNIT 16
#define IH_WQE_MAX_UNITS 63
#define IH_WQE_ADDRESS_MASK 0xffffffc0u

typedef enum IhWqeOpcode {
    IH_WQE_NOP = 0x00,
    IH_WQE_WRITE = 0x08,
    IH_WQE_WRITE_IMMEDIATE = 0x09,
    IH_WQE_SEND = 0x0a,
    IH_WQE_SEND_IMMEDIATE = 0x0b,
    IH_WQE_READ = 0x10,
    IH_WQE_COMPARE_SWAP = 0x11,
    IH_WQE_FETCH_ADD = 0x12,
    IH_WQE_BIND = 0x18,
} IhWqeOpcode;

/* A WQE as a doorbell, or the link in its predecessor, describes it. */
typedef struct IhWqeRef {
    uint32_t addr;
    uint8_t units;
    uint8_t opcode;
    bool fence;
    bool own_doorbell;
} IhWqeRef;

/* The WQEs that doorbells have announced and the card has yet to fetch. */
typedef struct IhChain {
    GQueue doorbells;
} IhChain;

/* What is left of one doorbell. */
typedef struct IhDoorbell {
    IhWqeRef next;
    uint32_t count;
} IhDoorbell;

/* Where a queue's WQEs are. */
typedef struct IhWqeBuffer {
    uint32_t addr_high, key, pd;
} IhWqeBuffer;

typedef struct IhSegment {
    const uint8_t *inline_data; /* or NULL for a pointer */
    uint64_t addr;
    uint32_t key, length;
} IhSegment;

typedef struct IhWqe {
    IhWqeRef ref;
    uint8_t *raw;
    uint32_t pd;
    IhSyndrome syndrome; /* what it will complete with */
    bool signalled, solicited;
    bool invalidates; /* @rkey, as only a newer card could */

    IhSegment *segments;
    unsigned segment_count;
    uint64_t length;

    uint32_t immediate;
    uint64_t remote_addr, swap_add, compare;
    uint32_t rkey;
    IhPath path;
    uint32_t dest_qp, qkey;

    uint32_t first_psn, packets;
} IhWqe;

typedef struct IhQp IhQp;

static inline bool ih_wqe_is_atomic(const IhWqeRef *ref)
{
    return ref->opcode == IH_WQE_COMPARE_SWAP ||
           ref->opcode == IH_WQE_FETCH_ADD;
}

/* Whether only a response with data can complete it. */
static inline bool ih_wqe_awaits_data(const IhWqeRef *ref)
{
    return ref->opcode == IH_WQE_READ || ih_wqe_is_atomic(ref);
}

static inline bool ih_wqe_has_immediate(const IhWqeRef *ref)
{
    return ref->opcode == IH_WQE_SEND_IMMEDIATE ||
           ref->opcode == IH_WQE_WRITE_IMMEDIATE;
}

static inline IhWqeRef ih_wqe_link(const uint8_t *raw)
{
    return (IhWqeRef) {
        .addr = get32(raw) & IH_WQE_ADDRESS_MASK,
        .opcode = get_bits(raw, 4, 0),
        .own_doorbell = get_bit(raw + 4, 7),
        .fence = get_bit(raw + 4, 6),
        .units = get_bits(raw + 4, 5, 0),
    };
}

/* The count of a Tavor send doorbell, whose links say where it ends. */
#define IH_CHAIN_UNCOUNTED UINT32_MAX

#endif
