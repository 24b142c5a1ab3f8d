/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Mellanox InfiniHost adapters: the PCI device that hosts the model's core.
 *
 *   -device infinihost-lab,log=FILE[,pcap=FILE]     (must come first)
 *   -device infinihost,model=NAME,index=N[,guid-base=N][,KEY=VALUE...]
 *
 * index and guid-base make the GUIDs. peer=INDEX cables the card to an earlier
 * one, and cable=CHARDEV to one in another QEMU. ACK timeouts are then four
 * times as long, as the architecture allows.
 */
#include "qemu/osdep.h"
#include "hw/pci/msi.h"
#include "hw/pci/msix.h"
#include "hw/pci/pci_bus.h"
#include "hw/qdev-properties-system.h"
#include "hw/qdev-properties.h"
#include "migration/vmstate.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "qemu/module.h"
#include "qemu/units.h"

#include "adapter.h"

#define PCI_CLASS_SERIAL_INFINIBAND 0x0c06

static int64_t host_now(void *opaque)
{
    return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
}

static void host_wake_at(void *opaque, int64_t when)
{
    InfiniHost *s = opaque;

    timer_mod(s->timer, when);
}

static bool host_is_bus_master(void *opaque)
{
    PCIDevice *dev = opaque;

    return pci_get_word(dev->config + PCI_COMMAND) & PCI_COMMAND_MASTER;
}

static bool host_dma(void *opaque, uint64_t addr, void *buf, size_t len,
                     bool write)
{
    /* Memory only: DMA to a register would call back into the card. */
    MemTxAttrs attrs = { .memory = true };

    return pci_dma_rw(opaque, addr, buf, len,
                      write ? DMA_DIRECTION_FROM_DEVICE
                            : DMA_DIRECTION_TO_DEVICE,
                      attrs) == MEMTX_OK;
}

static uint64_t host_bar_address(void *opaque, unsigned bar)
{
    PCIDevice *dev = opaque;

    return pci_get_quad(dev->config + pci_bar(dev, bar)) &
           PCI_BASE_ADDRESS_MEM_MASK;
}

static void host_set_intx(void *opaque, bool level)
{
    pci_set_irq(opaque, level);
}

static void host_send_message(void *opaque, unsigned vector)
{
    PCIDevice *dev = opaque;

    if (msix_enabled(dev)) {
        msix_notify(dev, vector);
    } else if (msi_enabled(dev) && vector < msi_nr_vectors_allocated(dev)) {
        msi_notify(dev, vector);
    }
}

static void host_clear_config(void *opaque)
{
    InfiniHost *s = opaque;

    s->clearing_config = true;
    pci_device_reset(PCI_DEVICE(s));
    s->clearing_config = false;
    if (s->bridge) {
        infinihost_bridge_clear(s->bridge);
    }
}

static void host_log(void *opaque, const char *line)
{
    InfiniHost *s = opaque;

    infinihost_lab_log(s->lab, line);
}

static const IhHost host = {
    .now = host_now,
    .wake_at = host_wake_at,
    .stall = infinihost_stall,
    .is_bus_master = host_is_bus_master,
    .max_read_request = infinihost_max_read_request,
    .dma = host_dma,
    .bar_address = host_bar_address,
    .set_intx = host_set_intx,
    .send_message = host_send_message,
    .clear_config = host_clear_config,
    .report_bus_error = infinihost_report_bus_error,
    .set_present = infinihost_set_present,
    .transmit = infinihost_cable_transmit,
    .cable_is_full = infinihost_cable_is_full,
    .far_room_at = infinihost_cable_room_at,
    .log = host_log,
};

static void run_card(void *opaque)
{
    InfiniHost *s = opaque;

    ih_card_run(s->card);
}

static uint64_t registers_read(void *opaque, hwaddr addr, unsigned size)
{
    InfiniHost *s = opaque;

    return ih_card_read(s->card, IH_BAR_REGISTERS, addr, size);
}

