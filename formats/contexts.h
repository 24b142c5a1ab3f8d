/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Registers, commands and context layouts of the InfiniHost family.
 *
 * Everything is made of big-endian 32-bit words. A 64-bit value that is not
 * naturally aligned is split into _hi and _lo.
 */

#ifndef MTHCA_HW_H
#define MTHCA_HW_H

#include <linux/bitfield.h>
#include <linux/bits.h>
#include <linux/build_bug.h>
#include <linux/sizes.h>
#include <linux/types.h>

#define MTHCA_BAR_REGS		0
#define MTHCA_BAR_UAR		2
#define MTHCA_BAR_DDR		4
#define MTHCA_REGS_SIZE		SZ_1M

/* The firmware's unit of memory, whatever the host's page size. */
#define MTHCA_PAGE_SHIFT	12
#define MTHCA_PAGE_SIZE		SZ_4K
#define MTHCA_MAILBOX_SIZE	SZ_4K

#define MTHCA_MAX_PORTS		2

/* Queue, PD and packet sequence numbers. */
#define MTHCA_24_BITS		GENMASK(23, 0)

/* Fixed registers. QUERY_FW locates the others. */
#define MTHCA_REG_HCR		0x80680
#define MTHCA_REG_HCR_OUT	(MTHCA_REG_HCR + 0x0c)
#define MTHCA_REG_HCR_CONTROL	(MTHCA_REG_HCR + 0x18)
#define MTHCA_REG_CAUSE		0x80704	/* Tavor: EQs 31 to 0 */
#define MTHCA_REG_CAUSE_CLEAR	0x8070c
#define MTHCA_REG_RESET		0xf0010
#define MTHCA_REG_INTX_CLEAR	0xf00d8	/* Tavor */

/* One bit each in the register that releases INTx. */
#define MTHCA_INTX_PINS		64

#define MTHCA_HCR_WORDS		7
#define MTHCA_HCR_TOKEN		GENMASK(31, 16)
#define MTHCA_HCR_STATUS	GENMASK(31, 24)
#define MTHCA_HCR_GO		BIT(23)
#define MTHCA_HCR_EVENT		BIT(22)
#define MTHCA_HCR_OP_MOD	GENMASK(15, 12)

/* Posting through the doorbell page takes the HCR's words and a zero. */
#define MTHCA_CMD_DOORBELL_WORDS	(MTHCA_HCR_WORDS + 1)

/* Doorbells, as offsets in a UAR page. */
#define MTHCA_DB_SEND		0x10
#define MTHCA_DB_RECV		0x18
#define MTHCA_DB_CQ		0x20
#define MTHCA_DB_EQ		0x28

#define MTHCA_DB_COMMAND	GENMASK(31, 24)
#define MTHCA_DB_ARM_SEQUENCE	GENMASK(29, 28)

enum mthca_eq_doorbell {
	MTHCA_EQ_DB_ARM			= 2,
	MTHCA_EQ_DB_DISARM_CQ		= 3,
	MTHCA_EQ_DB_SET_CONSUMER	= 4,
};

enum mthca_cq_doorbell {
	MTHCA_TAVOR_CQ_ADVANCE		= 1,
	MTHCA_TAVOR_CQ_ARM_ANY		= 2,
	MTHCA_TAVOR_CQ_ARM_SOLICITED	= 3,
	MTHCA_MEMFREE_CQ_ARM_SOLICITED	= 1,
	MTHCA_MEMFREE_CQ_ARM_ANY	= 2,
};

/* Mem-free cards read queue counters from records in host memory. */
struct mthca_record {
	__be32 counter;
	__be32 tag;
} __aligned(8);

#define MTHCA_RECORD_NUMBER	GENMASK(31, 8)
#define MTHCA_RECORD_TYPE	GENMASK(7, 5)
#define MTHCA_RECORD_SEQUENCE	GENMASK(4, 3)

enum mthca_record_type {
	MTHCA_RECORD_CQ_CONSUMER = 1,
	MTHCA_RECORD_CQ_ARM,
	MTHCA_RECORD_SEND,
	MTHCA_RECORD_RECV,
	MTHCA_RECORD_SRQ,
};

