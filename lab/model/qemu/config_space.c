/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The adapter's configuration space, laid out as real cards show it. */
#include "qemu/osdep.h"
#include "hw/pci/msi.h"
#include "hw/pci/msix.h"
#include "hw/pci/pcie.h"
#include "qapi/error.h"
#include "qemu/range.h"

#include "adapter.h"

#define MSIX_TABLE 0x82000
#define MSIX_PENDING 0x82200
#define EXPRESS_PORT_NUMBER 8
#define EXPRESS_READ_REQUEST_SHIFT 12
#define EXPRESS_READ_REQUEST_UNIT 128
#define EXPRESS_READ_REQUEST_AT_RESET 512
#define PCIX_READ_COUNT_SHIFT 2
#define PCIX_READ_COUNT_UNIT 512
#define AER_OFFSET 0x100
/* 64-bit, 133 MHz, reads of up to 4096 bytes, two split transactions. */
#define PCIX_STATUS 0x00e30000

#define VPD_TAG_NAME 0x82
#define VPD_TAG_READ_ONLY 0x90
#define VPD_TAG_END 0x78

static void vpd_add(GByteArray *vpd, uint8_t tag, const char *data, size_t len)
{
    const uint8_t header[] = { tag, len, 0 };

    g_byte_array_append(vpd, header, sizeof(header));
    g_byte_array_append(vpd, (const uint8_t *)data, len);
}

static void init_vpd(InfiniHost *s, uint8_t offset)
{
    const IhChip *chip = s->config.chip;
    PCIDevice *dev = PCI_DEVICE(s);
    /* The part number, then a checksum of one byte, filled in below. */
    g_autofree char *fields = g_strdup_printf(
        "PN%c%sRV\1", (int)strlen(chip->board_id), chip->board_id);
    const uint8_t end = VPD_TAG_END;
    uint8_t sum = 0;

    s->vpd = g_byte_array_new();
    vpd_add(s->vpd, VPD_TAG_NAME, chip->description, strlen(chip->description));
    vpd_add(s->vpd, VPD_TAG_READ_ONLY, fields, strlen(fields) + 1);
    for (unsigned i = 0; i < s->vpd->len; i++) {
        sum += s->vpd->data[i];
    }
    s->vpd->data[s->vpd->len - 1] = -sum;
    g_byte_array_append(s->vpd, &end, 1);

    s->vpd_cap = pci_add_capability(dev, PCI_CAP_ID_VPD, offset,
                                    PCI_CAP_VPD_SIZEOF, &error_abort);
    memset(dev->wmask + offset + PCI_VPD_ADDR, 0xff,
           PCI_CAP_VPD_SIZEOF - PCI_VPD_ADDR);
}

static void access_vpd(InfiniHost *s)
{
    uint8_t *cap = PCI_DEVICE(s)->config + s->vpd_cap;
    uint16_t request = pci_get_word(cap + PCI_VPD_ADDR);
    unsigned addr = request & PCI_VPD_ADDR_MASK;

    /* A write completes too, but the data is read-only. */
    for (unsigned i = 0; i < 4; i++) {
        cap[PCI_VPD_DATA + i] =
            addr + i < s->vpd->len ? s->vpd->data[addr + i] : 0;
    }
    pci_set_word(cap + PCI_VPD_ADDR, request ^ PCI_VPD_ADDR_F);
}

static bool init_msix(InfiniHost *s, uint8_t offset, Error **errp)
{
    PCIDevice *dev = PCI_DEVICE(s);

    if (!s->config.msix) {
        return true;
    }
    if (msix_init(dev, IH_VECTORS, &s->registers, IH_BAR_REGISTERS, MSIX_TABLE,
                  &s->registers, IH_BAR_REGISTERS, MSIX_PENDING, offset,
                  errp) < 0) {
        return false;
    }
    for (unsigned i = 0; i < IH_VECTORS; i++) {
        msix_vector_use(dev, i);
    }
    return true;
}

static bool init_msi(InfiniHost *s, uint8_t offset, Error **errp)
{
    return msi_init(PCI_DEVICE(s), offset, IH_VECTORS, true, false, errp) >= 0;
}

