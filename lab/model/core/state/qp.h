/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Queue pairs, shared receive queues and the transport. */
#ifndef INFINIHOST_QP_H
#define INFINIHOST_QP_H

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
    IhWqeRef last_fetched; /* Tavor */
} IhSendQueue;

typedef struct IhReceiveQueue {
    IhChain chain; /* Tavor */
    uint16_t taken; /* mem-free */
    IhWqe *current;
    IhSyndrome failure; /* of the current one, until the flush reports it */
} IhReceiveQueue;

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
    uint8_t context[IH_QP_CONTEXT_SIZE];
    IhQpAttributes attr;
    IhCq *send_cq, *receive_cq;
    IhSrq *srq;
    uint64_t rdb_start;
    uint32_t rdb_count;
    bool established, report_drained, last_wqe_reported;

    IhSendQueue sq;
    IhReceiveQueue rq;
    IhRequester requester;
    IhResponder responder;

    /* Links in the card's queues; their data is NULL while unlinked. */
    GList ready_link, timer_link;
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

/* qp_context.c */
/* Applies a transition's mailbox to @context, and decodes and checks it. */
IhStatus ih_qp_context_modify(IhCard *card, const IhCommand *cmd,
                              uint8_t *context, IhQpAttributes *attr);
void ih_qp_context_query(IhCard *card, const IhQp *qp, uint8_t *mailbox);
void ih_qp_context_start_psns(IhQp *qp, unsigned opcode);
void ih_qp_set_migration(IhQp *qp, IhMigration migration);
void ih_qp_migrate(IhCard *card, IhQp *qp);
void ih_path_decode(IhPath *path, const uint8_t *raw);

/* qp.c */
IhHandler ih_cmd_rst2init_qp, ih_cmd_modify_qp, ih_cmd_2err_qp,
    ih_cmd_rts2sqd_qp, ih_cmd_2rst_qp, ih_cmd_query_qp, ih_cmd_conf_special_qp;
IhQp *ih_qp_find(IhCard *card, uint32_t number);
/* 0 or 1 for a special QP, as the wire knows it; otherwise negative. */
int ih_qp_special_number(const IhCard *card, uint32_t number);
void ih_qp_drop_all(IhCard *card);
void ih_qp_enter_error(IhCard *card, IhQp *qp);
/* Enters the error state for a cause that no WQE can be charged with. */
void ih_qp_fail(IhCard *card, IhQp *qp, IhEventType event);
void ih_qp_check_drained(IhCard *card, IhQp *qp);

/* schedule.c */
void ih_qps_run(IhCard *card);
void ih_qp_schedule(IhCard *card, IhQp *qp);
void ih_qp_set_timer(IhCard *card, IhQp *qp, int64_t deadline);
void ih_qp_unschedule(IhCard *card, IhQp *qp);

/* transport.c */
void ih_transport_receive(IhCard *card, IhPort *port, const IhPacket *packet);
/* Addresses a connected QP's packet and sends it. */
void ih_qp_transmit(IhCard *card, IhQp *qp, IhPacket *packet);
/* Atomic operands are in the host's byte order in memory. */
uint64_t ih_atomic_load(const IhCard *card, const uint8_t *p);
void ih_atomic_store(const IhCard *card, uint8_t *p, uint64_t value);

/* work_queue.c */
void ih_send_doorbell(IhCard *card, uint32_t uar, uint32_t word0,
                      uint32_t word1);
void ih_receive_doorbell(IhCard *card, uint32_t uar, uint32_t word0,
                         uint32_t word1);
/* Fetches the next WQE onto the tail of the started ones. */
IhWqe *ih_sq_start_next(IhCard *card, IhQp *qp);
void ih_sq_complete_oldest(IhCard *card, IhQp *qp);
void ih_sq_fail_oldest(IhCard *card, IhQp *qp, IhSyndrome syndrome);
/* The WQE for the message that is arriving; NULL if none is posted. */
IhWqe *ih_rq_current(IhCard *card, IhQp *qp);
void ih_rq_complete(IhCard *card, IhQp *qp, IhCompletion *completion);
void ih_rq_fail(IhCard *card, IhQp *qp, IhSyndrome syndrome);
/* Mem-free: how many receives are posted and not yet taken. */
unsigned ih_rq_posted(IhCard *card, IhQp *qp);
void ih_work_queues_clear(IhQp *qp);

static inline uint32_t ih_slot_address(const IhQueueShape *shape,
                                       uint16_t count)
{
    return shape->base + count % shape->slots * shape->stride;
}

/* flush.c: completes, in error, whatever the QP's state does not let run. */
void ih_qp_flush(IhCard *card, IhQp *qp);

/* srq.c */
IhHandler ih_cmd_sw2hw_srq, ih_cmd_hw2sw_srq, ih_cmd_query_srq, ih_cmd_arm_srq;
void ih_srq_drop_all(IhCard *card);
void ih_srq_doorbell(IhCard *card, uint32_t uar, uint32_t number, uint32_t addr,
                     uint32_t count);
IhWqe *ih_srq_take(IhCard *card, IhSrq *srq);
void ih_srq_fail(IhCard *card, IhSrq *srq);

/* requester.c and responder.c. A step sends at most one packet. */
bool ih_requester_step(IhCard *card, IhQp *qp);
void ih_requester_receive(IhCard *card, IhQp *qp, const IhPacket *packet);
void ih_requester_timeout(IhCard *card, IhQp *qp);
void ih_requester_restart(IhQp *qp, uint32_t psn);
bool ih_responder_step(IhCard *card, IhQp *qp);
void ih_responder_receive(IhCard *card, IhQp *qp, const IhPacket *packet);
void ih_responder_clear(IhQp *qp);

/* datagram.c */
bool ih_datagram_step(IhCard *card, IhQp *qp);
void ih_datagram_receive(IhCard *card, IhPort *port, IhQp *qp,
                         const IhPacket *packet);

/* multicast.c */
IhHandler ih_cmd_read_mgm, ih_cmd_write_mgm, ih_cmd_mgid_hash;
void ih_multicast_receive(IhCard *card, IhPort *port, const IhPacket *packet);
unsigned ih_multicast_count(IhCard *card);

#endif
