# SPDX-License-Identifier: GPL-2.0-or-later
"""The driver's own test of remapping, on good cards and on flawed ones."""

import pytest

from helpers.cards import Card, carries_traffic, full, reload_module

pytestmark = pytest.mark.spoils
REGISTER = "modprobe kverbs; cat /sys/kernel/debug/kverbs/fastreg_scattered_pages"
PASSED = r"Remapping passed its test\. The firmware claims no memory management extensions\."
one_card = pytest.mark.lab("--kernel debug --icount --iommu --card {card} --card sinai,bmme=1")


def assert_refused(guest, flaw):
    assert "ib_alloc_mr: -EIO" in guest.run(REGISTER, check=False).output
    log = guest.run("dmesg").stdout
    assert log.count(f"Remapping failed its test: {flaw}.") == 1
    assert "fast_registration=N restores SRP, at the price of a key to all memory" in log
    carries_traffic(guest)


@pytest.mark.parametrize("card, flaw", [
    ("sinai,remap=stale", "a revoked key still works after SYNC_TPT"),
    *(pytest.param(*row, marks=full) for row in (
        ("tavor,remap=stale", "a revoked key still works after SYNC_TPT"),
        ("sinai,remap=ignored", "a new key is refused"),
        ("tavor,remap=ignored", "a new key is refused"),
        ("arbel,remap=aligned", "a new key reaches the wrong bytes"),
        ("arbel-compat,remap=aligned", "a new key reaches the wrong bytes")))])
@one_card
def test_a_flawed_card_registers_nothing_and_stays(guest, card, flaw):
    assert_refused(guest, flaw)
    assert "Remapping passed its test. The firmware claims its own" in guest.run("dmesg").stdout
    assert Card(guest).diagnose()["recoveries"] == 0
    reload_module(guest, "fast_registration=N")


@full
@one_card
def test_firmware_without_sync_tpt(guest, card):
    reload_module(guest, fault="status at=SYNC_TPT count=all")
    assert_refused(guest, "the firmware refuses SYNC_TPT")
    assert Card(guest).diagnose()["recoveries"] == 0


@full
@one_card
def test_a_test_that_cannot_run_changes_nothing(guest, card):
    hca = Card(guest)
    guest.run(f"""lab-sm stop; devlink dev reload {hca.handle}
                  hcactl 0 fault status at=SW2HW_CQ count=all; lab-sm start""")
    hca.await_log(r"Remapping is untested \(-\d+\); going on with it\.")
    assert guest.run(f"sleep 1; hcactl 0 clear; {REGISTER}").stdout == "ok\n"

    guest.run("hcactl 0 link 1 down; hcactl 0 link 1 up; lab-sm start")
    hca.await_log(PASSED)


@full
@one_card
@pytest.mark.parametrize("deaths", [1, 2])
def test_a_test_that_kills_the_card_is_repeated_once(guest, card, deaths):
    hca = Card(guest)
    guest.run(f"""lab-sm stop; devlink dev reload {hca.handle}
        hcactl 0 fault catas at=SYNC_TPT resets={deaths - 1}
        lab-sm start 1 || true; sleep 30; lab-sm start""")
    assert hca.new_faults() == {"internal_error": deaths}
    if deaths == 1:
        hca.await_log(PASSED)
        assert guest.run(REGISTER).stdout == "ok\n"
    else:
        assert_refused(guest, "the card dies during it")
