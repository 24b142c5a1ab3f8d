/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What hcactl can ask of a switch. */
#include "../core/base/base.h"
#include "switch.h"

static void print_stats(const IhSwitchStats *stats, GString *reply)
{
#define PRINT(name) \
    g_string_append_printf(reply, #name "=%" PRIu64 "\n", stats->name)
    PRINT(packets_forwarded);
    PRINT(packets_dropped);
    PRINT(smps);
    PRINT(link_changes);
    PRINT(traps_sent);
    PRINT(traps_repressed);
#undef PRINT
}

static bool run_link(IhSwitch *sw, char **words, GError **error)
{
    bool up = !strcmp(words[1], "up");
    uint32_t number;

    if (!ih_parse_number("the port", words[0], 1, sw->port_count, &number,
                         error)) {
        return false;
    }
    if (!up && strcmp(words[1], "down")) {
        return ih_fail(error, "a link is up or down, not '%s'", words[1]);
    }
    if (!sw->ports[number].far.port) {
        return ih_fail(error, "port %u of %s has no cable", number, sw->name);
    }
    ih_switch_port_plug(sw, &sw->ports[number], up);
    return true;
}

bool ih_switch_control(IhSwitch *sw, char **words, GString *reply,
                       GError **error)
{
    unsigned count = g_strv_length(words);

    if (count == 1 && !strcmp(words[0], "stats")) {
        print_stats(&sw->stats, reply);
        return true;
    }
    if (count == 3 && !strcmp(words[0], "link")) {
        return run_link(sw, words + 1, error);
    }
    return ih_fail(error, "a switch takes stats or link PORT up|down");
}
