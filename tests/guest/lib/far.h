/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A server in a child process, in the network namespace "far". */
#ifndef TEST_FAR_H
#define TEST_FAR_H

/* Returns once @serve has called far_is_ready(). */
void far_start(void (*serve)(void));
void far_is_ready(void);
/* The server must still be running. */
void far_stop(void);

#endif
