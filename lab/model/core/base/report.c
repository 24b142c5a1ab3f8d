/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The log: violations, misuse, explanations and traces. */
#include "base.h"

/* Every breach is counted, but a guest must not be able to fill the disk. */
#define MAX_LINES_PER_NAME 32

static bool worth_logging(IhCard *card, const char *name, bool violation)
{
    /* Counted apart, so that misuse cannot hide a violation of its name. */
    unsigned shift = violation ? 0 : 8;
    unsigned seen = GPOINTER_TO_UINT(g_hash_table_lookup(card->reported, name));

    if ((seen >> shift & 0xff) == MAX_LINES_PER_NAME) {
        return false;
    }
    g_hash_table_insert(card->reported, (char *)name,
                        GUINT_TO_POINTER(seen + (1u << shift)));
    return true;
}

G_GNUC_PRINTF(4, 0)
static void report(IhCard *card, bool violation, const char *name,
                   const char *format, va_list args)
{
    const IhCommand *cmd = card->commands.current;
    g_autoptr(GString) line = NULL;

    /* What a dead or straying card finds wrong is of its own making. */
    if (card->dead || card->mr_cache.astray) {
        return;
    }
    /* Software may act on a lie, but no lie excuses it from mapping memory. */
    if (card->has_lied && strcmp(name, "dma-fault")) {
        violation = false;
    }
    if (violation) {
        card->stats.violations++;
    } else {
        card->stats.misuses++;
    }
    if (!worth_logging(card, name, violation)) {
        return;
    }
    line = g_string_new(violation ? "violation" : "misuse");
    g_string_append_printf(line, " card=%u name=%s ", card->config.index, name);
    if (cmd) {
        g_string_append_printf(line, "%s(%#x): ", cmd->name, cmd->in_mod);
    }
    g_string_append_vprintf(line, format, args);
    card->host->log(card->opaque, line->str);
}

void ih_violation(IhCard *card, const char *name, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    report(card, true, name, format, args);
    va_end(args);
}

void ih_breach(IhCard *card, uint32_t uar, const char *name,
               const char *format, ...)
{
    va_list args;

    va_start(args, format);
    report(card, ih_uar_is_privileged(uar), name, format, args);
    va_end(args);
}

void ih_drop_doorbell(IhCard *card, uint32_t uar, const char *name,
                      const char *format, ...)
{
    va_list args;

    ih_diag_count(card, IH_DIAG_DROPPED_DOORBELLS);
    va_start(args, format);
    report(card, ih_uar_is_privileged(uar), name, format, args);
    va_end(args);
}

IhStatus ih_reject(IhCard *card, IhStatus status, const char *name,
                   const char *format, ...)
{
    va_list args;

    va_start(args, format);
    report(card, true, name, format, args);
    va_end(args);
    return status;
}

void ih_explain(IhCard *card, const char *name, const char *format, ...)
{
    g_autoptr(GString) line = NULL;
    va_list args;

    if (!card->config.explain || card->dead ||
        !worth_logging(card, name, false)) {
        return;
    }
    line = g_string_new(NULL);
    g_string_printf(line, "explain card=%u name=%s ", card->config.index, name);
    va_start(args, format);
    g_string_append_vprintf(line, format, args);
    va_end(args);
    card->host->log(card->opaque, line->str);
}

void ih_trace_line(IhCard *card, const char *format, ...)
{
    g_autoptr(GString) line = g_string_new(NULL);
    int64_t now = ih_now(card);
    va_list args;

    g_string_printf(line, "trace card=%u time=%" PRId64 ".%06" PRId64 " ",
                    card->config.index, now / IH_SECOND,
                    now % IH_SECOND / IH_MICROSECOND);
    va_start(args, format);
    g_string_append_vprintf(line, format, args);
    va_end(args);
    card->host->log(card->opaque, line->str);
}
