# SPDX-License-Identifier: GPL-2.0-or-later
"""The verbs of fast registration, checked by tests/guest/kmod/kverbs_fastreg.c."""

import re

import pytest

from helpers.cards import REPORTER, Card, full, parameter
from testbed.kernel_verbs import FASTREG_CASES as CASES

RUN = "modprobe kverbs; cat /sys/kernel/debug/kverbs/"
LAB = "--kernel debug --icount --iommu --card {card} --card tavor"
HIDDEN = "tavor,hidden-ddr=1"
# These check nothing unless the firmware is slower than the case.
NEED_SLOW_SYNC = ("fastreg_revoked_key_reaches_nothing", "fastreg_pages_wait_for_the_sync",
                  "fastreg_queue_does_not_fill_during_a_sync")
pytestmark = [pytest.mark.lab(LAB),
              pytest.mark.parametrize("card", [
                  "sinai", "tavor", pytest.param(HIDDEN, id="hidden"),
                  pytest.param("arbel", marks=full), pytest.param("arbel-compat", marks=full)])]


def sync_command(card):
    return "HW2SW_MPT" if card == HIDDEN else "SYNC_TPT"


@pytest.mark.parametrize("case", CASES)
def test_verbs(guest, card, case):
    assert guest.run(RUN + case).stdout == "ok\n"


@pytest.mark.parametrize("case", [
    case if case in NEED_SLOW_SYNC else pytest.param(case, marks=full) for case in CASES])
def test_verbs_with_slow_commands(guest, card, case):
    assert guest.run(f"""hcactl 0 fault late ms=50 at={sync_command(card)} count=all
                         {RUN}{case}; hcactl 0 clear""").stdout == "ok\n"


@full
def test_other_seeds(guest, card):
    assert guest.run(f"""modprobe kverbs; for seed in {{2..9}} 1; do
        echo $seed > /sys/module/kverbs/parameters/seed; {RUN}fastreg_at_random
        done""", 600).stdout == "ok\n" * 9


def test_a_reset_leaves_every_mr_invalid(guest, card):
    hca = Card(guest)
    with parameter(guest, "catas_reset_disable", 1):
        assert guest.run(f"""await() {{ until dmesg | grep -q "$1"; do sleep 0.1; done; }}
            dmesg --clear; {RUN}fastreg_reset_in_place &
            await 'waiting for a fault'; hcactl 0 fault catas
            await 'waiting for a recovery'; await 'the card stays down'
            devlink health recover {hca.handle} {REPORTER}; wait""").stdout == "ok\n"
    assert hca.count_log("Reset in place") == 1


@full
@pytest.mark.parametrize("fault, command", [
    ("status", "SW2HW_MPT"), ("status", "SYNC_TPT"), ("status count=2", "SYNC_TPT"),
    ("catas signal=1", "SW2HW_MPT"), ("catas signal=1", "SYNC_TPT")])
def test_each_command_can_fail(guest, card, fault, command):
    hca = Card(guest)
    if command == "SYNC_TPT":
        command = sync_command(card)
    before = hca.stats()
    assert guest.run(f"{RUN}fastreg_with_any_outcome").stdout == "ok\n"
    commands = hca.stats()[f"command_{command}"] - before[f"command_{command}"]
    # The first four MPTs are the case's two DMA MRs, and the rings of its CQ and QP.
    first = 5 if command == "SW2HW_MPT" else 1
    for nth in range(first, first + min(commands - first, 4)):
        assert guest.run(f"""hcactl 0 fault {fault} at={command} after={nth}
            {RUN}fastreg_with_any_outcome; hcactl 0 clear; sleep 12; lab-sm start
            {RUN}fastreg_scattered_pages""").stdout == "ok\n" * 2
    after = hca.stats()
    assert after["faults"] - before["faults"] >= 3
    assert (after["resets"] > before["resets"]) == (fault != "status")
    assert after["live_mrs"] <= before["live_mrs"]


@full
@pytest.mark.lab(LAB + " --append kmemleak=on")
def test_every_allocation_can_fail(guest, card):
    output = guest.run("modprobe kverbs; sweep_kernel_verbs fastreg_mapping_changes_nothing_yet",
                       3600).stdout
    assert int(re.search(r"failed=(\d+)", output)[1]) > 10
    guest.run("lab-leaks", 600)
