// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Typed commands. */

#include "mthca_dev.h"

/* Reports a command that bring-up cannot do without. */
int mthca_fw_abort(struct mthca_dev *dev, enum mthca_opcode opcode, int err)
{
	mthca_err(dev, "%s command returned %d, aborting.\n", mthca_opcode_name(opcode), err);
	return err;
}

int mthca_fw_boot_cmd(struct mthca_dev *dev, struct mthca_cmd *cmd)
{
	int err = mthca_cmd_run(dev, cmd);

	return err ? mthca_fw_abort(dev, cmd->opcode, err) : 0;
}

int mthca_fw_absurd(struct mthca_dev *dev, enum mthca_opcode opcode, const char *what)
{
	mthca_err(dev, "%s reports an unusable %s, aborting.\n", mthca_opcode_name(opcode), what);
	return -ENODEV;
}

static const char *mthca_ddr_syndrome_text(u32 syndrome)
{
	static const char * const texts[] = {
		"no cause given",
		"a DIMM's SPD cannot be read",
		"a DIMM's type or geometry is unsupported",
		"the DIMMs conflict",
		"calibration failed",
		"the DIMMs are too large",
		"the memory test failed",
	};

	return syndrome < ARRAY_SIZE(texts) ? texts[syndrome] : "unknown syndrome";
}

int mthca_fw_enable_system(struct mthca_dev *dev)
{
	struct mthca_cmd cmd = { .opcode = MTHCA_OP_SYS_EN };
	int err = mthca_fw_boot_cmd(dev, &cmd);
	u32 result = cmd.out_imm;
	u32 syndrome = FIELD_GET(MTHCA_DDR_SYNDROME, result);

	if (cmd.status == MTHCA_STATUS_DDR_MEM_ERR) {
		mthca_warn(dev, "SYS_EN DDR error: syn=%x, sock=%d, sladdr=%d, SPD source=%s\n",
			   syndrome, (int)FIELD_GET(MTHCA_DDR_SOCKET, result),
			   (int)FIELD_GET(MTHCA_DDR_SPD_ADDRESS, result),
			   result & MTHCA_DDR_SPD_IN_FLASH ? "NVMEM" : "DIMM");
		mthca_warn(dev, "That means: %s.\n", mthca_ddr_syndrome_text(syndrome));
	}
	return err;
}

static u32 mthca_log_entries(const struct mthca_extent *table)
{
	return table->entries ? ilog2(table->entries) : 0;
}

static __be64 mthca_base_and_log(const struct mthca_extent *table)
{
	return cpu_to_be64(table->start | mthca_log_entries(table));
}

int mthca_fw_init_hca(struct mthca_dev *dev)
{
	const struct mthca_extent *table = dev->profile.table;
	u32 flags = MTHCA_INIT_AV_PORT_CHECK;
	u32 uar_sizes = PAGE_SHIFT - MTHCA_PAGE_SHIFT;
	struct mthca_init_hca box = {
		.features = cpu_to_be32(dev->profile.sinai_keys ? MTHCA_INIT_SINAI_KEYS : 0),
		.qpc = mthca_base_and_log(&table[MTHCA_TABLE_QPC]),
		.eec = mthca_base_and_log(&table[MTHCA_TABLE_EEC]),
		.srqc = mthca_base_and_log(&table[MTHCA_TABLE_SRQC]),
		.cqc = mthca_base_and_log(&table[MTHCA_TABLE_CQC]),
		.eqc = mthca_base_and_log(&table[MTHCA_TABLE_EQC]),
		.qpc_ext = cpu_to_be64(table[MTHCA_TABLE_QPC_EXT].start),
		.eec_ext = cpu_to_be64(table[MTHCA_TABLE_EEC_EXT].start),
		.rdb = cpu_to_be64(table[MTHCA_TABLE_RDB].start),
		.mgm = cpu_to_be64(table[MTHCA_TABLE_MGM].start),
		.mgm_log_entry_size = cpu_to_be32(ilog2(sizeof(struct mthca_mgm))),
		.mgm_buckets = cpu_to_be32(table[MTHCA_TABLE_MGM].entries / 2),
		.mgm_log_entries = cpu_to_be32(mthca_log_entries(&table[MTHCA_TABLE_MGM])),
		.mpt = cpu_to_be64(table[MTHCA_TABLE_MPT].start),
		.mpt_log_entries = cpu_to_be32(mthca_log_entries(&table[MTHCA_TABLE_MPT])),
		.mtt = cpu_to_be64(table[MTHCA_TABLE_MTT].start),
		.uar_scratch = cpu_to_be64(table[MTHCA_TABLE_UAR_SCRATCH].start),
		.uarc = cpu_to_be64(table[MTHCA_TABLE_UARC].start),
	};
	struct mthca_cmd cmd = { .opcode = MTHCA_OP_INIT_HCA, .in = &box, .in_len = sizeof(box) };

	if (IS_ENABLED(CONFIG_CPU_BIG_ENDIAN))
		flags |= MTHCA_INIT_BIG_ENDIAN;
	if (dev->limits.caps & MTHCA_CAP_IPOIB_CSUM)
		flags |= MTHCA_INIT_IPOIB_CSUM;
	if (dev->memfree)
		uar_sizes |= FIELD_PREP(MTHCA_INIT_UARC_ORDER, ilog2(MTHCA_UARC_PAGES)) |
			     FIELD_PREP(MTHCA_INIT_LOG_UARS, ilog2(dev->limits.uar.max));
	box.flags = cpu_to_be32(flags);
	box.uar_sizes = cpu_to_be32(uar_sizes);

	return mthca_fw_boot_cmd(dev, &cmd);
}

