// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Parses and checks the replies to the QUERY commands. The card is refused only for a bad
 * value that the driver cannot do without, because firmware may leave nonsense in a field that
 * no driver has ever read.
 */

#include <linux/unaligned.h>

#include "base/base.h"
#include "firmware/firmware.h"
#include "formats/queries.h"
#include "formats/wqe.h"

/* Far above what any card asks for. */
#define MTHCA_MAX_ENTRY_SIZE	1024
/* A reported limit below this fraction of the usual value is replaced by the usual value. */
#define MTHCA_LEAST_SHARE	32

static u32 mthca_field(const struct mthca_query_reply *reply, enum mthca_query_field field)
{
	u32 word = be32_to_cpu(reply->word[FIELD_GET(MTHCA_FIELD_OFFSET, field) / sizeof(u32)]);
	u32 high = FIELD_GET(MTHCA_FIELD_HIGH, field), low = FIELD_GET(MTHCA_FIELD_LOW, field);

	return (word & GENMASK(high, low)) >> low;
}

static u64 mthca_field64(const struct mthca_query_reply *reply, enum mthca_query_offset offset)
{
	return get_unaligned_be64(&reply->word[offset / sizeof(u32)]);
}

/* Returns 2 to the power of a field. Nothing is numbered with more than 24 bits. */
static u32 mthca_log_field(const struct mthca_query_reply *reply, enum mthca_query_field field)
{
	return BIT(min(mthca_field(reply, field), 24U));
}

static u32 mthca_limit_or(u32 reported, u32 usual)
{
	return reported < usual / MTHCA_LEAST_SHARE ? usual : reported;
}

static u32 mthca_entry_size_or(u32 reported, u32 usual)
{
	return is_power_of_2(reported) && reported <= MTHCA_MAX_ENTRY_SIZE ? reported : usual;
}

static int mthca_query(struct mthca_dev *dev, enum mthca_opcode opcode,
		       struct mthca_query_reply *reply)
{
	struct mthca_cmd cmd = { .opcode = opcode, .out = reply, .out_len = sizeof(*reply) };

	return mthca_fw_boot_cmd(dev, &cmd);
}

/* Ends a reset in place that only a new device can recover from. @reason is for the log. */
int mthca_require_new_device(struct mthca_dev *dev, const char *reason)
{
	dev->online.fallback_reason = reason;
	return -ESTALE;
}

/*
 * A first start copies @said to @known. A reset in place only compares them, and returns false
 * if they differ, because the existing objects depend on @known.
 */
static bool mthca_adopt_or_compare(struct mthca_dev *dev, void *known, const void *said,
				   size_t size)
{
	if (mthca_is_restorer(dev))
		return !memcmp(known, said, size);
	memcpy(known, said, size);
	return true;
}

static int mthca_adopt_fw_info(struct mthca_dev *dev, const struct mthca_fw_info *fw)
{
	if (!mthca_adopt_or_compare(dev, &dev->fw, fw, sizeof(*fw)))
		return mthca_require_new_device(dev, "the card came back with other firmware");
	return 0;
}

/* The firmware gives a register's bus address. Only its offset in BAR 0 is used. */
static bool mthca_locate_reg(u64 address, u64 size, u32 *offset)
{
	*offset = address & (MTHCA_REGS_SIZE - 1);
	return size && IS_ALIGNED(*offset, sizeof(u32)) && *offset + size <= MTHCA_REGS_SIZE;
}

static void mthca_locate_error_buffer(struct mthca_dev *dev, const struct mthca_query_reply *reply,
				      struct mthca_fw_info *fw)
{
	u64 address = mthca_field64(reply, MTHCA_FW_ERROR_BUFFER);
	u32 words = mthca_field(reply, MTHCA_FW_ERROR_WORDS);

	if (mthca_locate_reg(address, (u64)words * sizeof(u32), &fw->error_buffer))
		fw->error_words = min_t(u32, words, MTHCA_MAX_ERROR_WORDS);
	else
		mthca_warn(dev, "couldn't map catastrophic error region at 0x%llx/0x%x\n",
			   address, words * (u32)sizeof(u32));
}

