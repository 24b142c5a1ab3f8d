/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of one card, and the services that every part of it uses. */
#ifndef INFINIHOST_CARD_H
#define INFINIHOST_CARD_H

#include <inttypes.h>
#include <string.h>

#include "bytes.h"
#include "cmd.h"
#include "diag.h"
#include "eq.h"
#include "fault.h"
#include "infinihost.h"
#include "memory.h"
#include "port.h"

#define IH_MICROSECOND INT64_C(1000)
#define IH_MILLISECOND INT64_C(1000000)
#define IH_SECOND INT64_C(1000000000)
/* From a doorbell, command or packet to the work that it causes. */
#define IH_LATENCY IH_MICROSECOND
/* Long enough to catch a driver that cuts the vendor's one-second wait. */
#define IH_RESET_TIME (500 * IH_MILLISECOND)

/* What QUERY_DEV_LIM reports and the rest of the model enforces. */
enum {
    IH_LOG_RESERVED_QPS = 10,
    IH_LOG_RESERVED_SRQS = 6,
    IH_LOG_RESERVED_CQS = 7,
    IH_LOG_RESERVED_MPTS = 4,
    IH_LOG_RESERVED_MTTS = 4,
    IH_RESERVED_UARS = 1,
    IH_LOG_MAX_QPS = 24,
    IH_LOG_MAX_SRQS = 10,
    IH_LOG_MAX_CQS = 24,
    IH_LOG_MAX_MPTS = 24,
    IH_LOG_MAX_GROUPS = 16,
    IH_LOG_MAX_RING = 17,
    IH_MAX_WQE_TAVOR = 1008,
    IH_MAX_WQE_MEM_FREE = 496,
};

/* Where QUERY_FW says that the movable registers are. */
enum {
    IH_REG_EQ_ARM = 0x61748,
    IH_REG_EQ_CONSUMER = 0x72000,
    IH_REG_ERROR_BUFFER = 0x82a50,
    IH_REG_CLEAR_INTERRUPT = 0xf00d8,
    IH_UAR_COMMAND = 0x800,
};

#define IH_ERROR_WORDS 16

typedef enum IhPhase {
    IH_PHASE_BOOT,
    IH_PHASE_RUNNING,
    IH_PHASE_OPEN,
} IhPhase;

/* What lasts from INIT_HCA to CLOSE_HCA. */
typedef struct IhHca {
    uint8_t image[0x200];
    IhTable tables[IH_TABLE_COUNT];
    bool key_optimisation;
    bool check_av_port;
    bool big_endian_host;
    unsigned log_uar_page;
    uint32_t mtt_alignment;
    uint32_t group_buckets;
    uint32_t special_qpn[2]; /* QP0 and QP1 of port 1, or 0 */
    uint8_t diag[IH_DIAG_SIZE];
} IhHca;

typedef struct IhStats {
    uint64_t mmio_reads, mmio_writes, doorbells;
    uint64_t commands, dead_commands, dead_doorbells;
    uint64_t interrupts, vector_interrupts[IH_VECTORS];
    uint64_t events, completions, eq_writes;
    uint64_t dma_reads, dma_writes, dma_blocked;
    uint64_t resets, bus_resets, faults, lies;
    uint64_t violations, misuses, leaked_objects;
    uint64_t packets_sent, packets_received, packets_lost;
    uint64_t retries, rnr_naks, sequence_naks, duplicates;
    uint64_t last_fault_ns, last_reset_ns;
} IhStats;

struct IhCard {
    IhConfig config;
    const IhChip *chip;
    const IhHost *host;
    void *opaque;

    /* These outlive a reset. */
    uint8_t *ddr;
    IhStats stats;
    IhFault faults[IH_FAULT_COUNT];
    GHashTable *reported; /* breach name -> times seen */
    GRand *random, *lie_random;
    IhCable cable;
    GQueue inbox; /* of IhFrame */
    int64_t wake_at;
    bool running;
    uint64_t serial; /* orders objects by creation */

