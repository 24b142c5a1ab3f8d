# SPDX-License-Identifier: GPL-2.0-or-later
"""make parity: run the rows on both drivers and print one table."""

import argparse
import itertools
import os
import sys
import textwrap
from multiprocessing.pool import ThreadPool

from mthca_lab import cli, options

from . import compare
from testbed.bench import Findings
from .rows import ROWS, run_rows

DRIVERS = ("stock", "ours")
LAYOUT = "{:<13} {:<12} {:>10} {:>10}  {}"


def parse_arguments() -> argparse.Namespace:
    parser = options.Parser(prog="parity", description="Compare our driver with the stock one. "
                            'Pass options as in: make parity ARGS="--card tavor --row srp"')
    parser.add_argument("--card", action="append", choices=options.MODELS,
                        help="repeatable; default: all")
    parser.add_argument("--row", action="append", choices=[row.name for row in ROWS],
                        help="repeatable; default: all")
    parser.add_argument("--driver", choices=DRIVERS,
                        help="run only this driver, and compare nothing")
    parser.add_argument("--lab", default="", metavar="OPTIONS",
                        help="more options for lab/run, as in --lab='--kernel debug'")
    parser.add_argument("--jobs", type=int, choices=range(1, 9), metavar="N",
                        default=min(8, len(os.sched_getaffinity(0))),
                        help="machines to run at once; default: one for each CPU")
    return parser.parse_args()


def faults_in(found: dict[str, Findings]) -> list[str]:
    driver = next(iter(found))
    faults = [f"on {driver}, {failure}" for failure in found[driver].failures()
              if not compare.is_explained(failure)]
    return faults + (compare.shortfalls(**found) if len(found) == 2 else [])


def main() -> int:
    given = parse_arguments()
    rows = [row for row in ROWS if not given.row or row.name in given.row]
    drivers = [given.driver] if given.driver else DRIVERS
    table = [LAYOUT.format("card", "row", *DRIVERS, "(pass/skip/fail)")]
    faults = 0
    cards = given.card or options.MODELS
    runs = ThreadPool(given.jobs).imap(lambda run: run_rows(rows, run[1], run[0], given.lab),
                                       itertools.product(cards, drivers))
    for card in cards:
        results = {driver: next(runs) for driver in drivers}
        for row in rows:
            found = {driver: results[driver][row.name] for driver in drivers}
            for fault in faults_in(found):
                faults += 1
                print(f"FAULT {card}, {row.name}, {textwrap.indent(fault, '    ').strip()}",
                      flush=True)
            tallies = (found[driver].tally() if driver in found else "-" for driver in DRIVERS)
            table.append(LAYOUT.format(card, row.name, *tallies,
                                       "" if given.driver else compare.remark(**found)))
    print(*table, f"{faults} faults", sep="\n")
    return 1 if faults else 0


sys.exit(cli.guarded(main))
