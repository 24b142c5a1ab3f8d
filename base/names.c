// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The names of faults, events, commands and statuses, and the errno of each status. */

#include <linux/errno.h>

#include "base/base.h"
#include "formats/eqe.h"

const struct mthca_cause_info mthca_causes[MTHCA_NUM_CAUSES] = {
	[MTHCA_CAUSE_NONE] = { MTHCA_CLASS_TRANSIENT, "none", "no fault" },
	[MTHCA_CAUSE_INTERNAL] = { MTHCA_CLASS_FATAL, "internal_error",
		"internal error", .from_error_buffer = true },
	[MTHCA_CAUSE_UPLINK] = { MTHCA_CLASS_FATAL, "uplink_bus_error",
		"uplink bus error", .from_error_buffer = true },
	[MTHCA_CAUSE_DDR_DATA] = { MTHCA_CLASS_FATAL, "ddr_data_error",
		"DDR data error", .from_error_buffer = true },
	[MTHCA_CAUSE_PARITY] = { MTHCA_CLASS_FATAL, "parity_error",
		"internal parity error", .from_error_buffer = true },
	[MTHCA_CAUSE_UNKNOWN] = { MTHCA_CLASS_FATAL, "unknown_error",
		"unknown error", .from_error_buffer = true },
	[MTHCA_CAUSE_CMD_TIMEOUT] = { MTHCA_CLASS_FATAL, "command_timeout",
		"a command timed out" },
	[MTHCA_CAUSE_HCR_STUCK] = { MTHCA_CLASS_FATAL, "command_register_stuck",
		"the command register stays busy" },
	[MTHCA_CAUSE_DESTROY_FAILED] = { MTHCA_CLASS_FATAL, "destroy_failed",
		"the firmware would not give an object up" },
	[MTHCA_CAUSE_EQ_OVERFLOW] = { MTHCA_CLASS_FATAL, "eq_overflow",
		"an event queue overflowed" },
	[MTHCA_CAUSE_NOP_REFUSED] = { MTHCA_CLASS_FATAL, "nop_refused",
		"the firmware refuses even a NOP" },
	[MTHCA_CAUSE_PCI_ERROR] = { MTHCA_CLASS_FATAL, "pci_error", "PCI error" },
	[MTHCA_CAUSE_TEST] = { MTHCA_CLASS_FATAL, "test", "test requested by an operator" },
	[MTHCA_CAUSE_LOST] = { MTHCA_CLASS_LOST, "device_lost",
		"the card's registers read all ones" },
	[MTHCA_CAUSE_RESET_FAILED] = { MTHCA_CLASS_START, "reset_failed",
		"the reset failed" },
	[MTHCA_CAUSE_BAD_FLASH] = { MTHCA_CLASS_START, "bad_flash",
		"the firmware image in flash is damaged" },
	[MTHCA_CAUSE_DDR_SETUP] = { MTHCA_CLASS_START, "ddr_setup_failed",
		"the card's DDR could not be set up" },
	[MTHCA_CAUSE_NO_INTERRUPT] = { MTHCA_CLASS_START, "no_interrupt",
		"no interrupt arrives" },
	[MTHCA_CAUSE_START_FAILED] = { MTHCA_CLASS_START, "start_failed",
		"bring-up failed" },
	[MTHCA_CAUSE_READ_RETRIED] = { MTHCA_CLASS_TRANSIENT, "read_retried",
		"a register read had to be repeated" },
	[MTHCA_CAUSE_CMD_ERROR] = { MTHCA_CLASS_TRANSIENT, "command_error",
		"the firmware refused a command" },
	[MTHCA_CAUSE_CMD_SLOW] = { MTHCA_CLASS_TRANSIENT, "command_slow",
		"a command's answer is overdue" },
	[MTHCA_CAUSE_TEARDOWN_REFUSED] = { MTHCA_CLASS_TRANSIENT, "teardown_refused",
		"the firmware has kept an object" },
	[MTHCA_CAUSE_ECC_CORRECTED] = { MTHCA_CLASS_TRANSIENT, "ecc_corrected",
		"corrected ECC error" },
	[MTHCA_CAUSE_ECC_OVERFLOW] = { MTHCA_CLASS_TRANSIENT, "ecc_overflow",
		"the ECC error FIFO overflowed" },
	[MTHCA_CAUSE_FATAL_EVENT] = { MTHCA_CLASS_TRANSIENT, "fatal_event",
		"the card sent a fatal event" },
	[MTHCA_CAUSE_EQ_FLOODED] = { MTHCA_CLASS_TRANSIENT, "eq_flooded",
		"an event queue was flooded" },
	[MTHCA_CAUSE_CQ_OVERRUN] = { MTHCA_CLASS_TRANSIENT, "cq_overrun", "CQ overrun" },
	[MTHCA_CAUSE_CQ_ACCESS] = { MTHCA_CLASS_TRANSIENT, "cq_access_violation",
		"CQ access violation" },
	[MTHCA_CAUSE_SRQ_ERROR] = { MTHCA_CLASS_TRANSIENT, "srq_error", "SRQ error" },
	[MTHCA_CAUSE_STALE_EVENT] = { MTHCA_CLASS_TRANSIENT, "stale_event",
		"event for an object that is gone" },
	[MTHCA_CAUSE_UNKNOWN_EVENT] = { MTHCA_CLASS_TRANSIENT, "unknown_event",
		"event that makes no sense" },
	[MTHCA_CAUSE_BAD_CQE] = { MTHCA_CLASS_TRANSIENT, "bad_cqe",
		"completion that makes no sense" },
	[MTHCA_CAUSE_COMPLETION_LOST] = { MTHCA_CLASS_TRANSIENT, "completion_lost",
		"a request's completion never came" },
};
EXPORT_SYMBOL_IF_KUNIT(mthca_causes);

