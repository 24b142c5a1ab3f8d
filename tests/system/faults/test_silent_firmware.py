# SPDX-License-Identifier: GPL-2.0-or-later
"""Firmware that does not answer is waited for, unless a loopback send shows a dead card."""

import pytest

from helpers.cards import Card, quick, reload_module, slow, variants

pytestmark = pytest.mark.lab("--kernel debug --icount --card {card} --card {card} {iommu}")
VERDICT = "The card does not complete a loopback send either"
# The guest's clock races while the host looks at it, so a scenario is one script.
TOOLS = """
    active() { until grep -q ACTIVE /sys/class/infiniband/mthca0/ports/1/state; do sleep 0.2; done
               sleep 1; }
    cables() { for port in $(ls /sys/class/infiniband/mthca0/ports); do hcactl 0 link $port $1; done
               sleep 1; }
    ask() { echo "a command is sent" > /dev/kmsg; cat /sys/class/infiniband/mthca0/ports/1/lid; }
"""


def run(guest, script):
    guest.run(f"{TOOLS}\nlab-sm start; active; {script}")


def seconds_to_reset(guest, card):
    sent = float(guest.wait_for_console(r"\[ *([\d.]+)\].* a command is sent")[1])
    seconds = card.log_time("Fatal error: a command timed out") - sent
    card.await_recovery()
    return seconds


@variants("change", ["true"], [
    "hcactl 0 fault catas; sleep 2; active",
    "devlink dev reload {handle}; lab-sm start; active",
    "cables down; cables up; active",
    "lab-sm stop; ibportstate -C mthca0 -D 0 1 lid 77; sleep 1",
    "perfquery -C mthca0 -R; sleep 1"])
def test_dead_card_is_reset_within_ten_seconds(guest, iommu, change):
    card = Card(guest)
    run(guest, f"{change.format(handle=card.handle)}; hcactl 0 fault hang; ask")
    assert seconds_to_reset(guest, card) < 10
    assert card.count_log(VERDICT) == 1
    assert card.new_faults().keys() - {"internal_error"} == {"command_slow", "command_timeout"}


@quick
def test_starved_firmware_is_not_reset(guest, iommu):
    card = Card(guest)
    before = card.stats()
    run(guest, "hcactl 0 fault starve ms=50000; ask")
    assert card.new_faults() == {"command_slow": 1}
    assert card.stats()["resets"] == before["resets"]


@slow
def test_cable_that_is_pulled_from_starved_firmware_costs_no_reset(guest, iommu):
    card = Card(guest)
    run(guest, """hcactl 0 fault starve ms=30000; ask & sleep 7
                  cables down; wait; cables up""")
    assert card.new_faults() == {"command_slow": 1}


@slow
def test_card_that_dies_while_its_firmware_is_starved(guest, iommu):
    card = Card(guest)
    run(guest, "hcactl 0 fault starve ms=50000; hcactl 0 fault hang delay=20000; ask")
    assert 20 < seconds_to_reset(guest, card) < 25


@variants("change", ["cables down"], [
    "lab-sm stop; hcactl 0 fault catas; sleep 5"])
def test_without_an_active_port_the_wait_is_whole(guest, iommu, change):
    card = Card(guest)
    run(guest, f"{change}; hcactl 0 fault hang; ask; cables up")
    assert seconds_to_reset(guest, card) > 59
    assert not card.count_log(VERDICT)


@slow
def test_loopback_that_never_worked_proves_nothing(guest, card, iommu):
    if card == "tavor":
        pytest.skip("its EQs need doorbells too, so commands would go unanswered")
    card = Card(guest)
    run(guest, """lab-sm stop; hcactl 0 fault drop-doorbells resets=0
                  ibportstate -C mthca0 -D 0 1 lid 78; sleep 5
                  hcactl 0 fault starve ms=30000; ask; hcactl 0 fault catas""")
    card.await_recovery()
    assert card.new_faults() == {"command_slow": 1, "internal_error": 1}


@slow
def test_slowest_class_of_command_gets_its_minute(guest, iommu):
    card = Card(guest)
    run(guest, "hcactl 0 fault late ms=55000 at=INIT_HCA; hcactl 0 fault catas")
    card.await_recovery()
    assert card.new_faults() == {"internal_error": 1, "command_slow": 1}


@slow
def test_like_stock_waits(guest, iommu):
    reload_module(guest, "like_stock=Y")
    card = Card(guest)
    run(guest, "hcactl 0 fault hang; ask")
    assert seconds_to_reset(guest, card) > 59
    reload_module(guest)
