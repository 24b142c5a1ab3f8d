/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Command transport: posting through the HCR or the doorbell, and replying. */
#include "../base/base.h"
#include "../events/events.h"
#include "../faults/faults.h"
#include "../firmware/firmware.h"
#include "../memory/memory.h"
#include "../time/time.h"
#include "host.h"

enum {
    HCR_IN_PARAM = 0,
    HCR_IN_MOD = 2,
    HCR_OUT_PARAM = 3,
    HCR_TOKEN = 5,
    HCR_CONTROL = 6,
};

#define HCR_GO MASK(23, 23)
#define HCR_EVENT MASK(22, 22)

static void reply(IhCard *card, const IhCommand *cmd, uint8_t status)
{
    uint32_t *hcr = card->commands.hcr;

    if (cmd->by_event) {
        IhEvent event = {
            .type = IH_EVENT_COMMAND,
            .data = { cmd->token, 0, status, cmd->result >> 32, cmd->result },
        };

        ih_event(card, &event);
        return;
    }
    hcr[HCR_OUT_PARAM] = cmd->result >> 32;
    hcr[HCR_OUT_PARAM + 1] = cmd->result;
    hcr[HCR_CONTROL] = (uint32_t)status << 24 | bits(hcr[HCR_CONTROL], 22, 0);
}

static void complete(IhCard *card, IhCommand *cmd)
{
    uint8_t status = cmd->forced_status;

    card->commands.current = cmd;
    if (!status) {
        status = ih_cmd_execute(card, cmd);
    }
    if (cmd->result) {
        uint8_t result[8];

        put64(result, cmd->result);
        ih_lie(card, IH_LIE_REPLIES, result, sizeof(result));
        cmd->result = get64(result);
    }
    ih_trace(card, "command %s in_mod=%#x op_mod=%u in=%#" PRIx64
             " out=%#" PRIx64 " %s status=%#x", cmd->name,
             cmd->in_mod, cmd->op_mod, cmd->in_param, cmd->out_param,
             cmd->by_event ? "event" : "polled", status);
    if (cmd->by_event && !card->events.map[IH_EVENT_COMMAND]) {
        ih_violation(card, "command-event-unmapped",
                     "no EQ takes command completions");
    }
    card->commands.current = NULL;
    if (!card->dead) {
        reply(card, cmd, status);
    }
}

static void free_hcr(IhCard *card)
{
    card->commands.hcr[HCR_CONTROL] &= ~HCR_GO;
    card->commands.hcr_taken_at = IH_NEVER;
}

void ih_cmd_run(IhCard *card)
{
    IhCommands *commands = &card->commands;
    GList *next;

    if (!card->dead && ih_due(card, commands->hcr_taken_at)) {
        free_hcr(card);
    }
    if (ih_fault_active(card, IH_FAULT_STARVE)) {
        return;
    }
    for (GList *link = commands->pending.head; link && !card->dead;
         link = next) {
        IhCommand *cmd = link->data;

        next = link->next;
        if (ih_due(card, cmd->due + cmd->lateness)) {
            /* Go must be clear by the time the event is seen. */
            if (!next && commands->hcr_taken_at != IH_NEVER) {
                free_hcr(card);
            }
            g_queue_delete_link(&commands->pending, link);
            complete(card, cmd);
            g_free(cmd);
        }
    }
}

static bool may_queue(IhCard *card, const IhCommand *cmd)
{
    unsigned outstanding = 0;

    if (!cmd->by_event) {
        return true;
    }
    for (GList *link = card->commands.pending.head; link; link = link->next) {
        const IhCommand *other = link->data;

        outstanding += other->by_event;
        if (other->by_event && other->token == cmd->token) {
            ih_violation(card, "command-token-in-use", "%s has token %#x",
                         cmd->name, cmd->token);
        }
    }
    if (outstanding >= BIT(card->chip->log_max_commands)) {
        ih_violation(card, "command-limit", "%s is beyond the %u allowed",
                     cmd->name, outstanding);
        return false;
    }
    return true;
}

/* Firmware works on one command at a time, though not always on the oldest. */
static void take_turn(IhCard *card, IhCommand *cmd)
{
    GQueue *pending = &card->commands.pending;
    int64_t work = ih_delay(card, cmd->opcode == IH_OP_SYNC_TPT
                                      ? IH_DELAY_SYNC
                                      : IH_DELAY_COMMAND);
    IhCommand *other = NULL;

    if (!work) {
        cmd->due += IH_LATENCY;
        return;
    }
    card->times.firmware = MAX(card->times.firmware, cmd->due) + work;
    cmd->due = card->times.firmware;
    if (card->config.timing == IH_TIMING_RANDOM) {
        other = g_queue_peek_nth(pending,
                                 g_rand_int_range(card->times.random, 0,
                                                  pending->length + 1));
    }
    /* One that a fault holds back has had its turn. */
    if (other && other->due > ih_now(card)) {
        cmd->due = MAX(other->due, ih_now(card) + work);
        other->due = card->times.firmware;
        card->stats.overtaking_commands++;
    }
}

