/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The keys that choose and vary a card. */
#include "base.h"

G_DEFINE_QUARK(infinihost-error, ih_error)

typedef enum KeyType {
    KEY_MODEL,
    KEY_FIRMWARE,
    KEY_PERCENT,
    KEY_CHOICE,
    KEY_NUMBER,
    KEY_GUID,
    KEY_SWITCH,
} KeyType;

static const struct {
    const char *name;
    KeyType type;
    size_t offset;
    uint32_t min, max;
    const char *choices;
} keys[] = {
#define FIELD(key_type, field) key_type, .offset = offsetof(IhConfig, field)
#define NUMBER(field, least, most) FIELD(KEY_NUMBER, field), least, most
#define CHOICE(field, names) FIELD(KEY_CHOICE, field), .choices = names
#define GUID(field) FIELD(KEY_GUID, field)
#define SWITCH(field) FIELD(KEY_SWITCH, field)
    { "model", .type = KEY_MODEL },
    { "firmware", .type = KEY_FIRMWARE },
    { "loss", .type = KEY_PERCENT },
    { "large-pages", CHOICE(large_pages, "on, ignored or refused") },
    { "remap", CHOICE(remap, "works, ignored, stale or aligned") },
    { "index", NUMBER(index, 0, 255) },
    { "guid-base", NUMBER(guid_base, 0, 0xffff) },
    { "node-guid", GUID(node_guid) },
    { "system-guid", GUID(system_guid) },
    { "port1-guid", GUID(port_guids[0]) },
    { "port2-guid", GUID(port_guids[1]) },
    { "vendor-id", NUMBER(vendor_id, 1, 0xffff) },
    { "device-id", NUMBER(device_id, 1, 0xffff) },
    { "ddr", NUMBER(ddr_mib, 16, 2048) },
    { "bar0-size", NUMBER(bar0_kib, 1024, 65536) },
    { "log-srqs", NUMBER(log_srqs, 10, 16) },
    { "link-width", NUMBER(link_width, 1, 4) },
    { "link-speed", CHOICE(link_speed, "sdr or ddr") },
    { "slot-width", NUMBER(slot_width, 1, 8) },
    { "max-read-request", NUMBER(max_read_request, 128, 4096) },
    { "timing", CHOICE(timing, "none, published or random") },
    { "command-us", NUMBER(delays[IH_DELAY_COMMAND], 1, 1000000) },
    { "sync-us", NUMBER(delays[IH_DELAY_SYNC], 1, 1000000) },
    { "link-ms", NUMBER(delays[IH_DELAY_LINK], 0, 600000) },
    { "read-ns", NUMBER(delays[IH_DELAY_READ], 0, 100000) },
    { "interrupt-ns", NUMBER(delays[IH_DELAY_INTERRUPT], 0, 100000) },
    { "wqe-ns", NUMBER(delays[IH_DELAY_WQE], 1, 100000) },
    { "bus-ns", NUMBER(delays[IH_DELAY_BUS], 1, 100000) },
    { "switch-ns", NUMBER(delays[IH_DELAY_SWITCH], 0, 100000) },
    { "switches", NUMBER(switches, 0, 8) },
    { "time-scale", NUMBER(time_scale, 10, 10000) },
    { "seed", NUMBER(seed, 0, UINT32_MAX) },
    { "cmd-doorbell", SWITCH(command_doorbell) },
    { "diag-counters", SWITCH(diag_counters) },
    { "checksums", SWITCH(checksums) },
    { "bmme", SWITCH(bmme) },
    { "hidden-ddr", SWITCH(hidden_ddr) },
    { "local-memory", SWITCH(local_memory) },
    { "uar-bar", SWITCH(uar_bar) },
    { "msix", SWITCH(msix) },
    { "aer", SWITCH(aer) },
    { "qp1-loss", SWITCH(qp1_loss) },
    { "trace", SWITCH(trace) },
    { "explain", SWITCH(explain) },
    { "facts", SWITCH(facts) },
#undef FIELD
#undef NUMBER
#undef CHOICE
#undef GUID
#undef SWITCH
};

