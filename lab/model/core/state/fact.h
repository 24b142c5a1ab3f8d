/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Facts: a normalised account of what software asks of the card.
 *
 * Each is logged once, as "SUBJECT: ASPECT". Two runs of one workload must give
 * the same set, so no fact holds a count, a time, an address or anything else
 * that an allocator or a race decides. Noting one changes nothing in the card.
 */
#ifndef INFINIHOST_STATE_FACT_H
#define INFINIHOST_STATE_FACT_H

#include "cmd.h"

typedef struct IhFacts {
    GHashTable *seen; /* NULL unless the card's key asks for facts */
    char last_step[48]; /* of bring-up or tear-down */
} IhFacts;

/* How much of a field's value a fact keeps. */
typedef enum IhFieldKind {
    IH_FIELD_EXACT,
    IH_FIELD_NUMBER, /* zero or not */
    IH_FIELD_KEY, /* zero, or the kind of region */
    IH_FIELD_OPAQUE, /* nothing */
} IhFieldKind;

/* Bits @high to @low of the word at @offset, and @more whole words. */
typedef struct IhField {
    const char *name; /* NULL ends a layout */
    IhFieldKind kind;
    uint16_t offset;
    uint8_t high, low, more;
} IhField;

#define IH_EXACT(name, ...) { name, IH_FIELD_EXACT, __VA_ARGS__, 0 }
#define IH_NUMBER(name, ...) { name, IH_FIELD_NUMBER, __VA_ARGS__, 0 }
#define IH_FLAG(name, offset, bit) IH_EXACT(name, offset, bit, bit)
#define IH_KEY(name, offset) { name, IH_FIELD_KEY, offset, 31, 0, 0 }
#define IH_WORDS(name, offset, words) \
    { name, IH_FIELD_NUMBER, offset, 31, 0, (words) - 1 }
#define IH_ADDRESS(name, offset) IH_WORDS(name, offset, 2)
#define IH_OPAQUE(offset, words) \
    { "", IH_FIELD_OPAQUE, offset, 31, 0, (words) - 1 }
#define IH_OPAQUE_BITS(...) { "", IH_FIELD_OPAQUE, __VA_ARGS__, 0 }

#endif