/* Returns false if firmware does not take the command. */
static bool post(IhCard *card, const uint32_t *words)
{
    IhCommand cmd = {
        .opcode = bits(words[HCR_CONTROL], 11, 0),
        .name = ih_cmd_name(bits(words[HCR_CONTROL], 11, 0)),
        .op_mod = bits(words[HCR_CONTROL], 15, 12),
        .by_event = words[HCR_CONTROL] & HCR_EVENT,
        .in_param = (uint64_t)words[HCR_IN_PARAM] << 32 |
                    words[HCR_IN_PARAM + 1],
        .in_mod = words[HCR_IN_MOD],
        .out_param = (uint64_t)words[HCR_OUT_PARAM] << 32 |
                     words[HCR_OUT_PARAM + 1],
        .token = bits(words[HCR_TOKEN], 31, 16),
        .bus_master = card->host->is_bus_master(card->opaque),
        .due = ih_now(card),
    };

    card->stats.commands++;
    card->commands.counts[cmd.opcode]++;
    card->stats.dead_commands += card->dead;
    ih_fault_on_command(card, &cmd);
    if (card->dead || ih_fault_active(card, IH_FAULT_GO_STUCK)) {
        ih_trace(card, "command %s unanswered", cmd.name);
        return false;
    }
    if (!may_queue(card, &cmd)) {
        return true;
    }
    if (cmd.opcode == IH_OP_SYNC_TPT) {
        ih_mr_sync_posted(card, &cmd);
    }
    /* Drivers give NOP little time, and a busy host runs timers late. */
    if (cmd.opcode != IH_OP_NOP) {
        take_turn(card, &cmd);
    } else if (!cmd.lateness && !ih_fault_active(card, IH_FAULT_STARVE)) {
        complete(card, &cmd);
        return true;
    }
    g_queue_push_tail(&card->commands.pending, g_memdup2(&cmd, sizeof(cmd)));
    ih_wake(card, cmd.due);
    return true;
}

static bool go_is_set(const IhCard *card)
{
    return card->commands.hcr[HCR_CONTROL] & HCR_GO;
}

uint32_t ih_hcr_read(IhCard *card, unsigned word)
{
    if (word != HCR_CONTROL) {
        return card->commands.hcr[word];
    }
    /* A guest that spins here need not wait for the host's timer. */
    if (go_is_set(card)) {
        ih_cmd_run(card);
    }
    return card->commands.hcr[word] |
           (ih_fault_active(card, IH_FAULT_GO_STUCK) ? HCR_GO : 0);
}

void ih_hcr_write(IhCard *card, unsigned word, uint32_t value)
{
    IhCommands *commands = &card->commands;
    int64_t taken_at;

    if (go_is_set(card)) {
        card->stats.dead_commands += card->dead && word == HCR_CONTROL;
        ih_violation(card, "hcr-busy", "write to word %u while go is set",
                     word);
        return;
    }
    if (word == HCR_CONTROL && !(value & HCR_GO)) {
        ih_violation(card, "hcr-without-go", "control word %#x", value);
        return;
    }
    commands->hcr[word] = value;
    if (word != HCR_CONTROL) {
        return;
    }
    taken_at = ih_now(card) + IH_LATENCY;
    if (!post(card, commands->hcr) || !(value & HCR_EVENT)) {
        return;
    }
    if (bits(value, 11, 0) == IH_OP_NOP) {
        free_hcr(card);
    } else {
        commands->hcr_taken_at = taken_at;
        ih_wake(card, taken_at);
    }
}

void ih_cmd_doorbell(IhCard *card, unsigned word, uint32_t value)
{
    IhCommands *commands = &card->commands;

    if (!card->config.command_doorbell) {
        ih_violation(card, "command-doorbell-absent", "word %u", word);
        return;
    }
    if (word != commands->doorbell_words) {
        ih_violation(card, "command-doorbell-order", "word %u in place of %u",
                     word, commands->doorbell_words);
        commands->doorbell_words = 0;
        return;
    }
    commands->doorbell[commands->doorbell_words++] = value;
    if (commands->doorbell_words < IH_COMMAND_DOORBELL_WORDS) {
        return;
    }
    commands->doorbell_words = 0;
    if (~commands->doorbell[HCR_CONTROL] & (HCR_GO | HCR_EVENT)) {
        ih_violation(card, "command-doorbell-polled", "control word %#x",
                     commands->doorbell[HCR_CONTROL]);
        return;
    }
    post(card, commands->doorbell);
}
