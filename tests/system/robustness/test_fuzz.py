# SPDX-License-Identifier: GPL-2.0-or-later
"""Seeded random verbs, doorbells and MADs, from several threads."""

import pytest

from helpers.cards import DIRECT, IOMMU, Card, alone, cabled, carries_traffic, slow
from helpers.programs import carries_loopback_traffic, counts, subnet_managers_paused

SEED = 1
# The card's word on a QP in the wrong state, and what random doorbells do to a CQ.
HARMLESS = {"command_error", "cq_overrun", "cq_access_violation", "srq_error", "stale_event"}


@cabled
@pytest.mark.parametrize("iommu, rounds", [
    pytest.param(*DIRECT.values, 3, id="direct"),
    pytest.param(*IOMMU.values, 20, id="iommu", marks=IOMMU.marks)])
def test_verbs(guest, iommu, rounds):
    card = Card(guest)
    with subnet_managers_paused(guest):
        results = counts(guest, f"fuzz_verbs {SEED} {rounds}")
    assert sum(sum(result.values()) for result in results.values()) == 1000 * rounds
    for call, result in results.items():
        assert result["accepted"] and result["refused"], call
    assert set(card.new_faults()) <= HARMLESS
    carries_traffic(guest)


def fuzz_mads(guest, mads, cards):
    results = counts(guest, f"fuzz_mads {SEED} {mads}")
    assert len(results) == 4 * len(cards)
    for route, result in results.items():
        # The model's firmware knows no attribute of a vendor class.
        assert result["answered"] or "vendor" in route, route
        assert result["rejected"] and result["ignored"], route
    for card in cards:
        assert card.new_faults() == {}
        card.reload()


@alone
@pytest.mark.parametrize("iommu", [DIRECT])
def test_mads_to_the_card_itself(guest, iommu):
    fuzz_mads(guest, 400, [Card(guest)])
    carries_loopback_traffic(guest)


@cabled
@slow
def test_mads_across_the_cable(guest, iommu):
    guest.run("lab-sm stop")
    fuzz_mads(guest, 4000, [Card(guest, 0), Card(guest, 1)])
    carries_traffic(guest)
