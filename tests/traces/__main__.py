# SPDX-License-Identifier: GPL-2.0-or-later
"""make compare-traces: list what only one of the drivers asks of the card."""

import argparse
import itertools
import sys
from collections import defaultdict
from multiprocessing.pool import ThreadPool
from pathlib import Path

from mthca_lab import LabError, cli, options

from . import differences, record
from .differences import Difference, Excuse
from .record import Machine, Record

PARAMETERS = [driver for driver in record.DRIVERS if driver != "stock"]


def parse_arguments() -> argparse.Namespace:
    parser = options.Parser(prog="compare-traces", description="List what only one of the drivers "
                            'asks of the card. Pass options as in: ARGS="--card tavor"')
    add = parser.add_argument
    add("--card", action="append", choices=options.MODELS, help="repeatable; default: all")
    add("--interrupts", action="append", choices=record.INTERRUPTS,
        help="repeatable; default: mixed, which is one card with MSI-X and one with INTx")
    add("--parameters", action="append", choices=PARAMETERS,
        help="our driver's; repeatable; default: both")
    add("--save", metavar="DIR", type=Path, help="write every record to this folder")
    add("--against", metavar="DIR", type=Path,
        help="compare with our driver's own saved records, and allow no difference")
    add("--jobs", type=int, choices=range(1, 9), metavar="N", default=1,
        help="machines to run at once; default: 1")
    return parser.parse_args()


def file_name(machine: Machine, driver: str) -> str:
    return f"{machine}-{driver}.txt"


def read_saved(folder: Path, machine: Machine, driver: str) -> Record:
    path = folder / file_name(machine, driver)
    facts = record.parse(path.read_text(encoding="utf-8-sig")) if path.is_file() else None
    if not facts:
        raise LabError(f"{path} is not a record; --save writes one")
    return facts


def take_records(runs: list[tuple[Machine, str]], jobs: int,
                 folder: Path | None) -> dict[tuple[Machine, str], Record]:
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    records = {}
    for run, facts in zip(runs, ThreadPool(jobs).imap(lambda run: record.take(*run), runs)):
        print(f"{run[0]}, {run[1]}: {len(facts)} facts", flush=True)
        records[run] = facts
        if folder:
            record.save(facts, folder / file_name(*run))
    return records


def report(found: dict[Difference, list[str]], excuses: list[Excuse], whole: bool,
           reference: str) -> int:
    """Print the differences, and return how many of them are faults."""
    unused = differences.unused(found, excuses)
    for title in dict.fromkeys(excuse.title for excuse in excuses if excuse not in unused):
        print(f"listed: {title}")
    places: dict[tuple[str, str], list[str]] = defaultdict(list)
    for each in differences.unlisted(found, excuses):
        places[each.fact, reference if each.side == "stock" else each.side] += found[each]
    faults = [f"UNLISTED only {side}: {fact}  ({', '.join(sorted(where))})"
              for (fact, side), where in sorted(places.items())]
    if whole:
        faults += [f"NOT SEEN '{each.title}', {each.side}: {each.pattern}" for each in unused]
    print(*faults, f"{len(faults)} faults", sep="\n")
    return len(faults)


def main() -> int:
    given = parse_arguments()
    excuses = [] if given.against else differences.read_list()
    machines = [Machine(*pair) for pair in itertools.product(given.card or options.MODELS,
                                                             given.interrupts or ["mixed"])]
    runs = list(dict.fromkeys(itertools.product(machines, given.parameters or PARAMETERS)))
    stock = [] if given.against else [(machine, "stock") for machine in dict.fromkeys(machines)]
    saved = {run: read_saved(given.against, *run) for run in runs if given.against}
    records = take_records(stock + runs, given.jobs, given.save)

    found = defaultdict(list)
    for machine, driver in runs:
        reference = saved[machine, driver] if saved else records[machine, "stock"]
        for each in differences.between(reference, records[machine, driver],
                                        driver == "like_stock"):
            found[each].append(f"{machine}-{driver}")
    whole = all((Machine(card, "mixed"), driver) in runs
                for card in options.MODELS for driver in PARAMETERS)
    return 1 if report(found, excuses, whole, "saved" if saved else "stock") else 0


sys.exit(cli.guarded(main))
