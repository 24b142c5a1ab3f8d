/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The QP context: which fields each transition takes, and what they mean.
 *
 * Software builds every mailbox from zero, so a field that a transition does
 * not take must be left as it was.
 */
#include "../base/base.h"
#include "../events/events.h"
#include "../ports/ports.h"
#include "queues.h"

#define MAILBOX_CONTEXT 8
#define PRIMARY 0x20
#define ALTERNATE 0x40
#define PATH_SIZE 0x20
#define MIN_STRIDE 64
#define NO_FLIGHT_LIMIT 0xf

/* Groups of fields. Those up to SCHEDULE are the mailbox's own mask bits. */
enum {
    ALTERNATE_PATH = 1 << 0,
    ALLOW_READ = 1 << 1,
    ALLOW_ATOMIC = 1 << 2,
    ALLOW_WRITE = 1 << 3,
    PKEY_INDEX = 1 << 4,
    QKEY = 1 << 5,
    RNR_TIMER = 1 << 6,
    ADDRESS = 1 << 7,
    REQUESTER_DEPTH = 1 << 8,
    RESPONDER_DEPTH = 1 << 9,
    MIGRATION = 1 << 10,
    PORT = 1 << 11,
    RETRIES = 1 << 12,
    ALTERNATE_RNR_RETRIES = 1 << 13,
    ACK_TIMEOUT = 1 << 14,
    RNR_RETRIES = 1 << 15,
    SCHEDULE = 1 << 16,

    IDENTITY = 1 << 17,
    MESSAGE_SIZES = 1 << 18,
    PEER = 1 << 19,
    CREDITS = 1 << 20,
    SENDING = 1 << 21,
    MAY_WRITE = 1 << 22,
    ACKNOWLEDGING = 1 << 23,

    ALLOW = ALLOW_READ | ALLOW_ATOMIC | ALLOW_WRITE,
    WHILE_READY = ALTERNATE_PATH | ALLOW | QKEY | RNR_TIMER | MIGRATION,
};

/* Bits @mask of each word from @first to @last. */
static const struct {
    uint32_t group;
    uint8_t first, last;
    uint32_t mask;
} fields[] = {
    { IDENTITY, 0x00, 0x00, MASK(18, 16) | MASK(8, 8) },
    { MIGRATION, 0x00, 0x00, MASK(12, 11) },
    { SCHEDULE, 0x04, 0x08, MASK(3, 0) },
    { MESSAGE_SIZES, 0x08, 0x08, MASK(31, 24) },
    { IDENTITY, 0x08, 0x08, MASK(22, 4) },
    { IDENTITY, 0x0c, 0x0c, MASK(23, 0) },
    { PEER, 0x14, 0x14, MASK(23, 0) },
    { PORT, 0x20, 0x20, MASK(25, 24) },
    { PKEY_INDEX, 0x20, 0x20, MASK(6, 0) },
    { RNR_RETRIES, 0x24, 0x24, MASK(31, 29) },
    { ADDRESS, 0x24, 0x28, MASK(23, 0) },
    { ACK_TIMEOUT, 0x28, 0x28, MASK(31, 27) },
    { ADDRESS, 0x2c, 0x3c, MASK(31, 0) },
    { ALTERNATE_PATH, 0x40, 0x44, MASK(28, 0) },
    { ALTERNATE_RNR_RETRIES, 0x44, 0x44, MASK(31, 29) },
    { ALTERNATE_PATH, 0x48, 0x5c, MASK(31, 0) },
    { IDENTITY, 0x64, 0x6c, MASK(31, 0) },
    { ACKNOWLEDGING, 0x70, 0x70, MASK(31, 28) | MASK(4, 4) },
    { SENDING, 0x70, 0x70, MASK(27, 24) },
    { REQUESTER_DEPTH, 0x70, 0x70, MASK(23, 21) | MASK(15, 15) | MASK(13, 13) },
    { RETRIES, 0x70, 0x70, MASK(18, 16) },
    { MAY_WRITE, 0x70, 0x70, MASK(14, 14) },
    { IDENTITY, 0x70, 0x70, MASK(3, 3) },
    { SENDING, 0x78, 0x78, MASK(23, 0) },
    { IDENTITY, 0x7c, 0x84, MASK(31, 0) },
    { RESPONDER_DEPTH, 0x90, 0x90, MASK(23, 21) },
    { ALLOW_READ, 0x90, 0x90, MASK(15, 15) },
    { ALLOW_WRITE, 0x90, 0x90, MASK(14, 14) },
    { ALLOW_ATOMIC, 0x90, 0x90, MASK(13, 13) },
    { CREDITS, 0x90, 0x90, MASK(4, 4) },
    { IDENTITY, 0x90, 0x90, MASK(3, 3) },
    { RNR_TIMER, 0x94, 0x94, MASK(28, 24) },
    { PEER, 0x94, 0x94, MASK(23, 0) },
    { RESPONDER_DEPTH, 0x98, 0x98, MASK(31, 5) },
    { IDENTITY, 0x9c, 0xa4, MASK(31, 0) },
    { QKEY, 0xa8, 0xa8, MASK(31, 0) },
    { IDENTITY, 0xac, 0xac, MASK(24, 0) },
};

