/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A model of the Mellanox InfiniHost adapters: what its host sees of it.
 *
 * The host is QEMU or a unit test. It serialises all calls to one card, and
 * from within an IhHost callback calls nothing but ih_card_receive(),
 * ih_card_room_at() and ih_card_answers().
 */
#ifndef INFINIHOST_H
#define INFINIHOST_H

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define IH_VENDOR_MELLANOX 0x15b3
#define IH_VENDOR_TOPSPIN 0x1867

#define IH_BAR_REGISTERS 0
#define IH_BAR_UAR 2
#define IH_BAR_DDR 4

#define IH_REGISTERS_SIZE 0x100000
#define IH_UAR_SIZE 0x800000
#define IH_VECTORS 32
#define IH_MAX_PORTS 2

/* The longest headers, a full payload and the ICRC, rounded up. */
#define IH_MAX_FRAME 2176
#define IH_VCRC_SIZE 2

#define IH_MICROSECOND INT64_C(1000)
#define IH_MILLISECOND INT64_C(1000000)
#define IH_SECOND INT64_C(1000000000)
#define IH_NEVER INT64_MAX

#define IH_ERROR ih_error_quark()
GQuark ih_error_quark(void);

#define IH_FIRMWARE(major, minor, subminor) \
    ((uint64_t)(major) << 32 | (uint64_t)(minor) << 16 | (subminor))

typedef struct IhChip {
    const char *name;
    const char *description;
    const char *board_id;
    uint16_t device_id;
    uint16_t early_device_id;
    uint8_t pci_revision;
    uint8_t revision;
    bool mem_free;
    bool express;
    bool sinai;
    uint8_t ports;
    uint8_t data_vls;
    uint8_t idle_width;
    uint8_t inta_pin;
    uint8_t log_max_commands;
    uint8_t extended_qpc_size;
    uint16_t wqe_ns; /* fitted to the published latency */
    uint64_t firmware;
    /* The last version that misreports the address of a failed receive. */
    uint64_t bad_address_firmware;
} IhChip;

typedef enum IhLargePages {
    IH_LARGE_PAGES_ON,
    IH_LARGE_PAGES_IGNORED,
    IH_LARGE_PAGES_REFUSED,
} IhLargePages;

typedef enum IhRemap {
    IH_REMAP_WORKS,
    IH_REMAP_IGNORED,
    IH_REMAP_STALE,
    IH_REMAP_ALIGNED,
} IhRemap;

typedef enum IhTiming {
    IH_TIMING_NONE,
    IH_TIMING_PUBLISHED,
    IH_TIMING_RANDOM,
} IhTiming;

typedef enum IhDelay {
    IH_DELAY_COMMAND,
    IH_DELAY_SYNC,
    IH_DELAY_LINK,
    IH_DELAY_READ,
    IH_DELAY_INTERRUPT,
    /* From here on, those of the data path. */
    IH_DELAY_WQE,
    IH_DELAY_BUS,
    IH_DELAY_SWITCH,
    IH_DELAY_COUNT,
} IhDelay;

typedef struct IhConfig {
    const IhChip *chip;
    uint32_t index;
    uint32_t guid_base;
    uint32_t vendor_id;
    uint32_t device_id;
    uint32_t ddr_mib;
    uint32_t bar0_kib;
    uint32_t log_srqs;
    uint32_t link_width;
    uint32_t link_speed; /* 0 for SDR, 1 for DDR */
    uint32_t slot_width, max_read_request;
    uint32_t timing; /* an IhTiming */
    uint32_t delays[IH_DELAY_COUNT]; /* in the key's unit, if it was given */
    uint32_t time_scale, switches;
    uint32_t seed;
    uint64_t node_guid, system_guid, port_guids[IH_MAX_PORTS]; /* 0: its own */
    uint64_t firmware;
    double loss_percent;
    uint32_t large_pages; /* an IhLargePages */
    uint32_t remap; /* an IhRemap */
    int command_doorbell; /* negative: as the real card */
    int qp1_loss;
    int diag_counters;
    int checksums;
    int bmme;
    int hidden_ddr;
    int local_memory;
    int uar_bar;
    int msix;
    int aer;
    int trace;
    int explain;
    int facts;
} IhConfig;

