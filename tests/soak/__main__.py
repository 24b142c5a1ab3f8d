# SPDX-License-Identifier: GPL-2.0-or-later
"""Checked IPoIB, SRP and verbs traffic between two cards through random faults and link flaps."""

import argparse
import sys

from mthca_lab import LabError
from mthca_lab.cli import guarded
from mthca_lab.session import booted

from .rounds import CARDS, LAB, soak


def main() -> int:
    parser = argparse.ArgumentParser(prog="make soak ARGS=", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="default: 1")
    parser.add_argument("--recoveries", type=int, default=1000, help="default: 1000")
    parser.add_argument("--lab", default=CARDS, metavar="OPTIONS",
                        help="two cards, and any other options of lab/run "
                        f"(default: --lab='{CARDS}')")
    arguments = parser.parse_args()
    if arguments.recoveries < 1:
        parser.error("--recoveries must be positive")

    with booted(f"{LAB} {arguments.lab}") as [guest]:
        try:
            soak(guest, arguments.seed, arguments.recoveries)
        except LabError as error:
            raise LabError(f"{error}\n(the logs are in {guest.logs})") from None
    return 0


if __name__ == "__main__":
    sys.exit(guarded(main))
