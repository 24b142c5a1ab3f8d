// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Commands
 *
 * A command is seven words written to the command register (HCR), the last of
 * which sets the go bit. Until the command EQ exists, the answer is polled
 * from the HCR. After that it arrives as an event with the command's token,
 * and several commands can be outstanding.
 *
 * A command cannot be cancelled, so after a timeout the card is declared dead. That cuts
 * its DMA, and a late answer can touch nothing. One timer watches all the commands that
 * wait for events, and is not cancelled by an answer, so that a burst of commands starts
 * it only once. A command is logged as overdue long before its timeout, and
 * device/witness.c then tests whether the card still carries traffic.
 */

#include <linux/delay.h>
#include <linux/dmapool.h>

#include "base/base.h"
#include "base/mmio.h"
#include "base/trace.h"
#include "firmware/cmd.h"

/* Doorbell traffic can starve the firmware, so every command gets this long. */
#define MTHCA_CMD_TIMEOUT	(60 * HZ)
#define MTHCA_CMD_OVERDUE	(5 * HZ)
#define MTHCA_OVERDUE_POLL_USECS	(100 * USEC_PER_MSEC)
#define MTHCA_IRQ_TEST_TIMEOUT	HZ

#define MTHCA_POLLED_TOKEN	0xffff

/* A command this slow is a reason to look at the error buffer. */
#define MTHCA_SLOW_USECS	8192
#define MTHCA_SLOW		usecs_to_jiffies(MTHCA_SLOW_USECS)
#define MTHCA_LONGEST_WATCH	(HZ / 4UL)

/* Where a command is written, and how it is answered. */
enum mthca_post_mode {
	MTHCA_POST_HCR_POLLED,
	MTHCA_POST_HCR_EVENT,
	MTHCA_POST_DOORBELL_EVENT,
};

static struct mthca_cmd_slot *mthca_try_get_slot(struct mthca_cmd_queue *queue)
{
	for (unsigned int i = 0; i < queue->slots; i++)
		if (!test_and_set_bit_lock(i, &queue->busy))
			return &queue->slot[i];
	return NULL;
}

static void mthca_put_slot(struct mthca_cmd_queue *queue, struct mthca_cmd_slot *slot)
{
	clear_bit_unlock(slot - queue->slot, &queue->busy);
	if (wq_has_sleeper(&queue->slot_freed))
		wake_up(&queue->slot_freed);
}

/* Of several commands that wait together, only the first is reported. */
static void mthca_begin_overdue(struct mthca_dev *dev, struct mthca_cmd *cmd)
{
	if (cmd->slow)
		return;
	cmd->slow = true;
	if (atomic_inc_return(&dev->card->health.slow_commands) > 1)
		return;

	mthca_count(dev, MTHCA_CAUSE_CMD_SLOW);
	mthca_warn(dev, "%s has had no answer for %d s; waiting up to %d s.\n",
		   mthca_opcode_name(cmd->opcode), MTHCA_CMD_OVERDUE / HZ, MTHCA_CMD_TIMEOUT / HZ);
	queue_work(dev->card->wq, &dev->card->health.work);
	mthca_wake_witness(dev);
}

static void mthca_end_overdue(struct mthca_dev *dev, struct mthca_cmd *cmd)
{
	cmd->slow = false;
	if (!atomic_dec_and_test(&dev->card->health.slow_commands) || mthca_is_dead(dev))
		return;

	mthca_info(dev, "The firmware answers again.\n");
	queue_work(dev->card->wq, &dev->card->health.work);
}

