/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The command queue, and what the firmware's queries tell. */

#ifndef MTHCA_FIRMWARE_TYPES_H
#define MTHCA_FIRMWARE_TYPES_H

#include <linux/completion.h>
#include <linux/mutex.h>
#include <linux/timer.h>
#include <linux/wait.h>

#include "formats/commands.h"
#include "formats/registers.h"

#define MTHCA_CMD_SLOTS		16
#define MTHCA_BOARD_ID_SIZE	64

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
 * @installed: if the command is about an object that may not be on the card, its stamp
 * @wants_out_box: the card writes an output mailbox even though @out is NULL
 * @tests_interrupt: time out after a second, without declaring the card dead
 * @usual_status: an expected error status, which is returned but not logged or counted
 * @slow: the operator has been told that the answer is overdue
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
	const struct mthca_stamp *installed;
	bool wants_out_box;
	bool tests_interrupt;
	u8 usual_status;
	bool slow;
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
	struct mthca_cmd *waiting;	/* under the card's fatal.lock */
	unsigned long posted;		/* jiffies */
	u32 history_index;
	u16 token;
	bool answered;
	bool expired;
};

struct mthca_cmd_queue {
	/* Posts a command and waits for its answer: by polling, or for its event. */
	int (*run)(struct mthca_dev *dev, struct mthca_cmd_slot *slot, struct mthca_cmd *cmd);
	struct mutex hcr_mutex;		/* one writer of the HCR at a time */
	wait_queue_head_t slot_freed;
	unsigned long busy;
	unsigned int slots;
	unsigned long last_success;	/* jiffies */
	struct timer_list watchdog;
	bool watched;			/* @watchdog is pending or running; under fatal.lock */
	void __iomem *doorbell_page;
	struct dma_pool *mailboxes;
	struct mthca_cmd_slot slot[MTHCA_CMD_SLOTS];
};

/* Registers are offsets in their BAR, checked against its size. */
struct mthca_fw_info {
	u64 version;
	u32 pages;
	u32 max_commands;
	u32 error_buffer;
	u32 error_words;
	bool has_intx;
	u32 intx_clear;
	u32 eq_arm;
	u32 eq_consumer;
	bool has_cmd_doorbell;
	u32 cmd_doorbell[MTHCA_CMD_DOORBELL_WORDS];
	u64 ddr_start;
	u64 ddr_limit;		/* where the firmware's own area begins */
	bool ddr_hidden;
	u8 intx_pin;
	u32 revision;
	char board_id[MTHCA_BOARD_ID_SIZE];
};

/* The first @reserved objects of each kind belong to the firmware. */
struct mthca_resource_limit {
	u32 max;
	u32 reserved;
	u32 entry_size;
};

struct mthca_limits {
	struct mthca_resource_limit qp, srq, cq, eq, mpt, mgm, uar;
	u32 qpc_ext_size;
	u64 max_mtts;		/* entries; mem-free only */
	u32 reserved_mtts;	/* entries */
	u32 reserved_pds;
	u32 qp_depth;
	u32 srq_depth;
	u32 cq_depth;
	u32 eq_size;
	u32 wqe_size;
	u32 sges;
	u32 srq_sges;
	u32 max_rd_atomic;
	u32 caps;
	u64 icm_size;
	u16 rates;
	u16 gids;
	u16 pkeys;
	u8 ports;
	u8 mtu;
	u8 widths;
	u8 vls;
	u8 ack_delay;
	u8 min_page_shift;
	bool memory_extensions;	/* only logged: no opcode for their WQEs is known */
};

/* For devlink, from the latest start in which QUERY_ADAPTER succeeded. */
struct mthca_identity {
	u64 fw_version;
	char board_id[MTHCA_BOARD_ID_SIZE];
};

#endif
