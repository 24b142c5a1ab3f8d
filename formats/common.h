/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What the InfiniHost's formats share.
 *
 * Everything is made of big-endian 32-bit words. A 64-bit value that is not
 * naturally aligned is split into _hi and _lo.
 */

#ifndef MTHCA_FORMATS_COMMON_H
#define MTHCA_FORMATS_COMMON_H

/* The provider library, which shares these headers, brings its own helpers. */
#ifdef __KERNEL__
#include <linux/bitfield.h>
#include <linux/bits.h>
#include <linux/build_bug.h>
#include <linux/sizes.h>
#include <linux/types.h>
#endif

/* The firmware's unit of memory, whatever the host's page size. */
#define MTHCA_PAGE_SHIFT	12
#define MTHCA_PAGE_SIZE		SZ_4K
#define MTHCA_MAILBOX_SIZE	SZ_4K

#define MTHCA_MAX_PORTS		2

/* Queue, PD and packet sequence numbers. */
#define MTHCA_24_BITS		GENMASK(23, 0)

/* In the last byte of an EQ or CQ entry: the card may write it. */
#define MTHCA_OWNER_CARD	0x80

#endif
