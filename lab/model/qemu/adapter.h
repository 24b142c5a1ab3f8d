/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The QEMU devices around the InfiniHost model. */
#ifndef HW_INFINIHOST_ADAPTER_H
#define HW_INFINIHOST_ADAPTER_H

#include "chardev/char-fe.h"
#include "hw/pci/pci_device.h"
#include "qemu/timer.h"

#include "../core/infinihost.h"

#define INFINIHOST_PCIX_CAP 0x70
#define INFINIHOST_MAX_CARDS 256

#define TYPE_INFINIHOST "infinihost"
OBJECT_DECLARE_SIMPLE_TYPE(InfiniHost, INFINIHOST)

#define TYPE_INFINIHOST_BRIDGE "infinihost-bridge"
OBJECT_DECLARE_SIMPLE_TYPE(InfiniHostBridge, INFINIHOST_BRIDGE)

#define TYPE_INFINIHOST_LAB "infinihost-lab"
OBJECT_DECLARE_SIMPLE_TYPE(InfiniHostLab, INFINIHOST_LAB)

typedef struct InfiniHostCable {
    int32_t peer_index;
    InfiniHost *peer;

    CharBackend socket;
    GByteArray *incoming, *outgoing;
    QEMUBH *flush;
    guint watch;
} InfiniHostCable;

/* Stands where a BAR last was, under everything else. */
typedef struct InfiniHostVacancy {
    MemoryRegion region;
    InfiniHost *adapter;
    unsigned bar;
} InfiniHostVacancy;

typedef struct InfiniHostSampler {
    QEMUTimer *timer; /* while it runs */
    GHashTable *counts; /* by address */
} InfiniHostSampler;

struct InfiniHost {
    PCIDevice parent_obj;

    IhConfig config;
    IhCard *card;
    InfiniHostLab *lab;
    InfiniHostBridge *bridge; /* the chip's own, or NULL */
    InfiniHostCable cable;

    MemoryRegion registers, uar, ddr;
    InfiniHostVacancy vacancies[2];
    QEMUTimer *timer;
    GByteArray *vpd;
    uint8_t vpd_cap;
    uint8_t *power_on_config;
    bool clearing_config;
    bool configured; /* the machine has started */
};

/* adapter.c */
void infinihost_cut_power(InfiniHost *s);

/* config_space.c */
bool infinihost_config_init(InfiniHost *s, Error **errp);
void infinihost_config_exit(InfiniHost *s);
void infinihost_config_reset(InfiniHost *s);
void infinihost_config_clear_sticky(InfiniHost *s);
uint32_t infinihost_config_read(PCIDevice *dev, uint32_t addr, int len);
void infinihost_config_write(PCIDevice *dev, uint32_t addr, uint32_t value,
                             int len);
unsigned infinihost_max_read_request(void *opaque);
void infinihost_report_bus_error(void *opaque, bool fatal);

/* bridge.c */
void infinihost_bridge_attach(InfiniHostBridge *bridge, InfiniHost *adapter);
void infinihost_bridge_clear(InfiniHostBridge *bridge);

/* cable.c */
bool infinihost_cable_check(InfiniHost *s, Error **errp);
void infinihost_cable_init(InfiniHost *s);
void infinihost_cable_exit(InfiniHost *s);
void infinihost_cable_transmit(void *opaque, IhFrameKind kind, unsigned port,
                               const uint8_t *data, size_t len);
bool infinihost_cable_is_full(void *opaque);
int64_t infinihost_cable_room_at(void *opaque, unsigned port);

/* vacancy.c */
void infinihost_vacancies_init(InfiniHost *s);
void infinihost_vacancies_exit(InfiniHost *s);
void infinihost_vacancies_follow_bars(InfiniHost *s);

/* sampler.c */
void infinihost_sampler_start(InfiniHostSampler *sampler);
/* Adds a line to @report for each address that was seen. */
void infinihost_sampler_stop(InfiniHostSampler *sampler, GString *report);

/* slot.c */
void infinihost_set_present(void *opaque, bool present);

/* stall.c */
bool infinihost_stall(void *opaque, int64_t duration);

/* lab.c */
InfiniHostLab *infinihost_lab_find(void);
InfiniHost **infinihost_lab_slot(InfiniHostLab *lab, uint8_t index);
void infinihost_lab_log(InfiniHostLab *lab, const char *line);
void infinihost_lab_capture(InfiniHostLab *lab, unsigned interface,
                            const uint8_t *data, size_t len);

#endif
