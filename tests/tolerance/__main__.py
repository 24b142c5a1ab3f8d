# SPDX-License-Identifier: GPL-2.0-or-later
"""Damage each field of what the card says, and refuse each command. The kernel must survive
all of it. With reserved bits, and with answers that real cards are known to give, our driver
must also move data wherever the stock driver does, and without a reset."""

import argparse
import re
import sys
import time
from collections import Counter

from mthca_lab import LabError

from .bench import Bench, Outcome
from .cases import Case, all_cases
from .fields import MEM_FREE, TAVOR
from .verdict import is_owed, needs_stock, verdict

FAMILIES = {"sinai": MEM_FREE, "arbel": MEM_FREE, "arbel-compat": TAVOR, "tavor": TAVOR}
LOG_LINES = 6


def run_all(bench: Bench, cases: list[Case], verbose: bool) -> dict[Case, Outcome]:
    outcomes = {}
    for case in cases:
        started = time.monotonic()
        outcomes[case] = bench.run(case)
        if verbose:
            print(f"{time.monotonic() - started:6.1f} s  {case.name}: {outcomes[case]}", flush=True)
    if cases:
        bench.check_health()
    return outcomes


def describe(case: Case, ours: Outcome, stock: Outcome | None) -> list[str]:
    log = [line.partition("] ")[2] for line in ours.log.splitlines()
           if "mthca" in line and not re.search("Initializing|link up|passed the", line)]
    return [f"hcactl 0 {ours.fault}", f"ours:  {ours}", f"stock: {stock or 'not run'}",
            *(f"log:   {line}" for line in log[:LOG_LINES])]


def sweep(card: str, given: argparse.Namespace) -> Counter[str]:
    with Bench("ours", card, given.lab) as bench:
        cases = [case for case in all_cases(FAMILIES[card.partition(",")[0]], bench.census)
                 if any(pattern.search(case.name) for pattern in given.patterns)]
        if given.list:
            for case in cases:
                print(f"{card} {case.name}: hcactl 0 {case.fault(bench.census)}")
            return Counter(cases=len(cases))
        if given.verbose:
            print(f"{card}, ours:")
        ours = run_all(bench, cases, given.verbose)
    with Bench("stock", card) as bench:
        if given.verbose:
            print(f"{card}, stock:")
        stock = run_all(bench, [case for case in cases
                                if given.all_stock or needs_stock(case.name, ours[case])],
                        given.verbose)

    counts = Counter(cases=len(cases))
    for case in cases:
        word = verdict(case.name, ours[case], stock.get(case))
        counts.update({word: 1, "flawless": ours[case].flawless, "missed": not ours[case].struck,
                       "owed": is_owed(case.name)})
        if word == "FAIL":
            print(f"FAIL {card} {case.name}", *describe(case, ours[case], stock.get(case)),
                  sep="\n    ")
    print(f"{card}: {len(cases)} cases, {counts['flawless']} without harm "
          f"({counts['missed']} never struck), {counts['owed']} held to stock's result, "
          f"{counts['FAIL']} failed", flush=True)
    return counts


def card_option(text: str) -> str:
    if text.partition(",")[0] not in FAMILIES or re.search(r"[\s'\"\\]", text):
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(FAMILIES)}, and its keys")
    return text


def pattern_option(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{text}': {error}") from None


def main() -> int:
    parser = argparse.ArgumentParser(prog="make compare-tolerance ARGS=", description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", type=pattern_option,
                        default=[re.compile("")], help="run only the cases whose names match one")
    parser.add_argument("--card", action="append", type=card_option,
                        help="as for lab/run; repeatable (default: sinai and tavor)")
    parser.add_argument("--all-stock", action="store_true",
                        help="run stock in every case, not only where it decides the verdict")
    parser.add_argument("--lab", default="", metavar="OPTIONS",
                        help="more lab/run options for our driver, as in --lab='--kernel debug'")
    parser.add_argument("--list", action="store_true", help="only list the cases")
    parser.add_argument("-v", "--verbose", action="store_true", help="print every outcome")
    given = parser.parse_args()
    try:
        counts = sum((sweep(card, given) for card in given.card or ("sinai", "tavor")),
                     Counter[str]())
    except LabError as error:
        print(f"compare-tolerance: {error}", file=sys.stderr)
        return 2
    if not counts["cases"]:
        parser.error("no case has such a name; see --list")
    return 1 if counts["FAIL"] else 0


if __name__ == "__main__":
    sys.exit(main())
