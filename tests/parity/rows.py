# SPDX-License-Identifier: GPL-2.0-or-later
"""The rows of the table, and the running of them on one driver and card."""

import contextlib
import itertools
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from mthca_lab import LabError, host
from mthca_lab.session import Session, booted

from testbed import network, storage
from . import identity, management, variations, verbs
from testbed.bench import FAIL, Bench, Findings

# Turns a driver, a card and a scratch folder into lab/run options for each guest.
Machine = Callable[[str, str, str], list[str]]


def one_guest(driver: str, card: str, _: str) -> list[str]:
    return [f"--driver {driver} --card {card} --card {card}"]


def unusual_guest(driver: str, card: str, _: str) -> list[str]:
    return [f"--driver {driver} {variations.options(card)}"]


def beside_stock(driver: str, card: str, scratch: str) -> list[str]:
    # Open MPI links to libpsm2, whose start-up uses AVX if the host has been slow.
    return [f"--driver {each} --cpus 1 --avx --card {card},cable={scratch}/cable"
            for each in (driver, "stock")]


@dataclass(frozen=True)
class Row:
    name: str
    run: Callable[[Bench], None]
    machine: Machine = one_guest


ROWS = (
    Row("identity", identity.identity),
    Row("pingpong", verbs.pingpong),
    Row("perftest", verbs.perftest),
    Row("verbs", verbs.own_programs),
    Row("rdmacm", network.connection_manager),
    Row("ipoib", network.ip_transfers),
    Row("srp", storage.srp),
    Row("diagnostics", management.diagnostics),
    Row("events", management.port_events),
    Row("pyverbs", verbs.pyverbs),
    Row("variations", variations.variations, unusual_guest),
    Row("two-guests", network.two_guests, beside_stock),
    Row("mpi", network.mpi, beside_stock),
)
BROKEN = "the row as a whole"


def run_row(row: Row, guests: list[Session], quick: bool = False) -> Findings:
    """Run a row. A kernel report or a violation fails it, whatever its checks say."""
    bench = Bench(guests, quick)
    problems = []
    try:
        row.run(bench)
        for guest in guests:
            guest.kill_processes()
    except LabError as error:
        problems.append(str(error))
    problems += [problem for guest in guests for problem in guest.take_problems()[:10]]
    if problems:
        bench.findings.record(BROKEN, FAIL, "\n".join(problems))
    return bench.findings


def _run_in_one_boot(rows: list[Row], driver: str, card: str,
                     extra: str) -> Iterator[tuple[Row, Findings]]:
    """Take rows off the list until one leaves the guests in doubt."""
    with contextlib.ExitStack() as running:
        scratch = running.enter_context(tempfile.TemporaryDirectory())
        try:
            guests = running.enter_context(booted(*(
                f"{options} {extra}" for options in rows[0].machine(driver, card, scratch))))
        except LabError as error:
            while rows:
                yield rows.pop(0), Findings({BROKEN: FAIL}, {BROKEN: str(error)})
            return
        while rows:
            row, started = rows.pop(0), time.monotonic()
            findings = run_row(row, guests)
            host.say(f"{card}, {driver}, {row.name}: {findings.tally()} "
                     f"in {time.monotonic() - started:.0f} s")
            yield row, findings
            if BROKEN in findings.verdicts:
                findings.reasons[BROKEN] += f"\n(the logs are in {guests[0].logs})"
                for guest in guests:
                    guest.keep_logs = True
                return


def run_rows(rows: Sequence[Row], driver: str, card: str, extra: str) -> dict[str, Findings]:
    results: dict[str, Findings] = {}
    for _, group in itertools.groupby(rows, key=lambda row: row.machine):
        pending = list(group)
        while pending:
            results |= {row.name: findings
                        for row, findings in _run_in_one_boot(pending, driver, card, extra)}
    return results
