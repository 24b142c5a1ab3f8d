# SPDX-License-Identifier: GPL-2.0-or-later
"""The benchmark's command line, and the guests that it boots, one at a time."""

import argparse
import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from mthca_lab import LabError
from mthca_lab.session import Session, booted

from . import Samples, counted, fabric, live, report, rows, timed, workloads

Group = Callable[[Session], Samples]
COUNTED: list[Group] = [counted.data, counted.calls, counted.events, counted.objects,
                        counted.regions, counted.scale, counted.idle, counted.faults]
LIVE: list[Group] = [live.memory, live.vectors, live.model]
TIMED: list[Group] = [timed.bypass, timed.network, timed.disk, timed.loaded_fault, timed.services]
# These measure limits or host time, and take the host as long as all the others.
ON_REQUEST = ["scale", "capacity", "model", "fabric"]
GROUPS = [*(group.__name__ for group in TIMED), "fast_registration", "workloads", "probe",
          *(group.__name__ for group in COUNTED + LIVE), "capacity", "fabric"]


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/bench/run", description="Measure the stock driver and ours side by side.",
        epilog="A missed target is reported, but only a failed measurement fails the run.")
    parser.add_argument("--group", action="append", choices=GROUPS,
                        help=f"default: all but {', '.join(ON_REQUEST)}")
    parser.add_argument("--card", action="append", help="as for lab/run; default: sinai and tavor")
    parser.add_argument("--driver", action="append", choices=("stock", "ours"),
                        help="default: both")
    parser.add_argument("--no-ranges", action="store_true",
                        help="leave out the runs at both ends of the assumed times")
    parser.add_argument("--json", type=Path, default=os.environ.get("BENCH_JSON") or None,
                        metavar="FILE", help="also write the rows and every sample to FILE")
    return parser.parse_args()


def _boot(options: str) -> contextlib.AbstractContextManager[list[Session]]:
    print(f"bench: {options}", file=sys.stderr)
    return booted(options)


def _run_groups(guest: Session, groups: list[Group]) -> Samples:
    samples: Samples = {}
    for group in groups:
        start = time.monotonic()
        samples |= group(guest)
        print(f"bench:   {group.__name__}, {time.monotonic() - start:.0f} s", file=sys.stderr)
        # The stock driver hangs on a dead card, and the kernel says so.
        if group not in (counted.faults, timed.services) or guest.options.driver != "stock":
            guest.check()
    return samples


def _is_mem_free(card: str) -> bool:
    return card.partition(",")[0] in ("sinai", "arbel")


def _time(card: str, driver: str, wanted: list[str], times: str) -> Samples:
    samples: Samples = {}
    options = (f"--driver {driver} --icount --timing published"
               + f" --card {timed.with_times(card, times)}" * 2)
    # The stock driver restores nothing.
    if groups := [group for group in TIMED if group.__name__ in wanted
                  and (driver == "ours" or group is not timed.loaded_fault)]:
        with _boot(options) as (guest,):
            samples |= _run_groups(guest, groups)
    if "fast_registration" in wanted:
        with _boot(options + " --param fast_registration=Y" * (driver == "ours")) as (guest,):
            samples |= _run_groups(guest, [timed.fast_registration])
    return {f"{name}@{times}": rounds for name, rounds in samples.items()}


def _count(card: str, driver: str, wanted: list[str]) -> Samples:
    samples: Samples = {}
    options = f"--driver {driver} --timing none"
    if "workloads" in wanted:
        with _boot(f"{options} --icount" + f" --card {card}" * 2) as (guest,):
            samples |= _run_groups(guest, [workloads.workloads])
    common = f"{options} --no-sm"
    groups = [group for group in COUNTED if group.__name__ in wanted]
    if groups or "probe" in wanted:
        with _boot(f"{common} --icount" + f" --card {card}" * counted.CARDS) as (guest,):
            samples |= _run_groups(guest, [counted.probe])
            counted.activate_ports(guest)
            samples |= _run_groups(guest, groups)
    if groups := [group for group in LIVE if group.__name__ in wanted]:
        with _boot(f"{common} --cpus {live.CPUS}" + f" --card {card}" * live.CARDS) as (guest,):
            samples |= _run_groups(guest, groups)
    # The other cards keep the table in their own memory, whatever the host has.
    if "capacity" in wanted and _is_mem_free(card):
        large = f"--memory {live.LARGE_RAM_GIB}G" + " --param num_mtt_auto=Y" * (driver == "ours")
        with _boot(f"{common} --cpus 1 {large} --card {card}") as (guest,):
            samples |= _run_groups(guest, [live.capacity])
    if "fabric" in wanted and driver == "ours":
        with _boot(f"--hosts {fabric.HOSTS} --card {card}") as hosts:
            samples |= _run_groups(hosts[0], [fabric.fabric])
    return samples


def _measure(card: str, driver: str, arguments: argparse.Namespace) -> Iterator[Samples]:
    wanted = arguments.group or [group for group in GROUPS if group not in ON_REQUEST]
    for times in [timed.PUBLISHED] if arguments.no_ranges else timed.TIMES:
        yield _time(card, driver, wanted, times)
    yield _count(card, driver, wanted)


def main() -> int:
    arguments = _parse()
    samples: dict[str, dict[str, Samples]] = {}
    outcomes = {}
    try:
        for card in arguments.card or ("sinai", "tavor"):
            samples[card] = {"stock": {}, "ours": {}}
            for driver in arguments.driver or ("stock", "ours"):
                for more in _measure(card, driver, arguments):
                    samples[card][driver] |= more
                    outcomes[card] = rows.compare(**samples[card])
                    # A run that fails later keeps what it has measured.
                    if arguments.json:
                        arguments.json.write_text(report.as_json(outcomes, samples))
            print(report.table(card, outcomes[card]), end="\n\n", flush=True)
        print(report.NOTE)
    except (LabError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return 0


sys.exit(main())