/* Returns -ETIMEDOUT if the go bit stays set, and -EIO if the card dies. */
static int mthca_wait_for_hcr(struct mthca_dev *dev, struct mthca_cmd *cmd, u32 *control)
{
	unsigned long start = jiffies;
	unsigned long pause = 2;

	while (!mthca_is_dead(dev)) {
		unsigned long waited = jiffies - start;

		*control = mthca_read_reg_checked(dev, MTHCA_REG_HCR_CONTROL);
		if (!(*control & MTHCA_HCR_GO))
			return 0;
		if (waited > MTHCA_CMD_TIMEOUT)
			return -ETIMEDOUT;
		if (waited >= MTHCA_CMD_OVERDUE)
			mthca_begin_overdue(dev, cmd);

		fsleep(cmd->slow ? MTHCA_OVERDUE_POLL_USECS : pause);
		if (pause < MTHCA_SLOW_USECS)
			pause *= 2;
		else
			mthca_check_error_buffer(dev);
	}
	return -EIO;
}

static int mthca_claim_hcr_or_reset(struct mthca_dev *dev, struct mthca_cmd *cmd)
{
	u32 control;
	int err;

	err = mthca_wait_for_hcr(dev, cmd, &control);
	if (err != -ETIMEDOUT)
		return err;

	mthca_err(dev, "%s not sent: the command register is still busy after %d s\n",
		  mthca_opcode_name(cmd->opcode), MTHCA_CMD_TIMEOUT / HZ);
	mthca_declare_dead(dev, MTHCA_CAUSE_HCR_STUCK);
	return -EAGAIN;
}

static int mthca_reset_on_timeout(struct mthca_dev *dev, const struct mthca_cmd *cmd)
{
	mthca_err(dev, "%s timed out after %d s\n", mthca_opcode_name(cmd->opcode),
		  MTHCA_CMD_TIMEOUT / HZ);
	mthca_declare_dead(dev, MTHCA_CAUSE_CMD_TIMEOUT);
	return -EBUSY;
}

static int mthca_post_cmd(struct mthca_dev *dev, struct mthca_cmd_slot *slot,
			  struct mthca_cmd *cmd, enum mthca_post_mode mode)
{
	bool by_event = mode != MTHCA_POST_HCR_POLLED;
	u64 in = cmd->in ? slot->in.dma : cmd->in_imm;
	u64 out = cmd->out || cmd->wants_out_box ? slot->out.dma : 0;
	/* The slot's number stays in the low bits, below a generation. */
	u16 token = slot->token + MTHCA_CMD_SLOTS;
	const u32 words[MTHCA_CMD_DOORBELL_WORDS] = {
		upper_32_bits(in), lower_32_bits(in), cmd->in_mod,
		upper_32_bits(out), lower_32_bits(out),
		FIELD_PREP(MTHCA_HCR_TOKEN, by_event ? token : MTHCA_POLLED_TOKEN),
		MTHCA_HCR_GO | (by_event ? MTHCA_HCR_EVENT : 0) |
			FIELD_PREP(MTHCA_HCR_OP_MOD, cmd->op_mod) | cmd->opcode,
	};

	spin_lock_irq(&dev->card->fatal.lock);
	if (mthca_is_dead(dev)) {
		spin_unlock_irq(&dev->card->fatal.lock);
		return -EIO;
	}

	reinit_completion(&slot->done);
	slot->token = token;
	slot->waiting = cmd;
	slot->answered = false;
	slot->expired = false;
	slot->posted = jiffies;
	slot->history_index = mthca_note_command(dev->card, cmd);

	if (by_event && !dev->cmd.watched) {
		dev->cmd.watched = true;
		mthca_start_timer(&dev->cmd.watchdog, MTHCA_SLOW);
	}

	if (mode == MTHCA_POST_DOORBELL_EVENT) {
		for (int i = 0; i < MTHCA_CMD_DOORBELL_WORDS; i++)
			writel(swab32(words[i]),
			       dev->cmd.doorbell_page + offset_in_page(dev->fw.cmd_doorbell[i]));
	} else {
		for (int i = 0; i < MTHCA_HCR_WORDS; i++)
			mthca_write_reg(dev, MTHCA_REG_HCR + i * sizeof(u32), words[i]);
	}
	spin_unlock_irq(&dev->card->fatal.lock);
	return 0;
}

