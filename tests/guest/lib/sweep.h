/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Make this thread's Nth allocation fail, or card 0's Nth command. Needs the debug kernel. */
#ifndef TEST_SWEEP_H
#define TEST_SWEEP_H

#include <stdbool.h>

struct sweep {
	const char *name;
	void (*arm)(int nth);
	/* Tells whether the fault has struck. */
	bool (*disarm)(void);
	bool kills;
};

/* "allocations", "commands" or "deaths"; NULL for any other name. */
const struct sweep *sweep_named(const char *name);

/* Sets fail-nth of each thread that may recover a card. Tells whether any had counted down to 0. */
bool set_workers(int nth);
/* Kills card 0, and returns early in the second that its reset takes. */
void kill_and_await_reset(void);
/* Fail the nth step of the start that follows that reset. Returns whether there was one. */
bool fail_during_restart(const struct sweep *sweep, int nth);

#endif
