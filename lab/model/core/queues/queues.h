/* SPDX-License-Identifier: GPL-2.0-or-later */
/* QPs, SRQs and their work queues. */
#ifndef INFINIHOST_QUEUES_H
#define INFINIHOST_QUEUES_H

#include "../state/card.h"
#include "../state/qp.h"

/* qp.c */
IhHandler ih_cmd_rst2init_qp, ih_cmd_modify_qp, ih_cmd_2err_qp,
    ih_cmd_rts2sqd_qp, ih_cmd_2rst_qp, ih_cmd_query_qp, ih_cmd_conf_special_qp;
void ih_qp_drop_all(IhCard *card);

/* flush.c */
/* Completes, in error, whatever the QP's state does not let run. */
void ih_qp_flush(IhCard *card, IhQp *qp);

/* work_queue.c */
void ih_send_doorbell(IhCard *card, uint32_t uar, uint32_t word0,
                      uint32_t word1);
void ih_receive_doorbell(IhCard *card, uint32_t uar, uint32_t word0,
                         uint32_t word1);
/* Fetches the next WQE onto the tail of the started ones, once it is time. */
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

/* early.c */
void ih_sq_look_ahead(IhCard *card, IhQp *qp);
/* Takes from a doorbell what the card has found; false if that is all of it. */
bool ih_sq_reconcile(IhCard *card, IhQp *qp, IhDoorbell *doorbell);

/* srq.c */
IhHandler ih_cmd_sw2hw_srq, ih_cmd_hw2sw_srq, ih_cmd_query_srq, ih_cmd_arm_srq;
void ih_srq_drop_all(IhCard *card);
void ih_srq_doorbell(IhCard *card, uint32_t uar, uint32_t number, uint32_t addr,
                     uint32_t count);
IhWqe *ih_srq_take(IhCard *card, IhSrq *srq);
void ih_srq_fail(IhCard *card, IhSrq *srq);

/* wqe.c */
/* An unreadable link is an empty one. */
IhWqeRef ih_wqe_read_link(IhCard *card, const IhWqeBuffer *buffer,
                          uint32_t addr);
/* NULL if the WQE lies outside its region. */
IhWqe *ih_wqe_fetch(IhCard *card, const IhWqeBuffer *buffer, IhWqeRef ref);
void ih_wqe_free(void *wqe);
/* These leave what is wrong with the WQE in its syndrome. */
void ih_wqe_parse_send(IhCard *card, IhQp *qp, IhWqe *wqe);
void ih_wqe_parse_receive(IhCard *card, uint32_t uar, IhWqe *wqe,
                          bool terminated);
bool ih_wqe_gather(IhCard *card, const IhWqe *wqe, uint64_t offset,
                   uint8_t *buf, size_t len);
IhSyndrome ih_wqe_scatter(IhCard *card, const IhWqe *wqe, uint64_t offset,
                          const uint8_t *buf, size_t len);

/* chain.c */
void ih_chain_push(IhCard *card, uint32_t uar, IhChain *chain,
                   IhDoorbell doorbell);
/* The same, for a first WQE that has a doorbell of its own. */
void ih_chain_ring(IhCard *card, uint32_t uar, IhChain *chain, IhWqeRef first,
                   uint32_t count);
/* NULL if nothing is left. */
const IhWqeRef *ih_chain_peek(IhChain *chain);
/* Steps past the next WQE, which has @link; true if the link was followed. */
bool ih_chain_advance(IhChain *chain, IhWqeRef link);
void ih_chain_skip_doorbell(IhChain *chain);
void ih_chain_clear(IhChain *chain);

/* qp_context.c */
/* Applies a transition's mailbox to @context, and decodes and checks it. */
IhStatus ih_qp_context_modify(IhCard *card, const IhCommand *cmd,
                              uint8_t *context, IhQpAttributes *attr);
void ih_qp_context_query(IhCard *card, const IhQp *qp, uint8_t *mailbox);
void ih_qp_context_start_psns(IhQp *qp, unsigned opcode);
void ih_qp_set_migration(IhQp *qp, IhMigration migration);
void ih_qp_migrate(IhCard *card, IhQp *qp);

/* qp_state.c */
void ih_qp_enter_error(IhCard *card, IhQp *qp);
/* Enters the error state for a cause that no WQE can be charged with. */
void ih_qp_fail(IhCard *card, IhQp *qp, IhEventType event);
void ih_qp_check_drained(IhCard *card, IhQp *qp);
void ih_requester_restart(IhQp *qp, uint32_t psn);
void ih_responder_clear(IhQp *qp);

/* schedule.c */
void ih_qp_schedule(IhCard *card, IhQp *qp);
void ih_qp_set_timer(IhCard *card, IhQp *qp, int64_t deadline);
/* NULL if no timer has run out. */
IhQp *ih_qp_take_timed_out(IhCard *card);
/* Schedules the QP every now and then, taking turns with the other such QPs. */
void ih_qp_watch(IhCard *card, IhQp *qp);
void ih_qp_unwatch(IhCard *card, IhQp *qp);
void ih_qps_schedule_watched(IhCard *card);
/* NULL if no QP can do anything now. */
IhQp *ih_qp_take_ready(IhCard *card);
/* These two are false if the QP must wait, and then run it again in time. */
bool ih_qp_has_room(IhCard *card, IhQp *qp);
bool ih_qp_has_wqe(IhCard *card, IhQp *qp, const IhWqeRef *next);
void ih_qp_unschedule(IhCard *card, IhQp *qp);

#endif