#define MTHCA_UARC_SIZE		SZ_256K
#define MTHCA_UARC_PAGES	(MTHCA_UARC_SIZE / MTHCA_PAGE_SIZE)
#define MTHCA_PAGE_RECORDS	(MTHCA_PAGE_SIZE / sizeof(struct mthca_record))
#define MTHCA_UARC_RECORDS	(MTHCA_UARC_PAGES * MTHCA_PAGE_RECORDS)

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
	MTHCA_OP_DIAG_RPRT		= 0x030,
	MTHCA_OP_NOP			= 0x031,
	MTHCA_OP_SW2HW_SRQ		= 0x035,
	MTHCA_OP_HW2SW_SRQ		= 0x036,
	MTHCA_OP_QUERY_SRQ		= 0x037,
	MTHCA_OP_SQD2SQD_QP		= 0x038,
	MTHCA_OP_ARM_SRQ		= 0x040,
	MTHCA_OP_RUN_FW			= 0xff6,
	MTHCA_OP_DISABLE_LAM		= 0xff7,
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
#define MTHCA_2RST_DIRECT	3	/* from any state, no flush, no output */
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

/* Every QUERY command of the device itself returns this much. */
struct mthca_query_reply {
	__be32 word[64];
};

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

struct mthca_mpt {
	__be32 flags;
	__be32 page_order;
	__be32 key;
	__be32 pdn;
	__be64 start;
	__be64 length;
	__be32 rsvd0[3];
	__be32 mtt_hi;
	__be32 mtt_lo;
	__be32 rsvd1[3];
};

static_assert(sizeof(struct mthca_mpt) == 0x40);

#define MTHCA_MPT_SOFTWARE	GENMASK(31, 28)
#define MTHCA_MPT_MEM_CYCLES	BIT(17)
#define MTHCA_MPT_ATOMIC	BIT(14)
#define MTHCA_MPT_REMOTE_WRITE	BIT(13)
#define MTHCA_MPT_REMOTE_READ	BIT(12)
#define MTHCA_MPT_LOCAL_WRITE	BIT(11)
#define MTHCA_MPT_LOCAL_READ	BIT(10)
#define MTHCA_MPT_PHYSICAL	BIT(9)
#define MTHCA_MPT_REGION	BIT(8)

#define MTHCA_MTT_PRESENT	BIT(0)
#define MTHCA_TAVOR_LOG_SEGMENT	3	/* a region's entries start on one */

struct mthca_mtt_box {
	__be64 address;
	__be64 rsvd;
	__be64 entry[510];
};

static_assert(sizeof(struct mthca_mtt_box) == MTHCA_MAILBOX_SIZE);

#define MTHCA_MGM_MEMBERS	56

struct mthca_mgm {
	__be32 next;
	__be32 rsvd[3];
	u8 gid[16];
	__be32 member[MTHCA_MGM_MEMBERS];
};

static_assert(sizeof(struct mthca_mgm) == 0x100);

#define MTHCA_MGM_NEXT		GENMASK(31, 6)
#define MTHCA_MGM_VALID		BIT(31)
#define MTHCA_MGM_MAX_BUCKETS	SZ_64K

/* Shared by the EQ and CQ contexts. */
#define MTHCA_CTX_TRANSLATE	BIT(18)
#define MTHCA_CTX_LOG_SIZE	GENMASK(28, 24)

struct mthca_eqc {
	__be32 flags;
	__be32 start[2];
	__be32 size_and_uar;
	__be32 tavor_pdn;
	__be32 interrupt;
	__be32 memfree_pdn;
	__be32 lkey;
	__be32 rsvd[8];
};

static_assert(sizeof(struct mthca_eqc) == 0x40);

#define MTHCA_EQC_HARDWARE	BIT(24)
#define MTHCA_EQC_TAVOR_ARMED	(0x1 << 8)
#define MTHCA_EQC_MEMFREE_ARMED	(0x9 << 8)
#define MTHCA_EQC_MESSAGE	0x80

