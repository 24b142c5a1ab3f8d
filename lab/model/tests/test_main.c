/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "test.h"

typedef struct Case {
    RigTest *test;
    const char *card;
} Case;

static void run_case(const void *data)
{
    const Case *c = data;
    Rig rig;

    rig_start(&rig, c->card);
    c->test(&rig);
    rig_finish(&rig);
}

void rig_add_test_for(const char *path, const char *card, RigTest *test)
{
    g_autofree char *full_path = g_strjoin("/", path, card, NULL);
    Case c = { test, card };

    g_test_add_data_func_full(full_path, g_memdup2(&c, sizeof(c)), run_case,
                              g_free);
}

void rig_add_test(const char *path, RigTest *test)
{
    rig_add_test_for(path, "sinai", test);
    rig_add_test_for(path, "tavor", test);
}

void expect_logged(Node *node, const char *kind, const char *name)
{
    g_autofree char *pattern =
        g_strdup_printf("%s card=? name=%s *", kind, name);

    if (!node->log->len) {
        g_error("nothing was logged in place of '%s'", pattern);
    }
    for (unsigned i = 0; i < node->log->len; i++) {
        if (!g_pattern_match_simple(pattern, node->log->pdata[i])) {
            g_error("'%s' is not '%s'", (char *)node->log->pdata[i], pattern);
        }
    }
    g_ptr_array_set_size(node->log, 0);
    /* For "make check", which wants this line for every name. */
    g_test_message("provoked %s", name);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_config_tests();
    add_packet_tests();
    add_command_tests();
    add_memory_tests();
    add_remap_tests();
    add_queue_tests();
    add_management_tests();
    add_transport_tests();
    add_timing_tests();
    add_diag_tests();
    add_explain_tests();
    add_fact_tests();
    add_fault_tests();
    add_violation_tests();
    add_switch_tests();
    add_random_tests();
    return g_test_run();
}
