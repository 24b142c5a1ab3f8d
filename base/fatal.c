// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Fatal errors
 *
 * Any layer, in any context, may call mthca_declare_dead(). It marks the card dead,
 * cuts its DMA and interrupts, wakes whoever waits for a command and dumps
 * what is known, all under one lock. Commands are posted under the same lock,
 * so none reaches a dead card, and whoever sees one fail for that reason may
 * free memory at once. The rest happens in mthca_catas.c, from a work item.
 */

#include <linux/delay.h>

#include "base/base.h"
#include "base/trace.h"

#define MTHCA_READ_TRIES	3

/* A word of all ones is an aborted PCI read, and does not count as a firmware report. */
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
EXPORT_SYMBOL_IF_KUNIT(mthca_decode_error_buffer);

static u32 mthca_read_reg(struct mthca_dev *dev, u32 offset)
{
	return swab32(readl(dev->regs + offset));
}

/**
 * mthca_read_reg_checked() - read a register that is never all ones
 * @dev: the device
 * @offset: in BAR 0
 *
 * If it keeps reading all ones, the card has left the bus and is declared dead.
 *
 * Return: the value, in CPU order.
 */
u32 mthca_read_reg_checked(struct mthca_dev *dev, u32 offset)
{
	for (int tries = 0; tries < MTHCA_READ_TRIES; tries++) {
		u32 value = mthca_read_reg(dev, offset);

		if (likely(value != U32_MAX)) {
			if (unlikely(tries))
				mthca_count(dev, MTHCA_CAUSE_READ_RETRIED);
			return value;
		}
		udelay(5);
	}
	mthca_declare_dead(dev, MTHCA_CAUSE_LOST);
	return U32_MAX;
}

static u32 mthca_error_words(const struct mthca_dev *dev)
{
	return READ_ONCE(dev->catas.buffer_valid) ? dev->fw.error_words : 0;
}

static void mthca_check_error_words(struct mthca_dev *dev, u32 words)
{
	for (u32 i = 0; i < words && !mthca_is_dead(dev); i++)
		if (mthca_read_reg_checked(dev, dev->fw.error_buffer + i * sizeof(u32)))
			mthca_declare_dead(dev, MTHCA_CAUSE_UNKNOWN);
}

/**
 * mthca_check_error_buffer() - look at the catastrophic error buffer
 * @dev: the device
 *
 * The card is declared dead if there is a report in it. Any context.
 */
void mthca_check_error_buffer(struct mthca_dev *dev)
{
	mthca_check_error_words(dev, mthca_error_words(dev));
}
EXPORT_SYMBOL_IF_KUNIT(mthca_check_error_buffer);

/* Like mthca_check_error_buffer(), with one read. Misses a report whose first word is zero. */
void mthca_check_first_error_word(struct mthca_dev *dev)
{
	mthca_check_error_words(dev, min(mthca_error_words(dev), 1U));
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

	/* Reading back flushes the card's posted DMA writes to memory. */
	pci_read_config_word(pdev, PCI_COMMAND, &command);
}

/*
 * Returns the number of words read. Stops early if the first ones are all ones, because each
 * read of a card that has left the bus may take a bus timeout.
 */
static u32 mthca_read_error_buffer(struct mthca_dev *dev, u32 *buffer, u32 words)
{
	u32 i, ones = U32_MAX;

	for (i = 0; i < words && (i < MTHCA_READ_TRIES || ones != U32_MAX); i++) {
		buffer[i] = mthca_read_reg(dev, dev->fw.error_buffer + i * sizeof(u32));
		ones &= buffer[i];
	}
	return i;
}

/* Returns the cause that it has recorded. */
static enum mthca_cause mthca_save_dump(struct mthca_dev *dev, enum mthca_cause cause, u32 words)
{
	struct mthca_fault_dump *dump = &dev->card->fatal.dump;
	struct mthca_fault *fault = &dump->fault;
	enum mthca_cause reported;

	words = mthca_read_error_buffer(dev, fault->buffer, words);

	/* A report in the error buffer is more specific than the caller's cause. */
	reported = mthca_decode_error_buffer(fault->buffer, words);
	fault->cause = reported ?: cause;
	fault->words = words;
	mthca_note_fault(dev->card, fault);
	dump->fw_version = dev->fw.version;
	dump->history = dev->card->fatal.history;

	mthca_count(dev, fault->cause);
	trace_mthca_fault(dev->card, fault->cause);
	return fault->cause;
}

static void mthca_mark_dead(struct mthca_dev *dev, enum mthca_cause cause)
{
	u32 words = pci_channel_offline(dev->pdev) ? 0 : mthca_error_words(dev);

	mthca_cut_off(dev->pdev);

	/* After the cut-off: a task that sees the new state or epoch may free DMA memory. */
	dev->catas.died_in = dev->state;
	WRITE_ONCE(dev->state, MTHCA_DEV_DEAD);
	/* Pairs with mthca_stamp_now(): the new epoch is never seen with the old state. */
	smp_store_release(&dev->epoch, dev->epoch + 1);
	mthca_publish_epoch(dev);

	for (int i = 0; i < MTHCA_CMD_SLOTS; i++)
		if (dev->cmd.slot[i].waiting)
			complete(&dev->cmd.slot[i].done);

	if (cause)
		cause = mthca_save_dump(dev, cause, words);
	dev->catas.cause = cause;
	queue_work(dev->card->wq, &dev->catas.report_work);
}

/**
 * mthca_declare_dead() - declare the card dead, which leads to its reset
 * @dev: the device
 * @cause: why
 *
 * Cuts its DMA and interrupts and wakes all who wait for a command. May be called
 * from any context. Only the first cause counts.
 */
void mthca_declare_dead(struct mthca_dev *dev, enum mthca_cause cause)
{
	unsigned long flags;

	spin_lock_irqsave(&dev->card->fatal.lock, flags);
	if (!mthca_is_dead(dev))
		mthca_mark_dead(dev, cause);
	spin_unlock_irqrestore(&dev->card->fatal.lock, flags);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_declare_dead);

/* Like mthca_declare_dead(), for a card that is to be reset though it has no fault. */
void mthca_cut_off_for_reset(struct mthca_dev *dev)
{
	mthca_declare_dead(dev, MTHCA_CAUSE_NONE);
}

/* Logs a failed start, and saves a dump unless mthca_declare_dead() has saved one. */
void mthca_note_start_failure(struct mthca_dev *dev)
{
	enum mthca_cause cause = dev->start_failure ?: MTHCA_CAUSE_START_FAILED;

	scoped_guard(spinlock_irq, &dev->card->fatal.lock)
		cause = dev->catas.cause ?: mthca_save_dump(dev, cause, 0);
	mthca_err(dev, "Failed to start: %s\n", mthca_causes[cause].text);
}
