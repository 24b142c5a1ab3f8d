/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table of commands, those that concern the whole card, and its reset. */
#ifndef INFINIHOST_FIRMWARE_H
#define INFINIHOST_FIRMWARE_H

#include "../state/card.h"

/* reset.c */
void ih_cmd_reset(IhCard *card);
void ih_forget_everything(IhCard *card);
void ih_reset(IhCard *card);
void ih_power_off(IhCard *card);

/* cmd_table.c */
IhStatus ih_cmd_execute(IhCard *card, IhCommand *cmd);
const char *ih_cmd_name(unsigned opcode);
bool ih_cmd_opcode(const char *name, uint32_t *opcode);

/* hca.c */
IhHandler ih_cmd_init_hca, ih_cmd_query_hca, ih_cmd_close_hca;
/* Drops every object; returns how many there were. */
unsigned ih_drop_objects(IhCard *card);

/* firmware.c */
IhHandler ih_cmd_sys_en, ih_cmd_sys_dis, ih_cmd_run_fw, ih_cmd_enable_lam,
    ih_cmd_disable_lam, ih_cmd_nop;

/* query.c */
IhHandler ih_cmd_diag_rprt, ih_cmd_query_fw, ih_cmd_query_ddr,
    ih_cmd_query_dev_lim, ih_cmd_query_adapter;
bool ih_has_srqs(const IhCard *card);

#endif
