/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ports: the link, and the firmware's management agents. */
#ifndef INFINIHOST_PORT_H
#define INFINIHOST_PORT_H

#include "cmd.h"
#include "packet.h"

#define IH_LOG_PKEYS 6
#define IH_LOG_GIDS 5
#define IH_PKEYS (1 << IH_LOG_PKEYS)
#define IH_GIDS (1 << IH_LOG_GIDS)
#define IH_MTU_CODE_2048 4
#define IH_WIDTH_1X 1
#define IH_WIDTHS_1X_4X 3
#define IH_SPEED_SDR 1
#define IH_ARBITRATION_ENTRIES 8
#define IH_RECENT_SMPS 8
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
} IhSignal;

typedef enum IhCounter {
    IH_LINK_DOWNED,
    IH_RECEIVE_ERRORS,
    IH_TRANSMIT_DISCARDS,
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

    uint8_t mtu_cap, widths_supported, data_vls;
    uint16_t gid_count, pkey_count;
    uint32_t capabilities;

    uint64_t m_key, prefix;
    uint16_t lid, sm_lid, m_key_lease;
    uint8_t m_key_protection, lmc, sm_sl;
    uint8_t widths_enabled, width, neighbour_mtu, operational_vls;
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
    IhPort *port;
    bool set;
    bool hide_m_key;
    uint16_t attribute;
    uint32_t modifier;
    const uint8_t *request;
    uint8_t *data;
} IhMad;

/* The bits of a LID that choose among the port's own. */
static inline uint16_t ih_path_bits_mask(const IhPort *port)
{
    return (1u << port->lmc) - 1;
}

/* port.c */
IhHandler ih_cmd_init_ib, ih_cmd_close_ib, ih_cmd_set_ib;
IhPort *ih_port(IhCard *card, unsigned number);
IhStatus ih_port_for_command(IhCard *card, unsigned number, IhPort **port);
void ih_ports_reset(IhCard *card);
void ih_ports_run(IhCard *card);
void ih_port_plug(IhCard *card, IhPort *port, bool plugged);
void ih_port_hear(IhCard *card, IhPort *port, IhSignal signal);
void ih_port_activate(IhCard *card, IhPort *port);
void ih_port_request_down(IhCard *card, IhPort *port, IhPhysicalState physical);
uint8_t ih_port_vl_code(const IhPort *port);

/* link.c */
void ih_link_run(IhCard *card);
void ih_link_address(const IhPort *port, const IhPath *path, IhPacket *packet);
void ih_link_send(IhCard *card, IhPort *port, IhPacket *packet);
void ih_link_loop_back(IhCard *card, IhPort *port, const IhPacket *packet);
bool ih_pkeys_match(uint16_t ours, uint16_t theirs);

/* mad.c */
IhHandler ih_cmd_mad_ifc;
void ih_mad_note_arrival(IhPort *port, const uint8_t *mad);

/* trap.c */
void ih_trap_capabilities(IhCard *card, IhPort *port);
void ih_trap_system_guid(IhCard *card, IhPort *port);
void ih_bad_key(IhCard *card, IhPort *port, IhKeyKind kind,
                const IhPacket *packet);
void ih_bad_m_key(IhCard *card, IhPort *port, uint16_t slid,
                  const uint8_t *request);

/* sma.c and pma.c: each returns a MAD status. */
uint16_t ih_sma_process(IhCard *card, const IhMad *mad);
uint16_t ih_pma_process(IhCard *card, const IhMad *mad);

#endif