/* In the last byte of an EQ or CQ entry: the card may write it. */
#define MTHCA_OWNER_CARD	0x80

struct mthca_eqe {
	u8 rsvd0;
	u8 type;
	u8 rsvd1;
	u8 subtype;
	__be32 object;		/* a queue's number, or a command's token */
	__be32 rsvd2;
	__be32 detail;		/* a syndrome, status or port */
	__be32 result_hi;
	union {
		__be32 result_lo;
		__be32 ecc_cause;
	};
	__be32 ecc_cell;
	u8 rsvd3[3];
	u8 owner;
};

static_assert(sizeof(struct mthca_eqe) == 0x20);

enum mthca_event {
	MTHCA_EV_COMPLETION		= 0x00,
	MTHCA_EV_PATH_MIGRATED		= 0x01,
	MTHCA_EV_ESTABLISHED		= 0x02,
	MTHCA_EV_SQ_DRAINED		= 0x03,
	MTHCA_EV_CQ_ERROR		= 0x04,
	MTHCA_EV_QP_FATAL		= 0x05,
	MTHCA_EV_EE_FATAL		= 0x06,
	MTHCA_EV_MIGRATION_FAILED	= 0x07,
	MTHCA_EV_DEVICE_FATAL		= 0x08,
	MTHCA_EV_PORT			= 0x09,
	MTHCA_EV_COMMAND		= 0x0a,
	MTHCA_EV_ECC			= 0x0e,
	MTHCA_EV_EQ_OVERFLOW		= 0x0f,
	MTHCA_EV_INVALID_REQUEST	= 0x10,
	MTHCA_EV_ACCESS_VIOLATION	= 0x11,
	MTHCA_EV_SRQ_FATAL		= 0x12,
	MTHCA_EV_LAST_WQE		= 0x13,
	MTHCA_EV_SRQ_LIMIT		= 0x14,
};

#define MTHCA_EQE_TOKEN		GENMASK(15, 0)
#define MTHCA_EQE_CODE		GENMASK(7, 0)
#define MTHCA_EQE_CQ_OVERRUN	1
#define MTHCA_EQE_PORT		GENMASK(29, 28)
#define MTHCA_EQE_PORT_ACTIVE	4
#define MTHCA_ECC_OVERFLOW	BIT(31)
#define MTHCA_ECC_BANK		GENMASK(13, 12)
#define MTHCA_ECC_DIMM		GENMASK(11, 10)
#define MTHCA_ECC_REQUESTER	GENMASK(9, 7)
#define MTHCA_ECC_REQUESTER_PCI	4
#define MTHCA_ECC_ON_WRITE	BIT(6)
#define MTHCA_ECC_UPPER_HALF	BIT(3)
#define MTHCA_ECC_COLUMN	GENMASK(31, 16)
#define MTHCA_ECC_ROW		GENMASK(15, 0)

/* In the first word of the catastrophic error buffer. */
#define MTHCA_CATAS_TYPE	GENMASK(31, 24)

enum mthca_catas_type {
	MTHCA_CATAS_INTERNAL	= 0x00,
	MTHCA_CATAS_UPLINK	= 0x03,
	MTHCA_CATAS_DDR		= 0x04,
	MTHCA_CATAS_PARITY	= 0x05,
};

/* RESIZE_CQ takes this too, and reads the size and the key. */
struct mthca_cqc {
	__be32 flags;
	__be32 start[2];
	__be32 size_and_uar;
	__be32 error_eqn;
	__be32 completion_eqn;
	__be32 pdn;
	__be32 lkey;
	__be32 rsvd0[4];
	__be32 cqn;
	__be32 consumer_record;
	__be32 arm_record;
	__be32 rsvd1;
};

static_assert(sizeof(struct mthca_cqc) == 0x40);

struct mthca_cqe {
	__be32 qpn;
	__be32 csum_hi;
	__be32 source_qpn;
	__be32 source;
	union {
		__be32 immediate;
		struct {
			u8 syndrome;
			u8 vendor_code;
			__be16 doorbells;
		};
	};
	__be32 bytes;
	__be32 wqe;
	u8 opcode;
	u8 flags;
	u8 rsvd;
	u8 owner;
};

