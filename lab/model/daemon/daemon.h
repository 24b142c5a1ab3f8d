/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The process that runs the switches, between the QEMUs of a fabric's hosts. */
#ifndef INFINIHOST_DAEMON_H
#define INFINIHOST_DAEMON_H

#include <stdio.h>

#include "../switch/fabric.h"

/* The socket to one card. */
typedef struct Socket {
    int fd; /* negative once it has closed */
    GByteArray *incoming, *outgoing;
    int64_t last_progress; /* when @outgoing was last empty or written */
} Socket;

typedef struct Daemon {
    IhFabric *fabric;
    GHashTable *switches; /* by name */
    Socket sockets[IH_MAX_FABRIC_CARDS];
    unsigned card_count;
    FILE *capture;
} Daemon;

static inline int64_t daemon_now(void)
{
    return g_get_monotonic_time() * IH_MICROSECOND;
}

/* requests.c */
bool daemon_request(Daemon *daemon, char **words, GString *reply,
                    GError **error);

/* sockets.c */
extern const IhFabricHost daemon_host;
void daemon_add_socket(Daemon *daemon, int fd);
void daemon_start_capture(Daemon *daemon, FILE *file);
void daemon_read(Daemon *daemon, unsigned card);
void daemon_write(Socket *socket);
/* The time until which the cards must wait for a slow one to catch up. */
int64_t daemon_paused_until(const Daemon *daemon);

#endif
