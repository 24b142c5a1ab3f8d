/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card that lies: seeded damage to what it tells the kernel. */
#include "card.h"

static uint32_t damage(GRand *random, uint32_t word)
{
    unsigned byte = 8 * g_rand_int_range(random, 0, 4);

    switch (g_rand_int_range(random, 0, 6)) {
    case 0:
        return 0;
    case 1:
        return UINT32_MAX;
    case 2:
        return word + 1;
    case 3:
        return word ^ 1u << g_rand_int_range(random, 0, 32);
    case 4:
        return word ^ (uint32_t)g_rand_int_range(random, 1, 256) << byte;
    default:
        return g_rand_int(random);
    }
}

/* Prefers a word that says something, since most of a reply is reserved. */
static size_t choose_word(GRand *random, const uint8_t *data, size_t words)
{
    size_t word = g_rand_int_range(random, 0, words);

    for (int tries = 0; tries < 4 && !get32(data + 4 * word); tries++) {
        word = g_rand_int_range(random, 0, words);
    }
    return word;
}

static bool is_target(const IhCard *card, IhLieTarget target)
{
    const IhFaultOptions *options = &card->faults[IH_FAULT_LIE].options;

    if (options->only != IH_UNSET && options->only != target) {
        return false;
    }
    return target != IH_LIE_REPLIES || options->at == IH_UNSET ||
           options->at == card->commands.current->opcode;
}

void ih_lie(IhCard *card, IhLieTarget target, uint8_t *data, size_t len)
{
    const IhFaultOptions *options = &card->faults[IH_FAULT_LIE].options;
    GRand *random = card->lie_random;
    size_t word = options->word;

    if (!ih_fault_active(card, IH_FAULT_LIE) || !is_target(card, target) ||
        (uint32_t)g_rand_int_range(random, 0, 100) >= options->percent) {
        return;
    }
    if (word == IH_UNSET) {
        word = choose_word(random, data, len / 4);
    } else if (word >= len / 4) {
        return;
    }
    ih_fault_use(card, IH_FAULT_LIE);
    data += 4 * word;
    put32(data, options->has_value ? options->value
                                   : damage(random, get32(data)));
    ih_trace(card, "lie word=%zu value=%#x", word, get32(data));
    card->stats.lies++;
    card->has_lied = true;
}
