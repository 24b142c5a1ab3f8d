/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PCI-X bridge inside an MT23108, which is reset along with the adapter. */
#include "qemu/osdep.h"
#include "hw/pci/pci_bridge.h"
#include "hw/qdev-properties.h"
#include "migration/vmstate.h"
#include "qapi/error.h"
#include "qemu/module.h"

#include "adapter.h"

#define PCI_DEVICE_ID_TAVOR_BRIDGE 0x5a46
#define REVISION 0xa1

#define PCIX_BRIDGE_SIZEOF 0x10
#define PCIX_UPSTREAM_SPLIT (INFINIHOST_PCIX_CAP + 0x8)
#define PCIX_DOWNSTREAM_SPLIT (INFINIHOST_PCIX_CAP + 0xc)
/* A read-only capacity, and above it a limit that starts out equal. */
#define SPLIT_CONTROL 0x00080008
#define SPLIT_LIMIT_MASK 0xffff0000

struct InfiniHostBridge {
    PCIBridge parent_obj;

    InfiniHost *adapter;
    /* The pseries machine names slots by it. No register shows it. */
    uint8_t chassis_nr;
};

void infinihost_bridge_attach(InfiniHostBridge *bridge, InfiniHost *adapter)
{
    bridge->adapter = adapter;
    /* Software finds the bridge by the adapter's vendor. */
    if (adapter) {
        pci_config_set_vendor_id(PCI_DEVICE(bridge)->config,
                                 adapter->config.vendor_id);
    }
}

static void bridge_reset(DeviceState *qdev)
{
    uint8_t *config = PCI_DEVICE(qdev)->config;

    pci_bridge_reset(qdev);
    pci_set_long(config + PCIX_UPSTREAM_SPLIT, SPLIT_CONTROL);
    pci_set_long(config + PCIX_DOWNSTREAM_SPLIT, SPLIT_CONTROL);
}

void infinihost_bridge_clear(InfiniHostBridge *bridge)
{
    PCIDevice *dev = PCI_DEVICE(bridge);

    bridge_reset(DEVICE(bridge));
    dev->config[PCI_CACHE_LINE_SIZE] = 0;
    dev->config[PCI_INTERRUPT_LINE] = 0;
    pci_bridge_write_config(dev, PCI_COMMAND, 0, 2);
}

static uint32_t bridge_config_read(PCIDevice *dev, uint32_t addr, int len)
{
    InfiniHost *adapter = INFINIHOST_BRIDGE(dev)->adapter;

    if (adapter && !ih_card_answers(adapter->card)) {
        return MAKE_64BIT_MASK(0, 8 * len);
    }
    return pci_default_read_config(dev, addr, len);
}

static void bridge_config_write(PCIDevice *dev, uint32_t addr, uint32_t value,
                                int len)
{
    InfiniHost *adapter = INFINIHOST_BRIDGE(dev)->adapter;

    if (!adapter || ih_card_config_write(adapter->card, addr, len)) {
        pci_bridge_write_config(dev, addr, value, len);
    }
}

static void bridge_realize(PCIDevice *dev, Error **errp)
{
    pci_bridge_initfn(dev, TYPE_PCI_BUS);
    pci_add_capability(dev, PCI_CAP_ID_PCIX, INFINIHOST_PCIX_CAP,
                       PCIX_BRIDGE_SIZEOF, &error_abort);
    pci_set_long(dev->wmask + PCIX_UPSTREAM_SPLIT, SPLIT_LIMIT_MASK);
    pci_set_long(dev->wmask + PCIX_DOWNSTREAM_SPLIT, SPLIT_LIMIT_MASK);
}

static const VMStateDescription vmstate_bridge = {
    .name = TYPE_INFINIHOST_BRIDGE,
    .unmigratable = 1,
};

static const Property bridge_properties[] = {
    DEFINE_PROP_UINT8("chassis_nr", InfiniHostBridge, chassis_nr, 0),
};

static void bridge_class_init(ObjectClass *klass, void *data)
{
    DeviceClass *dc = DEVICE_CLASS(klass);
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(klass);

    pc->realize = bridge_realize;
    pc->exit = pci_bridge_exitfn;
    pc->config_read = bridge_config_read;
    pc->config_write = bridge_config_write;
    pc->vendor_id = IH_VENDOR_MELLANOX;
    pc->device_id = PCI_DEVICE_ID_TAVOR_BRIDGE;
    pc->revision = REVISION;
    dc->desc = "Mellanox MT23108 PCI-X bridge";
    dc->vmsd = &vmstate_bridge;
    device_class_set_props(dc, bridge_properties);
    device_class_set_legacy_reset(dc, bridge_reset);
    set_bit(DEVICE_CATEGORY_BRIDGE, dc->categories);
}

static const TypeInfo bridge_types[] = {
    {
        .name = TYPE_INFINIHOST_BRIDGE,
        .parent = TYPE_PCI_BRIDGE,
        .instance_size = sizeof(InfiniHostBridge),
        .class_init = bridge_class_init,
        .interfaces = (InterfaceInfo[]) {
            { INTERFACE_CONVENTIONAL_PCI_DEVICE },
            { },
        },
    },
};

DEFINE_TYPES(bridge_types)
