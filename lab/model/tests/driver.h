/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Just enough of a driver to put a card of either family to work. */
#ifndef INFINIHOST_TESTS_DRIVER_H
#define INFINIHOST_TESTS_DRIVER_H

#include "../core/wire/packet.h"
#include "rig.h"

enum {
    SYS_EN = 0x01, SYS_DIS = 0x02, QUERY_DEV_LIM = 0x03, QUERY_FW = 0x04,
    INIT_HCA = 0x07, CLOSE_HCA = 0x08, INIT_IB = 0x09, CLOSE_IB = 0x0a,
    SET_IB = 0x0c, SW2HW_MPT = 0x0d, HW2SW_MPT = 0x0f, WRITE_MTT = 0x11,
    MAP_EQ = 0x12, SW2HW_EQ = 0x13, HW2SW_EQ = 0x14, SW2HW_CQ = 0x16,
    HW2SW_CQ = 0x17, QUERY_CQ = 0x18, RST2INIT = 0x19, INIT2RTR = 0x1a,
    RTR2RTS = 0x1b, TO_ERR = 0x1e, TO_RST = 0x21, QUERY_QP = 0x22,
    CONF_SPECIAL_QP = 0x23, MAD_IFC = 0x24, WRITE_MGM = 0x26, MGID_HASH = 0x27,
    RESIZE_CQ = 0x2c, SYNC_TPT = 0x2f, DIAG_RPRT = 0x30, NOP = 0x31,
    SW2HW_SRQ = 0x35, HW2SW_SRQ = 0x36, QUERY_SRQ = 0x37, ARM_SRQ = 0x40,
    RUN_FW = 0xff6, ENABLE_LAM = 0xff8, UNMAP_ICM = 0xff9, MAP_ICM = 0xffa,
    MAP_ICM_AUX = 0xffc, SET_ICM_SIZE = 0xffd, UNMAP_FA = 0xffe, MAP_FA = 0xfff,
};

/* An SRQ is driven like a QP that only receives. */
enum { RC = 0, UC = 1, UD = 3, MLX = 7, SRQ };
enum {
    WRITE = 0x08, SEND = 0x0a, READ = 0x10, COMPARE_SWAP = 0x11,
    FETCH_ADD = 0x12, BIND = 0x18,
};

/* Where the tables are, from the start of DDR or ICM. */
enum {
    QPC_TABLE = 0x000000, EXTENDED_QPC_TABLE = 0x080000, RDB_TABLE = 0x0a0000,
    MTT_TABLE = 0x0e0000, MPT_TABLE = 0x0f0000, CQC_TABLE = 0x0f4000,
    GROUP_TABLE = 0x0f8000, SRQC_TABLE = 0x0f9000, EQC_TABLE = 0x0fa000,
    UAR_SCRATCH = 0x100000, UAR_CONTEXT = 0x110000, TABLES_SIZE = 0x118000,
};

#define KERNEL_UAR 2
#define USER_UAR 3
#define PD 7
#define EQ 1
#define EQ_ENTRIES 16
#define EQ_VECTOR 5
#define QKEY 0x1234
#define SLOTS 8
#define STRIDE 128
#define MTU 256
#define FIRST_PSN 0xfffffe /* so that every transfer wraps */
#define ALL_RIGHTS 0x7c00
#define GROUP_LID 0xc001
#define GROUP_MGID ((const uint8_t[16]) { 0xff, [15] = 1 })
#define NO_REPLY (-1)

typedef struct Command {
    unsigned opcode, op_mod;
    uint64_t in;
    uint32_t in_mod;
    uint8_t mailbox[0x200];
} Command;

typedef struct Cq {
    Node *node;
    uint32_t number, ring, entries, consumed, record;
} Cq;

typedef struct Qp {
    Node *node;
    Cq cq;
    uint32_t number, buffer, key, record;
    unsigned service;
    uint16_t sends, rung, receives;
    uint32_t first_link[2]; /* of the sends that await a doorbell */
} Qp;

typedef struct Request {
    uint8_t opcode;
    uint32_t addr, length, key; /* key 0: the one for all memory */
    uint64_t remote_addr, operand;
    uint32_t rkey;
    uint32_t dest_qp, qkey;
    bool multicast; /* to the group with GROUP_MGID */
} Request;

void post_command(Node *node, unsigned opcode, unsigned op_mod, uint64_t in,
                  uint32_t in_mod, uint32_t token);
/* Polled. Returns the status, or NO_REPLY; clears the input mailbox. */
int command_with(Node *node, unsigned opcode, unsigned op_mod, uint64_t in,
                 uint32_t in_mod);
int command(Node *node, unsigned opcode, uint32_t in_mod);
int replay(Node *node, const Command *entry);
#define expect_status(call, status) g_assert_cmpint(call, ==, status)
#define expect_ok(call) expect_status(call, 0)

void start_firmware(Node *node);
void fill_init_hca(Node *node);
/* Up to an open HCA with one EQ, which takes every event, and open ports. */
void bring_up(Node *node);
/* Both nodes, with their ports active. */
void bring_up_fabric(Rig *rig);
uint8_t *table_memory(Node *node, uint32_t offset);
uint8_t *doorbell_record(Node *node, uint32_t index);

/* The first two return the key. Those named fill_ send no command. */
uint32_t fill_mpt(Node *node, uint32_t rights, uint64_t start, uint64_t length);
uint32_t register_pages(Node *node, uint64_t start, uint64_t length,
                        unsigned log_page, const uint64_t *pages,
                        unsigned count);
void fill_eq(Node *node, uint32_t ring, uint8_t interrupt);
uint32_t new_ring(Node *node, uint32_t entries);

/* Returns the command's status; the reply is in the output mailbox. */
int smp(Node *node, uint8_t method, uint16_t attribute, const uint8_t *data);
int set_port_state(Node *node, uint8_t state);

/* NULL if there is none. The entry is valid until the next call. */
const uint8_t *next_event(Node *node);
void expect_event(Node *node, uint8_t type, uint32_t number);
void arm_eq(Node *node);

Cq create_cq(Node *node, uint32_t number, unsigned log_entries);
const uint8_t *poll_cq(Cq *cq);
void arm_cq(Cq *cq, bool solicited, unsigned sequence);
/* Checks the next entry's syndrome, and returns the entry. */
const uint8_t *expect_completion(Qp *qp, uint8_t syndrome);

/* Fills the input mailbox for RST2INIT. */
Qp prepare_qp(Node *node, unsigned service, uint32_t number);
Qp create_srq(Node *node, uint32_t number);
Qp create_qp(Node *node, unsigned service, uint32_t number);
void destroy_qp(Qp *qp);
void connect_qp(Qp *qp, uint32_t remote, uint8_t rnr_retries);
/* Brings up the fabric, with one connected QP at each end. */
void connect_pair(Rig *rig, unsigned service, Qp *a, Qp *b);
unsigned qp_state(Qp *qp);
uint8_t *write_send(Qp *qp, Request request);
/* A MAD for the peer's special QP of the same kind. */
uint8_t *write_mad(Qp *qp, unsigned special_number, const uint8_t *mad);
void ring_send(Qp *qp);
/* Writes, rings and lets a millisecond pass. */
void post_send(Qp *qp, Request request);
void post_receive(Qp *qp, uint32_t addr, uint32_t length);

/* Hands the node a packet for it, as if from its peer, and lets it act. */
void inject_packet(Node *node, IhPacket packet);

#endif