static const struct {
    uint16_t opcode;
    uint32_t always, connected, reliable; /* taken whatever the mask says */
    uint32_t optional;
} transitions[] = {
    { IH_OP_RST2INIT,
      IDENTITY | MIGRATION | SCHEDULE | PORT | PKEY_INDEX | QKEY | ALLOW,
      0, 0, 0 },
    { IH_OP_INIT2INIT, 0, 0, 0, ALLOW | PKEY_INDEX | QKEY | PORT },
    { IH_OP_INIT2RTR, MESSAGE_SIZES, PEER | ADDRESS, RESPONDER_DEPTH | CREDITS,
      ALTERNATE_PATH | ALLOW | PKEY_INDEX | QKEY | RNR_TIMER |
          ALTERNATE_RNR_RETRIES | SCHEDULE },
    { IH_OP_RTR2RTS, SENDING, MAY_WRITE,
      ACKNOWLEDGING | RETRIES | ACK_TIMEOUT | RNR_RETRIES | REQUESTER_DEPTH,
      WHILE_READY | ALTERNATE_RNR_RETRIES },
    { IH_OP_RTS2RTS, 0, 0, 0, WHILE_READY },
    { IH_OP_SQD2RTS, 0, 0, 0, WHILE_READY },
    { IH_OP_SQERR2RTS, 0, 0, 0, ALLOW | QKEY },
    { IH_OP_SQD2SQD, 0, 0, 0, MASK(15, 0) },
};

static uint32_t groups_taken(unsigned opcode, IhService service, uint32_t mask)
{
    for (size_t i = 0; i < G_N_ELEMENTS(transitions); i++) {
        if (transitions[i].opcode == opcode) {
            return transitions[i].always | (transitions[i].optional & mask) |
                   (service <= IH_UC ? transitions[i].connected : 0) |
                   (service == IH_RC ? transitions[i].reliable : 0);
        }
    }
    g_assert_not_reached();
}

static void copy_groups(uint8_t *to, const uint8_t *from, uint32_t groups)
{
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        uint32_t mask = fields[i].mask;

        if (!(fields[i].group & groups)) {
            continue;
        }
        for (unsigned at = fields[i].first; at <= fields[i].last; at += 4) {
            put32(to + at,
                  (get32(to + at) & ~mask) | (get32(from + at) & mask));
        }
    }
}

static IhQueueShape decode_shape(unsigned sizes, const uint8_t *base)
{
    return (IhQueueShape) {
        .slots = BIT(bits(sizes, 6, 3)),
        .stride = IH_WQE_UNIT << bits(sizes, 2, 0),
        .base = get32(base) & IH_WQE_ADDRESS_MASK,
        .record = get32(base + 4),
    };
}

