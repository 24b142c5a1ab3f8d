/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The transport of firmware commands. */

#ifndef MTHCA_CMD_H
#define MTHCA_CMD_H

#include <linux/completion.h>
#include <linux/mutex.h>
#include <linux/timer.h>
#include <linux/wait.h>

#include "mthca_hw.h"

#define MTHCA_CMD_SLOTS	16

struct mthca_dev;

/**
 * struct mthca_cmd - one firmware command
 * @opcode: what to do
 * @op_mod: the opcode modifier
 * @in_mod: the input modifier
 * @in_imm: the input parameter, unless @in is given
 * @in: copied to the input mailbox
 * @in_len: its size
 * @out: filled from the output mailbox on success
 * @out_len: its size
 * @wants_out_box: the card writes an output mailbox even though @out is NULL
 * @tests_interrupt: give up early, and without condemning the card
 * @usual_status: a refusal that is no news: returned, but not logged
 * @status: the card's answer
 * @out_imm: the immediate result
 */
struct mthca_cmd {
	enum mthca_opcode opcode;
	u8 op_mod;
	u32 in_mod;
	u64 in_imm;
	const void *in;
	size_t in_len;
	void *out;
	size_t out_len;
	bool wants_out_box;
	bool tests_interrupt;
	u8 usual_status;
	u8 status;
	u64 out_imm;
};

struct mthca_mailbox {
	void *cpu;
	dma_addr_t dma;
};

/* Slots own their mailboxes, so that no command can fail for lack of memory. */
struct mthca_cmd_slot {
	struct mthca_mailbox in;
	struct mthca_mailbox out;
	struct completion done;
	struct mthca_cmd *waiting;	/* under the card's fault_lock */
	unsigned long posted;		/* jiffies */
	u32 history_index;
	u16 token;
	bool answered;
	bool expired;
};

struct mthca_cmd_queue {
	int (*execute)(struct mthca_dev *dev, struct mthca_cmd *cmd);
	struct mutex hcr_mutex;		/* one writer of the HCR at a time */
	wait_queue_head_t slot_freed;
	unsigned long busy;
	unsigned int slots;
	bool by_event;
	unsigned long last_answer;	/* jiffies */
	struct timer_list watchdog;	/* pending while an event is awaited */
	void __iomem *doorbell_page;
	struct dma_pool *mailboxes;
	struct mthca_cmd_slot slot[MTHCA_CMD_SLOTS];
};

int mthca_cmd_start(struct mthca_dev *dev);
void mthca_cmd_stop(struct mthca_dev *dev);
void mthca_cmd_set_by_event(struct mthca_dev *dev, bool by_event);
int mthca_cmd_run(struct mthca_dev *dev, struct mthca_cmd *cmd);
void mthca_cmd_answered(struct mthca_dev *dev, u16 token, u8 status, u64 result);

const char *mthca_opcode_name(enum mthca_opcode opcode);
const char *mthca_status_name(u8 status);
int mthca_status_errno(u8 status);

#endif
