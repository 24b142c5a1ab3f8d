# SPDX-License-Identifier: GPL-2.0-or-later
"""Hosts that lose interrupts or doorbells, broken BARs, and bad module parameters."""

import re

import pytest

from helpers.cards import DRIVER, PARAMETERS, Card, carries_traffic, reload_alone, reload_driver

pytestmark = pytest.mark.full
# Idle time is skipped, so the driver's timeouts cost nothing.
alone = pytest.mark.lab("--kernel debug --icount --no-sm --card {card} --iommu")
SIZES = ("num_qp", "rdb_per_qp", "num_cq", "num_mcg", "num_mpt", "num_mtt", "num_udav")


def test_lost_msi_x_falls_back_to_intx(guest):
    card = Card(guest)
    guest.run("lab-sm stop; hcactl 0 fault drop-msix resets=all")
    card.reload()
    assert card.count_log(r"NOP command failed to generate interrupt \(IRQ \d+\)\.") == 1
    assert card.count_log("Trying again with MSI-X disabled") == 1
    assert f"ib_mthca@pci:{card.address}" in guest.run("cat /proc/interrupts").stdout
    guest.run("lab-sm start; lab-pingpong rc mthca0 mthca1 --events --iters 10; hcactl 0 clear")
    card.reload()
    carries_traffic(guest)


def test_without_any_interrupt_the_probe_fails_and_a_later_one_works(guest):
    card = Card(guest)
    guest.run(f"echo {card.address} > {DRIVER}/unbind; hcactl 0 fault drop-interrupts resets=all")
    assert "busy" in guest.run(f"echo {card.address} > {DRIVER}/bind", check=False).stderr
    card.await_log(r"NOP command failed to generate interrupt \(IRQ \d+\), aborting\.")
    card.await_log(r"BIOS or ACPI interrupt routing problem\?")
    card.assert_holds_nothing()
    guest.run(f"hcactl 0 clear; echo {card.address} > {DRIVER}/bind")
    carries_traffic(guest)


@pytest.mark.lab("--kernel debug --icount --no-sm --card {card},bar0-size=2048 "
                 "--card {card},uar-bar=0 --card {card}")
def test_broken_bars_are_refused(guest):
    log = guest.run("dmesg").stdout
    assert "BAR 0 has 2097152 bytes of memory; expected 1048576." in log
    assert "BAR 2 has no memory; expected the doorbell pages." in log
    assert [guest.stats(index)["mmio_writes"] > 0 for index in range(3)] == [False, False, True]
    assert guest.run("ls /sys/class/infiniband").stdout.split() == ["mthca0"]


@alone
@pytest.mark.parametrize("doorbell_commands", [0, 1])
@pytest.mark.parametrize("when", ["probing", "running"])
def test_lost_doorbells_hang_nothing(guest, when, doorbell_commands):
    card = Card(guest)
    load = f"modprobe ib_mthca fw_cmd_doorbell={doorbell_commands}"
    lose = "hcactl 0 fault drop-doorbells resets=all"
    guest.run(f"rmmod ib_mthca; {lose}; {load}" if when == "probing" else
              f"rmmod ib_mthca; {load}; {lose}")
    guest.run("timeout 100 ibv_devinfo; timeout 100 smpquery -D nodeinfo 0; sleep 80", check=False)
    guest.run("timeout 300 rmmod ib_mthca")
    card.assert_holds_nothing()
    guest.run("hcactl 0 clear; modprobe ib_mthca; ibv_devinfo -d mthca0")


@pytest.mark.lab("--kernel debug --card {card},high-bars=on --card {card}")
def test_bus_settings_outlive_a_recovery(guest, card):
    hca = Card(guest)
    bridge = guest.run(f"cd -P /sys/bus/pci/devices/{hca.address}; basename ${{PWD%/*}}").stdout
    if card == "tavor":
        unusual = [(hca.address, "CAP_PCIX+2.w=001a"), (bridge.strip(), "CAP_PCIX+a.w=0005"),
                   (bridge.strip(), "CAP_PCIX+e.w=0006")]
    else:
        unusual = [(hca.address, "CAP_EXP+8.w=481f"), (hca.address, "CAP_EXP+10.w=00c9")]
    unusual.append((hca.address, "CACHE_LINE_SIZE=20"))

    def settings():
        return guest.run("; ".join(
            [f"setpci -s {address} {setting.partition('=')[0]}" for address, setting in unusual] +
            [f"setpci -s {hca.address} BASE_ADDRESS_{bar}" for bar in range(6)])).stdout.split()

    guest.run("; ".join(f"setpci -s {address} {setting}" for address, setting in unusual))
    before = settings()
    assert before[:len(unusual)] == [setting.partition("=")[2] for _, setting in unusual]
    assert int(before[len(unusual) + 3], 16), "BAR 2 is below 4 GiB"

    hca.fault("catas")
    hca.await_recovery()
    assert settings() == before
    carries_traffic(guest)


