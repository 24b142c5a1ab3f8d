/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Card keys. */
#include "test.h"

static void test_bad_keys(void)
{
    static const struct {
        const char *model, *key, *value, *complaint;
    } cases[] = {
        { "sinai", "model", "hermon", "model must be *" },
        { "sinai", "colour", "red", "there is no card key 'colour'" },
        { "sinai", "msix", "2", "msix must be 0 or 1*" },
        { "sinai", "large-pages", "off", "large-pages must be on, *" },
        { "sinai", "remap", "off", "remap must be works, *" },
        { "tavor", "bmme", "1", "bmme is for *" },
        { "sinai", "loss", "101", "loss must be a percentage*" },
        { "sinai", "loss", "nan", "loss must be a percentage*" },
        { "sinai", "firmware", "1.2", "firmware must be a version*" },
        { "sinai", "index", "-1", "index must be a number from 0 to 255*" },
        { "sinai", "vendor-id", "0x8086", "vendor-id must be *" },
        { "sinai", "link-width", "2", "link-width must be 1 or 4" },
        { "sinai", "log-srqs", "9", "log-srqs must be a number from 10 *" },
        { "sinai", "hidden-ddr", "1", "* needs local-memory=1" },
        { "arbel", "device-id", "0x5e8c", "device-id is not *" },
        { "tavor", "local-memory", "on", "local-memory is for *" },
        { "sinai", "node-guid", "2c9", "node-guid must be like 0x*" },
        { "sinai", "port1-guid", "0x0", "port1-guid must be like 0x*" },
        { "sinai", "timing", "fast", "timing must be none, published or *" },
        { "sinai", "wqe-ns", "900", "* need a timing other than none" },
        { "sinai", "slot-width", "3", "slot-width must be 1, 2, 4 or 8" },
        { "sinai", "max-read-request", "300", "* must be a power of two" },
        { "tavor", "slot-width", "4", "* are for PCI Express" },
        { "tavor", "link-speed", "ddr", "no tavor has DDR links" },
        { "tavor", "ddr", "100", "ddr must be a power of two" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        IhConfig config;

        ih_config_init(&config);
        g_assert_true(ih_config_set(&config, "model", cases[i].model, NULL));
        g_assert_false(
            ih_config_set(&config, cases[i].key, cases[i].value, &error) &&
            ih_config_finish(&config, &error));
        g_assert_true(
            g_pattern_match_simple(cases[i].complaint, error->message));
    }
}

static void test_defaults_follow_the_model(void)
{
    IhConfig config;

    ih_config_init(&config);
    g_assert_true(ih_config_set(&config, "model", "tavor", NULL));
    g_assert_true(ih_config_finish(&config, NULL));
    g_assert_cmphex(config.device_id, ==, 0x5a44);
    g_assert_cmphex(config.firmware, ==, 0x300050000);
    g_assert_cmpuint(ih_config_ddr_size(&config), ==, 128 << 20);
    g_assert_false(config.command_doorbell);
}

void add_config_tests(void)
{
    g_test_add_func("/config/bad-keys", test_bad_keys);
    g_test_add_func("/config/defaults", test_defaults_follow_the_model);
}
