# SPDX-License-Identifier: GPL-2.0-or-later
"""The benchmark's command line, and the guests that it boots, one at a time."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

from mthca_lab import LabError
from mthca_lab.session import Session, booted

from . import Samples, counted, fabric, live, report, rows, storage, workloads

Group = Callable[[Session], Samples]
COUNTED: list[Group] = [counted.data, counted.events, counted.objects, counted.regions,
                        counted.bypass, counted.scale, counted.idle, counted.faults]
LIVE: list[Group] = [live.memory, live.vectors, live.model]
IN_PLACE: list[Group] = [counted.loaded_fault, counted.services]
GROUPS = ["workloads", "checksums", "probe",
          *(group.__name__ for group in COUNTED + IN_PLACE + LIVE), "capacity",
          "fast_registration", "fabric"]


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/bench/run", description="Measure the stock driver and ours side by side.",
        epilog="A missed target is reported, but only a failed measurement fails the run.")
    parser.add_argument("--group", action="append", choices=GROUPS, help="default: all")
    parser.add_argument("--card", action="append", help="as for lab/run; default: sinai and tavor")
    parser.add_argument("--driver", action="append", choices=("stock", "ours"),
                        help="default: both")
    parser.add_argument("--json", type=Path, default=os.environ.get("BENCH_JSON") or None,
                        metavar="FILE", help="also write the rows and every sample to FILE")
    return parser.parse_args()


def _run_groups(guest: Session, groups: list[Group]) -> Samples:
    samples: Samples = {}
    for group in groups:
        print(f"bench:   {group.__name__}", file=sys.stderr)
        samples |= group(guest)
        # The stock driver hangs on a dead card, and the kernel says so.
        if group is not counted.faults or guest.options.driver != "stock":
            guest.check()
    return samples


def _measure(card: str, driver: str, wanted: list[str]) -> Samples:
    print(f"bench: {driver} on {card}", file=sys.stderr)
    samples: Samples = {}
    mem_free = card.partition(",")[0] in ("sinai", "arbel")
    if "workloads" in wanted:
        with booted(f"--driver {driver} --icount" + f" --card {card}" * 2) as (guest,):
            samples |= _run_groups(guest, [workloads.workloads])
    if "checksums" in wanted and mem_free:
        with booted(f"--driver {driver} --icount" + f" --card {card},checksums=1" * 2) as (guest,):
            samples |= _run_groups(guest, [workloads.checksums])
    common = f"--driver {driver} --no-sm"
    groups = [group for group in COUNTED if group.__name__ in wanted]
    if groups or "probe" in wanted:
        with booted(f"{common} --icount" + f" --card {card}" * counted.CARDS) as (guest,):
            samples |= _run_groups(guest, [counted.probe])
            counted.activate_ports(guest)
            samples |= _run_groups(guest, groups)
    # The stock driver never gets that far.
    if driver == "ours" and (groups := [group for group in IN_PLACE if group.__name__ in wanted]):
        with booted(f"--icount --card {card} --card {card}") as (guest,):
            samples |= _run_groups(guest, groups)
    if groups := [group for group in LIVE if group.__name__ in wanted]:
        with booted(f"{common} --cpus {live.CPUS}" + f" --card {card}" * live.CARDS) as (guest,):
            samples |= _run_groups(guest, groups)
    if "fast_registration" in wanted and mem_free:
        opt_in = "--param fast_registration=Y" * (driver == "ours")
        with booted(f"--driver {driver} --icount {opt_in} --card {card} --card {card}") as (guest,):
            samples |= _run_groups(guest, [storage.fast_registration])
    # The other cards keep the table in their own memory, whatever the host has.
    if "capacity" in wanted and mem_free:
        large = f"--memory {live.LARGE_RAM_GIB}G" + " --param num_mtt_auto=Y" * (driver == "ours")
        with booted(f"{common} --cpus 1 {large} --card {card}") as (guest,):
            samples |= _run_groups(guest, [live.capacity])
    if "fabric" in wanted and driver == "ours":
        with booted(f"--hosts {fabric.HOSTS} --card {card}") as hosts:
            samples |= _run_groups(hosts[0], [fabric.fabric])
    return samples


def main() -> int:
    arguments = _parse()
    samples, outcomes = {}, {}
    try:
        for card in arguments.card or ("sinai", "tavor"):
            samples[card] = {driver: _measure(card, driver, arguments.group or GROUPS)
                             for driver in arguments.driver or ("stock", "ours")}
            outcomes[card] = rows.compare(samples[card].get("stock", {}),
                                          samples[card].get("ours", {}))
            print(report.table(card, outcomes[card]), end="\n\n", flush=True)
        print(report.NOTE)
        if arguments.json:
            arguments.json.write_text(report.as_json(outcomes, samples))
    except (LabError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return 0


sys.exit(main())
