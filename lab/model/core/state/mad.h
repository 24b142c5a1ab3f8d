/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The header of a management datagram. */
#ifndef INFINIHOST_STATE_MAD_H
#define INFINIHOST_STATE_MAD_H

enum {
    CLASS_SUBNET = 0x01,
    CLASS_PERFORMANCE = 0x04,
    CLASS_VENDOR_1 = 0x09,
    CLASS_VENDOR_2 = 0x0a,
    CLASS_SUBNET_DIRECTED = 0x81,
};

enum {
    METHOD_GET = 0x01,
    METHOD_SET = 0x02,
    METHOD_TRAP = 0x05,
    METHOD_TRAP_REPRESS = 0x07,
    METHOD_RESPONSE = 0x81,
};

/* Byte offsets in a MAD. */
enum {
    MAD_BASE_VERSION = 0,
    MAD_CLASS = 1,
    MAD_CLASS_VERSION = 2,
    MAD_METHOD = 3,
    MAD_STATUS = 4,
    MAD_TRANSACTION = 8,
    MAD_ATTRIBUTE = 16,
    MAD_MODIFIER = 20,
    MAD_M_KEY = 24,
};

#endif
