# SPDX-License-Identifier: GPL-2.0-or-later
"""Measurements in a guest of four cards under --icount, where a nanosecond is an instruction."""

import math
import re
from collections import defaultdict

from mthca_lab import LabError
from mthca_lab.session import Session

from . import Samples

CARDS = 4
# After a minute the stock driver starts to spin, which takes the host far longer than that.
FAULT_LIMIT_SECONDS = 15
# Spread over the error timers' periods.
FAULT_DELAYS_MS = (20, 55, 90)
STEP = "/sys/module/lab_bench/parameters/step"
IDLE_SECONDS = 20


def _add_rounds(samples: Samples, output: str) -> None:
    for name, rest in re.findall(r"^(\S+) (operations=.*)$", output, re.MULTILINE):
        counts = {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", rest)}
        operations = counts.pop("operations")
        if "commands" in counts:
            counts["accesses"] = counts["mmio_reads"] + counts["mmio_writes"]
            counts["all_interrupts"] = counts["interrupts"] + counts["timers"]
        for key, value in counts.items():
            samples[f"{name}:{key}"].append(value / operations)


def measure(guest: Session, script: str) -> Samples:
    samples: Samples = defaultdict(list)
    # The output waits in a file, since guest time races ahead during I/O with the host.
    _add_rounds(samples, guest.run(f"trap 'cat /run/costs' EXIT; {{ {script}\n}} >/run/costs",
                                   timeout=900).stdout)
    return samples


def _costs(guest: Session, case: str) -> Samples:
    return measure(guest, f"bench_costs {case}")


def probe(guest: Session) -> Samples:
    """Load the driver a second time, when its files are in memory."""
    guest.run("modprobe lab_bench; modprobe -r ib_mthca")
    before = guest.stats(CARDS - 1)["commands"]
    start, end, *names = guest.run("""
        start=$EPOCHREALTIME; modprobe ib_mthca; end=$EPOCHREALTIME
        sleep 0.2; hcactl 3 stats >/run/stats
        echo $start $end $(realpath /sys/class/infiniband/*/device)
        """, timeout=300).stdout.split()
    if len(names) != CARDS or names != sorted(names):
        raise LabError(f"after modprobe, the devices in order of name are {names}")
    commands = int(guest.run("sed -n 's/^commands=//p' /run/stats").stdout) - before
    return {"probe:seconds": [float(end) - float(start)], "probe:commands": [commands]}


def activate_ports(guest: Session) -> None:
    guest.run("sed -i 2,\\$d /etc/lab-cables; lab-sm start; lab-sm stop", timeout=300)


def data(guest: Session) -> Samples:
    return _costs(guest, "data")


def calls(guest: Session) -> Samples:
    return measure(guest, "bench_calls")


def events(guest: Session) -> Samples:
    return _costs(guest, "events")


def objects(guest: Session) -> Samples:
    return _costs(guest, "objects")


def scale(guest: Session) -> Samples:
    return _costs(guest, "scale")


def regions(guest: Session) -> Samples:
    guest.run("echo 512 >/proc/sys/vm/nr_hugepages")
    samples = _costs(guest, "regions")
    guest.run("echo 0 >/proc/sys/vm/nr_hugepages")
    return samples


def idle(guest: Session) -> Samples:
    reads = guest.run(f"""{{ hcactl 0 stats; sleep {IDLE_SECONDS}; hcactl 0 stats; }} >/run/stats
                          sed -n 's/^mmio_reads=//p' /run/stats""").stdout.split()
    return {"idle:mmio_reads": [(int(reads[1]) - int(reads[0])) / IDLE_SECONDS]}


def time_faults(guest: Session, card: int, kind: str, delays_ms: tuple[int, ...],
                limit: int = FAULT_LIMIT_SECONDS) -> Samples:
    samples: Samples = defaultdict(list)
    for delay in delays_ms:
        output = guest.run(f"bench_fault {card} {kind} {delay} {limit} "
                           ">/run/fault; cat /run/fault", timeout=300).stdout
        times = dict(re.findall(r"(\w+)=(\d+)", output))
        for key in ("report", "back", "ready"):
            samples[f"{kind}:{key}"].append(float(times.get(key, math.inf)) / 1e6)
        if "back" not in times:
            break
    return samples


def faults(guest: Session) -> Samples:
    """Each kind has a card to itself, since a card may never come back. This comes last."""
    samples: Samples = {}
    for card, kind in enumerate(("stopped", "polled", "signal")):
        samples |= time_faults(guest, card, kind, FAULT_DELAYS_MS)
    return samples
