# SPDX-License-Identifier: GPL-2.0-or-later
"""Regions that the driver maps with large pages, and the size of the translation table."""

import re

import pytest

from helpers.cards import PARAMETERS, Card, reload_module

SMALL_PAGES = 1536


def entries(guest, case):
    """Run a case, which checks the data, and return the size of its region's table."""
    output = guest.run(f"""
        trap 'echo 0 >/proc/sys/vm/nr_hugepages' EXIT
        echo 3 >/proc/sys/vm/nr_hugepages; large_pages {case}""").stdout
    return int(re.search(r"entries=(\d+)", output)[1])


@pytest.mark.parametrize("case, most", [
    ("whole", 3), ("unaligned_ends", 3), ("within_one_page", 1), ("distant_iova", 3),
    ("shifted_iova", 96), ("iova_zero", SMALL_PAGES - 1), ("mixed_sizes", SMALL_PAGES)])
def test_data_lands_where_it_should(guest, case, most):
    assert 0 < entries(guest, case) <= most


def test_off_switch(guest):
    guest.run(f"echo N >{PARAMETERS}/large_pages")
    try:
        assert entries(guest, "unaligned_ends") == SMALL_PAGES - 8
    finally:
        guest.run(f"echo Y >{PARAMETERS}/large_pages")


@pytest.mark.spoils
@pytest.mark.parametrize("card", ["sinai"])
def test_refusal_falls_back_for_good(guest, card):
    # The case registers a buffer, a CQ and a QP before its region.
    guest.run("hcactl 1 fault status status=3 at=SW2HW_MPT after=4")
    assert entries(guest, "whole") == SMALL_PAGES
    assert "going on without large pages" in guest.console()
    assert entries(guest, "whole") == SMALL_PAGES


@pytest.mark.parametrize("card, behaviour", [
    ("sinai", "ignored"), *(pytest.param(*row, marks=pytest.mark.full) for row in (
        ("tavor", "ignored"), ("sinai", "refused"), ("tavor", "refused")))])
@pytest.mark.lab("--kernel debug --iommu --card {card} --card {card},large-pages={behaviour}")
def test_a_card_that_fails_the_test_gets_small_pages(guest, card, behaviour):
    assert entries(guest, "whole") == SMALL_PAGES
    log = guest.run("dmesg").stdout
    assert log.count("Pages of 8 KiB failed the loopback test") == 1
    assert log.count("Pages of up to 2048 KiB passed the loopback test") == 1


@pytest.mark.full
def test_the_test_waits_until_large_pages_are_wanted(guest):
    reload_module(guest, "large_pages=N")
    assert "loopback test" not in guest.console()
    guest.run(f"echo Y >{PARAMETERS}/large_pages")
    assert entries(guest, "whole") <= 3
    assert guest.console().count("passed the loopback test") == 2


@pytest.mark.full
def test_a_test_that_kills_the_card_is_not_repeated(guest):
    card = Card(guest, 1)
    # Its nine regions follow about as many of the witness, the test of remapping and its own QP.
    guest.run(f"""lab-sm stop; devlink dev reload {card.handle}
        hcactl 1 fault catas at=SW2HW_MPT after=14; lab-sm start 1 || true""")
    card.await_log(r"Pages of \d+ KiB failed the loopback test")
    card.await_recovery()
    guest.run("lab-sm start")
    assert entries(guest, "whole") == SMALL_PAGES

    card.reload()
    guest.run("lab-sm start")
    assert entries(guest, "whole") <= 3


@pytest.mark.full
@pytest.mark.lab("--memory 20G --no-sm --driver none --card sinai --card tavor")
def test_num_mtt_shows_the_smallest_table(guest):
    def num_mtt():
        return int(guest.run(f"cat {PARAMETERS}/num_mtt").stdout)

    def num_mtt_with(device):
        guest.run(f"lspci -Dnd 15b3:{device} | cut -c-12 >/sys/bus/pci/drivers/ib_mthca/bind")
        return num_mtt()

    guest.run("echo 0 >/sys/bus/pci/drivers_autoprobe; modprobe ib_mthca")
    assert num_mtt_with("6274") == 2**20

    guest.run("modprobe -r ib_mthca; modprobe ib_mthca num_mtt_auto=Y")
    assert [num_mtt_with("6274"), num_mtt_with("5a44")] == [2**21, 2**20]

    guest.run("modprobe -r ib_mthca; echo 1 >/sys/bus/pci/drivers_autoprobe;"
              "modprobe ib_mthca num_mtt=524288 num_mtt_auto=Y")
    assert num_mtt() == 524288
