/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What firmware says about the card. */
#include "../base/base.h"
#include "firmware.h"

#define CAPABILITIES 0x00370347
#define CAPABILITY_SRQ 0x40
#define CAPABILITY_CHECKSUMS 0x80

#define READ_ERRORS 2
#define AND_RESET 1

#define TOPSPIN_SIGNATURE 0x05ad

IhStatus ih_cmd_query_ddr(IhCard *card, IhCommand *cmd)
{
    const IhMemory *memory = &card->memory;
    uint8_t *dimm = cmd->out + 0x40;

    put64(cmd->out, memory->ddr_start);
    put64(cmd->out + 0x08, memory->ddr_start + memory->ddr_size - 1);
    put_bits(cmd->out + 0x10, 4, 4, card->config.hidden_ddr);
    put_bits(cmd->out + 0x10, 1, 0, 3); /* ECC corrects errors */
    put_bits(dimm, 15, 0, card->config.ddr_mib);
    put64(dimm + 0x10, memory->ddr_start);
    return IH_OK;
}

IhStatus ih_cmd_query_fw(IhCard *card, IhCommand *cmd)
{
    uint64_t version = ih_firmware_version(card);
    uint64_t registers = ih_bar_address(card, IH_BAR_REGISTERS);
    uint64_t ddr_end = card->memory.ddr_start + card->memory.ddr_size;
    uint8_t *out = cmd->out;

    put16(out + 0x02, version >> 32);
    put16(out + 0x04, version);
    put16(out + 0x06, version >> 16);
    put16(out + 0x0a, 1); /* command interface revision */
    put_bits(out + 0x0c, 7, 0, card->chip->log_max_commands);
    put64(out + 0x30, registers + IH_REG_ERROR_BUFFER);
    put32(out + 0x38, IH_ERROR_WORDS);

    if (ih_mem_free(card)) {
        put16(out, IH_FIRMWARE_PAGES);
        put64(out + 0x20, registers + IH_REG_CLEAR_INTERRUPT);
        put64(out + 0x40, registers + IH_REG_EQ_ARM);
        put64(out + 0x48, registers + IH_REG_EQ_CONSUMER);
    } else {
        put64(out + 0x20, ddr_end - IH_FIRMWARE_DDR);
        put64(out + 0x28, ddr_end - 1);
    }
    if (card->config.command_doorbell) {
        put_bits(out + 0x10, 0, 0, 1);
        for (unsigned i = 0; i < IH_COMMAND_DOORBELL_WORDS; i++) {
            put16(out + 0x50 + 2 * i, 4 * i);
        }
        put64(out + 0x60, ih_bar_address(card, IH_BAR_UAR) + IH_UAR_COMMAND);
    }
    return IH_OK;
}

bool ih_has_srqs(const IhCard *card)
{
    return ih_mem_free(card) ||
           ih_firmware_version(card) >= IH_FIRMWARE(3, 1, 0);
}

static void report_object_limits(const IhCard *card, uint8_t *out)
{
    bool mem_free = ih_mem_free(card);
    unsigned log_max_wqes = mem_free ? 14 : 16;

    put_bits(out + 0x10, 31, 24, log_max_wqes); /* of an SRQ */
    put_bits(out + 0x10, 23, 16, log_max_wqes);
    put_bits(out + 0x10, 11, 8, ih_log_reserved_qps(card));
    put_bits(out + 0x10, 4, 0, IH_LOG_MAX_QPS);
    put_bits(out + 0x14, 31, 28, IH_LOG_RESERVED_SRQS);
    put_bits(out + 0x14, 20, 16, card->config.log_srqs);
    put_bits(out + 0x18, 23, 16, IH_LOG_MAX_RING);
    put_bits(out + 0x18, 11, 8, IH_LOG_RESERVED_CQS);
    put_bits(out + 0x18, 4, 0, IH_LOG_MAX_CQS);
    put_bits(out + 0x1c, 21, 16, IH_LOG_MAX_MPTS);
    put_bits(out + 0x1c, 2, 0, IH_LOG_MAX_EQS);
    put_bits(out + 0x20, 31, 28, IH_LOG_RESERVED_MTTS);
    put_bits(out + 0x20, 23, 16, 64); /* log of the largest region */
    put_bits(out + 0x20, 11, 8, IH_LOG_RESERVED_MPTS);
    put_bits(out + 0x20, 5, 0, mem_free ? 32 : 24); /* log MTT size */
    put_bits(out + 0x28, 21, 16, 7); /* log reads per requester */
    put_bits(out + 0x28, 5, 0, 7); /* per responder */
    put_bits(out + 0x2c, 5, 0, 27); /* and in all */
    put_bits(out + 0x48, 31, 28, IH_RESERVED_UARS);
    put_bits(out + 0x48, 21, 16, g_bit_storage(IH_UAR_SIZE >> 20) - 1);
    put_bits(out + 0x48, 7, 0, IH_PAGE_SHIFT);
    put_bits(out + 0x60, 23, 16, 8); /* log QPs per group */
    put_bits(out + 0x60, 7, 0, IH_LOG_MAX_GROUPS);
    put_bits(out + 0x64, 31, 28, mem_free ? 4 : 0); /* reserved PDs */
    put_bits(out + 0x64, 21, 16, mem_free ? 23 : 24); /* log PDs */
}

