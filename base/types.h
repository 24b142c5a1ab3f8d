/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Faults: their causes, the record kept of one, and declaring the card dead. */

#ifndef MTHCA_FAULT_H
#define MTHCA_FAULT_H

#include <linux/ktime.h>
#include <linux/types.h>

struct mthca_card;
struct mthca_dev;

enum mthca_fault_class {
	MTHCA_CLASS_TRANSIENT,
	MTHCA_CLASS_FATAL,
	MTHCA_CLASS_LOST,
	MTHCA_CLASS_START,
};

enum mthca_cause {
	MTHCA_CAUSE_NONE,

	/* Reported in the catastrophic error buffer. */
	MTHCA_CAUSE_INTERNAL,
	MTHCA_CAUSE_UPLINK,
	MTHCA_CAUSE_DDR_DATA,
	MTHCA_CAUSE_PARITY,
	MTHCA_CAUSE_UNKNOWN,

	MTHCA_CAUSE_CMD_TIMEOUT,
	MTHCA_CAUSE_HCR_STUCK,
	MTHCA_CAUSE_DESTROY_FAILED,
	MTHCA_CAUSE_EQ_OVERFLOW,
	MTHCA_CAUSE_ECC_OVERFLOW,
	MTHCA_CAUSE_FATAL_EVENT,
	MTHCA_CAUSE_COMPLETION_LOST,
	MTHCA_CAUSE_PCI_ERROR,
	MTHCA_CAUSE_TEST,

	MTHCA_CAUSE_LOST,

	MTHCA_CAUSE_RESET_FAILED,
	MTHCA_CAUSE_BAD_FLASH,
	MTHCA_CAUSE_DDR_SETUP,
	MTHCA_CAUSE_NO_INTERRUPT,
	MTHCA_CAUSE_START_FAILED,

	MTHCA_CAUSE_READ_RETRIED,
	MTHCA_CAUSE_CMD_ERROR,
	MTHCA_CAUSE_ECC_CORRECTED,
	MTHCA_CAUSE_CQ_OVERRUN,
	MTHCA_CAUSE_CQ_ACCESS,
	MTHCA_CAUSE_SRQ_ERROR,
	MTHCA_CAUSE_STALE_EVENT,
	MTHCA_CAUSE_UNKNOWN_EVENT,
	MTHCA_CAUSE_BAD_CQE,

	MTHCA_NUM_CAUSES
};

struct mthca_cause_info {
	enum mthca_fault_class class;
	const char *name;	/* for programs */
	const char *text;	/* for the log */
};

extern const struct mthca_cause_info mthca_causes[MTHCA_NUM_CAUSES];

#define MTHCA_HISTORY		16
#define MTHCA_MAX_ERROR_WORDS	64

struct mthca_past_command {
	u32 in_mod;
	u16 opcode;
	u8 status;
	bool answered;
};

struct mthca_past_event {
	u32 object;
	u8 type;
	u8 subtype;
};

/* The latest commands and asynchronous events. The counts run freely. */
struct mthca_history {
	struct mthca_past_command command[MTHCA_HISTORY];
	struct mthca_past_event event[MTHCA_HISTORY];
	u32 commands;
	u32 events;
};

struct mthca_fault_record {
	enum mthca_cause cause;
	time64_t time;
	u64 fw_version;
	u32 words;
	u32 buffer[MTHCA_MAX_ERROR_WORDS];
	struct mthca_history history;
};

const char *mthca_class_name(enum mthca_fault_class class);
enum mthca_cause mthca_decode_error_buffer(const u32 *buffer, u32 words);
u32 mthca_read_reg(struct mthca_dev *dev, u32 offset);
void mthca_check_error_buffer(struct mthca_dev *dev);
void mthca_fault(struct mthca_dev *dev, enum mthca_cause cause);
void mthca_note_start_failure(struct mthca_dev *dev);
void mthca_note_event(struct mthca_dev *dev, u8 type, u8 subtype, u32 object);

#endif
