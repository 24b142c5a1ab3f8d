/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Interrupts a child process at one instruction of the provider, by single steps. */
#ifndef TEST_STEPS_H
#define TEST_STEPS_H

#include <stdbool.h>
#include <sys/types.h>

/* In the child: a signal handler calls @interrupt after @steps of the provider's instructions. */
void steps_begin(int steps, void (*interrupt)(void));
/* Returns whether it came to that. */
bool steps_end(void);

/* The parent calls this after the fork, with the same @steps. */
void steps_attend(pid_t child, int steps);

#endif