static_assert(sizeof(struct mthca_cqe) == 0x20);

#define MTHCA_CQE_CSUM		GENMASK(31, 24)
#define MTHCA_CQE_SL		GENMASK(31, 28)
#define MTHCA_CQE_IP_OK		BIT(24)
#define MTHCA_CQE_GRH		BIT(23)
#define MTHCA_CQE_PATH_BITS	GENMASK(22, 16)
#define MTHCA_CQE_SLID		GENMASK(15, 0)
#define MTHCA_CQE_PKEY_INDEX	GENMASK(31, 16)
#define MTHCA_CQE_IS_SEND	BIT(7)
#define MTHCA_CQE_RECV_ERROR	0xfe
#define MTHCA_CQE_SEND_ERROR	0xff
#define MTHCA_CQE_BTH_OPERATION	GENMASK(4, 0)
#define MTHCA_SYNDROME_FLUSHED	0x05

/* A QP's path and a UD address vector differ only in the first word. */
struct mthca_path {
	__be32 port;
	__be32 local;
	__be32 limits;
	__be32 flow;
	union {
		u8 dgid[16];
		__be32 dgid_word[4];
	};
};

static_assert(sizeof(struct mthca_path) == 0x20);

#define MTHCA_PATH_PORT		GENMASK(25, 24)
#define MTHCA_PATH_PKEY_INDEX	GENMASK(6, 0)	/* a vector has its PD here */
#define MTHCA_PATH_RNR_RETRY	GENMASK(31, 29)
#define MTHCA_PATH_GRH		BIT(23)
#define MTHCA_PATH_SOURCE_BITS	GENMASK(22, 16)
#define MTHCA_PATH_DLID		GENMASK(15, 0)
#define MTHCA_PATH_TIMEOUT	GENMASK(31, 27)
#define MTHCA_PATH_GID_INDEX	GENMASK(21, 16)
#define MTHCA_PATH_AV_2048	GENMASK(13, 12)
#define MTHCA_PATH_RATE		GENMASK(10, 8)
#define MTHCA_PATH_HOP_LIMIT	GENMASK(7, 0)
#define MTHCA_PATH_SL		GENMASK(31, 28)
#define MTHCA_PATH_TCLASS	GENMASK(27, 20)
#define MTHCA_PATH_FLOW_LABEL	GENMASK(19, 0)

/* The mailbox of every QP transition, and of QUERY_QP. */
struct mthca_qpc {
	__be32 changes;
	__be32 rsvd0;
	__be32 flags;
	__be32 tavor_schedule;
	__be32 sizes;
	__be32 uar;
	__be32 qpn;
	__be32 remote_qpn;
	__be32 rsvd1[2];
	struct mthca_path primary;
	struct mthca_path alternate;
	__be32 rsvd2;
	__be32 pdn;
	__be32 rsvd3;
	__be32 lkey;
	__be32 requester;
	__be32 rsvd4;
	__be32 send_psn;
	__be32 send_cqn;
	__be32 sq_base;
	__be32 sq_record;
	__be32 rsvd5[2];
	__be32 responder;
	__be32 recv_psn;
	__be32 rdb;
	__be32 recv_cqn;
	__be32 rq_base;
	__be32 rq_record;
	__be32 qkey;
	__be32 srqn;
	__be32 rsvd6[82];
};

static_assert(sizeof(struct mthca_qpc) == 0x200);
static_assert(offsetof(struct mthca_qpc, srqn) == 8 + 0xac);

