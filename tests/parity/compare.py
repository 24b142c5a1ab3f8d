# SPDX-License-Identifier: GPL-2.0-or-later
"""Judge our findings against the stock driver's."""

import re

from testbed.bench import FAIL, PASS, SKIP, Findings
from .identity import ADDITIONS, CHANGES
from .rows import BROKEN

RANK = {FAIL: 0, SKIP: 1, PASS: 2}
KNOWN_FAILURES = (
    # Wants EINVAL for shrinking a CQ below its contents; the firmware's status means ENOMEM.
    r"test_cq.CQTest.test_resize_cq: AssertionError\('12 != 22'\)",
)


def _differences(stock: Findings, ours: Findings) -> list[str]:
    return [name for name in {**stock.facts, **ours.facts}
            if stock.facts.get(name) != ours.facts.get(name)]


def shortfalls(stock: Findings, ours: Findings) -> list[str]:
    """List where ours does worse than stock, or differs without a reason."""
    found = [f"{name}: stock has {stock.facts.get(name)!r}, ours {ours.facts.get(name)!r}"
             for name in _differences(stock, ours)
             if not (CHANGES if name in stock.facts else ADDITIONS).match(name)]
    for name in {**stock.verdicts, **ours.verdicts}:
        # What ours did not get to has failed; what stock did not get to is no excuse.
        theirs = stock.verdicts.get(name, PASS)
        mine = ours.verdicts.get(name, PASS if name == BROKEN else FAIL)
        if RANK[mine] < RANK[theirs]:
            found.append(f"{name}: {mine} on ours: {ours.reasons.get(name, 'not reached')}")
    return found


def is_explained(failure: str) -> bool:
    """Tell whether a real card would fail too. Any other failure on stock accuses the model."""
    return any(re.match(pattern, failure) for pattern in KNOWN_FAILURES)


def remark(stock: Findings, ours: Findings) -> str:
    if shortfalls(stock, ours):
        return "WORSE"
    remarks = ["better" if ours.count(PASS) > stock.count(PASS) else "same"]
    if stock.facts:
        improved = len(_differences(stock, ours))
        remarks.append(f"{len({**stock.facts, **ours.facts}) - improved} values equal")
        if improved:
            remarks.append(f"{improved} improved")
    return ", ".join(remarks)
