# SPDX-License-Identifier: GPL-2.0-or-later
"""A process gets its doorbell page back after a reset."""

import pytest

from helpers.cards import alone, quick
from helpers.programs import cases_of


@alone
@quick
@pytest.mark.parametrize("card", ["sinai", pytest.param("tavor", marks=pytest.mark.full)])
@pytest.mark.parametrize("case", cases_of("doorbell_page"))
def test_doorbell_page(guest, card, iommu, case):
    assert guest.run(f"doorbell_page {case}").stdout == f"ok {case}\n"
