/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The QP state machine and its commands. A QP in RESET does not exist. */
#include "../base/base.h"
#include "../memory/memory.h"
#include "queues.h"

#define RESET_SKIPS_FLUSH 2

/* Sets @qp to NULL for a QP in RESET. */
static IhStatus find_entry(IhCard *card, const IhCommand *cmd, IhQp **qp)
{
    uint32_t index = ih_qp_index(card, cmd->in_mod);
    IhStatus status = ih_table_check_index(card, IH_TABLE_QPC, index);

    *qp = ih_lookup(card->qps, index);
    if (status) {
        return status;
    }
    if (bits(cmd->in_mod, 24, 24)) {
        return ih_reject(card, IH_BAD_PARAM, "qp-number",
                         "the card has no EE contexts");
    }
    if (*qp && (*qp)->number != bits(cmd->in_mod, 23, 0)) {
        return ih_reject(card, IH_BAD_RESOURCE, "qp-number",
                         "the entry holds QP %#x", (*qp)->number);
    }
    return IH_OK;
}

static IhStatus find_in_state(IhCard *card, const IhCommand *cmd,
                              unsigned states, IhQp **qp)
{
    IhStatus status = find_entry(card, cmd, qp);
    IhQpState state;

    if (status) {
        return status;
    }
    state = *qp ? (*qp)->state : IH_QP_RESET;
    if (states & BIT(state)) {
        return IH_OK;
    }
    if (states == BIT(IH_QP_RESET) && (*qp)->kept) {
        return ih_reject(card, IH_BAD_QP_STATE, "qp-state",
                         "firmware has refused to reset the QP");
    }
    /*
     * The card enters these states unasked. And a process may claim that its
     * QP is in any state, even one that has no page here to blame.
     */
    if (state != IH_QP_SQE && state != IH_QP_ERROR && state != IH_QP_DRAINING) {
        ih_breach(card, *qp ? (*qp)->attr.uar : IH_24_BITS, "qp-state",
                  "the QP is in state %u", state);
    }
    return IH_BAD_QP_STATE;
}

static IhStatus check_special(IhCard *card, uint32_t number,
                              const IhQpAttributes *attr)
{
    bool special = ih_qp_special_number(card, number) >= 0;

    if (special != (attr->service == IH_MLX) ||
        (special && attr->path.port != (number & 1) + 1)) {
        return ih_reject(card, IH_BAD_PARAM, "special-qp",
                         "service %u on port %u does not suit this number",
                         attr->service, attr->path.port);
    }
    return IH_OK;
}

static IhStatus find_queues(IhCard *card, IhQp *qp)
{
    const IhQpAttributes *attr = &qp->attr;

    qp->send_cq = ih_cq_find(card, attr->send_cqn);
    qp->receive_cq = ih_cq_find(card, attr->receive_cqn);
    qp->srq = attr->uses_srq ? ih_lookup(card->srqs, attr->srqn) : NULL;
    if (!qp->send_cq || !qp->receive_cq || (attr->uses_srq && !qp->srq)) {
        return ih_reject(card, IH_BAD_RESOURCE, "qp-context",
                         "the card does not own its CQ or SRQ");
    }
    if (qp->srq && !ih_mem_free(card) &&
        qp->srq->buffer.pd != attr->buffer.pd) {
        ih_breach(card, attr->uar, "srq-in-other-pd", "SRQ %#x", attr->srqn);
        return IH_BAD_PARAM;
    }
    return IH_OK;
}

static bool claim_memory(IhCard *card, const IhQp *qp)
{
    const IhQpAttributes *attr = &qp->attr;
    uint32_t index = ih_qp_index(card, qp->number);

    if (!ih_record_hold(card, attr->uar, attr->sq.record)) {
        return false;
    }
    if (!ih_record_hold(card, attr->uar, attr->rq.record)) {
        goto release_send_record;
    }
    if (!ih_context_claim(card, IH_TABLE_QPC, index)) {
        goto release_receive_record;
    }
    if (ih_context_claim(card, IH_TABLE_EXTENDED_QPC, index)) {
        return true;
    }
    ih_context_release(card, IH_TABLE_QPC, index);
release_receive_record:
    ih_record_release(card, attr->uar, attr->rq.record);
release_send_record:
    ih_record_release(card, attr->uar, attr->sq.record);
    return false;
}

static void count_in_queues(IhQp *qp, int change)
{
    qp->send_cq->queues += change;
    qp->receive_cq->queues += change;
    if (qp->srq) {
        qp->srq->qps += change;
    }
}

