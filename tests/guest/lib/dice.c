// SPDX-License-Identifier: GPL-2.0-or-later

#include <stdlib.h>

#include "dice.h"

static __thread unsigned short state[3];

void dice_seed(uint32_t seed, uint32_t stream)
{
	uint64_t mixed = (uint64_t)seed << 32 | stream;

	/* The generator is linear, so neighbouring seeds would give related sequences. */
	for (int i = 0; i < 3; i++)
		mixed = (mixed ^ mixed >> 31) * 0x9e3779b97f4a7c15 + 1;
	for (size_t i = 0; i < ARRAY_SIZE(state); i++)
		state[i] = mixed >> 16 * (i + 1);
}

uint32_t any_word(void)
{
	return jrand48(state);
}

uint32_t below(uint32_t limit)
{
	return (uint64_t)any_word() * limit >> 32;
}

bool one_in(uint32_t chances)
{
	return !below(chances);
}

uint32_t spoilt(uint32_t value)
{
	uint32_t bit = 1U << below(32);

	switch (below(6)) {
	case 0:
		return value ^ bit;
	case 1:
		return value + below(5) - 2;
	case 2:
		return bit - below(2);
	case 3:
		return below(3) - 1;
	case 4:
		return below(70);
	default:
		return any_word();
	}
}
