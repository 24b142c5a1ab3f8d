/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the host's accesses and its timer set going. */
#ifndef INFINIHOST_HOST_H
#define INFINIHOST_HOST_H

#include "../state/card.h"

/* stats.c */
void ih_stats_print(IhCard *card, GString *out);

/* card.c */
void ih_software_reset(IhCard *card);
/* Within a reset's normal length: nobody can know when a failed one ends. */
bool ih_reset_is_young(const IhCard *card);

/* cmd.c */
void ih_cmd_run(IhCard *card);
uint32_t ih_hcr_read(IhCard *card, unsigned word);
void ih_hcr_write(IhCard *card, unsigned word, uint32_t value);
void ih_cmd_doorbell(IhCard *card, unsigned word, uint32_t value);

#endif