static void registers_write(void *opaque, hwaddr addr, uint64_t value,
                            unsigned size)
{
    InfiniHost *s = opaque;

    ih_card_write(s->card, IH_BAR_REGISTERS, addr, value, size);
}

static uint64_t uar_read(void *opaque, hwaddr addr, unsigned size)
{
    InfiniHost *s = opaque;

    return ih_card_read(s->card, IH_BAR_UAR, addr, size);
}

static void uar_write(void *opaque, hwaddr addr, uint64_t value, unsigned size)
{
    InfiniHost *s = opaque;

    ih_card_write(s->card, IH_BAR_UAR, addr, value, size);
}

/* Every access goes through as it is, for the core to judge. */
#define ANY_ACCESS { .min_access_size = 1, .max_access_size = 8, \
                     .unaligned = true }

static const MemoryRegionOps registers_ops = {
    .read = registers_read,
    .write = registers_write,
    .endianness = DEVICE_BIG_ENDIAN,
    .valid = ANY_ACCESS,
    .impl = ANY_ACCESS,
};

static const MemoryRegionOps uar_ops = {
    .read = uar_read,
    .write = uar_write,
    .endianness = DEVICE_BIG_ENDIAN,
    .valid = ANY_ACCESS,
    .impl = ANY_ACCESS,
};

static void error_from_core(Error **errp, GError *error)
{
    error_setg(errp, "%s", error->message);
    g_error_free(error);
}

static bool init_bars(InfiniHost *s, Error **errp)
{
    const uint8_t wide = PCI_BASE_ADDRESS_MEM_TYPE_64;
    const uint8_t prefetchable = wide | PCI_BASE_ADDRESS_MEM_PREFETCH;
    uint64_t ddr_size = ih_config_ddr_size(&s->config);
    PCIDevice *dev = PCI_DEVICE(s);

    if (ddr_size && !memory_region_init_ram_nomigrate(&s->ddr, OBJECT(s),
                                                      "infinihost-ddr",
                                                      ddr_size, errp)) {
        return false;
    }
    memory_region_init_io(&s->registers, OBJECT(s), &registers_ops, s,
                          "infinihost-registers", s->config.bar0_kib * KiB);
    memory_region_init_io(&s->uar, OBJECT(s), &uar_ops, s, "infinihost-uar",
                          IH_UAR_SIZE);

    pci_register_bar(dev, IH_BAR_REGISTERS, wide, &s->registers);
    if (s->config.uar_bar) {
        pci_register_bar(dev, IH_BAR_UAR, prefetchable, &s->uar);
    }
    if (ddr_size && !s->config.hidden_ddr) {
        pci_register_bar(dev, IH_BAR_DDR, prefetchable, &s->ddr);
    }
    return true;
}

static void infinihost_realize(PCIDevice *dev, Error **errp)
{
    InfiniHost *s = INFINIHOST(dev);
    Object *parent = OBJECT(pci_get_bus(dev)->parent_dev);
    GError *error = NULL;

    if (!ih_config_finish(&s->config, &error)) {
        error_from_core(errp, error);
        return;
    }
    s->lab = infinihost_lab_find();
    if (!s->lab) {
        error_setg(errp, "an " TYPE_INFINIHOST_LAB " device must come first");
        return;
    }
    if (*infinihost_lab_slot(s->lab, s->config.index)) {
        error_setg(errp, "index %u is taken", s->config.index);
        return;
    }
    if (!infinihost_cable_check(s, errp) || !init_bars(s, errp) ||
        !infinihost_config_init(s, errp)) {
        return;
    }

    s->timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, run_card, s);
    s->card = ih_card_new(&s->config, &host, s,
                          ih_config_ddr_size(&s->config)
                              ? memory_region_get_ram_ptr(&s->ddr)
                              : NULL);
    s->bridge = (InfiniHostBridge *)object_dynamic_cast(parent,
                                                        TYPE_INFINIHOST_BRIDGE);
    if (s->bridge) {
        infinihost_bridge_attach(s->bridge, s);
    }
    *infinihost_lab_slot(s->lab, s->config.index) = s;
    infinihost_vacancies_init(s);
    infinihost_cable_init(s);
}