static bool mthca_locate_cmd_doorbell(struct mthca_dev *dev, const struct mthca_query_reply *reply,
				      u32 *words)
{
	resource_size_t bar_size = pci_resource_len(dev->pdev, MTHCA_BAR_UAR);
	u32 base = mthca_field64(reply, MTHCA_FW_DOORBELL_BASE) & (bar_size - 1);
	const __be16 *offsets = (const __be16 *)&reply->word[MTHCA_FW_DOORBELL_WORDS / sizeof(u32)];

	if (!mthca_field(reply, MTHCA_FW_HAS_DOORBELL))
		return false;

	for (int i = 0; i < MTHCA_CMD_DOORBELL_WORDS; i++) {
		words[i] = base + be16_to_cpu(offsets[i]);
		if (words[i] >= bar_size || !IS_ALIGNED(words[i], sizeof(u32)) ||
		    (words[i] ^ words[0]) & PAGE_MASK)
			return false;
	}
	return true;
}

/* @text has IB_FW_VERSION_NAME_MAX bytes. */
void mthca_fw_version_text(u64 version, char *text)
{
	snprintf(text, IB_FW_VERSION_NAME_MAX, "%d.%d.%d", (u16)(version >> 32),
		 (u16)(version >> 16), (u16)version);
}

static void mthca_check_fw_age(struct mthca_dev *dev, u64 have)
{
	u64 want = dev->card->chip->current_fw;

	if (have >= want)
		return;

	mthca_warn(dev, "HCA FW version %d.%d.%03d is old (%d.%d.%03d is current).\n",
		   (u16)(have >> 32), (u16)(have >> 16), (u16)have,
		   (u16)(want >> 32), (u16)(want >> 16), (u16)want);
	mthca_warn(dev, "If you have problems, try updating your HCA FW.\n");
}

static int mthca_query_fw(struct mthca_dev *dev, struct mthca_fw_info *fw)
{
	struct mthca_query_reply reply;
	int err;

	err = mthca_query(dev, MTHCA_OP_QUERY_FW, &reply);
	if (err)
		return err;

	fw->version = MTHCA_FW_VERSION(mthca_field(&reply, MTHCA_FW_MAJOR),
				       mthca_field(&reply, MTHCA_FW_MINOR),
				       mthca_field(&reply, MTHCA_FW_SUBMINOR));
	fw->max_commands = mthca_log_field(&reply, MTHCA_FW_LOG_COMMANDS);
	fw->has_cmd_doorbell = mthca_locate_cmd_doorbell(dev, &reply, fw->cmd_doorbell);
	mthca_locate_error_buffer(dev, &reply, fw);
	mthca_check_fw_age(dev, fw->version);
	mthca_dbg(dev, "firmware %012llx, %u commands at once, error buffer at 0x%x\n",
		  fw->version, fw->max_commands, fw->error_buffer);

	if (!dev->memfree) {
		fw->ddr_limit = mthca_field64(&reply, MTHCA_FW_AREA_START);
		fw->intx_clear = MTHCA_REG_INTX_CLEAR;
		fw->has_intx = true;
		return 0;
	}

	fw->pages = mthca_field(&reply, MTHCA_FW_PAGES);
	if (!fw->pages)
		return mthca_fw_bad_reply(dev, MTHCA_OP_QUERY_FW, "firmware size");
	fw->has_intx = mthca_locate_reg(mthca_field64(&reply, MTHCA_FW_INTX_CLEAR), sizeof(u64),
					&fw->intx_clear);
	if (!mthca_locate_reg(mthca_field64(&reply, MTHCA_FW_EQ_ARM), sizeof(u64), &fw->eq_arm) ||
	    !mthca_locate_reg(mthca_field64(&reply, MTHCA_FW_EQ_CONSUMER),
			      MTHCA_NUM_EQS * sizeof(u64), &fw->eq_consumer))
		return mthca_fw_bad_reply(dev, MTHCA_OP_QUERY_FW, "event register");
	return 0;
}

static int mthca_query_ddr(struct mthca_dev *dev, struct mthca_fw_info *fw)
{
	resource_size_t bar_size = pci_resource_len(dev->pdev, MTHCA_BAR_DDR);
	struct mthca_query_reply reply;
	int err;

	err = mthca_query(dev, MTHCA_OP_QUERY_DDR, &reply);
	if (err)
		return err;

	fw->ddr_start = mthca_field64(&reply, MTHCA_DDR_START);
	/* If QUERY_FW put the firmware's area below the DDR, go by the DDR's own end. */
	if (fw->ddr_limit <= fw->ddr_start)
		fw->ddr_limit = mthca_field64(&reply, MTHCA_DDR_END) + 1;
	if (fw->ddr_start >= fw->ddr_limit || !IS_ALIGNED(fw->ddr_start, SZ_1M))
		return mthca_fw_bad_reply(dev, MTHCA_OP_QUERY_DDR, "memory range");

	fw->ddr_hidden = bar_size < fw->ddr_limit - fw->ddr_start;
	if (fw->ddr_hidden != mthca_field(&reply, MTHCA_DDR_HIDDEN))
		mthca_info(dev, "The firmware and BAR 4 disagree on whether the DDR is hidden.\n");
	return 0;
}

