# SPDX-License-Identifier: GPL-2.0-or-later
"""Damage each field of what the card says, and refuse each command. The kernel must survive
all of it. With reserved bits, and with answers that real cards are known to give, our driver
must also move data wherever the stock driver does, and without a reset."""

import argparse
import re
import time
from collections.abc import Iterator

from mthca_lab import LabError

from . import report
from .damage.bench import USER_TRAFFIC, Bench, Outcome
from .damage.cases import Case, all_cases
from .damage.fields import MEM_FREE, TAVOR

FAMILIES = {"sinai": MEM_FREE, "arbel": MEM_FREE, "arbel-compat": TAVOR, "tavor": TAVOR}
LOG_LINES = 6
# Patterns for the names of the cases in which our driver must do as well as stock.
RESERVED_BITS = (
    r"\w+ \w+\.(rest_of_0x\w+|last_word)=\w+",
    r"use completion\.(checksum_and_ee|wqe_size)=\w+",
    r"use (command|completion)_event\.subtype=\w+",
)
REAL_ANSWERS = (
    r"always QUERY_DDR\.hidden=0x1",
    r"always QUERY_DEV_LIM\.ports=0x[12]",
    r"always QUERY_DEV_LIM\.reserved_pds=0x0",
    r"always QUERY_DEV_LIM\.rate_mask=0x0",  # old firmware
    r"always QUERY_DEV_LIM\.capabilities=0x370307",  # firmware without SRQs
    r"always QUERY_ADAPTER\.signature=0x5ad",  # Topspin's boards
    r"use event type=0x0e.*",  # a corrected ECC error, or the firmware's debug output
)


def is_owed(name: str) -> bool:
    return any(re.fullmatch(pattern, name) for pattern in RESERVED_BITS + REAL_ANSWERS)


def needs_stock(name: str, ours: Outcome) -> bool:
    """Whether the verdict depends on what stock does."""
    return ours.hangs or (is_owed(name) and not ours.flawless)


def fails(name: str, ours: Outcome, stock: Outcome | None) -> bool:
    """Nothing excuses a kernel report or a violation."""
    if ours.problems or (ours.hangs and not (stock and stock.hangs)):
        return True
    if not (stock and is_owed(name) and set(stock.works) & set(USER_TRAFFIC)):
        return False
    return bool(set(stock.works) - set(ours.works) or (ours.resets and not stock.resets))


def _chosen(bench: Bench, card: str, patterns: list[re.Pattern[str]]) -> list[Case]:
    return [case for case in all_cases(FAMILIES[card.partition(",")[0]], bench.census)
            if any(pattern.search(case.name) for pattern in patterns)]


def _run_all(bench: Bench, cases: list[Case], verbose: bool) -> dict[Case, Outcome]:
    outcomes = {}
    for case in cases:
        started = time.monotonic()
        outcomes[case] = bench.run(case)
        if verbose:
            print(f"{time.monotonic() - started:6.1f} s  {bench.driver}, {case.name}: "
                  f"{outcomes[case]}", flush=True)
    if cases:
        bench.check_health()
    return outcomes


def _describe(title: str, ours: Outcome, stock: Outcome | None) -> str:
    log = [line.partition("] ")[2] for line in ours.log.splitlines()
           if "mthca" in line and not re.search("Initializing|link up|passed the", line)]
    return "\n".join([title, f"hcactl 0 {ours.fault}", f"ours:  {ours}",
                      f"stock: {stock or 'not run'}",
                      *(f"log:   {line}" for line in log[:LOG_LINES])])


def _sweep(cards: list[str], given: argparse.Namespace) -> Iterator[str]:
    total = 0
    for card in cards:
        with Bench("ours", card, given.lab) as bench:
            cases = _chosen(bench, card, given.patterns)
            total += len(cases)
            if given.list:
                for case in cases:
                    print(f"{card} {case.name}: hcactl 0 {case.fault(bench.census)}")
                continue
            ours = _run_all(bench, cases, given.verbose)
        with Bench("stock", card) as bench:
            stock = _run_all(bench, [case for case in cases if given.all_stock
                                     or needs_stock(case.name, ours[case])], given.verbose)
        failed = [case for case in cases if fails(case.name, ours[case], stock.get(case))]
        yield from (_describe(f"{card} {case.name}", ours[case], stock.get(case))
                    for case in failed)
        print(f"{card}: {len(cases)} cases, {sum(each.flawless for each in ours.values())} without "
              f"harm ({sum(not each.struck for each in ours.values())} never struck), "
              f"{sum(is_owed(case.name) for case in cases)} held to stock's result, "
              f"{len(failed)} failed", flush=True)
    if not total:
        raise LabError("no case has such a name; see --list")


def run(cards: list[str], given: argparse.Namespace) -> int:
    faults = _sweep(cards, given)
    # A listing judges nothing, so it ends on no count of faults.
    return any(faults) if given.list else report.faults(faults)
