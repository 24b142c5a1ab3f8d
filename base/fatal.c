// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Death
 *
 * Any layer, in any context, may call mthca_fault(). It marks the card dead,
 * cuts its DMA and interrupts, wakes whoever waits for a command and records
 * what is known, all under one lock. Commands are posted under the same lock,
 * so none reaches a dead card, and whoever sees one fail for that reason may
 * free memory at once. The rest happens in mthca_catas.c, from a work item.
 */

#include <linux/delay.h>

#include "mthca_dev.h"
#include "mthca_trace.h"

#define MTHCA_READ_TRIES	3

const struct mthca_cause_info mthca_causes[MTHCA_NUM_CAUSES] = {
	[MTHCA_CAUSE_NONE] = { MTHCA_CLASS_TRANSIENT, "none", "no fault" },
	[MTHCA_CAUSE_INTERNAL] = { MTHCA_CLASS_FATAL, "internal_error", "internal error" },
	[MTHCA_CAUSE_UPLINK] = { MTHCA_CLASS_FATAL, "uplink_bus_error", "uplink bus error" },
	[MTHCA_CAUSE_DDR_DATA] = { MTHCA_CLASS_FATAL, "ddr_data_error", "DDR data error" },
	[MTHCA_CAUSE_PARITY] = { MTHCA_CLASS_FATAL, "parity_error",
		"internal parity error" },
	[MTHCA_CAUSE_UNKNOWN] = { MTHCA_CLASS_FATAL, "unknown_error", "unknown error" },
	[MTHCA_CAUSE_CMD_TIMEOUT] = { MTHCA_CLASS_FATAL, "command_timeout",
		"a command timed out" },
	[MTHCA_CAUSE_HCR_STUCK] = { MTHCA_CLASS_FATAL, "command_register_stuck",
		"the command register stays busy" },
	[MTHCA_CAUSE_DESTROY_FAILED] = { MTHCA_CLASS_FATAL, "destroy_failed",
		"the firmware would not give an object up" },
	[MTHCA_CAUSE_EQ_OVERFLOW] = { MTHCA_CLASS_FATAL, "eq_overflow",
		"an event queue overflowed" },
	[MTHCA_CAUSE_ECC_OVERFLOW] = { MTHCA_CLASS_FATAL, "ecc_overflow",
		"the ECC error FIFO overflowed" },
	[MTHCA_CAUSE_FATAL_EVENT] = { MTHCA_CLASS_FATAL, "fatal_event",
		"the card sent a fatal event" },
	[MTHCA_CAUSE_COMPLETION_LOST] = { MTHCA_CLASS_FATAL, "completion_lost",
		"a completion fits no request" },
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
	[MTHCA_CAUSE_ECC_CORRECTED] = { MTHCA_CLASS_TRANSIENT, "ecc_corrected",
		"corrected ECC error" },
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
};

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

/* Words of all ones are aborted reads: alone, they are no firmware report. */
enum mthca_cause mthca_decode_error_buffer(const u32 *buffer, u32 words)
{
	bool reported = false, aborted = false;

	for (u32 i = 0; i < words; i++) {
		if (buffer[i] == U32_MAX)
			aborted = true;
		else if (buffer[i])
			reported = true;
	}
	if (!reported)
		return aborted ? MTHCA_CAUSE_LOST : MTHCA_CAUSE_NONE;

	switch (FIELD_GET(MTHCA_CATAS_TYPE, buffer[0])) {
	case MTHCA_CATAS_INTERNAL:
		return MTHCA_CAUSE_INTERNAL;
	case MTHCA_CATAS_UPLINK:
		return MTHCA_CAUSE_UPLINK;
	case MTHCA_CATAS_DDR:
		return MTHCA_CAUSE_DDR_DATA;
	case MTHCA_CATAS_PARITY:
		return MTHCA_CAUSE_PARITY;
	default:
		return MTHCA_CAUSE_UNKNOWN;
	}
}

static u32 mthca_read_once(struct mthca_dev *dev, u32 offset)
{
	return swab32(readl(dev->regs + offset));
}

