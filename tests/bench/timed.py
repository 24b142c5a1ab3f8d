# SPDX-License-Identifier: GPL-2.0-or-later
"""Measurements in users' units, on two cards that take time, in one guest under --icount."""

import contextlib
import math
import re
from collections import defaultdict

from mthca_lab.session import Session
from testbed.bench import Bench
from testbed.network import configure
from testbed.storage import srp_disk, srp_login

from . import Samples, storage, workloads
from .counted import FAULT_DELAYS_MS, STEP, time_faults
from .workloads import MIB, WORKLOADS

# The ranges of Documentation/model.rst.
ASSUMED = {"command-us": (10, 500), "sync-us": (20, 1000), "link-ms": (100, 8000),
           "read-ns": (500, 2000), "interrupt-ns": (200, 5000), "wqe-ns": (500, 3000),
           "bus-ns": (200, 1000)}
PUBLISHED = "published"
ENDS = ("shortest", "longest")
TIMES = (PUBLISHED, *ENDS)

PCI_X_MB = 8 / 7.5e-3
PCIE_LANE_MB = 250
KERNEL_OBJECTS = 10000
UD_SERVICE = 1
OUTAGE_LIMIT_SECONDS = 45
OUTAGES = 5
# For the driver to forgive a reset, and for the old connections to end.
REST_SECONDS = 30


def with_times(card: str, times: str) -> str:
    """A key that the card already has stays."""
    if times == PUBLISHED:
        return card
    return card + "".join(f",{key}={ends[ENDS.index(times)]}" for key, ends in ASSUMED.items()
                          if f",{key}=" not in card)


def limit_mb(guest: Session) -> float:
    """The data rate of the link or of the bus, whichever is less, before any header."""
    gbits, *lanes = guest.run("""cd /sys/class/infiniband/mthca0; cut -d' ' -f1 ports/1/rate
        [ ! -e device/current_link_width ] || cat device/current_link_width""").stdout.split()
    bus = PCIE_LANE_MB * int(lanes[0]) if lanes else PCI_X_MB
    # A byte takes ten bits on the wire.
    return min(100 * float(gbits), bus)


def _in_users_units(guest: Session, samples: Samples, sizes: dict[str, int]) -> Samples:
    limit = limit_mb(guest)
    converted = samples | {"limit:mb": [limit]}
    for figure, rounds in samples.items():
        name, _, key = figure.partition(":")
        if key in ("median_ns", "p99_ns"):
            converted[figure.removesuffix("ns") + "us"] = [ns / 1e3 for ns in rounds]
        elif key == "now_ns" and sizes.get(name):
            converted[f"{name}:share"] = [100 * (1e3 * sizes[name] / ns) / limit for ns in rounds]
        elif key == "now_ns" and f"{name}:median_ns" not in samples:
            converted[f"{name}:rate"] = [1e9 / ns for ns in rounds]
    return converted


def _run(guest: Session, *programs: str) -> Samples:
    sizes = {name: each.size for name, each in WORKLOADS.items()
             if each.command.startswith(programs)}
    return _in_users_units(guest, workloads.run(guest, sizes), sizes)


def bypass(guest: Session) -> Samples:
    return _run(guest, "bench_verbs")


def network(guest: Session) -> Samples:
    return _run(guest, "bench_net", "bench_cm")


def disk(guest: Session) -> Samples:
    return _run(guest, "bench_io")


def fast_registration(guest: Session) -> Samples:
    return _in_users_units(guest, storage.fast_registration(guest),
                           {"nfs.read": MIB, "nfs.mixed": MIB})


def loaded_fault(guest: Session) -> Samples:
    """Datagram QPs, since an RC QP needs no restoring. Each has a CQ."""
    guest.run(f"modprobe lab_bench; echo service {UD_SERVICE} >{STEP}; "
              f"echo open_separate {KERNEL_OBJECTS // 2} >{STEP}", timeout=600)
    samples = time_faults(guest, 0, "loaded", FAULT_DELAYS_MS[:1], OUTAGE_LIMIT_SECONDS)
    guest.run(f"echo close 0 >{STEP}; lab-sm start", timeout=600)
    return samples


def _outage(bench: Bench, device: str) -> dict[str, float]:
    """Return the seconds from a fault to each sign of life."""
    output = bench.guest.run(f"""sleep {REST_SECONDS}
        bench_outage {bench.far.address} {device} {OUTAGE_LIMIT_SECONDS} >/run/outage
        cat /run/outage""", timeout=600).stdout
    times = dict(re.findall(r"(\w+)=(\d+)", output))
    return {sign: float(times.get(sign, math.inf)) / 1e9 for sign in ("ping", "write", "notice")}


def services(guest: Session) -> Samples:
    """OpenSM runs on the card that dies. This comes last, since a service may never return."""
    samples: Samples = defaultdict(list)
    bench = Bench([guest])
    guest.run("lab-udev")
    # A lost service cannot be taken down, so neither setting ever ends.
    contextlib.ExitStack().enter_context(srp_disk(bench))
    device = srp_login(bench)
    guest.run("udevadm settle")
    bench.far.namespace = "far"
    for side in (bench.far, bench.near):
        configure(side, "datagram")
    for _ in range(OUTAGES):
        seconds = _outage(bench, device)
        for sign, value in seconds.items():
            samples[f"service:{sign}"].append(value)
        if math.isinf(seconds["ping"] + seconds["write"]):
            break
    # A fault that meets one of OpenSM's sweeps takes far longer than the median.
    return samples | {f"slowest.{name}": [max(rounds)] for name, rounds in samples.items()}
