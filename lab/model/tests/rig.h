/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The test rig: two cabled cards, each with a host of its own, on one clock.
 *
 * Tests see the core as QEMU does, through infinihost.h, and spell out the
 * hardware's numbers rather than share the core's names for them.
 */
#ifndef INFINIHOST_TESTS_RIG_H
#define INFINIHOST_TESTS_RIG_H

#include <string.h>

#include "../core/bytes.h"
#include "../core/infinihost.h"

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)

#define RAM_SIZE (16u << 20)
#define REGISTERS_ADDRESS 0xfe800000
#define DDR_ADDRESS UINT64_C(0x240000000)
#define HCR 0x80680
#define ERROR_BUFFER 0x82a50
#define RESET_REGISTER 0xf0010

typedef struct Rig Rig;

typedef struct Node {
    Rig *rig;
    struct Node *peer;
    IhCard *card;
    bool mem_free;
    uint8_t *ram, *ddr; /* RAM_SIZE each */
    uint32_t ram_used;
    uint64_t revoked_page; /* as by an IOMMU, unless it is 0 */
    int64_t wake_at;

    bool can_stall;
    int64_t stalled;
    unsigned max_read_request;
    bool bus_master, intx, present;
    unsigned messages[IH_VECTORS];
    unsigned config_clears, bus_errors;
    GPtrArray *log; /* lines that the test has not yet claimed */
    GPtrArray *facts;

    /* The state of the driver in driver.c. */
    uint64_t table_base, mailbox, output, result;
    uint8_t *in, *out;
    uint32_t icm, eq_ring, events_seen;
    uint32_t next_mpt, next_mtt, next_record, dma_key;
    uint16_t lid;
    GArray *journal; /* of Command; NULL unless it is being kept */
} Node;

struct Rig {
    int64_t now;
    int64_t command_time; /* what the driver allows for each */
    Node a, b;
    /* Drops the packets, in either direction, whose numbers are set here. */
    uint64_t drop_mask;
    unsigned packets;
    /* Runs, packets and DMAs left before rig_run() stops the cards. */
    int64_t fuel;
};

/* @card is given as on a command line: "sinai,loss=2". */
void rig_start(Rig *rig, const char *card);
/* Fails if a line of either log is unclaimed. */
void rig_finish(Rig *rig);
/* Lets virtual time pass. */
void rig_run(Rig *rig, int64_t duration);

/* Swaps in a new card, of another kind, before either has been started. */
void node_replace(Node *node, const char *card);
uint32_t node_alloc(Node *node, uint32_t size);
uint32_t node_read(Node *node, uint32_t offset);
void node_write(Node *node, uint32_t offset, uint32_t value);
void node_ring(Node *node, uint32_t uar, uint32_t offset, uint32_t word0,
               uint32_t word1);

/* Runs an hcactl command line; returns NULL or the error's text. */
char *node_try_control(Node *node, const char *line, GString *reply);
void node_control(Node *node, const char *line);
uint64_t node_stat(Node *node, const char *name);

#endif
