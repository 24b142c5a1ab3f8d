/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of a port, and a request to one of its agents. */
#ifndef INFINIHOST_STATE_PORT_H
#define INFINIHOST_STATE_PORT_H

#include "cmd.h"
#include "../wire/packet.h"

#define IH_LOG_PKEYS 6
#define IH_LOG_GIDS 5
#define IH_PKEYS (1 << IH_LOG_PKEYS)
#define IH_GIDS (1 << IH_LOG_GIDS)
#define IH_MTU_CODE_2048 4
#define IH_WIDTH_1X 1
#define IH_WIDTHS_1X_4X 3
#define IH_SPEED_SDR 1
#define IH_SPEED_DDR 2
#define IH_SPEEDS_SDR_DDR 3
#define IH_ARBITRATION_ENTRIES 8
#define IH_RECENT_SMPS 8
#define IH_PKEY_FULL_MEMBER 0x8000
#define IH_DEFAULT_PREFIX UINT64_C(0xfe80000000000000)

#define IH_MAD_SIZE 256
#define IH_MAD_DATA 64
#define IH_SMP_DATA_SIZE 64

typedef enum IhPortState {
    IH_PORT_DOWN = 1,
    IH_PORT_INIT,
    IH_PORT_ARMED,
    IH_PORT_ACTIVE,
} IhPortState;

typedef enum IhPhysicalState {
    IH_PHYSICAL_SLEEP = 1,
    IH_PHYSICAL_POLLING = 2,
    IH_PHYSICAL_DISABLED = 3,
    IH_PHYSICAL_LINK_UP = 5,
} IhPhysicalState;

/* What one end of a cable offers the other. All zero is silence. */
typedef struct IhSignal {
    uint8_t polling;
    uint8_t widths;
    uint8_t ddr;
    uint8_t training; /* it needs more time before there can be a link */
} IhSignal;

typedef enum IhCounter {
    IH_LINK_DOWNED,
    IH_RECEIVE_ERRORS,
    IH_RELAY_ERRORS,
    IH_TRANSMIT_DISCARDS,
    IH_TRANSMIT_CONSTRAINT_ERRORS,
    IH_RECEIVE_CONSTRAINT_ERRORS,
    IH_VL15_DROPPED,
    IH_TRANSMIT_WORDS,
    IH_RECEIVE_WORDS,
    IH_TRANSMIT_PACKETS,
    IH_RECEIVE_PACKETS,
    IH_COUNTER_COUNT,
} IhCounter;

typedef enum IhKeyKind {
    IH_M_KEY,
    IH_P_KEY,
    IH_Q_KEY,
} IhKeyKind;

typedef struct IhPort {
    /* These belong to the cable, and outlive a reset. */
    bool unplugged;
    IhSignal far_signal;

    unsigned number;
    bool open;
    IhSignal signal;
    IhPortState state;
    IhPhysicalState physical, idle_physical;
    int64_t lingers_until; /* a link told to drop still carries the reply */
    int64_t trains_until;

    uint8_t mtu_cap, widths_supported, data_vls;
    uint16_t gid_count, pkey_count;
    uint32_t capabilities;

    uint64_t m_key, prefix;
    uint16_t lid, sm_lid, m_key_lease;
    uint8_t m_key_protection, lmc, sm_sl;
    uint8_t widths_enabled, width, neighbour_mtu, operational_vls;
    uint8_t speeds_supported, speeds_enabled, speed;
    uint8_t vl_high_limit, init_type_reply, subnet_timeout, error_thresholds;
    uint16_t key_violations[3];
    int64_t lease_ends, next_key_trap;
    bool led;

    uint64_t guids[IH_GIDS];
    uint16_t pkeys[IH_PKEYS];
    uint8_t sl_to_vl[8];
    uint8_t arbitration[2][2 * IH_ARBITRATION_ENTRIES];
    uint64_t counters[IH_COUNTER_COUNT]; /* the agent caps what it shows */

    /* Transaction IDs of the last requests that came over the cable. */
    uint64_t recent_smps[IH_RECENT_SMPS];
    unsigned next_recent_smp;
} IhPort;

typedef struct IhFrame {
    IhFrameKind kind;
    unsigned port;
    bool looped_back;
    int64_t due;
    size_t len;
    uint8_t data[];
} IhFrame;

/* A QP's address path, or a datagram's address vector. */
typedef struct IhPath {
    uint8_t port, pkey_index;
    uint8_t sl, path_bits;
    uint16_t dlid;
    bool has_grh;
    uint8_t gid_index, hop_limit;
    uint32_t class_and_flow;
    uint8_t dgid[IH_GID_SIZE];
} IhPath;

enum {
    IH_MAD_BAD_VERSION = 0x0004,
    IH_MAD_UNSUPPORTED = 0x000c,
    IH_MAD_BAD_VALUE = 0x001c,
};

/* A request, as an agent sees it. The reply goes in @data, which is zeroed. */
typedef struct IhMad {
    IhPort *port; /* the end port that it is for */
    uint8_t arrival_port;
    bool set;
    bool hide_m_key;
    uint16_t attribute;
    uint32_t modifier;
    const uint8_t *request;
    uint8_t *data;
} IhMad;

typedef void IhReceiver(IhCard *card, IhPort *port, const IhPacket *packet);

/* The bits of a LID that choose among the port's own. */
static inline uint16_t ih_path_bits_mask(const IhPort *port)
{
    return (1u << port->lmc) - 1;
}

#endif
