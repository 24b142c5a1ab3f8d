/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command language of hcactl. */
#include "../base/base.h"
#include "../faults/faults.h"
#include "../ports/ports.h"
#include "host.h"

static bool run_fault(IhCard *card, char **words, GError **error)
{
    IhFaultOptions options;
    IhFaultKind kind;

    return ih_fault_parse(words, &kind, &options, error) &&
           ih_fault_set(card, kind, &options, error);
}

static bool run_clear(IhCard *card, const char *name, GError **error)
{
    IhFaultKind kind;

    if (!name) {
        for (kind = 0; kind < IH_FAULT_COUNT; kind++) {
            ih_fault_clear(card, kind);
        }
    } else if (ih_fault_parse_kind(name, &kind, error)) {
        ih_fault_clear(card, kind);
    } else {
        return false;
    }
    return true;
}

static bool run_plug(IhCard *card, GError **error)
{
    if (!ih_fault_active(card, IH_FAULT_REMOVE)) {
        return ih_fail(error, "the card is plugged in already");
    }
    ih_fault_clear(card, IH_FAULT_REMOVE);
    return true;
}

static IhPort *parse_port(IhCard *card, const char *text, GError **error)
{
    uint32_t number;

    if (!ih_parse_number("the port", text, 1, card->chip->ports, &number,
                         error)) {
        return NULL;
    }
    return ih_port(card, number);
}

static bool run_link(IhCard *card, char **words, GError **error)
{
    IhPort *port = parse_port(card, words[0], error);
    bool up = !strcmp(words[1], "up");

    if (!port) {
        return false;
    }
    if (!up && strcmp(words[1], "down")) {
        return ih_fail(error, "a link is up or down, not '%s'", words[1]);
    }
    ih_port_plug(card, port, up);
    return true;
}

static bool parse_addition(const char *word, uint64_t *additions,
                           GError **error)
{
    static const char *const names[IH_COUNTER_COUNT] = {
        [IH_TRANSMIT_WORDS] = "xmit-data",
        [IH_RECEIVE_WORDS] = "rcv-data",
        [IH_TRANSMIT_PACKETS] = "xmit-packets",
        [IH_RECEIVE_PACKETS] = "rcv-packets",
    };
    g_auto(GStrv) pair = g_strsplit(word, "=", 2);
    uint32_t value;

    for (IhCounter i = 0; i < IH_COUNTER_COUNT; i++) {
        if (g_strv_length(pair) != 2 || g_strcmp0(names[i], pair[0])) {
            continue;
        }
        if (!ih_parse_number(pair[0], pair[1], 0, UINT32_MAX, &value, error)) {
            return false;
        }
        additions[i] += value;
        return true;
    }
    return ih_fail(error,
                   "'%s' is not KEY=VALUE with a key that counters takes: "
                   "xmit-data rcv-data xmit-packets rcv-packets", word);
}

static bool run_counters(IhCard *card, char **words, GError **error)
{
    IhPort *port = parse_port(card, words[0], error);
    uint64_t additions[IH_COUNTER_COUNT] = { 0 };

    if (!port) {
        return false;
    }
    while (*++words) {
        if (!parse_addition(*words, additions, error)) {
            return false;
        }
    }
    for (IhCounter i = 0; i < IH_COUNTER_COUNT; i++) {
        port->counters[i] += additions[i];
    }
    return true;
}

bool ih_card_control(IhCard *card, char **words, GString *reply, GError **error)
{
    unsigned count = g_strv_length(words);

    if (count == 1 && !strcmp(words[0], "stats")) {
        ih_stats_print(card, reply);
        return true;
    }
    if (count >= 1 && !strcmp(words[0], "fault")) {
        return run_fault(card, words + 1, error);
    }
    if ((count == 1 || count == 2) && !strcmp(words[0], "clear")) {
        return run_clear(card, words[1], error);
    }
    if (count == 1 && !strcmp(words[0], "plug")) {
        return run_plug(card, error);
    }
    if (count == 3 && !strcmp(words[0], "link")) {
        return run_link(card, words + 1, error);
    }
    if (count >= 3 && !strcmp(words[0], "counters")) {
        return run_counters(card, words + 1, error);
    }
    return ih_fail(error, "expected stats, fault KIND [KEY=VALUE...], "
                          "clear [KIND], plug, link PORT up|down or "
                          "counters PORT KEY=VALUE...");
}
