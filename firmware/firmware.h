/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Typed firmware commands, and what the queries tell. */

#ifndef MTHCA_FW_H
#define MTHCA_FW_H

#include <rdma/ib_mad.h>

#include "mthca_cmd.h"

#define MTHCA_FW_VERSION(major, minor, patch) \
	((u64)(major) << 32 | (u64)(minor) << 16 | (patch))

#define MTHCA_BOARD_ID_SIZE	64

struct mthca_profile;

/* Registers are offsets in their BAR, checked against its size. */
struct mthca_fw_info {
	u64 version;
	u32 pages;
	u32 max_commands;
	u32 error_buffer;
	u32 error_words;
	u32 intx_clear;
	u32 eq_arm;
	u32 eq_consumer;
	bool has_cmd_doorbell;
	u32 cmd_doorbell[MTHCA_CMD_DOORBELL_WORDS];
	u64 ddr_start;
	u64 ddr_limit;		/* where the firmware's own area begins */
	bool ddr_hidden;
	u8 intx_pin;
	u32 revision;
	char board_id[MTHCA_BOARD_ID_SIZE];
};

/* The first @reserved objects of each kind belong to the firmware. */
struct mthca_resource_limit {
	u32 max;
	u32 reserved;
	u32 entry_size;
};

struct mthca_limits {
	struct mthca_resource_limit qp, srq, cq, eq, mpt, mgm, uar;
	u32 qpc_ext_size;
	u64 max_mtts;		/* entries; mem-free only */
	u32 reserved_mtts;	/* entries */
	u32 reserved_pds;
	u32 qp_depth;
	u32 srq_depth;
	u32 cq_depth;
	u32 eq_size;
	u32 wqe_size;
	u32 sges;
	u32 srq_sges;
	u32 reads_out;
	u32 caps;
	u64 icm_size;
	u16 rates;
	u16 gids;
	u16 pkeys;
	u8 ports;
	u8 mtu;
	u8 widths;
	u8 vls;
	u8 ack_delay;
	u8 min_page_shift;
};

/* Where a MAD came from, as ib_core tells it. */
struct mthca_mad_origin {
	int flags;
	const struct ib_wc *wc;
	const struct ib_grh *grh;
};

/* mthca_query.c */
void mthca_fw_version_text(u64 version, char *text);
int mthca_fw_query(struct mthca_dev *dev);
int mthca_fw_query_ddr(struct mthca_dev *dev);
int mthca_fw_query_limits(struct mthca_dev *dev);
int mthca_fw_query_adapter(struct mthca_dev *dev);

/* mthca_fw.c */
int mthca_fw_abort(struct mthca_dev *dev, enum mthca_opcode opcode, int err);
int mthca_fw_absurd(struct mthca_dev *dev, enum mthca_opcode opcode, const char *what);
int mthca_fw_boot_cmd(struct mthca_dev *dev, struct mthca_cmd *cmd);
int mthca_fw_enable_system(struct mthca_dev *dev);
int mthca_fw_init_hca(struct mthca_dev *dev);

int mthca_fw_give(struct mthca_dev *dev, enum mthca_opcode opcode, u32 number,
		  const void *context, size_t size);
void mthca_fw_release(struct mthca_dev *dev, struct mthca_cmd *cmd);
void mthca_fw_undo(struct mthca_dev *dev, enum mthca_opcode opcode);
void mthca_fw_take_back(struct mthca_dev *dev, enum mthca_opcode opcode, u32 number);
int mthca_fw_nop(struct mthca_dev *dev, bool tests_interrupt);
int mthca_fw_mad(struct mthca_dev *dev, u32 port, const struct mthca_mad_origin *origin,
		 const struct ib_mad *in, struct ib_mad *out);

#endif
