// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The history of a card: its latest commands, events and faults. Each is a ring under
 * fatal.lock, and outlives resets.
 */

#include <rdma/ib_mad.h>

#include "base/base.h"

/* Routine commands are sent all the time and change no state on the card. */
static bool mthca_is_routine(const struct mthca_cmd *cmd)
{
	const struct ib_mad_hdr *mad = cmd->in;

	switch (cmd->opcode) {
	case MTHCA_OP_NOP:
	case MTHCA_OP_DIAG_RPRT:
	case MTHCA_OP_QUERY_QP:
	case MTHCA_OP_QUERY_SRQ:
		return true;
	case MTHCA_OP_MAD_IFC:
		return mad->method == IB_MGMT_METHOD_GET;
	default:
		return false;
	}
}

/**
 * mthca_note_command() - remember a command that is being posted
 * @card: the card, whose fatal.lock the caller holds
 * @cmd: the command
 *
 * If the previous command was a routine one that succeeded, its entry is overwritten, so
 * that routine commands do not push the others out of the ring.
 *
 * Return: the index for mthca_note_answer().
 */
u32 mthca_note_command(struct mthca_card *card, const struct mthca_cmd *cmd)
{
	struct mthca_history *history = &card->fatal.history;
	const struct mthca_past_command *last =
		&history->command[(history->commands - 1) % MTHCA_HISTORY];

	if (last->routine && last->answered && last->status == MTHCA_STATUS_OK)
		history->commands--;

	history->command[history->commands % MTHCA_HISTORY] = (struct mthca_past_command){
		.posted = ktime_get(),
		.opcode = cmd->opcode,
		.in_mod = cmd->in_mod,
		.routine = mthca_is_routine(cmd),
	};
	return history->commands++;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_note_command);

/* The caller holds fatal.lock. */
void mthca_note_answer(struct mthca_card *card, u32 index, u8 status)
{
	struct mthca_history *history = &card->fatal.history;
	struct mthca_past_command *command = &history->command[index % MTHCA_HISTORY];

	if (history->commands - index > MTHCA_HISTORY)
		return;
	command->answered = ktime_get();
	command->status = status;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_note_answer);

void mthca_note_event(struct mthca_dev *dev, u8 type, u8 subtype, u32 object)
{
	struct mthca_history *history = &dev->card->fatal.history;
	unsigned long flags;

	spin_lock_irqsave(&dev->card->fatal.lock, flags);
	history->event[history->events++ % MTHCA_HISTORY] = (struct mthca_past_event){
		.seen = ktime_get(),
		.type = type,
		.subtype = subtype,
		.object = object,
	};
	spin_unlock_irqrestore(&dev->card->fatal.lock, flags);
}

/**
 * mthca_note_fault() - add a fault to the card's log
 * @card: the card, whose fatal.lock the caller holds
 * @fault: with its cause and buffer; gets its number and times
 *
 * Starts that keep failing for the same cause share an entry, so that they do not push
 * the original fault out of the log.
 */
void mthca_note_fault(struct mthca_card *card, struct mthca_fault *fault)
{
	struct mthca_fault_log *log = &card->fatal.log;
	struct mthca_fault *latest = &log->fault[log->latest % MTHCA_HISTORY];

	fault->time = ktime_get_real_seconds();
	fault->seen = ktime_get();
	if (log->latest - log->recovered > 1 && latest->cause == fault->cause) {
		latest->repeats++;
		fault->number = log->latest;
		return;
	}

	fault->number = ++log->latest;
	log->fault[fault->number % MTHCA_HISTORY] = *fault;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_note_fault);

/* Whether the card has yet to come back from a fault. */
bool mthca_has_open_fault(struct mthca_card *card)
{
	bool open;

	spin_lock_irq(&card->fatal.lock);
	open = card->fatal.log.recovered != card->fatal.log.latest;
	spin_unlock_irq(&card->fatal.lock);
	return open;
}

/* Marks the open faults in the log as recovered, by @path. */
void mthca_close_faults(struct mthca_card *card, enum mthca_recovery_path path,
			const char *fallback_reason)
{
	struct mthca_fault_log *log = &card->fatal.log;
	u32 last;

	spin_lock_irq(&card->fatal.lock);
	/* If the card has died again already, the latest fault stays open. */
	last = log->latest - (mthca_is_dead(card->dev) && card->dev->catas.cause);
	log->recovered = max(log->recovered, mthca_history_start(log->latest));
	while (log->recovered < last) {
		struct mthca_fault *fault = &log->fault[++log->recovered % MTHCA_HISTORY];

		fault->path = path;
		fault->fallback_reason = fallback_reason;
		fault->recovery_ms = ktime_ms_delta(ktime_get(), fault->seen);
	}
	spin_unlock_irq(&card->fatal.lock);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_close_faults);

/**
 * mthca_next_fault() - read the card's log, oldest first
 * @card: the card
 * @fault: replaced by the fault after it; begin with the number 0
 *
 * Return: false if there is none.
 */
bool mthca_next_fault(struct mthca_card *card, struct mthca_fault *fault)
{
	const struct mthca_fault_log *log = &card->fatal.log;
	u32 number;
	bool found;

	spin_lock_irq(&card->fatal.lock);
	number = max(fault->number, mthca_history_start(log->latest)) + 1;
	found = number <= log->latest;
	if (found)
		*fault = log->fault[number % MTHCA_HISTORY];
	spin_unlock_irq(&card->fatal.lock);
	return found;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_next_fault);

/* Logs the commands and events of the latest dump. The card must be stopped. */
void mthca_log_history(struct mthca_card *card)
{
	const struct mthca_fault_dump *dump = &card->fatal.dump;
	const struct mthca_history *history = &dump->history;

	mthca_card_err(card, "Before fault %u (%s):\n", dump->fault.number,
		       mthca_causes[dump->fault.cause].name);

	for (u32 i = mthca_history_start(history->commands); i != history->commands; i++) {
		const struct mthca_past_command *command = &history->command[i % MTHCA_HISTORY];

		mthca_card_err(card, "  %lld us: %s (modifier 0x%x), %s\n",
			       ktime_us_delta(command->posted, dump->fault.seen),
			       mthca_opcode_name(command->opcode), command->in_mod,
			       command->answered ? mthca_status_name(command->status) :
						   "unanswered");
	}

	for (u32 i = mthca_history_start(history->events); i != history->events; i++) {
		const struct mthca_past_event *event = &history->event[i % MTHCA_HISTORY];

		mthca_card_err(card, "  %lld us: event %s, subtype %u, object 0x%06x\n",
			       ktime_us_delta(event->seen, dump->fault.seen),
			       mthca_event_name(event->type), event->subtype, event->object);
	}
}
