# SPDX-License-Identifier: GPL-2.0-or-later
"""Probe, recovery and removal, with a failure at each allocation and each command in turn."""

import re

import pytest

from helpers.cards import Card

# Short queues, since all but the first pages of a ring take the same path.
pytestmark = pytest.mark.lab(
    "--kernel debug --icount --no-sm --card {card} --param num_cq=256 "
    "--param catas_poll_ms=1000 --param recover_in_place=N "
    "--append 'kmemleak=on ib_core.send_queue_size=64 ib_core.recv_queue_size=64'")
STEPS = ("probe", "recovery", "removal")


def run_sweep(guest, command):
    output = guest.run(command, timeout=7200).stdout
    counts = {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", output)}
    print(command, counts)
    assert counts["tried"]
    return counts


@pytest.mark.full
@pytest.mark.parametrize("how", ["commands", "deaths"])
@pytest.mark.parametrize("step", STEPS)
def test_every_command(guest, step, how):
    counts = run_sweep(guest, f"sweep_life {step} {how} 1 1")
    assert counts["tried"] > 20
    assert counts["failed"] > 10 or step == "removal"
    guest.run("lab-leaks", 600)


@pytest.mark.full
@pytest.mark.parametrize("step", [*STEPS, "teardown"])
def test_allocations(guest, pytestconfig, step):
    stride = pytestconfig.getoption("--stride")
    counts = run_sweep(guest, f"sweep_life {step} allocations 1 {stride}")
    # Stopping cannot fail.
    assert counts["tried" if step in ("removal", "teardown") else "failed"] > 10
    guest.run("lab-leaks", 600)


@pytest.mark.full
@pytest.mark.lab("--kernel debug --icount --no-sm --iommu --card {card} --card {card} "
                 "--param num_cq=256 --param catas_poll_ms=1000 "
                 "--append 'kmemleak=on ib_core.send_queue_size=64 ib_core.recv_queue_size=64'")
@pytest.mark.parametrize("how", ["allocations", "commands", "deaths"])
def test_reset_in_place(guest, how):
    card = Card(guest)
    counts = run_sweep(guest, f"modprobe kverbs; sweep_restore {how} 1 1")
    # A death is worth another try. An object that cannot be installed is not.
    assert counts["in_place"] > 5 and (counts["anew"] == 0) == (how == "deaths")
    guest.run("rmmod ib_mthca")
    card.assert_holds_nothing()
    guest.run("lab-leaks; modprobe ib_mthca", 600)


@pytest.mark.full
@pytest.mark.lab("--kernel debug --icount --card {card} --card {card} --append kmemleak=on")
@pytest.mark.parametrize("case", ["query_ah", "srq_limit", "multicast"])
def test_every_allocation_of_a_kernel_consumer(guest, case):
    guest.run("modprobe kverbs")
    counts = run_sweep(guest, f"sweep_kernel_verbs {case}")
    assert counts["failed"] > 10
    guest.run("lab-leaks", 600)
