# SPDX-License-Identifier: GPL-2.0-or-later
"""The options of make parity, compare-traces, compare-tolerance and compare-faults."""

import argparse
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from mthca_lab import cli
from mthca_lab.options import MODELS, Parser

from . import faults, parity, tolerance, traces
from .rows import ROWS

# Each make target's comparison, and the cards that it runs on by default.
TARGETS: dict[str, tuple[ModuleType, tuple[str, ...]]] = {
    "parity": (parity, MODELS),
    "compare-traces": (traces, MODELS),
    "compare-tolerance": (tolerance, ("sinai", "tavor")),
    "compare-faults": (faults, ("sinai",)),
}


def _card_with_keys(text: str) -> str:
    if text.partition(",")[0] not in MODELS or re.search(r"[\s'\"\\]", text):
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(MODELS)}, and its keys")
    return text


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{text}': {error}") from None


def _add_options(add: Callable[..., object], module: ModuleType, cards: str) -> None:
    if module is traces:
        add("--card", action="append", choices=MODELS, help=f"repeatable; default: {cards}")
    else:
        add("--card", action="append", type=_card_with_keys,
            help=f"as for lab/run; repeatable; default: {cards}")
    if module in (parity, traces):
        add("--jobs", type=int, choices=range(1, 9), metavar="N",
            default=min(8, len(os.sched_getaffinity(0))) if module is parity else 1,
            help="machines to run at once; default: %(default)s")
    else:
        add("patterns", nargs="*", metavar="PATTERN", type=_pattern, default=[re.compile("")],
            help="run only the cases whose names match one")
    if module in (parity, tolerance):
        add("--lab", default="", metavar="OPTIONS",
            help=f"more lab/run options for {'both drivers' if module is parity else 'ours'}, "
            "as in --lab='--kernel debug'")
    if module is parity:
        add("--row", action="append", choices=ROWS, help="repeatable; default: all")
        add("--driver", choices=parity.DRIVERS, help="run only this driver, and compare nothing")
    if module is traces:
        add("--interrupts", action="append", choices=traces.INTERRUPTS,
            help="repeatable; default: mixed, which is one card with MSI-X and one with INTx")
        add("--parameters", action="append", choices=traces.PARAMETERS,
            help="our driver's; repeatable; default: both")
        add("--save", metavar="DIR", type=Path, help="write every record to this folder")
        add("--against", metavar="DIR", type=Path,
            help="compare with our driver's own saved records, and allow no difference")
    if module is tolerance:
        add("--all-stock", action="store_true",
            help="run stock in every case, not only where it decides the verdict")
        add("--list", action="store_true", help="only list the cases")
        add("-v", "--verbose", action="store_true", help="print every outcome")
    if module is faults:
        add("--host-seconds", type=float, default=15,
            help="stop watching a scenario after this much of the host's time")


def main(target: str, *arguments: str) -> int:
    module, cards = TARGETS[target]
    parser = Parser(prog=target, description=module.__doc__,
                    epilog=f'Pass options as in: make {target} ARGS="--card tavor"')
    _add_options(parser.add_argument, module, ", ".join(cards))
    given = parser.parse_args(arguments)
    return int(module.run(list(dict.fromkeys(given.card or cards)), given))


sys.exit(cli.guarded(lambda: main(*sys.argv[1:])))
