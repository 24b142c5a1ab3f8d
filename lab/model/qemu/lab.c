/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The lab's own device: the log, the packet capture and hcactl's side channel.
 *
 * BAR 0 is a text buffer followed by two registers. The guest writes a command
 * line to the buffer, then anything to the first. The buffer then holds the
 * reply, and the register reads 0 on success and 1 on failure. A write to the
 * second cuts the power of every card for a moment.
 */
#include "qemu/osdep.h"
#include "hw/qdev-properties.h"
#include "migration/vmstate.h"
#include "qapi/error.h"
#include "qemu/bswap.h"
#include "qemu/cutils.h"
#include "qemu/error-report.h"
#include "qemu/module.h"

#include "adapter.h"

#define PCI_DEVICE_ID_INFINIHOST_LAB 0x1bca
#define TEXT_SIZE 0x2000
#define REG_RUN TEXT_SIZE
#define REG_CUT_POWER (TEXT_SIZE + 4)
#define BAR_SIZE (2 * TEXT_SIZE)

typedef struct Output {
    char *path;
    int fd;
} Output;

struct InfiniHostLab {
    PCIDevice parent_obj;

    Output log, pcap;
    InfiniHost *cards[INFINIHOST_MAX_CARDS];
    InfiniHostSampler sampler;

    MemoryRegion bar;
    char text[TEXT_SIZE];
    bool failed;
};

InfiniHostLab *infinihost_lab_find(void)
{
    Object *lab = object_resolve_path_type("", TYPE_INFINIHOST_LAB, NULL);

    return lab ? INFINIHOST_LAB(lab) : NULL;
}

InfiniHost **infinihost_lab_slot(InfiniHostLab *lab, uint8_t index)
{
    return &lab->cards[index];
}

static void output_write(const Output *output, const void *data, size_t len)
{
    /* A run must not pass because its violations could not be written. */
    if (qemu_write_full(output->fd, data, len) != len) {
        error_report("cannot write to %s: %s", output->path, strerror(errno));
        exit(EXIT_FAILURE);
    }
}

void infinihost_lab_log(InfiniHostLab *lab, const char *line)
{
    g_autofree char *text = g_strconcat(line, "\n", NULL);

    if (lab->log.path) {
        output_write(&lab->log, text, strlen(text));
    } else {
        info_report("%s", line);
    }
}

void infinihost_lab_capture(InfiniHostLab *lab, unsigned interface,
                            const uint8_t *data, size_t len)
{
    g_autoptr(GByteArray) record = NULL;

    if (!lab->pcap.path) {
        return;
    }
    record = g_byte_array_new();
    ih_capture_packet(record, qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL), interface,
                      data, len);
    output_write(&lab->pcap, record->data, record->len);
}

static bool control_sampler(InfiniHostLab *lab, const char *word,
                            GError **error)
{
    if (!g_strcmp0(word, "start")) {
        infinihost_sampler_start(&lab->sampler);
    } else if (!g_strcmp0(word, "stop")) {
        g_autoptr(GString) report = g_string_new("profile");

        infinihost_sampler_stop(&lab->sampler, report);
        infinihost_lab_log(lab, report->str);
    } else {
        g_set_error(error, IH_ERROR, 0, "profile takes start or stop");
        return false;
    }
    return true;
}

static bool control(InfiniHostLab *lab, char **words, GString *reply,
                    GError **error)
{
    unsigned index;

    if (!g_strcmp0(words[0], "profile")) {
        return control_sampler(lab, words[1], error);
    }
    if (qemu_strtoui(words[0], NULL, 10, &index) ||
        index >= INFINIHOST_MAX_CARDS || !lab->cards[index]) {
        g_set_error(error, IH_ERROR, 0, "there is no card '%s'",
                    words[0] ?: "");
        return false;
    }
    return ih_card_control(lab->cards[index]->card, words + 1, reply, error);
}

static void run_command(InfiniHostLab *lab)
{
    g_autofree char *line = g_strndup(lab->text, TEXT_SIZE);
    g_auto(GStrv) words = g_strsplit(line, " ", 0);
    g_autoptr(GString) reply = g_string_new(NULL);
    g_autoptr(GError) error = NULL;

    lab->failed = !control(lab, words, reply, &error);
    pstrcpy(lab->text, TEXT_SIZE, lab->failed ? error->message : reply->str);
}