static void decode(IhQpAttributes *attr, const uint8_t *context)
{
    unsigned log_flight = get_bits(context + 0x70, 27, 24);

    *attr = (IhQpAttributes) {
        .service = get_bits(context, 18, 16),
        .migration = get_bits(context, 12, 11),
        .mtu_code = get_bits(context + 0x08, 31, 29),
        .mtu = 128 << get_bits(context + 0x08, 31, 29),
        .max_message = BIT(get_bits(context + 0x08, 28, 24)),
        .rq = decode_shape(context[0x09], context + 0xa0),
        .sq = decode_shape(context[0x0a], context + 0x80),
        .uar = get_bits(context + 0x0c, 23, 0),
        .remote_qpn = get_bits(context + 0x14, 23, 0),
        .rnr_retries = get_bits(context + PRIMARY + 0x04, 31, 29),
        .ack_timeout = get_bits(context + PRIMARY + 0x08, 31, 27),
        .buffer = {
            .pd = get_bits(context + 0x64, 23, 0),
            .addr_high = get32(context + 0x68),
            .key = get32(context + 0x6c),
        },
        .ack_interval = BIT(get_bits(context + 0x70, 31, 28)),
        .max_messages = log_flight == NO_FLIGHT_LIMIT ? UINT16_MAX
                                                      : BIT(log_flight),
        .max_reads = BIT(get_bits(context + 0x70, 23, 21)),
        .retries = get_bits(context + 0x70, 18, 16),
        .may_read = get_bit(context + 0x70, 15),
        .may_write = get_bit(context + 0x70, 14),
        .may_atomic = get_bit(context + 0x70, 13),
        .signal_all_sends = get_bit(context + 0x70, 3),
        .send_cqn = get_bits(context + 0x7c, 23, 0),
        .responder_depth = BIT(get_bits(context + 0x90, 23, 21)),
        .allow_read = get_bit(context + 0x90, 15),
        .allow_write = get_bit(context + 0x90, 14),
        .allow_atomic = get_bit(context + 0x90, 13),
        .no_credits = get_bit(context + 0x90, 4),
        .signal_all_receives = get_bit(context + 0x90, 3),
        .rnr_timer = get_bits(context + 0x94, 28, 24),
        .rdb_addr = get32(context + 0x98),
        .receive_cqn = get_bits(context + 0x9c, 23, 0),
        .qkey = get32(context + 0xa8),
        .uses_srq = get_bit(context + 0xac, 24),
        .srqn = get_bits(context + 0xac, 23, 0),
    };
    ih_path_decode(&attr->path, context + PRIMARY);
    ih_path_decode(&attr->alternate, context + ALTERNATE);
}

static bool path_is_valid(IhCard *card, const IhPath *path)
{
    return ih_port(card, path->port) && path->pkey_index < IH_PKEYS &&
           (!path->has_grh || path->gid_index < IH_GIDS);
}

static const char *find_identity_flaw(IhCard *card, const IhQpAttributes *attr,
                                      const uint8_t *given)
{
    if (attr->service > IH_UC && attr->service != IH_UD &&
        attr->service != IH_MLX) {
        return "the service is unknown";
    }
    if (!ih_uar_is_valid(card, attr->uar)) {
        return "the UAR page is reserved or out of range";
    }
    if (ih_mem_free(card) &&
        MIN(attr->sq.stride, attr->rq.stride) < MIN_STRIDE) {
        return "a stride is below 64 bytes";
    }
    if (ih_mem_free(card) && get32(given + 0xb4)) {
        return "the WQE counters are not zero";
    }
    return NULL;
}

