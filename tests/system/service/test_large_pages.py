# SPDX-License-Identifier: GPL-2.0-or-later
"""Regions that the driver maps with large pages, and the size of the translation table."""

import re

import pytest

PARAMETERS = "/sys/module/ib_mthca/parameters"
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


@pytest.mark.full
@pytest.mark.lab("--memory 20G --no-sm --driver none --card sinai --card tavor")
def test_num_mtt_shows_the_smallest_table(guest):
    def num_mtt():
        return int(guest.run(f"cat {PARAMETERS}/num_mtt").stdout)

    guest.run("echo 0 >/sys/bus/pci/drivers_autoprobe; modprobe ib_mthca")
    for device, segments in (("6274", 2**21), ("5a44", 2**20)):
        guest.run(f"lspci -Dnd 15b3:{device} | cut -c-12 >/sys/bus/pci/drivers/ib_mthca/bind")
        assert num_mtt() == segments

    guest.run("modprobe -r ib_mthca; echo 1 >/sys/bus/pci/drivers_autoprobe;"
              "modprobe ib_mthca num_mtt=524288")
    assert num_mtt() == 524288