int mthca_fw_query(struct mthca_dev *dev)
{
	struct mthca_fw_info fw;
	int err;

	/* memcpy() keeps the padding, for memcmp(), and the fields from QUERY_ADAPTER. */
	memcpy(&fw, &dev->fw, sizeof(fw));
	err = mthca_query_fw(dev, &fw);
	if (!err && !dev->memfree)
		err = mthca_query_ddr(dev, &fw);
	if (err)
		return err;
	return mthca_adopt_fw_info(dev, &fw);
}

static void mthca_parse_tables(struct mthca_dev *dev, const struct mthca_query_reply *reply,
			       struct mthca_limits *limits)
{
	const struct mthca_params *usual = &mthca_default_params;

	limits->qp = (struct mthca_resource_limit){
		.max = mthca_limit_or(mthca_log_field(reply, MTHCA_LIM_LOG_QPS), usual->num_qp),
		.reserved = mthca_log_field(reply, MTHCA_LIM_LOG_RSVD_QPS),
		.entry_size = mthca_entry_size_or(mthca_field(reply, MTHCA_LIM_QPC_SIZE),
						  MTHCA_USUAL_QPC_SIZE),
	};
	if (limits->caps & MTHCA_CAP_SRQ)
		limits->srq = (struct mthca_resource_limit){
			.max = mthca_log_field(reply, MTHCA_LIM_LOG_SRQS),
			.reserved = mthca_log_field(reply, MTHCA_LIM_LOG_RSVD_SRQS),
			.entry_size = mthca_entry_size_or(mthca_field(reply, MTHCA_LIM_SRQC_SIZE),
							  MTHCA_USUAL_SRQC_SIZE),
		};
	if (limits->srq.reserved >= limits->srq.max)
		limits->srq = (struct mthca_resource_limit){};
	limits->cq = (struct mthca_resource_limit){
		.max = mthca_limit_or(mthca_log_field(reply, MTHCA_LIM_LOG_CQS), usual->num_cq),
		.reserved = mthca_log_field(reply, MTHCA_LIM_LOG_RSVD_CQS),
		.entry_size = mthca_entry_size_or(mthca_field(reply, MTHCA_LIM_CQC_SIZE),
						  MTHCA_USUAL_CQC_SIZE),
	};
	/* The reserved EQs are documented both as a count and as a log2. The latter is safe. */
	limits->eq = (struct mthca_resource_limit){
		.max = min_t(u32, mthca_log_field(reply, MTHCA_LIM_LOG_EQS), MTHCA_NUM_EQS),
		.reserved = mthca_log_field(reply, MTHCA_LIM_LOG_RSVD_EQS),
		.entry_size = mthca_entry_size_or(mthca_field(reply, MTHCA_LIM_EQC_SIZE),
						  MTHCA_USUAL_EQC_SIZE),
	};
	if (limits->eq.reserved + MTHCA_BASE_EQS > limits->eq.max)
		limits->eq.max = MTHCA_NUM_EQS;
	limits->mpt = (struct mthca_resource_limit){
		.max = mthca_limit_or(mthca_log_field(reply, MTHCA_LIM_LOG_MPTS), usual->num_mpt),
		.reserved = mthca_log_field(reply, MTHCA_LIM_LOG_RSVD_MPTS),
		.entry_size = sizeof(struct mthca_mpt_entry),
	};
	limits->mgm = (struct mthca_resource_limit){
		.max = mthca_limit_or(mthca_log_field(reply, MTHCA_LIM_LOG_GROUPS), usual->num_mcg),
		.entry_size = sizeof(struct mthca_mgm),
	};
	limits->uar = (struct mthca_resource_limit){
		.max = min_t(u64, mthca_log_field(reply, MTHCA_LIM_LOG_UAR_MIB) * (u64)SZ_1M,
			     pci_resource_len(dev->pdev, MTHCA_BAR_UAR)) >> PAGE_SHIFT,
		.reserved = mthca_field(reply, MTHCA_LIM_RSVD_UARS),
		.entry_size = mthca_entry_size_or(mthca_field(reply, MTHCA_LIM_SCRATCH_SIZE),
						  MTHCA_USUAL_SCRATCH_SIZE),
	};
	limits->qpc_ext_size = mthca_entry_size_or(mthca_field(reply, MTHCA_LIM_QPC_EXT_SIZE),
						   dev->card->chip->qpc_ext_size);
	limits->reserved_pds = mthca_field(reply, MTHCA_LIM_RSVD_PDS);
	limits->max_mtts = BIT_ULL(mthca_field(reply, MTHCA_LIM_LOG_MTTS));
	limits->reserved_mtts = mthca_log_field(reply, MTHCA_LIM_LOG_RSVD_MTTS);
	if (dev->memfree)
		limits->icm_size = mthca_field64(reply, MTHCA_LIM_ICM_SIZE);
	else
		limits->reserved_mtts <<= MTHCA_TAVOR_LOG_SEGMENT;
}

