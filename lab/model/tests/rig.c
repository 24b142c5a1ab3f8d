/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <sys/mman.h>

#include "rig.h"

#define GUARD_SIZE (1u << 20)

static int64_t host_now(void *opaque)
{
    return ((Node *)opaque)->rig->now;
}

static void host_wake_at(void *opaque, int64_t when)
{
    ((Node *)opaque)->wake_at = when;
}

static bool host_stall(void *opaque, int64_t duration)
{
    Node *node = opaque;

    node->stalled += node->can_stall * duration;
    return node->can_stall;
}

static unsigned host_max_read_request(void *opaque)
{
    return ((Node *)opaque)->max_read_request;
}

static bool host_is_bus_master(void *opaque)
{
    return ((Node *)opaque)->bus_master;
}

static bool host_dma(void *opaque, uint64_t addr, void *buf, size_t len,
                     bool write)
{
    Node *node = opaque;

    node->rig->fuel--;
    if (!range_within(addr, len, 0, RAM_SIZE) ||
        (node->revoked_page && addr / 4096 == node->revoked_page / 4096)) {
        return false;
    }
    memcpy(write ? node->ram + addr : buf, write ? buf : node->ram + addr, len);
    return true;
}

static uint64_t host_bar_address(void *opaque G_GNUC_UNUSED, unsigned bar)
{
    return bar == IH_BAR_DDR ? DDR_ADDRESS
                             : REGISTERS_ADDRESS - bar * IH_UAR_SIZE;
}

static void host_set_intx(void *opaque, bool level)
{
    ((Node *)opaque)->intx = level;
}

static void host_send_message(void *opaque, unsigned vector)
{
    ((Node *)opaque)->messages[vector]++;
}

static void host_clear_config(void *opaque)
{
    ((Node *)opaque)->config_clears++;
}

static void host_report_bus_error(void *opaque, bool fatal G_GNUC_UNUSED)
{
    ((Node *)opaque)->bus_errors++;
}

static void host_set_present(void *opaque, bool present)
{
    ((Node *)opaque)->present = present;
}

static void host_transmit(void *opaque, IhFrameKind kind, unsigned port,
                          const uint8_t *data, size_t len)
{
    Node *node = opaque;
    Rig *rig = node->rig;

    rig->fuel--;
    if (kind == IH_FRAME_PACKET) {
        unsigned number = rig->packets++;

        if (number < 64 && rig->drop_mask & BIT(number)) {
            return;
        }
    }
    ih_card_receive(node->peer->card, kind, port, data, len);
}

static bool host_cable_is_full(void *opaque G_GNUC_UNUSED)
{
    return false;
}

static int64_t host_far_room_at(void *opaque, unsigned port)
{
    return ih_card_room_at(((Node *)opaque)->peer->card, port);
}

static void host_log(void *opaque, const char *line)
{
    Node *node = opaque;

    g_ptr_array_add(g_str_has_prefix(line, "fact ") ? node->facts : node->log,
                    g_strdup(line));
}

static const IhHost host = {
    .now = host_now,
    .wake_at = host_wake_at,
    .stall = host_stall,
    .is_bus_master = host_is_bus_master,
    .max_read_request = host_max_read_request,
    .dma = host_dma,
    .bar_address = host_bar_address,
    .set_intx = host_set_intx,
    .send_message = host_send_message,
    .clear_config = host_clear_config,
    .report_bus_error = host_report_bus_error,
    .set_present = host_set_present,
    .transmit = host_transmit,
    .cable_is_full = host_cable_is_full,
    .far_room_at = host_far_room_at,
    .log = host_log,
};

