/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The requests of mthca_lab/switches.py. A NODE is a switch's name or a card's
 * number, which counts from 0 in the order of the requests.
 *
 *   card DESCRIPTOR
 *   switch NAME PORTS NODE-GUID SYSTEM-GUID DESCRIPTION [sdr|ddr]
 *   cable NODE PORT NODE PORT WIDTH sdr|ddr
 *   capture FILE
 *   control NAME WORD...
 */
#include <errno.h>

#include "../core/base/base.h"
#include "daemon.h"

static bool add_card(Daemon *daemon, const char *descriptor, GError **error)
{
    uint32_t fd;

    if (daemon->card_count == IH_MAX_FABRIC_CARDS) {
        return ih_fail(error, "at most %u cards fit", IH_MAX_FABRIC_CARDS);
    }
    if (!ih_parse_number("the descriptor", descriptor, 0, INT_MAX, &fd,
                         error)) {
        return false;
    }
    daemon_add_socket(daemon, fd);
    return true;
}

static bool add_switch(Daemon *daemon, char **words, GError **error)
{
    IhSwitchConfig config = {
        .name = words[0],
        .description = words[4],
        .ddr = !g_strcmp0(words[5], "ddr"),
    };

    if (!ih_parse_number("the ports", words[1], 1, IH_MAX_SWITCH_PORTS,
                         &config.ports, error) ||
        !ih_parse_guid("the GUID", words[2], &config.node_guid, error) ||
        !ih_parse_guid("the GUID", words[3], &config.system_guid, error)) {
        return false;
    }
    g_hash_table_insert(daemon->switches, g_strdup(config.name),
                        ih_fabric_add_switch(daemon->fabric, &config));
    return true;
}

static bool parse_end(Daemon *daemon, char **words, IhEnd *end, GError **error)
{
    *end = (IhEnd) { .sw = g_hash_table_lookup(daemon->switches, words[0]) };
    if (!end->sw &&
        (!ih_parse_number("", words[0], 0, UINT32_MAX, &end->card, NULL) ||
         end->card >= daemon->card_count)) {
        return ih_fail(error, "there is no node '%s'", words[0]);
    }
    return ih_parse_number("the port", words[1], 1, IH_MAX_SWITCH_PORTS,
                           &end->port, error);
}

static bool add_cable(Daemon *daemon, char **words, GError **error)
{
    unsigned limits = (strcmp(words[4], "1") ? 0 : IH_ONLY_1X) |
                      (strcmp(words[5], "sdr") ? 0 : IH_ONLY_SDR);
    IhEnd a, b;

    return parse_end(daemon, words, &a, error) &&
           parse_end(daemon, words + 2, &b, error) &&
           ih_fabric_add_cable(daemon->fabric, a, b, limits, error);
}

static bool capture(Daemon *daemon, const char *path, GError **error)
{
    FILE *file = fopen(path, "w");

    if (!file) {
        return ih_fail(error, "cannot create %s: %s", path, g_strerror(errno));
    }
    daemon_start_capture(daemon, file);
    return true;
}

static bool control(Daemon *daemon, char **words, GString *reply,
                    GError **error)
{
    IhSwitch *sw = g_hash_table_lookup(daemon->switches, words[0]);

    return sw ? ih_switch_control(sw, words + 1, reply, error)
              : ih_fail(error, "there is no switch '%s'", words[0]);
}

bool daemon_request(Daemon *daemon, char **words, GString *reply,
                    GError **error)
{
    unsigned count = g_strv_length(words);

    if (count == 2 && !strcmp(words[0], "card")) {
        return add_card(daemon, words[1], error);
    }
    if ((count == 6 || count == 7) && !strcmp(words[0], "switch")) {
        return add_switch(daemon, words + 1, error);
    }
    if (count == 7 && !strcmp(words[0], "cable")) {
        return add_cable(daemon, words + 1, error);
    }
    if (count == 2 && !strcmp(words[0], "capture")) {
        return capture(daemon, words[1], error);
    }
    if (count >= 2 && !strcmp(words[0], "control")) {
        return control(daemon, words + 1, reply, error);
    }
    return ih_fail(error, "there is no such request");
}