IhStatus ih_cmd_rst2init_qp(IhCard *card, IhCommand *cmd)
{
    IhQp qp = { .number = bits(cmd->in_mod, 23, 0), .state = IH_QP_INIT };
    IhQp *existing;
    IhStatus status = find_in_state(card, cmd, BIT(IH_QP_RESET), &existing);

    if (status) {
        return status;
    }
    status = ih_qp_context_modify(card, cmd, qp.context, &qp.attr);
    if (status) {
        return status;
    }
    status = check_special(card, qp.number, &qp.attr);
    if (status) {
        return status;
    }
    status = find_queues(card, &qp);
    if (status) {
        return status;
    }
    if (!claim_memory(card, &qp)) {
        return IH_BAD_PARAM;
    }
    qp.commanded = IH_QP_INIT;
    ih_mr_hold(card, qp.attr.uar, qp.attr.buffer.key);
    count_in_queues(&qp, 1);
    g_hash_table_insert(card->qps,
                        GUINT_TO_POINTER(ih_qp_index(card, qp.number)),
                        g_memdup2(&qp, sizeof(qp)));
    return IH_OK;
}

static void *rdb_key(uint64_t start, uint32_t entry)
{
    return GUINT_TO_POINTER((uint32_t)start + entry * IH_RDB_SIZE);
}

static void release_rdb(IhCard *card, IhQp *qp)
{
    for (uint32_t i = 0; i < qp->rdb_count; i++) {
        g_hash_table_remove(card->rdb_entries, rdb_key(qp->rdb_start, i));
    }
    ih_icm_release(card, qp->rdb_start, qp->rdb_count * IH_RDB_SIZE);
    qp->rdb_count = 0;
}

static IhStatus claim_rdb(IhCard *card, IhQp *qp, const IhQpAttributes *attr)
{
    const IhTable *table = &card->hca.tables[IH_TABLE_RDB];
    uint64_t start = (table->base & ~(uint64_t)UINT32_MAX) | attr->rdb_addr;
    uint32_t count = attr->responder_depth;

    if (!range_within(start, count * IH_RDB_SIZE, table->base,
                      ih_table_size(table))) {
        return ih_reject(card, IH_BAD_PARAM, "rdb-out-of-range",
                         "%u entries at %#" PRIx64, count, start);
    }
    for (uint32_t i = 0; i < count; i++) {
        IhQp *owner = g_hash_table_lookup(card->rdb_entries, rdb_key(start, i));

        if (owner && owner != qp) {
            return ih_reject(card, IH_BAD_PARAM, "rdb-shared", "with QP %#x",
                             owner->number);
        }
    }
    if (!ih_icm_hold(card, start, count * IH_RDB_SIZE)) {
        return ih_reject(card, IH_BAD_PARAM, "icm-unmapped",
                         "RDB entries at %#" PRIx64, start);
    }
    release_rdb(card, qp);
    qp->rdb_start = start;
    qp->rdb_count = count;
    for (uint32_t i = 0; i < count; i++) {
        g_hash_table_insert(card->rdb_entries, rdb_key(start, i), qp);
    }
    return IH_OK;
}

static void states_of(unsigned opcode, IhQpState *from, IhQpState *to)
{
    static const struct {
        uint16_t opcode;
        IhQpState from, to;
    } moves[] = {
        { IH_OP_INIT2INIT, IH_QP_INIT, IH_QP_INIT },
        { IH_OP_INIT2RTR, IH_QP_INIT, IH_QP_RTR },
        { IH_OP_RTR2RTS, IH_QP_RTR, IH_QP_RTS },
        { IH_OP_RTS2RTS, IH_QP_RTS, IH_QP_RTS },
        { IH_OP_SQERR2RTS, IH_QP_SQE, IH_QP_RTS },
        { IH_OP_SQD2SQD, IH_QP_SQD, IH_QP_SQD },
        { IH_OP_SQD2RTS, IH_QP_SQD, IH_QP_RTS },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(moves); i++) {
        if (moves[i].opcode == opcode) {
            *from = moves[i].from;
            *to = moves[i].to;
            return;
        }
    }
    g_assert_not_reached();
}

