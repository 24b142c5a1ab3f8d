/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The card's formats, which are the kernel driver's, and the helpers that they are written in. */

#ifndef MTHCA_PROVIDER_FORMATS_H
#define MTHCA_PROVIDER_FORMATS_H

#include <assert.h>
#include <endian.h>
#include <linux/types.h>
#include <stddef.h>

typedef __u8 u8;

#define BIT(bit)		(1U << (bit))
#define GENMASK(high, low)	((~0U >> (31 - (high))) & (~0U << (low)))
#define FIELD_PREP(mask, value)	((__u32)(value) << __builtin_ctz(mask) & (mask))
#define FIELD_GET(mask, word)	(((word) & (mask)) >> __builtin_ctz(mask))
#define SZ_4K			0x1000
#define __aligned(bytes)	__attribute__((aligned(bytes)))
#define cpu_to_be32		htobe32

#include "formats/cqe.h"
#include "formats/registers.h"
#include "formats/wqe.h"

#endif
