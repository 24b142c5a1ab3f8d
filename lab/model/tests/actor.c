/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "actor.h"

unsigned byte(Actor *actor)
{
    return actor->script < actor->end ? *actor->script++ : 0;
}

unsigned below(Actor *actor, unsigned limit)
{
    return byte(actor) % limit;
}

bool rarely(Actor *actor)
{
    return below(actor, 8) == 7;
}

uint32_t word(Actor *actor)
{
    const Qp *qp = actor->qp;
    const uint32_t meaningful[] = {
        0, 1, UINT32_MAX, PD, DATA, SRQ_NUMBER, actor->node->dma_key, qp->key,
        qp->number, qp->cq.number, qp->number << 8 | 2, FIRST_PSN,
    };
    uint32_t value = 0;

    switch (below(actor, 4)) {
    case 0:
        return ONE_OF(actor, meaningful);
    case 1:
        return byte(actor);
    case 2:
        return 1u << below(actor, 32);
    default:
        for (int i = 0; i < 4; i++) {
            value = value << 8 | byte(actor);
        }
        return value;
    }
}

void damage(Actor *actor, uint8_t *data, size_t len)
{
    unsigned at = 4 * below(actor, len / 4), how = byte(actor);
    uint8_t *target;

    /* Most words that are zero are reserved. */
    while (how & 0x20 && !get32(data + at) && at + 8 <= len) {
        at += 4;
    }
    target = data + at;
    if ((how & 0xc0) == 0xc0) {
        put32(target, how & 1 ? UINT32_MAX : 0);
    } else if (how & 0x80) {
        put32(target, word(actor));
    } else if (how & 0x40) {
        target[how % 4] = byte(actor);
    } else {
        put32(target, get32(target) ^ 1u << how % 32);
    }
}

void maybe_damage(Actor *actor, uint8_t *data, size_t len)
{
    static const uint8_t counts[] = { 0, 0, 0, 0, 1, 1, 2, 4 };

    for (unsigned n = ONE_OF(actor, counts); n; n--) {
        damage(actor, data, len);
    }
}
