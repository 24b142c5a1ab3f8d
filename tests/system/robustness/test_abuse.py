# SPDX-License-Identifier: GPL-2.0-or-later
"""Bad input from a process, events for queues that come and go, and tables that run full."""

import re

import pytest

from helpers.cards import (DIRECT, DRIVER, IOMMU, Card, alone, cabled, carries_traffic, quick,
                           reload_driver)
from helpers.programs import (LONG_SECONDS, carries_loopback_traffic, cases_of,
                              subnet_managers_paused)

SMALL_TABLES = "num_qp=2048 num_cq=256 num_mpt=256 num_mtt=1024 num_mcg=16 large_pages=N"
QUICK_LIMITS = ("cqs", "groups", "group_members")
quick_then_whole = pytest.mark.parametrize("iommu, percent", [
    pytest.param(*DIRECT.values, 2, id="direct"),
    pytest.param(*IOMMU.values, 100, id="iommu", marks=IOMMU.marks)])


def run(guest, command):
    output = guest.run(command, LONG_SECONDS).stdout
    print(output)
    return output


def passed(output):
    return re.findall(r"^ok (\w+)", output, re.MULTILINE)


def total(output, key):
    return sum(map(int, re.findall(rf"{key}=(\d+)", output)))


@cabled
@quick_then_whole
def test_bad_input(guest, iommu, percent):
    card = Card(guest)
    with subnet_managers_paused(guest):
        assert passed(run(guest, f"PERCENT={percent} abuse_input")) == cases_of("abuse_input")
    assert card.new_faults() == {}
    carries_traffic(guest)


@cabled
@quick_then_whole
def test_events_race_with_create_and_destroy(guest, iommu, percent):
    card = Card(guest)
    races = [f"events_race_with_{queues}" for queues in ("qps", "cqs", "srqs")]
    with subnet_managers_paused(guest):
        output = run(guest, f"PERCENT={percent} abuse_events {' '.join(races)}")
    assert passed(output) == races
    faults = card.new_faults()
    assert 0 < faults["stale_event"] <= total(output, "raised") - total(output, "delivered")
    assert "unknown_event" not in faults
    carries_loopback_traffic(guest)


@alone
@quick
def test_reused_slots_and_full_tables(guest, iommu):
    reload_driver(guest, SMALL_TABLES)
    card = Card(guest)
    output = run(guest, "abuse_events events_outlive_{a_qp,a_cq,an_srq}")
    assert card.new_faults()["stale_event"] == total(output, "stale")

    limits = cases_of("abuse_limits") if iommu else list(QUICK_LIMITS)
    assert passed(run(guest, f"abuse_limits {' '.join(limits)}")) == limits
    carries_loopback_traffic(guest)
    guest.run("rmmod ib_mthca")
    card.assert_holds_nothing()
    guest.run("modprobe ib_mthca")


@pytest.mark.parametrize("kernel", ["debug", pytest.param("debian-6.1", marks=pytest.mark.full)])
@pytest.mark.parametrize("card", ["sinai"])
@pytest.mark.lab("--kernel {kernel} --card {card} --card {card}")
def test_a_late_event_does_not_restart_the_polling_of_a_freed_cq(guest, card, kernel):
    hca = Card(guest)
    guest.run("smpquery -C mthca0 -D nodeinfo 0,1")
    [cqn] = re.findall(r"hw_cqn (\w+)", guest.run("rdma -dd resource show cq dev mthca0").stdout)
    struck = hca.stats()["faults"]
    # The model objects if the MAD layer's work item arms the CQ after that command.
    hca.fault(f"event type=0 data0={cqn} eq=1 at=HW2SW_CQ")
    guest.run(f"lab-sm stop; echo {hca.address} > {DRIVER}/unbind")
    assert hca.stats()["faults"] == struck + 1
    guest.run(f"echo {hca.address} > {DRIVER}/bind")
    carries_traffic(guest)