static const char *find_flaw(IhCard *card, const IhQpAttributes *attr,
                             uint32_t groups)
{
    bool connected = attr->service <= IH_UC;

    if (attr->migration != IH_MIGRATION_MIGRATED &&
        (!connected || attr->migration > IH_MIGRATION_REARM)) {
        return "the migration state is not one for this service";
    }
    if (!path_is_valid(card, &attr->path)) {
        return "the port, P_Key index or GID index is out of range";
    }
    if (groups & ALTERNATE_PATH && !path_is_valid(card, &attr->alternate)) {
        return "the alternate port, P_Key index or GID index is out of range";
    }
    if (groups & MESSAGE_SIZES &&
        (attr->mtu_code > IH_MTU_CODE_2048 ||
         attr->mtu_code < (connected ? 1 : IH_MTU_CODE_2048))) {
        return "the MTU is not one for this service";
    }
    if (groups & CREDITS && attr->uses_srq && !attr->no_credits) {
        return "an SRQ cannot give credits";
    }
    return NULL;
}

IhStatus ih_qp_context_modify(IhCard *card, const IhCommand *cmd,
                              uint8_t *context, IhQpAttributes *attr)
{
    const uint8_t *given = cmd->in + MAILBOX_CONTEXT;
    uint32_t groups = groups_taken(cmd->opcode, get_bits(context, 18, 16),
                                   get32(cmd->in));
    const char *flaw = NULL;

    copy_groups(context, given, groups);
    decode(attr, context);
    if (groups & IDENTITY) {
        flaw = find_identity_flaw(card, attr, given);
    }
    if (!flaw) {
        flaw = find_flaw(card, attr, groups);
    }
    return flaw ? ih_reject(card, IH_BAD_PARAM, "qp-context", "%s", flaw)
                : IH_OK;
}

void ih_qp_context_start_psns(IhQp *qp, unsigned opcode)
{
    if (opcode == IH_OP_INIT2RTR) {
        qp->responder.expected_psn = get_bits(qp->context + 0x94, 23, 0);
    } else if (opcode == IH_OP_RTR2RTS) {
        ih_requester_restart(qp, get_bits(qp->context + 0x78, 23, 0));
    }
}

void ih_qp_context_query(IhCard *card, const IhQp *qp, uint8_t *mailbox)
{
    const IhRequester *requester = &qp->requester;
    uint8_t *context = mailbox + MAILBOX_CONTEXT;

    memcpy(context, qp->context, sizeof(qp->context));
    put_bits(context, 31, 28, qp->state);
    put32(context + 0x10, qp->number);
    put_bits(context + 0x70, 10, 8,
             qp->attr.rnr_retries - requester->rnr_retries_used);
    put_bits(context + 0x70, 7, 5, qp->attr.retries - requester->retries_used);
    put32(context + 0x78, requester->unsent_psn);
    put32(context + 0x88, ih_psn_since(requester->unacked_psn, 1));
    put32(context + 0x8c, requester->messages & IH_24_BITS);
    put_bits(context + 0x94, 23, 0, qp->responder.expected_psn);
    put32(context + 0xb0, qp->responder.msn);
    if (ih_mem_free(card)) {
        put16(context + 0xb4, qp->rq.taken);
        put16(context + 0xb6, qp->sq.fetched);
    }
}

void ih_qp_set_migration(IhQp *qp, IhMigration migration)
{
    put_bits(qp->context, 12, 11, migration);
    qp->attr.migration = migration;
}

void ih_qp_migrate(IhCard *card, IhQp *qp)
{
    ih_qp_set_migration(qp, IH_MIGRATION_MIGRATED);
    if (!ih_port(card, qp->attr.alternate.port)) {
        ih_object_event(card, IH_EVENT_MIGRATION_FAILED, qp->number);
        return;
    }
    memcpy(qp->context + PRIMARY, qp->context + ALTERNATE, PATH_SIZE);
    decode(&qp->attr, qp->context);
    qp->requester.retries_used = 0;
    ih_object_event(card, IH_EVENT_PATH_MIGRATED, qp->number);
}