#define MTHCA_QPC_STATE		GENMASK(31, 28)
#define MTHCA_QPC_SERVICE	GENMASK(18, 16)
#define MTHCA_QPC_MIGRATION	GENMASK(12, 11)
#define MTHCA_QPC_WQE_EVENTS	BIT(8)
#define MTHCA_QPC_MTU		GENMASK(31, 29)
#define MTHCA_QPC_LOG_MESSAGE	GENMASK(28, 24)
#define MTHCA_QPC_LOG_RQ_DEPTH	GENMASK(22, 19)
#define MTHCA_QPC_RQ_STRIDE	GENMASK(18, 16)
#define MTHCA_QPC_LOG_SQ_DEPTH	GENMASK(14, 11)
#define MTHCA_QPC_SQ_STRIDE	GENMASK(10, 8)
#define MTHCA_QPC_LOG_ACK_EVERY	GENMASK(31, 28)
#define MTHCA_QPC_LOG_IN_FLIGHT	GENMASK(27, 24)
#define MTHCA_QPC_RETRY		GENMASK(18, 16)
#define MTHCA_QPC_NO_CREDITS	BIT(4)
#define MTHCA_QPC_RNR_TIMER	GENMASK(28, 24)
#define MTHCA_QPC_USE_SRQ	BIT(24)
/* In both the requester's and the responder's word. */
#define MTHCA_QPC_LOG_READS	GENMASK(23, 21)
#define MTHCA_QPC_READ		BIT(15)
#define MTHCA_QPC_WRITE		BIT(14)
#define MTHCA_QPC_ATOMIC	BIT(13)
#define MTHCA_QPC_SIGNAL_ALL	BIT(3)

#define MTHCA_CHANGE_ALT_PATH	BIT(0)
#define MTHCA_CHANGE_ACCESS	GENMASK(3, 1)
#define MTHCA_CHANGE_PKEY	BIT(4)
#define MTHCA_CHANGE_QKEY	BIT(5)
#define MTHCA_CHANGE_RNR_TIMER	BIT(6)
#define MTHCA_CHANGE_PATH	BIT(7)
#define MTHCA_CHANGE_READS_OUT	BIT(8)
#define MTHCA_CHANGE_READS_IN	BIT(9)
#define MTHCA_CHANGE_MIGRATION	BIT(10)
#define MTHCA_CHANGE_PORT	BIT(11)
#define MTHCA_CHANGE_RETRY	BIT(12)
#define MTHCA_CHANGE_TIMEOUT	BIT(14)
#define MTHCA_CHANGE_RNR_RETRY	(BIT(13) | BIT(15))
#define MTHCA_CHANGE_SCHEDULE	BIT(16)

enum mthca_service {
	MTHCA_SERVICE_RC	= 0,
	MTHCA_SERVICE_UC	= 1,
	MTHCA_SERVICE_UD	= 3,
	MTHCA_SERVICE_MLX	= 7,	/* software builds the whole packet */
};

enum mthca_qp_state {
	MTHCA_QP_RESET,
	MTHCA_QP_INIT,
	MTHCA_QP_RTR,
	MTHCA_QP_RTS,
	MTHCA_QP_SQE,
	MTHCA_QP_SQD,
	MTHCA_QP_ERR,
	MTHCA_QP_DRAINING,
};

enum mthca_migration {
	MTHCA_MIGRATION_ARMED	= 0,
	MTHCA_MIGRATION_REARM	= 1,
	MTHCA_MIGRATION_DONE	= 3,
};

#define MTHCA_RDB_ENTRY_SIZE	32
#define MTHCA_MAX_READS		128	/* outstanding on one QP */

union mthca_srqc {
	struct {
		__be32 rsvd0;
		__be32 wqe_units;
		__be32 pdn;
		__be32 lkey;
		__be32 uar;
		__be32 limit;
		__be32 rsvd1[2];
	} tavor;
	struct {
		__be32 size_and_srqn;
		__be32 lkey;
		__be32 record;
		__be32 stride_and_uar;
		__be32 rsvd0[2];
		__be32 pdn;
		__be32 limit;
		__be32 rsvd1[4];
	} memfree;
};

static_assert(sizeof(union mthca_srqc) == 0x30);

#define MTHCA_SRQC_LOG_DEPTH	GENMASK(27, 24)
#define MTHCA_SRQC_STRIDE	GENMASK(31, 29)
#define MTHCA_SRQC_LIMIT	GENMASK(31, 16)

#endif