const char *mthca_class_name(enum mthca_fault_class class)
{
	static const char * const names[] = {
		[MTHCA_CLASS_TRANSIENT] = "transient",
		[MTHCA_CLASS_FATAL] = "fatal",
		[MTHCA_CLASS_LOST] = "lost",
		[MTHCA_CLASS_START] = "failed_to_start",
	};

	return names[class];
}

const char *mthca_event_name(u8 type)
{
	static const char * const names[] = {
		[MTHCA_EV_COMPLETION] = "completion",
		[MTHCA_EV_PATH_MIGRATED] = "path_migrated",
		[MTHCA_EV_ESTABLISHED] = "established",
		[MTHCA_EV_SQ_DRAINED] = "sq_drained",
		[MTHCA_EV_CQ_ERROR] = "cq_error",
		[MTHCA_EV_QP_FATAL] = "qp_fatal",
		[MTHCA_EV_EE_FATAL] = "ee_fatal",
		[MTHCA_EV_MIGRATION_FAILED] = "migration_failed",
		[MTHCA_EV_DEVICE_FATAL] = "device_fatal",
		[MTHCA_EV_PORT] = "port_change",
		[MTHCA_EV_COMMAND] = "command",
		[MTHCA_EV_ECC] = "ecc_error",
		[MTHCA_EV_EQ_OVERFLOW] = "eq_overflow",
		[MTHCA_EV_INVALID_REQUEST] = "invalid_request",
		[MTHCA_EV_ACCESS_VIOLATION] = "access_violation",
		[MTHCA_EV_SRQ_FATAL] = "srq_error",
		[MTHCA_EV_LAST_WQE] = "last_wqe",
		[MTHCA_EV_SRQ_LIMIT] = "srq_limit",
	};

	return type < ARRAY_SIZE(names) && names[type] ? names[type] : "unknown";
}
EXPORT_SYMBOL_IF_KUNIT(mthca_event_name);

#define OPCODE(name)	case MTHCA_OP_##name: return #name

