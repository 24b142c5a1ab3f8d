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

/* Attributes of the subnet management classes. */
enum {
    NOTICE = 0x0002,
    NODE_DESCRIPTION = 0x0010,
    NODE_INFO = 0x0011,
    SWITCH_INFO = 0x0012,
    GUID_INFO = 0x0014,
    PORT_INFO = 0x0015,
    PKEY_TABLE = 0x0016,
    SL_TO_VL = 0x0017,
    VL_ARBITRATION = 0x0018,
    LINEAR_FORWARDING = 0x0019,
    MULTICAST_FORWARDING = 0x001b,
    LED_INFO = 0x0031,
};

#define MELLANOX_OUI 0x0002c9
#define GSI_QKEY 0x80010000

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