static void mthca_parse_queues(struct mthca_dev *dev, const struct mthca_query_reply *reply,
			       struct mthca_limits *limits)
{
	u32 wqe_size = mthca_field(reply, MTHCA_LIM_SEND_WQE_SIZE);
	u32 sges = mthca_field(reply, MTHCA_LIM_SEND_SGES);

	limits->qp_depth = mthca_log_field(reply, MTHCA_LIM_LOG_QP_DEPTH);
	limits->srq_depth = mthca_log_field(reply, MTHCA_LIM_LOG_SRQ_DEPTH);
	limits->cq_depth = mthca_log_field(reply, MTHCA_LIM_LOG_CQ_SIZE) - 1;
	limits->max_rd_atomic = min_t(u32, mthca_log_field(reply, MTHCA_LIM_LOG_RD_ATOMIC),
				      MTHCA_MAX_RD_ATOMIC);
	limits->eq_size = SZ_16M;

	if (dev->memfree) {
		wqe_size = min(wqe_size, mthca_field(reply, MTHCA_LIM_RECV_WQE_SIZE));
		sges = min(sges, mthca_field(reply, MTHCA_LIM_RECV_SGES));
		/* The contexts have four bits for a depth, and an SRQ has a spare slot. */
		limits->qp_depth = min_t(u32, limits->qp_depth, SZ_32K);
		limits->srq_depth = min_t(u32, limits->srq_depth, SZ_16K);
		limits->eq_size = mthca_limit_or(mthca_log_field(reply, MTHCA_LIM_LOG_EQ_SIZE),
						 MTHCA_USUAL_EQ_SIZE);
	} else {
		limits->qp_depth = min_t(u32, limits->qp_depth, SZ_64K) - 1;
		limits->srq_depth = min_t(u32, limits->srq_depth, SZ_64K) - 1;
	}

	limits->wqe_size = min_t(u32, wqe_size, MTHCA_MAX_WQE_SIZE);
	if (limits->wqe_size < MTHCA_MIN_STRIDE)
		return;

	/* A datagram has the longest header: four units. */
	limits->sges = min(sges, limits->wqe_size / MTHCA_UNIT - 4);
	limits->srq_sges = limits->sges;
	if (!dev->memfree)
		limits->srq_sges = min_t(u32, limits->sges,
					 rounddown_pow_of_two(limits->wqe_size) / MTHCA_UNIT - 1);
}

static void mthca_parse_ports(struct mthca_dev *dev, const struct mthca_query_reply *reply,
			      struct mthca_limits *limits)
{
	limits->ack_delay = mthca_field(reply, MTHCA_LIM_ACK_DELAY);
	limits->mtu = mthca_field(reply, MTHCA_LIM_MTU);
	limits->widths = mthca_field(reply, MTHCA_LIM_WIDTHS);
	limits->vls = mthca_field(reply, MTHCA_LIM_VLS);
	limits->ports = mthca_field(reply, MTHCA_LIM_PORTS);
	/* Limit both tables to what the index fields of struct mthca_path can address. */
	limits->gids = min_t(u32, mthca_log_field(reply, MTHCA_LIM_LOG_GIDS),
			     (FIELD_MAX(MTHCA_PATH_GID_INDEX) + 1) >> (limits->ports > 1));
	limits->pkeys = min_t(u32, mthca_log_field(reply, MTHCA_LIM_LOG_PKEYS),
			      FIELD_MAX(MTHCA_PATH_PKEY_INDEX) + 1);
	limits->rates = mthca_field(reply, MTHCA_LIM_RATES) ?: dev->card->chip->default_rates;
}