/* Much quicker than ASan's allocator, since only the pages used cost time. */
static uint8_t *map_memory(void)
{
    uint8_t *guarded = mmap(NULL, RAM_SIZE + 2 * GUARD_SIZE, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    g_assert_true(guarded != MAP_FAILED);
    g_assert_no_errno(
        mprotect(guarded + GUARD_SIZE, RAM_SIZE, PROT_READ | PROT_WRITE));
    return guarded + GUARD_SIZE;
}

static void unmap_memory(uint8_t *memory)
{
    munmap(memory - GUARD_SIZE, RAM_SIZE + 2 * GUARD_SIZE);
}

static void node_init(Node *node, Rig *rig, Node *peer, const char *card)
{
    g_auto(GStrv) keys = g_strsplit(card, ",", 0);
    IhConfig config;

    ih_config_init(&config);
    config.index = node == &rig->b;
    config.ddr_mib = RAM_SIZE >> 20;
    g_assert_true(ih_config_set(&config, "model", keys[0], NULL));
    for (char **key = keys + 1; *key; key++) {
        g_auto(GStrv) pair = g_strsplit(*key, "=", 2);

        g_assert_true(ih_config_set(&config, pair[0], pair[1], NULL));
    }
    g_assert_true(ih_config_finish(&config, NULL));
    *node = (Node) {
        .rig = rig,
        .peer = peer,
        .mem_free = config.chip->mem_free,
        .ram = map_memory(),
        .ddr = map_memory(),
        .ram_used = 4096,
        .wake_at = IH_NEVER,
        .max_read_request = 512,
        .bus_master = true,
        .present = true,
        .log = g_ptr_array_new_with_free_func(g_free),
        .facts = g_ptr_array_new_with_free_func(g_free),
        .lid = config.index + 1,
    };
    node->mailbox = node_alloc(node, 4096);
    node->output = node_alloc(node, 4096);
    node->in = node->ram + node->mailbox;
    node->out = node->ram + node->output;
    node->card = ih_card_new(&config, &host, node, node->ddr);
}

static void node_finish(Node *node)
{
    g_assert_cmpstr(node->log->len ? node->log->pdata[0] : NULL, ==, NULL);
    ih_card_free(node->card);
    g_ptr_array_unref(node->log);
    g_ptr_array_unref(node->facts);
    g_clear_pointer(&node->journal, g_array_unref);
    unmap_memory(node->ddr);
    unmap_memory(node->ram);
}

void node_replace(Node *node, const char *card)
{
    node_finish(node);
    node_init(node, node->rig, node->peer, card);
    ih_card_set_cable(node->card, IH_CABLE_LOCAL);
}

void rig_start(Rig *rig, const char *card)
{
    *rig = (Rig) { .command_time = 10 * MICROSECOND, .fuel = INT64_MAX };
    node_init(&rig->a, rig, &rig->b, card);
    node_init(&rig->b, rig, &rig->a, card);
    ih_card_set_cable(rig->a.card, IH_CABLE_LOCAL);
    ih_card_set_cable(rig->b.card, IH_CABLE_LOCAL);
}

void rig_finish(Rig *rig)
{
    node_finish(&rig->a);
    node_finish(&rig->b);
}

void rig_run(Rig *rig, int64_t duration)
{
    int64_t end = rig->now + duration;

    for (;;) {
        Node *next = rig->a.wake_at <= rig->b.wake_at ? &rig->a : &rig->b;

        if (next->wake_at > end || rig->fuel-- <= 0) {
            break;
        }
        rig->now = MAX(rig->now, next->wake_at);
        next->wake_at = IH_NEVER;
        ih_card_run(next->card);
    }
    rig->now = end;
}

uint32_t node_alloc(Node *node, uint32_t size)
{
    uint32_t addr = node->ram_used;

    node->ram_used += (size + 4095) & ~4095u;
    g_assert_cmpuint(node->ram_used, <=, RAM_SIZE);
    return addr;
}

uint32_t node_read(Node *node, uint32_t offset)
{
    return ih_card_read(node->card, IH_BAR_REGISTERS, offset, 4);
}

void node_write(Node *node, uint32_t offset, uint32_t value)
{
    ih_card_write(node->card, IH_BAR_REGISTERS, offset, value, 4);
}

void node_ring(Node *node, uint32_t uar, uint32_t offset, uint32_t word0,
               uint32_t word1)
{
    ih_card_write(node->card, IH_BAR_UAR, uar * 4096 + offset,
                  (uint64_t)word0 << 32 | word1, 8);
}

char *node_try_control(Node *node, const char *line, GString *reply)
{
    g_auto(GStrv) words = g_strsplit(line, " ", 0);
    g_autoptr(GError) error = NULL;

    return ih_card_control(node->card, words, reply, &error)
               ? NULL
               : g_strdup(error->message);
}

void node_control(Node *node, const char *line)
{
    g_assert_cmpstr(node_try_control(node, line, NULL), ==, NULL);
}

uint64_t node_stat(Node *node, const char *name)
{
    g_autoptr(GString) reply = g_string_new(NULL);
    g_autofree char *prefix = g_strdup_printf("\n%s=", name);
    const char *line;

    g_assert_null(node_try_control(node, "stats", reply));
    line = strstr(reply->str, prefix);
    g_assert_nonnull(line);
    return g_ascii_strtoull(line + strlen(prefix), NULL, 10);
}
