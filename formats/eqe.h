/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Event queue entries. */

#ifndef MTHCA_FORMATS_EQE_H
#define MTHCA_FORMATS_EQE_H

#include "formats/common.h"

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
#define MTHCA_EQE_FIRST_DEBUG	0xf0	/* such subtypes of MTHCA_EV_ECC are not about ECC */
#define MTHCA_ECC_OVERFLOW	BIT(31)
#define MTHCA_ECC_BANK		GENMASK(13, 12)
#define MTHCA_ECC_DIMM		GENMASK(11, 10)
#define MTHCA_ECC_REQUESTER	GENMASK(9, 7)
#define MTHCA_ECC_REQUESTER_PCI	4
#define MTHCA_ECC_ON_WRITE	BIT(6)
#define MTHCA_ECC_UPPER_HALF	BIT(3)
#define MTHCA_ECC_COLUMN	GENMASK(31, 16)
#define MTHCA_ECC_ROW		GENMASK(15, 0)

#endif