/* For registers that are never all ones. The card is dead if one stays so. */
u32 mthca_read_reg(struct mthca_dev *dev, u32 offset)
{
	for (int tries = 0; tries < MTHCA_READ_TRIES; tries++) {
		u32 value = mthca_read_once(dev, offset);

		if (likely(value != U32_MAX)) {
			if (unlikely(tries))
				mthca_count(dev, MTHCA_CAUSE_READ_RETRIED);
			return value;
		}
		udelay(5);
	}
	mthca_fault(dev, MTHCA_CAUSE_LOST);
	return U32_MAX;
}

static u32 mthca_error_words(const struct mthca_dev *dev)
{
	return READ_ONCE(dev->error_buffer_valid) ? dev->fw.error_words : 0;
}

void mthca_check_error_buffer(struct mthca_dev *dev)
{
	u32 words = mthca_error_words(dev);

	for (u32 i = 0; i < words && !mthca_is_dead(dev); i++)
		if (mthca_read_reg(dev, dev->fw.error_buffer + i * sizeof(u32)))
			mthca_fault(dev, MTHCA_CAUSE_UNKNOWN);
}

/* pci_clear_master() updates bit fields, which is not safe from any context. */
static void mthca_cut_off(struct pci_dev *pdev)
{
	u16 command;

	pci_read_config_word(pdev, PCI_COMMAND, &command);
	if (PCI_POSSIBLE_ERROR(command))
		command = 0;
	command = (command & ~PCI_COMMAND_MASTER) | PCI_COMMAND_INTX_DISABLE;
	pci_write_config_word(pdev, PCI_COMMAND, command);

	/* The answer to a read pushes the card's last writes ahead of it. */
	pci_read_config_word(pdev, PCI_COMMAND, &command);
}

static void mthca_record_fault(struct mthca_dev *dev, enum mthca_cause cause, u32 words)
{
	struct mthca_fault_record *record = &dev->card->last_fault;
	enum mthca_cause reported;

	for (u32 i = 0; i < words; i++)
		record->buffer[i] = mthca_read_once(dev, dev->fw.error_buffer + i * sizeof(u32));

	/* Whatever was noticed first, the buffer explains it better. */
	reported = mthca_decode_error_buffer(record->buffer, words);
	record->cause = reported ?: cause;
	record->words = words;
	record->time = ktime_get_real_seconds();
	record->fw_version = dev->fw.version;
	record->history = dev->card->history;

	mthca_count(dev, record->cause);
	trace_mthca_fault(dev->card, record->cause);
}

static void mthca_kill(struct mthca_dev *dev, enum mthca_cause cause)
{
	WRITE_ONCE(dev->dead, true);
	mthca_cut_off(dev->pdev);

	for (int i = 0; i < MTHCA_CMD_SLOTS; i++)
		if (dev->cmd.slot[i].waiting)
			complete(&dev->cmd.slot[i].done);

	mthca_record_fault(dev, cause, pci_channel_offline(dev->pdev) ? 0 : mthca_error_words(dev));
	queue_work(dev->card->wq, &dev->report_work);
}

void mthca_fault(struct mthca_dev *dev, enum mthca_cause cause)
{
	unsigned long flags;

	spin_lock_irqsave(&dev->card->fault_lock, flags);
	if (!dev->dead)
		mthca_kill(dev, cause);
	spin_unlock_irqrestore(&dev->card->fault_lock, flags);
}

/* A card that died while starting has its record already. */
void mthca_note_start_failure(struct mthca_dev *dev)
{
	enum mthca_cause cause = dev->start_failure ?: MTHCA_CAUSE_START_FAILED;

	scoped_guard(spinlock_irq, &dev->card->fault_lock) {
		if (dev->dead)
			cause = dev->card->last_fault.cause;
		else
			mthca_record_fault(dev, cause, 0);
	}
	mthca_err(dev, "Failed to start: %s\n", mthca_causes[cause].text);
}

void mthca_note_event(struct mthca_dev *dev, u8 type, u8 subtype, u32 object)
{
	struct mthca_history *history = &dev->card->history;
	unsigned long flags;

	spin_lock_irqsave(&dev->card->fault_lock, flags);
	history->event[history->events++ % MTHCA_HISTORY] = (struct mthca_past_event){
		.type = type,
		.subtype = subtype,
		.object = object,
	};
	spin_unlock_irqrestore(&dev->card->fault_lock, flags);
}
