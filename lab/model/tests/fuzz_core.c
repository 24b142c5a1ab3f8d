/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The libFuzzer target. The sanitizers and its time limit are the judges. */
#include "nonsense.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size,
                               unsigned seed);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Rig rig;

    act_out_nonsense(&rig, data, size);
    rig_finish(&rig);
    return 0;
}

static void randomise(GRand *random, uint8_t *data, size_t len)
{
    while (len--) {
        *data++ = g_rand_int(random);
    }
}

/* Changes whole actions, so that the rest of a script keeps its meaning. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size,
                               unsigned seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    size_t count = size ? (size - 1) / ACTION_SIZE : 0;
    size_t index = g_rand_int_range(random, 0, count + 1);
    size_t wanted = g_rand_int_range(random, 1, 9);
    size_t added = MIN(wanted, (max_size - 1) / ACTION_SIZE - count);
    size_t following = (count - index) * ACTION_SIZE;
    uint8_t *action = data + 1 + index * ACTION_SIZE;
    unsigned how = g_rand_int_range(random, 0, 8);

    if (!size || how == 0) {
        randomise(random, data, 1);
    }
    if (how < 4 || !following) {
        memmove(action + added * ACTION_SIZE, action, following);
        randomise(random, action, added * ACTION_SIZE);
        count += added;
    } else if (how < 7) {
        size_t kept = g_rand_int_range(random, 2, 8);

        randomise(random, action + kept, how == 4 ? 1 : ACTION_SIZE - kept);
    } else {
        memmove(action, action + ACTION_SIZE, following - ACTION_SIZE);
        count--;
    }
    return 1 + count * ACTION_SIZE;
}
