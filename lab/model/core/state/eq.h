/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of the event queues. */
#ifndef INFINIHOST_STATE_EQ_H
#define INFINIHOST_STATE_EQ_H

#include "cmd.h"

#define IH_LOG_MAX_EQS 6
#define IH_MAX_EQS (1 << IH_LOG_MAX_EQS)
#define IH_EVENT_TYPES 64
#define IH_EVENT_WORDS 6

typedef enum IhEventType {
    IH_EVENT_COMPLETION = 0x00,
    IH_EVENT_PATH_MIGRATED = 0x01,
    IH_EVENT_ESTABLISHED = 0x02,
    IH_EVENT_SQ_DRAINED = 0x03,
    IH_EVENT_CQ_ERROR = 0x04,
    IH_EVENT_QP_FATAL = 0x05,
    IH_EVENT_MIGRATION_FAILED = 0x07,
    IH_EVENT_CATASTROPHIC = 0x08,
    IH_EVENT_PORT_CHANGE = 0x09,
    IH_EVENT_COMMAND = 0x0a,
    IH_EVENT_ECC = 0x0e,
    IH_EVENT_EQ_OVERFLOW = 0x0f,
    IH_EVENT_INVALID_REQUEST = 0x10,
    IH_EVENT_ACCESS_VIOLATION = 0x11,
    IH_EVENT_SRQ_ERROR = 0x12,
    IH_EVENT_LAST_WQE = 0x13,
    IH_EVENT_SRQ_LIMIT = 0x14,
} IhEventType;

typedef struct IhEvent {
    uint8_t type, subtype;
    uint32_t data[IH_EVENT_WORDS]; /* from byte 4 of the entry */
} IhEvent;

/* Where an EQ or CQ keeps its 32-byte entries. */
typedef struct IhRing {
    uint64_t start;
    uint32_t entries;
    uint32_t key, pd;
    bool translate;
} IhRing;

#define IH_RING_ENTRY 32

/* The status field of EQ and CQ contexts. */
typedef enum IhRingStatus {
    IH_RING_OK = 0,
    IH_RING_OVERFLOW = 9,
    IH_RING_WRITE_FAILED = 10,
} IhRingStatus;

typedef enum IhEqState {
    IH_EQ_ARMED = 1,
    IH_EQ_FIRED = 2,
    IH_EQ_ALWAYS_ARMED = 3,
} IhEqState;

typedef struct IhEq {
    uint8_t context[0x40];
    unsigned number;
    IhRing ring;
    IhRingStatus status;
    IhEqState state;
    bool ignore_overrun;
    uint8_t interrupt;
    uint32_t uar;
    uint32_t producer, consumer; /* free-running on both families */
    uint32_t lost;
    unsigned cqs; /* that name this EQ */
} IhEq;

typedef struct IhEvents {
    IhEq *eqs[IH_MAX_EQS];
    IhEq *map[IH_EVENT_TYPES];
    uint64_t cause; /* Tavor's event cause register */
} IhEvents;

/* The lines are the message vectors, and then the pin. */
#define IH_PIN IH_VECTORS

typedef struct IhInterrupts {
    uint64_t on_the_way; /* a bit for each line */
    int64_t due[IH_PIN + 1];
} IhInterrupts;

#endif
