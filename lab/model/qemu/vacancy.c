/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The addresses that a reset has taken from the BARs.
 *
 * QEMU reads an address that nothing claims as zero, which to a driver is a
 * healthy card whose every command succeeds. A real bus aborts the read.
 */
#include "qemu/osdep.h"
#include "exec/address-spaces.h"

#include "adapter.h"

/* Below the PCI address space, which is itself below RAM. */
#define PRIORITY (-2)

static uint64_t vacancy_read(void *opaque, hwaddr addr, unsigned size)
{
    InfiniHostVacancy *vacancy = opaque;

    ih_card_stray_access(vacancy->adapter->card, vacancy->bar, addr);
    return MAKE_64BIT_MASK(0, 8 * size);
}

static void vacancy_write(void *opaque, hwaddr addr, uint64_t value,
                          unsigned size)
{
    InfiniHostVacancy *vacancy = opaque;

    ih_card_stray_access(vacancy->adapter->card, vacancy->bar, addr);
}

static const MemoryRegionOps vacancy_ops = {
    .read = vacancy_read,
    .write = vacancy_write,
    .endianness = DEVICE_BIG_ENDIAN,
    .valid.max_access_size = 8,
    .impl.max_access_size = 8,
};

static void vacancy_init(InfiniHost *s, InfiniHostVacancy *vacancy,
                         unsigned bar, uint64_t size)
{
    vacancy->adapter = s;
    vacancy->bar = bar;
    memory_region_init_io(&vacancy->region, OBJECT(s), &vacancy_ops, vacancy,
                          "infinihost-vacancy", size);
    memory_region_set_enabled(&vacancy->region, false);
    memory_region_add_subregion_overlap(get_system_memory(), 0,
                                        &vacancy->region, PRIORITY);
}

void infinihost_vacancies_init(InfiniHost *s)
{
    vacancy_init(s, &s->vacancies[0], IH_BAR_REGISTERS, IH_REGISTERS_SIZE);
    vacancy_init(s, &s->vacancies[1], IH_BAR_UAR, IH_UAR_SIZE);
}

void infinihost_vacancies_exit(InfiniHost *s)
{
    for (size_t i = 0; i < ARRAY_SIZE(s->vacancies); i++) {
        memory_region_del_subregion(get_system_memory(),
                                    &s->vacancies[i].region);
    }
}

void infinihost_vacancies_follow_bars(InfiniHost *s)
{
    for (size_t i = 0; i < ARRAY_SIZE(s->vacancies); i++) {
        InfiniHostVacancy *vacancy = &s->vacancies[i];
        pcibus_t addr = pci_get_bar_addr(PCI_DEVICE(s), vacancy->bar);

        if (addr && addr != PCI_BAR_UNMAPPED) {
            memory_region_set_address(&vacancy->region, addr);
            memory_region_set_enabled(&vacancy->region, true);
        }
    }
}
