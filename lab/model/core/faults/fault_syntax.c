/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names of the faults, and their keys. */
#include "../base/base.h"
#include "../firmware/firmware.h"
#include "faults.h"

#define MAX_MS 3600000
#define MAX_US 1000000
#define DEFAULT_LATE_MS 70000
#define MAX_COUNT 1000000

#define TRIGGER_OPTIONS "at after delay resets"
#define EVENT_OPTIONS "type subtype data0 data1 data2 data3 data4 data5 eq"

static const struct {
    const char *name;
    const char *options;
    const char *defaults;
} kinds[IH_FAULT_COUNT] = {
    [IH_FAULT_CATAS] = { "catas", "type value signal answers",
                         "type=internal value=0x328f6f" },
    [IH_FAULT_HANG] = { "hang", "", "" },
    [IH_FAULT_GONE] = { "gone", "reads", "" },
    [IH_FAULT_GO_STUCK] = { "go-stuck", "", "" },
    [IH_FAULT_LATE] = { "late", "ms us count", "" },
    [IH_FAULT_STARVE] = { "starve", "ms", "ms=30000" },
    [IH_FAULT_STATUS] = { "status", "status count", "status=1" },
    [IH_FAULT_RESET_FAILS] = { "reset-fails", "ms", "ms=15000" },
    [IH_FAULT_RESET_IGNORED] = { "reset-ignored", "", "" },
    [IH_FAULT_BAD_FLASH] = { "bad-flash", "", "resets=1" },
    [IH_FAULT_DDR_ERROR] = { "ddr-error", "syndrome", "resets=1 syndrome=4" },
    [IH_FAULT_ECC] = { "ecc", "overflow count", "" },
    [IH_FAULT_EQ_OVERFLOW] = { "eq-overflow", "eq", "" },
    [IH_FAULT_CQ_OVERRUN] = { "cq-overrun", "cq", "" },
    [IH_FAULT_CQ_ACCESS] = { "cq-access", "cq", "" },
    [IH_FAULT_SRQ_ERROR] = { "srq-error", "srq", "" },
    [IH_FAULT_EVENT] = { "event", EVENT_OPTIONS " count", "" },
    [IH_FAULT_STORM] = { "storm", EVENT_OPTIONS " ms", "ms=1000" },
    [IH_FAULT_DROP_MSIX] = { "drop-msix", "vector", "resets=all" },
    [IH_FAULT_DROP_INTERRUPTS] = { "drop-interrupts", "", "resets=all" },
    [IH_FAULT_DROP_DOORBELLS] = { "drop-doorbells", "", "resets=all" },
    [IH_FAULT_AER] = { "aer", "fatal", "fatal=1" },
    [IH_FAULT_REMOVE] = { "remove", "", "" },
    [IH_FAULT_LIE] = { "lie",
                       "only type attribute percent seed count word value mask",
                       "percent=100 seed=1 count=all mask=0xffffffff" },
    [IH_FAULT_CHANGED] = { "changed", "what", "resets=all" },
    [IH_FAULT_SEND_INVALIDATE] = { "send-invalidate", "count key", "" },
    [IH_FAULT_STRAY] = { "stray", "count value", "" },
    [IH_FAULT_OLD_KEY] = { "old-key", "count", "" },
};

static const struct {
    const char *name;
    size_t offset;
    uint32_t min, max;
} option_specs[] = {
#define OPTION(name, field, min, max) \
    { name, offsetof(IhFaultOptions, field), min, max }
    OPTION("at", at, 0, IH_OPCODES - 1),
    OPTION("after", after, 1, MAX_COUNT),
    OPTION("delay", delay, 0, MAX_MS),
    OPTION("resets", resets, 0, MAX_COUNT),
    OPTION("type", type, 0, 0xff),
    OPTION("subtype", subtype, 0, 0xff),
    OPTION("data0", data[0], 0, UINT32_MAX),
    OPTION("data1", data[1], 0, UINT32_MAX),
    OPTION("data2", data[2], 0, UINT32_MAX),
    OPTION("data3", data[3], 0, UINT32_MAX),
    OPTION("data4", data[4], 0, UINT32_MAX),
    OPTION("data5", data[5], 0, UINT32_MAX),
    OPTION("signal", signal, 0, 1),
    OPTION("answers", answers, 0, 1),
    OPTION("fatal", fatal, 0, 1),
    OPTION("overflow", overflow, 0, 1),
    OPTION("reads", reads, 1, MAX_COUNT),
    OPTION("count", count, 1, MAX_COUNT),
    OPTION("ms", ms, 1, MAX_MS),
    OPTION("us", us, 1, MAX_US),
    OPTION("status", status, 1, 0xff),
    OPTION("syndrome", syndrome, 0, 0xf),
    OPTION("eq", eq, 0, IH_MAX_EQS - 1),
    OPTION("vector", vector, 0, IH_VECTORS - 1),
    OPTION("cq", object, 0, IH_24_BITS),
    OPTION("srq", object, 0, IH_24_BITS),
    OPTION("only", only, IH_LIE_EVENTS, IH_LIE_REPLIES),
    OPTION("percent", percent, 1, 100),
    OPTION("seed", seed, 0, UINT32_MAX),
    OPTION("word", word, 0, IH_MAILBOX_SIZE / 4 - 1),
    OPTION("value", value, 0, UINT32_MAX),
    OPTION("mask", mask, 1, UINT32_MAX),
    OPTION("attribute", attribute, 1, UINT16_MAX),
    OPTION("what", what, IH_CHANGE_FIRMWARE, IH_CHANGE_LIMITS),
    OPTION("key", key, 0, UINT32_MAX),
#undef OPTION
};

