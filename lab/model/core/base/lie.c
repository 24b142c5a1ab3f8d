/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card that lies: seeded damage to what it tells the kernel. */
#include "../state/mad.h"
#include "base.h"

#define OP_MAD_IFC 0x024
#define EVENT_TYPE 1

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

static bool is_target(const IhCard *card, IhLieTarget target,
                      const uint8_t *data)
{
    const IhFaultOptions *options = &card->faults[IH_FAULT_LIE].options;

    if (options->only != IH_UNSET && options->only != target) {
        return false;
    }
    if (options->type != IH_UNSET &&
        (target != IH_LIE_EVENTS || data[EVENT_TYPE] != options->type)) {
        return false;
    }
    if (options->attribute &&
        (target != IH_LIE_REPLIES ||
         card->commands.current->opcode != OP_MAD_IFC ||
         get16(data + MAD_ATTRIBUTE) != options->attribute)) {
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
    uint32_t truth, lie;

    if (!ih_fault_active(card, IH_FAULT_LIE) ||
        !is_target(card, target, data) ||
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
    truth = get32(data);
    lie = options->has_value ? options->value : damage(random, truth);
    put32(data, (truth & ~options->mask) | (lie & options->mask));
    ih_trace(card, "lie word=%zu value=%#x", word, get32(data));
    card->stats.lies++;
    card->has_lied = true;
}