    bool resetting;
    int64_t reset_ends;
    bool dead; /* no DMA, event or reply until the next reset */
    bool has_lied;
    bool reset_by_software; /* which must then restore the BARs */
    uint32_t error_buffer[IH_ERROR_WORDS];
    GHashTable *half_doorbells; /* UAR page -> IhHalfDoorbell */

    IhPhase phase;
    bool lam_enabled;
    IhCommands commands;
    IhMemory memory;
    IhHca hca;
    IhEvents events;
    IhPort ports[IH_MAX_PORTS];
    uint64_t node_guid, system_guid;

    /* Objects that the card owns, by table index. */
    GHashTable *mrs, *cqs, *srqs, *qps;
    GHashTable *rdb_entries; /* those that a QP has claimed */
    GHashTable *group_chains; /* bucket -> number of groups */

    GQueue ready_qps, timed_qps;
    int64_t next_qp_timer;
};

static inline bool ih_mem_free(const IhCard *card)
{
    return card->chip->mem_free;
}

static inline int64_t ih_now(const IhCard *card)
{
    return card->host->now(card->opaque);
}

static inline uint64_t ih_bar_address(const IhCard *card, unsigned bar)
{
    return card->host->bar_address(card->opaque, bar);
}

static inline void *ih_lookup(GHashTable *table, uint32_t index)
{
    return g_hash_table_lookup(table, GUINT_TO_POINTER(index));
}

/* The vendor gives the kernel the first free UAR page; Linux takes the next. */
static inline bool ih_uar_is_privileged(uint32_t uar)
{
    return uar <= IH_RESERVED_UARS + 1;
}

/* card.c */
void ih_wake(IhCard *card, int64_t when);
void ih_wake_soon(IhCard *card);
/* True if @deadline has come; otherwise arranges to run again when it does. */
bool ih_due(IhCard *card, int64_t deadline);
void ih_power_off(IhCard *card);
void ih_software_reset(IhCard *card);
/* Within a reset's normal length: nobody can know when a failed one ends. */
bool ih_reset_is_young(const IhCard *card);
/* Drops every object; returns how many there were. */
unsigned ih_drop_objects(IhCard *card);

/* report.c */
void ih_violation(IhCard *card, const char *name, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/*
 * A breach by whoever owns UAR page @uar. A process can commit these whatever
 * its driver does, so on a process's page they are logged as misuse only.
 */
void ih_breach(IhCard *card, uint32_t uar, const char *name,
               const char *format, ...) G_GNUC_PRINTF(4, 5);
/* A breach for which the card drops the doorbell. */
void ih_drop_doorbell(IhCard *card, uint32_t uar, const char *name,
                      const char *format, ...) G_GNUC_PRINTF(4, 5);
/* A violation that fails the command in progress; returns @status. */
IhStatus ih_reject(IhCard *card, IhStatus status, const char *name,
                   const char *format, ...) G_GNUC_PRINTF(4, 5);
void ih_trace_line(IhCard *card, const char *format, ...) G_GNUC_PRINTF(2, 3);

#define ih_trace(card, ...)                     \
    do {                                        \
        if ((card)->config.trace) {             \
            ih_trace_line(card, __VA_ARGS__);   \
        }                                       \
    } while (0)

/* chip.c */
const IhChip *ih_chip_find(const char *name);

/* config.c: what card keys and hcactl share. ih_fail() returns false. */
bool ih_fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool ih_parse_number(const char *key, const char *text, uint32_t min,
                     uint32_t max, uint32_t *value, GError **error);

/* stats.c */
void ih_stats_print(IhCard *card, GString *out);

/* firmware.c */
IhHandler ih_cmd_sys_en, ih_cmd_sys_dis, ih_cmd_run_fw, ih_cmd_enable_lam,
    ih_cmd_disable_lam, ih_cmd_nop;

/* query.c */
IhHandler ih_cmd_query_fw, ih_cmd_query_ddr, ih_cmd_query_dev_lim,
    ih_cmd_query_adapter;
bool ih_has_srqs(const IhCard *card);

/* hca.c */
IhHandler ih_cmd_init_hca, ih_cmd_query_hca, ih_cmd_close_hca;
bool ih_uar_is_valid(const IhCard *card, uint32_t uar);

#endif