@pytest.mark.parametrize("kernel", ["debian", "debian-6.1"])
def test_process_is_refused_where_its_pages_would_be_bounced(boot, kernel):
    [guest] = boot(f"--kernel {kernel} --icount --append swiotlb=force")
    assert guest.run("timeout 10 ibv_rc_pingpong", check=False).status == 1
    log = guest.run("dmesg").stdout
    assert "memory of ibv_rc_pingpong for DMA without bounce buffers (swiotlb)" in log
    assert "with which ib_srpt reads and writes wrong data" in log


@pytest.mark.parametrize("kernel", ["debian", "debian-6.1"])
def test_behind_an_iommu_nothing_is_bounced(boot, kernel):
    [guest] = boot(f"--kernel {kernel} --icount --append swiotlb=force --iommu")
    carries_traffic(guest)
    assert not re.search("ib_mthca.*bounce", guest.run("dmesg").stdout)


@pytest.mark.lab("--kernel debug --icount --no-sm --card sinai,max-read-request=128,slot-width=4 "
                 "--card arbel,max-read-request=2048")
def test_small_read_requests_are_raised_once_and_a_narrow_slot_is_logged(guest):
    card, other = Card(guest), Card(guest, 1)

    def sizes():
        return re.findall(r"MaxReadReq (\d+)", guest.run("lspci -vv -d 15b3:").stdout)

    assert re.findall(r"(\S+): (Raised MaxReadReq.*|The PCI Express link.*)",
                      guest.run("dmesg").stdout) == [
        (card.address, "Raised MaxReadReq from 128 to 512 bytes."),
        (card.address, "The PCI Express link is only x4, but the card is x8.")]
    assert sizes() == ["512", "2048"]

    guest.run(f"setpci -s {card.address} CAP_EXP+8.w=1000:7000; hcactl 0 fault catas")
    card.await_recovery()
    card.reload()
    other.reload()
    assert sizes() == ["256", "2048"]
    reload_driver(guest, "like_stock=Y")
    assert sizes() == ["256", "2048"]
    reload_alone(guest)
    assert sizes() == ["512", "2048"]


@alone
@pytest.mark.parametrize("given", [0, -5])
def test_sizes_below_one_become_their_defaults(guest, given):
    def values():
        return guest.run(f"cd {PARAMETERS}; cat {' '.join(SIZES)} log_mtts_per_seg").stdout

    defaults = values()
    reload_driver(guest, " ".join(f"{name}={given}" for name in (*SIZES, "log_mtts_per_seg")))
    assert values() == defaults
    for name in SIZES:
        assert f"Invalid value {given} for {name} in module parameter." in guest.console()
    assert f"bad log_mtts_per_seg ({given})" in guest.console()
    reload_alone(guest)


@alone
def test_sizes_are_rounded_up_to_a_power_of_two(guest):
    reload_driver(guest, "rdb_per_qp=3 " +
                  " ".join(f"{name}=5000" for name in SIZES if name != "rdb_per_qp"))
    assert guest.run(f"cd {PARAMETERS}; cat {' '.join(SIZES)}").stdout.split() == [
        "4" if name == "rdb_per_qp" else "8192" for name in SIZES]
    assert re.search(r"max_mcast_grp:\s+8192", guest.run("ibv_devinfo -v").stdout)
    reload_alone(guest)


@alone
@pytest.mark.parametrize("name, value", [*((name, 2**31 - 1) for name in SIZES),
                                         ("num_qp", 2), ("num_cq", 2), ("num_mpt", 2),
                                         ("num_mtt", 2), ("num_mcg", 1)])
def test_sizes_that_the_card_cannot_do_are_named(guest, card, name, value):
    if (card, name) == ("sinai", "num_udav"):
        pytest.skip("a mem-free card has no table of address vectors")
    hca = Card(guest)
    reload_driver(guest, f"{name}={value}")
    hca.await_log(f"Module parameter {name} ")
    assert not hca.is_registered()
    hca.assert_holds_nothing()
    reload_alone(guest)
