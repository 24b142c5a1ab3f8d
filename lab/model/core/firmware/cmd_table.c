/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands that firmware knows, and the checks common to all of them. */
#include "../base/base.h"
#include "../events/events.h"
#include "../facts/facts.h"
#include "../memory/memory.h"
#include "../ports/ports.h"
#include "../queues/queues.h"
#include "../transport/transport.h"
#include "firmware.h"

/* Which cards take a command, and in which phases. */
enum {
    BOOT = 1 << IH_PHASE_BOOT,
    RUNNING = 1 << IH_PHASE_RUNNING,
    OPEN = 1 << IH_PHASE_OPEN,
    UP = RUNNING | OPEN,
};

/* Mailbox sizes that depend on the command or the card. */
enum {
    PAGE_LIST = -1,
    MTT_LIST = -2,
    GROUP = -3,
    SRQ_CONTEXT = -4,
    MAD_REQUEST = -5,
};

typedef struct CommandSpec {
    uint16_t opcode;
    const char *name;
    uint8_t tavor_phases, mem_free_phases;
    uint16_t op_mods; /* bit n: modifier n is known */
    int16_t in_size, out_size;
    bool output_optional; /* modifier bit 0 waives it */
    IhHandler *handler;
} CommandSpec;

#define COMMAND(op, NAME, tavor, mem_free, fn, ...) {                   \
    .opcode = op, .name = #NAME, .tavor_phases = tavor,                 \
    .mem_free_phases = mem_free, .handler = ih_cmd_##fn, __VA_ARGS__    \
}
#define OBJECT(op, NAME, fn, ...) COMMAND(op, NAME, OPEN, OPEN, fn, __VA_ARGS__)
#define TRANSITION(NAME) \
    OBJECT(IH_OP_##NAME, NAME##_QP, modify_qp, .in_size = 0x200)

static const CommandSpec specs[] = {
    COMMAND(0x001, SYS_EN, BOOT, 0, sys_en, .op_mods = 0x0d),
    COMMAND(0x002, SYS_DIS, RUNNING, BOOT, sys_dis),
    COMMAND(0x003, QUERY_DEV_LIM, UP, UP, query_dev_lim, .out_size = 0x100),
    COMMAND(0x004, QUERY_FW, UP, BOOT | UP, query_fw, .out_size = 0x100),
    COMMAND(0x005, QUERY_DDR, UP, 0, query_ddr, .out_size = 0x100),
    COMMAND(0x006, QUERY_ADAPTER, UP, UP, query_adapter, .out_size = 0x100),
    COMMAND(0x007, INIT_HCA, RUNNING, RUNNING, init_hca, .in_size = 0x200),
    COMMAND(0x034, MOD_STAT_CFG, RUNNING, RUNNING, nop, .in_size = 0x100),
    COMMAND(0xff6, RUN_FW, 0, BOOT, run_fw),
    COMMAND(0xff7, DISABLE_LAM, 0, BOOT, disable_lam),
    COMMAND(0xff8, ENABLE_LAM, 0, BOOT, enable_lam, .op_mods = 0x03,
            .out_size = 0x100),
    COMMAND(IH_OP_UNMAP_ICM, UNMAP_ICM, 0, UP, unmap_icm),
    COMMAND(IH_OP_MAP_ICM, MAP_ICM, 0, UP, map_icm, .in_size = PAGE_LIST),
    COMMAND(0xffb, UNMAP_ICM_AUX, 0, RUNNING, unmap_icm_aux),
    COMMAND(0xffc, MAP_ICM_AUX, 0, RUNNING, map_icm_aux, .in_size = PAGE_LIST),
    COMMAND(0xffd, SET_ICM_SIZE, 0, RUNNING, set_icm_size),
    COMMAND(0xffe, UNMAP_FA, 0, BOOT | RUNNING, unmap_fa),
    COMMAND(0xfff, MAP_FA, 0, BOOT, map_fa, .in_size = PAGE_LIST),

    OBJECT(0x008, CLOSE_HCA, close_hca, .op_mods = 0x03),
    OBJECT(0x00b, QUERY_HCA, query_hca, .out_size = 0x200),
    OBJECT(IH_OP_DIAG_RPRT, DIAG_RPRT, diag_rprt, .op_mods = 0xfc,
           .out_size = IH_DIAG_SIZE),
    OBJECT(IH_OP_NOP, NOP, nop),

    OBJECT(0x009, INIT_IB, init_ib, .in_size = 0x100),
    OBJECT(0x00a, CLOSE_IB, close_ib),
    OBJECT(0x00c, SET_IB, set_ib, .in_size = 0x40),
    OBJECT(0x024, MAD_IFC, mad_ifc, .op_mods = 0xff, .in_size = MAD_REQUEST,
           .out_size = IH_MAD_SIZE),

    OBJECT(0x00d, SW2HW_MPT, sw2hw_mpt, .in_size = 0x40),
    OBJECT(0x00e, QUERY_MPT, query_mpt, .out_size = 0x40),
    OBJECT(IH_OP_HW2SW_MPT, HW2SW_MPT, hw2sw_mpt, .op_mods = 0x03,
           .out_size = 0x40, .output_optional = true),
    OBJECT(0x011, WRITE_MTT, write_mtt, .in_size = MTT_LIST),
    OBJECT(0x02f, SYNC_TPT, sync_tpt),

    OBJECT(0x012, MAP_EQ, map_eq),
    OBJECT(0x013, SW2HW_EQ, sw2hw_eq, .in_size = 0x40),
    OBJECT(0x014, HW2SW_EQ, hw2sw_eq, .op_mods = 0x03, .out_size = 0x40,
           .output_optional = true),
    OBJECT(0x015, QUERY_EQ, query_eq, .out_size = 0x40),

    OBJECT(0x016, SW2HW_CQ, sw2hw_cq, .in_size = 0x40),
    OBJECT(0x017, HW2SW_CQ, hw2sw_cq, .op_mods = 0x03, .out_size = 0x40,
           .output_optional = true),
    OBJECT(0x018, QUERY_CQ, query_cq, .out_size = 0x40),
    OBJECT(0x02c, RESIZE_CQ, resize_cq, .op_mods = 0x02, .in_size = 0x40),

    OBJECT(IH_OP_RST2INIT, RST2INIT_QP, rst2init_qp, .in_size = 0x200),
    TRANSITION(INIT2INIT),
    TRANSITION(INIT2RTR),
    TRANSITION(RTR2RTS),
    TRANSITION(RTS2RTS),
    TRANSITION(SQERR2RTS),
    TRANSITION(SQD2SQD),
    TRANSITION(SQD2RTS),
    OBJECT(0x01e, 2ERR_QP, 2err_qp),
    OBJECT(0x01f, RTS2SQD_QP, rts2sqd_qp),
    OBJECT(IH_OP_2RST, 2RST_QP, 2rst_qp, .op_mods = 0x0f, .out_size = 0x200,
           .output_optional = true),
    OBJECT(0x022, QUERY_QP, query_qp, .out_size = 0x200),
    OBJECT(0x023, CONF_SPECIAL_QP, conf_special_qp, .op_mods = 0x03),

    OBJECT(0x025, READ_MGM, read_mgm, .out_size = GROUP),
    OBJECT(0x026, WRITE_MGM, write_mgm, .in_size = GROUP),
    OBJECT(0x027, MGID_HASH, mgid_hash, .in_size = IH_GID_SIZE),

    OBJECT(0x035, SW2HW_SRQ, sw2hw_srq, .in_size = SRQ_CONTEXT),
    OBJECT(0x036, HW2SW_SRQ, hw2sw_srq, .out_size = SRQ_CONTEXT),
    OBJECT(0x037, QUERY_SRQ, query_srq, .out_size = SRQ_CONTEXT),
    OBJECT(0x040, ARM_SRQ, arm_srq),

    /* Real, but too little is known of it: refused, and no violation. */
    { .opcode = 0x010, .name = "READ_MTT" },
};

static const CommandSpec *find_spec(unsigned opcode)
{
    for (size_t i = 0; i < G_N_ELEMENTS(specs); i++) {
        if (specs[i].opcode == opcode) {
            return &specs[i];
        }
    }
    return NULL;
}

const char *ih_cmd_name(unsigned opcode)
{
    const CommandSpec *spec = find_spec(opcode);

    return spec ? spec->name : "UNKNOWN";
}

bool ih_cmd_opcode(const char *name, uint32_t *opcode)
{
    for (size_t i = 0; i < G_N_ELEMENTS(specs); i++) {
        if (!g_ascii_strcasecmp(specs[i].name, name)) {
            *opcode = specs[i].opcode;
            return true;
        }
    }
    return false;
}

static uint64_t mailbox_size(const IhCard *card, const IhCommand *cmd, int size)
{
    switch (size) {
    case PAGE_LIST:
        return UINT64_C(16) * cmd->in_mod;
    case MTT_LIST:
        return 16 + UINT64_C(8) * cmd->in_mod;
    case GROUP:
        return card->hca.tables[IH_TABLE_GROUPS].entry_size;
    case SRQ_CONTEXT:
        return ih_mem_free(card) ? 0x30 : 0x20;
    case MAD_REQUEST:
        return cmd->op_mod & BIT(2) || cmd->in_mod & BIT(8) ? 2 * IH_MAD_SIZE
                                                            : IH_MAD_SIZE;
    default:
        return size;
    }
}

static IhStatus check_mailbox(IhCard *card, const IhCommand *cmd, uint64_t addr,
                              uint64_t size)
{
    if (!size || size > IH_MAILBOX_SIZE) {
        return ih_reject(card, IH_BAD_PARAM, "mailbox-size",
                         "%" PRIu64 " bytes", size);
    }
    if (!addr || addr % 16) {
        return ih_reject(card, IH_BAD_PARAM, "mailbox-address", "%#" PRIx64,
                         addr);
    }
    if (!cmd->bus_master) {
        return ih_reject(card, IH_INTERNAL_ERR, "mailbox-without-bus-master",
                         "bus mastering is off");
    }
    return IH_OK;
}

static IhStatus call(IhCard *card, IhCommand *cmd, const CommandSpec *spec)
{
    uint8_t in[IH_MAILBOX_SIZE], out[IH_MAILBOX_SIZE] = { 0 };
    uint64_t in_size = mailbox_size(card, cmd, spec->in_size);
    uint64_t out_size = mailbox_size(card, cmd, spec->out_size);
    bool has_output = spec->out_size &&
                      !(spec->output_optional && cmd->op_mod & 1);
    IhStatus status = IH_OK;

    if (spec->in_size) {
        status = check_mailbox(card, cmd, cmd->in_param, in_size);
    }
    if (!status && has_output) {
        status = check_mailbox(card, cmd, cmd->out_param, out_size);
    }
    if (status) {
        return status;
    }
    if (!ih_bus_access(card, cmd->in_param, in, in_size, IH_READ)) {
        return IH_INTERNAL_ERR;
    }
    cmd->in = in;
    cmd->out = out;
    ih_fact_command(card, cmd, in_size);
    status = spec->handler(card, cmd);
    cmd->in = cmd->out = NULL;
    if (status || !has_output) {
        return status;
    }
    ih_lie(card, IH_LIE_REPLIES, out, out_size);
    return ih_bus_access(card, cmd->out_param, out, out_size, IH_WRITE)
               ? IH_OK
               : IH_INTERNAL_ERR;
}

IhStatus ih_cmd_execute(IhCard *card, IhCommand *cmd)
{
    static const char *const phase_names[] = {
        [IH_PHASE_BOOT] = "before firmware has started",
        [IH_PHASE_RUNNING] = "while firmware runs and the HCA is closed",
        [IH_PHASE_OPEN] = "while the HCA is open",
    };
    const CommandSpec *spec = find_spec(cmd->opcode);
    unsigned phases = 0;

    if ((spec && !spec->handler) ||
        (cmd->opcode == IH_OP_DIAG_RPRT && !card->config.diag_counters)) {
        ih_fact(card, spec->name, "not modelled");
        return IH_BAD_OP;
    }
    if (spec) {
        phases = ih_mem_free(card) ? spec->mem_free_phases : spec->tavor_phases;
    }
    if (!phases) {
        return ih_reject(card, IH_BAD_OP, "command-unknown",
                         "this card has no opcode %#x", cmd->opcode);
    }
    if (!((spec->op_mods ? spec->op_mods : 1) & BIT(cmd->op_mod))) {
        return ih_reject(card, IH_BAD_OP, "command-modifier", "op_mod %u",
                         cmd->op_mod);
    }
    if (!(phases & BIT(card->phase))) {
        return ih_reject(card, IH_BAD_SYS_STATE, "command-out-of-order",
                         "not allowed %s", phase_names[card->phase]);
    }
    return call(card, cmd, spec);
}
