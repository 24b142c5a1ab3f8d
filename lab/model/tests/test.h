/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the unit tests have in common. */
#ifndef INFINIHOST_TESTS_TEST_H
#define INFINIHOST_TESTS_TEST_H

#include "scene.h"

/* A test runs once for each family, on a rig that is checked for violations. */
typedef void RigTest(Rig *rig);
void rig_add_test(const char *path, RigTest *test);
/* The same for one kind of card. */
void rig_add_test_for(const char *path, const char *card, RigTest *test);

/* Claims the log's lines, which must all be of this kind and name. */
void expect_logged(Node *node, const char *kind, const char *name);
#define expect_violation(node, name) expect_logged(node, "violation", name)

void add_command_tests(void);
void add_config_tests(void);
void add_diag_tests(void);
void add_explain_tests(void);
void add_fact_tests(void);
void add_fault_tests(void);
void add_management_tests(void);
void add_memory_tests(void);
void add_packet_tests(void);
void add_queue_tests(void);
void add_random_tests(void);
void add_remap_tests(void);
void add_switch_tests(void);
void add_timing_tests(void);
void add_transport_tests(void);
void add_violation_tests(void);

#endif
