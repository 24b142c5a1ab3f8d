/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Firmware commands, and the registers that they are posted in. */
#ifndef INFINIHOST_STATE_CMD_H
#define INFINIHOST_STATE_CMD_H

#include "../infinihost.h"

#define IH_MAILBOX_SIZE 4096
#define IH_HCR_WORDS 7
#define IH_COMMAND_DOORBELL_WORDS 8
#define IH_OPCODES 4096

typedef enum IhStatus {
    IH_OK = 0x00,
    IH_INTERNAL_ERR = 0x01,
    IH_BAD_OP = 0x02,
    IH_BAD_PARAM = 0x03,
    IH_BAD_SYS_STATE = 0x04,
    IH_BAD_RESOURCE = 0x05,
    IH_RESOURCE_BUSY = 0x06,
    IH_DDR_MEM_ERR = 0x07,
    IH_EXCEED_LIM = 0x08,
    IH_BAD_RES_STATE = 0x09,
    IH_BAD_INDEX = 0x0a,
    IH_BAD_NVMEM = 0x0b,
    IH_BAD_QP_STATE = 0x10,
    IH_LAM_NOT_PRESENT = 0x22,
    IH_BAD_PKT = 0x30,
    IH_BAD_SIZE = 0x40,
} IhStatus;

/* The opcodes that are told apart outside the command table. */
enum {
    IH_OP_HW2SW_MPT = 0x0f,
    IH_OP_RST2INIT = 0x19,
    IH_OP_INIT2RTR = 0x1a,
    IH_OP_RTR2RTS = 0x1b,
    IH_OP_RTS2RTS = 0x1c,
    IH_OP_SQERR2RTS = 0x1d,
    IH_OP_SQD2RTS = 0x20,
    IH_OP_2RST = 0x21,
    IH_OP_INIT2INIT = 0x2d,
    IH_OP_SYNC_TPT = 0x2f,
    IH_OP_DIAG_RPRT = 0x30,
    IH_OP_NOP = 0x31,
    IH_OP_SQD2SQD = 0x38,
    IH_OP_UNMAP_ICM = 0xff9,
    IH_OP_MAP_ICM = 0xffa,
};

typedef struct IhCommand {
    uint16_t opcode;
    const char *name;
    uint8_t op_mod;
    uint32_t in_mod;
    uint64_t in_param, out_param;
    uint16_t token;
    bool by_event;
    bool bus_master; /* when it was posted */
    int64_t due; /* when firmware will have worked through it */
    int64_t lateness; /* injected */
    uint8_t forced_status;
    uint64_t sync_number; /* of a SYNC_TPT */

    /* For the handler: the mailboxes, and the immediate result. */
    const uint8_t *in;
    uint8_t *out;
    uint64_t result;
} IhCommand;

typedef IhStatus IhHandler(IhCard *card, IhCommand *cmd);

typedef struct IhCommands {
    uint32_t hcr[IH_HCR_WORDS];
    int64_t hcr_taken_at; /* when an event-mode post frees the register */
    uint32_t doorbell[IH_COMMAND_DOORBELL_WORDS];
    unsigned doorbell_words;
    GQueue pending;
    const IhCommand *current;
    uint32_t counts[IH_OPCODES]; /* outlives a reset */
} IhCommands;

#endif
