/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The daemon's loop, which ends when its standard input closes.
 *
 * That is a socket of packets. A request is words that each end in NUL. Its
 * reply is '+' and the output, or '-' and the error.
 */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon.h"

#define MAX_REQUEST 8192

static GStrv split_words(const char *text, size_t len)
{
    GPtrArray *words = g_ptr_array_new();

    for (const char *word = text; word < text + len; word += strlen(word) + 1) {
        g_ptr_array_add(words, g_strdup(word));
    }
    g_ptr_array_add(words, NULL);
    return (GStrv)g_ptr_array_free(words, false);
}

/* False if there will be no more. */
static bool serve_request(Daemon *daemon)
{
    char text[MAX_REQUEST + 1] = { 0 };
    ssize_t len = recv(STDIN_FILENO, text, MAX_REQUEST, 0);
    g_autoptr(GString) reply = g_string_new("+");
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) words = NULL;

    if (len <= 0) {
        return false;
    }
    words = split_words(text, len);
    if (!daemon_request(daemon, words, reply, &error)) {
        g_string_printf(reply, "-%s", error->message);
    }
    return send(STDIN_FILENO, reply->str, reply->len, MSG_NOSIGNAL) > 0;
}

static int milliseconds_until(int64_t when)
{
    return CLAMP((when - daemon_now()) / IH_MILLISECOND + 1, 0, INT_MAX);
}

/* Sends what it can, and waits for more to do. The last entry is for input. */
static void wait_for_work(Daemon *daemon, struct pollfd *fds)
{
    int64_t wake_at = ih_fabric_run(daemon->fabric), paused_until;
    unsigned count = daemon->card_count;
    bool paused;

    for (unsigned card = 0; card < count; card++) {
        daemon_write(&daemon->sockets[card]);
    }
    paused_until = daemon_paused_until(daemon);
    paused = paused_until > daemon_now();
    if (paused) {
        wake_at = MIN(wake_at, paused_until);
    }
    for (unsigned card = 0; card < count; card++) {
        const Socket *socket = &daemon->sockets[card];

        fds[card] = (struct pollfd) {
            .fd = socket->fd,
            .events = (paused ? 0 : POLLIN) |
                      (socket->outgoing->len ? POLLOUT : 0),
        };
    }
    fds[count] = (struct pollfd) { .fd = STDIN_FILENO, .events = POLLIN };
    if (poll(fds, count + 1, milliseconds_until(wake_at)) < 0 &&
        errno != EINTR) {
        err(EXIT_FAILURE, "poll");
    }
}

int main(void)
{
    static struct pollfd fds[IH_MAX_FABRIC_CARDS + 1];
    static Daemon daemon;

    daemon.fabric = ih_fabric_new(&daemon_host, &daemon);
    daemon.switches = g_hash_table_new(g_str_hash, g_str_equal);
    do {
        wait_for_work(&daemon, fds);
        for (unsigned card = 0; card < daemon.card_count; card++) {
            if (fds[card].revents & ~POLLOUT) {
                daemon_read(&daemon, card);
            }
        }
    } while (!fds[daemon.card_count].revents || serve_request(&daemon));
    return EXIT_SUCCESS;
}
