/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Noting the facts that state/fact.h describes. */
#ifndef INFINIHOST_FACTS_H
#define INFINIHOST_FACTS_H

#include "../state/card.h"
#include "../state/qp.h"

/* fact_command.c */
/* @cmd has its input mailbox, of @size bytes. */
void ih_fact_command(IhCard *card, const IhCommand *cmd, size_t size);
/* What INIT_HCA has found in place. */
void ih_fact_tables(IhCard *card);

/* fact_access.c */
void ih_fact_register(IhCard *card, bool write, uint64_t offset, uint64_t value,
                      unsigned size);
void ih_fact_config_write(IhCard *card, uint32_t offset);
void ih_fact_doorbell(IhCard *card, uint32_t uar, uint32_t offset,
                      uint32_t word0, uint32_t word1);
void ih_fact_doorbell_size(IhCard *card, uint32_t uar, unsigned size);

/* fact_wqe.c */
/* These take a WQE that has been parsed. */
void ih_fact_send(IhCard *card, const IhQp *qp, const IhWqe *wqe);
void ih_fact_receive(IhCard *card, uint32_t uar, const char *queue,
                     const IhWqe *wqe);
void ih_fact_vector(IhCard *card, const IhQp *qp, const IhWqe *wqe,
                    const uint8_t *vector);
void ih_fact_mlx_packet(IhCard *card, const IhQp *qp, const IhPacket *packet);

/* fact_layout.c */
/* NULL if the command's mailbox has no fixed layout. */
const IhField *ih_fact_layout(const IhCard *card, const char *command);

/* fact.c */
void ih_fact(IhCard *card, const char *subject, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* Whether the doorbells and WQEs of UAR page @uar are to be noted. */
bool ih_fact_watches(const IhCard *card, uint32_t uar);
/* One fact for each field, and one for each word with other bits set. */
void ih_fact_fields(IhCard *card, const char *subject, const IhField *layout,
                    const uint8_t *data, size_t size);
/* Notes which step of bring-up or tear-down came before this one. */
void ih_fact_step(IhCard *card, const char *step);
const char *ih_fact_zero(uint64_t value);
const char *ih_fact_owner(uint32_t uar);
const char *ih_fact_phase(const IhCard *card);
const char *ih_fact_service(unsigned service);
const char *ih_fact_qp_state(const IhQp *qp);

#endif
