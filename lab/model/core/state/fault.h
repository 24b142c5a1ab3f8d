/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kinds of fault, and the state of each. */
#ifndef INFINIHOST_STATE_FAULT_H
#define INFINIHOST_STATE_FAULT_H

#include "eq.h"

typedef enum IhFaultKind {
    IH_FAULT_CATAS,
    IH_FAULT_HANG,
    IH_FAULT_GONE,
    IH_FAULT_GO_STUCK,
    IH_FAULT_LATE,
    IH_FAULT_STARVE,
    IH_FAULT_STATUS,
    IH_FAULT_RESET_FAILS,
    IH_FAULT_RESET_IGNORED,
    IH_FAULT_BAD_FLASH,
    IH_FAULT_DDR_ERROR,
    IH_FAULT_ECC,
    IH_FAULT_EQ_OVERFLOW,
    IH_FAULT_CQ_OVERRUN,
    IH_FAULT_CQ_ACCESS,
    IH_FAULT_SRQ_ERROR,
    IH_FAULT_EVENT,
    IH_FAULT_STORM,
    IH_FAULT_DROP_MSIX,
    IH_FAULT_DROP_INTERRUPTS,
    IH_FAULT_DROP_DOORBELLS,
    IH_FAULT_AER,
    IH_FAULT_REMOVE,
    IH_FAULT_LIE,
    IH_FAULT_CHANGED,
    IH_FAULT_SEND_INVALIDATE,
    IH_FAULT_STRAY,
    IH_FAULT_OLD_KEY,
    IH_FAULT_COUNT,
} IhFaultKind;

typedef enum IhLieTarget {
    IH_LIE_EVENTS,
    IH_LIE_COMPLETIONS,
    IH_LIE_REPLIES,
} IhLieTarget;

typedef enum IhChange {
    IH_CHANGE_NONE,
    IH_CHANGE_FIRMWARE,
    IH_CHANGE_GUID,
    IH_CHANGE_LIMITS,
} IhChange;

/* An option that was not given, and a count without end. */
#define IH_UNSET UINT32_MAX
#define IH_ALL UINT32_MAX

typedef struct IhFaultOptions {
    uint32_t at, after, delay; /* when it is injected */
    uint32_t resets; /* how many it survives */
    uint32_t type, subtype, data[IH_EVENT_WORDS];
    uint32_t signal, answers, fatal, overflow;
    uint32_t reads, count, ms, us, status, syndrome;
    uint32_t eq, object, vector;
    uint32_t only, percent, seed, word, value, mask, attribute;
    uint32_t what, key;
    bool has_value;
} IhFaultOptions;

typedef enum IhFaultState {
    IH_FAULT_IDLE,
    IH_FAULT_AWAITS_COMMAND,
    IH_FAULT_AWAITS_TIME,
    IH_FAULT_ACTIVE,
    IH_FAULT_SPENT, /* over, but a reset may bring it back */
} IhFaultState;

typedef struct IhFault {
    IhFaultState state;
    IhFaultOptions options;
    uint32_t commands_to_go;
    uint32_t uses_left;
    int64_t deadline;
} IhFault;

#endif