void ih_config_init(IhConfig *config);
/* Enumerates the keys of ih_config_set(); NULL past the last. */
const char *ih_config_key(unsigned n);
bool ih_config_set(IhConfig *config, const char *key, const char *value,
                   GError **error);
/* Fills in the chip's defaults and checks that the keys fit together. */
bool ih_config_finish(IhConfig *config, GError **error);
/* The memory on the card, in bytes; 0 if it has none. */
uint64_t ih_config_ddr_size(const IhConfig *config);

typedef enum IhFrameKind {
    IH_FRAME_PACKET, /* from the LRH to a blank ICRC */
    IH_FRAME_SIGNAL, /* link training */
} IhFrameKind;

typedef struct IhHost {
    /* Virtual time, in nanoseconds. */
    int64_t (*now)(void *opaque);
    /* Asks for one call of ih_card_run(), in place of any asked for before. */
    void (*wake_at)(void *opaque, int64_t when);
    /* Makes the CPU that is reading a register wait; false if it cannot. */
    bool (*stall)(void *opaque, int64_t duration);

    bool (*is_bus_master)(void *opaque);
    /* In bytes, as configuration space has it now. */
    unsigned (*max_read_request)(void *opaque);
    bool (*dma)(void *opaque, uint64_t addr, void *buf, size_t len, bool write);
    uint64_t (*bar_address)(void *opaque, unsigned bar);
    void (*set_intx)(void *opaque, bool level);
    void (*send_message)(void *opaque, unsigned vector);
    /* A reset has ended: configuration space goes back to power-on. */
    void (*clear_config)(void *opaque);
    void (*report_bus_error)(void *opaque, bool fatal);
    void (*set_present)(void *opaque, bool present);

    void (*transmit)(void *opaque, IhFrameKind kind, unsigned port,
                     const uint8_t *data, size_t len);
    /* The host calls ih_card_run() when this stops being true. */
    bool (*cable_is_full)(void *opaque);
    /* The far card's ih_card_room_at(), if it is on this clock; otherwise 0. */
    int64_t (*far_room_at)(void *opaque, unsigned port);

    void (*log)(void *opaque, const char *line);
} IhHost;

typedef struct IhCard IhCard;

/* @ddr has ih_config_ddr_size() bytes and outlives the card. */
IhCard *ih_card_new(const IhConfig *config, const IhHost *host, void *opaque,
                    uint8_t *ddr);
void ih_card_free(IhCard *card);
void ih_card_bus_reset(IhCard *card);
/* The power goes and comes back. */
void ih_card_cut_power(IhCard *card);
void ih_card_run(IhCard *card);

/* False while the card is resetting or gone: reads then return all ones. */
bool ih_card_answers(const IhCard *card);
/* Judges a configuration write; false if the host is to drop it. */
bool ih_card_config_write(IhCard *card, uint32_t offset, unsigned size);

/* Values are big-endian: the byte at @offset is the most significant. */
uint64_t ih_card_read(IhCard *card, unsigned bar, uint64_t offset,
                      unsigned size);
void ih_card_write(IhCard *card, unsigned bar, uint64_t offset, uint64_t value,
                   unsigned size);

/* An access to where a BAR was until a reset cleared it. */
void ih_card_stray_access(IhCard *card, unsigned bar, uint64_t offset);

typedef enum IhCable {
    IH_CABLE_NONE,
    IH_CABLE_LOCAL,
    IH_CABLE_REMOTE, /* the far end runs on another clock */
} IhCable;

void ih_card_set_cable(IhCard *card, IhCable cable);
void ih_card_receive(IhCard *card, IhFrameKind kind, unsigned port,
                     const uint8_t *data, size_t len);
/* When the port grants the credit for another packet. */
int64_t ih_card_room_at(IhCard *card, unsigned port);

/* Runs the words of an hcactl command line that follow the card's number. */
bool ih_card_control(IhCard *card, char **words, GString *reply,
                     GError **error);

/* Packet captures, in pcap format. */
void ih_capture_header(GByteArray *out);
void ih_capture_packet(GByteArray *out, int64_t when, unsigned interface,
                       const uint8_t *data, size_t len);

#endif
