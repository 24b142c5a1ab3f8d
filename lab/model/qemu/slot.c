/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Surprise removal, as the slot above the adapter sees it.
 *
 * The device stays in the machine, answering nothing, so that its counters
 * and its cable are still there when it is plugged in again.
 */
#include "qemu/osdep.h"
#include "hw/pci/pci_bus.h"
#include "hw/pci/pcie_port.h"

#include "adapter.h"

static void set_bits(uint8_t *word, uint16_t mask, bool on)
{
    pci_set_word(word, (pci_get_word(word) & ~mask) | (on ? mask : 0));
}

void infinihost_set_present(void *opaque, bool present)
{
    PCIDevice *port = pci_get_bus(opaque)->parent_dev;
    uint32_t control;
    uint8_t *cap;

    if (!object_dynamic_cast(OBJECT(port), TYPE_PCIE_SLOT)) {
        return;
    }
    cap = port->config + port->exp.exp_cap;
    set_bits(cap + PCI_EXP_LNKSTA, PCI_EXP_LNKSTA_DLLLA, present);
    set_bits(cap + PCI_EXP_SLTSTA, PCI_EXP_SLTSTA_PDS, present);
    set_bits(cap + PCI_EXP_SLTSTA, PCI_EXP_SLTSTA_PDC, true);
    if (present) {
        /* QEMU's slots interrupt only for the button, as on a hot-add. */
        pcie_cap_slot_push_attention_button(port);
        return;
    }
    /* Rewriting the control register makes the slot look at its events. */
    control = port->exp.exp_cap + PCI_EXP_SLTCTL;
    port->config_write(port, control, pci_get_word(port->config + control), 2);
}