static void mthca_deliver_answer(struct mthca_dev *dev, struct mthca_cmd_slot *slot, u8 status,
				 u64 result)
{
	mthca_note_answer(dev->card, slot->history_index, status);
	slot->waiting->status = status;
	slot->waiting->out_imm = result;
	slot->waiting = NULL;
	slot->answered = true;
	if (status == MTHCA_STATUS_OK)
		WRITE_ONCE(dev->cmd.last_success, jiffies);
	complete(&slot->done);
}

/**
 * mthca_cmd_answered() - hand an answer to the command that waits for it
 * @dev: the device
 * @token: names the command
 * @status: the firmware's
 * @result: the immediate output
 *
 * An answer that nobody waits for is counted as a stale event.
 */
void mthca_cmd_answered(struct mthca_dev *dev, u16 token, u8 status, u64 result)
{
	struct mthca_cmd_slot *slot = &dev->cmd.slot[token % MTHCA_CMD_SLOTS];
	unsigned long flags;

	spin_lock_irqsave(&dev->card->fatal.lock, flags);
	if (!slot->waiting || slot->token != token)
		mthca_count(dev, MTHCA_CAUSE_STALE_EVENT);
	else if (!mthca_is_dead(dev))
		mthca_deliver_answer(dev, slot, status, result);
	spin_unlock_irqrestore(&dev->card->fatal.lock, flags);
}

/* Stops waiting, and tells whether the answer came. */
static bool mthca_stop_waiting(struct mthca_dev *dev, struct mthca_cmd_slot *slot)
{
	spin_lock_irq(&dev->card->fatal.lock);
	slot->waiting = NULL;
	spin_unlock_irq(&dev->card->fatal.lock);
	return slot->answered;
}

static int mthca_run_polled(struct mthca_dev *dev, struct mthca_cmd_slot *slot,
			    struct mthca_cmd *cmd)
{
	u32 control, high, low;
	int err;

	guard(mutex)(&dev->cmd.hcr_mutex);
	err = mthca_claim_hcr_or_reset(dev, cmd);
	if (err)
		return err;
	err = mthca_post_cmd(dev, slot, cmd, MTHCA_POST_HCR_POLLED);
	if (err)
		return err;

	err = mthca_wait_for_hcr(dev, cmd, &control);
	if (err == -ETIMEDOUT)
		return mthca_reset_on_timeout(dev, cmd);
	if (err)
		return err;

	high = swab32(readl(dev->regs + MTHCA_REG_HCR_OUT));
	low = swab32(readl(dev->regs + MTHCA_REG_HCR_OUT + sizeof(u32)));
	mthca_cmd_answered(dev, slot->token, FIELD_GET(MTHCA_HCR_STATUS, control),
			   (u64)high << 32 | low);
	return 0;
}

static int mthca_post_event_cmd(struct mthca_dev *dev, struct mthca_cmd_slot *slot,
				struct mthca_cmd *cmd)
{
	int err;

	if (dev->cmd.doorbell_page && READ_ONCE(mthca_params.fw_cmd_doorbell))
		return mthca_post_cmd(dev, slot, cmd, MTHCA_POST_DOORBELL_EVENT);

	guard(mutex)(&dev->cmd.hcr_mutex);
	err = mthca_claim_hcr_or_reset(dev, cmd);
	if (err)
		return err;
	return mthca_post_cmd(dev, slot, cmd, MTHCA_POST_HCR_EVENT);
}

/*
 * Expires the commands that have timed out. Returns the longest wait in jiffies, or -1 if no
 * command is outstanding.
 */
static long mthca_check_cmd_timeouts(struct mthca_dev *dev)
{
	long longest = -1;

	for (int i = 0; i < MTHCA_CMD_SLOTS; i++) {
		struct mthca_cmd_slot *slot = &dev->cmd.slot[i];
		long waited = jiffies - slot->posted;

		if (!slot->waiting)
			continue;
		longest = max(longest, waited);
		if (waited >= MTHCA_CMD_OVERDUE)
			mthca_begin_overdue(dev, slot->waiting);
		if (waited > (slot->waiting->tests_interrupt ? MTHCA_IRQ_TEST_TIMEOUT :
							       MTHCA_CMD_TIMEOUT)) {
			slot->expired = true;
			complete(&slot->done);
		}
	}
	return longest;
}

