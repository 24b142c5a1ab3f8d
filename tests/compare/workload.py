# SPDX-License-Identifier: GPL-2.0-or-later
"""What make compare-traces puts each driver through, between being loaded and being unloaded."""

from mthca_lab import LabError
from mthca_lab.session import Session
from testbed import kernel_verbs
from testbed.bench import Bench

from .rows import services, verbs

# Stock first reads its error buffer 5 s after it has started.
IDLE_SECONDS = 6
SLOW_MS = 300


def _slow_start(bench: Bench) -> None:
    """Load again, to see what a driver does while firmware takes its time."""
    bench.guest.run(f"""
        rmmod ib_mthca
        hcactl 0 fault late ms={SLOW_MS} at=QUERY_DEV_LIM
        hcactl 1 fault late ms={SLOW_MS} at=INIT_HCA
        modprobe ib_mthca
        lab-sm start""")


def _kernel_verbs(bench: Bench) -> None:
    cases = [case for case in kernel_verbs.CASES
             if not kernel_verbs.why_not_on_stock(case, bench.guest.options.cards[0].model)]
    answers = bench.guest.run("modprobe kverbs; cd /sys/kernel/debug/kverbs; "
                              f"grep -H '' {' '.join(cases)}; cd; rmmod kverbs", 900).stdout
    if answers.split() != [f"{case}:ok" for case in cases]:
        raise LabError(f"the kernel's verbs failed:\n{answers}")


def _large_pages(bench: Bench) -> None:
    bench.guest.run("echo 8 > /proc/sys/vm/nr_hugepages; large_pages whole")


def _management(bench: Bench) -> None:
    bench.guest.run("for card in mthca0 mthca1; do ibv_devinfo -v -d $card; "
                    "cat /sys/class/infiniband/$card/ports/1/counters/port_rcv_data; done")


def _idle(bench: Bench) -> None:
    bench.guest.run(f"lab-sm stop; sleep {IDLE_SECONDS}")


STEPS = (_slow_start, _management, _kernel_verbs, verbs.own_programs, _large_pages,
         services.ip_transfers, services.srp, _idle)


def run(guest: Session) -> None:
    """Raise an error if any part fails, since the facts would then be incomplete."""
    bench = Bench([guest], quick=True)
    for step in STEPS:
        step(bench)
        if failures := bench.findings.failures():
            raise LabError("\n".join(failures))
    guest.run("rmmod ib_mthca")
    guest.check()
