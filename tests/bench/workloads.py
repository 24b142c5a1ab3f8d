# SPDX-License-Identifier: GPL-2.0-or-later
"""Whole workloads between two cards of one guest under --icount. The figures count both ends."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from mthca_lab.session import Session
from testbed.bench import Bench
from testbed.network import ipoib
from testbed.storage import srp_disk, srp_login

from . import Samples
from .counted import STEP, measure

# Each setting gives what its workloads are aimed at.
Setting = Callable[[Bench], contextlib.AbstractContextManager[str]]


@contextlib.contextmanager
def _datagram_mode(bench: Bench) -> Iterator[str]:
    with ipoib(bench, "datagram"):
        yield bench.far.address


@contextlib.contextmanager
def _connected_mode(bench: Bench) -> Iterator[str]:
    with ipoib(bench, "connected"):
        yield bench.far.address


@contextlib.contextmanager
def _srp(bench: Bench) -> Iterator[str]:
    with srp_disk(bench):
        yield srp_login(bench)


def _port(bench: Bench) -> contextlib.AbstractContextManager[str]:
    return contextlib.nullcontext(f"/sys/class/infiniband/{bench.near.device}/ports/1")


@dataclass(frozen=True)
class Workload:
    title: str
    setting: Setting
    command: str
    is_stream: bool = False
    needs_checksums: bool = False

    def card(self, model: str) -> str:
        return model + ",checksums=1" * self.needs_checksums


STREAM = "bench_net {name} stream {target} 48"
WORKLOADS = {
    "tcp-datagram": Workload("TCP stream, datagram mode, a MiB", _datagram_mode, STREAM, True),
    "udp": Workload("UDP, a packet of 64 bytes", _datagram_mode,
                    "bench_net {name} udp {target} 4000"),
    "tcp-rr": Workload("TCP, a request and its response", _datagram_mode,
                       "bench_net {name} rr {target} 2000"),
    "rdma-cm": Workload("rdma_cm, a connection", _datagram_mode, "bench_cm {name} {target} 40"),
    "tcp-connected": Workload("TCP stream, connected mode, a MiB", _connected_mode, STREAM, True),
    "srp-read": Workload("SRP, a 4 KiB read at depth 32", _srp,
                         "bench_io {name} {target} r 4 32 5000"),
    "srp-write": Workload("SRP, a 1 MiB write at depth 4", _srp,
                          "bench_io {name} {target} w 1024 4 128"),
    "scrape": Workload("sysfs, a scrape of a port", _port,
                       "bench_scrape {name} {target}/{{counters/*,state,phys_state,rate}}"),
    "tcp-checksums": Workload("TCP stream, datagram mode with checksums=1, a MiB", _datagram_mode,
                              STREAM, True, True),
}


def _by_side(guest: Session, name: str, command: str, totals: list[float]) -> Samples:
    """Dividing the time costs some, so that has a run of its own, which gives only the shares."""
    near, far = map(int, guest.run(f"""
        echo divide_time 1 >{STEP}; {command} >/dev/null; echo divide_time 0 >{STEP}
        cat /sys/module/lab_bench/parameters/sides""", timeout=900).stdout.split())
    return {f"{name}:{side}": [total * share / (near + far) for total in totals]
            for side, share in (("sender", near), ("receiver", far))}


def run(guest: Session, names: Iterable[str], by_side: bool = True) -> Samples:
    samples: Samples = {}
    guest.run("modprobe lab_bench")
    for setting, group in itertools.groupby(names, lambda name: WORKLOADS[name].setting):
        with setting(Bench([guest])) as target:
            for name in group:
                command = WORKLOADS[name].command.format(name=name, target=target)
                samples |= measure(guest, command)
                if by_side and WORKLOADS[name].is_stream:
                    samples |= _by_side(guest, name, command, samples[f"{name}:instructions"])
    return samples


def workloads(guest: Session) -> Samples:
    return run(guest, [name for name, each in WORKLOADS.items() if not each.needs_checksums])


def checksums(guest: Session) -> Samples:
    return run(guest, [name for name, each in WORKLOADS.items() if each.needs_checksums])