static void report_port_limits(const IhCard *card, uint8_t *out)
{
    put_bits(out + 0x34, 20, 16, 15); /* ACK delay */
    put_bits(out + 0x34, 15, 12, IH_MTU_CODE_2048);
    put_bits(out + 0x34, 11, 8, IH_WIDTHS_1X_4X);
    put_bits(out + 0x34, 7, 4, card->chip->data_vls);
    put_bits(out + 0x34, 3, 0, card->chip->ports);
    put_bits(out + 0x38, 3, 0, IH_LOG_GIDS);
    /* Old firmware leaves the mask of static rates empty. */
    if (ih_firmware_version(card) >= card->chip->firmware) {
        put_bits(out + 0x3c, 31, 16, ih_mem_free(card) ? 0xf : 0x3);
    }
    put_bits(out + 0x3c, 3, 0, IH_LOG_PKEYS);
}

static void report_wqe_limit(uint8_t *word, unsigned bytes)
{
    put_bits(word, 23, 16, bytes / 16 - 3);
    put_bits(word, 15, 0, bytes);
}

IhStatus ih_cmd_query_dev_lim(IhCard *card, IhCommand *cmd)
{
    uint8_t *out = cmd->out;

    report_object_limits(card, out);
    report_port_limits(card, out);
    put32(out + 0x44,
          (CAPABILITIES & ~(ih_has_srqs(card) ? 0 : CAPABILITY_SRQ)) |
          (card->config.checksums ? CAPABILITY_CHECKSUMS : 0));

    /* Entry sizes: EEC, QPC, their extensions, EQC, CQC, SRQC, UAR scratch. */
    put32(out + 0x80, 256 << 16 | 256);
    put32(out + 0x84, 32 << 16 | card->chip->extended_qpc_size);
    put32(out + 0x88, 64 << 16 | 64);
    put32(out + 0x8c, 32 << 16 | 32);

    if (ih_mem_free(card)) {
        put_bits(out + 0x1c, 31, 24, IH_LOG_MAX_RING);
        report_wqe_limit(out + 0x50, IH_MAX_WQE_MEM_FREE);
        report_wqe_limit(out + 0x54, IH_MAX_WQE_MEM_FREE);
        put32(out + 0x90, 8 << 16 | 64); /* MTT and MPT entry sizes */
        put_bits(out + 0x94, 0, 0, card->config.bmme);
        put64(out + 0xa0, IH_MAX_ICM);
    } else {
        put_bits(out + 0x24, 5, 0, 24); /* log address vectors */
        report_wqe_limit(out + 0x50, IH_MAX_WQE_TAVOR);
    }
    return IH_OK;
}

IhStatus ih_cmd_query_adapter(IhCard *card, IhCommand *cmd)
{
    const char *board_id = card->chip->board_id;
    uint8_t *out = cmd->out;

    if (!ih_mem_free(card)) {
        put32(out + 0x00, card->config.vendor_id);
        put32(out + 0x04, card->config.device_id);
        put32(out + 0x08, card->chip->revision);
    }
    out[0x10] = card->chip->inta_pin;

    if (card->config.vendor_id == IH_VENDOR_TOPSPIN) {
        put16(out + 0x20, TOPSPIN_SIGNATURE);
        put16(out + 0xfe, TOPSPIN_SIGNATURE);
        g_snprintf((char *)out + 0x40, 64, "Topspin.%s", board_id);
    } else {
        for (size_t i = 0; board_id[i]; i++) {
            out[0xf0 + (i ^ 3)] = board_id[i];
        }
    }
    return IH_OK;
}

IhStatus ih_cmd_diag_rprt(IhCard *card, IhCommand *cmd)
{
    /* The other blocks count the work of caches that the model lacks. */
    if ((cmd->op_mod & ~AND_RESET) != READ_ERRORS) {
        return IH_BAD_OP;
    }
    if (cmd->in_mod) {
        return ih_reject(card, IH_BAD_PARAM, "command-modifier",
                         "no source gives in_mod a meaning");
    }
    memcpy(cmd->out, card->hca.diag, IH_DIAG_SIZE);
    if (cmd->op_mod & AND_RESET) {
        memset(card->hca.diag, 0, IH_DIAG_SIZE);
    }
    return IH_OK;
}
