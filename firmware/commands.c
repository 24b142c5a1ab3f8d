// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Typed commands. */

#include "base/base.h"
#include "firmware/cmd.h"
#include "firmware/firmware.h"
#include "formats/contexts.h"
#include "formats/cqe.h"

/* Reports a command that bring-up cannot do without. */
int mthca_fw_abort(struct mthca_dev *dev, enum mthca_opcode opcode, int err)
{
	mthca_err(dev, "%s command returned %d, aborting.\n", mthca_opcode_name(opcode), err);
	return err;
}

/**
 * mthca_fw_boot_cmd() - run a command that a start cannot do without, and log its failure
 * @dev: the device
 * @cmd: the command
 *
 * Return: as mthca_cmd_run().
 */
int mthca_fw_boot_cmd(struct mthca_dev *dev, struct mthca_cmd *cmd)
{
	int err = mthca_cmd_run(dev, cmd);

	return err ? mthca_fw_abort(dev, cmd->opcode, err) : 0;
}

int mthca_fw_bad_reply(struct mthca_dev *dev, enum mthca_opcode opcode, const char *what)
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

/* Reports a failed command through mthca_refuse(), as the reason why a verb fails. Returns @err. */
int mthca_fw_refuse(struct mthca_dev *dev, const struct mthca_cmd *cmd, int err)
{
	const char *name = mthca_opcode_name(cmd->opcode);

	if (!cmd->status)
		return mthca_refuse(dev, err,
				    "%s of %06x: the card has died, or lost it in a reset",
				    name, cmd->in_mod);
	return mthca_refuse(dev, err, "%s of %06x: the firmware answers %s (status 0x%02x)", name,
			    cmd->in_mod, mthca_status_name(cmd->status), cmd->status);
}

/* mthca_cmd_run() for a command that a verb cannot do without. */
int mthca_fw_verb_cmd(struct mthca_dev *dev, struct mthca_cmd *cmd)
{
	int err = mthca_cmd_run(dev, cmd);

	return err ? mthca_fw_refuse(dev, cmd, err) : 0;
}

/**
 * mthca_fw_cmd_in() - run a command that takes a mailbox, such as SW2HW_CQ
 * @dev: the device
 * @opcode: the command
 * @number: the input modifier, which is usually the object's number
 * @context: copied to the mailbox
 * @size: in bytes
 *
 * Return: as mthca_cmd_run().
 */
int mthca_fw_cmd_in(struct mthca_dev *dev, enum mthca_opcode opcode, u32 number,
		    const void *context, size_t size)
{
	struct mthca_cmd cmd = {
		.opcode = opcode,
		.in_mod = number,
		.in = context,
		.in_len = size,
	};

	return mthca_fw_verb_cmd(dev, &cmd);
}

/**
 * mthca_fw_install() - mthca_fw_cmd_in() for the command that gives the card an object
 * @dev: the device
 * @opcode: the command
 * @number: the object's
 * @context: copied to the mailbox
 * @size: in bytes
 * @stamp: the object's; set on success
 *
 * Return: as mthca_cmd_run().
 */
int mthca_fw_install(struct mthca_dev *dev, enum mthca_opcode opcode, u32 number,
		     const void *context, size_t size, struct mthca_stamp *stamp)
{
	/* Take the stamp first: if the card dies right after answering, it must be stale. */
	struct mthca_stamp before = mthca_stamp_now(dev);
	int err = mthca_fw_cmd_in(dev, opcode, number, context, size);

	if (!err)
		mthca_set_stamp(stamp, before);
	return err;
}

/**
 * mthca_fw_teardown() - run a command that makes the card release an object or memory
 * @dev: the device
 * @cmd: the command. If it is refused, it is tried once more.
 *
 * Return: true if the card has released it, or has died since it got the object.
 * Otherwise the caller must quarantine whatever the card can still reach.
 */
bool mthca_fw_teardown(struct mthca_dev *dev, struct mthca_cmd *cmd)
{
	for (int tries = 0; tries < 2; tries++)
		if (!mthca_cmd_run(dev, cmd) || !cmd->status)
			return true;

	WRITE_ONCE(dev->teardown_refused, true);
	mthca_count(dev, MTHCA_CAUSE_TEARDOWN_REFUSED);
	mthca_warn_ratelimited(dev, "The firmware refuses %s; what it keeps is unusable until the next reset.\n",
			       mthca_opcode_name(cmd->opcode));
	return false;
}

/**
 * mthca_fw_hw2sw() - take an EQ, CQ or SRQ back from the card
 * @dev: the device
 * @opcode: the command
 * @number: the queue's
 * @stamp: the queue's
 *
 * Return: as mthca_fw_teardown().
 */
bool mthca_fw_hw2sw(struct mthca_dev *dev, enum mthca_opcode opcode, u32 number,
		    const struct mthca_stamp *stamp)
{
	struct mthca_cmd cmd = {
		.opcode = opcode,
		.in_mod = number,
		.installed = stamp,
		.wants_out_box = true,
	};

	return mthca_fw_teardown(dev, &cmd);
}

/**
 * mthca_fw_stop_or_reset() - run one of the last commands of a stop
 * @dev: the device
 * @opcode: the command
 *
 * If the firmware refuses, the card is cut off and later reset. The device has no
 * consumers by then, so the reset disturbs none, and the caller may free the memory
 * either way.
 */
void mthca_fw_stop_or_reset(struct mthca_dev *dev, enum mthca_opcode opcode)
{
	struct mthca_cmd cmd = { .opcode = opcode };

	if (!mthca_fw_teardown(dev, &cmd))
		mthca_declare_dead(dev, MTHCA_CAUSE_DESTROY_FAILED);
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

static __cold int mthca_refuse_mad(struct mthca_dev *dev, const struct mthca_cmd *cmd,
				   const struct ib_mad_hdr *header, u32 port, int err)
{
	return mthca_refuse(dev, err,
			    "port %u: MAD of class 0x%02x, method 0x%02x and attribute 0x%04x from LID %u: the firmware %s%s",
			    port, header->mgmt_class, header->method, be16_to_cpu(header->attr_id),
			    u32_get_bits(cmd->in_mod, MTHCA_MAD_SOURCE_LID),
			    cmd->status ? "answers " : "has died",
			    cmd->status ? mthca_status_name(cmd->status) : "");
}

/**
 * mthca_fw_mad() - have the firmware's management agents answer a MAD
 * @dev: the device
 * @port: the port, from 1
 * @origin: where the MAD came from, or NULL for the driver's own
 * @in: the request
 * @out: the reply, which may be the same buffer
 *
 * Return: as mthca_cmd_run(), which gives -EBADMSG for a MAD that the firmware
 * drops.
 */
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
	int err;

	memcpy(box.mad, in, sizeof(box.mad));
	/* Without a work completion, skip the key checks: a violation trap could name no sender. */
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

	err = mthca_cmd_run(dev, &cmd);
	return err ? mthca_refuse_mad(dev, &cmd, &in->mad_hdr, port, err) : 0;
}

/* Moves a QP to ERR, whatever its state. Returns false if the firmware refuses. */
bool mthca_fw_2err_qp(struct mthca_dev *dev, u32 qpn, const struct mthca_stamp *stamp)
{
	struct mthca_qpc unused = {};
	struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_2ERR_QP,
		.in_mod = qpn,
		.in = &unused,
		.in_len = sizeof(unused),
		.installed = stamp,
	};

	mthca_cmd_run(dev, &cmd);
	return !cmd.status;
}
