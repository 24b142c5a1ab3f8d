# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the same programs on the stock driver and on ours. Ours may not do worse."""

import argparse
import itertools
import tempfile
import time
from collections.abc import Iterator
from multiprocessing.pool import ThreadPool

from mthca_lab import LabError, host
from testbed.bench import FAIL, PASS, SKIP, Findings
from testbed.guests import KeptGuests

from . import known, report
from .rows import BROKEN, ROWS

DRIVERS = known.SIDES
COLUMNS = {"card": 12, "row": 11, "stock": 10, "ours": 10, "(pass/skip/fail)": 36}
RANK = {FAIL: 0, SKIP: 1, PASS: 2}
# A real card would fail these too. Any other failure on stock accuses the model.
KNOWN_FAILURES = (
    # Wants EINVAL for shrinking a CQ below its contents; the firmware's status means ENOMEM.
    "test_cq.CQTest.test_resize_cq: AssertionError('12 != 22')",
)


def _run_rows(names: list[str], card: str, driver: str, lab: str) -> dict[str, Findings]:
    results = {}
    with tempfile.TemporaryDirectory() as scratch, KeptGuests() as guests:
        for name in names:
            row, started = ROWS[name], time.monotonic()
            try:
                results[name] = row.run(guests.get(*(
                    f"{options} {lab}" for options in row.machine(driver, card, scratch))))
            except LabError as error:
                results[name] = Findings({BROKEN: FAIL}, {BROKEN: str(error)})
            host.say(f"{card}, {driver}, {name}: {results[name].tally()} "
                     f"in {time.monotonic() - started:.0f} s")
            if BROKEN in results[name].verdicts:
                guests.close()
    return results


def _facts(findings: Findings) -> set[str]:
    return {f"{name}: {value!r}" for name, value in findings.facts.items()}


def shortfalls(stock: Findings, ours: Findings) -> list[str]:
    """List where ours does worse than stock, or differs without a reason."""
    unlisted = known.unlisted(known.between(_facts(stock), _facts(ours)),
                              known.read_list(known.PARITY))
    found = sorted(f"{each.fact} only on {each.side}" for each in unlisted)
    for name in {**stock.verdicts, **ours.verdicts}:
        # What ours did not get to has failed; what stock did not get to is no excuse.
        theirs = stock.verdicts.get(name, PASS)
        mine = ours.verdicts.get(name, PASS if name == BROKEN else FAIL)
        if RANK[mine] < RANK[theirs]:
            found.append(f"{name}: {mine} on ours: {ours.reasons.get(name, 'not reached')}")
    return found


def _remark(stock: Findings, ours: Findings) -> str:
    if shortfalls(stock, ours):
        return "WORSE"
    remark = "better" if ours.count(PASS) > stock.count(PASS) else "same"
    if stock.facts:
        remark += f", {len(_facts(stock) & _facts(ours))} values equal"
    if improved := len(_facts(ours) - _facts(stock)):
        remark += f", {improved} improved"
    return remark


def _compare(cards: list[str], given: argparse.Namespace) -> Iterator[str]:
    """Yield the faults of each card as it finishes, and then print the table."""
    names = [name for name in ROWS if name in (given.row or ROWS)]
    drivers = [given.driver] if given.driver else DRIVERS
    runs = ThreadPool(given.jobs).imap(lambda run: _run_rows(names, run[0], run[1], given.lab),
                                       itertools.product(cards, drivers))
    table = []
    for card in cards:
        results = {driver: next(runs) for driver in drivers}
        for name in names:
            found = {driver: results[driver][name] for driver in drivers}
            faults = [f"on {drivers[0]}, {failure}" for failure in found[drivers[0]].failures()
                      if not failure.startswith(KNOWN_FAILURES)]
            faults += [] if given.driver else shortfalls(**found)
            yield from (f"{card}, {name}, {fault}" for fault in faults)
            tallies = (found[driver].tally() if driver in found else "-" for driver in DRIVERS)
            table.append([card, name, *tallies, "" if given.driver else _remark(**found)])
    report.table(COLUMNS | {"card": max(COLUMNS["card"], *map(len, cards))}, table)


def run(cards: list[str], given: argparse.Namespace) -> int:
    return report.faults(_compare(cards, given))