const char *mthca_opcode_name(enum mthca_opcode opcode)
{
	switch (opcode) {
	OPCODE(SYS_EN);
	OPCODE(SYS_DIS);
	OPCODE(QUERY_DEV_LIM);
	OPCODE(QUERY_FW);
	OPCODE(QUERY_DDR);
	OPCODE(QUERY_ADAPTER);
	OPCODE(INIT_HCA);
	OPCODE(CLOSE_HCA);
	OPCODE(INIT_IB);
	OPCODE(CLOSE_IB);
	OPCODE(SET_IB);
	OPCODE(SW2HW_MPT);
	OPCODE(HW2SW_MPT);
	OPCODE(SYNC_TPT);
	OPCODE(WRITE_MTT);
	OPCODE(MAP_EQ);
	OPCODE(SW2HW_EQ);
	OPCODE(HW2SW_EQ);
	OPCODE(SW2HW_CQ);
	OPCODE(HW2SW_CQ);
	OPCODE(QUERY_CQ);
	OPCODE(RST2INIT_QP);
	OPCODE(INIT2RTR_QP);
	OPCODE(RTR2RTS_QP);
	OPCODE(RTS2RTS_QP);
	OPCODE(SQERR2RTS_QP);
	OPCODE(2ERR_QP);
	OPCODE(RTS2SQD_QP);
	OPCODE(SQD2RTS_QP);
	OPCODE(2RST_QP);
	OPCODE(QUERY_QP);
	OPCODE(CONF_SPECIAL_QP);
	OPCODE(MAD_IFC);
	OPCODE(WRITE_MGM);
	OPCODE(MGID_HASH);
	OPCODE(RESIZE_CQ);
	OPCODE(INIT2INIT_QP);
	OPCODE(DIAG_RPRT);
	OPCODE(NOP);
	OPCODE(SW2HW_SRQ);
	OPCODE(HW2SW_SRQ);
	OPCODE(QUERY_SRQ);
	OPCODE(SQD2SQD_QP);
	OPCODE(ARM_SRQ);
	OPCODE(RUN_FW);
	OPCODE(ENABLE_LAM);
	OPCODE(UNMAP_ICM);
	OPCODE(MAP_ICM);
	OPCODE(UNMAP_ICM_AUX);
	OPCODE(MAP_ICM_AUX);
	OPCODE(SET_ICM_SIZE);
	OPCODE(UNMAP_FA);
	OPCODE(MAP_FA);
	}
	return "unknown";
}
EXPORT_SYMBOL_IF_KUNIT(mthca_opcode_name);

const char *mthca_qp_state_name(enum ib_qp_state state)
{
	static const char * const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return (u32)state < ARRAY_SIZE(names) ? names[state] : "unknown";
}

struct mthca_status_info {
	u8 status;
	int err;
	const char *name;
};

#define STATUS(name, err)	{ MTHCA_STATUS_##name, err, #name }

/* Programs see these errno values. */
static const struct mthca_status_info mthca_statuses[] = {
	STATUS(OK, 0),
	STATUS(INTERNAL_ERR, -EIO),
	STATUS(BAD_OP, -EPERM),
	STATUS(BAD_PARAM, -EINVAL),
	STATUS(BAD_SYS_STATE, -ENXIO),
	STATUS(BAD_RESOURCE, -EBADF),
	STATUS(RESOURCE_BUSY, -EBUSY),
	STATUS(DDR_MEM_ERR, -ENOMEM),
	STATUS(EXCEED_LIM, -ENOMEM),
	STATUS(BAD_RES_STATE, -EBADF),
	STATUS(BAD_INDEX, -EBADF),
	STATUS(BAD_NVMEM, -EFAULT),
	STATUS(BAD_QP_STATE, -EINVAL),
	STATUS(BAD_SEG_PARAM, -EFAULT),
	STATUS(REG_BOUND, -EBUSY),
	STATUS(LAM_NOT_PRESENT, -EAGAIN),
	STATUS(BAD_PKT, -EBADMSG),
	STATUS(BAD_SIZE, -ENOMEM),
};

static const struct mthca_status_info *mthca_status_info(u8 status)
{
	static const struct mthca_status_info unknown = { .err = -EINVAL, .name = "unknown" };

	for (size_t i = 0; i < ARRAY_SIZE(mthca_statuses); i++)
		if (mthca_statuses[i].status == status)
			return &mthca_statuses[i];
	return &unknown;
}

const char *mthca_status_name(u8 status)
{
	return mthca_status_info(status)->name;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_status_name);

int mthca_status_errno(u8 status)
{
	return mthca_status_info(status)->err;
}