/* The values that have names. IH_FAULT_COUNT stands for any fault. */
static const struct {
    IhFaultKind kind;
    const char *word;
    uint32_t value;
} named_values[] = {
    { IH_FAULT_COUNT, "resets=all", IH_ALL },
    { IH_FAULT_LATE, "count=all", IH_ALL },
    { IH_FAULT_STATUS, "count=all", IH_ALL },
    { IH_FAULT_SEND_INVALIDATE, "count=all", IH_ALL },
    { IH_FAULT_STRAY, "count=all", IH_ALL },
    { IH_FAULT_OLD_KEY, "count=all", IH_ALL },
    { IH_FAULT_LIE, "count=all", IH_ALL },
    { IH_FAULT_LIE, "only=events", IH_LIE_EVENTS },
    { IH_FAULT_LIE, "only=completions", IH_LIE_COMPLETIONS },
    { IH_FAULT_LIE, "only=replies", IH_LIE_REPLIES },
    { IH_FAULT_CATAS, "type=internal", 0 },
    { IH_FAULT_CATAS, "type=uplink", 3 },
    { IH_FAULT_CATAS, "type=ddr", 4 },
    { IH_FAULT_CATAS, "type=parity", 5 },
    { IH_FAULT_CHANGED, "what=firmware", IH_CHANGE_FIRMWARE },
    { IH_FAULT_CHANGED, "what=guid", IH_CHANGE_GUID },
    { IH_FAULT_CHANGED, "what=limits", IH_CHANGE_LIMITS },
};

const char *ih_fault_name(IhFaultKind kind)
{
    return kinds[kind].name;
}

bool ih_fault_parse_kind(const char *name, IhFaultKind *kind, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);

    for (*kind = 0; *kind < IH_FAULT_COUNT; ++*kind) {
        if (!g_strcmp0(name, kinds[*kind].name)) {
            return true;
        }
        g_string_append_printf(names, " %s", kinds[*kind].name);
    }
    return ih_fail(error, "the fault must be one of:%s", names->str);
}

static bool parse_name(IhFaultKind kind, const char *word, uint32_t *value)
{
    if (g_str_has_prefix(word, "at=")) {
        return ih_cmd_opcode(word + strlen("at="), value);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(named_values); i++) {
        if ((named_values[i].kind == kind ||
             named_values[i].kind == IH_FAULT_COUNT) &&
            !strcmp(named_values[i].word, word)) {
            *value = named_values[i].value;
            return true;
        }
    }
    return false;
}

static bool parse_option(IhFaultKind kind, const char *word,
                         IhFaultOptions *options, GError **error)
{
    g_autofree char *known =
        g_strstrip(g_strjoin(" ", kinds[kind].options, TRIGGER_OPTIONS, NULL));
    g_auto(GStrv) keys = g_strsplit(known, " ", 0);
    g_auto(GStrv) pair = g_strsplit(word, "=", 2);
    size_t i = 0;
    uint32_t *value;

    if (g_strv_length(pair) != 2 ||
        !g_strv_contains((const char *const *)keys, pair[0])) {
        return ih_fail(error,
                       "'%s' is not KEY=VALUE with a key that %s takes: %s",
                       word, kinds[kind].name, known);
    }
    while (strcmp(option_specs[i].name, pair[0])) {
        i++;
    }
    value = G_STRUCT_MEMBER_P(options, option_specs[i].offset);
    options->has_value |= value == &options->value;
    if (parse_name(kind, word, value)) {
        return true;
    }
    if (!g_ascii_isdigit(pair[1][0])) {
        return ih_fail(error, "%s does not know the name '%s'", pair[0],
                       pair[1]);
    }
    return ih_parse_number(pair[0], pair[1], option_specs[i].min,
                           option_specs[i].max, value, error);
}

static bool parse_options(IhFaultKind kind, char **words,
                          IhFaultOptions *options, GError **error)
{
    for (; *words; words++) {
        if (!parse_option(kind, *words, options, error)) {
            return false;
        }
    }
    return true;
}

bool ih_fault_parse(char **words, IhFaultKind *kind, IhFaultOptions *options,
                    GError **error)
{
    g_auto(GStrv) defaults = NULL;

    if (!ih_fault_parse_kind(words[0], kind, error)) {
        return false;
    }
    *options = (IhFaultOptions) {
        .at = IH_UNSET, .type = IH_UNSET, .reads = IH_UNSET, .eq = IH_UNSET,
        .object = IH_UNSET, .only = IH_UNSET, .word = IH_UNSET,
        .vector = IH_UNSET, .count = 1,
    };
    defaults = g_strsplit(kinds[*kind].defaults, " ", 0);
    /* A card that is gone stays gone; a few aborted reads do not return. */
    if (*kind == IH_FAULT_GONE) {
        options->resets = IH_ALL;
        for (char **word = words; *word; word++) {
            if (g_str_has_prefix(*word, "reads=")) {
                options->resets = 0;
            }
        }
    }
    if (!parse_options(*kind, defaults, options, error) ||
        !parse_options(*kind, words + 1, options, error)) {
        return false;
    }
    if (*kind == IH_FAULT_LATE && !options->ms && !options->us) {
        options->ms = DEFAULT_LATE_MS;
    }
    if (*kind == IH_FAULT_EVENT && options->type == IH_UNSET) {
        return ih_fail(error, "event needs type=NUMBER");
    }
    if (*kind == IH_FAULT_STRAY && !options->has_value) {
        return ih_fail(error, "stray needs value=NUMBER");
    }
    if (*kind == IH_FAULT_CHANGED && options->what == IH_CHANGE_NONE) {
        return ih_fail(error, "changed needs what=firmware, guid or limits");
    }
    return true;
}
