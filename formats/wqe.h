/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Work queue entries.
 *
 * A WQE is a run of 16-byte units. Its first two words describe the *next*
 * WQE: an entry's own opcode, size and fence stand only in its predecessor or
 * in a doorbell. Queues are registered at address 0, so a WQE's address is its
 * offset in the ring.
 */

#ifndef MTHCA_WQE_H
#define MTHCA_WQE_H

#include "formats/contexts.h"

#define MTHCA_UNIT_SHIFT	4
#define MTHCA_UNIT		16
#define MTHCA_MIN_STRIDE	64
#define MTHCA_MAX_WQE_SIZE	(63 * MTHCA_UNIT)

enum mthca_wqe_opcode {
	MTHCA_WQE_WRITE		= 0x08,
	MTHCA_WQE_WRITE_IMM	= 0x09,
	MTHCA_WQE_SEND		= 0x0a,
	MTHCA_WQE_SEND_IMM	= 0x0b,
	MTHCA_WQE_READ		= 0x10,
	MTHCA_WQE_COMPARE_SWAP	= 0x11,
	MTHCA_WQE_FETCH_ADD	= 0x12,
};

struct mthca_wqe {
	__be32 next;		/* address and opcode */
	__be32 next_size;	/* units, and the two flags below */
	__be32 flags;
	__be32 immediate;	/* MLX: the destination LID */
};

#define MTHCA_LINK_RECV		BIT(0)	/* a zero word trips a Tavor erratum */
#define MTHCA_LINK_DOORBELL	BIT(7)
#define MTHCA_LINK_FENCE	BIT(6)
#define MTHCA_LINK_UNITS	GENMASK(5, 0)

#define MTHCA_WQE_CHECKSUM	GENMASK(5, 4)
#define MTHCA_WQE_SIGNAL	BIT(3)
#define MTHCA_WQE_SOLICITED	BIT(1)
#define MTHCA_WQE_ONE		BIT(0)

#define MTHCA_MLX_VL15		BIT(17)
#define MTHCA_MLX_KEEP_SLID	BIT(16)
#define MTHCA_MLX_SL		GENMASK(11, 8)
#define MTHCA_MLX_DLID		GENMASK(31, 16)

struct mthca_wqe_remote {
	__be64 address;
	__be32 rkey;
	__be32 rsvd;
};

struct mthca_wqe_atomic {
	__be64 operand;
	__be64 compare;
};

struct mthca_wqe_datagram {
	union {
		struct mthca_path vector;	/* mem-free */
		struct {			/* Tavor: a pointer to the vector */
			__be32 rsvd0;
			__be32 vector_lkey;
			__be64 vector_address;
		};
	};
	__be32 qpn;
	__be32 qkey;
	__be32 rsvd1[2];
};

static_assert(sizeof(struct mthca_wqe_datagram) == 3 * MTHCA_UNIT);

/* A length of 0 means 2 GB, so empty entries must be left out. */
struct mthca_wqe_data {
	__be32 length;
	__be32 lkey;
	__be64 address;
};

struct mthca_wqe_inline {
	__be32 length;
	u8 data[];
};

#define MTHCA_WQE_INLINE	BIT(31)

/* Ends a scatter list that does not fill its slot. */
#define MTHCA_LKEY_END		0x100

static inline void mthca_end_list(struct mthca_wqe_data *entry)
{
	*entry = (struct mthca_wqe_data){ .lkey = cpu_to_be32(MTHCA_LKEY_END) };
}

/* Send and receive doorbells. */
#define MTHCA_DB_FENCE		BIT(5)
#define MTHCA_DB_QUEUE		GENMASK(31, 8)
#define MTHCA_DB_SEND_COUNT	GENMASK(31, 24)
#define MTHCA_DB_SEND_COUNTER	GENMASK(23, 8)
#define MTHCA_TAVOR_RECV_BATCH	256	/* written as 0 */
#define MTHCA_MEMFREE_SEND_BATCH	255

#endif
