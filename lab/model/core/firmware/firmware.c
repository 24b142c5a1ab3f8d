/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Starting and stopping firmware and the card's own memory. */
#include "../base/base.h"
#include "firmware.h"

/* Above any RAM or I/O virtual address that a guest is likely to use. */
#define HIDDEN_DDR_START UINT64_C(0x100000000000)

static void enable_ddr(IhCard *card)
{
    card->memory.ddr_size = ih_config_ddr_size(&card->config);
    card->memory.ddr_start = card->config.hidden_ddr
                                 ? HIDDEN_DDR_START
                                 : ih_bar_address(card, IH_BAR_DDR);
}

static IhStatus start_firmware(IhCard *card)
{
    if (ih_fault_active(card, IH_FAULT_BAD_FLASH)) {
        return IH_BAD_NVMEM;
    }
    card->phase = IH_PHASE_RUNNING;
    return IH_OK;
}

static bool ddr_fails(IhCard *card, IhCommand *cmd)
{
    const IhFaultOptions *options = &card->faults[IH_FAULT_DDR_ERROR].options;

    if (!ih_fault_active(card, IH_FAULT_DDR_ERROR)) {
        return false;
    }
    /* Socket 1, SPD address 2: distinct values show a field misread. */
    cmd->result = options->syndrome << 6 | 1 << 4 | 2 << 1;
    return true;
}

IhStatus ih_cmd_sys_en(IhCard *card, IhCommand *cmd)
{
    if (ddr_fails(card, cmd)) {
        return IH_DDR_MEM_ERR;
    }
    enable_ddr(card);
    return start_firmware(card);
}

IhStatus ih_cmd_sys_dis(IhCard *card, IhCommand *cmd)
{
    if (!ih_mem_free(card)) {
        card->phase = IH_PHASE_BOOT;
        return IH_OK;
    }
    if (!card->lam_enabled) {
        return ih_reject(card, IH_BAD_OP, "command-unknown",
                         "a mem-free card has no SYS_DIS");
    }
    ih_violation(card, "sys-dis-for-disable-lam", "taken as DISABLE_LAM");
    return ih_cmd_disable_lam(card, cmd);
}

IhStatus ih_cmd_run_fw(IhCard *card, IhCommand *cmd G_GNUC_UNUSED)
{
    if (card->memory.firmware.pages < IH_FIRMWARE_PAGES) {
        return ih_reject(card, IH_BAD_SYS_STATE, "firmware-area-short",
                         "%" PRIu64 " of %u pages are mapped",
                         card->memory.firmware.pages, IH_FIRMWARE_PAGES);
    }
    return start_firmware(card);
}

IhStatus ih_cmd_enable_lam(IhCard *card, IhCommand *cmd)
{
    if (ddr_fails(card, cmd)) {
        return IH_DDR_MEM_ERR;
    }
    if (!card->config.local_memory) {
        return IH_LAM_NOT_PRESENT;
    }
    enable_ddr(card);
    card->lam_enabled = true;
    return ih_cmd_query_ddr(card, cmd);
}

IhStatus ih_cmd_disable_lam(IhCard *card, IhCommand *cmd G_GNUC_UNUSED)
{
    if (!card->lam_enabled) {
        return IH_LAM_NOT_PRESENT;
    }
    card->lam_enabled = false;
    card->memory.ddr_size = 0;
    return IH_OK;
}

IhStatus ih_cmd_nop(IhCard *card G_GNUC_UNUSED, IhCommand *cmd G_GNUC_UNUSED)
{
    return IH_OK;
}
