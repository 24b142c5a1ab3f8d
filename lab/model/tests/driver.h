/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Just enough of a driver to put a card of either family to work. */
#ifndef INFINIHOST_TESTS_DRIVER_H
#define INFINIHOST_TESTS_DRIVER_H

#include "../core/packet.h"
#include "rig.h"

enum {
    SYS_EN = 0x01, QUERY_DEV_LIM = 0x03, QUERY_FW = 0x04, INIT_HCA = 0x07,
    CLOSE_HCA = 0x08, INIT_IB = 0x09, SW2HW_MPT = 0x0d, HW2SW_MPT = 0x0f,
    WRITE_MTT = 0x11, MAP_EQ = 0x12, SW2HW_EQ = 0x13, HW2SW_EQ = 0x14,
    SW2HW_CQ = 0x16, HW2SW_CQ = 0x17, RST2INIT = 0x19, INIT2RTR = 0x1a,
    RTR2RTS = 0x1b, TO_ERR = 0x1e, TO_RST = 0x21, QUERY_QP = 0x22,
    MAD_IFC = 0x24, WRITE_MGM = 0x26, MGID_HASH = 0x27, RESIZE_CQ = 0x2c,
    SYNC_TPT = 0x2f, DIAG_RPRT = 0x30, NOP = 0x31,
    RUN_FW = 0xff6, UNMAP_ICM = 0xff9,
    MAP_ICM = 0xffa, MAP_ICM_AUX = 0xffc, SET_ICM_SIZE = 0xffd,
    UNMAP_FA = 0xffe, MAP_FA = 0xfff,
};

enum { RC = 0, UC = 1, UD = 3 };
enum { WRITE = 0x08, SEND = 0x0a, READ = 0x10, FETCH_ADD = 0x12, BIND = 0x18 };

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
#define NO_REPLY (-1)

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
} Request;

void post_command(Node *node, unsigned opcode, unsigned op_mod, uint64_t in,
                  uint32_t in_mod, uint32_t token);
/* Polled. Returns the status, or NO_REPLY; clears the input mailbox. */
int command_with(Node *node, unsigned opcode, unsigned op_mod, uint64_t in,
                 uint32_t in_mod);
int command(Node *node, unsigned opcode, uint32_t in_mod);
#define expect_status(call, status) g_assert_cmpint(call, ==, status)
#define expect_ok(call) expect_status(call, 0)

void start_firmware(Node *node);
void fill_init_hca(Node *node);
/* Up to an open HCA with one EQ, which takes every event, and open ports. */
void bring_up(Node *node);
/* Both nodes, with their ports active. */
void bring_up_fabric(Rig *rig);
uint8_t *table_memory(Node *node, uint32_t offset);

/* These fill the input mailbox; the first two return the key. */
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

Qp create_qp(Node *node, unsigned service, uint32_t number);
void destroy_qp(Qp *qp);
void connect_qp(Qp *qp, uint32_t remote, uint8_t rnr_retries);
/* Brings up the fabric, with one connected QP at each end. */
void connect_pair(Rig *rig, unsigned service, Qp *a, Qp *b);
unsigned qp_state(Qp *qp);
uint8_t *write_send(Qp *qp, Request request);
void ring_send(Qp *qp);
/* Writes, rings and lets a millisecond pass. */
void post_send(Qp *qp, Request request);
void post_receive(Qp *qp, uint32_t addr, uint32_t length);

/* Hands the node a packet for it, as if from its peer, and lets it act. */
void inject_packet(Node *node, IhPacket packet);

#endif
