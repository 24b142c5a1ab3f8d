/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Completion queue entries. */

#ifndef MTHCA_FORMATS_CQE_H
#define MTHCA_FORMATS_CQE_H

#include "formats/common.h"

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

#endif
