# SPDX-License-Identifier: GPL-2.0-or-later
"""Lists a row's instructions by function, from samples that QEMU takes unseen by the guest."""

import argparse
import bisect
import re
import statistics
import sys
from collections import Counter

from mthca_lab import LabError
from mthca_lab.session import Session, booted

from . import Samples, counted, workloads
from .workloads import WORKLOADS

CYCLES = {"qp-cycle": "kernel.cycle_qps.32", "cq-cycle": "kernel.cycle_cqs.32"}
KERNEL_START = 1 << 63
PROCESSES = ("(user space)", "processes")


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make profile", description=__doc__,
                                     usage="%(prog)s ROW=ROW [ARGS='OPTION...']")
    parser.add_argument("row", choices=[*WORKLOADS, *CYCLES], metavar="ROW", help="%(choices)s")
    parser.add_argument("--card", default="sinai", help="as for lab/run; default: %(default)s")
    parser.add_argument("--driver", choices=("stock", "ours"), default="ours")
    parser.add_argument("--timing", choices=("none", "published"), default="none",
                        help="with published, a register read counts as its nanoseconds")
    parser.add_argument("--functions", type=int, default=30, metavar="N",
                        help="how many to list; default: %(default)s")
    return parser.parse_args()


class Symbols:
    """Those of every module that a row may load. Its setting unloads some when it ends."""

    def __init__(self, guest: Session) -> None:
        listing = guest.run("""modprobe -a lab_bench ib_ipoib rdma_ucm target_core_file ib_srpt \
                                   ib_srp sd_mod; grep -i ' t ' /proc/kallsyms""").stdout
        self._table = sorted((int(address, 16), name, module or "kernel") for address, name, module
                             in re.findall(r"^(\w+) \w (\S+)(?:\t\[(\w+)\])?", listing, re.M))

    def find(self, address: int) -> tuple[str, str]:
        """Return the function and its module."""
        if address < KERNEL_START:
            return PROCESSES
        after = bisect.bisect(self._table, address, key=lambda symbol: symbol[0])
        return self._table[after - 1][1:]


def _measure(guest: Session, row: str) -> Samples:
    guest.run(f"printf {CYCLES.get(row, row)} >/run/profiled")
    return counted.objects(guest) if row in CYCLES else workloads.run(guest, [row])


def _table(title: str, counts: list[tuple[str, int]], total: int, instructions: float) -> str:
    return "\n".join([f"{'Instructions':>12}  Share  {title}",
                      *(f"{instructions * count / total:12,.0f} {count / total:6.1%}  {name}"
                        for name, count in counts)])


def _profile(arguments: argparse.Namespace) -> str:
    row, card = arguments.row, arguments.card
    with booted(f"--driver {arguments.driver} --icount --timing {arguments.timing} "
                f"--card {card} --card {card}") as (guest,):
        symbols = Symbols(guest)
        samples = _measure(guest, row)
        guest.check()
        log = (guest.logs / "model.log").read_text()

    functions, modules = Counter[str](), Counter[str]()
    for address, time in re.findall(r"^sample address=(\w+) ns=(\d+)$", log, re.MULTILINE):
        function, module = symbols.find(int(address, 16))
        functions[f"{function} [{module}]"] += int(time)
        modules[module] += int(time)

    instructions = statistics.median(samples[f"{CYCLES.get(row, row)}:instructions"])
    return "\n\n".join([
        f"{row}, {arguments.driver} on {card}: {instructions:,.0f} instructions",
        _table("Module", modules.most_common(), modules.total(), instructions),
        _table("Function", functions.most_common(arguments.functions), modules.total(),
               instructions)])


def main() -> int:
    try:
        print(_profile(_parse()))
    except (LabError, OSError) as error:
        print(f"profile: {error}", file=sys.stderr)
        return 1
    return 0


sys.exit(main())