/* Hands the card the context of object @number. */
int mthca_fw_give(struct mthca_dev *dev, enum mthca_opcode opcode, u32 number,
		  const void *context, size_t size)
{
	struct mthca_cmd cmd = {
		.opcode = opcode,
		.in_mod = number,
		.in = context,
		.in_len = size,
	};

	return mthca_cmd_run(dev, &cmd);
}

/*
 * Runs a command after which memory is freed. If it fails, the card might go
 * on using that memory, so it is cut off instead.
 */
void mthca_fw_release(struct mthca_dev *dev, struct mthca_cmd *cmd)
{
	if (mthca_cmd_run(dev, cmd))
		mthca_fault(dev, MTHCA_CAUSE_DESTROY_FAILED);
}

void mthca_fw_undo(struct mthca_dev *dev, enum mthca_opcode opcode)
{
	mthca_fw_release(dev, &(struct mthca_cmd){ .opcode = opcode });
}

/* The HW2SW commands of queues, which return a last context that nobody needs. */
void mthca_fw_take_back(struct mthca_dev *dev, enum mthca_opcode opcode, u32 number)
{
	struct mthca_cmd cmd = { .opcode = opcode, .in_mod = number, .wants_out_box = true };

	mthca_fw_release(dev, &cmd);
}

int mthca_fw_nop(struct mthca_dev *dev, bool tests_interrupt)
{
	struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_NOP,
		.in_mod = MTHCA_NOP_AT_ONCE,
		.tests_interrupt = tests_interrupt,
	};

	return mthca_cmd_run(dev, &cmd);
}

/* Has the firmware's agents answer a MAD. @origin is NULL for the driver's own. */
int mthca_fw_mad(struct mthca_dev *dev, u32 port, const struct mthca_mad_origin *origin,
		 const struct ib_mad *in, struct ib_mad *out)
{
	const struct ib_wc *wc = origin ? origin->wc : NULL;
	struct mthca_mad_box box = {};
	struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_MAD_IFC,
		.in_mod = port,
		.in = &box,
		.in_len = sizeof(box),
		.out = out,
		.out_len = sizeof(*out),
		.usual_status = origin ? MTHCA_STATUS_BAD_PKT : MTHCA_STATUS_OK,
	};

	memcpy(box.mad, in, sizeof(box.mad));
	/* Without an origin, the firmware could not say whom a key trap is about. */
	if (!wc || origin->flags & IB_MAD_IGNORE_MKEY)
		cmd.op_mod |= MTHCA_MAD_SKIP_MKEY;
	if (!wc || origin->flags & IB_MAD_IGNORE_BKEY)
		cmd.op_mod |= MTHCA_MAD_SKIP_BKEY;

	if (wc) {
		u16 slid = ib_lid_cpu16(wc->slid);

		cmd.op_mod |= MTHCA_MAD_HAS_ORIGIN;
		cmd.in_mod |= FIELD_PREP(MTHCA_MAD_SOURCE_LID, slid);
		box.qpn = cpu_to_be32(wc->qp->qp_num);
		box.source_qpn = cpu_to_be32(wc->src_qp);
		box.source = cpu_to_be32(FIELD_PREP(MTHCA_CQE_SL, wc->sl) |
					 FIELD_PREP(MTHCA_CQE_PATH_BITS, wc->dlid_path_bits) |
					 slid);
		box.pkey_index = cpu_to_be32(wc->pkey_index);
		if (origin->grh && wc->wc_flags & IB_WC_GRH) {
			box.source |= cpu_to_be32(MTHCA_CQE_GRH);
			memcpy(box.grh, origin->grh, sizeof(box.grh));
		}
	}
	return mthca_cmd_run(dev, &cmd);
}