static void mthca_watch_commands(struct timer_list *timer)
{
	struct mthca_dev *dev = timer_container_of(dev, timer, cmd.watchdog);
	long longest;

	scoped_guard(spinlock_irqsave, &dev->card->fatal.lock) {
		longest = mthca_check_cmd_timeouts(dev);
		dev->cmd.watched = longest >= 0;
		if (dev->cmd.watched)
			mthca_start_timer(timer, clamp_t(unsigned long, longest, MTHCA_SLOW,
							 MTHCA_LONGEST_WATCH));
	}
	if (longest >= (long)MTHCA_SLOW)
		mthca_check_error_buffer(dev);
}

static int mthca_run_by_event(struct mthca_dev *dev, struct mthca_cmd_slot *slot,
			      struct mthca_cmd *cmd)
{
	int err;

	err = mthca_post_event_cmd(dev, slot, cmd);
	if (err)
		return err;

	wait_for_completion(&slot->done);
	if (likely(!slot->expired))
		return 0;
	if (cmd->tests_interrupt)
		return -ETIMEDOUT;
	return mthca_reset_on_timeout(dev, cmd);
}

static int mthca_execute(struct mthca_dev *dev, struct mthca_cmd *cmd)
{
	struct mthca_cmd_queue *queue = &dev->cmd;
	struct mthca_cmd_slot *slot = NULL;
	int err;

	wait_event(queue->slot_freed, slot || (slot = mthca_try_get_slot(queue)));
	if (cmd->in)
		memcpy(slot->in.cpu, cmd->in, cmd->in_len);

	err = queue->run(dev, slot, cmd);

	/* This takes fatal.lock, so a card that is being declared dead has lost its DMA. */
	if (!mthca_stop_waiting(dev, slot) && !err)
		err = -EIO;
	if (unlikely(cmd->slow))
		mthca_end_overdue(dev, cmd);

	if (!err && !cmd->status && cmd->out)
		memcpy(cmd->out, slot->out.cpu, cmd->out_len);
	mthca_put_slot(queue, slot);
	return err;
}

static bool mthca_may_send(const struct mthca_dev *dev, const struct mthca_cmd *cmd)
{
	if (mthca_is_offline(dev) && mthca_is_restorer(dev))
		return true;
	if (cmd->installed)
		return mthca_is_installed(dev, cmd->installed);
	return !mthca_is_offline(dev);
}

/* online.access keeps a reset from starting between the check and the command. */
static int mthca_execute_if_allowed(struct mthca_dev *dev, struct mthca_cmd *cmd)
{
	int err = -EIO;

	if (!down_read_trylock(&dev->online.access))
		return err;
	if (mthca_may_send(dev, cmd))
		err = mthca_execute(dev, cmd);
	up_read(&dev->online.access);
	return err;
}

/**
 * mthca_cmd_run() - run a firmware command and wait for its answer
 * @dev: the device
 * @cmd: the command; its results are filled in
 *
 * Return: 0, the errno of the card's status, -EBUSY or -EAGAIN if the command timed out
 * and the card was declared dead, or -EIO with no status if the device is offline or the
 * card does not have the object.
 */
