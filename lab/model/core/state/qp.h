/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of a queue pair and of a shared receive queue. */
#ifndef INFINIHOST_STATE_QP_H
#define INFINIHOST_STATE_QP_H

#include "wqe.h"

#define IH_QP_CONTEXT_SIZE 0xb8
#define IH_RNR_FOREVER 7

typedef enum IhQpState {
    IH_QP_RESET,
    IH_QP_INIT,
    IH_QP_RTR,
    IH_QP_RTS,
    IH_QP_SQE,
    IH_QP_SQD,
    IH_QP_ERROR,
    IH_QP_DRAINING,
} IhQpState;

typedef enum IhMigration {
    IH_MIGRATION_ARMED = 0,
    IH_MIGRATION_REARM = 1,
    IH_MIGRATION_MIGRATED = 3,
} IhMigration;

/* A mem-free work queue's ring and doorbell record. */
typedef struct IhQueueShape {
    uint32_t base, slots, stride, record;
} IhQueueShape;

/* The fields of a QP context that software sets. */
typedef struct IhQpAttributes {
    IhService service;
    IhMigration migration;
    uint32_t mtu_code, mtu;
    uint64_t max_message;
    uint32_t uar, remote_qpn, qkey;
    IhWqeBuffer buffer;
    IhQueueShape sq, rq;
    IhPath path, alternate;
    uint32_t send_cqn, receive_cqn, srqn;
    bool uses_srq, signal_all_sends, signal_all_receives;

    uint32_t ack_interval, max_messages, max_reads;
    uint8_t retries, rnr_retries, ack_timeout;
    bool may_read, may_write, may_atomic;

    uint32_t responder_depth, rdb_addr;
    uint8_t rnr_timer;
    bool allow_read, allow_write, allow_atomic, no_credits;
} IhQpAttributes;

typedef struct IhSrq {
    uint8_t context[0x30];
    uint32_t number, uar;
    uint64_t serial;
    IhWqeBuffer buffer;
    uint8_t units;
    uint16_t limit;
    bool failed;
    unsigned qps;

    IhChain chain; /* Tavor */
    uint32_t record, slots, next_addr; /* mem-free */
    uint16_t posted, taken;
} IhSrq;

typedef struct IhSendQueue {
    IhChain chain;
    GQueue started; /* of IhWqe, oldest first */
    IhSyndrome failure; /* of the oldest, until the flush reports it */
    uint16_t announced, fetched; /* mem-free */
    IhWqeRef last_fetched;
    int64_t next_ready; /* when the next WQE will be decoded; 0 until booked */

    /* Found before their doorbell: so many WQEs, or on Tavor one list. */
    uint16_t unrung;
    uint32_t first_unrung;
} IhSendQueue;

typedef struct IhReceiveQueue {
    IhChain chain; /* Tavor */
    uint16_t taken; /* mem-free */
    IhWqe *current;
    IhSyndrome failure; /* of the current one, until the flush reports it */
} IhReceiveQueue;

typedef struct IhWriteTarget {
    bool valid;
    uint32_t rkey;
    uint64_t addr;
} IhWriteTarget;

typedef struct IhRequester {
    uint32_t next_psn; /* for the next WQE to start */
    uint32_t unacked_psn;
    uint32_t transmit_psn;
    uint32_t unsent_psn; /* the first never sent */
    GList *transmitting; /* in IhSendQueue.started */
    uint32_t reads; /* started reads and atomics */
    uint32_t messages;
    uint8_t retries_used, rnr_retries_used;
    bool rewound; /* and nothing has been acknowledged since */
    bool rnr_waiting;
    IhWriteTarget last_write; /* as software posted it */
} IhRequester;

typedef struct IhResponder {
    uint32_t expected_psn, msn;
    unsigned message; /* IH_IS_SEND or IH_IS_WRITE, while one is under way */
    uint64_t received;
    IhAccess write;
    uint32_t write_length;
    bool nak_sent; /* and the packet it asked for has not come */
    bool doomed; /* a fatal NAK waits its turn */
    GQueue responses;
    GQueue atomic_results; /* to answer duplicates with */
} IhResponder;

struct IhQp {
    uint32_t number;
    IhQpState state;
    IhQpState commanded; /* the state that software last asked for */
    uint8_t context[IH_QP_CONTEXT_SIZE];
    IhQpAttributes attr;
    IhCq *send_cq, *receive_cq;
    IhSrq *srq;
    uint64_t rdb_start;
    uint32_t rdb_count;
    bool established, report_drained, last_wqe_reported;
    bool kept; /* firmware has refused to reset it */

    IhSendQueue sq;
    IhReceiveQueue rq;
    IhRequester requester;
    IhResponder responder;

    /* Links in the card's queues; their data is NULL while unlinked. */
    GList work_link, watch_link;
    GQueue *work_queue; /* the one that has @work_link */
    GSequenceIter *timer; /* NULL unless it is running */
    int64_t deadline;
};

static inline bool ih_qp_is_connected(const IhQp *qp)
{
    return qp->attr.service == IH_RC || qp->attr.service == IH_UC;
}

static inline bool ih_qp_receives(const IhQp *qp)
{
    return qp->state >= IH_QP_RTR && qp->state != IH_QP_ERROR;
}

static inline bool ih_qp_sends(const IhQp *qp)
{
    return qp->state == IH_QP_RTS || qp->state == IH_QP_DRAINING;
}

static inline uint32_t ih_slot_address(const IhQueueShape *shape,
                                       uint16_t count)
{
    return shape->base + count % shape->slots * shape->stride;
}

#endif
