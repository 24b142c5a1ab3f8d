/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Frames to and from the cards, in the format of qemu/cable.c.
 *
 * Links lose nothing: while one card is behind, no card is read. A card that
 * has stalled loses its packets instead, as at the end of a head-of-queue life.
 */
#include <err.h>
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../core/bytes.h"
#include "daemon.h"

#define HEADER_SIZE 4
#define READ_SIZE (64 * 1024)
#define FULL_SIZE (256 * 1024)
#define STALL_TIME IH_SECOND

static int64_t stalls_at(const Socket *socket)
{
    return socket->outgoing->len >= FULL_SIZE
               ? socket->last_progress + STALL_TIME
               : IH_NEVER;
}

int64_t daemon_paused_until(const Daemon *daemon)
{
    int64_t until = 0;

    for (unsigned card = 0; card < daemon->card_count; card++) {
        int64_t when = stalls_at(&daemon->sockets[card]);

        if (when != IH_NEVER) {
            until = MAX(until, when);
        }
    }
    return until;
}

static int64_t host_now(void *opaque G_GNUC_UNUSED)
{
    return daemon_now();
}

static bool host_transmit(void *opaque, unsigned card, IhFrameKind kind,
                          unsigned port, const uint8_t *data, size_t len)
{
    Socket *socket = &((Daemon *)opaque)->sockets[card];
    uint8_t header[HEADER_SIZE] = { kind, port };

    if (socket->fd < 0 ||
        (kind == IH_FRAME_PACKET && stalls_at(socket) <= daemon_now())) {
        return false;
    }
    if (!socket->outgoing->len) {
        socket->last_progress = daemon_now();
    }
    put16(header + 2, len);
    g_byte_array_append(socket->outgoing, header, sizeof(header));
    g_byte_array_append(socket->outgoing, data, len);
    return true;
}

static void host_log(void *opaque G_GNUC_UNUSED, const char *line)
{
    fprintf(stderr, "%s\n", line);
}

const IhFabricHost daemon_host = {
    .now = host_now,
    .transmit = host_transmit,
    .log = host_log,
};

void daemon_add_socket(Daemon *daemon, int fd)
{
    daemon->sockets[daemon->card_count++] = (Socket) {
        .fd = fd,
        .incoming = g_byte_array_new(),
        .outgoing = g_byte_array_new(),
    };
}

static void write_capture(Daemon *daemon, const GByteArray *bytes)
{
    if (bytes->len && (!fwrite(bytes->data, bytes->len, 1, daemon->capture) ||
                       fflush(daemon->capture))) {
        err(EXIT_FAILURE, "cannot write the capture");
    }
}

void daemon_start_capture(Daemon *daemon, FILE *file)
{
    g_autoptr(GByteArray) header = g_byte_array_new();

    daemon->capture = file;
    ih_capture_header(header);
    write_capture(daemon, header);
}

static void take_frames(Daemon *daemon, unsigned card, GByteArray *incoming)
{
    g_autoptr(GByteArray) records = g_byte_array_new();
    size_t used = 0;

    while (incoming->len - used >= HEADER_SIZE) {
        const uint8_t *header = incoming->data + used;
        const uint8_t *data = header + HEADER_SIZE;
        size_t len = get16(header + 2);

        if (incoming->len - used - HEADER_SIZE < len) {
            break;
        }
        if (daemon->capture && header[0] == IH_FRAME_PACKET) {
            ih_capture_packet(records, g_get_real_time() * IH_MICROSECOND, card,
                              data, len);
        }
        ih_fabric_receive(daemon->fabric, card, header[0], header[1], data,
                          len);
        used += HEADER_SIZE + len;
    }
    g_byte_array_remove_range(incoming, 0, used);
    write_capture(daemon, records);
}

void daemon_read(Daemon *daemon, unsigned card)
{
    Socket *socket = &daemon->sockets[card];
    uint8_t data[READ_SIZE];
    ssize_t len = recv(socket->fd, data, sizeof(data), MSG_DONTWAIT);

    if (len > 0) {
        g_byte_array_append(socket->incoming, data, len);
        take_frames(daemon, card, socket->incoming);
    } else if (len == 0 || errno != EAGAIN) {
        close(socket->fd);
        socket->fd = -1;
        g_byte_array_set_size(socket->outgoing, 0);
        ih_fabric_lose_card(daemon->fabric, card);
    }
}

/* A socket that has failed is left for daemon_read() to close. */
void daemon_write(Socket *socket)
{
    GByteArray *outgoing = socket->outgoing;
    ssize_t len;

    if (!outgoing->len) {
        return;
    }
    len = send(socket->fd, outgoing->data, outgoing->len,
               MSG_DONTWAIT | MSG_NOSIGNAL);
    if (len > 0) {
        g_byte_array_remove_range(outgoing, 0, len);
        socket->last_progress = daemon_now();
    }
}