int mthca_cmd_run(struct mthca_dev *dev, struct mthca_cmd *cmd)
{
	u64 start = trace_mthca_command_enabled() ? ktime_get_ns() : 0;
	int err;

	cmd->status = MTHCA_STATUS_OK;
	err = mthca_execute_if_allowed(dev, cmd);
	trace_mthca_command(dev->card, cmd, err, start);
	if (err || likely(!cmd->status))
		return err;

	/* If a start fails, these statuses are its cause, whichever command got them. */
	if (cmd->status == MTHCA_STATUS_BAD_NVMEM)
		dev->start_failure = MTHCA_CAUSE_BAD_FLASH;
	if (cmd->status == MTHCA_STATUS_DDR_MEM_ERR)
		dev->start_failure = MTHCA_CAUSE_DDR_SETUP;

	if (cmd->status != cmd->usual_status) {
		mthca_count(dev, MTHCA_CAUSE_CMD_ERROR);
		mthca_warn_ratelimited(dev, "%s (modifier 0x%x) failed: %s (status 0x%02x)\n",
				       mthca_opcode_name(cmd->opcode), cmd->in_mod,
				       mthca_status_name(cmd->status), cmd->status);
	}
	return mthca_status_errno(cmd->status);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_cmd_run);

/**
 * mthca_cmd_set_by_event() - switch between polled commands and command events
 * @dev: the device
 * @by_event: the command EQ is ready
 *
 * No command may be running.
 */
void mthca_cmd_set_by_event(struct mthca_dev *dev, bool by_event)
{
	struct mthca_cmd_queue *queue = &dev->cmd;

	if (!by_event) {
		timer_delete_sync(&queue->watchdog);
		queue->watched = false;
	}
	queue->run = by_event ? mthca_run_by_event : mthca_run_polled;
	queue->slots = by_event ? min_t(u32, dev->fw.max_commands, MTHCA_CMD_SLOTS) : 1;

	/* Without the mapping, commands simply go through the HCR. */
	if (by_event && dev->fw.has_cmd_doorbell && !queue->doorbell_page)
		queue->doorbell_page = ioremap(pci_resource_start(dev->pdev, MTHCA_BAR_UAR) +
					       (dev->fw.cmd_doorbell[0] & PAGE_MASK), PAGE_SIZE);
}

static bool mthca_mailbox_alloc(struct mthca_cmd_queue *queue, struct mthca_mailbox *box)
{
	box->cpu = dma_pool_zalloc(queue->mailboxes, GFP_KERNEL, &box->dma);
	return box->cpu;
}

static void mthca_mailbox_free(struct mthca_cmd_queue *queue, struct mthca_mailbox *box)
{
	if (box->cpu)
		dma_pool_free(queue->mailboxes, box->cpu, box->dma);
}

int mthca_cmd_start(struct mthca_dev *dev)
{
	struct mthca_cmd_queue *queue = &dev->cmd;

	queue->last_success = jiffies;
	mutex_init(&queue->hcr_mutex);
	init_waitqueue_head(&queue->slot_freed);
	timer_setup(&queue->watchdog, mthca_watch_commands, 0);
	mthca_cmd_set_by_event(dev, false);

	queue->mailboxes = dma_pool_create("mthca_cmd", &dev->pdev->dev, MTHCA_MAILBOX_SIZE,
					   MTHCA_MAILBOX_SIZE, 0);
	if (!queue->mailboxes)
		return -ENOMEM;

	for (int i = 0; i < MTHCA_CMD_SLOTS; i++) {
		struct mthca_cmd_slot *slot = &queue->slot[i];

		slot->token = i;
		init_completion(&slot->done);
		if (!mthca_mailbox_alloc(queue, &slot->in) ||
		    !mthca_mailbox_alloc(queue, &slot->out)) {
			mthca_cmd_stop(dev);
			return -ENOMEM;
		}
	}
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_cmd_start);

void mthca_cmd_stop(struct mthca_dev *dev)
{
	struct mthca_cmd_queue *queue = &dev->cmd;

	for (int i = 0; i < MTHCA_CMD_SLOTS; i++) {
		mthca_mailbox_free(queue, &queue->slot[i].in);
		mthca_mailbox_free(queue, &queue->slot[i].out);
	}
	dma_pool_destroy(queue->mailboxes);
	if (queue->doorbell_page)
		iounmap(queue->doorbell_page);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_cmd_stop);
