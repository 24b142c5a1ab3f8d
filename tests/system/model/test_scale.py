# SPDX-License-Identifier: GPL-2.0-or-later
"""The model's work grows no faster than what it is asked to do."""

import pytest

from helpers.programs import counts


@pytest.mark.full
@pytest.mark.lab("--icount --card sinai --card sinai")
def test_dma_reads_are_linear_in_the_qps_that_fail(guest):
    reads_per_qp = []
    # One CQ means one context, whose doorbell records end at about 16,000 QPs.
    for qps in (1500, 3000, 15000):
        card = counts(guest, f"fail_many_qps {qps}")["card"]
        assert card["failed"] == qps - 3  # The CQ has room for the others' completions.
        reads_per_qp.append(card["dma_reads"] / qps)
        assert reads_per_qp[-1] < 1.2 * reads_per_qp[0]