static void init_power_management(PCIDevice *dev, uint8_t offset)
{
    pci_pm_init(dev, offset, &error_abort);
    pci_set_word(dev->config + offset + PCI_PM_PMC, PCI_PM_CAP_VER_1_1);
    pci_set_word(dev->wmask + offset + PCI_PM_CTRL, PCI_PM_CTRL_STATE_MASK);
}

static void set_max_read_request(PCIDevice *dev, unsigned bytes)
{
    pci_set_word_by_mask(dev->config + dev->exp.exp_cap + PCI_EXP_DEVCTL,
                         PCI_EXP_DEVCTL_READRQ,
                         ctz32(bytes / EXPRESS_READ_REQUEST_UNIT));
}

unsigned infinihost_max_read_request(void *opaque)
{
    PCIDevice *dev = opaque;
    uint16_t word;

    if (pci_is_express(dev)) {
        word = pci_get_word(dev->config + dev->exp.exp_cap + PCI_EXP_DEVCTL);
        return EXPRESS_READ_REQUEST_UNIT << ((word & PCI_EXP_DEVCTL_READRQ) >>
                                             EXPRESS_READ_REQUEST_SHIFT);
    }
    word = pci_get_word(dev->config + INFINIHOST_PCIX_CAP + PCI_X_CMD);
    return PCIX_READ_COUNT_UNIT
           << ((word & PCI_X_CMD_MAX_READ) >> PCIX_READ_COUNT_SHIFT);
}

static void init_express(InfiniHost *s, uint8_t offset)
{
    PCIDevice *dev = PCI_DEVICE(s);
    uint8_t *cap = dev->config + offset;

    if (!s->config.chip->sinai) {
        dev->cap_present &= ~QEMU_PCIE_EXT_TAG;
    }
    pcie_endpoint_cap_v1_init(dev, offset);
    pcie_cap_deverr_init(dev);
    set_max_read_request(dev, EXPRESS_READ_REQUEST_AT_RESET);
    pci_word_test_and_set_mask(dev->wmask + offset + PCI_EXP_DEVCTL,
                               PCI_EXP_DEVCTL_RELAX_EN |
                                   PCI_EXP_DEVCTL_PAYLOAD |
                                   PCI_EXP_DEVCTL_EXT_TAG |
                                   PCI_EXP_DEVCTL_NOSNOOP_EN |
                                   PCI_EXP_DEVCTL_READRQ);
    pci_set_long(cap + PCI_EXP_LNKCAP,
                 EXPRESS_PORT_NUMBER << PCI_EXP_LNKCAP_PN_SHIFT |
                     PCI_EXP_LNKCAP_ASPM_L0S | PCI_EXP_LNKSTA_NLW_X8 |
                     PCI_EXP_LNKCAP_SLS_2_5GB);
    pci_set_word(cap + PCI_EXP_LNKSTA,
                 s->config.slot_width << PCI_EXP_LNKSTA_NLW_SHIFT |
                     PCI_EXP_LNKSTA_CLS_2_5GB);
    pci_set_word(dev->wmask + offset + PCI_EXP_LNKCTL,
                 PCI_EXP_LNKCTL_ASPMC | PCI_EXP_LNKCTL_RCB |
                     PCI_EXP_LNKCTL_CCC | PCI_EXP_LNKCTL_ES);
}

static void init_pcix(PCIDevice *dev, uint8_t offset)
{
    pci_add_capability(dev, PCI_CAP_ID_PCIX, offset, PCI_CAP_PCIX_SIZEOF_V0,
                       &error_abort);
    pci_set_word(dev->wmask + offset + PCI_X_CMD,
                 PCI_X_CMD_DPERR_E | PCI_X_CMD_ERO | PCI_X_CMD_MAX_READ |
                     PCI_X_CMD_MAX_SPLIT);
    pci_set_long(dev->config + offset + PCI_X_STATUS, PCIX_STATUS);
}

/* Each capability goes on the front of the list, so the last comes first. */
static bool init_capabilities(InfiniHost *s, Error **errp)
{
    PCIDevice *dev = PCI_DEVICE(s);

    if (!s->config.chip->express) {
        dev->cap_present &= ~QEMU_PCI_CAP_EXPRESS;
        init_pcix(dev, INFINIHOST_PCIX_CAP);
        if (!init_msi(s, 0x60, errp)) {
            return false;
        }
        init_vpd(s, 0x50);
        return init_msix(s, 0x40, errp);
    }
    init_express(s, 0x60);
    if (!init_msix(s, 0x84, errp) || !init_msi(s, 0x90, errp)) {
        return false;
    }
    init_vpd(s, 0x48);
    init_power_management(dev, 0x40);
    return !s->config.aer || pcie_aer_init(dev, PCI_ERR_VER, AER_OFFSET,
                                           PCI_ERR_SIZEOF, errp) >= 0;
}

