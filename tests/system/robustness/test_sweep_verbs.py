# SPDX-License-Identifier: GPL-2.0-or-later
"""Each create and modify verb, failing at its Nth allocation or command, for every N."""

import pytest

from helpers.cards import DIRECT, Card, alone, full, reload_driver
from helpers.programs import counts

pytestmark = alone

SWEEPS = ("allocations", "commands", "deaths")
WITHOUT_COMMANDS = {"sinai": {"context", "pd", "ah"}, "tavor": {"context", "pd", "qp_new_pages"}}


def assert_disturbed(results, sweep, card):
    """Each verb that has anything to fail was made to fail."""
    for verb, result in results.items():
        # A mem-free card's address handles never reach the kernel.
        if verb in WITHOUT_COMMANDS[card] and (sweep != "allocations" or verb == "ah"):
            continue
        assert result["tried"] > 0, verb
        # A detach succeeds whatever the card says, and a card that dies has stopped every QP.
        stops = ("to_error", "to_reset") if sweep == "deaths" else ()
        assert verb in ("total", "detach", *stops) or result["errors"] > 0, verb


@pytest.mark.parametrize("iommu", [DIRECT])
@pytest.mark.parametrize("sweep, verbs", [
    ("allocations", "srq"), ("commands", "cq rc_qp init_to_rtr attach"), ("deaths", "mr")])
def test_some_verbs(guest, card, iommu, sweep, verbs):
    Card(guest)
    results = counts(guest, f"sweep_verbs {sweep} {verbs}")
    assert list(results) == [*verbs.split(), "total"]
    assert_disturbed(results, sweep, card)


# The kernel's Intel IOMMU driver warns after it has run out of memory in mid-mapping.
@full
@pytest.mark.parametrize("sweep, iommu", [
    ("allocations", ""), ("commands", "--iommu"), ("deaths", "--iommu")])
def test_every_verb(guest, card, iommu, sweep):
    hca = Card(guest)
    results = counts(guest, f"sweep_verbs {sweep}")
    assert_disturbed(results, sweep, card)
    if card == "sinai":
        first_uses = {verb: result["maps"] for verb, result in results.items()
                      if result.get("maps")}
        assert first_uses == {"mr_new_chunk": 2, "cq": 2, "srq": 1, "qp_new_pages": 2}
    if sweep == "deaths":
        # Each verb's sweep follows one death that warms up.
        deaths = sum(result["tried"] + 1 for verb, result in results.items()
                     if verb != "total" and result["tried"])
        assert hca.new_faults() == {"internal_error": deaths}
    guest.run("rmmod ib_mthca")
    hca.assert_holds_nothing()
    guest.run("modprobe ib_mthca")


@full
@pytest.mark.parametrize("card, iommu", [("sinai", "")])
def test_qp_in_a_new_chunk(guest, card, iommu):
    # A chunk then holds the reads of only 64 QPs.
    reload_driver(guest, "num_qp=2048 rdb_per_qp=128")
    for sweep in SWEEPS:
        result = counts(guest, f"sweep_verbs {sweep} qp_new_pages")["qp_new_pages"]
        assert result["maps"] == 3
        assert result["errors"] >= 3
    reload_driver(guest)
