/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading choices out of a script of nonsense. */
#ifndef INFINIHOST_TESTS_ACTOR_H
#define INFINIHOST_TESTS_ACTOR_H

#include "scene.h"

#define DATA 0x700000

typedef struct Actor {
    Scene scene;
    /* The current action's bytes, and what it is about. */
    const uint8_t *script, *end;
    Side *side;
    Node *node;
    unsigned kind;
    Qp *qp;
} Actor;

typedef void Action(Actor *actor);

/* actor.c. Once the action's bytes have run out, they read as zero. */
unsigned byte(Actor *actor);
unsigned below(Actor *actor, unsigned limit);
bool rarely(Actor *actor);
/* Mostly values that mean something to the card. */
uint32_t word(Actor *actor);
void damage(Actor *actor, uint8_t *data, size_t len);
void maybe_damage(Actor *actor, uint8_t *data, size_t len);
#define ONE_OF(actor, values) (values)[below(actor, G_N_ELEMENTS(values))]

/* nonsense_commands.c */
Action repeat_command, send_other_command, restart_card, remake_qp,
    make_second_eq, modify_qp, ask_agent;
/* Sends a command as it is, whatever comes of it. */
void tell(Actor *actor, unsigned opcode, unsigned op_mod, uint64_t in,
          uint32_t in_mod);
void make_mad(Actor *actor, uint8_t *mad);

#endif