static bool has_aer(const PCIDevice *dev)
{
    return dev->exp.aer_cap;
}

bool infinihost_config_init(InfiniHost *s, Error **errp)
{
    PCIDevice *dev = PCI_DEVICE(s);

    pci_config_set_vendor_id(dev->config, s->config.vendor_id);
    pci_config_set_device_id(dev->config, s->config.device_id);
    pci_config_set_revision(dev->config, s->config.chip->pci_revision);
    pci_config_set_interrupt_pin(dev->config, 1);
    pci_set_word(dev->config + PCI_SUBSYSTEM_VENDOR_ID, s->config.vendor_id);
    pci_set_word(dev->config + PCI_SUBSYSTEM_ID, s->config.device_id);
    if (!s->config.chip->express) {
        dev->wmask[PCI_LATENCY_TIMER] = 0xff;
    }
    if (!init_capabilities(s, errp)) {
        infinihost_config_exit(s);
        return false;
    }
    s->power_on_config = g_memdup2(dev->config, pci_config_size(dev));
    return true;
}

void infinihost_config_exit(InfiniHost *s)
{
    PCIDevice *dev = PCI_DEVICE(s);

    if (has_aer(dev)) {
        pcie_aer_exit(dev);
    }
    msix_uninit(dev, &s->registers, &s->registers);
    msi_uninit(dev);
    g_clear_pointer(&s->vpd, g_byte_array_unref);
    g_clear_pointer(&s->power_on_config, g_free);
}

/* The PCI core resets the header. AER's registers are sticky. */
void infinihost_config_reset(InfiniHost *s)
{
    PCIDevice *dev = PCI_DEVICE(s);

    dev->config[PCI_LATENCY_TIMER] = 0;
    memcpy(dev->config + PCI_CONFIG_HEADER_SIZE,
           s->power_on_config + PCI_CONFIG_HEADER_SIZE,
           PCI_CONFIG_SPACE_SIZE - PCI_CONFIG_HEADER_SIZE);
    /* This stands for the BIOS, which does not see the later resets. */
    if (!s->configured && pci_is_express(dev)) {
        set_max_read_request(dev, s->config.max_read_request);
    }
}

void infinihost_config_clear_sticky(InfiniHost *s)
{
    PCIDevice *dev = PCI_DEVICE(s);

    if (has_aer(dev)) {
        memcpy(dev->config + AER_OFFSET, s->power_on_config + AER_OFFSET,
               PCI_ERR_SIZEOF);
        dev->exp.aer_log.log_num = 0;
    }
}

uint32_t infinihost_config_read(PCIDevice *dev, uint32_t addr, int len)
{
    if (!ih_card_answers(INFINIHOST(dev)->card)) {
        return MAKE_64BIT_MASK(0, 8 * len);
    }
    return pci_default_read_config(dev, addr, len);
}

void infinihost_config_write(PCIDevice *dev, uint32_t addr, uint32_t value,
                             int len)
{
    InfiniHost *s = INFINIHOST(dev);

    if (!ih_card_config_write(s->card, addr, len)) {
        return;
    }
    s->configured = true;
    pci_default_write_config(dev, addr, value, len);
    if (range_covers_byte(addr, len, PCI_COMMAND)) {
        infinihost_vacancies_follow_bars(s);
    }
    if (has_aer(dev)) {
        pcie_aer_write_config(dev, addr, value, len);
    }
    if (range_covers_byte(addr, len, s->vpd_cap + PCI_VPD_ADDR + 1)) {
        access_vpd(s);
    }
}

void infinihost_report_bus_error(void *opaque, bool fatal)
{
    PCIDevice *dev = opaque;
    /* Errors whose default severities are the ones asked for. */
    PCIEAERErr error = {
        .status = fatal ? PCI_ERR_UNC_MALF_TLP : PCI_ERR_UNC_COMP_ABORT,
        .source_id = pci_requester_id(dev),
    };

    pcie_aer_inject_error(dev, &error);
}
