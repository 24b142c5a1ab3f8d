# SPDX-License-Identifier: GPL-2.0-or-later
"""The rows of make parity, and the guests that each needs."""

from collections.abc import Callable
from dataclasses import dataclass

from mthca_lab import LabError
from mthca_lab.session import Session
from testbed.bench import FAIL, Bench, Findings

from . import identity, management, services, variations, verbs

BROKEN = "the row as a whole"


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
    checks: Callable[[Bench], None]
    # Turns a driver, a card and a scratch folder into lab/run options for each guest.
    machine: Callable[[str, str, str], list[str]] = one_guest

    def run(self, guests: list[Session], quick: bool = False) -> Findings:
        """A kernel report or a violation fails the row, whatever its checks say."""
        bench = Bench(guests, quick)
        problems = []
        try:
            self.checks(bench)
            for guest in guests:
                guest.kill_processes()
        except LabError as error:
            problems.append(str(error))
        problems += [problem for guest in guests for problem in guest.take_problems()[:10]]
        if problems:
            for guest in guests:
                guest.keep_logs = True
            problems.append(f"(the logs are in {guests[0].logs})")
            bench.findings.record(BROKEN, FAIL, "\n".join(problems))
        return bench.findings


ROWS = {
    "identity": Row(identity.identity),
    "pingpong": Row(verbs.pingpong),
    "perftest": Row(verbs.perftest),
    "verbs": Row(verbs.own_programs),
    "rdmacm": Row(services.connection_manager),
    "ipoib": Row(services.ip_transfers),
    "srp": Row(services.srp),
    "diagnostics": Row(management.diagnostics),
    "events": Row(management.port_events),
    "pyverbs": Row(verbs.pyverbs),
    "variations": Row(variations.variations, unusual_guest),
    "two-guests": Row(services.two_guests, beside_stock),
    "mpi": Row(services.mpi, beside_stock),
}
