/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Any string of bytes, acted out as a guest and a cable that misbehave. */
#ifndef INFINIHOST_TESTS_NONSENSE_H
#define INFINIHOST_TESTS_NONSENSE_H

#include "rig.h"

/* The first byte chooses the cards. Then each action has this many. */
#define ACTION_SIZE 32

/* Starts @rig, and leaves both cards freshly reset and their logs empty. */
void act_out_nonsense(Rig *rig, const uint8_t *script, size_t len);

#endif
