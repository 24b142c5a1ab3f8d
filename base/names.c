// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The names of commands and their statuses, and the errno of each status. */

#include <linux/errno.h>

#include "mthca_cmd.h"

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
	OPCODE(WRITE_MTT);
	OPCODE(MAP_EQ);
	OPCODE(SW2HW_EQ);
	OPCODE(HW2SW_EQ);
	OPCODE(SW2HW_CQ);
	OPCODE(HW2SW_CQ);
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
	OPCODE(DISABLE_LAM);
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

int mthca_status_errno(u8 status)
{
	return mthca_status_info(status)->err;
}
