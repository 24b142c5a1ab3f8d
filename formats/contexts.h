/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The contexts of MPTs, MTTs, multicast groups, EQs, CQs, QPs and SRQs. */

#ifndef MTHCA_FORMATS_CONTEXTS_H
#define MTHCA_FORMATS_CONTEXTS_H

#include "formats/common.h"

struct mthca_mpt_entry {
	__be32 flags;
	__be32 page_order;
	__be32 key;
	__be32 pdn;
	__be64 start;
	__be64 length;
	__be32 parent_key;	/* of a window; a remapped region repeats its own */
	__be32 rsvd0[2];
	__be32 mtt_hi;
	__be32 mtt_lo;
	__be32 rsvd1[3];
};

static_assert(sizeof(struct mthca_mpt_entry) == 0x40);

#define MTHCA_MPT_SOFTWARE	GENMASK(31, 28)
#define MTHCA_MPT_MEM_CYCLES	BIT(17)
#define MTHCA_MPT_ATOMIC	BIT(14)
#define MTHCA_MPT_REMOTE_WRITE	BIT(13)
#define MTHCA_MPT_REMOTE_READ	BIT(12)
#define MTHCA_MPT_LOCAL_WRITE	BIT(11)
#define MTHCA_MPT_LOCAL_READ	BIT(10)
#define MTHCA_MPT_PHYSICAL	BIT(9)
#define MTHCA_MPT_REGION	BIT(8)

/* The first byte of an MPT entry in memory. */
#define MTHCA_MPT_OWNER_SOFTWARE	0xf0
#define MTHCA_MPT_OWNER_CARD		0x00

/* On mem-free cards, an lkey or rkey is the MPT's key rotated left by this many bits. */
#define MTHCA_KEY_ROTATION	8

/* With the Sinai optimisation, these two bits of a stored key must be equal. */
#define MTHCA_SINAI_KEY_SOURCE	BIT(3)
#define MTHCA_SINAI_KEY_COPY	BIT(23)

#define MTHCA_MTT_PRESENT	BIT(0)
#define MTHCA_TAVOR_LOG_SEGMENT	3	/* an MPT's MTT entries start on a segment */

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
	__be32 consumer_db_rec;
	__be32 arm_db_rec;
	__be32 rsvd1;
};

static_assert(sizeof(struct mthca_cqc) == 0x40);

#define MTHCA_CQC_STATUS	GENMASK(31, 28)
#define MTHCA_CQC_OVERRUN	9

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
#define MTHCA_PATH_PKEY_INDEX	GENMASK(6, 0)	/* an address vector has its PD here */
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
	__be32 sq_db_rec;
	__be32 rsvd5[2];
	__be32 responder;
	__be32 recv_psn;
	__be32 rdb;
	__be32 recv_cqn;
	__be32 rq_base;
	__be32 rq_db_rec;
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
#define MTHCA_QPC_LOG_RD_ATOMIC	GENMASK(23, 21)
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
#define MTHCA_CHANGE_RD_ATOMIC	BIT(8)
#define MTHCA_CHANGE_DEST_RD_ATOMIC	BIT(9)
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
#define MTHCA_MAX_RD_ATOMIC		128	/* outstanding on one QP */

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
		__be32 db_rec;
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
#define MTHCA_SRQC_PDN_FLAG	BIT(24)	/* reserved, but real cards have always been given it */

#endif
