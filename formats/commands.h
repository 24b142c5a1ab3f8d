/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Opcodes, modifiers, statuses, and the mailboxes that hold no context. */

#ifndef MTHCA_FORMATS_COMMANDS_H
#define MTHCA_FORMATS_COMMANDS_H

#include "formats/common.h"

enum mthca_opcode {
	MTHCA_OP_SYS_EN			= 0x001,
	MTHCA_OP_SYS_DIS		= 0x002,
	MTHCA_OP_QUERY_DEV_LIM		= 0x003,
	MTHCA_OP_QUERY_FW		= 0x004,
	MTHCA_OP_QUERY_DDR		= 0x005,
	MTHCA_OP_QUERY_ADAPTER		= 0x006,
	MTHCA_OP_INIT_HCA		= 0x007,
	MTHCA_OP_CLOSE_HCA		= 0x008,
	MTHCA_OP_INIT_IB		= 0x009,
	MTHCA_OP_CLOSE_IB		= 0x00a,
	MTHCA_OP_SET_IB			= 0x00c,
	MTHCA_OP_SW2HW_MPT		= 0x00d,
	MTHCA_OP_HW2SW_MPT		= 0x00f,
	MTHCA_OP_WRITE_MTT		= 0x011,
	MTHCA_OP_MAP_EQ			= 0x012,
	MTHCA_OP_SW2HW_EQ		= 0x013,
	MTHCA_OP_HW2SW_EQ		= 0x014,
	MTHCA_OP_SW2HW_CQ		= 0x016,
	MTHCA_OP_HW2SW_CQ		= 0x017,
	MTHCA_OP_QUERY_CQ		= 0x018,
	MTHCA_OP_RST2INIT_QP		= 0x019,
	MTHCA_OP_INIT2RTR_QP		= 0x01a,
	MTHCA_OP_RTR2RTS_QP		= 0x01b,
	MTHCA_OP_RTS2RTS_QP		= 0x01c,
	MTHCA_OP_SQERR2RTS_QP		= 0x01d,
	MTHCA_OP_2ERR_QP		= 0x01e,
	MTHCA_OP_RTS2SQD_QP		= 0x01f,
	MTHCA_OP_SQD2RTS_QP		= 0x020,
	MTHCA_OP_2RST_QP		= 0x021,
	MTHCA_OP_QUERY_QP		= 0x022,
	MTHCA_OP_CONF_SPECIAL_QP	= 0x023,
	MTHCA_OP_MAD_IFC		= 0x024,
	MTHCA_OP_WRITE_MGM		= 0x026,
	MTHCA_OP_MGID_HASH		= 0x027,
	MTHCA_OP_RESIZE_CQ		= 0x02c,
	MTHCA_OP_INIT2INIT_QP		= 0x02d,
	MTHCA_OP_SYNC_TPT		= 0x02f,
	MTHCA_OP_DIAG_RPRT		= 0x030,
	MTHCA_OP_NOP			= 0x031,
	MTHCA_OP_SW2HW_SRQ		= 0x035,
	MTHCA_OP_HW2SW_SRQ		= 0x036,
	MTHCA_OP_QUERY_SRQ		= 0x037,
	MTHCA_OP_SQD2SQD_QP		= 0x038,
	MTHCA_OP_ARM_SRQ		= 0x040,
	MTHCA_OP_RUN_FW			= 0xff6,
	MTHCA_OP_ENABLE_LAM		= 0xff8,
	MTHCA_OP_UNMAP_ICM		= 0xff9,
	MTHCA_OP_MAP_ICM		= 0xffa,
	MTHCA_OP_UNMAP_ICM_AUX		= 0xffb,
	MTHCA_OP_MAP_ICM_AUX		= 0xffc,
	MTHCA_OP_SET_ICM_SIZE		= 0xffd,
	MTHCA_OP_UNMAP_FA		= 0xffe,
	MTHCA_OP_MAP_FA			= 0xfff,
};

/* Modifiers. */
#define MTHCA_NOP_AT_ONCE	0x1f
#define MTHCA_HW2SW_NO_OUTPUT	1
#define MTHCA_2RST_NO_OUTPUT	BIT(0)
#define MTHCA_2RST_DIRECT	BIT(1)	/* from any state, with no flush */
#define MTHCA_RESIZE_NO_COPY	1
#define MTHCA_DIAG_READ_ERRORS	2
#define MTHCA_MAP_EQ_UNMAP	BIT(31)
#define MTHCA_SQD_WANT_EVENT	BIT(31)
#define MTHCA_MAD_SKIP_MKEY	BIT(0)
#define MTHCA_MAD_SKIP_BKEY	BIT(1)
#define MTHCA_MAD_HAS_ORIGIN	BIT(2)
#define MTHCA_MAD_SOURCE_LID	GENMASK(31, 16)

