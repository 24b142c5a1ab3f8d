/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of one card. */
#ifndef INFINIHOST_STATE_CARD_H
#define INFINIHOST_STATE_CARD_H

#include <inttypes.h>
#include <string.h>

#include "../bytes.h"
#include "cmd.h"
#include "diag.h"
#include "eq.h"
#include "fact.h"
#include "fault.h"
#include "../infinihost.h"
#include "memory.h"
#include "mr.h"
#include "port.h"
#include "time.h"

/* Without timing: from a doorbell, command or packet to its work. */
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
    bool checksums, send_pseudo_header, receive_pseudo_header;
    bool big_endian_host;
    unsigned log_uar_page;
    uint32_t mtt_alignment;
    uint32_t group_buckets;
    uint32_t special_qpn[2]; /* QP0 and QP1 of port 1, or 0 */
    uint8_t diag[IH_DIAG_SIZE];
} IhHca;

typedef struct IhStats {
    uint64_t mmio_reads, mmio_writes, doorbells;
    uint64_t unpaid_read_ns, early_sends, overtaking_commands;
    uint64_t commands, dead_commands, dead_doorbells;
    uint64_t interrupts, vector_interrupts[IH_VECTORS];
    uint64_t events, completions, eq_writes;
    uint64_t dma_reads, dma_writes, dma_blocked;
    uint64_t resets, bus_resets, power_cuts, faults, lies;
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
    IhFacts facts;
    IhFault faults[IH_FAULT_COUNT];
    GHashTable *reported; /* breach name -> times seen */
    GRand *random, *lie_random;
    IhCable cable;
    GQueue inbox; /* of IhFrame */
    IhTimes times;
    int64_t wake_at;
    bool running;
    uint64_t serial; /* orders objects by creation */

    IhChange change; /* how the last reset made it differ from its keys */
    bool resetting;
    int64_t reset_ends;
    bool dead; /* no DMA, event or reply until the next reset */
    bool mute; /* no packet leaves or arrives until the next reset */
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
    IhInterrupts interrupts;
    GQueue outbox; /* of IhFrame */
    IhPort ports[IH_MAX_PORTS];
    uint64_t node_guid, system_guid;

    /* Objects that the card owns, by table index. */
    GHashTable *mrs, *cqs, *srqs, *qps;
    IhMrCache mr_cache;
    GSList *kept_mrs; /* those that firmware has refused to give back */
    GHashTable *rdb_entries; /* those that a QP has claimed */
    GHashTable *group_chains; /* bucket -> number of groups */

    /* A QP with work is ready, or awaits its next WQE or room at its port. */
    GQueue ready_qps, fetching_qps, stalled_qps[IH_MAX_PORTS];
    GQueue watched_qps;
    GSequence *timed_qps; /* by deadline */
    int64_t next_watch;
};

static inline bool ih_mem_free(const IhCard *card)
{
    return card->chip->mem_free;
}

static inline uint64_t ih_firmware_version(const IhCard *card)
{
    return card->config.firmware + (card->change == IH_CHANGE_FIRMWARE);
}

static inline unsigned ih_log_reserved_qps(const IhCard *card)
{
    return IH_LOG_RESERVED_QPS + (card->change == IH_CHANGE_LIMITS);
}

/* Whether the data path takes time. */
static inline bool ih_is_paced(const IhCard *card)
{
    return card->config.timing != IH_TIMING_NONE;
}

static inline int64_t ih_now(const IhCard *card)
{
    return card->running && ih_is_paced(card) ? card->times.of_run
                                              : card->host->now(card->opaque);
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

#endif
