/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Typed firmware commands. */

#ifndef MTHCA_FIRMWARE_H
#define MTHCA_FIRMWARE_H

#include <rdma/ib_mad.h>

#include "mthca_dev.h"

#define MTHCA_FW_VERSION(major, minor, patch) \
	((u64)(major) << 32 | (u64)(minor) << 16 | (patch))

/* Where a MAD came from, as ib_core tells it. */
struct mthca_mad_origin {
	int flags;
	const struct ib_wc *wc;
	const struct ib_grh *grh;
};

/* query.c */
void mthca_fw_version_text(u64 version, char *text);
int mthca_require_new_device(struct mthca_dev *dev, const char *reason);
int mthca_fw_query(struct mthca_dev *dev);
int mthca_fw_query_limits(struct mthca_dev *dev);
int mthca_fw_query_adapter(struct mthca_dev *dev);

/* commands.c */
int mthca_fw_abort(struct mthca_dev *dev, enum mthca_opcode opcode, int err);
int mthca_fw_bad_reply(struct mthca_dev *dev, enum mthca_opcode opcode, const char *what);
int mthca_fw_boot_cmd(struct mthca_dev *dev, struct mthca_cmd *cmd);
int mthca_fw_enable_system(struct mthca_dev *dev);
int mthca_fw_init_hca(struct mthca_dev *dev);

__cold int mthca_fw_refuse(struct mthca_dev *dev, const struct mthca_cmd *cmd, int err);
int mthca_fw_verb_cmd(struct mthca_dev *dev, struct mthca_cmd *cmd);
int mthca_fw_cmd_in(struct mthca_dev *dev, enum mthca_opcode opcode, u32 number,
		    const void *context, size_t size);
int mthca_fw_install(struct mthca_dev *dev, enum mthca_opcode opcode, u32 number,
		     const void *context, size_t size, struct mthca_stamp *stamp);
bool mthca_fw_2err_qp(struct mthca_dev *dev, u32 qpn, const struct mthca_stamp *stamp);
bool mthca_fw_teardown(struct mthca_dev *dev, struct mthca_cmd *cmd);
bool mthca_fw_hw2sw(struct mthca_dev *dev, enum mthca_opcode opcode, u32 number,
		    const struct mthca_stamp *stamp);
void mthca_fw_stop_or_reset(struct mthca_dev *dev, enum mthca_opcode opcode);
int mthca_fw_nop(struct mthca_dev *dev, bool tests_interrupt);
int mthca_fw_mad(struct mthca_dev *dev, u32 port, const struct mthca_mad_origin *origin,
		 const struct ib_mad *in, struct ib_mad *out);

#endif
