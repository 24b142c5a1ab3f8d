# SPDX-License-Identifier: GPL-2.0-or-later
"""The verbs of kernel consumers, checked between two cards by tests/guest/kmod/kverbs."""

import re
from pathlib import Path

import pytest

SOURCES = sorted((Path(__file__).parents[1] / "guest/kmod").glob("kverbs_*.c"))
ALL_CASES = [name for path in SOURCES for name in re.findall(r"KV_CASE\((\w+)\)", path.read_text())]
# A Tavor needs doorbells to finish commands, so they are dropped from the case's last one on.
DEATHS = {"death": None,
          "death_with_mads_stuck": "drop-doorbells at=RTR2RTS_QP after=3 resets=0"}
CASES = [name for name in ALL_CASES if name not in DEATHS]
NOT_ON_STOCK = {
    "inline_data": "it refuses inline data for kernel QPs",
    "empty_entries": "it passes empty entries on, and the card takes them for 2 GB",
    "empty_srq_entries": "it passes empty entries on, and the card takes them for 2 GB",
    "long_srq_chains": "it reads out of bounds when it creates a large QP with no receive slots",
    "atomic_with_too_many_entries": "it lets the request overrun its slot",
    "destroy_a_qp_while_its_cq_is_polled": "its poll fails on an entry of the dying QP",
    "drain_ud": "it cannot post the RDMA write that drains a UD QP",
}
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


@pytest.mark.full
@pytest.mark.lab("--kernel debug --driver stock --card {card} --card {card}")
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("card", CARDS)
def test_verbs_on_stock(guest, card, case):
    if case in NOT_ON_STOCK:
        pytest.skip(f"not on the stock driver: {NOT_ON_STOCK[case]}")
    if case == "query_ah" and card in ("tavor", "arbel-compat"):
        pytest.skip("not on the stock driver: it oopses on an address vector in the card's DDR")
    check(guest, case)


def test_cq_overrun_names_the_module(guest):
    check(guest, "cq_overrun")
    guest.wait_for_console(r"CQ overrun on CQN [0-9a-f]{6} of module kverbs")


@pytest.mark.parametrize("case", [pytest.param("death", marks=pytest.mark.full),
                                  "death_with_mads_stuck"])
@pytest.mark.parametrize("card", CARDS)
def test_every_request_completes_once_when_the_card_dies(guest, card, case):
    if DEATHS[case]:
        guest.run(f"hcactl 0 fault {DEATHS[case]}")
    consumer = guest.start(command(case))
    guest.wait_for_console("kverbs: waiting for a removal")
    guest.run("hcactl 0 fault catas")
    assert consumer.wait().stdout == "ok\n"

    guest.wait_for_console("Recovered as mthca0")
    guest.run("lab-sm start")
    check(guest, "rc")
