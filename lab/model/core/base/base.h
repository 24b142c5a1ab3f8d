/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The services that every part of the card uses. */
#ifndef INFINIHOST_BASE_H
#define INFINIHOST_BASE_H

#include "../state/card.h"
#include "../state/qp.h"

/* lie.c */
/* May damage @data, if the card has been told to. */
void ih_lie(IhCard *card, IhLieTarget target, uint8_t *data, size_t len);

/* fault_state.c */
bool ih_fault_active(const IhCard *card, IhFaultKind kind);
/* Takes one use of a fault that has a count; false if it is not active. */
bool ih_fault_use(IhCard *card, IhFaultKind kind);
bool ih_fault_card_is_gone(const IhCard *card);
/* True if this register read is to return all ones. */
bool ih_fault_aborts_read(IhCard *card);

/* explain.c */
void ih_explain_completion(IhCard *card, const IhCompletion *completion);

/* report.c */
void ih_violation(IhCard *card, const char *name, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/*
 * A breach by whoever owns UAR page @uar. A process can commit these whatever
 * its driver does, so on a process's page they are logged as misuse only.
 */
void ih_breach(IhCard *card, uint32_t uar, const char *name,
               const char *format, ...) G_GNUC_PRINTF(4, 5);
/* A breach for which the card drops the doorbell. */
void ih_drop_doorbell(IhCard *card, uint32_t uar, const char *name,
                      const char *format, ...) G_GNUC_PRINTF(4, 5);
/* A violation that fails the command in progress; returns @status. */
IhStatus ih_reject(IhCard *card, IhStatus status, const char *name,
                   const char *format, ...) G_GNUC_PRINTF(4, 5);
/* With the key "explain", says why the card has refused a program's work. */
void ih_explain(IhCard *card, const char *name, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void ih_trace_line(IhCard *card, const char *format, ...) G_GNUC_PRINTF(2, 3);

#define ih_trace(card, ...)                     \
    do {                                        \
        if ((card)->config.trace) {             \
            ih_trace_line(card, __VA_ARGS__);   \
        }                                       \
    } while (0)

/* diag.c */
void ih_diag_count(IhCard *card, IhDiagCounter counter);
/* These two ignore what is not an error. */
void ih_diag_count_completion(IhCard *card, const IhCompletion *completion);
void ih_diag_count_response(IhCard *card, uint8_t aeth_syndrome);

/* lookup.c */
/* The entry of the table that the number selects. */
uint32_t ih_cq_index(const IhCard *card, uint32_t number);
IhCq *ih_cq_find(IhCard *card, uint32_t number);
/* The entry of the table that the number selects. */
uint32_t ih_qp_index(const IhCard *card, uint32_t number);
IhQp *ih_qp_find(IhCard *card, uint32_t number);
/* 0 or 1 for a special QP, as the wire knows it; otherwise negative. */
int ih_qp_special_number(const IhCard *card, uint32_t number);
IhPort *ih_port(IhCard *card, unsigned number);
IhEq *ih_eq_find(IhCard *card, uint32_t number);
bool ih_uar_is_valid(const IhCard *card, uint32_t uar);

/* clock.c */
void ih_wake(IhCard *card, int64_t when);
void ih_wake_soon(IhCard *card);
/* True if @deadline has come; otherwise arranges to run again when it does. */
bool ih_due(IhCard *card, int64_t deadline);

/* config.c */
/* What card keys and hcactl share. ih_fail() returns false. */
bool ih_fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool ih_parse_number(const char *key, const char *text, uint32_t min,
                     uint32_t max, uint32_t *value, GError **error);
bool ih_parse_guid(const char *key, const char *text, uint64_t *value,
                   GError **error);

/* chip.c */
const IhChip *ih_chip_find(const char *name);

#endif
