# SPDX-License-Identifier: GPL-2.0-or-later
"""Checked IPoIB, SRP and verbs traffic between two cards through random faults and link flaps."""

import argparse
import sys

from mthca_lab import LabError
from mthca_lab.cli import guarded
from mthca_lab.session import booted

from .rounds import CARDS, FABRIC, LAB, soak


def main() -> int:
    parser = argparse.ArgumentParser(prog="make soak ARGS=", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="default: 1")
    parser.add_argument("--recoveries", type=int, default=1000, help="default: 1000")
    parser.add_argument("--remote-sm", type=int, default=30, metavar="RECOVERIES",
                        help="how many more follow in real time, on a switch, with the subnet "
                        "manager on another host (default: 30)")
    parser.add_argument("--lab", default=CARDS, metavar="OPTIONS",
                        help="two cards, and any other options of lab/run "
                        f"(default: --lab='{CARDS}')")
    arguments = parser.parse_args()
    runs = {LAB: arguments.recoveries, FABRIC: arguments.remote_sm}
    if min(runs.values()) < 0 or not any(runs.values()):
        parser.error("--recoveries or --remote-sm must be positive, and neither negative")

    for lab, recoveries in runs.items():
        if not recoveries:
            continue
        with booted(f"{lab} {arguments.lab}") as [*_, guest]:
            try:
                soak(guest, arguments.seed, recoveries)
            except LabError as error:
                raise LabError(f"{error}\n(the logs are in {guest.logs})") from None
    return 0


if __name__ == "__main__":
    sys.exit(guarded(main))
