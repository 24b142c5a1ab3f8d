# SPDX-License-Identifier: GPL-2.0-or-later
"""The verbs of kernel consumers, checked between two cards by tests/guest/kmod/kverbs."""

import pytest

from helpers.cards import parameter
from testbed.kernel_verbs import CASES

# A Tavor needs doorbells to finish commands, so they are dropped from the case's last one on.
DEATHS = {"death": None,
          "death_with_mads_stuck": "drop-doorbells at=RTR2RTS_QP after=3 resets=0"}
CARDS = ["sinai", "tavor", pytest.param("arbel", marks=pytest.mark.full),
         pytest.param("arbel-compat", marks=pytest.mark.full)]
LOAD = "[ -d /sys/module/kverbs ] || modprobe kverbs"


def command(case):
    return f"{LOAD}; cat /sys/kernel/debug/kverbs/{case}"


def check(guest, case):
    assert guest.run(command(case)).stdout == "ok\n"


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("card", CARDS)
def test_verbs(guest, card, case):
    check(guest, case)
    # The driver drops such entries, so the consumer cannot tell.
    assert "matches no request" not in guest.console()


def test_cq_overrun_names_the_module(guest):
    check(guest, "cq_overrun")
    guest.wait_for_console(r"CQ overrun on CQN [0-9a-f]{6} of module kverbs")


@pytest.mark.parametrize("case", [pytest.param("death", marks=pytest.mark.full),
                                  "death_with_mads_stuck"])
@pytest.mark.parametrize("card", CARDS)
def test_every_request_completes_once_when_the_device_goes(guest, card, case):
    if DEATHS[case]:
        guest.run(f"hcactl 0 fault {DEATHS[case]}")
    consumer = guest.start(command(case))
    guest.wait_for_console("kverbs: waiting for a removal")
    with parameter(guest, "recover_in_place", "N"):
        guest.run("hcactl 0 fault catas")
        assert consumer.wait().stdout == "ok\n"
        guest.wait_for_console("Recovered as mthca0")
    guest.run("lab-sm start")
    check(guest, "rc")
