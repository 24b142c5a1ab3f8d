/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Module parameters, the causes of faults, and the dump that is kept of one. */

#ifndef MTHCA_BASE_TYPES_H
#define MTHCA_BASE_TYPES_H

#include <linux/ktime.h>
#include <linux/pci.h>
#include <linux/rwsem.h>
#include <linux/spinlock.h>
#include <linux/wait.h>

enum mthca_fastreg_mode {
	MTHCA_FASTREG_OFF,
	MTHCA_FASTREG_AUTO,	/* for all but the clients of file systems */
	MTHCA_FASTREG_ALL,
};

struct mthca_params {
	int num_qp;
	int rdb_per_qp;
	int num_cq;
	int num_mcg;
	int num_mpt;
	int num_mtt;
	int log_mtts_per_seg;
	int num_udav;
	int msi_x;
	int tune_pci;
	int fw_cmd_doorbell;
	int catas_reset_disable;
	int debug_level;
	int catas_poll_ms;
	unsigned int num_comp_vectors;
	enum mthca_fastreg_mode fast_registration;
	bool large_pages;
	bool diag_counters;
	bool wide_port_counters;
	bool num_mtt_auto;
	bool idle_nop;
	bool like_stock;
	bool recover_in_place;
};

extern const struct mthca_params mthca_default_params;
extern struct mthca_params mthca_params;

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
	MTHCA_CAUSE_NOP_REFUSED,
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
	MTHCA_CAUSE_CMD_SLOW,
	MTHCA_CAUSE_TEARDOWN_REFUSED,
	MTHCA_CAUSE_ECC_CORRECTED,
	MTHCA_CAUSE_ECC_OVERFLOW,
	MTHCA_CAUSE_FATAL_EVENT,
	MTHCA_CAUSE_EQ_FLOODED,
	MTHCA_CAUSE_CQ_OVERRUN,
	MTHCA_CAUSE_CQ_ACCESS,
	MTHCA_CAUSE_SRQ_ERROR,
	MTHCA_CAUSE_STALE_EVENT,
	MTHCA_CAUSE_UNKNOWN_EVENT,
	MTHCA_CAUSE_BAD_CQE,
	MTHCA_CAUSE_COMPLETION_LOST,

	MTHCA_NUM_CAUSES
};

struct mthca_cause_info {
	enum mthca_fault_class class;
	const char *name;	/* for programs */
	const char *text;	/* for the log */
	bool from_error_buffer;
};

#define MTHCA_HISTORY		16
#define MTHCA_MAX_ERROR_WORDS	64

struct mthca_past_command {
	ktime_t posted;
	ktime_t answered;	/* 0 while it has no answer */
	u32 in_mod;
	u16 opcode;
	u8 status;
	bool routine;
};

struct mthca_past_event {
	ktime_t seen;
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

enum mthca_recovery_path {
	MTHCA_PATH_NONE,	/* the card is not back yet */
	MTHCA_PATH_IN_PLACE,
	MTHCA_PATH_NEW_DEVICE,
};

/**
 * struct mthca_fault - a fatal error, or a start that failed
 * @number: counts the card's faults from 1
 * @cause: why
 * @time: by the wall clock
 * @seen: by the monotonic clock
 * @repeats: further starts that failed for the same cause
 * @words: in @buffer
 * @buffer: the catastrophic error buffer
 * @path: how the card came back
 * @fallback_reason: why that was not in place, or NULL
 * @recovery_ms: how long it took
 */
struct mthca_fault {
	u32 number;
	enum mthca_cause cause;
	time64_t time;
	ktime_t seen;
	u32 repeats;
	u32 words;
	u32 buffer[MTHCA_MAX_ERROR_WORDS];
	enum mthca_recovery_path path;
	const char *fallback_reason;
	u64 recovery_ms;
};

struct mthca_fault_log {
	struct mthca_fault fault[MTHCA_HISTORY];	/* by number, modulo the size */
	u32 latest;
	u32 recovered;		/* the faults up to this number are recovered */
};

struct mthca_fault_dump {
	struct mthca_fault fault;
	u64 fw_version;
	struct mthca_history history;
};

struct mthca_fatal {
	spinlock_t lock;	/* orders commands against the card's death; the fields below */
	struct mthca_history history;
	struct mthca_fault_log log;
	struct mthca_fault_dump dump;	/* of the latest fault */
};

/*
 * The value of dev->epoch when an object was installed on the card. Each death of the card
 * raises the epoch, so every older stamp then means "not installed".
 */
struct mthca_stamp {
	u32 epoch;
};

/* The card does not have the object. */
#define MTHCA_STAMP_NONE	((struct mthca_stamp){ 0 })
/* The queue is being taken off the card: ring no doorbell for it, but do not flush it yet. */
#define MTHCA_STAMP_LEAVING	((struct mthca_stamp){ U32_MAX })

/* See base/state.c. Each state allows less than the one before. */
enum mthca_dev_state {
	MTHCA_DEV_ONLINE,
	MTHCA_DEV_KERNEL_ONLY,
	MTHCA_DEV_RESTORING,
	MTHCA_DEV_DEAD,
};

/* What the next reset, or the one that is due, does with the device. */
enum mthca_plan {
	MTHCA_PLAN_NEW_DEVICE,
	MTHCA_PLAN_IN_PLACE_LATER,	/* after a back-off or by the operator: processes get EIO */
	MTHCA_PLAN_IN_PLACE,
};

/**
 * struct mthca_online - what blocks verbs and commands during a reset
 * @plan: for the next reset; under the fatal lock
 * @fallback_reason: for the log, when @plan is a new device
 * @restorer: the task that is putting the objects back
 * @verbs: read-held by a verb, and write-held while the kernel's objects are restored
 * @access: read-held by a command
 * @outcome: where processes wait
 * @epoch_page: what processes see of all this; under the fatal lock
 */
struct mthca_online {
	enum mthca_plan plan;
	const char *fallback_reason;
	struct task_struct *restorer;
	struct rw_semaphore verbs;
	struct rw_semaphore access;
	wait_queue_head_t outcome;
	u32 *epoch_page;
};

/* What a chip reset clears in a PCI function. */
struct mthca_saved_config {
	struct pci_dev *pdev;
	struct pci_saved_state *state;
	u32 split_control[2];	/* of a PCI-X bridge */
};

#endif