static void infinihost_exit(PCIDevice *dev)
{
    InfiniHost *s = INFINIHOST(dev);

    infinihost_cable_exit(s);
    infinihost_vacancies_exit(s);
    *infinihost_lab_slot(s->lab, s->config.index) = NULL;
    if (s->bridge) {
        infinihost_bridge_attach(s->bridge, NULL);
    }
    ih_card_free(s->card);
    timer_free(s->timer);
    infinihost_config_exit(s);
}

static void infinihost_reset_hold(Object *obj, ResetType type)
{
    InfiniHost *s = INFINIHOST(obj);

    infinihost_config_reset(s);
    if (!s->clearing_config) {
        ih_card_bus_reset(s->card);
    }
}

void infinihost_cut_power(InfiniHost *s)
{
    infinihost_config_clear_sticky(s);
    ih_card_cut_power(s->card);
}

static void set_key(Object *obj, Visitor *v, const char *name, void *opaque,
                    Error **errp)
{
    g_autofree char *value = NULL;
    GError *error = NULL;

    if (DEVICE(obj)->realized) {
        qdev_prop_set_after_realize(DEVICE(obj), name, errp);
    } else if (visit_type_str(v, name, &value, errp) &&
               !ih_config_set(&INFINIHOST(obj)->config, name, value, &error)) {
        error_from_core(errp, error);
    }
}

static void infinihost_instance_init(Object *obj)
{
    ih_config_init(&INFINIHOST(obj)->config);
    /* Whether it is really PCI Express is known once the model is. */
    PCI_DEVICE(obj)->cap_present |= QEMU_PCI_CAP_EXPRESS;
}

static const Property infinihost_properties[] = {
    DEFINE_PROP_INT32("peer", InfiniHost, cable.peer_index, -1),
    DEFINE_PROP_CHR("cable", InfiniHost, cable.socket),
};

static const VMStateDescription vmstate_infinihost = {
    .name = TYPE_INFINIHOST,
    .unmigratable = 1,
};

static void infinihost_class_init(ObjectClass *klass, void *data)
{
    DeviceClass *dc = DEVICE_CLASS(klass);
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(klass);

    pc->realize = infinihost_realize;
    pc->exit = infinihost_exit;
    pc->config_read = infinihost_config_read;
    pc->config_write = infinihost_config_write;
    pc->vendor_id = IH_VENDOR_MELLANOX;
    pc->class_id = PCI_CLASS_SERIAL_INFINIBAND;
    RESETTABLE_CLASS(klass)->phases.hold = infinihost_reset_hold;
    dc->desc = "Mellanox InfiniHost InfiniBand adapter";
    dc->vmsd = &vmstate_infinihost;
    set_bit(DEVICE_CATEGORY_NETWORK, dc->categories);

    device_class_set_props(dc, infinihost_properties);
    for (unsigned i = 0; ih_config_key(i); i++) {
        object_class_property_add(klass, ih_config_key(i), "str", NULL, set_key,
                                  NULL, NULL);
    }
}

static const TypeInfo infinihost_types[] = {
    {
        .name = TYPE_INFINIHOST,
        .parent = TYPE_PCI_DEVICE,
        .instance_size = sizeof(InfiniHost),
        .instance_init = infinihost_instance_init,
        .class_init = infinihost_class_init,
        .interfaces = (InterfaceInfo[]) {
            { INTERFACE_PCIE_DEVICE },
            { INTERFACE_CONVENTIONAL_PCI_DEVICE },
            { },
        },
    },
};

DEFINE_TYPES(infinihost_types)
