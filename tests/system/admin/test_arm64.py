# SPDX-License-Identifier: GPL-2.0-or-later
"""The other files' tests on arm64, with pages of 64 KiB. Each runs in one or two variants."""

import re

import pytest

from admin import test_refusals as refusals
from faults import test_doorbell_page as doorbell_page
from faults import test_in_place as in_place
from faults import test_survival as survival
from helpers.commands import make
from helpers.programs import cases_of
from provider import test_provider as provider
from service import test_kernel_consumers as kernel_consumers
from service import test_large_pages as large_pages
from testbed import kernel_verbs

IOMMU = "--iommu"
ROWS = ("pingpong", "verbs", "ipoib", "srp")
pytestmark = [pytest.mark.full,
              pytest.mark.lab(f"--arch arm64 --icount {IOMMU} --card {{card}} --card {{card}}")]
# Its huge pages would be of 512 MiB.
real_time = pytest.mark.lab(
    "--arch arm64 --append default_hugepagesz=2M --card {card} --card {card}")
stocks_provider = pytest.mark.lab(
    "--arch arm64 --icount --provider stock --card {card} --card {card}")


def test_machine(guest):
    assert guest.run("""uname -m; getconf PAGESIZE
        cat /sys/class/infiniband/mthca0/device/iommu_group/type""").stdout.split() \
        == ["aarch64", "65536", "DMA"]


def test_stock_leaves_a_small_table_unmapped(boot):
    [guest] = boot("--arch arm64 --driver stock --no-sm --card sinai")
    assert "INIT_HCA command returned -22" in guest.console()
    [problem] = guest.take_problems()
    assert "firmware's entries of the SRQ table" in problem


@pytest.mark.parametrize("card", ["sinai,log-srqs=11", "tavor"])
def test_parity(card):
    table = make("parity", f"ARGS=--card {card} --lab='--arch arm64' --jobs 1"
                 + "".join(f" --row {row}" for row in ROWS))
    print(table)
    assert all(re.search(f"^{card} +{row} .* same", table, re.M) for row in ROWS)


@real_time
@pytest.mark.parametrize("case", kernel_verbs.CASES)
def test_kernel_verbs(guest, card, case):
    kernel_consumers.test_verbs(guest, card, case)


@real_time
@pytest.mark.parametrize("case, most", [("whole", 3), ("unaligned_ends", 3), ("mixed_sizes", 96)])
def test_large_pages(guest, case, most):
    large_pages.test_data_lands_where_it_should(guest, case, most)


@pytest.mark.parametrize("mode", ["datagram", "connected"])
def test_tcp_connection_finishes(guest, card, mode):
    survival.test_tcp_connection_finishes(guest, card, IOMMU, mode, "both")


@pytest.mark.parametrize("how", ["aer", "recover", "suspend", "pci-reset", "hang"])
def test_every_cause_keeps_the_connection(guest, card, how):
    survival.test_every_cause_keeps_the_connection(guest, card, IOMMU, how)


@pytest.mark.parametrize("test, arguments", [
    (survival.test_ipv6_and_multicast_on_a_partition, ["both"]),
    (survival.test_bond_keeps_its_member, []),
    (survival.test_srp_disk_stays_mounted, ["both", 0]),
    (survival.test_srp_disk_outlives_a_suspend, []),
    (survival.test_opensm_need_not_wait_for_its_next_sweep, [0]),
    (survival.test_listening_server_accepts_again, []),
    pytest.param(survival.test_srp_disk_outlives_a_sweep_that_finds_the_port_down, [0],
                 marks=pytest.mark.spoils),
], ids=lambda value: getattr(value, "__name__", "").removeprefix("test_"))
def test_survival(guest, card, test, arguments):
    test(guest, card, IOMMU, *arguments)


@pytest.mark.lab("--arch arm64 --provider stock --card {card} --card {card}")
def test_unmodified_program_gets_an_error(guest, card):
    survival.test_unmodified_program_gets_an_error(guest, card, "",
                                                   "ibv_rc_pingpong -n 10000000 -e")


@real_time
def test_providers_verbs(guest, card):
    provider.test_extended_verbs(guest, card, "")
    provider.test_bad_requests_to_restore(guest, "")


@pytest.mark.parametrize("case", cases_of("provider_reset"))
def test_provider_through_a_reset(guest, card, case):
    if case == "new_device_flushes_everything":
        provider.test_new_device(guest)
    else:
        provider.test_reset(guest, card, IOMMU, case)


@pytest.mark.parametrize("program, case", [
    (program, case) for program in ("provider_waits", "provider_import")
    for case in cases_of(program)])
def test_provider_waits_and_imports(guest, program, case):
    provider.passes(guest, program, case)


@pytest.mark.parametrize("script, resumes, locks, stride", provider.SOME_INSTRUCTIONS)
def test_reset_at_some_instructions(guest, script, resumes, locks, stride):
    provider.test_reset_at_each_instruction(guest, script, resumes, locks, stride)


@pytest.mark.parametrize("mode", ["calls", "threads"])
def test_fuzz_of_the_provider(guest, mode):
    provider.test_fuzz(guest, mode, 2)


@stocks_provider
@pytest.mark.parametrize("case", cases_of("in_place"))
def test_stocks_provider_through_a_reset(guest, card, case):
    in_place.test_process(guest, card, "", case)


@stocks_provider
@pytest.mark.parametrize("case", [
    # That one fails allocations, which only the debug kernel can.
    case for case in cases_of("doorbell_page") if case != "dropped_mapping_stays_empty"])
def test_doorbell_page(guest, card, case):
    doorbell_page.test_doorbell_page(guest, card, "", case)


@real_time
def test_refusals(guest):
    refusals.walk(guest, *cases_of("refusals"))
