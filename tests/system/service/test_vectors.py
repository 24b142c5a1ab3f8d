# SPDX-License-Identifier: GPL-2.0-or-later
"""Completion vectors, and probing several cards at once."""

import re

import pytest

from helpers.cards import DRIVER, reload_module

STEP = "/sys/module/lab_bench/parameters/step"


def interrupts(guest):
    """Map the names of mthca0's completion interrupts to their number and count."""
    output = guest.run("grep \"comp.*$(basename $(realpath /sys/class/infiniband/mthca0/device))\""
                       " /proc/interrupts").stdout
    found = re.findall(r"(\d+):([ \d]+) .* ib_mthca-(comp\d*)@", output)
    return {name: (irq, sum(map(int, counts.split()))) for irq, counts, name in found}


def gained(guest, script):
    before = interrupts(guest)
    output = guest.run(script).stdout
    return output, {name: count - before[name][1] for name, (_, count) in interrupts(guest).items()}


def test_each_cpu_has_a_vector(guest):
    output, counts = gained(guest, "vectors every_vector")
    assert "vectors=2" in output
    assert counts["comp"] >= 1 and counts["comp1"] == 1
    cpus = [guest.run(f"cat /proc/irq/{irq}/smp_affinity_list").stdout.strip()
            for irq, _ in interrupts(guest).values()]
    assert cpus == ["0", "1"]


def test_busy_vectors_lose_no_event(guest):
    guest.run(f"""modprobe lab_bench; trap 'modprobe -r lab_bench' EXIT
                  echo open_separate 16 >{STEP}; echo saturate 1000 >{STEP}""")
    assert guest.stats(0)["violations"] == 0


RELOADED = pytest.mark.lab("--card sinai --card sinai --driver none")


@RELOADED
def test_full_vector_spills_to_the_first(guest):
    reload_module(guest, "num_cq=1024")
    _, counts = gained(guest, "vectors crowded_vector")
    assert counts["comp1"] == 0 and counts["comp"] >= 1


@RELOADED
@pytest.mark.parametrize("parameters, fault", [
    ("num_comp_vectors=1", ""),
    ("", "drop-msix vector=3"),
    ("", "catas at=2ERR_QP"),
    pytest.param("", "status at=RST2INIT_QP", marks=pytest.mark.full),
    pytest.param("msi_x=0", "", marks=pytest.mark.full),
    pytest.param("", "status status=10 at=SW2HW_EQ after=4", marks=pytest.mark.full)])
def test_one_vector_remains(guest, parameters, fault):
    reload_module(guest, parameters, fault)
    guest.run("hcactl 0 clear")
    assert "vectors=1" in guest.run("vectors every_vector").stdout
    assert ("Completion vector 1 does not work" in guest.console()) == bool(fault)
    assert guest.stats(0)["live_eqs"] == 3


@pytest.mark.parametrize("isolation", [
    "isolcpus=domain,managed_irq,1-2 irqaffinity=0",
    pytest.param("isolcpus=1-2", marks=pytest.mark.full)], ids=["irqaffinity", "isolcpus"])
def test_isolated_cpus_are_left_alone(boot, isolation):
    [guest] = boot(f"--cpus 3 --driver none --card sinai --card sinai --append '{isolation}'")
    # Started from an isolated CPU, the driver's timers would stay there by themselves.
    trace = guest.run(f"""
        echo 0 >/sys/bus/pci/drivers_autoprobe; modprobe ib_mthca
        for card in $(lspci -Dnd 15b3: | cut -c-12); do
            taskset -c 2 sh -c "echo $card >{DRIVER}/bind"; done
        lab-sm start; trace-cmd start -e timer_expire_entry -e workqueue_execute_start
        vectors every_vector >&2; taskset -c 1 ibv_devinfo >&2; sleep 1
        trace-cmd stop; trace-cmd show""").stdout
    assert set(re.findall(r"\[(\d+)\].* function=? ?mthca_", trace)) == {"000"}

    rows = re.findall(r":([ \d]+) .* ib_mthca-", guest.run("cat /proc/interrupts").stdout)
    totals = [sum(map(int, cpu)) for cpu in zip(*map(str.split, rows))]
    assert len(rows) == 10 and totals[0] > 100 and totals[1:] == [0, 0]


@RELOADED
def test_names_follow_the_bus_when_the_first_card_is_slow(guest):
    paths = guest.run("""
        lab-sm stop; modprobe -r ib_mthca; hcactl 0 fault late ms=1500 at=INIT_HCA
        modprobe ib_mthca; realpath /sys/class/infiniband/mthca[01]/device""").stdout.split()
    assert len(paths) == 2 and paths == sorted(paths)
