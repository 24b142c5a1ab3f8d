/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fixed registers of BAR 0, and the doorbells of a UAR page. */
#ifndef INFINIHOST_STATE_REGISTERS_H
#define INFINIHOST_STATE_REGISTERS_H

enum {
    REG_HCR = 0x80680,
    REG_CAUSE = 0x80700,
    REG_CLEAR_CAUSE = 0x80708,
    REG_RESET = 0xf0010,
};

enum {
    DOORBELL_SEND = 0x10,
    DOORBELL_RECEIVE = 0x18,
    DOORBELL_CQ = 0x20,
    DOORBELL_EQ = 0x28,
};

#endif
