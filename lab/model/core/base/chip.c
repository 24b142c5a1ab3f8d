/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What differs from one chip of the family to the next. */
#include "base.h"

static const IhChip chips[] = {
    {
        .name = "sinai",
        .description = "MT25204 InfiniHostLx Mellanox Technologies",
        .board_id = "MT_03B0120001",
        .device_id = 0x6274,
        .early_device_id = 0x5e8c,
        .pci_revision = 0x20,
        .revision = 0xa0,
        .mem_free = true,
        .express = true,
        .sinai = true,
        .ports = 1,
        .data_vls = 4,
        .idle_width = 2,
        .inta_pin = 16,
        .log_max_commands = 4,
        .extended_qpc_size = 64,
        .wqe_ns = 1000,
        .firmware = IH_FIRMWARE(1, 2, 0),
        .bad_address_firmware = IH_FIRMWARE(1, 0, 800),
    }, {
        .name = "arbel",
        .description = "MT25218 InfiniHostEx Mellanox Technologies",
        .board_id = "MT_0370130002",
        .device_id = 0x6282,
        .pci_revision = 0xa0,
        .revision = 0xa0,
        .mem_free = true,
        .express = true,
        .ports = 2,
        .data_vls = 8,
        .idle_width = 2,
        .inta_pin = 35,
        .log_max_commands = 6,
        .extended_qpc_size = 32,
        .wqe_ns = 1400,
        .firmware = IH_FIRMWARE(5, 3, 0),
        .bad_address_firmware = IH_FIRMWARE(5, 1, 400),
    }, {
        .name = "arbel-compat",
        .description = "MT25208 InfiniHostEx Mellanox Technologies",
        .board_id = "HP_0060000001",
        .device_id = 0x6278,
        .pci_revision = 0xa0,
        .revision = 0xa0,
        .express = true,
        .ports = 2,
        .data_vls = 8,
        .idle_width = 2,
        .inta_pin = 16,
        .log_max_commands = 6,
        .extended_qpc_size = 32,
        .wqe_ns = 1400,
        .firmware = IH_FIRMWARE(4, 8, 930),
    }, {
        .name = "tavor",
        .description = "MT23108 InfiniHost Mellanox Technologies",
        .board_id = "MT_0030000001",
        .device_id = 0x5a44,
        .pci_revision = 0xa1,
        .revision = 0xa1,
        .ports = 2,
        .data_vls = 8,
        .idle_width = 1,
        .inta_pin = 63,
        .log_max_commands = 6,
        .extended_qpc_size = 32,
        .wqe_ns = 1950,
        .firmware = IH_FIRMWARE(3, 5, 0),
    },
};

const IhChip *ih_chip_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(chips); i++) {
        if (!strcmp(name, chips[i].name)) {
            return &chips[i];
        }
    }
    return NULL;
}