static void cut_power(InfiniHostLab *lab)
{
    for (unsigned i = 0; i < INFINIHOST_MAX_CARDS; i++) {
        if (lab->cards[i]) {
            infinihost_cut_power(lab->cards[i]);
        }
    }
}

static uint64_t lab_read(void *opaque, hwaddr addr, unsigned size)
{
    InfiniHostLab *lab = opaque;

    return addr < TEXT_SIZE ? ldl_le_p(lab->text + addr) : lab->failed;
}

static void lab_write(void *opaque, hwaddr addr, uint64_t value, unsigned size)
{
    InfiniHostLab *lab = opaque;

    if (addr < TEXT_SIZE) {
        stl_le_p(lab->text + addr, value);
    } else if (addr == REG_RUN) {
        run_command(lab);
    } else if (addr == REG_CUT_POWER) {
        cut_power(lab);
    }
}

static const MemoryRegionOps lab_ops = {
    .read = lab_read,
    .write = lab_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = { .min_access_size = 4, .max_access_size = 4 },
};

static bool output_open(Output *output, Error **errp)
{
    output->fd = -1;
    if (output->path) {
        output->fd = qemu_create(output->path, O_WRONLY | O_TRUNC, 0666, errp);
    }
    return !output->path || output->fd >= 0;
}

static void output_close(Output *output)
{
    if (output->fd >= 0) {
        qemu_close(output->fd);
    }
}

static void lab_realize(PCIDevice *dev, Error **errp)
{
    InfiniHostLab *lab = INFINIHOST_LAB(dev);

    if (infinihost_lab_find() != lab) {
        error_setg(errp, "a machine takes only one " TYPE_INFINIHOST_LAB);
        return;
    }
    if (!output_open(&lab->log, errp)) {
        return;
    }
    if (!output_open(&lab->pcap, errp)) {
        output_close(&lab->log);
        return;
    }
    if (lab->pcap.path) {
        g_autoptr(GByteArray) header = g_byte_array_new();

        ih_capture_header(header);
        output_write(&lab->pcap, header->data, header->len);
    }
    memory_region_init_io(&lab->bar, OBJECT(lab), &lab_ops, lab,
                          TYPE_INFINIHOST_LAB, BAR_SIZE);
    pci_register_bar(dev, 0, PCI_BASE_ADDRESS_SPACE_MEMORY, &lab->bar);
}

static void lab_exit(PCIDevice *dev)
{
    InfiniHostLab *lab = INFINIHOST_LAB(dev);

    output_close(&lab->pcap);
    output_close(&lab->log);
}

static const Property lab_properties[] = {
    DEFINE_PROP_STRING("log", InfiniHostLab, log.path),
    DEFINE_PROP_STRING("pcap", InfiniHostLab, pcap.path),
};

static const VMStateDescription vmstate_lab = {
    .name = TYPE_INFINIHOST_LAB,
    .unmigratable = 1,
};

static void lab_class_init(ObjectClass *klass, void *data)
{
    DeviceClass *dc = DEVICE_CLASS(klass);
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(klass);

    pc->realize = lab_realize;
    pc->exit = lab_exit;
    pc->vendor_id = PCI_VENDOR_ID_QEMU;
    pc->device_id = PCI_DEVICE_ID_INFINIHOST_LAB;
    pc->class_id = PCI_CLASS_SYSTEM_OTHER;
    dc->desc = "Log and control channel for InfiniHost adapters";
    dc->vmsd = &vmstate_lab;
    dc->hotpluggable = false;
    device_class_set_props(dc, lab_properties);
    set_bit(DEVICE_CATEGORY_MISC, dc->categories);
}

static const TypeInfo lab_types[] = {
    {
        .name = TYPE_INFINIHOST_LAB,
        .parent = TYPE_PCI_DEVICE,
        .instance_size = sizeof(InfiniHostLab),
        .class_init = lab_class_init,
        .interfaces = (InterfaceInfo[]) {
            { INTERFACE_CONVENTIONAL_PCI_DEVICE },
            { },
        },
    },
};

DEFINE_TYPES(lab_types)
