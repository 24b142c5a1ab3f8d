/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The transport of firmware commands, in mthca_cmd.c. */

#ifndef MTHCA_FIRMWARE_CMD_H
#define MTHCA_FIRMWARE_CMD_H

#include "mthca_dev.h"

int mthca_cmd_start(struct mthca_dev *dev);
void mthca_cmd_stop(struct mthca_dev *dev);
void mthca_cmd_set_by_event(struct mthca_dev *dev, bool by_event);
int mthca_cmd_run(struct mthca_dev *dev, struct mthca_cmd *cmd);
void mthca_cmd_answered(struct mthca_dev *dev, u16 token, u8 status, u64 result);

#endif