void ih_config_init(IhConfig *config)
{
    *config = (IhConfig) {
        .chip = ih_chip_find("sinai"),
        .vendor_id = IH_VENDOR_MELLANOX,
        .ddr_mib = 128,
        .bar0_kib = IH_REGISTERS_SIZE / 1024,
        .log_srqs = 10,
        .link_width = 4,
        .time_scale = 100,
        .seed = 1,
        .command_doorbell = -1,
        .diag_counters = true,
        .uar_bar = true,
        .msix = true,
        .aer = true,
    };
    for (IhDelay delay = 0; delay < IH_DELAY_COUNT; delay++) {
        config->delays[delay] = IH_UNSET;
    }
}

const char *ih_config_key(unsigned n)
{
    return n < G_N_ELEMENTS(keys) ? keys[n].name : NULL;
}

bool ih_fail(GError **error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(IH_ERROR, 0, format, args));
    va_end(args);
    return false;
}

bool ih_parse_number(const char *key, const char *text, uint32_t min,
                     uint32_t max, uint32_t *value, GError **error)
{
    bool hex = g_str_has_prefix(text, "0x");
    guint64 parsed;

    if (!g_ascii_string_to_unsigned(hex ? text + 2 : text, hex ? 16 : 10, min,
                                    max, &parsed, NULL)) {
        return ih_fail(error, "%s must be a number from %u to %u, not '%s'",
                       key, min, max, text);
    }
    *value = parsed;
    return true;
}

bool ih_parse_guid(const char *key, const char *text, uint64_t *value,
                   GError **error)
{
    if (!g_str_has_prefix(text, "0x") ||
        !g_ascii_string_to_unsigned(text + 2, 16, 1, UINT64_MAX, value, NULL)) {
        return ih_fail(error, "%s must be like 0x0002c90200001234, not '%s'",
                       key, text);
    }
    return true;
}

static bool parse_switch(const char *key, const char *text, int *value,
                         GError **error)
{
    *value = !strcmp(text, "1") || !strcmp(text, "on");
    if (!*value && strcmp(text, "0") && strcmp(text, "off")) {
        return ih_fail(error, "%s must be 0 or 1, not '%s'", key, text);
    }
    return true;
}

static bool parse_model(IhConfig *config, const char *text, GError **error)
{
    const IhChip *chip = ih_chip_find(text);

    if (chip) {
        config->chip = chip;
        return true;
    }
    return ih_fail(
        error, "model must be sinai, arbel, arbel-compat or tavor, not '%s'",
        text);
}

static bool parse_firmware(IhConfig *config, const char *text, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ".", 0);
    uint32_t major, minor, subminor;

    if (g_strv_length(parts) != 3 ||
        !ih_parse_number("", parts[0], 1, 0xffff, &major, NULL) ||
        !ih_parse_number("", parts[1], 0, 0xffff, &minor, NULL) ||
        !ih_parse_number("", parts[2], 0, 0xffff, &subminor, NULL)) {
        return ih_fail(error,
                       "firmware must be a version such as 1.0.800, not '%s'",
                       text);
    }
    config->firmware = IH_FIRMWARE(major, minor, subminor);
    return true;
}

static bool parse_loss(IhConfig *config, const char *text, GError **error)
{
    char *end;
    double percent = g_ascii_strtod(text, &end);

    if (end == text || *end || !(percent >= 0 && percent <= 100)) {
        return ih_fail(error,
                       "loss must be a percentage from 0 to 100, not '%s'",
                       text);
    }
    config->loss_percent = percent;
    return true;
}

/* The value is the name's place among the @choices, as in "a, b or c". */
static bool parse_choice(const char *key, const char *choices, const char *text,
                         uint32_t *value, GError **error)
{
    g_auto(GStrv) names = g_regex_split_simple(", | or ", choices, 0, 0);

    for (unsigned i = 0; names[i]; i++) {
        if (!strcmp(text, names[i])) {
            *value = i;
            return true;
        }
    }
    return ih_fail(error, "%s must be %s, not '%s'", key, choices, text);
}

