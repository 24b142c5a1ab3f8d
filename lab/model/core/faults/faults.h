/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Injecting faults. */
#ifndef INFINIHOST_FAULTS_H
#define INFINIHOST_FAULTS_H

#include "../state/card.h"

/* fault.c */
void ih_fault_on_command(IhCard *card, IhCommand *cmd);
void ih_fault_on_reset(IhCard *card);
void ih_fault_on_power_cut(IhCard *card);
/* Charges a reset to one fault, which ends or returns. */
void ih_fault_outlive_reset(IhCard *card, IhFaultKind kind);
void ih_fault_run(IhCard *card);
/* Fails if the fault is due now and the card has no object for it. */
bool ih_fault_set(IhCard *card, IhFaultKind kind, const IhFaultOptions *options,
                  GError **error);
void ih_fault_clear(IhCard *card, IhFaultKind kind);

/* fault_syntax.c */
const char *ih_fault_name(IhFaultKind kind);
bool ih_fault_parse_kind(const char *name, IhFaultKind *kind, GError **error);
/* @words are the kind and its keys. */
bool ih_fault_parse(char **words, IhFaultKind *kind, IhFaultOptions *options,
                    GError **error);

#endif
