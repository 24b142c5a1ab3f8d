/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The set of facts, and the words that they are put in. */
#include "../memory/memory.h"
#include "facts.h"

/* A guest must not be able to fill the disk. */
#define MAX_FACTS 100000

void ih_fact(IhCard *card, const char *subject, const char *format, ...)
{
    GHashTable *seen = card->facts.seen;
    char aspect[128], line[256];
    va_list args;

    if (!seen || g_hash_table_size(seen) >= MAX_FACTS) {
        return;
    }
    va_start(args, format);
    g_vsnprintf(aspect, sizeof(aspect), format, args);
    va_end(args);
    g_snprintf(line, sizeof(line), "fact card=%u %s: %s", card->config.index,
               subject, aspect);
    if (!g_hash_table_contains(seen, line)) {
        g_hash_table_add(seen, g_strdup(line));
        card->host->log(card->opaque, line);
    }
}

bool ih_fact_watches(const IhCard *card, uint32_t uar)
{
    return card->facts.seen && ih_uar_is_privileged(uar);
}

static void note_field(IhCard *card, const char *subject, const IhField *field,
                       uint32_t value)
{
    switch (field->kind) {
    case IH_FIELD_EXACT:
        ih_fact(card, subject, value < 64 ? "%s=%u" : "%s=%#x", field->name,
                value);
        break;
    case IH_FIELD_NUMBER:
        ih_fact(card, subject, "%s=%s", field->name, ih_fact_zero(value));
        break;
    case IH_FIELD_KEY:
        ih_fact(card, subject, "%s=%s", field->name,
                value ? ih_mr_kind(card, value) : "0");
        break;
    case IH_FIELD_OPAQUE:
        break;
    }
}

void ih_fact_fields(IhCard *card, const char *subject, const IhField *layout,
                    const uint8_t *data, size_t size)
{
    g_autofree uint8_t *rest = g_memdup2(data, size);

    for (const IhField *field = layout; field->name; field++) {
        size_t end = field->offset + 4 * (field->more + 1);
        uint32_t value = 0;

        if (field->offset >= size) {
            continue;
        }
        for (size_t at = field->offset; at < MIN(end, size); at += 4) {
            unsigned high = at == field->offset ? field->high : 31;
            unsigned low = at == field->offset ? field->low : 0;

            value |= get_bits(data + at, high, low);
            put_bits(rest + at, high, low, 0);
        }
        note_field(card, subject, field, value);
    }
    for (size_t at = 0; at < size; at += 4) {
        if (get32(rest + at)) {
            ih_fact(card, subject, "reserved bits at 0x%02zx=0x%08x", at,
                    get32(rest + at));
        }
    }
}

void ih_fact_step(IhCard *card, const char *step)
{
    char *last = card->facts.last_step;

    if (strcmp(step, last)) {
        ih_fact(card, "order", "%s, then %s", *last ? last : "power-on", step);
        g_strlcpy(last, step, sizeof(card->facts.last_step));
    }
}

const char *ih_fact_zero(uint64_t value)
{
    return value ? "set" : "0";
}

const char *ih_fact_owner(uint32_t uar)
{
    return ih_uar_is_privileged(uar) ? "kernel" : "user";
}

const char *ih_fact_phase(const IhCard *card)
{
    static const char *const names[] = {
        [IH_PHASE_BOOT] = "with firmware stopped",
        [IH_PHASE_RUNNING] = "with the HCA closed",
        [IH_PHASE_OPEN] = "with the HCA open",
    };

    return names[card->phase];
}

const char *ih_fact_service(unsigned service)
{
    static const char *const names[8] = {
        [IH_RC] = "RC", [IH_UC] = "UC", [IH_UD] = "UD", [IH_MLX] = "MLX",
    };

    return names[service] ?: "unknown";
}

const char *ih_fact_qp_state(const IhQp *qp)
{
    /* The card's own changes of state race with software. */
    static const char *const names[] = {
        [IH_QP_RESET] = "RESET", [IH_QP_INIT] = "INIT", [IH_QP_RTR] = "RTR",
        [IH_QP_RTS] = "RTS", [IH_QP_SQD] = "SQD", [IH_QP_ERROR] = "ERR",
    };

    return names[qp ? qp->commanded : IH_QP_RESET];
}