IhStatus ih_cmd_modify_qp(IhCard *card, IhCommand *cmd)
{
    uint8_t context[IH_QP_CONTEXT_SIZE];
    IhQpAttributes attr;
    IhQpState from, to;
    IhStatus status;
    bool migrates;
    IhQp *qp;

    states_of(cmd->opcode, &from, &to);
    status = find_in_state(card, cmd, BIT(from), &qp);
    if (status) {
        return status;
    }
    /* What was posted in SQE must not run in RTS. */
    ih_qp_flush(card, qp);
    if (qp->state != from) {
        return IH_BAD_QP_STATE;
    }
    memcpy(context, qp->context, sizeof(context));
    status = ih_qp_context_modify(card, cmd, context, &attr);
    if (status) {
        return status;
    }
    status = check_special(card, qp->number, &attr);
    if (!status && attr.service == IH_RC && to != IH_QP_INIT) {
        status = claim_rdb(card, qp, &attr);
    }
    if (status) {
        return status;
    }
    migrates = qp->attr.migration == IH_MIGRATION_ARMED &&
               attr.migration == IH_MIGRATION_MIGRATED;
    memcpy(qp->context, context, sizeof(context));
    qp->attr = attr;
    qp->state = qp->commanded = to;
    ih_qp_context_start_psns(qp, cmd->opcode);
    if (migrates) {
        ih_qp_migrate(card, qp);
    }
    if (ih_chain_peek(&qp->sq.chain)) {
        ih_qp_schedule(card, qp);
    }
    return IH_OK;
}

IhStatus ih_cmd_2err_qp(IhCard *card, IhCommand *cmd)
{
    IhQp *qp;
    IhStatus status = find_in_state(card, cmd, MASK(7, IH_QP_INIT), &qp);

    if (!status) {
        qp->commanded = IH_QP_ERROR;
        ih_qp_enter_error(card, qp);
    }
    return status;
}

IhStatus ih_cmd_rts2sqd_qp(IhCard *card, IhCommand *cmd)
{
    IhQp *qp;
    IhStatus status = find_in_state(card, cmd, BIT(IH_QP_RTS), &qp);

    if (!status) {
        qp->state = IH_QP_DRAINING;
        qp->commanded = IH_QP_SQD;
        qp->report_drained = bits(cmd->in_mod, 31, 31);
        ih_qp_check_drained(card, qp);
    }
    return status;
}

IhStatus ih_cmd_query_qp(IhCard *card, IhCommand *cmd)
{
    IhQp *qp;
    IhStatus status = find_entry(card, cmd, &qp);

    if (!status && qp) {
        ih_qp_context_query(card, qp, cmd->out);
    }
    return status;
}

static void drop(IhCard *card, IhQp *qp)
{
    const IhQpAttributes *attr = &qp->attr;
    uint32_t index = ih_qp_index(card, qp->number);

    ih_qp_unschedule(card, qp);
    ih_work_queues_clear(qp);
    ih_responder_clear(qp);
    count_in_queues(qp, -1);
    release_rdb(card, qp);
    ih_mr_release(card, attr->uar, attr->buffer.key);
    ih_record_release(card, attr->uar, attr->sq.record);
    ih_record_release(card, attr->uar, attr->rq.record);
    ih_context_release(card, IH_TABLE_EXTENDED_QPC, index);
    ih_context_release(card, IH_TABLE_QPC, index);
    g_hash_table_remove(card->qps, GUINT_TO_POINTER(index));
    g_free(qp);
}

IhStatus ih_cmd_2rst_qp(IhCard *card, IhCommand *cmd)
{
    IhQp *qp;
    IhStatus status = find_entry(card, cmd, &qp);

    if (status || !qp) {
        return status;
    }
    if (!(cmd->op_mod & RESET_SKIPS_FLUSH)) {
        ih_qp_enter_error(card, qp);
        ih_qp_flush(card, qp);
    }
    ih_qp_context_query(card, qp, cmd->out);
    drop(card, qp);
    return IH_OK;
}

IhStatus ih_cmd_conf_special_qp(IhCard *card, IhCommand *cmd)
{
    uint32_t number = cmd->in_mod;

    if (number % 2) {
        return ih_reject(card, IH_BAD_PARAM, "special-qp", "the number is odd");
    }
    if (number) {
        IhStatus status = ih_table_check_index(card, IH_TABLE_QPC, number);

        if (status) {
            return status;
        }
    }
    card->hca.special_qpn[cmd->op_mod] = number;
    return IH_OK;
}

void ih_qp_drop_all(IhCard *card)
{
    g_autoptr(GList) all = g_hash_table_get_values(card->qps);

    for (GList *link = all; link; link = link->next) {
        drop(card, link->data);
    }
}
