/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whatever seeded nonsense did to the cards, a reset must mend it. */
#include "nonsense.h"
#include "test.h"

#define QUICK_ROUNDS 100
#define THOROUGH_ROUNDS 2000
#define SCRIPT_SIZE (1 + 64 * ACTION_SIZE)

static void test_nonsense(void)
{
    unsigned rounds = g_test_thorough() ? THOROUGH_ROUNDS : QUICK_ROUNDS;
    uint64_t violations = 0, completions = 0;

    for (unsigned seed = 0; seed < rounds; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        uint8_t script[SCRIPT_SIZE];
        Rig rig;
        Qp a, b;

        for (size_t i = 0; i < sizeof(script); i++) {
            script[i] = g_rand_int(random);
        }
        act_out_nonsense(&rig, script, sizeof(script));
        violations += node_stat(&rig.a, "violations");
        completions += node_stat(&rig.a, "completions");

        connect_pair(&rig, RC, &a, &b);
        post_send(&a, (Request) { .opcode = WRITE });
        rig_run(&rig, 100 * MILLISECOND); /* one kind of card loses packets */
        expect_completion(&a, 0);
        rig_finish(&rig);
    }
    g_assert_cmpuint(violations, >, rounds);
    g_assert_cmpuint(completions, >, rounds);
}

void add_random_tests(void)
{
    g_test_add_func("/random/nonsense", test_nonsense);
}