bool ih_config_set(IhConfig *config, const char *key, const char *value,
                   GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        void *field = (char *)config + keys[i].offset;

        if (strcmp(key, keys[i].name)) {
            continue;
        }
        switch (keys[i].type) {
        case KEY_MODEL:
            return parse_model(config, value, error);
        case KEY_FIRMWARE:
            return parse_firmware(config, value, error);
        case KEY_PERCENT:
            return parse_loss(config, value, error);
        case KEY_CHOICE:
            return parse_choice(key, keys[i].choices, value, field, error);
        case KEY_NUMBER:
            return ih_parse_number(key, value, keys[i].min, keys[i].max, field,
                                   error);
        case KEY_GUID:
            return ih_parse_guid(key, value, field, error);
        case KEY_SWITCH:
            return parse_switch(key, value, field, error);
        }
    }
    return ih_fail(error, "there is no card key '%s'", key);
}

static const char *find_timing_conflict(const IhConfig *config)
{
    if (!config->chip->express && config->link_speed) {
        return "no tavor has DDR links";
    }
    if (!config->chip->express &&
        (config->slot_width || config->max_read_request)) {
        return "slot-width and max-read-request are for PCI Express";
    }
    if (config->slot_width && !is_power_of_two(config->slot_width)) {
        return "slot-width must be 1, 2, 4 or 8";
    }
    if (config->max_read_request &&
        !is_power_of_two(config->max_read_request)) {
        return "max-read-request must be a power of two";
    }
    for (IhDelay delay = IH_DELAY_WQE; delay < IH_DELAY_COUNT; delay++) {
        if (config->timing == IH_TIMING_NONE &&
            config->delays[delay] != IH_UNSET) {
            return "wqe-ns, bus-ns and switch-ns need a timing other than none";
        }
    }
    return NULL;
}

static const char *find_conflict(const IhConfig *config)
{
    const IhChip *chip = config->chip;

    if (config->vendor_id != IH_VENDOR_MELLANOX &&
        config->vendor_id != IH_VENDOR_TOPSPIN) {
        return "vendor-id must be 0x15b3 or 0x1867";
    }
    if (config->device_id != chip->device_id &&
        config->device_id != chip->early_device_id) {
        return "device-id is not one that this model was sold under";
    }
    if (!is_power_of_two(config->ddr_mib)) {
        return "ddr must be a power of two";
    }
    if (!is_power_of_two(config->bar0_kib)) {
        return "bar0-size must be a power of two";
    }
    if (config->link_width != 1 && config->link_width != 4) {
        return "link-width must be 1 or 4";
    }
    if (config->local_memory && !chip->mem_free) {
        return "local-memory is for the mem-free models, sinai and arbel";
    }
    if (config->checksums && !chip->mem_free) {
        return "checksums is for the mem-free models, sinai and arbel";
    }
    if (config->bmme && !chip->mem_free) {
        return "bmme is for the mem-free models, sinai and arbel";
    }
    if (config->hidden_ddr && !ih_config_ddr_size(config)) {
        return "hidden-ddr on a mem-free model needs local-memory=1";
    }
    return NULL;
}

bool ih_config_finish(IhConfig *config, GError **error)
{
    const char *conflict;

    if (!config->device_id) {
        config->device_id = config->chip->device_id;
    }
    if (!config->firmware) {
        config->firmware = config->chip->firmware;
    }
    if (config->command_doorbell < 0) {
        config->command_doorbell = config->chip->sinai;
    }
    conflict = find_conflict(config) ?: find_timing_conflict(config);
    if (config->chip->express) {
        config->slot_width = config->slot_width ?: 8;
        config->max_read_request = config->max_read_request ?: 512;
    }
    return !conflict || ih_fail(error, "%s", conflict);
}

uint64_t ih_config_ddr_size(const IhConfig *config)
{
    if (config->chip->mem_free && !config->local_memory) {
        return 0;
    }
    return (uint64_t)config->ddr_mib << 20;
}
