/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of a completion queue. */
#ifndef INFINIHOST_STATE_CQ_H
#define INFINIHOST_STATE_CQ_H

#include "eq.h"

typedef enum IhSyndrome {
    IH_SUCCESS = 0x00,
    IH_LOCAL_LENGTH_ERROR = 0x01,
    IH_LOCAL_OPERATION_ERROR = 0x02,
    IH_LOCAL_PROTECTION_ERROR = 0x04,
    IH_FLUSHED = 0x05,
    IH_BIND_ERROR = 0x06,
    IH_BAD_RESPONSE = 0x10,
    IH_REMOTE_INVALID_REQUEST = 0x12,
    IH_REMOTE_ACCESS_ERROR = 0x13,
    IH_REMOTE_OPERATION_ERROR = 0x14,
    IH_RETRIES_EXCEEDED = 0x15,
    IH_RNR_RETRIES_EXCEEDED = 0x16,
} IhSyndrome;

typedef struct IhCompletion {
    uint32_t qpn;
    bool is_send;
    uint32_t wqe; /* address and size */
    IhSyndrome syndrome;
    uint16_t doorbell_count; /* Tavor: the further units an error covers */

    uint8_t opcode;
    bool solicited;
    uint32_t immediate, byte_count;

    uint32_t source_qp;
    uint8_t sl, path_bits;
    uint16_t slid;
    bool has_grh;
    bool ip_ok;
    uint16_t checksum;
} IhCompletion;

typedef enum IhCqState {
    IH_CQ_DISARMED,
    IH_CQ_ARMED_SOLICITED,
    IH_CQ_ARMED_SEVERAL,
    IH_CQ_ARMED,
    IH_CQ_FIRED,
} IhCqState;

typedef struct IhCq {
    uint8_t context[0x40];
    uint32_t number;
    uint64_t serial;
    IhRing ring;
    IhRingStatus status;
    bool ignore_overrun;
    uint32_t uar, consumer_record, arm_record;
    IhEq *completion_eq, *error_eq;
    unsigned queues; /* that complete here */

    /* Free-running on both families. */
    uint32_t producer, consumer;
    uint32_t notified; /* the producer at the last event */
    uint32_t solicited; /* the producer after the last solicited entry */

    IhCqState state;
    uint32_t wanted; /* the producer that IH_CQ_ARMED_SEVERAL waits for */
    uint8_t armed_sequence, fired_sequence;
} IhCq;

#endif
