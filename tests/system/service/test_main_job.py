# SPDX-License-Identifier: GPL-2.0-or-later
"""The main job: load, carry traffic, report a catastrophic error, unload."""

import re

import pytest

from helpers.cards import Card, reload_module
from helpers.commands import make

RESET_DISABLE = "/sys/module/ib_mthca/parameters/catas_reset_disable"
HCA_TYPES = {"sinai": "MT25204", "tavor": "MT23108"}
BUFFER_WORDS = 16


def inject_and_see_report(guest):
    watcher = guest.start("exec stdbuf -oL ibv_asyncwatch -d mthca0")
    watcher.wait_for("async event FD")
    guest.run("hcactl 0 fault catas type=parity")
    watcher.wait_for("IBV_EVENT_DEVICE_FATAL")
    watcher.kill()
    guest.wait_for_console(rf"buf\[{BUFFER_WORDS - 1:02x}\]")
    report = re.search(r"ib_mthca \S+: Catastrophic error detected: (.*)", guest.console())
    assert report[1] == "internal parity error"
    words = re.findall(r"ib_mthca \S+:   buf\[(\w\w)\]: ([0-9a-f]{8})$", guest.console(), re.M)
    assert [int(index, 16) for index, _ in words] == list(range(BUFFER_WORDS))
    assert any(int(word, 16) for _, word in words)


def interrupt_names(guest):
    return set(re.findall(r"(ib_mthca[-\w]*)@pci:", guest.run("cat /proc/interrupts").stdout))


def test_ports_are_active(guest, card):
    info = guest.run("ibv_devinfo").stdout
    # The list is in the order of registration, which an earlier test's recovery changes.
    assert sorted(re.findall(r"hca_id:\s+(\S+)", info)) == ["mthca0", "mthca1"]
    ports = 1 if card == "sinai" else 2
    assert re.findall(r"\sstate:\s+(\S+)", info) == ["PORT_ACTIVE"] * 2 * ports
    assert guest.run("cat /sys/class/infiniband/mthca0/hca_type").stdout.strip() == HCA_TYPES[card]


def test_msi_x_is_the_default(guest):
    assert "ib_mthca-async" in interrupt_names(guest)


@pytest.mark.parametrize("transport", ["rc", "ud"])
def test_pingpong(guest, transport):
    guest.run(f"lab-pingpong {transport} mthca0 mthca1 --events")


def test_catastrophic_error_is_reported_and_the_card_comes_back(guest):
    card = Card(guest)
    inject_and_see_report(guest)
    card.await_recovery()
    guest.run("lab-sm start; lab-pingpong rc mthca0 mthca1 --events")


def test_dead_card_refuses_work_and_unloads(guest):
    guest.run(f"echo 1 > {RESET_DISABLE}")
    inject_and_see_report(guest)
    commands = guest.stats(0)["commands"]
    # Each of these would wait a minute for the firmware if it were still asked.
    assert "DOWN" in guest.run("cat /sys/class/infiniband/mthca0/ports/1/state", 30).stdout
    assert guest.run("ibv_rc_pingpong -d mthca0", 30, check=False).status
    guest.run("lab-sm stop; rmmod ib_mthca", 50)
    assert guest.stats(0)["commands"] == commands
    guest.run("modprobe ib_mthca; lab-sm start; lab-pingpong rc mthca0 mthca1 --events")


def test_main_job_on_intx(guest):
    reload_module(guest, "msi_x=0")
    assert interrupt_names(guest) == {"ib_mthca"}
    guest.run("lab-pingpong rc mthca0 mthca1 --events")
    test_catastrophic_error_is_reported_and_the_card_comes_back(guest)
    reload_module(guest)


@pytest.mark.parametrize("cycles", [3, pytest.param(10, marks=pytest.mark.full)])
def test_load_cycles_leave_nothing_in_the_card(guest, cycles):
    # Keeping the driver off the second card halves the time.
    card = Card(guest)
    second = guest.run("realpath /sys/class/infiniband/mthca1/device").stdout.strip()
    guest.run(f"lab-sm stop; echo none > {second}/driver_override")
    for _ in range(cycles):
        assert card.stats()["live_qps"]
        guest.run("rmmod ib_mthca")
        card.assert_holds_nothing()
        guest.run("modprobe ib_mthca")
    guest.run(f"echo > {second}/driver_override; basename {second} > /sys/bus/pci/drivers_probe")
    guest.run("lab-sm start; lab-pingpong rc mthca0 mthca1 --events")


def test_demo():
    demo = make("demo")
    in_order = ("modprobe ib_mthca", "PORT_ACTIVE", "fault catas", r"\n[1-5]?\d of 64 MiB",
                "Catastrophic error detected: internal parity error", r"buf\[00\]: 05",
                "Reset in place", "64 of 64 MiB", "The copy is whole")
    assert re.search(".*".join(in_order), demo, re.DOTALL), demo
