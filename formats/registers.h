/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* BARs, registers, doorbells and doorbell records. */

#ifndef MTHCA_FORMATS_REGISTERS_H
#define MTHCA_FORMATS_REGISTERS_H

#include "formats/common.h"

#define MTHCA_BAR_REGS		0
#define MTHCA_BAR_UAR		2
#define MTHCA_BAR_DDR		4
#define MTHCA_REGS_SIZE		SZ_1M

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

/* Mem-free cards read queue counters from doorbell records in host memory. */
struct mthca_db_rec {
	__be32 counter;
	__be32 tag;
} __aligned(8);

#define MTHCA_DB_REC_NUMBER	GENMASK(31, 8)
#define MTHCA_DB_REC_TYPE	GENMASK(7, 5)
#define MTHCA_DB_REC_SEQUENCE	GENMASK(4, 3)
#define MTHCA_DB_REC_COMMAND	GENMASK(2, 0)

enum mthca_db_rec_type {
	MTHCA_DB_REC_CQ_CONSUMER = 1,
	MTHCA_DB_REC_CQ_ARM,
	MTHCA_DB_REC_SEND,
	MTHCA_DB_REC_RECV,
	MTHCA_DB_REC_SRQ,
};

#define MTHCA_UARC_SIZE		SZ_256K
#define MTHCA_UARC_PAGES	(MTHCA_UARC_SIZE / MTHCA_PAGE_SIZE)
#define MTHCA_PAGE_DB_RECS	(MTHCA_PAGE_SIZE / sizeof(struct mthca_db_rec))
#define MTHCA_UARC_DB_RECS	(MTHCA_UARC_PAGES * MTHCA_PAGE_DB_RECS)

/* In the first word of the catastrophic error buffer. */
#define MTHCA_CATAS_TYPE	GENMASK(31, 24)

enum mthca_catas_type {
	MTHCA_CATAS_INTERNAL	= 0x00,
	MTHCA_CATAS_UPLINK	= 0x03,
	MTHCA_CATAS_DDR		= 0x04,
	MTHCA_CATAS_PARITY	= 0x05,
};

#endif