enum mthca_status {
	MTHCA_STATUS_OK			= 0x00,
	MTHCA_STATUS_INTERNAL_ERR	= 0x01,
	MTHCA_STATUS_BAD_OP		= 0x02,
	MTHCA_STATUS_BAD_PARAM		= 0x03,
	MTHCA_STATUS_BAD_SYS_STATE	= 0x04,
	MTHCA_STATUS_BAD_RESOURCE	= 0x05,
	MTHCA_STATUS_RESOURCE_BUSY	= 0x06,
	MTHCA_STATUS_DDR_MEM_ERR	= 0x07,
	MTHCA_STATUS_EXCEED_LIM		= 0x08,
	MTHCA_STATUS_BAD_RES_STATE	= 0x09,
	MTHCA_STATUS_BAD_INDEX		= 0x0a,
	MTHCA_STATUS_BAD_NVMEM		= 0x0b,
	MTHCA_STATUS_BAD_QP_STATE	= 0x10,
	MTHCA_STATUS_BAD_SEG_PARAM	= 0x20,
	MTHCA_STATUS_REG_BOUND		= 0x21,
	MTHCA_STATUS_LAM_NOT_PRESENT	= 0x22,
	MTHCA_STATUS_BAD_PKT		= 0x30,
	MTHCA_STATUS_BAD_SIZE		= 0x40,
};

/* SYS_EN's result with DDR_MEM_ERR. */
#define MTHCA_DDR_SYNDROME	GENMASK(9, 6)
#define MTHCA_DDR_SOCKET	GENMASK(5, 4)
#define MTHCA_DDR_SPD_ADDRESS	GENMASK(3, 1)
#define MTHCA_DDR_SPD_IN_FLASH	BIT(0)

/* DIAG_RPRT's block of transport error counters. */
struct mthca_diag_errors {
	__be32 word[128];
};

/* QUERY_DEV_LIM's capability flags. */
#define MTHCA_CAP_SRQ		BIT(6)
#define MTHCA_CAP_IPOIB_CSUM	BIT(7)
#define MTHCA_CAP_PKEY_COUNTER	BIT(8)
#define MTHCA_CAP_QKEY_COUNTER	BIT(9)
#define MTHCA_CAP_MIGRATION	BIT(17)
#define MTHCA_CAP_ATOMIC	BIT(18)
#define MTHCA_CAP_RAW_MULTICAST	BIT(19)
#define MTHCA_CAP_AV_PORT_CHECK	BIT(20)

/* One block of MAP_FA, MAP_ICM_AUX or MAP_ICM. */
struct mthca_map_entry {
	__be64 icm;
	__be64 bus_and_order;
};

/* The log2 of a table's entries stands in the low bits of some bases. */
struct mthca_init_hca {
	__be32 rsvd0[3];
	__be32 features;
	__be32 rsvd1;
	__be32 flags;
	__be32 rsvd2[6];
	__be64 qpc;
	__be64 rsvd3;
	__be64 eec;
	__be64 srqc;
	__be64 cqc;
	__be64 rsvd4;
	__be64 qpc_ext;
	__be64 rsvd5;
	__be64 eec_ext;
	__be64 rsvd6;
	__be64 eqc;
	__be64 rsvd7;
	__be64 rdb;
	__be64 rsvd8[5];
	__be64 mgm;
	__be64 rsvd9;
	__be32 mgm_log_entry_size;
	__be32 mgm_buckets;
	__be32 mgm_log_entries;
	__be32 rsvd10[5];
	__be64 mpt;
	__be32 mpt_log_entries;
	__be32 rsvd11;
	__be64 mtt;
	__be64 rsvd12[4];
	__be32 uar_sizes;
	__be32 rsvd13;
	__be64 uar_scratch;
	__be64 uarc;
	__be64 rsvd14[24];
};

static_assert(sizeof(struct mthca_init_hca) == 0x200);
static_assert(offsetof(struct mthca_init_hca, uar_sizes) == 0x128);

#define MTHCA_INIT_SINAI_KEYS		BIT(0)
#define MTHCA_INIT_AV_PORT_CHECK	BIT(0)
#define MTHCA_INIT_BIG_ENDIAN		BIT(1)
#define MTHCA_INIT_IPOIB_CSUM		GENMASK(5, 3)
#define MTHCA_INIT_UARC_ORDER		GENMASK(21, 16)
#define MTHCA_INIT_LOG_UARS		GENMASK(11, 8)

struct mthca_init_ib {
	__be32 caps;
	__be32 gids;
	__be32 pkeys;
	__be32 rsvd[61];
};

static_assert(sizeof(struct mthca_init_ib) == 0x100);

#define MTHCA_INIT_IB_MTU	GENMASK(15, 12)
#define MTHCA_INIT_IB_WIDTHS	GENMASK(11, 8)
#define MTHCA_INIT_IB_VLS	GENMASK(7, 4)

struct mthca_set_ib {
	__be32 flags;
	__be32 cap_mask;
	__be32 rsvd[14];
};

static_assert(sizeof(struct mthca_set_ib) == 0x40);

#define MTHCA_SET_IB_CLEAR_QKEY_COUNTER	BIT(0)

/* MAD_IFC's input: a MAD, and where it came from. */
struct mthca_mad_box {
	u8 mad[256];
	__be32 qpn;
	__be32 rsvd0;
	__be32 source_qpn;
	__be32 source;		/* MTHCA_CQE_SL and its neighbours */
	__be32 pkey_index;
	__be32 rsvd1[11];
	u8 grh[40];
	__be32 rsvd2[38];
};

static_assert(sizeof(struct mthca_mad_box) == 0x200);

#endif