static const char *mthca_find_unusable_limit(const struct mthca_limits *limits)
{
	if (limits->ports < 1 || limits->ports > MTHCA_MAX_PORTS)
		return "port count";
	if (limits->min_page_shift > PAGE_SHIFT)
		return "smallest page size";
	if (limits->uar.max < limits->uar.reserved + 2 ||
	    ilog2(limits->uar.max) > FIELD_MAX(MTHCA_INIT_LOG_UARS))
		return "UAR area";
	if (limits->eq.reserved + MTHCA_BASE_EQS > limits->eq.max)
		return "EQ limit";
	/* A MAD's WQE needs two SGEs for the MAD, one for the headers and one for the CRC. */
	if (limits->sges < 4)
		return "WQE size";
	return NULL;
}

int mthca_fw_query_limits(struct mthca_dev *dev)
{
	struct mthca_query_reply reply;
	struct mthca_limits limits;
	const char *unusable;
	int err;

	err = mthca_query(dev, MTHCA_OP_QUERY_DEV_LIM, &reply);
	if (err)
		return err;

	memset(&limits, 0, sizeof(limits));
	limits.caps = mthca_field(&reply, MTHCA_LIM_CAPS);
	if (!dev->memfree)
		limits.caps &= ~MTHCA_CAP_IPOIB_CSUM;
	limits.min_page_shift = mthca_field(&reply, MTHCA_LIM_MIN_PAGE_SHIFT);
	limits.memory_extensions = dev->memfree && mthca_field(&reply, MTHCA_LIM_MEMORY_EXTENSIONS);
	mthca_parse_tables(dev, &reply, &limits);
	mthca_parse_queues(dev, &reply, &limits);
	mthca_parse_ports(dev, &reply, &limits);

	unusable = mthca_find_unusable_limit(&limits);
	if (unusable)
		return mthca_fw_bad_reply(dev, MTHCA_OP_QUERY_DEV_LIM, unusable);
	if (!mthca_adopt_or_compare(dev, &dev->limits, &limits, sizeof(limits)))
		return mthca_require_new_device(dev, "the card came back with other limits");
	return 0;
}

static void mthca_parse_board_id(const struct mthca_query_reply *reply, char *id)
{
	const char *bytes = (const char *)reply;

	if (mthca_field(reply, MTHCA_ADAPTER_VSD_FIRST) == MTHCA_VSD_TOPSPIN &&
	    mthca_field(reply, MTHCA_ADAPTER_VSD_LAST) == MTHCA_VSD_TOPSPIN) {
		strscpy(id, bytes + MTHCA_VSD_TOPSPIN_ID, MTHCA_BOARD_ID_SIZE);
		return;
	}

	/* The bytes of each word are reversed. */
	for (int i = 0; i < MTHCA_PSID_SIZE; i++)
		id[i] = bytes[MTHCA_VSD_PSID + (i ^ 3)];
	id[MTHCA_PSID_SIZE] = '\0';
}

int mthca_fw_query_adapter(struct mthca_dev *dev)
{
	struct mthca_query_reply reply;
	struct mthca_fw_info fw;
	int err;

	err = mthca_query(dev, MTHCA_OP_QUERY_ADAPTER, &reply);
	if (err)
		return err;

	memcpy(&fw, &dev->fw, sizeof(fw));
	fw.revision = mthca_field(&reply, MTHCA_ADAPTER_REVISION);
	fw.intx_pin = mthca_field(&reply, MTHCA_ADAPTER_INTX_PIN);
	mthca_parse_board_id(&reply, fw.board_id);
	err = mthca_adopt_fw_info(dev, &fw);
	if (err)
		return err;

	scoped_guard(spinlock_irq, &dev->card->fatal.lock) {
		dev->card->identity.fw_version = dev->fw.version;
		strscpy(dev->card->identity.board_id, dev->fw.board_id, MTHCA_BOARD_ID_SIZE);
	}
	return 0;
}
