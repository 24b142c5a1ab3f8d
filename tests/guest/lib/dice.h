/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Seeded choices. Each thread has its own sequence. */
#ifndef TEST_DICE_H
#define TEST_DICE_H

#include <stdbool.h>
#include <stdint.h>

#include "cases.h"

#define PICK(array) ((array)[below(ARRAY_SIZE(array))])

void dice_seed(uint32_t seed, uint32_t stream);
uint32_t any_word(void);
uint32_t below(uint32_t limit);
bool one_in(uint32_t chances);
/* A value near this one, or at one of the edges where checks go wrong. */
uint32_t spoilt(uint32_t value);

#endif
